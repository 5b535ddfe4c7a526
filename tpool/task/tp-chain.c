/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Continuations. A continuation is a task that is held back in its pool's queue until its
 * predecessor ends. It then runs like any other, if only to pass a failure on, so no chain is
 * ever walked by recursion. */

#include "tpool/task/tp-run-private.h"

#include "tpool/bindings/tp-gjs-private.h"

/* The task's data. The task has a reference, and so has the watch until it fires. */
typedef struct
{
  atomic_int ref_count;
  TpFuture *previous;
  TpChainFunc func;
  gpointer user_data;
  GDestroyNotify destroy;

  TpWatch previous_ended;
  TpFuture *next; /* the continuation's own future; a reference, until the watch fires */
} Continuation;

static void
continuation_unref (Continuation *self)
{
  if (!tp_unref (&self->ref_count))
    return;

  tp_future_unref (self->previous);
  g_free (self);
}

static void
continuation_run (TpFuture *future, gpointer data)
{
  Continuation *self = data;
  GError *error = NULL;

  /* `previous` has ended, unless a shutdown returned this task and the user submitted it again. */
  if (!tp_future_await (self->previous, TP_NEVER, NULL, &error))
    tp_future_take_error (future, error);
  else if (tp_future_get_state (self->previous) != TP_TASK_STATE_SUCCEEDED)
    tp_future_return_outcome (future, self->previous);
  else
    self->func (future, self->previous, self->user_data);
}

static void
continuation_release (gpointer data)
{
  Continuation *self = data;

  if (self->destroy != NULL)
    self->destroy (self->user_data);

  /* Otherwise a predecessor that stays pending would keep every continuation that was cancelled. */
  if (!tp_future_is_done (self->previous))
    tp_future_unwatch (self->previous, &self->previous_ended);

  continuation_unref (self);
}

static void
previous_ended (TpWatch *watch)
{
  Continuation *self = TP_CONTAINER_OF (watch, Continuation, previous_ended);

  tp_run_request_start (tp_future_get_run (self->next));
  tp_future_unref (self->next);
  continuation_unref (self);
}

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
 * alone. It belongs to the group of @future, if that has one. A chain may be
 * of any length.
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
  TpSchedule schedule = { 0 };
  Continuation *continuation;
  TpFuture *next;
  TpTask *task;

  g_return_val_if_fail (future != NULL, NULL);
  g_return_val_if_fail (TP_IS_EXECUTOR (executor), NULL);
  g_return_val_if_fail (func != NULL, NULL);

  TP_GJS_SCREEN (func, user_data, destroy);
  continuation = g_new (Continuation, 1);
  *continuation = (Continuation){ 2, tp_future_ref (future), func, user_data, destroy };
  task = tp_task_new_of_type (TP_TYPE_TASK, continuation_run, continuation, continuation_release);
  tp_task_get_private (task)->options.group = tp_run_ref_group (tp_future_get_run (future));

  /* The run's reference has to be the last, or the data might be released on the wrong thread. */
  schedule.predecessor = tp_future_is_done (future) ? NULL : future;
  schedule.takes_task = TRUE;
  next = tp_run_submit (executor, task, &schedule, NULL, NULL, error);

  if (next == NULL || schedule.predecessor == NULL)
    {
      continuation_unref (continuation);
      return next;
    }

  continuation->next = tp_future_ref (next);
  tp_future_watch (future, &continuation->previous_ended, TP_FUTURE_EVENT_ENDED, previous_ended);

  return next;
}
