/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The two-phase stop: shut down, wait, shut down now, wait again. */

#include "tpool/executor/tp-executor-private.h"
#include "tpool/future/tp-future-private.h"
#include "tpool/tp-enums.h"

/* Even after a grace time of 0, interrupted tasks need a moment to return, and threads to leave. */
#define LEAST_SECOND_WAIT G_TIME_SPAN_SECOND

static GTimeSpan
get_second_wait (GTimeSpan grace)
{
  return MAX (grace, LEAST_SECOND_WAIT);
}

static GError *
new_timeout_error (TpExecutor *self)
{
  g_autofree char *description = tp_executor_describe (self);

  return g_error_new (G_IO_ERROR, G_IO_ERROR_TIMED_OUT,
                      "Executor %s has tasks that ignore their interruption", description);
}

static GPtrArray *
new_task_list (void)
{
  return g_ptr_array_new_with_free_func (g_object_unref);
}

/* @unstarted may be NULL for none. */
static void
give_unstarted (GPtrArray **out_unstarted, GPtrArray *unstarted)
{
  if (out_unstarted != NULL)
    *out_unstarted = unstarted != NULL ? g_ptr_array_ref (unstarted) : new_task_list ();
}

static void
stop_now (TpExecutor *self, GPtrArray *unstarted)
{
  g_ptr_array_extend_and_steal (unstarted, tp_executor_shutdown_now (self));
}

/**
 * tp_executor_close:
 * @self: an executor
 * @grace: how long the accepted tasks may take to finish, in microseconds, or -1 for no limit
 * @cancellable: (nullable): skips to [method@Executor.shutdown_now], and ends the wait
 * @out_unstarted: (out) (optional) (transfer container) (element-type TpTask): the tasks that
 *   never started, with the one-shot timers that were cancelled; it is set even on an error
 * @error: why the executor has not terminated
 *
 * Stops the executor in two phases, and blocks until it has terminated.
 *
 * It calls [method@Executor.shutdown], and waits for @grace. If that is not
 * enough, it calls [method@Executor.shutdown_now] and waits as long again, but
 * at least a second. If that is not enough either, it fails with
 * %G_IO_ERROR_TIMED_OUT.
 *
 * It delivers what is pending, as [method@Executor.await_termination] does.
 *
 * Returns: whether the executor has terminated
 */
gboolean
tp_executor_close (TpExecutor *self,
                   GTimeSpan grace,
                   GCancellable *cancellable,
                   GPtrArray **out_unstarted,
                   GError **error)
{
  g_autoptr (GPtrArray) unstarted = new_task_list ();
  GError *failure = NULL;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);

  if (tp_executor_check_stoppable (self, &failure))
    {
      tp_executor_begin_shutdown (self, out_unstarted != NULL ? unstarted : NULL);
      tp_executor_await_termination (self, grace, cancellable, &failure);
    }

  if (g_error_matches (failure, G_IO_ERROR, G_IO_ERROR_TIMED_OUT) ||
      g_error_matches (failure, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    {
      g_clear_error (&failure);
      stop_now (self, unstarted);
      tp_executor_await_termination (self, get_second_wait (grace), cancellable, &failure);
    }

  if (g_error_matches (failure, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
    {
      g_error_free (failure);
      failure = new_timeout_error (self);
    }

  give_unstarted (out_unstarted, unstarted);
  if (failure == NULL)
    return TRUE;

  g_propagate_error (error, failure);

  return FALSE;
}

/* One tp_executor_close_async(). Only the context on which that was called uses it. */
typedef struct
{
  TpAsyncCall call; /* its items are the unstarted tasks */
  GTimeSpan grace;
} Closing;

static void
second_wait_over (gpointer termination, gpointer data)
{
  Closing *closing = data;

  tp_future_take_error (termination, new_timeout_error (closing->call.source_object));
}

static void
grace_over (gpointer termination, gpointer data)
{
  Closing *closing = data;

  stop_now (closing->call.source_object, closing->call.items);
  tp_async_add_timeout (termination, tp_deadline_after (get_second_wait (closing->grace)),
                        second_wait_over, closing);
}

static void
termination_cb (GObject *executor, GAsyncResult *result, gpointer data)
{
  g_autofree Closing *closing = data;
  g_autoptr (TpFuture) outcome = tp_future_new_promise ();
  GError *error = NULL;

  if (tp_async_finish (result, executor, termination_cb, &error) != NULL)
    tp_future_return_void (outcome);
  else
    tp_future_take_error (outcome, error);

  if (tp_future_is_cancelled (outcome))
    stop_now (TP_EXECUTOR (executor), closing->call.items);

  tp_async_call_now (&closing->call, outcome);
  g_clear_pointer (&closing->call.items, g_ptr_array_unref);
}

/**
 * tp_executor_close_async:
 * @self: an executor
 * @grace: how long the accepted tasks may take to finish, in microseconds, or -1 for no limit
 * @cancellable: (nullable): skips to [method@Executor.shutdown_now], and ends the wait
 * @callback: (scope async) (closure user_data) (nullable): called on the caller's thread-default
 *   main context, after [signal@Executor::terminated] if that is the owner context
 * @user_data: data for @callback
 *
 * Like [method@Executor.close], without blocking.
 */
void
tp_executor_close_async (TpExecutor *self,
                         GTimeSpan grace,
                         GCancellable *cancellable,
                         GAsyncReadyCallback callback,
                         gpointer user_data)
{
  static const TpCondition has_terminated = { TP_POOL_EVENT_TERMINATED, tp_pool_has_terminated,
                                              .destroy = (GDestroyNotify) tp_pool_unref };
  TpAsyncCall call = { self, tp_executor_close_async, callback, user_data };
  g_autoptr (TpFuture) termination = NULL;
  GError *error = NULL;
  Closing *closing;
  TpPool *pool;

  g_return_if_fail (TP_IS_EXECUTOR (self));
  g_return_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable));

  pool = tp_executor_get_pool (self);
  if (!tp_executor_check_stoppable (self, &error))
    {
      tp_async_call_with_error (&call, pool, error);
      return;
    }

  closing = g_new (Closing, 1);
  *closing = (Closing){ call, grace };

  closing->call.items = new_task_list ();
  tp_executor_begin_shutdown (self, closing->call.items);
  termination = tp_future_when (&pool->watches, &has_terminated, tp_pool_ref (pool));
  tp_async_add_timeout (termination, tp_deadline_after (grace), grace_over, closing);
  tp_async_call_when_ended (&(TpAsyncCall){ self, termination_cb, termination_cb, closing,
                                            .priority = TP_PRIORITY_LOWEST },
                            termination, pool, cancellable);
}

/**
 * tp_executor_close_finish:
 * @self: an executor
 * @result: what the callback was given
 * @out_unstarted: (out) (optional) (transfer container) (element-type TpTask): the tasks that
 *   never started, with the one-shot timers that were cancelled; it is set even on an error
 * @error: why the executor has not terminated
 *
 * Gets the outcome of [method@Executor.close_async].
 *
 * Returns: whether the executor has terminated
 */
gboolean
tp_executor_close_finish (TpExecutor *self,
                          GAsyncResult *result,
                          GPtrArray **out_unstarted,
                          GError **error)
{
  give_unstarted (out_unstarted, tp_async_get_items (result));

  return tp_async_finish (result, self, tp_executor_close_async, error) != NULL;
}
