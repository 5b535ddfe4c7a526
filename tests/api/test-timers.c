/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Delayed and periodic runs. No test here iterates a main context to make them happen. */

#include "harness.h"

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

/* Timers that are due within a millisecond have fired, and any worker has done all that it can. */
static void
let_due_timers_fire (void)
{
  wait_until_still ("pool-", SHORT_TIME);
}

TEST (schedule_replaces_the_delay_of_the_task)
{
  assert_returns (schedule (f, new_echo (f, 1, "delay", LONG_TIME, NULL), SHORT_TIME), 1);
  assert_returns (schedule (f, new_echo (f, 2, "delay", LONG_TIME, NULL), 0), 2);
  assert_returns (schedule (f, new_echo (f, 3, NULL), G_MININT64), 3);
}

TEST (earlier_timer_overtakes_a_pending_one)
{
  TpFuture *late = schedule (f, new_echo (f, 1, NULL), LONG_TIME);

  assert_returns (schedule (f, new_echo (f, 2, NULL), SHORT_TIME), 2);
  g_assert_false (tp_future_is_done (late));
}

TEST (equal_delays_start_in_order)
{
  schedule (f, new_noting (f, "a", NULL), SHORT_TIME);
  schedule (f, new_noting (f, "b", NULL), SHORT_TIME);
  assert_succeeds (schedule (f, new_noting (f, "c", NULL), SHORT_TIME));
  assert_notes ("a b c");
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

TEST_EACH (series_keeps_its_times_until_it_fails, variant, kinds)
{
  Series series = { .duration = SHORT_TIME / 2 };
  gint64 before = g_get_monotonic_time ();

  assert_ends_with (repeat (f, new_task (f, series_work, &series, NULL), SHORT_TIME, SHORT_TIME),
                    G_IO_ERROR, G_IO_ERROR_FAILED);
  terminate (f);

  g_assert_cmpint (series.n_runs, ==, N_RUNS);
  for (int i = 0; i < N_RUNS; i++)
    g_assert_cmpint (series.starts[i], >=, before + (i + 1) * SHORT_TIME);
  for (int i = 1; i < N_RUNS && variant == FIXED_DELAY; i++)
    g_assert_cmpint (series.starts[i], >=, series.ends[i - 1] + SHORT_TIME);
}

TEST_EACH (late_series_never_overlaps_itself, variant, kinds)
{
  Series series = { .duration = SHORT_TIME };

  set_pool (f, 4, -1);
  tp_executor_prestart_all_core_threads (f->executor);
  assert_ends_with (repeat (f, new_task (f, series_work, &series, NULL), 0, 1), G_IO_ERROR,
                    G_IO_ERROR_FAILED);
  g_assert_cmpint (series.n_runs, ==, N_RUNS);
}

TEST_EACH (series_finishes_once_when_cancelled, variant, kinds)
{
  TpTask *task = new_task (f, counting_work, &f->counter, "group", f->group, NULL);
  TpFuture *future;

  note_finished (task);
  note_emission (f->group, "drained");
  future = repeat (f, task, 0, 100);
  counter_wait (&f->counter, 3);
  g_assert_false (tp_future_is_done (future));
  g_assert_cmpuint (tp_task_group_get_n_pending (f->group), ==, 1);
  assert_refused (f, task, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_BUSY);

  g_assert_true (tp_future_cancel (future, FALSE));
  iterate_until_notes ("finished=cancelled drained");
}

static void
self_cancelling_work (TpFuture *future, gpointer counter)
{
  counting_work (future, counter);
  if (counter_get (counter) == 3)
    tp_future_cancel (future, FALSE);
}

TEST_EACH (series_can_cancel_itself, variant, kinds)
{
  assert_cancelled (repeat (f, new_task (f, self_cancelling_work, &f->counter, NULL), 0, 1));
  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), ==, 3);
}

TEST_EACH (shutdown_ends_a_series_between_runs, variant, kinds)
{
  TpFuture *future = repeat (f, new_task (f, counting_work, &f->counter, NULL), 0, G_MAXINT64);

  counter_wait (&f->counter, 1);
  settle (f);
  terminate (f);
  assert_cancelled (future);
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

TEST_EACH (shutdown_lets_the_current_run_be_the_last, variant, kinds)
{
  TpFuture *future = repeat (f, new_gated (f, NULL), 0, 1);

  counter_wait (&f->gate.n_entered, 1);
  tp_executor_shutdown (f->executor);
  gate_open (&f->gate);
  terminate (f);

  assert_cancelled (future);
  g_assert_cmpint (counter_get (&f->gate.n_left), ==, 1);
}

TEST_EACH (shutdown_now_hands_back_timers, variant, kinds)
{
  TpFuture *series = repeat (f, new_noting (f, "series", NULL), LONG_TIME, 1);
  TpFuture *once = schedule (f, new_noting (f, "once", NULL), LONG_TIME);

  assert_hands_back (f, "series once");
  assert_cancelled (series);
  assert_cancelled (once);
}

TEST_EACH (timeout_of_one_run_ends_the_series, variant, kinds)
{
  assert_ends_with (
      repeat (f, new_task (f, interruptible_work, &f->counter, "timeout", SHORT_TIME, NULL), 0, 1),
      G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), <=, 1);
}

