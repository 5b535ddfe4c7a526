/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The ways to wait for a future: blocking, on a main context, and on the thread that ends it. */

#include "tpool/bindings/tp-gjs-private.h"
#include "tpool/future/tp-future-private.h"
#include "tpool/future/tp-wait-graph-private.h"
#include "tpool/task/tp-run-private.h"

static gboolean
has_ended (gpointer future)
{
  return tp_future_word_has_ended (tp_future_get_word (future));
}

/* Blocks until the future has ended, with whatever outcome. Returns FALSE if the wait fails. */
gboolean
tp_future_await (TpFuture *future, gint64 deadline, GCancellable *cancellable, GError **error)
{
  if (has_ended (future))
    return TRUE;
  if (!tp_wait_may_go_on (deadline, cancellable, error))
    return FALSE;

  /* A task does not spin first, since @future may be unable to start until the task lends its
   * place. */
  return (tp_this_thread.frame == NULL && tp_wait_spin (has_ended, future)) ||
         tp_wait_graph_block (&(TpWait){ future }, deadline, cancellable, error);
}

/**
 * tp_future_wait:
 * @future: a future
 * @timeout: how long to wait, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait
 * @error: why the work did not succeed, or why the wait ended first
 *
 * Blocks until the future has ended. A UI thread should use
 * [method@Future.wait_async] instead.
 *
 * @timeout and @cancellable end only the wait, and leave the task alone.
 * [method@Future.is_done] tells these errors from the task's own.
 *
 * A task may wait for tasks on a pool of any size. During a wait with no limit,
 * its worker's place is lent to a spare thread that runs what it waits for; see
 * [Waiting](threads.html#waiting). Nothing else ever runs on the waiting thread.
 *
 * A wait that could never end fails with %TP_EXECUTOR_ERROR_WOULD_DEADLOCK, and
 * one that needs more than 4096 spare threads of one executor with
 * %TP_EXECUTOR_ERROR_TOO_MANY_WAITS.
 *
 * Returns: whether the work has succeeded
 */
gboolean
tp_future_wait (TpFuture *future, GTimeSpan timeout, GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (future != NULL, FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);
  g_return_val_if_fail (error == NULL || *error == NULL, FALSE);

  /* The usual case, without reading the clock. */
  if (tp_future_word_state (tp_future_get_word (future)) == TP_TASK_STATE_SUCCEEDED)
    return TRUE;

  return tp_future_await (future, tp_deadline_after (timeout), cancellable, error) &&
         tp_future_propagate (future, error);
}

/**
 * tp_future_join:
 * @future: a future
 * @timeout: how long to wait, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait
 * @error: why the wait ended first
 *
 * Blocks until the work has returned, or will never run.
 *
 * [method@Future.wait] returns as soon as the future is cancelled, while its
 * work may still be running. After this call, memory that was lent to the work
 * can be freed. The outcome is not looked at.
 *
 * Returns: whether the work has returned, or will never run
 *
 * Since: 1.1
 */
gboolean
tp_future_join (TpFuture *future, GTimeSpan timeout, GCancellable *cancellable, GError **error)
{
  gint64 deadline = tp_deadline_after (timeout);

  g_return_val_if_fail (future != NULL, FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);
  g_return_val_if_fail (error == NULL || *error == NULL, FALSE);

  return tp_future_has (future, TP_FUTURE_FINISHED) ||
         (tp_wait_may_go_on (deadline, cancellable, error) &&
          tp_wait_graph_block (&(TpWait){ future, .until_finished = TRUE }, deadline, cancellable,
                               error));
}

/**
 * tp_future_wait_async:
 * @future: a future
 * @cancellable: (nullable): ends the wait, and leaves the task alone
 * @callback: (scope async) (closure user_data) (nullable): called on the caller's thread-default
 *   main context, with no source object
 * @user_data: data for @callback
 *
 * Calls back when the future has ended.
 */
void
tp_future_wait_async (TpFuture *future,
                      GCancellable *cancellable,
                      GAsyncReadyCallback callback,
                      gpointer user_data)
{
  TpAsyncCall call = { NULL, tp_future_wait_async, callback, user_data };
  g_autoptr (TpFuture) wait = NULL;
  g_autoptr (TpPool) pool = NULL;

  g_return_if_fail (future != NULL);
  g_return_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable));

  /* A future that was already stale before this call reports its own outcome, as tp_future_wait()
   * would. Only a cancellation during the wait turns the outcome into "cancelled". */
  if (tp_future_is_done (future) && tp_future_is_stale (future))
    {
      wait = tp_future_new_promise ();
      tp_future_return_outcome (wait, future);
    }
  else
    wait = tp_future_combine (TP_COMBINE_ANY, &future, 1);

  pool = tp_future_ref_pool (future);
  if (tp_future_get_run (future) != NULL)
    call.priority = tp_run_get_priority (tp_future_get_run (future));
  tp_async_call_when_ended (&call, wait, pool, cancellable);
}

/**
 * tp_future_wait_finish:
 * @future: a future
 * @result: what the callback was given
 * @error: why the work did not succeed, or that the wait was cancelled
 *
 * Gets the outcome of [method@Future.wait_async].
 *
 * A task that is cancelled during the wait is reported as cancelled, even if its
 * work had ended.
 *
 * Returns: whether the work has succeeded
 */
gboolean
tp_future_wait_finish (TpFuture *future, GAsyncResult *result, GError **error)
{
  g_return_val_if_fail (future != NULL, FALSE);

  return tp_async_finish (result, NULL, tp_future_wait_async, error) != NULL;
}

typedef struct
{
  TpWatch ended;
  TpFuture *future;
  TpPool *pool; /* or NULL */
  TpFutureFunc func;
  gpointer data;
  GDestroyNotify destroy;
} Listener;

static void
call_listener (gpointer data)
{
  g_autofree Listener *listener = data;

  listener->func (listener->future, listener->data);
  if (listener->destroy != NULL)
    listener->destroy (listener->data);
  tp_future_unref (listener->future);
}

static void
listener_ended (TpWatch *watch)
{
  Listener *listener = TP_CONTAINER_OF (watch, Listener, ended);
  g_autoptr (TpPool) pool = listener->pool;

  tp_pool_call_out (pool, call_listener, listener);
}

/**
 * tp_future_when_done:
 * @future: a future
 * @func: (scope notified) (closure user_data) (destroy destroy): called once
 * @user_data: data for @func
 * @destroy: (nullable): releases @user_data, right after @func
 *
 * Calls a function on the thread that ends the future, or inside this call if it
 * has ended. After a timeout, or a cancellation through a
 * [class@Gio.Cancellable], that is a helper thread. No main context is involved,
 * and @func should be brief.
 *
 * JavaScript cannot be called on any thread, and uses [method@Future.wait_async].
 */
void
tp_future_when_done (TpFuture *future,
                     TpFutureFunc func,
                     gpointer user_data,
                     GDestroyNotify destroy)
{
  Listener *listener;

  g_return_if_fail (future != NULL);
  g_return_if_fail (func != NULL);

  TP_GJS_SCREEN (func, user_data, destroy);
  listener = g_new (Listener, 1);
  *listener = (Listener){
    .future = tp_future_ref (future), tp_future_ref_pool (future), func, user_data, destroy
  };
  tp_future_watch (future, &listener->ended, TP_FUTURE_EVENT_ENDED, listener_ended);
}
