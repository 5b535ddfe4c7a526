/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Spare threads: taking a job out of the queue for one, handing it over, and reusing the thread. */

#include "tpool/executor/tp-worker-private.h"

#include "tpool/future/tp-wait-graph-private.h"

#define IDLE_TIME (250 * G_TIME_SPAN_MILLISECOND)
#define EVENT_LOAN 1

/* Needs the lock. */
static gboolean
needs_loan (TpPool *pool, TpFuture *future, gboolean is_last_resort, guint *lane)
{
  return !tp_work_queue_is_paused (&pool->queue) &&
         tp_work_queue_find (&pool->queue, &future->ticket, lane) &&
         TP_LANE_KIND (*lane) == TP_LANE_READY &&
         (is_last_resort || tp_work_queue_has_backlog (&pool->queue));
}

/* If @future is ready, takes its job out of the queue, and sets a spare thread aside for it. Unless
 * this @is_last_resort, a job that an idle worker is about to take is left to that worker.
 *
 * This calls nothing else. The caller must own a reference to @pool until it has called
 * tp_loan_start(), with no lock held. */
TpLoanResult
tp_loan_begin (TpLoan *loan, TpPool *pool, TpFuture *future, gboolean is_last_resort)
{
  TpJob job = tp_future_to_job (future);
  TpLoanResult result = TP_LOAN_NOT_NEEDED;
  gboolean is_new;
  guint lane;

  tp_pool_lock (pool);
  is_new = pool->idle_spares.length == 0 || tp_job_is_threadless (pool, &job);
  if (needs_loan (pool, future, is_last_resort, &lane))
    {
      if (is_new && pool->n_spares >= TP_MAX_SPARES)
        result = TP_LOAN_TOO_MANY;
      else if (tp_work_queue_remove (&pool->queue, &future->ticket, &job))
        result = TP_LOAN_BEGUN;
    }

  if (result == TP_LOAN_BEGUN)
    {
      TpWorker *spare = is_new
                            ? tp_worker_new (pool, &job, TRUE)
                            : g_steal_pointer (&g_queue_pop_head_link (&pool->idle_spares)->data);

      spare->first_job = job;
      spare->loan_future = tp_future_ref (future);
      spare->returns_place = FALSE;
      pool->n_busy_spares++;
      *loan = (TpLoan){ pool, spare, is_new, lane };
    }
  tp_pool_unlock_unchanged (pool);

  return result;
}

/* If this fails, the job is back in the queue. */
gboolean
tp_loan_start (TpLoan *loan, GError **error)
{
  g_autoptr (TpWorker) spare = tp_worker_ref (g_steal_pointer (&loan->spare));
  g_autoptr (GError) cause = NULL;
  TpPool *pool = loan->pool;

  atomic_store (&spare->has_loan, TRUE);
  if (!loan->is_new)
    tp_watch_list_fire (&spare->loan_watches, EVENT_LOAN);
  else if (tp_job_is_threadless (pool, &spare->first_job))
    tp_job_run_threadless (spare);
  else if (!tp_worker_spawn (spare, &cause))
    {
      g_autoptr (TpFuture) future = NULL;

      tp_pool_lock (pool);
      future = g_steal_pointer (&spare->loan_future);
      tp_pool_put_back (pool, &spare->first_job, TP_LANE_FRONT (loan->lane));
      tp_relaxed_store (&spare->tally, 0);
      pool->n_busy_spares--;
      tp_pool_unlock_unchanged (pool);

      tp_worker_remove (spare);
      tp_worker_unref (spare);
      tp_future_drop_if_aborted (future);
      g_set_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SPAWN_FAILED,
                   "Executor '%s' cannot start a spare thread for the task that is waited for: %s",
                   pool->name, cause != NULL ? cause->message : "no reason was given");
      return FALSE;
    }

  tp_watch_list_fire (&pool->watches, TP_POOL_EVENT_ROOM);

  return TRUE;
}

