/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "probe.h"

#include <gtk/gtk.h>

Probe probe;

static GMutex lock;
static GCond released;
static gboolean is_holding;

typedef struct
{
  GAsyncReadyCallback callback;
  gpointer data;
} Call;

__typeof__ (tp_executor_run_async) __real_tp_executor_run_async, __wrap_tp_executor_run_async;
__typeof__ (gdk_texture_new_for_pixbuf) __real_gdk_texture_new_for_pixbuf,
    __wrap_gdk_texture_new_for_pixbuf;

static void
finalized_cb (gpointer data)
{
  probe.n_alive--;
}

void
probe_watch (gpointer object)
{
  probe.n_alive++;
  g_object_set_data_full (object, "probe", &probe, finalized_cb);
}

void
probe_hold_workers (gboolean hold)
{
  g_mutex_lock (&lock);
  is_holding = hold;
  g_cond_broadcast (&released);
  g_mutex_unlock (&lock);
}

static void
delivered_cb (GObject *pool, GAsyncResult *result, gpointer data)
{
  g_autofree Call *call = data;
  g_autoptr (GError) error = NULL;

  tp_executor_run_finish (TP_EXECUTOR (pool), result, &error);
  probe.n_cancelled += g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  probe.n_delivered++;
  call->callback (pool, result, call->data);
}

void
__wrap_tp_executor_run_async (TpExecutor *pool,
                              TpTask *task,
                              GCancellable *cancellable,
                              GAsyncReadyCallback callback,
                              gpointer data)
{
  Call call = { callback, data };

  g_set_weak_pointer (&probe.pool, pool);
  probe_watch (task);
  probe_watch (cancellable);
  probe_watch (tp_task_get_group (task));
  probe.n_submitted++;
  __real_tp_executor_run_async (pool, task, cancellable, delivered_cb,
                                g_memdup2 (&call, sizeof call));
}

GdkTexture *
__wrap_gdk_texture_new_for_pixbuf (GdkPixbuf *pixbuf)
{
  GdkTexture *texture = __real_gdk_texture_new_for_pixbuf (pixbuf);

  g_assert_false (g_main_context_is_owner (NULL));
  probe_watch (texture);
  probe.n_textures++;
  g_main_context_wakeup (NULL);

  g_mutex_lock (&lock);
  while (is_holding)
    g_cond_wait (&released, &lock);
  g_mutex_unlock (&lock);

  return texture;
}
