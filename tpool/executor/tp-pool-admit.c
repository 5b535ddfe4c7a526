/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Admission: the one way into a pool. */

#include "tpool/executor/tp-worker-private.h"

/* How long a submission waits to learn whether another thread could create the first worker. */
#define LONGEST_SPAWN_WAIT (100 * G_TIME_SPAN_MILLISECOND)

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
choose_placement (TpPool *pool, TpLaneKind kind, gboolean may_spawn)
{
  TpWorkQueue *queue = &pool->queue;
  guint32 ctl = atomic_load (&pool->ctl);
  guint n_workers = tp_ctl_count (ctl);
  gboolean may_grow;

  if (tp_ctl_state (ctl) != TP_RUN_STATE_RUNNING)
    return PLACE_SHUT_DOWN;

  if (kind != TP_LANE_READY || tp_work_queue_is_paused (queue))
    return tp_work_queue_has_room (queue, kind) ? PLACE_IN_QUEUE : PLACE_SATURATED;

  if (n_workers == 0)
    return may_spawn ? PLACE_ON_NEW_WORKER : PLACE_NO_WORKER;

  may_grow = may_spawn && n_workers < tp_pool_get_setting (pool, TP_SETTING_MAX_SIZE);
  if (may_grow && n_workers < tp_pool_get_setting (pool, TP_SETTING_CORE_SIZE))
    return PLACE_ON_NEW_WORKER;
  if (may_grow &&
      tp_pool_get_setting (pool, TP_SETTING_GROWTH_POLICY) == TP_GROWTH_POLICY_THREADS_FIRST &&
      !tp_work_queue_has_idle_worker (queue))
    return PLACE_ON_NEW_WORKER;

  if (tp_work_queue_has_room (queue, kind))
    return PLACE_IN_QUEUE;

  return may_grow ? PLACE_ON_NEW_WORKER : PLACE_SATURATED;
}

/* Takes the lock, and a reference to the executor unless the pool has one or is paused. */
static inline void
lock_for_work (TpPool *pool)
{
  tp_pool_lock (pool);
  if (G_UNLIKELY (tp_relaxed_load (&pool->executor) == NULL) &&
      !tp_work_queue_is_paused (&pool->queue))
    {
      tp_pool_unlock_unchanged (pool);
      tp_pool_lock_with_executor (pool);
    }
}

/* Needs the lock, and unlocks. A new job can neither terminate the pool nor make it idle, so this
 * is tp_pool_unlock() without those checks. */
static inline void
enqueue (TpPool *pool, const TpJob *job, guint lane)
{
  gboolean checks_growth;

  tp_work_queue_push (&pool->queue, lane, job);
  checks_growth = G_UNLIKELY (tp_pool_get_setting (pool, TP_SETTING_GROWTH_POLICY) ==
                              TP_GROWTH_POLICY_WHEN_BLOCKED) &&
                  !pool->growth_check.is_armed && tp_pool_begin_growth_check (pool);
  tp_pool_unlock_unchanged (pool);

  if (checks_growth)
    tp_pool_arm_growth_check (pool);
  tp_pool_note_change (pool);
}

/* Needs the lock. */
static gboolean
has_only_spawning_workers (TpPool *pool)
{
  return pool->n_spawning > 0 && pool->n_spawning >= tp_pool_count_workers (pool);
}

static gboolean
first_spawn_is_decided (gpointer data)
{
  TpPool *pool = data;
  gboolean is_decided;

  tp_pool_lock (pool);
  is_decided = !has_only_spawning_workers (pool);
  tp_pool_unlock_unchanged (pool);

  return is_decided;
}

/* Needs the lock. Returns whether a job may enter the full queue, perhaps after evicting
 * another. */
static gboolean
make_room (TpPool *pool, guint lane, TpWhenFull *when_full)
{
  if (when_full->overfills)
    return TRUE;
  if (!tp_work_queue_evict (&pool->queue, TP_LANE_PRIORITY (lane), &when_full->evicted))
    return FALSE;

  tp_guard_begin_locked (&when_full->guard, pool);

  return TRUE;
}

/* Accepts @job into @lane or onto a new worker, or says why not; the job is then still the
 * caller's. @when_full may be NULL. */
TpAdmission
tp_pool_admit (
    TpPool *pool, const TpJob *job, guint lane, TpWhenFull *when_full, GError **spawn_error)
{
  gboolean may_spawn = TRUE;
  gboolean may_wait = TRUE;

  for (;;)
    {
      Placement placement;

      lock_for_work (pool);
      placement = choose_placement (pool, TP_LANE_KIND (lane), may_spawn);

      if (G_UNLIKELY (placement == PLACE_ON_NEW_WORKER))
        {
          if (tp_pool_add_worker (pool, job, spawn_error))
            return TP_ADMISSION_ACCEPTED;
          may_spawn = FALSE;
          continue;
        }

      /* No worker has a thread yet. If creating them fails, a job that was queued now would have
       * nobody to run it, so wait to see. */
      if (G_UNLIKELY (has_only_spawning_workers (pool)) && may_wait && placement != PLACE_SHUT_DOWN)
        {
          tp_pool_unlock (pool, 0);
          may_wait = tp_wait_until (&pool->watches, TP_POOL_EVENT_SPAWNED, first_spawn_is_decided,
                                    pool, tp_deadline_after (LONGEST_SPAWN_WAIT), NULL, NULL);
          continue;
        }

      if (G_UNLIKELY (placement == PLACE_SATURATED) && when_full != NULL &&
          make_room (pool, lane, when_full))
        placement = PLACE_IN_QUEUE;

      if (G_UNLIKELY (placement != PLACE_IN_QUEUE))
        {
          tp_pool_unlock (pool, 0);
          return (TpAdmission) placement;
        }

      enqueue (pool, job, lane);
      if (G_UNLIKELY (!may_spawn))
        g_clear_error (spawn_error);

      return TP_ADMISSION_ACCEPTED;
    }
}

/* What tp_pool_admit() will say to a ready job, unless somebody changes the pool first. */
TpAdmission
tp_pool_would_admit (TpPool *pool)
{
  Placement placement;

  tp_pool_lock (pool);
  placement = choose_placement (pool, TP_LANE_READY, TRUE);
  if (placement == PLACE_IN_QUEUE && !tp_work_queue_has_lasting_room (&pool->queue) &&
      !tp_pool_may_grow (pool))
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
            choose_placement (pool, TP_LANE_READY, TRUE) == PLACE_ON_NEW_WORKER;
  tp_pool_unlock_unchanged (pool);

  return has_one;
}
