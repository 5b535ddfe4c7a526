/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Processor instructions that C11 has no word for. */

#pragma once

#include <glib.h>
#include <stdatomic.h>

#include "tpool/platform/tp-config.h"

/* One step of a busy wait. */
static inline void
tp_cpu_relax (void)
{
#if defined(HAVE_BUILTINS) && (defined(__x86_64__) || defined(__i386__))
  __builtin_ia32_pause ();
#elif defined(HAVE_BUILTINS) && defined(__aarch64__)
  __asm__ __volatile__("isb" ::: "memory");
#else
  atomic_signal_fence (memory_order_seq_cst);
#endif
}

/* Asks for a cache line that is about to be written, and that another core may have. Every atomic
 * operation waits for the stores before it, so without this each such line is a stall. */
static inline void
tp_prefetch_for_write (gconstpointer address)
{
#if defined(HAVE_BUILTINS) && defined(__x86_64__)
  /* The builtin gives this only with -mprfchw, although every 64-bit processor accepts it. */
  __asm__("prefetchw %0" : : "m"(*(const char *) address));
#elif defined(HAVE_BUILTINS)
  __builtin_prefetch (address, 1);
#endif
}

static inline guint
tp_count_bits (guint64 word)
{
#ifdef HAVE_BUILTINS
  return (guint) __builtin_popcountll (word);
#else
  guint count = 0;

  for (; word != 0; word &= word - 1)
    count++;

  return count;
#endif
}

/* The index of the lowest bit that is set. @word must not be 0. */
static inline guint
tp_find_first_bit (guint64 word)
{
#ifdef HAVE_BUILTINS
  return (guint) __builtin_ctzll (word);
#else
  return tp_count_bits (~word & (word - 1));
#endif
}
