/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A run as its future sees it: its timers, its work, what it waits for, and its end. The whole path
 * is in tp-run-private.h. */

#include "tpool/task/tp-run-private.h"

#include "tpool/executor/tp-worker-private.h"

/* The unfinished threadless runs of all pools. While there is none, no wait needs a context. */
static atomic_uint n_needing_context;

static TpRun *
get_run (TpFuture *future)
{
  return (TpRun *) tp_future_peek_extra (future);
}

/* Timers */

/* Arms the run's timer if its future is still in @state. If the timer thread cannot start, the
 * run fails. */
static void
arm (TpRun *run, TpTaskState state, gint64 due, TpTimerFunc func)
{
  GError *error = NULL;

  if (!tp_timer_arm (&run->timer, run->pool, state, due, func, &error))
    tp_future_abort (run->future, TP_TASK_STATE_FAILED, error, TRUE);
}

/* For a queued run that waits for no delay or predecessor any more: makes it ready, or lines it up
 * for a slot. Any thread may call this. It does nothing if the job has left the queue. */
void
tp_run_request_start (TpRun *run)
{
  if (run->group_state != NULL)
    {
      tp_group_lock (run->group_state);
      tp_group_request_slot (run);
      tp_group_unlock (run->group_state);
    }
  else if (tp_pool_move (run->pool, run->future, TP_LANE_READY))
    tp_pool_after_move (run->pool);
}

static void
delay_is_over (TpTimer *timer)
{
  tp_run_request_start (TP_CONTAINER_OF (timer, TpRun, timer));
}

/* Call it once the job is in a delayed lane. */
void
tp_run_arm_delay (TpRun *run, gint64 due)
{
  arm (run, TP_TASK_STATE_PENDING, due, delay_is_over);
}

static void
time_is_up (TpTimer *timer)
{
  TpGuard guard;

  /* The interrupted work may return at once. The guard keeps the pool from terminating before
   * tp_future_abort() has posted its notifications. */
  tp_guard_begin (&guard, TP_CONTAINER_OF (timer, TpRun, timer)->pool);
  tp_future_abort (timer->future, TP_TASK_STATE_CANCELLED,
                   g_error_new_literal (G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "The task timed out"),
                   TRUE);
  tp_guard_end (&guard);
}

/* Stops the clock of TpTask:timeout. A built-in task also calls this, and then
 * tp_run_restart_timeout(), around a set-up that is not to count. */
void
tp_run_suspend_timeout (TpFuture *future)
{
  TpRun *run = tp_future_get_run (future);

  if (run != NULL && run->timeout >= 0)
    tp_timer_disarm (&run->timer, run->pool);
}

void
tp_run_restart_timeout (TpFuture *future)
{
  TpRun *run = tp_future_get_run (future);

  if (run != NULL && run->timeout >= 0)
    arm (run, TP_TASK_STATE_RUNNING, tp_deadline_after (run->timeout), time_is_up);
}

/* Only for whoever has the job, before it goes into a delayed lane. */
void
tp_run_set_due (TpRun *run, gint64 due)
{
  run->due = due;
  if (run->extra.times != NULL)
    run->extra.times->queued_at = due;
}

/* Running */

/* The future's `work`: calls TpTaskClass.run, unless the run was cancelled at the last moment. */
static void
run_work (TpFuture *future, gpointer data)
{
  TpRun *run = data;
  TpTask *task = run->extra.task;

  TpWorker *worker =
      run->works_elsewhere && !run->extra.is_threadless ? tp_worker_get_current () : NULL;
  guint fork_stamp = tp_relaxed_load (&tp_fork_generation);

  if (run->period > 0 && !tp_pool_is_running (run->pool))
    tp_future_cancel (future, FALSE);

  /* A cancellation may be under way: a GCancellable calls its handlers one by one, and a key or a
   * group marks a run as revoked before it cancels that. */
  if (tp_future_is_stale (future))
    tp_future_revoke (future);

  /* The earlier run with this key must be cancelled before this one starts, and a worker can get
   * here before admit() has done that. */
  if (tp_run_has_group_key (run))
    tp_group_claim_key (run);

  tp_run_note_start (run);
  tp_run_restart_timeout (future);

  if (worker != NULL)
    tp_relaxed_store (&worker->works_elsewhere, TRUE);
  if (!tp_future_is_done (future))
    TP_TASK_GET_CLASS (task)->run (task, future);
  else if (run->extra.is_threadless)
    tp_future_mark_returned (future);
  if (worker != NULL)
    tp_relaxed_store (&worker->works_elsewhere, FALSE);

  if (!run->extra.is_threadless && !tp_fork_happened_since (fork_stamp))
    tp_run_suspend_timeout (future);
}

