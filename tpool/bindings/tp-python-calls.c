/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Calls of Python functions. Python keeps each in a table until it is told to forget it, and most
 * are run and forgotten in a single event. */

#include "tpool/bindings/tp-python-private.h"

#include "tpool/executor/tp-worker-private.h"
#include "tpool/task/tp-run-private.h"

/* The lease on Python's interpreter lock
 *
 * Python gives its lock up at each crossing into C. If another thread is waiting for the lock, each
 * crossing is then a wake-up and a sleep, which cost more than a short task. So a thread that makes
 * one short call after another takes a *lease*, and the others stay out of Python while that lasts.
 * This doubles the rate of short tasks.
 *
 * A lease guards nothing. It lapses unless it is renewed, and a thread waits for it less long than
 * the 5 ms that Python would make it wait for the lock.
 */

/* In microseconds. A call that takes longer than SHORT_CALL may well have been without the
 * interpreter lock for most of that time, so it earns no lease. */
#define SHORT_CALL 20
#define LEASE_TIME 25
#define POLL_INTERVAL 200
#define LONGEST_WAIT 1000

static struct
{
  /* Only hints, so they need no ordering. */
  _Atomic (gpointer) holder; /* the address of a thread's `made_short_call`, or NULL */
  _Atomic (gint64) lapses_at;
  atomic_uint n_asleep;

  GMutex lock;
  GCond dropped;
} lease;

static _Thread_local gboolean made_short_call;

static void
reset_lease (void)
{
  memset (&lease, 0, sizeof lease);
}

static void
take_lease (gint64 now)
{
  tp_relaxed_store (&lease.lapses_at, now + LEASE_TIME);
  tp_relaxed_store (&lease.holder, &made_short_call);
}

static void
drop_lease (void)
{
  if (tp_relaxed_load (&lease.holder) != &made_short_call)
    return;

  tp_relaxed_store (&lease.holder, NULL);
  if (tp_relaxed_load (&lease.n_asleep) > 0)
    g_cond_broadcast (&lease.dropped);
}

static gboolean
lease_is_available (gpointer data)
{
  gpointer holder = tp_relaxed_load (&lease.holder);

  return holder == NULL || holder == &made_short_call ||
         g_get_monotonic_time () >= tp_relaxed_load (&lease.lapses_at);
}

/* Waits until no other thread has the lease. After LONGEST_WAIT, takes it from that thread. */
static void
await_lease (void)
{
  static gsize once;
  gint64 deadline;

  if (lease_is_available (NULL) || tp_wait_spin (lease_is_available, NULL))
    return;

  tp_fork_watch (&once, reset_lease);
  deadline = tp_deadline_after (LONGEST_WAIT);

  g_mutex_lock (&lease.lock);
  lease.n_asleep++;
  while (!lease_is_available (NULL))
    if (tp_deadline_has_passed (deadline))
      take_lease (g_get_monotonic_time ());
    else
      g_cond_wait_until (&lease.dropped, &lease.lock, tp_deadline_after (POLL_INTERVAL));
  lease.n_asleep--;
  g_mutex_unlock (&lease.lock);
}

/* Comes before a call of the program's code. Returns the time, for end_timed_call(). */
static gint64
begin_timed_call (void)
{
  gint64 now;

  await_lease ();
  now = g_get_monotonic_time ();
  if (made_short_call)
    take_lease (now);

  return now;
}

/* @has_more tells whether the thread is about to make another call. */
static void
end_timed_call (gint64 began_at, gboolean has_more)
{
  made_short_call = g_get_monotonic_time () - began_at <= SHORT_CALL;
  if (!has_more || !made_short_call)
    drop_lease ();
}

/**
 * tp_python_await_short_calls:
 *
 * Stays out of the interpreter, for up to a millisecond, while another thread
 * makes short calls in quick succession. It is for a thread that each of those
 * calls would otherwise wake. It is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_await_short_calls (void)
{
  await_lease ();
  take_lease (g_get_monotonic_time ());
}

/**
 * tp_future_try_wait:
 * @future: a future
 * @timeout: how long to wait, in microseconds, or -1 for no limit
 * @error: why the wait could never end
 *
 * Like [method@Future.wait], but it does not read the outcome, and a timeout is
 * no error, which is costly in a binding. It ends with
 * [func@python_await_short_calls], and so may return a millisecond late.
 *
 * Returns: whether the future has ended
 */
