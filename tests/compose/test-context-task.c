/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpContextTask: an asynchronous operation in a pool's slot. */

#include "fixture.h"

/* Leaves the operation's future in the fixture, for the test to answer. */
static void
begin_operation (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  g_assert_true (g_main_context_is_owner (NULL));
  g_assert_null (f->future);
  f->future = tp_future_ref (future);
  counter_add (&f->counter);
}

static TpTask *
new_operation (Fixture *f)
{
  return keep (f, tp_context_task_new (begin_operation, f, NULL));
}

static TpFuture *
start_and_begin (Fixture *f, TpTask *task)
{
  TpFuture *future = start (f, task);

  iterate_until_set (&f->future);

  return future;
}

static void
answer (Fixture *f, int value)
{
  g_autoptr (TpFuture) future = NULL;

  iterate_until_set (&f->future);
  future = g_steal_pointer (&f->future);
  tp_future_return_int (future, value);
}

static void
iterate_until_done (Fixture *f, TpFuture *future)
{
  tp_future_wait_async (future, NULL, store_result, &f->result);
  next_result (f);
}

static void
wait_until_running (TpFuture *future)
{
  poll_until (tp_future_get_state (future) == TP_TASK_STATE_RUNNING);
}

static void
test_function_may_be_a_closure (Fixture *f)
{
  GClosure *closure = g_cclosure_new (G_CALLBACK (begin_operation), f, NULL);

  run_and_trace (f, keep (f, tp_context_task_new_with_closure (closure)), NULL, "done");
  answer (f, 1);
  iterate_until_trace (f, "done=1");
}

static void
test_result_may_come_later (Fixture *f)
{
  run_and_trace (f, new_operation (f), NULL, "done");
  g_assert_null (f->future);
  iterate_until_set (&f->future);
  iterate_all ();
  assert_trace (f, "");
  g_assert_cmpuint (tp_executor_get_active_count (f->executor), ==, 1);

  answer (f, 1);
  iterate_until_trace (f, "done=1");
}

static void
test_result_or_error_may_come_at_once (Fixture *f)
{
  run_and_trace (f, keep (f, tp_context_task_new (echo_work, GINT_TO_POINTER (1), NULL)), NULL,
                 "a");
  run_and_trace (f, keep (f, tp_context_task_new (failing_work, NULL, NULL)), NULL, "b");
  iterate_until_trace (f, "a=1 b=failed");
}

static gpointer
answer_from_thread (gpointer future)
{
  tp_future_return_int (future, 1);
  tp_future_unref (future);

  return NULL;
}

static void
test_result_may_come_from_another_thread (Fixture *f)
{
  run_and_trace (f, new_operation (f), NULL, "done");
  iterate_until_set (&f->future);
  g_thread_join (g_thread_new ("answer", answer_from_thread, g_steal_pointer (&f->future)));
  iterate_until_trace (f, "done=1");
}

static const char *const limits[] = { "pool", "group", NULL };

static void
test_operations_take_turns_by_priority (Fixture *f)
{
  TpTask *tasks[] = { new_operation (f), new_operation (f), new_operation (f) };

  set_pool (f, f->variant == 0 ? 1 : 3, -1);
  tp_task_group_set_max_concurrency (f->group, f->variant);
  for (int i = 0; i < 3; i++)
    tp_task_set_group (tasks[i], f->group);
  tp_task_set_priority (tasks[2], TP_PRIORITY_HIGH);
  run_and_trace (f, tasks[0], NULL, "first");
  run_and_trace (f, tasks[1], NULL, "normal");
  run_and_trace (f, tasks[2], NULL, "high");

  answer (f, 1);
  iterate_until_trace (f, "first=1");
  answer (f, 2);
  iterate_until_trace (f, "first=1 high=2");
  answer (f, 3);
  iterate_until_trace (f, "first=1 high=2 normal=3");
}

static void
test_progress_reaches_the_task_and_its_group (Fixture *f)
{
  TpTask *task = new_operation (f);

  tp_task_set_group (task, f->group);
  start_and_begin (f, task);
  tp_future_report_progress (f->future, 0.5, "half");
  g_assert_cmpstr (tp_task_get_progress_text (task), ==, "half");
  g_assert_cmpfloat (tp_task_group_get_progress (f->group), ==, 0.5);

  answer (f, 1);
  iterate_until_done (f, keep_future (f, tp_task_get_future (task)));
}

static void
test_dropped_future_fails_the_task_and_frees_the_slot (Fixture *f)
{
  TpFuture *future = start_and_begin (f, new_operation (f));

  g_clear_pointer (&f->future, tp_future_unref);
  iterate_until_done (f, future);
  assert_ends_with (future, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_NO_RESULT);
  settle (f);
}

