/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Running the thread function of a GTask.
 *
 * Most GTasks need nothing from GIO's pool: their function returns the result, and that schedules
 * the callback. But return-on-cancel works only for a task that g_task_run_in_thread() has started.
 * Only then does GIO complete it on cancellation, ignore the function's late result, and let
 * g_task_set_return_on_cancel() fail. So such a task is also *handed to GIO*, with a stand-in for
 * its function that returns when the real one has.
 *
 * g_task_run_in_thread() looks at the cancellable before it connects to it, and misses a
 * cancellation that another thread makes in between. So the submitter, which is usually the thread
 * that cancels, hands the task over if a worker is free. A task that has to queue must not occupy
 * one of GIO's threads meanwhile, and is handed over only when its function is about to run or it
 * is cancelled.
 */

#include "tpool/executor/tp-executor-private.h"

/* The data of the future that runs a GTask. It is counted, for the handler of the cancellable. */
typedef struct
{
  GTaskThreadFunc func;
  GTask *gtask;   /* belongs to the thread that has claimed it, which clears it when done */
  gulong handler; /* on the cancellable of the GTask, until that is claimed */

  GMutex lock;
  TpFuture *unclaimed; /* the future, borrowed, until the GTask is claimed */
  gboolean is_handed_to_gio;
} Work;

static void
work_clear (gpointer work)
{
  g_mutex_clear (&((Work *) work)->lock);
}

static void
work_unref (gpointer work)
{
  g_atomic_rc_box_release_full (work, work_clear);
}

/* GIO's side */

/* Names the queue, kept on the GTask, that tells the stand-in to return. */
#define STAND_IN_RELEASE "tp-stand-in-release"

static void
stand_in (GTask *gtask, gpointer source, gpointer data, GCancellable *cancellable)
{
  GAsyncQueue *release = g_object_get_data (G_OBJECT (gtask), STAND_IN_RELEASE);

  if (release != NULL)
    g_async_queue_pop (release);
}

/* Needs the lock or the claim, once @work is shared. Calls no user code. */
static void
hand_to_gio_if_needed (Work *work)
{
  GCancellable *cancellable = g_task_get_cancellable (work->gtask);

  if (work->is_handed_to_gio || cancellable == NULL || !g_task_get_return_on_cancel (work->gtask))
    return;

  /* GIO completes a cancelled task at once, so then the stand-in has nothing to wait for. */
  if (!g_cancellable_is_cancelled (cancellable))
    g_object_set_data_full (G_OBJECT (work->gtask), STAND_IN_RELEASE, g_async_queue_new (),
                            (GDestroyNotify) g_async_queue_unref);

  work->is_handed_to_gio = TRUE;
  g_task_run_in_thread (work->gtask, stand_in);
}

/* The executor's side */

/* Either the worker claims the GTask, or the thread that reports why there will be no worker. This
 * succeeds once, even if the job is handed back as a TpTask and submitted again. */
static gboolean
claim (Work *work)
{
  gboolean succeeds;

  g_mutex_lock (&work->lock);
  succeeds = g_steal_pointer (&work->unclaimed) != NULL;
  g_mutex_unlock (&work->lock);

  if (succeeds)
    tp_clear_signal_handler (&work->handler, g_task_get_cancellable (work->gtask));

  return succeeds;
}

/* Like GIO, this drops the GTask on the worker, without waiting for any main context. */
static void
let_go (Work *work)
{
  g_autoptr (GTask) gtask = g_steal_pointer (&work->gtask);
  GAsyncQueue *release =
      work->is_handed_to_gio ? g_object_get_data (G_OBJECT (gtask), STAND_IN_RELEASE) : NULL;

  if (release != NULL)
    g_async_queue_push (release, gtask);
}

static void
run_function (TpFuture *future, gpointer data)
{
  Work *work = data;

  if (claim (work))
    {
      hand_to_gio_if_needed (work);
      work->func (work->gtask, g_task_get_source_object (work->gtask),
                  g_task_get_task_data (work->gtask), g_task_get_cancellable (work->gtask));
      let_go (work);
    }

  tp_future_return_void (future);
}

/* Returns the future's error in place of a function that never started, or whose thread died. */
static void
answer_for_function (gpointer data)
{
  TpFuture *future = data;
  Work *work = future->data;
  const GError *error = tp_future_get_error (future);

  if (claim (work) || g_error_matches (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED))
    {
      /* If return-on-cancel has completed the task, its callback may be reading it now. */
      if (!work->is_handed_to_gio ||
          !g_cancellable_is_cancelled (g_task_get_cancellable (work->gtask)))
        g_task_return_error (work->gtask, g_error_copy (error));
      let_go (work);
    }

  tp_future_real_send_home (future);
}

