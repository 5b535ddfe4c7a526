/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* tp_future_wait_async(). */

#include "fixture.h"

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

static void
test_callback_comes_when_the_future_has_ended (Fixture *f)
{
  TpFuture *future = start_and_wait (f, new_gated (f, NULL));

  iterate_all ();
  g_assert_null (f->result);
  gate_open (&f->gate);
  iterate_until_set (&f->result);
  g_assert_null (g_async_result_get_source_object (f->result));
  g_assert_true (tp_future_wait_finish (future, next_result (f), NULL));
}

static void
test_callback_never_comes_inside_the_call (Fixture *f)
{
  TpFuture *future = start (f, new_echo (f, 1, NULL));

  hold_context (f);
  terminate (f);
  tp_future_wait_async (future, NULL, store_result, &f->result);
  g_assert_null (f->result);
  g_assert_true (tp_future_wait_finish (future, next_result (f), NULL));
}

static void
test_failure_is_reported_and_not_logged (Fixture *f)
{
  assert_wait_fails (f, start_and_wait (f, new_task (f, failing_work, NULL, NULL)), G_IO_ERROR,
                     G_IO_ERROR_FAILED);
}

static void
test_cancelled_work_is_reported_before_it_returns (Fixture *f)
{
  TpFuture *future = start_and_wait (f, new_gated (f, NULL));

  counter_wait (&f->gate.n_entered, 1);
  tp_future_cancel (future, FALSE);
  assert_wait_fails (f, future, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

static void
test_cancelling_the_wait_leaves_the_task_alone (Fixture *f)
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

static void
test_each_wait_is_answered_on_its_own_context (Fixture *f)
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

static void
test_await_termination_delivers_it (Fixture *f)
{
  TpFuture *future = start_and_wait (f, new_gated (f, NULL));

  gate_open (&f->gate);
  terminate (f);
  g_assert_nonnull (f->result);
  g_assert_true (tp_future_wait_finish (future, next_result (f), NULL));
}

static void
test_wait_without_a_callback_does_not_count_as_reading (Fixture *f)
{
  tp_future_wait_async (start (f, new_task (f, failing_work, NULL, "name", "doomed", NULL)), NULL,
                        NULL, NULL);
  expect_unread_failure ("doomed");
}

static void
test_cancelled_wait_does_not_count_as_reading (Fixture *f)
{
  TpFuture *future = start_and_wait (f, new_task (f, failing_work, NULL, "name", "doomed", NULL));

  settle (f);
  g_cancellable_cancel (f->cancellable);
  assert_wait_fails (f, future, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  expect_unread_failure ("doomed");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  add_test ("/wait-async/callback-comes-when-the-future-has-ended",
            test_callback_comes_when_the_future_has_ended);
  add_test ("/wait-async/callback-never-comes-inside-the-call",
            test_callback_never_comes_inside_the_call);
  add_test ("/wait-async/failure-is-reported-and-not-logged",
            test_failure_is_reported_and_not_logged);
  add_test ("/wait-async/cancelled-work-is-reported-before-it-returns",
            test_cancelled_work_is_reported_before_it_returns);
  add_test ("/wait-async/cancelling-the-wait-leaves-the-task-alone",
            test_cancelling_the_wait_leaves_the_task_alone);
  add_test ("/wait-async/each-wait-is-answered-on-its-own-context",
            test_each_wait_is_answered_on_its_own_context);
  add_test ("/wait-async/await-termination-delivers-it", test_await_termination_delivers_it);
  add_test ("/wait-async/wait-without-a-callback-does-not-count-as-reading",
            test_wait_without_a_callback_does_not_count_as_reading);
  add_test ("/wait-async/cancelled-wait-does-not-count-as-reading",
            test_cancelled_wait_does_not_count_as_reading);

  return g_test_run ();
}
