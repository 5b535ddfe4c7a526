/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The memory behind tp_block_alloc().
 *
 * It is mapped in chunks, each for one size of block. A chunk is cut into rows: a row is 4 kB of
 * small blocks, or one large block. Every free block is reused, whatever its neighbours do.
 *
 * A row whose blocks are all free is *spare*. Up to 2 MB of spare rows are always kept. The
 * rest go back to the system, but not until shortly after a burst has peaked: bursts come in
 * series, and faulting pages in again would cost as much as all else in a submission.
 */

#pragma once

#include <glib.h>

#define TP_HEAP_SMALL_ROW 4096
#define TP_HEAP_SMALL_STEP 16
#define TP_HEAP_MIN_SMALL (TP_HEAP_SMALL_ROW / 64)
#define TP_HEAP_MAX_SMALL 1024
#define TP_HEAP_LARGE_STEP 256
#define TP_HEAP_MAX_LARGE 32768

/* Some of the blocks of one row. */
typedef struct
{
  char *start;
  guint64 blocks; /* bit N stands for the row's Nth block */
} TpRow;

static inline gsize
tp_heap_round_size (gsize size)
{
  gsize step = size <= TP_HEAP_MAX_SMALL ? TP_HEAP_SMALL_STEP : TP_HEAP_LARGE_STEP;

  return (MAX (size, TP_HEAP_MIN_SMALL) + step - 1) & ~(step - 1);
}

TpRow tp_heap_take (gsize block_size);
void tp_heap_put (TpRow row);

gint64 tp_heap_trim (void);
void tp_heap_trim_before_exit (void);
