/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Calls of Python functions. Python keeps each in a table until it is told to forget it, and most
 * are run and forgotten in a single event. */

#include "tpool/bindings/tp-python-private.h"

#include "tpool/bindings/tp-turn-private.h"
#include "tpool/executor/tp-worker-private.h"
#include "tpool/platform/tp-platform-private.h"
#include "tpool/task/tp-run-private.h"
#include "tpool/tp-bindings.h"

typedef struct
{
  /* The submitter, the work's data, the end's listener and the delivery each have a reference. */
  atomic_int ref_count;
  guint64 id;

  /* The listener may read these on any thread. All it risks is an event that Python ignores. */
  atomic_bool knows_outcome;
  atomic_bool is_forgotten;

  atomic_bool has_run;
  atomic_bool has_succeeded; /* by Python's word, in a task */

  /* For the delivery of a task. The lock makes that wait for tp_python_submit_task() to finish. */
  GRecMutex lock;
  TpTask *task;
  TpFuture *future;
  gulong progress_handler;
} Call;

/* Of Call, each with a reference. See tp_task_python_drop(). */
static _Thread_local GSList *dropped;

static void call_run (TpFuture *future, gpointer data);
static void call_unref (gpointer call);

static Call *
call_new (guint64 id)
{
  Call *call = g_new0 (Call, 1);

  atomic_init (&call->ref_count, 1);
  call->id = id;
  g_slist_free_full (g_steal_pointer (&dropped), call_unref);

  return call;
}

static Call *
call_ref (Call *call)
{
  tp_ref (&call->ref_count);

  return call;
}

static void
call_free (gpointer data)
{
  Call *call = data;

  if (!call->is_forgotten)
    tp_python_send (call->id, TP_PYTHON_EVENT_RELEASE, NULL);
  g_free (call);
}

static void
call_unref (gpointer call)
{
  if (tp_unref (&((Call *) call)->ref_count))
    call_free (call);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Call, call_unref)

/**
 * tp_task_python_drop:
 * @self: a task
 *
 * The finalizer of a task's Python wrapper. It is not stable API.
 *
 * Python may be unwinding an exception, which an event would destroy. So if @self
 * holds a call that has not run, as one from [method@Executor.shutdown_now] does,
 * that is only released at the thread's next submission.
 *
 * Since: 1.1
 */
void
tp_task_python_drop (TpTask *self)
{
  Call *call;

  g_return_if_fail (TP_IS_TASK (self));

  if (tp_task_get_private (self)->func != call_run)
    return;

  call = tp_task_get_data (self);
  if (!tp_relaxed_load (&call->has_run))
    dropped = g_slist_prepend (dropped, call_ref (call));
}

/* Returns whether Python has answered yes. */
static gboolean
call_send (Call *call, TpPythonEvent event, gboolean is_last, TpFuture *future)
{
  gboolean answer = tp_python_send (call->id, is_last ? event | TP_PYTHON_EVENT_LAST : event,
                                    &(TpPythonSubject){ .future = future });

  if (answer && is_last)
    tp_relaxed_store (&call->is_forgotten, TRUE);

  return answer;
}

static void
call_run (TpFuture *future, gpointer data)
{
  TpWorker *worker = tp_worker_get_current ();
  gboolean is_bare = tp_future_peek_task (future) == NULL;
  gboolean is_last = is_bare && !tp_future_has (future, TP_FUTURE_GOES_HOME);
  Call *call = data;
  TpTurnCall turn;

  tp_relaxed_store (&call->has_run, TRUE);
  tp_turn_begin_call (&turn, worker != NULL);
  if (call_send (call, is_bare ? TP_PYTHON_EVENT_RUN_BARE : TP_PYTHON_EVENT_RUN_TASK, is_last,
                 future))
    {
      tp_relaxed_store (&call->knows_outcome, is_bare);
      tp_relaxed_store (&call->has_succeeded, TRUE);
      tp_future_return_void (future);
    }
  tp_turn_end_call (&turn, worker == NULL || tp_worker_sees_more_work (worker));
}

