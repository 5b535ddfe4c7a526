/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* How workers retire, and what changing a running pool does. */

#include "harness.h"

/* Has @maximum workers, all idle. */
static Pool *
pool_new_grown (guint core, guint maximum, GTimeSpan keep_alive)
{
  Gate gate = { 0 };
  Pool *pool = tp_executor_new (core, maximum, keep_alive, 0);

  gate_occupy (&gate, pool, (int) maximum);
  gate_open (&gate);
  wait_until_idle (pool);

  return pool;
}

/* The short keep-alive times here are a millisecond at most, so a worker that sleeps through two
 * is not about to retire. */
static void
assert_settles_at (TpExecutor *executor, guint size)
{
  poll_until (tp_executor_get_pool_size (executor) <= size);
  wait_until_still ("tpool", 2 * MILLISECOND);
  g_assert_cmpuint (tp_executor_get_pool_size (executor), ==, size);
}

static const char *const short_times[] = { "zero", "one-microsecond", "one-millisecond", NULL };

TEST_EACH (idle_workers_retire_down_to_the_core_size_and_no_further, variant, short_times)
{
  static const GTimeSpan times[] = { 0, 1, MILLISECOND };
  g_autoptr (Pool) pool = pool_new_grown (2, 8, times[variant]);

  assert_settles_at (pool, 2);
  g_assert_cmpuint (tp_executor_get_largest_pool_size (pool), ==, 8);
  poll_until (count_threads ("tpool") == 2);
}

static const char *const long_times[] = { "an-hour", "unlimited", "largest", "nearly", NULL };

TEST_EACH (idle_workers_stay_for_a_long_keep_alive_time, variant, long_times)
{
  static const GTimeSpan times[] = { G_TIME_SPAN_HOUR, -1, G_MAXINT64, G_MAXINT64 / 2 };
  g_autoptr (Pool) pool = pool_new_grown (0, 3, times[variant]);

  assert_settles_at (pool, 3);
}

TEST (no_worker_retires_before_its_time)
{
  Counter n_runs = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (0, 1, 50 * MILLISECOND, -1);
  gint64 start = g_get_monotonic_time ();

  execute (pool, count_call, &n_runs);
  poll_until (tp_executor_get_pool_size (pool) == 0);
  g_assert_cmpint (g_get_monotonic_time () - start, >=, 50 * MILLISECOND);
}

TEST (the_first_worker_is_not_special)
{
  Gate first = { 0 }, second = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (1, 2, 0, 0);

  gate_occupy (&first, pool, 1);
  gate_occupy (&second, pool, 1);
  gate_open (&first);
  assert_settles_at (pool, 1);
  gate_open (&second);
  wait_until_idle (pool);
  assert_settles_at (pool, 1);
}

TEST (core_workers_retire_once_allowed_and_come_back_for_work)
{
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = pool_new_grown (2, 2, MILLISECOND);

  assert_settles_at (pool, 2);
  tp_executor_set_allow_core_thread_timeout (pool, TRUE);
  assert_settles_at (pool, 0);

  job_submit (&job, pool, WAY_SUBMIT);
  assert_job_ran (&job);
}

TEST (a_task_that_races_with_the_last_retirement_still_runs)
{
  g_autoptr (Pool) pool = tp_executor_new (0, 1, 0, -1);

  for (int i = 0; i < 300; i++)
    {
      g_autoptr (TpFuture) future = submit (pool, echo_work, GINT_TO_POINTER (i));

      assert_returns (future, i);
    }
}

TEST (the_last_worker_does_not_leave_a_paused_backlog)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (0, 1, 0, -1);

  gate_occupy (&gate, pool, 1);
  execute (pool, gate_pass, &gate);
  tp_executor_set_paused (pool, TRUE);
  gate_open (&gate);
  assert_settles_at (pool, 1);
}

TEST (the_last_worker_retires_once_its_paused_backlog_is_cancelled)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (0, 1, MILLISECOND, -1);
  g_autoptr (TpFuture) future = NULL;

  gate_occupy (&gate, pool, 1);
  future = submit (pool, void_work, NULL);
  tp_executor_set_paused (pool, TRUE);
  gate_open (&gate);
  assert_settles_at (pool, 1);

  tp_future_cancel (future, FALSE);
  assert_settles_at (pool, 0);
}

TEST (shortening_the_keep_alive_time_reaches_sleeping_workers)
{
  g_autoptr (Pool) pool = pool_new_grown (1, 3, G_TIME_SPAN_HOUR);

  tp_executor_set_keep_alive_time (pool, MILLISECOND);
  assert_settles_at (pool, 1);
}

TEST (lowering_the_core_size_lets_sleeping_workers_retire)
{
  g_autoptr (Pool) pool = pool_new_grown (3, 3, MILLISECOND);

  tp_executor_set_core_pool_size (pool, 1);
  assert_settles_at (pool, 1);
}

