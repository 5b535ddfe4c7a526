/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Mailboxes: finding one, posting to it, and taking its messages out. */

#include "tpool/context/tp-context-private.h"

#include "tpool/executor/tp-pool-private.h"

/* Finding */

/* Messages that belong to no pool have a mailbox for each thread that asks, so that no thread can
 * flush those of another. An odd number is no pool's address. */
static gpointer
get_key (TpPool *pool, gsize thread)
{
  return pool != NULL ? (gpointer) pool : GSIZE_TO_POINTER (2 * thread + 1);
}

/* Needs the lock. */
static TpMailbox *
lookup (TpContextState *state, TpPool *pool)
{
  TpMailbox *mailbox =
      g_hash_table_lookup (state->mailboxes, get_key (pool, tp_get_home_thread ()));

  return mailbox != NULL && tp_try_ref (&mailbox->ref_count) ? mailbox : NULL;
}

TpMailbox *
tp_mailbox_find (TpContextState *state, TpPool *pool)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&tp_context_lock);

  return lookup (state, pool);
}

/* The context of @state may be gone. @pool may be NULL, for messages that belong to no pool. */
TpMailbox *
tp_mailbox_obtain (TpContextState *state, TpPool *pool)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&tp_context_lock);
  TpMailbox *mailbox = lookup (state, pool);

  if (mailbox != NULL)
    return mailbox;

  mailbox = g_new0 (TpMailbox, 1);
  atomic_init (&mailbox->ref_count, 1);
  mailbox->pool = pool != NULL ? tp_pool_ref (pool) : NULL;
  tp_home_copy (&mailbox->home, &(TpHome){ state, tp_get_home_thread () });
  g_hash_table_insert (state->mailboxes, get_key (pool, mailbox->home.thread), mailbox);

  return mailbox;
}

void
tp_mailbox_unref (TpMailbox *mailbox)
{
  gpointer key = get_key (mailbox->pool, mailbox->home.thread);

  if (!tp_unref (&mailbox->ref_count))
    return;

  g_mutex_lock (&tp_context_lock);
  if (g_hash_table_lookup (mailbox->home.context_state->mailboxes, key) == mailbox)
    g_hash_table_remove (mailbox->home.context_state->mailboxes, key);
  g_mutex_unlock (&tp_context_lock);

  tp_home_clear (&mailbox->home);
  g_clear_pointer (&mailbox->pool, tp_pool_unref);
  g_free (mailbox);
}

/* The consumer's side */

/* Takes @message if no producer has added one behind it, and then takes the empty list out of the
 * context's `ready` queue. */
static gboolean
take_last (TpMailbox *mailbox, guint rank, TpMessage *message)
{
  TpContextState *state = mailbox->home.context_state;
  TpMessageList *list = &mailbox->lists[rank];
  gboolean is_last;

  g_mutex_lock (&tp_context_lock);
  is_last = atomic_compare_exchange_strong (&list->tail, &message, NULL);
  if (is_last)
    {
      tp_relaxed_store (&list->head, NULL);
      g_queue_unlink (&state->ready[rank], &list->ready_link);
      if (state->ready[rank].length == 0)
        atomic_fetch_and (&state->ready_mask, ~(1u << rank));
    }
  g_mutex_unlock (&tp_context_lock);

  if (is_last)
    tp_mailbox_unref (mailbox);

  return is_last;
}

/* Gives NULL if the list is empty, or a producer is half way through tp_mailbox_post(). The loads
 * pair with the stores there. The caller must own a reference. */
TpMessage *
tp_mailbox_pop (TpMailbox *mailbox, guint rank, gboolean *was_last)
{
  TpMessageList *list = &mailbox->lists[rank];
  TpMessage *message = atomic_load_explicit (&list->head, memory_order_acquire);
  TpMessage *next;

  *was_last = FALSE;
  if (message == NULL)
    return NULL;

  next = atomic_load_explicit (&message->next, memory_order_acquire);
  if (next != NULL)
    {
      tp_relaxed_store (&list->head, next);
      return message;
    }

  tp_race_point ();
  *was_last = take_last (mailbox, rank, message);

  return *was_last ? message : NULL;
}

