/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The folders below one path, largest first. The window's group is its whole interface to the
 * walk: the progress bar and the buttons go straight to it. */

#include "du-window.h"

#include "du-walk.h"

/* Enough to keep a disk busy. */
#define N_READERS 4

/* A list view pays for the whole range of rows that a change touches, and a sorted list changes all
 * over. Nobody looks further down than this. */
#define N_SHOWN 1000

struct _DuWindow
{
  GtkWindow parent_instance;

  GtkListView *list;
  GtkLabel *status;
  GtkProgressBar *progress;
  GtkToggleButton *pause;
  GtkWidget *stop;
  GtkWidget *rescan;

  char *path;
  TpTaskGroup *group;
  GListStore *folders;
  DuFolder *top; /* of the current or last scan */
};

G_DEFINE_FINAL_TYPE (DuWindow, du_window, GTK_TYPE_WINDOW)

/* The rows */

/* A file name is any bytes, and a label needs UTF-8. */
static char *
describe (DuFolder *folder)
{
  g_autofree char *path = du_folder_dup_path (folder);
  g_autofree char *name = g_filename_display_name (path);

  if (folder->error_code != 0)
    return g_strdup_printf ("%s (%s)", name, g_strerror (folder->error_code));

  return g_steal_pointer (&name);
}

static void
setup_cb (GtkListItemFactory *factory, GtkListItem *item)
{
  GtkBox *row = GTK_BOX (gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 18));

  /* Unlike a label, an inscription needs no layout until it is drawn. */
  gtk_box_append (row, g_object_new (GTK_TYPE_INSCRIPTION, "min-chars", 10, "xalign", 1.0, NULL));
  gtk_box_append (row, g_object_new (GTK_TYPE_INSCRIPTION, "hexpand", TRUE, "text-overflow",
                                     GTK_INSCRIPTION_OVERFLOW_ELLIPSIZE_MIDDLE, NULL));
  gtk_list_item_set_activatable (item, FALSE);
  gtk_list_item_set_child (item, GTK_WIDGET (row));
}

static void
bind_cb (GtkListItemFactory *factory, GtkListItem *item)
{
  DuFolder *folder = gtk_list_item_get_item (item);
  GtkWidget *row = gtk_list_item_get_child (item);
  g_autofree char *size = g_format_size (folder->size);
  g_autofree char *description = describe (folder);

  gtk_inscription_set_text (GTK_INSCRIPTION (gtk_widget_get_first_child (row)), size);
  gtk_inscription_set_text (GTK_INSCRIPTION (gtk_widget_get_last_child (row)), description);
}

static int
compare_sizes (gconstpointer a, gconstpointer b, gpointer unused)
{
  guint64 size_a = ((DuFolder *) a)->size;
  guint64 size_b = ((DuFolder *) b)->size;

  return (size_a < size_b) - (size_a > size_b);
}

/* A list view follows the row that it shows, which would sink as larger folders arrive. */
static void
stay_at_top (GtkWidget *list)
{
  if (gtk_adjustment_get_value (gtk_scrollable_get_vadjustment (GTK_SCROLLABLE (list))) == 0)
    gtk_widget_activate_action (list, "list.scroll-to-item", "u", 0);
}

static void
show_sorted (DuWindow *self)
{
  GtkSorter *sorter = GTK_SORTER (gtk_custom_sorter_new (compare_sizes, NULL, NULL));
  GtkSortListModel *sorted =
      gtk_sort_list_model_new (g_object_ref (G_LIST_MODEL (self->folders)), sorter);
  GtkSliceListModel *largest = gtk_slice_list_model_new (G_LIST_MODEL (sorted), 0, N_SHOWN);
  g_autoptr (GtkNoSelection) rows = gtk_no_selection_new (G_LIST_MODEL (largest));

  gtk_list_view_set_model (self->list, GTK_SELECTION_MODEL (rows));
  g_signal_connect_object (rows, "items-changed", G_CALLBACK (stay_at_top), self->list,
                           G_CONNECT_SWAPPED);
}

/* Scanning */

static void
set_scanning (DuWindow *self, gboolean is_scanning)
{
  gtk_toggle_button_set_active (self->pause, FALSE);
  gtk_widget_set_sensitive (GTK_WIDGET (self->pause), is_scanning);
  gtk_widget_set_sensitive (self->stop, is_scanning);
  gtk_widget_set_sensitive (self->rescan, !is_scanning);
  gtk_widget_set_visible (GTK_WIDGET (self->progress), is_scanning);
}