static void
send_end (Call *call, TpFuture *future)
{
  /* Python logs the failures that nobody reads. */
  tp_future_get_error (future);

  if (tp_relaxed_load (&call->knows_outcome))
    return;

  if (tp_relaxed_load (&call->has_succeeded) &&
      tp_future_get_state (future) == TP_TASK_STATE_SUCCEEDED)
    call_send (call, TP_PYTHON_EVENT_SUCCEEDED, !tp_future_has (future, TP_FUTURE_GOES_HOME),
               future);
  else
    call_send (call, TP_PYTHON_EVENT_ENDED, FALSE, future);
}

/* Takes a reference to the call. */
static void
call_ended (TpFuture *future, gpointer data)
{
  Call *call = data;
  TpMailbox *mailbox = tp_future_get_mailbox (future);

  send_end (call, future);
  if (!tp_unref (&call->ref_count))
    return;

  /* A helper thread can tell of a cancellation after the work's data has gone home. */
  if (tp_future_has (future, TP_FUTURE_GOES_HOME) && tp_home_is_elsewhere (&mailbox->home))
    tp_context_call (mailbox->home.delivery, NULL, TP_PRIORITY_NORMAL, NULL, call, call_free);
  else
    call_free (call);
}

static void
call_deliver (Call *call, TpFuture *future, gboolean is_stale)
{
  TpTurnCall turn;

  tp_turn_begin_call (&turn, FALSE);
  call_send (call, is_stale ? TP_PYTHON_EVENT_DELIVER_STALE : TP_PYTHON_EVENT_DELIVER,
             call->task == NULL && tp_future_peek_task (future) == NULL, future);
  tp_turn_end_call (&turn, TRUE);
}

static void
deliver_bare (TpFuture *future, gpointer data)
{
  call_deliver (data, future, FALSE);
}

/* Takes @future, which is NULL if the call was refused, and gives it back. */
static TpFuture *
follow (Call *call, TpFuture *future)
{
  if (future != NULL)
    tp_future_when_done (future, call_ended, call_ref (call), NULL);

  return future;
}

/**
 * tp_python_submit:
 * @executor: where to run the call
 * @id: what to call it in events
 * @wants_delivery: whether to send %TP_PYTHON_EVENT_DELIVER
 * @error: why the call was refused
 *
 * Submits a call that has no options. Python is told to forget it exactly once,
 * even if it is refused. It is not stable API.
 *
 * Returns: (transfer full): the future, or %NULL if the call was refused
 *
 * Since: 1.1
 */
TpFuture *
tp_python_submit (TpExecutor *executor, guint64 id, gboolean wants_delivery, GError **error)
{
  g_autoptr (Call) call = NULL;
  TpFuture *future;

  g_return_val_if_fail (TP_IS_EXECUTOR (executor), NULL);
  g_return_val_if_fail (tp_python_is_loaded (), NULL);

  call = call_new (id);
  tp_turn_seize ();
  if (wants_delivery)
    future =
        tp_executor_dispatch (executor, call_run, deliver_bare, call_ref (call), call_unref, error);
  else
    future = tp_executor_submit (executor, call_run, call_ref (call), call_unref, error);

  return follow (call, future);
}

/* Calls with options */

static void
task_notified (TpTask *task, GParamSpec *pspec, Call *call)
{
  if (g_str_has_prefix (pspec->name, "progress") &&
      tp_task_get_state (task) != TP_TASK_STATE_CANCELLED)
    tp_python_send (call->id, TP_PYTHON_EVENT_PROGRESS, &(TpPythonSubject){ .task = task });
}

static void
end_delivery (Call *call)
{
  g_rec_mutex_clear (&call->lock);
  g_clear_pointer (&call->future, tp_future_unref);

  tp_fork_defer ();
  g_clear_signal_handler (&call->progress_handler, call->task);
  g_clear_object (&call->task);
  tp_fork_allow ();

  call_unref (call);
}

