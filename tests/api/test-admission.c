/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Where a new task goes: to a new worker, into the queue, or nowhere. */

#include "harness.h"

TEST_EACH (work_runs_once_on_a_worker, way, ways)
{
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();

  job_submit (&job, pool, way);
  g_assert_cmpint (counter_get (&job.n_done), ==, 0);
  assert_job_ran (&job);
  g_assert_true (job.ran_on != main_thread);
  g_assert_true (!job_has_callback (&job) || job.done_on == main_thread);
}

TEST (no_thread_starts_before_it_is_needed)
{
  g_autoptr (Pool) pool = pool_new_named ("lazy", 4);

  tp_executor_set_core_pool_size (pool, 8);
  assert_load (pool, 0, 0);
  g_assert_cmpuint (count_threads ("lazy"), ==, 0);
}

TEST (below_the_core_size_a_worker_starts_even_if_another_is_idle)
{
  Counter n_runs = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_fixed (3);

  for (guint i = 1; i <= 4; i++)
    {
      execute (pool, count_call, &n_runs);
      wait_until_idle (pool);
      assert_load (pool, MIN (i, 3), 0);
    }
}

TEST (the_order_is_core_then_queue_then_maximum_then_rejection)
{
  static const guint loads[][2] = { { 1, 0 }, { 2, 0 }, { 2, 1 }, { 2, 2 }, { 3, 2 }, { 4, 2 } };
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (2, 4, G_TIME_SPAN_MINUTE, 2);

  for (guint i = 0; i < G_N_ELEMENTS (loads); i++)
    {
      execute (pool, gate_pass, &gate);
      assert_load (pool, loads[i][0], loads[i][1]);
    }

  g_assert_false (tp_executor_execute (pool, gate_pass, &gate, NULL, NULL));
  gate_open (&gate);
  assert_terminates (pool);
  g_assert_cmpint (counter_get (&gate.n_left), ==, 6);
}

TEST (an_extra_worker_starts_with_the_new_task_not_the_oldest)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 1, TP_REJECTION_POLICY_ABORT);

  tp_executor_set_maximum_pool_size (pool, 2);
  execute (pool, note_call, (gpointer) "queued");
  execute (pool, note_call, (gpointer) "new");
  poll_until (tp_executor_get_completed_task_count (pool) == 2);
  assert_notes ("new queued");
  gate_open (&gate);
}

TEST (an_unbounded_queue_keeps_the_pool_at_its_core_size)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (1, 4, 0, -1);

  for (int i = 0; i < 1001; i++)
    execute (pool, gate_pass, &gate);
  assert_load (pool, 1, 1000);
  gate_open (&gate);
}

TEST (a_core_size_of_zero_still_gets_one_worker)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (0, 4, 0, -1);

  gate_occupy (&gate, pool, 1);
  execute (pool, gate_pass, &gate);
  assert_load (pool, 1, 1);
  gate_open (&gate);
  counter_wait (&gate.n_left, 2);
}

TEST (a_bounded_queue_takes_exactly_its_capacity)
{
  static const int capacities[] = { 0, 1, 2, 63, 64, 65, 255, 256, 257, 5000 };

  for (guint i = 0; i < G_N_ELEMENTS (capacities); i++)
    {
      Gate gate = { 0 };
      Counter n_runs = { 0 };
      g_autoptr (Pool) pool = pool_new_blocked (&gate, capacities[i], TP_REJECTION_POLICY_ABORT);
      int n_accepted = 0;

      while (tp_executor_execute (pool, count_call, &n_runs, NULL, NULL))
        g_assert_cmpint (++n_accepted, <=, capacities[i]);

      gate_open (&gate);
      assert_terminates (pool);
      g_assert_cmpint (counter_get (&n_runs), ==, capacities[i]);
    }
}

TEST (hand_off_takes_one_task_for_each_idle_worker)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (3, 3, 0, 0);

  tp_executor_prestart_all_core_threads (pool);
  wait_until_idle (pool);

  for (int i = 0; i < 3; i++)
    {
      execute (pool, gate_pass, &gate);
      assert_load (pool, 3, 0);
    }
  g_assert_false (tp_executor_execute (pool, gate_pass, &gate, NULL, NULL));

  counter_wait (&gate.n_entered, 3);
  gate_open (&gate);
}

TEST (tasks_start_in_order_whichever_way_they_came)
{
  static const char *const words[] = { "a", "b", "c", "d", "e" };
  Gate gate = { 0 };
  Job jobs[N_WAYS] = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, -1, TP_REJECTION_POLICY_ABORT);

  for (int way = 0; way < N_WAYS; way++)
    {
      jobs[way] = (Job){ note_call, (gpointer) words[way] };
      job_submit (&jobs[way], pool, way);
    }

  gate_open (&gate);
  assert_terminates (pool);
  assert_notes ("a b c d e");

  for (int way = 0; way < N_WAYS; way++)
    job_clear (&jobs[way]);
}

static int next_in_line;

static void
check_turn (gpointer number)
{
  g_assert_cmpint (GPOINTER_TO_INT (number), ==, next_in_line++);
}

