/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Cancelling and closing a TpTaskGroup, and its owner. */

#include "harness.h"

TEST (cancel_ends_tasks_at_every_stage)
{
  TpFuture *futures[4];

  tp_task_group_set_max_concurrency (f->group, 2);
  futures[0] = start_in_group (f, new_task (f, interruptible_work, &f->counter, NULL));
  counter_wait (&f->counter, 1);
  futures[1] = start_in_group (f, new_noting (f, "queued", NULL));
  futures[2] = start_in_group (f, new_noting (f, "held", NULL));
  futures[3] = start_in_group (f, new_noting (f, "delayed", "delay", LONG_TIME, NULL));

  tp_task_group_cancel (f->group);
  for (guint i = 0; i < G_N_ELEMENTS (futures); i++)
    g_assert_true (tp_future_is_cancelled (futures[i]));
  terminate (f);
  assert_notes ("");
}

TEST (cancelling_one_group_leaves_another_alone)
{
  TpTaskGroup *other = keep (f, tp_task_group_new (f->executor));
  TpFuture *mine[3], *theirs[3];

  gate_occupy (&f->gate, f->executor, 1);
  for (int i = 0; i < 3; i++)
    {
      mine[i] = start_in_group (f, new_echo (f, i, NULL));
      theirs[i] = start (f, new_echo (f, i, "group", other, NULL));
    }

  tp_task_group_cancel (f->group);
  gate_open (&f->gate);
  for (int i = 0; i < 3; i++)
    {
      assert_cancelled (mine[i]);
      assert_returns (theirs[i], i);
    }
}

TEST (cancel_does_not_wait_and_the_group_goes_on)
{
  TpFuture *running =
      start_and_enter (f, new_gated (f, "group", f->group, "cancellable", f->cancellable, NULL));
  TpFuture *later;

  tp_task_group_cancel (f->group);
  assert_cancelled (running);
  g_assert_false (tp_task_group_is_closed (f->group));
  g_assert_false (g_cancellable_is_cancelled (f->cancellable));

  later = start_in_group (f, new_echo (f, 1, NULL));
  gate_open (&f->gate);
  assert_returns (later, 1);
}

static void
cancel_own_group (TpFuture *future, gpointer group)
{
  tp_task_group_cancel (group);
  g_assert_true (g_cancellable_is_cancelled (tp_future_get_cancellable (future)));
  tp_future_return_void (future);
}

TEST (task_can_cancel_its_own_group)
{
  assert_cancelled (start_in_group (f, new_task (f, cancel_own_group, f->group, NULL)));
}

TEST (closed_group_refuses)
{
  tp_task_group_close (f->group);
  tp_task_group_close (f->group);
  tp_task_group_cancel (f->group);
  g_assert_true (tp_task_group_is_closed (f->group));

  assert_refused (f, new_noting (f, "ran", "group", f->group, NULL), G_IO_ERROR,
                  G_IO_ERROR_CANCELLED);
  run_and_note (f, new_noting (f, "ran", "group", f->group, NULL), NULL, "done");
  assert_notes ("");
  iterate_until_notes ("done=cancelled");
  g_assert_false (tp_task_group_get_busy (f->group));
}

static void
listen_to_all (Fixture *f, TpTask *task)
{
  note_finished (task);
  note_emission (task, "notify");
  note_emission (f->group, "notify");
  note_emission (f->group, "drained");
}

typedef struct
{
  Fixture *f;
  GThread *home;
} Payload;

static void
payload_work (TpFuture *future, gpointer data)
{
  Payload *payload = data;

  tp_future_report_progress (future, 0.25, "before");
  gate_pass (&payload->f->gate);
  tp_future_report_progress (future, 0.75, "after");
  tp_future_return_int (future, 1);
}

static void
payload_release (gpointer data)
{
  Payload *payload = data;

  g_assert_true (g_thread_self () == payload->home);
  note ("released");
}

static const char *const closers[] = { "close", "owner-unreffed", "owner-disposed", NULL };

TEST_EACH (closing_mid_task_leaves_only_the_callback_and_the_release, variant, closers)
{
  g_autoptr (GObject) owner = g_object_new (G_TYPE_OBJECT, NULL);
  Payload payload = { f, g_thread_self () };
  TpTask *task = tp_task_new (payload_work, &payload, payload_release);

  hold_context (f);
  tp_task_group_set_owner (f->group, owner);
  tp_task_set_group (task, f->group);
  listen_to_all (f, task);
  run_and_note (f, task, NULL, "done");
  g_object_unref (task);
  counter_wait (&f->gate.n_entered, 1);

  if (variant == 0)
    tp_task_group_close (f->group);
  else if (variant == 1)
    g_clear_object (&owner);
  else
    g_object_run_dispose (owner);
  g_assert_true (tp_task_group_is_closed (f->group));
  iterate_all ();
  assert_notes ("");

  gate_open (&f->gate);
  iterate_until_notes ("done=cancelled released");
}

