/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Running one job: on a worker, inside a worker's wait, or in the caller. */

#include "tpool/executor/tp-worker-private.h"

#include "tpool/tp-enums.h"

/* The futures that are running on this thread, linked through `outer`. */
static _Thread_local TpFuture *innermost_future;

TpFuture *
tp_run_get_current (void)
{
  return innermost_future;
}

gboolean
tp_run_is_current (TpFuture *future)
{
  for (TpFuture *running = innermost_future; running != NULL; running = running->outer)
    if (running == future)
      return TRUE;

  return FALSE;
}

/* The owner, if it wants to hear of each task. It is held as long as a worker is busy. */
static inline gpointer
get_hooked_owner (TpPool *pool)
{
  return G_UNLIKELY (pool != NULL && pool->has_execute_hooks) ? atomic_load (&pool->owner) : NULL;
}

/* Without @pool there are no hooks. */
static inline void
run_bare (TpPool *pool, TpJob *job)
{
  gpointer owner = get_hooked_owner (pool);
  GDestroyNotify destroy = job->destroy;

  if (owner != NULL)
    pool->hooks->before_execute (owner, NULL);
  job->func (job->data);
  if (owner != NULL)
    pool->hooks->after_execute (owner, NULL, NULL);

  job->func = NULL;
  if (destroy != NULL)
    destroy (job->data);
}

static inline void
run_future (TpPool *pool, TpFuture *future)
{
  TpFuture **innermost = &innermost_future;
  gpointer owner = get_hooked_owner (pool);
  gboolean repeats;

  tp_race_point ();
  if (G_UNLIKELY (!tp_future_start (future)))
    {
      tp_future_finish (future);
      tp_future_conclude (future);
      return;
    }

  future->outer = *innermost;
  *innermost = future;

  if (owner != NULL)
    pool->hooks->before_execute (owner, future);
  future->work (future, future->data);

  repeats = G_UNLIKELY (tp_future_has (future, TP_FUTURE_PERIODIC)) && tp_future_rewind (future);
  if (!repeats)
    tp_future_finish (future);
  if (owner != NULL)
    pool->hooks->after_execute (owner, future, tp_future_peek_error (future));

  *innermost = future->outer;

  if (repeats)
    tp_future_peek_extra (future)->klass->repeat (future);
  else
    tp_future_conclude (future);
}

void
tp_run_job (TpWorker *worker, const TpJob *job)
{
  if (job->func == NULL)
    run_future (worker->pool, tp_job_get_future (job));
  else
    {
      worker->bare_run.job = *job;
      run_bare (worker->pool, &worker->bare_run.job);
    }
}

static void
run_on_top (TpWorker *worker, TpPool *pool, const TpJob *job)
{
  TpBareRun *run;

  if (job->func == NULL)
    {
      run_future (pool, tp_job_get_future (job));
      return;
    }

  run = g_new (TpBareRun, 1);
  run->job = *job;
  if (worker != NULL)
    {
      run->outer = worker->nested_bare_runs;
      worker->nested_bare_runs = run;
    }

  run_bare (pool, &run->job);

  if (worker != NULL)
    worker->nested_bare_runs = run->outer;
  g_free (run);
}

/* For a worker that is inside a task already. */
void
tp_run_nested_job (TpWorker *worker, const TpJob *job)
{
  run_on_top (worker, worker->pool, job);
  tp_worker_add_to_tally (worker, 2);
  tp_pool_note_change (worker->pool, FALSE);
}

/* No hook or counter sees this. */
void
tp_run_in_caller (const TpJob *job)
{
  run_on_top (tp_worker_get_current (), NULL, job);
}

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
tp_run_abandon_all (TpWorker *worker)
{
  g_autoptr (GError) error = g_error_new (TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED,
                                          "Thread '%s' exited inside the task", worker->name);

  while (innermost_future != NULL)
    {
      TpJob job = tp_future_to_job (innermost_future);

      innermost_future = innermost_future->outer;
      tp_job_fail (&job, error);
    }

  while (worker->nested_bare_runs != NULL)
    {
      g_autofree TpBareRun *run = worker->nested_bare_runs;

      worker->nested_bare_runs = run->outer;
      if (run->job.func != NULL)
        tp_job_fail (&run->job, error);
    }

  if (worker->bare_run.job.func != NULL)
    tp_job_fail (&worker->bare_run.job, error);
}
