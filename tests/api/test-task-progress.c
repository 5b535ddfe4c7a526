/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A task's bindable state and progress. */

#include "harness.h"

#include <math.h>

static void
state_cb (TpTask *task, GParamSpec *pspec, Fixture *f)
{
  g_autoptr (GEnumClass) states = g_type_class_ref (TP_TYPE_TASK_STATE);

  g_assert_true (g_main_context_is_owner (NULL));
  note (g_enum_get_value (states, (int) tp_task_get_state (task))->value_nick);
}

static void
note_states (Fixture *f, TpTask *task)
{
  g_signal_connect (task, "notify::state", G_CALLBACK (state_cb), f);
  note_finished (task);
}

TEST_EACH (each_state_is_notified_before_finished, variant, callers)
{
  TpTask *task = new_gated (f, NULL);

  if (variant)
    hold_context (f);
  g_assert_cmpint (tp_task_get_state (task), ==, TP_TASK_STATE_NEW);
  note_states (f, task);
  tp_executor_set_paused (f->executor, TRUE);
  start (f, task);
  assert_notes ("");
  iterate_until_notes ("pending");

  tp_executor_set_paused (f->executor, FALSE);
  iterate_until_notes ("running");

  gate_open (&f->gate);
  iterate_until_notes ("succeeded finished=ok");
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

TEST (reports_are_coalesced)
{
  TpTask *task = new_task (f, busy_work, &f->gate, NULL);

  note_emission (task, "notify::progress");
  note_emission (task, "notify::progress-text");
  start_and_enter (f, task);
  assert_notes ("");
  g_assert_cmpfloat (tp_task_get_progress (task), ==, 0.5);
  g_assert_cmpstr (tp_task_get_progress_text (task), ==, "step 1000");

  iterate_until_notes ("progress progress-text");
}

static void
assert_mirrored (TpTask *task, TpFuture *future, TpTask *mirror)
{
  g_assert_cmpstr (tp_task_get_name (mirror), ==, "step 1000");
  tp_task_set_key (mirror, "checked");
}

TEST (last_value_reaches_a_binding_before_finished)
{
  TpTask *task = new_task (f, busy_work, &f->gate, NULL);
  TpTask *mirror = new_echo (f, 0, NULL);

  g_object_bind_property (task, "progress-text", mirror, "name", G_BINDING_DEFAULT);
  g_signal_connect (task, "finished", G_CALLBACK (assert_mirrored), mirror);
  gate_open (&f->gate);
  start (f, task);

  iterate_until (tp_task_get_key (mirror) != NULL);
}

TEST (last_value_arrives_without_a_main_loop)
{
  TpTask *task = new_task (f, busy_work, &f->gate, NULL);

  note_emission (task, "notify::progress");
  gate_open (&f->gate);
  start (f, task);

  terminate (f);
  assert_notes ("progress");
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

TEST (odd_reports_are_made_safe_to_show)
{
  g_autofree char *text = NULL;

  f->task = new_task (f, extreme_work, f, NULL);
  assert_succeeds (start_in_group (f, f->task));

  g_object_get (f->task, "progress-text", &text, NULL);
  g_assert_cmpstr (text, ==, "caf\xef\xbf\xbd.png");
}

TEST (new_run_starts_from_nothing)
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

TEST (report_after_the_end_changes_nothing)
{
  TpTask *task = new_echo (f, 1, NULL);
  TpFuture *future = start_in_group (f, task);

  terminate (f);
  tp_future_report_progress (future, 0.5, "late");
  g_assert_null (tp_task_get_progress_text (task));
  g_assert_cmpfloat (tp_task_group_get_progress (f->group), ==, 1);
}

TEST (bare_function_may_report)
{
  gate_open (&f->gate);
  assert_succeeds (
      keep_future (f, tp_executor_submit (f->executor, busy_work, &f->gate, NULL, NULL)));
}
