/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The way from RUNNING to TERMINATED. */

#include "tpool/core/tp-core-private.h"

#include "tpool/core/tp-worker-private.h"

/* Needs the lock. */
static void
advance (TpCore *core, TpRunState state)
{
  tp_ctl_advance (&core->ctl, state);
  if (tp_work_queue_is_paused (&core->queue))
    tp_work_queue_set_paused (&core->queue, FALSE);
}

void
tp_core_shutdown (TpCore *core)
{
  g_autoptr (GArray) timers = NULL;
  TpHold hold;

  if (tp_core_is_forked (core) || tp_core_get_state (core) != TP_RUN_STATE_RUNNING)
    return;

  timers = g_array_new (FALSE, FALSE, sizeof (TpJob));

  tp_core_lock_busy (core);
  advance (core, TP_RUN_STATE_SHUTDOWN);
  tp_work_queue_drain (&core->queue, TP_LANE_PARKED, timers);
  tp_core_hold (core, &hold);
  tp_core_unlock (core, TP_CORE_EVENTS_CHANGE);

  for (guint i = 0; i < timers->len; i++)
    tp_future_drop (tp_job_get_future (&g_array_index (timers, TpJob, i)), TP_TASK_STATE_CANCELLED,
                    NULL);

  /* A paused pool may have a backlog and no workers. */
  tp_core_staff (core);
  tp_core_release_hold (&hold);
}

/* Moves to STOP and hands over the jobs that never started, together with @hold. */
GArray *
tp_core_stop (TpCore *core, TpHold *hold)
{
  GArray *jobs = g_array_new (FALSE, FALSE, sizeof (TpJob));
  guint n_handed_off;

  hold->core = NULL;
  if (tp_core_is_forked (core))
    return jobs;

  tp_core_lock_busy (core);
  n_handed_off = (guint) tp_work_queue_count_handed_off (&core->queue);
  advance (core, TP_RUN_STATE_STOP);

  /* Jobs that were handed to idle workers are theirs, awake yet or not. */
  tp_work_queue_drain (&core->queue, TP_LANE_READY, jobs);
  n_handed_off = MIN (n_handed_off, jobs->len);
  for (guint i = 0; i < n_handed_off; i++)
    tp_work_queue_push (&core->queue, TP_LANE_DEFAULT, &g_array_index (jobs, TpJob, i));
  if (n_handed_off > 0)
    g_array_remove_range (jobs, 0, n_handed_off);

  tp_work_queue_drain (&core->queue, TP_LANE_HELD, jobs);
  tp_work_queue_drain (&core->queue, TP_LANE_PARKED, jobs);
  tp_core_hold (core, hold);
  tp_core_unlock (core, TP_CORE_EVENTS_CHANGE);

  return jobs;
}

/* Interrupts all that runs. What starts or asks later sees STOP and interrupts itself. */
void
tp_core_interrupt (TpCore *core)
{
  g_autoptr (GPtrArray) cancellables = NULL;
  g_autoptr (GPtrArray) futures = NULL;

  if (tp_core_is_forked (core))
    return;

  cancellables = g_ptr_array_new_with_free_func (g_object_unref);

  tp_core_lock (core);
  for (GList *link = core->workers.head; link != NULL; link = link->next)
    {
      TpWorker *worker = link->data;

      if (worker->interrupter != NULL)
        g_ptr_array_add (cancellables, g_steal_pointer (&worker->interrupter));
    }
  tp_core_unlock_unchanged (core);

  for (guint i = 0; i < cancellables->len; i++)
    g_cancellable_cancel (cancellables->pdata[i]);

  futures = tp_core_list_tracked (core);
  for (guint i = 0; i < futures->len; i++)
    tp_future_interrupt (futures->pdata[i]);
}

/* Needs the lock; tp_core_unlock() calls it after everything that may allow termination. Returns
 * TRUE once, to the caller that must then call tp_core_tidy(). */
gboolean
tp_core_try_terminate (TpCore *core)
{
  TpRunState state = tp_core_get_state (core);

  if (state == TP_RUN_STATE_RUNNING || state >= TP_RUN_STATE_TIDYING ||
      tp_work_queue_count_all (&core->queue) > 0)
    return FALSE;

  /* Nothing more will come for the idle workers. */
  if (core->queue.n_sleeping > core->queue.n_unwoken)
    tp_work_queue_wake_all (&core->queue);

  if (core->workers.length > 0 || core->n_holds > 0)
    return FALSE;

  tp_ctl_advance (&core->ctl, TP_RUN_STATE_TIDYING);

  return TRUE;
}

void
tp_core_tidy (TpCore *core)
{
  gpointer owner = atomic_load (&core->owner);
  TpHold hold;

  /* Only so that a hook cannot wait for the termination that it is part of. */
  tp_core_lock (core);
  tp_core_hold (core, &hold);
  tp_work_queue_trim (&core->queue);
  tp_core_unlock_unchanged (core);

  if (owner != NULL)
    core->hooks->tidy (owner);
  tp_core_release_callback (core, g_steal_pointer (&core->thread_factory));
  tp_core_release_callback (core, g_steal_pointer (&core->worker_wrapper));

  tp_core_lock (core);
  tp_ctl_advance (&core->ctl, TP_RUN_STATE_TERMINATED);
  owner = atomic_exchange (&core->owner, NULL);
  tp_core_unlock_unchanged (core);

  /* Those who wait are woken last, so that they find the signal posted and the owner let go. */
  if (owner != NULL)
    {
      atomic_store (&core->is_end_untold, TRUE);
      core->hooks->terminated (owner);
      core->hooks->unref_owner (owner);
    }
  tp_core_release_hold (&hold);

  tp_core_lock (core);
  core->has_terminated = TRUE;
  tp_core_unlock (core, TP_CORE_EVENT_TERMINATED);
}

/* The last chance for a handler that was connected while the pool terminated. */
void
tp_core_tell_end_once_more (TpCore *core)
{
  gpointer owner = core->hooks->ref_owner (core->hook_data);

  if (owner != NULL)
    {
      core->hooks->terminated (owner);
      core->hooks->unref_owner (owner);
    }

  atomic_store (&core->is_end_untold, FALSE);
}

gboolean
tp_core_has_terminated (gpointer data)
{
  TpCore *core = data;
  gboolean has_terminated;

  tp_core_lock (core);
  has_terminated = core->has_terminated;
  tp_core_unlock_unchanged (core);

  return has_terminated;
}
