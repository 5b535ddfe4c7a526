/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/tp-executor.h"

#include "tpool/batch/tp-parts-private.h"
#include "tpool/bindings/tp-gjs-private.h"

/* Each thread looks at every slice before it is done. */
#define MAX_SLICES 64

/* The last pieces are short even in a long loop, so that no thread goes to sleep waiting for one. */
#define MAX_AUTOMATIC_GRAIN 32

typedef struct _Loop Loop;

/* Each thread begins in a slice of the range that is its own, where taking a piece disturbs no other
 * core. A loop that is run again also finds its data in the same caches. */
typedef struct
{
  Loop *loop;
  gsize end;
  atomic_size_t next; /* it only divides the range; joining the parts publishes their work */
  TP_CACHE_GAP;
} Slice;

/* It lives on the caller's stack, and outlasts the parts that refer to it. */
struct _Loop
{
  TpRangeFunc func;
  gpointer user_data;
  GCancellable *cancellable;
  gsize grain;
  gsize n_shares;
  Slice *slices;
  gsize n_slices;
  TP_CACHE_GAP;
};

static Slice *
cut_slices (Loop *loop, gsize begin, gsize end)
{
  Slice *slices = g_new (Slice, loop->n_slices);

  for (gsize i = 0; i < loop->n_slices; i++)
    {
      slices[i].loop = loop;
      atomic_init (&slices[i].next, begin);
      begin += (end - begin) / (loop->n_slices - i);
      slices[i].end = begin;
    }

  return slices;
}

/* Pieces shrink with what is left: large ones keep the overhead low, and small ones at the end let
 * all threads finish together, however uneven the work. */
static void
run_slice (const Loop *loop, Slice *slice)
{
  gsize begin = tp_relaxed_load (&slice->next);

  while (begin < slice->end && !g_cancellable_is_cancelled (loop->cancellable))
    {
      gsize left = slice->end - begin;
      gsize size = MAX (left / loop->n_shares, loop->grain);
      gsize end = size < left && left - size >= loop->grain ? begin + size : slice->end;

      if (atomic_compare_exchange_weak_explicit (&slice->next, &begin, end, memory_order_relaxed,
                                                 memory_order_relaxed))
        {
          loop->func (begin, end, loop->user_data);
          begin = tp_relaxed_load (&slice->next);
        }
    }
}

static void
run_slices (gpointer data)
{
  const Slice *own = data;
  const Loop *loop = own->loop;

  for (gsize i = 0; i < loop->n_slices; i++)
    run_slice (loop, &loop->slices[((gsize) (own - loop->slices) + i) % loop->n_slices]);
}

static gboolean
is_covered (const Loop *loop)
{
  for (gsize i = 0; i < loop->n_slices; i++)
    if (tp_relaxed_load (&loop->slices[i].next) < loop->slices[i].end)
      return FALSE;

  return TRUE;
}

/* Offers one part for each other thread. Returns FALSE if one was lost. */
static gboolean
run_on_threads (TpPartStack *stack, const Loop *loop, gsize n_threads)
{
  g_autofree TpPart *parts = g_new (TpPart, n_threads);
  gboolean all_returned = TRUE;

  for (gsize i = 1; i < n_threads; i++)
    tp_part_offer (stack, &parts[i], run_slices, &loop->slices[i % loop->n_slices]);

  run_slices (&loop->slices[0]);

  for (gsize i = n_threads - 1; i > 0; i--)
    all_returned &= tp_part_join (stack, &parts[i]);

  return all_returned;
}

/**
 * tp_executor_parallel_for:
 * @self: an executor
 * @begin: the first index
 * @end: one past the last index
 * @grain: the least number of indices that is worth a call, or 0 to leave that to tpool
 * @func: (scope call) (closure user_data): the body
 * @user_data: data for @func
 * @cancellable: (nullable): keeps further pieces from starting
 * @error: why some indices were not covered
 *
 * Calls @func for pieces of a range, which together cover each index once, and
 * blocks until all have returned.
 *
 * The caller takes part, and workers join in as they come free. So the loop
 * never waits for the queue and is never rejected, and loops can be nested. On
 * an executor that is busy, paused or shut down, the caller does it all.
 *
 * Returns: whether the whole range was covered
 */
gboolean
tp_executor_parallel_for (TpExecutor *self,
                          gsize begin,
                          gsize end,
                          gsize grain,
                          TpRangeFunc func,
                          gpointer user_data,
                          GCancellable *cancellable,
                          GError **error)
{
  Loop loop = { func, user_data, cancellable };
  g_autofree Slice *slices = NULL;
  TpPartStack *stack;
  gboolean is_lost, succeeded;
  gsize n_threads;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);
  g_return_val_if_fail (func != NULL, FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);

  if (begin >= end)
    return TRUE;

  n_threads = tp_parts_count_threads (self);
  loop.grain =
      grain > 0 ? grain : CLAMP ((end - begin) / (128 * n_threads), 1, MAX_AUTOMATIC_GRAIN);
  n_threads = CLAMP ((end - begin) / loop.grain, 1, n_threads);

  if (tp_gjs_is_loaded () && tp_gjs_owns_function (G_CALLBACK (func), NULL))
    n_threads = 1;

  loop.n_slices = MIN (n_threads, MAX_SLICES);
  loop.n_shares = 8 * n_threads / loop.n_slices;
  loop.slices = slices = cut_slices (&loop, begin, end);

  stack = tp_parts_enter (self);
  is_lost = !run_on_threads (stack, &loop, n_threads);
  succeeded = tp_parts_check (stack, is_lost, is_covered (&loop), error);
  tp_parts_leave (stack);

  return succeeded;
}
