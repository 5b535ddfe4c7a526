/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Waiting for room in the queue, and making some. */

#include "harness.h"

static gpointer
wait_for_room (gpointer executor)
{
  GError *error = NULL;
  gboolean has_room = tp_executor_wait_for_room (executor, -1, NULL, &error);

  g_assert_cmpint (has_room, ==, error == NULL);

  return error;
}

static GError *
finish_room (TpExecutor *executor, GAsyncResult **result)
{
  GError *error = NULL;
  gboolean has_room;

  iterate_until_set (result);
  has_room = tp_executor_wait_for_room_finish (executor, *result, &error);
  g_assert_cmpint (has_room, ==, error == NULL);
  g_clear_object (result);

  return error;
}

TEST (a_pool_with_room_answers_at_once_but_not_inside_an_async_call)
{
  g_autoptr (Pool) pool = tp_executor_new (0, 1, 0, 0);
  GAsyncResult *result = NULL;

  g_assert_true (tp_executor_wait_for_room (pool, 0, NULL, NULL));
  tp_executor_wait_for_room_async (pool, NULL, store_result, &result);
  g_assert_null (result);
  g_assert_null (finish_room (pool, &result));
}

enum
{
  RELIEF_WORKER,
  RELIEF_CAPACITY,
  RELIEF_MAXIMUM,
  RELIEF_SHUTDOWN,
  RELIEF_SHUTDOWN_NOW,
};

static const char *const reliefs[] = {
  "idle-worker", "capacity", "maximum", "shutdown", "shutdown-now", NULL,
};

TEST_EACH (waiters_wake_with_room_or_with_a_shutdown, relief, reliefs)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 0, TP_REJECTION_POLICY_ABORT);
  GThread *waiter = start_blocking_thread (wait_for_room, pool);
  GAsyncResult *result = NULL;
  GError *errors[2];

  tp_executor_wait_for_room_async (pool, NULL, store_result, &result);
  iterate_all ();
  g_assert_null (result);

  if (relief == RELIEF_WORKER)
    gate_open (&gate);
  else if (relief == RELIEF_CAPACITY)
    tp_executor_set_queue_capacity (pool, 1);
  else if (relief == RELIEF_MAXIMUM)
    tp_executor_set_maximum_pool_size (pool, 2);
  else if (relief == RELIEF_SHUTDOWN)
    tp_executor_shutdown (pool);
  else
    g_ptr_array_unref (tp_executor_shutdown_now (pool));

  errors[0] = g_thread_join (waiter);
  errors[1] = finish_room (pool, &result);
  for (guint i = 0; i < G_N_ELEMENTS (errors); i++)
    {
      if (relief >= RELIEF_SHUTDOWN)
        g_assert_error (errors[i], TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SHUT_DOWN);
      else
        g_assert_no_error (errors[i]);
      g_clear_error (&errors[i]);
    }

  gate_open (&gate);
}

TEST (a_wait_for_room_times_out_or_is_cancelled)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 0, TP_REJECTION_POLICY_ABORT);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;
  GAsyncResult *result = NULL;

  for (GTimeSpan timeout = 0; timeout <= MILLISECOND; timeout += MILLISECOND)
    {
      g_assert_false (tp_executor_wait_for_room (pool, timeout, NULL, &error));
      g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
      g_clear_error (&error);
    }

  tp_executor_wait_for_room_async (pool, cancellable, store_result, &result);
  g_cancellable_cancel (cancellable);
  error = finish_room (pool, &result);
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_clear_error (&error);

  g_assert_false (tp_executor_wait_for_room (pool, G_MAXINT64, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  gate_open (&gate);
}

static const char *const capacities[] = { "hand-off", "one", "two", NULL };

TEST_EACH (a_producer_that_waits_for_room_is_never_rejected, capacity, capacities)
{
  Counter n_runs = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (2, 2, 0, capacity);
  GAsyncResult *result = NULL;

  for (int i = 0; i < 500; i++)
    {
      g_assert_null (wait_for_room (pool));
      execute (pool, count_call, &n_runs);

      tp_executor_wait_for_room_async (pool, NULL, store_result, &result);
      g_assert_null (finish_room (pool, &result));
      execute (pool, count_call, &n_runs);
    }

  counter_wait (&n_runs, 1000);
}

TEST (a_cancelled_task_frees_its_slot_at_once)
{
  Gate gate = { 0 };
  g_auto (Job) cancelled = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 3, TP_REJECTION_POLICY_ABORT);

  execute (pool, note_call, (gpointer) "a");
  job_submit (&cancelled, pool, WAY_SUBMIT);
  execute (pool, note_call, (gpointer) "b");
  g_assert_false (tp_executor_wait_for_room (pool, 0, NULL, NULL));

  g_assert_true (tp_future_cancel (cancelled.future, FALSE));
  g_assert_cmpint (counter_get (&cancelled.n_released), ==, 1);
  execute (pool, note_call, (gpointer) "c");
  assert_load (pool, 1, 3);

  gate_open (&gate);
  assert_terminates (pool);
  assert_notes ("a b c");
  g_assert_cmpint (counter_get (&cancelled.n_runs), ==, 0);
}

TEST (remove_takes_only_a_task_that_waits_in_this_executor)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (1, 1, 0, 1);
  g_autoptr (Pool) other = tp_executor_new_single ();
  g_autoptr (TpTask) running = tp_task_new (gate_work, &gate, NULL);
  g_autoptr (TpTask) queued = tp_task_new (note_work, (gpointer) "ran", NULL);
  g_autoptr (TpFuture) running_future = submit_task (pool, running);
  g_autoptr (TpFuture) removed = NULL;
  g_autoptr (TpFuture) again = NULL;

  counter_wait (&gate.n_entered, 1);
  g_assert_false (tp_executor_remove (pool, queued));
  removed = submit_task (pool, queued);

  g_assert_false (tp_executor_remove (other, queued));
  g_assert_false (tp_executor_remove (pool, running));
  g_assert_true (tp_executor_remove (pool, queued));
  g_assert_false (tp_executor_remove (pool, queued));
  assert_cancelled (removed);
  assert_load (pool, 1, 0);

  again = submit_task (pool, queued);
  gate_open (&gate);
  assert_succeeds (running_future);
  assert_succeeds (again);
  g_assert_false (tp_executor_remove (pool, queued));
  assert_notes ("ran");
}
