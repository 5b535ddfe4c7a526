/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* How a worker comes and goes. What it does in between is in tp-worker-loop.c. */

#include "tpool/executor/tp-worker-private.h"

#include "tpool/util/tp-util-private.h"

/**
 * TpWorker:
 *
 * One thread of an executor, as its [callback@WorkerFunc] sees it.
 *
 * A worker wrapper uses it to give each thread something that all of its tasks
 * share, such as a database connection.
 *
 * ```c
 * #include <tpool/tpool.h>
 *
 * static _Thread_local GString *scratch;
 *
 * static void
 * with_scratch (TpWorker *worker, gpointer data)
 * {
 *   scratch = g_string_new (NULL);
 *   tp_worker_run (worker);
 *   g_string_free (scratch, TRUE);
 * }
 *
 * static void
 * report (gpointer data)
 * {
 *   g_string_printf (scratch, "On %s", tp_worker_get_name (tp_worker_get_current ()));
 *   g_print ("%s\n", scratch->str);
 * }
 *
 * int
 * main (void)
 * {
 *   g_autoptr (TpExecutor) executor = tp_executor_new_fixed (2);
 *
 *   tp_executor_set_worker_wrapper (executor, with_scratch, NULL, NULL);
 *   tp_executor_execute (executor, report, NULL, NULL, NULL);
 *
 *   tp_executor_shutdown (executor);
 *   return tp_executor_await_termination (executor, -1, NULL, NULL) ? 0 : 1;
 * }
 * ```
 */
G_DEFINE_BOXED_TYPE (TpWorker, tp_worker, tp_worker_ref, tp_worker_unref)

/**
 * tp_worker_ref:
 * @worker: a worker
 *
 * Takes a reference. It does not keep the thread running.
 *
 * Returns: (transfer full): @worker
 */
TpWorker *
tp_worker_ref (TpWorker *worker)
{
  g_return_val_if_fail (worker != NULL, NULL);

  tp_ref (&worker->ref_count);

  return worker;
}

/**
 * tp_worker_unref:
 * @worker: (transfer full): a worker
 *
 * Drops a reference.
 */
void
tp_worker_unref (TpWorker *worker)
{
  g_return_if_fail (worker != NULL);

  if (!tp_unref (&worker->ref_count))
    return;

  g_clear_error (&worker->failure);
  g_free (worker->name);
  g_free (worker);
}

/**
 * tp_worker_get_current:
 *
 * Gets the worker that the calling thread is.
 *
 * Returns: (transfer none) (nullable): the worker, or %NULL on any other thread
 */
TpWorker *
tp_worker_get_current (void)
{
  return tp_this_thread.worker;
}

/**
 * tp_worker_get_name:
 * @worker: a worker
 *
 * Gets the name of the worker's thread: [property@Executor:name] and a number.
 *
 * Returns: the name
 */
const char *
tp_worker_get_name (TpWorker *worker)
{
  g_return_val_if_fail (worker != NULL, NULL);

  return worker->name;
}

/**
 * tp_worker_run:
 * @worker: the worker of the calling thread
 *
 * Runs tasks until the worker is to leave. A [callback@WorkerFunc] calls it once.
 */
void
tp_worker_run (TpWorker *worker)
{
  g_return_if_fail (worker != NULL && worker == tp_this_thread.worker);
  g_return_if_fail (!worker->has_run && worker->failure == NULL);

  worker->has_run = TRUE;
  tp_worker_loop (worker);
}

/**
 * tp_worker_fail:
 * @worker: the worker of the calling thread
 * @error: why its set-up failed
 *
 * Says why a [callback@WorkerFunc] is about to return without running tasks.
 *
 * The task that the worker was started for then fails with
 * %TP_EXECUTOR_ERROR_SPAWN_FAILED and the message of @error, and so do the
 * queued ones if there is no other worker. The next submission tries again.
 */
