/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Tasks that submit tasks to their group, and waiting for all of them. */

#include "harness.h"

/* An endless tree, unless its submissions are refused. */
static void
spread (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  counter_add (&f->counter);
  for (int i = 0; i < 2; i++)
    {
      g_autoptr (TpTask) task = tp_task_new (spread, f, NULL);
      g_autoptr (GError) error = NULL;
      g_autoptr (TpFuture) child = tp_task_group_submit_task (f->group, task, &error);

      if (child == NULL)
        g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
    }

  tp_future_return_void (future);
}

static void
wait_for_group (Fixture *f)
{
  g_autoptr (GError) error = NULL;

  tp_task_group_wait (f->group, -1, NULL, &error);
  g_assert_no_error (error);
  g_assert_false (tp_task_group_get_busy (f->group));
}

static const char *const limits[] = { "unlimited", "serial", "two-at-once", NULL };

TEST_EACH (cancelling_the_group_stops_a_growing_tree, limit, limits)
{
  set_pool (f, 4, -1);
  tp_task_group_set_max_concurrency (f->group, limit);

  for (int round = 0; round < 30; round++)
    {
      int n_runs = counter_get (&f->counter);

      start_in_group (f, new_task (f, spread, f, NULL));
      counter_wait (&f->counter, n_runs + 1 + round);
      tp_task_group_cancel (f->group);
      n_runs = counter_get (&f->counter);

      wait_for_group (f);
      g_assert_cmpint (counter_get (&f->counter) - n_runs, <=, 4);
    }
}

static void
submit_late (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  gate_pass (&f->gate);
  assert_refused (f, new_noting (f, "member", "group", f->group, NULL), G_IO_ERROR,
                  G_IO_ERROR_CANCELLED);
  f->future = start (f, new_noting (f, "clean-up", NULL));
}

static const char *const scopes[] = { "task", "group", NULL };

TEST_EACH (a_cancelled_run_can_submit_only_outside_its_group, by_group, scopes)
{
  TpFuture *parent = start_and_enter (f, new_task (f, submit_late, f, "group", f->group, NULL));

  if (by_group)
    tp_task_group_cancel (f->group);
  else
    tp_future_cancel (parent, TRUE);
  gate_open (&f->gate);

  wait_for_group (f);
  assert_succeeds (f->future);
  assert_notes ("clean-up");
}

/* Data */

static void
note_where (gpointer data)
{
  note (g_thread_self () == main_thread ? "home" : "away");
}

static void
submit_child_with_data (TpFuture *future, gpointer data)
{
  Fixture *f = data;
  g_autoptr (TpTask) task = tp_task_new (gate_work, &f->gate, note_where);

  tp_future_unref (tp_task_group_submit_task (f->group, task, NULL));
  tp_future_return_void (future);
}

TEST (a_childs_data_goes_to_the_context_of_its_group)
{
  hold_context (f);
  set_pool (f, 2, -1);
  f->group = keep (f, tp_task_group_new (f->executor));

  assert_succeeds (start_in_group (f, new_task (f, submit_child_with_data, f, NULL)));
  gate_open (&f->gate);
  iterate_until_notes ("home");
}

TEST (without_a_main_loop_a_childs_data_is_released_by_termination)
{
  g_autofree char *where = NULL;

  assert_succeeds (start_in_group (f, new_task (f, submit_child_with_data, f, NULL)));
  gate_open (&f->gate);
  terminate (f);

  where = take_notes ();
  g_assert_true (g_str_equal (where, "home") || g_str_equal (where, "away"));
}

/* Continuations */

static void
gated_continuation (TpFuture *future, TpFuture *previous, gpointer gate)
{
  gate_work (future, gate);
}

static TpFuture *
continue_in_gate (Fixture *f, TpFuture *previous)
{
  return keep_future (
      f, tp_future_chain_with (previous, f->executor, gated_continuation, &f->gate, NULL, NULL));
}

static const char *const moments[] = { "before-the-end", "after-the-end", NULL };

TEST_EACH (a_continuation_stays_in_the_group, is_after, moments)
{
  TpFuture *first;

  tp_executor_set_paused (f->executor, !is_after);
  first = start_in_group (f, new_echo (f, 1, NULL));
  if (is_after)
    wait_for_group (f);

  f->future = continue_in_gate (f, continue_in_gate (f, first));
  tp_executor_set_paused (f->executor, FALSE);
  counter_wait (&f->gate.n_entered, 1);
  g_assert_cmpuint (tp_task_group_get_n_pending (f->group), ==, 2);

  tp_task_group_cancel (f->group);
  assert_cancelled (f->future);
}

