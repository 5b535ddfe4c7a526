/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Continuations. One is held back in its pool's queue until its predecessor ends, and then runs
 * like any task, if only to pass a failure on. So no chain is ever walked by recursion. */

#include "tpool/tp-executor.h"

#include "tpool/executor/tp-executor-private.h"

/* The data of the work. It can outlive the future, in a task that shutdown_now() hands back. */
typedef struct
{
  TpFuture *previous;
  TpChainFunc func;
  gpointer user_data;
  GDestroyNotify destroy;
} Continuation;

typedef struct
{
  TpFutureExtra extra;
  TpFuture *future;
  TpWatch previous_ended; /* each of these has a reference to the future */
  TpWatch finished;
  TpFuture *previous; /* until it has ended; guarded by the extra's lock */
} Link;

static void
continuation_run (TpFuture *future, gpointer data)
{
  Continuation *self = data;
  GError *error = NULL;

  /* It has ended, unless this was handed back and submitted again. */
  if (!tp_future_await (self->previous, TP_NEVER, NULL, &error))
    tp_future_take_error (future, error);
  else if (tp_future_get_state (self->previous) != TP_TASK_STATE_SUCCEEDED)
    tp_future_return_outcome (future, self->previous);
  else
    TP_FOR_WORKER (self->func) (future, self->previous, self->user_data);
}

static void
continuation_free (gpointer data)
{
  g_autofree Continuation *self = data;

  if (self->destroy != NULL)
    self->destroy (self->user_data);
  tp_future_unref (self->previous);
}

static void
previous_ended (TpWatch *watch)
{
  Link *link = TP_CONTAINER_OF (watch, Link, previous_ended);
  g_autoptr (TpFuture) future = link->future;
  g_autoptr (TpFuture) previous = NULL;

  g_mutex_lock (&link->extra.lock);
  previous = g_steal_pointer (&link->previous);
  g_mutex_unlock (&link->extra.lock);

  tp_future_promote (future);
}

static TpFuture *
ref_previous (Link *link)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&link->extra.lock);

  return link->previous != NULL ? tp_future_ref (link->previous) : NULL;
}

static gboolean
link_needs_caller (TpFuture *future, TpSearch *search)
{
  g_autoptr (TpFuture) previous = ref_previous ((Link *) tp_future_peek_extra (future));

  return previous != NULL && search != NULL && tp_future_depends_on_caller (previous, search);
}

/* Otherwise a predecessor that stays pending would keep each continuation that was cancelled. */
static void
next_finished (TpWatch *watch)
{
  Link *link = TP_CONTAINER_OF (watch, Link, finished);
  g_autoptr (TpFuture) future = link->future;
  g_autoptr (TpFuture) previous = ref_previous (link);

  if (previous != NULL)
    tp_future_unwatch (previous, &link->previous_ended);
}

static const TpFutureClass link_class = { .needs_caller = link_needs_caller };

/**
 * tp_future_chain_with:
 * @future: a future
 * @executor: where to run the continuation
 * @func: (scope notified) (closure user_data) (destroy destroy): the continuation
 * @user_data: data for @func
 * @destroy: (nullable): releases @user_data, as for [method@Executor.submit]
 * @error: why the continuation was refused
 *
 * Runs a function once @future has succeeded. If it fails or is cancelled
 * instead, @func is not called, and the new future shares that outcome.
 *
 * The continuation is accepted now. It takes room in the queue but no worker
 * while it waits, and still runs after a shutdown. Cancelling it leaves @future
 * alone. A chain may be of any length.
 *
 * Returns: (transfer full): the future of the continuation, or %NULL if it was refused
 */
TpFuture *
tp_future_chain_with (TpFuture *future,
                      TpExecutor *executor,
                      TpChainFunc func,
                      gpointer user_data,
                      GDestroyNotify destroy,
                      GError **error)
{
  g_autoptr (TpFuture) next = NULL;
  Continuation *continuation;
  Link *link;

  g_return_val_if_fail (future != NULL, NULL);
  g_return_val_if_fail (TP_IS_EXECUTOR (executor), NULL);
  g_return_val_if_fail (func != NULL, NULL);

  continuation = g_new (Continuation, 1);
  *continuation = (Continuation){ tp_future_ref (future), func, user_data, destroy };

  if (tp_future_is_done (future))
    return tp_executor_submit (executor, continuation_run, continuation, continuation_free, error);

  next =
      tp_executor_new_future (executor, 0, continuation_run, NULL, continuation, continuation_free);
  link = tp_future_new_extra (next, &link_class, sizeof *link);
  if (tp_executor_wants_times (executor))
    tp_future_record_times (next);

  if (!tp_executor_admit_future (executor, next, TP_LANE (TP_LANE_HELD, TP_PRIORITY_NORMAL), error))
    return NULL;

  link->future = tp_future_ref (next);
  link->previous = tp_future_ref (future);
  tp_future_watch (future,
                   tp_watch_init (&link->previous_ended, TP_FUTURE_EVENT_ENDED, previous_ended));
  tp_future_watch (tp_future_ref (next),
                   tp_watch_init (&link->finished, TP_FUTURE_EVENT_FINISHED, next_finished));

  return g_steal_pointer (&next);
}
