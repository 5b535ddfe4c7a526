/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Delayed and periodic runs. No test here iterates a main context to make them happen. */

#include "fixture.h"

enum
{
  FIXED_RATE,
  FIXED_DELAY
};

static const char *const kinds[] = { "fixed-rate", "fixed-delay", NULL };

static TpFuture *
repeat (Fixture *f, TpTask *task, GTimeSpan first, GTimeSpan period)
{
  return keep_future (
      f, f->variant == FIXED_RATE
             ? tp_executor_schedule_at_fixed_rate (f->executor, task, first, period, NULL)
             : tp_executor_schedule_with_fixed_delay (f->executor, task, first, period, NULL));
}

static TpFuture *
schedule (Fixture *f, TpTask *task, GTimeSpan delay)
{
  return keep_future (f, tp_executor_schedule (f->executor, task, delay, NULL));
}

/* No event tells that a due timer has found no room. The tests hold either way; this pause makes it
 * likely that they cover that case. */
static void
let_due_timers_fire (void)
{
  g_usleep (10 * SHORT_TIME);
}

static void
test_schedule_replaces_the_delay_of_the_task (Fixture *f)
{
  assert_returns (schedule (f, new_echo (f, 1, "delay", LONG_TIME, NULL), SHORT_TIME), 1);
  assert_returns (schedule (f, new_echo (f, 2, "delay", LONG_TIME, NULL), 0), 2);
  assert_returns (schedule (f, new_echo (f, 3, NULL), G_MININT64), 3);
}

static void
test_earlier_timer_overtakes_a_pending_one (Fixture *f)
{
  TpFuture *late = schedule (f, new_echo (f, 1, NULL), LONG_TIME);

  assert_returns (schedule (f, new_echo (f, 2, NULL), SHORT_TIME), 2);
  g_assert_false (tp_future_is_done (late));
}

static void
test_equal_delays_start_in_order (Fixture *f)
{
  schedule (f, new_traced (f, "a", NULL), SHORT_TIME);
  schedule (f, new_traced (f, "b", NULL), SHORT_TIME);
  assert_succeeds (schedule (f, new_traced (f, "c", NULL), SHORT_TIME));
  assert_trace (f, "a b c");
}

#define N_RUNS 5

typedef struct
{
  atomic_int n_inside;
  int n_runs;
  gulong duration;
  gint64 starts[N_RUNS];
  gint64 ends[N_RUNS];
} Series;

static void
series_work (TpFuture *future, gpointer data)
{
  Series *series = data;

  g_assert_cmpint (atomic_fetch_add (&series->n_inside, 1), ==, 0);
  g_assert_cmpint (series->n_runs, <, N_RUNS);
  series->starts[series->n_runs] = g_get_monotonic_time ();
  g_usleep (series->duration);
  series->ends[series->n_runs] = g_get_monotonic_time ();

  if (++series->n_runs == N_RUNS)
    failing_work (future, NULL);
  else
    tp_future_return_pointer (future, g_strdup ("each run's value is freed"), g_free);
  atomic_fetch_sub (&series->n_inside, 1);
}

static void
test_series_keeps_its_times_until_it_fails (Fixture *f)
{
  Series series = { .duration = SHORT_TIME / 2 };
  gint64 before = g_get_monotonic_time ();

  assert_ends_with (repeat (f, new_task (f, series_work, &series, NULL), SHORT_TIME, SHORT_TIME),
                    G_IO_ERROR, G_IO_ERROR_FAILED);
  terminate (f);

  g_assert_cmpint (series.n_runs, ==, N_RUNS);
  for (int i = 0; i < N_RUNS; i++)
    g_assert_cmpint (series.starts[i], >=, before + (i + 1) * SHORT_TIME);
  for (int i = 1; i < N_RUNS && f->variant == FIXED_DELAY; i++)
    g_assert_cmpint (series.starts[i], >=, series.ends[i - 1] + SHORT_TIME);
}

