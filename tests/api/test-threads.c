/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Workers' threads: their names and niceness, the factory, the wrapper, and sudden death. */

#include "harness.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tpool/platform/tp-config.h"

static void
return_thread_name (TpFuture *future, gpointer data)
{
  char name[16];

  g_assert_no_errno (prctl (PR_GET_NAME, name));
  g_assert_cmpstr (name, ==, tp_worker_get_name (tp_worker_get_current ()));
  tp_future_return_pointer (future, g_strdup (name), g_free);
}

static char *
ask_thread_name (TpExecutor *executor)
{
  g_autoptr (TpFuture) future = submit (executor, return_thread_name, NULL);

  assert_succeeds (future);

  return tp_future_steal_pointer (future);
}

TEST (workers_are_numbered_and_a_long_name_is_cut_before_the_number)
{
  static const char *const names[][2] = {
    { "thumbs", "thumbs-" },
    { "%s %n", "%s %n-" },
    { "a-very-long-pool-name", "a-very-long-" },
    { "éééééééééééé", "éééééé-" },
    { "caf\xe9", "caf" },
    { "", "" },
  };

  g_assert_null (tp_worker_get_current ());

  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    {
      g_autoptr (Pool) pool = pool_new_named (names[i][0], 11);

      for (int number = 1; number <= 11; number++)
        {
          g_autofree char *name = ask_thread_name (pool);
          g_autofree char *pattern = g_strdup_printf ("%s*%d", names[i][1], number);

          g_assert_true (g_utf8_validate (name, -1, NULL));
          g_assert_true (g_pattern_match_simple (pattern, name));
        }
    }
}

static gboolean
noting_factory (
    const char *name, GThreadFunc func, gpointer func_data, gpointer word, GError **error)
{
  note (word != NULL ? word : name);
  g_thread_unref (g_thread_new (name, func, func_data));

  return TRUE;
}

/* Niceness */

#ifdef HAVE_LINUX_THREADS

static int
get_niceness (void)
{
  return getpriority (PRIO_PROCESS, gettid ());
}

static void
return_niceness (TpFuture *future, gpointer data)
{
  tp_future_return_int (future, get_niceness ());
}

static void
assert_niceness (TpExecutor *executor, int expected)
{
  g_autoptr (TpFuture) future = submit (executor, return_niceness, NULL);

  assert_returns (future, expected);
}

TEST (only_the_workers_of_a_nice_pool_are_nice)
{
  int usual = get_niceness ();
  g_autoptr (Pool) nicest = g_object_new (TP_TYPE_EXECUTOR, "nice", 19, NULL);
  g_autoptr (Pool) ordinary = tp_executor_new_single ();

  assert_niceness (nicest, 19);
  assert_niceness (ordinary, usual);
  g_assert_cmpint (get_niceness (), ==, usual);
}

TEST (the_least_niceness_works_with_or_without_the_privilege)
{
  g_autoptr (Pool) pool = g_object_new (TP_TYPE_EXECUTOR, "nice", -20, NULL);
  g_autoptr (TpFuture) future = submit (pool, return_niceness, NULL);
  gint64 niceness;

  assert_succeeds (future);
  niceness = g_value_get_int64 (tp_future_get_value (future));
  g_assert_true (niceness == -20 || niceness == get_niceness ());
}

static void
start_a_worker (TpFuture *future, gpointer executor)
{
  tp_future_unref (submit (executor, void_work, NULL));
  tp_future_return_void (future);
}

static const char *const makers[] = { "by-default", "by-factory", NULL };

TEST_EACH (a_nice_worker_passes_no_niceness_to_a_pool_that_it_submits_to, has_factory, makers)
{
  {
    g_autoptr (Pool) ordinary = tp_executor_new_single ();
    g_autoptr (Pool) nicest = g_object_new (TP_TYPE_EXECUTOR, "nice", 19, NULL);
    g_autoptr (TpFuture) future = NULL;

    tp_executor_set_thread_factory (ordinary, has_factory ? noting_factory : NULL, NULL, NULL);
    future = submit (nicest, start_a_worker, ordinary);
    assert_succeeds (future);
    assert_niceness (ordinary, get_niceness ());
  }

  poll_until (count_threads ("tpool") == 0);
}

