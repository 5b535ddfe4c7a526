/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include <gtk/gtk.h>
#include <tpool/tpool.h>

#define THUMBNAIL_TYPE_CELL (thumbnail_cell_get_type ())

G_DECLARE_FINAL_TYPE (ThumbnailCell, thumbnail_cell, THUMBNAIL, CELL, GtkBox)

GtkWidget *thumbnail_cell_new (TpTaskGroup *group);

/* @info comes from a GtkDirectoryList. NULL empties the cell. */
void thumbnail_cell_set_info (ThumbnailCell *self, GFileInfo *info);
