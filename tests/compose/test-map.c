/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpMap. The input is the numbers from 0 up, as items or as tasks. */

#include "fixture.h"

enum
{
  ITEMS_BLOCKING,
  ITEMS_ASYNC,
  TASKS_BLOCKING,
  TASKS_ASYNC
};

static const char *const styles[] = { "items/blocking", "items/async", "tasks/blocking",
                                      "tasks/async", NULL };

#define ENDLESS G_MAXINT

/* It belongs to its map. */
typedef struct
{
  Fixture *f;
  int length;
  TpFutureFunc work; /* gets an Item */
  FixtureFunc before_each;
  int n_taken;
} Input;

typedef struct
{
  Fixture *f;
  int number;
} Item;

static void
item_work (TpFuture *future, gpointer item)
{
  tp_future_return_int (future, ((Item *) item)->number);
}

static void
item_free (gpointer data)
{
  g_autofree Item *item = data;

  counter_add (&item->f->counter);
}

static gboolean
next_item (gpointer *item, gpointer data)
{
  Input *input = data;

  g_assert_cmpint (input->n_taken, <=, input->length);
  if (input->before_each != NULL)
    input->before_each (input->f);
  if (input->n_taken++ == input->length)
    return FALSE;

  *item = g_memdup2 (&(Item){ input->f, input->n_taken - 1 }, sizeof (Item));

  return TRUE;
}

static TpTask *
next_task (guint64 index, gpointer data)
{
  Input *input = data;
  gpointer item;
  TpTask *task;

  g_assert_cmpuint (index, ==, input->n_taken);
  if (!next_item (&item, input))
    return NULL;

  task = tp_task_new (input->work, item, item_free);
  tp_task_set_group (task, input->f->group);

  return task;
}

static TpMap *
map_new (Fixture *f, guint window, Input model, Input **out_input)
{
  Input *input = g_memdup2 (&model, sizeof model);

  input->f = f;
  input->work = model.work != NULL ? model.work : item_work;
  if (out_input != NULL)
    *out_input = input;

  if (f->variant >= TASKS_BLOCKING)
    return tp_executor_map_tasks (f->executor, window, next_task, input, g_free);

  return tp_executor_map_items (f->executor, window, input->work, item_free, next_item, input,
                                g_free);
}

static TpFuture *
next (Fixture *f, TpMap *map, GError **error)
{
  g_autoptr (GAsyncResult) result = NULL;

  if (f->variant == ITEMS_BLOCKING || f->variant == TASKS_BLOCKING)
    return tp_map_next (map, -1, NULL, error);

  tp_map_next_async (map, NULL, store_result, &result);
  g_assert_null (result);
  iterate_until_set (&result);

  return tp_map_next_finish (map, result, error);
}

static void
assert_gives (Fixture *f, TpMap *map, int from, int to)
{
  for (int i = from; i < to; i++)
    {
      g_autoptr (GError) error = NULL;
      g_autoptr (TpFuture) future = next (f, map, &error);

      g_assert_no_error (error);
      g_assert_true (tp_future_is_done (future));
      assert_returns (future, i);
    }
}

static void
assert_has_ended (Fixture *f, TpMap *map)
{
  for (int i = 0; i < 2; i++)
    {
      g_autoptr (GError) error = NULL;

      g_assert_null (next (f, map, &error));
      g_assert_no_error (error);
    }
}

static void
assert_maps (Fixture *f, guint window, Input input)
{
  g_autoptr (TpMap) map = map_new (f, window, input, NULL);

  assert_gives (f, map, 0, input.length);
  assert_has_ended (f, map);
}

static void
first_ends_last (TpFuture *future, gpointer data)
{
  Item *item = data;

  if (item->number == 0)
    gate_pass (&item->f->gate);
  else if (item->number == 3)
    gate_open (&item->f->gate);
  item_work (future, item);
}

static void
test_results_come_in_the_order_of_the_input (Fixture *f)
{
  set_pool (f, 2, -1);
  assert_maps (f, 4, (Input){ .length = 20, .work = first_ends_last });
  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), ==, 20);
}

static void
test_extreme_windows_and_empty_input (Fixture *f)
{
  assert_maps (f, 0, (Input){ .length = 20 });
  assert_maps (f, 1, (Input){ .length = 20 });
  assert_maps (f, G_MAXUINT, (Input){ .length = 20 });
  assert_maps (f, 4, (Input){ .length = 0 });
}

