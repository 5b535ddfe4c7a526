/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* tp_future_join(): waiting until the work has returned. */

#include "harness.h"

static gpointer
join_and_count_leavers (gpointer data)
{
  Fixture *f = data;

  g_assert_true (tp_future_join (f->future, -1, NULL, NULL));

  return GINT_TO_POINTER (counter_get (&f->gate.n_left));
}

static void
assert_join_lasts_until_the_gate_opens (Fixture *f)
{
  g_autoptr (GError) error = NULL;
  GThread *joiner = start_blocking_thread (join_and_count_leavers, f);

  g_assert_false (tp_future_join (f->future, 0, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);

  gate_open (&f->gate);
  g_assert_cmpint (GPOINTER_TO_INT (g_thread_join (joiner)), ==, 1);
  g_assert_true (tp_future_join (f->future, 0, NULL, NULL));
}

static const char *const endings[] = { "none", "cancel",           "cancellable", "group",
                                       "key",  "return-on-cancel", NULL };

TEST_EACH (it_outlasts_the_end_of_the_future, ending, endings)
{
  f->future =
      start_and_enter (f, new_gated (f, "group", f->group, "key", "k", "cancellable",
                                     f->cancellable, "return-on-cancel", ending == 5, NULL));

  if (ending == 1 || ending == 5)
    tp_future_cancel (f->future, TRUE);
  else if (ending == 2)
    g_cancellable_cancel (f->cancellable);
  else if (ending == 3)
    tp_task_group_cancel (f->group);
  else if (ending == 4)
    start_in_group (f, new_echo (f, 1, "key", "k", NULL));

  g_assert_cmpint (tp_future_is_done (f->future), ==, ending != 0);
  assert_join_lasts_until_the_gate_opens (f);
}

TEST (it_outlasts_a_timeout)
{
  f->future = start_and_enter (f, new_gated (f, "timeout", 50 * SHORT_TIME, NULL));
  assert_ends_with (f->future, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  assert_join_lasts_until_the_gate_opens (f);
}

TEST (it_outlasts_the_cancelling_of_a_bare_function)
{
  f->future = keep_future (f, submit (f->executor, gate_work, &f->gate));
  counter_wait (&f->gate.n_entered, 1);
  tp_future_cancel (f->future, FALSE);
  assert_join_lasts_until_the_gate_opens (f);
}

TEST (it_outlasts_the_cancelling_of_a_series)
{
  f->future = keep_future (
      f, tp_executor_schedule_at_fixed_rate (f->executor, new_gated (f, NULL), 0, 1, NULL));
  counter_wait (&f->gate.n_entered, 1);
  tp_future_cancel (f->future, FALSE);
  assert_join_lasts_until_the_gate_opens (f);
}

/* The run goes on for the second task, with the function and the data of the first. */
TEST (it_outlasts_the_cancelling_of_a_task_whose_run_is_shared)
{
  tp_task_group_set_key_policy (f->group, TP_KEY_POLICY_JOIN);
  f->future = start_and_enter (f, new_gated (f, "group", f->group, "key", "k", NULL));
  start_in_group (f, new_echo (f, 1, "key", "k", NULL));
  tp_future_cancel (f->future, TRUE);
  assert_join_lasts_until_the_gate_opens (f);
}

TEST (it_succeeds_at_once_for_work_that_will_never_start)
{
  TpFuture *futures[3];

  gate_occupy (&f->gate, f->executor, 1);
  futures[0] = start (f, new_echo (f, 1, NULL));
  futures[1] = start (f, new_echo (f, 1, "delay", LONG_TIME, NULL));
  futures[2] =
      keep_future (f, tp_future_chain_with (futures[0], f->executor, add_one, NULL, NULL, NULL));

  for (int i = 2; i >= 0; i--)
    {
      g_assert_false (tp_future_join (futures[i], 0, NULL, NULL));
      tp_future_cancel (futures[i], FALSE);
      g_assert_true (tp_future_join (futures[i], 0, NULL, NULL));
    }
}

TEST (it_succeeds_for_failed_work_and_does_not_read_the_failure)
{
  expect_unread_failure (f, "doomed");
  g_assert_true (tp_future_join (
      start (f, new_task (f, failing_work, NULL, "name", "doomed", NULL)), -1, NULL, NULL));
}

TEST (it_needs_no_main_loop)
{
  hold_context (f);
  f->task = new_echo (f, 1, NULL);
  run_and_note (f, f->task, NULL, "done");

  g_assert_true (tp_future_join (keep_future (f, tp_task_get_future (f->task)), -1, NULL, NULL));
  assert_notes ("");
}

TEST (its_cancellable_ends_it_and_leaves_the_task_alone)
{
  g_autoptr (GError) error = NULL;

  f->future = start_and_enter (f, new_gated (f, NULL));
  g_cancellable_cancel (f->cancellable);
  g_assert_false (tp_future_join (f->future, -1, f->cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_false (tp_future_is_done (f->future));
}

static void
cancel_and_join_self (TpFuture *future, gpointer n_checked)
{
  g_autoptr (GError) error = NULL;

  tp_future_cancel (future, FALSE);
  g_assert_false (tp_future_join (future, -1, NULL, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
  counter_add (n_checked);
}

TEST (cancelled_work_cannot_join_itself)
{
  start (f, new_task (f, cancel_and_join_self, &f->counter, NULL));
  counter_wait (&f->counter, 1);
}

static void
scribble (TpFuture *future, gpointer data)
{
  for (int i = 0; i < 100; i++)
    *(volatile int *) data = i;
  tp_future_return_void (future);
}

/* The sanitizers see a write that comes too late. */
TEST (memory_that_was_lent_to_a_cancelled_task_can_then_be_freed)
{
  set_pool (f, 2, -1);

  for (int i = 0; i < 2000; i++)
    {
      g_autofree int *lent = g_new0 (int, 1);
      g_autoptr (TpFuture) future = submit (f->executor, scribble, lent);

      if (i % 2 == 0)
        g_thread_yield ();
      tp_future_cancel (future, TRUE);
      g_assert_true (tp_future_join (future, -1, NULL, NULL));
      g_assert_true (*lent == 0 || *lent == 99);
    }
}

TEST (a_cancelled_combination_has_no_work_to_wait_for)
{
  TpFuture *input = start_and_enter (f, new_gated (f, NULL));
  TpFuture *all = keep_future (f, tp_future_all (&input, 1));

  g_assert_true (tp_future_cancel (all, TRUE));
  g_assert_true (tp_future_join (all, 0, NULL, NULL));
  gate_open (&f->gate);
}
