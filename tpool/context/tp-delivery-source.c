/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Serving the mailboxes: from the context's main loop, or on request.
 *
 * The delivery source has idle priority, so that drawing comes first. But a source of higher
 * priority may be ready all the time. So a second source, of default priority, does the same
 * dispatch once messages are overdue.
 */

#include "tpool/context/tp-context-private.h"

#include "tpool/executor/tp-executor-private.h"

/* How long one dispatch may go on: a quarter of a frame at 60 Hz. */
#define TIME_BUDGET (4 * G_TIME_SPAN_MILLISECOND)
#define OVERDUE_AFTER (25 * G_TIME_SPAN_MILLISECOND)

typedef struct
{
  GSource source;
  TpContextState *state;
} DeliverySource;

/* Serving begins with g_main_context_push_thread_default(), so that callbacks find their context
 * as the thread-default one, as those of a GTask do. */
static void
end_serving (TpContextState *state)
{
  /* The ready time is reset once for each dispatch, not for each message: a change is a system
   * call. */
  if (atomic_load (&state->ready_mask) == 0)
    {
      g_source_set_ready_time (state->source, -1);
      atomic_store (&state->is_woken, FALSE);
    }

  if (atomic_load (&state->ready_mask) != 0)
    {
      tp_relaxed_store (&state->waiting_since, g_get_monotonic_time ());
      tp_context_wake (state);
    }

  g_main_context_pop_thread_default (state->context);
}

/* From the main loop */

/* Gives a mailbox that has messages of the highest priority that has any. Several are served in
 * rotation. */
static TpMailbox *
ref_next_ready (TpContextState *state, guint *rank)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&tp_context_lock);

  for (*rank = 0; *rank < TP_N_PRIORITIES; (*rank)++)
    {
      GList *link = g_queue_pop_head_link (&state->ready[*rank]);

      if (link != NULL)
        {
          g_queue_push_tail_link (&state->ready[*rank], link);
          return tp_mailbox_ref (link->data);
        }
    }

  return NULL;
}

/* Delivers the messages of one list until it is empty, a higher priority has some, or @budget is
 * spent. Returns whether to go on with another list. */
static gboolean
serve_list (TpMailbox *mailbox, guint rank, TpBudget *budget)
{
  gboolean was_last = FALSE;
  TpMessage *message;

  while (!was_last && (message = tp_mailbox_pop (mailbox, rank, &was_last)) != NULL)
    {
      message->deliver (message, FALSE);
      if (tp_budget_is_spent (budget))
        return FALSE;
      if (tp_relaxed_load (&mailbox->home.context_state->ready_mask) & ((1u << rank) - 1))
        return TRUE;
    }

  return was_last;
}

static gboolean
dispatch (GSource *source, GSourceFunc callback, gpointer user_data)
{
  TpContextState *state = ((DeliverySource *) source)->state;

  gboolean go_on = TRUE;
  TpBudget budget;
  guint rank;

  g_main_context_push_thread_default (state->context);
  tp_budget_init (&budget, TIME_BUDGET);
  while (go_on && tp_relaxed_load (&state->ready_mask) != 0)
    {
      g_autoptr (TpMailbox) mailbox = ref_next_ready (state, &rank);

      go_on = mailbox != NULL && serve_list (mailbox, rank, &budget);
    }
  end_serving (state);

  return G_SOURCE_CONTINUE;
}

static gboolean
prepare_overdue (GSource *source, int *timeout)
{
  TpContextState *state = ((DeliverySource *) source)->state;

  tp_context_claim (state);
  *timeout = tp_executor_poll_all (state);

  /* While `is_nudged` was set, tp_home_nudge() woke nobody. A program may be iterating the context
   * until some state changes, so this iteration must not block. */
  if (atomic_load (&state->is_nudged) && atomic_exchange (&state->is_nudged, FALSE))
    *timeout = 0;

  /* No timeout is needed for this: while there are messages, the other source keeps the loop
   * awake. */
  if (atomic_load (&state->ready_mask) == 0)
    return FALSE;

  tp_context_wake (state);

  return g_source_get_time (source) >= tp_relaxed_load (&state->waiting_since) + OVERDUE_AFTER;
}

static GSource *
source_new (TpContextState *state, GSourceFuncs *funcs, int priority, const char *name)
{
  GSource *source = g_source_new (funcs, sizeof (DeliverySource));

  ((DeliverySource *) source)->state = state;
  g_source_set_static_name (source, name);
  g_source_set_priority (source, priority);
  g_source_set_can_recurse (source, TRUE); /* a callback may run a modal loop */

  return source;
}

/* Returns the delivery source. The context owns it, and calls @destroyed when it goes. */
GSource *
tp_context_attach_sources (TpContextState *state, GDestroyNotify destroyed)
{
  static GSourceFuncs idle_funcs = { .dispatch = dispatch };
  static GSourceFuncs overdue_funcs = { .prepare = prepare_overdue, .dispatch = dispatch };
  g_autoptr (GSource) idle =
      source_new (state, &idle_funcs, G_PRIORITY_DEFAULT_IDLE, "[tpool] delivery");
  g_autoptr (GSource) overdue =
      source_new (state, &overdue_funcs, G_PRIORITY_DEFAULT, "[tpool] overdue delivery");

  g_source_set_callback (idle, NULL, state, destroyed);
  g_source_attach (idle, state->context);
  g_source_attach (overdue, state->context);

  return idle;
}

/* Without a main loop */

static gboolean
has_messages (TpMailbox *mailbox)
{
  for (guint rank = 0; rank < TP_N_PRIORITIES; rank++)
    if (atomic_load (&mailbox->lists[rank].tail) != NULL)
      return TRUE;

  return FALSE;
}

/* Delivers the messages that are there now. With @until_empty, which says that the pool has
 * terminated, it also delivers those that arrive meanwhile. */
static void
flush_mailbox (TpContextState *state, TpPool *pool, gboolean until_empty)
{
  g_autoptr (TpMailbox) mailbox = tp_mailbox_find (state, pool);

  gsize seen;

  /* The context is acquired only by the thread that it is known to belong to. */
  if (mailbox == NULL || !has_messages (mailbox) || !tp_home_is_here (&mailbox->home) ||
      !g_main_context_acquire (state->context))
    return;

  seen = tp_relaxed_load (&state->thread);

  g_main_context_push_thread_default (state->context);
  do
    for (guint rank = 0; rank < TP_N_PRIORITIES; rank++)
      tp_mailbox_drain (mailbox, rank,
                        until_empty ? NULL : atomic_load (&mailbox->lists[rank].tail), FALSE);
  while (until_empty && has_messages (mailbox));
  end_serving (state);

  /* Having acquired the context for a flush is no sign that this thread runs a loop for it. */
  tp_relaxed_store (&state->thread, seen);
  g_main_context_release (state->context);
}

/* Delivers what @pool has posted to the calling thread's context, without a main loop. Does nothing
 * if that context belongs to another thread. */
void
tp_pool_flush_mailbox (TpPool *pool)
{
  TpContextState *state = tp_context_state_find (tp_get_caller_context ());

  if (state == NULL)
    return;

  /* A future that has finished no longer knows its pool, so the callback of a later
   * tp_future_wait_async() on it is in this thread's mailbox for no pool. */
  flush_mailbox (state, NULL, FALSE);
  flush_mailbox (state, pool, tp_pool_get_state (pool) == TP_RUN_STATE_TERMINATED);
}
