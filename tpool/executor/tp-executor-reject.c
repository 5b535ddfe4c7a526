/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A pool that does not take a job: the rejection policies, and waiting until it would. */

#include "tpool/executor/tp-executor-private.h"

#include "tpool/future/tp-wait-graph-private.h"
#include "tpool/task/tp-run-private.h"

/* How long a blocked producer may sleep on while there is room. */
#define BLOCK_SLACK (2 * G_TIME_SPAN_MILLISECOND)

typedef struct
{
  TpExecutor *executor;
  TpJob job;
  guint lane;
  TpAdmission admission;
  GError *spawn_error;
  TpTask *task; /* made only for a signal handler or a `reject` override */
} Rejection;

static void
rejection_clear (Rejection *rejection)
{
  g_clear_error (&rejection->spawn_error);
  g_clear_object (&rejection->task);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Rejection, rejection_clear)

static void
ensure_task (Rejection *rejection)
{
  if (rejection->task == NULL)
    rejection->task = tp_task_wrap (&rejection->job,
                                    &tp_executor_get_private (rejection->executor)->notifier.home);
}

/* Errors */

/**
 * tp_executor_error_quark:
 *
 * Gets the domain of [error@ExecutorError].
 *
 * Returns: the error domain
 */
GQuark
tp_executor_error_quark (void)
{
  return g_quark_from_static_string ("tp-executor-error-quark");
}

static GError *
new_error (TpExecutor *self, TpExecutorError code, const char *what, const GError *cause)
{
  g_autofree char *description = tp_executor_describe (self);

  return g_error_new (TP_EXECUTOR_ERROR, (int) code, "Executor %s %s%s%s", description, what,
                      cause != NULL ? ": " : "", cause != NULL ? cause->message : "");
}

GError *
tp_executor_new_rejection_error (TpExecutor *self, TpAdmission admission, const GError *spawn_error)
{

  if (admission == TP_ADMISSION_SHUT_DOWN)
    return new_error (self, TP_EXECUTOR_ERROR_SHUT_DOWN, "is shut down", NULL);
  if (admission == TP_ADMISSION_SPAWN_FAILED)
    return new_error (self, TP_EXECUTOR_ERROR_SPAWN_FAILED, "cannot start a worker", spawn_error);

  return new_error (self, TP_EXECUTOR_ERROR_SATURATED, "has no room for the task", spawn_error);
}

static GError *
new_room_deadlock_error (TpExecutor *self)
{
  return new_error (self, TP_EXECUTOR_ERROR_WOULD_DEADLOCK,
                    "cannot make room while this thread waits for it", NULL);
}

/* The signal */

typedef struct
{
  TpMessage message;
  TpExecutor *executor;
  TpTask *task;
  TpRejectReason reason;
} RejectionMessage;

static void
emit_now (TpExecutor *self, TpTask *task, TpRejectReason reason)
{
  TpExecutorPrivate *priv = tp_executor_get_private (self);
  gboolean was_emitting = atomic_exchange (&priv->is_emitting_rejection, TRUE);

  g_signal_emit (self, tp_executor_rejected_signal, 0, task, reason);
  atomic_store (&priv->is_emitting_rejection, was_emitting);
}

static void
deliver_rejection (TpMessage *message, gboolean orphaned)
{
  g_autofree RejectionMessage *self = (RejectionMessage *) message;

  if (!orphaned)
    emit_now (self->executor, self->task, self->reason);

  g_object_unref (self->task);
  g_object_unref (self->executor);
}

/* Whether `task-rejected` would reach anyone. Most discards are not worth making a task for. */
static gboolean
has_listener (TpExecutor *self, gint64 n_before)
{
  TpExecutorPrivate *priv = tp_executor_get_private (self);
  const TpHome *home = &priv->notifier.home;
  gboolean was_heard = tp_relaxed_load (&priv->rejections_were_heard);

  /* Asking about emission hooks costs more than a rejection, so in a flood that nobody hears it is
   * done seldom. */
  gboolean asks_about_hooks = was_heard || n_before < 64 || n_before % 64 == 0;
  gboolean is_heard = TP_EXECUTOR_GET_CLASS (self)->task_rejected != NULL ||
                      tp_notifier_has_signal_listener (
                          &priv->notifier, tp_executor_rejected_signal,
                          asks_about_hooks && (tp_home_has_loop (home) || tp_home_is_here (home)));

  if (is_heard != was_heard)
    tp_relaxed_store (&priv->rejections_were_heard, is_heard);

  return is_heard;
}

