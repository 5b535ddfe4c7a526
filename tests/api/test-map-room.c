/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpMap on an executor that has no room, and on its own workers. */

#include "map-input.h"

TEST_EACH (window_may_exceed_the_queue, variant, map_styles)
{
  for (int capacity = 0; capacity < 3; capacity++)
    {
      set_pool (f, 2, capacity);
      assert_maps (f, 16, (Input){ .length = 200 });
    }
  g_assert_cmpuint (tp_executor_get_rejected_count (f->executor), ==, 0);
}

TEST (wait_can_time_out_or_be_cancelled_and_loses_nothing)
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

TEST (map_nests_on_a_pool_of_one) { call_on_worker (f, map_nested, NULL); }

static void
fill_queue_and_map_nested (Fixture *f)
{
  start (f, new_echo (f, 0, NULL));
  map_nested (f);
}

TEST (map_nests_on_a_pool_of_one_with_a_full_queue)
{
  set_pool (f, 1, 1);
  call_on_worker (f, fill_queue_and_map_nested, NULL);
}

static const char *const waits[] = { "for-room", "for-a-result", NULL };

TEST_EACH (cancel_answers_a_pending_call, variant, waits)
{
  TpMap *map = keep (f, map_new (f, 2, (Input){ .length = ENDLESS }, NULL));
  g_autoptr (GError) error = NULL;

  set_pool (f, 1, variant);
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

TEST (held_tasks_wait_for_room_too)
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

TEST (input_is_not_rejected_when_another_producer_takes_the_room)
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

TEST (map_nests_on_a_hand_off_pool_of_one)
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

TEST (tasks_of_a_serial_group_start_in_order_on_a_full_pool)
{
  f->variant = TASKS_BLOCKING;
  set_pool (f, 2, 1);
  tp_task_group_set_max_concurrency (f->group, 1);
  assert_maps (f, 8, (Input){ .length = 500, .work = work_in_turn });
}
