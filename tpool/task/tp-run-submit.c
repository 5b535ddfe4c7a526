/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Submitting a TpTask. Every way to do that leads to tp_run_submit(). The whole path is in
 * tp-run-private.h. */

#include "tpool/task/tp-run-private.h"

#include "tpool/future/tp-wait-graph-private.h"

/* Hands the job to the pool. The submitter keeps its own reference to the future. Returns FALSE
 * if the run was refused. */
static gboolean
admit (TpRun *run, TpExecutor *executor, const TpSchedule *schedule, GError **error)
{
  gboolean has_key = tp_run_has_group_key (run);
  TpWhenFull when_full = { .overfills = TRUE };
  TpPriority priority = tp_run_get_priority (run);
  TpFuture *future = run->future;
  TpLaneKind kind = TP_LANE_HELD;
  gint64 due = 0;

  if (tp_future_is_done (future) || tp_deadline_has_passed (run->admit_by))
    {
      tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
      return TRUE;
    }

  if (run->extra.name != NULL || run->extra.is_threadless)
    tp_pool_track (future);

  if (schedule->delay > 0 || schedule->period > 0)
    {
      kind = TP_LANE_DELAYED;
      due = tp_deadline_after (schedule->delay);
      tp_run_set_due (run, due);
    }
  else if (!run->is_continuation && tp_run_try_take_slot (run))
    kind = TP_LANE_READY;

  /* A run that replaces a queued one makes its own room, so a full queue does not reject it. */
  if (!tp_executor_admit_future (
          executor, future, TP_LANE (kind, priority),
          schedule->overfills || (has_key && tp_group_would_free_room (run)) ? &when_full : NULL,
          error))
    return FALSE;

  if (has_key)
    tp_group_claim_key (run);

  if (kind == TP_LANE_DELAYED)
    tp_run_arm_delay (run, due);
  else if (kind == TP_LANE_HELD && !run->is_continuation)
    tp_run_request_start (run); /* only a job that is queued can line up for a slot */

  /* Other threads can reach the future through its task, its group or a cancellable before it is
   * queued. Catch up with a cancellation, a new priority or a wait that came too early. */
  tp_future_drop_if_aborted (future);
  if (tp_run_get_priority (run) != priority)
    tp_run_reorder (run, tp_run_get_priority (run), FALSE);
  if (tp_relaxed_load (&run->extra.last_search) != 0)
    tp_watch_list_fire (&tp_wait_graph_watches, TP_GRAPH_EVENT_CHANGE);

  return TRUE;
}

/* Whether @run is to share the work of others with its key, instead of replacing them. */
static gboolean
should_join (TpRun *run)
{
  /* A run that is about to be rejected must not share accepted work. */
  return tp_run_has_group_key (run) && run->period == 0 &&
         tp_relaxed_load (&run->group_state->key_policy) == TP_KEY_POLICY_JOIN &&
         tp_pool_is_running (run->pool);
}

/* Makes @run a follower of the shared run that has its key, or else of a new one. Returns FALSE
 * if the run was refused. */
static gboolean
join (TpRun *run, TpExecutor *executor, const TpSchedule *schedule, GError **error)
{
  g_autoptr (TpFuture) shared_future = NULL;
  TpRun *shared;

  if (tp_group_join (run, NULL))
    return TRUE;

  shared = tp_run_new (executor, run->extra.task, schedule, FALSE);
  shared->is_shared = TRUE;
  shared_future = shared->future;

  if (tp_group_join (run, shared) && run->shared == shared)
    return admit (shared, executor, schedule, error);

  /* Another thread has made a shared run meanwhile, or @run has been cancelled. */
  tp_future_drop (shared_future, TP_TASK_STATE_CANCELLED, NULL);

  return run->shared != NULL || admit (run, executor, schedule, error);
}

/* Has @cancellable, which may be NULL, revoke the run. */
static void
connect_cancellable (TpRun *run, guint index, GCancellable *cancellable)
{
  if (cancellable == NULL)
    return;

  run->cancellables[index].cancellable = g_object_ref (cancellable);
  run->cancellables[index].handler = tp_future_revoke_on_cancel (run->future, cancellable);
}