/* Counts the rejection, and returns whether it is to be signalled. */
static gboolean
record (Rejection *rejection)
{
  TpExecutorPrivate *priv = tp_executor_get_private (rejection->executor);
  TpFuture *future = tp_job_get_future (&rejection->job);
  gint64 n_before;

  if (future != NULL && tp_future_has (future, TP_FUTURE_INTERNAL))
    return FALSE;

  n_before = atomic_fetch_add (&priv->pool->n_rejected, 1);
  tp_pool_note_change (priv->pool);
  if (!has_listener (rejection->executor, n_before))
    return FALSE;

  ensure_task (rejection);

  return TRUE;
}

static void
emit (Rejection *rejection)
{
  TpExecutorPrivate *priv = tp_executor_get_private (rejection->executor);
  TpRejectReason reason = (TpRejectReason) rejection->admission;
  RejectionMessage *message;

  /* A handler that submits again must not recurse without end. */
  if (tp_home_may_emit_here (&priv->notifier.home) && !atomic_load (&priv->is_emitting_rejection))
    {
      emit_now (rejection->executor, rejection->task, reason);
      return;
    }

  message = g_new (RejectionMessage, 1);
  message->executor = g_object_ref (rejection->executor);
  message->task = g_steal_pointer (&rejection->task);
  message->reason = reason;
  tp_mailbox_post (priv->mailbox, TP_PRIORITY_NORMAL, &message->message, deliver_rejection);
}

/* The policies. A run is ended before the signal, so that a handler can submit the task again. */

/* Takes @why, which is NULL for the usual error. */
static gboolean
refuse (Rejection *rejection, GError *why, GError **error)
{
  TpFuture *future = tp_job_get_future (&rejection->job);
  gboolean is_signalled = record (rejection);

  if (why == NULL && (future != NULL || error != NULL))
    why = tp_executor_new_rejection_error (rejection->executor, rejection->admission,
                                           rejection->spawn_error);

  if (future != NULL)
    tp_future_refuse (future, why);
  else
    tp_job_drop (&rejection->job, TP_TASK_STATE_FAILED, NULL);

  if (is_signalled)
    emit (rejection);
  if (why != NULL)
    g_propagate_error (error, why);

  return FALSE;
}

static gboolean
discard (Rejection *rejection)
{
  TpFuture *future = tp_job_get_future (&rejection->job);
  gboolean is_signalled = record (rejection);
  GError *why = NULL;

  if (future != NULL)
    why = new_error (rejection->executor, TP_EXECUTOR_ERROR_DISCARDED, "discarded the task", NULL);
  tp_job_drop (&rejection->job, TP_TASK_STATE_CANCELLED, why);

  if (is_signalled)
    emit (rejection);

  return TRUE;
}

static gboolean
run_in_caller (Rejection *rejection)
{
  g_autoptr (TpTask) keeps_data = NULL;

  if (record (rejection))
    {
      keeps_data = g_object_ref (rejection->task);
      emit (rejection);
    }

  tp_job_run_in_caller (&rejection->job);

  return TRUE;
}

/* Offers the job to the pool again. */
static void
retry (Rejection *rejection, TpWhenFull *when_full)
{
  /* If a `reject` override has seen a bare function, the wrapping task now owns the function's
   * data. The job that is queued must then keep that task alive. */
  gboolean is_wrapped = rejection->job.func != NULL && rejection->task != NULL;
  TpJob job = is_wrapped ? tp_task_unwrap (rejection->task) : rejection->job;

  g_clear_error (&rejection->spawn_error);
  rejection->admission = tp_pool_admit (tp_executor_get_pool (rejection->executor), &job,
                                        rejection->lane, when_full, &rejection->spawn_error);

  if (is_wrapped && rejection->admission != TP_ADMISSION_ACCEPTED)
    job.destroy (job.data);
}

static gboolean
discard_oldest (Rejection *rejection, GError **error)
{
  TpWhenFull eviction = { 0 };

  retry (rejection, &eviction);

  if (rejection->admission == TP_ADMISSION_SPAWN_FAILED)
    return refuse (rejection, NULL, error);
  if (rejection->admission != TP_ADMISSION_ACCEPTED)
    return discard (rejection);

  if (eviction.guard.pool != NULL)
    {
      g_auto (Rejection) evicted = { rejection->executor, eviction.evicted,
                                     .admission = TP_ADMISSION_SATURATED };

      discard (&evicted);
    }
  tp_guard_end (&eviction.guard);

  return TRUE;
}

