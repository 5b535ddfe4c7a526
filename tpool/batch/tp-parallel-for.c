/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/tp-executor.h"

#include "tpool/executor/tp-executor-private.h"
#include "tpool/tp-enums.h"

/* Each thread looks at every slice before it is done. */
#define MAX_SLICES 64

/* The last parts are short even in a long loop, so that no thread goes to sleep waiting for one. */
#define MAX_AUTOMATIC_GRAIN 32

typedef struct _Loop Loop;

/* Each thread begins in a slice of the range that is its own, where taking a part disturbs no other
 * core. A loop that is run again also finds its data in the same caches. */
typedef struct
{
  Loop *loop;
  gsize end;
  atomic_size_t next; /* it only divides the range; the helpers' futures publish their work */
  TP_CACHE_GAP;
} Slice;

/* It lives on the caller's stack, which does not return while a helper can still get to it. */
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

/* Parts shrink with what is left: large ones keep the overhead low, and small ones at the end let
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
run_slices (Slice *own)
{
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

static void
helper_work (TpFuture *future, gpointer slice)
{
  run_slices (slice);
  tp_future_return_void (future);
}

/* No policy applies to helpers: without them the caller does more. */
static TpFuture *
start_helper (TpPool *pool, Slice *slice)
{
  TpFuture *helper;
  TpJob job;

  /* One that waited in a bounded queue would take the room of a task. */
  if (tp_pool_get_setting (pool, TP_SETTING_CAPACITY) > 0 && !tp_pool_has_free_worker (pool))
    return NULL;

  helper = tp_future_new (&pool->route, TP_FUTURE_INTERNAL, helper_work, slice, NULL);
  job = tp_future_to_job (helper);

  if (tp_pool_admit (pool, &job, TP_LANE_DEFAULT, NULL, NULL) == TP_ADMISSION_ACCEPTED)
    return helper;

  tp_future_drop (helper, TP_TASK_STATE_CANCELLED, NULL);
  tp_future_unref (helper);

  return NULL;
}

/* Only a helper whose thread died can have left a part undone. */
static void
dismiss_helper (TpPool *pool, TpFuture *helper, GError **error)
{
  const GError *failure;

  if (tp_future_get_state (helper) == TP_TASK_STATE_PENDING)
    tp_pool_remove (pool, helper);
  tp_future_await (helper, TP_NEVER, NULL, NULL);

  failure = tp_future_get_error (helper);
  if (*error == NULL && g_error_matches (failure, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED))
    *error = g_error_copy (failure);
}

/**
 * tp_executor_parallel_for:
 * @self: an executor
 * @begin: the first index
 * @end: one past the last index
 * @grain: the least number of indices that is worth a call, or 0 to leave that to tpool
 * @func: (scope call) (closure user_data): the body
 * @user_data: data for @func
 * @cancellable: (nullable): keeps further parts from starting
 * @error: why some indices were not covered
 *
 * Calls @func for parts of a range, which together cover each index once, and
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
  g_autoptr (GPtrArray) helpers = NULL;
  GError *failure = NULL;
  TpFuture *helper;
  gsize n_threads;
  TpPool *pool;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);
  g_return_val_if_fail (func != NULL, FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);

  pool = tp_executor_get_pool (self);
  if (!tp_pool_check_process (pool, error))
    return FALSE;
  if (begin >= end)
    return TRUE;

  n_threads = MAX (tp_executor_get_parallelism (self), 2);
  loop.grain =
      grain > 0 ? grain : CLAMP ((end - begin) / (128 * n_threads), 1, MAX_AUTOMATIC_GRAIN);
  n_threads = CLAMP ((end - begin) / loop.grain, 1, n_threads);

  if (tp_is_javascript (G_CALLBACK (func)))
    n_threads = 1;

  loop.n_slices = MIN (n_threads, MAX_SLICES);
  loop.n_shares = 8 * n_threads / loop.n_slices;
  loop.slices = slices = cut_slices (&loop, begin, end);

  helpers = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_future_unref);
  while (helpers->len + 1 < n_threads &&
         (helper = start_helper (pool, &slices[(helpers->len + 1) % loop.n_slices])) != NULL)
    g_ptr_array_add (helpers, helper);

  run_slices (&slices[0]);

  for (guint i = helpers->len; i-- > 0;)
    dismiss_helper (pool, helpers->pdata[i], &failure);

  if (failure == NULL && !is_covered (&loop))
    failure = g_error_new_literal (G_IO_ERROR, G_IO_ERROR_CANCELLED, "The loop was cancelled");
  if (failure == NULL)
    return TRUE;

  g_propagate_error (error, failure);

  return FALSE;
}
