/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Ending a future from outside, and interrupting its work. */

#include "tpool/future/tp-future-private.h"

#include "tpool/bindings/tp-gjs-private.h"
#include "tpool/executor/tp-pool-private.h"

/* Interrupting */

/* Gives the GCancellable that interrupts the work, making it on first use. */
GCancellable *
tp_future_ensure_cancellable (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_extend (future);
  GCancellable *cancellable = atomic_load (&extra->cancellable);

  if (cancellable == NULL)
    {
      GCancellable *made;

      tp_fork_defer ();
      made = g_cancellable_new ();
      if (atomic_compare_exchange_strong (&extra->cancellable, &cancellable, made))
        cancellable = made;
      else
        g_object_unref (made);
      tp_fork_allow ();
    }

  /* Either this sees TP_FUTURE_INTERRUPTED, or tp_future_interrupt() sees the cancellable. */
  tp_race_point ();
  if (tp_future_has (future, TP_FUTURE_INTERRUPTED))
    g_cancellable_cancel (cancellable);

  return cancellable;
}

/**
 * tp_future_get_cancellable:
 * @future: a future
 *
 * Gets the cancellable through which this run is interrupted: by
 * [method@Future.cancel], by its task's cancellable, group, key or timeout, or
 * by [method@Executor.shutdown_now]. Work passes it to its blocking calls.
 *
 * It is made on first use. Its handlers run on the thread that interrupts. For
 * a timeout or another cancellable they run on a helper thread, and those of
 * JavaScript on the main context.
 *
 * Returns: (transfer none): the cancellable
 */
GCancellable *
tp_future_get_cancellable (TpFuture *future)
{
  GCancellable *cancellable;

  g_return_val_if_fail (future != NULL, NULL);

  cancellable = tp_future_ensure_cancellable (future);
  tp_pool_track (future);

  return tp_gjs_relay_cancellable (cancellable, tp_future_get_mailbox (future));
}

static void
cancel_and_unref (gpointer cancellable)
{
  g_cancellable_cancel (cancellable);
  g_object_unref (cancellable);
}

/* Cancels the future's GCancellable, now or when that is made. The future's state does not
 * change. */
void
tp_future_interrupt (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_extend (future);
  g_autoptr (TpPool) pool = NULL;
  GCancellable *cancellable;

  if (tp_future_mark (future, TP_FUTURE_INTERRUPTED) & (TP_FUTURE_FINISHED | TP_FUTURE_INTERRUPTED))
    return;

  tp_watch_list_fire (&extra->watches, TP_FUTURE_EVENT_INTERRUPTED);

  cancellable = atomic_load (&extra->cancellable);
  if (cancellable == NULL)
    return;

  /* Cancelling runs user code only if the cancellable has handlers. Without any, do it at once even
   * while call-outs are postponed, so that work that polls it stops sooner. */
  if (!tp_callouts_are_postponed () ||
      !g_signal_has_handler_pending (cancellable, g_signal_lookup ("cancelled", G_TYPE_CANCELLABLE),
                                     0, FALSE))
    {
      g_cancellable_cancel (cancellable);
      return;
    }

  pool = tp_future_ref_pool (future);
  tp_pool_call_out (pool, cancel_and_unref, g_object_ref (cancellable));
}

/* Cancelling */

/* If the future was aborted while queued, takes its job out of the queue and concludes it. If the
 * job is not there, another thread has it: a worker finds that tp_future_start() fails, and a
 * submitter calls this function again after queueing it. */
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

/* Aborts the future, interrupts it if asked, and withdraws it if it had not started. Takes @error.
 * Returns whether this call ended the future. */
gboolean
tp_future_stop (TpFuture *future, TpTaskState outcome, GError *error, gboolean interrupt)
{
  TpTaskState before;

  /* Watches and handlers may drop the reference that the caller relies on. */
  tp_future_ref (future);

  before = tp_future_abort (future, outcome, error);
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

/* Cancels and interrupts the future. If it has ended already, callbacks that have yet to run are
 * told that it was cancelled. */
gboolean
tp_future_revoke (TpFuture *future)
{
  tp_future_mark (future, TP_FUTURE_REVOKED);

  return tp_future_cancel (future, TRUE);
}

/* Pending futures are cancelled first, or a worker whose running task was cancelled would go on to
 * start them. They go from the newest to the oldest, since cancelling one can give its slot to a
 * later one. */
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
cancelled_cb (gpointer future)
{
  tp_future_revoke (future);
}

/* Revokes @future when @cancellable is cancelled. The caller must disconnect the handler. */
gulong
tp_future_revoke_on_cancel (TpFuture *future, GCancellable *cancellable)
{
  return tp_cancellable_listen (cancellable, cancelled_cb, tp_future_ref (future),
                                (GDestroyNotify) tp_future_unref);
}