static gboolean
retry_is_final (gpointer data)
{
  Rejection *rejection = data;

  retry (rejection, NULL);

  return rejection->admission != TP_ADMISSION_SATURATED;
}

/* Waking the submitter each time that one job leaves the queue costs more than a short task does.
 * So for BLOCK_SLACK it waits for a good deal of room, and only then for any. */
static gboolean
retry_until_final (Rejection *rejection, gint64 deadline, GCancellable *cancellable, GError **error)
{
  TpPool *pool = tp_executor_get_pool (rejection->executor);
  TpWait wait = { .pool = pool, TP_POOL_EVENTS_ANY_ROOM, retry_is_final, rejection };

  return tp_wait_until (&pool->watches, TP_POOL_EVENT_ROOM | TP_POOL_EVENT_TAKEN_MANY,
                        retry_is_final, rejection, MIN (deadline, tp_deadline_after (BLOCK_SLACK)),
                        cancellable, NULL) ||
         tp_wait_graph_block (&wait, deadline, cancellable, error);
}

static gboolean
block (Rejection *rejection, GError **error)
{
  TpPool *pool = tp_executor_get_pool (rejection->executor);
  TpFuture *future = tp_job_get_future (&rejection->job);
  TpRun *run = tp_future_get_run (future);
  const TpHome *needed_home = tp_run_get_needed_home (run, FALSE);
  g_autoptr (GError) failure = NULL;

  /* Only a task can be cancelled before its submission returns. */
  GCancellable *cancellable = run != NULL ? tp_future_ensure_cancellable (future) : NULL;
  gint64 deadline = run != NULL ? run->admit_by : TP_NEVER;

  if (tp_pool_needs_caller (pool) || (needed_home != NULL && tp_home_is_here (needed_home)) ||
      tp_run_needs_callers_slot (run))
    return refuse (rejection, new_room_deadlock_error (rejection->executor), error);

  if (retry_until_final (rejection, deadline, cancellable, &failure))
    return rejection->admission == TP_ADMISSION_ACCEPTED || refuse (rejection, NULL, error);

  /* The submitter's wait has failed, by its wait check or a deadlock. The task was not
   * cancelled. */
  if (!g_cancellable_is_cancelled (cancellable) && !tp_deadline_has_passed (deadline))
    return refuse (rejection, g_steal_pointer (&failure), error);

  tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);

  return TRUE;
}

static TpRejectionPolicy
choose_policy (Rejection *rejection)
{
  TpExecutor *self = rejection->executor;

  TpRun *run = tp_future_get_run (tp_job_get_future (&rejection->job));
  TpRejectionPolicy policy = (TpRejectionPolicy) tp_pool_get_setting (tp_executor_get_pool (self),
                                                                      TP_SETTING_REJECTION_POLICY);

  if (rejection->admission == TP_ADMISSION_SPAWN_FAILED)
    return TP_REJECTION_POLICY_ABORT;

  if (TP_EXECUTOR_GET_CLASS (self)->reject != tp_executor_real_reject)
    {
      ensure_task (rejection);
      policy =
          tp_executor_ask_policy (self, rejection->task, (TpRejectReason) rejection->admission);
    }

  /* The submitting thread cannot run a script or context task, nor one that has to wait for a
   * delay, a predecessor or a slot. */
  if (policy == TP_REJECTION_POLICY_CALLER_RUNS &&
      ((run != NULL && run->works_elsewhere) || (rejection->admission == TP_ADMISSION_SATURATED &&
                                                 TP_LANE_KIND (rejection->lane) != TP_LANE_READY)))
    return TP_REJECTION_POLICY_ABORT;

  if (rejection->admission == TP_ADMISSION_SATURATED)
    return policy;

  if (policy == TP_REJECTION_POLICY_DISCARD_OLDEST || policy == TP_REJECTION_POLICY_CALLER_RUNS)
    return TP_REJECTION_POLICY_DISCARD;

  return policy == TP_REJECTION_POLICY_BLOCK ? TP_REJECTION_POLICY_ABORT : policy;
}

