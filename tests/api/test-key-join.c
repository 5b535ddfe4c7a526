/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The key policy that shares one run. */

#include "harness.h"

#define N_FOLLOWERS 3

static const char *const followers[] = { "first", "second", "third", NULL };

/* Gives the number of runs so far, so that a second run would show. */
static void
shared_work (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  tp_future_report_progress (future, 0.5, "half");
  gate_pass (&f->gate);
  g_assert_false (g_cancellable_is_cancelled (tp_future_get_cancellable (future)));
  counting_work (future, &f->counter);
}

static TpTask *
joining (Fixture *f, TpTask *task)
{
  tp_task_group_set_key_policy (f->group, TP_KEY_POLICY_JOIN);
  g_object_set (task, "group", f->group, "key", "k", NULL);

  return task;
}

static TpTask *
new_follower (Fixture *f)
{
  return joining (f, new_task (f, shared_work, f, NULL));
}

/* The first follower is @first, if given. */
static void
start_followers (Fixture *f, TpTask *first, TpFuture **futures)
{
  futures[0] = start (f, first != NULL ? joining (f, first) : new_follower (f));
  for (int i = 1; i < N_FOLLOWERS; i++)
    futures[i] = start (f, new_follower (f));
}

TEST (three_requests_make_one_run_and_three_completions)
{
  note_emission (f->group, "drained");
  for (int i = 0; i < N_FOLLOWERS; i++)
    run_and_note (f, new_follower (f), NULL, followers[i]);
  g_assert_cmpuint (tp_task_group_get_n_pending (f->group), ==, N_FOLLOWERS);

  gate_open (&f->gate);
  iterate_until_notes ("first=1 second=1 third=1 drained");
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

static void
cancel_one_and_check_the_others (Fixture *f, TpFuture **futures)
{
  g_assert_true (tp_future_cancel (futures[f->variant], TRUE));
  assert_cancelled (futures[f->variant]);

  gate_open (&f->gate);
  for (int i = 0; i < N_FOLLOWERS; i++)
    if (i != f->variant)
      assert_returns (futures[i], 1);
}

TEST_EACH (cancelling_one_spares_a_queued_run, variant, followers)
{
  TpFuture *futures[N_FOLLOWERS];

  gate_occupy (&f->gate, f->executor, 1);
  start_followers (f, NULL, futures);
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 1);
  cancel_one_and_check_the_others (f, futures);
}

TEST_EACH (cancelling_one_spares_a_running_run, variant, followers)
{
  TpFuture *futures[N_FOLLOWERS];

  start_followers (f, NULL, futures);
  counter_wait (&f->gate.n_entered, 1);
  cancel_one_and_check_the_others (f, futures);
}

static void
cancel_all_in_turn (Fixture *f, TpFuture **futures)
{
  for (int i = 0; i < N_FOLLOWERS; i++)
    g_assert_true (tp_future_cancel (futures[(f->variant + i) % N_FOLLOWERS], TRUE));
}

TEST_EACH (cancelling_all_withdraws_a_queued_run, variant, followers)
{
  TpFuture *futures[N_FOLLOWERS];

  gate_occupy (&f->gate, f->executor, 1);
  start_followers (f, NULL, futures);
  cancel_all_in_turn (f, futures);
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 0);
  g_assert_false (tp_task_group_get_busy (f->group));
}

TEST_EACH (cancelling_all_interrupts_a_running_run, variant, followers)
{
  TpFuture *futures[N_FOLLOWERS];

  note_emission (f->group, "drained");
  start_followers (f, new_task (f, interruptible_work, &f->counter, NULL), futures);
  counter_wait (&f->counter, 1);
  cancel_all_in_turn (f, futures);
  iterate_until_notes ("drained");
}

TEST (abandoned_run_is_not_joined)
{
  tp_future_cancel (start_and_enter (f, joining (f, new_gated (f, NULL))), TRUE);
  f->future = start (f, joining (f, new_echo (f, 2, NULL)));
  gate_open (&f->gate);
  assert_returns (f->future, 2);
}

