/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Ending a future from outside, and freeing its place in the pool. */

#include "tpool/tp-future.h"

#include "tpool/executor/tp-pool-private.h"
#include "tpool/util/tp-waiter-private.h"

/* Needs the lock, and unlocks. */
static void
hold_removed (TpPool *pool, TpHold *hold)
{
  /* The last worker may have stayed past its time only for a paused backlog. */
  if (tp_work_queue_is_paused (&pool->queue) &&
      tp_work_queue_count (&pool->queue, TP_LANE_READY) == 0)
    tp_work_queue_wake_all (&pool->queue);

  tp_pool_hold (pool, hold);
  tp_pool_unlock (pool, TP_POOL_EVENT_ROOM);
}

/* If @future is in any of the pool's lanes, takes it out and ends it, as cancelled at the least. */
gboolean
tp_pool_remove (TpPool *pool, TpFuture *future)
{
  TpHold hold;
  TpJob job;

  if (tp_pool_is_forked (pool))
    return FALSE;

  tp_pool_lock (pool);
  if (!tp_work_queue_remove (&pool->queue, &future->ticket, &job))
    {
      tp_pool_unlock_unchanged (pool);
      return FALSE;
    }

  hold_removed (pool, &hold);
  tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
  tp_pool_release_hold (&hold);

  return TRUE;
}

void
tp_pool_cancel_queued (TpPool *pool)
{
  g_autoptr (GArray) jobs = g_array_new (FALSE, FALSE, sizeof (TpJob));
  TpHold hold;

  if (tp_pool_is_forked (pool))
    return;

  tp_pool_lock (pool);
  for (TpLaneKind kind = 0; kind < TP_N_LANE_KINDS; kind++)
    tp_work_queue_drain (&pool->queue, kind, jobs);
  hold_removed (pool, &hold);

  for (guint i = 0; i < jobs->len; i++)
    tp_job_drop (&g_array_index (jobs, TpJob, i), TP_TASK_STATE_CANCELLED, NULL);
  tp_pool_release_hold (&hold);
}

/* Takes a future out of its queue, if it was aborted. If it is not there, someone else holds the run.
 * A worker will find that it cannot start; anyone who queues it calls this again afterwards. */
void
tp_future_withdraw (TpFuture *future)
{
  guint word = tp_future_get_word (future);
  g_autoptr (TpPool) pool = NULL;

  if (!tp_future_word_has_ended (word) || (word & TP_FUTURE_FINISHED))
    return;

  pool = tp_future_ref_pool (future);
  tp_race_point ();
  if (pool != NULL)
    tp_pool_remove (pool, future);
}

/* Takes @verdict. Returns whether this call ended the future. */
gboolean
tp_future_stop (TpFuture *future, TpTaskState outcome, GError *verdict, gboolean interrupt)
{
  TpTaskState before;

  /* Watches and handlers may drop the reference that the caller relies on. */
  tp_future_ref (future);

  before = tp_future_abort (future, outcome, verdict);
  if (interrupt || before == TP_TASK_STATE_PENDING)
    tp_future_interrupt (future);
  if (before == TP_TASK_STATE_PENDING)
    tp_future_withdraw (future);

  tp_future_unref (future);

  return before < TP_TASK_STATE_SUCCEEDED;
}

/**
 * tp_future_cancel:
 * @future: a future
 * @interrupt: whether to cancel the [class@Gio.Cancellable] of running work too
 *
 * Ends the future as cancelled, unless it has ended, and wakes its waiters.
 *
 * Work that is queued leaves the queue at once, and never runs. Work that is
 * running goes on until it returns. Only then is its completion callback called
 * and its data released.
 *
 * Returns: whether this call ended the future
 */
gboolean
tp_future_cancel (TpFuture *future, gboolean interrupt)
{
  g_return_val_if_fail (future != NULL, FALSE);

  if (tp_future_has (future, TP_FUTURE_FINISHED))
    return FALSE;

  return tp_future_stop (future, TP_TASK_STATE_CANCELLED, NULL, interrupt);
}

/* Cancels the future, and if it has ended already, its delivery. */
gboolean
tp_future_revoke (TpFuture *future)
{
  tp_future_mark (future, TP_FUTURE_REVOKED);

  return tp_future_cancel (future, TRUE);
}

/* Running work is cancelled last, or its worker would go on to start the others. Among those, the
 * newest go first, since each that leaves may let a later one through. */
void
tp_future_cancel_all (GPtrArray *futures)
{
  for (guint i = futures->len; i-- > 0;)
    if (tp_future_get_state (futures->pdata[i]) == TP_TASK_STATE_PENDING)
      tp_future_cancel (futures->pdata[i], TRUE);

  for (guint i = 0; i < futures->len; i++)
    tp_future_cancel (futures->pdata[i], TRUE);
}

static void
cancelled_cb (gpointer cancellable, gpointer future)
{
  tp_future_revoke (future);
}

/* Revokes @future when @cancellable is cancelled. The caller must disconnect the handler. */
gulong
tp_future_follow (TpFuture *future, GCancellable *cancellable)
{
  return tp_cancellable_listen (cancellable, cancelled_cb, tp_future_ref (future),
                                (GDestroyNotify) tp_future_unref);
}
