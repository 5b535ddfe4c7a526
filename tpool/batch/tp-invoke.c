/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* invoke_all and invoke_any: submit several tasks, wait for them, and cancel the rest. */

#include "tpool/task/tp-run-private.h"

static gboolean
are_tasks (TpTask *const *tasks, guint n_tasks)
{
  for (guint i = 0; i < n_tasks; i++)
    if (!TP_IS_TASK (tasks[i]))
      return FALSE;

  return TRUE;
}

static GPtrArray *
list_unended (GPtrArray *futures)
{
  GPtrArray *unended = tp_future_array_new ();

  for (guint i = 0; i < futures->len; i++)
    if (!tp_future_is_done (futures->pdata[i]))
      g_ptr_array_add (unended, tp_future_ref (futures->pdata[i]));

  return unended;
}

static void
cancel_rest (GPtrArray *futures)
{
  g_autoptr (GPtrArray) rest = list_unended (futures);

  tp_future_cancel_all (rest);
}

static GError *
new_timeout_error (void)
{
  return g_error_new_literal (G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "No task has succeeded in time");
}

typedef struct
{
  TpWatch watch;
  GPtrArray *futures;
} Race;

/* Runs on the thread that decides invoke_any. The waiting thread cannot cancel the losers: one of
 * them may be running in the place that it has lent, and that it needs back before it can go on. */
static void
race_ended (TpWatch *watch)
{
  g_autofree Race *race = TP_CONTAINER_OF (watch, Race, watch);

  cancel_rest (race->futures);
  g_ptr_array_unref (race->futures);
}

static TpFuture *
start_race (GPtrArray *futures, gint64 deadline)
{
  g_autoptr (TpFuture) first = tp_future_any ((TpFuture **) futures->pdata, futures->len);
  Race *race = g_new (Race, 1);

  /* A loser's failure is to be expected, and is no reason for a warning. */
  for (guint i = 0; i < futures->len; i++)
    tp_future_mark (futures->pdata[i], TP_FUTURE_READ);

  race->futures = g_ptr_array_ref (futures);
  tp_future_watch (first, &race->watch, TP_FUTURE_EVENT_ENDED, race_ended);

  if (futures->len == 0 || !tp_deadline_has_passed (deadline) ||
      tp_future_get_state (first) == TP_TASK_STATE_SUCCEEDED)
    return g_steal_pointer (&first);

  tp_future_cancel (first, FALSE);

  return tp_future_new_failed (new_timeout_error ());
}

/* Submits the tasks, adds their futures to @futures, and gives a future for the outcome of the
 * call.
 *
 * Under caller-runs or block, submitting takes time, and the outcome may be decided before all
 * tasks are submitted. Once one has succeeded for invoke_any, the others are left out. After the
 * deadline, they are cancelled as they are submitted. */
static TpFuture *
start (TpExecutor *self,
       TpCombineMode mode,
       TpTask *const *tasks,
       guint n_tasks,
       gint64 deadline,
       GCancellable *cancellable,
       GPtrArray *futures)
{
  g_autoptr (GPtrArray) unended = NULL;
  GError *error = NULL;

  for (guint i = 0; i < n_tasks; i++)
    {
      TpSchedule schedule = { tp_task_get_delay (tasks[i]),
                              .admit_by = deadline != TP_NEVER ? deadline : 0 };
      TpFuture *future = NULL;

      if (tp_wait_may_go_on (TP_NEVER, cancellable, &error))
        future = tp_run_submit (self, tasks[i], &schedule, cancellable, NULL, &error);
      if (future == NULL)
        {
          cancel_rest (futures);
          return tp_future_new_failed (error);
        }

      g_ptr_array_add (futures, future);
      if (mode == TP_COMBINE_ANY && tp_future_get_state (future) == TP_TASK_STATE_SUCCEEDED)
        break;
    }

  if (mode == TP_COMBINE_ANY)
    return start_race (futures, deadline);

  /* Of many short tasks most have ended by now, and need no watch. */
  unended = list_unended (futures);

  return tp_future_combine (mode, (TpFuture **) unended->pdata, unended->len);
}

/* Blocking */

/* The first reference that C takes to a binding's object, and the last, may each need the lock of
 * an interpreter. Taken while the tasks run, they would fight the workers for it. */
