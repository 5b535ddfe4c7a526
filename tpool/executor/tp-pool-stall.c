/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A worker is *stalled* while its task waits for a main context. If all of a pool's workers are, and
 * for the same context, then whatever is queued behind them needs that context too. */

#include "tpool/executor/tp-pool-private.h"

#define EVENT_STALLED 1

/* Those of all pools, since a thread may wait for a combination of their futures. */
static GQueue stalls;
static GQueue watches;
static GMutex lock;

static void
forget_other_threads (void)
{
  g_queue_init (&stalls);
  g_queue_init (&watches);
  g_mutex_init (&lock);
}

static void
lock_stalls (void)
{
  static gsize once;

  tp_fork_watch (&once, forget_other_threads);
  g_mutex_lock (&lock);
}

/* Fires when a worker stalls. The caller must look again afterwards. */
TpWatch *
tp_stall_watch (TpWaiter *waiter)
{
  TpWatch *watch = tp_waiter_new_watch (waiter, EVENT_STALLED);

  lock_stalls ();
  tp_watch_list_add (&watches, watch);
  g_mutex_unlock (&lock);

  return watch;
}

/* Fires the watch, unless another thread has done so or is about to. */
void
tp_stall_unwatch (TpWatch *watch)
{
  gboolean removed;

  lock_stalls ();
  removed = tp_watch_list_remove (&watches, watch);
  g_mutex_unlock (&lock);

  if (removed)
    watch->fire (watch);
}

/* For the worker that runs @future. @stall lives on its stack until tp_stall_end(). */
void
tp_stall_begin (TpStall *stall, TpFuture *future)
{
  GList *fired;

  *stall = (TpStall){ .link.data = stall, .future = future };

  lock_stalls ();
  g_queue_push_tail_link (&stalls, &stall->link);
  fired = tp_watch_list_steal (&watches, EVENT_STALLED);
  g_mutex_unlock (&lock);

  tp_watch_fire_all (fired);
}

void
tp_stall_end (TpStall *stall)
{
  lock_stalls ();
  g_queue_unlink (&stalls, &stall->link);
  g_mutex_unlock (&lock);
}

/* How many workers of @pool, or of any pool if that is NULL, wait for the calling thread. */
guint
tp_stall_count_for_caller (TpPool *pool)
{
  g_autoptr (GPtrArray) futures = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_future_unref);
  guint count = 0;

  lock_stalls ();
  for (GList *link = stalls.head; link != NULL; link = link->next)
    {
      TpFuture *future = ((TpStall *) link->data)->future;

      /* Until its operation has begun, a timeout frees the worker without the context's help. */
      if (tp_future_has (future, TP_FUTURE_TIME_LIMITED) &&
          !tp_future_has (future, TP_FUTURE_ENGAGED))
        continue;

      if (pool == NULL || future->route->pool == pool)
        g_ptr_array_add (futures, tp_future_ref (future));
    }
  g_mutex_unlock (&lock);

  for (guint i = 0; i < futures->len; i++)
    if (tp_future_needs_caller (futures->pdata[i], NULL))
      count++;

  return count;
}

/* Needs the lock. Whether @future is queued, and no worker will be started for it. */
static gboolean
depends_on_present_workers (TpPool *pool, TpFuture *future)
{
  gboolean is_ready;
  guint lane;

  if (!tp_work_queue_find (&pool->queue, &future->ticket, &lane))
    return FALSE;

  is_ready = TP_LANE_KIND (lane) == TP_LANE_READY && !tp_work_queue_is_paused (&pool->queue);

  return tp_pool_count_workers (pool) >=
         tp_relaxed_load (is_ready ? &pool->core_size : &pool->max_size);
}

/* Whether @future cannot start before the calling thread has served its main context. */
gboolean
tp_future_is_stalled_by_caller (TpFuture *future)
{
  g_autoptr (TpPool) pool = NULL;
  gboolean is_stalled;
  guint n_stalled;

  if (!tp_any_future_needs_context () || tp_future_get_state (future) != TP_TASK_STATE_PENDING)
    return FALSE;

  pool = tp_future_ref_pool (future);
  if (pool == NULL || tp_pool_is_forked (pool))
    return FALSE;

  n_stalled = tp_stall_count_for_caller (pool);
  if (n_stalled == 0)
    return FALSE;

  tp_pool_lock (pool);
  is_stalled =
      n_stalled >= tp_pool_count_workers (pool) && depends_on_present_workers (pool, future);
  tp_pool_unlock_unchanged (pool);

  return is_stalled;
}
