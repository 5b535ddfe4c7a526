/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What a future returns, and the logging of failures that nobody reads. */

#include "harness.h"

/* Gives the future of @work, which is then its only holder. */
static TpFuture *
run (TpFutureFunc work, gpointer data)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();

  return submit (pool, work, data);
}

TEST (void_succeeds_without_a_value)
{
  g_autoptr (TpFuture) future = run (void_work, NULL);

  assert_succeeds (future);
  g_assert_cmpint (tp_future_get_state (future), ==, TP_TASK_STATE_SUCCEEDED);
  g_assert_true (tp_future_is_done (future));
  g_assert_false (tp_future_is_cancelled (future));
  g_assert_null (tp_future_get_value (future));
  g_assert_null (tp_future_get_error (future));
  g_assert_null (tp_future_steal_pointer (future));
}

static void
return_least_int (TpFuture *future, gpointer data)
{
  tp_future_return_int (future, G_MININT64);
}

TEST (an_int_has_64_bits)
{
  g_autoptr (TpFuture) future = run (return_least_int, NULL);

  assert_returns (future, G_MININT64);
  g_assert_null (tp_future_steal_pointer (future));
}

static void
return_string (TpFuture *future, gpointer text)
{
  g_auto (GValue) value = G_VALUE_INIT;

  g_value_set_string (g_value_init (&value, G_TYPE_STRING), text);
  tp_future_return_value (future, &value);
}

TEST (a_value_is_copied)
{
  g_autoptr (TpFuture) future = run (return_string, (gpointer) "text");

  g_assert_cmpstr (g_value_get_string (tp_future_get_value (future)), ==, "text");
}

static void
return_object (TpFuture *future, gpointer object)
{
  tp_future_return_object (future, object);
}

TEST (an_object_lives_as_long_as_its_future)
{
  Counter n_finalized = { 0 };
  GCancellable *object = g_cancellable_new ();
  TpFuture *future = run (return_object, object);
  TpFuture *copy = g_boxed_copy (TP_TYPE_FUTURE, future);

  count_finalization (object, &n_finalized);
  g_object_unref (object);
  g_assert_true (g_value_get_object (tp_future_get_value (future)) == object);

  g_assert_true (copy == future);
  g_boxed_free (TP_TYPE_FUTURE, copy);
  g_assert_cmpint (counter_get (&n_finalized), ==, 0);
  tp_future_unref (future);
  g_assert_cmpint (counter_get (&n_finalized), ==, 1);
}

static void
return_variant (TpFuture *future, gpointer variant)
{
  tp_future_return_variant (future, variant);
}

TEST (a_floating_variant_is_sunk)
{
  g_autoptr (TpFuture) future = run (return_variant, g_variant_new_int32 (5));
  GVariant *variant = g_value_get_variant (tp_future_get_value (future));

  g_assert_false (g_variant_is_floating (variant));
  g_assert_cmpint (g_variant_get_int32 (variant), ==, 5);
}

static void
return_counter (TpFuture *future, gpointer n_freed)
{
  tp_future_return_pointer (future, n_freed, count_call);
}

TEST (null_is_a_value_of_each_kind)
{
  g_autoptr (TpFuture) object = run (return_object, NULL);
  g_autoptr (TpFuture) variant = run (return_variant, NULL);
  g_autoptr (TpFuture) pointer = run (return_counter, NULL);

  g_assert_null (g_value_get_object (tp_future_get_value (object)));
  g_assert_null (g_value_get_variant (tp_future_get_value (variant)));
  g_assert_null (g_value_get_pointer (tp_future_get_value (pointer)));
}

TEST (a_pointer_is_freed_with_its_future_unless_it_is_stolen)
{
  Counter n_freed = { 0 };
  TpFuture *kept = run (return_counter, &n_freed);
  TpFuture *robbed = run (return_counter, &n_freed);

  g_assert_true (tp_future_steal_pointer (robbed) == &n_freed);
  g_assert_null (tp_future_steal_pointer (robbed));
  tp_future_unref (robbed);
  g_assert_cmpint (counter_get (&n_freed), ==, 0);

  g_assert_true (g_value_get_pointer (tp_future_get_value (kept)) == &n_freed);
  tp_future_unref (kept);
  g_assert_cmpint (counter_get (&n_freed), ==, 1);
}

static void
forward_value (TpFuture *future, gpointer source)
{
  tp_future_return_value (future, tp_future_get_value (source));
}

