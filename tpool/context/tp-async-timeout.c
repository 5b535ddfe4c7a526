/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Time limits for asynchronous operations. */

#include "tpool/context/tp-async-private.h"

typedef struct
{
  GSource source;
  TpWatch ended;
  GMainContext *context; /* held until the source is destroyed, which any thread may do */
  TpFuture *operation;
  GFunc func;
  gpointer data;
} TimeoutSource;

static gboolean
timeout_dispatch (GSource *source, GSourceFunc callback, gpointer user_data)
{
  TimeoutSource *self = (TimeoutSource *) source;

  if (!tp_future_is_done (self->operation))
    self->func (self->operation, self->data);

  return G_SOURCE_REMOVE;
}

static void
timeout_finalize (GSource *source)
{
  tp_future_unref (((TimeoutSource *) source)->operation);
}

static void
remove_timeout (TpWatch *watch)
{
  TimeoutSource *self = TP_CONTAINER_OF (watch, TimeoutSource, ended);
  GMainContext *context = self->context;

  g_source_destroy (&self->source);
  g_source_unref (&self->source);
  g_main_context_unref (context);
}

/* Calls func (operation, data) on the caller's context at @deadline, unless the operation has
 * ended by then. @data must last as long as the operation does. */
void
tp_async_add_timeout (TpFuture *operation, gint64 deadline, GFunc func, gpointer data)
{
  static GSourceFuncs funcs = { .dispatch = timeout_dispatch, .finalize = timeout_finalize };
  TimeoutSource *self;

  if (deadline == TP_NEVER)
    return;

  self = (TimeoutSource *) g_source_new (&funcs, sizeof *self);
  self->context = g_main_context_ref_thread_default ();
  self->operation = tp_future_ref (operation);
  self->func = func;
  self->data = data;

  g_source_set_static_name (&self->source, "[tpool] timeout");
  g_source_set_ready_time (&self->source, deadline);
  g_source_attach (&self->source, self->context);

  tp_future_watch (operation, tp_watch_init (&self->ended, TP_FUTURE_EVENT_ENDED, remove_timeout));
}
