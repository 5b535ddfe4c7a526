/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Finding, moving and removing the jobs that a pool has accepted. */

#include "tpool/executor/tp-pool-private.h"

#include "tpool/future/tp-wait-graph-private.h"
#include "tpool/task/tp-run-private.h"

/* Tells whether @future is queued, and in what kind of lane. A ready one may be claimed any
 * time. */
gboolean
tp_pool_find (TpPool *pool, TpFuture *future, TpLaneKind *kind)
{
  gboolean is_queued;
  guint lane = 0;

  tp_pool_lock (pool);
  is_queued = tp_work_queue_find (&pool->queue, &future->ticket, &lane);
  tp_pool_unlock_unchanged (pool);
  *kind = TP_LANE_KIND (lane);

  return is_queued;
}

/* Moving. The job was accepted, so neither a full queue nor a shutdown is an obstacle. These call
 * nothing else, so the caller may hold a group's lock. */

/* Needs the lock. Queues a job that was taken out. */
void
tp_pool_put_back (TpPool *pool, const TpJob *job, guint lane)
{
  TpJob fresh = job->func != NULL ? *job : tp_future_to_job (tp_job_get_future (job));

  tp_work_queue_push (&pool->queue, lane, &fresh);
}

/* Needs the lock. */
static gboolean
move_to_lane (TpPool *pool, TpFuture *future, guint lane)
{
  TpJob job;

  if (!tp_work_queue_remove (&pool->queue, &future->ticket, &job))
    return FALSE;

  tp_pool_put_back (pool, &job, lane);

  return TRUE;
}

/* Moves a queued job to a lane of @kind. Returns FALSE if it is not queued, or is there already.
 * After TRUE, call tp_pool_after_move(). */
gboolean
tp_pool_move (TpPool *pool, TpFuture *future, TpLaneKind kind)
{
  gboolean has_moved;
  guint lane;

  tp_pool_lock (pool);
  has_moved = tp_work_queue_find (&pool->queue, &future->ticket, &lane) &&
              TP_LANE_KIND (lane) != kind &&
              move_to_lane (pool, future, TP_LANE (kind, TP_LANE_PRIORITY (lane)));
  tp_pool_unlock_unchanged (pool);

  return has_moved;
}

/* Moves a job to the back or the front of a priority. Returns whether it was queued. */
gboolean
tp_pool_reorder (TpPool *pool, TpFuture *future, TpPriority priority, gboolean to_front)
{
  gboolean is_queued;
  guint lane;

  tp_pool_lock (pool);
  is_queued = tp_work_queue_find (&pool->queue, &future->ticket, &lane);
  if (is_queued && to_front && TP_LANE_KIND (lane) == TP_LANE_READY)
    is_queued = move_to_lane (pool, future, TP_LANE_FRONT (TP_LANE (TP_LANE_READY, priority)));
  else if (is_queued && priority != TP_LANE_PRIORITY (lane))
    is_queued = move_to_lane (pool, future, TP_LANE (TP_LANE_KIND (lane), priority));
  tp_pool_unlock_unchanged (pool);

  return is_queued;
}

/* After tp_pool_move(), with no lock held: starts workers, notifies counters and wakes blocked
 * threads. */
void
tp_pool_after_move (TpPool *pool)
{
  tp_pool_grow_for_backlog (pool);
  tp_pool_note_change (pool);
  tp_watch_list_fire (&tp_wait_graph_watches, TP_GRAPH_EVENT_CHANGE);
}

/* Removing */

/* Needs the lock, and unlocks. */
static void
guard_removed (TpPool *pool, TpGuard *guard)
{
  /* Wake the last worker, which may have outstayed its keep-alive time for a paused backlog that is
   * now gone. */
  if (tp_work_queue_is_paused (&pool->queue) &&
      tp_work_queue_count (&pool->queue, TP_LANE_READY) == 0)
    tp_work_queue_wake_all (&pool->queue);

  tp_guard_begin_locked (guard, pool);
  tp_pool_unlock (pool, TP_POOL_EVENT_ROOM);
}

/* If @future is queued, the caller gets its job, and @guard is in force. */
gboolean
tp_pool_take (TpPool *pool, TpFuture *future, TpGuard *guard)
{
  TpJob job;

  tp_pool_lock (pool);
  if (!tp_work_queue_remove (&pool->queue, &future->ticket, &job))
    {
      tp_pool_unlock_unchanged (pool);
      return FALSE;
    }

  guard_removed (pool, guard);

  return TRUE;
}