TEST (passing_on_a_pointer_value_does_not_free_it_twice)
{
  Counter n_freed = { 0 };
  TpFuture *source = run (return_counter, &n_freed);

  tp_future_unref (run (forward_value, source));
  tp_future_unref (source);
  g_assert_cmpint (counter_get (&n_freed), ==, 1);
}

static void
return_error (TpFuture *future, gpointer code)
{
  g_autoptr (GError) error = g_error_new_literal (G_IO_ERROR, GPOINTER_TO_INT (code), "Why");

  tp_future_return_error (future, error);
}

TEST (an_error_is_copied_and_can_be_read_again)
{
  g_autoptr (TpFuture) future = run (return_error, GINT_TO_POINTER (G_IO_ERROR_TIMED_OUT));

  assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  g_assert_cmpint (tp_future_get_state (future), ==, TP_TASK_STATE_FAILED);
  g_assert_cmpstr (tp_future_get_error (future)->message, ==, "Why");
  g_assert_null (tp_future_get_value (future));
}

TEST (work_that_gives_up_ends_as_cancelled)
{
  g_autoptr (TpFuture) future = run (return_error, GINT_TO_POINTER (G_IO_ERROR_CANCELLED));

  assert_cancelled (future);
}

static void
return_nothing (TpFuture *future, gpointer data)
{
}

TEST (work_that_gives_no_result_fails)
{
  g_autoptr (TpFuture) future = run (return_nothing, NULL);

  assert_ends_with (future, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_NO_RESULT);

  tp_future_return_int (future, 1);
  assert_ends_with (future, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_NO_RESULT);
}

static void
return_thrice (TpFuture *future, gpointer n_freed)
{
  tp_future_return_int (future, 1);
  failing_work (future, NULL);
  return_counter (future, n_freed);
}

TEST (the_first_result_counts_and_later_ones_are_freed)
{
  Counter n_freed = { 0 };
  g_autoptr (TpFuture) future = run (return_thrice, &n_freed);

  assert_returns (future, 1);
  g_assert_cmpint (counter_get (&n_freed), ==, 1);
}

static void
return_then_linger (TpFuture *future, gpointer gate)
{
  tp_future_return_int (future, 1);
  gate_pass (gate);
}

TEST (a_result_is_published_only_when_the_work_returns)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_paused ();
  g_autoptr (TpFuture) future = submit (pool, return_then_linger, &gate);

  g_assert_cmpint (tp_future_get_state (future), ==, TP_TASK_STATE_PENDING);
  tp_executor_set_paused (pool, FALSE);
  counter_wait (&gate.n_entered, 1);
  g_assert_cmpint (tp_future_get_state (future), ==, TP_TASK_STATE_RUNNING);
  g_assert_false (tp_future_is_done (future));
  g_assert_null (tp_future_get_value (future));
  g_assert_null (tp_future_get_error (future));

  gate_open (&gate);
  assert_returns (future, 1);
}

static void
sleep_briefly (gpointer data)
{
  g_usleep (5 * MILLISECOND);
}

TEST_EACH (times_are_recorded_only_on_request, way, ways)
{
  g_auto (Job) plain = { 0 };
  g_auto (Job) timed = { sleep_briefly };
  g_autoptr (Pool) pool = pool_new_paused ();

  job_submit (&plain, pool, way);
  tp_executor_set_record_times (pool, TRUE);
  job_submit (&timed, pool, way);
  sleep_briefly (NULL);
  assert_terminates (pool);
  assert_job_ran (&timed);
  if (way == WAY_EXECUTE)
    return;

  g_assert_cmpint (tp_future_get_queue_time (plain.future), ==, -1);
  g_assert_cmpint (tp_future_get_run_time (plain.future), ==, -1);
  g_assert_cmpint (tp_future_get_queue_time (timed.future), >=, 5 * MILLISECOND);
  g_assert_cmpint (tp_future_get_run_time (timed.future), >=, 5 * MILLISECOND);
}

/* Typed results */

enum
{
  BOOLEAN,
  INT,
  DOUBLE,
  STRING,
  BOXED,
  OBJECT,
  VARIANT,
};

static const char *const types[] = { "boolean", "int",    "double",  "string",
                                     "boxed",   "object", "variant", NULL };

