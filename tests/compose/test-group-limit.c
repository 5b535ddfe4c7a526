/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* max-concurrency, and the tasks that it holds back. */

#include "fixture.h"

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

static void
test_limit_holds_across_executors (Fixture *f)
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

static void
test_serial_tasks_start_by_priority_and_then_in_order (Fixture *f)
{
  make_serial (f, 4, -1);
  take_slot (f);
  start_in_group (f, new_traced (f, "low", "priority", TP_PRIORITY_LOW, NULL));
  start_in_group (f, new_traced (f, "a", NULL));
  start_in_group (f, new_traced (f, "b", NULL));
  start_in_group (f, new_traced (f, "high", "priority", TP_PRIORITY_HIGH, NULL));
  start_in_group (f, new_traced (f, "c", NULL));

  gate_open (&f->gate);
  terminate (f);
  assert_trace (f, "high a b c low");
}

static void
test_saturated_background_group_leaves_workers_for_others (Fixture *f)
{
  make_serial (f, 2, -1);
  take_slot (f);
  for (int i = 0; i < 10; i++)
    start_in_group (f, new_gated (f, NULL));

  assert_returns (start (f, new_echo (f, 1, NULL)), 1);
  g_assert_cmpint (counter_get (&f->gate.n_entered), ==, 1);
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 10);
}

static void
test_raising_the_limit_starts_held_tasks (Fixture *f)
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

static void
test_lowering_the_limit_waits_for_running_tasks (Fixture *f)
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

static void
test_cancelled_work_keeps_its_slot_until_it_returns (Fixture *f)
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

static void
test_cancelled_queued_task_passes_its_slot_on (Fixture *f)
{
  make_serial (f, 1, -1);
  gate_occupy (&f->gate, f->executor, 1);
  f->future = start_in_group (f, new_traced (f, "a", NULL));
  start_in_group (f, new_traced (f, "b", NULL));
  tp_future_cancel (f->future, FALSE);

  gate_open (&f->gate);
  terminate (f);
  assert_trace (f, "b");
}

static void
test_held_tasks_count_against_the_capacity (Fixture *f)
{
  make_serial (f, 1, 1);
  take_slot (f);
  f->future = start_in_group (f, new_traced (f, "held", NULL));
  assert_refused (f, new_traced (f, "outsider", NULL), TP_EXECUTOR_ERROR,
                  TP_EXECUTOR_ERROR_SATURATED);

  tp_future_cancel (f->future, FALSE);
  start (f, new_traced (f, "outsider", NULL));
  assert_hands_back (f, "outsider");
}

