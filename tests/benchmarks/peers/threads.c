/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The limit that the cores set: plain threads that share the tasks out with one counter. */

#include "bench.h"

static int n_taken;

static gpointer
run_tasks (gpointer unused)
{
  int id;

  while ((id = g_atomic_int_add (&n_taken, 1) + 1) <= bench.n)
    bench_task (GINT_TO_POINTER (id));

  return NULL;
}

static void
run_execute (void)
{
  guint n_threads = MIN ((guint) bench.workers, g_get_num_processors ());
  g_autoptr (GPtrArray) threads = g_ptr_array_new ();

  n_taken = 0;
  bench_start ();
  while (threads->len < n_threads)
    g_ptr_array_add (threads, g_thread_new ("plain", run_tasks, NULL));
  for (guint i = 0; i < threads->len; i++)
    g_thread_join (threads->pdata[i]);
  bench_stop ();
  bench_verify (0);
}

int
main (int argc, char **argv)
{
  static const BenchCase cases[] = { { "execute", run_execute }, { NULL } };

  return bench_main (argc, argv, NULL, cases);
}
