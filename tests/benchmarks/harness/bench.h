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
  int batch;     /* tasks in a burst, or in the life of a short-lived pool */
  int loops;     /* repeats of a parallel loop */
  int skew;      /* how many times longer the first eighth of its indices take */
  int listen;    /* whether a handler is connected to the pool's notify signal */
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

G_END_DECLS
