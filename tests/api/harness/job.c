/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "harness.h"

const char *const ways[] = { "execute", "submit", "dispatch", "submit-task", "run-async", NULL };

static void
job_run (gpointer data)
{
  Job *job = data;

  g_assert_cmpint (counter_get (&job->n_released), ==, 0);
  job->ran_on = g_thread_self ();
  counter_add (&job->n_runs);
  if (job->action != NULL)
    job->action (job->action_data);
}

static void
job_work (TpFuture *future, gpointer job)
{
  job_run (job);
  tp_future_return_void (future);
}

static void
job_done (TpFuture *future, gpointer data)
{
  Job *job = data;

  g_assert_true (tp_future_is_done (future));
  g_assert_cmpint (counter_get (&job->n_released), ==, 0);
  tp_future_wait (future, 0, NULL, &job->outcome);
  job->done_on = g_thread_self ();
  counter_add (&job->n_done);
}

static void
job_ready (GObject *executor, GAsyncResult *result, gpointer data)
{
  Job *job = data;

  tp_executor_run_finish (TP_EXECUTOR (executor), result, &job->outcome);
  job->done_on = g_thread_self ();
  counter_add (&job->n_done);
}

static void
job_release (gpointer data)
{
  Job *job = data;

  job->released_on = g_thread_self ();
  counter_add (&job->n_released);
}

void
job_submit (Job *job, TpExecutor *executor, int way)
{
  g_autoptr (TpTask) task =
      way >= WAY_SUBMIT_TASK ? tp_task_new (job_work, job, job_release) : NULL;
  gboolean accepted;

  job->way = way;
  job->was_submitted = TRUE;

  if (way == WAY_RUN_ASYNC)
    {
      tp_executor_run_async (executor, task, NULL, job_ready, job);
      job->future = tp_task_get_future (task);
      return;
    }

  if (way == WAY_SUBMIT)
    job->future = tp_executor_submit (executor, job_work, job, job_release, &job->refusal);
  else if (way == WAY_DISPATCH)
    job->future =
        tp_executor_dispatch (executor, job_work, job_done, job, job_release, &job->refusal);
  else if (way == WAY_SUBMIT_TASK)
    job->future = tp_executor_submit_task (executor, task, &job->refusal);

  if (way == WAY_EXECUTE)
    accepted = tp_executor_execute (executor, job_run, job, job_release, &job->refusal);
  else
    accepted = job->future != NULL;

  g_assert_cmpint (accepted, ==, job->refusal == NULL);
}

gboolean
job_has_callback (Job *job)
{
  return job->way == WAY_RUN_ASYNC || (job->way == WAY_DISPATCH && job->refusal == NULL);
}

void
job_clear (Job *job)
{
  g_assert_cmpint (counter_get (&job->n_runs), <=, 1);
  g_assert_cmpint (counter_get (&job->n_done), ==, job_has_callback (job));
  g_assert_cmpint (counter_get (&job->n_released), ==, job->was_submitted);
  g_assert_true (job->future == NULL || tp_future_is_done (job->future));

  g_clear_pointer (&job->future, tp_future_unref);
  g_clear_error (&job->refusal);
  g_clear_error (&job->outcome);
}

void
assert_job_ran (Job *job)
{
  g_assert_no_error (job->refusal);
  if (job->future != NULL)
    assert_succeeds (job->future);
  counter_wait (&job->n_runs, 1);

  iterate_until (counter_get (&job->n_done) == job_has_callback (job));
  g_assert_no_error (job->outcome);
}

void
assert_job_ended_with (Job *job, GQuark domain, int code)
{
  g_assert_no_error (job->refusal);
  if (job->future != NULL)
    assert_ends_with (job->future, domain, code);
  if (!job_has_callback (job))
    return;

  iterate_until (counter_get (&job->n_done) == 1);
  g_assert_error (job->outcome, domain, code);
}

void
assert_job_refused (Job *job, TpExecutorError code)
{
  iterate_until (counter_get (&job->n_done) == job_has_callback (job));
  g_assert_error ((job->way == WAY_RUN_ASYNC ? job->outcome : job->refusal), TP_EXECUTOR_ERROR,
                  (int) code);
  g_assert_cmpint (counter_get (&job->n_runs), ==, 0);
}

void
assert_job_discarded (Job *job)
{
  assert_job_ended_with (job, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED);
  g_assert_true (job->future == NULL || tp_future_is_cancelled (job->future));
  g_assert_cmpint (counter_get (&job->n_runs), ==, 0);
}
