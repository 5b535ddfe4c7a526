/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A task's timeout and delay. */

#include "harness.h"

TEST (timeout_cancels_and_interrupts)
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

TEST (timeout_wakes_waiters_at_once_but_calls_back_after_the_work)
{
  TpTask *task =
      new_task (f, overrun_work, &f->gate, "timeout", 50 * SHORT_TIME, "group", f->group, NULL);

  note_finished (task);
  note_emission (f->group, "drained");
  run_and_note (f, task, NULL, "done");
  assert_ends_with (keep_future (f, tp_task_get_future (task)), G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  counter_wait (&f->gate.n_entered, 1);
  iterate_all ();
  assert_notes ("");
  assert_refused (f, task, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_BUSY);

  gate_open (&f->gate);
  iterate_until_notes ("finished=timed-out done=timed-out drained");
}

TEST (timeout_does_not_run_in_the_queue)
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

TEST (timeout_does_not_reach_the_next_task)
{
  start (f, new_task (f, interruptible_work, &f->counter, "timeout", SHORT_TIME, NULL));
  assert_returns (start (f, new_task (f, report_interruption, NULL, NULL)), FALSE);
}

TEST (timeout_of_zero_ends_work_that_waits)
{
  assert_ends_with (
      start (f, new_task (f, interruptible_work, &f->counter, "timeout", (GTimeSpan) 0, NULL)),
      G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

TEST (timeout_applies_under_caller_runs)
{
  TpFuture *future;

  set_pool (f, 1, 0);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_CALLER_RUNS);
  gate_occupy (&f->gate, f->executor, 1);

  future = start (f, new_task (f, interruptible_work, &f->counter, "timeout", SHORT_TIME, NULL));
  g_assert_true (tp_future_is_done (future));
  assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

TEST (timeout_still_applies_after_a_shutdown)
{
  TpFuture *future;

  gate_occupy (&f->gate, f->executor, 1);
  future = start (f, new_task (f, interruptible_work, &f->counter, "timeout", SHORT_TIME, NULL));
  tp_executor_shutdown (f->executor);
  gate_open (&f->gate);

  assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

TEST (timeout_fires_while_due_tasks_wait_for_room)
{
  TpFuture *running, *due;

  set_pool (f, 1, 0);
  running =
      start (f, new_task (f, interruptible_work, &f->counter, "timeout", 4 * SHORT_TIME, NULL));
  due = start (f, new_echo (f, 1, "delay", (GTimeSpan) 1, NULL));

  assert_ends_with (running, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  assert_returns (due, 1);
}

TEST (task_can_run_again_after_a_timeout)
{
  TpTask *task = new_task (f, gate_work, &f->gate, "timeout", SHORT_TIME, NULL);

  assert_ends_with (start (f, task), G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  gate_open (&f->gate);
  settle (f);

  tp_task_set_timeout (task, LONG_TIME);
  assert_succeeds (start (f, task));
}

TEST (huge_times_clamp)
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

TEST (delayed_task_does_not_start_early)
{
  gint64 before = g_get_monotonic_time ();
  TpFuture *future = start (f, new_task (f, clock_work, NULL, "delay", SHORT_TIME, NULL));

  assert_succeeds (future);
  g_assert_cmpint (g_value_get_int64 (tp_future_get_value (future)) - before, >=, SHORT_TIME);
}

TEST (delayed_task_takes_no_worker_and_no_room)
{
  set_pool (f, 1, 1);
  start (f, new_noting (f, "delayed1", "delay", LONG_TIME, NULL));
  g_assert_cmpuint (tp_executor_get_pool_size (f->executor), ==, 0);
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 0);

  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_noting (f, "queued", NULL));
  start (f, new_noting (f, "delayed2", "delay", LONG_TIME, NULL));
  assert_hands_back (f, "queued delayed1 delayed2");
}

TEST (delayed_task_is_queued_by_its_priority)
{
  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_noting (f, "normal", NULL));
  start (f, new_noting (f, "high", "priority", TP_PRIORITY_HIGH, "delay", SHORT_TIME, NULL));
  poll_until (tp_executor_get_queue_length (f->executor) == 2);

  gate_open (&f->gate);
  terminate (f);
  assert_notes ("high normal");
}

TEST (cancellable_ends_a_delay)
{
  run_and_note (f, new_noting (f, "ran", "delay", LONG_TIME, NULL), f->cancellable, "done");
  g_cancellable_cancel (f->cancellable);
  iterate_until_notes ("done=cancelled");
}

TEST (shutdown_cancels_a_delayed_task)
{
  run_and_note (f, new_noting (f, "ran", "delay", LONG_TIME, NULL), NULL, "done");
  terminate (f);
  assert_notes ("done=cancelled");
}

TEST_EACH (delayed_task_meets_the_policy_after_a_shutdown, variant, policies)
{
  TpTask *task = new_noting (f, "ran", "delay", SHORT_TIME, NULL);

  tp_executor_set_rejection_policy (f->executor, variant);
  tp_executor_shutdown (f->executor);

  if (variant == TP_REJECTION_POLICY_ABORT || variant == TP_REJECTION_POLICY_BLOCK)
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

TEST (only_worker_can_wait_for_a_delayed_task) { call_on_worker (f, wait_for_delayed, NULL); }

static void
fill_queue_and_wait_for_delayed (Fixture *f)
{
  start (f, new_echo (f, 0, NULL));
  wait_for_delayed (f);
}

TEST (only_worker_can_wait_for_a_delayed_task_behind_a_full_queue)
{
  set_pool (f, 1, 1);
  call_on_worker (f, fill_queue_and_wait_for_delayed, NULL);
}

TEST (only_worker_of_a_hand_off_pool_can_wait_for_a_delayed_task)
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

TEST (termination_waits_until_all_have_heard_of_a_timeout)
{
  TpTask *task = new_task (f, return_once_the_gate_is_entered, f, "timeout", SHORT_TIME, NULL);

  tp_executor_set_paused (f->executor, TRUE);
  tp_future_when_done (start (f, task), linger, &f->gate, NULL);
  tp_executor_shutdown (f->executor);
  poll_until (tp_executor_get_completed_task_count (f->executor) == 1);

  g_assert_false (tp_executor_await_termination (f->executor, SHORT_TIME, NULL, NULL));
  gate_open (&f->gate);
}
