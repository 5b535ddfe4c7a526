/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A task's bindable state and progress. */

#include "fixture.h"

#include <math.h>

static void
state_cb (TpTask *task, GParamSpec *pspec, Fixture *f)
{
  g_autoptr (GEnumClass) states = g_type_class_ref (TP_TYPE_TASK_STATE);

  g_assert_true (g_main_context_is_owner (NULL));
  trace (f, "%s", g_enum_get_value (states, (int) tp_task_get_state (task))->value_nick);
}

static void
trace_states (Fixture *f, TpTask *task)
{
  g_signal_connect (task, "notify::state", G_CALLBACK (state_cb), f);
  trace_finished (f, task);
}

static void
test_each_state_is_notified_before_finished (Fixture *f)
{
  TpTask *task = new_gated (f, NULL);

  if (f->variant)
    hold_context (f);
  g_assert_cmpint (tp_task_get_state (task), ==, TP_TASK_STATE_NEW);
  trace_states (f, task);
  tp_executor_set_paused (f->executor, TRUE);
  start (f, task);
  assert_trace (f, "");
  iterate_until_trace (f, "pending");

  tp_executor_set_paused (f->executor, FALSE);
  iterate_until_trace (f, "pending running");

  gate_open (&f->gate);
  iterate_until_trace (f, "pending running succeeded finished=ok");
}

static void
test_cancellation_shows_before_the_work_returns (Fixture *f)
{
  TpTask *task = new_gated (f, NULL);

  trace_states (f, task);
  start_and_enter (f, task);
  iterate_until_trace (f, "running");

  g_assert_true (tp_task_cancel (task));
  g_assert_false (tp_task_cancel (task));
  iterate_until_trace (f, "running cancelled");
}

static void
busy_work (TpFuture *future, gpointer gate)
{
  for (int i = 1; i <= 1000; i++)
    {
      g_autofree char *text = g_strdup_printf ("step %d", i);

      tp_future_report_progress (future, i / 2000.0, text);
    }

  gate_work (future, gate);
}

static void
test_reports_are_coalesced (Fixture *f)
{
  TpTask *task = new_task (f, busy_work, &f->gate, NULL);

  trace_signal (f, task, "notify::progress");
  trace_signal (f, task, "notify::progress-text");
  start_and_enter (f, task);
  assert_trace (f, "");
  g_assert_cmpfloat (tp_task_get_progress (task), ==, 0.5);
  g_assert_cmpstr (tp_task_get_progress_text (task), ==, "step 1000");

  iterate_until_trace (f, "progress progress-text");
}

static void
assert_mirrored (TpTask *task, TpFuture *future, TpTask *mirror)
{
  g_assert_cmpstr (tp_task_get_name (mirror), ==, "step 1000");
  tp_task_set_key (mirror, "checked");
}

static void
test_last_value_reaches_a_binding_before_finished (Fixture *f)
{
  TpTask *task = new_task (f, busy_work, &f->gate, NULL);
  TpTask *mirror = new_echo (f, 0, NULL);

  g_object_bind_property (task, "progress-text", mirror, "name", G_BINDING_DEFAULT);
  g_signal_connect (task, "finished", G_CALLBACK (assert_mirrored), mirror);
  gate_open (&f->gate);
  start (f, task);

  iterate_until (tp_task_get_key (mirror) != NULL);
}

static void
test_last_value_arrives_without_a_main_loop (Fixture *f)
{
  TpTask *task = new_task (f, busy_work, &f->gate, NULL);

  trace_signal (f, task, "notify::progress");
  gate_open (&f->gate);
  start (f, task);

  terminate (f);
  assert_trace (f, "progress");
}

