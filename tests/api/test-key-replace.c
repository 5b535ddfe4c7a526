/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The key policy that cancels the earlier task. */

#include "harness.h"

TEST (newcomer_cancels_a_queued_task)
{
  gate_occupy (&f->gate, f->executor, 1);
  f->future = start_in_group (f, new_noting (f, "old", "key", "k", NULL));
  start_in_group (f, new_noting (f, "new", "key", "k", NULL));
  g_assert_true (tp_future_is_cancelled (f->future));
  assert_hands_back (f, "new");
}

TEST (newcomer_interrupts_a_running_task)
{
  TpFuture *old =
      start_in_group (f, new_task (f, interruptible_work, &f->counter, "key", "k", NULL));

  counter_wait (&f->counter, 1);
  assert_returns (start_in_group (f, new_echo (f, 2, "key", "k", NULL)), 2);
  assert_cancelled (old);
}

TEST (only_the_same_key_in_the_same_group_counts)
{
  TpTaskGroup *other = keep (f, tp_task_group_new (f->executor));

  gate_occupy (&f->gate, f->executor, 1);
  start_in_group (f, new_noting (f, "a", "key", "k", NULL));
  start_in_group (f, new_noting (f, "b", "key", "K", NULL));
  start_in_group (f, new_noting (f, "c", NULL));
  start_in_group (f, new_noting (f, "d", NULL));
  start (f, new_noting (f, "e", "key", "k", "group", other, NULL));
  start (f, new_noting (f, "f", "key", "k", NULL));
  start (f, new_noting (f, "g", "key", "k", NULL));
  assert_hands_back (f, "a b c d e f g");
}

TEST (any_string_is_a_key)
{
  static const char *const keys[] = { "", "caf\xe9.png", "a\nb" };

  gate_occupy (&f->gate, f->executor, 1);
  for (guint i = 0; i < G_N_ELEMENTS (keys); i++)
    {
      start_in_group (f, new_noting (f, "old", "key", keys[i], NULL));
      start_in_group (f, new_noting (f, "new", "key", keys[i], NULL));
    }
  assert_hands_back (f, "new new new");
}

TEST (key_is_read_at_submission)
{
  TpTask *task = new_noting (f, "old", "key", "k", NULL);

  gate_occupy (&f->gate, f->executor, 1);
  start_in_group (f, task);
  tp_task_set_key (task, "other");
  start_in_group (f, new_noting (f, "new", "key", "k", NULL));
  assert_hands_back (f, "new");
}

TEST (newcomer_takes_the_room_of_the_earlier_task)
{
  set_pool (f, 1, 1);
  gate_occupy (&f->gate, f->executor, 1);
  start_in_group (f, new_noting (f, "old", "key", "k", NULL));
  start_in_group (f, new_noting (f, "new", "key", "k", NULL));
  assert_hands_back (f, "new");
}

TEST (with_a_delay_it_is_a_debounce)
{
  for (int i = 0; i < 1000; i++)
    start_in_group (f, new_noting (f, "typing", "key", "search", "delay", LONG_TIME, NULL));
  g_assert_cmpuint (tp_task_group_get_n_pending (f->group), ==, 1);

  assert_succeeds (
      start_in_group (f, new_noting (f, "last", "key", "search", "delay", SHORT_TIME, NULL)));
  settle (f);
  assert_notes ("last");
  g_assert_false (tp_task_group_get_busy (f->group));
}

TEST (late_return_of_a_replaced_task_does_not_free_the_key)
{
  set_pool (f, 2, -1);
  run_and_note (f, new_gated (f, "group", f->group, "key", "k", NULL), NULL, "first");
  counter_wait (&f->gate.n_entered, 1);
  f->future = start_in_group (f, new_echo (f, 2, "key", "k", "delay", LONG_TIME, NULL));
  gate_open (&f->gate);
  iterate_until_notes ("first=cancelled");

  assert_returns (start_in_group (f, new_echo (f, 3, "key", "k", NULL)), 3);
  assert_cancelled (f->future);
}

TEST (busy_task_does_not_replace_itself)
{
  TpTask *task = new_gated (f, "group", f->group, "key", "k", NULL);

  f->future = start_and_enter (f, task);
  assert_refused (f, task, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_BUSY);
  gate_open (&f->gate);
  assert_succeeds (f->future);
}

TEST (periodic_task_replaces_under_either_policy)
{
  TpFuture *series[2];

  tp_task_group_set_key_policy (f->group, TP_KEY_POLICY_JOIN);
  for (int i = 0; i < 2; i++)
    series[i] =
        keep_future (f, tp_executor_schedule_at_fixed_rate (
                            f->executor, new_echo (f, i, "group", f->group, "key", "k", NULL),
                            LONG_TIME, LONG_TIME, NULL));

  assert_cancelled (series[0]);
  g_assert_false (tp_future_is_done (series[1]));
}

static gpointer
type_away (gpointer f)
{
  for (int i = 0; i < 500; i++)
    start_in_group (f, new_noting (f, "typing", "key", "k", NULL));

  return NULL;
}

TEST (threads_that_race_for_a_key_leave_one_task)
{
  GThread *threads[3];

  gate_occupy (&f->gate, f->executor, 1);
  for (guint i = 0; i < G_N_ELEMENTS (threads); i++)
    threads[i] = g_thread_new ("typist", type_away, f);
  for (guint i = 0; i < G_N_ELEMENTS (threads); i++)
    g_thread_join (threads[i]);

  g_assert_cmpuint (tp_task_group_get_n_pending (f->group), ==, 1);
  assert_hands_back (f, "typing");
}

static const char *const obstacles[] = { "full-pool", "shutdown", "discard", "cancelled-newcomer",
                                         NULL };

TEST_EACH (newcomer_that_will_not_run_spares_the_earlier_task, obstacle, obstacles)
{
  TpTask *newcomer =
      new_noting (f, "new", "group", f->group, "key", "k", "cancellable", f->cancellable, NULL);
  g_autoptr (TpFuture) future = NULL;

  set_pool (f, 1, obstacle == 3 ? -1 : 0);
  f->future = start_and_enter (f, new_gated (f, "group", f->group, "key", "k", NULL));

  if (obstacle == 1)
    tp_executor_shutdown (f->executor);
  else if (obstacle == 2)
    tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_DISCARD);
  else if (obstacle == 3)
    g_cancellable_cancel (f->cancellable);

  future = tp_executor_submit_task (f->executor, newcomer, NULL);
  g_assert_true (future == NULL || tp_future_is_cancelled (future));
  g_assert_false (tp_future_is_done (f->future));

  /* The key is still the earlier task's. */
  start_on (f, keep (f, tp_executor_new_single ()),
            new_echo (f, 1, "group", f->group, "key", "k", NULL));
  assert_cancelled (f->future);
}

TEST (refusal_after_a_shutdown_spares_a_queued_task)
{
  gate_occupy (&f->gate, f->executor, 1);
  f->future = start_in_group (f, new_echo (f, 1, "key", "k", NULL));
  tp_executor_shutdown (f->executor);
  assert_refused (f, new_echo (f, 2, "group", f->group, "key", "k", NULL), TP_EXECUTOR_ERROR,
                  TP_EXECUTOR_ERROR_SHUT_DOWN);

  gate_open (&f->gate);
  assert_returns (f->future, 1);
}