void
tp_worker_fail (TpWorker *worker, const GError *error)
{
  g_return_if_fail (worker != NULL && worker == tp_this_thread.worker);
  g_return_if_fail (!worker->has_run && worker->failure == NULL);
  g_return_if_fail (error != NULL);

  worker->failure = g_error_copy (error);
}

/* Leaving */

/* Ends an accepted job that cannot run, or cannot go on. */
static void
fail_job (const TpJob *job, const GError *error)
{
  /* A bare function has no future to read the error from. */
  if (job->func != NULL)
    tp_log_unread_failure (NULL, error);

  tp_job_drop (job, TP_TASK_STATE_FAILED, g_error_copy (error));
}

static GError *
new_start_error (TpWorker *worker)
{
  return g_error_new (TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SPAWN_FAILED,
                      "Executor '%s' could not start a worker: %s", worker->pool->name,
                      worker->failure != NULL ? worker->failure->message : "no reason was given");
}

/* Needs the lock, and unlocks. Fails the worker's first job, and the whole backlog if that leaves
 * it with no thread to run it. */
static void
fail_start (TpWorker *worker)
{
  TpPool *pool = worker->pool;
  g_autoptr (GArray) jobs = g_array_new (FALSE, FALSE, sizeof (TpJob));
  g_autoptr (GError) error = NULL;
  guint events = TP_POOL_EVENT_WORKERS | TP_POOL_EVENT_SPAWNED;
  TpGuard guard;

  if (worker->has_first_job)
    g_array_append_val (jobs, worker->first_job);

  tp_relaxed_store (&worker->tally, 0);
  tp_worker_uncount (worker);
  if (tp_pool_count_workers (pool) == 0 && !tp_work_queue_is_paused (&pool->queue) &&
      tp_work_queue_count (&pool->queue, TP_LANE_READY) > 0)
    {
      tp_work_queue_drain (&pool->queue, TP_LANE_READY, jobs);
      tp_work_queue_drain (&pool->queue, TP_LANE_HELD, jobs);
    }

  /* A failed spawn on the submitting thread fires no TP_POOL_EVENT_ROOM while other workers remain,
   * or a blocked submitter would wake itself and try to spawn again for ever. */
  if (worker == tp_this_thread.worker || tp_pool_count_workers (pool) == 0)
    events |= TP_POOL_EVENT_ROOM;

  tp_guard_begin_locked (&guard, pool);
  tp_pool_unlock (pool, events);

  error = new_start_error (worker);
  for (guint i = 0; i < jobs->len; i++)
    fail_job (&g_array_index (jobs, TpJob, i), error);

  tp_guard_end (&guard);
}

/* The last step for every worker, whether it ever had a thread or not. Until it, the pool cannot
 * terminate. */
void
tp_worker_remove (TpWorker *worker)
{
  g_autoptr (TpPool) pool = worker->pool;

  tp_callback_unref (g_steal_pointer (&worker->wrapper));

  tp_pool_lock (pool);
  g_queue_unlink (&pool->workers, &worker->link);
  tp_work_queue_release_cursor (&pool->queue, &worker->cursor);
  pool->n_completed += (tp_relaxed_load (&worker->tally) + 1) / 2;
  pool->n_spares -= worker->is_spare;
  tp_pool_unlock (pool, 0);
}

/* Gives the place of a worker that cannot go on to a new one, if the pool has use for that. */
void
tp_worker_replace (TpWorker *worker, gboolean only_for_backlog)
{
  TpPool *pool = worker->pool;
  gboolean is_wanted;

  tp_pool_lock (pool);
  tp_worker_uncount (worker);

  if (only_for_backlog)
    is_wanted = tp_work_queue_has_backlog (&pool->queue);
  else
    is_wanted = tp_pool_is_running (pool) || tp_work_queue_count_all (&pool->queue) > 0;

  if (is_wanted && tp_pool_may_grow (pool))
    tp_pool_add_worker (pool, NULL, NULL);
  else
    tp_pool_unlock (pool, TP_POOL_EVENTS_CHANGE);
}

