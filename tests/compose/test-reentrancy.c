/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Calling back into the library from these features' callbacks and signals. */

#include "fixture.h"

static void
run_again (TpTask *task, TpFuture *future, Fixture *f)
{
  if (counter_get (&f->counter) < 3)
    start (f, task);
}

static void
test_finished_can_submit_its_task_again (Fixture *f)
{
  TpTask *task = new_task (f, counting_work, &f->counter, "group", f->group, "key", "k", NULL);

  if (f->variant)
    hold_context (f);
  tp_task_group_set_max_concurrency (f->group, 1);
  trace_finished (f, task);
  g_signal_connect (task, "finished", G_CALLBACK (run_again), f);
  trace_signal (f, f->group, "drained");
  start (f, task);
  iterate_until_trace (f, "finished=1 finished=2 finished=3 drained");
}

static void
refill (TpTaskGroup *group, Fixture *f)
{
  if (counter_get (&f->counter) < 3)
    start_in_group (f, new_task (f, counting_work, &f->counter, NULL));
}

static void
test_drained_can_refill_its_group (Fixture *f)
{
  trace_signal (f, f->group, "drained");
  g_signal_connect (f->group, "drained", G_CALLBACK (refill), f);
  refill (f->group, f);
  iterate_until_trace (f, "drained drained drained");
}

static void
test_drained_can_drop_the_last_reference (Fixture *f)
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

static void
test_finished_can_close_the_group (Fixture *f)
{
  TpTask *tasks[] = { new_echo (f, 1, "group", f->group, NULL),
                      new_echo (f, 2, "group", f->group, NULL) };

  trace_signal (f, f->group, "drained");
  for (int i = 0; i < 2; i++)
    {
      trace_finished (f, tasks[i]);
      g_signal_connect_swapped (tasks[i], "finished", G_CALLBACK (tp_task_group_close), f->group);
      run_and_trace (f, tasks[i], NULL, "done");
    }

  terminate (f);
  assert_trace (f, "finished=1 done=cancelled done=cancelled");
}

static void
test_notify_can_close_the_group (Fixture *f)
{
  TpTask *task = new_echo (f, 1, "group", f->group, NULL);

  g_signal_connect_swapped (task, "notify::state", G_CALLBACK (tp_task_group_close), f->group);
  trace_finished (f, task);
  run_and_trace (f, task, NULL, "done");

  terminate (f);
  assert_trace (f, "done=cancelled");
}

static void
reporting_work (TpFuture *future, gpointer counter)
{
  tp_future_report_progress (future, 0.5, NULL);
  interruptible_work (future, counter);
}

static void
test_progress_handler_can_cancel_its_task (Fixture *f)
{
  TpTask *task = new_task (f, reporting_work, &f->counter, NULL);

  g_signal_connect (task, "notify::progress", G_CALLBACK (tp_task_cancel), NULL);
  run_and_trace (f, task, NULL, "done");
  iterate_until_trace (f, "done=cancelled");
}

static void
run_modal_loop (Fixture *f)
{
  run_and_trace (f, new_echo (f, 2, "group", f->group, NULL), NULL, "inner");
  iterate_until_trace (f, "inner=2");
  trace (f, "returned");
}

static void
test_finished_can_run_a_modal_loop (Fixture *f)
{
  TpTask *task = new_echo (f, 1, "group", f->group, NULL);

  g_signal_connect_swapped (task, "finished", G_CALLBACK (run_modal_loop), f);
  trace_signal (f, f->group, "drained");
  run_and_trace (f, task, NULL, "outer");
  iterate_until_trace (f, "inner=2 returned outer=1 drained");
}

static void
test_drained_can_terminate_the_executor (Fixture *f)
{
  g_signal_connect_swapped (f->group, "drained", G_CALLBACK (terminate), f);
  trace_signal (f, f->executor, "terminated");
  start_in_group (f, new_echo (f, 1, NULL));
  iterate_until_trace (f, "terminated");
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

static void
test_interruption_handler_can_use_the_group (Fixture *f)
{
  tp_task_group_set_key_policy (f->group, f->variant);
  start_and_enter (
      f, new_task (f, listening_work, f, "group", f->group, "key", "k", "name", "listener", NULL));
  tp_task_group_cancel (f->group);
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

static void
test_interruption_handler_can_cancel_the_task_that_replaces_it (Fixture *f)
{
  start_and_enter (f, new_task (f, listening_work, f, "group", f->group, "key", "k", NULL));
  assert_cancelled (start_in_group (f, new_traced (f, "ran", "key", "k", NULL)));
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

static void
test_destroy_notify_can_use_the_group (Fixture *f)
{
  tp_task_group_set_key_policy (f->group, f->variant);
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

static void
test_rejection_handler_can_schedule_a_retry (Fixture *f)
{
  set_pool (f, 1, 0);
  tp_task_group_set_key_policy (f->group, f->variant);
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

  trace_outcome (f, "next", future != NULL ? tp_future_get_value (future) : NULL, NULL);
  if (future != NULL)
    tp_map_next_async (TP_MAP (map), NULL, map_cb, f);
}

static void
test_map_lives_on_in_its_callbacks (Fixture *f)
{
  TpMap *map = tp_executor_map_tasks (f->executor, 2, make_three, &f->counter, count_call);

  tp_map_next_async (map, NULL, map_cb, f);
  g_object_unref (map);
  iterate_until_trace (f, "next=0 next=1 next=2 next=ok");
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

static void
test_continuation_can_extend_its_own_chain (Fixture *f)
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

static void
test_series_can_shut_its_executor_down (Fixture *f)
{
  assert_cancelled (keep_future (
      f, tp_executor_schedule_at_fixed_rate (
             f->executor, new_task (f, stopping_work, f->executor, NULL), 0, 1, NULL)));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  add_variants ("/reentrancy/finished-can-submit-its-task-again",
                test_finished_can_submit_its_task_again, callers);
  add_test ("/reentrancy/drained-can-refill-its-group", test_drained_can_refill_its_group);
  add_test ("/reentrancy/drained-can-drop-the-last-reference",
            test_drained_can_drop_the_last_reference);
  add_test ("/reentrancy/finished-can-close-the-group", test_finished_can_close_the_group);
  add_test ("/reentrancy/notify-can-close-the-group", test_notify_can_close_the_group);
  add_test ("/reentrancy/progress-handler-can-cancel-its-task",
            test_progress_handler_can_cancel_its_task);
  add_test ("/reentrancy/finished-can-run-a-modal-loop", test_finished_can_run_a_modal_loop);
  add_test ("/reentrancy/drained-can-terminate-the-executor",
            test_drained_can_terminate_the_executor);
  add_variants ("/reentrancy/interruption-handler-can-use-the-group",
                test_interruption_handler_can_use_the_group, key_policies);
  add_test ("/reentrancy/interruption-handler-can-cancel-the-task-that-replaces-it",
            test_interruption_handler_can_cancel_the_task_that_replaces_it);
  add_variants ("/reentrancy/destroy-notify-can-use-the-group",
                test_destroy_notify_can_use_the_group, key_policies);
  add_variants ("/reentrancy/rejection-handler-can-schedule-a-retry",
                test_rejection_handler_can_schedule_a_retry, key_policies);
  add_test ("/reentrancy/map-lives-on-in-its-callbacks", test_map_lives_on_in_its_callbacks);
  add_test ("/reentrancy/continuation-can-extend-its-own-chain",
            test_continuation_can_extend_its_own_chain);
  add_test ("/reentrancy/series-can-shut-its-executor-down",
            test_series_can_shut_its_executor_down);

  return g_test_run ();
}