/* Every submission of a TpTask comes through here. Returns a reference to the future, or NULL if
 * the task is refused, and then the callback of @call is not called. Each of @schedule,
 * @cancellable and @call may be NULL. */
TpFuture *
tp_run_submit (TpExecutor *executor,
               TpTask *task,
               const TpSchedule *schedule,
               GCancellable *cancellable,
               const TpAsyncCall *call,
               GError **error)
{
  TpTaskOptions *options = &tp_task_get_private (task)->options;
  TpSchedule from_options = { options->delay };
  gboolean has_callback = call != NULL && call->callback != NULL;
  TpRun *run =
      tp_run_new (executor, task, schedule != NULL ? schedule : &from_options, has_callback);
  g_autoptr (TpFuture) future = run->future;
  GError *refusal = NULL;
  gboolean is_accepted;

  if (schedule == NULL)
    schedule = &from_options;
  if (!schedule->takes_task)
    g_object_ref (task);
  if (run->group_state != NULL)
    run->group = g_object_ref (options->group);
  if (has_callback)
    {
      run->source_object = g_object_ref (call->source_object);
      run->callback = call->callback;
      run->user_data = call->user_data;
    }

  connect_cancellable (run, 0, options->cancellable);
  connect_cancellable (run, 1, cancellable);
  if (!tp_task_begin_run (task, future, run->pool, &refusal) ||
      (run->group_state != NULL && !tp_group_enter (run, &refusal)))
    {
      tp_future_refuse (future, refusal);
      g_propagate_error (error, refusal);
      return NULL;
    }

  /* A context task cannot run while its context's thread is blocked. tp_home_is_here() records
   * which thread that is, and blocked threads are woken to check whether they now deadlock. */
  if (run->extra.is_threadless)
    {
      tp_home_is_here (&run->home);
      tp_watch_list_fire (&tp_wait_graph_watches, TP_GRAPH_EVENT_CONTEXT);
    }

  is_accepted = should_join (run) ? join (run, executor, schedule, error)
                                  : admit (run, executor, schedule, error);

  return is_accepted ? g_steal_pointer (&future) : NULL;
}

/* The public calls */

/**
 * tp_executor_submit_task:
 * @self: an executor
 * @task: the task
 * @error: why the task was refused
 *
 * Runs a task under its options.
 *
 * Besides the executor's own refusals, this fails with %TP_EXECUTOR_ERROR_BUSY
 * if the task has a live run, and with %G_IO_ERROR_CANCELLED if its group is
 * closed or the caller is a cancelled task of that group.
 *
 * Returns: (transfer full): the future, or %NULL if the task was refused
 */
TpFuture *
tp_executor_submit_task (TpExecutor *self, TpTask *task, GError **error)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), NULL);
  g_return_val_if_fail (TP_IS_TASK (task), NULL);
  g_return_val_if_fail (error == NULL || *error == NULL, NULL);

  return tp_run_submit (self, task, NULL, NULL, NULL, error);
}

/**
 * tp_task_group_submit_task:
 * @self: a group
 * @task: the task
 * @error: why the task was refused
 *
 * Sets the task's group to this one, and submits it to
 * [property@TaskGroup:executor].
 *
 * Returns: (transfer full): the future, or %NULL if the task was refused
 */
TpFuture *
tp_task_group_submit_task (TpTaskGroup *self, TpTask *task, GError **error)
{
  g_return_val_if_fail (TP_IS_TASK_GROUP (self), NULL);
  g_return_val_if_fail (TP_IS_TASK (task), NULL);

  tp_task_set_group (task, self);

  return tp_executor_submit_task (tp_task_group_get_executor (self), task, error);
}

/**
 * tp_executor_run_async:
 * @self: an executor
 * @task: the task
 * @cancellable: (nullable): cancels the task, as its own cancellable does
 * @callback: (scope async) (closure user_data) (nullable): called on the caller's thread-default
 *   main context
 * @user_data: data for @callback
 *
 * Runs a task, and calls back when its work has returned or will never run, or
 * earlier with [property@Task:return-on-cancel].
 *
 * A refusal reaches @callback as an error too. A task that is cancelled before
 * @callback runs is reported as cancelled, even if its work had succeeded.
 */
