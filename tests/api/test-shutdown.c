/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The five states, the ways to stop, and the hooks of a subclass. */

#include "harness.h"

static void
assert_state (TpExecutor *executor, TpRunState state)
{
  g_assert_cmpint (tp_executor_get_state (executor), ==, state);
  g_assert_cmpint (tp_executor_is_shutdown (executor), ==, state != TP_RUN_STATE_RUNNING);
  g_assert_cmpint (tp_executor_is_terminated (executor), ==, state == TP_RUN_STATE_TERMINATED);
  g_assert_cmpint (tp_executor_is_terminating (executor), ==,
                   state != TP_RUN_STATE_RUNNING && state != TP_RUN_STATE_TERMINATED);
}

static void
stop (TpExecutor *executor, guint n_unstarted)
{
  g_autoptr (GPtrArray) unstarted = tp_executor_shutdown_now (executor);

  g_assert_cmpuint (unstarted->len, ==, n_unstarted);
}

static void
note_tidy (TpExecutor *executor)
{
  assert_state (executor, TP_RUN_STATE_TIDYING);
  assert_load (executor, 0, 0);
  note ("tidy");
}

TEST (the_states_only_go_forward_and_each_ending_comes_once)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_hooked (&(Hooks){ .tidy = note_tidy }, -1);

  note_signal (pool, "terminated", "terminated");
  gate_occupy (&gate, pool, 1);
  assert_state (pool, TP_RUN_STATE_RUNNING);
  tp_executor_shutdown (pool);
  assert_state (pool, TP_RUN_STATE_SHUTDOWN);
  stop (pool, 0);
  tp_executor_shutdown (pool);
  assert_state (pool, TP_RUN_STATE_STOP);

  gate_open (&gate);
  assert_terminates (pool);
  stop (pool, 0);
  assert_terminates (pool);
  assert_state (pool, TP_RUN_STATE_TERMINATED);
  iterate_all ();
  assert_notes ("tidy terminated");
}

TEST (an_unused_executor_terminates_at_once_and_signals_later)
{
  g_autoptr (Pool) pool = tp_executor_new_fixed (2);

  note_signal (pool, "terminated", "terminated");
  tp_executor_shutdown (pool);
  assert_state (pool, TP_RUN_STATE_TERMINATED);
  assert_notes ("");
  iterate_all ();
  assert_notes ("terminated");
}

static const char *const deliverers[] = { "main-loop", "await-termination", NULL };

TEST_EACH (a_handler_is_in_time_until_the_context_runs, by_awaiting, deliverers)
{
  g_autoptr (Pool) pool = tp_executor_new_fixed (2);

  tp_executor_prestart_all_core_threads (pool);
  tp_executor_shutdown (pool);
  poll_until (tp_executor_is_terminated (pool));
  note_signal (pool, "terminated", "terminated");

  if (by_awaiting)
    assert_terminates (pool);
  else
    {
      Counter n_signals = { 0 };

      count_signal (pool, "terminated", &n_signals);
      iterate_until (counter_get (&n_signals) > 0);
      g_signal_handlers_disconnect_by_data (pool, &n_signals);
    }
  assert_notes ("terminated");

  assert_terminates (pool);
  iterate_all ();
  assert_notes ("");
}

TEST (a_handler_is_too_late_once_the_context_has_run)
{
  g_autoptr (Pool) pool = tp_executor_new_fixed (2);

  tp_executor_shutdown (pool);
  iterate_all ();
  note_signal (pool, "terminated", "terminated");

  assert_terminates (pool);
  iterate_all ();
  assert_notes ("");
}

TEST (a_shutdown_dismisses_idle_workers)
{
  g_autoptr (Pool) pool = pool_new_named ("leaving", 8);

  tp_executor_prestart_all_core_threads (pool);
  poll_until (count_threads ("leaving") == 8);
  wait_until_idle (pool);
  assert_terminates (pool);
  poll_until (count_threads ("leaving") == 0);
}

