/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Calling back into the library from these features' callbacks and signals. */

#include "harness.h"

static void
run_again (TpTask *task, TpFuture *future, Fixture *f)
{
  if (counter_get (&f->counter) < 3)
    start (f, task);
}

TEST_EACH (finished_can_submit_its_task_again, variant, callers)
{
  TpTask *task = new_task (f, counting_work, &f->counter, "group", f->group, "key", "k", NULL);

  if (variant)
    hold_context (f);
  tp_task_group_set_max_concurrency (f->group, 1);
  note_finished (task);
  g_signal_connect (task, "finished", G_CALLBACK (run_again), f);
  note_emission (f->group, "drained");
  start (f, task);
  iterate_until_notes ("finished=1 finished=2 finished=3 drained");
}

static void
refill (TpTaskGroup *group, Fixture *f)
{
  if (counter_get (&f->counter) < 3)
    start_in_group (f, new_task (f, counting_work, &f->counter, NULL));
}

TEST (drained_can_refill_its_group)
{
  note_emission (f->group, "drained");
  g_signal_connect (f->group, "drained", G_CALLBACK (refill), f);
  refill (f->group, f);
  iterate_until_notes ("drained drained drained");
}

TEST (drained_can_drop_the_last_reference)
{
  TpTaskGroup *group = tp_task_group_new (f->executor);
  g_autoptr (TpTask) task = tp_task_new (echo_work, NULL, NULL);

  g_signal_connect (group, "drained", G_CALLBACK (g_object_unref), NULL);
  g_object_add_weak_pointer (G_OBJECT (group), (gpointer *) &group);
  hold_context (f);
  tp_future_unref (tp_task_group_submit_task (group, task, NULL));
  g_clear_object (&task);

  iterate_until (group == NULL);
  g_assert_cmpuint (tp_executor_get_task_count (f->executor), ==, 1);
}

TEST (finished_can_close_the_group)
{
  TpTask *tasks[] = { new_echo (f, 1, "group", f->group, NULL),
                      new_echo (f, 2, "group", f->group, NULL) };

  note_emission (f->group, "drained");
  for (int i = 0; i < 2; i++)
    {
      note_finished (tasks[i]);
      g_signal_connect_swapped (tasks[i], "finished", G_CALLBACK (tp_task_group_close), f->group);
      run_and_note (f, tasks[i], NULL, "done");
    }

  terminate (f);
  assert_notes ("finished=1 done=cancelled done=cancelled");
}

TEST (notify_can_close_the_group)
{
  TpTask *task = new_echo (f, 1, "group", f->group, NULL);

  g_signal_connect_swapped (task, "notify::state", G_CALLBACK (tp_task_group_close), f->group);
  note_finished (task);
  run_and_note (f, task, NULL, "done");

  terminate (f);
  assert_notes ("done=cancelled");
}

static void
reporting_work (TpFuture *future, gpointer counter)
{
  tp_future_report_progress (future, 0.5, NULL);
  interruptible_work (future, counter);
}

TEST (progress_handler_can_cancel_its_task)
{
  TpTask *task = new_task (f, reporting_work, &f->counter, NULL);

  g_signal_connect (task, "notify::progress", G_CALLBACK (tp_task_cancel), NULL);
  run_and_note (f, task, NULL, "done");
  iterate_until_notes ("done=cancelled");
}

static void
run_modal_loop (Fixture *f)
{
  run_and_note (f, new_echo (f, 2, "group", f->group, NULL), NULL, "inner");
  iterate_until_notes ("inner=2");
  note ("returned");
}

TEST (finished_can_run_a_modal_loop)
{
  TpTask *task = new_echo (f, 1, "group", f->group, NULL);

  g_signal_connect_swapped (task, "finished", G_CALLBACK (run_modal_loop), f);
  note_emission (f->group, "drained");
  run_and_note (f, task, NULL, "outer");
  iterate_until_notes ("returned outer=1 drained");
}

TEST (drained_can_terminate_the_executor)
{
  g_signal_connect_swapped (f->group, "drained", G_CALLBACK (terminate), f);
  note_emission (f->executor, "terminated");
  start_in_group (f, new_echo (f, 1, NULL));
  iterate_until_notes ("terminated");
}

/* Goes through each lock of the features, which would hang if the caller held it. */
static void
use_everything (gpointer data)
{
  Fixture *f = data;
  TpTaskGroup *group = f->group;

  tp_task_group_get_progress (group);
  tp_task_group_set_max_concurrency (group, 1);
  tp_task_group_cancel (group);
  g_free (tp_executor_dump (f->executor));
  tp_future_cancel (start_in_group (f, new_echo (f, 0, "key", "other", "delay", LONG_TIME, NULL)),
                    FALSE);
  counter_add (&f->counter);
}