static void
test_unread_failure_is_logged_once (Fixture *f)
{
  TpTask *task = keep (f, tp_context_task_new (failing_work, NULL, NULL));

  tp_task_set_name (task, "download");
  iterate_until_done (f, start (f, task));
  expect_unread_failure ("download");
}

static gpointer
cancel_from_thread (gpointer task)
{
  tp_task_cancel (task);

  return NULL;
}

enum
{
  BY_THREAD,
  BY_SHUTDOWN_NOW
};

static const char *const interruptions[] = { "cancelled-on-a-thread", "shutdown-now", NULL };

static void
test_cancellable_fires_only_on_the_context (Fixture *f)
{
  TpTask *task = new_operation (f);

  run_and_trace (f, task, NULL, "done");
  iterate_until_set (&f->future);
  trace_signal (f, tp_future_get_cancellable (f->future), "cancelled");
  if (f->variant == BY_THREAD)
    g_thread_join (g_thread_new ("canceller", cancel_from_thread, task));
  else
    assert_hands_back (f, "");
  assert_trace (f, "");
  iterate_until_trace (f, "cancelled");

  /* The slot is held until the operation answers. */
  g_assert_cmpuint (tp_executor_get_active_count (f->executor), ==, 1);
  answer (f, 1);
  iterate_until_trace (f,
                       f->variant == BY_THREAD ? "cancelled done=cancelled" : "cancelled done=1");
}

static void
give_up (GCancellable *cancellable, TpFuture *future)
{
  g_assert_true (g_main_context_is_owner (NULL));
  tp_future_take_error (future, g_error_new_literal (G_IO_ERROR, G_IO_ERROR_CANCELLED, "Gave up"));
}

static void
begin_endless_operation (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  g_cancellable_connect (tp_future_get_cancellable (future), G_CALLBACK (give_up),
                         keep_future (f, tp_future_ref (future)), NULL);
  trace (f, "begun");
}

