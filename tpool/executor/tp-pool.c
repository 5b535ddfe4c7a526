/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The life of a pool, and what follows each change to it. */

#include "tpool/executor/tp-pool-private.h"

#include "tpool/executor/tp-worker-private.h"
#include "tpool/tp-enums.h"

static _Thread_local TpHold *innermost_hold;

TpPool *
tp_pool_new (const TpPoolHooks *hooks, gpointer hook_data)
{
  TpPool *pool = g_new0 (TpPool, 1);

  atomic_init (&pool->ref_count, 1);
  pool->route.pool = pool;
  pool->hooks = hooks;
  pool->hook_data = hook_data;
  pool->fork_stamp = tp_fork_stamp ();
  tp_work_queue_init (&pool->queue);
  g_mutex_init (&pool->tracked_lock);
  tp_spawner_hold ();

  return pool;
}

TpPool *
tp_pool_ref (TpPool *pool)
{
  tp_ref (&pool->ref_count);

  return pool;
}

void
tp_pool_unref (TpPool *pool)
{
  /* A forked copy may be in the middle of a change that no thread will complete. */
  if (!tp_unref (&pool->ref_count) || tp_pool_is_forked (pool))
    return;

  pool->hooks->free_data (pool->hook_data);
  tp_work_queue_clear (&pool->queue);
  g_mutex_clear (&pool->tracked_lock);
  g_free (pool->name);
  g_free (pool);
}

gboolean
tp_pool_check_process (TpPool *pool, GError **error)
{
  if (!tp_pool_is_forked (pool))
    return TRUE;

  g_set_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_FORKED,
               "Executor '%s' was inherited through fork(), and has no threads in this process",
               pool->name);

  return FALSE;
}

/* The lock, and the owner's lifetime
 *
 * Unfinished work keeps the owner alive through one reference, not one for each task. It is taken
 * before the pool gets busy, and dropped when the last worker goes idle. */

/* Takes the lock, with the owner held if it still exists. */
void
tp_pool_lock_busy (TpPool *pool)
{
  tp_pool_lock (pool);

  while (tp_relaxed_load (&pool->owner) == NULL)
    {
      gpointer owner;

      tp_pool_unlock_unchanged (pool);
      owner = pool->hooks->ref_owner (pool->hook_data);
      tp_pool_lock (pool);

      if (tp_relaxed_load (&pool->owner) == NULL)
        {
          atomic_store (&pool->owner, owner);
          break;
        }

      tp_pool_unlock_unchanged (pool);
      g_clear_pointer (&owner, pool->hooks->unref_owner);
      tp_pool_lock (pool);
    }
}

/* A paused backlog does not hold the owner, or it could never learn that nobody is left to resume.
 * After a shutdown the owner is held to the end, for the sake of its hooks. */
static gboolean
needs_owner (TpPool *pool)
{
  if (tp_pool_get_state (pool) != TP_RUN_STATE_RUNNING)
    return !pool->has_terminated;

  return pool->n_holds > 0 || pool->queue.n_idle < tp_pool_count_workers (pool) ||
         (!tp_work_queue_is_paused (&pool->queue) && tp_work_queue_count_all (&pool->queue) > 0);
}

/* Unlocks after any change that may have consequences. The caller must own a reference to the pool,
 * since this may drop the last one to the owner. */
void
tp_pool_unlock (TpPool *pool, guint events)
{
  gboolean is_tidying = tp_pool_try_terminate (pool);
  GList *watches = tp_pool_steal_watches (pool, events);
  gpointer owner = NULL;

  if (tp_relaxed_load (&pool->owner) != NULL && !needs_owner (pool))
    owner = atomic_exchange (&pool->owner, NULL);

  tp_pool_unlock_unchanged (pool);

  tp_watch_fire_all (watches);
  if (events != 0)
    tp_pool_note_change (pool, TRUE);
  if (is_tidying)
    tp_pool_tidy (pool);
  if (owner != NULL)
    pool->hooks->unref_owner (owner);
}

/* Holds */

/* Needs the lock. */
void
tp_pool_hold (TpPool *pool, TpHold *hold)
{
  pool->n_holds++;
  *hold = (TpHold){ pool, innermost_hold };
  innermost_hold = hold;
}

/* Needs the lock, which is to be given up with tp_pool_unlock(). */
void
tp_pool_unhold (TpHold *hold)
{
  innermost_hold = hold->outer;
  g_steal_pointer (&hold->pool)->n_holds--;
}

void
tp_pool_take_hold (TpPool *pool, TpHold *hold)
{
  tp_pool_lock (pool);
  tp_pool_hold (pool, hold);
  tp_pool_unlock_unchanged (pool);
}

/* Does nothing if @hold is not held. */
void
tp_pool_release_hold (TpHold *hold)
{
  TpPool *pool = hold->pool;

  if (pool == NULL)
    return;

  tp_pool_lock (pool);
  tp_pool_unhold (hold);
  tp_pool_unlock (pool, 0);
}

/* Whether the pool cannot terminate before the calling thread returns from what it is doing. */
gboolean
tp_pool_caller_is_inside (TpPool *pool)
{
  TpWorker *worker = tp_worker_get_current ();

  for (TpHold *hold = innermost_hold; hold != NULL; hold = hold->outer)
    if (hold->pool == pool)
      return TRUE;

  return worker != NULL && worker->pool == pool;
}

/* Counters */

void
tp_pool_get_counters (TpPool *pool, TpPoolCounters *counters)
{
  *counters = (TpPoolCounters){ 0 };
  if (tp_pool_is_forked (pool))
    return;

  tp_pool_lock (pool);

  counters->pool_size = tp_pool_count_workers (pool);
  counters->largest_pool_size = MAX (pool->largest_size, counters->pool_size);
  counters->n_spawned = pool->n_spawned;
  counters->completed_task_count = pool->n_completed;

  /* Against the flow of tasks, so that none is counted twice. */
  for (GList *link = pool->workers.head; link != NULL; link = link->next)
    {
      TpWorker *worker = link->data;
      guint64 tally = atomic_load_explicit (&worker->tally, memory_order_acquire);

      counters->completed_task_count += tally / 2;
      counters->active_count += tally % 2;
    }

  counters->queue_length = tp_work_queue_get_length (&pool->queue);
  counters->task_count = counters->completed_task_count + counters->active_count +
                         tp_work_queue_count_all (&pool->queue);

  tp_pool_unlock_unchanged (pool);
}

/* Callbacks */

void
tp_pool_release_callback (TpPool *pool, TpCallback *callback)
{
  if (callback == NULL || !tp_unref (&callback->ref_count))
    return;

  if (callback->destroy != NULL)
    pool->hooks->release_user_data (pool->hook_data, callback->destroy, callback->data);
  g_free (callback);
}

void
tp_pool_set_callback (
    TpPool *pool, TpCallback **slot, GCallback func, gpointer data, GDestroyNotify destroy)
{
  TpCallback *callback = g_new (TpCallback, 1);
  TpCallback *unused = callback;

  *callback = (TpCallback){ 1, func, data, destroy };

  if (!tp_pool_is_forked (pool))
    {
      tp_pool_lock (pool);
      if (tp_pool_get_state (pool) < TP_RUN_STATE_TIDYING)
        {
          unused = *slot;
          *slot = callback;
        }
      tp_pool_unlock_unchanged (pool);
    }

  tp_pool_release_callback (pool, unused);
}
