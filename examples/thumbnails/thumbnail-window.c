/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The pictures of one folder. Windows share the pool, and each has a group for its own tasks. */

#include "thumbnail-window.h"

#include "thumbnail-cell.h"

#define ATTRIBUTES "standard::name,standard::display-name,standard::type"

struct _ThumbnailWindow
{
  GtkApplicationWindow parent_instance;

  GtkGridView *grid;
  GtkLabel *status;
  GtkLabel *counts;
  GtkProgressBar *progress;

  GtkDirectoryList *files;
  TpTaskGroup *group;
};

G_DEFINE_FINAL_TYPE (ThumbnailWindow, thumbnail_window, GTK_TYPE_APPLICATION_WINDOW)

/* The pool */

static void
show_counts (ThumbnailWindow *self, GParamSpec *pspec, TpExecutor *pool)
{
  g_autofree char *text = g_strdup_printf (
      "%u of %u workers busy · %u queued · %" G_GUINT64_FORMAT " completed",
      tp_executor_get_active_count (pool), tp_executor_get_pool_size (pool),
      tp_executor_get_queue_length (pool), tp_executor_get_completed_task_count (pool));

  gtk_label_set_text (self->counts, text);
}

/* Notifications come coalesced and on the main thread, so they can go straight to widgets. */
static void
use_pool (ThumbnailWindow *self, TpExecutor *pool)
{
  /* When its owner goes, the group cancels its tasks and falls silent. */
  self->group = tp_task_group_new (pool);
  tp_task_group_set_owner (self->group, self);

  g_object_bind_property (self->group, "progress", self->progress, "fraction",
                          G_BINDING_SYNC_CREATE);
  g_object_bind_property (self->group, "busy", self->progress, "sensitive", G_BINDING_SYNC_CREATE);

  g_signal_connect_object (pool, "notify", G_CALLBACK (show_counts), self, G_CONNECT_SWAPPED);
  show_counts (self, NULL, pool);
}

/* The grid */

static void
setup_cb (GtkListItemFactory *factory, GtkListItem *item, ThumbnailWindow *self)
{
  gtk_list_item_set_activatable (item, FALSE);
  gtk_list_item_set_child (item, thumbnail_cell_new (self->group));
}

static void
bind_cb (GtkListItemFactory *factory, GtkListItem *item)
{
  thumbnail_cell_set_info (THUMBNAIL_CELL (gtk_list_item_get_child (item)),
                           gtk_list_item_get_item (item));
}

static void
unbind_cb (GtkListItemFactory *factory, GtkListItem *item)
{
  thumbnail_cell_set_info (THUMBNAIL_CELL (gtk_list_item_get_child (item)), NULL);
}

/* The folder */

/* By name alone, so that a damaged picture is listed, and marked when it fails to decode. */
static gboolean
is_picture (gpointer info, gpointer data)
{
  g_autofree char *type = g_content_type_guess (g_file_info_get_name (info), NULL, 0, NULL);

  return g_file_info_get_file_type (info) == G_FILE_TYPE_REGULAR &&
         g_str_has_prefix (type, "image/");
}

static char *
dup_display_name (GFileInfo *info)
{
  return g_strdup (g_file_info_get_display_name (info));
}

static GtkSelectionModel *
list_pictures (GtkDirectoryList *files)
{
  GtkFilter *filter = GTK_FILTER (gtk_custom_filter_new (is_picture, NULL, NULL));
  GtkSorter *sorter = GTK_SORTER (gtk_string_sorter_new (gtk_cclosure_expression_new (
      G_TYPE_STRING, NULL, 0, NULL, G_CALLBACK (dup_display_name), NULL, NULL)));
  GListModel *model = g_object_ref (G_LIST_MODEL (files));

  model = G_LIST_MODEL (gtk_filter_list_model_new (model, filter));
  model = G_LIST_MODEL (gtk_sort_list_model_new (model, sorter));

  return GTK_SELECTION_MODEL (gtk_no_selection_new (model));
}

/* The grid gets the whole list at once. As it grew, cells would move in and out of view. */
static void
loading_changed_cb (ThumbnailWindow *self)
{
  const GError *error = gtk_directory_list_get_error (self->files);
  g_autoptr (GtkSelectionModel) pictures = NULL;
  g_autofree char *status = NULL;
  guint n_pictures;

  if (gtk_directory_list_is_loading (self->files))
    return;

  pictures = list_pictures (self->files);
  n_pictures = g_list_model_get_n_items (G_LIST_MODEL (pictures));
  gtk_grid_view_set_model (self->grid, pictures);

  if (error != NULL)
    status = g_utf8_make_valid (error->message, -1);
  else
    status = g_strdup_printf ("%u %s", n_pictures, n_pictures == 1 ? "picture" : "pictures");
  gtk_label_set_text (self->status, status);
}

static void
open_folder (ThumbnailWindow *self, GFile *folder)
{
  g_autofree char *name = g_file_get_basename (folder);
  g_autofree char *title = g_filename_display_name (name != NULL ? name : "");

  gtk_window_set_title (GTK_WINDOW (self), title);

  self->files = gtk_directory_list_new (ATTRIBUTES, NULL);
  gtk_directory_list_set_monitored (self->files, FALSE);
  g_signal_connect_object (self->files, "notify::loading", G_CALLBACK (loading_changed_cb), self,
                           G_CONNECT_SWAPPED);
  gtk_directory_list_set_file (self->files, folder);
}

/* The type */

static void
thumbnail_window_dispose (GObject *object)
{
  gtk_widget_dispose_template (GTK_WIDGET (object), THUMBNAIL_TYPE_WINDOW);

  G_OBJECT_CLASS (thumbnail_window_parent_class)->dispose (object);
}

static void
thumbnail_window_finalize (GObject *object)
{
  ThumbnailWindow *self = THUMBNAIL_WINDOW (object);

  g_clear_object (&self->files);
  g_clear_object (&self->group);

  G_OBJECT_CLASS (thumbnail_window_parent_class)->finalize (object);
}

static void
thumbnail_window_class_init (ThumbnailWindowClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = thumbnail_window_dispose;
  G_OBJECT_CLASS (klass)->finalize = thumbnail_window_finalize;

  gtk_widget_class_set_template_from_resource (widget_class,
                                               "/org/example/Thumbnails/thumbnail-window.ui");
  gtk_widget_class_bind_template_child (widget_class, ThumbnailWindow, grid);
  gtk_widget_class_bind_template_child (widget_class, ThumbnailWindow, status);
  gtk_widget_class_bind_template_child (widget_class, ThumbnailWindow, counts);
  gtk_widget_class_bind_template_child (widget_class, ThumbnailWindow, progress);
  gtk_widget_class_bind_template_callback (widget_class, setup_cb);
  gtk_widget_class_bind_template_callback (widget_class, bind_cb);
  gtk_widget_class_bind_template_callback (widget_class, unbind_cb);
}

static void
thumbnail_window_init (ThumbnailWindow *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}

GtkWindow *
thumbnail_window_new (GtkApplication *application, TpExecutor *pool, GFile *folder)
{
  ThumbnailWindow *self = g_object_new (THUMBNAIL_TYPE_WINDOW, "application", application, NULL);

  use_pool (self, pool);
  open_folder (self, folder);

  return GTK_WINDOW (self);
}
