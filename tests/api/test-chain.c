/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Continuations. */

#include "harness.h"

/* The fixture's counter counts the releases. */
static TpFuture *
chain_on (Fixture *f, TpExecutor *executor, TpFuture *previous, GError **error)
{
  return tp_future_chain_with (previous, executor, add_one, &f->counter, count_call, error);
}

static TpFuture *
chain (Fixture *f, TpFuture *previous)
{
  return keep_future (f, chain_on (f, f->executor, previous, NULL));
}

TEST (continuation_gets_the_result_whenever_it_is_added)
{
  TpFuture *second = chain (f, start_and_enter (f, new_gated (f, NULL)));

  g_assert_cmpint (tp_future_get_state (second), ==, TP_TASK_STATE_PENDING);
  gate_open (&f->gate);
  assert_returns (second, 1);
  assert_returns (chain (f, second), 2);
  assert_returns (chain (f, second), 2);
  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), ==, 3);
}

TEST (failure_and_timeout_are_passed_on)
{
  assert_ends_with (chain (f, start (f, new_task (f, failing_work, NULL, NULL))), G_IO_ERROR,
                    G_IO_ERROR_FAILED);
  f->future = chain (f, start (f, new_task (f, interruptible_work, &f->gate.n_entered, "timeout",
                                            SHORT_TIME, NULL)));
  assert_ends_with (f->future, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  g_assert_true (tp_future_is_cancelled (f->future));
}

TEST (unread_failure_is_logged_once_under_its_own_name)
{
  chain (f, chain (f, start (f, new_task (f, failing_work, NULL, "name", "doomed", NULL))));
  expect_unread_failure (f, "doomed");
}

static void
forgetful (TpFuture *future, TpFuture *previous, gpointer data)
{
}

TEST (continuation_without_a_result_fails)
{
  assert_ends_with (
      keep_future (f, tp_future_chain_with (start (f, new_echo (f, 1, NULL)), f->executor,
                                            forgetful, NULL, NULL, NULL)),
      TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_NO_RESULT);
}

TEST (cancelling_it_frees_its_room_and_leaves_its_predecessor_alone)
{
  TpFuture *first = start_and_enter (f, new_gated (f, NULL));
  TpFuture *second = chain (f, first);

  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 1);
  g_assert_true (tp_future_cancel (second, TRUE));
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 0);
  g_assert_cmpint (counter_get (&f->counter), ==, 1);

  gate_open (&f->gate);
  assert_succeeds (first);
}

TEST (waiting_continuation_takes_no_worker_and_outlasts_a_shutdown)
{
  TpExecutor *other = keep (f, tp_executor_new_single ());

  f->future = keep_future (f, chain_on (f, other, start (f, new_gated (f, NULL)), NULL));
  tp_executor_shutdown (other);
  g_assert_cmpuint (tp_executor_get_pool_size (other), ==, 0);
  g_assert_true (tp_executor_is_terminating (other));

  gate_open (&f->gate);
  assert_returns (f->future, 1);
}

TEST (shutdown_ends_a_continuation_of_a_timer)
{
  f->future = chain (f, start (f, new_echo (f, 1, "delay", LONG_TIME, NULL)));
  terminate (f);
  assert_cancelled (f->future);
}

TEST (continuation_that_was_handed_back_runs_elsewhere)
{
  TpFuture *first = start_and_enter (f, new_gated (f, NULL));
  TpFuture *second = chain (f, first);
  g_autoptr (GPtrArray) tasks = tp_executor_shutdown_now (f->executor);

  assert_cancelled (second);
  g_assert_cmpuint (tasks->len, ==, 1);
  f->future = start_on (f, keep (f, tp_executor_new_single ()), tasks->pdata[0]);
  gate_open (&f->gate);
  assert_returns (f->future, 1);
}

static const char *const non_blocking_policies[] = { "abort", "discard", "discard-oldest",
                                                     "caller-runs", NULL };

TEST_EACH (rejected_continuation_never_runs_early_and_is_released, variant, non_blocking_policies)
{
  TpFuture *first = start_and_enter (f, new_gated (f, NULL));
  g_autoptr (TpFuture) second = NULL;
  g_autoptr (GError) error = NULL;

  set_pool (f, 1, 1);
  tp_executor_set_rejection_policy (f->executor, variant);
  start (f, new_echo (f, 0, "priority", TP_PRIORITY_HIGH, NULL));
  second = chain_on (f, f->executor, first, &error);

  if (variant == TP_REJECTION_POLICY_ABORT || variant == TP_REJECTION_POLICY_CALLER_RUNS)
    g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SATURATED);
  else
    assert_ends_with (second, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED);
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

enum
{
  SUCCEEDING,
  FAILING,
  CANCELLED,
  DRAINED
};

static const char *const endings[] = { "succeeding", "failing", "cancelled", "drained", NULL };

TEST_EACH (very_long_chain_does_not_overflow_the_stack, variant, endings)
{
  TpFuture *first;
  g_autoptr (TpFuture) last = NULL;

  gate_occupy (&f->gate, f->executor, 1);
  first = start (f, new_task (f, variant == FAILING ? failing_work : echo_work, NULL, NULL));
  last = tp_future_ref (first);
  for (int i = 0; i < MANY; i++)
    {
      g_autoptr (TpFuture) previous = last;

      last = chain_on (f, f->executor, previous, NULL);
    }

  if (variant == CANCELLED)
    tp_future_cancel (first, FALSE);
  else if (variant == DRAINED)
    g_ptr_array_unref (tp_executor_shutdown_now (f->executor));
  gate_open (&f->gate);

  if (variant == SUCCEEDING)
    assert_returns (last, MANY);
  else
    assert_ends_with (last, G_IO_ERROR,
                      variant == FAILING ? G_IO_ERROR_FAILED : G_IO_ERROR_CANCELLED);
  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), ==, MANY);
}

static void
wait_for_chain (Fixture *f)
{
  TpFuture *last = start (f, new_echo (f, 0, NULL));

  for (int i = 0; i < 1000; i++)
    last = chain (f, last);
  g_assert_true (tp_future_wait (last, -1, NULL, NULL));
  assert_returns (last, 1000);
}

TEST (nested_wait_on_a_pool_of_one_runs_the_chain) { call_on_worker (f, wait_for_chain, NULL); }

static void
wait_for_own_continuation (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  f->future = chain (f, chain (f, future));
  assert_wait_would_deadlock (f->future);
  tp_future_return_int (future, 5);
}

TEST (waiting_for_ones_own_continuation_fails)
{
  assert_succeeds (start (f, new_task (f, wait_for_own_continuation, f, NULL)));
  assert_returns (f->future, 7);
}
