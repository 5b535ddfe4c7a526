/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Submitting functions. Tasks, which have more to them, join this path from
 * task/tp-run-submit.c. */

#include "tpool/executor/tp-executor-private.h"

#include "tpool/bindings/tp-gjs-private.h"
#include "tpool/executor/tp-worker-private.h"
#include "tpool/platform/tp-platform-private.h"
#include "tpool/task/tp-run-private.h"

/* Takes @job, whatever comes of it. */
static inline gboolean
admit (TpExecutor *self, const TpJob *job, guint lane, TpWhenFull *when_full, GError **error)
{
  GError *spawn_error = NULL;
  TpAdmission admission =
      tp_pool_admit (tp_executor_get_pool (self), job, lane, when_full, &spawn_error);

  if (G_LIKELY (admission == TP_ADMISSION_ACCEPTED))
    return TRUE;

  return tp_executor_reject (self, job, lane, admission, spawn_error, error);
}

/* Takes the job of @future. If this fails, the future has been refused. */
gboolean
tp_executor_admit_future (
    TpExecutor *self, TpFuture *future, guint lane, TpWhenFull *when_full, GError **error)
{
  TpJob job = tp_future_to_job (future);

  return admit (self, &job, lane, when_full, error);
}

/* Chooses the context on which a future that the calling thread submits is delivered and released,
 * or NULL for whichever thread finishes it. @parent is the mailbox of the task that is submitting,
 * or NULL. */
static TpContextState *
choose_context (gboolean has_callback, TpMailbox *parent, const TpHome *group_home)
{
  GMainContext *context = tp_get_caller_context ();

  if (has_callback || tp_caller_runs_context (context))
    return tp_context_state_get (context);

  /* What a worker adds to a group goes to the group's home, if a main loop is known to be about. */
  if (group_home != NULL && tp_this_thread.worker != NULL &&
      (parent != NULL || (group_home->thread != 0 && tp_home_has_loop (group_home))))
    return group_home->context_state;

  return parent != NULL ? parent->home.context_state : NULL;
}

/* A future for the calling thread to submit. It has two references; see tp_future_new().
 * @group_home is that of its group, or NULL. */
TpFuture *
tp_executor_new_future (TpExecutor *self,
                        const TpHome *group_home,
                        gboolean has_callback,
                        TpFutureFunc work,
                        gpointer data,
                        GDestroyNotify destroy)
{
  static atomic_size_t n_numbered_frames;
  TpExecutorPrivate *priv = tp_executor_get_private (self);
  TpFuture *future = tp_future_new (priv->pool, 0, work, data, destroy);
  TpFrame *frame = tp_this_thread.frame;
  TpFuture *parent = tp_frame_get_future (frame);
  TpContextState *context_state = choose_context (
      has_callback, parent != NULL ? tp_future_get_mailbox (parent) : NULL, group_home);

  if (context_state == priv->mailbox->home.context_state)
    tp_future_set_mailbox (future, tp_mailbox_ref (priv->mailbox));
  else if (context_state != NULL)
    tp_future_set_mailbox (future, tp_mailbox_obtain (context_state, priv->pool));

  if (frame != NULL)
    {
      if (frame->number == 0)
        frame->number = atomic_fetch_add_explicit (&n_numbered_frames, 1, memory_order_relaxed) + 1;
      tp_relaxed_store (&future->submitter, frame->number);
    }

  return future;
}

/* tp_executor_dispatch(), with a choice of what to do if the queue is full. @when_full may be
 * NULL. */
TpFuture *
tp_executor_submit_function (TpExecutor *self,
                             TpFutureFunc work,
                             TpFutureFunc done,
                             gpointer data,
                             GDestroyNotify destroy,
                             TpWhenFull *when_full,
                             GError **error)
{
  TpFuture *future = tp_executor_new_future (self, NULL, done != NULL, work, data, destroy);

  future->callback = done;
  if (G_UNLIKELY (tp_executor_wants_times (self)))
    tp_future_record_times (future);

  if (!tp_executor_admit_future (self, future, TP_LANE_DEFAULT, when_full, error))
    g_clear_pointer (&future, tp_future_unref);

  return future;
}

