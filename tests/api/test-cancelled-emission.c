/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* GLib makes g_cancellable_disconnect() wait for a `cancelled` emission, so code that ran inside the
 * emission of the caller's cancellable could not disconnect from it. */

#include "harness.h"

typedef struct
{
  Fixture *f;
  gulong handler;
} Connection;

static _Thread_local gboolean is_inside_cancel;

static Connection *
connection_new (Fixture *f)
{
  Connection connection = { f, g_cancellable_connect (f->cancellable, g_thread_yield, NULL, NULL) };

  return g_memdup2 (&connection, sizeof connection);
}

static void
disconnect (gpointer data)
{
  g_autofree Connection *connection = data;

  g_assert_false (is_inside_cancel);
  g_cancellable_disconnect (connection->f->cancellable, connection->handler);
  counter_add (&connection->f->counter);
}

static void
disconnect_when_done (TpFuture *future, gpointer connection)
{
  disconnect (connection);
}

static void
cancel_and_expect (Fixture *f, TpFuture *future, int n_disconnected)
{
  is_inside_cancel = TRUE;
  g_cancellable_cancel (f->cancellable);
  is_inside_cancel = FALSE;

  g_assert_true (tp_future_is_cancelled (future));
  tp_future_unref (future);

  gate_open (&f->gate);
  counter_wait (&f->counter, n_disconnected);
}

enum
{
  QUEUED,
  DELAYED,
  HELD_BACK,
  SHARING_A_RUN,
};

static const char *const stages[] = { "queued", "delayed", "held-back", "sharing-a-run", NULL };

/* The run has the only reference to the task. */
static TpFuture *
start_at_stage (Fixture *f, gpointer data, GDestroyNotify destroy)
{
  g_autoptr (TpTask) task = tp_task_new (void_work, data, destroy);

  g_object_set (f->group, "max-concurrency", 1, "key-policy", TP_KEY_POLICY_JOIN, NULL);
  start_and_enter (f, new_gated (f, "group", f->group, "key", "k", NULL));
  g_object_set (task, "cancellable", f->cancellable, "delay", f->variant == DELAYED ? LONG_TIME : 0,
                "group", f->variant >= HELD_BACK ? f->group : NULL, "key",
                f->variant == SHARING_A_RUN ? "k" : NULL, NULL);

  return submit_task (f->executor, task);
}

TEST_EACH (a_destroy_notify_runs_outside_it, stage, stages)
{
  cancel_and_expect (f, start_at_stage (f, connection_new (f), disconnect), 1);
}

TEST_EACH (a_listener_runs_outside_it, stage, stages)
{
  TpFuture *future = start_at_stage (f, NULL, NULL);

  tp_future_when_done (future, disconnect_when_done, connection_new (f), NULL);
  cancel_and_expect (f, future, 1);
}

TEST_EACH (what_depends_on_the_task_is_released_outside_it, stage, stages)
{
  TpFuture *future = start_at_stage (f, NULL, NULL);
  g_autoptr (TpFuture) all = tp_future_all (&future, 1);

  tp_future_when_done (all, disconnect_when_done, connection_new (f), NULL);
  tp_future_unref (
      tp_future_chain_with (future, f->executor, add_one, connection_new (f), disconnect, NULL));
  cancel_and_expect (f, future, 2);
}

static void
listen_for_interruption (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  g_signal_connect_swapped (tp_future_get_cancellable (future), "cancelled",
                            G_CALLBACK (disconnect), connection_new (f));
  gate_work (future, &f->gate);
}

TEST (a_handler_of_the_runs_own_cancellable_runs_outside_it)
{
  TpTask *task = new_task (f, listen_for_interruption, f, "cancellable", f->cancellable, NULL);

  cancel_and_expect (f, tp_future_ref (start_and_enter (f, task)), 1);
}

static void
disconnect_in_tidy (TpExecutor *executor)
{
  disconnect (g_object_get_data (G_OBJECT (executor), "connection"));
}

TEST (the_tidy_hook_runs_outside_it)
{
  TpExecutor *other = keep (f, pool_new_hooked (&(Hooks){ .tidy = disconnect_in_tidy }, -1));
  TpFuture *held;

  g_object_set_data (G_OBJECT (other), "connection", connection_new (f));
  tp_task_group_set_max_concurrency (f->group, 1);
  start_and_enter (f, new_gated (f, "group", f->group, NULL));
  held =
      submit_task (other, new_echo (f, 1, "group", f->group, "cancellable", f->cancellable, NULL));
  tp_executor_shutdown (other);

  cancel_and_expect (f, held, 1);
}

TEST (termination_waits_for_a_release_that_was_put_off)
{
  for (int round = 1; round <= 200; round++)
    {
      Pool *pool = pool_new_paused ();
      TpTask *task;

      f->cancellable = keep (f, g_cancellable_new ());
      task = tp_task_new (void_work, connection_new (f), disconnect);
      tp_task_set_cancellable (task, f->cancellable);
      tp_future_unref (submit_task (pool, task));
      g_object_unref (task);

      g_cancellable_cancel (f->cancellable);
      pool_finish (pool);
      g_assert_cmpint (counter_get (&f->counter), ==, round);
    }
}
