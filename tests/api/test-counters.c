/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The read-only properties, and their coalesced notifications. */

#include "harness.h"

/* In the order pool size, largest, active, queued, tasks, completed, rejected. */
static void
assert_counters (TpExecutor *executor, const char *expected)
{
  guint size, largest, active, queued;
  guint64 n_tasks, n_completed, n_rejected;
  g_autofree char *actual = NULL;

  g_object_get (executor, "pool-size", &size, "largest-pool-size", &largest, "active-count",
                &active, "queue-length", &queued, "task-count", &n_tasks, "completed-task-count",
                &n_completed, "rejected-count", &n_rejected, NULL);
  actual = g_strdup_printf ("%u %u %u %u %u %u %u", size, largest, active, queued, (guint) n_tasks,
                            (guint) n_completed, (guint) n_rejected);
  g_assert_cmpstr (actual, ==, expected);

  assert_load (executor, size, queued);
  g_assert_cmpuint (tp_executor_get_largest_pool_size (executor), ==, largest);
  g_assert_cmpuint (tp_executor_get_active_count (executor), ==, active);
  g_assert_cmpuint (tp_executor_get_task_count (executor), ==, n_tasks);
  g_assert_cmpuint (tp_executor_get_completed_task_count (executor), ==, n_completed);
  g_assert_cmpuint (tp_executor_get_rejected_count (executor), ==, n_rejected);
}

TEST (getters_are_current_without_a_main_loop)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (2, 2, 0, 1);

  assert_counters (pool, "0 0 0 0 0 0 0");
  gate_occupy (&gate, pool, 2);
  assert_counters (pool, "2 2 2 0 2 0 0");
  execute (pool, gate_pass, &gate);
  g_assert_false (tp_executor_execute (pool, gate_pass, &gate, NULL, NULL));
  assert_counters (pool, "2 2 2 1 3 0 1");

  gate_open (&gate);
  wait_until_idle (pool);
  assert_counters (pool, "2 2 0 0 3 3 1");
  assert_terminates (pool);
  assert_counters (pool, "0 2 0 0 3 3 1");
}

TEST (failed_tasks_count_as_completed_and_those_that_never_ran_do_not)
{
  g_autoptr (Pool) pool = pool_new_paused ();
  g_autoptr (TpFuture) failed = submit (pool, failing_work, NULL);
  g_autoptr (TpFuture) cancelled = submit (pool, void_work, NULL);

  tp_future_cancel (cancelled, FALSE);
  assert_counters (pool, "0 0 0 1 1 0 0");
  assert_terminates (pool);
  assert_counters (pool, "0 1 0 0 1 1 0");
  assert_ends_with (failed, G_IO_ERROR, G_IO_ERROR_FAILED);
}

TEST (a_task_that_the_caller_runs_counts_only_as_rejected)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 0, TP_REJECTION_POLICY_CALLER_RUNS);

  execute (pool, note_call, (gpointer) "ran");
  assert_counters (pool, "1 1 1 0 1 0 1");
  gate_open (&gate);
}

TEST (the_completed_count_never_falls_while_workers_come_and_go)
{
  Counter n_runs = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (0, 3, 0, -1);
  guint64 last = 0;

  tp_executor_set_growth_policy (pool, TP_GROWTH_POLICY_THREADS_FIRST);
  for (guint i = 1; i <= 2000; i++)
    {
      guint64 completed;

      execute (pool, count_call, &n_runs);
      completed = tp_executor_get_completed_task_count (pool);
      g_assert_cmpuint (completed, >=, last);
      g_assert_cmpuint (tp_executor_get_task_count (pool), <=, i);
      last = completed;
    }

  assert_terminates (pool);
  g_assert_cmpuint (tp_executor_get_completed_task_count (pool), ==, 2000);
}

static const char *const counters[] = {
  "state",      "pool-size",      "largest-pool-size",    "active-count", "queue-length",
  "task-count", "rejected-count", "completed-task-count", NULL,
};

static guint64
read_counter (gpointer executor, const char *name)
{
  g_auto (GValue) value = G_VALUE_INIT;

  g_object_get_property (executor, name, g_value_init (&value, G_TYPE_UINT64));

  return g_value_get_uint64 (&value);
}

static void
mirror_cb (TpExecutor *executor, GParamSpec *pspec, guint64 *mirror)
{
  g_assert_true (g_thread_self () == main_thread);
  *mirror = read_counter (executor, pspec->name);
}

static void
connect_mirror (TpExecutor *executor, const char *name, guint64 *mirror)
{
  g_autofree char *signal = g_strconcat ("notify::", name, NULL);

  g_signal_connect (executor, signal, G_CALLBACK (mirror_cb), mirror);
}

static void
assert_mirror_catches_up (TpExecutor *executor, const char *name, const guint64 *mirror)
{
  poll_iterating_until (*mirror == read_counter (executor, name));
}