TEST_EACH (a_shutdown_resumes_a_paused_pool_and_finishes_its_queue, way, ways)
{
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = pool_new_paused ();

  note_signal (pool, "notify::paused", "resumed");
  note_signal (pool, "terminated", "terminated");
  job_submit (&job, pool, way);
  tp_executor_shutdown (pool);
  tp_executor_set_paused (pool, TRUE);
  g_assert_false (tp_executor_get_paused (pool));

  assert_terminates (pool);
  assert_job_ran (&job);
  assert_notes ("resumed terminated");
}

static gpointer
wait_until_cancelled (gpointer future)
{
  assert_cancelled (future);

  return NULL;
}

TEST (shutdown_now_hands_back_the_queue_in_order_ready_to_run_elsewhere)
{
  Gate gate = { 0 };
  Job jobs[N_WAYS] = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, -1, TP_REJECTION_POLICY_ABORT);
  g_autoptr (Pool) other = tp_executor_new_single ();
  g_autoptr (TpFuture) withdrawn = submit (pool, void_work, NULL);
  GPtrArray *unstarted;
  GThread *waiter;

  note_signal (pool, "task-rejected", "rejected");
  for (int way = 0; way < N_WAYS; way++)
    job_submit (&jobs[way], pool, way);
  tp_future_cancel (withdrawn, FALSE);
  waiter = start_blocking_thread (wait_until_cancelled, jobs[WAY_SUBMIT].future);

  unstarted = tp_executor_shutdown_now (pool);
  g_thread_join (waiter);
  g_assert_cmpuint (unstarted->len, ==, N_WAYS);
  assert_load (pool, 1, 0);

  for (int way = 0; way < N_WAYS; way++)
    {
      g_autoptr (TpFuture) again = submit_task (other, unstarted->pdata[way]);

      g_assert_true (tp_task_get_data (unstarted->pdata[way]) == &jobs[way]);
      assert_succeeds (again);
      assert_job_ended_with (&jobs[way], G_IO_ERROR, G_IO_ERROR_CANCELLED);
      g_assert_cmpint (counter_get (&jobs[way].n_runs), ==, 1);
      g_assert_cmpint (counter_get (&jobs[way].n_released), ==, 0);
    }

  assert_terminates (other);
  g_ptr_array_unref (unstarted);
  for (int way = 0; way < N_WAYS; way++)
    job_clear (&jobs[way]);
  assert_notes ("");
  gate_open (&gate);
}

static void
wait_for_current (gpointer data)
{
  wait_for_cancellation (g_cancellable_get_current ());
  note ("interrupted");
}

TEST (a_task_that_was_handed_to_a_worker_runs_interrupted)
{
  for (int i = 0; i < 40; i++)
    {
      g_autoptr (Pool) pool = tp_executor_new (1, 1, 0, 0);

      if (i % 2 == 0)
        tp_executor_prestart_core_thread (pool);
      wait_until_idle (pool);

      execute (pool, wait_for_current, NULL);
      stop (pool, 0);
      assert_terminates (pool);
      assert_notes ("interrupted");
    }
}

static const char *const endings[] = { "shutdown", "shutdown-now", "both", "close", NULL };

/* A release that was given anything but its own job would count in the wrong place, or crash. */
TEST_EACH (each_payload_is_released_once_while_workers_are_woken_to_leave, ending, endings)
{
  for (guint n_jobs = 0; n_jobs <= 300; n_jobs = n_jobs * 2 + 1)
    {
      g_autofree Job *jobs = g_new0 (Job, n_jobs);
      Pool *pool = tp_executor_new_fixed (4);

      tp_executor_prestart_all_core_threads (pool);
      for (guint i = 0; i < n_jobs; i++)
        job_submit (&jobs[i], pool, (int) (i % N_WAYS));

      if (ending == 0 || ending == 2)
        tp_executor_shutdown (pool);
      if (ending == 1 || ending == 2)
        g_ptr_array_unref (tp_executor_shutdown_now (pool));
      if (ending == 3)
        tp_executor_close (pool, 0, NULL, NULL, NULL);

      pool_finish (pool);
      for (guint i = 0; i < n_jobs; i++)
        job_clear (&jobs[i]);
    }
}

static gpointer
await_for_ever (gpointer executor)
{
  return GINT_TO_POINTER (tp_executor_await_termination (executor, G_MAXINT64, NULL, NULL));
}

