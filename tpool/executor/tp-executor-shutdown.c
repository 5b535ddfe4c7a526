/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Shutting a TpExecutor down, and waiting for the end. */

#include "tpool/executor/tp-executor-private.h"

#include "tpool/future/tp-wait-graph-private.h"
#include "tpool/task/tp-run-private.h"

static void
emit_terminated (gpointer executor)
{
  /* It has the lowest priority, so all else in its mailbox has arrived. Notifications may be on
   * their way through another. */
  tp_notifier_flush (&tp_executor_get_private (executor)->notifier, NULL);
  g_signal_emit (executor, tp_executor_terminated_signal, 0);
}

/* GObject cannot be asked about an overridden class handler or an emission hook, so those are
 * assumed only if the message will not pile up. */
static gboolean
has_terminated_listener (TpExecutor *self, gboolean will_be_delivered)
{
  return TP_EXECUTOR_GET_CLASS (self)->terminated != NULL ||
         tp_signal_has_handler (self, tp_executor_terminated_signal) ||
         (will_be_delivered &&
          (G_OBJECT_TYPE (self) != TP_TYPE_EXECUTOR || tp_any_signal_has_hook ()));
}

/* Call it when `owes_terminated` is set. A message keeps the executor alive, so none is posted
 * without a listener. One may yet be connected, so this is called again when the context is about
 * to deliver, with @is_delivering set. */
void
tp_executor_post_terminated (TpExecutor *self, gboolean is_delivering)
{
  TpExecutorPrivate *priv = tp_executor_get_private (self);

  atomic_store (&priv->pool->counters_stale, TRUE);
  tp_executor_post_counters (self);

  if (!has_terminated_listener (self, is_delivering || tp_home_has_loop (&priv->notifier.home)))
    tp_home_nudge (&priv->notifier.home);
  else if (atomic_exchange (&priv->pool->owes_terminated, FALSE) && !priv->is_abandoned)
    tp_context_call (priv->notifier.home.delivery, priv->pool, TP_PRIORITY_LOWEST, emit_terminated,
                     g_object_ref (self), g_object_unref);
}

/* A shutdown resumes the pool. */
static void
notify_resumed (TpExecutor *self)
{
  TpExecutorPrivate *priv = tp_executor_get_private (self);

  tp_notifier_notify_later (&priv->notifier, priv->pool,
                            &tp_executor_properties[TP_EXECUTOR_PROP_PAUSED], 1);
}

gboolean
tp_executor_check_stoppable (TpExecutor *self, GError **error)
{
  if (!tp_executor_get_private (self)->is_default)
    return TRUE;

  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED,
                       "The shared executor cannot be closed, and never terminates");

  return FALSE;
}

/* Takes a job that never started, and adds to @tasks its task or tasks, for the user to
 * resubmit. */
static void
hand_back (TpExecutor *self, TpJob *job, GPtrArray *tasks)
{
  TpFuture *future = tp_job_get_future (job);
  TpRun *run = tp_future_get_run (future);

  if (run != NULL)
    tp_run_collect_tasks (run, tasks);
  else if (future == NULL ||
           !(tp_future_is_done (future) || tp_future_has (future, TP_FUTURE_INTERNAL)))
    g_ptr_array_add (tasks, tp_task_wrap (job, &tp_executor_get_private (self)->notifier.home));

  if (future != NULL)
    tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
}

/* At a shutdown, a delayed task is cancelled unless it has a key. A key marks a request that was
 * only put off, such as a debounced save, so that task becomes due now. */
static void
end_delay (TpFuture *future, GPtrArray *cancelled_tasks)
{
  TpRun *run = tp_future_get_run (future);
  TpGuard guard;

  if (run->has_key && run->period == 0)
    tp_run_become_due (run);
  else if (tp_pool_take (run->pool, future, &guard))
    {
      if (cancelled_tasks != NULL && run->period == 0)
        tp_run_collect_tasks (run, cancelled_tasks);
      tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
      tp_guard_end (&guard);
    }
}