static void
send_home (TpFuture *future)
{
  if (tp_future_get_state (future) == TP_TASK_STATE_SUCCEEDED)
    tp_future_real_send_home (future);
  else
    tp_pool_call_out (tp_future_peek_pool (future), answer_for_function, future);
}

/* As in GIO, a cancelled function still runs, and next, since it will probably return at once. */
static void
cancelled_cb (gpointer data)
{
  Work *work = data;
  g_autoptr (TpFuture) future = NULL;
  g_autoptr (TpPool) pool = NULL;

  g_mutex_lock (&work->lock);
  if (work->unclaimed != NULL)
    {
      future = tp_future_ref (work->unclaimed);
      hand_to_gio_if_needed (work);
    }
  g_mutex_unlock (&work->lock);

  pool = future != NULL ? tp_future_ref_pool (future) : NULL;
  if (pool != NULL)
    tp_pool_reorder (pool, future, TP_PRIORITY_HIGHEST, TRUE);
}

static TpPriority
convert_priority (int priority)
{
  if (priority <= G_PRIORITY_HIGH)
    return TP_PRIORITY_HIGHEST;
  if (priority >= G_PRIORITY_LOW)
    return TP_PRIORITY_LOWEST;

  return priority < G_PRIORITY_DEFAULT   ? TP_PRIORITY_HIGH
         : priority > G_PRIORITY_DEFAULT ? TP_PRIORITY_LOW
                                         : TP_PRIORITY_NORMAL;
}

/**
 * tp_executor_run_gtask: (skip)
 * @self: an executor
 * @task: a GIO task
 * @func: its thread function
 *
 * Does what [method@Gio.Task.run_in_thread] does, on this executor.
 *
 * As there, @func runs even if the task is cancelled while it is queued, and
 * [method@Gio.Task.set_return_on_cancel] completes a cancelled task at once.
 * The task's priority and name carry over.
 *
 * If the executor rejects, discards or drains the task, @func does not run, and
 * the task returns the error that says so.
 *
 * Two things differ, because GIO keeps them to its own pool. Return-on-cancel
 * must be set before this call; @func may then turn it off and on again. And
 * without it, the callback is scheduled when @func returns the task's result,
 * which should therefore be the last thing that @func does.
 */
void
tp_executor_run_gtask (TpExecutor *self, GTask *task, GTaskThreadFunc func)
{
  static const TpFutureClass gtask_class = { .send_home = send_home };
  g_autoptr (TpFuture) future = NULL;
  GCancellable *cancellable;
  TpFutureExtra *extra;
  TpPriority priority;
  Work *work;

  g_return_if_fail (TP_IS_EXECUTOR (self));
  g_return_if_fail (G_IS_TASK (task));
  g_return_if_fail (func != NULL);

  work = g_atomic_rc_box_new0 (Work);
  work->func = func;
  work->gtask = g_object_ref (task);
  g_mutex_init (&work->lock);

  /* A TpTask would do, but costs as much again as the GTask. */
  future = tp_executor_new_future (self, NULL, FALSE, run_function, g_atomic_rc_box_acquire (work),
                                   work_unref);
  work->unclaimed = future;
  extra = tp_future_new_extra (future, &gtask_class, sizeof *extra);
  extra->name = g_strdup (g_task_get_name (task));
  if (extra->name != NULL)
    tp_pool_track (future);
  if (tp_executor_wants_times (self))
    tp_future_record_times (future);

  if (g_task_get_return_on_cancel (task) && tp_pool_has_free_worker (tp_executor_get_pool (self)))
    hand_to_gio_if_needed (work);

  cancellable = g_task_get_cancellable (task);
  if (cancellable != NULL)
    work->handler = tp_cancellable_listen (cancellable, cancelled_cb,
                                           g_atomic_rc_box_acquire (work), work_unref);

  priority = convert_priority (g_task_get_priority (task));
  tp_executor_admit_future (self, future, TP_LANE (TP_LANE_READY, priority), NULL, NULL);
  tp_future_drop_if_aborted (future);

  /* An earlier cancellation found nothing in the queue to move. */
  if (g_cancellable_is_cancelled (cancellable))
    cancelled_cb (work);
  work_unref (work);
}