static void
test_input_is_taken_only_as_results_are_asked_for (Fixture *f)
{
  Input *input;
  TpMap *map = keep (f, map_new (f, 3, (Input){ .length = ENDLESS }, &input));

  g_assert_cmpint (input->n_taken, ==, 0);
  assert_gives (f, map, 0, 1);
  settle (f);
  iterate_all ();
  g_assert_cmpint (input->n_taken, ==, 3);
}

static void
assert_stays_small (Fixture *f)
{
  Input *input;
  TpMap *map = keep (f, map_new (f, 4, (Input){ .length = ENDLESS }, &input));

  for (int i = 0; i < 3000; i++)
    {
      assert_gives (f, map, i, i + 1);
      g_assert_cmpint (input->n_taken, <=, i + 4);
      g_assert_cmpint (input->n_taken - counter_get (&f->counter), <=, 2 * 4);
    }
}

static void
test_endless_input_runs_in_constant_memory (Fixture *f)
{
  assert_stays_small (f);
}

static void
test_endless_input_runs_in_constant_memory_on_a_ui_thread (Fixture *f)
{
  hold_context (f);
  assert_stays_small (f);
}

static void
second_fails (TpFuture *future, gpointer item)
{
  if (((Item *) item)->number == 1)
    failing_work (future, NULL);
  else
    item_work (future, item);
}

