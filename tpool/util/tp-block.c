/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/util/tp-block-private.h"

#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "tpool/util/tp-util-private.h"

/* Less than this is not worth giving back. */
#define BURST_SIZE ((gsize) 16 * 1024 * 1024)

/* Bursts come in series, and faulting pages in again costs more than all else in a submission. */
#define QUIET_TIME G_TIME_SPAN_SECOND

/* In bytes. These are only estimates to each other. */
static atomic_size_t n_in_use;
static atomic_size_t n_at_peak; /* since memory was last given back */
static atomic_bool is_trimming;

/* On a thread of its own, as the caller may be a UI thread or hold a lock. */
static gpointer
trim_main (gpointer data)
{
  do
    {
      tp_relaxed_store (&n_at_peak, tp_relaxed_load (&n_in_use));
      g_usleep (QUIET_TIME);
    }
  while (tp_relaxed_load (&n_at_peak) >= tp_relaxed_load (&n_in_use) + BURST_SIZE);

  tp_relaxed_store (&is_trimming, FALSE);
#ifdef __GLIBC__
  malloc_trim (0);
#endif

  return NULL;
}

gpointer
tp_block_alloc (gsize size)
{
  gsize in_use = atomic_fetch_add_explicit (&n_in_use, size, memory_order_relaxed) + size;

  if (in_use > tp_relaxed_load (&n_at_peak))
    tp_relaxed_store (&n_at_peak, in_use);

  return g_malloc (size);
}

void
tp_block_free (gpointer block, gsize size)
{
  gsize in_use = atomic_fetch_sub_explicit (&n_in_use, size, memory_order_relaxed) - size;
  g_autoptr (GThread) thread = NULL;

  g_free (block);

  if (tp_relaxed_load (&n_at_peak) < in_use + BURST_SIZE || tp_relaxed_load (&is_trimming) ||
      atomic_exchange (&is_trimming, TRUE))
    return;

  /* Without a thread, this is left to the next burst. */
  thread = g_thread_try_new ("tp-trim", trim_main, NULL, NULL);
  if (thread == NULL)
    {
      tp_relaxed_store (&n_at_peak, in_use);
      tp_relaxed_store (&is_trimming, FALSE);
    }
}
