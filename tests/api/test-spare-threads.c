/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The threads on which tasks run in the place of a worker that waits. */

#include "harness.h"

typedef struct
{
  Fixture *f;
  int depth;
  int n_children;
} Tree;

/* Succeeds with the number of its leaves. */
static void
tree_work (TpFuture *future, gpointer data)
{
  Tree *tree = data;
  Tree below = { tree->f, tree->depth - 1, tree->n_children };
  TpFuture *children[3];
  GError *error = NULL;
  gint64 n_leaves = tree->depth == 0;

  for (int i = 0; i < tree->n_children && tree->depth > 0; i++)
    children[i] = submit (tree->f->executor, tree_work, &below);

  for (int i = 0; i < tree->n_children && tree->depth > 0; i++)
    {
      if (tp_future_wait (children[i], -1, NULL, &error))
        n_leaves += tp_future_get_int (children[i]);
      else
        tp_future_cancel (children[i], FALSE);
      tp_future_unref (children[i]);
    }

  if (error != NULL)
    tp_future_take_error (future, error);
  else
    tp_future_return_int (future, n_leaves);
}

static TpFuture *
run_tree (Fixture *f, int depth, int n_children)
{
  Tree tree = { f, depth, n_children };
  TpFuture *root = keep_future (f, submit (f->executor, tree_work, &tree));

  g_assert_true (tp_future_join (root, PATIENCE, NULL, NULL));

  return root;
}

static const char *const sizes[] = { "one-worker", "two-workers", "three-workers", NULL };

TEST_EACH (recursion_needs_about_as_many_threads_as_it_is_deep, size, sizes)
{
  const int depth = 7;

  set_pool (f, size + 1, -1);
  count_new_threads (f->executor, &f->counter);

  assert_returns (run_tree (f, depth, 3), 2187);
  g_assert_cmpint (counter_get (&f->counter), <=, (gint64) (size + 1) * 3 * depth);
  g_assert_cmpuint (tp_executor_get_largest_pool_size (f->executor), <=, size + 1);
}

TEST (spare_threads_are_reused_and_leave_when_idle)
{
  tp_executor_set_keep_alive_time (f->executor, 20 * SHORT_TIME);
  count_new_threads (f->executor, &f->counter);

  for (int i = 0; i < 200; i++)
    assert_returns (run_tree (f, 3, 1), 1);
  g_assert_cmpint (counter_get (&f->counter), >=, 4);
  g_assert_cmpint (counter_get (&f->counter), <, 50);

  poll_until (count_threads ("pool") == 1);
  assert_load (f->executor, 1, 0);
  assert_returns (run_tree (f, 3, 1), 1);
}

TEST (a_wait_past_the_limit_fails_and_the_pool_recovers)
{
  if (skip_under_thread_sanitizer ("Thousands of threads take too much memory"))
    return;

  count_new_threads (f->executor, &f->counter);
  assert_ends_with (run_tree (f, 5000, 1), TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_TOO_MANY_WAITS);
  g_assert_cmpint (counter_get (&f->counter), ==, 1 + 4096);

  assert_returns (run_tree (f, 2000, 1), 1);
}

/* State for each thread */

typedef struct
{
  TpFuture *user;
} Connection;

static GPrivate current_connection;

static void
connecting_wrapper (TpWorker *worker, gpointer n_open)
{
  Connection connection = { NULL };

  atomic_fetch_add ((atomic_int *) n_open, 1);
  g_private_set (&current_connection, &connection);
  tp_worker_run (worker);
  atomic_fetch_sub ((atomic_int *) n_open, 1);
}

static void
transact (TpFuture *future, gpointer data)
{
  Fixture *f = data;
  Connection *connection = g_private_get (&current_connection);
  TpWorker *worker = tp_worker_get_current ();

  g_assert_nonnull (worker);
  g_assert_nonnull (connection);
  g_assert_null (connection->user);
  connection->user = future;

  counter_add (&f->counter);
  if (counter_get (&f->counter) < 5)
    wait_for (start (f, new_task (f, transact, f, NULL)));
  else
    assert_load (f->executor, 1, 0);

  g_assert_true (connection->user == future);
  g_assert_true (tp_future_get_current () == future);
  connection->user = NULL;
  tp_future_return_void (future);
}

