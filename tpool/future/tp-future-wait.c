/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Blocking on a future, without walking into a deadlock.
 *
 * A worker that waits without a timeout runs the awaited task itself, and the tasks that this is
 * known to wait for, if they are ready in its own pool. It runs others only as a last resort: when
 * every worker is waiting, and what this one waits for may be behind the queue. Doing so freely
 * would be wrong, because the other task might wait for the one that is now buried beneath it.
 */

#include "tpool/tp-future.h"

#include "tpool/executor/tp-worker-private.h"
#include "tpool/tp-enums.h"
#include "tpool/util/tp-waiter-private.h"

/* Tasks are helped in their order, until this many are stacked on one thread. Older ones would go
 * on piling up, so from there on the newest go first: what the innermost task has just submitted. */
#define MAX_FAIR_HELP_DEPTH 16

/* How many may be stacked at all. */
#define MAX_HELP_DEPTH 1024

typedef struct
{
  TpFuture *future;
  TpPool *pool;     /* the future's, or NULL */
  TpWorker *helper; /* the calling worker, if it may run tasks meanwhile */
  gboolean is_blocked;
  GError *deadlock; /* one that came about during the wait */
} Wait;

static gboolean
has_ended (gpointer future)
{
  return tp_future_word_has_ended (tp_future_get_word (future));
}

/* The calling worker, if it is inside a task: only then is it known to be neither idle nor leaving. */
static TpWorker *
get_helper (void)
{
  TpWorker *worker = tp_worker_get_current ();

  if (worker == NULL || !worker->has_run || !worker->is_counted ||
      tp_relaxed_load (&worker->tally) % 2 == 0 || tp_pool_is_forked (worker->pool))
    return NULL;

  return worker;
}

/* Needs the lock. */
static gboolean
is_ready (TpPool *pool, TpFuture *future)
{
  guint lane;

  return !tp_work_queue_is_paused (&pool->queue) &&
         tp_work_queue_find (&pool->queue, &future->ticket, &lane) &&
         TP_LANE_KIND (lane) == TP_LANE_READY;
}

/* Runs @future here and now, if it is ready in the pool of the calling worker. */
gboolean
tp_future_run_in_place (TpFuture *future)
{
  TpWorker *worker = get_helper ();
  g_autoptr (TpPool) pool = NULL;
  gboolean taken;
  TpJob job;

  future = tp_future_get_runner (future);
  if (worker == NULL || tp_future_get_state (future) != TP_TASK_STATE_PENDING)
    return FALSE;

  pool = tp_future_ref_pool (future);
  if (pool != worker->pool)
    return FALSE;

  tp_pool_lock (pool);
  taken = is_ready (pool, future) && tp_work_queue_remove (&pool->queue, &future->ticket, &job);
  tp_pool_unlock (pool, taken ? TP_POOL_EVENT_ROOM : 0);

  g_clear_pointer (&pool, tp_pool_unref);
  if (taken)
    tp_run_nested_job (worker, &job);

  return taken;
}

typedef enum
{
  PLACE_IN_REACH,   /* ready in the helper's own pool */
  PLACE_ON_ITS_WAY, /* it will end without anything from the helper's queue */
  PLACE_UNKNOWN,    /* held back, not yet admitted, or a combination: it may wait for anything */
} Place;

static Place
locate (Wait *wait)
{
  TpFuture *runner = tp_future_get_runner (wait->future);
  Place place = PLACE_ON_ITS_WAY;
  TpPool *pool = wait->pool;
  guint lane;

  if (tp_future_get_state (runner) != TP_TASK_STATE_PENDING)
    return place;
  if (pool == NULL)
    return PLACE_UNKNOWN;

  tp_pool_lock (pool);
  if (pool == wait->helper->pool && is_ready (pool, runner))
    place = PLACE_IN_REACH;
  else if (tp_work_queue_find (&pool->queue, &runner->ticket, &lane)
               ? TP_LANE_KIND (lane) == TP_LANE_HELD
               : pool == wait->helper->pool)
    place = PLACE_UNKNOWN;
  tp_pool_unlock_unchanged (pool);

  return place;
}

