/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The loop of a worker's thread: get a task, run it. */

#include "tpool/executor/tp-worker-private.h"

#include "tpool/future/tp-wait-graph-private.h"
#include "tpool/util/tp-block-private.h"

/* Needs the lock. */
void
tp_worker_set_idle (TpWorker *worker, gboolean is_idle)
{
  worker->pool->queue.n_idle += (guint) (is_idle - worker->is_idle);
  worker->is_idle = is_idle;
}

/* Needs the lock. */
void
tp_worker_uncount (TpWorker *worker)
{
  tp_worker_set_idle (worker, FALSE);
  worker->is_counted = FALSE;
  tp_ctl_remove_worker (&worker->pool->ctl);
}

/* The cancellable of bare functions. Only tp_pool_interrupt() cancels it, and for good. */

void
tp_worker_clear_cancellable (TpWorker *worker)
{
  GCancellable *interrupter;

  if (worker->cancellable == NULL)
    return;

  tp_fork_defer ();
  tp_pool_lock (worker->pool);
  interrupter = g_steal_pointer (&worker->interrupter);
  tp_pool_unlock_unchanged (worker->pool);

  if (g_cancellable_get_current () == worker->cancellable)
    g_cancellable_pop_current (worker->cancellable);
  g_clear_object (&worker->cancellable);
  g_clear_object (&interrupter);
  tp_fork_allow ();
}

static void
renew_cancellable (TpWorker *worker)
{
  TpPool *pool = worker->pool;
  TpThreadId thread_id = tp_thread_get_id ();
  g_autoptr (GCancellable) interrupter = NULL;

  tp_worker_clear_cancellable (worker);
  tp_fork_defer ();
  worker->cancellable = g_cancellable_new ();
  g_cancellable_push_current (worker->cancellable);
  tp_fork_allow ();

  interrupter = g_object_ref (worker->cancellable);

  tp_pool_lock (pool);
  if (tp_pool_get_state (pool) < TP_RUN_STATE_STOP)
    worker->interrupter = g_steal_pointer (&interrupter);
  worker->thread_id = thread_id;
  worker->has_thread_id = TRUE;
  tp_pool_unlock_unchanged (pool);

  g_cancellable_cancel (interrupter);
}

/* Getting a task */

static inline gboolean
has_surplus (TpPool *pool)
{
  return tp_pool_count_workers (pool) > tp_relaxed_load (&pool->max_size);
}

/* Needs the lock. The time at which a worker that is idle may leave. */
static gint64
get_retirement_time (TpWorker *worker, gint64 idle_since)
{
  TpPool *pool = worker->pool;
  guint n_workers = tp_pool_count_workers (pool);

  /* The last worker never leaves a backlog, which can be there because of a pause. */
  if (n_workers == 1 && tp_work_queue_count (&pool->queue, TP_LANE_READY) > 0)
    return TP_NEVER;

  /* This thread's scheduling is worse than the process's. The next submission starts a new worker,
   * perhaps from a thread that can give it the right priority. */
  if (worker->is_demoted)
    return idle_since;

  if (!pool->allow_core_timeout && n_workers <= tp_relaxed_load (&pool->core_size))
    return TP_NEVER;

  return tp_deadline_from (idle_since, pool->keep_alive);
}

/* Needs the lock. Returns FALSE if the worker is to leave, for one of three reasons: there are more
 * workers than the maximum; the pool is shut down and has no job left; or the worker has been idle
 * for the keep-alive time, and the pool can do without it. */
static gboolean
wait_for_job (TpWorker *worker, TpJob *job)
{
  TpPool *pool = worker->pool;
  gint64 idle_since = 0;
  gint64 trim_at = 0;

  while (!has_surplus (pool))
    {
      gint64 deadline;

      if (tp_work_queue_poll (&pool->queue, &worker->cursor, job))
        return TRUE;

      if (tp_pool_get_state (pool) != TP_RUN_STATE_RUNNING &&
          tp_work_queue_count_all (&pool->queue) == 0)
        return FALSE;

      /* The first time round, announce that this worker is idle: that is room for a hand-off, and
       * the last worker to go idle releases the executor. Later, come here when the heap is due a
       * trim. */
      if (tp_deadline_has_passed (trim_at))
        {
          if (idle_since == 0)
            idle_since = g_get_monotonic_time ();
          tp_worker_set_idle (worker, TRUE);
          tp_pool_unlock (pool, TP_POOL_EVENT_ROOM);
          trim_at = tp_heap_trim ();
          tp_pool_lock (pool);
          continue;
        }

      deadline = get_retirement_time (worker, idle_since);
      if (tp_deadline_has_passed (deadline))
        return tp_work_queue_take_unlisted (&pool->queue, job);

      if (tp_work_queue_sleep (&pool->queue, &worker->cursor, MIN (deadline, trim_at), job))
        return TRUE;
    }

  return FALSE;
}

