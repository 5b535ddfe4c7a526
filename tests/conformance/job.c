/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The twin of Job.java. */

#include "conformance.h"

static GMutex lock;
static GCond cond;

Job *
job_new (int id, gboolean is_stubborn)
{
  Job *job = g_new0 (Job, 1);

  job->id = id;
  job->is_stubborn = is_stubborn;
  job->progress = "unstarted";

  return job;
}

/* The executor must have terminated. */
void
job_free (gpointer data)
{
  g_autofree Job *job = data;

  g_clear_pointer (&job->future, tp_future_unref);
  g_clear_object (&job->task);
  g_assert_cmpint (counter_get (&job->n_released), ==, 1);
}

void
job_release (gpointer data)
{
  counter_add (&((Job *) data)->n_released);
}

/* Needs the lock. */
static gboolean
may_leave (Job *job)
{
  return job->ending != ENDING_NONE || (job->was_interrupted && !job->is_stubborn);
}

/* It runs inside the call that interrupts, so no interruption is ever on its way. */
static void
interrupted_cb (GCancellable *cancellable, gpointer data)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  ((Job *) data)->was_interrupted = TRUE;
  g_cond_broadcast (&cond);
}

static Ending
pass_gate (Job *job, GCancellable *cancellable)
{
  gulong handler;
  Ending ending;

  if (tp_worker_get_current () == NULL)
    {
      job->progress = "ran-in-caller";
      return ENDING_RETURN;
    }

  handler = g_cancellable_connect (cancellable, G_CALLBACK (interrupted_cb), job, NULL);

  g_mutex_lock (&lock);
  job->progress = "running";
  while (!may_leave (job))
    g_cond_wait (&cond, &lock);
  job->progress = "left";
  ending = job->ending;
  g_mutex_unlock (&lock);

  g_cancellable_disconnect (cancellable, handler);

  return ending;
}

/* What an exception from execute() does to a thread in Java. */
void
job_execute (gpointer data)
{
  if (pass_gate (data, g_cancellable_get_current ()) == ENDING_THROW)
    g_thread_exit (NULL);
}

void
job_work (TpFuture *future, gpointer data)
{
  Job *job = data;
  Ending ending = pass_gate (job, tp_future_get_cancellable (future));

  if (ending == ENDING_THROW)
    failing_work (future, NULL);
  else
    tp_future_return_int (future, ending == ENDING_RETURN ? job->id : -1);
}

void
job_end (Job *job, Ending ending)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  job->ending = ending;
  g_cond_broadcast (&cond);
}

gboolean
job_is_at_gate (Job *job)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  return g_str_equal (job->progress, "running") && !may_leave (job);
}

static char *
describe_future (TpFuture *future)
{
  const GError *error;

  if (future == NULL)
    return g_strdup ("none");
  if (!tp_future_is_done (future))
    return g_strdup ("open");

  error = tp_future_get_error (future);
  if (error == NULL)
    return g_strdup_value_contents (tp_future_get_value (future));
  if (!tp_future_is_cancelled (future))
    return g_strdup ("failed");
  if (g_error_matches (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED))
    return g_strdup ("discarded");

  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  return g_strdup ("cancelled");
}

void
job_describe (Job *job, GString *text)
{
  g_autofree char *outcome = describe_future (job->future);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  g_string_append_printf (text, " %d:%s,%s%s", job->id, job->progress,
                          job->was_interrupted ? "interrupted," : "", outcome);
}
