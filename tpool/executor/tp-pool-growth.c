/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Starting workers other than for a submission: ahead of need, for a backlog, and when blocked. */

#include "tpool/executor/tp-worker-private.h"

#define CHECK_INTERVAL (15 * G_TIME_SPAN_MILLISECOND)

/* A thread that waits for a busy lock, such as an interpreter's, looks blocked too. So unless every
 * worker is blocked, the pool grows only after this many checks in which no task was completed. */
#define CHECKS_WITHOUT_PROGRESS 20

gboolean
tp_pool_prestart (TpPool *pool)
{
  tp_pool_lock (pool);
  if (tp_pool_is_running (pool) &&
      tp_pool_count_workers (pool) < tp_pool_get_setting (pool, TP_SETTING_CORE_SIZE))
    return tp_pool_add_worker (pool, NULL, NULL);

  tp_pool_unlock_unchanged (pool);

  return FALSE;
}

/* For a backlog */

/* Needs the lock. Whether admission would have started a worker for the jobs that are ready. */
gboolean
tp_pool_backlog_needs_worker (TpPool *pool)
{
  TpWorkQueue *queue = &pool->queue;
  guint n_workers = tp_pool_count_workers (pool);

  if (n_workers >= tp_pool_get_setting (pool, TP_SETTING_MAX_SIZE) ||
      !tp_work_queue_has_backlog (queue))
    return FALSE;

  return n_workers < MAX (tp_pool_get_setting (pool, TP_SETTING_CORE_SIZE), 1) ||
         tp_pool_get_setting (pool, TP_SETTING_GROWTH_POLICY) == TP_GROWTH_POLICY_THREADS_FIRST ||
         tp_work_queue_is_overfull (queue);
}

/* Starts the workers that the ready jobs need. Call it after a change that did not go through
 * tp_pool_admit(), such as a move between lanes or a new setting. */
void
tp_pool_grow_for_backlog (TpPool *pool)
{
  gboolean checks_growth;

  for (tp_pool_lock (pool); tp_pool_backlog_needs_worker (pool); tp_pool_lock (pool))
    if (!tp_pool_add_worker (pool, NULL, NULL))
      return;

  checks_growth = !pool->growth_check.is_armed && tp_pool_begin_growth_check (pool);
  tp_pool_unlock_unchanged (pool);

  if (checks_growth)
    tp_pool_arm_growth_check (pool);
}

/* When blocked. While jobs wait for a worker, a timer looks at what the workers' threads are
 * doing. */

/* Needs the lock. If this returns TRUE, call tp_pool_arm_growth_check() after unlocking. */
gboolean
tp_pool_begin_growth_check (TpPool *pool)
{
  pool->growth_check.is_armed =
      tp_pool_get_setting (pool, TP_SETTING_GROWTH_POLICY) == TP_GROWTH_POLICY_WHEN_BLOCKED &&
      tp_pool_may_grow (pool) && tp_work_queue_has_backlog (&pool->queue);
  if (!pool->growth_check.is_armed)
    pool->growth_check.n_all_blocked = pool->growth_check.n_no_progress = 0;

  return pool->growth_check.is_armed;
}

/* Counts the workers that are using a processor, up to @enough, and the tasks completed so far. */
static guint
count_running (TpPool *pool, guint enough, guint64 *n_completed)
{
  g_autoptr (GArray) threads = g_array_new (FALSE, FALSE, sizeof (TpThreadId));
  guint n_running = 0;

  tp_pool_lock (pool);
  *n_completed = pool->n_completed;
  for (GList *link = pool->workers.head; link != NULL; link = link->next)
    {
      TpWorker *worker = link->data;
      guint64 tally = tp_relaxed_load (&worker->tally);

      *n_completed += tally / 2;
      if (worker->is_spare ? tally % 2 == 0 : !worker->is_counted)
        continue;

      if (!worker->has_thread_id || worker->is_idle || worker->threadless_future != NULL ||
          tp_relaxed_load (&worker->works_elsewhere))
        n_running++;
      else
        g_array_append_val (threads, worker->thread_id);
    }
  tp_pool_unlock_unchanged (pool);

  for (guint i = 0; i < threads->len && n_running < enough; i++)
    n_running += !tp_thread_is_blocked (g_array_index (threads, TpThreadId, i));

  return n_running;
}

static void
check_growth (TpTimer *timer)
{
  TpPool *pool = TP_CONTAINER_OF (timer, TpPool, growth_check.timer);
  TpGrowthCheck *check = &pool->growth_check;
  guint enough = (guint) MAX (tp_pool_get_setting (pool, TP_SETTING_CORE_SIZE), 1);
  guint64 n_completed;
  guint n_running = count_running (pool, enough, &n_completed);

  tp_pool_lock (pool);
  check->n_all_blocked = n_running == 0 ? check->n_all_blocked + 1 : 0;
  check->n_no_progress =
      n_running < enough && n_completed == check->n_completed ? check->n_no_progress + 1 : 0;
  check->n_completed = n_completed;

  if (!tp_pool_begin_growth_check (pool))
    {
      tp_pool_unlock_unchanged (pool);
      return;
    }

  if (check->n_all_blocked >= 2 || check->n_no_progress >= CHECKS_WITHOUT_PROGRESS)
    {
      check->n_no_progress = 0;
      tp_pool_add_worker (pool, NULL, NULL);
    }
  else
    tp_pool_unlock_unchanged (pool);

  tp_pool_arm_growth_check (pool);
}

void
tp_pool_arm_growth_check (TpPool *pool)
{
  if (tp_timer_arm (&pool->growth_check.timer, pool, TP_TASK_STATE_NEW,
                    tp_deadline_after (CHECK_INTERVAL), check_growth, NULL))
    return;

  /* There is no timer thread. The next submission tries again. */
  tp_pool_lock (pool);
  pool->growth_check.is_armed = FALSE;
  tp_pool_unlock_unchanged (pool);
}