static void
test_timeout_interrupts_the_operation (Fixture *f)
{
  TpTask *task = keep (f, tp_context_task_new (begin_endless_operation, f, NULL));
  g_autoptr (GError) error = NULL;

  tp_task_set_timeout (task, 4 * SHORT_TIME);
  tp_executor_run_async (f->executor, task, NULL, store_result, &f->result);
  g_assert_null (tp_executor_run_finish (f->executor, next_result (f), &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

static void
test_task_that_is_cancelled_before_its_call_is_never_called (Fixture *f)
{
  TpFuture *future = start (f, new_operation (f));

  wait_until_running (future);
  tp_future_cancel (future, TRUE);
  settle (f);
  iterate_all ();
  g_assert_cmpint (counter_get (&f->counter), ==, 0);
}

static void
test_series_calls_the_function_for_each_run (Fixture *f)
{
  TpFuture *future = keep_future (
      f, tp_executor_schedule_with_fixed_delay (
             f->executor, keep (f, tp_context_task_new (counting_work, &f->counter, NULL)), 0, 1,
             NULL));

  iterate_until (counter_get (&f->counter) >= 3);
  tp_future_cancel (future, TRUE);
  settle (f);
}

static void
test_caller_runs_counts_as_abort (Fixture *f)
{
  set_pool (f, 1, 0);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_CALLER_RUNS);
  gate_occupy (&f->gate, f->executor, 1);
  assert_refused (f, new_operation (f), TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SATURATED);
  iterate_all ();
  g_assert_cmpint (counter_get (&f->counter), ==, 0);
}

static void
continue_with_nothing (TpFuture *future, TpFuture *previous, gpointer data)
{
  tp_future_return_void (future);
}

static void
test_blocking_the_context_on_the_task_fails (Fixture *f)
{
  TpFuture *future = start (f, new_operation (f));
  TpFuture *continuation = keep_future (
      f, tp_future_chain_with (future, f->executor, continue_with_nothing, NULL, NULL, NULL));
  TpTask *other = new_operation (f);
  g_autoptr (GError) all_error = NULL;
  g_autoptr (GError) any_error = NULL;
  g_autoptr (GError) termination_error = NULL;

  assert_wait_would_deadlock (future);
  assert_wait_would_deadlock (continuation);
  g_assert_null (tp_executor_invoke_all (f->executor, &other, 1, -1, NULL, &all_error));
  g_assert_error (all_error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
  g_assert_null (tp_executor_invoke_any (f->executor, &other, 1, -1, NULL, &any_error));
  g_assert_error (any_error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
  tp_executor_shutdown (f->executor);
  g_assert_false (tp_executor_await_termination (f->executor, -1, NULL, &termination_error));
  g_assert_error (termination_error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);

  answer (f, 1);
  iterate_until_done (f, continuation);
}

static void
test_blocking_the_context_on_a_task_behind_it_fails (Fixture *f)
{
  TpTask *other = new_echo (f, 3, NULL);
  g_autoptr (GError) error = NULL;
  TpFuture *behind;

  start (f, new_operation (f));
  behind = start (f, new_echo (f, 2, NULL));

  assert_wait_would_deadlock (behind);
  assert_wait_would_deadlock (start (f, new_echo (f, 4, "delay", SHORT_TIME, NULL)));
  g_assert_null (tp_executor_invoke_all (f->executor, &other, 1, -1, NULL, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);

  answer (f, 1);
  assert_returns (behind, 2);
}

static gboolean
main_thread_is_asleep (void)
{
  g_autofree char *status = NULL;

  g_assert_true (g_file_get_contents ("/proc/self/status", &status, NULL, NULL));

  return strstr (status, "State:\tS") != NULL;
}

static void
return_when_main_thread_waits (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  counter_wait (&f->counter, 1);
  poll_until (main_thread_is_asleep ());
  tp_future_return_void (future);
}

static void
test_wait_fails_when_the_last_worker_comes_to_need_the_context (Fixture *f)
{
  TpFuture *behind;

  start (f, new_task (f, return_when_main_thread_waits, f, NULL));
  start (f, new_operation (f));
  behind = start (f, new_echo (f, 2, NULL));

  counter_add (&f->counter);
  assert_wait_would_deadlock (behind);

  answer (f, 1);
  assert_returns (behind, 2);
}

static void
overtake_when_main_thread_waits (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  return_when_main_thread_waits (future, f);
  start (f, f->task);
}

static void
test_wait_fails_when_an_operation_overtakes_its_task (Fixture *f)
{
  TpFuture *behind;

  f->task = new_operation (f);
  tp_task_set_priority (f->task, TP_PRIORITY_HIGH);
  start (f, new_task (f, overtake_when_main_thread_waits, f, NULL));
  behind = start (f, new_echo (f, 2, NULL));

  counter_add (&f->counter);
  assert_wait_would_deadlock (behind);

  answer (f, 1);
  assert_returns (behind, 2);
}

static void
test_task_behind_one_that_will_time_out_can_be_waited_for (Fixture *f)
{
  TpTask *operation = new_operation (f);

  tp_task_set_timeout (operation, SHORT_TIME);
  start (f, operation);
  assert_returns (start (f, new_echo (f, 2, NULL)), 2);
}

static void
test_task_behind_it_can_be_waited_for_while_a_worker_is_free (Fixture *f)
{
  set_pool (f, 2, -1);
  start_and_begin (f, new_operation (f));

  for (int i = 0; i < 100; i++)
    assert_returns (start (f, new_echo (f, i, NULL)), i);

  answer (f, 1);
}

static void
test_blocking_the_context_for_room_fails (Fixture *f)
{
  TpFuture *future;
  g_autoptr (GError) error = NULL;

  set_pool (f, 1, 0);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_BLOCK);
  future = start (f, new_operation (f));
  assert_refused (f, new_echo (f, 1, NULL), TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
  g_assert_false (tp_executor_wait_for_room (f->executor, -1, NULL, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);

  answer (f, 1);
  iterate_until_done (f, future);
}

static void
wait_for_operation (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  g_assert_true (tp_future_wait (start (f, f->task), -1, NULL, NULL));
  tp_future_return_void (future);
}

static void
test_only_worker_can_wait_for_an_operation (Fixture *f)
{
  f->task = new_operation (f);
  run_and_trace (f, new_task (f, wait_for_operation, f, NULL), NULL, "done");
  answer (f, 1);
  iterate_until_trace (f, "done=ok");
}

static void
test_shutdown_now_needs_no_context_that_is_never_iterated (Fixture *f)
{
  g_autoptr (GMainContext) context = g_main_context_new ();
  g_autoptr (GPtrArray) tasks = NULL;
  TpFuture *future;

  g_main_context_push_thread_default (context);
  f->task = new_operation (f);
  g_main_context_pop_thread_default (context);
  future = start (f, f->task);
  wait_until_running (future);

  tasks = tp_executor_shutdown_now (f->executor);
  terminate (f);
  assert_cancelled (future);
  g_assert_cmpint (counter_get (&f->counter), ==, 0);
}

static void
test_answered_task_can_be_waited_for_on_its_context (Fixture *f)
{
  for (int i = 0; i < 20; i++)
    {
      TpFuture *future = start (f, new_operation (f));

      answer (f, i);
      assert_returns (future, i);
    }
}

static void
test_waiting_for_termination_fails_while_a_cancelled_operation_needs_the_context (Fixture *f)
{
  g_autoptr (GError) error = NULL;

  f->task = keep (f, tp_context_task_new (begin_endless_operation, f, NULL));
  run_and_trace (f, f->task, NULL, "done");
  iterate_until_trace (f, "begun");
  tp_task_cancel (f->task);
  tp_executor_shutdown (f->executor);

  g_assert_false (tp_executor_await_termination (f->executor, PATIENCE, NULL, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
  iterate_until_trace (f, "begun done=cancelled");
}

static void
test_stale_failure_is_not_logged (Fixture *f)
{
  TpTask *task = new_operation (f);

  run_and_trace (f, task, f->cancellable, "done");
  iterate_until_set (&f->future);
  failing_work (f->future, NULL);
  g_clear_pointer (&f->future, tp_future_unref);
  settle (f);

  g_cancellable_cancel (f->cancellable);
  iterate_until_trace (f, "done=cancelled");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  add_test ("/context-task/function-may-be-a-closure", test_function_may_be_a_closure);
  add_test ("/context-task/result-may-come-later", test_result_may_come_later);
  add_test ("/context-task/result-or-error-may-come-at-once",
            test_result_or_error_may_come_at_once);
  add_test ("/context-task/result-may-come-from-another-thread",
            test_result_may_come_from_another_thread);
  add_variants ("/context-task/operations-take-turns-by-priority",
                test_operations_take_turns_by_priority, limits);
  add_test ("/context-task/progress-reaches-the-task-and-its-group",
            test_progress_reaches_the_task_and_its_group);
  add_test ("/context-task/dropped-future-fails-the-task-and-frees-the-slot",
            test_dropped_future_fails_the_task_and_frees_the_slot);
  add_test ("/context-task/unread-failure-is-logged-once", test_unread_failure_is_logged_once);
  add_variants ("/context-task/cancellable-fires-only-on-the-context",
                test_cancellable_fires_only_on_the_context, interruptions);
  add_test ("/context-task/timeout-interrupts-the-operation",
            test_timeout_interrupts_the_operation);
  add_test ("/context-task/task-that-is-cancelled-before-its-call-is-never-called",
            test_task_that_is_cancelled_before_its_call_is_never_called);
  add_test ("/context-task/series-calls-the-function-for-each-run",
            test_series_calls_the_function_for_each_run);
  add_test ("/context-task/caller-runs-counts-as-abort", test_caller_runs_counts_as_abort);
  add_test ("/context-task/blocking-the-context-on-the-task-fails",
            test_blocking_the_context_on_the_task_fails);
  add_test ("/context-task/blocking-the-context-on-a-task-behind-it-fails",
            test_blocking_the_context_on_a_task_behind_it_fails);
  add_test ("/context-task/wait-fails-when-the-last-worker-comes-to-need-the-context",
            test_wait_fails_when_the_last_worker_comes_to_need_the_context);
  add_test ("/context-task/task-behind-it-can-be-waited-for-while-a-worker-is-free",
            test_task_behind_it_can_be_waited_for_while_a_worker_is_free);
  add_test ("/context-task/wait-fails-when-an-operation-overtakes-its-task",
            test_wait_fails_when_an_operation_overtakes_its_task);
  add_test ("/context-task/task-behind-one-that-will-time-out-can-be-waited-for",
            test_task_behind_one_that_will_time_out_can_be_waited_for);
  add_test ("/context-task/blocking-the-context-for-room-fails",
            test_blocking_the_context_for_room_fails);
  add_test ("/context-task/only-worker-can-wait-for-an-operation",
            test_only_worker_can_wait_for_an_operation);
  add_test ("/context-task/shutdown-now-needs-no-context-that-is-never-iterated",
            test_shutdown_now_needs_no_context_that_is_never_iterated);
  add_test ("/context-task/answered-task-can-be-waited-for-on-its-context",
            test_answered_task_can_be_waited_for_on_its_context);
  add_test (
      "/context-task/waiting-for-termination-fails-while-a-cancelled-operation-needs-the-context",
      test_waiting_for_termination_fails_while_a_cancelled_operation_needs_the_context);
  add_test ("/context-task/stale-failure-is-not-logged", test_stale_failure_is_not_logged);

  return g_test_run ();
}
