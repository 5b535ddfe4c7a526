/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Cancelling a TpTaskGroup, and waiting for it. */

#include "tpool/task/tp-run-private.h"

/* Cancelling */

/* Needs the lock. */
static void
mark_revoked (TpRun *run, gboolean silences)
{
  tp_future_mark (run->future, TP_FUTURE_REVOKED);
  if (run->shared != NULL)
    tp_future_mark (run->shared->future, TP_FUTURE_REVOKED);
  if (silences && run->is_member)
    tp_task_silence (run->extra.task, run->future);
}

/* Cancels the pending runs, and marks the finished ones to be delivered as cancelled. All are
 * marked under the lock first, so that none can start because another has left its slot. */
void
tp_group_cancel (TpGroupState *state, gboolean closes)
{
  g_autoptr (GPtrArray) futures = tp_future_array_new ();
  GList *next;

  tp_group_lock (state);
  state->was_cancelled = TRUE;
  if (closes)
    {
      TpTaskGroup *group = tp_weak_enter (state->weak_group);

      atomic_store (&state->is_closed, TRUE);
      if (group != NULL)
        atomic_store (&group->notifier.is_silenced, TRUE);
      tp_weak_leave (state->weak_group);
    }

  for (GList *link = state->finished.head; link != NULL; link = next)
    {
      TpRun *run = link->data;

      next = link->next;
      mark_revoked (run, closes);
      if (!run->is_member)
        tp_run_link_move (&run->stage, NULL);
    }

  for (GList *link = state->pending.head; link != NULL; link = link->next)
    {
      mark_revoked (link->data, closes);
      g_ptr_array_add (futures, tp_future_ref (((TpRun *) link->data)->future));
    }
  tp_group_unlock (state);

  tp_future_cancel_all (futures);
}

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

/* Waiting */

static gboolean
is_idle (gpointer data)
{
  TpGroupState *state = data;
  gboolean answer;

  tp_group_lock (state);
  answer = state->n_active == 0;
  tp_group_unlock (state);

  return answer;
}

/* Tells the wait-for graph which runs a wait for the group depends on. */
static void
list_pending (gpointer data, TpNeeds *needs)
{
  TpGroupState *state = data;
  guint n_left = needs->n_wanted;
  GList *link;

  needs->until_finished = TRUE;
  tp_waiter_watch (needs->waiter, &state->watches, TP_GROUP_EVENT_CHANGE);

  /* Once none is pending, the runs that still have a slot are those that are being delivered. */
  tp_group_lock (state);
  link = state->pending.head != NULL ? state->pending.head : state->with_slot.head;
  for (; link != NULL && n_left > 0; link = link->next, n_left--)
    g_ptr_array_add (needs->futures, tp_future_ref (((TpRun *) link->data)->future));
  tp_group_unlock (state);
}

/* A future that succeeds when the work of all runs has returned, and their completions are
 * posted. */
static TpFuture *
when_idle (TpGroupState *state)
{
  static const TpCondition condition = { TP_GROUP_EVENT_IDLE, is_idle, list_pending,
                                         (GDestroyNotify) tp_group_state_unref };

  return tp_future_when (&state->watches, &condition, tp_group_state_ref (state));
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
  gboolean succeeded;

  g_return_val_if_fail (TP_IS_TASK_GROUP (self), FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);
  g_return_val_if_fail (error == NULL || *error == NULL, FALSE);

  if (!tp_task_group_get_busy (self))
    return TRUE;

  idle = when_idle (self->state);
  succeeded = tp_future_await (idle, tp_deadline_after (timeout), cancellable, error);
  tp_future_cancel (idle, FALSE);

  return succeeded;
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

  idle = when_idle (self->state);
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
