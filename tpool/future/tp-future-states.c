/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The transitions of a future: on its way through its work, and when it is ended from outside. */

#include "tpool/future/tp-future-private.h"

#include "tpool/bindings/tp-gjs-private.h"
#include "tpool/executor/tp-pool-private.h"

static guint
with_state (guint word, TpTaskState state)
{
  return (word & ~(guint) TP_FUTURE_STATE_MASK) | state;
}

/* Gives @word, or a later one if another thread is in the middle of recording a result. */
static guint
await_recording (TpFuture *future, guint word)
{
  for (; G_UNLIKELY (word & TP_FUTURE_RECORDING); word = tp_future_get_word (future))
    g_usleep (1);

  return word;
}

/* The state in which the future is to end, going by the result that @word says is recorded. */
static TpTaskState
state_for_result (TpFuture *future, guint word)
{
  gboolean is_cancelled;

  if (G_LIKELY (word & (TP_FUTURE_HAS_VOID | TP_FUTURE_HAS_VALUE)))
    return TP_TASK_STATE_SUCCEEDED;

  if (word & TP_FUTURE_HAS_SOURCE)
    return tp_future_get_state (future->result.source);

  if (word & TP_FUTURE_HAS_ERROR)
    is_cancelled = g_error_matches (future->result.error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  else
    is_cancelled = (word & TP_FUTURE_INTERRUPTED) != 0;

  return is_cancelled ? TP_TASK_STATE_CANCELLED : TP_TASK_STATE_FAILED;
}

static void
record_finish (TpFutureExtra *extra)
{
  TpTimes *times = extra->times;
  gint64 now;

  if (times == NULL || times->started_at == 0)
    return;

  now = g_get_monotonic_time ();
  tp_trace_mark (times->queued_at, times->started_at, "queued", extra->name);
  tp_trace_mark (times->started_at, now, "running", extra->name);

  times->queue_time = MAX (times->started_at - times->queued_at, 0);
  times->run_time = now - times->started_at;
  times->started_at = 0;
}

/* Starting, finishing and sending home. These are for whoever has the job. No job of the parent
 * goes on in the child of a fork(), so they read the word without tp_future_get_word(). */

/* Fails if the future was aborted first. The caller has the job either way. */
gboolean
tp_future_start (TpFuture *future)
{
  guint word = atomic_load (&future->word);

  do
    if (tp_future_word_state (word) != TP_TASK_STATE_PENDING)
      return FALSE;
  while (!atomic_compare_exchange_weak (&future->word, &word,
                                        with_state (word, TP_TASK_STATE_RUNNING)));

  if (G_UNLIKELY (word & TP_FUTURE_EXTENDED) && tp_future_peek_extra (future)->times != NULL)
    tp_future_peek_extra (future)->times->started_at = g_get_monotonic_time ();

  return TRUE;
}

/* Makes a future pending again, if its work has just succeeded. */
gboolean
tp_future_rewind (TpFuture *future)
{
  guint word = atomic_load (&future->word);

  do
    {
      word = await_recording (future, word);
      if (tp_future_word_has_ended (word) ||
          state_for_result (future, word) != TP_TASK_STATE_SUCCEEDED)
        return FALSE;
    }
  while (!atomic_compare_exchange_weak (
      &future->word, &word,
      with_state (word & ~(guint) (TP_FUTURE_RESULT_MASK | TP_FUTURE_RETURNED),
                  TP_TASK_STATE_PENDING)));

  record_finish (tp_future_peek_extra (future));
  tp_future_clear_result (future, word);

  return TRUE;
}

/* The step of tp_future_finish() that other threads see: sets TP_FUTURE_FINISHED and the
 * outcome. */
void
tp_future_set_finished (TpFuture *future)
{
  guint word = atomic_load (&future->word);
  guint finished;

  do
    {
      tp_race_point ();
      word = await_recording (future, word);
      finished = word | TP_FUTURE_FINISHED;
      if (!tp_future_word_has_ended (word))
        finished = with_state (finished, state_for_result (future, word));
    }
  while (!atomic_compare_exchange_weak (&future->word, &word, finished));
}

/* Makes the recorded result the outcome, unless an abort came first, and tells the watches. */
void
tp_future_finish (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);

  if (atomic_load (&future->word) & TP_FUTURE_FINISHED)
    return;

  if (G_UNLIKELY (extra != NULL))
    record_finish (extra);

  if (G_UNLIKELY (extra != NULL) && extra->klass->set_finished != NULL)
    extra->klass->set_finished (future);
  else
    tp_future_set_finished (future);

  if (G_LIKELY (!(atomic_load (&future->word) & TP_FUTURE_EXTENDED)))
    return;

  extra = tp_future_peek_extra (future);
  g_mutex_lock (&extra->watches.lock);
  tp_pool_untrack (future);
  tp_watch_list_fire_and_unlock (&extra->watches, TP_FUTURE_EVENT_ENDED | TP_FUTURE_EVENT_FINISHED);
}

/* Takes the job of a finished future, and has it delivered, here or later. */
void
tp_future_send_home (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);

  if (G_UNLIKELY (extra != NULL) && extra->klass->send_home != NULL)
    extra->klass->send_home (future);
  else
    tp_future_real_send_home (future);
}

static void
deliver_future (TpMessage *message, gboolean orphaned)
{
  TpFuture *future = TP_CONTAINER_OF (message, TpFuture, message);

  if (future->callback != NULL && !orphaned)
    future->callback (future, future->data);
  tp_future_release (future);
}