#endif

/* The factory */

TEST (the_factory_makes_each_later_thread_and_is_released_when_replaced)
{
  g_autoptr (Pool) pool = pool_new_named ("made", 4);

  tp_executor_set_thread_factory (pool, noting_factory, NULL, NULL);
  g_free (ask_thread_name (pool));
  tp_executor_set_thread_factory (pool, noting_factory, (gpointer) "second", note_call);
  g_free (ask_thread_name (pool));
  assert_notes ("made-1 second");

  tp_executor_set_thread_factory (pool, NULL, NULL, NULL);
  assert_notes ("second");
  g_free (ask_thread_name (pool));
  assert_notes ("");
}

/* The wrapper */

static GPrivate connection;

static void
connecting_wrapper (TpWorker *worker, gpointer data)
{
  g_assert_true (worker == tp_worker_get_current ());
  g_private_set (&connection, (gpointer) "connected");
  note ("set-up");
  tp_worker_run (worker);
  note ("tear-down");
}

static void
note_connection (gpointer data)
{
  note (g_private_get (&connection));
}

static void
note_tidy (TpExecutor *executor)
{
  note ("tidy");
}

TEST (the_wrapper_surrounds_a_workers_life_and_ends_before_termination)
{
  g_autoptr (Pool) pool = pool_new_hooked (&(Hooks){ .tidy = note_tidy }, -1);

  tp_executor_set_worker_wrapper (pool, connecting_wrapper, NULL, NULL);
  execute (pool, note_connection, NULL);
  execute (pool, note_connection, NULL);
  assert_terminates (pool);
  assert_notes ("set-up connected connected tear-down tidy");
}

TEST (callback_data_is_released_by_termination_and_at_once_after_it)
{
  Counter n_released = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_fixed (3);

  tp_executor_set_worker_wrapper (pool, connecting_wrapper, &n_released, count_call);
  tp_executor_set_thread_factory (pool, NULL, &n_released, count_call);
  tp_executor_prestart_all_core_threads (pool);
  assert_terminates (pool);
  g_assert_cmpint (counter_get (&n_released), ==, 2);

  tp_executor_set_worker_wrapper (pool, connecting_wrapper, &n_released, count_call);
  g_assert_cmpint (counter_get (&n_released), ==, 3);
}

TEST (a_replaced_wrapper_keeps_its_data_while_a_worker_is_inside)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();

  tp_executor_set_worker_wrapper (pool, connecting_wrapper, (gpointer) "released", note_call);
  tp_executor_prestart_core_thread (pool);
  tp_executor_set_worker_wrapper (pool, NULL, NULL, NULL);
  assert_terminates (pool);
  assert_notes ("set-up tear-down released");
}

static void
slow_tear_down (TpWorker *worker, gpointer gate)
{
  tp_worker_run (worker);
  gate_pass (gate);
}

TEST (a_worker_that_is_tearing_down_holds_up_termination_but_no_task)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (0, 1, 0, -1);

  tp_executor_set_worker_wrapper (pool, slow_tear_down, &gate, NULL);
  for (int i = 1; i <= 2; i++)
    {
      g_free (ask_thread_name (pool));
      counter_wait (&gate.n_entered, i);
    }

  tp_executor_shutdown (pool);
  g_assert_false (tp_executor_await_termination (pool, MILLISECOND, NULL, NULL));
  gate_open (&gate);
}

static void
return_worker (TpFuture *future, gpointer data)
{
  tp_future_return_pointer (future, tp_worker_ref (tp_worker_get_current ()), NULL);
}

TEST (a_reference_to_a_worker_outlasts_its_thread)
{
  Pool *pool = pool_new_named ("gone", 1);
  g_autoptr (TpFuture) future = submit (pool, return_worker, NULL);
  g_autoptr (TpWorker) worker = NULL;

  pool_finish (pool);
  worker = tp_future_steal_pointer (future);
  poll_until (count_threads ("gone") == 0);
  g_assert_cmpstr (tp_worker_get_name (worker), ==, "gone-1");
}

