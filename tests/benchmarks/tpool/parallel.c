/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* tpool's side of the rows that divide one computation among threads. */

#include "cases.h"
#include "recursion.h"

static inline void
fork_join (void (*func) (gpointer data), gpointer a, gpointer b)
{
  tp_executor_parallel_invoke (executor, func, a, func, b);
}

static void
fork_join_root (void (*func) (gpointer data), gpointer data)
{
  func (data);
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
  bench_parallel_loop (loop);
}

static void
sum_cells (gsize begin, gsize end, gpointer value, gpointer unused)
{
  *(guint64 *) value = bench_sum_cells (begin, end);
}

static void
add (gpointer left, gpointer right, gpointer unused)
{
  *(guint64 *) left += *(guint64 *) right;
}

static guint64
reduce (void)
{
  guint64 sum = 0;

  tp_executor_parallel_reduce (executor, 0, bench.n, 0, &sum, sizeof sum, sum_cells, add, NULL,
                               NULL, NULL);

  return sum;
}

static void
run_reduce (void)
{
  bench_sum (reduce);
}

static void
compress_work (TpFuture *future, gpointer id)
{
  g_auto (GValue) value = G_VALUE_INIT;

  g_value_take_boxed (g_value_init (&value, G_TYPE_BYTES),
                      bench_compress_block (GPOINTER_TO_SIZE (id)));
  tp_future_return_value (future, &value);
}

static void
compress (void)
{
  int last_id = 0;
  g_autoptr (TpMap) map =
      tp_executor_map_items (executor, BENCH_WINDOW, compress_work, NULL, next_id, &last_id, NULL);
  TpFuture *future;

  while ((future = tp_map_next (map, -1, NULL, NULL)) != NULL)
    {
      bench_write_block (g_value_get_boxed (tp_future_get_value (future)));
      tp_future_unref (future);
    }
}

static void
run_compress (void)
{
  bench_compression (compress);
}

int
main (int argc, char **argv)
{
  static const BenchCase cases[] = {
    RECURSION_CASES,
    { "parallel-for", run_parallel_for },
    { "reduce", run_reduce },
    { "compress", run_compress },
    { NULL },
  };

  /* The executor lasts for all rounds, as the threads of its peers do. */
  bench_prepare = open_executor;

  return bench_main (argc, argv, NULL, cases);
}
