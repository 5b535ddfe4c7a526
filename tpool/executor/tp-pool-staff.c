/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Starting workers other than for a submission. */

#include "tpool/executor/tp-worker-private.h"

/* Needs the lock. */
static gboolean
backlog_needs_worker (TpPool *pool)
{
  TpWorkQueue *queue = &pool->queue;
  guint limit = MAX (tp_relaxed_load (&pool->core_size), 1);

  if (pool->growth_policy == TP_GROWTH_POLICY_THREADS_FIRST || queue->capacity == 0)
    limit = tp_relaxed_load (&pool->max_size);

  return tp_pool_count_workers (pool) < limit && !tp_work_queue_is_paused (queue) &&
         tp_work_queue_count (queue, TP_LANE_READY) > queue->n_idle;
}

/* Starts the workers that the backlog is due, after a change that did not go through admission. */
void
tp_pool_staff (TpPool *pool)
{
  do
    {
      tp_pool_lock (pool);
      if (!backlog_needs_worker (pool))
        {
          tp_pool_unlock_unchanged (pool);
          return;
        }
    }
  while (tp_pool_add_worker (pool, NULL, NULL));
}

gboolean
tp_pool_prestart (TpPool *pool)
{
  if (tp_pool_is_forked (pool))
    return FALSE;

  tp_pool_lock (pool);
  if (tp_pool_get_state (pool) == TP_RUN_STATE_RUNNING &&
      tp_pool_count_workers (pool) < tp_relaxed_load (&pool->core_size))
    return tp_pool_add_worker (pool, NULL, NULL);

  tp_pool_unlock_unchanged (pool);

  return FALSE;
}