TEST (a_continuation_obeys_the_limit_of_the_group)
{
  set_pool (f, 3, -1);
  tp_task_group_set_max_concurrency (f->group, 1);
  f->future = start_in_group (f, new_echo (f, 1, NULL));
  continue_in_gate (f, f->future);
  continue_in_gate (f, f->future);

  counter_wait (&f->gate.n_entered, 1);
  wait_until_still ("pool", SHORT_TIME);
  g_assert_cmpint (counter_get (&f->gate.n_entered), ==, 1);

  gate_open (&f->gate);
  wait_for_group (f);
  g_assert_cmpint (counter_get (&f->gate.n_left), ==, 2);
}

/* Waiting */

typedef struct
{
  Fixture *f;
  int depth;
} Branch;

static void start_branch (Fixture *f, int depth);

static void
branch_work (TpFuture *future, gpointer data)
{
  Branch *branch = data;

  for (int i = 0; i < 3 && branch->depth > 0; i++)
    start_branch (branch->f, branch->depth - 1);
  counting_work (future, &branch->f->counter);
}

static void
start_branch (Fixture *f, int depth)
{
  start_in_group (
      f, keep (f, tp_task_new (branch_work, g_memdup2 (&(Branch){ f, depth }, sizeof (Branch)),
                               g_free)));
}

static void
grow_and_wait (Fixture *f)
{
  start_branch (f, 4);
  wait_for_group (f);
}

static const char *const waiters[] = { "blocking", "async", "on-the-only-worker", NULL };

TEST_EACH (a_wait_ends_when_the_whole_tree_has, waiter, waiters)
{
  if (waiter == 0)
    grow_and_wait (f);
  else if (waiter == 2)
    call_on_worker (f, grow_and_wait, NULL);
  else
    {
      start_branch (f, 4);
      tp_task_group_wait_async (f->group, NULL, store_result, &f->result);
      g_assert_true (tp_task_group_wait_finish (f->group, next_result (f), NULL));
    }

  g_assert_cmpint (counter_get (&f->counter), ==, 121);
}

TEST (a_wait_for_an_idle_group_ends_at_once_but_not_inside_an_async_call)
{
  g_assert_true (tp_task_group_wait (f->group, 0, NULL, NULL));

  tp_task_group_wait_async (f->group, NULL, store_result, &f->result);
  g_assert_null (f->result);
  g_assert_true (tp_task_group_wait_finish (f->group, next_result (f), NULL));
}

static const char *const endings[] = { "cancel", "close", NULL };

TEST_EACH (a_wait_lasts_until_cancelled_work_has_returned, closes, endings)
{
  g_autoptr (GError) error = NULL;

  start_and_enter (f, new_gated (f, "group", f->group, NULL));
  tp_task_group_wait_async (f->group, NULL, store_result, &f->result);
  (closes ? tp_task_group_close : tp_task_group_cancel) (f->group);

  g_assert_false (tp_task_group_wait (f->group, SHORT_TIME, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  iterate_all ();
  g_assert_null (f->result);

  gate_open (&f->gate);
  g_assert_true (tp_task_group_wait_finish (f->group, next_result (f), NULL));
}

TEST (cancelling_a_wait_leaves_the_group_alone)
{
  g_autoptr (GError) error = NULL;

  f->future = start_in_group (f, new_gated (f, NULL));
  tp_task_group_wait_async (f->group, f->cancellable, store_result, &f->result);
  g_cancellable_cancel (f->cancellable);

  g_assert_false (tp_task_group_wait_finish (f->group, next_result (f), &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_clear_error (&error);
  g_assert_false (tp_task_group_wait (f->group, -1, f->cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  gate_open (&f->gate);
  assert_succeeds (f->future);
}

static void
wait_for_own_group (Fixture *f)
{
  g_autoptr (GError) error = NULL;

  g_assert_false (tp_task_group_wait (f->group, -1, NULL, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
}

TEST (a_member_cannot_wait_for_its_group)
{
  call_on_worker (f, wait_for_own_group, "group", f->group, NULL);
}
