/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A folder of generated pictures. Each name starts with a number, which decides the content. */

#pragma once

#include <gtk/gtk.h>

#define N_PICTURES 3000

char *pictures_create (void);
void pictures_remove (const char *folder);

gboolean picture_is_damaged (guint number);
void assert_is_thumbnail_of (GdkTexture *texture, guint number);
