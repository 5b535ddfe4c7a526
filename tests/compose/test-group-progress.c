/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* busy, n-pending, progress and `drained`. */

#include "fixture.h"

static void
assert_counts (Fixture *f, guint n_pending, double progress)
{
  guint n_got;
  double progress_got;
  gboolean busy;

  g_object_get (f->group, "n-pending", &n_got, "progress", &progress_got, "busy", &busy, NULL);
  g_assert_cmpuint (n_got, ==, n_pending);
  g_assert_cmpuint (tp_task_group_get_n_pending (f->group), ==, n_pending);
  g_assert_cmpint (busy, ==, n_pending > 0);
  g_assert_cmpint (tp_task_group_get_busy (f->group), ==, n_pending > 0);
  g_assert_cmpfloat_with_epsilon (progress_got, progress, 1e-9);
  g_assert_cmpfloat_with_epsilon (tp_task_group_get_progress (f->group), progress, 1e-9);
}

static void
half_done_work (TpFuture *future, gpointer gate)
{
  tp_future_report_progress (future, 0.9, NULL);
  tp_future_report_progress (future, 0.5, NULL);
  gate_work (future, gate);
}

static void
test_progress_counts_ended_and_partial_work (Fixture *f)
{
  tp_executor_set_paused (f->executor, TRUE);
  start_in_group (f, new_echo (f, 1, NULL));
  start_in_group (f, new_task (f, half_done_work, &f->gate, NULL));
  f->future = start_in_group (f, new_echo (f, 2, NULL));
  start_in_group (f, new_echo (f, 3, NULL));
  assert_counts (f, 4, 0);

  tp_executor_set_paused (f->executor, FALSE);
  counter_wait (&f->gate.n_entered, 1);
  assert_counts (f, 3, 1.5 / 4);

  tp_future_cancel (f->future, FALSE);
  assert_counts (f, 2, 2.5 / 4);

  gate_open (&f->gate);
  settle (f);
  assert_counts (f, 0, 1);
}

static void
test_progress_starts_again_after_an_idle_spell (Fixture *f)
{
  start_in_group (f, new_echo (f, 1, NULL));
  settle (f);
  assert_counts (f, 0, 1);

  start_and_enter (f, new_task (f, half_done_work, &f->gate, "group", f->group, NULL));
  assert_counts (f, 1, 0.5);
}

static void
test_refused_task_is_not_counted (Fixture *f)
{
  set_pool (f, 1, 0);
  start_and_enter (f, new_task (f, half_done_work, &f->gate, "group", f->group, NULL));
  assert_refused (f, new_echo (f, 1, "group", f->group, NULL), TP_EXECUTOR_ERROR,
                  TP_EXECUTOR_ERROR_SATURATED);
  assert_counts (f, 1, 0.5);
}

static void
test_refused_task_does_not_drain_the_group (Fixture *f)
{
  trace_signal (f, f->group, "drained");
  tp_executor_shutdown (f->executor);
  assert_refused (f, new_echo (f, 1, "group", f->group, NULL), TP_EXECUTOR_ERROR,
                  TP_EXECUTOR_ERROR_SHUT_DOWN);

  terminate (f);
  assert_trace (f, "");
  assert_counts (f, 0, 0);
}

static void
test_cancelled_work_is_pending_until_it_returns (Fixture *f)
{
  trace_signal (f, f->group, "drained");
  start_and_enter (f, new_gated (f, "group", f->group, NULL));
  tp_task_group_cancel (f->group);
  iterate_all ();
  assert_counts (f, 1, 0);
  assert_trace (f, "");

  gate_open (&f->gate);
  iterate_until_trace (f, "drained");
  assert_counts (f, 0, 1);
}

static void
test_notifications_are_coalesced (Fixture *f)
{
  trace_signal (f, f->group, "notify::n-pending");
  gate_occupy (&f->gate, f->executor, 1);
  for (int i = 0; i < 100; i++)
    start_in_group (f, new_echo (f, i, NULL));
  assert_trace (f, "");
  iterate_until_trace (f, "n-pending");

  gate_open (&f->gate);
  settle (f);
  iterate_until_trace (f, "n-pending n-pending");
}

static void
test_busy_can_drive_a_binding (Fixture *f)
{
  GSimpleAction *spinner = keep (f, g_simple_action_new ("spinner", NULL));

  g_object_bind_property (f->group, "busy", spinner, "enabled", G_BINDING_SYNC_CREATE);
  g_assert_false (g_action_get_enabled (G_ACTION (spinner)));
  start_in_group (f, new_gated (f, NULL));
  iterate_until (g_action_get_enabled (G_ACTION (spinner)));

  gate_open (&f->gate);
  iterate_until (!g_action_get_enabled (G_ACTION (spinner)));
}