void
tp_executor_run_async (TpExecutor *self,
                       TpTask *task,
                       GCancellable *cancellable,
                       GAsyncReadyCallback callback,
                       gpointer user_data)
{
  TpAsyncCall call = { self, tp_executor_run_async, callback, user_data };
  g_autoptr (TpFuture) future = NULL;
  GError *error = NULL;

  g_return_if_fail (TP_IS_EXECUTOR (self));
  g_return_if_fail (TP_IS_TASK (task));
  g_return_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable));

  future = tp_run_submit (self, task, NULL, cancellable, &call, &error);
  if (future == NULL)
    tp_async_call_with_error (&call, tp_executor_get_pool (self), error);
}

/**
 * tp_executor_run_finish:
 * @self: an executor
 * @result: what the callback was given
 * @error: why the task did not succeed
 *
 * Gets the outcome of [method@Executor.run_async].
 *
 * Returns: (transfer none) (nullable): the value, which belongs to @result; or
 *   %NULL on error, and if the task has succeeded without one
 */
const GValue *
tp_executor_run_finish (TpExecutor *self, GAsyncResult *result, GError **error)
{
  TpFuture *outcome = tp_async_finish (result, self, tp_executor_run_async, error);

  return outcome != NULL ? tp_future_get_value (outcome) : NULL;
}

static TpFuture *
submit_for_later (TpExecutor *self, TpTask *task, TpSchedule when, GError **error)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), NULL);
  g_return_val_if_fail (TP_IS_TASK (task), NULL);
  g_return_val_if_fail (error == NULL || *error == NULL, NULL);

  when.delay = MAX (when.delay, 0);

  return tp_run_submit (self, task, &when, NULL, NULL, error);
}

/**
 * tp_executor_schedule:
 * @self: an executor
 * @task: the task
 * @delay: in microseconds, in place of [property@Task:delay]
 * @error: why the task was refused
 *
 * Runs a task once, after a delay. No main loop is needed.
 *
 * Returns: (transfer full): the future, or %NULL if the task was refused
 */
TpFuture *
tp_executor_schedule (TpExecutor *self, TpTask *task, GTimeSpan delay, GError **error)
{
  return submit_for_later (self, task, (TpSchedule){ delay }, error);
}

/**
 * tp_executor_schedule_at_fixed_rate:
 * @self: an executor
 * @task: the task
 * @initial_delay: the time to the first start, in microseconds
 * @period: the time from one start to the next, in microseconds; above 0
 * @error: why the task was refused
 *
 * Runs a task again and again. No main loop is needed.
 *
 * The task never overlaps itself: if it is late, the runs that are due follow
 * one another at once. It goes on until it fails, is cancelled, or the executor
 * is shut down, and only then does the future end. The task's timeout applies
 * to each run.
 *
 * Returns: (transfer full): the future of the series, or %NULL if it was refused
 */
TpFuture *
tp_executor_schedule_at_fixed_rate (
    TpExecutor *self, TpTask *task, GTimeSpan initial_delay, GTimeSpan period, GError **error)
{
  g_return_val_if_fail (period > 0, NULL);

  return submit_for_later (self, task, (TpSchedule){ initial_delay, period, TRUE }, error);
}

/**
 * tp_executor_schedule_with_fixed_delay:
 * @self: an executor
 * @task: the task
 * @initial_delay: the time to the first start, in microseconds
 * @delay: the time from the end of one run to the start of the next, in microseconds; above 0
 * @error: why the task was refused
 *
 * Like [method@Executor.schedule_at_fixed_rate], with a fixed pause between runs.
 *
 * Returns: (transfer full): the future of the series, or %NULL if it was refused
 */
TpFuture *
tp_executor_schedule_with_fixed_delay (
    TpExecutor *self, TpTask *task, GTimeSpan initial_delay, GTimeSpan delay, GError **error)
{
  g_return_val_if_fail (delay > 0, NULL);

  return submit_for_later (self, task, (TpSchedule){ initial_delay, delay, FALSE }, error);
}
