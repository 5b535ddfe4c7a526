/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The unfinished futures that a pool has to be able to find: those that have a cancellable, a name,
 * or need of a main context. It pays nothing for the others. */

#include "tpool/executor/tp-pool-private.h"

typedef struct
{
  TpWatch finished;
  GList link; /* its data is the future */
  TpPool *pool;
} Tracking;

/* Of the tracked futures of all pools. While there is none, no wait needs to look for one. */
static atomic_uint n_needing_context;

gboolean
tp_any_future_needs_context (void)
{
  return atomic_load (&n_needing_context) > 0;
}

/* Gives the pool of a future that has not finished, or NULL. */
TpPool *
tp_future_ref_pool (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_extend (future);
  TpPool *pool = NULL;

  /* Whoever finishes the future has to get past this lock before the pool can go. */
  g_mutex_lock (&extra->lock);
  if (!tp_future_has (future, TP_FUTURE_FINISHED) && future->route != NULL &&
      future->route->pool != NULL)
    pool = tp_pool_ref (future->route->pool);
  g_mutex_unlock (&extra->lock);

  return pool;
}

static void
untrack (TpWatch *watch)
{
  Tracking *tracking = TP_CONTAINER_OF (watch, Tracking, finished);

  g_mutex_lock (&tracking->pool->tracked_lock);
  g_queue_unlink (&tracking->pool->tracked, &tracking->link);
  g_mutex_unlock (&tracking->pool->tracked_lock);

  if (tp_future_has (tracking->link.data, TP_FUTURE_NEEDS_CONTEXT))
    atomic_fetch_sub (&n_needing_context, 1);

  tp_future_unref (tracking->link.data);
  tp_pool_unref (tracking->pool);
  g_free (tracking);
}

void
tp_pool_track (TpFuture *future)
{
  Tracking *tracking;
  TpPool *pool;

  if (tp_future_mark (future, TP_FUTURE_TRACKED) & TP_FUTURE_TRACKED)
    return;

  pool = tp_future_ref_pool (future);
  if (pool == NULL)
    return;
  if (tp_pool_is_forked (pool))
    {
      tp_pool_unref (pool);
      return;
    }

  tracking = g_new0 (Tracking, 1);
  tracking->link.data = tp_future_ref (future);
  tracking->pool = pool;
  if (tp_future_has (future, TP_FUTURE_NEEDS_CONTEXT))
    atomic_fetch_add (&n_needing_context, 1);

  g_mutex_lock (&pool->tracked_lock);
  g_queue_push_tail_link (&pool->tracked, &tracking->link);
  g_mutex_unlock (&pool->tracked_lock);

  /* Either this sees STOP, or tp_pool_interrupt() sees the future. */
  tp_race_point ();
  if (tp_pool_get_state (pool) >= TP_RUN_STATE_STOP)
    tp_future_interrupt (future);

  tp_future_watch (future, tp_watch_init (&tracking->finished, TP_FUTURE_EVENT_FINISHED, untrack));
}

/* In the order in which they were tracked. */
GPtrArray *
tp_pool_list_tracked (TpPool *pool)
{
  GPtrArray *futures = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_future_unref);

  if (tp_pool_is_forked (pool))
    return futures;

  g_mutex_lock (&pool->tracked_lock);
  for (GList *link = pool->tracked.head; link != NULL; link = link->next)
    g_ptr_array_add (futures, tp_future_ref (link->data));
  g_mutex_unlock (&pool->tracked_lock);

  return futures;
}

/* Whether some of the pool's work cannot end while the calling thread is blocked. */
gboolean
tp_pool_needs_caller (TpPool *pool)
{
  g_autoptr (GPtrArray) futures = NULL;

  if (tp_pool_caller_is_inside (pool))
    return TRUE;
  if (!tp_any_future_needs_context ())
    return FALSE;

  futures = tp_pool_list_tracked (pool);
  for (guint i = 0; i < futures->len; i++)
    if (tp_future_has (futures->pdata[i], TP_FUTURE_NEEDS_CONTEXT) &&
        tp_future_needs_caller (futures->pdata[i], NULL))
      return TRUE;

  return FALSE;
}