/* TpFutureClass.repeat: takes the job of a periodic run whose work has just succeeded, and
 * queues it for its next time. */
static void
run_repeat (TpFuture *future)
{
  g_autoptr (TpFuture) kept = tp_future_ref (future);
  TpRun *run = get_run (kept);
  gint64 due =
      tp_deadline_from (run->is_fixed_rate ? run->due : g_get_monotonic_time (), run->period);
  TpJob job = tp_future_to_job (future);

  atomic_store (&run->has_started, FALSE);
  atomic_store (&run->was_called, FALSE);
  tp_run_suspend_timeout (future);
  tp_task_note_state (run->extra.task, run->pool);
  tp_run_set_due (run, due);

  tp_run_give_up_slot (run);

  /* Only a shutdown can refuse this, and a shutdown cancels periodic runs. */
  if (tp_pool_admit (run->pool, &job, TP_LANE (TP_LANE_DELAYED, tp_run_get_priority (run)), NULL,
                     NULL) != TP_ADMISSION_ACCEPTED)
    {
      tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
      return;
    }

  tp_run_arm_delay (run, due);
  tp_future_drop_if_aborted (future);
}

/* Gives a pending run another priority, or puts it first in its own. Returns whether it was
 * waiting. */
gboolean
tp_run_reorder (TpRun *run, TpPriority priority, gboolean to_front)
{
  gboolean is_waiting;

  if (tp_future_has (run->future, TP_FUTURE_FINISHED))
    return FALSE;

  atomic_store (&run->priority, priority);
  if (run->group_state == NULL)
    return tp_pool_reorder (run->pool, run->future, priority, to_front);

  tp_group_lock (run->group_state);
  is_waiting = tp_group_reorder (run, to_front);
  tp_group_unlock (run->group_state);

  return is_waiting;
}

/* What a run is waiting for */

gboolean
tp_any_run_needs_context (void)
{
  return atomic_load (&n_needing_context) > 0;
}

/* Gives the home whose main loop must run for @run to finish, or NULL. @run may be NULL.
 *
 * Only a context task needs one. It does so until it has a result, unless it is cancelled before
 * its function has been called. With @trusts_timeout, a timeout that is still to come counts as
 * that cancellation. The wait-for graph passes this for a task that only occupies a place or a
 * slot that the wait needs. */
const TpHome *
tp_run_get_needed_home (TpRun *run, gboolean trusts_timeout)
{
  guint word;

  if (run == NULL || !run->extra.is_threadless)
    return NULL;

  word = tp_future_get_word (run->future);
  if (word & (TP_FUTURE_RESULT_MASK | TP_FUTURE_RETURNED | TP_FUTURE_FINISHED))
    return NULL;

  if (!atomic_load (&run->was_called) &&
      (tp_future_word_has_ended (word) || (word & TP_FUTURE_INTERRUPTED) ||
       (trusts_timeout && run->timeout >= 0)))
    return NULL;

  return &run->home;
}

/* A run waits for its predecessor, else for its shared run, else for a run that has a slot. */
static void
run_get_needs (TpFuture *future, TpNeeds *needs)
{
  TpRun *run = get_run (future);
  guint n_before = needs->futures->len;

  g_mutex_lock (&run->extra.watches.lock);
  if (run->predecessor != NULL && !tp_future_is_done (run->predecessor))
    {
      g_ptr_array_add (needs->futures, tp_future_ref (run->predecessor));
      needs->until_finished = FALSE;
    }
  g_mutex_unlock (&run->extra.watches.lock);

  if (needs->futures->len > n_before)
    return;

  if (tp_run_is_follower (run))
    g_ptr_array_add (needs->futures, tp_future_ref (run->shared->future));
  else if (tp_run_awaits_slot (run))
    tp_run_list_slot_users (run, needs);
}

static gboolean
run_is_stale (TpFuture *future)
{
  TpRun *run = get_run (future);

  return g_cancellable_is_cancelled (run->cancellables[0].cancellable) ||
         g_cancellable_is_cancelled (run->cancellables[1].cancellable);
}

