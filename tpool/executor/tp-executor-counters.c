/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpExecutor's read-only properties, and their coalesced notification. */

#include "tpool/executor/tp-executor-private.h"

#include "tpool/tp-enum-types.h"
#include "tpool/util/tp-util-private.h"

#define N_COUNTERS (TP_EXECUTOR_N_PROPS - TP_EXECUTOR_PROP_STATE)

/* How often a main loop is woken for counters that no handler listens to, in case it is iterating
 * until one of them changes. */
#define POLL_INTERVAL (10 * G_TIME_SPAN_MILLISECOND)

static TpPoolCounters
get_counters (TpExecutor *self)
{
  TpPoolCounters counters;

  tp_pool_get_counters (tp_executor_get_pool (self), &counters);

  return counters;
}

/* Called on any thread, each time that `counters_stale` becomes set. It takes no reference to the
 * executor, since that might turn out to be the last. */
void
tp_executor_counters_changed (TpPool *pool)
{
  TpExecutor *self = tp_weak_enter (pool->weak_executor);

  if (self != NULL && tp_relaxed_load (&pool->counters_watched))
    tp_notifier_post (&tp_executor_get_private (self)->notifier, pool, NULL, 0);
  else if (self != NULL)
    tp_home_nudge (&tp_executor_get_private (self)->notifier.home);
  tp_weak_leave (pool->weak_executor);
}

static gboolean
update_counters_watched (TpExecutor *self)
{
  TpExecutorPrivate *priv = tp_executor_get_private (self);
  gboolean has_listener = tp_notifier_has_listener (
      &priv->notifier, &tp_executor_properties[TP_EXECUTOR_PROP_STATE], N_COUNTERS);

  if (tp_relaxed_load (&priv->pool->counters_watched) != has_listener)
    tp_relaxed_store (&priv->pool->counters_watched, has_listener);

  return has_listener;
}

/* Posts the notifications if the counters are stale and have a handler. Returns whether it did. */
gboolean
tp_executor_post_counters (TpExecutor *self)
{
  TpExecutorPrivate *priv = tp_executor_get_private (self);

  if (!atomic_load (&priv->pool->counters_stale) || !update_counters_watched (self))
    return FALSE;

  tp_notifier_post (&priv->notifier, priv->pool, NULL, 0);

  return TRUE;
}

/* GObject does not say when a handler is connected, and asking takes a process-wide lock, which is
 * too much for each task. So workers only wake the executor's home, whose main loop calls this
 * before it sleeps. Returns the longest that the loop may sleep, in milliseconds, or -1. */
int
tp_executor_poll (TpPool *pool)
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

static void
notify_if (TpExecutor *self, TpExecutorProperty property, gboolean has_changed)
{
  if (has_changed)
    g_object_notify_by_pspec (G_OBJECT (self), tp_executor_properties[property]);
}

void
tp_executor_notify_counters (GObject *object)
{
  TpExecutor *self = TP_EXECUTOR (object);
  TpExecutorPrivate *priv = tp_executor_get_private (self);
  TpPoolCounters before = priv->notified;
  TpRunState state_before = priv->notified_state;
  guint64 n_rejected_before = priv->notified_n_rejected;
  TpPoolCounters *now = &priv->notified;
  gboolean was_live = state_before != TP_RUN_STATE_TERMINATED;

  update_counters_watched (self);

  /* Pairs with tp_pool_note_change(): a change that this does not see posts again. */
  atomic_exchange (&priv->pool->counters_stale, FALSE);

  priv->notified = get_counters (self);
  priv->notified_state = tp_pool_get_state (priv->pool);
  priv->notified_n_rejected = atomic_load (&priv->n_rejected);

  g_object_freeze_notify (object);
  notify_if (self, TP_EXECUTOR_PROP_STATE, priv->notified_state != state_before);
  notify_if (self, TP_EXECUTOR_PROP_REJECTED_COUNT, priv->notified_n_rejected != n_rejected_before);
  notify_if (self, TP_EXECUTOR_PROP_LARGEST_POOL_SIZE,
             now->largest_pool_size != before.largest_pool_size);
  notify_if (self, TP_EXECUTOR_PROP_COMPLETED_TASK_COUNT,
             now->completed_task_count != before.completed_task_count);

  /* These can go up and come back, and a handler may have read them in between. */
  notify_if (self, TP_EXECUTOR_PROP_POOL_SIZE,
             now->pool_size != before.pool_size || now->n_spawned != before.n_spawned);
  notify_if (self, TP_EXECUTOR_PROP_ACTIVE_COUNT, was_live && now->n_spawned > 0);
  notify_if (self, TP_EXECUTOR_PROP_QUEUE_LENGTH, was_live);
  notify_if (self, TP_EXECUTOR_PROP_TASK_COUNT, was_live);
  g_object_thaw_notify (object);
}

/* The pool's name, state, size and backlog, on one line. */
char *
tp_executor_describe (TpExecutor *self)
{
  g_autoptr (GEnumClass) states = g_type_class_ref (TP_TYPE_RUN_STATE);
  g_autofree char *name = tp_escape_name (tp_executor_get_name (self));
  TpPoolCounters counters = get_counters (self);

  return g_strdup_printf ("'%s' (%s%s, %u of at most %u workers, %u active, %" G_GSIZE_FORMAT
                          " queued, %" G_GUINT64_FORMAT " completed)",
                          name,
                          g_enum_get_value (states, (int) tp_executor_get_state (self))->value_nick,
                          tp_executor_get_paused (self) ? ", paused" : "", counters.pool_size,
                          tp_executor_get_maximum_pool_size (self), counters.active_count,
                          counters.queue_length, counters.completed_task_count);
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
  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  return get_counters (self).pool_size;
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
  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  return get_counters (self).largest_pool_size;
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
  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  return get_counters (self).active_count;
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
  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  return (guint) get_counters (self).queue_length;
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
  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  return get_counters (self).task_count;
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
  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  return get_counters (self).completed_task_count;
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
  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  return atomic_load (&tp_executor_get_private (self)->n_rejected);
}