static void
test_late_series_never_overlaps_itself (Fixture *f)
{
  Series series = { .duration = SHORT_TIME };

  set_pool (f, 4, -1);
  tp_executor_prestart_all_core_threads (f->executor);
  assert_ends_with (repeat (f, new_task (f, series_work, &series, NULL), 0, 1), G_IO_ERROR,
                    G_IO_ERROR_FAILED);
  g_assert_cmpint (series.n_runs, ==, N_RUNS);
}

static void
test_series_finishes_once_when_cancelled (Fixture *f)
{
  TpTask *task = new_task (f, counting_work, &f->counter, "group", f->group, NULL);
  TpFuture *future;

  trace_finished (f, task);
  trace_signal (f, f->group, "drained");
  future = repeat (f, task, 0, 100);
  counter_wait (&f->counter, 3);
  g_assert_false (tp_future_is_done (future));
  g_assert_cmpuint (tp_task_group_get_n_pending (f->group), ==, 1);
  assert_refused (f, task, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_BUSY);

  g_assert_true (tp_future_cancel (future, FALSE));
  iterate_until_trace (f, "finished=cancelled drained");
}

static void
self_cancelling_work (TpFuture *future, gpointer counter)
{
  counting_work (future, counter);
  if (counter_get (counter) == 3)
    tp_future_cancel (future, FALSE);
}

static void
test_series_can_cancel_itself (Fixture *f)
{
  assert_cancelled (repeat (f, new_task (f, self_cancelling_work, &f->counter, NULL), 0, 1));
  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), ==, 3);
}

static void
test_shutdown_ends_a_series_between_runs (Fixture *f)
{
  TpFuture *future = repeat (f, new_task (f, counting_work, &f->counter, NULL), 0, G_MAXINT64);

  counter_wait (&f->counter, 1);
  settle (f);
  terminate (f);
  assert_cancelled (future);
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

static void
test_shutdown_lets_the_current_run_be_the_last (Fixture *f)
{
  TpFuture *future = repeat (f, new_gated (f, NULL), 0, 1);

  counter_wait (&f->gate.n_entered, 1);
  tp_executor_shutdown (f->executor);
  gate_open (&f->gate);
  terminate (f);

  assert_cancelled (future);
  g_assert_cmpint (counter_get (&f->gate.n_left), ==, 1);
}

static void
test_shutdown_now_hands_back_timers (Fixture *f)
{
  TpFuture *series = repeat (f, new_traced (f, "series", NULL), LONG_TIME, 1);
  TpFuture *once = schedule (f, new_traced (f, "once", NULL), LONG_TIME);

  assert_hands_back (f, "series once");
  assert_cancelled (series);
  assert_cancelled (once);
}

static void
test_timeout_of_one_run_ends_the_series (Fixture *f)
{
  assert_ends_with (
      repeat (f, new_task (f, interruptible_work, &f->counter, "timeout", SHORT_TIME, NULL), 0, 1),
      G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), <=, 1);
}

static void
test_unread_failure_of_a_series_is_logged_once (Fixture *f)
{
  expect_unread_failure ("poll");
  f->future = repeat (f, new_task (f, failing_work, NULL, "name", "poll", NULL), 0, 1);
  poll_until (tp_future_is_done (f->future));
}

static void
test_series_gives_its_group_slot_up_between_runs (Fixture *f)
{
  tp_task_group_set_max_concurrency (f->group, 1);
  repeat (f, new_task (f, counting_work, &f->counter, "group", f->group, NULL), 0, LONG_TIME);
  counter_wait (&f->counter, 1);

  assert_returns (start_in_group (f, new_echo (f, 1, NULL)), 1);
}

static void
test_period_must_be_positive (Fixture *f)
{
  g_test_expect_message ("Tp", G_LOG_LEVEL_CRITICAL, "*period > 0*");
  g_assert_null (
      tp_executor_schedule_at_fixed_rate (f->executor, new_echo (f, 0, NULL), 0, 0, NULL));
  g_test_expect_message ("Tp", G_LOG_LEVEL_CRITICAL, "*delay > 0*");
  g_assert_null (
      tp_executor_schedule_with_fixed_delay (f->executor, new_echo (f, 0, NULL), 0, -1, NULL));
}

