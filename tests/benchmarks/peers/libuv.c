/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "bench.h"

#include <uv.h>

static int n_completed;

static void
work (uv_work_t *request)
{
  bench_task (request->data);
}

static void
after_work (uv_work_t *request, int status)
{
  n_completed += status == 0;
}

static void
run_dispatch (void)
{
  g_autofree char *size = g_strdup_printf ("%d", bench.workers);
  /* libuv leaves the requests to its caller, and gets them here for free. */
  g_autofree uv_work_t *requests = g_new (uv_work_t, bench.n);
  uv_loop_t *loop = uv_default_loop ();

  g_setenv ("UV_THREADPOOL_SIZE", size, TRUE);
  n_completed = 0;
  for (int id = 1; id <= bench.n; id++)
    requests[id - 1].data = GINT_TO_POINTER (id);

  bench_start ();
  for (int id = 1; id <= bench.n; id++)
    uv_queue_work (loop, &requests[id - 1], work, after_work);
  uv_run (loop, UV_RUN_DEFAULT);
  bench_stop ();

  bench_check (n_completed == bench.n);
  bench_verify (0);
}

int
main (int argc, char **argv)
{
  static const BenchCase cases[] = { { "dispatch", run_dispatch }, { NULL } };

  return bench_main (argc, argv, NULL, cases);
}
