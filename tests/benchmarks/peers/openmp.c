/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "recursion.h"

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

static inline void
fork_join (void (*func) (gpointer data), gpointer a, gpointer b)
{
#pragma omp task
  func (b);
  func (a);
#pragma omp taskwait
}

static void
fork_join_root (void (*func) (gpointer data), gpointer data)
{
#pragma omp parallel num_threads(bench.workers)
#pragma omp single
  func (data);
}

static guint64
reduce (void)
{
  guint64 sum = 0;

#pragma omp parallel for num_threads(bench.workers) schedule(static) reduction(+ : sum)
  for (int i = 0; i < bench.n; i++)
    sum += bench_cell_value (i);

  return sum;
}

static void
run_reduce (void)
{
  bench_sum (reduce);
}

int
main (int argc, char **argv)
{
  static const BenchCase cases[] = {
    RECURSION_CASES,
    { "parallel-for", run_parallel_for },
    { "reduce", run_reduce },
    { NULL },
  };

  return bench_main (argc, argv, NULL, cases);
}
