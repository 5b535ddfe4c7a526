/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Cancelling and interruption. */

#include "harness.h"

#include <sys/socket.h>

/* Jobs that were executed have no future. */
#define WAY_WITH_FUTURE(variant) ((variant) + 1)

TEST_EACH (a_queued_task_never_runs_and_its_callback_comes_later, variant, ways + 1)
{
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = pool_new_paused ();

  job_submit (&job, pool, WAY_WITH_FUTURE (variant));
  g_assert_true (tp_future_cancel (job.future, FALSE));
  g_assert_false (tp_future_cancel (job.future, TRUE));
  g_assert_cmpint (counter_get (&job.n_done), ==, 0);
  assert_job_ended_with (&job, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  assert_terminates (pool);
  g_assert_cmpint (counter_get (&job.n_runs), ==, 0);
}

static gpointer
wait_until_cancelled (gpointer future)
{
  assert_cancelled (future);

  return NULL;
}

TEST_EACH (a_running_task_ends_at_once_but_stays_live_until_it_returns, variant, ways + 1)
{
  Gate gate = { 0 };
  g_auto (Job) job = { gate_pass, &gate };
  g_autoptr (Pool) pool = tp_executor_new_single ();
  GThread *waiter;

  job_submit (&job, pool, WAY_WITH_FUTURE (variant));
  counter_wait (&gate.n_entered, 1);
  waiter = start_blocking_thread (wait_until_cancelled, job.future);

  g_assert_true (tp_future_cancel (job.future, TRUE));
  g_thread_join (waiter);
  iterate_all ();
  g_assert_cmpint (counter_get (&job.n_done), ==, 0);
  g_assert_cmpint (counter_get (&job.n_released), ==, 0);
  g_assert_cmpuint (tp_executor_get_active_count (pool), ==, 1);

  gate_open (&gate);
  assert_terminates (pool);
  assert_job_ended_with (&job, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

TEST (an_ended_future_cannot_be_cancelled)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (TpFuture) future = submit (pool, echo_work, GINT_TO_POINTER (4));

  assert_returns (future, 4);
  g_assert_false (tp_future_cancel (future, TRUE));
  assert_returns (future, 4);
  g_assert_false (g_cancellable_is_cancelled (tp_future_get_cancellable (future)));
}

TEST (only_a_cancel_that_interrupts_reaches_the_cancellable)
{
  Counter n_started = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (TpFuture) future = submit (pool, interruptible_work, &n_started);

  counter_wait (&n_started, 1);
  g_assert_true (tp_future_cancel (future, FALSE));
  g_assert_false (g_cancellable_is_cancelled (tp_future_get_cancellable (future)));
  g_assert_false (tp_future_cancel (future, TRUE));
  g_assert_true (g_cancellable_is_cancelled (tp_future_get_cancellable (future)));
}

static void
ask_late (TpFuture *future, gpointer gate)
{
  gate_pass (gate);
  note_work (future, (gpointer) (g_cancellable_is_cancelled (tp_future_get_cancellable (future))
                                     ? "interrupted"
                                     : "undisturbed"));
}

TEST (work_that_asks_late_finds_itself_interrupted)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_fixed (2);
  g_autoptr (TpFuture) cancelled = submit (pool, ask_late, &gate);
  g_autoptr (TpFuture) stopped = submit (pool, ask_late, &gate);

  counter_wait (&gate.n_entered, 2);
  tp_future_cancel (cancelled, TRUE);
  g_ptr_array_unref (tp_executor_shutdown_now (pool));
  gate_open (&gate);
  assert_terminates (pool);
  assert_notes ("interrupted interrupted");
  assert_succeeds (stopped);
}

static void
cancel_current (gpointer data)
{
  g_cancellable_cancel (g_cancellable_get_current ());
}

static void
note_current (gpointer data)
{
  g_assert_nonnull (g_cancellable_get_current ());
  note (g_cancellable_is_cancelled (g_cancellable_get_current ()) ? "interrupted" : "undisturbed");
}

TEST (an_interruption_never_reaches_the_next_task)
{
  Counter n_started = { 0 };
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (TpFuture) first = submit (pool, interruptible_work, &n_started);
  g_autoptr (TpFuture) second = submit (pool, ask_late, &gate);

  execute (pool, note_current, NULL);
  execute (pool, cancel_current, NULL);
  execute (pool, note_current, NULL);

  gate_open (&gate);
  counter_wait (&n_started, 1);
  tp_future_cancel (first, TRUE);
  assert_terminates (pool);
  assert_notes ("undisturbed undisturbed undisturbed");
}

static void
wait_for_current (gpointer n_started)
{
  counter_add (n_started);
  wait_for_cancellation (g_cancellable_get_current ());
}

TEST (shutdown_now_interrupts_every_kind_of_work)
{
  Counter n_started = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_fixed (3);
  g_autoptr (GCancellable) own = g_cancellable_new ();
  g_autoptr (TpTask) task = tp_task_new (interruptible_work, &n_started, NULL);
  g_autoptr (TpFuture) of_function = submit (pool, interruptible_work, &n_started);
  g_autoptr (TpFuture) of_task = NULL;

  tp_task_set_cancellable (task, own);
  of_task = submit_task (pool, task);
  execute (pool, wait_for_current, &n_started);
  counter_wait (&n_started, 3);

  tp_executor_shutdown (pool);
  g_assert_false (g_cancellable_is_cancelled (tp_future_get_cancellable (of_function)));

  g_ptr_array_unref (tp_executor_shutdown_now (pool));
  assert_terminates (pool);
  assert_cancelled (of_function);
  assert_cancelled (of_task);
  g_assert_false (g_cancellable_is_cancelled (own));
}

TEST (a_bare_function_that_is_submitted_again_can_be_interrupted)
{
  Counter n_started = { 0 };
  g_autoptr (Pool) stopped = pool_new_paused ();
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (GPtrArray) unstarted = NULL;
  g_autoptr (TpFuture) future = NULL;

  execute (stopped, wait_for_current, &n_started);
  unstarted = tp_executor_shutdown_now (stopped);
  future = submit_task (pool, unstarted->pdata[0]);
  execute (pool, note_current, NULL);

  counter_wait (&n_started, 1);
  g_assert_true (tp_task_cancel (unstarted->pdata[0]));
  assert_terminates (pool);
  assert_notes ("undisturbed");
}

static void
receive (TpFuture *future, gpointer socket)
{
  GError *error = NULL;
  char byte;

  g_socket_receive (socket, &byte, 1, tp_future_get_cancellable (future), &error);
  note (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED) ? "woken" : "other");
  tp_future_take_error (future, error);
}

