/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The input, the serial steps and the checks of the problems that are divided among threads. */

#include "bench.h"

#define INSERTION_SORT_LENGTH 32

/* Sorting */

gboolean
bench_run_split (const BenchRun *run, BenchRun *left, BenchRun *right)
{
  gsize half = run->length / 2;

  if (run->length > INSERTION_SORT_LENGTH)
    {
      *left = (BenchRun){ run->from, run->to, half };
      *right = (BenchRun){ run->from + half, run->to + half, run->length - half };

      return TRUE;
    }

  for (gsize i = 1; i < run->length; i++)
    {
      guint32 key = run->to[i];
      gsize j = i;

      for (; j > 0 && run->to[j - 1] > key; j--)
        run->to[j] = run->to[j - 1];
      run->to[j] = key;
    }

  return FALSE;
}

void
bench_run_merge (const BenchRun *run)
{
  const guint32 *left = run->from, *left_end = left + run->length / 2;
  const guint32 *right = left_end, *right_end = run->from + run->length;

  for (gsize i = 0; i < run->length; i++)
    run->to[i] = right == right_end || (left < left_end && *left <= *right) ? *left++ : *right++;
}

void
bench_sort (void (*sort) (BenchRun *run))
{
  const gsize n = bench.n, total = n * bench.loops;
  g_autofree guint32 *keys = g_new (guint32, total);
  g_autofree guint32 *scratch = g_new (guint32, total);
  guint64 sum = 0;

  for (gsize i = 0; i < total; i++)
    sum += keys[i] = scratch[i] = (guint32) (bench_spin (i + 1, 4) >> 16);

  bench_start ();
  for (gsize start = 0; start < total; start += n)
    sort (&(BenchRun){ keys + start, scratch + start, n });
  bench_stop ();

  for (gsize i = 0; i < total; i++)
    {
      bench_check (i % n == 0 || keys[i - 1] <= keys[i]);
      sum -= keys[i];
    }
  bench_check (sum == 0);
}

/* Sums */

void
bench_sum (guint64 (*sum) (void))
{
  static guint64 expected;

  if (expected == 0)
    for (int i = 0; i < bench.n; i++)
      expected += bench_cell_value (i);

  bench_start ();
  for (int i = 0; i < bench.loops; i++)
    bench_check (sum () == expected);
  bench_stop ();
}

/* Queens */

guint64
bench_board_count (BenchBoard board, guint squares)
{
  guint64 count = board.n_rows_left == 0;

  for (; squares != 0; squares &= squares - 1)
    {
      BenchBoard next = bench_board_place (board, squares & -squares);

      count += bench_board_count (next, bench_board_get_free (next));
    }

  return count;
}

void
bench_queens (guint64 (*count) (BenchBoard board))
{
  static const guint64 known[] = { 1, 1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2680, 14200, 73712 };
  const BenchBoard empty = { .columns = ~0u << bench.n, .n_rows_left = bench.n };

  bench_check (bench.n < (int) G_N_ELEMENTS (known));

  bench_start ();
  for (int i = 0; i < bench.loops; i++)
    bench_check (count (empty) == known[bench.n]);
  bench_stop ();
}