TEST_EACH (a_listener_gets_each_settled_value, variant, counters)
{
  const char *name = counters[variant];
  Gate gate = { 0 };
  guint64 mirror = 0;
  g_autoptr (Pool) pool = tp_executor_new (1, 2, 0, 1);

  connect_mirror (pool, name, &mirror);

  for (int i = 0; i < 4; i++)
    {
      tp_executor_execute (pool, gate_pass, &gate, NULL, NULL);
      assert_mirror_catches_up (pool, name, &mirror);
    }

  gate_open (&gate);
  wait_until_idle (pool);
  poll_until (tp_executor_get_pool_size (pool) == 1);
  assert_mirror_catches_up (pool, name, &mirror);

  assert_terminates (pool);
  g_assert_cmpuint (mirror, ==, read_counter (pool, name));
}

TEST_EACH (a_listener_that_connects_in_mid_work_gets_the_last_value, variant, counters)
{
  const char *name = counters[variant];
  Gate endless = { 0 }, gate = { 0 };
  Counter n_runs = { 0 };
  guint64 mirror;
  g_autoptr (Pool) pool = tp_executor_new_fixed (2);

  /* One worker stays busy, so that the pool does not go idle. */
  gate_occupy (&endless, pool, 1);
  gate_occupy (&gate, pool, 1);
  for (int i = 0; i < 1000; i++)
    execute (pool, count_call, &n_runs);

  mirror = read_counter (pool, name);
  connect_mirror (pool, name, &mirror);
  gate_open (&gate);
  poll_until (tp_executor_get_completed_task_count (pool) == 1001);
  assert_mirror_catches_up (pool, name, &mirror);
  gate_open (&endless);
}

static const char *const conditions[] = { "busy", "paused", NULL };

TEST_EACH (a_listener_that_connects_right_after_a_burst_hears_of_the_next_change,
           paused,
           conditions)
{
  Gate gate = { 0 };
  guint64 mirror = 0;
  g_autoptr (Pool) pool =
      paused ? pool_new_paused () : pool_new_blocked (&gate, -1, TP_REJECTION_POLICY_ABORT);

  for (int i = 0; i < 100; i++)
    execute (pool, gate_pass, &gate);
  connect_mirror (pool, "queue-length", &mirror);
  execute (pool, gate_pass, &gate);

  poll_iterating_until (mirror == 101);
  gate_open (&gate);
}

TEST (a_listener_that_connects_in_mid_work_needs_no_main_loop)
{
  Gate gate = { 0 };
  guint64 mirror = 0;
  g_autoptr (Pool) pool = pool_new_blocked (&gate, -1, TP_REJECTION_POLICY_ABORT);

  connect_mirror (pool, "queue-length", &mirror);
  execute (pool, gate_pass, &gate);
  g_assert_false (tp_executor_await_termination (pool, 0, NULL, NULL));
  g_assert_cmpuint (mirror, ==, 1);
  gate_open (&gate);
}

TEST (many_changes_make_one_notification_and_never_inside_the_call)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_paused ();

  note_signal (pool, "notify::queue-length", "length");
  for (int i = 0; i < 1000; i++)
    execute (pool, gate_pass, &gate);
  assert_notes ("");

  iterate_all ();
  assert_notes ("length");
  gate_open (&gate);
}

TEST (nothing_is_queued_for_the_context_without_a_listener)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (1, 1, 0, 100);
  g_autoptr (TpTask) task = tp_task_new (void_work, NULL, NULL);
  g_autoptr (TpFuture) future = NULL;

  note_signal (pool, "notify::core-pool-size", "unrelated");
  gate_occupy (&gate, pool, 1);
  future = submit_task (pool, task);
  while (tp_executor_execute (pool, gate_pass, &gate, NULL, NULL))
    continue;

  gate_open (&gate);
  tp_executor_shutdown (pool);
  poll_until (tp_executor_is_terminated (pool) && count_threads ("tpool") == 0);
  g_assert_false (g_main_context_pending (NULL));
}

TEST (a_listener_wakes_a_foreign_loop_that_submits_just_before_it_polls)
{
  GMainContext *context = g_main_context_default ();
  GPollFD fds[8];
  int priority, timeout, n_fds, n_before;

  hold_context (f);
  count_signal (f->executor, "notify::queue-length", &f->counter);
  tp_executor_set_paused (f->executor, TRUE);
  iterate_all ();
  n_before = counter_get (&f->counter);

  g_main_context_prepare (context, &priority);
  n_fds = g_main_context_query (context, priority, &timeout, fds, G_N_ELEMENTS (fds));
  start (f, new_echo (f, 1, NULL));
  g_assert_cmpint (g_poll (fds, (guint) n_fds, 0), >, 0);

  iterate_until (counter_get (&f->counter) > n_before);
}

TEST (nothing_is_queued_once_the_listener_has_gone)
{
  Counter n_notified = { 0 }, n_runs = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();

  count_signal (pool, "notify", &n_notified);
  execute (pool, count_call, &n_runs);
  iterate_until (counter_get (&n_notified) > 0);
  g_signal_handlers_disconnect_by_data (pool, &n_notified);

  /* The executor learns that the handler has gone when it next delivers a notification. */
  execute (pool, count_call, &n_runs);
  wait_until_idle (pool);
  iterate_all ();

  execute (pool, count_call, &n_runs);
  wait_until_idle (pool);
  g_assert_false (g_main_context_pending (NULL));
}