/* Takes the job of a finished future. With a mailbox, posts it, to be called back and released on
 * that context. Otherwise it is released on this thread, as a call-out. */
void
tp_future_real_send_home (TpFuture *future)
{
  guint word = atomic_load (&future->word);

  /* The message is skipped if there is nothing to call or release on the context, and for a refused
   * future, which has not left the submitting thread. */
  if ((word & (TP_FUTURE_GOES_HOME | TP_FUTURE_REFUSED)) == TP_FUTURE_GOES_HOME &&
      (future->callback != NULL || future->destroy != NULL || (word & TP_FUTURE_EXTENDED)))
    tp_mailbox_post (future->mailbox, TP_PRIORITY_NORMAL, &future->message, deliver_future);
  else if (future->destroy == NULL && !(word & TP_FUTURE_EXTENDED))
    tp_future_unref (future);
  else
    tp_pool_call_out (tp_future_peek_pool (future), (GDestroyNotify) tp_future_release, future);
}

/* The last step of a job: releases its data, its task and its reference to the future. Runs user
 * code. */
void
tp_future_release (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);

  if (future->destroy != NULL)
    future->destroy (future->data);
  if (extra != NULL)
    g_clear_pointer (&extra->task, tp_object_unref);

  tp_future_unref (future);
}

/* Ending a future from outside its work */

/* Gives the future an outcome, unless it has one, and takes @error. The job stays where it is.
 * Returns the state before the call. */
static TpTaskState
set_aborted (TpFuture *future, TpTaskState outcome, GError *error)
{
  TpFutureExtra *extra = tp_future_extend (future);
  guint word;

  tp_callouts_postpone ();
  g_mutex_lock (&extra->watches.lock);
  for (word = tp_future_get_word (future); !tp_future_word_has_ended (word);)
    {
      extra->abort_error = error;
      if (atomic_compare_exchange_weak (&future->word, &word,
                                        with_state (word, outcome) | TP_FUTURE_ABORTED))
        break;
      extra->abort_error = NULL;
    }
  tp_watch_list_fire_and_unlock (&extra->watches, TP_FUTURE_EVENT_ENDED);

  if (tp_future_word_has_ended (word))
    g_clear_error (&error);
  else if (extra->klass->aborted != NULL)
    extra->klass->aborted (future);
  tp_callouts_run ();

  return tp_future_word_state (word);
}

/* Ends a future whose job the caller has, and whose work will not run. Takes the job and @error. */
void
tp_future_drop (TpFuture *future, TpTaskState outcome, GError *error)
{
  set_aborted (future, outcome, error);
  tp_future_finish (future);
  tp_future_send_home (future);
}

/* Drops a future whose submission fails. Nobody is called back. */
void
tp_future_refuse (TpFuture *future, const GError *error)
{
  tp_future_mark (future, TP_FUTURE_REFUSED);
  tp_future_drop (future, TP_TASK_STATE_FAILED, g_error_copy (error));
}

/* Like tp_future_drop(), for a job that may be a bare function. */
void
tp_job_drop (const TpJob *job, TpTaskState outcome, GError *error)
{
  if (job->func == NULL)
    {
      tp_future_drop (tp_job_get_future (job), outcome, error);
      return;
    }

  g_clear_error (&error);
  tp_call_out (job->destroy, job->data);
}

/* If the future was aborted while queued, takes its job out of the queue and drops it. If the job
 * is not there, another thread has it: a worker finds that tp_future_start() fails, and a submitter
 * calls this function again after queueing it. */
void
tp_future_drop_if_aborted (TpFuture *future)
{
  guint word = tp_future_get_word (future);
  g_autoptr (TpPool) pool = NULL;

  if (!tp_future_word_has_ended (word) || (word & TP_FUTURE_FINISHED))
    return;

  pool = tp_future_ref_pool (future);
  tp_race_point ();
  if (pool != NULL)
    tp_pool_drop_if_queued (pool, future);
}

/* Ends a future whose job another party has: cancels it, or times it out. If it is queued, it is
 * also dropped. Takes @error. Returns whether this call ended the future. */
gboolean
tp_future_abort (TpFuture *future, TpTaskState outcome, GError *error, gboolean interrupts)
{
  /* Watches and handlers may drop the reference that the caller relies on. */
  g_autoptr (TpFuture) kept = tp_future_ref (future);
  TpTaskState before = set_aborted (kept, outcome, error);

  if (interrupts || before == TP_TASK_STATE_PENDING)
    tp_future_interrupt (future);
  if (before == TP_TASK_STATE_PENDING)
    tp_future_drop_if_aborted (future);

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

  return tp_future_abort (future, TP_TASK_STATE_CANCELLED, NULL, interrupt);
}

/* Cancels and interrupts the future. If it has ended already, callbacks that have yet to run are
 * told that it was cancelled. */
gboolean
tp_future_revoke (TpFuture *future)
{
  tp_future_mark (future, TP_FUTURE_REVOKED);

  return tp_future_cancel (future, TRUE);
}

/* Whether the result is no longer wanted: the future is revoked, or its class says that it should
 * be. */
gboolean
tp_future_is_stale (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);

  return tp_future_has (future, TP_FUTURE_REVOKED) ||
         (extra != NULL && extra->klass->is_stale != NULL && extra->klass->is_stale (future));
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
