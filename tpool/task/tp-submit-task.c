/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The ways to submit a TpTask. */

#include "tpool/task/tp-run-private.h"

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
schedule (TpExecutor *self, TpTask *task, TpSchedule when, GError **error)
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
  return schedule (self, task, (TpSchedule){ delay }, error);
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

  return schedule (self, task, (TpSchedule){ initial_delay, period, TRUE }, error);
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

  return schedule (self, task, (TpSchedule){ initial_delay, delay, FALSE }, error);
}
