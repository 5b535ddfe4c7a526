/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include <gtk/gtk.h>
#include <tpool/tpool.h>

#define THUMBNAIL_TYPE_WINDOW (thumbnail_window_get_type ())

G_DECLARE_FINAL_TYPE (ThumbnailWindow, thumbnail_window, THUMBNAIL, WINDOW, GtkApplicationWindow)

GtkWindow *thumbnail_window_new (GtkApplication *application, TpExecutor *pool, GFile *folder);
