/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The TpDelivery of each main context, and deciding which thread that context belongs to.
 *
 * GLib only tells whether the calling thread has acquired a context at this moment. Trying to
 * acquire it, to find out more, would make g_application_run() fail on the thread that it does
 * belong to. So TpDelivery.thread records the last thread that was seen to have acquired it. Until
 * there is one, the context belongs to the thread that made the object in question and, if it is
 * the global default context, to the process's first thread. */

#include "tpool/context/tp-context-private.h"

GMutex tp_delivery_lock;

/* Guarded by the lock. */
static GHashTable *deliveries; /* by context */
static GCond waking_done;

static _Atomic (TpDelivery *) default_delivery; /* that context is never freed */
static _Thread_local TpDelivery *being_woken;
static atomic_bool main_thread_is_bound;

/* Forking */

static void
lock_deliveries (void)
{
  g_mutex_lock (&tp_delivery_lock);
}

static void
unlock_deliveries (void)
{
  g_mutex_unlock (&tp_delivery_lock);
}

static void
recover_delivery (gpointer context, gpointer value, gpointer data)
{
  TpDelivery *delivery = value;

  if (tp_relaxed_load (&delivery->thread) != tp_get_thread_number ())
    tp_relaxed_store (&delivery->thread, 0);

  delivery->n_waking = 0;
  atomic_store (&delivery->is_woken, FALSE);
  g_hash_table_foreach (delivery->mailboxes, tp_mailbox_recover_from_fork, NULL);
}

static void
recover_deliveries (void)
{
  if (deliveries != NULL)
    g_hash_table_foreach (deliveries, recover_delivery, NULL);
  unlock_deliveries ();
}

/* Deliveries */

void
tp_delivery_unref (TpDelivery *delivery)
{
  if (!tp_unref (&delivery->ref_count))
    return;

  g_hash_table_unref (delivery->mailboxes);
  g_free (delivery);
}

/* The context is being freed. It is unlocked, and stays usable until this returns. */
static void
source_destroyed (gpointer data)
{
  TpDelivery *delivery = data;
  GPtrArray *ready[TP_N_PRIORITIES];

  lock_deliveries ();
  if (g_hash_table_lookup (deliveries, delivery->context) == delivery)
    g_hash_table_remove (deliveries, delivery->context);
  delivery->source = NULL;

  for (guint rank = 0; rank < TP_N_PRIORITIES; rank++)
    {
      ready[rank] = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_mailbox_unref);
      for (GList *link = delivery->ready[rank].head; link != NULL; link = link->next)
        g_ptr_array_add (ready[rank], tp_mailbox_ref (link->data));
    }

  /* From GLib 2.86, waking a context can drop the last reference to it, and so lead here. */
  while (delivery->n_waking > (being_woken == delivery))
    g_cond_wait (&waking_done, &tp_delivery_lock);
  unlock_deliveries ();

  for (guint rank = 0; rank < TP_N_PRIORITIES; rank++)
    {
      for (guint i = 0; i < ready[rank]->len; i++)
        tp_mailbox_drain (ready[rank]->pdata[i], rank, NULL, TRUE);
      g_ptr_array_unref (ready[rank]);
    }

  tp_delivery_unref (delivery);
}

/* Gives NULL if tpool has never used @context. */
TpDelivery *
tp_delivery_find (GMainContext *context)
{
  TpDelivery *delivery = atomic_load (&default_delivery);

  if (delivery != NULL && delivery->context == context)
    return delivery;

  lock_deliveries ();
  delivery = deliveries != NULL ? g_hash_table_lookup (deliveries, context) : NULL;
  unlock_deliveries ();

  return delivery;
}

static TpDelivery *
delivery_new (GMainContext *context)
{
  static TpForkHandlers fork_handlers = { lock_deliveries, unlock_deliveries, recover_deliveries };
  TpDelivery *delivery = g_new0 (TpDelivery, 1);

  tp_fork_add_handlers (&fork_handlers);
  atomic_init (&delivery->ref_count, 1);
  delivery->context = context;
  delivery->mailboxes = g_hash_table_new (NULL, NULL);
  delivery->source = tp_delivery_attach_sources (delivery, source_destroyed);

  lock_deliveries ();
  if (deliveries == NULL)
    deliveries = g_hash_table_new (NULL, NULL);
  g_hash_table_insert (deliveries, context, delivery);
  unlock_deliveries ();

  if (context == g_main_context_default ())
    atomic_store (&default_delivery, delivery);

  return delivery;
}

/* The delivery lasts at least as long as @context. */
TpDelivery *
tp_delivery_get (GMainContext *context)
{
  static GMutex making_lock;
  TpDelivery *delivery = tp_delivery_find (context);

  if (delivery != NULL)
    return delivery;

  tp_fork_defer ();
  g_mutex_lock (&making_lock);
  delivery = tp_delivery_find (context);
  if (delivery == NULL)
    delivery = delivery_new (context);
  g_mutex_unlock (&making_lock);
  tp_fork_allow ();

  return delivery;
}

/* Makes the context's next iteration return, after a dispatch. Until that has happened, further
 * calls cost one load. The caller must own a reference to @delivery, or to its context. */
void
tp_delivery_wake (TpDelivery *delivery)
{
  TpDelivery *outer;
  GSource *source;

  if (atomic_load (&delivery->is_woken) || atomic_exchange (&delivery->is_woken, TRUE))
    return;

  tp_fork_defer ();
  lock_deliveries ();
  source = delivery->source;
  delivery->n_waking++;
  unlock_deliveries ();

  outer = being_woken;
  being_woken = delivery;
  if (source != NULL)
    g_source_set_ready_time (source, 0);
  being_woken = outer;

  lock_deliveries ();
  delivery->n_waking--;
  if (delivery->source == NULL)
    g_cond_broadcast (&waking_done);
  unlock_deliveries ();
  tp_fork_allow ();
}