TEST_EACH (series_gives_its_group_slot_up_between_runs, variant, kinds)
{
  tp_task_group_set_max_concurrency (f->group, 1);
  repeat (f, new_task (f, counting_work, &f->counter, "group", f->group, NULL), 0, LONG_TIME);
  counter_wait (&f->counter, 1);

  assert_returns (start_in_group (f, new_echo (f, 1, NULL)), 1);
}

TEST (period_must_be_positive)
{
  g_test_expect_message ("Tp", G_LOG_LEVEL_CRITICAL, "*period > 0*");
  g_assert_null (
      tp_executor_schedule_at_fixed_rate (f->executor, new_echo (f, 0, NULL), 0, 0, NULL));
  g_test_expect_message ("Tp", G_LOG_LEVEL_CRITICAL, "*delay > 0*");
  g_assert_null (
      tp_executor_schedule_with_fixed_delay (f->executor, new_echo (f, 0, NULL), 0, -1, NULL));
}

TEST_EACH (due_timers_enter_a_full_queue_in_order_under_any_policy, variant, policies)
{
  TpFuture *last;

  set_pool (f, 1, 1);
  tp_executor_set_rejection_policy (f->executor, variant);
  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_noting (f, "queued", NULL));
  schedule (f, new_noting (f, "a", NULL), 1);
  schedule (f, new_noting (f, "b", NULL), 1);
  last = schedule (f, new_noting (f, "c", NULL), 1);
  let_due_timers_fire ();

  /* A shutdown would cancel timers that had not entered the queue. */
  tp_executor_shutdown (f->executor);
  gate_open (&f->gate);
  assert_succeeds (last);
  assert_notes ("queued a b c");
  g_assert_cmpuint (tp_executor_get_rejected_count (f->executor), ==, 0);
}

static const char *const queues[] = { "unbounded", "hand-off", "bounded", NULL };

TEST_EACH (due_timers_wait_out_a_pause, variant, queues)
{
  TpFuture *last;

  set_pool (f, 1, variant - 1);
  tp_executor_set_paused (f->executor, TRUE);
  schedule (f, new_noting (f, "a", NULL), 1);
  last = schedule (f, new_noting (f, "b", NULL), 1);
  let_due_timers_fire ();
  assert_notes ("");

  tp_executor_set_paused (f->executor, FALSE);
  assert_succeeds (last);
  assert_notes ("a b");
}

TEST (many_pending_timers_share_one_thread)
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

TEST (pending_timer_keeps_its_executor_alive)
{
  TpExecutor *executor = g_object_new (TP_TYPE_EXECUTOR, "name", "dropped", NULL);
  TpFuture *future = start_on (f, executor, new_echo (f, 1, "delay", 4 * SHORT_TIME, NULL));

  g_object_unref (executor);
  assert_returns (future, 1);
  poll_until (count_threads ("dropped-") == 0);
}

TEST (timer_thread_leaves_after_the_last_timer_and_comes_back)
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

TEST (timer_thread_leaves_on_termination)
{
  put_timer_thread_to_sleep (f);
  terminate (f);
  poll_until (count_threads ("pool-") == 0);
}

TEST (timer_thread_leaves_when_the_last_timer_is_cancelled)
{
  tp_future_cancel (put_timer_thread_to_sleep (f), FALSE);
  poll_until (count_threads ("pool-timer") == 0);
}

TEST_EACH (shutdown_stops_a_series_whose_run_is_queued, variant, kinds)
{
  TpFuture *future;

  gate_occupy (&f->gate, f->executor, 1);
  future = repeat (f, new_noting (f, "ran", NULL), 0, LONG_TIME);
  poll_until (tp_executor_get_queue_length (f->executor) == 1);

  tp_executor_shutdown (f->executor);
  gate_open (&f->gate);
  terminate (f);
  assert_cancelled (future);
  assert_notes ("");
}

TEST (timer_does_not_wait_behind_one_that_its_group_holds_back)
{
  set_pool (f, 2, 1);
  tp_task_group_set_max_concurrency (f->group, 1);
  start_and_enter (f, new_gated (f, "group", f->group, NULL));
  start_in_group (f, new_echo (f, 0, NULL));
  f->future = schedule (f, new_echo (f, 1, "group", f->group, NULL), 1);

  assert_returns (schedule (f, new_echo (f, 2, NULL), MILLISECOND), 2);
  gate_open (&f->gate);
  assert_returns (f->future, 1);
}

/* Slow code that a timer sets off */

static void
linger (gpointer source, gpointer gate)
{
  gate_pass (gate);
}

static void
work_until_a_handler_lingers (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  if (f->variant == 0)
    g_cancellable_connect (tp_future_get_cancellable (future), G_CALLBACK (linger), &f->gate, NULL);
  else
    tp_future_when_done (future, (TpFutureFunc) linger, &f->gate, NULL);

  counter_wait (&f->gate.n_opened, 1);
}

