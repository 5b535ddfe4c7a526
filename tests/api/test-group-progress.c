/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* busy, n-pending, progress and `drained`. */

#include "harness.h"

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

TEST (progress_counts_ended_and_partial_work)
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

TEST (progress_starts_again_after_an_idle_spell)
{
  start_in_group (f, new_echo (f, 1, NULL));
  settle (f);
  assert_counts (f, 0, 1);

  start_and_enter (f, new_task (f, half_done_work, &f->gate, "group", f->group, NULL));
  assert_counts (f, 1, 0.5);
}

TEST (refused_task_is_not_counted)
{
  set_pool (f, 1, 0);
  start_and_enter (f, new_task (f, half_done_work, &f->gate, "group", f->group, NULL));
  assert_refused (f, new_echo (f, 1, "group", f->group, NULL), TP_EXECUTOR_ERROR,
                  TP_EXECUTOR_ERROR_SATURATED);
  assert_counts (f, 1, 0.5);
}

TEST (refused_task_does_not_drain_the_group)
{
  note_emission (f->group, "drained");
  tp_executor_shutdown (f->executor);
  assert_refused (f, new_echo (f, 1, "group", f->group, NULL), TP_EXECUTOR_ERROR,
                  TP_EXECUTOR_ERROR_SHUT_DOWN);

  terminate (f);
  assert_notes ("");
  assert_counts (f, 0, 0);
}

TEST (cancelled_work_is_pending_until_it_returns)
{
  note_emission (f->group, "drained");
  start_and_enter (f, new_gated (f, "group", f->group, NULL));
  tp_task_group_cancel (f->group);
  iterate_all ();
  assert_counts (f, 1, 0);
  assert_notes ("");

  gate_open (&f->gate);
  iterate_until_notes ("drained");
  assert_counts (f, 0, 1);
}

TEST (notifications_are_coalesced)
{
  note_emission (f->group, "notify::n-pending");
  gate_occupy (&f->gate, f->executor, 1);
  for (int i = 0; i < 100; i++)
    start_in_group (f, new_echo (f, i, NULL));
  assert_notes ("");
  iterate_until_notes ("n-pending");

  gate_open (&f->gate);
  settle (f);
  iterate_until_notes ("n-pending");
}

TEST (busy_can_drive_a_binding)
{
  GSimpleAction *spinner = keep (f, g_simple_action_new ("spinner", NULL));

  g_object_bind_property (f->group, "busy", spinner, "enabled", G_BINDING_SYNC_CREATE);
  g_assert_false (g_action_get_enabled (G_ACTION (spinner)));
  start_in_group (f, new_gated (f, NULL));
  iterate_until (g_action_get_enabled (G_ACTION (spinner)));

  gate_open (&f->gate);
  iterate_until (!g_action_get_enabled (G_ACTION (spinner)));
}

TEST (partial_progress_is_notified)
{
  start_and_enter (f, new_gated (f, "group", f->group, NULL));
  set_pool (f, 2, -1);
  tp_executor_set_paused (f->executor, TRUE);
  start_in_group (f, new_task (f, half_done_work, &f->gate, NULL));
  note_emission (f->group, "notify::progress");

  tp_executor_set_paused (f->executor, FALSE);
  counter_wait (&f->gate.n_entered, 2);
  iterate_until_notes ("progress");
  assert_counts (f, 2, 0.25);
}

TEST_EACH (drained_comes_after_finished_and_before_terminated, variant, callers)
{
  TpTask *first = new_echo (f, 1, "group", f->group, NULL);
  TpTask *second = new_echo (f, 2, "group", f->group, NULL);

  if (variant)
    hold_context (f);
  note_finished (first);
  note_finished (second);
  note_emission (f->group, "drained");
  note_emission (f->executor, "terminated");
  start (f, first);
  run_and_note (f, second, NULL, "done");

  terminate (f);
  assert_notes ("finished=1 finished=2 done=2 drained terminated");
}

TEST_EACH (drained_comes_for_tasks_that_nobody_listens_to, variant, callers)
{
  if (variant)
    hold_context (f);
  note_emission (f->group, "drained");
  note_emission (f->group, "notify::busy");
  note_emission (f->executor, "terminated");
  start_in_group (f, new_echo (f, 1, NULL));
  start_in_group (f, new_echo (f, 2, NULL));

  terminate (f);
  assert_notes ("busy drained terminated");
}

TEST (drained_comes_once_for_each_busy_spell)
{
  note_emission (f->group, "drained");
  start_in_group (f, new_echo (f, 1, NULL));
  iterate_until_notes ("drained");
  start_in_group (f, new_echo (f, 2, NULL));
  iterate_until_notes ("drained");
}

TEST (drained_is_put_off_if_the_group_got_busy_again)
{
  note_emission (f->group, "drained");
  start_in_group (f, new_echo (f, 1, NULL));
  settle (f);
  start_and_enter (f, new_gated (f, "group", f->group, NULL));
  iterate_all ();
  assert_notes ("");

  gate_open (&f->gate);
  terminate (f);
  assert_notes ("drained");
}

TEST (drained_follows_shutdown_now)
{
  note_emission (f->group, "drained");
  note_emission (f->executor, "terminated");
  tp_executor_set_paused (f->executor, TRUE);
  start_in_group (f, new_noting (f, "queued", NULL));
  assert_hands_back (f, "queued");
  assert_notes ("");

  terminate (f);
  assert_notes ("drained terminated");
}

TEST (drained_comes_on_the_context_of_the_group)
{
  g_autoptr (GMainContext) context = g_main_context_new ();

  note_emission (f->group, "drained");
  g_main_context_push_thread_default (context);
  tp_executor_run_async (f->executor, new_echo (f, 1, "group", f->group, NULL), NULL, store_result,
                         &f->result);
  next_result (f);
  iterate_all ();
  g_main_context_pop_thread_default (context);
  assert_notes ("");

  iterate_until_notes ("drained");
}

TEST (with_n_expected_progress_never_goes_backwards)
{
  g_object_set (f->group, "n-expected", 4, NULL);

  /* The group is idle between the tasks. */
  for (int i = 0; i < 4; i++)
    {
      tp_executor_set_paused (f->executor, TRUE);
      start_in_group (f, new_echo (f, i, NULL));
      assert_counts (f, 1, i / 4.0);

      tp_executor_set_paused (f->executor, FALSE);
      settle (f);
      assert_counts (f, 0, (i + 1) / 4.0);
    }
}

TEST (progress_does_not_fall_when_more_tasks_come_than_were_expected)
{
  double last = 0;

  g_object_set (f->group, "n-expected", 20, NULL);
  start_in_group (f, new_echo (f, 0, "delay", LONG_TIME, NULL));

  for (int i = 0; i < 60; i++)
    {
      double progress;

      start_in_group (f, new_echo (f, i, NULL));
      progress = tp_task_group_get_progress (f->group);
      g_assert_cmpfloat (progress, >=, last);
      g_assert_cmpfloat (progress, <=, 1);
      last = progress;

      if (i % 10 == 0)
        settle (f);
    }
}