static void
test_due_timers_wait_for_room_in_order_under_any_policy (Fixture *f)
{
  TpFuture *last;

  set_pool (f, 1, 1);
  tp_executor_set_rejection_policy (f->executor, f->variant);
  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_traced (f, "queued", NULL));
  schedule (f, new_traced (f, "a", NULL), 1);
  schedule (f, new_traced (f, "b", NULL), 1);
  last = schedule (f, new_traced (f, "c", NULL), 1);
  let_due_timers_fire ();
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 1);

  gate_open (&f->gate);
  assert_succeeds (last);
  assert_trace (f, "queued a b c");
  g_assert_cmpuint (tp_executor_get_rejected_count (f->executor), ==, 0);
}

static const char *const queues[] = { "unbounded", "hand-off", "bounded", NULL };

static void
test_due_timers_wait_out_a_pause (Fixture *f)
{
  TpFuture *last;

  set_pool (f, 1, f->variant - 1);
  tp_executor_set_paused (f->executor, TRUE);
  schedule (f, new_traced (f, "a", NULL), 1);
  last = schedule (f, new_traced (f, "b", NULL), 1);
  let_due_timers_fire ();
  assert_trace (f, "");

  tp_executor_set_paused (f->executor, FALSE);
  assert_succeeds (last);
  assert_trace (f, "a b");
}

static void
test_raising_the_capacity_admits_a_due_timer (Fixture *f)
{
  set_pool (f, 1, 0);
  gate_occupy (&f->gate, f->executor, 1);
  schedule (f, new_traced (f, "due", NULL), 1);
  let_due_timers_fire ();

  tp_executor_set_queue_capacity (f->executor, 1);
  poll_until (tp_executor_get_queue_length (f->executor) == 1);
  assert_hands_back (f, "due");
}

static void
test_shutdown_cancels_a_timer_that_waits_for_room (Fixture *f)
{
  TpFuture *due;

  set_pool (f, 1, 0);
  gate_occupy (&f->gate, f->executor, 1);
  due = schedule (f, new_echo (f, 1, NULL), 1);
  let_due_timers_fire ();

  tp_executor_shutdown (f->executor);
  assert_cancelled (due);
}

static void
test_many_pending_timers_share_one_thread (Fixture *f)
{
  g_autofree TpFuture **futures = g_new (TpFuture *, MANY);

  poll_until (count_threads ("pool-") == 0);
  for (int i = 0; i < MANY; i++)
    {
      g_autoptr (TpTask) task = tp_task_new (counting_work, &f->counter, NULL);

      futures[i] = schedule (f, task, LONG_TIME + (gint64) i * 7919 % MANY);
    }
  poll_until (count_threads ("pool-") == 1);
  assert_returns (schedule (f, new_echo (f, 1, NULL), SHORT_TIME), 1);

  for (int i = 0; i < MANY; i += 2)
    g_assert_true (tp_future_cancel (futures[i], FALSE));
  terminate (f);
  for (int i = 0; i < MANY; i++)
    g_assert_true (tp_future_is_cancelled (futures[i]));
  g_assert_cmpint (counter_get (&f->counter), ==, 0);
}

static void
test_pending_timer_keeps_its_executor_alive (Fixture *f)
{
  TpExecutor *executor = g_object_new (TP_TYPE_EXECUTOR, "name", "dropped", NULL);
  TpFuture *future = start_on (f, executor, new_echo (f, 1, "delay", 4 * SHORT_TIME, NULL));

  g_object_unref (executor);
  assert_returns (future, 1);
  poll_until (count_threads ("dropped-") == 0);
}

static void
test_timer_thread_leaves_after_the_last_timer_and_comes_back (Fixture *f)
{
  for (int i = 0; i < 2; i++)
    {
      assert_returns (schedule (f, new_echo (f, i, NULL), SHORT_TIME), i);
      poll_until (count_threads ("pool-timer") == 0);
    }
}

static TpFuture *
put_timer_thread_to_sleep (Fixture *f)
{
  TpFuture *future = schedule (f, new_echo (f, 1, NULL), LONG_TIME);

  assert_succeeds (schedule (f, new_echo (f, 2, NULL), SHORT_TIME));
  let_due_timers_fire ();
  g_assert_cmpuint (count_threads ("pool-timer"), >=, 1);

  return future;
}

