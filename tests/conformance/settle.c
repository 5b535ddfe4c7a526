/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The one look inside the library. No counter tells a worker that sleeps from one that is about to
 * sleep, take a job or leave. */

#include "conformance.h"

#include "tpool/executor/tp-executor-private.h"

/* Needs the lock. */
static gboolean
sleepers_will_stay (TpPool *pool)
{
  gboolean may_retire =
      tp_pool_get_setting (pool, TP_SETTING_CORE_TIMEOUT) ||
      tp_pool_count_workers (pool) > tp_pool_get_setting (pool, TP_SETTING_CORE_SIZE);

  /* GAsyncQueue subtracts its sleepers from its length, so this says that it is empty. */
  return g_async_queue_length_unlocked (pool->queue.batches) == -(int) pool->queue.n_sleeping &&
         !(may_retire && tp_pool_get_setting (pool, TP_SETTING_KEEP_ALIVE) == AT_ONCE);
}

/* Whether no thread of @executor will move before the caller's next call. @n_at_gate workers were
 * seen in tasks that only the caller can let out, so they are still there. */
gboolean
has_settled (TpExecutor *executor, guint n_at_gate)
{
  TpPool *pool = tp_executor_get_pool (executor);
  gboolean is_settled;

  tp_pool_lock (pool);
  is_settled = pool->workers.length == n_at_gate + pool->queue.n_sleeping &&
               (pool->queue.n_sleeping == 0 || sleepers_will_stay (pool)) &&
               (tp_pool_get_state (pool) < TP_RUN_STATE_TIDYING || pool->has_terminated);
  tp_work_queue_unlock (&pool->queue);

  return is_settled;
}