TEST (each_spare_thread_has_state_of_its_own_that_is_torn_down_before_termination)
{
  atomic_int n_open = 0;

  tp_executor_set_worker_wrapper (f->executor, connecting_wrapper, &n_open, NULL);
  assert_succeeds (start (f, new_task (f, transact, f, NULL)));
  g_assert_cmpint (counter_get (&f->counter), ==, 5);

  terminate (f);
  g_assert_cmpint (n_open, ==, 0);
  poll_until (count_threads ("pool") == 0);
}

static void
note_before (TpExecutor *executor, TpTask *task)
{
  note_printf ("<%s", tp_task_get_name (task));
}

static void
count_after (TpExecutor *executor, TpTask *task, const GError *error)
{
  counter_add (g_object_get_data (G_OBJECT (executor), "n-after"));
}

static void
wait_for_child (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  f->future = start (f, f->task);
  waiting_work (future, f->future);
}

TEST (the_hooks_and_the_counters_see_a_task_on_a_spare_thread)
{
  f->executor = keep (f, pool_new_hooked (&(Hooks){ note_before, count_after }, -1));
  g_object_set_data (G_OBJECT (f->executor), "n-after", &f->counter);
  f->task = new_echo (f, 1, "name", "child", NULL);

  assert_succeeds (start (f, new_task (f, wait_for_child, f, "name", "parent", NULL)));
  terminate (f);
  assert_notes ("<parent <child");
  g_assert_cmpint (counter_get (&f->counter), ==, 2);
  g_assert_cmpuint (tp_executor_get_completed_task_count (f->executor), ==, 2);
}

TEST (a_timeout_applies_on_a_spare_thread)
{
  f->task = new_task (f, interruptible_work, &f->counter, "timeout", SHORT_TIME, NULL);
  assert_ends_with (start (f, new_task (f, wait_for_child, f, NULL)), G_IO_ERROR,
                    G_IO_ERROR_TIMED_OUT);
}

static void
shut_down_and_wait (Fixture *f)
{
  TpFuture *child = start (f, new_echo (f, 1, NULL));

  tp_executor_shutdown (f->executor);
  g_assert_cmpint (wait_for (child), ==, 1);
}

TEST (a_spare_thread_can_start_after_a_shutdown) { call_on_worker (f, shut_down_and_wait, NULL); }

/* Faults */

static void
fatal_work (TpFuture *future, gpointer data)
{
  die (NULL);
}

TEST (a_death_on_a_spare_thread_fails_the_child_and_gives_the_place_back)
{
  f->task = new_task (f, fatal_work, NULL, NULL);
  assert_ends_with (start (f, new_task (f, wait_for_child, f, NULL)), TP_EXECUTOR_ERROR,
                    TP_EXECUTOR_ERROR_WORKER_DIED);

  assert_returns (run_tree (f, 2, 2), 4);
  g_assert_cmpuint (tp_executor_get_largest_pool_size (f->executor), ==, 1);
}

static gboolean
failing_factory (const char *name, GThreadFunc func, gpointer data, gpointer unused, GError **error)
{
  g_set_error_literal (error, G_THREAD_ERROR, G_THREAD_ERROR_AGAIN, "Not today");

  return FALSE;
}

static void
failing_wrapper (TpWorker *worker, gpointer data)
{
  g_autoptr (GError) error = g_error_new_literal (G_IO_ERROR, G_IO_ERROR_FAILED, "Not today");

  tp_worker_fail (worker, error);
}

static const char *const culprits[] = { "factory", "wrapper", NULL };

TEST_EACH (a_wait_fails_if_no_spare_thread_can_start, in_wrapper, culprits)
{
  TpFuture *parent;

  settle (f);
  if (in_wrapper)
    tp_executor_set_worker_wrapper (f->executor, failing_wrapper, NULL, NULL);
  else
    tp_executor_set_thread_factory (f->executor, failing_factory, NULL, NULL);

  f->task = new_echo (f, 1, NULL);
  parent = start (f, new_task (f, wait_for_child, f, NULL));
  assert_ends_with (parent, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SPAWN_FAILED);
  g_assert_nonnull (strstr (tp_future_get_error (parent)->message, "Not today"));

  /* The child is not lost: it has failed too, or runs once the worker is free. */
  g_assert_true (tp_future_join (f->future, PATIENCE, NULL, NULL));
  tp_future_get_error (f->future);
}
