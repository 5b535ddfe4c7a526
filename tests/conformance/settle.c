/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The one look inside the library. No counter tells a worker that sleeps from one that is about to
 * sleep, take a job or leave. */

#include "conformance.h"

#include "tpool/object/tp-executor-private.h"

/* Needs the lock. */
static gboolean
sleepers_will_stay (TpCore *core)
{
  gboolean may_retire =
      core->allow_core_timeout || tp_core_count_workers (core) > tp_relaxed_load (&core->core_size);

  /* GAsyncQueue subtracts its sleepers from its length, so this says that it is empty. */
  return g_async_queue_length_unlocked (core->queue.batches) == -(int) core->queue.n_sleeping &&
         !(may_retire && core->keep_alive == AT_ONCE);
}

/* Whether no thread of @executor will move before the caller's next call. @n_at_gate workers were
 * seen in tasks that only the caller can let out, so they are still there. */
gboolean
has_settled (TpExecutor *executor, guint n_at_gate)
{
  TpCore *core = tp_executor_get_core (executor);
  gboolean is_settled;

  tp_core_lock (core);
  is_settled = core->workers.length == n_at_gate + core->queue.n_sleeping &&
               (core->queue.n_sleeping == 0 || sleepers_will_stay (core)) &&
               (tp_core_get_state (core) < TP_RUN_STATE_TIDYING || core->has_terminated);
  tp_work_queue_unlock (&core->queue);

  return is_settled;
}
