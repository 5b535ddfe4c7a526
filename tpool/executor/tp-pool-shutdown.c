/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The way from RUNNING to TERMINATED. */

#include "tpool/executor/tp-pool-private.h"

#include "tpool/executor/tp-worker-private.h"

/* Needs the lock. */
static void
advance (TpPool *pool, TpRunState state)
{
  tp_ctl_advance (&pool->ctl, state);
  if (tp_work_queue_is_paused (&pool->queue))
    tp_work_queue_set_paused (&pool->queue, FALSE);
}

void
tp_pool_shutdown (TpPool *pool)
{
  g_autoptr (GArray) timers = NULL;
  TpHold hold;

  if (tp_pool_is_forked (pool) || tp_pool_get_state (pool) != TP_RUN_STATE_RUNNING)
    return;

  timers = g_array_new (FALSE, FALSE, sizeof (TpJob));

  tp_pool_lock_busy (pool);
  advance (pool, TP_RUN_STATE_SHUTDOWN);
  tp_work_queue_drain (&pool->queue, TP_LANE_PARKED, timers);
  tp_pool_hold (pool, &hold);
  tp_pool_unlock (pool, TP_POOL_EVENTS_CHANGE);

  for (guint i = 0; i < timers->len; i++)
    tp_future_drop (tp_job_get_future (&g_array_index (timers, TpJob, i)), TP_TASK_STATE_CANCELLED,
                    NULL);

  /* A paused pool may have a backlog and no workers. */
  tp_pool_staff (pool);
  tp_pool_release_hold (&hold);
}

/* Moves to STOP and hands over the jobs that never started, together with @hold. */
GArray *
tp_pool_stop (TpPool *pool, TpHold *hold)
{
  GArray *jobs = g_array_new (FALSE, FALSE, sizeof (TpJob));
  guint n_handed_off;

  hold->pool = NULL;
  if (tp_pool_is_forked (pool))
    return jobs;

  tp_pool_lock_busy (pool);
  n_handed_off = (guint) tp_work_queue_count_handed_off (&pool->queue);
  advance (pool, TP_RUN_STATE_STOP);

  /* Jobs that were handed to idle workers are theirs, awake yet or not. */
  tp_work_queue_drain (&pool->queue, TP_LANE_READY, jobs);
  n_handed_off = MIN (n_handed_off, jobs->len);
  for (guint i = 0; i < n_handed_off; i++)
    tp_work_queue_push (&pool->queue, TP_LANE_DEFAULT, &g_array_index (jobs, TpJob, i));
  if (n_handed_off > 0)
    g_array_remove_range (jobs, 0, n_handed_off);

  tp_work_queue_drain (&pool->queue, TP_LANE_HELD, jobs);
  tp_work_queue_drain (&pool->queue, TP_LANE_PARKED, jobs);
  tp_pool_hold (pool, hold);
  tp_pool_unlock (pool, TP_POOL_EVENTS_CHANGE);

  return jobs;
}

/* Interrupts all that runs. What starts or asks later sees STOP and interrupts itself. */
void
tp_pool_interrupt (TpPool *pool)
{
  g_autoptr (GPtrArray) cancellables = NULL;
  g_autoptr (GPtrArray) futures = NULL;

  if (tp_pool_is_forked (pool))
    return;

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

  if (pool->workers.length > 0 || pool->n_holds > 0)
    return FALSE;

  tp_ctl_advance (&pool->ctl, TP_RUN_STATE_TIDYING);

  return TRUE;
}

void
tp_pool_tidy (TpPool *pool)
{
  gpointer owner = atomic_load (&pool->owner);
  TpHold hold;

  /* Only so that a hook cannot wait for the termination that it is part of. */
  tp_pool_lock (pool);
  tp_pool_hold (pool, &hold);
  tp_work_queue_trim (&pool->queue);
  tp_pool_unlock_unchanged (pool);

  if (owner != NULL)
    pool->hooks->tidy (owner);
  tp_pool_release_callback (pool, g_steal_pointer (&pool->thread_factory));
  tp_pool_release_callback (pool, g_steal_pointer (&pool->worker_wrapper));
  tp_spawner_release ();

  tp_pool_lock (pool);
  tp_ctl_advance (&pool->ctl, TP_RUN_STATE_TERMINATED);
  owner = atomic_exchange (&pool->owner, NULL);
  tp_pool_unlock_unchanged (pool);

  /* Those who wait are woken last, so that they find the signal posted and the owner let go. */
  if (owner != NULL)
    {
      atomic_store (&pool->is_end_untold, TRUE);
      pool->hooks->terminated (owner);
      pool->hooks->unref_owner (owner);
    }
  tp_pool_release_hold (&hold);

  tp_pool_lock (pool);
  pool->has_terminated = TRUE;
  tp_pool_unlock (pool, TP_POOL_EVENT_TERMINATED);
}

/* The last chance for a handler that was connected while the pool terminated. */
void
tp_pool_tell_end_once_more (TpPool *pool)
{
  gpointer owner = pool->hooks->ref_owner (pool->hook_data);

  if (owner != NULL)
    {
      pool->hooks->terminated (owner);
      pool->hooks->unref_owner (owner);
    }

  atomic_store (&pool->is_end_untold, FALSE);
}

gboolean
tp_pool_has_terminated (gpointer data)
{
  TpPool *pool = data;
  gboolean has_terminated;

  tp_pool_lock (pool);
  has_terminated = pool->has_terminated;
  tp_pool_unlock_unchanged (pool);

  return has_terminated;
}
