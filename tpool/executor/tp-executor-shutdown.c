/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Shutting a TpExecutor down, and waiting for the end. */

#include "tpool/executor/tp-executor-private.h"

#include "tpool/task/tp-task-private.h"
#include "tpool/tp-enums.h"

static void
emit_terminated (gpointer executor)
{
  /* Notifications may be on their way through another mailbox. */
  tp_owner_flush (&tp_executor_get_private (executor)->owner, NULL);
  g_signal_emit (executor, tp_executor_terminated_signal, 0);
}

/* All else that the executor had to say is in the mailbox by now. If there is no handler yet, this is
 * called again when the owner context next runs. */
void
tp_executor_post_terminated (gpointer executor)
{
  TpExecutorPrivate *priv = tp_executor_get_private (executor);

  tp_executor_counters_changed (priv->link);

  if (TP_EXECUTOR_GET_CLASS (executor)->terminated == NULL &&
      !g_signal_has_handler_pending (executor, tp_executor_terminated_signal, 0, TRUE))
    return;

  if (atomic_exchange (&priv->pool->is_end_untold, FALSE))
    tp_delivery_call (priv->owner.home.context, priv->pool, emit_terminated,
                      g_object_ref (executor), g_object_unref);
}

/* A shutdown resumes the pool. */
static void
notify_resumed (TpExecutor *self)
{
  TpExecutorPrivate *priv = tp_executor_get_private (self);

  tp_owner_notify_later (&priv->owner, priv->pool, &tp_executor_properties[TP_EXECUTOR_PROP_PAUSED],
                         1);
}

static gboolean
is_stoppable (TpExecutor *self)
{
  return !tp_executor_get_private (self)->is_default &&
         !tp_pool_is_forked (tp_executor_get_pool (self));
}

/**
 * tp_executor_shutdown:
 * @self: an executor
 *
 * Makes the executor refuse new tasks, and finish those it has accepted.
 *
 * It cancels timers and delayed tasks, wakes blocked producers, and resumes a
 * paused pool. It does not wait.
 */
void
tp_executor_shutdown (TpExecutor *self)
{
  gboolean was_paused;
  TpHold hold;

  g_return_if_fail (TP_IS_EXECUTOR (self));

  if (!is_stoppable (self))
    return;

  /* So that what the shutdown notifies comes before `terminated`. */
  tp_pool_take_hold (tp_executor_get_pool (self), &hold);
  was_paused = tp_executor_get_paused (self);
  tp_pool_shutdown (tp_executor_get_pool (self));
  if (was_paused)
    notify_resumed (self);
  tp_pool_release_hold (&hold);
}

/* Ends a job that never started, and adds to @tasks what the user can have back of it. */
static void
hand_back (TpExecutor *self, TpJob *job, GPtrArray *tasks)
{
  TpFuture *future = tp_job_get_future (job);
  const TpHome *home = &tp_executor_get_private (self)->owner.home;
  TpFutureExtra *extra;

  if (future == NULL)
    {
      g_ptr_array_add (tasks, tp_task_wrap (job, home));
      return;
    }

  extra = tp_future_extend (future);
  if (extra->klass->collect_tasks != NULL)
    extra->klass->collect_tasks (future, tasks);
  else if (!tp_future_is_done (future) && !tp_future_has (future, TP_FUTURE_INTERNAL))
    g_ptr_array_add (tasks, tp_task_wrap (job, home));

  tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
}

/**
 * tp_executor_shutdown_now:
 * @self: an executor
 *
 * Makes the executor refuse new tasks, empties its queue, and interrupts the
 * tasks that are running. It does not wait.
 *
 * The futures of the queued tasks end as cancelled. Those of running tasks end
 * with whatever their work returns.
 *
 * Returns: (transfer container) (element-type TpTask): the tasks that never
 *   started, in queue order, which can be submitted elsewhere; bare functions
 *   come wrapped in tasks, which own their data
 */
