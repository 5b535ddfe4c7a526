/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The fork-join cases. They are in a header, in the common part of C and C++, so that each
 * program's compiler can inline its way to fork. The program defines these two functions. */

#pragma once

#include "bench.h"

/* Calls func (a) and func (b), perhaps at the same time. */
static inline void fork_join (void (*func) (gpointer data), gpointer a, gpointer b);

/* Calls func (data), where it may use fork_join(). */
static void fork_join_root (void (*func) (gpointer data), gpointer data);

/* Fibonacci's nth number, with no cut-off: nothing but forks. */

typedef struct
{
  int n;
  guint64 result;
} Fib;

static void
fib (gpointer data)
{
  Fib *call = (Fib *) data;
  Fib a = { call->n - 1, 0 }, b = { call->n - 2, 0 };

  if (call->n < 2)
    {
      call->result = call->n;
      return;
    }

  fork_join (fib, &a, &b);
  call->result = a.result + b.result;
}

static void
run_fib (void)
{
  guint64 expected = 0, next = 1;

  for (int i = 0; i < bench.n; i++)
    {
      next += expected;
      expected = next - expected;
    }

  bench_start ();
  for (int i = 0; i < bench.loops; i++)
    {
      Fib call = { bench.n, 0 };

      fork_join_root (fib, &call);
      bench_check (call.result == expected);
    }
  bench_stop ();
  bench_report ("forks", (double) (next - 1) * bench.loops);
}

/* A merge sort that forks all the way down to its insertion sort. */

static void
sort_run (gpointer data)
{
  const BenchRun *run = (const BenchRun *) data;
  BenchRun left, right;

  if (!bench_run_split (run, &left, &right))
    return;

  fork_join (sort_run, &left, &right);
  bench_run_merge (run);
}

static void
sort_all (BenchRun *run)
{
  fork_join_root (sort_run, run);
}

static void
run_sort (void)
{
  bench_sort (sort_all);
}

/* A sum over n leaves, in a tree whose nodes give an eighth to one side, chosen at random. */

typedef struct
{
  gsize begin, end;
  guint64 sum;
} Subtree;

static void
sum_subtree (gpointer data)
{
  Subtree *tree = (Subtree *) data;
  gsize eighth = (tree->end - tree->begin + 7) / 8;
  gsize cut =
      bench_spin (tree->begin + tree->end, 2) & 1 ? tree->begin + eighth : tree->end - eighth;
  Subtree left = { tree->begin, cut, 0 }, right = { cut, tree->end, 0 };

  if (tree->end - tree->begin == 1)
    {
      tree->sum = bench_cell_value (tree->begin);
      return;
    }

  fork_join (sum_subtree, &left, &right);
  tree->sum = left.sum + right.sum;
}

static guint64
sum_tree (void)
{
  Subtree tree = { 0, (gsize) bench.n, 0 };

  fork_join_root (sum_subtree, &tree);

  return tree.sum;
}

static void
run_tree (void)
{
  bench_sum (sum_tree);
}

/* The ways to place n queens. Each choice of a square is a fork, except in the last rows. */

typedef struct
{
  BenchBoard board;
  guint squares; /* those of the next row that this call is to try */
  guint64 count;
} Queens;

static void
try_squares (gpointer data)
{
  Queens *call = (Queens *) data;
  guint first = call->squares & -call->squares;
  Queens here, elsewhere;

  if (call->squares == 0 || call->board.n_rows_left <= BENCH_SERIAL_ROWS)
    {
      call->count = bench_board_count (call->board, call->squares);
      return;
    }

  here.board = bench_board_place (call->board, first);
  here.squares = bench_board_get_free (here.board);
  elsewhere.board = call->board;
  elsewhere.squares = call->squares - first;
  fork_join (try_squares, &here, &elsewhere);
  call->count = here.count + elsewhere.count;
}

static guint64
count_queens (BenchBoard board)
{
  Queens call = { board, bench_board_get_free (board), 0 };

  fork_join_root (try_squares, &call);

  return call.count;
}

static void
run_queens (void)
{
  bench_queens (count_queens);
}

/* clang-format off */
#define RECURSION_CASES \
  { "fib", run_fib }, { "sort", run_sort }, { "tree", run_tree }, { "queens", run_queens }
/* clang-format on */
