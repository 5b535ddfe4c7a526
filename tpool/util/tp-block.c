/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Each thread takes small blocks from the heap a row at a time, and gives them back in the same
 * way, so that most calls need neither a lock nor an atomic operation. */

#include "tpool/util/tp-block-private.h"

#include "tpool/platform/tp-cpu-private.h"
#include "tpool/platform/tp-platform-private.h"
#include "tpool/util/tp-heap-private.h"

/* Recycled memory is often in another core's cache, so it is fetched this many blocks ahead. */
#define PREFETCH_DISTANCE 8

/* One thread's free blocks of one size. */
typedef struct
{
  TpRow unused; /* taken from the heap, and not yet handed out */
  TpRow freed;  /* not yet given back */
} Cache;

#define N_CACHES (TP_HEAP_MAX_SMALL / TP_HEAP_SMALL_STEP + 1)

static void caches_free (gpointer data);

/* Both point to this thread's array of N_CACHES. `own_caches` is quicker to read, and `caches_key`
 * frees the array when the thread exits. */
static _Thread_local Cache *own_caches;
static GPrivate caches_key = G_PRIVATE_INIT (caches_free);

static void
flush (TpRow *row)
{
  if (row->blocks != 0)
    tp_heap_put (*row);
  row->blocks = 0;
}

static void
caches_free (gpointer data)
{
  g_autofree Cache *caches = data;

  own_caches = NULL;
  for (guint i = 0; i < N_CACHES; i++)
    {
      flush (&caches[i].unused);
      flush (&caches[i].freed);
    }
}

/* Returns NULL if blocks of this size are not cached. */
static inline Cache *
get_cache (gsize size)
{
  Cache *caches = own_caches;

  if (size > TP_HEAP_MAX_SMALL)
    return NULL;

  if (G_UNLIKELY (caches == NULL))
    {
      if (!tp_pages_are_available ())
        return NULL;

      own_caches = caches = g_new0 (Cache, N_CACHES);
      g_private_set (&caches_key, caches);
    }

  return &caches[size / TP_HEAP_SMALL_STEP];
}

static gboolean
comes_from_heap (gsize size)
{
  return size <= TP_HEAP_MAX_LARGE && tp_pages_are_available ();
}

static inline void
prefetch_block (const TpRow *row, guint index, gsize size)
{
  const char *block = row->start + index * size;

  tp_prefetch_for_write (block);
  tp_prefetch_for_write (block + 64);
}

gpointer
tp_block_alloc (gsize size)
{
  gsize rounded = tp_heap_round_size (size);
  Cache *cache = get_cache (rounded);
  guint index;

  if (G_UNLIKELY (cache == NULL))
    return comes_from_heap (rounded) ? tp_heap_take (rounded).start : g_malloc (size);

  if (G_UNLIKELY (cache->unused.blocks == 0))
    cache->unused = tp_heap_take (rounded);

  index = tp_find_first_bit (cache->unused.blocks);
  cache->unused.blocks &= cache->unused.blocks - 1;
  prefetch_block (&cache->unused, index + PREFETCH_DISTANCE, rounded);

  return cache->unused.start + index * rounded;
}

void
tp_block_free (gpointer block, gsize size)
{
  gsize rounded = tp_heap_round_size (size);
  Cache *cache = get_cache (rounded);
  guint offset = GPOINTER_TO_SIZE (block) % TP_HEAP_SMALL_ROW;

  if (G_UNLIKELY (cache == NULL))
    {
      if (comes_from_heap (rounded))
        tp_heap_put ((TpRow){ block, 1 });
      else
        g_free (block);
      return;
    }

  if (G_UNLIKELY (cache->freed.start != (char *) block - offset))
    {
      flush (&cache->freed);
      cache->freed.start = (char *) block - offset;
    }

  cache->freed.blocks |= G_GUINT64_CONSTANT (1) << (offset / (guint) rounded);
}
