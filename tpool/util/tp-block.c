/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The allocator of blocks.
 *
 * The *heap* is mapped in chunks, each for one size of block. A chunk is cut into rows: a row is 4
 * kB of small blocks, or one large block. Every free block is reused, whatever its neighbours do.
 * Each thread takes small blocks from the heap a row at a time, and gives them back in the same
 * way, so that most calls need neither a lock nor an atomic operation.
 *
 * A row whose blocks are all free is *spare*. Up to 2 MB of spare rows are kept for ordinary use.
 * The memory of a larger burst goes back to the system, but not until shortly after its peak:
 * bursts come in series, and faulting pages in again would cost as much as all else in a
 * submission.
 */

#include "tpool/util/tp-util-private.h"

#include <string.h>

/* The sizes of blocks. A row has at most 64, one for each bit of a word. */
#define SMALL_ROW 4096
#define SMALL_STEP 16
#define MIN_SMALL (SMALL_ROW / 64)
#define MAX_SMALL 1024
#define LARGE_STEP 256
#define MAX_LARGE 32768
#define N_SMALL_SIZES (MAX_SMALL / SMALL_STEP + 1)

#define CHUNK_SIZE ((gsize) 2 * 1024 * 1024)
#define HEADER_SIZE ((gsize) 2 * SMALL_ROW)
#define MAX_ROWS (CHUNK_SIZE / SMALL_ROW)

/* So many bytes of spare rows are kept, and using more than this is a burst. */
#define RESERVE CHUNK_SIZE

/* What is kept of them when a burst is over. */
#define RESERVE_AFTER_BURST (RESERVE / 16)

/* How long after the peak of a burst all of its memory is kept. */
#define KEEP_TIME (500 * G_TIME_SPAN_MILLISECOND)

/* Recycled memory is often in another core's cache, so it is fetched this many blocks ahead. */
#define PREFETCH_DISTANCE 8

/* Some of the blocks of one row. */
typedef struct
{
  char *start;
  guint64 blocks; /* bit N stands for the row's Nth block */
} Row;

/* One thread's free blocks of one small size. */
typedef struct
{
  Row unused; /* taken from the heap, and not yet handed out */
  Row freed;  /* not yet given back */
} Cache;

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
  SizeClass small[N_SMALL_SIZES];
  SizeClass large[MAX_LARGE / LARGE_STEP + 1];
  GQueue with_spare;
  gsize used_size;
  gsize spare_size;

  /* The lock does not guard these. They decide only when memory goes back. */
  _Atomic gint64 keep_until; /* or 0 */
  atomic_bool has_exiting_thread;
} heap;

/* This thread's array of N_SMALL_SIZES. */
static _Thread_local Cache *own_caches;

/* Another thread may have been changing the heap, so the child starts a new one. Inherited blocks
 * stay valid, and are never reused. */
