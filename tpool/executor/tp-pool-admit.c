/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Admission: the one way into a pool, and the moves of jobs that are in it. */

#include "tpool/executor/tp-pool-private.h"

#include "tpool/executor/tp-worker-private.h"

/* How long a submission waits to learn whether another thread could create the first worker. */
#define SPAWN_PATIENCE (100 * G_TIME_SPAN_MILLISECOND)

typedef enum
{
  PLACE_SATURATED = TP_ADMISSION_SATURATED,
  PLACE_SHUT_DOWN = TP_ADMISSION_SHUT_DOWN,
  PLACE_NO_WORKER = TP_ADMISSION_SPAWN_FAILED,
  PLACE_IN_QUEUE = TP_ADMISSION_ACCEPTED,
  PLACE_ON_NEW_WORKER,
} Placement;

/* Java's order of admission. Java has to recheck the ctl word after it has queued a task. Here the
 * word is read under the lock that the task is queued under, where it cannot change. */
static inline Placement
place (TpPool *pool, TpLaneKind kind, gboolean may_spawn)
{
  TpWorkQueue *queue = &pool->queue;
  guint32 ctl = tp_ctl_get (&pool->ctl);
  guint n_workers = tp_ctl_count (ctl);
  gboolean may_grow;

  if (tp_ctl_state (ctl) != TP_RUN_STATE_RUNNING)
    return PLACE_SHUT_DOWN;

  if (kind != TP_LANE_READY || tp_work_queue_is_paused (queue))
    return tp_work_queue_has_room (queue, kind) ? PLACE_IN_QUEUE : PLACE_SATURATED;

  if (n_workers == 0)
    return may_spawn ? PLACE_ON_NEW_WORKER : PLACE_NO_WORKER;

  may_grow = may_spawn && n_workers < tp_relaxed_load (&pool->max_size);
  if (may_grow && n_workers < tp_relaxed_load (&pool->core_size))
    return PLACE_ON_NEW_WORKER;
  if (may_grow && pool->growth_policy == TP_GROWTH_POLICY_THREADS_FIRST &&
      !tp_work_queue_has_idle_worker (queue))
    return PLACE_ON_NEW_WORKER;

  if (tp_work_queue_has_room (queue, kind))
    return PLACE_IN_QUEUE;

  return may_grow ? PLACE_ON_NEW_WORKER : PLACE_SATURATED;
}

/* Returns whether no worker was busy. */
static inline gboolean
lock_for_work (TpPool *pool)
{
  tp_pool_lock (pool);
  if (G_LIKELY (tp_relaxed_load (&pool->owner) != NULL))
    return FALSE;

  if (!tp_work_queue_is_paused (&pool->queue))
    {
      tp_pool_unlock_unchanged (pool);
      tp_pool_lock_busy (pool);
    }

  return TRUE;
}

/* Needs the lock, and unlocks. A new job can neither terminate the pool nor make it idle, so this
 * is tp_pool_unlock() without those checks. */
static inline void
enqueue (TpPool *pool, const TpJob *job, guint lane, gboolean was_idle)
{
  GList *watches = NULL;

  tp_work_queue_push (&pool->queue, lane, job);
  if (G_UNLIKELY (pool->n_blocked > 0))
    watches = tp_pool_steal_watches (pool, TP_POOL_EVENT_WORK);
  tp_pool_unlock_unchanged (pool);

  if (G_UNLIKELY (watches != NULL))
    tp_watch_fire_all (watches);
  tp_pool_note_change (pool, was_idle);
}

/* Needs the lock. */
static gboolean
has_only_unborn_workers (TpPool *pool)
{
  return pool->n_spawning > 0 && pool->n_spawning >= tp_pool_count_workers (pool);
}

static gboolean
first_spawn_is_decided (gpointer data)
{
  TpPool *pool = data;
  gboolean is_decided;

  tp_pool_lock (pool);
  is_decided = !has_only_unborn_workers (pool);
  tp_pool_unlock_unchanged (pool);

  return is_decided;
}

/* Accepts @job into @lane or onto a new worker, or says why not; the job is then still the
 * caller's. With @eviction, a full queue gives up a job to make room, if it has one to give. */