static GPtrArray *
ref_all (TpTask *const *tasks, guint n_tasks)
{
  GPtrArray *references = g_ptr_array_new_full (n_tasks, g_object_unref);

  for (guint i = 0; i < n_tasks; i++)
    g_ptr_array_add (references, g_object_ref (tasks[i]));

  return references;
}

/* Gives the outcome, if that is a success. Either way, all of @futures have then ended. */
static TpFuture *
invoke (TpExecutor *self,
        TpCombineMode mode,
        TpTask *const *tasks,
        guint n_tasks,
        GTimeSpan timeout,
        GCancellable *cancellable,
        GPtrArray *futures,
        GError **error)
{
  gint64 deadline = tp_deadline_after (timeout);
  g_autoptr (GPtrArray) kept = ref_all (tasks, n_tasks);
  g_autoptr (TpFuture) outcome = start (self, mode, tasks, n_tasks, deadline, cancellable, futures);
  gboolean succeeded = tp_future_await (outcome, deadline, cancellable, error) &&
                       tp_future_propagate (outcome, error);

  tp_future_cancel (outcome, FALSE);
  cancel_rest (futures);

  return succeeded ? g_steal_pointer (&outcome) : NULL;
}

/**
 * tp_executor_invoke_all:
 * @self: an executor
 * @tasks: (array length=n_tasks) (transfer none): the tasks
 * @n_tasks: how many there are
 * @timeout: how long to wait for all, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait, and cancels the tasks
 * @error: why a task was refused, or why the wait failed
 *
 * Runs tasks, and blocks until all have ended or the time is up.
 *
 * As in Java, neither a failed task nor the timeout is an error: the tasks that
 * have not ended in time are cancelled, and each future tells its own outcome.
 * On an error, too, the tasks that were submitted are cancelled.
 *
 * On a worker it waits as [method@Future.wait] does.
 *
 * Returns: (transfer container) (element-type TpFuture): the futures, in the
 *   order of @tasks and all ended; or %NULL on error
 */