static void
listening_work (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  g_signal_connect_swapped (tp_future_get_cancellable (future), "cancelled",
                            G_CALLBACK (use_everything), f);
  gate_work (future, &f->gate);
}

static const char *const key_policies[] = { "replace", "join", NULL };

TEST_EACH (interruption_handler_can_use_the_group, variant, key_policies)
{
  tp_task_group_set_key_policy (f->group, variant);
  start_and_enter (
      f, new_task (f, listening_work, f, "group", f->group, "key", "k", "name", "listener", NULL));
  tp_task_group_cancel (f->group);
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

TEST (interruption_handler_can_cancel_the_task_that_replaces_it)
{
  start_and_enter (f, new_task (f, listening_work, f, "group", f->group, "key", "k", NULL));
  assert_cancelled (start_in_group (f, new_noting (f, "ran", "key", "k", NULL)));
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

TEST_EACH (destroy_notify_can_use_the_group, variant, key_policies)
{
  tp_task_group_set_key_policy (f->group, variant);
  tp_task_group_set_max_concurrency (f->group, 1);
  gate_occupy (&f->gate, f->executor, 1);
  for (int i = 0; i < 6; i++)
    {
      g_autoptr (TpTask) task = tp_task_new (failing_work, f, use_everything);

      g_object_set (task, "key", i < 3 ? NULL : "k", "delay", i % 2 * LONG_TIME, NULL);
      start_in_group (f, task);
    }

  tp_task_group_cancel (f->group);
  g_assert_cmpint (counter_get (&f->counter), ==, 6);
  g_assert_false (tp_task_group_get_busy (f->group));
}

static void
retry_later (TpExecutor *executor, TpTask *task, TpRejectReason reason, Fixture *f)
{
  f->future = keep_future (f, tp_executor_schedule (executor, task, 1, NULL));
}

TEST_EACH (rejection_handler_can_schedule_a_retry, variant, key_policies)
{
  set_pool (f, 1, 0);
  tp_task_group_set_key_policy (f->group, variant);
  tp_task_group_set_max_concurrency (f->group, 1);
  g_signal_connect (f->executor, "task-rejected", G_CALLBACK (retry_later), f);
  gate_occupy (&f->gate, f->executor, 1);
  assert_refused (f, new_echo (f, 1, "group", f->group, "key", "k", NULL), TP_EXECUTOR_ERROR,
                  TP_EXECUTOR_ERROR_SATURATED);

  gate_open (&f->gate);
  assert_returns (f->future, 1);
}

static TpTask *
make_three (guint64 index, gpointer data)
{
  return index < 3 ? tp_task_new (echo_work, GINT_TO_POINTER ((int) index), NULL) : NULL;
}

static void
map_cb (GObject *map, GAsyncResult *result, gpointer f)
{
  g_autoptr (TpFuture) future = tp_map_next_finish (TP_MAP (map), result, NULL);

  note_outcome ("next", future != NULL ? tp_future_get_value (future) : NULL, NULL);
  if (future != NULL)
    tp_map_next_async (TP_MAP (map), NULL, map_cb, f);
}

TEST (map_lives_on_in_its_callbacks)
{
  TpMap *map = tp_executor_map_tasks (f->executor, 2, make_three, &f->counter, count_call);

  tp_map_next_async (map, NULL, map_cb, f);
  g_object_unref (map);
  iterate_until_notes ("next=0 next=1 next=2 next=ok");
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

static void
extend_chain (TpFuture *future, TpFuture *previous, gpointer data)
{
  Fixture *f = data;

  counting_work (future, &f->counter);
  if (counter_get (&f->counter) < 1000)
    tp_future_unref (tp_future_chain_with (future, f->executor, extend_chain, f, NULL, NULL));
}

TEST (continuation_can_extend_its_own_chain)
{
  keep_future (f, tp_future_chain_with (start (f, new_echo (f, 0, NULL)), f->executor, extend_chain,
                                        f, NULL, NULL));
  counter_wait (&f->counter, 1000);
  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), ==, 1000);
}

static void
stopping_work (TpFuture *future, gpointer executor)
{
  tp_executor_shutdown (executor);
  tp_future_return_void (future);
}

TEST (series_can_shut_its_executor_down)
{
  assert_cancelled (keep_future (
      f, tp_executor_schedule_at_fixed_rate (
             f->executor, new_task (f, stopping_work, f->executor, NULL), 0, 1, NULL)));
}
