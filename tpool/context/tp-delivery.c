/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Making, finding and freeing a TpDelivery, and waking its context. */

#include "tpool/context/tp-delivery-private.h"

#include "tpool/platform/tp-platform-private.h"

GMutex tp_delivery_lock;

/* Guarded by the lock. */
static GHashTable *deliveries; /* by context */
static GCond waking_done;

static _Atomic (TpDelivery *) default_delivery; /* that context is never freed */
static _Thread_local TpDelivery *being_woken;

void
tp_delivery_unref (TpDelivery *delivery)
{
  if (!tp_unref (&delivery->ref_count))
    return;

  g_hash_table_unref (delivery->mailboxes);
  g_free (delivery);
}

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
recover_mailbox (gpointer key, gpointer mailbox, gpointer data)
{
  tp_mailbox_recover_from_fork (mailbox);
}

static void
recover_delivery (gpointer context, gpointer value, gpointer data)
{
  TpDelivery *delivery = value;

  if (tp_relaxed_load (&delivery->thread) != tp_get_thread_number ())
    tp_relaxed_store (&delivery->thread, 0);
  delivery->n_waking = 0;
  atomic_store (&delivery->is_woken, FALSE);
  g_hash_table_foreach (delivery->mailboxes, recover_mailbox, NULL);
}

static void
recover_deliveries (void)
{
  if (deliveries != NULL)
    g_hash_table_foreach (deliveries, recover_delivery, NULL);
  unlock_deliveries ();
}

/* Making and finding */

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

/* Has the context's main loop look at a pool's counters; see tp_executor_poll(). The link's data is
 * the pool. Returns a reference, which tp_delivery_remove_pool() takes. */
TpDelivery *
tp_delivery_add_pool (TpDelivery *delivery, GList *link)
{
  tp_ref (&delivery->ref_count);
  lock_deliveries ();
  g_queue_push_tail_link (&delivery->pools, link);
  unlock_deliveries ();

  return delivery;
}

void
tp_delivery_remove_pool (TpDelivery *delivery, GList *link)
{
  lock_deliveries ();
  g_queue_unlink (&delivery->pools, link);
  unlock_deliveries ();
  tp_delivery_unref (delivery);
}

static void
forget_thread (gpointer context, gpointer value, gpointer number)
{
  TpDelivery *delivery = value;
  gsize expected = GPOINTER_TO_SIZE (number);

  if (atomic_compare_exchange_strong (&delivery->thread, &expected, 0))
    tp_relaxed_store (&delivery->has_lost_thread, TRUE);
}

/* Called when a thread exits that tp_delivery_claim() has recorded. */
void
tp_delivery_forget_thread (gpointer number)
{
  lock_deliveries ();
  g_hash_table_foreach (deliveries, forget_thread, number);
  unlock_deliveries ();
}

/* Waking */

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
