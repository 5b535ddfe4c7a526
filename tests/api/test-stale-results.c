/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Work succeeds, is cancelled before it is delivered, and is delivered as cancelled: by each means, on each route. */

#include "harness.h"

enum
{
  BY_CANCELLABLE,
  BY_TASK,
  BY_GROUP,
  BY_CLOSE,
  BY_KEY
};

static const char *const means[] = { "cancellable", "task", "group", "close", "key", NULL };

static TpTask *
new_subject (Fixture *f)
{
  hold_context (f);

  return f->task =
             new_echo (f, 1, "group", f->group, "key", "k", "cancellable", f->cancellable, NULL);
}

static void
cancel_after_success (Fixture *f)
{
  settle (f);
  f->future = keep_future (f, tp_task_get_future (f->task));
  assert_returns (f->future, 1);

  if (f->variant == BY_CANCELLABLE)
    g_cancellable_cancel (f->cancellable);
  else if (f->variant == BY_TASK)
    g_assert_false (tp_task_cancel (f->task));
  else if (f->variant == BY_GROUP)
    tp_task_group_cancel (f->group);
  else if (f->variant == BY_CLOSE)
    tp_task_group_close (f->group);
  else
    start_in_group (f, new_echo (f, 2, "key", "k", NULL));

  /* The outcome of the future itself never changes. */
  assert_returns (f->future, 1);
}

TEST_EACH (run_async, variant, means)
{
  run_and_note (f, new_subject (f), NULL, "done");
  cancel_after_success (f);
  iterate_until_notes ("done=cancelled");
}

TEST_EACH (finished_signal, variant, means)
{
  note_finished (new_subject (f));
  start (f, f->task);
  cancel_after_success (f);

  terminate (f);
  assert_notes (variant == BY_CLOSE ? "" : "finished=cancelled");
  g_assert_cmpint (tp_task_get_state (f->task), ==, TP_TASK_STATE_CANCELLED);
}

TEST_EACH (joined_run, variant, means)
{
  TpTask *first = new_echo (f, 1, "group", f->group, "key", "k", NULL);
  gboolean spares_first = variant != BY_GROUP && variant != BY_CLOSE;

  tp_task_group_set_key_policy (f->group, TP_KEY_POLICY_JOIN);
  gate_occupy (&f->gate, f->executor, 1);
  run_and_note (f, first, NULL, "first");
  run_and_note (f, new_subject (f), NULL, "second");
  gate_open (&f->gate);
  cancel_after_success (f);

  /* Under this policy a key cancels nothing. */
  iterate_until_notes (variant == BY_KEY ? "first=1 second=1"
                       : spares_first    ? "first=1 second=cancelled"
                                         : "first=cancelled second=cancelled");
}

TEST (cancellable_of_the_call)
{
  run_and_note (f, new_echo (f, 1, NULL), f->cancellable, "done");
  settle (f);
  g_cancellable_cancel (f->cancellable);
  iterate_until_notes ("done=cancelled");
}

TEST (cancelled_inside_finished)
{
  g_signal_connect_swapped (new_subject (f), "finished", G_CALLBACK (tp_task_group_cancel),
                            f->group);
  run_and_note (f, f->task, NULL, "done");
  iterate_until_notes ("done=cancelled");
}

TEST (cancelled_by_an_earlier_completion)
{
  TpTask *earlier = new_echo (f, 1, NULL);

  g_signal_connect_swapped (earlier, "finished", G_CALLBACK (tp_task_group_cancel), f->group);
  start (f, earlier);
  run_and_note (f, new_subject (f), NULL, "done");
  settle (f);
  iterate_until_notes ("done=cancelled");
}

TEST (stale_failure_is_neither_delivered_nor_logged)
{
  run_and_note (f, new_task (f, failing_work, NULL, "group", f->group, NULL), NULL, "done");
  settle (f);
  tp_task_group_cancel (f->group);
  iterate_until_notes ("done=cancelled");
}