static void
test_partial_progress_is_notified (Fixture *f)
{
  start_and_enter (f, new_gated (f, "group", f->group, NULL));
  set_pool (f, 2, -1);
  tp_executor_set_paused (f->executor, TRUE);
  start_in_group (f, new_task (f, half_done_work, &f->gate, NULL));
  trace_signal (f, f->group, "notify::progress");

  tp_executor_set_paused (f->executor, FALSE);
  counter_wait (&f->gate.n_entered, 2);
  iterate_until_trace (f, "progress");
  assert_counts (f, 2, 0.25);
}

static void
test_drained_comes_after_finished_and_before_terminated (Fixture *f)
{
  TpTask *first = new_echo (f, 1, "group", f->group, NULL);
  TpTask *second = new_echo (f, 2, "group", f->group, NULL);

  if (f->variant)
    hold_context (f);
  trace_finished (f, first);
  trace_finished (f, second);
  trace_signal (f, f->group, "drained");
  trace_signal (f, f->executor, "terminated");
  start (f, first);
  run_and_trace (f, second, NULL, "done");

  terminate (f);
  assert_trace (f, "finished=1 finished=2 done=2 drained terminated");
}

static void
test_drained_comes_for_tasks_that_nobody_listens_to (Fixture *f)
{
  if (f->variant)
    hold_context (f);
  trace_signal (f, f->group, "drained");
  trace_signal (f, f->group, "notify::busy");
  trace_signal (f, f->executor, "terminated");
  start_in_group (f, new_echo (f, 1, NULL));
  start_in_group (f, new_echo (f, 2, NULL));

  terminate (f);
  assert_trace (f, "busy drained terminated");
}

static void
test_drained_comes_once_for_each_busy_spell (Fixture *f)
{
  trace_signal (f, f->group, "drained");
  start_in_group (f, new_echo (f, 1, NULL));
  iterate_until_trace (f, "drained");
  start_in_group (f, new_echo (f, 2, NULL));
  iterate_until_trace (f, "drained drained");
}

static void
test_drained_is_put_off_if_the_group_got_busy_again (Fixture *f)
{
  trace_signal (f, f->group, "drained");
  start_in_group (f, new_echo (f, 1, NULL));
  settle (f);
  start_and_enter (f, new_gated (f, "group", f->group, NULL));
  iterate_all ();
  assert_trace (f, "");

  gate_open (&f->gate);
  terminate (f);
  assert_trace (f, "drained");
}

static void
test_drained_follows_shutdown_now (Fixture *f)
{
  trace_signal (f, f->group, "drained");
  trace_signal (f, f->executor, "terminated");
  tp_executor_set_paused (f->executor, TRUE);
  start_in_group (f, new_traced (f, "queued", NULL));
  assert_hands_back (f, "queued");
  assert_trace (f, "");

  terminate (f);
  assert_trace (f, "drained terminated");
}

static void
test_drained_comes_on_the_context_of_the_group (Fixture *f)
{
  g_autoptr (GMainContext) context = g_main_context_new ();

  trace_signal (f, f->group, "drained");
  g_main_context_push_thread_default (context);
  tp_executor_run_async (f->executor, new_echo (f, 1, "group", f->group, NULL), NULL, store_result,
                         &f->result);
  next_result (f);
  iterate_all ();
  g_main_context_pop_thread_default (context);
  assert_trace (f, "");

  iterate_until_trace (f, "drained");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  add_test ("/group-progress/progress-counts-ended-and-partial-work",
            test_progress_counts_ended_and_partial_work);
  add_test ("/group-progress/progress-starts-again-after-an-idle-spell",
            test_progress_starts_again_after_an_idle_spell);
  add_test ("/group-progress/refused-task-is-not-counted", test_refused_task_is_not_counted);
  add_test ("/group-progress/refused-task-does-not-drain-the-group",
            test_refused_task_does_not_drain_the_group);
  add_test ("/group-progress/cancelled-work-is-pending-until-it-returns",
            test_cancelled_work_is_pending_until_it_returns);
  add_test ("/group-progress/notifications-are-coalesced", test_notifications_are_coalesced);
  add_test ("/group-progress/busy-can-drive-a-binding", test_busy_can_drive_a_binding);
  add_test ("/group-progress/partial-progress-is-notified", test_partial_progress_is_notified);
  add_variants ("/group-progress/drained-comes-after-finished-and-before-terminated",
                test_drained_comes_after_finished_and_before_terminated, callers);
  add_variants ("/group-progress/drained-comes-for-tasks-that-nobody-listens-to",
                test_drained_comes_for_tasks_that_nobody_listens_to, callers);
  add_test ("/group-progress/drained-comes-once-for-each-busy-spell",
            test_drained_comes_once_for_each_busy_spell);
  add_test ("/group-progress/drained-is-put-off-if-the-group-got-busy-again",
            test_drained_is_put_off_if_the_group_got_busy_again);
  add_test ("/group-progress/drained-follows-shutdown-now", test_drained_follows_shutdown_now);
  add_test ("/group-progress/drained-comes-on-the-context-of-the-group",
            test_drained_comes_on_the_context_of_the_group);

  return g_test_run ();
}