TEST (awaiting_may_begin_before_the_shutdown_and_does_not_cause_one)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;
  GThread *first = start_blocking_thread (await_for_ever, pool);
  GThread *second = start_blocking_thread (await_for_ever, pool);

  g_assert_false (tp_executor_await_termination (pool, MILLISECOND, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  g_clear_error (&error);

  g_cancellable_cancel (cancellable);
  g_assert_false (tp_executor_await_termination (pool, -1, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  assert_state (pool, TP_RUN_STATE_RUNNING);

  tp_executor_shutdown (pool);
  g_assert_nonnull (g_thread_join (first));
  g_assert_nonnull (g_thread_join (second));
  g_assert_true (tp_executor_await_termination (pool, 0, NULL, NULL));
}

/* The two-phase stop */

static const char *const styles[] = { "blocking", "async", NULL };

/* Gives the error. */
static GError *
close_in_style (
    TpExecutor *executor, int is_async, GTimeSpan grace, GCancellable *cancellable, guint n_left)
{
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GPtrArray) unstarted = NULL;
  GError *error = NULL;
  gboolean closed;

  if (is_async)
    {
      tp_executor_close_async (executor, grace, cancellable, store_result, &result);
      g_assert_true (tp_executor_is_shutdown (executor));
      g_assert_null (result);
      iterate_until_set (&result);
      closed = tp_executor_close_finish (executor, result, &unstarted, &error);
    }
  else
    closed = tp_executor_close (executor, grace, cancellable, &unstarted, &error);

  g_assert_cmpint (closed, ==, error == NULL);
  g_assert_true (!closed || tp_executor_is_terminated (executor));
  g_assert_cmpuint (unstarted->len, ==, n_left);

  return error;
}

TEST_EACH (closing_lets_the_queue_finish_and_delivers_everything_first, is_async, styles)
{
  static const GTimeSpan graces[] = { -1, G_TIME_SPAN_HOUR, G_MAXINT64 };

  for (guint i = 0; i < G_N_ELEMENTS (graces); i++)
    {
      g_auto (Job) job = { 0 };
      g_autoptr (Pool) pool = pool_new_paused ();

      note_signal (pool, "terminated", "terminated");
      job_submit (&job, pool, WAY_DISPATCH);
      g_assert_null (close_in_style (pool, is_async, graces[i], NULL, 0));
      g_assert_cmpint (counter_get (&job.n_done), ==, 1);
      assert_notes ("terminated");
      assert_job_ran (&job);

      g_assert_null (close_in_style (pool, is_async, 0, NULL, 0));
      assert_notes ("");
    }
}

TEST_EACH (closing_interrupts_what_outlasts_the_grace_time, is_async, styles)
{
  for (GTimeSpan grace = 0; grace <= 5 * MILLISECOND; grace += 5 * MILLISECOND)
    {
      g_auto (Job) queued = { 0 };
      g_autoptr (Pool) pool = tp_executor_new_single ();
      g_autoptr (GError) error = NULL;

      execute (pool, wait_for_current, NULL);
      job_submit (&queued, pool, WAY_DISPATCH);

      /* On a loaded machine, even the second wait can be too short. */
      error = close_in_style (pool, is_async, grace, NULL, 1);
      if (error != NULL)
        g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);

      assert_terminates (pool);
      assert_notes ("interrupted");
      assert_job_ended_with (&queued, G_IO_ERROR, G_IO_ERROR_CANCELLED);
    }
}

TEST_EACH (closing_times_out_on_a_task_that_ignores_interruption, is_async, styles)
{
  Gate gate = { 0 };
  g_auto (Job) stubborn = { gate_pass, &gate };
  g_auto (Job) queued = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (GError) error = NULL;

  note_signal (pool, "terminated", "terminated");
  job_submit (&stubborn, pool, WAY_DISPATCH);
  job_submit (&queued, pool, WAY_DISPATCH);

  error = close_in_style (pool, is_async, 0, NULL, 1);
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  assert_state (pool, TP_RUN_STATE_STOP);
  g_assert_cmpint (counter_get (&queued.n_done), ==, 1);
  g_assert_cmpint (counter_get (&stubborn.n_released), ==, 0);
  assert_notes ("");

  gate_open (&gate);
  assert_terminates (pool);
  assert_job_ran (&stubborn);
  assert_notes ("terminated");
}

TEST_EACH (a_cancelled_close_skips_to_the_second_phase, is_async, styles)
{
  Gate gate = { 0 };
  g_auto (Job) queued = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, -1, TP_REJECTION_POLICY_ABORT);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;

  job_submit (&queued, pool, WAY_EXECUTE);
  g_cancellable_cancel (cancellable);
  error = close_in_style (pool, is_async, -1, cancellable, 1);
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  assert_state (pool, TP_RUN_STATE_STOP);
  gate_open (&gate);
}

