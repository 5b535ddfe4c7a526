/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* tp_future_all() and tp_future_any(). */

#include "fixture.h"

static TpFuture *
all (Fixture *f, TpFuture *a, TpFuture *b)
{
  return keep_future (f, tp_future_all ((TpFuture *[]){ a, b }, 2));
}

static TpFuture *
any (Fixture *f, TpFuture *a, TpFuture *b)
{
  return keep_future (f, tp_future_any ((TpFuture *[]){ a, b }, 2));
}

static TpFuture *
never (Fixture *f)
{
  return start (f, new_echo (f, 0, "delay", LONG_TIME, NULL));
}

static TpFuture *
failure (Fixture *f)
{
  return start (f, new_task (f, failing_work, NULL, "name", "doomed", NULL));
}

static void
test_all_succeeds_without_a_value_after_the_last (Fixture *f)
{
  TpFuture *first = start (f, new_echo (f, 1, NULL));
  TpFuture *both = all (f, first, start_and_enter (f, new_gated (f, NULL)));

  g_assert_false (tp_future_is_done (both));
  gate_open (&f->gate);
  assert_succeeds (both);
  g_assert_null (tp_future_get_value (both));
}

static void
test_all_shares_a_failure_at_once_and_cancels_nothing (Fixture *f)
{
  TpFuture *pending = never (f);

  assert_ends_with (all (f, pending, failure (f)), G_IO_ERROR, G_IO_ERROR_FAILED);
  g_assert_false (tp_future_is_done (pending));
}

static void
test_all_shares_a_cancellation (Fixture *f)
{
  TpFuture *input = never (f);
  TpFuture *both = all (f, never (f), input);

  tp_future_cancel (input, FALSE);
  assert_cancelled (both);
}

static void
test_any_shares_the_first_success_and_cancels_nothing (Fixture *f)
{
  TpFuture *pending = never (f);

  assert_returns (any (f, pending, start (f, new_echo (f, 2, NULL))), 2);
  g_assert_false (tp_future_is_done (pending));
}

static void
test_any_outlasts_a_failure_and_shares_the_last_outcome (Fixture *f)
{
  TpFuture *failed = failure (f);
  TpFuture *pending = never (f);
  TpFuture *either = any (f, pending, failed);

  assert_ends_with (failed, G_IO_ERROR, G_IO_ERROR_FAILED);
  settle (f);
  g_assert_false (tp_future_is_done (either));
  tp_future_cancel (pending, FALSE);
  assert_cancelled (either);
}

static void
test_no_inputs (Fixture *f)
{
  assert_succeeds (keep_future (f, tp_future_all (NULL, 0)));
  assert_ends_with (keep_future (f, tp_future_any (NULL, 0)), G_IO_ERROR,
                    G_IO_ERROR_INVALID_ARGUMENT);
}

static void
test_input_may_be_repeated_or_have_ended (Fixture *f)
{
  TpFuture *input = start (f, new_gated (f, NULL));
  TpFuture *before = all (f, input, input);

  gate_open (&f->gate);
  assert_succeeds (before);
  g_assert_true (tp_future_is_done (all (f, input, input)));
  g_assert_true (tp_future_is_done (any (f, input, input)));
}

static void
test_cancelling_a_combination_leaves_its_inputs_alone (Fixture *f)
{
  TpFuture *input = start (f, new_gated (f, NULL));
  TpFuture *both = all (f, input, input);

  g_assert_true (tp_future_cancel (both, TRUE));
  g_assert_true (tp_future_cancel (any (f, input, input), TRUE));
  gate_open (&f->gate);
  assert_succeeds (input);
  assert_cancelled (both);
}

static void
test_dropped_combination_leaves_its_inputs_alone (Fixture *f)
{
  TpFuture *input = start (f, new_gated (f, NULL));

  tp_future_unref (tp_future_all (&input, 1));
  gate_open (&f->gate);
  assert_succeeds (input);
}

static void
test_shared_failure_that_nobody_reads_is_logged_once (Fixture *f)
{
  TpFuture *failed = failure (f);

  any (f, all (f, failed, failed), failed);
  expect_unread_failure ("doomed");
}

static void
text_work (TpFuture *future, gpointer data)
{
  tp_future_return_pointer (future, g_strdup ("text"), g_free);
}

static void
test_shared_value_outlives_its_input (Fixture *f)
{
  TpFuture *input = tp_executor_submit (f->executor, text_work, NULL, NULL, NULL);
  TpFuture *either = any (f, input, never (f));
  g_autofree char *text = NULL;

  tp_future_unref (input);
  terminate (f);
  text = tp_future_steal_pointer (either);
  g_assert_cmpstr (text, ==, "text");
}

static void
test_all_of_very_many (Fixture *f)
{
  g_autofree TpFuture **futures = g_new (TpFuture *, MANY);

  gate_occupy (&f->gate, f->executor, 1);
  for (int i = 0; i < MANY; i++)
    futures[i] =
        keep_future (f, tp_executor_submit (f->executor, counting_work, &f->counter, NULL, NULL));
  f->future = keep_future (f, tp_future_all (futures, MANY));

  gate_open (&f->gate);
  assert_succeeds (f->future);
  g_assert_cmpint (counter_get (&f->counter), ==, MANY);
}