/* Death */

static const char *const states[] = { "running", "shut-down", NULL };

static Job inner_job;

static void
submit_inner_job (gpointer pool)
{
  job_submit (&inner_job, pool, WAY_EXECUTE);
}

TEST (a_worker_that_dies_in_a_caller_run_function_ends_both_tasks)
{
  g_auto (Job) outer = { submit_inner_job };
  g_autoptr (Pool) pool = tp_executor_new (1, 1, 0, 0);

  inner_job = (Job){ die };
  outer.action_data = pool;
  tp_executor_set_rejection_policy (pool, TP_REJECTION_POLICY_CALLER_RUNS);
  expect_logs ("*exited inside the task*");
  job_submit (&outer, pool, WAY_SUBMIT);

  assert_job_ended_with (&outer, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED);
  assert_terminates (pool);
  assert_logs (1);
  g_assert_cmpint (counter_get (&inner_job.n_runs), ==, 1);
  g_assert_cmpint (counter_get (&inner_job.n_released), ==, 1);
}

TEST_EACH (a_worker_that_dies_fails_its_task_and_is_replaced, is_shut_down, states)
{
  for (int way = 0; way < N_WAYS; way++)
    {
      Gate gate = { 0 };
      g_auto (Job) fatal = { die, &gate };
      g_auto (Job) next = { 0 };
      g_autoptr (Pool) pool = tp_executor_new_single ();

      expect_logs ("*exited inside the task*");
      job_submit (&fatal, pool, way);
      job_submit (&next, pool, way);
      if (is_shut_down)
        tp_executor_shutdown (pool);
      gate_open (&gate);

      assert_job_ended_with (&fatal, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED);
      assert_job_ran (&next);
      assert_terminates (pool);
      assert_logs (way == WAY_EXECUTE);
      g_assert_cmpuint (tp_executor_get_largest_pool_size (pool), ==, 1);
      g_assert_cmpuint (tp_executor_get_completed_task_count (pool), ==, 2);
    }
}

TEST (a_death_in_a_bare_function_that_was_submitted_again_fails_its_task)
{
  g_autoptr (Pool) stopped = pool_new_paused ();
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (GPtrArray) unstarted = NULL;
  g_autoptr (TpFuture) future = NULL;

  execute (stopped, die, NULL);
  unstarted = tp_executor_shutdown_now (stopped);
  future = submit_task (pool, unstarted->pdata[0]);
  assert_ends_with (future, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED);
}

static void
die_before (TpExecutor *executor, TpTask *task)
{
  die (NULL);
}

static void
die_after (TpExecutor *executor, TpTask *task, const GError *error)
{
  die (NULL);
}

TEST (a_death_in_a_hook_fails_only_a_task_that_has_not_run)
{
  g_auto (Job) unstarted = { 0 };
  g_auto (Job) done = { 0 };
  g_autoptr (Pool) early = pool_new_hooked (&(Hooks){ .before_execute = die_before }, -1);
  g_autoptr (Pool) late = pool_new_hooked (&(Hooks){ .after_execute = die_after }, -1);

  job_submit (&unstarted, early, WAY_RUN_ASYNC);
  job_submit (&done, late, WAY_RUN_ASYNC);
  assert_job_ended_with (&unstarted, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED);
  assert_job_ran (&done);
}

static void
die_in_tear_down (TpWorker *worker, gpointer data)
{
  tp_worker_run (worker);
  die (NULL);
}

TEST (a_death_in_tear_down_does_not_prevent_termination)
{
  g_autoptr (Pool) pool = tp_executor_new_fixed (2);

  tp_executor_set_worker_wrapper (pool, die_in_tear_down, NULL, NULL);
  tp_executor_prestart_all_core_threads (pool);
  assert_terminates (pool);
}