static void
test_timer_thread_leaves_on_termination (Fixture *f)
{
  put_timer_thread_to_sleep (f);
  terminate (f);
  poll_until (count_threads ("pool-") == 0);
}

static void
test_timer_thread_leaves_when_the_last_timer_is_cancelled (Fixture *f)
{
  tp_future_cancel (put_timer_thread_to_sleep (f), FALSE);
  poll_until (count_threads ("pool-timer") == 0);
}

static void
test_shutdown_stops_a_series_whose_run_is_queued (Fixture *f)
{
  TpFuture *future;

  gate_occupy (&f->gate, f->executor, 1);
  future = repeat (f, new_traced (f, "ran", NULL), 0, LONG_TIME);
  poll_until (tp_executor_get_queue_length (f->executor) == 1);

  tp_executor_shutdown (f->executor);
  gate_open (&f->gate);
  terminate (f);
  assert_cancelled (future);
  assert_trace (f, "");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  add_test ("/timers/schedule-replaces-the-delay-of-the-task",
            test_schedule_replaces_the_delay_of_the_task);
  add_test ("/timers/earlier-timer-overtakes-a-pending-one",
            test_earlier_timer_overtakes_a_pending_one);
  add_test ("/timers/equal-delays-start-in-order", test_equal_delays_start_in_order);
  add_variants ("/timers/series-keeps-its-times-until-it-fails",
                test_series_keeps_its_times_until_it_fails, kinds);
  add_variants ("/timers/late-series-never-overlaps-itself", test_late_series_never_overlaps_itself,
                kinds);
  add_variants ("/timers/series-finishes-once-when-cancelled",
                test_series_finishes_once_when_cancelled, kinds);
  add_variants ("/timers/series-can-cancel-itself", test_series_can_cancel_itself, kinds);
  add_variants ("/timers/shutdown-ends-a-series-between-runs",
                test_shutdown_ends_a_series_between_runs, kinds);
  add_variants ("/timers/shutdown-lets-the-current-run-be-the-last",
                test_shutdown_lets_the_current_run_be_the_last, kinds);
  add_variants ("/timers/shutdown-now-hands-back-timers", test_shutdown_now_hands_back_timers,
                kinds);
  add_variants ("/timers/timeout-of-one-run-ends-the-series",
                test_timeout_of_one_run_ends_the_series, kinds);
  add_variants ("/timers/unread-failure-of-a-series-is-logged-once",
                test_unread_failure_of_a_series_is_logged_once, kinds);
  add_variants ("/timers/series-gives-its-group-slot-up-between-runs",
                test_series_gives_its_group_slot_up_between_runs, kinds);
  add_test ("/timers/period-must-be-positive", test_period_must_be_positive);
  add_variants ("/timers/due-timers-wait-for-room-in-order-under-any-policy",
                test_due_timers_wait_for_room_in_order_under_any_policy, policies);
  add_variants ("/timers/due-timers-wait-out-a-pause", test_due_timers_wait_out_a_pause, queues);
  add_test ("/timers/raising-the-capacity-admits-a-due-timer",
            test_raising_the_capacity_admits_a_due_timer);
  add_test ("/timers/shutdown-cancels-a-timer-that-waits-for-room",
            test_shutdown_cancels_a_timer_that_waits_for_room);
  add_test ("/timers/many-pending-timers-share-one-thread",
            test_many_pending_timers_share_one_thread);
  add_test ("/timers/pending-timer-keeps-its-executor-alive",
            test_pending_timer_keeps_its_executor_alive);
  add_test ("/timers/timer-thread-leaves-after-the-last-timer-and-comes-back",
            test_timer_thread_leaves_after_the_last_timer_and_comes_back);
  add_test ("/timers/timer-thread-leaves-on-termination", test_timer_thread_leaves_on_termination);
  add_test ("/timers/timer-thread-leaves-when-the-last-timer-is-cancelled",
            test_timer_thread_leaves_when_the_last_timer_is_cancelled);
  add_variants ("/timers/shutdown-stops-a-series-whose-run-is-queued",
                test_shutdown_stops_a_series_whose_run_is_queued, kinds);

  return g_test_run ();
}