static void
test_hand_off_pool_can_hold_tasks_back (Fixture *f)
{
  make_serial (f, 2, 0);
  take_slot (f);
  start_in_group (f, new_traced (f, "a", NULL));
  start_in_group (f, new_traced (f, "b", NULL));

  gate_open (&f->gate);
  terminate (f);
  assert_trace (f, "a b");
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

static void
test_no_policy_goes_past_the_limit (Fixture *f)
{
  TpTask *extra = new_traced (f, "extra", "group", f->group, NULL);
  static const char *const expected[] = { "held", "held", "extra", "held", "held extra" };
  TpFuture *held;

  make_serial (f, 2, 1);
  tp_executor_set_rejection_policy (f->executor, f->variant);
  take_slot (f);
  held = start_in_group (f, new_traced (f, "held", NULL));

  switch (f->variant)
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
  assert_trace (f, expected[f->variant]);
  g_assert_false (tp_task_group_get_busy (f->group));
}

static void
test_rejected_task_gives_its_slot_back (Fixture *f)
{
  TpTask *task = new_echo (f, 1, "group", f->group, NULL);

  make_serial (f, 1, 0);
  tp_executor_set_rejection_policy (f->executor, f->variant);
  gate_occupy (&f->gate, f->executor, 1);
  if (f->variant == TP_REJECTION_POLICY_BLOCK)
    tp_executor_shutdown (f->executor);
  f->future = tp_executor_submit_task (f->executor, task, NULL);
  g_assert_true (f->future == NULL || tp_future_is_done (f->future));
  g_clear_pointer (&f->future, tp_future_unref);

  assert_returns (start_on (f, keep (f, tp_executor_new_single ()), task), 1);
}

static void
test_held_tasks_delay_termination_and_still_run (Fixture *f)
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

static void
test_cancelling_the_last_held_task_terminates (Fixture *f)
{
  TpExecutor *other = keep (f, tp_executor_new_single ());

  make_serial (f, 1, -1);
  take_slot (f);
  f->future = start_on (f, other, new_echo (f, 1, "group", f->group, NULL));
  tp_executor_shutdown (other);

  tp_future_cancel (f->future, FALSE);
  g_assert_true (tp_executor_await_termination (other, PATIENCE, NULL, NULL));
}

static void
test_held_task_keeps_its_executor_alive (Fixture *f)
{
  TpExecutor *other = tp_executor_new_single ();

  make_serial (f, 1, -1);
  take_slot (f);
  f->future = start_on (f, other, new_echo (f, 1, "group", f->group, NULL));
  g_object_unref (other);

  gate_open (&f->gate);
  assert_returns (f->future, 1);
}

static void
test_shutdown_now_hands_back_held_tasks_and_frees_their_turn (Fixture *f)
{
  TpExecutor *other = keep (f, tp_executor_new_single ());
  TpFuture *elsewhere;

  make_serial (f, 1, -1);
  gate_occupy (&f->gate, f->executor, 1);
  start_in_group (f, new_traced (f, "seated", NULL));
  f->future = start_in_group (f, new_traced (f, "held", NULL));
  elsewhere = start_on (f, other, new_echo (f, 1, "group", f->group, NULL));

  assert_hands_back (f, "seated held");
  assert_cancelled (f->future);
  assert_returns (elsewhere, 1);
}

static void
test_due_task_waits_for_a_slot (Fixture *f)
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

static void
test_waiting_for_the_serial_slot_that_one_holds_fails (Fixture *f)
{
  make_serial (f, 2, -1);
  call_on_worker (f, wait_for_own_slot, "group", f->group, NULL);
  assert_returns (f->future, 1);
}

static void
wait_for_serial_children (Fixture *f)
{
  start_in_group (f, new_traced (f, "a", NULL));
  start_in_group (f, new_traced (f, "b", NULL));
  g_assert_true (tp_future_wait (start_in_group (f, new_traced (f, "c", NULL)), -1, NULL, NULL));
}

static void
test_nested_wait_on_a_pool_of_one_keeps_the_serial_order (Fixture *f)
{
  make_serial (f, 1, -1);
  call_on_worker (f, wait_for_serial_children, NULL);
  assert_trace (f, "a b c");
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

static void
test_blocking_for_room_behind_ones_own_slot_fails (Fixture *f)
{
  make_serial (f, 1, -1);
  call_on_worker (f, block_for_own_slot, "group", f->group, NULL);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  add_test ("/group-limit/limit-holds-across-executors", test_limit_holds_across_executors);
  add_test ("/group-limit/serial-tasks-start-by-priority-and-then-in-order",
            test_serial_tasks_start_by_priority_and_then_in_order);
  add_test ("/group-limit/saturated-background-group-leaves-workers-for-others",
            test_saturated_background_group_leaves_workers_for_others);
  add_test ("/group-limit/raising-the-limit-starts-held-tasks",
            test_raising_the_limit_starts_held_tasks);
  add_test ("/group-limit/lowering-the-limit-waits-for-running-tasks",
            test_lowering_the_limit_waits_for_running_tasks);
  add_test ("/group-limit/cancelled-work-keeps-its-slot-until-it-returns",
            test_cancelled_work_keeps_its_slot_until_it_returns);
  add_test ("/group-limit/cancelled-queued-task-passes-its-slot-on",
            test_cancelled_queued_task_passes_its_slot_on);
  add_test ("/group-limit/held-tasks-count-against-the-capacity",
            test_held_tasks_count_against_the_capacity);
  add_test ("/group-limit/hand-off-pool-can-hold-tasks-back",
            test_hand_off_pool_can_hold_tasks_back);
  add_variants ("/group-limit/no-policy-goes-past-the-limit", test_no_policy_goes_past_the_limit,
                policies);
  add_variants ("/group-limit/rejected-task-gives-its-slot-back",
                test_rejected_task_gives_its_slot_back, policies);
  add_test ("/group-limit/held-tasks-delay-termination-and-still-run",
            test_held_tasks_delay_termination_and_still_run);
  add_test ("/group-limit/cancelling-the-last-held-task-terminates",
            test_cancelling_the_last_held_task_terminates);
  add_test ("/group-limit/held-task-keeps-its-executor-alive",
            test_held_task_keeps_its_executor_alive);
  add_test ("/group-limit/shutdown-now-hands-back-held-tasks-and-frees-their-turn",
            test_shutdown_now_hands_back_held_tasks_and_frees_their_turn);
  add_test ("/group-limit/due-task-waits-for-a-slot", test_due_task_waits_for_a_slot);
  add_test ("/group-limit/waiting-for-the-serial-slot-that-one-holds-fails",
            test_waiting_for_the_serial_slot_that_one_holds_fails);
  add_test ("/group-limit/nested-wait-on-a-pool-of-one-keeps-the-serial-order",
            test_nested_wait_on_a_pool_of_one_keeps_the_serial_order);
  add_test ("/group-limit/blocking-for-room-behind-ones-own-slot-fails",
            test_blocking_for_room_behind_ones_own_slot_fails);

  return g_test_run ();
}
