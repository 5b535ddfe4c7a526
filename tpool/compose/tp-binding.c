/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What a language binding needs in order to put its own kind of future in front of a TpFuture. */

#include "tpool/compose/tp-binding.h"

#include "tpool/base/tp-clock-private.h"
#include "tpool/core/tp-worker-private.h"
#include "tpool/object/tp-executor-private.h"

typedef struct
{
  TpFutureFunc func;
  gpointer data;
  GDestroyNotify destroy;
} Closure;

static void
closure_clear (Closure *closure)
{
  if (closure->destroy != NULL)
    closure->destroy (closure->data);
}

/**
 * tp_future_get_current:
 *
 * Gets the future of the work that the calling thread is running. Inside a
 * nested wait, that is the innermost one.
 *
 * Returns: (transfer none) (nullable): the future, or %NULL outside such work
 */
TpFuture *
tp_future_get_current (void)
{
  return tp_run_get_current ();
}

/**
 * tp_future_is_homebound:
 * @future: a future
 *
 * Tells where the work's data is released.
 *
 * Returns: %TRUE if on the submitter's main context, %FALSE if on the worker
 */
gboolean
tp_future_is_homebound (TpFuture *future)
{
  g_return_val_if_fail (future != NULL, FALSE);

  return tp_future_has (future, TP_FUTURE_HOMEBOUND);
}

/**
 * tp_future_try_wait:
 * @future: a future
 * @timeout: how long to wait, in microseconds, or -1 for no limit
 *
 * Like [method@Future.wait], but it neither reads the outcome nor makes an error,
 * which is costly in a binding.
 *
 * Returns: whether the future has ended; %FALSE at once if waiting would deadlock
 */
gboolean
tp_future_try_wait (TpFuture *future, GTimeSpan timeout)
{
  g_return_val_if_fail (future != NULL, FALSE);

  return tp_future_await (future, tp_deadline_after (timeout), NULL, NULL);
}

typedef struct
{
  TpWatch ended;
  TpFuture *future;
  Closure closure;
} Listener;

static void
listener_fire (TpWatch *watch)
{
  g_autofree Listener *listener = TP_CONTAINER_OF (watch, Listener, ended);

  listener->closure.func (listener->future, listener->closure.data);
  closure_clear (&listener->closure);
}

/**
 * tp_future_when_done:
 * @future: a future
 * @func: (scope notified) (closure user_data) (destroy destroy): called once
 * @user_data: data for @func
 * @destroy: (nullable): releases @user_data, right after @func
 *
 * Calls a function on the thread that ends the future, or inside this call if it
 * has ended. No main context is involved, and @func should be brief.
 *
 * JavaScript cannot be called on any thread, so it is an error to use this in a
 * process that hosts GJS. Use [method@Future.wait_async] there.
 */
void
tp_future_when_done (TpFuture *future,
                     TpFutureFunc func,
                     gpointer user_data,
                     GDestroyNotify destroy)
{
  Listener *listener;

  g_return_if_fail (future != NULL);
  g_return_if_fail (func != NULL);
  g_return_if_fail (!tp_hosts_gjs ());

  listener = g_new0 (Listener, 1);
  listener->future = future;
  listener->closure = (Closure){ func, user_data, destroy };
  tp_future_watch (future, tp_watch_init (&listener->ended, TP_FUTURE_EVENT_ENDED, listener_fire));
}

typedef struct
{
  Closure work;
  Closure done;
} Dispatch;

static void
dispatch_work (TpFuture *future, gpointer data)
{
  Dispatch *dispatch = data;

  dispatch->work.func (future, dispatch->work.data);
}

static void
dispatch_done (TpFuture *future, gpointer data)
{
  Dispatch *dispatch = data;

  dispatch->done.func (future, dispatch->done.data);
}

static void
dispatch_free (gpointer data)
{
  g_autofree Dispatch *dispatch = data;

  closure_clear (&dispatch->work);
  closure_clear (&dispatch->done);
}

/**
 * tp_executor_dispatch_full:
 * @self: an executor
 * @work: (scope notified) (closure work_data) (destroy work_destroy): the work, which runs on a
 *   worker
 * @work_data: data for @work
 * @work_destroy: (nullable): releases @work_data
 * @done: (scope notified) (closure done_data) (destroy done_destroy): called on the caller's
 *   thread-default main context
 * @done_data: data for @done
 * @done_destroy: (nullable): releases @done_data
 * @error: why the task was refused
 *
 * Like `tp_executor_dispatch()`, with separate data for the two functions, as
 * closures need. Both are released on the caller's context, after @done.
 *
 * Returns: (transfer full): the future, or %NULL if the task was refused
 */
TpFuture *
tp_executor_dispatch_full (TpExecutor *self,
                           TpFutureFunc work,
                           gpointer work_data,
                           GDestroyNotify work_destroy,
                           TpFutureFunc done,
                           gpointer done_data,
                           GDestroyNotify done_destroy,
                           GError **error)
{
  Dispatch *dispatch;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), NULL);
  g_return_val_if_fail (work != NULL && done != NULL, NULL);

  dispatch = g_new (Dispatch, 1);
  *dispatch = (Dispatch){ { work, work_data, work_destroy }, { done, done_data, done_destroy } };

  return tp_executor_dispatch (self, dispatch_work, dispatch_done, dispatch, dispatch_free, error);
}

/**
 * tp_executor_cancel_queued:
 * @self: an executor
 *
 * Cancels every task that waits in the executor, delayed and held-back ones
 * included. Running work is not interrupted, and new tasks are still taken.
 */
void
tp_executor_cancel_queued (TpExecutor *self)
{
  g_autoptr (GArray) jobs = NULL;
  TpCore *core;
  TpHold hold;

  g_return_if_fail (TP_IS_EXECUTOR (self));

  core = tp_executor_get_core (self);
  if (tp_core_is_forked (core))
    return;

  jobs = g_array_new (FALSE, FALSE, sizeof (TpJob));

  tp_core_lock_busy (core);
  tp_work_queue_drain (&core->queue, TP_LANE_READY, jobs);
  tp_work_queue_drain (&core->queue, TP_LANE_HELD, jobs);
  tp_work_queue_drain (&core->queue, TP_LANE_PARKED, jobs);
  tp_work_queue_wake_all (&core->queue);
  tp_core_hold (core, &hold);
  tp_core_unlock (core, TP_CORE_EVENTS_CHANGE);

  for (guint i = 0; i < jobs->len; i++)
    {
      TpJob *job = &g_array_index (jobs, TpJob, i);

      if (job->func == NULL)
        tp_future_drop (tp_job_get_future (job), TP_TASK_STATE_CANCELLED, NULL);
      else if (job->destroy != NULL)
        job->destroy (job->data);
    }

  tp_core_release_hold (&hold);
}
