/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/future/tp-future-slab-private.h"

#include "tpool/util/tp-block-private.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#endif

/* A slab is freed with the last of its futures, so this is what one long-lived future can pin:
 * 4 kB. Sanitizers need to see each future as an allocation of its own. */
#ifdef SANITIZED
#define SLAB_SIZE 1
#else
#define SLAB_SIZE 42
#endif

G_STATIC_ASSERT (TP_FUTURE_TIME_LIMITED < 1 << TP_FUTURE_SLAB_INDEX_SHIFT);
G_STATIC_ASSERT (SLAB_SIZE <= 1 << (32 - TP_FUTURE_SLAB_INDEX_SHIFT));

typedef struct
{
  atomic_int n_live; /* those not yet cut included */
  TpFuture futures[SLAB_SIZE];
} Slab;

static void
slab_release (Slab *slab, int count)
{
  /* As in tp_unref(). */
  if (atomic_fetch_sub_explicit (&slab->n_live, count, memory_order_acq_rel) == count)
    tp_block_free (slab, sizeof *slab);
}

/* What one thread cuts its futures from. */
typedef struct
{
  Slab *open;
  Slab *next;
  guint n_cut; /* of the open one */
} Cutter;

static void
cutter_free (gpointer data)
{
  g_autofree Cutter *cutter = data;

  if (cutter->n_cut < SLAB_SIZE)
    slab_release (cutter->open, (int) (SLAB_SIZE - cutter->n_cut));
  tp_block_free (cutter->next, sizeof (Slab));
}

static Cutter *
get_cutter (void)
{
  static GPrivate key = G_PRIVATE_INIT (cutter_free);
  Cutter *cutter = g_private_get (&key);

  if (G_UNLIKELY (cutter == NULL))
    {
      cutter = g_new (Cutter, 1);
      *cutter = (Cutter){ .next = tp_block_alloc (sizeof (Slab)), .n_cut = SLAB_SIZE };
      g_private_set (&key, cutter);
    }

  return cutter;
}

TpFuture *
tp_future_slab_alloc (guint *index)
{
  Cutter *cutter = get_cutter ();

  if (cutter->n_cut == SLAB_SIZE)
    {
      cutter->open = cutter->next;
      cutter->next = tp_block_alloc (sizeof (Slab));
      cutter->n_cut = 0;
      atomic_init (&cutter->open->n_live, SLAB_SIZE);
    }

  /* Recycled memory is often in another core's cache, so it is fetched a whole slab ahead. */
  *index = cutter->n_cut++;
  tp_prefetch_for_write (&cutter->next->futures[*index]);
  tp_prefetch_for_write ((char *) &cutter->next->futures[*index] + 64);

  return &cutter->open->futures[*index];
}

void
tp_future_slab_free (TpFuture *future, guint index)
{
  slab_release (TP_CONTAINER_OF (future - index, Slab, futures), 1);
}