/* Leaves no task waiting for a time or for a paused group. */
void
tp_executor_end_delays (TpExecutor *self, GPtrArray *cancelled_tasks)
{
  TpPool *pool = tp_executor_get_pool (self);
  g_autoptr (GPtrArray) delayed = NULL;
  g_autoptr (GPtrArray) held = NULL;

  delayed = tp_pool_list_queued (pool, TP_LANE_DELAYED);
  for (guint i = 0; i < delayed->len; i++)
    end_delay (delayed->pdata[i], cancelled_tasks);

  held = tp_pool_list_queued (pool, TP_LANE_HELD);
  for (guint i = 0; i < held->len; i++)
    tp_run_resume_group (tp_future_get_run (held->pdata[i]));
}

/* Adds the one-shot timers that it cancels to @cancelled_tasks, unless that is NULL. */
void
tp_executor_begin_shutdown (TpExecutor *self, GPtrArray *cancelled_tasks)
{
  TpPool *pool = tp_executor_get_pool (self);
  gboolean was_paused;
  TpGuard guard;

  if (!tp_executor_check_stoppable (self, NULL) || tp_pool_get_state (pool) != TP_RUN_STATE_RUNNING)
    return;

  /* The guard delays termination, so that the notifications below come before `terminated`. */
  tp_guard_begin (&guard, pool);
  was_paused = (gboolean) tp_pool_get_setting (pool, TP_SETTING_PAUSED);
  tp_pool_shutdown (pool);
  if (was_paused)
    notify_resumed (self);

  tp_executor_end_delays (self, cancelled_tasks);
  tp_guard_end (&guard);
}

/**
 * tp_executor_shutdown:
 * @self: an executor
 *
 * Makes the executor refuse new tasks, and finish those it has accepted.
 *
 * A delayed task that has a [property@Task:key] is queued at once. Other delayed
 * tasks and timers are cancelled. Blocked producers are woken, and a paused
 * executor is resumed, as are the paused groups that have tasks in it. This does
 * not wait.
 */
void
tp_executor_shutdown (TpExecutor *self)
{
  g_return_if_fail (TP_IS_EXECUTOR (self));

  tp_executor_begin_shutdown (self, NULL);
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
  TpGuard guard;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), NULL);

  tasks = g_ptr_array_new_with_free_func (g_object_unref);
  if (!tp_executor_check_stoppable (self, NULL))
    return tasks;

  was_paused = tp_executor_get_paused (self);
  jobs = tp_pool_stop (tp_executor_get_pool (self), &guard);
  if (was_paused)
    notify_resumed (self);

  tp_pool_interrupt (tp_executor_get_pool (self));
  for (guint i = 0; i < jobs->len; i++)
    hand_back (self, &g_array_index (jobs, TpJob, i), tasks);

  tp_guard_end (&guard);

  return tasks;
}

/* Whether a flush by the calling thread delivers the executor's signals. */
static gboolean
is_home_here (TpExecutor *self)
{
  TpHome *home = &tp_executor_get_private (self)->notifier.home;

  return home->delivery == tp_delivery_get (tp_get_caller_context ()) && tp_home_is_here (home);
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
 * workers, and on a thread whose context a [class@ContextTask] still needs. The
 * shared executor never terminates, so there it fails with %G_IO_ERROR_NOT_SUPPORTED.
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

  if (!tp_executor_check_stoppable (self, error))
    return FALSE;

  /* The last steps of termination may run user code, when there is nothing left to wait for. */
  pool = tp_pool_ref (tp_executor_get_pool (self));
  if (tp_pool_caller_is_inside (pool) && tp_executor_is_terminated (self))
    return TRUE;

  if (tp_pool_caller_is_inside (pool) || (timeout != 0 && tp_pool_needs_caller (pool)))
    g_set_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK,
                 "Executor '%s' cannot terminate while this thread waits for it", pool->name);
  else
    has_terminated = tp_wait_graph_block (
        &(TpWait){ .pool = pool, TP_POOL_EVENT_TERMINATED, tp_pool_has_terminated, pool },
        tp_executor_is_terminated (self) ? TP_NEVER : tp_deadline_after (timeout), cancellable,
        error);

  if (tp_pool_caller_is_inside (pool))
    return has_terminated;

  /* This stands in for an iteration of the main loop; see tp_executor_poll(). */
  tp_executor_post_counters (self);
  if (atomic_load (&pool->owes_terminated))
    tp_executor_post_terminated (self, is_home_here (self));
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
