/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/compose/tp-launch-private.h"

#include "tpool/base/tp-executor-error.h"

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

  launch->future = launch->seat.future = launch->timer.future = future;
  launch->core = tp_core_ref (tp_executor_get_core (executor));
  launch->schedule = *schedule;
  launch->timeout = priv->options.timeout;
  launch->seat.priority = priv->options.priority;

  if (limiter != NULL)
    launch->limiter = tp_limiter_ref (limiter);
  if (schedule->delay > 0 || schedule->period > 0 || launch->timeout >= 0)
    launch->timers = tp_timers_obtain (executor);
  if (schedule->period > 0)
    tp_future_mark (future, TP_FUTURE_PERIODIC);
  if (priv->options.needs_worker)
    tp_future_mark (future, TP_FUTURE_NEEDS_WORKER);
  if (priv->options.needs_context)
    {
      tp_future_mark (future, TP_FUTURE_NEEDS_CONTEXT);
      tp_home_copy (&launch->needed_home, &priv->owner.home);
    }
  if (tp_executor_wants_times (executor))
    tp_future_record_times (future);
}

void
tp_launch_clear (TpLaunch *launch)
{
  tp_home_clear (&launch->needed_home);
  g_clear_pointer (&launch->limiter, tp_limiter_unref);
  g_clear_pointer (&launch->timers, tp_timers_unref);
  tp_core_unref (launch->core);
}

/* Queueing. Each admission passes the run on, so the callers keep a reference of their own. */

static guint
choose_lane (TpLaunch *launch)
{
  gboolean is_seated =
      launch->limiter == NULL || tp_limiter_try_sit (launch->limiter, &launch->seat);

  return TP_LANE (is_seated ? TP_LANE_READY : TP_LANE_HELD, launch->seat.priority);
}

/* A cancellation that came before the admission found nothing to withdraw. */
static void
queued (TpLaunch *launch, guint lane)
{
  if (TP_LANE_KIND (lane) == TP_LANE_HELD)
    tp_limiter_wait (launch->limiter, &launch->seat);

  tp_future_withdraw (launch->future);
}

static void
arm (TpLaunch *launch, TpTimerKind kind, gint64 due, TpTimerFunc func)
{
  GError *error = NULL;

  if (!tp_timers_arm (launch->timers, &launch->timer, kind, due, func, &error))
    tp_future_stop (launch->future, TP_TASK_STATE_FAILED, error, TRUE);
}

static gboolean start_is_due (TpTimer *timer);

static void
parked (TpLaunch *launch, gint64 due)
{
  arm (launch, TP_TIMER_START, due, start_is_due);
  tp_future_withdraw (launch->future);
}

/* For a task that was accepted before: only a shutdown, which cancels timers, can stop this. */
static void
park_again (TpLaunch *launch)
{
  TpJob job = tp_future_to_job (launch->future);
  gint64 due = launch->due;

  if (launch->limiter != NULL)
    tp_limiter_leave (launch->limiter, &launch->seat);

  if (tp_core_admit (launch->core, &job, TP_LANE (TP_LANE_PARKED, launch->seat.priority), NULL,
                     NULL) == TP_ADMISSION_ACCEPTED)
    parked (launch, due);
  else
    tp_future_drop (launch->future, TP_TASK_STATE_CANCELLED, NULL);
}

/* No rejection policy applies: the task was accepted, and its submitter has long returned. */
static gboolean
start_is_due (TpTimer *timer)
{
  TpLaunch *launch = TP_CONTAINER_OF (timer, TpLaunch, timer);
  TpFuture *future = launch->future;
  TpJob job = tp_future_to_job (future);
  TpAdmission admission;
  TpHold hold;
  guint lane;

  if (!tp_core_take (launch->core, future, &hold))
    return TRUE;

  if (tp_future_peek_extra (future)->queued_at != 0)
    tp_future_record_times (future);

  lane = choose_lane (launch);
  admission = tp_core_admit (launch->core, &job, lane, NULL, NULL);

  if (admission == TP_ADMISSION_ACCEPTED)
    queued (launch, lane);
  else if (admission == TP_ADMISSION_SPAWN_FAILED)
    tp_future_drop (future, TP_TASK_STATE_FAILED,
                    g_error_new (TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SPAWN_FAILED,
                                 "Executor '%s' cannot start a worker for a task that is due",
                                 launch->core->name));
  else
    park_again (launch);

  tp_core_release_hold (&hold);

  return admission != TP_ADMISSION_SATURATED;
}

/* Takes the run. If this fails, the future has been refused. */
gboolean
tp_launch_start (TpLaunch *launch, TpExecutor *executor, GError **error)
{
  TpFuture *future = launch->future;
  gboolean is_timed = launch->schedule.delay > 0 || launch->schedule.period > 0;
  gint64 due = is_timed ? tp_deadline_after (launch->schedule.delay) : 0;
  guint lane;

  if (tp_future_is_done (future))
    {
      tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
      return TRUE;
    }

  if (tp_future_peek_extra (future)->name != NULL || launch->needed_home.context != NULL)
    tp_core_track (future);

  launch->due = due;
  lane = is_timed ? TP_LANE (TP_LANE_PARKED, launch->seat.priority) : choose_lane (launch);
  if (!tp_executor_admit_future (executor, future, lane, error))
    return FALSE;

  if (is_timed)
    parked (launch, due);
  else
    queued (launch, lane);

  return TRUE;
}

/* Running */

static gboolean
time_is_up (TpTimer *timer)
{
  tp_future_stop (timer->future, TP_TASK_STATE_CANCELLED,
                  g_error_new_literal (G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "The task timed out"),
                  TRUE);

  return TRUE;
}

void
tp_launch_run (TpLaunch *launch)
{
  TpFuture *future = launch->future;
  TpTask *task = tp_future_peek_task (future);

  if (launch->timeout >= 0)
    arm (launch, TP_TIMER_DEADLINE, tp_deadline_after (launch->timeout), time_is_up);

  if (!tp_future_is_done (future))
    TP_TASK_GET_CLASS (task)->run (task, future);

  if (launch->timeout >= 0)
    tp_timers_disarm (launch->timers, &launch->timer);
}

/* Takes the run of a periodic future that was rewound. */
void
tp_launch_repeat (TpLaunch *launch)
{
  g_autoptr (TpFuture) future = tp_future_ref (launch->future);

  launch->due =
      tp_deadline_from (launch->schedule.is_fixed_rate ? launch->due : g_get_monotonic_time (),
                        launch->schedule.period);
  park_again (launch);
}

/* The future has finished. */
void
tp_launch_stop (TpLaunch *launch)
{
  if (launch->timers != NULL)
    tp_timers_disarm (launch->timers, &launch->timer);
  if (launch->limiter != NULL)
    tp_limiter_leave (launch->limiter, &launch->seat);
}

gboolean
tp_launch_needs_caller (TpLaunch *launch)
{
  return (launch->needed_home.context != NULL && tp_home_is_here (&launch->needed_home)) ||
         (launch->limiter != NULL &&
          tp_limiter_is_filled_by_caller (launch->limiter, &launch->seat));
}