/* Fails all that was running on a thread that is exiting. */
static void
fail_jobs_of_dead_worker (TpWorker *worker)
{
  g_autoptr (GError) error = g_error_new (TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED,
                                          "Thread '%s' exited inside the task", worker->name);
  GCancellable *current;

  /* The tasks had no chance to pop theirs. */
  while ((current = g_cancellable_get_current ()) != NULL)
    g_cancellable_pop_current (current);

  while (tp_this_thread.frame != NULL)
    {
      TpFrame *frame = tp_this_thread.frame;
      TpJob job = frame->job;

      tp_this_thread.frame = frame->outer;
      if (frame != &worker->frame)
        g_free (frame);
      if (job.func != NULL || job.data != NULL)
        fail_job (&job, error);
    }
}

static void
end_last_loan (TpWorker *spare)
{
  g_autoptr (GError) error = NULL;

  if (spare->has_run)
    fail_jobs_of_dead_worker (spare);
  else
    {
      error = new_start_error (spare);
      tp_relaxed_store (&spare->tally, 0);
      fail_job (&spare->first_job, error);
    }

  tp_spare_end_loan (spare, FALSE);
}

/* A thread gets here in three ways: its worker has retired, its set-up has failed, or user code has
 * called g_thread_exit(). */
static void
worker_exit (gpointer data)
{
  TpWorker *worker = data;

  if (tp_fork_happened_since (worker->fork_stamp))
    return;

  if (worker->is_spare && tp_worker_has_place (worker))
    end_last_loan (worker);
  else if (!worker->has_run)
    {
      tp_pool_lock (worker->pool);
      fail_start (worker);
    }
  else if (worker->is_counted)
    {
      fail_jobs_of_dead_worker (worker);
      tp_worker_replace (worker, FALSE);
    }

  g_datalist_clear (&worker->locals);
  tp_worker_clear_cancellable (worker);
  tp_worker_remove (worker);
  tp_this_thread.worker = NULL;
  tp_this_thread.frame = NULL;
  tp_worker_unref (worker);
}

/* Starting */

static void
worker_live (gpointer data)
{
  TpWorker *worker = data;
  TpCallback *wrapper = worker->wrapper;

  tp_this_thread.worker = worker;
  tp_this_thread.frame = &worker->frame;
  worker->is_demoted |= tp_thread_is_demoted ();
  tp_thread_set_nice (worker->pool->nice);

  if (wrapper != NULL && wrapper->func != NULL)
    ((TpWorkerFunc) wrapper->func) (worker, wrapper->data);
  else
    tp_worker_run (worker);
}

static gpointer
worker_main (gpointer data)
{
  tp_thread_call_with_cleanup (worker_live, worker_exit, data);
  tp_heap_trim_before_exit ();

  return NULL;
}

typedef struct
{
  TpWorker *worker;
  TpCallback *factory;
} FactoryCall;

static gboolean
call_factory (gpointer data, GError **error)
{
  FactoryCall *call = data;

  /* The new thread inherits the scheduling of this one. */
  call->worker->is_demoted = tp_thread_is_demoted ();

  return ((TpThreadFactory) call->factory->func) (call->worker->name, worker_main, call->worker,
                                                  call->factory->data, error);
}

static TpCallback *
callback_ref (TpCallback *callback)
{
  if (callback != NULL)
    tp_ref (&callback->ref_count);

  return callback;
}

/* If this succeeds, the worker is its thread's, and may be gone already. @error may stay unset. */
gboolean
tp_worker_spawn (TpWorker *worker, GError **error)
{
  TpPool *pool = worker->pool;
  TpCallback *factory;
  gboolean spawned;
  TpGuard guard;

  /* The guard makes tp_pool_caller_is_inside() true, so that a factory that waits for termination
   * fails instead of hanging. */
  tp_pool_lock (pool);
  factory = callback_ref (pool->thread_factory);
  tp_guard_begin_locked (&guard, pool);
  tp_pool_unlock_unchanged (pool);

  if (factory != NULL && factory->func != NULL)
    spawned = tp_spawn_with (call_factory, &(FactoryCall){ worker, factory }, error);
  else
    {
      tp_fork_defer ();
      spawned = tp_spawn (worker->name, worker_main, worker, error);
      tp_fork_allow ();
    }

  tp_callback_unref (factory);
  tp_guard_end (&guard);

  return spawned;
}

