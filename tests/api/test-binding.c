/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The calls that are there for language bindings. Those for Python alone are in its tests. */

#include "harness.h"

TEST (queued_calls_can_be_cancelled_together)
{
  TpFuture *running = start_and_enter (f, new_gated (f, NULL));
  TpFuture *queued = start (f, new_echo (f, 3, NULL));
  TpFuture *delayed = start (f, new_echo (f, 1, "delay", LONG_TIME, NULL));

  tp_executor_cancel_queued (f->executor);
  assert_cancelled (queued);
  assert_cancelled (delayed);

  gate_open (&f->gate);
  assert_succeeds (running);
  assert_returns (start (f, new_echo (f, 2, NULL)), 2);
}

TEST (try_wait_has_no_error_for_a_timeout)
{
  TpFuture *future = start_and_enter (f, new_gated (f, NULL));
  GError *error = NULL;

  g_assert_false (tp_future_try_wait (future, 0, NULL));
  g_assert_false (tp_future_try_wait (future, SHORT_TIME, &error));
  g_assert_no_error (error);
  gate_open (&f->gate);
  g_assert_true (tp_future_try_wait (future, -1, NULL));
}

static void
note_end (TpFuture *future, gpointer data)
{
  note_outcome ("ended", tp_future_get_value (future), tp_future_get_error (future));
}

static void
note_release (gpointer f)
{
  note ("release");
}

TEST (listener_is_called_once_before_or_after_the_end)
{
  TpFuture *future;

  tp_executor_set_paused (f->executor, TRUE);
  future = start (f, new_echo (f, 1, NULL));
  tp_future_when_done (future, note_end, f, note_release);
  tp_executor_set_paused (f->executor, FALSE);
  settle (f);
  tp_future_when_done (future, note_end, f, note_release);

  assert_notes ("ended=1 release ended=1 release");
  g_assert_null (tp_future_get_current ());
}

static gboolean
give_up_cb (gpointer f)
{
  note ("check");

  return FALSE;
}

TEST (wait_check_ends_waits)
{
  g_autoptr (GError) error = NULL;
  TpFuture *running = start_and_enter (f, new_gated (f, NULL));

  tp_set_wait_check (give_up_cb, f, note_release);
  g_assert_false (tp_future_wait (running, -1, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_false (tp_future_is_done (running));

  g_clear_error (&error);
  g_assert_false (tp_executor_await_termination (f->executor, -1, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  /* This one has nowhere to report an interruption. */
  g_assert_false (tp_future_wait (running, SHORT_TIME, NULL, NULL));
  tp_set_wait_check (NULL, NULL, NULL);

  assert_notes ("check check release");
}

TEST (wait_check_refuses_a_blocked_submission)
{
  g_autoptr (GError) error = NULL;

  set_pool (f, 1, 0);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_BLOCK);
  start_and_enter (f, new_gated (f, NULL));

  tp_set_wait_check (give_up_cb, f, NULL);
  assert_refused (f, new_noting (f, "ran", NULL), G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_false (tp_executor_execute (f->executor, count_call, &f->counter, count_call, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  tp_set_wait_check (NULL, NULL, NULL);

  gate_open (&f->gate);
  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
  g_assert_cmpuint (tp_executor_get_rejected_count (f->executor), ==, 2);
  assert_notes ("check check");
}

/* Waits under a check of its own, and then ends the outer wait by letting its task return. */
static gboolean
wait_inside_cb (gpointer data)
{
  g_autoptr (GError) error = NULL;
  Fixture *f = data;

  if (counter_get (&f->gate.n_opened) > 0)
    return TRUE;

  tp_set_wait_check (give_up_cb, f, note_release);
  g_assert_false (tp_future_wait (f->future, -1, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  gate_open (&f->gate);

  return TRUE;
}

TEST (wait_check_may_wait_itself)
{
  f->future = start_and_enter (f, new_gated (f, NULL));

  tp_set_wait_check (wait_inside_cb, f, NULL);
  assert_succeeds (f->future);
  assert_notes ("check release");
  tp_set_wait_check (NULL, NULL, NULL);
}
