/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Starting workers other than for a submission. */

#include "tpool/core/tp-worker-private.h"

/* Needs the lock. */
static gboolean
backlog_needs_worker (TpCore *core)
{
  TpWorkQueue *queue = &core->queue;
  guint limit = MAX (tp_relaxed_load (&core->core_size), 1);

  if (core->growth_policy == TP_GROWTH_POLICY_THREADS_FIRST || queue->capacity == 0)
    limit = tp_relaxed_load (&core->max_size);

  return tp_core_count_workers (core) < limit && !tp_work_queue_is_paused (queue) &&
         tp_work_queue_count (queue, TP_LANE_READY) > queue->n_idle;
}

/* Starts the workers that the backlog is due, after a change that did not go through admission. */
void
tp_core_staff (TpCore *core)
{
  do
    {
      tp_core_lock (core);
      if (!backlog_needs_worker (core))
        {
          tp_core_unlock_unchanged (core);
          return;
        }
    }
  while (tp_core_add_worker (core, NULL, NULL));
}

gboolean
tp_core_prestart (TpCore *core)
{
  if (tp_core_is_forked (core))
    return FALSE;

  tp_core_lock (core);
  if (tp_core_get_state (core) == TP_RUN_STATE_RUNNING &&
      tp_core_count_workers (core) < tp_relaxed_load (&core->core_size))
    return tp_core_add_worker (core, NULL, NULL);

  tp_core_unlock_unchanged (core);

  return FALSE;
}
