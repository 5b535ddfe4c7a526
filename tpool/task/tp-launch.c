/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/task/tp-launch-private.h"

static TpLaunchRules no_rules = { .timeout = -1 };

static TpLaunchRules *
make_rules (TpLaunch *launch,
            TpExecutor *executor,
            TpTaskPrivate *task,
            const TpSchedule *schedule,
            TpLimiter *limiter)
{
  gboolean needs_timers = schedule->delay > 0 || schedule->period > 0 || schedule->is_patient ||
                          task->options.timeout >= 0;
  TpLaunchRules *rules;

  if (!needs_timers && limiter == NULL && !task->options.needs_context)
    return &no_rules;

  rules = g_new0 (TpLaunchRules, 1);
  rules->launch = launch;
  rules->schedule = *schedule;
  rules->timeout = task->options.timeout;
  rules->seat.future = rules->timer.future = launch->future;
  rules->seat.priority = launch->priority;

  if (limiter != NULL)
    rules->limiter = tp_limiter_ref (limiter);
  if (needs_timers)
    rules->timers = tp_timers_obtain (executor);
  if (task->options.needs_context)
    tp_home_copy (&rules->needed_home, &task->owner.home);

  return rules;
}

/* The future is not shared yet. It gets a reference to @task, for as long as its run lasts. */
void
tp_launch_init (TpLaunch *launch,
                TpFuture *future,
                TpExecutor *executor,
                TpTask *task,
                const TpSchedule *schedule,
                TpLimiter *limiter)
{
  TpTaskPrivate *priv = tp_task_get_private (task);
  TpFutureExtra *extra = tp_future_peek_extra (future);

  extra->task = g_object_ref (task);
  extra->task_release = g_object_unref;
  extra->name = g_strdup (priv->options.name);
  extra->admit_by = schedule->admit_by;

  launch->future = future;
  launch->pool = tp_pool_ref (tp_executor_get_pool (executor));
  launch->priority = priv->options.priority;
  launch->rules = make_rules (launch, executor, priv, schedule, limiter);

  if (schedule->period > 0)
    tp_future_mark (future, TP_FUTURE_PERIODIC);
  if (priv->options.timeout >= 0)
    tp_future_mark (future, TP_FUTURE_TIME_LIMITED);
  if (priv->options.needs_worker)
    tp_future_mark (future, TP_FUTURE_NEEDS_WORKER);
  if (priv->options.needs_context)
    tp_future_mark (future, TP_FUTURE_NEEDS_CONTEXT);
  if (tp_executor_wants_times (executor))
    tp_future_record_times (future);
}

void
tp_launch_clear (TpLaunch *launch)
{
  TpLaunchRules *rules = launch->rules;

  if (rules != &no_rules)
    {
      tp_home_clear (&rules->needed_home);
      g_clear_pointer (&rules->limiter, tp_limiter_unref);
      g_clear_pointer (&rules->timers, tp_timers_unref);
      g_free (rules);
    }

  tp_pool_unref (launch->pool);
}

/* Queueing. Each admission passes the run on, so the callers keep a reference of their own. */

static guint
choose_lane (TpLaunch *launch)
{
  gboolean is_seated = launch->rules->limiter == NULL ||
                       tp_limiter_try_sit (launch->rules->limiter, &launch->rules->seat);

  return TP_LANE (is_seated ? TP_LANE_READY : TP_LANE_HELD, launch->priority);
}

/* A cancellation that came before the admission found nothing to withdraw. */
static void
queued (TpLaunch *launch, guint lane)
{
  if (TP_LANE_KIND (lane) == TP_LANE_HELD)
    tp_limiter_wait (launch->rules->limiter, &launch->rules->seat);

  tp_future_withdraw (launch->future);
}

static void
arm (TpLaunch *launch, TpTimerKind kind, gint64 due, TpTimerFunc func)
{
  GError *error = NULL;

  if (!tp_timers_arm (launch->rules->timers, &launch->rules->timer, kind, due, func, &error))
    tp_future_stop (launch->future, TP_TASK_STATE_FAILED, error, TRUE);
}

/* No rejection policy applies: the task was accepted, and its submitter has long returned. This
 * does not hold the run, so the future may be ended at any point. */
static gboolean
start_is_due (TpTimer *timer)
{
  TpLaunch *launch = TP_CONTAINER_OF (timer, TpLaunchRules, timer)->launch;
  guint lane = choose_lane (launch);
  TpAdmission admission = tp_pool_unpark (launch->pool, launch->future, lane);

  if (admission == TP_ADMISSION_ACCEPTED)
    queued (launch, lane);
  else if (launch->rules->limiter != NULL)
    tp_limiter_leave (launch->rules->limiter, &launch->rules->seat);

  if (admission == TP_ADMISSION_SATURATED)
    arm (launch, TP_TIMER_START, timer->due, start_is_due);

  return admission != TP_ADMISSION_SATURATED;
}

/* For the holder of the run, before it is parked. */
static void
set_due (TpLaunch *launch, gint64 due)
{
  TpTimes *times = tp_future_peek_extra (launch->future)->times;

  launch->rules->due = due;
  if (times != NULL)
    times->queued_at = due;
}

static void
parked (TpLaunch *launch, gint64 due)
{
  arm (launch, TP_TIMER_START, due, start_is_due);
  tp_future_withdraw (launch->future);
}

