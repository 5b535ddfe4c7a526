/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What is true by the time that a call returns, or a callback comes. */

#include "harness.h"

/* For windows that only some interleavings hit. */
#define ROUNDS 200

TEST (nothing_starts_behind_a_cancelled_cancellable)
{
  for (int round = 0; round < ROUNDS; round++)
    {
      GCancellable *shared = keep (f, g_cancellable_new ());
      Counter n_started = { 0 };

      start (f, new_task (f, interruptible_work, &n_started, "cancellable", shared, NULL));
      for (int i = 0; i < 20; i++)
        start (f, new_task (f, counting_work, &f->counter, "cancellable", shared, NULL));

      counter_wait (&n_started, 1);
      g_cancellable_cancel (shared);
      settle (f);
    }

  g_assert_cmpint (counter_get (&f->counter), ==, 0);
}

TEST (a_group_is_idle_when_the_wait_for_its_last_task_returns)
{
  for (int round = 0; round < 10 * ROUNDS; round++)
    {
      assert_succeeds (start_in_group (f, new_echo (f, 1, NULL)));
      g_assert_false (tp_task_group_get_busy (f->group));
      g_assert_cmpfloat (tp_task_group_get_progress (f->group), ==, 1);
    }
}

static void
check_turn_cb (GObject *executor, GAsyncResult *result, gpointer counter)
{
  counter_add (counter);
  g_assert_cmpint (
      g_value_get_int64 (tp_executor_run_finish (TP_EXECUTOR (executor), result, NULL)), ==,
      counter_get (counter));
}

TEST (a_serial_groups_completions_come_in_order)
{
  set_pool (f, 3, -1);
  tp_task_group_set_max_concurrency (f->group, 1);

  for (int i = 1; i <= 10 * ROUNDS; i++)
    tp_executor_run_async (f->executor, new_echo (f, i, "group", f->group, NULL), NULL,
                           check_turn_cb, &f->counter);

  iterate_until (counter_get (&f->counter) == 10 * ROUNDS);
}

static void
dispatch_again (TpFuture *future, gpointer data)
{
  Fixture *f = data;
  g_autoptr (TpFuture) next = NULL;

  counter_add (&f->counter);
  next = tp_executor_dispatch (f->executor, echo_work, dispatch_again, f, NULL, NULL);
  if (next != NULL)
    settle (f);
}

TEST (a_wait_that_times_out_delivers_only_what_was_pending)
{
  dispatch_again (NULL, f);

  g_assert_false (tp_executor_await_termination (f->executor, 0, NULL, NULL));
  g_assert_cmpint (counter_get (&f->counter), ==, 2);
  terminate (f);
}

TEST (closing_delivers_a_wait_for_a_finished_future)
{
  TpFuture *future = start (f, new_echo (f, 1, NULL));

  assert_succeeds (future);
  tp_future_wait_async (future, NULL, store_result, &f->result);

  g_assert_true (tp_executor_close (f->executor, -1, NULL, NULL, NULL));
  g_assert_nonnull (f->result);
  g_assert_true (tp_future_wait_finish (future, next_result (f), NULL));
}

static void
assert_not_terminated (Counter *n_terminated)
{
  g_assert_cmpint (counter_get (n_terminated), ==, 0);
}

TEST (no_notification_follows_terminated)
{
  for (int round = 0; round < ROUNDS; round++)
    {
      TpExecutor *executor = tp_executor_new_fixed (2);
      Counter n_terminated = { 0 };

      g_signal_connect_swapped (executor, "notify", G_CALLBACK (assert_not_terminated),
                                &n_terminated);
      g_signal_connect_swapped (executor, "terminated", G_CALLBACK (counter_add), &n_terminated);
      tp_executor_prestart_all_core_threads (executor);
      tp_executor_shutdown (executor);

      iterate_until (counter_get (&n_terminated) == 1);
      g_assert_true (tp_executor_await_termination (executor, PATIENCE, NULL, NULL));
      iterate_all ();
      g_object_unref (executor);
    }
}

TEST (idle_workers_leave_at_shutdown_while_one_is_busy)
{
  set_pool (f, 4, -1);
  tp_executor_prestart_all_core_threads (f->executor);

  start (f, new_gated (f, NULL));
  tp_executor_shutdown (f->executor);

  poll_until (tp_executor_get_pool_size (f->executor) == 1);
  gate_open (&f->gate);
}
