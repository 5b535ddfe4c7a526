/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* tp_future_wait_async(). */

#include "harness.h"

static void
assert_wait_fails (Fixture *f, TpFuture *future, GQuark domain, int code)
{
  g_autoptr (GError) error = NULL;

  g_assert_false (tp_future_wait_finish (future, next_result (f), &error));
  g_assert_error (error, domain, code);
}

static TpFuture *
start_and_wait (Fixture *f, TpTask *task)
{
  TpFuture *future = start (f, task);

  tp_future_wait_async (future, f->cancellable, store_result, &f->result);

  return future;
}

TEST (callback_comes_when_the_future_has_ended)
{
  TpFuture *future = start_and_wait (f, new_gated (f, NULL));

  iterate_all ();
  g_assert_null (f->result);
  gate_open (&f->gate);
  iterate_until_set (&f->result);
  g_assert_null (g_async_result_get_source_object (f->result));
  g_assert_true (tp_future_wait_finish (future, next_result (f), NULL));
}

TEST (callback_never_comes_inside_the_call)
{
  TpFuture *future = start (f, new_echo (f, 1, NULL));

  hold_context (f);
  terminate (f);
  tp_future_wait_async (future, NULL, store_result, &f->result);
  g_assert_null (f->result);
  g_assert_true (tp_future_wait_finish (future, next_result (f), NULL));
}

TEST (failure_is_reported_and_not_logged)
{
  assert_wait_fails (f, start_and_wait (f, new_task (f, failing_work, NULL, NULL)), G_IO_ERROR,
                     G_IO_ERROR_FAILED);
}

TEST (cancelled_work_is_reported_before_it_returns)
{
  TpFuture *future = start_and_wait (f, new_gated (f, NULL));

  counter_wait (&f->gate.n_entered, 1);
  tp_future_cancel (future, FALSE);
  assert_wait_fails (f, future, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

TEST (cancelling_the_wait_leaves_the_task_alone)
{
  TpFuture *future = start_and_wait (f, new_gated (f, NULL));

  g_cancellable_cancel (f->cancellable);
  assert_wait_fails (f, future, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  tp_future_wait_async (future, f->cancellable, store_result, &f->result);
  assert_wait_fails (f, future, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  gate_open (&f->gate);
  tp_future_wait_async (future, NULL, store_result, &f->result);
  g_assert_true (tp_future_wait_finish (future, next_result (f), NULL));
}

TEST (each_wait_is_answered_on_its_own_context)
{
  g_autoptr (GMainContext) context = g_main_context_new ();
  g_autoptr (GAsyncResult) result = NULL;
  TpFuture *future = start_and_wait (f, new_gated (f, NULL));

  g_main_context_push_thread_default (context);
  tp_future_wait_async (future, NULL, store_result, &result);
  gate_open (&f->gate);
  iterate_until_set (&result);
  g_main_context_pop_thread_default (context);

  g_assert_null (f->result);
  g_assert_true (tp_future_wait_finish (future, result, NULL));
  g_assert_true (tp_future_wait_finish (future, next_result (f), NULL));
}

TEST (wait_without_a_callback_does_not_count_as_reading)
{
  tp_future_wait_async (start (f, new_task (f, failing_work, NULL, "name", "doomed", NULL)), NULL,
                        NULL, NULL);
  expect_unread_failure (f, "doomed");
}

TEST (cancelled_wait_does_not_count_as_reading)
{
  TpFuture *future = start_and_wait (f, new_task (f, failing_work, NULL, "name", "doomed", NULL));

  settle (f);
  g_cancellable_cancel (f->cancellable);
  assert_wait_fails (f, future, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  expect_unread_failure (f, "doomed");
}