/* Needs the lock of the helper's pool. Returns the events that this amounts to. */
static guint
set_blocked (Wait *wait, gboolean is_blocked)
{
  TpPool *pool = wait->helper->pool;
  gboolean was_blocked = wait->is_blocked;

  pool->n_blocked += (guint) (is_blocked - was_blocked);
  wait->is_blocked = is_blocked;

  return is_blocked && !was_blocked ? TP_POOL_EVENTS_CHANGE : 0;
}

/* Needs the lock of the helper's pool. */
static gboolean
take_last_resort (TpWorker *worker, Place place, TpJob *job)
{
  TpPool *pool = worker->pool;

  /* Another pool's worker that waits for this pool may be what this one waits for in turn. */
  if (place != PLACE_UNKNOWN && pool->n_foreign_waiters == 0)
    return FALSE;
  if (pool->n_blocked < tp_pool_count_workers (pool) || worker->help_depth == MAX_HELP_DEPTH)
    return FALSE;

  if (worker->help_depth < MAX_FAIR_HELP_DEPTH)
    return tp_work_queue_poll (&pool->queue, &worker->cursor, job);

  return tp_work_queue_take_newest (&pool->queue, job);
}

/* Counts the helper as blocked, unless it gets a job to run. */
static gboolean
block_or_take_job (Wait *wait, Place place, TpJob *job)
{
  TpPool *pool = wait->helper->pool;
  gboolean taken;
  guint events;

  tp_pool_lock (pool);
  events = set_blocked (wait, TRUE);
  taken = take_last_resort (wait->helper, place, job);
  if (taken)
    {
      set_blocked (wait, FALSE);
      events = TP_POOL_EVENT_ROOM;
    }
  tp_pool_unlock (pool, events);

  return taken;
}

static void
unblock (Wait *wait)
{
  if (wait->helper == NULL || !wait->is_blocked)
    return;

  tp_pool_lock (wait->helper->pool);
  set_blocked (wait, FALSE);
  tp_pool_unlock_unchanged (wait->helper->pool);
}

static void
count_foreign_waiter (Wait *wait, int change)
{
  if (wait->helper == NULL || wait->pool == NULL || wait->pool == wait->helper->pool)
    return;

  tp_pool_lock (wait->pool);
  wait->pool->n_foreign_waiters += (guint) change;
  tp_pool_unlock (wait->pool, change > 0 ? TP_POOL_EVENT_WORK : 0);
}

/* Sleeps once. A helper may come back with a job instead. */
static gboolean
sleep_or_take_job (Wait *wait, gint64 deadline, GCancellable *cancellable, TpJob *job)
{
  g_autoptr (TpWaiter) waiter = tp_waiter_new ();
  TpWatch *ended = tp_waiter_new_watch (waiter, TP_FUTURE_EVENT_ENDED);
  TpWatch *work = NULL;
  TpWatch *stall = NULL;
  gboolean ready = FALSE;
  gboolean taken = FALSE;

  tp_future_watch (wait->future, ended);

  if (wait->helper != NULL)
    {
      Place place;

      work = tp_waiter_new_watch (waiter, TP_POOL_EVENT_WORK);
      tp_pool_watch (wait->helper->pool, work);
      place = locate (wait);
      ready = place == PLACE_IN_REACH;
      taken = !ready && !has_ended (wait->future) && block_or_take_job (wait, place, job);
    }
  else
    {
      stall = tp_stall_watch (waiter);
      if (tp_any_future_needs_context () && tp_stall_count_for_caller (NULL) > 0)
        tp_future_check_deadlock (wait->future, &wait->deadlock);
    }

  if (!ready && !taken && wait->deadlock == NULL)
    tp_waiter_sleep (waiter, deadline, cancellable);

  tp_future_unwatch (wait->future, ended);
  if (work != NULL)
    tp_pool_unwatch (wait->helper->pool, work);
  if (stall != NULL)
    tp_stall_unwatch (stall);
  if (ready)
    unblock (wait);

  return taken;
}

