/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* GIO sizes the pool behind GTask itself, so the number of workers does not apply. */

#include "gtask-work.h"

static void
start_async (gpointer id)
{
  g_autoptr (GTask) task = new_gtask (id, on_gtask_ready);

  g_task_run_in_thread (task, gtask_work);
}

static void
run_async (void)
{
  bench_main_loop (start_async);
}

static void
run_round_trip (void)
{
  bench_start ();

  for (int id = 1; id <= bench.n; id++)
    {
      g_autoptr (GTask) task = new_gtask (GINT_TO_POINTER (id), NULL);

      g_task_run_in_thread_sync (task, gtask_work);
      bench_check (g_task_propagate_int (task, NULL) > 0);
    }

  bench_stop ();
  bench_verify (0);
}

int
main (int argc, char **argv)
{
  static const BenchCase cases[] = {
    { "dispatch", run_async },
    { "run-async", run_async },
    { "group-async", run_async },
    { "round-trip", run_round_trip },
    { NULL },
  };

  return bench_main (argc, argv, NULL, cases);
}