TEST (run_can_be_joined_after_its_first_task_was_cancelled)
{
  TpFuture *futures[N_FOLLOWERS];

  start_followers (f, NULL, futures);
  tp_future_cancel (futures[0], TRUE);
  f->future = start (f, joining (f, new_echo (f, 2, NULL)));
  gate_open (&f->gate);
  assert_returns (f->future, 1);
}

TEST (ended_run_is_neither_joined_nor_revoked)
{
  run_and_note (f, joining (f, new_echo (f, 1, NULL)), NULL, "first");
  settle (f);
  run_and_note (f, joining (f, new_echo (f, 2, NULL)), NULL, "second");
  iterate_until_notes ("first=1 second=2");
}

TEST (follower_that_is_cancelled_already_disturbs_nobody)
{
  f->future = start_and_enter (f, new_follower (f));
  g_cancellable_cancel (f->cancellable);
  run_and_note (f, new_follower (f), f->cancellable, "late");
  iterate_until_notes ("late=cancelled");

  gate_open (&f->gate);
  assert_returns (f->future, 1);
}

TEST (group_cancel_ends_all_followers)
{
  TpFuture *futures[N_FOLLOWERS];

  start_followers (f, new_task (f, interruptible_work, &f->counter, NULL), futures);
  counter_wait (&f->counter, 1);
  tp_task_group_cancel (f->group);
  for (int i = 0; i < N_FOLLOWERS; i++)
    assert_cancelled (futures[i]);
}

TEST (followers_need_no_room_and_no_slot)
{
  TpFuture *futures[N_FOLLOWERS];

  set_pool (f, 1, 0);
  tp_task_group_set_max_concurrency (f->group, 1);
  start_followers (f, NULL, futures);
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 0);
  gate_open (&f->gate);
  assert_returns (futures[N_FOLLOWERS - 1], 1);
}

TEST (refusal_leaves_the_key_free)
{
  TpTask *task = joining (f, new_echo (f, 1, NULL));

  note_finished (task);
  set_pool (f, 1, 0);
  gate_occupy (&f->gate, f->executor, 1);
  assert_refused (f, task, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SATURATED);
  g_assert_false (tp_task_group_get_busy (f->group));

  set_pool (f, 1, 1);
  start (f, task);
  gate_open (&f->gate);
  iterate_until_notes ("finished=1");
}

TEST (eviction_reaches_all_followers)
{
  TpFuture *futures[N_FOLLOWERS];

  set_pool (f, 1, 1);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_DISCARD_OLDEST);
  gate_occupy (&f->gate, f->executor, 1);
  start_followers (f, NULL, futures);
  start (f, new_echo (f, 0, NULL));
  for (int i = 0; i < N_FOLLOWERS; i++)
    assert_ends_with (futures[i], TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED);
}

TEST (shutdown_now_hands_back_those_who_still_want_the_run)
{
  gate_occupy (&f->gate, f->executor, 1);
  f->future = start (f, joining (f, new_noting (f, "a", NULL)));
  start (f, joining (f, new_noting (f, "b", NULL)));
  start (f, joining (f, new_noting (f, "c", NULL)));
  tp_future_cancel (f->future, FALSE);

  assert_hands_back (f, "b c");
  g_assert_false (tp_task_group_get_busy (f->group));
}