static gboolean
get_task_slowly (TpWorker *worker, TpJob *job)
{
  TpPool *pool = worker->pool;
  gboolean found;

  tp_pool_lock (pool);
  found = wait_for_job (worker, job);
  if (found)
    {
      tp_worker_set_idle (worker, FALSE);

      /* After a shutdown, that may have been the last job that the other idle workers stayed
       * for. */
      if (tp_pool_get_state (pool) == TP_RUN_STATE_RUNNING)
        tp_pool_unlock_unchanged (pool);
      else
        tp_pool_unlock (pool, 0);
    }
  else
    {
      tp_worker_uncount (worker);
      tp_pool_unlock (pool, TP_POOL_EVENTS_CHANGE);
    }

  return found;
}

static inline gboolean
get_task (TpWorker *worker, TpJob *job)
{
  TpWorkQueue *queue = &worker->pool->queue;

  if (G_LIKELY (!has_surplus (worker->pool)) &&
      (tp_work_queue_claim (queue, &worker->cursor, job) ||
       tp_work_queue_spin (queue, &worker->cursor, &worker->spinner, job)))
    return TRUE;

  return get_task_slowly (worker, job);
}

/* The run loop */

static inline void
announce_taking (TpWorker *worker)
{
  TpPool *pool = worker->pool;

  /* Either this sees the watch, or the watcher sees the job taken; see tp_batch_take(). */
  guint events =
      atomic_load (&pool->watches.events) & (TP_POOL_EVENT_TAKEN | TP_POOL_EVENT_TAKEN_MANY);

  if (G_LIKELY (events == 0))
    return;

  if (worker->cursor.index & tp_relaxed_load (&pool->taken_many_mask))
    events &= ~(guint) TP_POOL_EVENT_TAKEN_MANY;
  tp_watch_list_fire (&pool->watches, events);
}

/* Returns FALSE in the child, if the task has forked. This thread is no worker there. */
static inline gboolean
run_task (TpWorker *worker, const TpJob *job)
{
  TpPool *pool = worker->pool;

  announce_taking (worker);
  tp_pool_note_change (pool);
  tp_job_run (worker, job);
  if (tp_fork_happened_since (worker->fork_stamp))
    return FALSE;

  /* No tp_pool_note_change() is needed: taking the next task, or going idle, calls it. */
  tp_worker_add_to_tally (worker, 1);

  if (G_UNLIKELY (worker->has_lent_place) && !worker->is_spare)
    tp_wait_graph_finish_lending (worker);

  /* If a task has cancelled its own cancellable, that must not reach the next one. */
  if (G_UNLIKELY (g_cancellable_is_cancelled (worker->cancellable)) &&
      tp_pool_get_state (pool) < TP_RUN_STATE_STOP)
    renew_cancellable (worker);

  return TRUE;
}

static void
spare_loop (TpWorker *spare)
{
  while (run_task (spare, &spare->first_job))
    {
      tp_spare_end_loan (spare, TRUE);
      if (!tp_spare_wait_for_loan (spare))
        break;

      tp_worker_add_to_tally (spare, 1);
    }
}

void
tp_worker_loop (TpWorker *worker)
{
  gboolean go_on = TRUE;
  TpJob job;

  renew_cancellable (worker);
  if (worker->is_spare)
    {
      spare_loop (worker);
      return;
    }

  if (worker->has_first_job)
    go_on = run_task (worker, &worker->first_job);

  while (go_on && get_task (worker, &job))
    {
      tp_worker_add_to_tally (worker, 1);
      go_on = run_task (worker, &job);
    }
}
