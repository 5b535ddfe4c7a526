/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpCaller, and the other calls that are there for language bindings. */

#include "harness.h"

/* What a call does, by its number. */
enum
{
  CALL_SUCCEEDS = 1,
  CALL_FAILS,
  CALL_IS_SHORT,
  CALL_IS_GATED,
};

static void
note_step (Fixture *f, const char *word, guint64 id, gboolean is_last)
{
  if (id < CALL_IS_SHORT)
    note_printf ("%s%s", word, is_last ? "(last)" : "");
}

static gboolean
work_cb (guint64 id, gboolean is_bare, gboolean is_last, gpointer data)
{
  Fixture *f = data;

  g_assert_true (is_bare || !is_last);
  if (id == CALL_IS_GATED)
    gate_pass (&f->gate);
  if (id == CALL_FAILS)
    failing_work (tp_future_get_current (), NULL);
  note_step (f, is_bare ? "work" : "wrapped-work", id, is_last);

  return id != CALL_FAILS;
}

static void
ended_cb (TpFuture *future, guint64 id, gboolean is_last, gpointer f)
{
  g_assert_nonnull (tp_future_get_error (future));
  note_step (f, "ended", id, is_last);
}

static void
done_cb (TpFuture *future, guint64 id, gboolean is_last, gpointer f)
{
  g_assert_true (g_main_context_is_owner (NULL));
  note_step (f, "done", id, is_last);
}

static void
release_cb (guint64 id, gpointer f)
{
  note_step (f, "release", id, FALSE);
}

static TpCaller *
new_caller (Fixture *f)
{
  return tp_caller_new (work_cb, f, NULL, ended_cb, f, NULL, done_cb, f, NULL, release_cb, f, NULL);
}

static TpFuture *
call (Fixture *f, guint64 id, gboolean wants_done)
{
  g_autoptr (TpCaller) caller = new_caller (f);

  return keep_future (f, tp_caller_submit (caller, f->executor, id, wants_done, NULL));
}

TEST (call_is_released_by_its_last_callback)
{
  assert_succeeds (call (f, CALL_SUCCEEDS, FALSE));
  call (f, CALL_FAILS, FALSE);
  terminate (f);

  assert_notes ("work(last) work(last) ended(last)");
}

TEST (completion_comes_on_the_context)
{
  call (f, CALL_SUCCEEDS, TRUE);
  call (f, CALL_FAILS, TRUE);
  settle (f);
  terminate (f);

  assert_notes ("work work ended done(last) done(last)");
}

TEST (call_goes_home_to_be_released)
{
  hold_context (f);
  call (f, CALL_SUCCEEDS, FALSE);
  terminate (f);

  assert_notes ("work release");
}

TEST (refused_call_is_only_released)
{
  g_autoptr (TpCaller) caller = new_caller (f);
  g_autoptr (GError) error = NULL;

  tp_executor_shutdown (f->executor);
  g_assert_null (tp_caller_submit (caller, f->executor, CALL_SUCCEEDS, TRUE, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SHUT_DOWN);
  terminate (f);

  assert_notes ("release");
}

TEST (queued_calls_can_be_cancelled_together)
{
  TpFuture *running = start_and_enter (f, new_gated (f, NULL));
  TpFuture *queued = call (f, CALL_SUCCEEDS, FALSE);
  TpFuture *delayed = start (f, new_echo (f, 1, "delay", LONG_TIME, NULL));

  tp_executor_cancel_queued (f->executor);
  assert_cancelled (queued);
  assert_cancelled (delayed);
  assert_notes ("ended(last)");

  gate_open (&f->gate);
  assert_succeeds (running);
  assert_returns (start (f, new_echo (f, 2, NULL)), 2);
}

TEST (drained_call_can_be_submitted_again)
{
  TpExecutor *other = tp_executor_new_single ();
  g_autoptr (GPtrArray) tasks = NULL;

  tp_executor_set_paused (f->executor, TRUE);
  call (f, CALL_SUCCEEDS, FALSE);
  tasks = tp_executor_shutdown_now (f->executor);
  g_assert_cmpuint (tasks->len, ==, 1);

  assert_succeeds (start_on (f, other, tasks->pdata[0]));
  finish_executor (other);
  g_clear_pointer (&tasks, g_ptr_array_unref);

  assert_notes ("ended wrapped-work release");
}

/* Whatever turns the workers take, none may be kept from a call that the others wait for. */
TEST (blocking_calls_among_short_ones_all_start)
{
  const int n_workers = 4;
  TpFuture *last = NULL;
  GError *error = NULL;

  set_pool (f, n_workers, -1);
  for (int i = 0; i < n_workers; i++)
    {
      for (int j = 0; j < 2000; j++)
        call (f, CALL_IS_SHORT, FALSE);
      last = call (f, CALL_IS_GATED, FALSE);
    }

  tp_caller_await_turn ();
  counter_wait (&f->gate.n_entered, n_workers);
  g_assert_false (tp_future_try_wait (last, 0, NULL));
  g_assert_false (tp_future_try_wait (last, SHORT_TIME, &error));
  g_assert_no_error (error);
  gate_open (&f->gate);
  g_assert_true (tp_future_try_wait (last, -1, NULL));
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