static char *
summarise (DuFolder *top)
{
  g_autofree char *size = g_format_size_full (top->size, G_FORMAT_SIZE_LONG_FORMAT);
  GString *text = g_string_new (size);

  g_string_append_printf (text, " in %u %s", top->n_folders,
                          top->n_folders == 1 ? "folder" : "folders");
  if (top->n_unreadable > 0)
    g_string_append_printf (text, ", %u unreadable", top->n_unreadable);

  return g_string_free (text, FALSE);
}

static void
scanned_cb (GObject *channel, GAsyncResult *result, gpointer data)
{
  g_autoptr (DuWindow) self = data;
  g_autoptr (GError) error = NULL;
  g_autofree char *status = NULL;

  tp_channel_feed_finish (TP_CHANNEL (channel), result, &error);

  if (error != NULL && !g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    status = g_strdup (error->message);
  else if (du_folder_is_summed (self->top))
    status = summarise (self->top);
  else
    status = g_strdup ("Stopped");

  gtk_label_set_text (self->status, status);
  set_scanning (self, FALSE);
}

static void
scan (DuWindow *self)
{
  g_autoptr (TpChannel) summed = NULL;

  /* The last scan is a good guess at how many tasks this one will have. */
  if (self->top != NULL && du_folder_is_summed (self->top))
    tp_task_group_set_n_expected (self->group, self->top->n_folders);

  g_list_store_remove_all (self->folders);
  g_clear_object (&self->top);
  self->top = du_folder_new (NULL, self->path);

  gtk_label_set_text (self->status, "Scanning…");
  set_scanning (self, TRUE);

  summed = du_walk (self->group, self->top);
  tp_channel_feed_async (summed, self->folders, NULL, scanned_cb, g_object_ref (self));
}

static void
stop (DuWindow *self)
{
  tp_task_group_cancel (self->group);
}

/* The type */

static void
du_window_dispose (GObject *object)
{
  gtk_widget_dispose_template (GTK_WIDGET (object), DU_TYPE_WINDOW);

  G_OBJECT_CLASS (du_window_parent_class)->dispose (object);
}

static void
du_window_finalize (GObject *object)
{
  DuWindow *self = DU_WINDOW (object);

  g_clear_object (&self->top);
  g_clear_object (&self->folders);
  g_clear_object (&self->group);
  g_free (self->path);

  G_OBJECT_CLASS (du_window_parent_class)->finalize (object);
}

static void
du_window_class_init (DuWindowClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = du_window_dispose;
  G_OBJECT_CLASS (klass)->finalize = du_window_finalize;

  gtk_widget_class_set_template_from_resource (widget_class, "/org/example/DiskUsage/du-window.ui");
  gtk_widget_class_bind_template_child (widget_class, DuWindow, list);
  gtk_widget_class_bind_template_child (widget_class, DuWindow, status);
  gtk_widget_class_bind_template_child (widget_class, DuWindow, progress);
  gtk_widget_class_bind_template_child (widget_class, DuWindow, pause);
  gtk_widget_class_bind_template_child (widget_class, DuWindow, stop);
  gtk_widget_class_bind_template_child (widget_class, DuWindow, rescan);
  gtk_widget_class_bind_template_callback (widget_class, setup_cb);
  gtk_widget_class_bind_template_callback (widget_class, bind_cb);
  gtk_widget_class_bind_template_callback (widget_class, scan);
  gtk_widget_class_bind_template_callback (widget_class, stop);
}

static void
du_window_init (DuWindow *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));

  /* Closing the window closes the group, although a scan's callback has a reference to the window. */
  self->group =
      g_object_new (TP_TYPE_TASK_GROUP, "owner", self, "max-concurrency", N_READERS, NULL);
  g_object_bind_property (self->group, "progress", self->progress, "fraction", G_BINDING_DEFAULT);
  g_object_bind_property (self->pause, "active", self->group, "paused", G_BINDING_DEFAULT);

  self->folders = g_list_store_new (DU_TYPE_FOLDER);
  show_sorted (self);
}

GtkWindow *
du_window_new (const char *path)
{
  g_autofree char *title = g_filename_display_name (path);
  DuWindow *self = g_object_new (DU_TYPE_WINDOW, "title", title, NULL);

  self->path = g_strdup (path);
  scan (self);

  return GTK_WINDOW (self);
}
