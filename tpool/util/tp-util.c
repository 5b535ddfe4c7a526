/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Numbering threads. */

#include "tpool/util/tp-util-private.h"

gsize
tp_get_thread_number (void)
{
  static atomic_size_t n_threads;
  static _Thread_local gsize number;

  if (G_UNLIKELY (number == 0))
    number = atomic_fetch_add_explicit (&n_threads, 1, memory_order_relaxed) + 1;

  return number;
}