/* Needs the lock. */
TpWorker *
tp_worker_new (TpPool *pool, const TpJob *first_job, gboolean is_spare)
{
  TpWorker *worker = g_new0 (TpWorker, 1);
  char number[12];

  atomic_init (&worker->ref_count, 1);
  worker->pool = tp_pool_ref (pool);
  worker->fork_stamp = tp_relaxed_load (&tp_fork_generation);
  worker->link.data = worker;
  worker->is_spare = is_spare;
  worker->is_counted = !is_spare;

  worker->has_first_job = first_job != NULL;
  if (first_job != NULL)
    {
      worker->first_job = *first_job;
      atomic_init (&worker->tally, 1);
    }
  else
    tp_worker_set_idle (worker, TRUE);

  pool->n_spawned++;
  if (first_job == NULL || !tp_job_is_threadless (pool, first_job))
    {
      g_snprintf (number, sizeof number, "%u", ++pool->n_threads_named);
      worker->name = tp_thread_name_new (pool->name, number);
      worker->wrapper = callback_ref (pool->worker_wrapper);
    }

  if (is_spare)
    {
      pool->n_spares++;
      g_queue_push_tail_link (&pool->workers, &worker->link);
    }
  else
    {
      atomic_fetch_add (&pool->ctl, 1);
      g_queue_push_head_link (&pool->workers, &worker->link);
    }

  return worker;
}

/* Takes a worker that is counted in `n_spawning`. If this fails, its first job is not touched. */
static gboolean
start_thread (TpWorker *worker, GError **error)
{
  g_autoptr (TpPool) pool = tp_pool_ref (worker->pool);
  guint size = worker->pool_size_at_birth;
  GError *failure = NULL;
  gboolean spawned = tp_worker_spawn (worker, &failure);

  tp_pool_lock (pool);
  pool->n_spawning--;
  if (spawned)
    {
      pool->largest_size = MAX (pool->largest_size, size);
      tp_pool_unlock (pool, TP_POOL_EVENTS_CHANGE | TP_POOL_EVENT_SPAWNED);
      return TRUE;
    }

  worker->has_first_job = FALSE;
  worker->failure = failure;
  fail_start (worker);
  tp_worker_remove (worker);
  if (worker->failure != NULL)
    g_propagate_error (error, g_steal_pointer (&worker->failure));
  tp_worker_unref (worker);

  return FALSE;
}

static void
start_thread_later (gpointer worker)
{
  start_thread (worker, NULL);
}

/* Needs the lock, and unlocks. The caller has checked the state and the bounds. If this fails,
 * @first_job is still the caller's. */
gboolean
tp_pool_add_worker (TpPool *pool, const TpJob *first_job, GError **error)
{
  gboolean has_factory = pool->thread_factory != NULL;
  TpWorker *worker;
  TpJob next;

  if (first_job == NULL && !tp_relaxed_load (&pool->has_execute_hooks) &&
      tp_work_queue_take_threadless (&pool->queue, &next))
    first_job = &next;

  worker = tp_worker_new (pool, first_job, FALSE);
  worker->pool_size_at_birth = tp_pool_count_workers (pool);
  if (worker->name == NULL)
    {
      pool->largest_size = MAX (pool->largest_size, worker->pool_size_at_birth);
      tp_pool_unlock (pool, TP_POOL_EVENTS_CHANGE);
      tp_job_run_threadless (worker);
      return TRUE;
    }

  pool->n_spawning++;
  tp_pool_unlock_unchanged (pool);

  /* A factory is user code. Only a submission has a first job, and those never postpone
   * call-outs. */
  if (!has_factory || !tp_callouts_are_postponed () || first_job != NULL)
    return start_thread (worker, error);

  tp_call_out (start_thread_later, worker);

  return TRUE;
}