/**
 * tp_executor_execute: (skip)
 * @self: an executor
 * @func: the work
 * @data: data for @func
 * @destroy: (nullable): releases @data, on the worker or wherever else the task ends
 * @error: why the task was refused
 *
 * Runs a function on a worker. This is the cheapest way to submit: there is no
 * result, and no way to wait or cancel.
 *
 * @data is released exactly once, even if the task is refused.
 *
 * Returns: %FALSE if the task was refused; one that a policy discards was not
 */
gboolean
tp_executor_execute (
    TpExecutor *self, TpExecuteFunc func, gpointer data, GDestroyNotify destroy, GError **error)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);
  g_return_val_if_fail (func != NULL, FALSE);

  return admit (self, &(TpJob){ func, data, { destroy } }, TP_LANE_DEFAULT, NULL, error);
}

/**
 * tp_executor_dispatch: (skip)
 * @self: an executor
 * @work: the work, which runs on a worker
 * @done: (nullable): called on the caller's thread-default main context
 * @user_data: data for both
 * @destroy: (nullable): releases @user_data on that context, after @done
 * @error: why the task was refused
 *
 * Like [method@Executor.submit], with a callback for the outcome.
 *
 * If the task is accepted, @done is called exactly once, when @work has
 * returned or will never run, and never from inside this call.
 *
 * Returns: (transfer full): the future, or %NULL if the task was refused
 */
TpFuture *
tp_executor_dispatch (TpExecutor *self,
                      TpFutureFunc work,
                      TpFutureFunc done,
                      gpointer user_data,
                      GDestroyNotify destroy,
                      GError **error)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), NULL);
  g_return_val_if_fail (work != NULL, NULL);

  return tp_executor_submit_function (self, work, done, user_data, destroy, NULL, error);
}

/**
 * tp_executor_submit:
 * @self: an executor
 * @work: (scope notified) (closure user_data) (destroy destroy): the work, which runs on a worker
 * @user_data: data for @work
 * @destroy: (nullable): releases @user_data
 * @error: why the task was refused
 *
 * Runs a function on a worker, and gives a future for its result.
 *
 * @user_data is released exactly once, even if the task is refused. If the
 * calling thread has acquired its thread-default main context, as in any GTK
 * application, that happens on the context. If the caller is a task, it happens
 * where that task's own data is released. Otherwise it happens on the worker.
 *
 * Returns: (transfer full): the future, or %NULL if the task was refused
 */
TpFuture *
tp_executor_submit (
    TpExecutor *self, TpFutureFunc work, gpointer user_data, GDestroyNotify destroy, GError **error)
{
  TP_GJS_SCREEN (work, user_data, destroy);

  return tp_executor_dispatch (self, work, NULL, user_data, destroy, error);
}

/**
 * tp_executor_remove:
 * @self: an executor
 * @task: a task
 *
 * Takes a task out of the queue if it has not started, and ends its run as
 * cancelled. Unlike [method@Task.cancel], this leaves a running task alone.
 *
 * Returns: whether the task was waiting in this executor
 */
gboolean
tp_executor_remove (TpExecutor *self, TpTask *task)
{
  g_autoptr (TpFuture) future = NULL;
  g_autoptr (TpPool) pool = NULL;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);
  g_return_val_if_fail (TP_IS_TASK (task), FALSE);

  future = tp_task_get_future (task);
  pool = future != NULL ? tp_future_ref_pool (future) : NULL;
  if (pool != tp_executor_get_pool (self))
    return FALSE;

  /* A follower is not in the queue; its shared run is. */
  if (tp_run_is_follower (tp_future_get_run (future)))
    return tp_future_get_state (future) == TP_TASK_STATE_PENDING && tp_future_revoke (future);

  return tp_pool_drop_if_queued (pool, future);
}

/**
 * tp_executor_cancel_queued:
 * @self: an executor
 *
 * Cancels every task that waits in the executor, delayed and held-back ones
 * included. Running work is not interrupted, and new tasks are still taken.
 */
void
tp_executor_cancel_queued (TpExecutor *self)
{
  g_return_if_fail (TP_IS_EXECUTOR (self));

  tp_pool_cancel_queued (tp_executor_get_pool (self));
}