/* Returns whether that has passed the run on. */
static gboolean
try_queue (TpLaunch *launch)
{
  TpJob job = tp_future_to_job (launch->future);
  guint lane = choose_lane (launch);
  gboolean accepted = tp_pool_admit (launch->pool, &job, lane, NULL, NULL) == TP_ADMISSION_ACCEPTED;

  if (accepted)
    queued (launch, lane);
  else if (launch->rules->limiter != NULL)
    tp_limiter_leave (launch->rules->limiter, &launch->rules->seat);

  return accepted;
}

/* Takes the run. If this fails, the future has been refused. */
gboolean
tp_launch_start (TpLaunch *launch, TpExecutor *executor, GError **error)
{
  TpFuture *future = launch->future;
  TpSchedule *schedule = &launch->rules->schedule;
  gboolean is_timed = schedule->delay > 0 || schedule->period > 0;
  gint64 admit_by = tp_future_peek_extra (future)->admit_by;
  gint64 due = 0;
  guint lane;

  if (tp_future_is_done (future) || (admit_by != 0 && tp_deadline_has_passed (admit_by)))
    {
      tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
      return TRUE;
    }

  if (tp_future_peek_extra (future)->name != NULL || launch->rules->needed_home.context != NULL)
    tp_pool_track (future);

  if (schedule->is_patient && !is_timed)
    {
      if (try_queue (launch))
        return TRUE;
      tp_future_mark (future, TP_FUTURE_DEFERRED);
    }

  if (is_timed || schedule->is_patient)
    set_due (launch, due = tp_deadline_after (schedule->delay));

  lane = due != 0 ? TP_LANE (TP_LANE_PARKED, launch->priority) : choose_lane (launch);
  if (!tp_executor_admit_future (executor, future, lane, error))
    return FALSE;

  if (due != 0)
    parked (launch, due);
  else
    queued (launch, lane);

  return TRUE;
}

/* Running */

/* The work may return at once, and the pool is not to terminate before all have been told. */
static gboolean
time_is_up (TpTimer *timer)
{
  TpHold hold;

  tp_pool_take_hold (TP_CONTAINER_OF (timer, TpLaunchRules, timer)->launch->pool, &hold);
  tp_future_stop (timer->future, TP_TASK_STATE_CANCELLED,
                  g_error_new_literal (G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "The task timed out"),
                  TRUE);
  tp_pool_release_hold (&hold);

  return TRUE;
}

void
tp_launch_run (TpLaunch *launch)
{
  TpFuture *future = launch->future;
  TpTask *task = tp_future_peek_task (future);

  if (launch->rules->schedule.period > 0 &&
      tp_pool_get_state (launch->pool) != TP_RUN_STATE_RUNNING)
    tp_future_cancel (future, FALSE);

  /* A cancellable tells its tasks one by one, and may not have got to this one. */
  if (tp_future_is_stale (future))
    tp_future_revoke (future);

  if (launch->rules->timeout >= 0)
    arm (launch, TP_TIMER_DEADLINE, tp_deadline_after (launch->rules->timeout), time_is_up);

  if (!tp_future_is_done (future))
    TP_FOR_WORKER (TP_TASK_GET_CLASS (task)->run) (task, future);

  if (launch->rules->timeout >= 0)
    tp_timers_disarm (launch->rules->timers, &launch->rules->timer);
}

/* Takes the run of a periodic future that was rewound. */
void
tp_launch_repeat (TpLaunch *launch)
{
  g_autoptr (TpFuture) future = tp_future_ref (launch->future);
  gint64 since =
      launch->rules->schedule.is_fixed_rate ? launch->rules->due : g_get_monotonic_time ();
  gint64 due = tp_deadline_from (since, launch->rules->schedule.period);
  guint lane = TP_LANE (TP_LANE_PARKED, launch->priority);
  TpJob job = tp_future_to_job (future);

  set_due (launch, due);
  if (launch->rules->limiter != NULL)
    tp_limiter_leave (launch->rules->limiter, &launch->rules->seat);

  /* Only a shutdown, which cancels timers, can refuse this. */
  if (tp_pool_admit (launch->pool, &job, lane, NULL, NULL) == TP_ADMISSION_ACCEPTED)
    parked (launch, due);
  else
    tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
}

/* The future has finished. Any thread may call this, any number of times. */
void
tp_launch_stop (TpLaunch *launch)
{
  if (launch->rules->timers != NULL)
    tp_timers_disarm (launch->rules->timers, &launch->rules->timer);
  if (launch->rules->limiter != NULL)
    tp_limiter_leave (launch->rules->limiter, &launch->rules->seat);
}

/* A run needs its context until it is answered, unless it is stopped before it has started there. */
static gboolean
needs_context (TpLaunch *launch)
{
  guint word = tp_future_get_word (launch->future);

  if (launch->rules->needed_home.context == NULL || (word & TP_FUTURE_RESULT_MASK))
    return FALSE;

  return (word & TP_FUTURE_ENGAGED) ||
         !(tp_future_word_has_ended (word) || (word & TP_FUTURE_INTERRUPTED));
}

gboolean
tp_launch_needs_caller (TpLaunch *launch, TpSearch *search)
{
  return (needs_context (launch) && tp_home_is_here (&launch->rules->needed_home)) ||
         (launch->rules->limiter != NULL &&
          tp_limiter_is_filled_by_caller (launch->rules->limiter, &launch->rules->seat, search));
}
