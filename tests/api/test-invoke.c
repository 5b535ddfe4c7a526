/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* invoke_all and invoke_any. Each test runs blocking and asynchronously, unless it says otherwise. */

#include "harness.h"

enum
{
  BLOCKING,
  ASYNC
};

static const char *const styles[] = { "blocking", "async", NULL };

static GPtrArray *
invoke_all (Fixture *f, TpTask **tasks, guint n_tasks, GTimeSpan timeout, GError **error)
{
  if (f->variant == BLOCKING)
    return tp_executor_invoke_all (f->executor, tasks, n_tasks, timeout, f->cancellable, error);

  tp_executor_invoke_all_async (f->executor, tasks, n_tasks, timeout, f->cancellable, store_result,
                                &f->result);
  g_assert_null (f->result);

  return tp_executor_invoke_all_finish (f->executor, next_result (f), error);
}

static TpFuture *
invoke_any (Fixture *f, TpTask **tasks, guint n_tasks, GTimeSpan timeout, GError **error)
{
  if (f->variant == BLOCKING)
    return tp_executor_invoke_any (f->executor, tasks, n_tasks, timeout, f->cancellable, error);

  tp_executor_invoke_any_async (f->executor, tasks, n_tasks, timeout, f->cancellable, store_result,
                                &f->result);
  g_assert_null (f->result);

  return tp_executor_invoke_any_finish (f->executor, next_result (f), error);
}

static void
assert_any_fails (
    Fixture *f, TpTask **tasks, guint n_tasks, GTimeSpan timeout, GQuark domain, int code)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (invoke_any (f, tasks, n_tasks, timeout, &error));
  g_assert_error (error, domain, code);
}

static void
assert_all_fails (Fixture *f, TpTask **tasks, guint n_tasks, GQuark domain, int code)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (invoke_all (f, tasks, n_tasks, -1, &error));
  g_assert_error (error, domain, code);
}

static void
assert_gets_cancelled (Fixture *f, TpTask *task)
{
  assert_cancelled (keep_future (f, tp_task_get_future (task)));
}

TEST_EACH (all_gives_each_outcome_in_the_order_of_the_tasks, variant, styles)
{
  TpTask *tasks[] = { new_echo (f, 1, "delay", SHORT_TIME, NULL),
                      new_task (f, failing_work, NULL, NULL), new_echo (f, 3, NULL) };
  g_autoptr (GPtrArray) futures = invoke_all (f, tasks, 3, G_MAXINT64, NULL);

  g_assert_cmpuint (futures->len, ==, 3);
  for (guint i = 0; i < futures->len; i++)
    g_assert_true (tp_future_is_done (futures->pdata[i]));
  assert_returns (futures->pdata[0], 1);
  assert_ends_with (futures->pdata[1], G_IO_ERROR, G_IO_ERROR_FAILED);
  assert_returns (futures->pdata[2], 3);
}

TEST_EACH (empty_batch, variant, styles)
{
  g_autoptr (GPtrArray) futures = invoke_all (f, NULL, 0, -1, NULL);

  g_assert_cmpuint (futures->len, ==, 0);
  assert_any_fails (f, NULL, 0, -1, G_IO_ERROR, G_IO_ERROR_INVALID_ARGUMENT);
}

TEST_EACH (all_cancels_what_is_late, variant, styles)
{
  TpTask *tasks[] = { new_task (f, interruptible_work, &f->counter, NULL),
                      new_noting (f, "queued", NULL) };
  g_autoptr (GPtrArray) futures = invoke_all (f, tasks, 2, SHORT_TIME, NULL);

  g_assert_true (tp_future_is_cancelled (futures->pdata[0]));
  g_assert_true (tp_future_is_cancelled (futures->pdata[1]));
  terminate (f);
  assert_notes ("");
}

TEST_EACH (all_with_no_time_runs_nothing, variant, styles)
{
  TpTask *task = new_noting (f, "ran", NULL);
  g_autoptr (GPtrArray) futures = invoke_all (f, &task, 1, 0, NULL);

  assert_cancelled (futures->pdata[0]);
  terminate (f);
  assert_notes ("");
}

