/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Back-pressure: waiting until a submission would be accepted. */

#include "tpool/context/tp-async-private.h"
#include "tpool/executor/tp-executor-private.h"
#include "tpool/future/tp-wait-graph-private.h"

static gboolean
is_not_saturated (gpointer pool)
{
  return tp_pool_would_admit (pool) != TP_ADMISSION_SATURATED;
}

static gboolean
check_takes_tasks (TpExecutor *self, GError **error)
{
  if (!tp_executor_is_shutdown (self))
    return TRUE;

  g_propagate_error (error, tp_executor_new_rejection_error (self, TP_ADMISSION_SHUT_DOWN, NULL));

  return FALSE;
}

/**
 * tp_executor_wait_for_room:
 * @self: an executor
 * @timeout: how long to wait, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait
 * @error: why the wait ended first, or %TP_EXECUTOR_ERROR_SHUT_DOWN
 *
 * Blocks until the executor would accept a task.
 *
 * Nothing is reserved, so another producer may take the room first. On the
 * executor's own workers, a wait with no limit that finds no room fails with
 * %TP_EXECUTOR_ERROR_WOULD_DEADLOCK.
 *
 * Returns: whether there was room
 */
gboolean
tp_executor_wait_for_room (TpExecutor *self,
                           GTimeSpan timeout,
                           GCancellable *cancellable,
                           GError **error)
{
  TpPool *pool;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);

  pool = tp_executor_get_pool (self);

  if (timeout < 0 && !is_not_saturated (pool) && tp_pool_needs_caller (pool))
    {
      g_propagate_error (error, tp_executor_new_room_deadlock_error (self));
      return FALSE;
    }

  return tp_wait_graph_block (
             &(TpWait){ .pool = pool, TP_POOL_EVENTS_ANY_ROOM, is_not_saturated, pool },
             tp_deadline_after (timeout), cancellable, error) &&
         check_takes_tasks (self, error);
}

/**
 * tp_executor_wait_for_room_async:
 * @self: an executor
 * @cancellable: (nullable): ends the wait
 * @callback: (scope async) (closure user_data) (nullable): called on the caller's thread-default
 *   main context
 * @user_data: data for @callback
 *
 * Calls back when the executor would accept a task, so that a producer on a
 * main loop can keep a bounded queue full without overflowing it.
 *
 * Nothing is reserved, so another producer may take the room first.
 */
void
tp_executor_wait_for_room_async (TpExecutor *self,
                                 GCancellable *cancellable,
                                 GAsyncReadyCallback callback,
                                 gpointer user_data)
{
  static const TpCondition has_room = { TP_POOL_EVENTS_ANY_ROOM, is_not_saturated,
                                        .destroy = (GDestroyNotify) tp_pool_unref };
  g_autoptr (TpFuture) room = NULL;
  TpPool *pool;

  g_return_if_fail (TP_IS_EXECUTOR (self));
  g_return_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable));

  pool = tp_executor_get_pool (self);
  room = tp_future_when (&pool->watches, &has_room, tp_pool_ref (pool));
  tp_async_call_when_ended (
      &(TpAsyncCall){ self, tp_executor_wait_for_room_async, callback, user_data }, room, pool,
      cancellable);
}

/**
 * tp_executor_wait_for_room_finish:
 * @self: an executor
 * @result: what the callback was given
 * @error: %G_IO_ERROR_CANCELLED or %TP_EXECUTOR_ERROR_SHUT_DOWN
 *
 * Gets the outcome of [method@Executor.wait_for_room_async].
 *
 * Returns: whether there was room
 */
gboolean
tp_executor_wait_for_room_finish (TpExecutor *self, GAsyncResult *result, GError **error)
{
  return tp_async_finish (result, self, tp_executor_wait_for_room_async, error) != NULL &&
         check_takes_tasks (self, error);
}
