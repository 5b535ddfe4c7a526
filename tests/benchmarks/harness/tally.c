/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Each thread counts the tasks that it ran, and sums their ids, on a cache line of its own. A
 * shared counter would cost more than a fast pool spends on an empty task. */

#include "bench.h"

#include <stdatomic.h>

#define CACHE_LINE_PAIR 128
#define POLL_INTERVAL_US 100

typedef struct Tally
{
  _Atomic guint64 count; /* its release store publishes the sum */
  guint64 id_sum;
  guint64 result; /* keeps the work from being optimised away */
  struct Tally *next;
} Tally;

static Tally *_Atomic tallies;
static _Thread_local Tally *own_tally;

G_GNUC_NO_INLINE static Tally *
add_tally (void)
{
  Tally *tally = g_aligned_alloc0 (1, CACHE_LINE_PAIR, CACHE_LINE_PAIR);

  tally->next = tallies;
  while (!atomic_compare_exchange_weak (&tallies, &tally->next, tally))
    continue;

  return own_tally = tally;
}

void
bench_task (gpointer id)
{
  Tally *tally = own_tally != NULL ? own_tally : add_tally ();
  guint64 count = atomic_load_explicit (&tally->count, memory_order_relaxed);

  tally->result = bench_spin (GPOINTER_TO_SIZE (id), bench.spin);
  tally->id_sum += GPOINTER_TO_SIZE (id);
  atomic_store_explicit (&tally->count, count + 1, memory_order_release);
}

void
bench_tally_reset (void)
{
  for (Tally *tally = tallies; tally != NULL; tally = tally->next)
    {
      tally->count = 0;
      tally->id_sum = 0;
    }
}

static guint64
count_tasks (void)
{
  guint64 count = 0;

  for (Tally *tally = tallies; tally != NULL; tally = tally->next)
    count += tally->count;

  return count;
}

void
bench_tally_wait (int n_tasks)
{
  while (count_tasks () < (guint64) n_tasks)
    g_usleep (POLL_INTERVAL_US);
}

void
bench_verify (guint64 n_dropped)
{
  guint64 n = bench.n;
  guint64 id_sum = 0;

  bench_check (count_tasks () + n_dropped == n);

  for (Tally *tally = tallies; tally != NULL; tally = tally->next)
    id_sum += tally->id_sum;

  bench_check (n_dropped > 0 || id_sum == n * (n + 1) / 2);
  bench_report ("dropped", (double) n_dropped);
}
