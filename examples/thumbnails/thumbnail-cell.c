/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* One picture and its name. A grid binds hundreds of cells, and draws only those in view. So a cell
 * starts its task when it is drawn, and cancels it when it is unmapped or given another file. */

#include "thumbnail-cell.h"

#include "thumbnail-task.h"

#define THUMBNAIL_SIZE 144
#define ICON_SIZE 32

struct _ThumbnailCell
{
  GtkBox parent_instance;

  GtkWidget *image;
  GtkWidget *label;

  TpTaskGroup *group;
  GFile *wanted;             /* the file, until its outcome is shown */
  GCancellable *cancellable; /* while a task is under way */
};

G_DEFINE_FINAL_TYPE (ThumbnailCell, thumbnail_cell, GTK_TYPE_BOX)

static void
set_look (ThumbnailCell *self, const char *css_class, int pixel_size, const char *tooltip)
{
  gtk_widget_set_css_classes (self->image, (const char *[]){ css_class, NULL });
  gtk_image_set_pixel_size (GTK_IMAGE (self->image), pixel_size);
  gtk_widget_set_tooltip_text (self->image, tooltip);
}

static void
decoded_cb (GObject *pool, GAsyncResult *result, gpointer data)
{
  g_autoptr (GError) error = NULL;
  const GValue *texture = tp_executor_run_finish (TP_EXECUTOR (pool), result, &error);
  ThumbnailCell *self;

  /* The cell may be gone, or show another file. It needs no other guard, and no reference: a task
   * that was cancelled is delivered as cancelled, even if its work had ended by then. */
  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    return;

  self = THUMBNAIL_CELL (data);
  g_clear_object (&self->cancellable);
  g_clear_object (&self->wanted);

  if (texture != NULL)
    {
      gtk_image_set_from_paintable (GTK_IMAGE (self->image), g_value_get_object (texture));
      set_look (self, "decoded", THUMBNAIL_SIZE, NULL);
    }
  else
    {
      g_autofree char *reason = g_utf8_make_valid (error->message, -1);

      gtk_image_set_from_icon_name (GTK_IMAGE (self->image), "dialog-warning-symbolic");
      set_look (self, "unreadable", ICON_SIZE, reason);
    }
}

static void
start_decoding (ThumbnailCell *self)
{
  int size = THUMBNAIL_SIZE * gtk_widget_get_scale_factor (GTK_WIDGET (self));
  g_autoptr (TpTask) task = thumbnail_task_new (self->wanted, size);

  tp_task_set_name (task, gtk_label_get_text (GTK_LABEL (self->label)));
  tp_task_set_group (task, self->group);

  self->cancellable = g_cancellable_new ();
  tp_executor_run_async (tp_task_group_get_executor (self->group), task, self->cancellable,
                         decoded_cb, self);
}

/* A task that is still queued leaves the queue at once, and one that runs is interrupted. */
static void
cancel_decoding (ThumbnailCell *self)
{
  g_cancellable_cancel (self->cancellable);
  g_clear_object (&self->cancellable);
}

static void
thumbnail_cell_snapshot (GtkWidget *widget, GtkSnapshot *snapshot)
{
  ThumbnailCell *self = THUMBNAIL_CELL (widget);

  if (self->wanted != NULL && self->cancellable == NULL)
    start_decoding (self);

  GTK_WIDGET_CLASS (thumbnail_cell_parent_class)->snapshot (widget, snapshot);
}

static void
thumbnail_cell_unmap (GtkWidget *widget)
{
  cancel_decoding (THUMBNAIL_CELL (widget));

  GTK_WIDGET_CLASS (thumbnail_cell_parent_class)->unmap (widget);
}

static void
thumbnail_cell_dispose (GObject *object)
{
  ThumbnailCell *self = THUMBNAIL_CELL (object);

  cancel_decoding (self);
  g_clear_object (&self->wanted);
  g_clear_object (&self->group);

  G_OBJECT_CLASS (thumbnail_cell_parent_class)->dispose (object);
}

static void
thumbnail_cell_class_init (ThumbnailCellClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = thumbnail_cell_dispose;
  GTK_WIDGET_CLASS (klass)->snapshot = thumbnail_cell_snapshot;
  GTK_WIDGET_CLASS (klass)->unmap = thumbnail_cell_unmap;
}

static void
thumbnail_cell_init (ThumbnailCell *self)
{
  self->image = gtk_image_new ();
  gtk_widget_set_size_request (self->image, THUMBNAIL_SIZE, THUMBNAIL_SIZE);
  gtk_widget_set_halign (self->image, GTK_ALIGN_CENTER);
  gtk_box_append (GTK_BOX (self), self->image);

  /* However long a name is, and whatever it holds, it does not change the size of the cell. */
  self->label = g_object_new (GTK_TYPE_LABEL, "ellipsize", PANGO_ELLIPSIZE_MIDDLE,
                              "max-width-chars", 1, "single-line-mode", TRUE, NULL);
  gtk_box_append (GTK_BOX (self), self->label);
}

GtkWidget *
thumbnail_cell_new (TpTaskGroup *group)
{
  ThumbnailCell *self = g_object_new (THUMBNAIL_TYPE_CELL, "orientation", GTK_ORIENTATION_VERTICAL,
                                      "spacing", 6, NULL);

  self->group = g_object_ref (group);

  return GTK_WIDGET (self);
}

void
thumbnail_cell_set_info (ThumbnailCell *self, GFileInfo *info)
{
  cancel_decoding (self);
  g_clear_object (&self->wanted);
  gtk_image_clear (GTK_IMAGE (self->image));
  set_look (self, "waiting", ICON_SIZE, NULL);

  if (info == NULL)
    return;

  gtk_label_set_text (GTK_LABEL (self->label), g_file_info_get_display_name (info));
  self->wanted = g_object_ref (G_FILE (g_file_info_get_attribute_object (info, "standard::file")));
  gtk_widget_queue_draw (GTK_WIDGET (self));
}
