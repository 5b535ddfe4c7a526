/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The way from RUNNING to TERMINATED, and waiting for the end. */

#include "tpool/executor/tp-executor-private.h"

#include "tpool/future/tp-wait-graph-private.h"
#include "tpool/task/tp-run-private.h"

/* Needs the lock. Does nothing if the state is @state or a later one already. */
static void
advance (TpPool *pool, TpRunState state)
{
  if (tp_pool_get_state (pool) < state)
    atomic_store (&pool->ctl, (guint32) state << TP_CTL_COUNT_BITS | tp_pool_count_workers (pool));
}

/* Terminating */

static void
emit_terminated (gpointer executor)
{
  /* It has the lowest priority, so all else in its mailbox has arrived. Notifications may be on
   * their way through another. */
  tp_notifier_flush (&tp_executor_get_private (executor)->notifier, NULL);
  g_signal_emit (executor, tp_executor_terminated_signal, 0);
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

  if (TP_EXECUTOR_GET_CLASS (self)->terminated == NULL &&
      !tp_notifier_has_signal_listener (&priv->notifier, tp_executor_terminated_signal,
                                        is_delivering || tp_home_has_loop (&priv->notifier.home)))
    tp_home_nudge (&priv->notifier.home);
  else if (atomic_exchange (&priv->pool->owes_terminated, FALSE) && !priv->is_abandoned)
    tp_context_call (priv->notifier.home.context_state, priv->pool, TP_PRIORITY_LOWEST,
                     emit_terminated, g_object_ref (self), g_object_unref);
}

/* Needs the lock; tp_pool_unlock() calls it after everything that may allow termination. Returns
 * TRUE once, to the caller that must then call tp_pool_tidy(). */
gboolean
tp_pool_try_terminate (TpPool *pool)
{
  TpRunState state = tp_pool_get_state (pool);

  if (state == TP_RUN_STATE_RUNNING || state >= TP_RUN_STATE_TIDYING ||
      tp_work_queue_count_all (&pool->queue) > 0)
    return FALSE;

  /* Nothing more will come for the idle workers. */
  if (pool->queue.n_sleeping > pool->queue.n_unwoken)
    tp_work_queue_wake_all (&pool->queue);

  if (pool->workers.length > 0 || pool->n_guards > 0)
    return FALSE;

  advance (pool, TP_RUN_STATE_TIDYING);

  return TRUE;
}

/* Takes a reference to a pool, and moves that from TIDYING to TERMINATED. Runs user code. */
void
tp_pool_tidy (gpointer data)
{
  g_autoptr (TpPool) pool = data;
  TpExecutor *executor = atomic_load (&pool->executor);
  TpGuard guard;

  /* The guard makes tp_pool_caller_is_inside() true, so that a hook that waits for termination
   * fails instead of hanging. */
  tp_pool_lock (pool);
  tp_guard_begin_locked (&guard, pool);
  tp_work_queue_trim (&pool->queue);
  tp_pool_unlock_unchanged (pool);

  if (executor != NULL)
    tp_executor_tidy (executor);
  tp_callback_unref (g_steal_pointer (&pool->thread_factory));
  tp_callback_unref (g_steal_pointer (&pool->worker_wrapper));
  tp_timers_stop (pool);
  tp_spawner_unref ();

  tp_pool_lock (pool);
  advance (pool, TP_RUN_STATE_TERMINATED);
  executor = atomic_exchange (&pool->executor, NULL);
  tp_pool_unlock_unchanged (pool);

  /* Waiting threads are woken last, so that they find `terminated` posted and the executor
   * released. */
  if (executor != NULL)
    {
      atomic_store (&pool->owes_terminated, TRUE);
      tp_executor_post_terminated (executor, FALSE);
      g_object_unref (executor);
    }

  tp_pool_lock (pool);
  tp_guard_end_locked (&guard);
  pool->has_terminated = TRUE;
  tp_pool_unlock (pool, TP_POOL_EVENT_TERMINATED);
}

gboolean
tp_pool_has_terminated (gpointer data)
{
  TpPool *pool = data;
  gboolean has_terminated;

  tp_pool_lock (pool);
  has_terminated = pool->has_terminated;

  /* In the child of a fork(), no worker is left to find that the pool may terminate. */
  tp_pool_unlock (pool, 0);

  return has_terminated;
}

/* Shutting down */

/* Needs the lock, and unlocks. Resumes the pool and refuses new jobs. @guard delays termination, so
 * that what the caller goes on to do comes before `terminated`. */
static void
leave_running (TpExecutor *self, TpRunState state, TpGuard *guard)
{
  TpExecutorPrivate *priv = tp_executor_get_private (self);
  gboolean was_paused = tp_pool_store_setting (priv->pool, TP_SETTING_PAUSED, FALSE) != 0;

  advance (priv->pool, state);
  tp_work_queue_close (&priv->pool->queue);
  tp_guard_begin_locked (guard, priv->pool);
  tp_pool_unlock (priv->pool, TP_POOL_EVENTS_CHANGE);

  if (was_paused)
    tp_notifier_notify_later (&priv->notifier, priv->pool,
                              &tp_executor_setting_properties[TP_SETTING_PAUSED], 1);
}

