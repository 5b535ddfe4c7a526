/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The GAsyncResult of all asynchronous calls, posting their callbacks, and their time limits. */

#include "tpool/future/tp-future-private.h"

#include "tpool/bindings/tp-gjs-private.h"

static void
call_copy (TpAsyncCall *call, const TpAsyncCall *source)
{
  *call = *source;
  if (call->source_object != NULL)
    g_object_ref (call->source_object);
  if (call->items != NULL)
    g_ptr_array_ref (call->items);
}

static void
call_clear (TpAsyncCall *call)
{
  g_clear_pointer (&call->items, g_ptr_array_unref);
  g_clear_object (&call->source_object);
}

/* The result object */

#define TP_TYPE_ASYNC_RESULT (tp_async_result_get_type ())
G_DECLARE_FINAL_TYPE (TpAsyncResult, tp_async_result, TP, ASYNC_RESULT, GObject)

struct _TpAsyncResult
{
  GObject parent_instance;
  TpAsyncCall call;
  TpFuture *outcome;
};

static gpointer
result_get_user_data (GAsyncResult *result)
{
  return TP_ASYNC_RESULT (result)->call.user_data;
}

static GObject *
result_get_source_object (GAsyncResult *result)
{
  gpointer source_object = TP_ASYNC_RESULT (result)->call.source_object;

  return source_object != NULL ? g_object_ref (source_object) : NULL;
}

static gboolean
result_is_tagged (GAsyncResult *result, gpointer tag)
{
  return TP_ASYNC_RESULT (result)->call.tag == tag;
}

static void
async_result_iface_init (GAsyncResultIface *iface)
{
  iface->get_user_data = result_get_user_data;
  iface->get_source_object = result_get_source_object;
  iface->is_tagged = result_is_tagged;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (TpAsyncResult,
                               tp_async_result,
                               G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (G_TYPE_ASYNC_RESULT, async_result_iface_init))

static void
tp_async_result_finalize (GObject *object)
{
  TpAsyncResult *self = TP_ASYNC_RESULT (object);

  call_clear (&self->call);
  g_clear_pointer (&self->outcome, tp_future_unref);

  G_OBJECT_CLASS (tp_async_result_parent_class)->finalize (object);
}

static void
tp_async_result_class_init (TpAsyncResultClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = tp_async_result_finalize;
}

static void
tp_async_result_init (TpAsyncResult *self)
{
}

GPtrArray *
tp_async_get_items (GAsyncResult *result)
{
  g_return_val_if_fail (TP_IS_ASYNC_RESULT (result), NULL);

  return TP_ASYNC_RESULT (result)->call.items;
}

/* The future belongs to @result. */
TpFuture *
tp_async_get_outcome (GAsyncResult *result)
{
  return TP_ASYNC_RESULT (result)->outcome;
}

/* Gives the outcome, which belongs to @result, if that is a success. */
TpFuture *
tp_async_finish (GAsyncResult *result, gpointer source_object, gpointer tag, GError **error)
{
  TpAsyncResult *self = (TpAsyncResult *) result;

  g_return_val_if_fail (TP_IS_ASYNC_RESULT (result), NULL);
  g_return_val_if_fail (self->call.source_object == source_object && self->call.tag == tag, NULL);

  return tp_future_propagate (self->outcome, error) ? self->outcome : NULL;
}

/* Calling back */

/* Calls the callback on this thread. Only for code that is itself delivering a message. */
void
tp_async_call_now (const TpAsyncCall *call, TpFuture *outcome)
{
  TpAsyncResult *result;

  if (call->callback == NULL)
    return;

  result = g_object_new (TP_TYPE_ASYNC_RESULT, NULL);
  call_copy (&result->call, call);
  result->outcome = tp_future_ref (outcome);
  if (tp_gjs_is_loaded ())
    tp_js_prepare_callback (G_CALLBACK (call->callback));
  call->callback (call->source_object, (GAsyncResult *) result, call->user_data);
  g_object_unref (result);
}

typedef struct
{
  TpMessage message;
  TpWatch ended;
  TpAsyncCall call;
  TpFuture *operation;
  TpMailbox *mailbox;
  GCancellable *cancellable;
  gulong handler;
} PendingCall;

static void
deliver_call (TpMessage *message, gboolean orphaned)
{
  g_autofree PendingCall *self = (PendingCall *) message;
  g_autoptr (TpFuture) outcome = NULL;

  tp_clear_signal_handler (&self->handler, self->cancellable);
  if (g_cancellable_is_cancelled (self->cancellable))
    tp_future_revoke (self->operation);

  outcome = tp_future_ref_for_delivery (self->operation);
  if (!orphaned)
    tp_async_call_now (&self->call, outcome);

  g_clear_object (&self->cancellable);
  call_clear (&self->call);
  tp_future_unref (self->operation);
  tp_mailbox_unref (self->mailbox);
}

static void
operation_ended (TpWatch *watch)
{
  PendingCall *self = TP_CONTAINER_OF (watch, PendingCall, ended);

  tp_mailbox_post (self->mailbox, self->call.priority, &self->message, deliver_call);
}

/* Once @operation has ended, calls back on the calling thread's context, never from inside this
 * call. @cancellable revokes @operation. The message goes through the mailbox of @pool, which may
 * be NULL, so that tp_pool_flush_mailbox() can deliver it without a main loop. */
void
tp_async_call_when_ended (const TpAsyncCall *call,
                          TpFuture *operation,
                          TpPool *pool,
                          GCancellable *cancellable)
{
  PendingCall *self = g_new0 (PendingCall, 1);

  call_copy (&self->call, call);
  self->operation = tp_future_ref (operation);
  self->mailbox = tp_mailbox_obtain (tp_context_state_get (tp_get_caller_context ()), pool);

  if (cancellable != NULL)
    {
      self->cancellable = g_object_ref (cancellable);
      self->handler = tp_future_revoke_on_cancel (operation, cancellable);
    }

  tp_future_watch (operation, &self->ended, TP_FUTURE_EVENT_ENDED, operation_ended);
}

/* Takes @error. */
void
tp_async_call_with_error (const TpAsyncCall *call, TpPool *pool, GError *error)
{
  g_autoptr (TpFuture) failed = tp_future_new_failed (error);

  tp_async_call_when_ended (call, failed, pool, NULL);
}

/* Time limits */

typedef struct
{
  GSource source;
  TpWatch ended;
  GMainContext *context; /* a reference, since any thread may destroy the source */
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
  tp_call_out ((GDestroyNotify) g_main_context_unref, context);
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
  self->context = g_main_context_ref (tp_get_caller_context ());
  self->operation = tp_future_ref (operation);
  self->func = func;
  self->data = data;

  g_source_set_static_name (&self->source, "[tpool] timeout");
  g_source_set_ready_time (&self->source, deadline);
  g_source_attach (&self->source, self->context);

  tp_future_watch (operation, &self->ended, TP_FUTURE_EVENT_ENDED, remove_timeout);
}
