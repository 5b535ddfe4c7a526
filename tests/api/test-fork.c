/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What a forked child can do with the executors that it inherits. */

#include "harness.h"

#include <sys/wait.h>
#include <unistd.h>

static void
assert_forked (gboolean succeeded, GError **error)
{
  g_assert_false (succeeded);
  g_assert_error (*error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_FORKED);
  g_clear_error (error);
}

static void
never_run (gsize begin, gsize end, gpointer data)
{
  g_assert_not_reached ();
}

static void
use_inherited (TpExecutor *executor, TpFuture *pending)
{
  GError *error = NULL;

  for (int i = 0; i < 5 * N_WAYS; i++)
    {
      g_auto (Job) job = { 0 };

      tp_executor_set_rejection_policy (executor, i / N_WAYS);
      job_submit (&job, executor, i % N_WAYS);
      assert_job_refused (&job, TP_EXECUTOR_ERROR_FORKED);
    }

  assert_forked (tp_executor_parallel_for (executor, 0, 9, 0, never_run, NULL, NULL, &error),
                 &error);
  assert_forked (tp_future_wait (pending, -1, NULL, &error), &error);
  assert_forked (tp_executor_wait_for_room (executor, -1, NULL, &error), &error);
  assert_forked (tp_executor_await_termination (executor, -1, NULL, &error), &error);
  assert_forked (tp_executor_close (executor, -1, NULL, NULL, &error), &error);
}

static void
use_inherited_asynchronously (TpExecutor *executor, TpFuture *pending)
{
  GAsyncResult *results[3] = { NULL };
  GError *error = NULL;

  tp_executor_wait_for_room_async (executor, NULL, store_result, &results[0]);
  tp_executor_close_async (executor, -1, NULL, store_result, &results[1]);
  tp_future_wait_async (pending, NULL, store_result, &results[2]);
  iterate_all ();

  for (guint i = 0; i < G_N_ELEMENTS (results); i++)
    g_assert_nonnull (results[i]);
  assert_forked (tp_executor_wait_for_room_finish (executor, results[0], &error), &error);
  assert_forked (tp_executor_close_finish (executor, results[1], NULL, &error), &error);
  assert_forked (tp_future_wait_finish (pending, results[2], &error), &error);
}

static void
abandon_inherited (TpExecutor *executor, TpFuture *pending)
{
  g_assert_false (tp_executor_prestart_core_thread (executor));
  tp_executor_set_core_pool_size (executor, 4);
  tp_future_cancel (pending, TRUE);
  tp_executor_shutdown (executor);
  g_ptr_array_unref (tp_executor_shutdown_now (executor));
  g_free (tp_executor_dump (executor));
  g_object_unref (executor);
  g_assert_cmpuint (count_threads ("tpool"), ==, 0);
}

static void
use_fresh (TpExecutor *executor, TpFuture *pending)
{
  Counter n_started = { 0 };
  g_autoptr (Pool) pool = g_object_new (TP_TYPE_EXECUTOR, "nice", 19, NULL);
  g_autoptr (TpTask) task = tp_task_new (interruptible_work, &n_started, NULL);
  g_autoptr (TpFuture) future = NULL;

  tp_task_set_timeout (task, MILLISECOND);
  future = submit_task (pool, task);
  assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

/* The parent has a nice worker that is blocked, a queued task and a timer; and another worker that
 * waits for the main context. */
static void
check_in_child (void (*func) (TpExecutor *executor, TpFuture *pending))
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = g_object_new (TP_TYPE_EXECUTOR, "maximum-pool-size", 1, "nice", 19, NULL);
  g_autoptr (TpTask) delayed = tp_task_new (void_work, NULL, NULL);
  g_autoptr (TpFuture) pending = NULL;
  g_autoptr (Pool) stalled = tp_executor_new_single ();
  g_autoptr (TpTask) operation = tp_context_task_new (void_work, NULL, NULL);
  int status;
  pid_t child;

  gate_occupy (&gate, pool, 1);
  pending = submit (pool, void_work, NULL);
  tp_future_unref (tp_executor_schedule (pool, delayed, G_TIME_SPAN_HOUR, NULL));
  tp_future_unref (submit_task (stalled, operation));
  poll_until (tp_task_get_state (operation) == TP_TASK_STATE_RUNNING);
  poll_until (threads_are_asleep ("tpool"));

  child = fork ();
  g_assert_no_errno (child);
  if (child == 0)
    {
      alarm (PATIENCE / G_TIME_SPAN_SECOND);
      func (pool, pending);
      _exit (0);
    }

  g_assert_cmpint (waitpid (child, &status, 0), ==, child);
  g_assert_cmpint (status, ==, 0);
  gate_open (&gate);
  assert_succeeds (pending);
  poll_iterating_until (tp_task_get_state (operation) == TP_TASK_STATE_SUCCEEDED);
}

TEST (a_forked_child_is_refused_at_once) { check_in_child (use_inherited); }

TEST (a_forked_childs_async_calls_fail_too) { check_in_child (use_inherited_asynchronously); }

TEST (a_forked_child_can_drop_what_it_inherited) { check_in_child (abandon_inherited); }

TEST (a_forked_child_can_make_executors_of_its_own)
{
  if (!skip_under_thread_sanitizer ("ThreadSanitizer allows no threads in a forked child"))
    check_in_child (use_fresh);
}
