/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/tp-context-task.h"

#include "tpool/task/tp-task-private.h"
#include "tpool/util/tp-waiter-private.h"

/**
 * TpContextTask:
 *
 * A task that puts an asynchronous operation under an executor's limits, queue,
 * priorities and policies.
 *
 * When the task's turn comes, its function is called on the task's main context,
 * not on a worker. It starts the operation, keeps a reference to the future that
 * it was given, and returns. The task holds a worker's place until that future
 * gets its result, even after a cancellation. If the future is dropped without
 * one, the task fails with %TP_EXECUTOR_ERROR_NO_RESULT.
 *
 * The cancellable of that future fires only on the task's context, so this is
 * safe for JavaScript. The caller-runs policy counts as abort, and blocking the
 * context's thread on the task fails with %TP_EXECUTOR_ERROR_WOULD_DEADLOCK.
 */
struct _TpContextTask
{
  TpTask parent_instance;
};

G_DEFINE_FINAL_TYPE (TpContextTask, tp_context_task, TP_TYPE_TASK)

typedef enum
{
  CALL_POSTED,
  CALL_STARTED,
  CALL_OVER,
} CallState;

/* One run. The function gets a future of its own, the promise, which is interrupted only on the
 * context, and whose last reference tells that no result will come. */
typedef struct
{
  atomic_int ref_count;
  TpFuture *future; /* the run's */
  TpMailbox *mailbox;
  TpMessage start;
  TpMessage interruption;

  GMutex lock;
  GCond cond;
  CallState state;
  gboolean is_interrupted;
  TpFuture *promise; /* borrowed, until it has finished */
} Call;

typedef struct
{
  TpFutureExtra extra;
  TpWatch finished;
  Call *call; /* until it has finished; guarded by the extra's lock */
} Promise;

static Call *
call_ref (Call *call)
{
  tp_ref (&call->ref_count);

  return call;
}

static void
call_unref (gpointer data)
{
  Call *call = data;

  if (!tp_unref (&call->ref_count))
    return;

  tp_future_unref (call->future);
  tp_mailbox_unref (call->mailbox);
  g_mutex_clear (&call->lock);
  g_cond_clear (&call->cond);
  g_free (call);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Call, call_unref)

/* Needs the lock. */
static void
release_worker (Call *call)
{
  call->state = CALL_OVER;
  call->promise = NULL;
  g_cond_signal (&call->cond);
}

/* The promise */

static void
promise_progress (TpFuture *future, double fraction, const char *text)
{
  Promise *promise = (Promise *) tp_future_peek_extra (future);
  g_autoptr (Call) call = NULL;

  g_mutex_lock (&promise->extra.lock);
  call = promise->call != NULL ? call_ref (promise->call) : NULL;
  g_mutex_unlock (&promise->extra.lock);

  if (call != NULL)
    tp_future_report_progress (call->future, fraction, text);
}

static void
promise_finished (TpWatch *watch)
{
  Promise *promise = TP_CONTAINER_OF (watch, Promise, finished);
  g_autoptr (Call) call = NULL;

  g_mutex_lock (&promise->extra.lock);
  call = g_steal_pointer (&promise->call);
  g_mutex_unlock (&promise->extra.lock);

  /* A failure that is no longer wanted is not worth a warning. */
  if (tp_future_is_done (call->future))
    tp_future_get_error (call->promise);
  tp_future_return_outcome (call->future, call->promise);

  g_mutex_lock (&call->lock);
  release_worker (call);
  g_mutex_unlock (&call->lock);
}

static TpFuture *
promise_new (Call *call)
{
  static const TpFutureClass promise_class = { .progress = promise_progress };
  TpFuture *future = tp_future_new_promise ();
  Promise *promise = tp_future_new_extra (future, &promise_class, sizeof *promise);
  TpMailbox *mailbox = tp_mailbox_obtain (call->mailbox->context, NULL);

  /* Its result goes home. It has no pool, which would interrupt it from any thread. */
  future->route = &mailbox->route;
  tp_future_mark (future, TP_FUTURE_HOMEBOUND);

  promise->extra.name = g_strdup (tp_future_peek_extra (call->future)->name);
  promise->call = call_ref (call);
  tp_future_watch (future,
                   tp_watch_init (&promise->finished, TP_FUTURE_EVENT_FINISHED, promise_finished));
  tp_future_start (future);

  g_mutex_lock (&call->lock);
  call->promise = future;
  g_mutex_unlock (&call->lock);

  return future;
}

/* On the context */

static void
deliver_start (TpMessage *message, gboolean orphaned)
{
  g_autoptr (Call) call = TP_CONTAINER_OF (message, Call, start);
  g_autoptr (TpTask) task = NULL;
  g_autoptr (TpFuture) promise = NULL;
  gboolean starts;

  g_mutex_lock (&call->lock);
  starts = call->state == CALL_POSTED && !tp_future_is_done (call->future);
  if (starts)
    {
      call->state = CALL_STARTED;
      tp_future_mark (call->future, TP_FUTURE_ENGAGED);
    }
  else
    release_worker (call);
  g_mutex_unlock (&call->lock);

  if (!starts)
    return;

  /* The run may be over before the function returns. */
  task = g_object_ref (tp_future_peek_task (call->future));
  promise = promise_new (call);
  TP_TASK_CLASS (tp_context_task_parent_class)->run (task, promise);
}

