/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Running one job: on a worker's thread, on no thread, or in the caller. */

#include "tpool/executor/tp-worker-private.h"

#include "tpool/executor/tp-executor-private.h"
#include "tpool/future/tp-wait-graph-private.h"

static _Thread_local TpFrame *current_frame;

/* On a worker this is never NULL, even between jobs. */
TpFrame *
tp_frame_get_current (void)
{
  return current_frame;
}

void
tp_frame_set_current (TpFrame *frame)
{
  current_frame = frame;
}

/* The executor, if its class has before_execute or after_execute. The pool keeps it alive while a
 * job runs. */
static inline TpExecutor *
get_hooked_executor (TpPool *pool)
{
  return G_UNLIKELY (pool != NULL && tp_relaxed_load (&pool->has_execute_hooks))
             ? atomic_load (&pool->executor)
             : NULL;
}

/* Whether @job can run with no thread. The execute hooks must be called on a worker's thread, so in
 * a pool that has them, no job can. */
gboolean
tp_job_is_threadless (TpPool *pool, const TpJob *job)
{
  TpFuture *future = tp_job_get_future (job);

  return future != NULL && tp_future_to_job (future).is_threadless &&
         !tp_relaxed_load (&pool->has_execute_hooks);
}

/* Takes the job of a future whose work has returned. @frame and @executor may be NULL. */
static inline void
end_future (TpFuture *future, TpFrame *frame, TpExecutor *executor)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);
  gboolean repeats = extra != NULL && extra->klass->repeat != NULL && tp_future_rewind (future);

  if (!repeats)
    tp_future_finish (future);
  if (executor != NULL)
    tp_executor_after_execute (executor, future);
  if (frame != NULL)
    frame->job.data = NULL;

  if (repeats)
    extra->klass->repeat (future);
  else
    tp_future_conclude (future);
}

/* Records which operation occupies the worker, for the wait-for graph. */
static void
set_threadless_future (TpWorker *worker, TpFuture *future)
{
  tp_pool_lock (worker->pool);
  worker->threadless_future = future;
  tp_pool_unlock_unchanged (worker->pool);

  if (future != NULL)
    tp_watch_list_fire (&tp_wait_graph_watches, TP_GRAPH_EVENT_CONTEXT);
}

/* On a thread */

static gboolean
has_returned (gpointer future)
{
  return tp_future_has (future, TP_FUTURE_RETURNED);
}

/* For a threadless job that a worker with a thread has taken. The thread sleeps until the operation
 * is over, which keeps its per-thread state for later tasks. */
static void
sleep_through_operation (TpWorker *worker, TpFuture *future)
{
  set_threadless_future (worker, future);
  tp_wait_until (&tp_future_peek_extra (future)->watches, TP_FUTURE_EVENT_RETURNED, has_returned,
                 future, TP_NEVER, NULL, NULL);
  set_threadless_future (worker, NULL);
}

/* Without @worker there are no hooks. If the work forks, the rest is left to the parent. */
static inline void
run_in_frame (TpWorker *worker, TpFrame *frame)
{
  TpExecutor *executor = get_hooked_executor (worker != NULL ? worker->pool : NULL);
  TpFuture *future = tp_job_get_future (&frame->job);
  guint fork_stamp = tp_relaxed_load (&tp_fork_generation);
  TpJob job = frame->job;

  tp_race_point ();
  if (future != NULL && G_UNLIKELY (!tp_future_start (future)))
    {
      end_future (future, frame, NULL);
      return;
    }

  if (executor != NULL)
    tp_executor_before_execute (executor, future);

  if (future != NULL)
    future->work (future, future->data);
  else
    job.func (job.data);

  if (tp_fork_happened_since (fork_stamp))
    return;

  if (future != NULL)
    {
      if (G_UNLIKELY (tp_future_to_job (future).is_threadless) && worker != NULL)
        sleep_through_operation (worker, future);
      end_future (future, frame, executor);
      return;
    }

  if (executor != NULL)
    tp_executor_after_execute (executor, NULL);

  frame->job = (TpJob){ 0 };
  if (job.destroy != NULL)
    job.destroy (job.data);
}

void
tp_job_run (TpWorker *worker, const TpJob *job)
{
  worker->frame.job = *job;
  worker->frame.number = 0;
  run_in_frame (worker, &worker->frame);
}

/* For the caller-runs policy. No hook is called, and no counter changes. */
void
tp_job_run_in_caller (const TpJob *job)
{
  TpFrame *frame = g_new (TpFrame, 1); /* see TpWorker.frame */
  guint fork_stamp = tp_relaxed_load (&tp_fork_generation);

  *frame = (TpFrame){ *job, .outer = current_frame };
  current_frame = frame;
  run_in_frame (NULL, frame);
  if (!tp_fork_happened_since (fork_stamp))
    current_frame = frame->outer;
  g_free (frame);
}

/* On no thread */

static void
operation_returned (TpWatch *watch)
{
  TpWorker *worker = TP_CONTAINER_OF (watch, TpWorker, returned);

  set_threadless_future (worker, NULL);
  end_future (tp_job_get_future (&worker->first_job), NULL, NULL);
  tp_worker_add_to_tally (worker, 1);

  if (worker->is_spare)
    tp_spare_end_loan (worker, FALSE);
  else
    tp_worker_replace (worker, TRUE);
  tp_worker_remove (worker);
  tp_worker_unref (worker);
}

/* Takes a new worker, and starts its first job. The worker leaves when that is over. */
void
tp_job_run_threadless (TpWorker *worker)
{
  g_autoptr (TpFuture) future = tp_future_ref (tp_job_get_future (&worker->first_job));
  gboolean starts = tp_future_start (future);

  set_threadless_future (worker, future);
  if (starts)
    future->work (future, future->data);
  else
    tp_future_mark (future, TP_FUTURE_RETURNED);

  /* Only now, so that the job cannot end while its work is still being called. */
  tp_future_watch (future, &worker->returned, TP_FUTURE_EVENT_RETURNED, operation_returned);
}

/* Failing */

/* Ends an accepted job that cannot run, or cannot go on. */
void
tp_job_fail (const TpJob *job, const GError *error)
{
  /* A bare function has no future to read the error from. */
  if (job->func != NULL)
    tp_log_unread_failure (NULL, error);

  tp_job_drop (job, TP_TASK_STATE_FAILED, g_error_copy (error));
}

/* Fails all that was running on a thread that is exiting. */
void
tp_job_abandon_all (TpWorker *worker)
{
  g_autoptr (GError) error = g_error_new (TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED,
                                          "Thread '%s' exited inside the task", worker->name);

  while (current_frame != NULL)
    {
      TpFrame *frame = current_frame;
      TpJob job = frame->job;

      current_frame = frame->outer;
      if (frame != &worker->frame)
        g_free (frame);
      if (job.func != NULL || job.data != NULL)
        tp_job_fail (&job, error);
    }
}
