/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A group's `paused`. */

#include "harness.h"

static void
set_paused (Fixture *f, gboolean paused)
{
  g_object_set (f->group, "paused", paused, NULL);
}

TEST (it_holds_back_new_tasks_and_leaves_other_work_alone)
{
  note_emission (f->group, "notify::paused");
  set_paused (f, TRUE);
  set_paused (f, TRUE);
  assert_notes ("paused");

  start_in_group (f, new_noting (f, "a", NULL));
  start_in_group (f, new_noting (f, "high", "priority", TP_PRIORITY_HIGH, NULL));
  f->future = start_in_group (f, new_noting (f, "b", NULL));
  settle (f);
  assert_notes ("");
  g_assert_cmpuint (tp_task_group_get_n_pending (f->group), ==, 3);

  gate_occupy (&f->gate, f->executor, 1);
  set_paused (f, FALSE);
  gate_open (&f->gate);
  assert_succeeds (f->future);
  assert_notes ("paused high a b");
}

static const char *const limits[] = { "unlimited", "serial", "two-at-once", NULL };

TEST_EACH (it_lets_running_work_finish_and_stops_what_is_queued, limit, limits)
{
  TpFuture *running;

  tp_task_group_set_max_concurrency (f->group, limit);
  running = start_and_enter (f, new_gated (f, "group", f->group, NULL));
  start_in_group (f, new_noting (f, "a", NULL));
  start_in_group (f, new_noting (f, "b", NULL));
  f->future = start_in_group (f, new_noting (f, "c", NULL));

  set_paused (f, TRUE);
  gate_open (&f->gate);
  assert_succeeds (running);
  settle (f);
  assert_notes ("");

  set_paused (f, FALSE);
  assert_succeeds (f->future);
  assert_notes ("a b c");
}

TEST (it_holds_back_a_task_that_falls_due)
{
  set_paused (f, TRUE);
  f->future = start_in_group (f, new_echo (f, 1, "delay", (GTimeSpan) 1, NULL));
  assert_succeeds (start (f, new_echo (f, 0, "delay", MILLISECOND, NULL)));
  g_assert_cmpint (tp_future_get_state (f->future), ==, TP_TASK_STATE_PENDING);

  set_paused (f, FALSE);
  assert_returns (f->future, 1);
}

TEST (a_wait_does_not_override_it)
{
  TpFuture *waiter;

  set_paused (f, TRUE);
  waiter =
      start (f, new_task (f, waiting_work, start_in_group (f, new_noting (f, "ran", NULL)), NULL));
  poll_until (tp_future_get_state (waiter) != TP_TASK_STATE_PENDING);
  wait_until_still ("pool", SHORT_TIME);
  assert_notes ("");

  set_paused (f, FALSE);
  assert_succeeds (waiter);
  assert_notes ("ran");
}

TEST (a_paused_group_can_be_cancelled)
{
  set_paused (f, TRUE);
  f->future = start_in_group (f, new_echo (f, 1, NULL));
  tp_task_group_cancel (f->group);

  assert_cancelled (f->future);
  g_assert_false (tp_task_group_get_busy (f->group));
}

TEST (shutdown_now_hands_back_its_tasks)
{
  set_paused (f, TRUE);
  start_in_group (f, new_noting (f, "a", NULL));
  assert_hands_back (f, "a");
}

TEST (toggling_it_under_load_loses_no_task)
{
  set_pool (f, 3, -1);

  for (int i = 0; i < 3000; i++)
    {
      start_in_group (f, new_task (f, counting_work, &f->counter, NULL));
      if (i % 7 == 0)
        set_paused (f, i % 2);
    }

  set_paused (f, FALSE);
  g_assert_true (tp_task_group_wait (f->group, PATIENCE, NULL, NULL));
  g_assert_cmpint (counter_get (&f->counter), ==, 3000);
}