static void
deliver_interruption (TpMessage *message, gboolean orphaned)
{
  g_autoptr (Call) call = TP_CONTAINER_OF (message, Call, interruption);
  g_autoptr (TpFuture) promise = NULL;

  g_mutex_lock (&call->lock);
  if (call->promise != NULL && tp_try_ref (&call->promise->ref_count))
    promise = call->promise;
  g_mutex_unlock (&call->lock);

  if (promise != NULL && tp_future_is_cancelled (call->future))
    tp_future_cancel (promise, TRUE);
  else if (promise != NULL)
    tp_future_interrupt (promise);
}

/* On other threads */

static void
interrupted_cb (gpointer cancellable, gpointer data)
{
  Call *call = data;
  gboolean is_news;

  g_mutex_lock (&call->lock);
  is_news = call->state == CALL_STARTED && !call->is_interrupted;
  call->is_interrupted = TRUE;

  /* With nothing started, the worker need not wait for a context that may never be iterated. */
  if (call->state == CALL_POSTED)
    release_worker (call);
  g_mutex_unlock (&call->lock);

  if (is_news)
    tp_mailbox_post (call->mailbox, &call_ref (call)->interruption, deliver_interruption);
}

static void
tp_context_task_run (TpTask *task, TpFuture *future)
{
  g_autoptr (Call) call = g_new0 (Call, 1);
  GCancellable *cancellable = tp_future_ensure_cancellable (future);
  gulong handler;
  TpStall stall;

  atomic_init (&call->ref_count, 1);
  call->future = tp_future_ref (future);
  call->mailbox =
      tp_mailbox_obtain (tp_task_get_private (task)->owner.home.context, future->route->pool);
  g_mutex_init (&call->lock);
  g_cond_init (&call->cond);

  handler = tp_cancellable_listen (cancellable, interrupted_cb, call_ref (call), call_unref);
  tp_mailbox_post (call->mailbox, &call_ref (call)->start, deliver_start);

  tp_stall_begin (&stall, future);
  g_mutex_lock (&call->lock);
  while (call->state != CALL_OVER)
    g_cond_wait (&call->cond, &call->lock);
  g_mutex_unlock (&call->lock);
  tp_stall_end (&stall);

  g_clear_signal_handler (&handler, cancellable);
}

static void
tp_context_task_class_init (TpContextTaskClass *klass)
{
  TP_TASK_CLASS (klass)->run = tp_context_task_run;
}

static void
tp_context_task_init (TpContextTask *self)
{
  TpTaskOptions *options = &tp_task_get_private (TP_TASK (self))->options;

  options->needs_worker = TRUE;
  options->needs_context = TRUE;
}

/**
 * tp_context_task_new: (constructor)
 * @func: (scope notified) (closure user_data) (destroy destroy): starts the operation, on the
 *   thread-default main context of this call
 * @user_data: data for @func
 * @destroy: (nullable): releases @user_data when the task is finalized
 *
 * Makes a task for an asynchronous operation.
 *
 * Returns: (transfer full): the task
 */
TpTask *
tp_context_task_new (TpFutureFunc func, gpointer user_data, GDestroyNotify destroy)
{
  g_return_val_if_fail (func != NULL, NULL);

  return tp_task_new_of_type (TP_TYPE_CONTEXT_TASK, func, user_data, destroy);
}

static void
invoke_closure (TpFuture *future, gpointer closure)
{
  g_auto (GValue) argument = G_VALUE_INIT;

  g_value_set_boxed (g_value_init (&argument, TP_TYPE_FUTURE), future);
  g_closure_invoke (closure, NULL, 1, &argument, NULL);
}

/**
 * tp_context_task_new_with_closure: (constructor) (rename-to tp_context_task_new)
 * @closure: is given the [struct@Future] and starts the operation, on the thread-default main
 *   context of this call
 *
 * Makes a task for an asynchronous operation, in a language binding.
 *
 * GJS only lends the arguments of a callback, so a future that one kept for
 * later would dangle. A closure gets a reference of its own.
 *
 * Returns: (transfer full): the task
 */
TpTask *
tp_context_task_new_with_closure (GClosure *closure)
{
  g_return_val_if_fail (closure != NULL, NULL);

  g_closure_sink (g_closure_ref (closure));
  if (G_CLOSURE_NEEDS_MARSHAL (closure))
    g_closure_set_marshal (closure, g_cclosure_marshal_generic);

  return tp_context_task_new (invoke_closure, closure, (GDestroyNotify) g_closure_unref);
}
