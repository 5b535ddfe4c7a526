/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The only code of this program that runs on a worker. It knows no widget. */

#include "thumbnail-task.h"

#include <gtk/gtk.h>

typedef struct
{
  GFile *file;
  int size;
} Request;

static void
request_free (gpointer data)
{
  Request *request = data;

  g_object_unref (request->file);
  g_free (request);
}

static GdkTexture *
decode (const Request *request, GCancellable *cancellable, GError **error)
{
  g_autoptr (GFileInputStream) stream = g_file_read (request->file, cancellable, error);
  g_autoptr (GdkPixbuf) scaled = NULL;
  g_autoptr (GdkPixbuf) upright = NULL;

  if (stream == NULL)
    return NULL;

  scaled = gdk_pixbuf_new_from_stream_at_scale (G_INPUT_STREAM (stream), request->size,
                                                request->size, TRUE, cancellable, error);
  if (scaled == NULL)
    return NULL;

  upright = gdk_pixbuf_apply_embedded_orientation (scaled);

  return gdk_texture_new_for_pixbuf (upright);
}

static void
decode_work (TpFuture *future, gpointer request)
{
  GError *error = NULL;

  /* With the future's cancellable, a decode that nobody wants any more stops at its next read. */
  g_autoptr (GdkTexture) texture = decode (request, tp_future_get_cancellable (future), &error);

  if (texture != NULL)
    tp_future_return_object (future, texture);
  else
    tp_future_take_error (future, error);
}

TpTask *
thumbnail_task_new (GFile *file, int size)
{
  Request *request = g_new (Request, 1);

  *request = (Request){ g_object_ref (file), size };

  return tp_task_new (decode_work, request, request_free);
}