static const char *const endings[] = { "succeeding", "cancelled", NULL };

static void
test_deep_nesting_does_not_overflow_the_stack (Fixture *f)
{
  TpFuture *root = start (f, new_gated (f, NULL));
  g_autoptr (TpFuture) top = tp_future_ref (root);

  for (int i = 0; i < MANY; i++)
    {
      g_autoptr (TpFuture) below = top;

      top = i % 2 ? tp_future_any (&below, 1) : tp_future_all (&below, 1);
    }
  g_assert_false (tp_future_wait (top, 1, NULL, NULL));

  if (f->variant == 0)
    {
      gate_open (&f->gate);
      assert_succeeds (top);
    }
  else
    {
      tp_future_cancel (root, FALSE);
      assert_cancelled (top);
    }
}

static void
wait_for_combination (Fixture *f)
{
  TpFuture *both = all (f, start (f, new_echo (f, 1, NULL)), start (f, new_echo (f, 2, NULL)));

  g_assert_true (tp_future_wait (any (f, never (f), both), -1, NULL, NULL));
}

static void
test_nested_wait_on_a_pool_of_one_runs_the_inputs (Fixture *f)
{
  call_on_worker (f, wait_for_combination, NULL);
}

static void
wait_for_self (TpFuture *future, gpointer f)
{
  assert_wait_would_deadlock (all (f, never (f), future));
  assert_wait_would_deadlock (any (f, future, future));
  g_assert_true (
      tp_future_wait (any (f, future, start (f, new_echo (f, 1, NULL))), -1, NULL, NULL));
  tp_future_return_void (future);
}

static void
test_waiting_for_ones_own_run_fails_unless_another_input_will_do (Fixture *f)
{
  assert_succeeds (start (f, new_task (f, wait_for_self, f, NULL)));
}

/* There are 2^100 paths through this graph of 200 nodes. */
static void
wait_on_a_graph (Fixture *f)
{
  TpFuture *left = start (f, new_gated (f, NULL));
  TpFuture *right = left;

  for (int i = 0; i < 100; i++)
    {
      TpFuture *next_left = all (f, left, right);

      right = all (f, left, right);
      left = next_left;
    }
  g_assert_false (tp_future_wait (left, SHORT_TIME, NULL, NULL));

  gate_open (&f->gate);
  g_assert_true (tp_future_wait (left, -1, NULL, NULL));
}

/* A wait inside a task searches the graph for that task. */
static void
test_waiting_on_a_graph_with_shared_nodes_is_not_exponential (Fixture *f)
{
  call_on_worker (f, wait_on_a_graph, NULL);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  add_test ("/combine/all-succeeds-without-a-value-after-the-last",
            test_all_succeeds_without_a_value_after_the_last);
  add_test ("/combine/all-shares-a-failure-at-once-and-cancels-nothing",
            test_all_shares_a_failure_at_once_and_cancels_nothing);
  add_test ("/combine/all-shares-a-cancellation", test_all_shares_a_cancellation);
  add_test ("/combine/any-shares-the-first-success-and-cancels-nothing",
            test_any_shares_the_first_success_and_cancels_nothing);
  add_test ("/combine/any-outlasts-a-failure-and-shares-the-last-outcome",
            test_any_outlasts_a_failure_and_shares_the_last_outcome);
  add_test ("/combine/no-inputs", test_no_inputs);
  add_test ("/combine/input-may-be-repeated-or-have-ended",
            test_input_may_be_repeated_or_have_ended);
  add_test ("/combine/cancelling-a-combination-leaves-its-inputs-alone",
            test_cancelling_a_combination_leaves_its_inputs_alone);
  add_test ("/combine/dropped-combination-leaves-its-inputs-alone",
            test_dropped_combination_leaves_its_inputs_alone);
  add_test ("/combine/shared-failure-that-nobody-reads-is-logged-once",
            test_shared_failure_that_nobody_reads_is_logged_once);
  add_test ("/combine/shared-value-outlives-its-input", test_shared_value_outlives_its_input);
  add_test ("/combine/all-of-very-many", test_all_of_very_many);
  add_variants ("/combine/deep-nesting-does-not-overflow-the-stack",
                test_deep_nesting_does_not_overflow_the_stack, endings);
  add_test ("/combine/nested-wait-on-a-pool-of-one-runs-the-inputs",
            test_nested_wait_on_a_pool_of_one_runs_the_inputs);
  add_test ("/combine/waiting-for-ones-own-run-fails-unless-another-input-will-do",
            test_waiting_for_ones_own_run_fails_unless_another_input_will_do);
  add_test ("/combine/waiting-on-a-graph-with-shared-nodes-is-not-exponential",
            test_waiting_on_a_graph_with_shared_nodes_is_not_exponential);

  return g_test_run ();
}
