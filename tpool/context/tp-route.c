/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* How futures and their results go home. */

#include "tpool/context/tp-mailbox-private.h"

#include <dlfcn.h>

typedef struct
{
  TpMessage message;
  GValue value;
} ValueMessage;

static atomic_bool hosts_gjs;

/* GJS crashes if anything of its own is so much as released on another thread. */
void
tp_detect_gjs (void)
{
  if (!tp_hosts_gjs () && g_type_from_name ("GjsContext") != G_TYPE_INVALID)
    tp_relaxed_store (&hosts_gjs, TRUE);
}

gboolean
tp_hosts_gjs (void)
{
  return tp_relaxed_load (&hosts_gjs);
}

/* Such a function lies in no loaded file. GJS means to refuse a call of it on another thread, but
 * crashes if that comes during a garbage collection, so the call must not be made. */
gboolean
tp_is_javascript (GCallback func)
{
  static _Thread_local GCallback known_native;
  Dl_info info;

  if (!tp_hosts_gjs () || func == NULL || func == known_native)
    return FALSE;
  if (dladdr ((gpointer) func, &info) == 0)
    return TRUE;

  known_native = func;

  return FALSE;
}

/* Stands in for a JavaScript function of any signature that returns nothing. */
void
tp_refuse_javascript (void)
{
  g_critical ("GJS cannot run JavaScript on a worker thread. Use a TpScriptTask, a TpContextTask, "
              "or a task that is written in C or Vala");
}

static void
deliver_future (TpMessage *message, gboolean orphaned)
{
  TpFuture *future = TP_CONTAINER_OF (message, TpFuture, message);

  if (future->done != NULL && !orphaned)
    future->done (future, future->data);

  tp_future_release (future);
}

static void
route_send (TpRoute *route, TpFuture *future)
{
  tp_mailbox_post ((TpMailbox *) route, &future->message, deliver_future);
}

static void
deliver_value (TpMessage *message, gboolean orphaned)
{
  g_autofree ValueMessage *self = (ValueMessage *) message;

  tp_future_value_clear (&self->value);
}

static void
route_send_value (TpRoute *route, GValue *value)
{
  ValueMessage *message;

  if (!tp_mailbox_is_away ((TpMailbox *) route))
    {
      tp_future_value_clear (value);
      return;
    }

  message = g_new (ValueMessage, 1);
  message->value = *value;
  tp_mailbox_post ((TpMailbox *) route, &message->message, deliver_value);
}

static void
route_unref (TpRoute *route)
{
  tp_mailbox_unref ((TpMailbox *) route);
}

void
tp_route_init (TpRoute *route)
{
  route->send = route_send;
  route->send_value = route_send_value;
  route->unref = route_unref;
}

/* The route for a future that the calling thread submits, and in @flags whether it leads home.
 * @usual is the pool's mailbox for its owner context. */
TpRoute *
tp_route_choose (TpMailbox *usual, gboolean has_callback, guint *flags)
{
  GMainContext *context = tp_get_caller_context ();
  gboolean holds_context = !has_callback && g_main_context_is_owner (context);
  TpMailbox *mailbox;

  if (!has_callback && !holds_context && !tp_hosts_gjs ())
    return &usual->route.pool->route;

  if (context == usual->context)
    mailbox = tp_mailbox_ref (usual);
  else
    mailbox = tp_mailbox_obtain (context, usual->route.pool);

  if (holds_context || tp_hosts_gjs ())
    tp_mailbox_adopt_thread (mailbox, holds_context);

  *flags |= TP_FUTURE_HOMEBOUND;

  return &mailbox->route;
}