GPtrArray *
tp_executor_invoke_all (TpExecutor *self,
                        TpTask *const *tasks,
                        guint n_tasks,
                        GTimeSpan timeout,
                        GCancellable *cancellable,
                        GError **error)
{
  g_autoptr (GPtrArray) futures = tp_future_array_new ();
  g_autoptr (TpFuture) outcome = NULL;
  g_autoptr (GError) failure = NULL;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), NULL);
  g_return_val_if_fail (are_tasks (tasks, n_tasks), NULL);

  outcome =
      invoke (self, TP_COMBINE_ALL_ENDED, tasks, n_tasks, timeout, cancellable, futures, &failure);
  if (outcome != NULL || g_error_matches (failure, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
    return g_cancellable_set_error_if_cancelled (cancellable, error) ? NULL
                                                                     : g_steal_pointer (&futures);

  g_propagate_error (error, g_steal_pointer (&failure));

  return NULL;
}

/**
 * tp_executor_invoke_any:
 * @self: an executor
 * @tasks: (array length=n_tasks) (transfer none): the tasks; at least one
 * @n_tasks: how many there are
 * @timeout: how long to wait, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait, and cancels the tasks
 * @error: the error of the last task to end, if none has succeeded; or why a
 *   task was refused, or why the wait failed
 *
 * Runs tasks, and blocks until one has succeeded. The others are cancelled.
 *
 * On a worker it waits as [method@Future.wait] does.
 *
 * Returns: (transfer full): a future with the result of the first task to
 *   succeed, or %NULL on error
 */
TpFuture *
tp_executor_invoke_any (TpExecutor *self,
                        TpTask *const *tasks,
                        guint n_tasks,
                        GTimeSpan timeout,
                        GCancellable *cancellable,
                        GError **error)
{
  g_autoptr (GPtrArray) futures = tp_future_array_new ();

  g_return_val_if_fail (TP_IS_EXECUTOR (self), NULL);
  g_return_val_if_fail (are_tasks (tasks, n_tasks), NULL);

  return invoke (self, TP_COMBINE_ANY, tasks, n_tasks, timeout, cancellable, futures, error);
}

/* Asynchronous */

static void
all_timed_out (gpointer outcome, gpointer futures)
{
  cancel_rest (futures);
}

static void
any_timed_out (gpointer outcome, gpointer futures)
{
  tp_future_abort (outcome, TP_TASK_STATE_CANCELLED, new_timeout_error (), TRUE);
}

static void
invoke_async (TpAsyncCall *call,
              TpCombineMode mode,
              TpTask *const *tasks,
              guint n_tasks,
              GTimeSpan timeout,
              GCancellable *cancellable)
{
  TpPool *pool = tp_executor_get_pool (call->source_object);
  gint64 deadline = tp_deadline_after (timeout);
  g_autoptr (GPtrArray) futures = tp_future_array_new ();
  g_autoptr (TpFuture) outcome =
      start (call->source_object, mode, tasks, n_tasks, deadline, cancellable, futures);

  call->items = futures;
  tp_async_add_timeout (outcome, deadline, mode == TP_COMBINE_ANY ? any_timed_out : all_timed_out,
                        futures);
  tp_async_call_when_ended (call, outcome, pool, cancellable);
}

/**
 * tp_executor_invoke_all_async:
 * @self: an executor
 * @tasks: (array length=n_tasks) (transfer none): the tasks
 * @n_tasks: how many there are
 * @timeout: how long to wait for all, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait, and cancels the tasks
 * @callback: (scope async) (closure user_data) (nullable): called on the caller's thread-default
 *   main context
 * @user_data: data for @callback
 *
 * Like [method@Executor.invoke_all], without blocking.
 */
void
tp_executor_invoke_all_async (TpExecutor *self,
                              TpTask *const *tasks,
                              guint n_tasks,
                              GTimeSpan timeout,
                              GCancellable *cancellable,
                              GAsyncReadyCallback callback,
                              gpointer user_data)
{
  g_return_if_fail (TP_IS_EXECUTOR (self));
  g_return_if_fail (are_tasks (tasks, n_tasks));

  invoke_async (&(TpAsyncCall){ self, tp_executor_invoke_all_async, callback, user_data },
                TP_COMBINE_ALL_ENDED, tasks, n_tasks, timeout, cancellable);
}

static gpointer
copy_for_delivery (gconstpointer future, gpointer data)
{
  return tp_future_ref_for_delivery ((TpFuture *) future);
}

/**
 * tp_executor_invoke_all_finish:
 * @self: an executor
 * @result: what the callback was given
 * @error: why a task was refused, or that the call was cancelled
 *
 * Gets the outcome of [method@Executor.invoke_all_async].
 *
 * Returns: (transfer container) (element-type TpFuture): the futures, in the
 *   order of the tasks and all ended; or %NULL on error
 */
GPtrArray *
tp_executor_invoke_all_finish (TpExecutor *self, GAsyncResult *result, GError **error)
{
  if (tp_async_finish (result, self, tp_executor_invoke_all_async, error) == NULL)
    return NULL;

  return g_ptr_array_copy (tp_async_get_items (result), copy_for_delivery, NULL);
}

/**
 * tp_executor_invoke_any_async:
 * @self: an executor
 * @tasks: (array length=n_tasks) (transfer none): the tasks; at least one
 * @n_tasks: how many there are
 * @timeout: how long to wait, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait, and cancels the tasks
 * @callback: (scope async) (closure user_data) (nullable): called on the caller's thread-default
 *   main context
 * @user_data: data for @callback
 *
 * Like [method@Executor.invoke_any], without blocking.
 */
void
tp_executor_invoke_any_async (TpExecutor *self,
                              TpTask *const *tasks,
                              guint n_tasks,
                              GTimeSpan timeout,
                              GCancellable *cancellable,
                              GAsyncReadyCallback callback,
                              gpointer user_data)
{
  g_return_if_fail (TP_IS_EXECUTOR (self));
  g_return_if_fail (are_tasks (tasks, n_tasks));

  invoke_async (&(TpAsyncCall){ self, tp_executor_invoke_any_async, callback, user_data },
                TP_COMBINE_ANY, tasks, n_tasks, timeout, cancellable);
}

/**
 * tp_executor_invoke_any_finish:
 * @self: an executor
 * @result: what the callback was given
 * @error: as for [method@Executor.invoke_any]
 *
 * Gets the outcome of [method@Executor.invoke_any_async].
 *
 * Returns: (transfer full): a future with the result of the first task to
 *   succeed, or %NULL on error
 */
TpFuture *
tp_executor_invoke_any_finish (TpExecutor *self, GAsyncResult *result, GError **error)
{
  TpFuture *outcome = tp_async_finish (result, self, tp_executor_invoke_any_async, error);

  return outcome != NULL ? tp_future_ref (outcome) : NULL;
}
