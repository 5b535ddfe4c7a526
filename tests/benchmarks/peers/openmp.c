/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "bench.h"

static void
even_loop (guint64 *cells)
{
#pragma omp parallel for num_threads(bench.workers) schedule(static)
  for (int i = 0; i < bench.n; i++)
    cells[i] += bench_cell_value (i);
}

static void
skewed_loop (guint64 *cells)
{
#pragma omp parallel for num_threads(bench.workers) schedule(dynamic, bench.n / 64 + 1)
  for (int i = 0; i < bench.n; i++)
    cells[i] += bench_cell_value (i);
}

/* OpenMP is told which schedule suits the work; the others have to find out. */
static void
run_parallel_for (void)
{
  bench_parallel_loop (bench.skew > 1 ? skewed_loop : even_loop);
}

int
main (int argc, char **argv)
{
  static const BenchCase cases[] = { { "parallel-for", run_parallel_for }, { NULL } };

  return bench_main (argc, argv, NULL, cases);
}
