/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Mapping chunks, handing out their rows, and giving spare rows back to the system. */

#include "tpool/util/tp-heap-private.h"

#include <string.h>

#include "tpool/platform/tp-platform-private.h"
#include "tpool/util/tp-util-private.h"

#define CHUNK_SIZE ((gsize) 2 * 1024 * 1024)
#define HEADER_SIZE ((gsize) 2 * TP_HEAP_SMALL_ROW)
#define MAX_ROWS (CHUNK_SIZE / TP_HEAP_SMALL_ROW)

/* So many bytes of spare rows are always kept, and using more than this is a burst. */
#define RESERVE CHUNK_SIZE

/* How long after the peak of a burst all of its memory is kept. */
#define KEEP_TIME (500 * G_TIME_SPAN_MILLISECOND)

#define N_SMALL_SIZES (TP_HEAP_MAX_SMALL / TP_HEAP_SMALL_STEP + 1)
#define N_SIZES (N_SMALL_SIZES + TP_HEAP_MAX_LARGE / TP_HEAP_LARGE_STEP + 1)

/* The chunks of one size of block. */
typedef struct
{
  GQueue open; /* those that have a free block */
  guint n_chunks;
} SizeClass;

/* The start of a chunk. Chunks are aligned to their size, so a block's address leads here. */
typedef struct
{
  /* These never change. */
  SizeClass *size_class;
  guint fork_stamp;
  guint n_rows;
  gsize row_size;
  guint64 all_blocks; /* the bits of a whole row */

  /* Guarded by the heap's lock. */
  GList open_link;   /* in size_class->open while n_open_rows > 0 */
  GList spare_link;  /* in heap.with_spare while n_spare_rows > 0 */
  guint n_open_rows; /* with a free block */
  guint n_used_rows; /* with a block that is not free */
  guint n_spare_rows;
  guint first_open_row; /* no row before it has a free block */
  guint64 free_blocks[MAX_ROWS];
  guint8 is_spare[MAX_ROWS]; /* an unused row that is not spare takes no memory */
} Chunk;

G_STATIC_ASSERT (sizeof (Chunk) <= HEADER_SIZE);

/* No other lock is ever taken under this one. */
static struct
{
  GMutex lock;
  SizeClass size_classes[N_SIZES];
  GQueue with_spare;
  gsize used_size;
  gsize spare_size;

  /* The lock does not guard these. They decide only when memory goes back. */
  _Atomic gint64 keep_until; /* or 0 */
  atomic_bool has_exiting_thread;
} heap;

/* Another thread may have been changing the heap, so the child starts a new one. Inherited blocks
 * stay valid, and are never reused. */
static void
forget_parent (void)
{
  memset (&heap, 0, sizeof heap);
}

static SizeClass *
get_size_class (gsize block_size)
{
  if (block_size <= TP_HEAP_MAX_SMALL)
    return &heap.size_classes[block_size / TP_HEAP_SMALL_STEP];

  return &heap.size_classes[N_SMALL_SIZES + block_size / TP_HEAP_LARGE_STEP];
}

static char *
get_row_start (Chunk *chunk, guint index)
{
  return (char *) chunk + HEADER_SIZE + index * chunk->row_size;
}

static gboolean
is_unused (Chunk *chunk, guint index)
{
  return chunk->free_blocks[index] == chunk->all_blocks;
}

/* Needs the lock. */
static void
set_spare (Chunk *chunk, guint index, gboolean is_spare)
{
  if (chunk->is_spare[index] == is_spare)
    return;

  chunk->is_spare[index] = (guint8) is_spare;
  if (is_spare)
    {
      heap.spare_size += chunk->row_size;
      if (chunk->n_spare_rows++ == 0)
        g_queue_push_tail_link (&heap.with_spare, &chunk->spare_link);
    }
  else
    {
      heap.spare_size -= chunk->row_size;
      if (--chunk->n_spare_rows == 0)
        g_queue_unlink (&heap.with_spare, &chunk->spare_link);
    }
}

/* Growing */

static Chunk *
chunk_new (gsize block_size, gboolean prefault)
{
  Chunk *chunk = tp_pages_map (CHUNK_SIZE, prefault);

  chunk->size_class = get_size_class (block_size);
  chunk->fork_stamp = tp_fork_stamp ();
  chunk->row_size = block_size <= TP_HEAP_MAX_SMALL ? TP_HEAP_SMALL_ROW : block_size;
  chunk->n_rows = (guint) MIN ((CHUNK_SIZE - HEADER_SIZE) / chunk->row_size, MAX_ROWS);
  chunk->all_blocks = G_MAXUINT64 >> (64 - chunk->row_size / block_size);
  chunk->open_link.data = chunk;
  chunk->spare_link.data = chunk;
  chunk->n_open_rows = chunk->n_rows;
  for (guint i = 0; i < chunk->n_rows; i++)
    chunk->free_blocks[i] = chunk->all_blocks;

  return chunk;
}

/* Needs the lock, and drops it meanwhile. A program that never fills a chunk pays only for the
 * pages that it touches. */
static void
add_chunk (SizeClass *size_class, gsize block_size)
{
  gboolean prefault = size_class->n_chunks++ > 0;
  Chunk *chunk;

  g_mutex_unlock (&heap.lock);
  chunk = chunk_new (block_size, prefault);
  g_mutex_lock (&heap.lock);

  g_queue_push_tail_link (&size_class->open, &chunk->open_link);
  for (guint i = 0; i < chunk->n_rows; i++)
    set_spare (chunk, i, prefault);
}

