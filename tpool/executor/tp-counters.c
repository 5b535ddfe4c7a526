/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpExecutor's read-only properties, and their coalesced notification. */

#include "tpool/executor/tp-executor-private.h"

#include <string.h>

#include "tpool/executor/tp-worker-private.h"

/* How often a main loop is woken for counters that no handler listens to, in case it is iterating
 * until one of them changes. */
#define POLL_INTERVAL (10 * G_TIME_SPAN_MILLISECOND)

void
tp_pool_get_counters (TpPool *pool, gint64 counts[TP_N_COUNTERS])
{
  gint64 n_completed, n_running = 0, n_active = 0;

  tp_pool_lock (pool);
  n_completed = (gint64) pool->n_completed;

  /* Completed tasks first and queued ones last, so that a task that moves on is not counted
   * twice. */
  for (GList *link = pool->workers.head; link != NULL; link = link->next)
    {
      TpWorker *worker = link->data;
      gint64 tally = (gint64) atomic_load_explicit (&worker->tally, memory_order_acquire);

      n_completed += tally / 2;
      n_running += tally % 2;
      n_active += tally % 2 == 1 && !worker->is_spare;
    }

  counts[TP_COUNTER_STATE] = tp_pool_get_state (pool);
  counts[TP_COUNTER_REJECTED] = atomic_load (&pool->n_rejected);
  counts[TP_COUNTER_LARGEST_POOL_SIZE] = MAX (pool->largest_size, tp_pool_count_workers (pool));
  counts[TP_COUNTER_COMPLETED] = n_completed;
  counts[TP_COUNTER_POOL_SIZE] = tp_pool_count_workers (pool);
  counts[TP_COUNTER_ACTIVE] = n_active;
  counts[TP_COUNTER_QUEUE_LENGTH] = (gint64) tp_work_queue_get_length (&pool->queue);
  counts[TP_COUNTER_TASKS] =
      n_completed + n_running + (gint64) tp_work_queue_count_all (&pool->queue);
  counts[TP_COUNTER_SPAWNED] = pool->n_spawned;
  tp_pool_unlock_unchanged (pool);
}

/* Posts the notifications if the counters are stale and have a handler. Returns whether it did. */
gboolean
tp_executor_post_counters (TpExecutor *self)
{
  TpExecutorPrivate *priv = tp_executor_get_private (self);
  gboolean has_listener;

  if (!atomic_load (&priv->pool->counters_stale))
    return FALSE;

  has_listener = tp_notifier_has_listener (&priv->notifier, tp_executor_counter_properties,
                                           TP_COUNTER_SPAWNED);

  /* The workers read this for each task, so its cache line is written only for a change. */
  if (tp_relaxed_load (&priv->pool->counters_watched) != has_listener)
    tp_relaxed_store (&priv->pool->counters_watched, has_listener);

  if (has_listener)
    tp_notifier_post (&priv->notifier, priv->pool, NULL, 0);

  return has_listener;
}

/* Returns the longest that the main loop may sleep, in milliseconds, or -1. */
static int
poll_pool (TpPool *pool)
{
  g_autoptr (TpExecutor) self = tp_weak_get (pool->weak_executor);
  gint64 now = g_get_monotonic_time ();

  if (atomic_load (&pool->owes_terminated))
    {
      if (self != NULL)
        tp_executor_post_terminated (self, TRUE);
      atomic_store (&pool->owes_terminated, FALSE);
    }

  if (self == NULL || !atomic_load (&pool->counters_stale) || tp_executor_post_counters (self))
    return -1;

  if (now < pool->next_poll)
    return (int) ((pool->next_poll - now + 999) / 1000);

  /* While `counters_stale` was set, changes woke nobody. A program may be iterating the context
   * until a counter changes, so this iteration must not block. */
  pool->next_poll = now + POLL_INTERVAL;
  atomic_store (&pool->counters_stale, FALSE);

  return 0;
}

/* GObject does not say when a handler is connected, and asking takes a process-wide lock, which is
 * too much for each task. So workers only set `counters_stale` and wake the executor's home, whose
 * main loop calls this before it sleeps. Returns as poll_pool() does. */
int
tp_executor_poll_all (TpContextState *context_state)
{
  g_autoslist (TpPool) pools = tp_pool_list_needing_poll (context_state);
  guint timeout = G_MAXUINT;

  for (GSList *link = pools; link != NULL; link = link->next)
    {
      guint wanted = (guint) poll_pool (link->data);

      timeout = MIN (timeout, wanted);
    }

  return (int) timeout;
}

