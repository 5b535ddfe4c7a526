/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* tp_future_all() and tp_future_any(). */

#include "harness.h"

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

TEST (all_succeeds_without_a_value_after_the_last)
{
  TpFuture *first = start (f, new_echo (f, 1, NULL));
  TpFuture *both = all (f, first, start_and_enter (f, new_gated (f, NULL)));

  g_assert_false (tp_future_is_done (both));
  gate_open (&f->gate);
  assert_succeeds (both);
  g_assert_null (tp_future_get_value (both));
}

TEST (all_shares_a_failure_at_once_and_cancels_nothing)
{
  TpFuture *pending = never (f);

  assert_ends_with (all (f, pending, failure (f)), G_IO_ERROR, G_IO_ERROR_FAILED);
  g_assert_false (tp_future_is_done (pending));
}

TEST (all_shares_a_cancellation)
{
  TpFuture *input = never (f);
  TpFuture *both = all (f, never (f), input);

  tp_future_cancel (input, FALSE);
  assert_cancelled (both);
}

TEST (any_shares_the_first_success_and_cancels_nothing)
{
  TpFuture *pending = never (f);

  assert_returns (any (f, pending, start (f, new_echo (f, 2, NULL))), 2);
  g_assert_false (tp_future_is_done (pending));
}

TEST (any_outlasts_a_failure_and_shares_the_last_outcome)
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

TEST (no_inputs)
{
  assert_succeeds (keep_future (f, tp_future_all (NULL, 0)));
  assert_ends_with (keep_future (f, tp_future_any (NULL, 0)), G_IO_ERROR,
                    G_IO_ERROR_INVALID_ARGUMENT);
}

TEST (input_may_be_repeated_or_have_ended)
{
  TpFuture *input = start (f, new_gated (f, NULL));
  TpFuture *before = all (f, input, input);

  gate_open (&f->gate);
  assert_succeeds (before);
  g_assert_true (tp_future_is_done (all (f, input, input)));
  g_assert_true (tp_future_is_done (any (f, input, input)));
}

TEST (cancelling_a_combination_leaves_its_inputs_alone)
{
  TpFuture *input = start (f, new_gated (f, NULL));
  TpFuture *both = all (f, input, input);

  g_assert_true (tp_future_cancel (both, TRUE));
  g_assert_true (tp_future_cancel (any (f, input, input), TRUE));
  gate_open (&f->gate);
  assert_succeeds (input);
  assert_cancelled (both);
}

TEST (dropped_combination_leaves_its_inputs_alone)
{
  TpFuture *input = start (f, new_gated (f, NULL));

  tp_future_unref (tp_future_all (&input, 1));
  gate_open (&f->gate);
  assert_succeeds (input);
}

TEST (shared_failure_that_nobody_reads_is_logged_once)
{
  TpFuture *failed = failure (f);

  any (f, all (f, failed, failed), failed);
  expect_unread_failure (f, "doomed");
}

static void
text_work (TpFuture *future, gpointer data)
{
  tp_future_return_pointer (future, g_strdup ("text"), g_free);
}

TEST (shared_value_outlives_its_input)
{
  TpFuture *input = tp_executor_submit (f->executor, text_work, NULL, NULL, NULL);
  TpFuture *either = any (f, input, never (f));
  g_autofree char *text = NULL;

  tp_future_unref (input);
  terminate (f);
  text = tp_future_steal_pointer (either);
  g_assert_cmpstr (text, ==, "text");
}

TEST (all_of_very_many)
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

TEST_EACH (deep_nesting_does_not_overflow_the_stack, variant, endings)
{
  TpFuture *root = start (f, new_gated (f, NULL));
  g_autoptr (TpFuture) top = tp_future_ref (root);

  for (int i = 0; i < MANY; i++)
    {
      g_autoptr (TpFuture) below = top;

      top = i % 2 ? tp_future_any (&below, 1) : tp_future_all (&below, 1);
    }
  g_assert_false (tp_future_wait (top, 1, NULL, NULL));

  if (variant == 0)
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

TEST (nested_wait_on_a_pool_of_one_runs_the_inputs)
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

TEST (waiting_for_ones_own_run_fails_unless_another_input_will_do)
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
TEST (waiting_on_a_graph_with_shared_nodes_is_not_exponential)
{
  call_on_worker (f, wait_on_a_graph, NULL);
}

static void
wait_for_the_top (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  wait_for (f->future);
  counter_add (&f->counter);
}

/* The combinations above a listener must end without waiting for it to return. */
TEST (listener_at_any_level_can_wait_for_the_outermost_combination)
{
  TpFuture *levels[200] = { start_and_enter (f, new_gated (f, NULL)) };

  for (guint i = 1; i < G_N_ELEMENTS (levels); i++)
    levels[i] =
        i % 2 ? any (f, levels[i - 1], levels[i - 1]) : all (f, levels[i - 1], levels[i - 1]);
  f->future = levels[G_N_ELEMENTS (levels) - 1];

  for (guint i = 0; i < G_N_ELEMENTS (levels); i++)
    tp_future_when_done (levels[i], wait_for_the_top, f, NULL);
  gate_open (&f->gate);
  counter_wait (&f->counter, G_N_ELEMENTS (levels));
}

static void
cancel_and_wait_for_the_top (TpFuture *future, gpointer data)
{
  Fixture *f = data;
  TpFuture *bottom = never (f);
  TpFuture *top = bottom;

  for (int i = 0; i < 100; i++)
    top = all (f, top, top);
  tp_future_cancel (bottom, FALSE);

  assert_cancelled (top);
  counter_add (&f->counter);
}

TEST (deep_listener_can_wait_for_what_it_ends_itself)
{
  TpFuture *top = start_and_enter (f, new_gated (f, NULL));

  for (int i = 0; i < 100; i++)
    {
      top = all (f, top, top);
      tp_future_when_done (top, cancel_and_wait_for_the_top, f, NULL);
    }

  gate_open (&f->gate);
  counter_wait (&f->counter, 100);
}
