/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* tpool's side of the rows that have peers. */

#include "cases.h"

#define TASKS_BETWEEN_ITERATIONS 1024

static gpointer
create (void)
{
  open_executor ();

  return executor;
}

static void
post (gpointer pool, gpointer id)
{
  GError *error = NULL;

  /* A refusal is counted by the executor. Asking for the error makes tpool pay for it. */
  if (!tp_executor_execute (pool, bench_job, id, NULL, &error))
    g_error_free (error);

  if (bench.listen && GPOINTER_TO_SIZE (id) % TASKS_BETWEEN_ITERATIONS == 0)
    g_main_context_iteration (NULL, FALSE);
}

static guint64
finish (gpointer pool)
{
  return close_executor ();
}

static void
job_work (TpFuture *future, gpointer id)
{
  bench_job (id);
  tp_future_return_void (future);
}

static void
post_with_future (gpointer pool, gpointer id)
{
  tp_future_unref (tp_executor_submit (pool, job_work, id, NULL, NULL));
}

static void
run_submit_memory (void)
{
  static const BenchPool pool = { create, post_with_future, finish };

  bench_pool = &pool;
  bench_memory ();
}

static void
run_submit (void)
{
  g_autofree TpFuture **futures = g_new0 (TpFuture *, bench.n);

  bench_start ();
  open_executor ();
  for (int id = 1; id <= bench.n; id++)
    futures[id - 1] = tp_executor_submit (executor, future_work, GINT_TO_POINTER (id), NULL, NULL);
  for (int id = 1; id <= bench.n; id++)
    consume (futures[id - 1]);
  bench_stop ();
  bench_verify (close_executor ());
}

static void
run_round_trip (void)
{
  bench_start ();
  open_executor ();
  for (int id = 1; id <= bench.n; id++)
    consume (tp_executor_submit (executor, future_work, GINT_TO_POINTER (id), NULL, NULL));
  bench_stop ();
  bench_verify (close_executor ());
}

static void
on_dispatched (TpFuture *future, gpointer id)
{
  bench_check (tp_future_get_error (future) == NULL);
  bench_completed ();
}

static void
dispatch (gpointer id)
{
  tp_future_unref (tp_executor_dispatch (executor, future_work, on_dispatched, id, NULL, NULL));
}

static void
run_dispatch (void)
{
  run_on_main_loop (dispatch);
}

static void
on_ready (GObject *source, GAsyncResult *result, gpointer unused)
{
  bench_check (tp_executor_run_finish (executor, result, NULL) != NULL);
  bench_completed ();
}

static void
start_async (gpointer id)
{
  g_autoptr (TpTask) task = new_task (GPOINTER_TO_SIZE (id));

  tp_executor_run_async (executor, task, NULL, on_ready, NULL);
}

static void
run_async (void)
{
  run_on_main_loop (start_async);
}

static void
run_priorities (void)
{
  bench_start ();
  open_executor ();
  tp_executor_set_paused (executor, TRUE);

  for (int id = 1; id <= bench.n; id++)
    {
      g_autoptr (TpTask) task = new_task (id);

      tp_task_set_priority (task, bench_priority (id));
      tp_future_unref (tp_executor_submit_task (executor, task, NULL));
    }

  tp_executor_set_paused (executor, FALSE);
  close_executor ();
  bench_stop ();
  bench_verify (0);
}

static TpTaskGroup *group;

static void
start_in_group (gpointer id)
{
  g_autoptr (TpTask) task = new_task (GPOINTER_TO_SIZE (id));

  if (group == NULL)
    group = tp_task_group_new (executor);
  tp_task_set_group (task, group);
  tp_executor_run_async (executor, task, NULL, on_ready, NULL);
}

static void
run_group_async (void)
{
  run_on_main_loop (start_in_group);
  g_clear_object (&group);
}

static gpointer
create_group (void)
{
  return tp_task_group_new (create ());
}

static void
post_in_group (gpointer task_group, gpointer id)
{
  g_autoptr (TpTask) task = tp_task_new (job_work, id, NULL);

  tp_task_set_group (task, task_group);
  tp_future_unref (tp_executor_submit_task (executor, task, NULL));
}

static guint64
finish_group (gpointer task_group)
{
  guint64 n_dropped = close_executor ();

  g_object_unref (task_group);
  while (g_main_context_iteration (NULL, FALSE))
    continue;

  return n_dropped;
}

static void
run_group_walk (void)
{
  static const BenchPool pool = { create_group, post_in_group, finish_group };

  bench_pool = &pool;
  bench_walk ();
}

static void
wait_for_each_child (TpFuture *future, gpointer unused)
{
  for (int id = 1; id <= bench.n; id++)
    consume (tp_executor_submit (executor, future_work, GINT_TO_POINTER (id), NULL, NULL));
  tp_future_return_void (future);
}

/* The ids form a binary tree. */
static void
wait_for_both_children (TpFuture *future, gpointer id)
{
  TpFuture *children[2];
  int n_children = 0;

  for (int child = 2 * GPOINTER_TO_INT (id); child <= bench.n && n_children < 2; child++)
    children[n_children++] =
        tp_executor_submit (executor, wait_for_both_children, GINT_TO_POINTER (child), NULL, NULL);
  for (int i = 0; i < n_children; i++)
    consume (children[i]);

  future_work (future, id);
}

static void
run_parent (TpFutureFunc work)
{
  bench_start ();
  open_executor ();
  consume (tp_executor_submit (executor, work, GINT_TO_POINTER (1), NULL, NULL));
  bench_stop ();
  bench_verify (close_executor ());
}

static void
run_child_waits (void)
{
  run_parent (wait_for_each_child);
}

static void
run_tree_waits (void)
{
  run_parent (wait_for_both_children);
}

/* Keeps n futures, each the only one left of a burst. */
static void
run_kept_futures (void)
{
  g_autoptr (GPtrArray) kept = g_ptr_array_new_full (bench.n, (GDestroyNotify) tp_future_unref);
  g_autofree TpFuture **burst = g_new0 (TpFuture *, bench.batch);
  double before = 0;

  bench_start ();
  open_executor ();
  for (int done = 0; done < bench.n; done++)
    {
      for (int i = 0; i < bench.batch; i++)
        burst[i] = tp_executor_submit (executor, future_work, NULL, NULL, NULL);
      g_ptr_array_add (kept, tp_future_ref (burst[done % bench.batch]));
      for (int i = 0; i < bench.batch; i++)
        consume (burst[i]);

      if (done == 0)
        before = bench_get_resident_bytes ();
    }
  bench_report ("bytes", bench_get_resident_bytes () - before);
  bench_stop ();
  close_executor ();
}

int
main (int argc, char **argv)
{
  static const BenchPool pool = { create, post, finish };
  static const BenchCase cases[] = {
    { "submit", run_submit },
    { "submit-memory", run_submit_memory },
    { "round-trip", run_round_trip },
    { "dispatch", run_dispatch },
    { "run-async", run_async },
    { "priorities", run_priorities },
    { "group-async", run_group_async },
    { "group-walk", run_group_walk },
    { "child-waits", run_child_waits },
    { "tree-waits", run_tree_waits },
    { "kept-futures", run_kept_futures },
    { NULL },
  };

  return bench_main (argc, argv, &pool, cases);
}
