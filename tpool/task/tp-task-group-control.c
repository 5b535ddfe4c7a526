/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Cancelling a TpTaskGroup, and waiting for it. */

#include "tpool/task/tp-group-state-private.h"

/**
 * tp_task_group_cancel:
 * @self: a group
 *
 * Cancels and interrupts all the group's tasks, and those that have ended but
 * are not delivered yet. It does not wait, and the group takes new tasks,
 * except from the runs that were cancelled. So a tree of tasks stops growing.
 */
void
tp_task_group_cancel (TpTaskGroup *self)
{
  g_return_if_fail (TP_IS_TASK_GROUP (self));

  tp_group_cancel (self->state, FALSE);
}

/**
 * tp_task_group_close:
 * @self: a group
 *
 * Cancels the group for good, for when what it works for goes away.
 *
 * From now on it refuses tasks with %G_IO_ERROR_CANCELLED, and neither it nor
 * its tasks emit signals. Completion callbacks still come, with
 * %G_IO_ERROR_CANCELLED. It does not wait.
 */
void
tp_task_group_close (TpTaskGroup *self)
{
  g_return_if_fail (TP_IS_TASK_GROUP (self));

  tp_group_cancel (self->state, TRUE);
}

/**
 * tp_task_group_is_closed:
 * @self: a group
 *
 * Tells whether the group was closed, or its owner has gone.
 *
 * Returns: whether it is closed
 */
gboolean
tp_task_group_is_closed (TpTaskGroup *self)
{
  g_return_val_if_fail (TP_IS_TASK_GROUP (self), FALSE);

  return atomic_load (&self->state->is_closed);
}

/**
 * tp_task_group_wait:
 * @self: a group
 * @timeout: how long to wait, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait, and leaves the tasks alone
 * @error: why the wait ended first
 *
 * Blocks until the work of all the group's tasks has returned, that of cancelled
 * ones and of those that they submit included. Their outcomes are not looked at.
 *
 * On a worker it waits as [method@Future.wait] does. A task cannot wait for its
 * own group: that fails with %TP_EXECUTOR_ERROR_WOULD_DEADLOCK.
 *
 * Returns: whether the group is idle
 *
 * Since: 1.1
 */
gboolean
tp_task_group_wait (TpTaskGroup *self, GTimeSpan timeout, GCancellable *cancellable, GError **error)
{
  g_autoptr (TpFuture) idle = NULL;
  gboolean is_idle;

  g_return_val_if_fail (TP_IS_TASK_GROUP (self), FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);
  g_return_val_if_fail (error == NULL || *error == NULL, FALSE);

  if (!tp_task_group_get_busy (self))
    return TRUE;

  idle = tp_group_when_idle (self->state);
  is_idle = tp_future_await (idle, tp_deadline_after (timeout), cancellable, error);
  tp_future_cancel (idle, FALSE);

  return is_idle;
}

/**
 * tp_task_group_wait_async:
 * @self: a group
 * @cancellable: (nullable): ends the wait, and leaves the tasks alone
 * @callback: (scope async) (closure user_data) (nullable): called on the caller's thread-default
 *   main context
 * @user_data: data for @callback
 *
 * Like [method@TaskGroup.wait], without blocking.
 *
 * Since: 1.1
 */
void
tp_task_group_wait_async (TpTaskGroup *self,
                          GCancellable *cancellable,
                          GAsyncReadyCallback callback,
                          gpointer user_data)
{
  /* With the lowest priority, the call comes after the completions of the group's tasks. */
  TpAsyncCall call = { self, tp_task_group_wait_async, callback, user_data,
                       .priority = TP_PRIORITY_LOWEST };
  g_autoptr (TpFuture) idle = NULL;

  g_return_if_fail (TP_IS_TASK_GROUP (self));
  g_return_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable));

  idle = tp_group_when_idle (self->state);
  tp_async_call_when_ended (&call, idle, tp_executor_get_pool (tp_task_group_get_executor (self)),
                            cancellable);
}

/**
 * tp_task_group_wait_finish:
 * @self: a group
 * @result: what the callback was given
 * @error: that the wait was cancelled
 *
 * Gets the outcome of [method@TaskGroup.wait_async].
 *
 * Returns: whether the group was idle
 *
 * Since: 1.1
 */
gboolean
tp_task_group_wait_finish (TpTaskGroup *self, GAsyncResult *result, GError **error)
{
  return tp_async_finish (result, self, tp_task_group_wait_async, error) != NULL;
}
