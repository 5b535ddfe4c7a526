/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A task whose cancellation is delivered without waiting for its work. */

#include "harness.h"

static void
note_release (gpointer data)
{
  Gate *gate = data;

  g_assert_true (g_thread_self () == main_thread);
  g_assert_cmpint (counter_get (&gate->n_left), ==, 1);
  note ("released");
}

/* The run has the only reference to the task. */
static void
run_stubborn_task (Fixture *f, GTimeSpan timeout)
{
  g_autoptr (TpTask) task = tp_task_new (gate_work, &f->gate, note_release);

  hold_context (f);
  g_object_set (task, "return-on-cancel", TRUE, "group", f->group, "key", "k", "timeout", timeout,
                NULL);
  note_finished (task);
  run_and_note (f, task, f->cancellable, "done");
  counter_wait (&f->gate.n_entered, 1);
  f->task = task;
}

static const char *const means[] = { "cancellable", "task", "group", "key", NULL };

TEST_EACH (the_callback_comes_at_once_and_the_release_after_the_work, by, means)
{
  run_stubborn_task (f, -1);

  if (by == 0)
    g_cancellable_cancel (f->cancellable);
  else if (by == 1)
    tp_task_cancel (f->task);
  else if (by == 2)
    tp_task_group_cancel (f->group);
  else
    start_in_group (f, new_echo (f, 1, "key", "k", NULL));

  assert_notes ("");
  iterate_until_notes ("finished=cancelled done=cancelled");

  gate_open (&f->gate);
  terminate (f);
  assert_notes ("released");
}

TEST (a_timeout_is_delivered_at_once)
{
  run_stubborn_task (f, 50 * SHORT_TIME);
  iterate_until_notes ("finished=timed-out done=timed-out");

  gate_open (&f->gate);
  iterate_until_notes ("released");
}

TEST (the_work_keeps_its_slot_and_its_task_until_it_returns)
{
  set_pool (f, 2, -1);
  tp_task_group_set_max_concurrency (f->group, 1);
  run_stubborn_task (f, -1);
  f->future = start_in_group (f, new_echo (f, 1, NULL));

  tp_task_cancel (f->task);
  iterate_until_notes ("finished=cancelled done=cancelled");
  assert_refused (f, f->task, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_BUSY);
  settle (f);
  g_assert_cmpint (tp_future_get_state (f->future), ==, TP_TASK_STATE_PENDING);

  gate_open (&f->gate);
  assert_returns (f->future, 1);
}

TEST (it_changes_nothing_for_work_that_is_left_alone)
{
  run_stubborn_task (f, -1);
  gate_open (&f->gate);
  iterate_until_notes ("finished=ok done=ok released");
}

static void
count_ready (GObject *source, GAsyncResult *result, gpointer counter)
{
  counter_add (counter);
}

TEST (a_cancel_that_races_with_the_return_calls_back_once)
{
  Counter n_finished = { 0 }, n_released = { 0 };

  for (int i = 0; i < 2000; i++)
    {
      g_autoptr (TpTask) task = tp_task_new (void_work, &n_released, count_call);

      tp_task_set_return_on_cancel (task, TRUE);
      count_signal (task, "finished", &n_finished);
      tp_executor_run_async (f->executor, task, NULL, count_ready, &f->counter);
      if (i % 2 == 0)
        g_thread_yield ();
      tp_task_cancel (task);
    }

  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), ==, 2000);
  g_assert_cmpint (counter_get (&n_finished), ==, 2000);
  g_assert_cmpint (counter_get (&n_released), ==, 2000);
}

TEST (the_first_of_joined_tasks_returns_while_the_work_is_queued)
{
  TpTask *first = new_echo (f, 1, "return-on-cancel", TRUE, "group", f->group, "key", "k", NULL);

  tp_task_group_set_key_policy (f->group, TP_KEY_POLICY_JOIN);
  tp_executor_set_paused (f->executor, TRUE);
  run_and_note (f, first, NULL, "first");
  run_and_note (f, new_echo (f, 2, "group", f->group, "key", "k", NULL), NULL, "second");

  tp_task_cancel (first);
  iterate_until_notes ("first=cancelled");

  tp_executor_set_paused (f->executor, FALSE);
  iterate_until_notes ("second=1");
}
