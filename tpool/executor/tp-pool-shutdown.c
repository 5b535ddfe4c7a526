/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The way from RUNNING to TERMINATED. */

#include "tpool/executor/tp-worker-private.h"

/* Needs the lock. */
static void
advance (TpPool *pool, TpRunState state)
{
  tp_ctl_advance (&pool->ctl, state);
  tp_work_queue_close (&pool->queue);
  if (tp_work_queue_is_paused (&pool->queue))
    tp_work_queue_set_paused (&pool->queue, FALSE);
}

/* Delayed jobs stay in the queue, for the caller to deal with. */
void
tp_pool_shutdown (TpPool *pool)
{
  tp_pool_lock_with_executor (pool);
  advance (pool, TP_RUN_STATE_SHUTDOWN);
  tp_pool_unlock (pool, TP_POOL_EVENTS_CHANGE);

  /* A paused pool may have a backlog and no workers. */
  tp_pool_grow_for_backlog (pool);
}

/* Moves to STOP and hands over the jobs that never started, together with @guard. */
GArray *
tp_pool_stop (TpPool *pool, TpGuard *guard)
{
  GArray *jobs = g_array_new (FALSE, FALSE, sizeof (TpJob));
  guint n_handed_off;

  tp_pool_lock_with_executor (pool);
  n_handed_off = (guint) tp_work_queue_count_handed_off (&pool->queue);
  advance (pool, TP_RUN_STATE_STOP);

  /* A job that was accepted only because a worker was idle counts as started, even if that worker
   * has not woken yet. Those go back into the queue. */
  tp_work_queue_drain (&pool->queue, TP_LANE_READY, jobs);
  n_handed_off = MIN (n_handed_off, jobs->len);
  for (guint i = 0; i < n_handed_off; i++)
    tp_pool_put_back (pool, &g_array_index (jobs, TpJob, i), TP_LANE_DEFAULT);
  if (n_handed_off > 0)
    g_array_remove_range (jobs, 0, n_handed_off);

  tp_work_queue_drain (&pool->queue, TP_LANE_HELD, jobs);
  tp_work_queue_drain (&pool->queue, TP_LANE_DELAYED, jobs);
  tp_guard_begin_locked (guard, pool);
  tp_pool_unlock (pool, TP_POOL_EVENTS_CHANGE);

  return jobs;
}

/* Interrupts all running work. Work that gets its cancellable later sees STOP, and cancels that
 * itself. */
void
tp_pool_interrupt (TpPool *pool)
{
  g_autoptr (GPtrArray) cancellables = NULL;
  g_autoptr (GPtrArray) futures = NULL;

  cancellables = g_ptr_array_new_with_free_func (g_object_unref);

  tp_pool_lock (pool);
  for (GList *link = pool->workers.head; link != NULL; link = link->next)
    {
      TpWorker *worker = link->data;

      if (worker->interrupter != NULL)
        g_ptr_array_add (cancellables, g_steal_pointer (&worker->interrupter));
    }
  tp_pool_unlock_unchanged (pool);

  for (guint i = 0; i < cancellables->len; i++)
    g_cancellable_cancel (cancellables->pdata[i]);

  futures = tp_pool_list_tracked (pool);
  for (guint i = 0; i < futures->len; i++)
    tp_future_interrupt (futures->pdata[i]);
}

/* Needs the lock; tp_pool_unlock() calls it after everything that may allow termination. Returns
 * TRUE once, to the caller that must then call tp_pool_tidy(). */
gboolean
tp_pool_try_terminate (TpPool *pool)
{
  TpRunState state = tp_pool_get_state (pool);

  if (state == TP_RUN_STATE_RUNNING || state >= TP_RUN_STATE_TIDYING ||
      tp_work_queue_count_all (&pool->queue) > 0)
    return FALSE;

  /* Nothing more will come for the idle workers. */
  if (pool->queue.n_sleeping > pool->queue.n_unwoken)
    tp_work_queue_wake_all (&pool->queue);

  if (pool->workers.length > 0 || pool->n_guards > 0)
    return FALSE;

  tp_ctl_advance (&pool->ctl, TP_RUN_STATE_TIDYING);

  return TRUE;
}

/* Takes the pool from TIDYING to TERMINATED. Runs user code. */
void
tp_pool_tidy (TpPool *pool)
{
  TpExecutor *executor = atomic_load (&pool->executor);
  TpGuard guard;

  /* The guard makes tp_pool_caller_is_inside() true, so that a hook that waits for termination
   * fails instead of hanging. */
  tp_pool_lock (pool);
  tp_guard_begin_locked (&guard, pool);
  tp_work_queue_trim (&pool->queue);
  tp_pool_unlock_unchanged (pool);

  if (executor != NULL)
    tp_executor_tidy (executor);
  tp_callback_unref (g_steal_pointer (&pool->thread_factory));
  tp_callback_unref (g_steal_pointer (&pool->worker_wrapper));
  tp_timers_stop (pool);
  tp_spawner_release ();

  tp_pool_lock (pool);
  tp_ctl_advance (&pool->ctl, TP_RUN_STATE_TERMINATED);
  executor = atomic_exchange (&pool->executor, NULL);
  tp_pool_unlock_unchanged (pool);

  /* Waiting threads are woken last, so that they find `terminated` posted and the executor
   * released. */
  if (executor != NULL)
    {
      atomic_store (&pool->owes_terminated, TRUE);
      tp_executor_post_terminated (executor, FALSE);
      g_object_unref (executor);
    }

  tp_pool_lock (pool);
  tp_guard_end_locked (&guard);
  pool->has_terminated = TRUE;
  tp_pool_unlock (pool, TP_POOL_EVENT_TERMINATED);
}

gboolean
tp_pool_has_terminated (gpointer data)
{
  TpPool *pool = data;
  gboolean has_terminated;

  tp_pool_lock (pool);
  has_terminated = pool->has_terminated;

  /* In the child of a fork(), no worker is left to find that the pool may terminate. */
  tp_pool_unlock (pool, 0);

  return has_terminated;
}