/* Whether a counter may have gone up and come back, and a handler may have read it in between. */
static gboolean
may_have_swung (TpCounter counter, const gint64 *before, const gint64 *now)
{
  gboolean was_live = before[TP_COUNTER_STATE] != TP_RUN_STATE_TERMINATED;

  if (counter == TP_COUNTER_POOL_SIZE)
    return now[TP_COUNTER_SPAWNED] != before[TP_COUNTER_SPAWNED];
  if (counter == TP_COUNTER_ACTIVE)
    return was_live && now[TP_COUNTER_SPAWNED] > 0;

  return was_live && (counter == TP_COUNTER_QUEUE_LENGTH || counter == TP_COUNTER_TASKS);
}

void
tp_executor_notify_counters (GObject *object)
{
  TpExecutorPrivate *priv = tp_executor_get_private (TP_EXECUTOR (object));
  gint64 now[TP_N_COUNTERS];

  /* Pairs with tp_pool_note_change(): a change that this does not see sets the flag again. */
  atomic_exchange (&priv->pool->counters_stale, FALSE);
  tp_pool_get_counters (priv->pool, now);

  g_object_freeze_notify (object);
  for (TpCounter i = 0; i < TP_COUNTER_SPAWNED; i++)
    if (now[i] != priv->notified[i] || may_have_swung (i, priv->notified, now))
      g_object_notify_by_pspec (object, tp_executor_counter_properties[i]);

  memcpy (priv->notified, now, sizeof now);
  g_object_thaw_notify (object);
}

static guint64
get_counter (TpExecutor *self, TpCounter counter)
{
  gint64 counts[TP_N_COUNTERS];

  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  tp_pool_get_counters (tp_executor_get_pool (self), counts);

  return (guint64) counts[counter];
}

/**
 * tp_executor_get_state: (get-property state)
 * @self: an executor
 *
 * Gets [property@Executor:state].
 *
 * Returns: the state
 */
TpRunState
tp_executor_get_state (TpExecutor *self)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), TP_RUN_STATE_TERMINATED);

  return tp_pool_get_state (tp_executor_get_pool (self));
}

/**
 * tp_executor_get_pool_size: (get-property pool-size)
 * @self: an executor
 *
 * Gets [property@Executor:pool-size].
 *
 * Returns: the number of workers
 */
guint
tp_executor_get_pool_size (TpExecutor *self)
{
  return (guint) get_counter (self, TP_COUNTER_POOL_SIZE);
}

/**
 * tp_executor_get_largest_pool_size: (get-property largest-pool-size)
 * @self: an executor
 *
 * Gets [property@Executor:largest-pool-size].
 *
 * Returns: the number of workers
 */
guint
tp_executor_get_largest_pool_size (TpExecutor *self)
{
  return (guint) get_counter (self, TP_COUNTER_LARGEST_POOL_SIZE);
}

/**
 * tp_executor_get_active_count: (get-property active-count)
 * @self: an executor
 *
 * Gets [property@Executor:active-count].
 *
 * Returns: the number of workers
 */
guint
tp_executor_get_active_count (TpExecutor *self)
{
  return (guint) get_counter (self, TP_COUNTER_ACTIVE);
}

/**
 * tp_executor_get_queue_length: (get-property queue-length)
 * @self: an executor
 *
 * Gets [property@Executor:queue-length].
 *
 * Returns: the number of tasks
 */
guint
tp_executor_get_queue_length (TpExecutor *self)
{
  return (guint) get_counter (self, TP_COUNTER_QUEUE_LENGTH);
}

/**
 * tp_executor_get_task_count: (get-property task-count)
 * @self: an executor
 *
 * Gets [property@Executor:task-count].
 *
 * Returns: the number of tasks
 */
guint64
tp_executor_get_task_count (TpExecutor *self)
{
  return get_counter (self, TP_COUNTER_TASKS);
}

/**
 * tp_executor_get_completed_task_count: (get-property completed-task-count)
 * @self: an executor
 *
 * Gets [property@Executor:completed-task-count].
 *
 * Returns: the number of tasks
 */
guint64
tp_executor_get_completed_task_count (TpExecutor *self)
{
  return get_counter (self, TP_COUNTER_COMPLETED);
}

/**
 * tp_executor_get_rejected_count: (get-property rejected-count)
 * @self: an executor
 *
 * Gets [property@Executor:rejected-count].
 *
 * Returns: the number of rejections
 */
guint64
tp_executor_get_rejected_count (TpExecutor *self)
{
  return get_counter (self, TP_COUNTER_REJECTED);
}