static void
deliver_task (GObject *executor, GAsyncResult *result, gpointer data)
{
  g_autoptr (GError) error = NULL;
  Call *call = data;

  g_rec_mutex_lock (&call->lock);
  g_rec_mutex_unlock (&call->lock);

  tp_executor_run_finish (TP_EXECUTOR (executor), result, &error);
  call_deliver (call, call->future, g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED));
  end_delivery (call);
}

/* This is tp_executor_run_async(), which withholds a stale result and still tells of every end,
 * except that a refusal is returned at once. */
static TpFuture *
submit_for_delivery (TpExecutor *executor, TpTask *task, Call *call, GError **error)
{
  TpAsyncCall delivery = { executor, tp_executor_run_async, deliver_task, call_ref (call) };
  TpFuture *future;

  call->task = g_object_ref (task);
  g_rec_mutex_init (&call->lock);

  g_rec_mutex_lock (&call->lock);
  future = tp_run_submit (executor, task, NULL, NULL, &delivery, error);
  call->future = future != NULL ? tp_future_ref (future) : NULL;
  g_rec_mutex_unlock (&call->lock);

  if (future == NULL)
    end_delivery (call);

  return future;
}

/**
 * tp_python_submit_task:
 * @executor: where to run the call
 * @id: what to call it in events
 * @wants_delivery: whether to send %TP_PYTHON_EVENT_DELIVER
 * @wants_progress: whether to send %TP_PYTHON_EVENT_PROGRESS until then
 * @task: (nullable): the work, or %NULL to send %TP_PYTHON_EVENT_RUN_TASK
 * @name: (nullable): [property@Task:name]
 * @priority: [property@Task:priority], or a number outside its range
 * @group: (nullable): [property@Task:group]
 * @key: (nullable): [property@Task:key]
 * @cancellable: (nullable): [property@Task:cancellable]
 * @delay: [property@Task:delay], or -1
 * @timeout: [property@Task:timeout], with [property@Task:return-on-cancel]; or -1
 * @error: why the call was refused
 *
 * Like [func@python_submit], with options. Those that are not given stay as they
 * are in @task. It is not stable API.
 *
 * Returns: (transfer full): the future, or %NULL if the call was refused
 *
 * Since: 1.1
 */
TpFuture *
tp_python_submit_task (TpExecutor *executor,
                       guint64 id,
                       gboolean wants_delivery,
                       gboolean wants_progress,
                       TpTask *task,
                       const char *name,
                       int priority,
                       TpTaskGroup *group,
                       const char *key,
                       GCancellable *cancellable,
                       gint64 delay,
                       gint64 timeout,
                       GError **error)
{
  g_autoptr (Call) call = NULL;
  TpTask *own_task = NULL;
  TpFuture *future;

  g_return_val_if_fail (TP_IS_EXECUTOR (executor), NULL);
  g_return_val_if_fail (wants_delivery || !wants_progress, NULL);
  g_return_val_if_fail (tp_python_is_loaded (), NULL);

  call = call_new (id);
  tp_turn_seize ();

  /* GObject takes process-wide locks, which the child of a fork() must not inherit locked. */
  tp_fork_defer ();
  if (task == NULL)
    task = own_task = tp_task_new (call_run, call_ref (call), call_unref);

  if (name != NULL)
    tp_task_set_name (task, name);
  if (priority >= TP_PRIORITY_LOWEST && priority <= TP_PRIORITY_HIGHEST)
    tp_task_set_priority (task, priority);
  if (group != NULL)
    tp_task_set_group (task, group);
  if (key != NULL)
    tp_task_set_key (task, key);
  if (cancellable != NULL)
    tp_task_set_cancellable (task, cancellable);
  if (delay >= 0)
    tp_task_set_delay (task, delay);
  if (timeout >= 0)
    g_object_set (task, "timeout", timeout, "return-on-cancel", TRUE, NULL);
  if (wants_progress)
    call->progress_handler = g_signal_connect (task, "notify", G_CALLBACK (task_notified), call);
  tp_fork_allow ();

  future = wants_delivery ? submit_for_delivery (executor, task, call, error)
                          : tp_executor_submit_task (executor, task, error);

  tp_fork_defer ();
  g_clear_object (&own_task);
  tp_fork_allow ();

  return follow (call, future);
}
