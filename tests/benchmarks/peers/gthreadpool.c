/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "bench.h"

static GThreadPool *idle_pool;

static void
call_job (gpointer id, gpointer unused)
{
  bench_job (id);
}

/* A GThreadPool cannot be bounded, so it never pays for the capacity that a row asks for. */
static gpointer
create (void)
{
  return g_thread_pool_new (call_job, NULL, bench.workers, FALSE, NULL);
}

static void
post (gpointer pool, gpointer id)
{
  g_thread_pool_push (pool, id, NULL);
}

static guint64
finish (gpointer pool)
{
  g_thread_pool_free (pool, FALSE, TRUE);

  return 0;
}

static gboolean
on_idle (gpointer id)
{
  bench_completed ();

  return G_SOURCE_REMOVE;
}

static void
job_then_idle (gpointer id)
{
  bench_task (id);
  g_idle_add (on_idle, id);
}

static void
dispatch (gpointer id)
{
  post (idle_pool, id);
}

static void
run_dispatch (void)
{
  bench_job = job_then_idle;
  idle_pool = create ();
  bench_main_loop (dispatch);
  finish (idle_pool);
}

/* The priority is in the low bits of an item, so that comparing is as cheap as it can be. */
#define PRIORITY_BITS 3
#define PRIORITY_OF(item) (GPOINTER_TO_INT (item) & ((1 << PRIORITY_BITS) - 1))

static int
compare_priorities (gconstpointer a, gconstpointer b, gpointer unused)
{
  return PRIORITY_OF (b) - PRIORITY_OF (a);
}

static void
run_item (gpointer item, gpointer unused)
{
  bench_task (GSIZE_TO_POINTER (GPOINTER_TO_SIZE (item) >> PRIORITY_BITS));
}

static void
run_priorities (void)
{
  GThreadPool *pool;

  bench_start ();
  pool = g_thread_pool_new (run_item, NULL, 0, FALSE, NULL);
  g_thread_pool_set_sort_function (pool, compare_priorities, NULL);

  for (int id = 1; id <= bench.n; id++)
    post (pool, GINT_TO_POINTER (id << PRIORITY_BITS | (bench_priority (id) + 2)));

  g_thread_pool_set_max_threads (pool, bench.workers, NULL);
  finish (pool);
  bench_stop ();
  bench_verify (0);
}

/* The whole jobs. Their pool lasts for all rounds. */

static void
post_job (void (*job) (gpointer data), gpointer data)
{
  static GThreadPool *pool;

  if (pool == NULL)
    pool = create ();
  if (bench_job != job)
    bench_job = job;
  post (pool, data);
}

static GMutex lock;
static GCond progressed;
static GBytes *blocks[BENCH_WINDOW];
static int n_unsorted;

static void
compress_job (gpointer id)
{
  GBytes *block = bench_compress_block (GPOINTER_TO_SIZE (id));

  g_mutex_lock (&lock);
  blocks[GPOINTER_TO_SIZE (id) % BENCH_WINDOW] = block;
  g_mutex_unlock (&lock);
  g_cond_signal (&progressed);
}

static void
compress (void)
{
  int n_posted = 0;

  for (int id = 1; id <= bench.n; id++)
    {
      g_autoptr (GBytes) block = NULL;

      while (n_posted < MIN (id - 1 + BENCH_WINDOW, bench.n))
        post_job (compress_job, GINT_TO_POINTER (++n_posted));

      g_mutex_lock (&lock);
      while ((block = g_steal_pointer (&blocks[id % BENCH_WINDOW])) == NULL)
        g_cond_wait (&progressed, &lock);
      g_mutex_unlock (&lock);

      bench_write_block (block);
    }
}

static void
run_compress (void)
{
  bench_compression (compress);
}

static void
sort_serially (const BenchRun *run)
{
  BenchRun left, right;

  if (!bench_run_split (run, &left, &right))
    return;

  sort_serially (&left);
  sort_serially (&right);
  bench_run_merge (run);
}

static void
sort_job (gpointer run)
{
  sort_serially (run);

  g_mutex_lock (&lock);
  n_unsorted--;
  g_mutex_unlock (&lock);
  g_cond_signal (&progressed);
}

/* Its tasks cannot wait for tasks, so each of the two workers gets one half. */
static void
sort (BenchRun *run)
{
  BenchRun left, right;

  if (!bench_run_split (run, &left, &right))
    return;

  n_unsorted = 2;
  post_job (sort_job, &left);
  post_job (sort_job, &right);

  g_mutex_lock (&lock);
  while (n_unsorted > 0)
    g_cond_wait (&progressed, &lock);
  g_mutex_unlock (&lock);

  bench_run_merge (run);
}

static void
run_sort (void)
{
  bench_sort (sort);
}

int
main (int argc, char **argv)
{
  static const BenchPool pool = { create, post, finish };
  static const BenchCase cases[] = {
    { "dispatch", run_dispatch }, { "priorities", run_priorities },
    { "group-walk", bench_walk }, { "compress", run_compress },
    { "sort", run_sort },         { NULL },
  };

  return bench_main (argc, argv, &pool, cases);
}
