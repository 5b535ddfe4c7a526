/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Running the thread function of a GTask. */

#include "tpool/tp-executor.h"

#include "tpool/executor/tp-executor-private.h"
#include "tpool/tp-future.h"

/* The data of the work. It can outlive the future, in a task that wraps it. */
typedef struct
{
  GTask *task;
  GTaskThreadFunc func;
  atomic_bool is_answered; /* by the function or by us; a GTask returns only once */
} Work;

typedef struct
{
  TpFutureExtra extra;
  Work *work;
  gulong handler;
} Run;

static void
work_run (TpFuture *future, gpointer data)
{
  Work *work = data;
  GCancellable *cancellable = g_task_get_cancellable (work->task);

  if (!atomic_exchange (&work->is_answered, TRUE))
    work->func (work->task, g_task_get_source_object (work->task),
                g_task_get_task_data (work->task),
                cancellable != NULL ? cancellable : tp_future_get_cancellable (future));

  tp_future_return_void (future);
}

static void
work_free (gpointer data)
{
  g_autofree Work *work = data;

  g_object_unref (work->task);
}

static void
run_conclude (TpFuture *future)
{
  Run *run = (Run *) tp_future_peek_extra (future);
  GTask *task = run->work->task;
  const GError *error = tp_future_get_error (future);

  g_clear_signal_handler (&run->handler, g_task_get_cancellable (task));

  if (error != NULL && (!atomic_exchange (&run->work->is_answered, TRUE) ||
                        g_error_matches (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED)))
    g_task_return_error (task, g_error_copy (error));

  tp_future_send_home (future);
}

static const TpFutureClass run_class = { .conclude = run_conclude };

static TpPriority
convert_priority (int priority)
{
  if (priority <= G_PRIORITY_HIGH)
    return TP_PRIORITY_HIGHEST;
  if (priority >= G_PRIORITY_LOW)
    return TP_PRIORITY_LOWEST;

  return priority < G_PRIORITY_DEFAULT   ? TP_PRIORITY_HIGH
         : priority > G_PRIORITY_DEFAULT ? TP_PRIORITY_LOW
                                         : TP_PRIORITY_NORMAL;
}

/**
 * tp_executor_run_gtask: (skip)
 * @self: an executor
 * @task: a GIO task
 * @func: its thread function
 *
 * Does what [method@Gio.Task.run_in_thread] does, on this executor.
 *
 * If @func never runs, because the task was rejected,
 * discarded or drained, the task returns the error that says so. A queued task whose
 * cancellable is cancelled leaves the queue at once, unless
 * [method@Gio.Task.set_check_cancellable] has turned that off. Its priority and
 * name carry over.
 *
 * @func gets the task's cancellable or, if there is none, one that
 * [method@Executor.shutdown_now] cancels.
 *
 * GIO gives no other pool a way to hold the callback back. So it is scheduled
 * when @func returns the task's result, which it must do, as the last thing
 * that it does; and [method@Gio.Task.set_return_on_cancel] does not affect
 * running work.
 */
void
tp_executor_run_gtask (TpExecutor *self, GTask *task, GTaskThreadFunc func)
{
  g_autoptr (TpFuture) future = NULL;
  GCancellable *cancellable;
  Work *work;
  Run *run;

  g_return_if_fail (TP_IS_EXECUTOR (self));
  g_return_if_fail (G_IS_TASK (task));
  g_return_if_fail (func != NULL);

  work = g_new0 (Work, 1);
  work->task = g_object_ref (task);
  work->func = func;

  future = tp_executor_new_future (self, 0, work_run, NULL, work, work_free);
  run = tp_future_new_extra (future, &run_class, sizeof *run);
  run->work = work;
  run->extra.name = g_strdup (g_task_get_name (task));
  if (run->extra.name != NULL)
    tp_pool_track (future);

  if (tp_executor_wants_times (self))
    tp_future_record_times (future);

  cancellable = g_task_get_cancellable (task);
  if (cancellable != NULL && g_task_get_check_cancellable (task))
    run->handler = tp_future_follow (future, cancellable);

  tp_executor_admit_future (
      self, future, TP_LANE (TP_LANE_READY, convert_priority (g_task_get_priority (task))), NULL);
  tp_future_withdraw (future);
}
