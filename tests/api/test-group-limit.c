/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* max-concurrency, and the tasks that it holds back. */

#include "harness.h"

static void
make_serial (Fixture *f, guint n_workers, int capacity)
{
  set_pool (f, n_workers, capacity);
  tp_task_group_set_max_concurrency (f->group, 1);
}

static TpFuture *
take_slot (Fixture *f)
{
  return start_and_enter (f, new_gated (f, "group", f->group, NULL));
}

typedef struct
{
  atomic_int n_inside;
  int limit;
} Room;

static void
limited_work (TpFuture *future, gpointer data)
{
  Room *room = data;

  g_assert_cmpint (atomic_fetch_add (&room->n_inside, 1), <, room->limit);
  g_usleep (10);
  atomic_fetch_sub (&room->n_inside, 1);
  tp_future_return_void (future);
}

TEST (limit_holds_across_executors)
{
  TpExecutor *other = keep (f, tp_executor_new_fixed (3));
  Room room = { .limit = 2 };
  TpFuture *futures[300];

  set_pool (f, 3, -1);
  tp_task_group_set_max_concurrency (f->group, 2);
  for (guint i = 0; i < G_N_ELEMENTS (futures); i++)
    futures[i] = start_on (f, i % 2 ? other : f->executor,
                           new_task (f, limited_work, &room, "group", f->group, NULL));
  for (guint i = 0; i < G_N_ELEMENTS (futures); i++)
    assert_succeeds (futures[i]);
}

TEST (serial_tasks_start_by_priority_and_then_in_order)
{
  make_serial (f, 4, -1);
  take_slot (f);
  start_in_group (f, new_noting (f, "low", "priority", TP_PRIORITY_LOW, NULL));
  start_in_group (f, new_noting (f, "a", NULL));
  start_in_group (f, new_noting (f, "b", NULL));
  start_in_group (f, new_noting (f, "high", "priority", TP_PRIORITY_HIGH, NULL));
  start_in_group (f, new_noting (f, "c", NULL));

  gate_open (&f->gate);
  terminate (f);
  assert_notes ("high a b c low");
}

TEST (saturated_background_group_leaves_workers_for_others)
{
  make_serial (f, 2, -1);
  take_slot (f);
  for (int i = 0; i < 10; i++)
    start_in_group (f, new_gated (f, NULL));

  assert_returns (start (f, new_echo (f, 1, NULL)), 1);
  g_assert_cmpint (counter_get (&f->gate.n_entered), ==, 1);
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 10);
}

TEST (raising_the_limit_starts_held_tasks)
{
  make_serial (f, 5, -1);
  take_slot (f);
  for (int i = 0; i < 4; i++)
    start_in_group (f, new_gated (f, NULL));

  tp_task_group_set_max_concurrency (f->group, 3);
  counter_wait (&f->gate.n_entered, 3);
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 2);

  tp_task_group_set_max_concurrency (f->group, 0);
  counter_wait (&f->gate.n_entered, 5);
}

TEST (lowering_the_limit_waits_for_running_tasks)
{
  Gate second = { 0 };
  TpFuture *held;

  set_pool (f, 3, -1);
  take_slot (f);
  f->future = start_in_group (f, new_task (f, gate_work, &second, NULL));
  counter_wait (&second.n_entered, 1);
  tp_task_group_set_max_concurrency (f->group, 1);
  held = start_in_group (f, new_echo (f, 1, NULL));

  gate_open (&second);
  poll_until (tp_task_group_get_n_pending (f->group) == 2);
  settle (f);
  g_assert_cmpint (tp_future_get_state (held), ==, TP_TASK_STATE_PENDING);

  gate_open (&f->gate);
  assert_returns (held, 1);
}

TEST (cancelled_work_keeps_its_slot_until_it_returns)
{
  TpFuture *held;

  make_serial (f, 2, -1);
  f->future = take_slot (f);
  held = start_in_group (f, new_echo (f, 1, NULL));
  tp_future_cancel (f->future, TRUE);
  settle (f);
  g_assert_cmpint (tp_future_get_state (held), ==, TP_TASK_STATE_PENDING);

  gate_open (&f->gate);
  assert_returns (held, 1);
}