/* Ending */

/* The future was cancelled, timed out or rejected. Its work may still be running. */
static void
run_aborted (TpFuture *future)
{
  TpRun *run = get_run (future);

  if (run->is_shared)
    tp_shared_run_note_abort (run);
  else
    tp_run_note_abort (run);

  if (tp_run_is_follower (run))
    tp_follower_note_abort (run);
}

static void
run_set_finished (TpFuture *future)
{
  TpRun *run = get_run (future);

  if (run->period > 0)
    {
      g_mutex_lock (&run->extra.watches.lock);
      run->was_awaited = run->extra.watches.watches.length > 0;
      g_mutex_unlock (&run->extra.watches.lock);
    }

  if (run->group_state != NULL)
    tp_group_set_finished (run);
  else
    tp_future_set_finished (future);

  if (run->extra.is_threadless)
    atomic_fetch_sub (&n_needing_context, 1);
}

void
tp_run_finalize (TpFutureExtra *extra)
{
  TpRun *run = (TpRun *) extra;

  if (run->group_state != NULL)
    {
      tp_group_forget (run);
      tp_group_state_unref (run->group_state);
      if (run->shared != NULL)
        tp_future_unref (run->shared->future);

      g_free (run->progress_text);
    }

  for (guint i = 0; i < G_N_ELEMENTS (run->cancellables); i++)
    if (run->cancellables[i].cancellable != NULL)
      tp_call_out (g_object_unref, run->cancellables[i].cancellable);
  if (extra->is_threadless)
    tp_call_out ((GDestroyNotify) g_main_context_unref, run->home.context_state->context);
  g_free (run->key);
  tp_pool_unref (run->pool);
}

#define RUN_METHODS                                                                                \
  .progress = tp_run_note_progress, .get_needs = run_get_needs, .is_stale = run_is_stale,          \
  .aborted = run_aborted, .set_finished = run_set_finished, .send_home = tp_run_send_home,         \
  .finalize = tp_run_finalize

static const TpFutureClass run_class = { RUN_METHODS };
static const TpFutureClass series_class = { RUN_METHODS, .repeat = run_repeat };

/* Its future has two references: one for the caller, and the one that goes with the job. */
TpRun *
tp_run_new (TpExecutor *executor, TpTask *task, const TpSchedule *schedule, gboolean has_callback)
{
  TpTaskPrivate *priv = tp_task_get_private (task);
  TpTaskOptions *options = &priv->options;
  TpTaskGroup *group = options->group;
  TpFuture *future = tp_executor_new_future (executor, group != NULL ? &group->notifier.home : NULL,
                                             has_callback, run_work, NULL, NULL);
  TpRun *run = tp_future_new_extra (future, schedule->period > 0 ? &series_class : &run_class,
                                    group != NULL ? sizeof (TpRun) : offsetof (TpRun, group));

  future->data = run;
  run->extra.task = task;
  run->extra.name = g_strdup (options->name);
  run->extra.is_threadless = options->is_threadless;
  run->future = future;
  run->pool = tp_pool_ref (tp_executor_get_pool (executor));
  run->home = priv->notifier.home;
  run->timeout = options->timeout;
  run->period = schedule->period;
  run->admit_by = schedule->admit_by != 0 ? schedule->admit_by : TP_NEVER;
  run->is_fixed_rate = schedule->is_fixed_rate;
  run->key = g_strdup (options->key);
  run->works_elsewhere = options->works_elsewhere;
  run->returns_on_cancel = options->return_on_cancel;
  atomic_init (&run->priority, tp_relaxed_load (&options->priority));
  atomic_init (&run->n_uses, 1);

  if (schedule->delay > 0 || schedule->period > 0 || options->timeout >= 0)
    run->timer.future = future;
  if (tp_executor_wants_times (executor))
    tp_future_record_times (future);

  run->is_continuation = schedule->predecessor != NULL;
  if (run->is_continuation)
    run->predecessor = tp_future_ref (schedule->predecessor);

  if (options->is_threadless)
    {
      g_main_context_ref (run->home.context_state->context);
      atomic_fetch_add (&n_needing_context, 1);
    }

  if (group != NULL)
    {
      run->group_state = tp_group_state_ref (group->state);
      run->stage.link.data = run->slot.link.data = run->following.link.data = run;
    }

  return run;
}
