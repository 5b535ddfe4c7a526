/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Waiting for futures: from outside, from workers, and where that would deadlock. */

#include "harness.h"

TEST (a_wait_that_times_out_leaves_the_task_alone)
{
  g_autoptr (Pool) pool = pool_new_paused ();
  g_autoptr (TpFuture) future = submit (pool, echo_work, GINT_TO_POINTER (1));

  for (GTimeSpan timeout = 0; timeout < 20 * MILLISECOND; timeout = timeout * 100 + 1)
    {
      g_autoptr (GError) error = NULL;
      gint64 start = g_get_monotonic_time ();

      g_assert_false (tp_future_wait (future, timeout, NULL, &error));
      g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
      g_assert_cmpint (g_get_monotonic_time () - start, >=, timeout);
    }

  tp_executor_set_paused (pool, FALSE);
  assert_returns (future, 1);
  g_assert_true (tp_future_wait (future, 0, NULL, NULL));
}

typedef struct
{
  TpFuture *future;
  GTimeSpan timeout;
  GCancellable *cancellable;
} Wait;

static gpointer
wait_and_give_error (gpointer data)
{
  Wait *wait = data;
  GError *error = NULL;

  tp_future_wait (wait->future, wait->timeout, wait->cancellable, &error);

  return error;
}

TEST (every_waiter_wakes_however_long_its_timeout)
{
  g_autoptr (Pool) pool = pool_new_paused ();
  g_autoptr (TpFuture) future = submit (pool, void_work, NULL);
  g_autoptr (GCancellable) unused = g_cancellable_new ();
  Wait waits[] = {
    { future, -1 },
    { future, G_MAXINT64 },
    { future, G_MAXINT64 - 1, unused },
    { future, G_MAXINT64 / 2 },
    { future, (GTimeSpan) G_MAXINT * MILLISECOND + 1, unused },
  };
  GThread *threads[G_N_ELEMENTS (waits)];

  for (guint i = 0; i < G_N_ELEMENTS (waits); i++)
    threads[i] = start_blocking_thread (wait_and_give_error, &waits[i]);
  tp_executor_set_paused (pool, FALSE);
  for (guint i = 0; i < G_N_ELEMENTS (waits); i++)
    g_assert_null (g_thread_join (threads[i]));
}

