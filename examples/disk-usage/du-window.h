/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include <gtk/gtk.h>

#define DU_TYPE_WINDOW (du_window_get_type ())
G_DECLARE_FINAL_TYPE (DuWindow, du_window, DU, WINDOW, GtkWindow)

/* It starts to scan @path at once. */
GtkWindow *du_window_new (const char *path);
