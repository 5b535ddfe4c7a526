/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The properties of TpTaskGroup, through accessors and through GObject. */

#include "harness.h"

TEST (defaults)
{
  TpTaskGroup *group = keep (f, g_object_new (TP_TYPE_TASK_GROUP, NULL));
  g_autoptr (TpExecutor) executor = NULL;
  g_autoptr (GObject) owner = NULL;
  guint limit, n_pending;
  TpKeyPolicy policy;
  gboolean busy;
  double progress;

  g_object_get (group, "executor", &executor, "owner", &owner, "max-concurrency", &limit,
                "key-policy", &policy, "busy", &busy, "n-pending", &n_pending, "progress",
                &progress, NULL);

  g_assert_true (executor == tp_executor_get_default ());
  g_assert_null (owner);
  g_assert_cmpuint (limit, ==, 0);
  g_assert_cmpint (policy, ==, TP_KEY_POLICY_REPLACE);
  g_assert_false (busy);
  g_assert_cmpuint (n_pending, ==, 0);
  g_assert_cmpfloat (progress, ==, 0);
  g_assert_false (tp_task_group_is_closed (group));
}

TEST (executor_is_where_tasks_go)
{
  TpTask *task = new_echo (f, 1, NULL);

  g_assert_true (tp_task_group_get_executor (f->group) == f->executor);
  assert_returns (start_in_group (f, task), 1);
  g_assert_true (tp_task_get_group (task) == f->group);

  terminate (f);
  g_assert_cmpuint (tp_executor_get_completed_task_count (f->executor), ==, 1);
}

TEST (shared_executor_stands_in_for_none)
{
  TpTaskGroup *group = keep (f, tp_task_group_new (NULL));

  g_assert_true (tp_task_group_get_executor (group) == tp_executor_get_default ());
  assert_returns (keep_future (f, tp_task_group_submit_task (group, new_echo (f, 1, NULL), NULL)),
                  1);
}

TEST (max_concurrency_notifies_only_changes)
{
  guint limit;

  note_emission (f->group, "notify::max-concurrency");
  hold_context (f);
  tp_task_group_set_max_concurrency (f->group, 2);
  g_object_get (f->group, "max-concurrency", &limit, NULL);
  g_assert_cmpuint (limit, ==, 2);
  g_object_set (f->group, "max-concurrency", 2, NULL);
  assert_notes ("max-concurrency");

  g_object_set (f->group, "max-concurrency", G_MAXUINT, NULL);
  g_assert_cmpuint (tp_task_group_get_max_concurrency (f->group), ==, G_MAXUINT);
  tp_task_group_set_max_concurrency (f->group, G_MAXUINT);
  assert_notes ("max-concurrency");
  assert_returns (start_in_group (f, new_echo (f, 1, NULL)), 1);
}

TEST (key_policy_notifies_only_changes)
{
  TpKeyPolicy policy;

  note_emission (f->group, "notify::key-policy");
  hold_context (f);
  tp_task_group_set_key_policy (f->group, TP_KEY_POLICY_JOIN);
  g_object_get (f->group, "key-policy", &policy, NULL);
  g_assert_cmpint (policy, ==, TP_KEY_POLICY_JOIN);
  g_object_set (f->group, "key-policy", TP_KEY_POLICY_JOIN, NULL);
  assert_notes ("key-policy");

  g_object_set (f->group, "key-policy", TP_KEY_POLICY_REPLACE, NULL);
  g_assert_cmpint (tp_task_group_get_key_policy (f->group), ==, TP_KEY_POLICY_REPLACE);
  tp_task_group_set_key_policy (f->group, TP_KEY_POLICY_REPLACE);
  assert_notes ("key-policy");
}

TEST (owner_notifies_only_changes)
{
  g_autoptr (GObject) owner = NULL;

  note_emission (f->group, "notify::owner");
  hold_context (f);
  tp_task_group_set_owner (f->group, f->cancellable);
  g_object_get (f->group, "owner", &owner, NULL);
  g_assert_true (owner == G_OBJECT (f->cancellable));
  g_object_set (f->group, "owner", owner, NULL);
  assert_notes ("owner");

  g_object_set (f->group, "owner", NULL, NULL);
  g_assert_null (tp_task_group_get_owner (f->group));
  tp_task_group_set_owner (f->group, NULL);
  assert_notes ("owner");
}

TEST (all_can_be_set_at_construction)
{
  TpTaskGroup *group =
      keep (f, g_object_new (TP_TYPE_TASK_GROUP, "executor", f->executor, "owner", f->cancellable,
                             "max-concurrency", 3, "key-policy", TP_KEY_POLICY_JOIN, NULL));

  g_assert_true (tp_task_group_get_executor (group) == f->executor);
  g_assert_true (tp_task_group_get_owner (group) == G_OBJECT (f->cancellable));
  g_assert_cmpuint (tp_task_group_get_max_concurrency (group), ==, 3);
  g_assert_cmpint (tp_task_group_get_key_policy (group), ==, TP_KEY_POLICY_JOIN);
}

static void
set_limit (Fixture *f)
{
  tp_task_group_set_max_concurrency (f->group, 2);
}

TEST (change_on_a_worker_is_notified_on_the_context)
{
  note_emission (f->group, "notify::max-concurrency");
  call_on_worker (f, set_limit, NULL);
  assert_notes ("");
  iterate_until_notes ("max-concurrency");
}

TEST (unknown_key_policy_is_a_programmer_error)
{
  g_test_expect_message ("Tp", G_LOG_LEVEL_CRITICAL, "*policy*");
  tp_task_group_set_key_policy (f->group, (TpKeyPolicy) -1);
  g_assert_cmpint (tp_task_group_get_key_policy (f->group), ==, TP_KEY_POLICY_REPLACE);
}