/* Whose context it is */

static void
forget_thread (gpointer context, gpointer value, gpointer number)
{
  TpDelivery *delivery = value;
  gsize expected = GPOINTER_TO_SIZE (number);

  if (atomic_compare_exchange_strong (&delivery->thread, &expected, 0))
    tp_relaxed_store (&delivery->has_lost_thread, TRUE);
}

static void
thread_exited (gpointer number)
{
  lock_deliveries ();
  g_hash_table_foreach (deliveries, forget_thread, number);
  unlock_deliveries ();
}

/* Records that the context belongs to the calling thread, which has acquired it. */
void
tp_delivery_claim (TpDelivery *delivery)
{
  static GPrivate at_exit = G_PRIVATE_INIT (thread_exited);
  gsize number = tp_get_thread_number ();

  if (tp_relaxed_load (&delivery->thread) == number)
    return;

  tp_relaxed_store (&delivery->thread, number);
  g_private_set (&at_exit, GSIZE_TO_POINTER (number));
}

/* Says that the main thread runs an interpreter whose data no other thread may release. From now
 * on that thread counts as running its contexts, whether it has acquired them or not. */
void
tp_bind_main_thread (void)
{
  tp_relaxed_store (&main_thread_is_bound, TRUE);
}

static gboolean
is_bound (const TpHome *home)
{
  return G_UNLIKELY (tp_relaxed_load (&main_thread_is_bound)) &&
         tp_home_belongs_to (home, tp_relaxed_load (&tp_main_thread_number));
}

/* If the calling thread has acquired @context, which must be alive, this records that. */
static gboolean
claim_if_acquired (GMainContext *context)
{
  gboolean is_acquired;

  tp_fork_defer ();
  is_acquired = g_main_context_is_owner (context);
  tp_fork_allow ();

  if (is_acquired)
    tp_delivery_claim (tp_delivery_get (context));

  return is_acquired;
}

/* Whether the calling thread can be counted on to iterate @context, its thread-default one. */
gboolean
tp_caller_runs_context (GMainContext *context)
{
  if (tp_this_thread.worker != NULL && context == g_main_context_default ())
    return FALSE;

  return claim_if_acquired (context) ||
         (G_UNLIKELY (tp_relaxed_load (&main_thread_is_bound)) &&
          tp_get_thread_number () == tp_relaxed_load (&tp_main_thread_number));
}

/* Homes */

void
tp_home_init (TpHome *home)
{
  tp_home_copy (home,
                &(TpHome){ tp_delivery_get (tp_get_caller_context ()), tp_get_home_thread () });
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

static gboolean
is_default (const TpHome *home)
{
  return home->delivery == tp_relaxed_load (&default_delivery);
}

/* The one answer to whose context @home is. @thread is from tp_get_thread_number(). */
gboolean
tp_home_belongs_to (const TpHome *home, gsize thread)
{
  gsize seen = tp_relaxed_load (&home->delivery->thread);

  if (seen != 0)
    return thread == seen;

  return thread == home->thread ||
         (thread == tp_relaxed_load (&tp_main_thread_number) && is_default (home));
}

/* Whether @home belongs to the calling thread. If this thread has acquired it, that is recorded
 * first. */
gboolean
tp_home_is_here (const TpHome *home)
{
  gsize thread = tp_get_thread_number ();

  /* A private context may have been freed, so GLib is asked only about the default context and the
   * calling thread's own. */
  if (tp_relaxed_load (&home->delivery->thread) != thread &&
      (is_default (home) || tp_delivery_find (tp_get_caller_context ()) == home->delivery))
    claim_if_acquired (home->delivery->context);

  return tp_home_belongs_to (home, thread);
}

/* Whether a living thread is known to run the context, so that messages will not pile up. */
gboolean
tp_home_has_loop (const TpHome *home)
{
  return tp_relaxed_load (&home->delivery->thread) != 0 || is_bound (home);
}

/* Whether another thread runs the context, so that its data must be posted there to be freed. */
gboolean
tp_home_is_elsewhere (const TpHome *home)
{
  return tp_home_has_loop (home) && !tp_home_belongs_to (home, tp_get_thread_number ());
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

/* Makes a blocked iteration of the context return. That is for a change that has no handler, in
 * case a program calls g_main_context_iteration() until it sees that change. */
void
tp_home_nudge (const TpHome *home)
{
  TpDelivery *delivery = home->delivery;

  if (tp_relaxed_load (&delivery->thread) == tp_get_thread_number ())
    return;

  /* A wake-up leaves no source pending, but only tp_delivery_wake() is safe for a context that may
   * be going. */
  if (!is_default (home))
    tp_delivery_wake (delivery);
  else if (!atomic_load (&delivery->is_nudged) && !atomic_exchange (&delivery->is_nudged, TRUE))
    g_main_context_wakeup (delivery->context);
}

/* Calls @destroy on this thread, unless the data may be that of an interpreter on another thread;
 * see tp_bind_main_thread(). */
void
tp_home_release (const TpHome *home, GDestroyNotify destroy, gpointer data)
{
  if (destroy != NULL && is_bound (home) && !tp_home_is_here (home))
    tp_context_call (home->delivery, NULL, TP_PRIORITY_NORMAL, NULL, data, destroy);
  else
    tp_call_out (destroy, data);
}