TEST_EACH (all_outlasts_a_task_that_times_out_by_itself, variant, styles)
{
  TpTask *tasks[] = { new_task (f, interruptible_work, &f->counter, "timeout", SHORT_TIME, NULL),
                      new_echo (f, 2, NULL) };
  g_autoptr (GPtrArray) futures = invoke_all (f, tasks, 2, -1, NULL);

  assert_ends_with (futures->pdata[0], G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  assert_returns (futures->pdata[1], 2);
}

TEST_EACH (any_gives_the_first_success_and_cancels_the_rest, variant, styles)
{
  TpTask *tasks[] = { new_task (f, interruptible_work, &f->counter, NULL),
                      new_task (f, failing_work, NULL, NULL), new_echo (f, 3, NULL),
                      new_echo (f, 4, "delay", LONG_TIME, NULL) };

  set_pool (f, 2, -1);
  tp_executor_prestart_all_core_threads (f->executor);
  assert_returns (keep_future (f, invoke_any (f, tasks, 4, -1, NULL)), 3);
  assert_gets_cancelled (f, tasks[0]);
}

TEST_EACH (any_gives_the_last_error_and_logs_none, variant, styles)
{
  TpTask *tasks[] = { new_task (f, failing_work, NULL, NULL),
                      new_task (f, interruptible_work, &f->counter, "timeout", SHORT_TIME, "delay",
                                20 * SHORT_TIME, NULL) };

  assert_any_fails (f, tasks, 2, -1, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

TEST_EACH (any_times_out, variant, styles)
{
  TpTask *task = new_task (f, interruptible_work, &f->counter, NULL);

  assert_any_fails (f, &task, 1, SHORT_TIME, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  assert_gets_cancelled (f, task);
}

static void
cancelling_work (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  g_cancellable_cancel (f->cancellable);
  interruptible_work (future, &f->counter);
}

TEST_EACH (cancellable_ends_the_wait_and_the_tasks, variant, styles)
{
  TpTask *first = new_task (f, cancelling_work, f, NULL);
  TpTask *second = new_task (f, cancelling_work, f, NULL);

  assert_all_fails (f, &first, 1, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  assert_gets_cancelled (f, first);
  settle (f);

  g_cancellable_reset (f->cancellable);
  assert_any_fails (f, &second, 1, -1, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  assert_gets_cancelled (f, second);
}

TEST_EACH (cancelled_call_runs_nothing, variant, styles)
{
  TpTask *task = new_noting (f, "ran", NULL);

  g_cancellable_cancel (f->cancellable);
  assert_all_fails (f, &task, 1, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  assert_any_fails (f, &task, 1, -1, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  terminate (f);
  assert_notes ("");
}

TEST_EACH (refusal_cancels_what_was_submitted, variant, styles)
{
  TpTask *tasks[] = { new_noting (f, "a", NULL), new_noting (f, "b", NULL) };

  set_pool (f, 1, 1);
  gate_occupy (&f->gate, f->executor, 1);
  assert_all_fails (f, tasks, 2, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SATURATED);
  assert_gets_cancelled (f, tasks[0]);
  assert_any_fails (f, tasks, 2, -1, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SATURATED);
  assert_hands_back (f, "");

  assert_all_fails (f, tasks, 2, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SHUT_DOWN);
  assert_any_fails (f, tasks, 2, -1, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SHUT_DOWN);
}

TEST_EACH (same_task_twice_is_busy, variant, styles)
{
  TpTask *task = new_echo (f, 1, "delay", LONG_TIME, NULL);

  assert_all_fails (f, (TpTask *[]){ task, task }, 2, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_BUSY);
  assert_gets_cancelled (f, task);
}

TEST_EACH (discarded_tasks_do_not_hang_the_batch, variant, styles)
{
  TpTask *tasks[] = { new_echo (f, 1, NULL), new_echo (f, 2, NULL) };

  set_pool (f, 1, 0);
  gate_occupy (&f->gate, f->executor, 1);
  for (int policy = TP_REJECTION_POLICY_DISCARD; policy <= TP_REJECTION_POLICY_DISCARD_OLDEST;
       policy++)
    {
      g_autoptr (GPtrArray) futures = NULL;

      tp_executor_set_rejection_policy (f->executor, policy);
      futures = invoke_all (f, tasks, 2, -1, NULL);
      assert_ends_with (futures->pdata[0], TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED);
      assert_ends_with (futures->pdata[1], TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED);
      assert_any_fails (f, tasks, 2, -1, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED);
    }
}

TEST_EACH (caller_runs_all_but_stops_at_the_first_success, variant, styles)
{
  TpTask *tasks[] = { new_noting (f, "a", NULL), new_noting (f, "b", NULL) };

  set_pool (f, 1, 0);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_CALLER_RUNS);
  gate_occupy (&f->gate, f->executor, 1);
  g_ptr_array_unref (invoke_all (f, tasks, 2, -1, NULL));
  assert_succeeds (keep_future (f, invoke_any (f, tasks, 2, -1, NULL)));
  assert_notes ("a b a");
}

TEST_EACH (block_policy_feeds_a_large_batch_through_a_small_queue, variant, styles)
{
  g_autoptr (GPtrArray) futures = NULL;
  TpTask *tasks[100];

  set_pool (f, 2, 1);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_BLOCK);
  for (int i = 0; i < 100; i++)
    tasks[i] = new_echo (f, i, NULL);

  futures = invoke_all (f, tasks, 100, -1, NULL);
  for (int i = 0; i < 100; i++)
    assert_returns (futures->pdata[i], i);
}

TEST (shutdown_now_ends_an_async_batch)
{
  TpTask *task = new_noting (f, "queued", NULL);
  g_autoptr (GPtrArray) futures = NULL;

  tp_executor_set_paused (f->executor, TRUE);
  tp_executor_invoke_all_async (f->executor, &task, 1, LONG_TIME, NULL, store_result, &f->result);
  assert_hands_back (f, "queued");
  terminate (f);
  g_assert_nonnull (f->result);

  futures = tp_executor_invoke_all_finish (f->executor, next_result (f), NULL);
  assert_cancelled (futures->pdata[0]);
}

static void
invoke_nested (Fixture *f)
{
  TpTask *all[] = { new_echo (f, 1, NULL), new_echo (f, 2, NULL) };
  TpTask *any[] = { new_task (f, failing_work, NULL, NULL), new_echo (f, 4, NULL),
                    new_noting (f, "needless", NULL) };
  g_autoptr (GPtrArray) futures = invoke_all (f, all, 2, -1, NULL);

  assert_returns (futures->pdata[0], 1);
  assert_returns (futures->pdata[1], 2);
  assert_returns (keep_future (f, invoke_any (f, any, 3, -1, NULL)), 4);
}

TEST (blocking_calls_nest_on_a_pool_of_one)
{
  call_on_worker (f, invoke_nested, NULL);
  terminate (f);
  assert_notes ("");
}

static void
invoke_any_nested_and_held (Fixture *f)
{
  TpTask *tasks[] = { new_task (f, failing_work, NULL, "group", f->group, NULL),
                      new_echo (f, 2, "group", f->group, NULL) };

  start_in_group (f, new_echo (f, 0, NULL));
  assert_returns (keep_future (f, invoke_any (f, tasks, 2, -1, NULL)), 2);
}

TEST (nested_any_gets_through_a_serial_group)
{
  tp_task_group_set_max_concurrency (f->group, 1);
  call_on_worker (f, invoke_any_nested_and_held, NULL);
}

static void
invoke_nested_with_timeout (Fixture *f)
{
  TpTask *task = new_noting (f, "ran", NULL);

  assert_any_fails (f, &task, 1, SHORT_TIME, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

TEST (nested_call_with_a_timeout_lends_nothing)
{
  call_on_worker (f, invoke_nested_with_timeout, NULL);
  terminate (f);
  assert_notes ("");
}

static void
saturate_and_block (Fixture *f)
{
  set_pool (f, 1, 0);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_BLOCK);
  gate_occupy (&f->gate, f->executor, 1);
}

TEST (timeout_ends_a_submission_that_is_blocked)
{
  TpTask *task = new_echo (f, 1, NULL);
  g_autoptr (GPtrArray) futures = NULL;

  saturate_and_block (f);
  futures = invoke_all (f, &task, 1, SHORT_TIME, NULL);
  assert_cancelled (futures->pdata[0]);
  assert_any_fails (f, &task, 1, SHORT_TIME, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

static gpointer
cancel_when_pending (gpointer data)
{
  Fixture *f = data;

  poll_until (tp_task_group_get_busy (f->group));
  g_cancellable_cancel (f->cancellable);

  return NULL;
}

TEST (cancellable_ends_a_submission_that_is_blocked)
{
  GThread *canceller = g_thread_new ("canceller", cancel_when_pending, f);
  TpTask *task = new_echo (f, 1, "group", f->group, NULL);

  saturate_and_block (f);
  assert_all_fails (f, &task, 1, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_thread_join (canceller);
}