TEST (lowering_the_maximum_dismisses_idle_workers_at_once)
{
  g_autoptr (Pool) pool = pool_new_grown (4, 4, G_TIME_SPAN_HOUR);

  tp_executor_set_maximum_pool_size (pool, 2);
  assert_settles_at (pool, 2);
}

TEST (workers_above_the_maximum_finish_their_task_and_take_no_other)
{
  Gate running = { 0 }, queued = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_fixed (3);

  gate_occupy (&running, pool, 3);
  for (int i = 0; i < 3; i++)
    execute (pool, gate_pass, &queued);
  tp_executor_set_maximum_pool_size (pool, 1);
  assert_load (pool, 3, 3);

  gate_open (&running);
  counter_wait (&queued.n_entered, 1);
  assert_settles_at (pool, 1);
  assert_load (pool, 1, 2);
  gate_open (&queued);
}

TEST (raising_the_core_size_starts_workers_only_for_the_backlog)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, -1, TP_REJECTION_POLICY_ABORT);

  execute (pool, gate_pass, &gate);
  execute (pool, gate_pass, &gate);
  tp_executor_set_core_pool_size (pool, 100);
  counter_wait (&gate.n_entered, 3);
  assert_load (pool, 3, 0);
  gate_open (&gate);
}

TEST (switching_to_threads_first_starts_workers_for_the_backlog)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (1, 3, 0, -1);

  for (int i = 0; i < 5; i++)
    execute (pool, gate_pass, &gate);
  tp_executor_set_growth_policy (pool, TP_GROWTH_POLICY_THREADS_FIRST);
  counter_wait (&gate.n_entered, 3);
  assert_load (pool, 3, 2);
  gate_open (&gate);
}

TEST (lowering_the_capacity_drops_nothing_and_raising_it_admits_more)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, -1, TP_REJECTION_POLICY_ABORT);

  for (int i = 0; i < 3; i++)
    execute (pool, gate_pass, &gate);

  for (int capacity = 0; capacity <= 3; capacity++)
    {
      tp_executor_set_queue_capacity (pool, capacity);
      g_assert_false (tp_executor_execute (pool, gate_pass, &gate, NULL, NULL));
      assert_load (pool, 1, 3);
    }

  tp_executor_set_queue_capacity (pool, 4);
  execute (pool, gate_pass, &gate);
  g_assert_false (tp_executor_execute (pool, gate_pass, &gate, NULL, NULL));
  gate_open (&gate);
  counter_wait (&gate.n_left, 5);
}

TEST (prestarting_stops_at_the_core_size)
{
  g_autoptr (Pool) pool = tp_executor_new (3, 5, 0, -1);

  g_assert_true (tp_executor_prestart_core_thread (pool));
  assert_load (pool, 1, 0);
  g_assert_cmpuint (tp_executor_prestart_all_core_threads (pool), ==, 2);
  g_assert_false (tp_executor_prestart_core_thread (pool));
  g_assert_cmpuint (tp_executor_prestart_all_core_threads (pool), ==, 0);
  assert_load (pool, 3, 0);
  g_assert_cmpuint (tp_executor_get_active_count (pool), ==, 0);
}

TEST (nothing_is_prestarted_without_a_core_or_after_a_shutdown)
{
  g_autoptr (Pool) cached = tp_executor_new_cached ();
  g_autoptr (Pool) stopped = tp_executor_new_fixed (2);

  tp_executor_shutdown (stopped);
  g_assert_false (tp_executor_prestart_core_thread (cached));
  g_assert_cmpuint (tp_executor_prestart_all_core_threads (stopped), ==, 0);
}

TEST (an_idle_pool_never_wakes)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_named ("idle", 3);
  g_autoptr (TpTask) task = tp_task_new (void_work, NULL, NULL);
  g_autoptr (TpFuture) future = NULL;
  guint64 n_switches;

  /* A timeout that was not needed must leave no timer ticking either. */
  note_signal (pool, "notify", "changed");
  gate_occupy (&gate, pool, 3);
  tp_task_set_timeout (task, G_TIME_SPAN_HOUR);
  future = submit_task (pool, task);
  gate_open (&gate);
  wait_until_idle (pool);

  poll_iterating_until (count_threads ("idle") == 3);
  wait_until_still ("idle", SHORT_TIME);
  iterate_all ();

  n_switches = count_context_switches ("idle");
  g_assert_cmpuint (n_switches, >, 0);
  g_usleep (1100 * MILLISECOND);
  g_assert_cmpuint (count_context_switches ("idle"), ==, n_switches);
  g_assert_true (threads_are_asleep ("idle"));
  g_assert_false (g_main_context_pending (NULL));
}