/* Takes all the free blocks of one row, at least one. @block_size is from tp_heap_round_size(). */
TpRow
tp_heap_take (gsize block_size)
{
  static gsize once;
  SizeClass *size_class = get_size_class (block_size);
  Chunk *chunk;
  guint index;
  TpRow row;

  tp_fork_watch (&once, forget_parent);
  g_mutex_lock (&heap.lock);

  if (size_class->open.head == NULL)
    add_chunk (size_class, block_size);
  chunk = size_class->open.head->data;

  for (index = chunk->first_open_row; chunk->free_blocks[index] == 0; index++)
    continue;
  row = (TpRow){ get_row_start (chunk, index), chunk->free_blocks[index] };

  if (is_unused (chunk, index))
    {
      set_spare (chunk, index, FALSE);
      chunk->n_used_rows++;
      heap.used_size += chunk->row_size;
      if (heap.used_size > RESERVE && heap.spare_size < RESERVE)
        tp_relaxed_store (&heap.keep_until, tp_deadline_after (KEEP_TIME));
    }

  chunk->free_blocks[index] = 0;
  chunk->first_open_row = index + 1;
  if (--chunk->n_open_rows == 0)
    g_queue_unlink (&size_class->open, &chunk->open_link);

  g_mutex_unlock (&heap.lock);

  return row;
}

/* Shrinking */

/* Needs the lock. A page can span rows, so whole runs of unused rows are discarded together. */
static void
discard_spare_rows (Chunk *chunk)
{
  for (guint first = 0, end; first < chunk->n_rows; first = end + 1)
    {
      guint n_spare_rows = chunk->n_spare_rows;

      for (end = first; end < chunk->n_rows && is_unused (chunk, end); end++)
        set_spare (chunk, end, FALSE);

      if (chunk->n_spare_rows < n_spare_rows && chunk->n_used_rows > 0)
        tp_pages_discard (get_row_start (chunk, first), (end - first) * chunk->row_size);
    }
}

/* Needs the lock, and unlocks. If spare rows are due to go back to the system, gives back those of
 * one chunk, and returns TRUE. */
static gboolean
unlock_and_shrink (void)
{
  gboolean is_due =
      heap.spare_size > RESERVE && tp_deadline_has_passed (tp_relaxed_load (&heap.keep_until));
  Chunk *unused = NULL;

  if (is_due)
    {
      Chunk *chunk = heap.with_spare.head->data;

      discard_spare_rows (chunk);
      if (chunk->n_used_rows == 0)
        {
          g_queue_unlink (&chunk->size_class->open, &chunk->open_link);
          chunk->size_class->n_chunks--;
          unused = chunk;
        }
    }

  g_mutex_unlock (&heap.lock);

  if (unused != NULL)
    tp_pages_unmap (unused, CHUNK_SIZE);

  return is_due;
}

void
tp_heap_put (TpRow row)
{
  Chunk *chunk = (Chunk *) (gpointer) (row.start - GPOINTER_TO_SIZE (row.start) % CHUNK_SIZE);
  guint index = (guint) ((gsize) (row.start - get_row_start (chunk, 0)) / chunk->row_size);

  if (tp_fork_happened_since (chunk->fork_stamp))
    return;

  g_mutex_lock (&heap.lock);

  if (chunk->free_blocks[index] == 0 && chunk->n_open_rows++ == 0)
    g_queue_push_tail_link (&chunk->size_class->open, &chunk->open_link);
  chunk->free_blocks[index] |= row.blocks;
  chunk->first_open_row = MIN (chunk->first_open_row, index);

  if (!is_unused (chunk, index))
    {
      g_mutex_unlock (&heap.lock);
      return;
    }

  set_spare (chunk, index, TRUE);
  chunk->n_used_rows--;
  heap.used_size -= chunk->row_size;
  unlock_and_shrink ();
}

/* Gives back what was kept from a burst that is over. Returns when to call it again, or TP_NEVER.
 * A worker calls it before it sleeps. */
gint64
tp_heap_trim (void)
{
  gint64 keep_until = tp_relaxed_load (&heap.keep_until);

  if (G_LIKELY (keep_until == 0))
    return TP_NEVER;
  if (!tp_deadline_has_passed (keep_until))
    return keep_until;

  /* This fails if another thread is trimming, or if a new burst has begun. */
  if (!atomic_compare_exchange_strong (&heap.keep_until, &keep_until, 0))
    return keep_until == 0 ? TP_NEVER : keep_until;

  do
    g_mutex_lock (&heap.lock);
  while (unlock_and_shrink ());

  return TP_NEVER;
}

/* For the thread of a worker that has left its pool. No worker may remain to call tp_heap_trim()
 * later, so just after a burst, one exiting thread sleeps until the trim is due. */
void
tp_heap_trim_before_exit (void)
{
  gint64 due;

  while ((due = tp_heap_trim ()) != TP_NEVER && !atomic_exchange (&heap.has_exiting_thread, TRUE))
    {
      g_usleep ((gulong) MAX (due - g_get_monotonic_time (), 0));
      atomic_store (&heap.has_exiting_thread, FALSE);
    }
}
