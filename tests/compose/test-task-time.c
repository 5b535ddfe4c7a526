/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A task's timeout and delay. */

#include "fixture.h"

static void
test_timeout_cancels_and_interrupts (Fixture *f)
{
  TpTask *task = new_task (f, interruptible_work, &f->counter, "timeout", SHORT_TIME, "cancellable",
                           f->cancellable, NULL);
  gint64 before = g_get_monotonic_time ();
  TpFuture *future = start (f, task);

  assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  g_assert_cmpint (g_get_monotonic_time () - before, >=, SHORT_TIME);
  g_assert_cmpint (tp_task_get_state (task), ==, TP_TASK_STATE_CANCELLED);

  terminate (f);
  g_assert_false (g_cancellable_is_cancelled (f->cancellable));
}

static void
overrun_work (TpFuture *future, gpointer gate)
{
  wait_for_cancellation (tp_future_get_cancellable (future));
  gate_work (future, gate);
}

static void
test_timeout_wakes_waiters_at_once_but_calls_back_after_the_work (Fixture *f)
{
  TpTask *task =
      new_task (f, overrun_work, &f->gate, "timeout", 50 * SHORT_TIME, "group", f->group, NULL);

  trace_finished (f, task);
  trace_signal (f, f->group, "drained");
  run_and_trace (f, task, NULL, "done");
  assert_ends_with (keep_future (f, tp_task_get_future (task)), G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  counter_wait (&f->gate.n_entered, 1);
  iterate_all ();
  assert_trace (f, "");
  assert_refused (f, task, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_BUSY);

  gate_open (&f->gate);
  iterate_until_trace (f, "finished=timed-out done=timed-out drained");
}

static void
test_timeout_does_not_run_in_the_queue (Fixture *f)
{
  TpFuture *queued;
  TpExecutor *other = keep (f, tp_executor_new_single ());

  gate_occupy (&f->gate, f->executor, 1);
  queued = start (f, new_echo (f, 1, "timeout", (GTimeSpan) 1, NULL));
  assert_succeeds (start_on (f, other, new_echo (f, 0, "delay", 4 * SHORT_TIME, NULL)));
  g_assert_cmpint (tp_future_get_state (queued), ==, TP_TASK_STATE_PENDING);
}

static void
report_interruption (TpFuture *future, gpointer data)
{
  tp_future_return_int (future, g_cancellable_is_cancelled (tp_future_get_cancellable (future)));
}

static void
test_timeout_does_not_reach_the_next_task (Fixture *f)
{
  start (f, new_task (f, interruptible_work, &f->counter, "timeout", SHORT_TIME, NULL));
  assert_returns (start (f, new_task (f, report_interruption, NULL, NULL)), FALSE);
}

static void
test_timeout_of_zero_ends_work_that_waits (Fixture *f)
{
  assert_ends_with (
      start (f, new_task (f, interruptible_work, &f->counter, "timeout", (GTimeSpan) 0, NULL)),
      G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

static void
test_timeout_applies_under_caller_runs (Fixture *f)
{
  TpFuture *future;

  set_pool (f, 1, 0);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_CALLER_RUNS);
  gate_occupy (&f->gate, f->executor, 1);

  future = start (f, new_task (f, interruptible_work, &f->counter, "timeout", SHORT_TIME, NULL));
  g_assert_true (tp_future_is_done (future));
  assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

static void
test_timeout_still_applies_after_a_shutdown (Fixture *f)
{
  TpFuture *future;

  gate_occupy (&f->gate, f->executor, 1);
  future = start (f, new_task (f, interruptible_work, &f->counter, "timeout", SHORT_TIME, NULL));
  tp_executor_shutdown (f->executor);
  gate_open (&f->gate);

  assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

static void
test_timeout_fires_while_due_tasks_wait_for_room (Fixture *f)
{
  TpFuture *running, *due;

  set_pool (f, 1, 0);
  running =
      start (f, new_task (f, interruptible_work, &f->counter, "timeout", 4 * SHORT_TIME, NULL));
  due = start (f, new_echo (f, 1, "delay", (GTimeSpan) 1, NULL));

  assert_ends_with (running, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  assert_returns (due, 1);
}

static void
test_task_can_run_again_after_a_timeout (Fixture *f)
{
  TpTask *task = new_task (f, gate_work, &f->gate, "timeout", SHORT_TIME, NULL);

  assert_ends_with (start (f, task), G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  gate_open (&f->gate);
  settle (f);

  tp_task_set_timeout (task, LONG_TIME);
  assert_succeeds (start (f, task));
}

static void
test_huge_times_clamp (Fixture *f)
{
  TpFuture *never = start (f, new_echo (f, 1, "delay", G_MAXINT64, NULL));
  TpFuture *running = start_and_enter (f, new_gated (f, "timeout", G_MAXINT64, NULL));
  TpFuture *soon = start (f, new_echo (f, 2, "delay", SHORT_TIME, NULL));

  poll_until (tp_executor_get_queue_length (f->executor) == 1);
  gate_open (&f->gate);
  assert_succeeds (running);
  assert_returns (soon, 2);
  g_assert_cmpint (tp_future_get_state (never), ==, TP_TASK_STATE_PENDING);
}

static void
clock_work (TpFuture *future, gpointer data)
{
  tp_future_return_int (future, g_get_monotonic_time ());
}

static void
test_delayed_task_does_not_start_early (Fixture *f)
{
  gint64 before = g_get_monotonic_time ();
  TpFuture *future = start (f, new_task (f, clock_work, NULL, "delay", SHORT_TIME, NULL));

  assert_succeeds (future);
  g_assert_cmpint (g_value_get_int64 (tp_future_get_value (future)) - before, >=, SHORT_TIME);
}

static void
test_delayed_task_takes_no_worker_and_no_room (Fixture *f)
{
  set_pool (f, 1, 1);
  start (f, new_traced (f, "delayed1", "delay", LONG_TIME, NULL));
  g_assert_cmpuint (tp_executor_get_pool_size (f->executor), ==, 0);
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 0);

  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_traced (f, "queued", NULL));
  start (f, new_traced (f, "delayed2", "delay", LONG_TIME, NULL));
  assert_hands_back (f, "queued delayed1 delayed2");
}

static void
test_delayed_task_is_queued_by_its_priority (Fixture *f)
{
  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_traced (f, "normal", NULL));
  start (f, new_traced (f, "high", "priority", TP_PRIORITY_HIGH, "delay", SHORT_TIME, NULL));
  poll_until (tp_executor_get_queue_length (f->executor) == 2);

  gate_open (&f->gate);
  terminate (f);
  assert_trace (f, "high normal");
}

static void
test_cancellable_ends_a_delay (Fixture *f)
{
  run_and_trace (f, new_traced (f, "ran", "delay", LONG_TIME, NULL), f->cancellable, "done");
  g_cancellable_cancel (f->cancellable);
  iterate_until_trace (f, "done=cancelled");
}

static void
test_shutdown_cancels_a_delayed_task (Fixture *f)
{
  run_and_trace (f, new_traced (f, "ran", "delay", LONG_TIME, NULL), NULL, "done");
  terminate (f);
  assert_trace (f, "done=cancelled");
}

static void
test_delayed_task_meets_the_policy_after_a_shutdown (Fixture *f)
{
  TpTask *task = new_traced (f, "ran", "delay", SHORT_TIME, NULL);

  tp_executor_set_rejection_policy (f->executor, f->variant);
  tp_executor_shutdown (f->executor);

  if (f->variant == TP_REJECTION_POLICY_ABORT || f->variant == TP_REJECTION_POLICY_BLOCK)
    assert_refused (f, task, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SHUT_DOWN);
  else
    assert_ends_with (start (f, task), TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED);
}

static void
wait_for_delayed (Fixture *f)
{
  TpFuture *future = start (f, new_echo (f, 1, "delay", SHORT_TIME, NULL));

  g_assert_true (tp_future_wait (future, -1, NULL, NULL));
}

static void
test_only_worker_can_wait_for_a_delayed_task (Fixture *f)
{
  call_on_worker (f, wait_for_delayed, NULL);
}

static void
fill_queue_and_wait_for_delayed (Fixture *f)
{
  start (f, new_echo (f, 0, NULL));
  wait_for_delayed (f);
}

static void
test_only_worker_can_wait_for_a_delayed_task_behind_a_full_queue (Fixture *f)
{
  set_pool (f, 1, 1);
  call_on_worker (f, fill_queue_and_wait_for_delayed, NULL);
}

static void
test_only_worker_of_a_hand_off_pool_can_wait_for_a_delayed_task (Fixture *f)
{
  set_pool (f, 1, 0);
  call_on_worker (f, wait_for_delayed, NULL);
}

static void
return_once_the_gate_is_entered (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  counter_wait (&f->gate.n_entered, 1);
  tp_future_return_void (future);
}

static void
linger (TpFuture *future, gpointer gate)
{
  gate_pass (gate);
}

static void
test_termination_waits_until_all_have_heard_of_a_timeout (Fixture *f)
{
  TpTask *task = new_task (f, return_once_the_gate_is_entered, f, "timeout", SHORT_TIME, NULL);

  tp_executor_set_paused (f->executor, TRUE);
  tp_future_when_done (start (f, task), linger, &f->gate, NULL);
  tp_executor_shutdown (f->executor);
  poll_until (tp_executor_get_completed_task_count (f->executor) == 1);

  g_assert_false (tp_executor_await_termination (f->executor, SHORT_TIME, NULL, NULL));
  gate_open (&f->gate);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  add_test ("/task-time/timeout-cancels-and-interrupts", test_timeout_cancels_and_interrupts);
  add_test ("/task-time/timeout-wakes-waiters-at-once-but-calls-back-after-the-work",
            test_timeout_wakes_waiters_at_once_but_calls_back_after_the_work);
  add_test ("/task-time/timeout-does-not-run-in-the-queue", test_timeout_does_not_run_in_the_queue);
  add_test ("/task-time/timeout-does-not-reach-the-next-task",
            test_timeout_does_not_reach_the_next_task);
  add_test ("/task-time/timeout-of-zero-ends-work-that-waits",
            test_timeout_of_zero_ends_work_that_waits);
  add_test ("/task-time/timeout-applies-under-caller-runs", test_timeout_applies_under_caller_runs);
  add_test ("/task-time/timeout-still-applies-after-a-shutdown",
            test_timeout_still_applies_after_a_shutdown);
  add_test ("/task-time/timeout-fires-while-due-tasks-wait-for-room",
            test_timeout_fires_while_due_tasks_wait_for_room);
  add_test ("/task-time/task-can-run-again-after-a-timeout",
            test_task_can_run_again_after_a_timeout);
  add_test ("/task-time/huge-times-clamp", test_huge_times_clamp);
  add_test ("/task-time/delayed-task-does-not-start-early", test_delayed_task_does_not_start_early);
  add_test ("/task-time/delayed-task-takes-no-worker-and-no-room",
            test_delayed_task_takes_no_worker_and_no_room);
  add_test ("/task-time/delayed-task-is-queued-by-its-priority",
            test_delayed_task_is_queued_by_its_priority);
  add_test ("/task-time/cancellable-ends-a-delay", test_cancellable_ends_a_delay);
  add_test ("/task-time/shutdown-cancels-a-delayed-task", test_shutdown_cancels_a_delayed_task);
  add_variants ("/task-time/delayed-task-meets-the-policy-after-a-shutdown",
                test_delayed_task_meets_the_policy_after_a_shutdown, policies);
  add_test ("/task-time/only-worker-can-wait-for-a-delayed-task",
            test_only_worker_can_wait_for_a_delayed_task);
  add_test ("/task-time/only-worker-can-wait-for-a-delayed-task-behind-a-full-queue",
            test_only_worker_can_wait_for_a_delayed_task_behind_a_full_queue);
  add_test ("/task-time/only-worker-of-a-hand-off-pool-can-wait-for-a-delayed-task",
            test_only_worker_of_a_hand_off_pool_can_wait_for_a_delayed_task);
  add_test ("/task-time/termination-waits-until-all-have-heard-of-a-timeout",
            test_termination_waits_until_all_have_heard_of_a_timeout);

  return g_test_run ();
}