TEST (closing_silences_signals_that_are_on_their_way)
{
  TpTask *task = new_echo (f, 1, "group", f->group, NULL);

  listen_to_all (f, task);
  start (f, task);
  settle (f);

  tp_task_group_close (f->group);
  terminate (f);
  assert_notes ("");
}

TEST (task_of_a_closed_group_can_be_heard_again_elsewhere)
{
  TpTask *task = new_echo (f, 1, "group", f->group, NULL);

  note_finished (task);
  tp_task_group_close (f->group);
  assert_refused (f, task, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  tp_task_set_group (task, NULL);
  start (f, task);
  iterate_until_notes ("finished=1");
}

TEST (former_owner_no_longer_closes)
{
  GObject *former = g_object_new (G_TYPE_OBJECT, NULL);
  GObject *owner = g_object_new (G_TYPE_OBJECT, NULL);

  tp_task_group_set_owner (f->group, former);
  tp_task_group_set_owner (f->group, owner);
  g_object_unref (former);
  g_assert_false (tp_task_group_is_closed (f->group));

  g_object_unref (owner);
  g_assert_true (tp_task_group_is_closed (f->group));
  g_assert_null (tp_task_group_get_owner (f->group));
}

TEST (owner_may_outlive_its_group)
{
  GObject *owner = keep (f, g_object_new (G_TYPE_OBJECT, NULL));
  TpTaskGroup *group = g_object_new (TP_TYPE_TASK_GROUP, "owner", owner, NULL);

  g_object_add_weak_pointer (G_OBJECT (group), (gpointer *) &group);
  g_object_unref (group);
  g_assert_null (group);
}

TEST (owner_closes_a_group_that_only_its_tasks_hold)
{
  GObject *owner = g_object_new (G_TYPE_OBJECT, NULL);
  TpTaskGroup *group = g_object_new (TP_TYPE_TASK_GROUP, "owner", owner, NULL);
  TpFuture *future = start_and_enter (f, new_gated (f, "group", group, NULL));

  g_object_unref (group);
  g_assert_false (tp_future_is_done (future));
  g_object_unref (owner);
  assert_cancelled (future);
}

TEST (closing_a_former_group_does_not_silence_a_new_run)
{
  TpTask *task = new_echo (f, 1, "group", f->group, NULL);

  hold_context (f);
  assert_succeeds (start (f, task));
  settle (f);
  tp_task_set_group (task, NULL);
  note_finished (task);
  start (f, task);

  tp_task_group_close (f->group);
  terminate (f);
  assert_notes ("finished=1");
}

static GType
get_destroyable_type (void)
{
  static GType type;

  if (type == 0)
    {
      type = g_type_register_static_simple (G_TYPE_OBJECT, "Destroyable", sizeof (GObjectClass),
                                            NULL, sizeof (GObject), NULL, 0);
      g_signal_new ("destroy", type, G_SIGNAL_RUN_CLEANUP, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
    }

  return type;
}

TEST (destroy_signal_of_the_owner_closes_the_group_though_the_owner_lives_on)
{
  GObject *former = keep (f, g_object_new (get_destroyable_type (), NULL));
  GObject *owner = keep (f, g_object_new (get_destroyable_type (), NULL));

  tp_task_group_set_owner (f->group, former);
  tp_task_group_set_owner (f->group, owner);
  f->future = start_and_enter (f, new_gated (f, "group", f->group, NULL));

  g_signal_emit_by_name (former, "destroy");
  g_assert_false (tp_task_group_is_closed (f->group));

  g_signal_emit_by_name (owner, "destroy");
  g_assert_true (tp_task_group_is_closed (f->group));
  assert_cancelled (f->future);
}

TEST (owner_may_be_destroyed_after_one_of_its_groups_has_gone)
{
  GObject *owner = keep (f, g_object_new (get_destroyable_type (), NULL));

  tp_task_group_set_owner (f->group, owner);
  g_object_unref (g_object_new (TP_TYPE_TASK_GROUP, "owner", owner, NULL));

  g_signal_emit_by_name (owner, "destroy");
  g_assert_true (tp_task_group_is_closed (f->group));
}
