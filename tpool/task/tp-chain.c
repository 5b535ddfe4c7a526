/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Continuations. A continuation is a task that is held back in its pool's queue until its
 * predecessor ends. It then runs like any other, if only to pass a failure on, so no chain is
 * ever walked by recursion. */

#include "tpool/task/tp-run-private.h"

#include "tpool/bindings/tp-gjs-private.h"

/* The task's data. */
typedef struct
{
  TpFuture *previous;
  TpChainFunc func;
  gpointer user_data;
  GDestroyNotify destroy;
} Continuation;

/* The two watches between a continuation's future, `next`, and its predecessor. */
typedef struct
{
  atomic_int ref_count; /* one for each watch */
  TpFuture *previous;
  TpFuture *next;
  TpWatch previous_ended;
  TpWatch next_finished;
} Link;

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
continuation_free (gpointer data)
{
  g_autofree Continuation *self = data;

  if (self->destroy != NULL)
    self->destroy (self->user_data);
  tp_future_unref (self->previous);
}

static void
link_unref (Link *link)
{
  if (!tp_unref (&link->ref_count))
    return;

  tp_future_unref (link->previous);
  tp_future_unref (link->next);
  g_free (link);
}

static void
previous_ended (TpWatch *watch)
{
  Link *link = TP_CONTAINER_OF (watch, Link, previous_ended);

  tp_run_become_due (tp_future_get_run (link->next));
  link_unref (link);
}

/* Removes the watch on the predecessor. Otherwise one that stays pending would keep alive every
 * continuation that was cancelled. */
static void
next_finished (TpWatch *watch)
{
  Link *link = TP_CONTAINER_OF (watch, Link, next_finished);

  tp_future_unwatch (link->previous, &link->previous_ended);
  link_unref (link);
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
  Link *link;

  g_return_val_if_fail (future != NULL, NULL);
  g_return_val_if_fail (TP_IS_EXECUTOR (executor), NULL);
  g_return_val_if_fail (func != NULL, NULL);

  TP_GJS_SCREEN (func, user_data, destroy);
  continuation = g_new (Continuation, 1);
  *continuation = (Continuation){ tp_future_ref (future), func, user_data, destroy };
  task = tp_task_new_of_type (TP_TYPE_TASK, continuation_run, continuation, continuation_free);
  tp_task_get_private (task)->options.group = tp_run_ref_group (tp_future_get_run (future));

  /* The run's reference has to be the last, or the data might be released on the wrong thread. */
  schedule.predecessor = tp_future_is_done (future) ? NULL : future;
  schedule.takes_task = TRUE;
  next = tp_run_submit (executor, task, &schedule, NULL, NULL, error);
  if (next == NULL || schedule.predecessor == NULL)
    return next;

  link = g_new0 (Link, 1);
  atomic_init (&link->ref_count, 2);
  link->previous = tp_future_ref (future);
  link->next = tp_future_ref (next);
  tp_future_watch (future, &link->previous_ended, TP_FUTURE_EVENT_ENDED, previous_ended);
  tp_future_watch (next, &link->next_finished, TP_FUTURE_EVENT_FINISHED, next_finished);

  return next;
}