/* If @future is queued, takes it out and ends it, as cancelled unless it has ended. */
gboolean
tp_pool_drop_if_queued (TpPool *pool, TpFuture *future)
{
  TpGuard guard;

  if (tp_future_has (future, TP_FUTURE_FINISHED) || !tp_pool_take (pool, future, &guard))
    return FALSE;

  tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
  tp_guard_end (&guard);

  return TRUE;
}

void
tp_pool_cancel_queued (TpPool *pool)
{
  g_autoptr (GArray) jobs = g_array_new (FALSE, FALSE, sizeof (TpJob));
  TpGuard guard;

  tp_pool_lock (pool);
  for (TpLaneKind kind = 0; kind < TP_N_LANE_KINDS; kind++)
    tp_work_queue_drain (&pool->queue, kind, jobs);
  guard_removed (pool, &guard);

  for (guint i = 0; i < jobs->len; i++)
    tp_job_drop (&g_array_index (jobs, TpJob, i), TP_TASK_STATE_CANCELLED, NULL);
  tp_guard_end (&guard);
}

/* Listing */

static void
add_future (gpointer ticket, gpointer futures)
{
  g_ptr_array_add (futures, tp_future_ref (TP_CONTAINER_OF (ticket, TpFuture, ticket)));
}

/* The futures that are held back, or those that are delayed. */
GPtrArray *
tp_pool_list_queued (TpPool *pool, TpLaneKind kind)
{
  GPtrArray *futures = tp_future_array_new ();

  tp_pool_lock (pool);
  tp_work_queue_foreach (&pool->queue, kind, add_future, futures);
  tp_pool_unlock_unchanged (pool);

  return futures;
}

/* Lets the pool find @future until it has finished, wherever its job is. That is needed only if it
 * has a cancellable, a name, or need of a main context; other futures cost the pool nothing. */
void
tp_pool_track (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_extend (future);
  gboolean is_stopping = FALSE;
  TpPool *pool;

  g_mutex_lock (&extra->watches.lock);
  if (extra->tracked_link.data == NULL && !tp_future_has (future, TP_FUTURE_FINISHED) &&
      (pool = tp_future_peek_pool (future)) != NULL)
    {
      g_mutex_lock (&pool->tracked_lock);
      extra->tracked_link.data = future;
      g_queue_push_tail_link (&pool->tracked, &extra->tracked_link);
      g_mutex_unlock (&pool->tracked_lock);

      /* Either this sees STOP, or shutdown_now() sees the future. */
      tp_race_point ();
      is_stopping = tp_pool_get_state (pool) >= TP_RUN_STATE_STOP;
    }
  g_mutex_unlock (&extra->watches.lock);

  if (is_stopping)
    tp_future_interrupt (future);
}

/* Needs the future's lock. */
void
tp_pool_untrack (TpFuture *future)
{
  GList *link = &tp_future_peek_extra (future)->tracked_link;
  TpPool *pool;

  if (link->data == NULL)
    return;

  pool = tp_future_peek_pool (future);
  g_mutex_lock (&pool->tracked_lock);
  g_queue_unlink (&pool->tracked, link);
  g_mutex_unlock (&pool->tracked_lock);
}

/* In the order in which they were tracked. */
GPtrArray *
tp_pool_list_tracked (TpPool *pool)
{
  GPtrArray *futures = tp_future_array_new ();

  g_mutex_lock (&pool->tracked_lock);
  for (GList *link = pool->tracked.head; link != NULL; link = link->next)
    g_ptr_array_add (futures, tp_future_ref (link->data));
  g_mutex_unlock (&pool->tracked_lock);

  return futures;
}

/* Whether the pool cannot finish all its work while the calling thread is blocked. */
gboolean
tp_pool_needs_caller (TpPool *pool)
{
  g_autoptr (GPtrArray) futures = NULL;

  if (tp_pool_caller_is_inside (pool))
    return TRUE;
  if (!tp_any_run_needs_context ())
    return FALSE;

  futures = tp_pool_list_tracked (pool);
  for (guint i = 0; i < futures->len; i++)
    {
      const TpHome *home = tp_run_get_needed_home (tp_future_get_run (futures->pdata[i]), FALSE);

      if (home != NULL && tp_home_is_here (home))
        return TRUE;
    }

  return FALSE;
}