static void
extreme_work (TpFuture *future, gpointer data)
{
  static const double given[] = { 7, -1, G_MAXDOUBLE, NAN, INFINITY, -INFINITY, 0.25 };
  static const double shown[] = { 1, 0, 1, 0, 1, 0, 0.25 };
  Fixture *f = data;

  for (guint i = 0; i < G_N_ELEMENTS (given); i++)
    {
      tp_future_report_progress (future, given[i], "caf\xe9.png");
      g_assert_cmpfloat (tp_task_get_progress (f->task), ==, shown[i]);
      g_assert_cmpfloat (tp_task_group_get_progress (f->group), ==, shown[i]);
    }

  tp_future_return_void (future);
}

static void
test_odd_reports_are_made_safe_to_show (Fixture *f)
{
  g_autofree char *text = NULL;

  f->task = new_task (f, extreme_work, f, NULL);
  assert_succeeds (start_in_group (f, f->task));

  g_object_get (f->task, "progress-text", &text, NULL);
  g_assert_cmpstr (text, ==, "caf\xef\xbf\xbd.png");
}

static void
test_new_run_starts_from_nothing (Fixture *f)
{
  TpTask *task = new_task (f, busy_work, &f->gate, NULL);

  gate_open (&f->gate);
  assert_succeeds (start (f, task));
  settle (f);
  tp_executor_set_paused (f->executor, TRUE);
  start (f, task);

  g_assert_cmpint (tp_task_get_state (task), ==, TP_TASK_STATE_PENDING);
  g_assert_cmpfloat (tp_task_get_progress (task), ==, 0);
  g_assert_null (tp_task_get_progress_text (task));
}

static void
test_report_after_the_end_changes_nothing (Fixture *f)
{
  TpTask *task = new_echo (f, 1, NULL);
  TpFuture *future = start_in_group (f, task);

  terminate (f);
  tp_future_report_progress (future, 0.5, "late");
  g_assert_null (tp_task_get_progress_text (task));
  g_assert_cmpfloat (tp_task_group_get_progress (f->group), ==, 1);
}

static void
test_bare_function_may_report (Fixture *f)
{
  gate_open (&f->gate);
  assert_succeeds (
      keep_future (f, tp_executor_submit (f->executor, busy_work, &f->gate, NULL, NULL)));
}

static void
test_signals_and_callback_each_come_on_their_own_context (Fixture *f)
{
  g_autoptr (GMainContext) context = g_main_context_new ();
  TpTask *task = new_echo (f, 1, NULL);

  trace_finished (f, task);
  g_main_context_push_thread_default (context);
  tp_executor_run_async (f->executor, task, NULL, store_result, &f->result);
  g_main_context_pop_thread_default (context);

  iterate_until_trace (f, "finished=1");
  g_assert_null (f->result);

  g_main_context_push_thread_default (context);
  g_assert_nonnull (tp_executor_run_finish (f->executor, next_result (f), NULL));
  g_main_context_pop_thread_default (context);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  add_variants ("/task-progress/each-state-is-notified-before-finished",
                test_each_state_is_notified_before_finished, callers);
  add_test ("/task-progress/cancellation-shows-before-the-work-returns",
            test_cancellation_shows_before_the_work_returns);
  add_test ("/task-progress/reports-are-coalesced", test_reports_are_coalesced);
  add_test ("/task-progress/last-value-reaches-a-binding-before-finished",
            test_last_value_reaches_a_binding_before_finished);
  add_test ("/task-progress/last-value-arrives-without-a-main-loop",
            test_last_value_arrives_without_a_main_loop);
  add_test ("/task-progress/odd-reports-are-made-safe-to-show",
            test_odd_reports_are_made_safe_to_show);
  add_test ("/task-progress/new-run-starts-from-nothing", test_new_run_starts_from_nothing);
  add_test ("/task-progress/report-after-the-end-changes-nothing",
            test_report_after_the_end_changes_nothing);
  add_test ("/task-progress/bare-function-may-report", test_bare_function_may_report);
  add_test ("/task-progress/signals-and-callback-each-come-on-their-own-context",
            test_signals_and_callback_each_come_on_their_own_context);

  return g_test_run ();
}
