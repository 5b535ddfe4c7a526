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

static void
fill_cells (gsize begin, gsize end, gpointer data)
{
  guint64 *cells = data;

  for (gsize i = begin; i < end; i++)
    cells[i] += bench_cell_value (i);
}

static void
loop (guint64 *cells)
{
  tp_executor_parallel_for (executor, 0, bench.n, 0, fill_cells, cells, NULL, NULL);
}

static void
run_parallel_for (void)
{
  open_executor ();
  bench_parallel_loop (loop);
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
    { "parallel-for", run_parallel_for },
    { NULL },
  };

  return bench_main (argc, argv, &pool, cases);
}