/* Takes @job and @spawn_error. Returns whether the submission counts as a success. */
gboolean
tp_executor_reject (TpExecutor *self,
                    const TpJob *job,
                    guint lane,
                    TpAdmission admission,
                    GError *spawn_error,
                    GError **error)
{
  g_auto (Rejection) rejection = { self, *job, lane, admission, spawn_error };

  switch (choose_policy (&rejection))
    {
    case TP_REJECTION_POLICY_DISCARD:
      return discard (&rejection);
    case TP_REJECTION_POLICY_DISCARD_OLDEST:
      return discard_oldest (&rejection, error);
    case TP_REJECTION_POLICY_CALLER_RUNS:
      return run_in_caller (&rejection);
    case TP_REJECTION_POLICY_BLOCK:
      return block (&rejection, error);
    case TP_REJECTION_POLICY_ABORT:
    default:
      return refuse (&rejection, NULL, error);
    }
}

/* Waiting for room */

static gboolean
is_not_saturated (gpointer pool)
{
  return tp_pool_would_admit (pool) != TP_ADMISSION_SATURATED;
}

static gboolean
check_takes_tasks (TpExecutor *self, GError **error)
{
  if (!tp_executor_is_shutdown (self))
    return TRUE;

  g_propagate_error (error, tp_executor_new_rejection_error (self, TP_ADMISSION_SHUT_DOWN, NULL));

  return FALSE;
}

/**
 * tp_executor_wait_for_room:
 * @self: an executor
 * @timeout: how long to wait, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait
 * @error: why the wait ended first, or %TP_EXECUTOR_ERROR_SHUT_DOWN
 *
 * Blocks until the executor would accept a task.
 *
 * Nothing is reserved, so another producer may take the room first. On the
 * executor's own workers, a wait with no limit that finds no room fails with
 * %TP_EXECUTOR_ERROR_WOULD_DEADLOCK.
 *
 * Returns: whether there was room
 */
gboolean
tp_executor_wait_for_room (TpExecutor *self,
                           GTimeSpan timeout,
                           GCancellable *cancellable,
                           GError **error)
{
  TpPool *pool;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);

  pool = tp_executor_get_pool (self);

  if (timeout < 0 && !is_not_saturated (pool) && tp_pool_needs_caller (pool))
    {
      g_propagate_error (error, new_room_deadlock_error (self));
      return FALSE;
    }

  return tp_wait_graph_block (
             &(TpWait){ .pool = pool, TP_POOL_EVENTS_ANY_ROOM, is_not_saturated, pool },
             tp_deadline_after (timeout), cancellable, error) &&
         check_takes_tasks (self, error);
}

/**
 * tp_executor_wait_for_room_async:
 * @self: an executor
 * @cancellable: (nullable): ends the wait
 * @callback: (scope async) (closure user_data) (nullable): called on the caller's thread-default
 *   main context
 * @user_data: data for @callback
 *
 * Calls back when the executor would accept a task, so that a producer on a
 * main loop can keep a bounded queue full without overflowing it.
 *
 * Nothing is reserved, so another producer may take the room first.
 */
void
tp_executor_wait_for_room_async (TpExecutor *self,
                                 GCancellable *cancellable,
                                 GAsyncReadyCallback callback,
                                 gpointer user_data)
{
  static const TpCondition has_room = { TP_POOL_EVENTS_ANY_ROOM, is_not_saturated,
                                        .destroy = (GDestroyNotify) tp_pool_unref };
  g_autoptr (TpFuture) room = NULL;
  TpPool *pool;

  g_return_if_fail (TP_IS_EXECUTOR (self));
  g_return_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable));

  pool = tp_executor_get_pool (self);
  room = tp_future_when (&pool->watches, &has_room, tp_pool_ref (pool));
  tp_async_call_when_ended (
      &(TpAsyncCall){ self, tp_executor_wait_for_room_async, callback, user_data }, room, pool,
      cancellable);
}

/**
 * tp_executor_wait_for_room_finish:
 * @self: an executor
 * @result: what the callback was given
 * @error: %G_IO_ERROR_CANCELLED or %TP_EXECUTOR_ERROR_SHUT_DOWN
 *
 * Gets the outcome of [method@Executor.wait_for_room_async].
 *
 * Returns: whether there was room
 */
gboolean
tp_executor_wait_for_room_finish (TpExecutor *self, GAsyncResult *result, GError **error)
{
  return tp_async_finish (result, self, tp_executor_wait_for_room_async, error) != NULL &&
         check_takes_tasks (self, error);
}