TEST (an_interruption_wakes_a_blocking_gio_call)
{
  g_autoptr (GSocket) near = NULL;
  g_autoptr (GSocket) far = NULL;
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (TpFuture) future = NULL;
  int fds[2];

  g_assert_no_errno (socketpair (AF_UNIX, SOCK_STREAM, 0, fds));
  near = g_socket_new_from_fd (fds[0], NULL);
  far = g_socket_new_from_fd (fds[1], NULL);
  g_assert_nonnull (far);

  future = submit (pool, receive, near);
  poll_until (tp_future_get_state (future) == TP_TASK_STATE_RUNNING &&
              threads_are_asleep ("tpool"));
  tp_future_cancel (future, TRUE);
  assert_terminates (pool);
  assert_notes ("woken");
}

/* The three ways to cancel a task, at each point of its run */

static const char *const moments[] = { "unsubmitted", "queued", "running", "undelivered", NULL };

static void
note_staleness (TpTask *task, TpFuture *future)
{
  note (tp_future_is_cancelled (future) && tp_future_get_value (future) == NULL ? "cancelled"
                                                                                : "stale");
}

static void
check_cancellation (int moment, gboolean through_option, gboolean through_call)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_paused ();
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (TpTask) task = tp_task_new (gate_work, &gate, NULL);
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GError) error = NULL;

  g_signal_connect (task, "finished", G_CALLBACK (note_staleness), NULL);
  tp_task_set_cancellable (task, through_option ? cancellable : NULL);
  if (moment == 0)
    g_cancellable_cancel (cancellable);
  tp_executor_run_async (pool, task, through_call ? cancellable : NULL, store_result, &result);

  if (moment >= 2)
    {
      tp_executor_set_paused (pool, FALSE);
      counter_wait (&gate.n_entered, 1);
    }
  if (moment == 3)
    {
      gate_open (&gate);
      wait_until_idle (pool);
    }

  if (through_option || through_call)
    g_cancellable_cancel (cancellable);
  else
    g_assert_cmpint (tp_task_cancel (task), ==, moment != 3);
  g_assert_null (result);
  g_assert_cmpuint (tp_executor_get_queue_length (pool), ==, 0);

  gate_open (&gate);
  iterate_until_set (&result);
  g_assert_null (tp_executor_run_finish (pool, result, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_cmpint (tp_task_get_state (task), ==, TP_TASK_STATE_CANCELLED);
  g_assert_cmpint (counter_get (&gate.n_entered), ==, moment >= 2);
  assert_notes ("cancelled");
}

TEST_EACH (a_task_is_delivered_as_cancelled_however_it_was_cancelled, moment, moments)
{
  check_cancellation (moment, TRUE, FALSE);
  check_cancellation (moment, FALSE, TRUE);
  check_cancellation (moment, TRUE, TRUE);
  if (moment > 0)
    check_cancellation (moment, FALSE, FALSE);
}

TEST (a_cancelled_task_costs_no_other_its_place)
{
  Gate gate = { 0 };
  g_auto (Job) queued = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 1, TP_REJECTION_POLICY_DISCARD_OLDEST);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (TpTask) task = tp_task_new (void_work, NULL, NULL);
  g_autoptr (TpFuture) future = NULL;

  job_submit (&queued, pool, WAY_SUBMIT);
  g_cancellable_cancel (cancellable);
  tp_task_set_cancellable (task, cancellable);
  future = submit_task (pool, task);
  assert_cancelled (future);

  gate_open (&gate);
  assert_job_ran (&queued);
}

TEST (a_callers_cancellable_is_never_cancelled_and_goes_with_the_future)
{
  Counter n_started = { 0 }, n_finalized = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (TpTask) task = tp_task_new (interruptible_work, &n_started, NULL);
  GCancellable *cancellable = g_cancellable_new ();

  count_finalization (cancellable, &n_finalized);
  tp_executor_run_async (pool, task, cancellable, NULL, NULL);
  counter_wait (&n_started, 1);
  tp_task_cancel (task);
  assert_terminates (pool);

  g_assert_false (g_cancellable_is_cancelled (cancellable));
  g_object_unref (cancellable);
  g_clear_object (&task);
  g_assert_cmpint (counter_get (&n_finalized), ==, 1);
}