/* For a spare whose job is over. One that @stays must call tp_spare_wait_for_loan() next. */
void
tp_spare_end_loan (TpWorker *spare, gboolean stays)
{
  TpPool *pool = spare->pool;
  gboolean returns_place = spare->returns_place;
  g_autoptr (TpFuture) future = NULL;

  tp_relaxed_store (&spare->has_loan, FALSE);

  /* Become idle before returning the place, so that the lender finds this thread for its next
   * loan. */
  tp_pool_lock (pool);
  future = g_steal_pointer (&spare->loan_future);
  pool->n_busy_spares--;
  if (stays)
    {
      spare->idle_link.data = spare;
      g_queue_push_head_link (&pool->idle_spares, &spare->idle_link);
    }
  tp_pool_unlock (pool, 0);

  if (returns_place)
    tp_wait_graph_return_place (pool);
  tp_pool_note_change (pool);
}

static gboolean
has_loan (gpointer spare)
{
  return atomic_load (&((TpWorker *) spare)->has_loan);
}

static gboolean
idle_step (TpWaiter *waiter, gpointer data)
{
  TpWorker *spare = data;
  TpPool *pool = spare->pool;

  tp_waiter_watch (waiter, &spare->loan_watches, EVENT_LOAN);
  tp_waiter_watch (waiter, &pool->watches, TP_POOL_EVENT_WORKERS_GONE);

  return has_loan (spare) || tp_pool_has_lost_all_workers (pool);
}

/* Returns FALSE if the thread is to leave. Otherwise its next job is in `first_job`. */
gboolean
tp_spare_wait_for_loan (TpWorker *spare)
{
  TpPool *pool = spare->pool;
  gboolean is_idle;

  if (tp_wait_spin (has_loan, spare) ||
      (tp_wait_loop (idle_step, spare, tp_deadline_after (IDLE_TIME), NULL, NULL) &&
       has_loan (spare)))
    return TRUE;

  tp_pool_lock (pool);
  is_idle = g_steal_pointer (&spare->idle_link.data) != NULL;
  if (is_idle)
    g_queue_unlink (&pool->idle_spares, &spare->idle_link);
  tp_pool_unlock_unchanged (pool);

  /* If it is no longer in `idle_spares`, tp_loan_begin() has just chosen it, and a job is
   * coming. */
  return !is_idle &&
         tp_wait_until (&spare->loan_watches, EVENT_LOAN, has_loan, spare, TP_NEVER, NULL, NULL);
}

/* Loans that outlast their wait */

/* Gives an unfinished future that runs on a spare thread while no worker is blocked, or NULL. */
static TpFuture *
ref_loan_without_lender (TpPool *pool)
{
  TpFuture *future = NULL;

  tp_wait_graph_lock ();
  tp_pool_lock (pool);

  /* Workers come before spare threads in the list. */
  for (GList *link = pool->workers.head; link != NULL && pool->n_busy_spares > 0; link = link->next)
    {
      TpWorker *worker = link->data;

      if (!worker->is_spare && worker->blocked_thread != NULL)
        break;

      if (worker->loan_future != NULL && !tp_future_has (worker->loan_future, TP_FUTURE_FINISHED))
        {
          future = tp_future_ref (worker->loan_future);
          break;
        }
    }

  tp_pool_unlock_unchanged (pool);
  tp_wait_graph_unlock ();

  return future;
}

/* A series is unfinished after its round, so its future does not tell this. */
static gboolean
loan_is_over (gpointer data)
{
  TpWait *wait = data;
  gboolean is_over = TRUE;

  tp_pool_lock (wait->pool);
  for (GList *link = wait->pool->workers.head; link != NULL && is_over; link = link->next)
    is_over = ((TpWorker *) link->data)->loan_future != wait->future;
  tp_pool_unlock_unchanged (wait->pool);

  return is_over;
}

/* For a worker whose task has lent its place, before it takes another task.
 *
 * A wait can end before the jobs that it started on spare threads, as a wait for any of several
 * does. Those jobs still need a place to go on in, so the last lender keeps lending for them. */
void
tp_worker_finish_lending (TpWorker *worker)
{
  gboolean go_on = TRUE;

  while (go_on)
    {
      g_autoptr (TpFuture) future = ref_loan_without_lender (worker->pool);
      TpWait wait = { future, TRUE, worker->pool, TP_POOL_EVENT_PLACE, loan_is_over, &wait };

      go_on = future != NULL && tp_wait_graph_block (&wait, TP_NEVER, NULL, NULL);
    }

  worker->has_offered_place = FALSE;
}
