/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "bench.h"

#include <string.h>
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
  if (bench.cold)
    g_free (request);
}

static void
run_dispatch (void)
{
  g_autofree char *size = g_strdup_printf ("%d", bench.workers);
  /* libuv leaves the requests to its caller, and in a warm row gets them for free. */
  g_autofree uv_work_t *requests = bench.cold ? NULL : g_new (uv_work_t, bench.n);
  uv_loop_t *loop = uv_default_loop ();

  g_setenv ("UV_THREADPOOL_SIZE", size, TRUE);
  n_completed = 0;
  if (requests != NULL)
    memset (requests, 1, bench.n * sizeof *requests); /* maps the pages in */

  bench_start ();
  for (int id = 1; id <= bench.n; id++)
    {
      uv_work_t *request = requests != NULL ? &requests[id - 1] : g_new (uv_work_t, 1);

      request->data = GINT_TO_POINTER (id);
      uv_queue_work (loop, request, work, after_work);
    }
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
