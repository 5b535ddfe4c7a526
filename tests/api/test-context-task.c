/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpContextTask: an asynchronous operation in a pool's slot. */

#include "harness.h"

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

TEST (function_may_be_a_closure)
{
  GClosure *closure = g_cclosure_new (G_CALLBACK (begin_operation), f, NULL);

  run_and_note (f, keep (f, tp_context_task_new_with_closure (closure)), NULL, "done");
  answer (f, 1);
  iterate_until_notes ("done=1");
}

TEST (result_may_come_later)
{
  run_and_note (f, new_operation (f), NULL, "done");
  g_assert_null (f->future);
  iterate_until_set (&f->future);
  iterate_all ();
  assert_notes ("");
  g_assert_cmpuint (tp_executor_get_active_count (f->executor), ==, 1);

  answer (f, 1);
  iterate_until_notes ("done=1");
}

TEST (result_or_error_may_come_at_once)
{
  run_and_note (f, keep (f, tp_context_task_new (echo_work, GINT_TO_POINTER (1), NULL)), NULL, "a");
  run_and_note (f, keep (f, tp_context_task_new (failing_work, NULL, NULL)), NULL, "b");
  iterate_until_notes ("a=1 b=failed");
}

static gpointer
answer_from_thread (gpointer future)
{
  tp_future_return_int (future, 1);
  tp_future_unref (future);

  return NULL;
}

TEST (result_may_come_from_another_thread)
{
  run_and_note (f, new_operation (f), NULL, "done");
  iterate_until_set (&f->future);
  g_thread_join (g_thread_new ("answer", answer_from_thread, g_steal_pointer (&f->future)));
  iterate_until_notes ("done=1");
}

static const char *const limits[] = { "pool", "group", NULL };

TEST_EACH (operations_take_turns_by_priority, variant, limits)
{
  TpTask *tasks[] = { new_operation (f), new_operation (f), new_operation (f) };

  set_pool (f, variant == 0 ? 1 : 3, -1);
  tp_task_group_set_max_concurrency (f->group, variant);
  for (int i = 0; i < 3; i++)
    tp_task_set_group (tasks[i], f->group);
  tp_task_set_priority (tasks[2], TP_PRIORITY_HIGH);
  run_and_note (f, tasks[0], NULL, "first");
  run_and_note (f, tasks[1], NULL, "normal");
  run_and_note (f, tasks[2], NULL, "high");

  answer (f, 1);
  iterate_until_notes ("first=1");
  answer (f, 2);
  iterate_until_notes ("high=2");
  answer (f, 3);
  iterate_until_notes ("normal=3");
}

TEST (progress_reaches_the_task_and_its_group)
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

TEST (dropped_future_fails_the_task_and_frees_the_slot)
{
  TpFuture *future = start_and_begin (f, new_operation (f));

  g_clear_pointer (&f->future, tp_future_unref);
  iterate_until_done (f, future);
  assert_ends_with (future, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_NO_RESULT);
  settle (f);
}

