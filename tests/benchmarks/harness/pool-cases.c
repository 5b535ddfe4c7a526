/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The timed cases run from the making of the pool until it has finished and is freed. */

#include "bench.h"

#include <sys/resource.h>
#include <unistd.h>

#define SETTLE_US (100 * G_TIME_SPAN_MILLISECOND)
#define AFTERMATH_US (2500 * G_TIME_SPAN_MILLISECOND)

void (*bench_job) (gpointer id);

static gpointer pool;

static GMutex lock;
static GCond burst_ended;
static int burst_left;

static void
open_pool (void (*job) (gpointer id))
{
  bench_job = job;
  pool = bench_pool->create ();
}

static void
close_pool_and_stop (void)
{
  guint64 n_dropped = bench_pool->finish (pool);

  bench_stop ();
  bench_verify (n_dropped);
}

static void
post_range (gsize first, gsize count)
{
  for (gsize id = first; id < first + count; id++)
    bench_pool->post (pool, GSIZE_TO_POINTER (id));
}

static gpointer
produce (gpointer first)
{
  for (gsize id = GPOINTER_TO_SIZE (first); id <= (gsize) bench.n; id += bench.producers)
    {
      bench_pool->post (pool, GSIZE_TO_POINTER (id));
      if (bench.pause > 0)
        g_usleep (bench.pause);
    }

  return NULL;
}

static void
run_execute (void)
{
  g_autoptr (GPtrArray) others = g_ptr_array_new ();

  bench_start ();
  open_pool (bench_task);

  for (int first = 2; first <= bench.producers; first++)
    g_ptr_array_add (others, g_thread_new ("producer", produce, GINT_TO_POINTER (first)));
  produce (GINT_TO_POINTER (1));
  for (guint i = 0; i < others->len; i++)
    g_thread_join (others->pdata[i]);

  close_pool_and_stop ();
}

/* The ids form a binary tree. */
static void
branching_job (gpointer id)
{
  gsize child = 2 * GPOINTER_TO_SIZE (id);

  if (child <= (gsize) bench.n)
    post_range (child, child < (gsize) bench.n ? 2 : 1);

  bench_task (id);
}

static void
run_nested (void)
{
  bench_start ();
  open_pool (branching_job);
  post_range (1, 1);

  if (bench_pool->help != NULL)
    bench_pool->help (pool);
  else
    bench_tally_wait (bench.n);

  close_pool_and_stop ();
}

static void
burst_job (gpointer id)
{
  bench_task (id);

  if (g_atomic_int_dec_and_test (&burst_left))
    {
      /* Signalling after the unlock spares the waiter a second sleep, on the lock. */
      g_mutex_lock (&lock);
      g_mutex_unlock (&lock);
      g_cond_signal (&burst_ended);
    }
}

static void
run_bursts (void)
{
  bench_start ();
  open_pool (burst_job);

  for (int done = 0; done < bench.n; done += bench.batch)
    {
      int count = MIN (bench.batch, bench.n - done);

      g_atomic_int_set (&burst_left, count);
      post_range (done + 1, count);
      if (bench_pool->help != NULL)
        bench_pool->help (pool);

      g_mutex_lock (&lock);
      while (g_atomic_int_get (&burst_left) > 0)
        g_cond_wait (&burst_ended, &lock);
      g_mutex_unlock (&lock);
    }

  close_pool_and_stop ();
}

static void
run_short_lived (void)
{
  bench_start ();

  for (int done = 0; done < bench.n; done += bench.batch)
    {
      open_pool (bench_task);
      post_range (done + 1, MIN (bench.batch, bench.n - done));
      bench_pool->finish (pool);
    }

  bench_stop ();
  bench_verify (0);
}

static long
count_switches_of_other_threads (void)
{
  struct rusage all, own;

  getrusage (RUSAGE_SELF, &all);
  getrusage (RUSAGE_THREAD, &own);

  /* Only voluntary ones: this thread could be pre-empted between the two calls. */
  return all.ru_nvcsw - own.ru_nvcsw;
}

static void
run_idle (void)
{
  long before;

  open_pool (bench_task);
  post_range (1, bench.n);
  bench_tally_wait (bench.n);
  g_usleep (SETTLE_US);

  bench_start ();
  before = count_switches_of_other_threads ();
  g_usleep (bench.pause);
  bench_report ("wakeups", (double) (count_switches_of_other_threads () - before));
  bench_stop ();

  bench_verify (bench_pool->finish (pool));
}

double
bench_get_resident_bytes (void)
{
  g_autofree char *statm = NULL;
  g_auto (GStrv) pages = NULL;

  bench_check (g_file_get_contents ("/proc/self/statm", &statm, NULL, NULL));
  pages = g_strsplit (statm, " ", 0);

  return g_ascii_strtod (pages[1], NULL) * (double) sysconf (_SC_PAGESIZE);
}

static void
gated_job (gpointer id)
{
  g_mutex_lock (&lock);
  g_mutex_unlock (&lock);
  bench_task (id);
}

/* It needs a new process each time, since malloc would reuse what an earlier run left behind. */
void
bench_memory (void)
{
  double before, growth;

  bench_start ();
  open_pool (gated_job);

  /* The first tasks start the workers, whose stacks are not the queue's memory. */
  g_mutex_lock (&lock);
  post_range (1, bench.workers);
  g_usleep (SETTLE_US);
  before = bench_get_resident_bytes ();
  post_range (bench.workers + 1, bench.n - bench.workers);
  growth = MAX (bench_get_resident_bytes () - before, 1);
  g_mutex_unlock (&lock);

  bench_tally_wait (bench.n);
  g_usleep (AFTERMATH_US);
  bench_report ("bytes", growth);
  bench_report ("kept", MAX (bench_get_resident_bytes () - before, 0) / growth);

  close_pool_and_stop ();
}

const BenchCase bench_pool_cases[] = {
  { "execute", run_execute }, { "nested", run_nested },
  { "bursts", run_bursts },   { "short-lived", run_short_lived },
  { "idle", run_idle },       { "memory", bench_memory },
  { "walk", bench_walk },     { NULL },
};