TEST (cancelled_queued_task_passes_its_slot_on)
{
  make_serial (f, 1, -1);
  gate_occupy (&f->gate, f->executor, 1);
  f->future = start_in_group (f, new_noting (f, "a", NULL));
  start_in_group (f, new_noting (f, "b", NULL));
  tp_future_cancel (f->future, FALSE);

  gate_open (&f->gate);
  terminate (f);
  assert_notes ("b");
}

TEST (held_tasks_count_against_the_capacity)
{
  make_serial (f, 1, 1);
  take_slot (f);
  f->future = start_in_group (f, new_noting (f, "held", NULL));
  assert_refused (f, new_noting (f, "outsider", NULL), TP_EXECUTOR_ERROR,
                  TP_EXECUTOR_ERROR_SATURATED);

  tp_future_cancel (f->future, FALSE);
  start (f, new_noting (f, "outsider", NULL));
  assert_hands_back (f, "outsider");
}

TEST (hand_off_pool_can_hold_tasks_back)
{
  make_serial (f, 2, 0);
  take_slot (f);
  start_in_group (f, new_noting (f, "a", NULL));
  start_in_group (f, new_noting (f, "b", NULL));

  gate_open (&f->gate);
  terminate (f);
  assert_notes ("a b");
}

/* A task is pending in its group from before its submission blocks. */
static gpointer
open_when_blocked (gpointer data)
{
  Fixture *f = data;

  poll_until (tp_task_group_get_n_pending (f->group) == 3);
  gate_open (&f->gate);

  return NULL;
}

TEST_EACH (no_policy_goes_past_the_limit, variant, policies)
{
  TpTask *extra = new_noting (f, "extra", "group", f->group, NULL);
  static const char *const expected[] = { "held", "held", "extra", "held", "held extra" };
  TpFuture *held;

  make_serial (f, 2, 1);
  tp_executor_set_rejection_policy (f->executor, variant);
  take_slot (f);
  held = start_in_group (f, new_noting (f, "held", NULL));

  switch (variant)
    {
    case TP_REJECTION_POLICY_DISCARD:
      assert_ends_with (start (f, extra), TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED);
      break;
    case TP_REJECTION_POLICY_DISCARD_OLDEST:
      start (f, extra);
      assert_ends_with (held, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED);
      break;
    case TP_REJECTION_POLICY_BLOCK:
      {
        GThread *opener = g_thread_new ("opener", open_when_blocked, f);

        start (f, extra);
        g_thread_join (opener);
        break;
      }
    default:
      assert_refused (f, extra, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SATURATED);
    }

  gate_open (&f->gate);
  terminate (f);
  assert_notes (expected[variant]);
  g_assert_false (tp_task_group_get_busy (f->group));
}

TEST_EACH (rejected_task_gives_its_slot_back, variant, policies)
{
  TpTask *task = new_echo (f, 1, "group", f->group, NULL);

  make_serial (f, 1, 0);
  tp_executor_set_rejection_policy (f->executor, variant);
  gate_occupy (&f->gate, f->executor, 1);
  if (variant == TP_REJECTION_POLICY_BLOCK)
    tp_executor_shutdown (f->executor);
  f->future = tp_executor_submit_task (f->executor, task, NULL);
  g_assert_true (f->future == NULL || tp_future_is_done (f->future));
  g_clear_pointer (&f->future, tp_future_unref);

  assert_returns (start_on (f, keep (f, tp_executor_new_single ()), task), 1);
}

TEST (held_tasks_delay_termination_and_still_run)
{
  TpExecutor *other = keep (f, tp_executor_new_single ());
  TpFuture *held;

  make_serial (f, 1, -1);
  take_slot (f);
  held = start_on (f, other, new_echo (f, 1, "group", f->group, NULL));
  tp_executor_shutdown (other);
  g_assert_cmpuint (tp_executor_get_pool_size (other), ==, 0);
  g_assert_true (tp_executor_is_terminating (other));

  gate_open (&f->gate);
  assert_returns (held, 1);
}

