/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Whose thread a context is.
 *
 * GLib tells only whether the calling thread holds a context at this moment. Acquiring it to find
 * out more would make g_application_run() fail on the thread that it does belong to. So tpool
 * remembers who was last seen holding it. Until someone is, it belongs to the thread that made the
 * object in question and, if it is the global default context, to the process's first thread.
 */

#include "tpool/context/tp-delivery-private.h"

#include "tpool/bindings/tp-gjs-private.h"
#include "tpool/executor/tp-worker-private.h"
#include "tpool/platform/tp-thread-private.h"

static _Thread_local GMainContext *swapped_context;

/* The context on which the calling thread wants its callbacks. */
GMainContext *
tp_get_caller_context (void)
{
  GMainContext *context =
      swapped_context != NULL ? swapped_context : g_main_context_get_thread_default ();

  return context != NULL ? context : g_main_context_default ();
}

/* Overrides that for a while, without acquiring @context. Returns the override before, or NULL. */
GMainContext *
tp_swap_caller_context (GMainContext *context)
{
  GMainContext *before = swapped_context;

  swapped_context = context;

  return before;
}

void
tp_thread_identity_init (TpThreadIdentity *identity)
{
  static _Thread_local TpThreadIdentity known;
  static _Thread_local guint fork_stamp;

  if (known.number == 0 || tp_fork_happened_since (fork_stamp))
    {
      known = (TpThreadIdentity){ tp_get_thread_number (), tp_thread_is_main () };
      fork_stamp = tp_fork_stamp ();
    }

  *identity = known;
}

/* For a thread that holds the context. */
void
tp_delivery_claim (TpDelivery *delivery)
{
  static GPrivate at_exit = G_PRIVATE_INIT (tp_delivery_forget_thread);
  gsize number = tp_get_thread_number ();

  if (tp_relaxed_load (&delivery->thread) == number)
    return;

  tp_relaxed_store (&delivery->thread, number);
  g_private_set (&at_exit, GSIZE_TO_POINTER (number));
}

static gboolean
is_default (TpDelivery *delivery)
{
  return delivery->context == g_main_context_default ();
}

static gboolean
belongs_to (TpDelivery *delivery, gsize home_thread, const TpThreadIdentity *identity)
{
  gsize seen = tp_relaxed_load (&delivery->thread);

  if (seen != 0)
    return seen == identity->number;

  return home_thread == identity->number || (identity->is_main && is_default (delivery));
}

void
tp_home_init (TpHome *home)
{
  home->delivery = tp_delivery_get (tp_get_caller_context ());
  tp_ref (&home->delivery->ref_count);
  home->thread = tp_worker_get_current () == NULL ? tp_get_thread_number () : 0;
}

void
tp_home_copy (TpHome *home, const TpHome *source)
{
  *home = *source;
  tp_ref (&home->delivery->ref_count);
}

void
tp_home_clear (TpHome *home)
{
  g_clear_pointer (&home->delivery, tp_delivery_unref);
}

/* Only for a caller that knows the context to be alive. */
GMainContext *
tp_home_get_context (const TpHome *home)
{
  return home->delivery->context;
}

/* A private context may be gone, unless it is the caller's own. */
static gboolean
caller_holds (TpDelivery *delivery)
{
  gboolean holds_context;

  if (!is_default (delivery) && tp_delivery_find (tp_get_caller_context ()) != delivery)
    return FALSE;

  tp_fork_defer ();
  holds_context = g_main_context_is_owner (delivery->context);
  tp_fork_allow ();

  return holds_context;
}

gboolean
tp_home_belongs_to (const TpHome *home, const TpThreadIdentity *identity)
{
  return belongs_to (home->delivery, home->thread, identity);
}

gboolean
tp_home_is_here (const TpHome *home)
{
  TpDelivery *delivery = home->delivery;
  TpThreadIdentity identity;

  tp_thread_identity_init (&identity);
  if (tp_relaxed_load (&delivery->thread) == identity.number)
    return TRUE;

  if (caller_holds (delivery))
    tp_delivery_claim (delivery);

  return belongs_to (delivery, home->thread, &identity);
}

/* Whether a signal may be emitted inside the present call. Waiting for the loop is always safe, so
 * that is preferred for a context that threads pass around, until the next one is seen holding it. */
gboolean
tp_home_may_emit_here (const TpHome *home)
{
  return tp_home_is_here (home) &&
         (tp_home_has_loop (home) || !tp_relaxed_load (&home->delivery->has_changed_hands));
}

/* Whether a thread was seen holding the context, so that messages for it will not pile up. */
gboolean
tp_home_has_loop (const TpHome *home)
{
  return tp_relaxed_load (&home->delivery->thread) != 0;
}

/* Makes an iteration of the context return, with nothing to dispatch. That is for a change that no
 * handler listens for, but that a loop may be iterating until. */
void
tp_home_nudge (const TpHome *home)
{
  TpDelivery *delivery = home->delivery;

  if (tp_relaxed_load (&delivery->thread) == tp_get_thread_number ())
    return;

  /* Only tp_delivery_wake() is safe for a context that may be going. */
  if (!is_default (delivery))
    tp_delivery_wake (delivery);
  else if (!atomic_load (&delivery->is_nudged) && !atomic_exchange (&delivery->is_nudged, TRUE))
    g_main_context_wakeup (delivery->context);
}

/* Whether a result has to be sent through @mailbox to be freed. Its context may be gone. */
gboolean
tp_mailbox_is_elsewhere (TpMailbox *mailbox)
{
  TpThreadIdentity identity;

  tp_thread_identity_init (&identity);

  return (tp_relaxed_load (&mailbox->delivery->thread) != 0 || tp_gjs_is_loaded ()) &&
         !belongs_to (mailbox->delivery, mailbox->thread, &identity);
}

/* Releases the data of a callback on the spot, unless it is JavaScript's and this is not its thread. */
void
tp_home_release (const TpHome *home, GDestroyNotify destroy, gpointer data)
{
  if (destroy != NULL && tp_gjs_is_loaded () && !tp_home_is_here (home))
    tp_context_call (home->delivery, NULL, TP_PRIORITY_NORMAL, NULL, data, destroy);
  else
    tp_call_out (destroy, data);
}