static void
assert_wait_is_cancelled (Fixture *f, TpFuture *future)
{
  g_autoptr (GError) error = NULL;

  g_assert_false (tp_future_wait_finish (future, next_result (f), &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

TEST_EACH (wait_async, variant, means)
{
  TpFuture *future = start (f, new_subject (f));

  tp_future_wait_async (future, NULL, store_result, &f->result);
  cancel_after_success (f);
  assert_wait_is_cancelled (f, future);
}

static void
assert_first_of_batch_is_cancelled (Fixture *f)
{
  g_autoptr (GPtrArray) futures =
      tp_executor_invoke_all_finish (f->executor, next_result (f), NULL);

  assert_cancelled (futures->pdata[0]);
}

TEST_EACH (invoke_all_async, variant, means)
{
  new_subject (f);
  tp_executor_invoke_all_async (f->executor, &f->task, 1, -1, NULL, store_result, &f->result);
  cancel_after_success (f);
  assert_first_of_batch_is_cancelled (f);
}

static TpTask *
give_subject (guint64 index, gpointer data)
{
  Fixture *f = data;

  return index == 0 ? g_object_ref (f->task) : NULL;
}

TEST_EACH (map_next_async, variant, means)
{
  TpMap *map = keep (f, tp_executor_map_tasks (f->executor, 2, give_subject, f, NULL));

  new_subject (f);
  tp_map_next_async (map, NULL, store_result, &f->result);
  cancel_after_success (f);
  assert_cancelled (keep_future (f, tp_map_next_finish (map, next_result (f), NULL)));
}

TEST_EACH (invoke_any_async, variant, means)
{
  g_autoptr (GError) error = NULL;

  new_subject (f);
  tp_executor_invoke_any_async (f->executor, &f->task, 1, -1, NULL, store_result, &f->result);
  cancel_after_success (f);
  g_assert_null (tp_executor_invoke_any_finish (f->executor, next_result (f), &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

TEST_EACH (wait_async_begun_before_the_main_loop_runs, variant, means)
{
  TpFuture *future;

  gate_occupy (&f->gate, f->executor, 1);
  f->task = new_echo (f, 1, "group", f->group, "key", "k", "cancellable", f->cancellable, NULL);
  future = start (f, f->task);
  tp_future_wait_async (future, NULL, store_result, &f->result);
  gate_open (&f->gate);
  cancel_after_success (f);
  assert_wait_is_cancelled (f, future);
}

TEST_EACH (early_result_of_invoke_all_async, variant, means)
{
  TpTask *tasks[] = { new_subject (f), new_echo (f, 2, "delay", LONG_TIME, NULL) };

  tp_executor_invoke_all_async (f->executor, tasks, 2, -1, NULL, store_result, &f->result);
  settle (f);
  iterate_all ();
  cancel_after_success (f);
  tp_task_cancel (tasks[1]);
  assert_first_of_batch_is_cancelled (f);
}

static TpTask *
give_subject_second (guint64 index, gpointer f)
{
  return index == 0 ? tp_task_new (echo_work, NULL, NULL) : give_subject (index - 1, f);
}

TEST_EACH (result_waiting_in_the_window_of_a_map, variant, means)
{
  TpMap *map = keep (f, tp_executor_map_tasks (f->executor, 2, give_subject_second, f, NULL));

  new_subject (f);
  assert_returns (keep_future (f, tp_map_next (map, PATIENCE, NULL, NULL)), 0);
  settle (f);
  iterate_all ();
  cancel_after_success (f);
  assert_cancelled (keep_future (f, tp_map_next (map, PATIENCE, NULL, NULL)));
}

TEST_EACH (wait_for_all, variant, means)
{
  TpFuture *inputs[] = { start (f, new_subject (f)), start (f, new_echo (f, 2, NULL)) };
  TpFuture *all = keep_future (f, tp_future_all (inputs, 2));

  tp_future_wait_async (all, NULL, store_result, &f->result);
  cancel_after_success (f);
  assert_wait_is_cancelled (f, all);
}

TEST (stale_failure_of_a_joined_run_is_not_logged)
{
  tp_task_group_set_key_policy (f->group, TP_KEY_POLICY_JOIN);
  run_and_note (f, new_task (f, failing_work, NULL, "group", f->group, "key", "k", NULL), NULL,
                "done");
  settle (f);
  tp_task_group_cancel (f->group);
  iterate_until_notes ("done=cancelled");
}

TEST_EACH (result_that_was_delivered_stays_good_for_every_kind_of_wait, variant, means)
{
  run_and_note (f, new_subject (f), NULL, "done");
  iterate_until_notes ("done=1");
  cancel_after_success (f);

  tp_future_wait_async (f->future, NULL, store_result, &f->result);
  g_assert_true (tp_future_wait_finish (f->future, next_result (f), NULL));

  f->future = keep_future (f, tp_future_all (&f->future, 1));
  tp_future_wait_async (f->future, NULL, store_result, &f->result);
  g_assert_true (tp_future_wait_finish (f->future, next_result (f), NULL));
  g_assert_cmpint (tp_task_get_state (f->task), ==, TP_TASK_STATE_SUCCEEDED);
}