/* What it passes is gone when it returns. */
static void
return_typed (TpFuture *future, gpointer data)
{
  Fixture *f = data;
  g_autofree char *text = g_strdup ("caf\xe9");
  g_autoptr (GBytes) bytes = g_bytes_new (text, 4);

  if (f->variant == BOOLEAN)
    tp_future_return_boolean (future, 2);
  else if (f->variant == INT)
    tp_future_return_int (future, G_MININT64);
  else if (f->variant == DOUBLE)
    tp_future_return_double (future, 0.1);
  else if (f->variant == STRING)
    tp_future_return_string (future, text);
  else if (f->variant == BOXED)
    tp_future_return_boxed (future, G_TYPE_BYTES, bytes);
  else if (f->variant == OBJECT)
    tp_future_return_object (future, f->cancellable);
  else
    tp_future_return_variant (future, g_variant_new_int32 (5));
}

TEST_EACH (a_typed_result_arrives_as_it_was_sent_also_through_any, type, types)
{
  TpFuture *futures[2] = { keep_future (f, run (return_typed, f)) };

  futures[1] = keep_future (f, tp_future_any (futures, 1));

  for (int i = 0; i < 2; i++)
    if (type == BOOLEAN)
      g_assert_cmpint (tp_future_get_boolean (futures[i]), ==, TRUE);
    else if (type == INT)
      g_assert_cmpint (tp_future_get_int (futures[i]), ==, G_MININT64);
    else if (type == DOUBLE)
      g_assert_cmpfloat (tp_future_get_double (futures[i]), ==, (double) 0.1);
    else if (type == STRING)
      g_assert_cmpstr (tp_future_get_string (futures[i]), ==, "caf\xe9");
    else if (type == BOXED)
      g_assert_cmpmem (g_bytes_get_data (tp_future_get_boxed (futures[i]), NULL), 4, "caf\xe9", 4);
    else if (type == OBJECT)
      g_assert_true (tp_future_get_object (futures[i]) == (gpointer) f->cancellable);
    else
      g_assert_cmpint (g_variant_get_int32 (tp_future_get_variant (futures[i])), ==, 5);
}

static void
return_formatted_error (TpFuture *future, gpointer text)
{
  tp_future_return_new_error (future, G_IO_ERROR, G_IO_ERROR_NOT_FOUND, "No %s in %d",
                              (char *) text, 3);
}

TEST (a_new_error_is_formatted_once)
{
  g_autoptr (TpFuture) future = run (return_formatted_error, (gpointer) "100%s");

  assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_NOT_FOUND);
  g_assert_cmpstr (tp_future_get_error (future)->message, ==, "No 100%s in 3");
}

static void
return_unless_cancelled (TpFuture *future, gpointer gate)
{
  gate_pass (gate);
  if (!tp_future_return_error_if_cancelled (future))
    note_work (future, (gpointer) "went-on");
}

static const char *const interruptions[] = { "none", "cancel", "shutdown-now", NULL };

TEST_EACH (return_error_if_cancelled_tells_whether_to_stop, interruption, interruptions)
{
  f->future = start_and_enter (f, new_task (f, return_unless_cancelled, &f->gate, NULL));
  if (interruption == 1)
    tp_future_cancel (f->future, TRUE);
  else if (interruption == 2)
    assert_hands_back (f, "");
  gate_open (&f->gate);
  terminate (f);

  (interruption == 0 ? assert_succeeds : assert_cancelled) (f->future);
  assert_notes (interruption == 0 ? "went-on" : "");
}

static const char *const stages[] = { "queued", "delayed", "continuation", NULL };

TEST_EACH (a_result_that_is_set_before_the_start_is_refused_and_freed, stage, stages)
{
  tp_executor_set_paused (f->executor, TRUE);
  f->future =
      start (f, new_echo (f, stage == 2 ? 0 : 1, "delay", stage == 1 ? SHORT_TIME : 0, NULL));
  if (stage == 2)
    f->future =
        keep_future (f, tp_future_chain_with (f->future, f->executor, add_one, NULL, NULL, NULL));

  expect_logs ("*");
  tp_future_return_int (f->future, 5);
  failing_work (f->future, NULL);
  return_counter (f->future, &f->counter);
  assert_logs (3);
  g_assert_cmpint (counter_get (&f->counter), ==, 1);

  tp_executor_set_paused (f->executor, FALSE);
  assert_returns (f->future, 1);
}

/* Unread failures. Any warning that a test does not expect is fatal. */

TEST (an_unread_failure_is_logged_once_with_the_name_of_its_task)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();
  TpTask *task = tp_task_new (failing_work, NULL, NULL);

  expect_logs ("*load 100%s*On purpose*");
  tp_task_set_name (task, "load 100%s");
  tp_future_unref (submit_task (pool, task));
  g_object_unref (task);
  assert_terminates (pool);
  assert_logs (1);
}

