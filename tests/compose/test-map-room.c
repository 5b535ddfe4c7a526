/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpMap on an executor that has no room, and on its own workers. */

#include "map-input.h"

static void
test_window_may_exceed_the_queue (Fixture *f)
{
  for (int capacity = 0; capacity < 3; capacity++)
    {
      set_pool (f, 2, capacity);
      assert_maps (f, 16, (Input){ .length = 200 });
    }
  g_assert_cmpuint (tp_executor_get_rejected_count (f->executor), ==, 0);
}

static void
test_wait_can_time_out_or_be_cancelled_and_loses_nothing (Fixture *f)
{
  TpMap *map = keep (f, map_new (f, 2, (Input){ .length = 3 }, NULL));

  gate_occupy (&f->gate, f->executor, 1);

  /* First it waits for room, and then for a result. */
  for (int capacity = 0; capacity < 2; capacity++)
    {
      g_autoptr (GError) error = NULL;

      set_pool (f, 1, capacity);
      g_assert_null (tp_map_next (map, SHORT_TIME, NULL, &error));
      g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
      g_clear_error (&error);

      g_cancellable_reset (f->cancellable);
      tp_map_next_async (map, f->cancellable, store_result, &f->result);
      g_cancellable_cancel (f->cancellable);
      g_assert_null (tp_map_next_finish (map, next_result (f), &error));
      g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
    }

  gate_open (&f->gate);
  assert_gives (f, map, 0, 3);
}

static void
map_nested (Fixture *f)
{
  assert_maps (f, 4, (Input){ .length = 20 });
}

static void
test_map_nests_on_a_pool_of_one (Fixture *f)
{
  call_on_worker (f, map_nested, NULL);
}

static void
fill_queue_and_map_nested (Fixture *f)
{
  start (f, new_echo (f, 0, NULL));
  map_nested (f);
}

static void
test_map_nests_on_a_pool_of_one_with_a_full_queue (Fixture *f)
{
  set_pool (f, 1, 1);
  call_on_worker (f, fill_queue_and_map_nested, NULL);
}

static const char *const waits[] = { "for-room", "for-a-result", NULL };

static void
test_cancel_answers_a_pending_call (Fixture *f)
{
  TpMap *map = keep (f, map_new (f, 2, (Input){ .length = ENDLESS }, NULL));
  g_autoptr (GError) error = NULL;

  set_pool (f, 1, f->variant);
  gate_occupy (&f->gate, f->executor, 1);
  tp_map_next_async (map, NULL, store_result, &f->result);
  tp_map_cancel (map);
  g_assert_null (tp_map_next_finish (map, next_result (f), &error));
  g_assert_no_error (error);
}

static void
gated_item_work (TpFuture *future, gpointer data)
{
  Item *item = data;

  gate_pass (&item->f->gate);
  item_work (future, item);
}

static void
test_held_tasks_wait_for_room_too (Fixture *f)
{
  TpMap *map;
  g_autoptr (GError) error = NULL;

  f->variant = TASKS_BLOCKING;
  set_pool (f, 4, 1);
  tp_task_group_set_max_concurrency (f->group, 1);
  map = keep (f, map_new (f, 4, (Input){ .length = 4, .work = gated_item_work }, NULL));
  g_assert_null (tp_map_next (map, SHORT_TIME, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);

  gate_open (&f->gate);
  assert_gives (f, map, 0, 4);
}

/* As another producer might, while the input is being read. */
static void
take_the_room (Fixture *f)
{
  if (counter_get (&f->gate.n_opened) == 0)
    start (f, new_echo (f, 0, NULL));
}

static void
test_input_is_not_rejected_when_another_producer_takes_the_room (Fixture *f)
{
  TpMap *map = keep (f, map_new (f, 1, (Input){ .length = 1, .before_each = take_the_room }, NULL));
  g_autoptr (GError) error = NULL;

  set_pool (f, 1, 1);
  gate_occupy (&f->gate, f->executor, 1);
  g_assert_null (tp_map_next (map, SHORT_TIME, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);

  gate_open (&f->gate);
  assert_gives (f, map, 0, 1);
}

static void
test_map_nests_on_a_hand_off_pool_of_one (Fixture *f)
{
  set_pool (f, 1, 0);
  call_on_worker (f, map_nested, NULL);
}

static void
work_in_turn (TpFuture *future, gpointer data)
{
  Item *item = data;

  g_assert_cmpint (counter_get (&item->f->gate.n_entered), ==, item->number);
  counter_add (&item->f->gate.n_entered);
  item_work (future, item);
}

static void
test_tasks_of_a_serial_group_start_in_order_on_a_full_pool (Fixture *f)
{
  f->variant = TASKS_BLOCKING;
  set_pool (f, 2, 1);
  tp_task_group_set_max_concurrency (f->group, 1);
  assert_maps (f, 8, (Input){ .length = 500, .work = work_in_turn });
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  add_variants ("/map-room/window-may-exceed-the-queue", test_window_may_exceed_the_queue,
                map_styles);
  add_test ("/map-room/wait-can-time-out-or-be-cancelled-and-loses-nothing",
            test_wait_can_time_out_or_be_cancelled_and_loses_nothing);
  add_test ("/map-room/map-nests-on-a-pool-of-one", test_map_nests_on_a_pool_of_one);
  add_test ("/map-room/map-nests-on-a-pool-of-one-with-a-full-queue",
            test_map_nests_on_a_pool_of_one_with_a_full_queue);
  add_variants ("/map-room/cancel-answers-a-pending-call", test_cancel_answers_a_pending_call,
                waits);
  add_test ("/map-room/held-tasks-wait-for-room-too", test_held_tasks_wait_for_room_too);
  add_test ("/map-room/input-is-not-rejected-when-another-producer-takes-the-room",
            test_input_is_not_rejected_when_another_producer_takes_the_room);
  add_test ("/map-room/map-nests-on-a-hand-off-pool-of-one",
            test_map_nests_on_a_hand_off_pool_of_one);
  add_test ("/map-room/tasks-of-a-serial-group-start-in-order-on-a-full-pool",
            test_tasks_of_a_serial_group_start_in_order_on_a_full_pool);

  return g_test_run ();
}
