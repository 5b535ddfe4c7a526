/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* No pool: each job as it would be written for one thread. */

#include "recursion.h"

static gpointer
create (void)
{
  return NULL;
}

static void
post (gpointer pool, gpointer id)
{
  bench_job (id);
}

static guint64
finish (gpointer pool)
{
  return 0;
}

static inline void
fork_join (void (*func) (gpointer data), gpointer a, gpointer b)
{
  func (a);
  func (b);
}

static void
fork_join_root (void (*func) (gpointer data), gpointer data)
{
  func (data);
}

static guint64
sum (void)
{
  return bench_sum_cells (0, bench.n);
}

static void
run_reduce (void)
{
  bench_sum (sum);
}

static void
run_compress (void)
{
  bench_compression (bench_compress_serially);
}

int
main (int argc, char **argv)
{
  static const BenchPool pool = { create, post, finish };
  static const BenchCase cases[] = {
    RECURSION_CASES,
    { "reduce", run_reduce },
    { "compress", run_compress },
    { "group-walk", bench_walk },
    { NULL },
  };

  return bench_main (argc, argv, &pool, cases);
}