TEST (cancelling_the_last_held_task_terminates)
{
  TpExecutor *other = keep (f, tp_executor_new_single ());

  make_serial (f, 1, -1);
  take_slot (f);
  f->future = start_on (f, other, new_echo (f, 1, "group", f->group, NULL));
  tp_executor_shutdown (other);

  tp_future_cancel (f->future, FALSE);
  g_assert_true (tp_executor_await_termination (other, PATIENCE, NULL, NULL));
}

TEST (held_task_keeps_its_executor_alive)
{
  TpExecutor *other = tp_executor_new_single ();

  make_serial (f, 1, -1);
  take_slot (f);
  f->future = start_on (f, other, new_echo (f, 1, "group", f->group, NULL));
  g_object_unref (other);

  gate_open (&f->gate);
  assert_returns (f->future, 1);
}

TEST (shutdown_now_hands_back_held_tasks_and_frees_their_turn)
{
  TpExecutor *other = keep (f, tp_executor_new_single ());
  TpFuture *elsewhere;

  make_serial (f, 1, -1);
  gate_occupy (&f->gate, f->executor, 1);
  start_in_group (f, new_noting (f, "seated", NULL));
  f->future = start_in_group (f, new_noting (f, "held", NULL));
  elsewhere = start_on (f, other, new_echo (f, 1, "group", f->group, NULL));

  assert_hands_back (f, "seated held");
  assert_cancelled (f->future);
  assert_returns (elsewhere, 1);
}

TEST (due_task_waits_for_a_slot)
{
  make_serial (f, 2, -1);
  take_slot (f);
  f->future = start_in_group (f, new_echo (f, 1, "delay", SHORT_TIME, NULL));
  poll_until (tp_executor_get_queue_length (f->executor) == 1);
  settle (f);
  g_assert_cmpint (tp_future_get_state (f->future), ==, TP_TASK_STATE_PENDING);

  gate_open (&f->gate);
  assert_returns (f->future, 1);
}

static void
wait_for_own_slot (Fixture *f)
{
  TpTask *child = new_echo (f, 1, "group", f->group, NULL);
  g_autoptr (GError) error = NULL;

  f->future = start (f, new_echo (f, 1, "group", f->group, NULL));
  assert_wait_would_deadlock (f->future);
  assert_wait_would_deadlock (keep_future (f, tp_future_all (&f->future, 1)));

  g_assert_null (tp_executor_invoke_all (f->executor, &child, 1, -1, NULL, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
}

TEST (waiting_for_the_serial_slot_that_one_holds_fails)
{
  make_serial (f, 2, -1);
  call_on_worker (f, wait_for_own_slot, "group", f->group, NULL);
  assert_returns (f->future, 1);
}

static void
wait_for_serial_children (Fixture *f)
{
  start_in_group (f, new_noting (f, "a", NULL));
  start_in_group (f, new_noting (f, "b", NULL));
  g_assert_true (tp_future_wait (start_in_group (f, new_noting (f, "c", NULL)), -1, NULL, NULL));
}

TEST (nested_wait_on_a_pool_of_one_keeps_the_serial_order)
{
  make_serial (f, 1, -1);
  call_on_worker (f, wait_for_serial_children, NULL);
  assert_notes ("a b c");
}

static void
block_for_own_slot (Fixture *f)
{
  TpExecutor *other = keep (f, tp_executor_new (1, 1, 0, 1));
  g_autoptr (GError) error = NULL;

  tp_executor_set_rejection_policy (other, TP_REJECTION_POLICY_BLOCK);
  start_on (f, other, new_echo (f, 1, "group", f->group, NULL));
  g_assert_null (tp_executor_submit_task (other, new_echo (f, 2, "group", f->group, NULL), &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
}

TEST (blocking_for_room_behind_ones_own_slot_fails)
{
  make_serial (f, 1, -1);
  call_on_worker (f, block_for_own_slot, "group", f->group, NULL);
}