static gboolean
lingering_factory (
    const char *name, GThreadFunc func, gpointer func_data, gpointer gate, GError **error)
{
  if (counter_get (&((Gate *) gate)->n_entered) == 0)
    gate_pass (gate);
  g_thread_unref (g_thread_new (name, func, func_data));

  return TRUE;
}

static const char *const culprits[] = { "cancelled-handler", "listener", "thread-factory", NULL };

TEST_EACH (timeouts_and_delays_go_on_beside_a_slow, culprit, culprits)
{
  TpFuture *timed;

  set_pool (f, 3, -1);

  if (culprit == 2)
    {
      tp_executor_set_thread_factory (f->executor, lingering_factory, &f->gate, NULL);
      schedule (f, new_echo (f, 1, NULL), MILLISECOND);
    }
  else
    start (f, new_task (f, work_until_a_handler_lingers, f, "timeout", 50 * SHORT_TIME, NULL));
  counter_wait (&f->gate.n_entered, 1);

  timed = start (f, new_task (f, interruptible_work, &f->counter, "timeout", MILLISECOND, NULL));
  assert_ends_with (timed, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  g_assert_true (tp_future_join (timed, PATIENCE, NULL, NULL));
  assert_returns (schedule (f, new_echo (f, 2, NULL), MILLISECOND), 2);
}

/* Stopping */

static const char *const stops[] = { "shutdown", "close", "close-async", NULL };

TEST_EACH (delayed_task_with_a_key_runs_at_once_on, stop, stops)
{
  g_autoptr (GPtrArray) unstarted = NULL;
  TpFuture *series;

  start_in_group (f, new_noting (f, "old", "key", "save", "delay", LONG_TIME, NULL));
  f->future = start_in_group (f, new_noting (f, "save", "key", "save", "delay", LONG_TIME, NULL));
  start_in_group (f, new_noting (f, "reminder", "delay", LONG_TIME, NULL));
  series = repeat (f, new_noting (f, "poll", "group", f->group, "key", "poll", NULL), LONG_TIME,
                   LONG_TIME);

  if (stop == 0)
    terminate (f);
  else if (stop == 1)
    g_assert_true (tp_executor_close (f->executor, -1, NULL, &unstarted, NULL));
  else
    {
      tp_executor_close_async (f->executor, -1, NULL, store_result, &f->result);
      g_assert_true (tp_executor_close_finish (f->executor, next_result (f), &unstarted, NULL));
    }

  assert_succeeds (f->future);
  assert_cancelled (series);
  assert_notes ("save");

  /* Closing hands back the one-shot timers that it cancels. */
  if (stop > 0)
    {
      g_assert_cmpuint (unstarted->len, ==, 1);
      assert_succeeds (keep_future (f, tp_executor_schedule (keep (f, tp_executor_new_single ()),
                                                             unstarted->pdata[0], 0, NULL)));
      assert_notes ("reminder");
    }
}

TEST (delayed_tasks_with_keys_run_on_shutdown_though_the_pool_is_full)
{
  set_pool (f, 1, 0);
  tp_task_group_set_max_concurrency (f->group, 1);
  start_and_enter (f, new_gated (f, "group", f->group, NULL));
  start_in_group (f, new_noting (f, "a", "key", "a", "delay", LONG_TIME, NULL));
  start_in_group (f, new_noting (f, "b", "key", "b", "delay", 2 * LONG_TIME, NULL));

  tp_executor_shutdown (f->executor);
  gate_open (&f->gate);
  terminate (f);
  assert_notes ("a b");
}

TEST (shutdown_now_hands_back_a_delayed_task_with_a_key)
{
  start_in_group (f, new_noting (f, "save", "key", "save", "delay", LONG_TIME, NULL));
  assert_hands_back (f, "save");
  terminate (f);
  assert_notes ("");
}

/* Failures of a series */

TEST_EACH (failure_that_nobody_listens_for_is_logged_once_when_it_stops_the_series, variant, kinds)
{
  expect_logs ("*poll*On purpose*");
  repeat (f, new_task (f, failing_work, NULL, "name", "poll", NULL), 0, 1);

  /* The fixture still holds the future. A second message, when it lets go, would be fatal. */
  assert_logs (1);
}

static const char *const listeners[] = { "finished", "wait-async", "wait", NULL };

static gpointer
wait_for_failure (gpointer future)
{
  assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_FAILED);

  return NULL;
}

TEST_EACH (failure_of_a_series_is_not_logged_for_a_listener, listener, listeners)
{
  TpTask *task = new_task (f, failing_work, NULL, NULL);
  GThread *waiter = NULL;

  tp_executor_set_paused (f->executor, TRUE);
  f->future = repeat (f, task, 0, 1);
  if (listener == 0)
    note_finished (task);
  else if (listener == 1)
    tp_future_wait_async (f->future, NULL, store_result, &f->result);
  else
    waiter = start_blocking_thread (wait_for_failure, f->future);
  tp_executor_set_paused (f->executor, FALSE);

  if (listener == 0)
    iterate_until_notes ("finished=failed");
  else if (listener == 1)
    g_assert_false (tp_future_wait_finish (f->future, next_result (f), NULL));
  else
    g_thread_join (waiter);
}