GPtrArray *
tp_executor_shutdown_now (TpExecutor *self)
{
  g_autoptr (GArray) jobs = NULL;
  GPtrArray *tasks;
  gboolean was_paused;
  TpHold hold;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), NULL);

  tasks = g_ptr_array_new_with_free_func (g_object_unref);
  if (!is_stoppable (self))
    return tasks;

  was_paused = tp_executor_get_paused (self);
  jobs = tp_pool_stop (tp_executor_get_pool (self), &hold);
  if (was_paused)
    notify_resumed (self);

  tp_pool_interrupt (tp_executor_get_pool (self));
  for (guint i = 0; i < jobs->len; i++)
    hand_back (self, &g_array_index (jobs, TpJob, i), tasks);

  tp_pool_release_hold (&hold);

  return tasks;
}

/**
 * tp_executor_await_termination:
 * @self: an executor
 * @timeout: how long to wait, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait
 * @error: why the wait ended first
 *
 * Blocks until the executor has terminated.
 *
 * Before it returns, even on a timeout, it delivers the completions and signals
 * that this executor has pending for the caller's thread-default main context.
 * So a program needs no main loop to get them.
 *
 * It fails with %TP_EXECUTOR_ERROR_WOULD_DEADLOCK on the executor's own
 * workers, and on a thread whose context a [class@ContextTask] still needs.
 *
 * Returns: whether the executor has terminated
 */
gboolean
tp_executor_await_termination (TpExecutor *self,
                               GTimeSpan timeout,
                               GCancellable *cancellable,
                               GError **error)
{
  g_autoptr (TpPool) pool = NULL;
  gboolean has_terminated = FALSE;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);
  g_return_val_if_fail (error == NULL || *error == NULL, FALSE);

  pool = tp_pool_ref (tp_executor_get_pool (self));
  if (!tp_pool_check_process (pool, error))
    return FALSE;

  /* The last steps of termination may run user code, when there is nothing left to wait for. */
  if (tp_pool_caller_is_inside (pool) && tp_executor_is_terminated (self))
    return TRUE;

  if (tp_pool_caller_is_inside (pool) || (timeout != 0 && tp_pool_needs_caller (pool)))
    g_set_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK,
                 "Executor '%s' cannot terminate while this thread waits for it", pool->name);
  else
    has_terminated = tp_pool_wait_until (
        pool, TP_POOL_EVENT_TERMINATED, tp_pool_has_terminated, pool,
        tp_executor_is_terminated (self) ? TP_NEVER : tp_deadline_after (timeout), cancellable,
        error);

  if (tp_pool_caller_is_inside (pool))
    return has_terminated;

  /* This stands in for a turn of the main loop, which would look for new listeners too. */
  if (!has_terminated && !tp_relaxed_load (&pool->counters_watched))
    tp_pool_note_change (pool, TRUE);
  if (has_terminated && atomic_load (&pool->is_end_untold))
    tp_executor_post_terminated (self);
  tp_delivery_flush (pool);

  return has_terminated;
}

/**
 * tp_executor_is_shutdown:
 * @self: an executor
 *
 * Tells whether the executor has left %TP_RUN_STATE_RUNNING.
 *
 * Returns: whether it refuses new tasks
 */
gboolean
tp_executor_is_shutdown (TpExecutor *self)
{
  return tp_executor_get_state (self) != TP_RUN_STATE_RUNNING;
}

/**
 * tp_executor_is_terminating:
 * @self: an executor
 *
 * Tells whether the executor is shut down but has not terminated.
 *
 * Returns: whether it is on its way to termination
 */
gboolean
tp_executor_is_terminating (TpExecutor *self)
{
  TpRunState state = tp_executor_get_state (self);

  return state != TP_RUN_STATE_RUNNING && state != TP_RUN_STATE_TERMINATED;
}

/**
 * tp_executor_is_terminated:
 * @self: an executor
 *
 * Tells whether the executor has reached %TP_RUN_STATE_TERMINATED.
 *
 * Returns: whether it has terminated
 */
gboolean
tp_executor_is_terminated (TpExecutor *self)
{
  return tp_executor_get_state (self) == TP_RUN_STATE_TERMINATED;
}
