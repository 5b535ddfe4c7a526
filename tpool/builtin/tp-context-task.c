/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpContextTask: starting an operation on a main context, and keeping its place until it ends. */

#include "tpool/tp-context-task.h"

#include "tpool/executor/tp-worker-private.h"
#include "tpool/task/tp-run-private.h"

/**
 * TpContextTask:
 *
 * A task that puts an asynchronous operation under an executor's limits, queue,
 * priorities and policies.
 *
 * Use it to limit how many downloads, subprocesses or other `_async` calls are
 * under way at once. Here three timeouts stand for them, and take turns.
 *
 * ```c
 * #include <tpool/tpool.h>
 *
 * static gboolean
 * finish (gpointer future)
 * {
 *   tp_future_return_void (future);
 *   tp_future_unref (future);
 *
 *   return G_SOURCE_REMOVE;
 * }
 *
 * static void
 * start (TpFuture *future, gpointer data)
 * {
 *   g_timeout_add (10, finish, tp_future_ref (future));
 * }
 *
 * int
 * main (void)
 * {
 *   g_autoptr (TpExecutor) executor = tp_executor_new_fixed (1);
 *   g_autoptr (TpTaskGroup) group = tp_task_group_new (executor);
 *
 *   for (int i = 0; i < 3; i++)
 *     {
 *       g_autoptr (TpTask) task = tp_context_task_new (start, NULL, NULL);
 *
 *       tp_future_unref (tp_task_group_submit_task (group, task, NULL));
 *     }
 *
 *   while (tp_task_group_get_busy (group))
 *     g_main_context_iteration (NULL, TRUE);
 * }
 * ```
 *
 * When the task's turn comes, its function is called on the task's main context,
 * not on a worker. It starts the operation, keeps a reference to the future that
 * it was given, and returns. The task holds a worker's place, but needs no
 * thread, until that future gets its result, even after a cancellation. If the
 * future is dropped without one, the task fails with %TP_EXECUTOR_ERROR_NO_RESULT.
 *
 * The cancellable of that future fires only on the task's context, so this is
 * safe for JavaScript. The caller-runs policy counts as abort, and blocking the
 * context's thread on the task fails with %TP_EXECUTOR_ERROR_WOULD_DEADLOCK.
 */
struct _TpContextTask
{
  TpTask parent_instance;
  GMainContext *context; /* its home, which it cannot run without */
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
  TpWatch interrupted; /* each message, and this watch, has a reference */

  GMutex lock;
  CallState state;
  TpFuture *promise; /* borrowed, until it has finished */
} Call;

typedef struct
{
  TpFutureExtra extra;
  Call *call; /* until it has finished; guarded by the future's lock */
} Promise;

static Call *
call_ref (Call *call)
{
  tp_ref (&call->ref_count);

  return call;
}

static void
call_unref (Call *call)
{
  if (!tp_unref (&call->ref_count))
    return;

  tp_future_unref (call->future);
  tp_mailbox_unref (call->mailbox);
  g_mutex_clear (&call->lock);
  g_free (call);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Call, call_unref)

/* Moves on from @from, if the call is in that state. */
static gboolean
advance (Call *call, CallState from, CallState to)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&call->lock);

  if (call->state != from)
    return FALSE;

  call->state = to;
  call->promise = NULL;

  return TRUE;
}

static void
give_up_place (Call *call, CallState from)
{
  if (!advance (call, from, CALL_OVER))
    return;

  tp_future_unwatch (call->future, &call->interrupted);
  tp_future_mark_returned (call->future);
}

/* The promise */

/* Gives NULL once the promise has finished. */
static Call *
ref_call (TpFuture *promise)
{
  Promise *self = (Promise *) tp_future_peek_extra (promise);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->extra.watches.lock);

  return self->call != NULL ? call_ref (self->call) : NULL;
}

static void
promise_progress (TpFuture *promise, double fraction, const char *text)
{
  g_autoptr (Call) call = ref_call (promise);

  if (call != NULL)
    tp_future_report_progress (call->future, fraction, text);
}

