/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Continuations. */

#include "fixture.h"

static void
add_one (TpFuture *future, TpFuture *previous, gpointer data)
{
  const GValue *value = tp_future_get_value (previous);

  g_assert_cmpint (tp_future_get_state (previous), ==, TP_TASK_STATE_SUCCEEDED);
  tp_future_return_int (future, value != NULL ? g_value_get_int64 (value) + 1 : 1);
}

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

static void
test_continuation_gets_the_result_whenever_it_is_added (Fixture *f)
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

static void
test_failure_and_timeout_are_passed_on (Fixture *f)
{
  assert_ends_with (chain (f, start (f, new_task (f, failing_work, NULL, NULL))), G_IO_ERROR,
                    G_IO_ERROR_FAILED);
  f->future = chain (f, start (f, new_task (f, interruptible_work, &f->gate.n_entered, "timeout",
                                            SHORT_TIME, NULL)));
  assert_ends_with (f->future, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  g_assert_true (tp_future_is_cancelled (f->future));
}

static void
test_unread_failure_is_logged_once_under_its_own_name (Fixture *f)
{
  chain (f, chain (f, start (f, new_task (f, failing_work, NULL, "name", "doomed", NULL))));
  expect_unread_failure ("doomed");
}

static void
forgetful (TpFuture *future, TpFuture *previous, gpointer data)
{
}

static void
test_continuation_without_a_result_fails (Fixture *f)
{
  assert_ends_with (
      keep_future (f, tp_future_chain_with (start (f, new_echo (f, 1, NULL)), f->executor,
                                            forgetful, NULL, NULL, NULL)),
      TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_NO_RESULT);
}

static void
test_cancelling_it_frees_its_room_and_leaves_its_predecessor_alone (Fixture *f)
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

static void
test_waiting_continuation_takes_no_worker_and_outlasts_a_shutdown (Fixture *f)
{
  TpExecutor *other = keep (f, tp_executor_new_single ());

  f->future = keep_future (f, chain_on (f, other, start (f, new_gated (f, NULL)), NULL));
  tp_executor_shutdown (other);
  g_assert_cmpuint (tp_executor_get_pool_size (other), ==, 0);
  g_assert_true (tp_executor_is_terminating (other));

  gate_open (&f->gate);
  assert_returns (f->future, 1);
}

static void
test_shutdown_ends_a_continuation_of_a_timer (Fixture *f)
{
  f->future = chain (f, start (f, new_echo (f, 1, "delay", LONG_TIME, NULL)));
  terminate (f);
  assert_cancelled (f->future);
}

static void
test_continuation_that_was_handed_back_runs_elsewhere (Fixture *f)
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

static void
test_rejected_continuation_never_runs_early_and_is_released (Fixture *f)
{
  TpFuture *first = start_and_enter (f, new_gated (f, NULL));
  g_autoptr (TpFuture) second = NULL;
  g_autoptr (GError) error = NULL;

  set_pool (f, 1, 1);
  tp_executor_set_rejection_policy (f->executor, f->variant);
  start (f, new_echo (f, 0, "priority", TP_PRIORITY_HIGH, NULL));
  second = chain_on (f, f->executor, first, &error);

  if (f->variant == TP_REJECTION_POLICY_ABORT || f->variant == TP_REJECTION_POLICY_CALLER_RUNS)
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

static void
test_very_long_chain_does_not_overflow_the_stack (Fixture *f)
{
  TpFuture *first;
  g_autoptr (TpFuture) last = NULL;

  gate_occupy (&f->gate, f->executor, 1);
  first = start (f, new_task (f, f->variant == FAILING ? failing_work : echo_work, NULL, NULL));
  last = tp_future_ref (first);
  for (int i = 0; i < MANY; i++)
    {
      g_autoptr (TpFuture) previous = last;

      last = chain_on (f, f->executor, previous, NULL);
    }

  if (f->variant == CANCELLED)
    tp_future_cancel (first, FALSE);
  else if (f->variant == DRAINED)
    g_ptr_array_unref (tp_executor_shutdown_now (f->executor));
  gate_open (&f->gate);

  if (f->variant == SUCCEEDING)
    assert_returns (last, MANY);
  else
    assert_ends_with (last, G_IO_ERROR,
                      f->variant == FAILING ? G_IO_ERROR_FAILED : G_IO_ERROR_CANCELLED);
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

static void
test_nested_wait_on_a_pool_of_one_runs_the_chain (Fixture *f)
{
  call_on_worker (f, wait_for_chain, NULL);
}

static void
wait_for_own_continuation (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  f->future = chain (f, chain (f, future));
  assert_wait_would_deadlock (f->future);
  tp_future_return_int (future, 5);
}

static void
test_waiting_for_ones_own_continuation_fails (Fixture *f)
{
  assert_succeeds (start (f, new_task (f, wait_for_own_continuation, f, NULL)));
  assert_returns (f->future, 7);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  add_test ("/chain/continuation-gets-the-result-whenever-it-is-added",
            test_continuation_gets_the_result_whenever_it_is_added);
  add_test ("/chain/failure-and-timeout-are-passed-on", test_failure_and_timeout_are_passed_on);
  add_test ("/chain/unread-failure-is-logged-once-under-its-own-name",
            test_unread_failure_is_logged_once_under_its_own_name);
  add_test ("/chain/continuation-without-a-result-fails", test_continuation_without_a_result_fails);
  add_test ("/chain/cancelling-it-frees-its-room-and-leaves-its-predecessor-alone",
            test_cancelling_it_frees_its_room_and_leaves_its_predecessor_alone);
  add_test ("/chain/waiting-continuation-takes-no-worker-and-outlasts-a-shutdown",
            test_waiting_continuation_takes_no_worker_and_outlasts_a_shutdown);
  add_test ("/chain/shutdown-ends-a-continuation-of-a-timer",
            test_shutdown_ends_a_continuation_of_a_timer);
  add_test ("/chain/continuation-that-was-handed-back-runs-elsewhere",
            test_continuation_that_was_handed_back_runs_elsewhere);
  add_variants ("/chain/rejected-continuation-never-runs-early-and-is-released",
                test_rejected_continuation_never_runs_early_and_is_released, non_blocking_policies);
  add_variants ("/chain/very-long-chain-does-not-overflow-the-stack",
                test_very_long_chain_does_not_overflow_the_stack, endings);
  add_test ("/chain/nested-wait-on-a-pool-of-one-runs-the-chain",
            test_nested_wait_on_a_pool_of_one_runs_the_chain);
  add_test ("/chain/waiting-for-ones-own-continuation-fails",
            test_waiting_for_ones_own_continuation_fails);

  return g_test_run ();
}
