/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpMap: order, laziness and cancellation. */

#include "map-input.h"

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

TEST_EACH (results_come_in_the_order_of_the_input, variant, map_styles)
{
  set_pool (f, 2, -1);
  assert_maps (f, 4, (Input){ .length = 20, .work = first_ends_last });
  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), ==, 20);
}

TEST_EACH (times_are_recorded_on_request, variant, map_styles)
{
  TpMap *map = keep (f, map_new (f, 1, (Input){ .length = 1 }, NULL));
  g_autoptr (TpFuture) result = NULL;

  tp_executor_set_record_times (f->executor, TRUE);
  result = map_next (f, map, NULL);
  g_assert_cmpint (tp_future_get_run_time (result), >=, 0);
}

TEST_EACH (extreme_windows_and_empty_input, variant, map_styles)
{
  assert_maps (f, 0, (Input){ .length = 20 });
  assert_maps (f, 1, (Input){ .length = 20 });
  assert_maps (f, G_MAXUINT, (Input){ .length = 20 });
  assert_maps (f, 4, (Input){ .length = 0 });
}

TEST_EACH (input_is_taken_only_as_results_are_asked_for, variant, map_styles)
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
      g_assert_cmpint (input->n_taken - counter_get (&f->counter), <=, 8);
    }
}

TEST_EACH (endless_input_runs_in_constant_memory, variant, map_styles) { assert_stays_small (f); }

TEST_EACH (endless_input_runs_in_constant_memory_on_a_ui_thread, variant, map_styles)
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

TEST_EACH (failure_does_not_stop_the_others, variant, map_styles)
{
  TpMap *map = keep (f, map_new (f, 2, (Input){ .length = 4, .work = second_fails }, NULL));

  assert_gives (f, map, 0, 1);
  assert_ends_with (keep_future (f, map_next (f, map, NULL)), G_IO_ERROR, G_IO_ERROR_FAILED);
  assert_gives (f, map, 2, 4);
  assert_has_ended (f, map);
}

TEST_EACH (only_one_result_is_asked_for_at_a_time, variant, map_styles)
{
  TpMap *map = keep (f, map_new (f, 2, (Input){ .length = 2 }, NULL));
  g_autoptr (GError) error = NULL;

  gate_occupy (&f->gate, f->executor, 1);
  tp_map_next_async (map, NULL, store_result, &f->result);
  g_assert_null (map_next (f, map, &error));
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

TEST_EACH (cancel_ends_the_map_and_its_work, variant, map_styles)
{
  TpMap *map = keep (f, get_under_way (f));

  tp_map_cancel (map);
  assert_has_ended (f, map);
  assert_window_was_cancelled (f);
}

TEST_EACH (dropping_the_map_cancels_its_work, variant, map_styles)
{
  g_object_unref (get_under_way (f));
  assert_window_was_cancelled (f);
}

TEST_EACH (dropping_the_map_does_not_log_uncollected_failures, variant, map_styles)
{
  g_autoptr (TpMap) map = map_new (f, 4, (Input){ .length = 4, .work = second_fails }, NULL);

  assert_gives (f, map, 0, 1);
  settle (f);
}

TEST_EACH (shutdown_lets_the_window_out_and_then_fails, variant, map_styles)
{
  TpMap *map = keep (f, map_new (f, 3, (Input){ .length = ENDLESS }, NULL));
  g_autoptr (GError) error = NULL;

  assert_gives (f, map, 0, 1);
  tp_executor_shutdown (f->executor);
  assert_gives (f, map, 1, 3);
  g_assert_null (map_next (f, map, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SHUT_DOWN);
}

TEST (refusal_is_the_result_of_its_input)
{
  TpMap *map;

  f->variant = TASKS_BLOCKING;
  map = keep (f, map_new (f, 2, (Input){ .length = 1 }, NULL));
  tp_task_group_close (f->group);
  assert_cancelled (keep_future (f, map_next (f, map, NULL)));
  assert_has_ended (f, map);
}

static void
cancel_map (Fixture *f)
{
  tp_map_cancel (g_object_get_data (G_OBJECT (f->executor), "map"));
}

TEST_EACH (input_can_cancel_its_map, variant, map_styles)
{
  TpMap *map =
      keep (f, map_new (f, 2, (Input){ .length = ENDLESS, .before_each = cancel_map }, NULL));

  g_object_set_data (G_OBJECT (f->executor), "map", map);
  assert_has_ended (f, map);
}

static void
read_slowly (Fixture *f)
{
  g_usleep (MILLISECOND);
}

TEST (slow_input_does_not_hold_the_main_thread_past_the_budget)
{
  Input *input;
  TpMap *map =
      keep (f, map_new (f, 60, (Input){ .length = 100, .before_each = read_slowly }, &input));

  for (int i = 0; i < 100; i++)
    {
      int n_taken = input->n_taken;

      tp_map_next_async (map, NULL, store_result, &f->result);
      for (;;)
        {
          g_assert_cmpint (input->n_taken - n_taken, <=, 8);
          if (f->result != NULL)
            break;
          n_taken = input->n_taken;
          g_main_context_iteration (NULL, TRUE);
        }

      assert_returns (keep_future (f, tp_map_next_finish (map, next_result (f), NULL)), i);
    }
}