static void
test_failure_does_not_stop_the_others (Fixture *f)
{
  TpMap *map = keep (f, map_new (f, 2, (Input){ .length = 4, .work = second_fails }, NULL));

  assert_gives (f, map, 0, 1);
  assert_ends_with (keep_future (f, next (f, map, NULL)), G_IO_ERROR, G_IO_ERROR_FAILED);
  assert_gives (f, map, 2, 4);
  assert_has_ended (f, map);
}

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
test_only_one_result_is_asked_for_at_a_time (Fixture *f)
{
  TpMap *map = keep (f, map_new (f, 2, (Input){ .length = 2 }, NULL));
  g_autoptr (GError) error = NULL;

  gate_occupy (&f->gate, f->executor, 1);
  tp_map_next_async (map, NULL, store_result, &f->result);
  g_assert_null (next (f, map, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_PENDING);

  gate_open (&f->gate);
  assert_returns (keep_future (f, tp_map_next_finish (map, next_result (f), NULL)), 0);
}

static void
later_ones_wait (TpFuture *future, gpointer data)
{
  Item *item = data;

  if (item->number == 0)
    item_work (future, item);
  else
    interruptible_work (future, &item->f->gate.n_entered);
}

static TpMap *
get_under_way (Fixture *f)
{
  TpMap *map = map_new (f, 4, (Input){ .length = ENDLESS, .work = later_ones_wait }, NULL);

  assert_gives (f, map, 0, 1);
  counter_wait (&f->gate.n_entered, 1);

  return map;
}

static void
assert_window_was_cancelled (Fixture *f)
{
  terminate (f);
  g_assert_cmpint (counter_get (&f->gate.n_entered), ==, 1);
  g_assert_cmpint (counter_get (&f->counter), ==, 4);
}

static void
test_cancel_ends_the_map_and_its_work (Fixture *f)
{
  TpMap *map = keep (f, get_under_way (f));

  tp_map_cancel (map);
  assert_has_ended (f, map);
  assert_window_was_cancelled (f);
}

static void
test_dropping_the_map_cancels_its_work (Fixture *f)
{
  g_object_unref (get_under_way (f));
  assert_window_was_cancelled (f);
}

static void
test_dropping_the_map_does_not_log_uncollected_failures (Fixture *f)
{
  g_autoptr (TpMap) map = map_new (f, 4, (Input){ .length = 4, .work = second_fails }, NULL);

  assert_gives (f, map, 0, 1);
  settle (f);
}

static void
test_shutdown_lets_the_window_out_and_then_fails (Fixture *f)
{
  TpMap *map = keep (f, map_new (f, 3, (Input){ .length = ENDLESS }, NULL));
  g_autoptr (GError) error = NULL;

  assert_gives (f, map, 0, 1);
  tp_executor_shutdown (f->executor);
  assert_gives (f, map, 1, 3);
  g_assert_null (next (f, map, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SHUT_DOWN);
}

static void
test_refusal_is_the_result_of_its_input (Fixture *f)
{
  TpMap *map;

  f->variant = TASKS_BLOCKING;
  map = keep (f, map_new (f, 2, (Input){ .length = 1 }, NULL));
  tp_task_group_close (f->group);
  assert_cancelled (keep_future (f, next (f, map, NULL)));
  assert_has_ended (f, map);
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

static void
map_nested_without_room (Fixture *f)
{
  g_autoptr (TpMap) map = map_new (f, 1, (Input){ .length = 1 }, NULL);
  g_autoptr (GError) error = NULL;

  g_assert_null (next (f, map, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
}

static void
test_map_on_the_only_worker_of_a_hand_off_pool_fails (Fixture *f)
{
  set_pool (f, 1, 0);
  call_on_worker (f, map_nested_without_room, NULL);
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
cancel_map (Fixture *f)
{
  tp_map_cancel (g_object_get_data (G_OBJECT (f->executor), "map"));
}

static void
test_input_can_cancel_its_map (Fixture *f)
{
  TpMap *map =
      keep (f, map_new (f, 2, (Input){ .length = ENDLESS, .before_each = cancel_map }, NULL));

  g_object_set_data (G_OBJECT (f->executor), "map", map);
  assert_has_ended (f, map);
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

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  add_variants ("/map/results-come-in-the-order-of-the-input",
                test_results_come_in_the_order_of_the_input, styles);
  add_variants ("/map/extreme-windows-and-empty-input", test_extreme_windows_and_empty_input,
                styles);
  add_variants ("/map/input-is-taken-only-as-results-are-asked-for",
                test_input_is_taken_only_as_results_are_asked_for, styles);
  add_variants ("/map/endless-input-runs-in-constant-memory",
                test_endless_input_runs_in_constant_memory, styles);
  add_variants ("/map/endless-input-runs-in-constant-memory-on-a-ui-thread",
                test_endless_input_runs_in_constant_memory_on_a_ui_thread, styles);
  add_variants ("/map/failure-does-not-stop-the-others", test_failure_does_not_stop_the_others,
                styles);
  add_variants ("/map/window-may-exceed-the-queue", test_window_may_exceed_the_queue, styles);
  add_test ("/map/wait-can-time-out-or-be-cancelled-and-loses-nothing",
            test_wait_can_time_out_or_be_cancelled_and_loses_nothing);
  add_variants ("/map/only-one-result-is-asked-for-at-a-time",
                test_only_one_result_is_asked_for_at_a_time, styles);
  add_variants ("/map/cancel-ends-the-map-and-its-work", test_cancel_ends_the_map_and_its_work,
                styles);
  add_variants ("/map/dropping-the-map-cancels-its-work", test_dropping_the_map_cancels_its_work,
                styles);
  add_variants ("/map/dropping-the-map-does-not-log-uncollected-failures",
                test_dropping_the_map_does_not_log_uncollected_failures, styles);
  add_variants ("/map/shutdown-lets-the-window-out-and-then-fails",
                test_shutdown_lets_the_window_out_and_then_fails, styles);
  add_test ("/map/refusal-is-the-result-of-its-input", test_refusal_is_the_result_of_its_input);
  add_test ("/map/map-nests-on-a-pool-of-one", test_map_nests_on_a_pool_of_one);
  add_test ("/map/map-nests-on-a-pool-of-one-with-a-full-queue",
            test_map_nests_on_a_pool_of_one_with_a_full_queue);
  add_test ("/map/map-on-the-only-worker-of-a-hand-off-pool-fails",
            test_map_on_the_only_worker_of_a_hand_off_pool_fails);
  add_variants ("/map/cancel-answers-a-pending-call", test_cancel_answers_a_pending_call, waits);
  add_variants ("/map/input-can-cancel-its-map", test_input_can_cancel_its_map, styles);
  add_test ("/map/held-tasks-wait-for-room-too", test_held_tasks_wait_for_room_too);
  add_test ("/map/input-is-not-rejected-when-another-producer-takes-the-room",
            test_input_is_not_rejected_when_another_producer_takes_the_room);

  return g_test_run ();
}
