/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Blocking on a future, without walking into a deadlock.
 *
 * A worker that waits without a timeout runs the awaited task itself, and the tasks that this is
 * known to wait for, if they are ready in its own pool. It runs others only as a last resort: when
 * every worker is waiting, and what this one waits for may be behind the queue. Doing so freely
 * would be wrong, because the other task might wait for the one that is now buried beneath it.
 */

#include "tpool/core/tp-future-control.h"

#include "tpool/base/tp-executor-error.h"
#include "tpool/base/tp-waiter-private.h"
#include "tpool/core/tp-worker-private.h"

/* Tasks are helped in their order, until this many are stacked on one thread. Older ones would go
 * on piling up, so from there on the newest go first: what the innermost task has just submitted. */
#define MAX_FAIR_HELP_DEPTH 16

/* How many may be stacked at all. */
#define MAX_HELP_DEPTH 1024

typedef struct
{
  TpFuture *future;
  TpCore *core;     /* the future's, or NULL */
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
      tp_relaxed_load (&worker->tally) % 2 == 0 || tp_core_is_forked (worker->core))
    return NULL;

  return worker;
}

/* Needs the lock. */
static gboolean
is_ready (TpCore *core, TpFuture *future)
{
  guint lane;

  return !tp_work_queue_is_paused (&core->queue) &&
         tp_work_queue_find (&core->queue, &future->ticket, &lane) &&
         TP_LANE_KIND (lane) == TP_LANE_READY;
}

/* Runs @future here and now, if it is ready in the pool of the calling worker. */
gboolean
tp_future_run_in_place (TpFuture *future)
{
  TpWorker *worker = get_helper ();
  g_autoptr (TpCore) core = NULL;
  gboolean taken;
  TpJob job;

  future = tp_future_get_runner (future);
  if (worker == NULL || tp_future_get_state (future) != TP_TASK_STATE_PENDING)
    return FALSE;

  core = tp_future_ref_core (future);
  if (core != worker->core)
    return FALSE;

  tp_core_lock (core);
  taken = is_ready (core, future) && tp_work_queue_remove (&core->queue, &future->ticket, &job);
  tp_core_unlock (core, taken ? TP_CORE_EVENT_ROOM : 0);

  g_clear_pointer (&core, tp_core_unref);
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
  TpCore *core = wait->core;
  guint lane;

  if (tp_future_get_state (runner) != TP_TASK_STATE_PENDING)
    return place;
  if (core == NULL)
    return PLACE_UNKNOWN;

  tp_core_lock (core);
  if (core == wait->helper->core && is_ready (core, runner))
    place = PLACE_IN_REACH;
  else if (tp_work_queue_find (&core->queue, &runner->ticket, &lane)
               ? TP_LANE_KIND (lane) == TP_LANE_HELD
               : core == wait->helper->core)
    place = PLACE_UNKNOWN;
  tp_core_unlock_unchanged (core);

  return place;
}

/* Needs the lock of the helper's pool. Returns the events that this amounts to. */
static guint
set_blocked (Wait *wait, gboolean is_blocked)
{
  TpCore *core = wait->helper->core;
  gboolean was_blocked = wait->is_blocked;

  core->n_blocked += (guint) (is_blocked - was_blocked);
  wait->is_blocked = is_blocked;

  return is_blocked && !was_blocked ? TP_CORE_EVENTS_CHANGE : 0;
}

/* Needs the lock of the helper's pool. */
static gboolean
take_last_resort (TpWorker *worker, Place place, TpJob *job)
{
  TpCore *core = worker->core;

  /* Another pool's worker that waits for this pool may be what this one waits for in turn. */
  if (place != PLACE_UNKNOWN && core->n_foreign_waiters == 0)
    return FALSE;
  if (core->n_blocked < tp_core_count_workers (core) || worker->help_depth == MAX_HELP_DEPTH)
    return FALSE;

  if (worker->help_depth < MAX_FAIR_HELP_DEPTH)
    return tp_work_queue_poll (&core->queue, &worker->cursor, job);

  return tp_work_queue_take_newest (&core->queue, job);
}

/* Counts the helper as blocked, unless it gets a job to run. */
static gboolean
block_or_take_job (Wait *wait, Place place, TpJob *job)
{
  TpCore *core = wait->helper->core;
  gboolean taken;
  guint events;

  tp_core_lock (core);
  events = set_blocked (wait, TRUE);
  taken = take_last_resort (wait->helper, place, job);
  if (taken)
    {
      set_blocked (wait, FALSE);
      events = TP_CORE_EVENT_ROOM;
    }
  tp_core_unlock (core, events);

  return taken;
}

static void
unblock (Wait *wait)
{
  if (wait->helper == NULL || !wait->is_blocked)
    return;

  tp_core_lock (wait->helper->core);
  set_blocked (wait, FALSE);
  tp_core_unlock_unchanged (wait->helper->core);
}

static void
count_foreign_waiter (Wait *wait, int change)
{
  if (wait->helper == NULL || wait->core == NULL || wait->core == wait->helper->core)
    return;

  tp_core_lock (wait->core);
  wait->core->n_foreign_waiters += (guint) change;
  tp_core_unlock (wait->core, change > 0 ? TP_CORE_EVENT_WORK : 0);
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

      work = tp_waiter_new_watch (waiter, TP_CORE_EVENT_WORK);
      tp_core_watch (wait->helper->core, work);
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
    tp_core_unwatch (wait->helper->core, work);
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
  g_autoptr (TpCore) core = tp_future_ref_core (tp_future_get_runner (future));
  Wait wait = { future, core, deadline == TP_NEVER ? get_helper () : NULL };
  gboolean may_go_on = TRUE;
  TpJob job;

  if (core != NULL && !tp_core_check_process (core, error))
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