TEST (close_async_needs_neither_a_callback_nor_another_reference)
{
  Counter n_finalized = { 0 };
  TpExecutor *executor = tp_executor_new_single ();

  count_finalization (executor, &n_finalized);
  execute (executor, wait_for_current, NULL);
  tp_executor_close_async (executor, MILLISECOND, NULL, NULL, NULL);
  g_object_unref (executor);

  poll_iterating_until (counter_get (&n_finalized) == 1);
  assert_notes ("interrupted");
}

/* The execute hooks */

static void
note_before (TpExecutor *executor, TpTask *task)
{
  g_assert_nonnull (tp_worker_get_current ());
  note (task != NULL ? "<task" : "<bare");
}

static void
note_after (TpExecutor *executor, TpTask *task, const GError *error)
{
  g_assert_nonnull (tp_worker_get_current ());
  if (task != NULL)
    g_assert_cmpint (tp_task_get_state (task), >=, TP_TASK_STATE_SUCCEEDED);
  note (error != NULL ? "error>" : "ok>");
}

static const Hooks noting_hooks = { note_before, note_after, .tidy = note_tidy };

TEST_EACH (the_hooks_surround_each_task_on_its_worker, way, ways)
{
  g_auto (Job) job = { note_call, (gpointer) "run" };
  g_autoptr (Pool) pool = pool_new_hooked (&noting_hooks, -1);

  job_submit (&job, pool, way);
  assert_terminates (pool);
  assert_notes (way >= WAY_SUBMIT_TASK ? "<task run ok> tidy" : "<bare run ok> tidy");
}

TEST (after_execute_sees_an_error_without_reading_it)
{
  g_autoptr (Pool) pool = pool_new_hooked (&noting_hooks, -1);

  expect_logs ("*On purpose*");
  tp_future_unref (submit (pool, failing_work, NULL));
  assert_terminates (pool);
  assert_logs (1);
  assert_notes ("<bare error> tidy");
}

TEST (the_hooks_skip_cancelled_tasks_and_those_that_the_caller_runs)
{
  g_autoptr (Pool) pool = pool_new_hooked (&noting_hooks, 1);
  g_autoptr (TpFuture) cancelled = NULL;

  g_object_set (pool, "paused", TRUE, "rejection-policy", TP_REJECTION_POLICY_CALLER_RUNS, NULL);
  cancelled = submit (pool, void_work, NULL);
  execute (pool, note_call, (gpointer) "executed");
  tp_future_unref (submit (pool, note_work, (gpointer) "submitted"));
  tp_future_cancel (cancelled, FALSE);

  assert_terminates (pool);
  assert_notes ("executed submitted tidy");
}

static Gate tidy_gate;

static void
linger_in_tidy (TpExecutor *executor)
{
  gate_pass (&tidy_gate);
}

TEST (termination_waits_for_tidy)
{
  g_autoptr (Pool) pool = pool_new_hooked (&(Hooks){ .tidy = linger_in_tidy }, -1);
  GThread *stopper = start_blocking_thread (await_for_ever, pool);
  Gate gate = { 0 };

  gate_occupy (&gate, pool, 1);
  tp_executor_shutdown (pool);
  gate_open (&gate);
  counter_wait (&tidy_gate.n_entered, 1);

  assert_state (pool, TP_RUN_STATE_TIDYING);
  g_assert_false (tp_executor_await_termination (pool, MILLISECOND, NULL, NULL));
  gate_open (&tidy_gate);
  g_assert_nonnull (g_thread_join (stopper));
}