static void
promise_set_finished (TpFuture *promise)
{
  Promise *self = (Promise *) tp_future_peek_extra (promise);
  g_autoptr (Call) call = NULL;

  tp_future_set_finished (promise);

  g_mutex_lock (&self->extra.watches.lock);
  call = g_steal_pointer (&self->call);
  g_mutex_unlock (&self->extra.watches.lock);

  /* A failure that is no longer wanted is not worth a warning. */
  if (tp_future_is_done (call->future))
    tp_future_get_error (promise);

  tp_future_return_outcome (call->future, promise);
  give_up_place (call, CALL_STARTED);
}

static const TpFutureClass promise_class = {
  .progress = promise_progress,
  .set_finished = promise_set_finished,

};

static TpFuture *
promise_new (Call *call)
{
  TpFuture *future = tp_future_new_promise ();
  Promise *promise = tp_future_new_extra (future, &promise_class, sizeof *promise);

  /* Its result goes home. It has no pool, which would interrupt it from any thread. */
  tp_future_set_mailbox (future, tp_mailbox_obtain (call->mailbox->home.context_state, NULL));
  promise->extra.name = g_strdup (tp_future_peek_extra (call->future)->name);
  promise->call = call_ref (call);
  tp_future_start (future);

  g_mutex_lock (&call->lock);
  call->promise = future;
  g_mutex_unlock (&call->lock);

  return future;
}

/* Gives the future of the run whose function was given @promise, or NULL if there is none. */
TpFuture *
tp_context_task_ref_run_future (TpFuture *promise)
{
  TpFutureExtra *extra = tp_future_peek_extra (promise);

  g_autoptr (Call) call =
      extra != NULL && extra->klass == &promise_class ? ref_call (promise) : NULL;

  return call != NULL ? tp_future_ref (call->future) : NULL;
}

/* On the context */

static void
deliver_start (TpMessage *message, gboolean orphaned)
{
  g_autoptr (Call) call = TP_CONTAINER_OF (message, Call, start);
  g_autoptr (TpTask) task = NULL;
  g_autoptr (TpFuture) promise = NULL;

  if (tp_future_is_done (call->future))
    give_up_place (call, CALL_POSTED);
  if (!advance (call, CALL_POSTED, CALL_STARTED))
    return;

  /* The run may be over before the function returns. */
  atomic_store (&tp_future_get_run (call->future)->was_called, TRUE);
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
post (Call *call, TpMessage *message, TpMessageFunc deliver)
{
  tp_mailbox_post (call_ref (call)->mailbox, tp_run_get_priority (tp_future_get_run (call->future)),
                   message, deliver);
}

static void
interrupted_cb (TpWatch *watch)
{
  g_autoptr (Call) call = TP_CONTAINER_OF (watch, Call, interrupted);

  if (!tp_future_has (call->future, TP_FUTURE_INTERRUPTED))
    return;

  /* With nothing started, the place need not wait for a context that may never be iterated. */
  give_up_place (call, CALL_POSTED);
  if (!tp_future_has (call->future, TP_FUTURE_RETURNED))
    post (call, &call->interruption, deliver_interruption);
}

/* Only posts the start; see TpFutureExtra.is_threadless. */
static void
tp_context_task_run (TpTask *task, TpFuture *future)
{
  g_autoptr (Call) call = g_new0 (Call, 1);
  TpRun *run = tp_future_get_run (future);

  atomic_init (&call->ref_count, 1);
  call->future = tp_future_ref (future);
  call->mailbox = tp_mailbox_obtain (run->home.context_state, run->pool);
  g_mutex_init (&call->lock);

  tp_future_watch (future, &call_ref (call)->interrupted, TP_FUTURE_EVENT_INTERRUPTED,
                   interrupted_cb);
  post (call, &call->start, deliver_start);
}

static void
tp_context_task_finalize (GObject *object)
{
  g_main_context_unref (TP_CONTEXT_TASK (object)->context);
  G_OBJECT_CLASS (tp_context_task_parent_class)->finalize (object);
}

static void
tp_context_task_class_init (TpContextTaskClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = tp_context_task_finalize;
  TP_TASK_CLASS (klass)->run = tp_context_task_run;
}

static void
tp_context_task_init (TpContextTask *self)
{
  TpTaskOptions *options = &tp_task_get_private (TP_TASK (self))->options;

  self->context = g_main_context_ref (tp_get_caller_context ());
  options->works_elsewhere = TRUE;
  options->is_threadless = TRUE;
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