/* Needs the lock. Takes out the jobs that never started. */
static GArray *
take_unstarted_jobs (TpPool *pool)
{
  GArray *jobs = g_array_new (FALSE, FALSE, sizeof (TpJob));
  guint n_handed_off = (guint) tp_work_queue_count_handed_off (&pool->queue);

  /* A job that was accepted only because a worker was idle counts as started, even if that worker
   * has not woken yet. Those go back into the queue. */
  tp_work_queue_drain (&pool->queue, TP_LANE_READY, jobs);
  n_handed_off = MIN (n_handed_off, jobs->len);
  for (guint i = 0; i < n_handed_off; i++)
    tp_pool_put_back (pool, &g_array_index (jobs, TpJob, i), TP_LANE_DEFAULT);
  if (n_handed_off > 0)
    g_array_remove_range (jobs, 0, n_handed_off);

  tp_work_queue_drain (&pool->queue, TP_LANE_HELD, jobs);
  tp_work_queue_drain (&pool->queue, TP_LANE_DELAYED, jobs);

  return jobs;
}

/* Interrupts all running work. Work that gets its cancellable later sees STOP, and cancels that
 * itself. */
static void
interrupt_all (TpPool *pool)
{
  g_autoptr (GPtrArray) cancellables = NULL;
  g_autoptr (GPtrArray) futures = NULL;

  cancellables = g_ptr_array_new_with_free_func (g_object_unref);

  tp_pool_lock (pool);
  for (GList *link = pool->workers.head; link != NULL; link = link->next)
    {
      TpWorker *worker = link->data;

      if (worker->interrupter != NULL)
        g_ptr_array_add (cancellables, g_steal_pointer (&worker->interrupter));
    }
  tp_pool_unlock_unchanged (pool);

  for (guint i = 0; i < cancellables->len; i++)
    g_cancellable_cancel (cancellables->pdata[i]);

  futures = tp_pool_list_tracked (pool);
  for (guint i = 0; i < futures->len; i++)
    tp_future_interrupt (futures->pdata[i]);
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

/* For a run whose job the caller has. Adds to @tasks its task or tasks, unless they were
 * cancelled. */
static void
collect_tasks (TpRun *run, GPtrArray *tasks)
{
  if (run->is_shared)
    tp_shared_run_collect_tasks (run, tasks);
  else if (!tp_future_is_done (run->future))
    g_ptr_array_add (tasks, g_object_ref (run->extra.task));
}

/* Takes a job that never started, and adds to @tasks its task or tasks, for the user to
 * resubmit. */
static void
hand_back (TpExecutor *self, TpJob *job, GPtrArray *tasks)
{
  TpFuture *future = tp_job_get_future (job);
  TpRun *run = tp_future_get_run (future);

  if (run != NULL)
    collect_tasks (run, tasks);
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

  if (run->key != NULL && run->period == 0)
    tp_run_request_start (run);
  else if (tp_pool_take (run->pool, future, &guard))
    {
      if (cancelled_tasks != NULL && run->period == 0)
        collect_tasks (run, cancelled_tasks);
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
    {
      g_autoptr (TpTaskGroup) group = tp_run_ref_group (tp_future_get_run (held->pdata[i]));

      if (group != NULL)
        tp_task_group_set_paused (group, FALSE);
    }
}

/* Adds the one-shot timers that it cancels to @cancelled_tasks, unless that is NULL. */
void
tp_executor_begin_shutdown (TpExecutor *self, GPtrArray *cancelled_tasks)
{
  TpPool *pool = tp_executor_get_pool (self);
  TpGuard guard;

  if (!tp_executor_check_stoppable (self, NULL) || !tp_pool_is_running (pool))
    return;

  tp_pool_lock_with_executor (pool);
  leave_running (self, TP_RUN_STATE_SHUTDOWN, &guard);

  /* A paused pool may have a backlog and no workers. */
  tp_pool_grow_for_backlog (pool);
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
  TpPool *pool;
  TpGuard guard;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), NULL);

  tasks = g_ptr_array_new_with_free_func (g_object_unref);
  if (!tp_executor_check_stoppable (self, NULL))
    return tasks;

  pool = tp_executor_get_pool (self);
  tp_pool_lock_with_executor (pool);
  jobs = take_unstarted_jobs (pool);
  leave_running (self, TP_RUN_STATE_STOP, &guard);
  interrupt_all (pool);

  for (guint i = 0; i < jobs->len; i++)
    hand_back (self, &g_array_index (jobs, TpJob, i), tasks);

  tp_guard_end (&guard);

  return tasks;
}

/* Waiting */

/* Whether a flush by the calling thread delivers the executor's signals. */
static gboolean
is_home_here (TpExecutor *self)
{
  TpHome *home = &tp_executor_get_private (self)->notifier.home;

  return home->context_state == tp_context_state_get (tp_get_caller_context ()) &&
         tp_home_is_here (home);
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

  /* This stands in for an iteration of the main loop; see tp_executor_poll_all(). */
  tp_executor_post_counters (self);
  if (atomic_load (&pool->owes_terminated))
    tp_executor_post_terminated (self, is_home_here (self));
  tp_pool_flush_mailbox (pool);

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
