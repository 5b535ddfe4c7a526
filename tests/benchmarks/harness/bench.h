/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the benchmark programs share. There is one program for each pool, so that its memory and
 * threads are its own. It is started as `PROGRAM CASE --OPTION=VALUE...`, and answers each line
 * on standard input with one measurement, as a line of JSON. */

#pragma once

#include <glib.h>

G_BEGIN_DECLS

typedef struct
{
  int n;         /* tasks, or the indices of a parallel loop; tasks have the ids 1 to n */
  int workers;   /* threads in the pool */
  int producers; /* threads that submit */
  int spin;      /* the length of a task, in steps of bench_spin() */
  int capacity;  /* of the queue, or -1 */
  char *policy;  /* for a full queue: a nick of TpRejectionPolicy */
  int pause;     /* in microseconds: between tasks, or of an idle pool */
  int batch;     /* tasks in a burst or in the life of a short-lived pool; bytes in a block */
  int loops;     /* repeats of a parallel loop, or of a recursion */
  int skew;      /* how many times longer the first eighth of its indices take */
  int listen;    /* whether a handler is connected to the pool's notify signal */
  int cold;      /* whether requests must be allocated inside the timed part */
  char *folder;  /* the tree to walk */
} BenchOptions;

typedef struct
{
  const char *name;
  void (*run) (void);
} BenchCase;

/* A pool that runs plain functions. */
typedef struct
{
  gpointer (*create) (void);
  /* Has the pool call bench_job (id). */
  void (*post) (gpointer pool, gpointer id);
  /* Waits for all tasks, frees the pool, and tells how many tasks its policy dropped. */
  guint64 (*finish) (gpointer pool);
  /* Only for a pool whose own way to wait lets the caller help. */
  void (*help) (gpointer pool);
} BenchPool;

extern BenchOptions bench;
extern const BenchPool *bench_pool;

/* If it is set, this is called once, after the options are read. */
extern void (*bench_prepare) (void);

/* A program with a @pool has bench_pool_cases besides its own @cases. Either may be NULL; a list
 * of cases ends with an empty entry. */
int bench_main (int argc, char **argv, const BenchPool *pool, const BenchCase *cases);

/* Measuring: bench.c */

void bench_start (void);
void bench_stop (void);
void bench_report (const char *metric, double value);

/* Ends the program unless the check holds, in every kind of build. */
#define bench_check(condition) ((condition) ? (void) 0 : bench_fail (G_STRLOC ": " #condition))
G_NORETURN void bench_fail (const char *what);

/* The work, and the proof that it was done: tally.c */

/* Each step needs the one before, so that no compiler, Java's included, can shorten it. */
static inline guint64
bench_spin (guint64 x, int steps)
{
  for (int i = 0; i < steps; i++)
    {
      x ^= x << 13;
      x ^= x >> 7;
      x ^= x << 17;
    }

  return x;
}

void bench_task (gpointer id);
void bench_tally_reset (void);
void bench_tally_wait (int n_tasks);
void bench_verify (guint64 n_dropped);

/* Five levels, from -2 to 2, in an order that looks random. */
static inline int
bench_priority (gsize id)
{
  return (int) (bench_spin (id, 2) % 5) - 2;
}

/* Cases for any BenchPool: pool-cases.c */

extern const BenchCase bench_pool_cases[];
extern void (*bench_job) (gpointer id);

void bench_memory (void);
double bench_get_resident_bytes (void);

/* Completions on the main loop: main-loop.c */

/* Calls @submit for each id, and runs the loop until each has had its bench_completed(). */
void bench_main_loop (void (*submit) (gpointer id));
void bench_completed (void);

/* Parallel loops: parallel-loop.c */

static inline guint64
bench_cell_value (gsize i)
{
  return bench_spin (i + 1, i < (gsize) bench.n / 8 ? bench.spin * bench.skew : bench.spin);
}

/* @loop must add bench_cell_value (i) to each of the n cells. */
void bench_parallel_loop (void (*loop) (guint64 *cells));

/* Problems to divide: problems.c */

static inline guint64
bench_sum_cells (gsize begin, gsize end)
{
  guint64 sum = 0;

  for (gsize i = begin; i < end; i++)
    sum += bench_cell_value (i);

  return sum;
}

/* @sum must return bench_sum_cells (0, n). */
void bench_sum (guint64 (*sum) (void));

/* Keys to be sorted into @to. At the start, @from holds the same ones. */
typedef struct
{
  guint32 *to;
  guint32 *from;
  gsize length;
} BenchRun;

/* Sorts a short run, or returns TRUE and its halves, which must be sorted before the merge. */
gboolean bench_run_split (const BenchRun *run, BenchRun *left, BenchRun *right);
void bench_run_merge (const BenchRun *run);
void bench_sort (void (*sort) (BenchRun *run));

#define BENCH_SERIAL_ROWS 6

/* The squares of the next row that the queens so far attack, as bits. */
typedef struct
{
  guint columns, rising, falling;
  int n_rows_left;
} BenchBoard;

static inline guint
bench_board_get_free (BenchBoard board)
{
  return ~(board.columns | board.rising | board.falling);
}

static inline BenchBoard
bench_board_place (BenchBoard board, guint square)
{
  BenchBoard next = { board.columns | square, (board.rising | square) << 1,
                      (board.falling | square) >> 1, board.n_rows_left - 1 };

  return next;
}

/* Counts the solutions that have their next queen on one of @squares. */
guint64 bench_board_count (BenchBoard board, guint squares);
void bench_queens (guint64 (*count) (BenchBoard board));

/* Whole jobs: walk.c and compression.c */

void bench_walk (void);

/* The most blocks that may be compressed ahead of the one that is written. */
#define BENCH_WINDOW 16

GBytes *bench_compress_block (gsize id);
void bench_write_block (GBytes *block);
void bench_compress_serially (void);

/* @pipeline must write the blocks 1 to n in order. */
void bench_compression (void (*pipeline) (void));

G_END_DECLS
