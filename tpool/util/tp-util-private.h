/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Small things that every layer uses. */

#pragma once

#include <glib.h>
#include <stdatomic.h>

#include "tpool/platform/tp-cpu-private.h"

#define TP_CONTAINER_OF(pointer, Type, member)                                                     \
  ((Type *) (gpointer) ((char *) (pointer) -G_STRUCT_OFFSET (Type, member)))

/* Keeps the fields before it and the fields after it out of each other's cache line. */
#define TP_CACHE_GAP char G_PASTE (gap_, __LINE__)[64]

/* For values that order nothing else: settings, counters and hints. */
#define tp_relaxed_load(atomic) atomic_load_explicit ((atomic), memory_order_relaxed)
#define tp_relaxed_store(atomic, value)                                                            \
  atomic_store_explicit ((atomic), (value), memory_order_relaxed)

/* Reference counts. Unlike gatomicrefcount these are inline, and visible to ThreadSanitizer. */
static inline void
tp_ref (atomic_int *ref_count)
{
  atomic_fetch_add_explicit (ref_count, 1, memory_order_relaxed);
}

/* Takes a reference unless the last one is gone. */
static inline gboolean
tp_try_ref (atomic_int *ref_count)
{
  int count = tp_relaxed_load (ref_count);

  while (count > 0)
    if (atomic_compare_exchange_weak (ref_count, &count, count + 1))
      return TRUE;

  return FALSE;
}

/* Returns whether that was the last. Each release pairs with the acquire of the last one. */
static inline gboolean
tp_unref (atomic_int *ref_count)
{
  return atomic_fetch_sub_explicit (ref_count, 1, memory_order_acq_rel) == 1;
}

/* Marks a window in which another thread can interfere. The stress test builds the library with
 * TP_ENABLE_RACE_POINTS, and defines tp_race_point() to widen these windows at random. */
#ifdef TP_ENABLE_RACE_POINTS
void tp_race_point (void);
#else
#define tp_race_point() ((void) 0)
#endif

/* Tells threads apart, and is never 0. Unlike a GThread's address, it is not used again. */
gsize tp_get_thread_number (void);
