/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Deciding which thread a main context belongs to.
 *
 * GLib only tells whether the calling thread has acquired a context at this moment. Trying to
 * acquire it, to find out more, would make g_application_run() fail on the thread that it does
 * belong to. So TpDelivery.thread records the last thread that was seen to have acquired it. Until
 * there is one, the context belongs to the thread that made the object in question and, if it is
 * the global default context, to the process's first thread. */

#include "tpool/context/tp-delivery-private.h"

#include "tpool/bindings/tp-gjs-private.h"
#include "tpool/platform/tp-platform-private.h"
#include "tpool/tp-worker.h"
#include "tpool/util/tp-wait-private.h"

static _Thread_local GMainContext *swapped_context;

/* The context on which the calling thread wants its callbacks. */
GMainContext *
tp_get_caller_context (void)
{
  GMainContext *context =
      swapped_context != NULL ? swapped_context : g_main_context_get_thread_default ();

  return context != NULL ? context : g_main_context_default ();
}

/* Makes tp_get_caller_context() return @context on this thread, without acquiring it; NULL ends
 * that. Returns the previous override, or NULL. */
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

/* Records that the context belongs to the calling thread, which has acquired it. */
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

/* Asking takes the context's lock, which the child of a fork() must not inherit locked. */
gboolean
tp_context_is_acquired (GMainContext *context)
{
  gboolean is_acquired;

  tp_fork_defer ();
  is_acquired = g_main_context_is_owner (context);
  tp_fork_allow ();

  return is_acquired;
}

/* A private context may have been freed, so GLib is asked only about the default context and the
 * calling thread's own. */
static gboolean
is_acquired_here (TpDelivery *delivery)
{
  if (!is_default (delivery) && tp_delivery_find (tp_get_caller_context ()) != delivery)
    return FALSE;

  return tp_context_is_acquired (delivery->context);
}

gboolean
tp_home_belongs_to (const TpHome *home, const TpThreadIdentity *identity)
{
  return belongs_to (home->delivery, home->thread, identity);
}

/* Whether @home belongs to the calling thread. If this thread has acquired it, that is recorded
 * too. */
gboolean
tp_home_is_here (const TpHome *home)
{
  TpDelivery *delivery = home->delivery;
  TpThreadIdentity identity;

  tp_thread_identity_init (&identity);
  if (tp_relaxed_load (&delivery->thread) == identity.number)
    return TRUE;

  if (is_acquired_here (delivery))
    tp_delivery_claim (delivery);

  return belongs_to (delivery, home->thread, &identity);
}

/* Whether a signal may be emitted inside the present call, instead of being posted. Posting is
 * always safe. So once a thread that ran the context has exited, this says no until another is seen
 * to run it. */
gboolean
tp_home_may_emit_here (const TpHome *home)
{
  return tp_home_is_here (home) &&
         (tp_home_has_loop (home) || !tp_relaxed_load (&home->delivery->has_lost_thread));
}

/* Whether a living thread was seen to have acquired the context, so that messages will not pile
 * up. */
gboolean
tp_home_has_loop (const TpHome *home)
{
  return tp_relaxed_load (&home->delivery->thread) != 0;
}

/* Makes a blocked iteration of the context return. That is for a change that has no handler, in
 * case a program calls g_main_context_iteration() until it sees that change. */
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

/* Whether the context of @mailbox belongs to another thread, so that a result must be posted there
 * to be freed. The context may be gone. */
gboolean
tp_mailbox_is_elsewhere (TpMailbox *mailbox)
{
  TpThreadIdentity identity;

  tp_thread_identity_init (&identity);

  return (tp_relaxed_load (&mailbox->delivery->thread) != 0 || tp_gjs_is_loaded ()) &&
         !belongs_to (mailbox->delivery, mailbox->thread, &identity);
}

/* Calls @destroy on this thread. With GJS loaded it may be JavaScript's, so on any thread but that
 * of @home it is posted there instead. */
void
tp_home_release (const TpHome *home, GDestroyNotify destroy, gpointer data)
{
  if (destroy != NULL && tp_gjs_is_loaded () && !tp_home_is_here (home))
    tp_context_call (home->delivery, NULL, TP_PRIORITY_NORMAL, NULL, data, destroy);
  else
    tp_call_out (destroy, data);
}