TEST (unread_failure_is_logged_once)
{
  TpTask *task = keep (f, tp_context_task_new (failing_work, NULL, NULL));

  tp_task_set_name (task, "download");
  iterate_until_done (f, start (f, task));
  expect_unread_failure (f, "download");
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

TEST_EACH (cancellable_fires_only_on_the_context, variant, interruptions)
{
  TpTask *task = new_operation (f);

  run_and_note (f, task, NULL, "done");
  iterate_until_set (&f->future);
  note_emission (tp_future_get_cancellable (f->future), "cancelled");
  if (variant == BY_THREAD)
    g_thread_join (g_thread_new ("canceller", cancel_from_thread, task));
  else
    assert_hands_back (f, "");
  assert_notes ("");
  iterate_until_notes ("cancelled");

  /* The slot is held until the operation answers. */
  g_assert_cmpuint (tp_executor_get_active_count (f->executor), ==, 1);
  answer (f, 1);
  iterate_until_notes (variant == BY_THREAD ? "done=cancelled" : "done=1");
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
  note ("begun");
}

TEST (timeout_interrupts_the_operation)
{
  TpTask *task = keep (f, tp_context_task_new (begin_endless_operation, f, NULL));
  g_autoptr (GError) error = NULL;

  tp_task_set_timeout (task, 4 * SHORT_TIME);
  tp_executor_run_async (f->executor, task, NULL, store_result, &f->result);
  g_assert_null (tp_executor_run_finish (f->executor, next_result (f), &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

TEST (task_that_is_cancelled_before_its_call_is_never_called)
{
  TpFuture *future = start (f, new_operation (f));

  wait_until_running (future);
  tp_future_cancel (future, TRUE);
  settle (f);
  iterate_all ();
  g_assert_cmpint (counter_get (&f->counter), ==, 0);
}

TEST (series_calls_the_function_for_each_run)
{
  TpFuture *future = keep_future (
      f, tp_executor_schedule_with_fixed_delay (
             f->executor, keep (f, tp_context_task_new (counting_work, &f->counter, NULL)), 0, 1,
             NULL));

  iterate_until (counter_get (&f->counter) >= 3);
  tp_future_cancel (future, TRUE);
  settle (f);
}

TEST (caller_runs_counts_as_abort)
{
  set_pool (f, 1, 0);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_CALLER_RUNS);
  gate_occupy (&f->gate, f->executor, 1);
  assert_refused (f, new_operation (f), TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SATURATED);
  iterate_all ();
  g_assert_cmpint (counter_get (&f->counter), ==, 0);
}

TEST (blocking_the_context_on_the_task_fails)
{
  TpFuture *future = start (f, new_operation (f));
  TpFuture *continuation =
      keep_future (f, tp_future_chain_with (future, f->executor, add_one, NULL, NULL, NULL));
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

TEST (blocking_the_context_on_a_task_behind_it_fails)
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

static void
return_when_main_thread_waits (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  counter_wait (&f->counter, 1);
  poll_until (main_thread_is_asleep ());
  tp_future_return_void (future);
}

TEST (wait_fails_when_the_last_worker_comes_to_need_the_context)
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

TEST (wait_fails_when_an_operation_overtakes_its_task)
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

TEST (task_behind_one_that_will_time_out_can_be_waited_for)
{
  TpTask *operation = new_operation (f);

  tp_task_set_timeout (operation, SHORT_TIME);
  start (f, operation);
  assert_returns (start (f, new_echo (f, 2, NULL)), 2);
}

TEST (task_behind_it_can_be_waited_for_while_a_worker_is_free)
{
  set_pool (f, 2, -1);
  start_and_begin (f, new_operation (f));

  for (int i = 0; i < 100; i++)
    assert_returns (start (f, new_echo (f, i, NULL)), i);

  answer (f, 1);
}

TEST (blocking_the_context_for_room_fails)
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

TEST (only_worker_can_wait_for_an_operation)
{
  f->task = new_operation (f);
  run_and_note (f, new_task (f, wait_for_operation, f, NULL), NULL, "done");
  answer (f, 1);
  iterate_until_notes ("done=ok");
}

TEST (shutdown_now_needs_no_context_that_is_never_iterated)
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

TEST (answered_task_can_be_waited_for_on_its_context)
{
  for (int i = 0; i < 20; i++)
    {
      TpFuture *future = start (f, new_operation (f));

      answer (f, i);
      assert_returns (future, i);
    }
}

TEST (waiting_for_termination_fails_while_a_cancelled_operation_needs_the_context)
{
  g_autoptr (GError) error = NULL;

  f->task = keep (f, tp_context_task_new (begin_endless_operation, f, NULL));
  run_and_note (f, f->task, NULL, "done");
  iterate_until_notes ("begun");
  tp_task_cancel (f->task);
  tp_executor_shutdown (f->executor);

  g_assert_false (tp_executor_await_termination (f->executor, PATIENCE, NULL, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
  iterate_until_notes ("done=cancelled");
}

TEST (stale_failure_is_not_logged)
{
  TpTask *task = new_operation (f);

  run_and_note (f, task, f->cancellable, "done");
  iterate_until_set (&f->future);
  failing_work (f->future, NULL);
  g_clear_pointer (&f->future, tp_future_unref);
  settle (f);

  g_cancellable_cancel (f->cancellable);
  iterate_until_notes ("done=cancelled");
}

static void
keep_operation (TpFuture *future, gpointer operations)
{
  g_ptr_array_add (operations, tp_future_ref (future));
}

TEST (operations_hold_places_but_no_threads)
{
  g_autoptr (GPtrArray) operations =
      g_ptr_array_new_with_free_func ((GDestroyNotify) tp_future_unref);

  set_pool (f, 200, -1);
  count_new_threads (f->executor, &f->counter);
  for (int i = 0; i < 250; i++)
    start_in_group (f, keep (f, tp_context_task_new (keep_operation, operations, NULL)));

  for (guint i = 0; i < 250; i++)
    {
      iterate_until (operations->len >= MIN (i + 200, 250));
      iterate_all ();
      g_assert_cmpuint (operations->len, ==, MIN (i + 200, 250));
      tp_future_return_void (operations->pdata[i]);
    }

  iterate_until (!tp_task_group_get_busy (f->group));
  g_assert_cmpint (counter_get (&f->counter), ==, 0);
}

TEST (operation_and_ordinary_work_share_the_places_of_a_pool)
{
  TpFuture *behind;

  settle (f);
  start_and_begin (f, new_operation (f));
  behind = start (f, new_gated (f, NULL));
  wait_until_still ("pool", SHORT_TIME);
  g_assert_cmpint (tp_future_get_state (behind), ==, TP_TASK_STATE_PENDING);

  answer (f, 1);
  counter_wait (&f->gate.n_entered, 1);
  start (f, new_operation (f));
  iterate_all ();
  g_assert_null (f->future);

  gate_open (&f->gate);
  answer (f, 2);
}

TEST_EACH (operation_can_lend_its_place_to_one_child_at_a_time, by_group, limits)
{
  TpTask *task = new_operation (f);
  TpFuture *children[2];

  tp_task_group_set_max_concurrency (f->group, by_group ? 2 : 0);
  set_pool (f, by_group ? 4 : 2, -1);
  start_and_enter (f, new_gated (f, "group", f->group, NULL));
  tp_task_set_group (task, f->group);
  start_and_begin (f, task);
  start_in_group (f, new_noting (f, "unrelated", NULL));

  children[0] = start_in_group (f, new_task (f, interruptible_work, &f->counter, NULL));
  children[1] = start_in_group (f, new_noting (f, "second", NULL));
  tp_future_lend_place (f->future, children[0]);
  tp_future_lend_place (f->future, children[1]);

  counter_wait (&f->counter, 2);
  wait_until_still ("pool", SHORT_TIME);
  assert_notes ("");

  tp_future_cancel (children[0], TRUE);
  iterate_until_notes ("second");
  answer (f, 1);
  iterate_until_notes ("unrelated");
}