TpAdmission
tp_pool_admit (
    TpPool *pool, const TpJob *job, guint lane, TpEviction *eviction, GError **spawn_error)
{
  gboolean may_spawn = TRUE;
  gboolean may_wait = TRUE;

  if (tp_pool_is_forked (pool))
    return TP_ADMISSION_FORKED;

  for (;;)
    {
      gboolean was_idle = lock_for_work (pool);
      Placement placement = place (pool, TP_LANE_KIND (lane), may_spawn);

      if (G_UNLIKELY (placement == PLACE_ON_NEW_WORKER))
        {
          if (tp_pool_add_worker (pool, job, spawn_error))
            return TP_ADMISSION_ACCEPTED;
          may_spawn = FALSE;
          continue;
        }

      /* Accepting the job on the strength of a thread that may never exist could lose it. */
      if (G_UNLIKELY (has_only_unborn_workers (pool)) && may_wait && placement != PLACE_SHUT_DOWN)
        {
          tp_pool_unlock (pool, 0);
          may_wait = tp_pool_wait_until (pool, TP_POOL_EVENT_SPAWNED, first_spawn_is_decided, pool,
                                         tp_deadline_after (SPAWN_PATIENCE), NULL, NULL);
          continue;
        }

      if (G_UNLIKELY (placement == PLACE_SATURATED) && eviction != NULL &&
          tp_work_queue_evict (&pool->queue, TP_LANE_PRIORITY (lane), &eviction->job))
        {
          tp_pool_hold (pool, &eviction->hold);
          placement = PLACE_IN_QUEUE;
        }

      if (G_UNLIKELY (placement != PLACE_IN_QUEUE))
        {
          tp_pool_unlock (pool, 0);
          return (TpAdmission) placement;
        }

      enqueue (pool, job, lane, was_idle);
      if (G_UNLIKELY (!may_spawn))
        g_clear_error (spawn_error);

      return TP_ADMISSION_ACCEPTED;
    }
}

/* What tp_pool_admit() will say to a ready job, unless somebody changes the pool first. */
TpAdmission
tp_pool_foresee (TpPool *pool)
{
  Placement placement;

  if (tp_pool_is_forked (pool))
    return TP_ADMISSION_FORKED;

  tp_pool_lock (pool);
  placement = place (pool, TP_LANE_READY, TRUE);
  if (placement == PLACE_IN_QUEUE && !tp_work_queue_has_lasting_room (&pool->queue) &&
      tp_pool_count_workers (pool) >= tp_relaxed_load (&pool->max_size))
    placement = PLACE_SATURATED;
  tp_pool_unlock_unchanged (pool);

  return placement == PLACE_ON_NEW_WORKER ? TP_ADMISSION_ACCEPTED : (TpAdmission) placement;
}

/* Whether a job would start at once, as far as can be told beforehand. */
gboolean
tp_pool_has_free_worker (TpPool *pool)
{
  gboolean has_one;

  tp_pool_lock (pool);
  has_one = tp_work_queue_has_idle_worker (&pool->queue) ||
            place (pool, TP_LANE_READY, TRUE) == PLACE_ON_NEW_WORKER;
  tp_pool_unlock_unchanged (pool);

  return has_one;
}

/* Makes @future ready, if it is still held back. It was accepted, so a shutdown is no obstacle. */
void
tp_future_promote (TpFuture *future)
{
  g_autoptr (TpPool) pool = tp_future_ref_pool (future);
  TpJob job;
  guint lane;

  if (pool == NULL || tp_pool_is_forked (pool))
    return;

  tp_pool_lock (pool);
  if (!tp_work_queue_find (&pool->queue, &future->ticket, &lane) ||
      TP_LANE_KIND (lane) != TP_LANE_HELD ||
      !tp_work_queue_remove (&pool->queue, &future->ticket, &job))
    {
      tp_pool_unlock_unchanged (pool);
      return;
    }

  enqueue (pool, &job, TP_LANE (TP_LANE_READY, TP_LANE_PRIORITY (lane)), FALSE);
  tp_pool_staff (pool);
}

/* Moves @future from its parked lane to @lane, if admission would take it there. It was accepted
 * before, so if there is no room it stays parked. SHUT_DOWN says that it has been taken out. */
TpAdmission
tp_pool_unpark (TpPool *pool, TpFuture *future, guint lane)
{
  Placement placement;
  TpJob job;
  guint from;

  tp_pool_lock (pool);
  placement = place (pool, TP_LANE_KIND (lane), TRUE);

  /* If all workers are waiting, perhaps for this, they would never make room. */
  if (placement == PLACE_SATURATED && pool->n_blocked > 0 &&
      pool->n_blocked >= tp_pool_count_workers (pool) && !tp_work_queue_is_paused (&pool->queue))
    placement = PLACE_IN_QUEUE;

  if (!tp_work_queue_find (&pool->queue, &future->ticket, &from) ||
      TP_LANE_KIND (from) != TP_LANE_PARKED)
    placement = PLACE_SHUT_DOWN;

  if (placement == PLACE_SATURATED || placement == PLACE_SHUT_DOWN)
    {
      tp_pool_unlock_unchanged (pool);
      return (TpAdmission) placement;
    }

  tp_work_queue_remove (&pool->queue, &future->ticket, &job);
  if (placement == PLACE_IN_QUEUE)
    enqueue (pool, &job, lane, FALSE);
  else
    {
      /* Through the queue, where it is failed if there turns out to be no thread at all. */
      tp_work_queue_push (&pool->queue, lane, &job);
      tp_pool_add_worker (pool, NULL, NULL);
    }

  return TP_ADMISSION_ACCEPTED;
}