TEST (a_single_executor_keeps_the_order_of_a_long_stream)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();

  for (int i = 0; i < 20000; i++)
    execute (pool, check_turn, GINT_TO_POINTER (i));
  assert_terminates (pool);
  g_assert_cmpint (next_in_line, ==, 20000);
}

TEST (no_task_is_stuck_behind_a_long_one)
{
  Gate gate = { 0 };
  Counter n_runs = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_fixed (2);

  tp_executor_set_paused (pool, TRUE);
  execute (pool, gate_pass, &gate);
  for (int i = 0; i < 1000; i++)
    execute (pool, count_call, &n_runs);
  tp_executor_set_paused (pool, FALSE);

  counter_wait (&n_runs, 1000);
  gate_open (&gate);
}

TEST (threads_first_reaches_the_maximum_with_an_unbounded_queue)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (1, 4, G_TIME_SPAN_MINUTE, -1);

  tp_executor_set_growth_policy (pool, TP_GROWTH_POLICY_THREADS_FIRST);
  for (int i = 0; i < 5; i++)
    execute (pool, gate_pass, &gate);

  counter_wait (&gate.n_entered, 4);
  assert_load (pool, 4, 1);
  gate_open (&gate);
}

TEST (threads_first_uses_an_idle_worker_once_before_it_grows)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (1, 4, G_TIME_SPAN_MINUTE, -1);

  tp_executor_set_growth_policy (pool, TP_GROWTH_POLICY_THREADS_FIRST);
  tp_executor_prestart_core_thread (pool);
  wait_until_idle (pool);

  execute (pool, gate_pass, &gate);
  g_assert_cmpuint (tp_executor_get_pool_size (pool), ==, 1);
  execute (pool, gate_pass, &gate);
  counter_wait (&gate.n_entered, 2);
  assert_load (pool, 2, 0);
  gate_open (&gate);
}

TEST_EACH (a_paused_pool_only_queues_or_rejects, way, ways)
{
  g_auto (Job) queued = { 0 };
  g_auto (Job) refused = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (2, 4, 0, 1);

  tp_executor_prestart_core_thread (pool);
  tp_executor_set_paused (pool, TRUE);
  job_submit (&queued, pool, way);
  job_submit (&refused, pool, way);
  assert_job_refused (&refused, TP_EXECUTOR_ERROR_SATURATED);

  poll_until (threads_are_asleep ("tpool"));
  assert_load (pool, 1, 1);
  g_assert_cmpint (counter_get (&queued.n_runs), ==, 0);

  tp_executor_set_paused (pool, FALSE);
  assert_job_ran (&queued);
}

TEST (a_pause_lets_running_work_finish_and_starts_no_more)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, -1, TP_REJECTION_POLICY_ABORT);

  execute (pool, note_call, (gpointer) "queued");
  tp_executor_set_paused (pool, TRUE);
  gate_open (&gate);
  poll_until (tp_executor_get_completed_task_count (pool) == 1 && threads_are_asleep ("tpool"));
  assert_load (pool, 1, 1);
  assert_notes ("");

  tp_executor_set_paused (pool, FALSE);
  wait_until_idle (pool);
  assert_notes ("queued");
}

TEST (a_paused_hand_off_pool_rejects_though_a_worker_is_idle)
{
  g_autoptr (Pool) pool = tp_executor_new (1, 1, 0, 0);

  tp_executor_prestart_core_thread (pool);
  tp_executor_set_paused (pool, TRUE);
  g_assert_false (tp_executor_execute (pool, note_call, NULL, NULL, NULL));
}

TEST (resuming_starts_the_core_workers_for_the_backlog)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_fixed (3);

  tp_executor_set_paused (pool, TRUE);
  for (int i = 0; i < 4; i++)
    execute (pool, gate_pass, &gate);
  assert_load (pool, 0, 4);

  tp_executor_set_paused (pool, FALSE);
  counter_wait (&gate.n_entered, 3);
  assert_load (pool, 3, 1);
  gate_open (&gate);
}

TEST (a_full_pool_holds_up_neither_gio_nor_another_pool)
{
  Gate gate = { 0 };
  g_autoptr (Pool) full = tp_executor_new_fixed (16);
  g_autoptr (Pool) other = tp_executor_new_single ();
  g_autoptr (GFile) root = g_file_new_for_path ("/");
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GFileInfo) info = NULL;
  g_autoptr (TpFuture) future = NULL;

  if (skip_under_thread_sanitizer ("GIO's own pool is not instrumented"))
    return;

  gate_occupy (&gate, full, 16);

  g_file_query_info_async (root, G_FILE_ATTRIBUTE_STANDARD_TYPE, G_FILE_QUERY_INFO_NONE,
                           G_PRIORITY_DEFAULT, NULL, store_result, &result);
  iterate_until_set (&result);
  info = g_file_query_info_finish (root, result, NULL);
  g_assert_nonnull (info);

  future = submit (other, void_work, NULL);
  assert_succeeds (future);
  gate_open (&gate);
}