/* Delivers up to @last, or until the list is empty, with no time limit. */
void
tp_mailbox_drain (TpMailbox *mailbox, guint rank, TpMessage *last, gboolean orphaned)
{
  gboolean was_last = FALSE;

  /* Once an orphaned list has been empty, its next producer is its consumer. */
  while (!(was_last && orphaned) && atomic_load (&mailbox->lists[rank].tail) != NULL)
    {
      TpMessage *message = tp_mailbox_pop (mailbox, rank, &was_last);

      if (message == NULL)
        {
          g_thread_yield ();
          continue;
        }

      message->deliver (message, orphaned);
      if (message == last)
        break;
    }
}

/* A GHFunc for the child of a fork(), in which a producer that was half way through
 * tp_mailbox_post() will never finish. */
void
tp_mailbox_recover_from_fork (gpointer key, gpointer value, gpointer data)
{
  TpMailbox *mailbox = value;

  for (guint rank = 0; rank < TP_N_PRIORITIES; rank++)
    {
      TpMessage *last = atomic_load (&mailbox->lists[rank].head);

      while (last != NULL && atomic_load (&last->next) != NULL)
        last = atomic_load (&last->next);
      atomic_store (&mailbox->lists[rank].tail, last);
    }
}

/* The producers' side */

typedef struct
{
  TpMailbox *mailbox;
  guint rank;
} Orphans;

static void
release_orphans (gpointer data)
{
  g_autofree Orphans *orphans = data;

  tp_mailbox_drain (orphans->mailbox, orphans->rank, NULL, TRUE);
  tp_mailbox_unref (orphans->mailbox);
}

/* For the producer that has found the list empty: puts it in the context's `ready` queue, and
 * wakes the context. */
static void
make_ready (TpMailbox *mailbox, guint rank, TpMessage *first)
{
  g_autoptr (TpMailbox) kept = tp_mailbox_ref (mailbox);
  TpMessageList *list = &kept->lists[rank];
  TpContextState *state = kept->home.context_state;
  gint64 now = g_get_monotonic_time ();
  gboolean orphaned;

  g_mutex_lock (&tp_context_lock);
  atomic_store_explicit (&list->head, first, memory_order_release);
  list->ready_link.data = tp_mailbox_ref (mailbox);
  g_queue_push_tail_link (&state->ready[rank], &list->ready_link);
  if (tp_relaxed_load (&state->ready_mask) == 0)
    tp_relaxed_store (&state->waiting_since, now);
  atomic_fetch_or (&state->ready_mask, 1u << rank);
  orphaned = state->source == NULL;
  g_mutex_unlock (&tp_context_lock);

  if (orphaned)
    tp_pool_call_out (kept->pool, release_orphans,
                      g_memdup2 (&(Orphans){ tp_mailbox_ref (kept), rank }, sizeof (Orphans)));
  else
    tp_context_wake (state);
}

/* Messages of one priority arrive in order, and before those of a lower one.
 *
 * This never calls @deliver itself, unless the context is gone. But another thread may do so at
 * once, so it is safe for the message to own the only reference to @mailbox. */
void
tp_mailbox_post (TpMailbox *mailbox, TpPriority priority, TpMessage *message, TpMessageFunc deliver)
{
  guint rank = TP_PRIORITY_RANK (priority);
  TpMessage *previous;

  message->deliver = deliver;
  tp_relaxed_store (&message->next, NULL);

  /* Pairs with the other producers' exchanges, and with the one in take_last(). */
  previous = atomic_exchange (&mailbox->lists[rank].tail, message);
  tp_race_point ();
  if (previous != NULL)
    atomic_store_explicit (&previous->next, message, memory_order_release);
  else
    make_ready (mailbox, rank, message);
}

typedef struct
{
  TpMessage message;
  GDestroyNotify func;
  gpointer data;
  GDestroyNotify destroy;
} CallMessage;

static void
deliver_call (TpMessage *message, gboolean orphaned)
{
  g_autofree CallMessage *self = (CallMessage *) message;

  if (self->func != NULL && !orphaned)
    self->func (self->data);
  self->destroy (self->data);
}

/* Calls @func on the context of @state, and then @destroy. @func is skipped if it is NULL or the
 * context is gone. */
void
tp_context_call (TpContextState *state,
                 TpPool *pool,
                 TpPriority priority,
                 GDestroyNotify func,
                 gpointer data,
                 GDestroyNotify destroy)
{
  g_autoptr (TpMailbox) mailbox = tp_mailbox_obtain (state, pool);
  CallMessage *message = g_new (CallMessage, 1);

  *message = (CallMessage){ .func = func, .data = data, .destroy = destroy };
  tp_mailbox_post (mailbox, priority, &message->message, deliver_call);
}
