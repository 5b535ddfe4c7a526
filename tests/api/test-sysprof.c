/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Sysprof marks. A real recording needs the system's authorisation, so this program is linked with
 * the library's objects, and stands in for Sysprof's collector. */

#include "harness.h"

#include <sysprof-capture.h>

#define N_PERIODIC_RUNS 3

static Fixture *recording;

bool
sysprof_collector_is_active (void)
{
  return recording != NULL;
}

void
sysprof_collector_mark (
    int64_t time, int64_t duration, const char *group, const char *mark, const char *message)
{
  g_assert_cmpstr (group, ==, "tpool");
  g_assert_cmpint (duration, >=, g_str_equal (mark, "running") ? 1000 * SHORT_TIME : 0);
  g_assert_cmpint (time + duration, <=, 1000 * g_get_monotonic_time ());
  g_assert_cmpint (time, >=, 1000 * (g_get_monotonic_time () - PATIENCE));

  note_printf ("%s:%s", mark, message != NULL ? message : "");
}

static void
assert_marks (Fixture *f, const char *expected)
{
  terminate (f);
  recording = NULL;
  assert_notes (expected);
}

static void
slow_work (TpFuture *future, gpointer data)
{
  g_usleep (SHORT_TIME);
  tp_future_return_void (future);
}

static void
periodic_work (TpFuture *future, gpointer n_runs)
{
  counter_add (n_runs);
  if (counter_get (n_runs) == N_PERIODIC_RUNS)
    tp_future_cancel (future, FALSE);
  slow_work (future, NULL);
}

static void
slow_thread_func (GTask *task, gpointer source, gpointer data, GCancellable *cancellable)
{
  g_usleep (SHORT_TIME);
  g_task_return_boolean (task, TRUE);
}

TEST (nothing_is_timed_without_a_recording)
{
  f->future = start (f, new_task (f, slow_work, NULL, NULL));
  assert_succeeds (f->future);
  g_assert_cmpint (tp_future_get_run_time (f->future), ==, -1);
}

TEST (tasks_and_functions_are_marked)
{
  recording = f;
  start (f, new_task (f, slow_work, NULL, "name", "a", NULL));
  keep_future (f, tp_executor_submit (f->executor, slow_work, NULL, NULL, NULL));
  assert_marks (f, "queued:a running:a queued: running:");
}

TEST (gtask_is_marked)
{
  GTask *task = keep (f, g_task_new (NULL, NULL, NULL, NULL));

  recording = f;
  g_task_set_name (task, "a");
  tp_executor_run_gtask (f->executor, task, slow_thread_func);
  assert_marks (f, "queued:a running:a");
}

TEST (each_run_of_a_series_is_marked)
{
  TpTask *task = new_task (f, periodic_work, &f->counter, "name", "a", NULL);

  recording = f;
  assert_cancelled (
      keep_future (f, tp_executor_schedule_with_fixed_delay (f->executor, task, 0, 1, NULL)));
  assert_marks (f, "queued:a running:a queued:a running:a queued:a running:a");
}