static void
forget_parent (void)
{
  memset (&heap, 0, sizeof heap);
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

/* Taking rows */

/* Needs the lock, and drops it meanwhile. A program that never fills a chunk pays only for the
 * pages that it touches. */
static void
add_chunk (SizeClass *size_class, gsize block_size)
{
  gboolean prefault = size_class->n_chunks++ > 0;
  Chunk *chunk;

  g_mutex_unlock (&heap.lock);
  chunk = tp_pages_map (CHUNK_SIZE, prefault);
  chunk->size_class = size_class;
  chunk->fork_stamp = tp_fork_stamp ();
  chunk->row_size = block_size <= MAX_SMALL ? SMALL_ROW : block_size;
  chunk->n_rows = (guint) MIN ((CHUNK_SIZE - HEADER_SIZE) / chunk->row_size, MAX_ROWS);
  chunk->all_blocks = G_MAXUINT64 >> (64 - chunk->row_size / block_size);
  chunk->open_link.data = chunk->spare_link.data = chunk;
  chunk->n_open_rows = chunk->n_rows;
  g_mutex_lock (&heap.lock);

  g_queue_push_tail_link (&size_class->open, &chunk->open_link);
  for (guint i = 0; i < chunk->n_rows; i++)
    {
      chunk->free_blocks[i] = chunk->all_blocks;
      set_spare (chunk, i, prefault);
    }
}

/* Takes all the free blocks of one row, at least one. @block_size is from round_size(). */
static Row
take_row (gsize block_size)
{
  static gsize once;
  SizeClass *size_class = block_size <= MAX_SMALL ? &heap.small[block_size / SMALL_STEP]
                                                  : &heap.large[block_size / LARGE_STEP];
  Chunk *chunk;
  guint index;
  Row row;

  tp_fork_watch (&once, forget_parent);
  g_mutex_lock (&heap.lock);

  if (size_class->open.head == NULL)
    add_chunk (size_class, block_size);
  chunk = size_class->open.head->data;

  for (index = chunk->first_open_row; chunk->free_blocks[index] == 0; index++)
    continue;
  row = (Row){ get_row_start (chunk, index), chunk->free_blocks[index] };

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

/* Giving rows back */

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

/* Needs the lock, and unlocks. If more than @reserve bytes are spare, and are due to go back to the
 * system, gives back those of one chunk, and returns TRUE. */
static gboolean
unlock_and_shrink (gsize reserve)
{
  Chunk *chunk = NULL;
  gboolean is_empty = FALSE;

  if (heap.spare_size > reserve && tp_deadline_has_passed (tp_relaxed_load (&heap.keep_until)))
    {
      chunk = heap.with_spare.head->data;
      discard_spare_rows (chunk);
      is_empty = chunk->n_used_rows == 0;
    }

  if (is_empty)
    {
      g_queue_unlink (&chunk->size_class->open, &chunk->open_link);
      chunk->size_class->n_chunks--;
    }
  g_mutex_unlock (&heap.lock);

  if (is_empty)
    tp_pages_unmap (chunk, CHUNK_SIZE);

  return chunk != NULL;
}

static void
put_row (Row row)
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
  unlock_and_shrink (RESERVE);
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
  while (unlock_and_shrink (RESERVE_AFTER_BURST));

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

/* Blocks */

static void
caches_free (gpointer data)
{
  g_autofree Cache *caches = data;

  own_caches = NULL;
  for (guint i = 0; i < N_SMALL_SIZES; i++)
    {
      if (caches[i].unused.blocks != 0)
        put_row (caches[i].unused);
      if (caches[i].freed.blocks != 0)
        put_row (caches[i].freed);
    }
}

/* Returns NULL if blocks of this size are not cached. */
static inline Cache *
get_cache (gsize size)
{
  /* Slower to read than `own_caches`, but frees them when the thread exits. */
  static GPrivate key = G_PRIVATE_INIT (caches_free);
  Cache *caches = own_caches;

  if (G_UNLIKELY (caches == NULL) && tp_pages_are_available ())
    {
      own_caches = caches = g_new0 (Cache, N_SMALL_SIZES);
      g_private_set (&key, caches);
    }

  return size <= MAX_SMALL && caches != NULL ? &caches[size / SMALL_STEP] : NULL;
}

static gboolean
comes_from_heap (gsize size)
{
  return size <= MAX_LARGE && tp_pages_are_available ();
}

static inline gsize
round_size (gsize size)
{
  gsize step = size <= MAX_SMALL ? SMALL_STEP : LARGE_STEP;

  return (MAX (size, MIN_SMALL) + step - 1) & ~(step - 1);
}

gpointer
tp_block_alloc (gsize size)
{
  gsize rounded = round_size (size);
  Cache *cache = get_cache (rounded);
  char *block;

  if (G_UNLIKELY (cache == NULL))
    return comes_from_heap (rounded) ? take_row (rounded).start : g_malloc (size);

  if (G_UNLIKELY (cache->unused.blocks == 0))
    cache->unused = take_row (rounded);

  block = cache->unused.start + tp_find_first_bit (cache->unused.blocks) * rounded;
  cache->unused.blocks &= cache->unused.blocks - 1;
  tp_prefetch_for_write (block + PREFETCH_DISTANCE * rounded);
  tp_prefetch_for_write (block + PREFETCH_DISTANCE * rounded + 64);

  return block;
}

void
tp_block_free (gpointer block, gsize size)
{
  gsize rounded = round_size (size);
  Cache *cache = get_cache (rounded);
  guint offset = GPOINTER_TO_SIZE (block) % SMALL_ROW;

  if (G_UNLIKELY (cache == NULL))
    {
      if (comes_from_heap (rounded))
        put_row ((Row){ block, 1 });
      else
        g_free (block);
      return;
    }

  if (G_UNLIKELY (cache->freed.start != (char *) block - offset))
    {
      if (cache->freed.blocks != 0)
        put_row (cache->freed);
      cache->freed = (Row){ (char *) block - offset };
    }

  cache->freed.blocks |= G_GUINT64_CONSTANT (1) << (offset / (guint) rounded);
}