TEST (a_cancelled_wait_leaves_the_task_alone)
{
  g_autoptr (Pool) pool = pool_new_paused ();
  g_autoptr (TpFuture) future = submit (pool, void_work, NULL);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GError) error = NULL;
  Wait wait = { future, -1, cancellable };
  GThread *waiter = start_blocking_thread (wait_and_give_error, &wait);

  tp_future_wait_async (future, cancellable, store_result, &result);
  g_cancellable_cancel (cancellable);
  g_assert_null (result);

  error = g_thread_join (waiter);
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_clear_error (&error);

  iterate_until_set (&result);
  g_assert_false (tp_future_wait_finish (future, result, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  tp_executor_set_paused (pool, FALSE);
  assert_succeeds (future);
}

/* Nested waits */

static TpExecutor *own_pool;

static void
fibonacci (TpFuture *future, gpointer number)
{
  int n = GPOINTER_TO_INT (number);
  g_autoptr (TpFuture) a = n >= 2 ? submit (own_pool, fibonacci, GINT_TO_POINTER (n - 1)) : NULL;
  g_autoptr (TpFuture) b = n >= 2 ? submit (own_pool, fibonacci, GINT_TO_POINTER (n - 2)) : NULL;

  tp_future_return_int (future, n >= 2 ? wait_for (a) + wait_for (b) : n);
}

TEST (parents_can_wait_for_their_children_on_a_pool_of_any_size)
{
  for (guint size = 1; size <= 4; size++)
    {
      g_autoptr (Pool) pool = own_pool = tp_executor_new_fixed (size);
      g_autoptr (TpFuture) future = submit (pool, fibonacci, GINT_TO_POINTER (15));

      assert_returns (future, 610);
      assert_terminates (pool);
      g_assert_cmpuint (tp_executor_get_completed_task_count (pool), ==, 1973);
      g_assert_cmpuint (tp_executor_get_largest_pool_size (pool), <=, size);
    }
}

static void
count_down (TpFuture *future, gpointer number)
{
  int n = GPOINTER_TO_INT (number);
  g_autoptr (TpFuture) child =
      n > 0 ? submit (own_pool, count_down, GINT_TO_POINTER (n - 1)) : NULL;

  tp_future_return_int (future, n > 0 ? wait_for (child) + 1 : 0);
}

TEST (waits_can_nest_deeply)
{
  g_autoptr (Pool) pool = own_pool = tp_executor_new_single ();
  g_autoptr (TpFuture) future = submit (pool, count_down, GINT_TO_POINTER (500));

  assert_returns (future, 500);
}

static void
wait_for_child_with_timeout (TpFuture *future, gpointer data)
{
  g_autoptr (TpFuture) child = submit (own_pool, void_work, NULL);

  tp_future_take_error (future, wait_and_give_error (&(Wait){ child, 5 * MILLISECOND }));
}

TEST (a_timed_wait_lends_nothing)
{
  g_autoptr (Pool) pool = own_pool = tp_executor_new_single ();
  g_autoptr (TpFuture) future = submit (pool, wait_for_child_with_timeout, NULL);

  assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

static void
pause_and_wait_for_child (TpFuture *future, gpointer n_waiting)
{
  g_autoptr (TpFuture) child = NULL;

  tp_executor_set_paused (own_pool, TRUE);
  child = submit (own_pool, note_work, (gpointer) "child");
  counter_add (n_waiting);
  tp_future_return_int (future, tp_future_wait (child, -1, NULL, NULL));
}

static const char *const unpausings[] = { "resume", "shutdown", "shutdown-now", NULL };

TEST_EACH (a_nested_wait_never_overrides_a_pause, variant, unpausings)
{
  Counter n_waiting = { 0 };
  g_autoptr (Pool) pool = own_pool = tp_executor_new_single ();
  g_autoptr (TpFuture) future = submit (pool, pause_and_wait_for_child, &n_waiting);

  counter_wait (&n_waiting, 1);
  poll_until (threads_are_asleep ("tpool"));
  assert_notes ("");

  if (variant == 0)
    tp_executor_set_paused (pool, FALSE);
  else if (variant == 1)
    tp_executor_shutdown (pool);
  else
    g_ptr_array_unref (tp_executor_shutdown_now (pool));

  assert_returns (future, variant < 2);
  assert_notes (variant < 2 ? "child" : "");
}

static void
bounce (TpFuture *future, gpointer data)
{
  TpExecutor **route = data;
  g_autoptr (TpFuture) child = *route != NULL ? submit (*route, bounce, route + 1) : NULL;

  tp_future_return_int (future, child != NULL ? wait_for (child) + 1 : 0);
}

TEST (two_pools_of_one_can_wait_for_each_other)
{
  g_autoptr (Pool) a = tp_executor_new_single ();
  g_autoptr (Pool) b = tp_executor_new_single ();
  TpExecutor *route[] = { b, a, b, a, NULL };
  g_autoptr (TpFuture) future = submit (a, bounce, route);

  assert_returns (future, 4);
}

static void
wait_forerruptible_child (TpFuture *future, gpointer n_started)
{
  g_autoptr (TpFuture) child = submit (own_pool, interruptible_work, n_started);

  tp_future_take_error (future, wait_and_give_error (&(Wait){ child, -1 }));
}

TEST (shutdown_now_interrupts_a_task_on_a_spare_thread)
{
  Counter n_started = { 0 };
  g_autoptr (Pool) pool = own_pool = tp_executor_new_single ();
  g_autoptr (TpFuture) future = submit (pool, wait_forerruptible_child, &n_started);

  counter_wait (&n_started, 1);
  g_ptr_array_unref (tp_executor_shutdown_now (pool));
  assert_cancelled (future);
}

/* Deadlocks. Each piece of work fails with the error of its wait. */

static void
wait_for_self (TpFuture *future, gpointer data)
{
  tp_future_take_error (future, wait_and_give_error (&(Wait){ future, -1 }));
}

static void
wait_for_child_that_waits_back (TpFuture *future, gpointer data)
{
  g_autoptr (TpFuture) child = submit (own_pool, waiting_work, future);

  tp_future_take_error (future, wait_and_give_error (&(Wait){ child, -1 }));
}

static void
await_own_termination (TpFuture *future, gpointer data)
{
  GError *error = NULL;

  tp_executor_await_termination (own_pool, -1, NULL, &error);
  tp_future_take_error (future, error);
}

static void
close_own_pool (TpFuture *future, gpointer data)
{
  GError *error = NULL;

  tp_executor_close (own_pool, -1, NULL, NULL, &error);
  tp_future_take_error (future, error);
}

static void
block_on_own_pool (TpFuture *future, gpointer data)
{
  GError *error = NULL;

  g_object_set (own_pool, "queue-capacity", 0, "rejection-policy", TP_REJECTION_POLICY_BLOCK, NULL);
  tp_executor_execute (own_pool, note_call, NULL, NULL, &error);
  tp_future_take_error (future, error);
}

static void
wait_for_own_room (TpFuture *future, gpointer data)
{
  GError *error = NULL;

  tp_executor_set_queue_capacity (own_pool, 0);
  tp_executor_wait_for_room (own_pool, -1, NULL, &error);
  tp_future_take_error (future, error);
}

static const char *const deadlocks[] = {
  "own-run", "through-a-child", "termination", "close", "block-policy", "room", NULL,
};

TEST_EACH (a_worker_that_waits_for_itself_gets_an_error, variant, deadlocks)
{
  static const TpFutureFunc works[] = {
    wait_for_self,         wait_for_child_that_waits_back,
    await_own_termination, close_own_pool,
    block_on_own_pool,     wait_for_own_room,
  };
  g_autoptr (Pool) pool = own_pool = tp_executor_new_single ();
  g_autoptr (TpFuture) future = submit (pool, works[variant], NULL);

  assert_ends_with (future, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
}

TEST (work_that_the_caller_runs_cannot_wait_for_itself_either)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 0, TP_REJECTION_POLICY_CALLER_RUNS);
  g_autoptr (TpFuture) future = submit (pool, wait_for_self, NULL);

  assert_ends_with (future, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
  gate_open (&gate);
}