/* Runs @future in place or, failing that, the tasks that it is known to wait for. */
static void
run_needed (TpFuture *future, GCancellable *cancellable)
{
  gboolean has_run_one = get_helper () != NULL;

  while (has_run_one && !has_ended (future) && !tp_future_run_in_place (future))
    {
      g_autoptr (GPtrArray) needed = tp_future_list_needed (future);

      has_run_one = FALSE;
      for (guint i = 0; i < needed->len; i++)
        if (!has_ended (future) && !g_cancellable_is_cancelled (cancellable))
          has_run_one |= tp_future_run_in_place (needed->pdata[i]);
    }
}

static gboolean
await_slowly (TpFuture *future, gint64 deadline, GCancellable *cancellable, GError **error)
{
  g_autoptr (TpPool) pool = tp_future_ref_pool (tp_future_get_runner (future));
  Wait wait = { future, pool, deadline == TP_NEVER ? get_helper () : NULL };
  gboolean may_go_on = TRUE;
  TpJob job;

  if (pool != NULL && !tp_pool_check_process (pool, error))
    return FALSE;

  count_foreign_waiter (&wait, 1);

  while (may_go_on && !has_ended (future) &&
         (may_go_on = tp_wait_may_go_on (deadline, cancellable, error)))
    {
      if (sleep_or_take_job (&wait, deadline, cancellable, &job))
        {
          wait.helper->help_depth++;
          tp_run_nested_job (wait.helper, &job);
          wait.helper->help_depth--;
        }
      else if (wait.deadlock != NULL)
        {
          g_propagate_error (error, wait.deadlock);
          may_go_on = FALSE;
        }
      else if (wait.helper != NULL && !wait.is_blocked)
        tp_future_run_in_place (future);
    }

  unblock (&wait);
  count_foreign_waiter (&wait, -1);

  return may_go_on;
}

/* Returns whether the future has ended. It does not look at how. */
gboolean
tp_future_await (TpFuture *future, gint64 deadline, GCancellable *cancellable, GError **error)
{
  if (has_ended (future))
    return TRUE;

  if (!tp_wait_may_go_on (deadline, cancellable, error) ||
      !tp_future_check_deadlock (future, error))
    return FALSE;

  if (deadline == TP_NEVER)
    run_needed (future, cancellable);

  return has_ended (future) || tp_wait_spin (has_ended, future) ||
         await_slowly (future, deadline, cancellable, error);
}

/**
 * tp_future_wait:
 * @future: a future
 * @timeout: how long to wait, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait
 * @error: why the work did not succeed, or why the wait ended first
 *
 * Blocks until the future has ended. A UI thread should use
 * [method@Future.wait_async] instead.
 *
 * @timeout and @cancellable end only the wait, and leave the task alone.
 * [method@Future.is_done] tells these errors from the task's own.
 *
 * On a worker of the same executor, a wait with no limit runs the awaited task
 * in place if it is still queued, so tasks can wait for tasks on a pool of any
 * size. If all workers are waiting, it may run other queued tasks too, so do not
 * wait while holding a lock that tasks take.
 *
 * It fails with %TP_EXECUTOR_ERROR_WOULD_DEADLOCK if the task cannot end
 * while this thread is blocked: it is the caller's own run, it needs a group
 * slot that the caller holds, or it needs the caller's main context, if only
 * because every worker is in a [class@ContextTask] that does.
 *
 * Returns: whether the work has succeeded
 */
gboolean
tp_future_wait (TpFuture *future, GTimeSpan timeout, GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (future != NULL, FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);
  g_return_val_if_fail (error == NULL || *error == NULL, FALSE);

  if (tp_future_word_state (tp_future_get_word (future)) == TP_TASK_STATE_SUCCEEDED)
    return TRUE;

  return tp_future_await (future, tp_deadline_after (timeout), cancellable, error) &&
         tp_future_propagate (future, error);
}