gboolean
tp_future_try_wait (TpFuture *future, GTimeSpan timeout, GError **error)
{
  g_autoptr (GError) failure = NULL;
  gboolean has_ended;

  g_return_val_if_fail (future != NULL, FALSE);

  if (timeout == 0 || tp_future_is_done (future))
    return tp_future_is_done (future);

  drop_lease ();
  has_ended = tp_future_await (future, tp_deadline_after (timeout), NULL, &failure);
  tp_python_await_short_calls ();

  if (failure != NULL && !g_error_matches (failure, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
    g_propagate_error (error, g_steal_pointer (&failure));

  return has_ended;
}

/* Calls */

typedef enum
{
  CALL_QUEUED,
  CALL_STARTED,
  CALL_RETURNED, /* in a task, which can still be cancelled: Python waits to hear of the end */
  CALL_SETTLED,  /* without a task: Python has finished its own future */
} CallState;

typedef struct
{
  /* The work's data, call_ended() and deliver_task() each have a reference. */
  atomic_int ref_count;
  guint64 id;

  /* call_ended() may read these on any thread. All it risks is an event that Python ignores. */
  _Atomic (CallState) state;
  atomic_bool is_forgotten;

  TpTask *task; /* or NULL; its run keeps it alive until deliver_task() has returned */
  gulong progress_handler;
} Call;

/* Of Call, each with a reference. See tp_task_python_drop(). */
static _Thread_local GSList *dropped;

static Call *
call_ref (Call *call)
{
  tp_ref (&call->ref_count);

  return call;
}

static void
call_free (gpointer data)
{
  g_autofree Call *call = data;

  if (!call->is_forgotten)
    tp_python_send (call->id, TP_PYTHON_EVENT_FORGET | TP_PYTHON_EVENT_LAST,
                    (TpPythonSubject){ 0 });
}

static void
call_unref (gpointer call)
{
  if (tp_unref (&((Call *) call)->ref_count))
    call_free (call);
}

/* Begins a submission. The one reference is for call_follow(). */
static Call *
call_new (guint64 id)
{
  Call *call = g_new (Call, 1);

  *call = (Call){ .ref_count = 1, .id = id };
  g_slist_free_full (g_steal_pointer (&dropped), call_unref);
  take_lease (g_get_monotonic_time ());

  return call;
}

/* Returns whether Python has answered yes. With @is_last, it has then forgotten the call too. */
static gboolean
call_send (Call *call, TpPythonEvent event, gboolean is_last, TpFuture *future)
{
  gboolean answer = tp_python_send (call->id, is_last ? event | TP_PYTHON_EVENT_LAST : event,
                                    (TpPythonSubject){ .future = future });

  if (answer && is_last)
    tp_relaxed_store (&call->is_forgotten, TRUE);

  return answer;
}

static void
call_run (TpFuture *future, gpointer data)
{
  TpWorker *worker = tp_worker_get_current ();
  gboolean is_bare = tp_future_peek_task (future) == NULL;
  gint64 began_at = begin_timed_call ();
  Call *call = data;

  tp_relaxed_store (&call->state, CALL_STARTED);
  if (call_send (call, is_bare ? TP_PYTHON_EVENT_RUN_BARE : TP_PYTHON_EVENT_RUN_TASK,
                 is_bare && !tp_future_has (future, TP_FUTURE_GOES_HOME), future))
    {
      tp_relaxed_store (&call->state, is_bare ? CALL_SETTLED : CALL_RETURNED);
      tp_future_return_void (future);
    }
  end_timed_call (began_at, worker == NULL || tp_worker_sees_more_work (worker));
}

/* Tells Python how the future has ended, unless it knows. Takes a reference to the call. */
static void
call_ended (TpFuture *future, gpointer data)
{
  Call *call = data;
  CallState state = tp_relaxed_load (&call->state);
  TpMailbox *mailbox = tp_future_get_mailbox (future);

  /* This marks the error as read. Python logs the failures that nobody reads. */
  if (tp_future_get_error (future) == NULL && state == CALL_RETURNED)
    call_send (call, TP_PYTHON_EVENT_SUCCEEDED, mailbox == NULL, future);
  else if (state != CALL_SETTLED)
    call_send (call, TP_PYTHON_EVENT_ENDED, FALSE, future);

  if (!tp_unref (&call->ref_count))
    return;

  /* A helper thread can tell of a cancellation after the work's data has gone home. */
  if (mailbox != NULL && tp_home_is_elsewhere (&mailbox->home))
    tp_context_call (mailbox->home.context_state, NULL, TP_PRIORITY_NORMAL, NULL, call, call_free);
  else
    call_free (call);
}

/* Ends a submission, and takes a reference to the call. Returns @future, which is NULL if the call
 * was refused. */
static TpFuture *
call_follow (Call *call, TpFuture *future)
{
  if (future != NULL)
    tp_future_when_done (future, call_ended, call, NULL);
  else
    call_unref (call);

  return future;
}

static void
deliver_bare (TpFuture *future, gpointer call)
{
  gint64 began_at = begin_timed_call ();

  /* A shutdown or a rejection may have wrapped the call in a task, which can be submitted again. */
  call_send (call, TP_PYTHON_EVENT_DELIVER, tp_future_peek_task (future) == NULL, future);
  end_timed_call (began_at, TRUE);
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
  TpFuture *future;
  Call *call;

  g_return_val_if_fail (TP_IS_EXECUTOR (executor), NULL);

  call = call_new (id);
  if (wants_delivery)
    future =
        tp_executor_dispatch (executor, call_run, deliver_bare, call_ref (call), call_unref, error);
  else
    future = tp_executor_submit (executor, call_run, call_ref (call), call_unref, error);

  return call_follow (call, future);
}

/* Calls with options */

static void
task_notified (TpTask *task, GParamSpec *pspec, Call *call)
{
  if (g_str_has_prefix (pspec->name, "progress") &&
      tp_task_get_state (task) != TP_TASK_STATE_CANCELLED)
    tp_python_send (call->id, TP_PYTHON_EVENT_PROGRESS, (TpPythonSubject){ .object = task });
}

static void
end_delivery (Call *call)
{
  tp_clear_signal_handler (&call->progress_handler, call->task);

  call_unref (call);
}

/* As for tp_executor_run_async(), the outcome is a cancelled one if the result is stale. */
static void
deliver_task (GObject *executor, GAsyncResult *result, gpointer call)
{
  TpFuture *outcome = tp_async_get_outcome (result);
  gboolean is_stale =
      g_error_matches (tp_future_get_error (outcome), G_IO_ERROR, G_IO_ERROR_CANCELLED);
  gint64 began_at = begin_timed_call ();

  call_send (call, is_stale ? TP_PYTHON_EVENT_DELIVER_STALE : TP_PYTHON_EVENT_DELIVER, FALSE,
             outcome);
  end_timed_call (began_at, TRUE);
  end_delivery (call);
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
  TpAsyncCall delivery = { executor, tp_executor_run_async, deliver_task };
  TpFuture *future;
  Call *call;

  g_return_val_if_fail (TP_IS_EXECUTOR (executor), NULL);
  g_return_val_if_fail (wants_delivery || !wants_progress, NULL);

  call = call_new (id);
  if (wants_delivery)
    delivery.user_data = call_ref (call);

  /* GObject takes process-wide locks, which the child of a fork() must not inherit locked. */
  tp_fork_defer ();
  call->task = task != NULL ? task : tp_task_new (call_run, call_ref (call), call_unref);
  if (name != NULL)
    tp_task_set_name (call->task, name);
  if (priority >= TP_PRIORITY_LOWEST && priority <= TP_PRIORITY_HIGHEST)
    tp_task_set_priority (call->task, priority);
  if (group != NULL)
    tp_task_set_group (call->task, group);
  if (key != NULL)
    tp_task_set_key (call->task, key);
  if (cancellable != NULL)
    tp_task_set_cancellable (call->task, cancellable);
  if (delay >= 0)
    tp_task_set_delay (call->task, delay);
  if (timeout >= 0)
    g_object_set (call->task, "timeout", timeout, "return-on-cancel", TRUE, NULL);
  if (wants_progress)
    call->progress_handler =
        g_signal_connect (call->task, "notify", G_CALLBACK (task_notified), call);
  tp_fork_allow ();

  future =
      tp_run_submit (executor, call->task, NULL, NULL, wants_delivery ? &delivery : NULL, error);
  if (future == NULL && wants_delivery)
    end_delivery (call);

  if (task == NULL)
    tp_object_unref (call->task);

  return call_follow (call, future);
}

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

  call = tp_task_get_private (self)->func == call_run ? tp_task_get_data (self) : NULL;
  if (call != NULL && tp_relaxed_load (&call->state) == CALL_QUEUED)
    dropped = g_slist_prepend (dropped, call_ref (call));
}