TEST (timeout_of_the_run_reaches_all_followers)
{
  TpFuture *futures[N_FOLLOWERS];

  tp_executor_set_paused (f->executor, TRUE);
  start_followers (f, new_gated (f, "timeout", SHORT_TIME, NULL), futures);
  tp_executor_set_paused (f->executor, FALSE);
  for (int i = 0; i < N_FOLLOWERS; i++)
    assert_ends_with (futures[i], G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

TEST (follower_runs_under_the_options_of_the_first)
{
  start (f, new_follower (f));
  f->future =
      start (f, joining (f, new_echo (f, 2, "delay", LONG_TIME, "timeout", (GTimeSpan) 0, NULL)));
  gate_open (&f->gate);
  assert_returns (f->future, 1);
}

static void
assert_half_done (Fixture *f, TpTask *follower)
{
  g_assert_cmpint (tp_task_get_state (follower), ==, TP_TASK_STATE_RUNNING);
  g_assert_cmpfloat (tp_task_get_progress (follower), ==, 0.5);
  g_assert_cmpstr (tp_task_get_progress_text (follower), ==, "half");
  g_assert_cmpfloat (tp_task_group_get_progress (f->group), ==, 0.5);
}

TEST (followers_show_the_state_and_progress_of_the_run)
{
  TpTask *follower = new_follower (f);

  tp_executor_set_paused (f->executor, TRUE);
  start (f, new_follower (f));
  start (f, follower);
  g_assert_cmpint (tp_task_get_state (follower), ==, TP_TASK_STATE_PENDING);

  tp_executor_set_paused (f->executor, FALSE);
  counter_wait (&f->gate.n_entered, 1);
  assert_half_done (f, follower);
}

static void
start_failing_followers (Fixture *f, TpFuture **futures)
{
  gate_occupy (&f->gate, f->executor, 1);
  start_followers (f, new_task (f, failing_work, NULL, "name", "thumbnail", NULL), futures);
}

TEST (unread_failure_is_logged_once)
{
  TpFuture *futures[N_FOLLOWERS];

  start_failing_followers (f, futures);
  expect_unread_failure (f, "thumbnail");
}

TEST_EACH (failure_that_one_follower_reads_is_not_logged, variant, followers)
{
  TpFuture *futures[N_FOLLOWERS];

  start_failing_followers (f, futures);
  gate_open (&f->gate);
  assert_ends_with (futures[variant], G_IO_ERROR, G_IO_ERROR_FAILED);
}

static void
join_own_run (Fixture *f)
{
  f->future = start (f, new_follower (f));
  assert_wait_would_deadlock (f->future);
}

TEST (waiting_for_a_follower_of_ones_own_run_fails)
{
  tp_task_group_set_key_policy (f->group, TP_KEY_POLICY_JOIN);
  call_on_worker (f, join_own_run, "group", f->group, "key", "k", NULL);
  assert_succeeds (f->future);
}

static void
wait_for_follower (Fixture *f)
{
  TpFuture *futures[N_FOLLOWERS];

  start_followers (f, NULL, futures);
  g_assert_true (tp_future_wait (futures[1], -1, NULL, NULL));
}

TEST (nested_wait_for_a_follower_runs_the_shared_work)
{
  gate_open (&f->gate);
  call_on_worker (f, wait_for_follower, NULL);
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

TEST (refusal_after_a_shutdown_spares_the_run)
{
  f->future = start_and_enter (f, joining (f, new_gated (f, NULL)));
  tp_executor_shutdown (f->executor);
  assert_refused (f, new_follower (f), TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SHUT_DOWN);

  gate_open (&f->gate);
  assert_succeeds (f->future);
}

TEST (late_follower_gets_the_last_progress)
{
  TpTask *follower = new_follower (f);

  start_and_enter (f, new_follower (f));
  start (f, follower);
  assert_half_done (f, follower);
}

TEST_EACH (unread_failure_is_logged_though_one_follower_cancelled, variant, followers)
{
  TpFuture *futures[N_FOLLOWERS];

  start_failing_followers (f, futures);
  tp_future_cancel (futures[variant], TRUE);
  expect_unread_failure (f, "thumbnail");
}

TEST (task_on_another_executor_has_a_run_of_its_own)
{
  TpExecutor *other = keep (f, tp_executor_new_single ());

  f->future = start_and_enter (f, new_follower (f));
  assert_returns (start_on (f, other, joining (f, new_echo (f, 2, NULL))), 2);

  gate_open (&f->gate);
  assert_returns (f->future, 1);
}

static const char *const endings[] = { "succeeding", "cancelled-one-by-one", NULL };

/* Anything quadratic would not end within the time limit. */
TEST_EACH (very_many_tasks_can_join_a_running_run, is_cancelled, endings)
{
  g_autofree TpFuture **futures = g_new (TpFuture *, MANY);

  f->future = start_and_enter (f, new_follower (f));
  for (int i = 0; i < MANY; i++)
    futures[i] = start (f, new_follower (f));
  for (int i = 0; i < MANY && is_cancelled; i++)
    g_assert_true (tp_future_cancel (futures[(gint64) i * 61803 % MANY], TRUE));

  gate_open (&f->gate);
  assert_returns (f->future, 1);
  for (int i = 0; i < MANY && !is_cancelled; i++)
    assert_returns (futures[i], 1);
}
