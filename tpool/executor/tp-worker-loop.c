/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What a worker does: get a task, and run it. */

#include "tpool/executor/tp-worker-private.h"

#include "tpool/executor/tp-executor-private.h"
#include "tpool/future/tp-wait-graph-private.h"
#include "tpool/util/tp-util-private.h"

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
  atomic_fetch_sub (&worker->pool->ctl, 1);
}

/* The cancellable of bare functions. Only shutdown_now() cancels it, and for good. */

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
  return tp_pool_count_workers (pool) > tp_pool_get_setting (pool, TP_SETTING_MAX_SIZE);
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

  if (!tp_pool_get_setting (pool, TP_SETTING_CORE_TIMEOUT) &&
      n_workers <= tp_pool_get_setting (pool, TP_SETTING_CORE_SIZE))
    return TP_NEVER;

  return tp_deadline_from (idle_since, tp_pool_get_setting (pool, TP_SETTING_KEEP_ALIVE));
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

      if (!tp_pool_is_running (pool) && tp_work_queue_count_all (&pool->queue) == 0)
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
      if (tp_pool_is_running (pool))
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

/* Running a job */

/* The executor, if its class has before_execute or after_execute. The pool keeps it alive while a
 * job runs. */
static inline TpExecutor *
get_hooked_executor (TpPool *pool)
{
  return G_UNLIKELY (pool != NULL && tp_relaxed_load (&pool->has_execute_hooks))
             ? atomic_load (&pool->executor)
             : NULL;
}

/* Whether @job can run with no thread. The execute hooks must be called on a worker's thread, so in
 * a pool that has them, no job can. */
gboolean
tp_job_is_threadless (TpPool *pool, const TpJob *job)
{
  TpFuture *future = tp_job_get_future (job);

  return future != NULL && tp_future_to_job (future).is_threadless &&
         !tp_relaxed_load (&pool->has_execute_hooks);
}

/* Takes the job of a future whose work has returned. @frame and @executor may be NULL. */
static inline void
end_future (TpFuture *future, TpFrame *frame, TpExecutor *executor)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);
  gboolean repeats = extra != NULL && extra->klass->repeat != NULL && tp_future_rewind (future);

  if (!repeats)
    tp_future_finish (future);
  if (executor != NULL)
    tp_executor_after_execute (executor, future);
  if (frame != NULL)
    frame->job.data = NULL;

  if (repeats)
    extra->klass->repeat (future);
  else
    tp_future_send_home (future);
}

/* Records which operation occupies the worker, for the wait-for graph. */
static void
set_threadless_future (TpWorker *worker, TpFuture *future)
{
  tp_pool_lock (worker->pool);
  worker->threadless_future = future;
  tp_pool_unlock_unchanged (worker->pool);

  if (future != NULL)
    tp_watch_list_fire (&tp_wait_graph_watches, TP_GRAPH_EVENT_CONTEXT);
}

static gboolean
has_returned (gpointer future)
{
  return tp_future_has (future, TP_FUTURE_RETURNED);
}

/* For a threadless job that a worker with a thread has taken. The thread sleeps until the operation
 * is over, which keeps its per-thread state for later tasks. */
static void
sleep_through_operation (TpWorker *worker, TpFuture *future)
{
  set_threadless_future (worker, future);
  tp_wait_until (&tp_future_peek_extra (future)->watches, TP_FUTURE_EVENT_RETURNED, has_returned,
                 future, TP_NEVER, NULL, NULL);
  set_threadless_future (worker, NULL);
}

/* Without @worker there are no hooks. If the work forks, the rest is left to the parent. */
static inline void
run_in_frame (TpWorker *worker, TpFrame *frame)
{
  TpExecutor *executor = get_hooked_executor (worker != NULL ? worker->pool : NULL);
  TpFuture *future = tp_job_get_future (&frame->job);
  guint fork_stamp = tp_relaxed_load (&tp_fork_generation);
  TpJob job = frame->job;

  tp_race_point ();
  if (future != NULL && G_UNLIKELY (!tp_future_start (future)))
    {
      end_future (future, frame, NULL);
      return;
    }

  if (executor != NULL)
    tp_executor_before_execute (executor, future);

  if (future != NULL)
    future->work (future, future->data);
  else
    job.func (job.data);

  if (tp_fork_happened_since (fork_stamp))
    return;

  if (future != NULL)
    {
      if (G_UNLIKELY (tp_future_to_job (future).is_threadless) && worker != NULL)
        sleep_through_operation (worker, future);
      end_future (future, frame, executor);
      return;
    }

  if (executor != NULL)
    tp_executor_after_execute (executor, NULL);

  frame->job = (TpJob){ 0 };
  if (job.destroy != NULL)
    job.destroy (job.data);
}

/* For the caller-runs policy. No hook is called, and no counter changes. */
void
tp_job_run_in_caller (const TpJob *job)
{
  TpFrame *frame = g_new (TpFrame, 1); /* see TpWorker.frame */
  guint fork_stamp = tp_relaxed_load (&tp_fork_generation);

  *frame = (TpFrame){ *job, .outer = tp_this_thread.frame };
  tp_this_thread.frame = frame;
  run_in_frame (NULL, frame);
  if (!tp_fork_happened_since (fork_stamp))
    tp_this_thread.frame = frame->outer;
  g_free (frame);
}

/* Running a job on no thread */

static void
operation_returned (TpWatch *watch)
{
  TpWorker *worker = TP_CONTAINER_OF (watch, TpWorker, returned);

  set_threadless_future (worker, NULL);
  end_future (tp_job_get_future (&worker->first_job), NULL, NULL);
  tp_worker_add_to_tally (worker, 1);

  if (worker->is_spare)
    tp_spare_end_loan (worker, FALSE);
  else
    tp_worker_replace (worker, TRUE);
  tp_worker_remove (worker);
  tp_worker_unref (worker);
}

/* Takes a new worker, and starts its first job. The worker leaves when that is over. */
void
tp_job_run_threadless (TpWorker *worker)
{
  g_autoptr (TpFuture) future = tp_future_ref (tp_job_get_future (&worker->first_job));
  gboolean starts = tp_future_start (future);

  set_threadless_future (worker, future);
  if (starts)
    future->work (future, future->data);
  else
    tp_future_mark_returned (future);

  /* Only now, so that the job cannot end while its work is still being called. */
  tp_future_watch (future, &worker->returned, TP_FUTURE_EVENT_RETURNED, operation_returned);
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
  worker->frame.job = *job;
  worker->frame.number = 0;
  run_in_frame (worker, &worker->frame);
  if (tp_fork_happened_since (worker->fork_stamp))
    return FALSE;

  /* No tp_pool_note_change() is needed: taking the next task, or going idle, calls it. */
  tp_worker_add_to_tally (worker, 1);

  if (G_UNLIKELY (worker->has_offered_place) && !worker->is_spare)
    tp_worker_finish_lending (worker);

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