TEST (each_unread_run_of_a_task_is_logged)
{
  g_autoptr (TpTask) task = tp_task_new (failing_work, NULL, NULL);

  expect_logs ("*On purpose*");
  for (int i = 0; i < 3; i++)
    {
      g_autoptr (Pool) pool = tp_executor_new_single ();

      tp_future_unref (submit_task (pool, task));
    }
  g_clear_object (&task);
  assert_logs (3);
}

TEST (looking_at_the_state_or_the_value_is_not_reading)
{
  TpFuture *future = run (return_nothing, NULL);

  expect_logs ("*without giving a result*");
  g_assert_cmpint (tp_future_get_state (future), ==, TP_TASK_STATE_FAILED);
  g_assert_null (tp_future_get_value (future));
  tp_future_unref (future);
  assert_logs (1);
}

static void
ignore_result (GObject *source, GAsyncResult *result, gpointer data)
{
}

TEST (a_callback_that_does_not_look_is_not_reading)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();
  TpTask *task = tp_task_new (failing_work, NULL, NULL);

  expect_logs ("*On purpose*");
  tp_future_unref (tp_executor_dispatch (pool, failing_work, return_nothing, NULL, NULL, NULL));
  tp_executor_run_async (pool, task, NULL, ignore_result, NULL);
  g_object_unref (task);
  assert_terminates (pool);
  assert_logs (2);
}

TEST (a_wait_that_timed_out_is_not_reading)
{
  g_autoptr (Pool) pool = pool_new_paused ();
  TpFuture *future = submit (pool, failing_work, NULL);

  expect_logs ("*On purpose*");
  g_assert_false (tp_future_wait (future, 0, NULL, NULL));
  tp_future_unref (future);
  assert_terminates (pool);
  assert_logs (1);
}

TEST (a_cancelled_async_wait_is_not_reading)
{
  g_autoptr (Pool) pool = pool_new_paused ();
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  TpFuture *future = submit (pool, failing_work, NULL);

  expect_logs ("*On purpose*");
  tp_future_wait_async (future, cancellable, ignore_result, NULL);
  g_cancellable_cancel (cancellable);
  tp_future_unref (future);
  assert_terminates (pool);
  assert_logs (1);
}

TEST (failures_that_are_read_are_not_logged)
{
  g_autoptr (TpFuture) waited = run (failing_work, NULL);
  g_autoptr (TpFuture) asked = run (failing_work, NULL);
  g_autoptr (TpFuture) awaited = run (failing_work, NULL);
  g_autoptr (GAsyncResult) result = NULL;

  g_assert_false (tp_future_wait (waited, -1, NULL, NULL));
  g_assert_nonnull (tp_future_get_error (asked));
  tp_future_wait_async (awaited, NULL, store_result, &result);
  iterate_until_set (&result);
  g_assert_false (tp_future_wait_finish (awaited, result, NULL));
}

TEST (cancellations_discards_and_refusals_are_not_logged)
{
  g_autoptr (Pool) pool = pool_new_paused ();
  g_autoptr (TpFuture) cancelled = submit (pool, failing_work, NULL);
  g_autoptr (TpFuture) drained = submit (pool, failing_work, NULL);

  expect_logs ("*");
  tp_future_unref (run (return_error, GINT_TO_POINTER (G_IO_ERROR_CANCELLED)));
  tp_future_cancel (cancelled, TRUE);
  g_ptr_array_unref (tp_executor_shutdown_now (pool));
  g_assert_null (tp_executor_submit (pool, failing_work, NULL, NULL, NULL));
  tp_executor_set_rejection_policy (pool, TP_REJECTION_POLICY_DISCARD);
  tp_future_unref (submit (pool, failing_work, NULL));
  g_clear_pointer (&cancelled, tp_future_unref);
  g_clear_pointer (&drained, tp_future_unref);
  assert_logs (0);
}

TEST (a_failure_does_not_cost_the_thread)
{
  g_auto (Job) before = { 0 };
  g_auto (Job) after = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (TpFuture) failed = NULL;

  job_submit (&before, pool, WAY_SUBMIT);
  failed = submit (pool, failing_work, NULL);
  job_submit (&after, pool, WAY_SUBMIT);
  assert_job_ran (&after);
  assert_ends_with (failed, G_IO_ERROR, G_IO_ERROR_FAILED);
  g_assert_true (before.ran_on == after.ran_on);
}
