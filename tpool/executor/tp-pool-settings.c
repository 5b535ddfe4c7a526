/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The settings and counters of a pool. All settings can change while it runs. */

#include "tpool/executor/tp-worker-private.h"

/* Needs the lock. */
static gint64
read_setting (TpPool *pool, TpSetting setting)
{
  switch (setting)
    {
    case TP_SETTING_CORE_SIZE:
      return tp_relaxed_load (&pool->core_size);
    case TP_SETTING_MAX_SIZE:
      return tp_relaxed_load (&pool->max_size);
    case TP_SETTING_KEEP_ALIVE:
      return pool->keep_alive;
    case TP_SETTING_CORE_TIMEOUT:
      return pool->allow_core_timeout;
    case TP_SETTING_CAPACITY:
      return pool->queue.capacity;
    case TP_SETTING_GROWTH_POLICY:
      return pool->growth_policy;
    case TP_SETTING_PAUSED:
    default:
      return tp_work_queue_is_paused (&pool->queue);
    }
}

/* Needs the lock. Setting the core size above the maximum, or the reverse, changes both. */
static void
write_setting (TpPool *pool, TpSetting setting, gint64 value)
{
  switch (setting)
    {
    case TP_SETTING_CORE_SIZE:
      tp_relaxed_store (&pool->core_size, (guint) value);
      if (value > tp_relaxed_load (&pool->max_size))
        tp_relaxed_store (&pool->max_size, (guint) value);
      break;
    case TP_SETTING_MAX_SIZE:
      tp_relaxed_store (&pool->max_size, (guint) value);
      if (value < tp_relaxed_load (&pool->core_size))
        tp_relaxed_store (&pool->core_size, (guint) value);
      break;
    case TP_SETTING_KEEP_ALIVE:
      pool->keep_alive = value;
      break;
    case TP_SETTING_CORE_TIMEOUT:
      pool->allow_core_timeout = value != 0;
      break;
    case TP_SETTING_CAPACITY:
      tp_work_queue_set_capacity (&pool->queue, (int) value);
      tp_relaxed_store (&pool->taken_many_mask,
                        (1u << g_bit_storage (CLAMP (value / 2, 1, TP_BATCH_SIZE))) / 2 - 1);
      break;
    case TP_SETTING_GROWTH_POLICY:
      pool->growth_policy = (TpGrowthPolicy) value;
      break;
    case TP_SETTING_PAUSED:
    default:
      if (tp_pool_get_state (pool) == TP_RUN_STATE_RUNNING)
        tp_work_queue_set_paused (&pool->queue, value != 0);
      break;
    }
}

gint64
tp_pool_get_setting (TpPool *pool, TpSetting setting)
{
  gint64 value;

  tp_pool_lock (pool);
  value = read_setting (pool, setting);
  tp_pool_unlock_unchanged (pool);

  return value;
}

/* Returns a bit for each setting that has changed. */
guint
tp_pool_configure (TpPool *pool, TpSetting setting, gint64 value)
{
  gint64 before[TP_N_SETTINGS];
  guint changed = 0;

  /* A backlog that is resumed keeps the executor alive again. */
  if (setting == TP_SETTING_PAUSED)
    tp_pool_lock_with_executor (pool);
  else
    tp_pool_lock (pool);

  for (TpSetting i = 0; i < TP_N_SETTINGS; i++)
    before[i] = read_setting (pool, i);
  if (value != before[setting])
    write_setting (pool, setting, value);
  for (TpSetting i = 0; i < TP_N_SETTINGS; i++)
    changed |= (guint) (read_setting (pool, i) != before[i]) << i;

  /* Idle workers have to work out again when to retire. */
  if (changed != 0)
    tp_work_queue_wake_all (&pool->queue);
  tp_pool_unlock (pool, changed != 0 ? TP_POOL_EVENTS_CHANGE : 0);

  tp_pool_grow_for_backlog (pool);

  return changed;
}

gboolean
tp_pool_has_paused_work (TpPool *pool)
{
  gboolean has_work;

  tp_pool_lock (pool);
  has_work = tp_work_queue_is_paused (&pool->queue) && tp_work_queue_count_all (&pool->queue) > 0;
  tp_pool_unlock_unchanged (pool);

  return has_work;
}

/* Counters */

void
tp_pool_get_counters (TpPool *pool, TpPoolCounters *counters)
{
  guint n_running = 0;

  tp_pool_lock (pool);
  *counters = (TpPoolCounters){
    .pool_size = tp_pool_count_workers (pool),
    .n_spawned = pool->n_spawned,
    .completed_task_count = pool->n_completed,
  };
  counters->largest_pool_size = MAX (pool->largest_size, counters->pool_size);

  /* Completed tasks first and queued ones last, so that a task that moves on is not counted
   * twice. */
  for (GList *link = pool->workers.head; link != NULL; link = link->next)
    {
      TpWorker *worker = link->data;
      guint64 tally = atomic_load_explicit (&worker->tally, memory_order_acquire);

      counters->completed_task_count += tally / 2;
      counters->active_count += tally % 2 == 1 && !worker->is_spare;
      n_running += tally % 2;
    }

  counters->queue_length = tp_work_queue_get_length (&pool->queue);
  counters->task_count =
      counters->completed_task_count + n_running + tp_work_queue_count_all (&pool->queue);
  tp_pool_unlock_unchanged (pool);
}

/* Callbacks */

/* @callback may be NULL. */
void
tp_callback_unref (TpCallback *callback)
{
  if (callback == NULL || !tp_unref (&callback->ref_count))
    return;

  tp_call_out (callback->destroy, callback->data);
  g_free (callback);
}

void
tp_pool_set_callback (
    TpPool *pool, TpCallback **slot, GCallback func, gpointer data, GDestroyNotify destroy)
{
  TpCallback *callback = g_new (TpCallback, 1);
  TpCallback *unused = callback;

  *callback = (TpCallback){ 1, func, data, destroy };

  tp_pool_lock (pool);
  if (tp_pool_get_state (pool) < TP_RUN_STATE_TIDYING)
    {
      unused = *slot;
      *slot = callback;
    }
  tp_pool_unlock_unchanged (pool);

  tp_callback_unref (unused);
}
