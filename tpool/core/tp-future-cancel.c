/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Ending a future from outside, and freeing its place in the pool. */

#include "tpool/core/tp-future-control.h"

#include "tpool/base/tp-waiter-private.h"
#include "tpool/core/tp-core-private.h"

/* Needs the lock, and unlocks. */
static void
hold_removed (TpCore *core, TpHold *hold)
{
  /* The last worker may have stayed past its time only for a paused backlog. */
  if (tp_work_queue_is_paused (&core->queue) &&
      tp_work_queue_count (&core->queue, TP_LANE_READY) == 0)
    tp_work_queue_wake_all (&core->queue);

  tp_core_hold (core, hold);
  tp_core_unlock (core, TP_CORE_EVENT_ROOM);
}

/* If @future is in any of the pool's lanes, takes it out and ends it, as cancelled at the least. */
gboolean
tp_core_remove (TpCore *core, TpFuture *future)
{
  TpHold hold;
  TpJob job;

  if (tp_core_is_forked (core))
    return FALSE;

  tp_core_lock (core);
  if (!tp_work_queue_remove (&core->queue, &future->ticket, &job))
    {
      tp_core_unlock_unchanged (core);
      return FALSE;
    }

  hold_removed (core, &hold);
  tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
  tp_core_release_hold (&hold);

  return TRUE;
}

void
tp_core_cancel_queued (TpCore *core)
{
  g_autoptr (GArray) jobs = g_array_new (FALSE, FALSE, sizeof (TpJob));
  TpHold hold;

  if (tp_core_is_forked (core))
    return;

  tp_core_lock (core);
  for (TpLaneKind kind = 0; kind < TP_N_LANE_KINDS; kind++)
    tp_work_queue_drain (&core->queue, kind, jobs);
  hold_removed (core, &hold);

  for (guint i = 0; i < jobs->len; i++)
    tp_job_drop (&g_array_index (jobs, TpJob, i), TP_TASK_STATE_CANCELLED, NULL);
  tp_core_release_hold (&hold);
}

/* Takes a future out of its queue, if it was aborted. If it is not there, someone else holds the run.
 * A worker will find that it cannot start; anyone who queues it calls this again afterwards. */
void
tp_future_withdraw (TpFuture *future)
{
  guint word = tp_future_get_word (future);
  g_autoptr (TpCore) core = NULL;

  if (!tp_future_word_has_ended (word) || (word & TP_FUTURE_FINISHED))
    return;

  core = tp_future_ref_core (future);
  tp_race_point ();
  if (core != NULL)
    tp_core_remove (core, future);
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
