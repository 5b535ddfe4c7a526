/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* tp_executor_run_gtask(). On every path the GTask returns, once. */

#include "harness.h"

#include <pthread.h>

static void
thread_func (GTask *task, gpointer source, gpointer data, GCancellable *cancellable)
{
  Fixture *f = data;

  g_assert_true (source == f->group);
  note (g_task_get_name (task));
  g_task_return_int (task, 7);
}

static void
interruptible_func (GTask *task, gpointer source, gpointer data, GCancellable *cancellable)
{
  Fixture *f = data;
  GError *error = NULL;

  counter_add (&f->counter);
  wait_for_cancellation (cancellable);
  gate_pass (&f->gate);
  g_cancellable_set_error_if_cancelled (cancellable, &error);
  g_task_return_error (task, error);
}

static GTask *
new_gtask (Fixture *f, const char *name, GCancellable *cancellable, GAsyncResult **result)
{
  GTask *task =
      keep (f, g_task_new (f->group, cancellable, result != NULL ? store_result : NULL, result));

  g_task_set_name (task, name);
  g_task_set_task_data (task, f, NULL);

  return task;
}

static void
run (Fixture *f, GTaskThreadFunc func, GCancellable *cancellable)
{
  tp_executor_run_gtask (f->executor, new_gtask (f, "ran", cancellable, &f->result), func);
  g_assert_null (f->result);
}

static void
assert_gtask_succeeds (Fixture *f)
{
  g_assert_cmpint (g_task_propagate_int (G_TASK (next_result (f)), NULL), ==, 7);
}

static void
assert_gtask_fails (Fixture *f, GQuark domain, int code)
{
  g_autoptr (GError) error = NULL;

  g_task_propagate_int (G_TASK (next_result (f)), &error);
  g_assert_error (error, domain, code);
}

TEST_EACH (result_comes_back, variant, callers)
{
  if (variant)
    hold_context (f);
  run (f, thread_func, NULL);
  assert_gtask_succeeds (f);
  assert_notes ("ran");
}

static const char *const non_blocking_policies[] = { "abort", "discard", "discard-oldest",
                                                     "caller-runs", NULL };

TEST_EACH (rejected_task_returns, variant, non_blocking_policies)
{
  set_pool (f, 1, 0);
  tp_executor_set_rejection_policy (f->executor, variant);
  gate_occupy (&f->gate, f->executor, 1);
  run (f, thread_func, f->cancellable);

  if (variant == TP_REJECTION_POLICY_CALLER_RUNS)
    assert_gtask_succeeds (f);
  else
    assert_gtask_fails (f, TP_EXECUTOR_ERROR,
                        variant == TP_REJECTION_POLICY_ABORT ? TP_EXECUTOR_ERROR_SATURATED
                                                             : TP_EXECUTOR_ERROR_DISCARDED);
  assert_notes (variant == TP_REJECTION_POLICY_CALLER_RUNS ? "ran" : "");
}

TEST_EACH (task_returns_after_a_shutdown, variant, policies)
{
  gboolean is_refused =
      variant == TP_REJECTION_POLICY_ABORT || variant == TP_REJECTION_POLICY_BLOCK;

  tp_executor_set_rejection_policy (f->executor, variant);
  tp_executor_shutdown (f->executor);
  run (f, thread_func, NULL);
  assert_gtask_fails (f, TP_EXECUTOR_ERROR,
                      is_refused ? TP_EXECUTOR_ERROR_SHUT_DOWN : TP_EXECUTOR_ERROR_DISCARDED);
}

TEST (blocked_task_runs_when_there_is_room)
{
  set_pool (f, 1, 0);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_BLOCK);
  start (f, new_task (f, interruptible_work, &f->counter, "timeout", 4 * SHORT_TIME, NULL));
  run (f, thread_func, NULL);
  assert_gtask_succeeds (f);
}

TEST (evicted_task_returns)
{
  set_pool (f, 1, 1);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_DISCARD_OLDEST);
  gate_occupy (&f->gate, f->executor, 1);
  run (f, thread_func, NULL);
  start (f, new_echo (f, 0, NULL));
  assert_gtask_fails (f, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED);
}

TEST (drained_task_returns_only_once)
{
  g_autoptr (GPtrArray) tasks = NULL;

  gate_occupy (&f->gate, f->executor, 1);
  run (f, thread_func, NULL);
  tasks = tp_executor_shutdown_now (f->executor);
  assert_gtask_fails (f, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  g_assert_cmpuint (tasks->len, ==, 1);
  assert_succeeds (start_on (f, keep (f, tp_executor_new_single ()), tasks->pdata[0]));
  assert_notes ("");
}

static void
submit_elsewhere (TpExecutor *executor, TpTask *task, TpRejectReason reason, Fixture *f)
{
  assert_succeeds (start_on (f, keep (f, tp_executor_new_single ()), task));
}

TEST (rejected_task_that_a_handler_submits_again_returns_only_once)
{
  g_signal_connect (f->executor, "task-rejected", G_CALLBACK (submit_elsewhere), f);
  tp_executor_shutdown (f->executor);
  run (f, thread_func, NULL);
  assert_gtask_fails (f, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SHUT_DOWN);
  assert_notes ("");
  iterate_all ();
  g_assert_null (f->result);
}

static gboolean
no_thread (const char *name, GThreadFunc func, gpointer func_data, gpointer data, GError **error)
{
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_FAILED, "On purpose");

  return FALSE;
}

