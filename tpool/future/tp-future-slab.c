/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/future/tp-future-slab-private.h"

#include "tpool/base/tp-block-private.h"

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
  guint n_cut;       /* belongs to the thread that cuts from the slab */
  TpFuture futures[SLAB_SIZE];
} Slab;

static void
slab_release (Slab *slab, int count)
{
  /* As in tp_unref(). */
  if (atomic_fetch_sub_explicit (&slab->n_live, count, memory_order_acq_rel) == count)
    tp_block_free (slab, sizeof *slab);
}

static void
abandon_slab (gpointer data)
{
  Slab *slab = data;

  slab_release (slab, (int) (SLAB_SIZE - slab->n_cut));
}

static GPrivate open_slab = G_PRIVATE_INIT (abandon_slab);

TpFuture *
tp_future_slab_alloc (guint *index)
{
  Slab *slab = g_private_get (&open_slab);

  if (slab == NULL)
    {
      slab = tp_block_alloc (sizeof *slab);
      atomic_init (&slab->n_live, SLAB_SIZE);
      for (gsize offset = 0; offset < sizeof *slab; offset += 64)
        tp_prefetch_for_write ((char *) slab + offset);
      slab->n_cut = 0;
      g_private_set (&open_slab, slab);
    }

  *index = slab->n_cut++;
  if (slab->n_cut == SLAB_SIZE)
    g_private_set (&open_slab, NULL);

  return &slab->futures[*index];
}

void
tp_future_slab_free (TpFuture *future, guint index)
{
  slab_release (TP_CONTAINER_OF (future - index, Slab, futures), 1);
}