TEST (task_returns_if_no_thread_can_start)
{
  tp_executor_set_thread_factory (f->executor, no_thread, NULL, NULL);
  run (f, thread_func, NULL);
  assert_gtask_fails (f, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SPAWN_FAILED);
}

static void
dying_func (GTask *task, gpointer source, gpointer data, GCancellable *cancellable)
{
  pthread_exit (NULL);
}

TEST (task_returns_if_its_thread_dies)
{
  run (f, dying_func, NULL);
  assert_gtask_fails (f, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED);
}

TEST (task_that_is_cancelled_in_the_queue_still_runs)
{
  gate_occupy (&f->gate, f->executor, 1);
  run (f, thread_func, f->cancellable);
  g_cancellable_cancel (f->cancellable);
  iterate_all ();
  g_assert_null (f->result);

  gate_open (&f->gate);
  assert_gtask_fails (f, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  assert_notes ("ran");
}

TEST (task_that_does_not_check_its_cancellable_still_runs)
{
  GTask *task = new_gtask (f, "ran", f->cancellable, &f->result);

  g_task_set_check_cancellable (task, FALSE);
  g_cancellable_cancel (f->cancellable);
  tp_executor_run_gtask (f->executor, task, thread_func);
  assert_gtask_succeeds (f);
}

TEST (running_task_returns_only_through_its_function)
{
  run (f, interruptible_func, f->cancellable);
  counter_wait (&f->counter, 1);
  g_cancellable_cancel (f->cancellable);
  iterate_all ();
  g_assert_null (f->result);

  gate_open (&f->gate);
  assert_gtask_fails (f, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

/* Return-on-cancel */

static gboolean
skip_gios_pool (void)
{
  return skip_under_thread_sanitizer ("it cannot see the locks inside GIO's own pool");
}

static void
stubborn_func (GTask *task, gpointer source, gpointer data, GCancellable *cancellable)
{
  Fixture *f = data;

  counter_add (&f->counter);
  gate_pass (&f->gate);
  note (g_task_set_return_on_cancel (task, FALSE) ? "wanted" : "too-late");
  g_task_return_int (task, 7);
}

static void
run_returning_on_cancel (Fixture *f, GTaskThreadFunc func)
{
  GTask *task = new_gtask (f, "ran", f->cancellable, &f->result);

  g_task_set_return_on_cancel (task, TRUE);
  tp_executor_run_gtask (f->executor, task, func);
}

enum
{
  BEFORE,
  QUEUED,
  RUNNING,
};

static const char *const moments[] = { "before", "queued", "running", NULL };

TEST_EACH (return_on_cancel_answers_at_once_and_the_function_runs_on, moment, moments)
{
  if (skip_gios_pool ())
    return;

  tp_executor_set_paused (f->executor, moment != RUNNING);
  if (moment == BEFORE)
    g_cancellable_cancel (f->cancellable);
  run_returning_on_cancel (f, stubborn_func);
  if (moment == RUNNING)
    counter_wait (&f->counter, 1);

  g_cancellable_cancel (f->cancellable);
  assert_gtask_fails (f, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  tp_executor_set_paused (f->executor, FALSE);
  gate_open (&f->gate);
  terminate (f);
  iterate_all ();
  assert_notes ("too-late");
  g_assert_null (f->result);
}

TEST (return_on_cancel_gives_the_result_of_a_task_that_is_not_cancelled)
{
  if (skip_gios_pool ())
    return;

  gate_open (&f->gate);
  run_returning_on_cancel (f, stubborn_func);
  assert_gtask_succeeds (f);
  assert_notes ("wanted");
}

TEST (return_on_cancel_task_returns_if_its_thread_dies)
{
  if (skip_gios_pool ())
    return;

  run_returning_on_cancel (f, dying_func);
  assert_gtask_fails (f, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED);
}

TEST (return_on_cancel_task_that_is_then_drained_returns_only_once)
{
  if (skip_gios_pool ())
    return;

  tp_executor_set_paused (f->executor, TRUE);
  run_returning_on_cancel (f, stubborn_func);
  g_cancellable_cancel (f->cancellable);
  assert_gtask_fails (f, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  g_ptr_array_unref (tp_executor_shutdown_now (f->executor));
  iterate_all ();
  g_assert_null (f->result);
}

static void
guarded_func (GTask *task, gpointer source, gpointer data, GCancellable *cancellable)
{
  Fixture *f = data;

  if (g_task_set_return_on_cancel (task, FALSE))
    g_task_return_int (task, 7);
  counter_add (&f->counter);
}

TEST (return_on_cancel_racing_with_the_worker_answers_once)
{
  if (skip_gios_pool ())
    return;

  for (int i = 1; i <= 1000; i++)
    {
      g_autoptr (GCancellable) cancellable = g_cancellable_new ();
      GTask *task = new_gtask (f, "ran", cancellable, &f->result);

      g_task_set_return_on_cancel (task, TRUE);
      tp_executor_run_gtask (f->executor, task, guarded_func);
      for (int j = 0; j < i % 20; j++)
        g_thread_yield ();
      g_cancellable_cancel (cancellable);

      assert_gtask_fails (f, G_IO_ERROR, G_IO_ERROR_CANCELLED);
      counter_wait (&f->counter, i);
      iterate_all ();
      g_assert_null (f->result);
    }
}

/* g_task_run_in_thread() looks at the cancellable and then connects to it, and misses a cancellation
 * between the two. For this cancellable, a worker stops there until the gate `in_gap` opens. */
static _Atomic (GCancellable *) slow_to_connect;
static Gate in_gap;

gulong
g_signal_connect_data (gpointer instance,
                       const char *signal,
                       GCallback handler,
                       gpointer data,
                       GClosureNotify destroy,
                       GConnectFlags flags)
{
  GClosure *closure = flags & G_CONNECT_SWAPPED ? g_cclosure_new_swap (handler, data, destroy)
                                                : g_cclosure_new (handler, data, destroy);

  if (instance == slow_to_connect && tp_worker_get_current () != NULL)
    gate_pass (&in_gap);

  return g_signal_connect_closure (instance, signal, closure, (flags & G_CONNECT_AFTER) != 0);
}

TEST (return_on_cancel_answers_at_once_as_a_free_worker_starts_the_function)
{
  if (skip_gios_pool ())
    return;

  slow_to_connect = f->cancellable;
  run_returning_on_cancel (f, stubborn_func);
  poll_until (counter_get (&f->counter) + counter_get (&in_gap.n_entered) > 0);
  slow_to_connect = NULL;

  g_cancellable_cancel (f->cancellable);
  gate_open (&in_gap);
  assert_gtask_fails (f, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  gate_open (&f->gate);
  terminate (f);
  assert_notes ("too-late");
}

/* GIO's pool gains a thread only every tenth of a second, so it would take minutes to get past these. */
TEST (queued_tasks_leave_gios_pool_free)
{
  if (skip_gios_pool ())
    return;

  tp_executor_set_paused (f->executor, TRUE);
  for (int i = 0; i < 1000; i++)
    {
      g_autoptr (GTask) task = g_task_new (NULL, f->cancellable, NULL, NULL);

      g_task_set_return_on_cancel (task, TRUE);
      tp_executor_run_gtask (f->executor, task, dying_func);
    }
  g_cancellable_cancel (f->cancellable);

  g_task_run_in_thread (new_gtask (f, "gio", NULL, &f->result), thread_func);
  poll_iterating_until (f->result != NULL);
  assert_gtask_succeeds (f);
  assert_notes ("gio");
  g_ptr_array_unref (tp_executor_shutdown_now (f->executor));
}

TEST (shutdown_now_leaves_the_callers_cancellable_alone)
{
  run (f, interruptible_func, f->cancellable);
  counter_wait (&f->counter, 1);
  assert_hands_back (f, "");
  g_assert_false (g_cancellable_is_cancelled (f->cancellable));

  g_cancellable_cancel (f->cancellable);
  gate_open (&f->gate);
  assert_gtask_fails (f, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

TEST (priority_and_name_carry_over)
{
  static const struct
  {
    const char *name;
    int priority;
  } tasks[] = {
    { "max", G_MAXINT },
    { "idle", G_PRIORITY_DEFAULT_IDLE },
    { "default", G_PRIORITY_DEFAULT },
    { "above", -1 },
    { "min", G_MININT },
  };
  g_autofree char *dump = NULL;

  gate_occupy (&f->gate, f->executor, 1);
  for (guint i = 0; i < G_N_ELEMENTS (tasks); i++)
    {
      GTask *task = new_gtask (f, tasks[i].name, NULL, NULL);

      g_task_set_priority (task, tasks[i].priority);
      tp_executor_run_gtask (f->executor, task, thread_func);
    }
  dump = tp_executor_dump (f->executor);
  g_assert_nonnull (strstr (dump, "queued     idle\n"));

  gate_open (&f->gate);
  terminate (f);
  assert_notes ("min above default idle max");
}
