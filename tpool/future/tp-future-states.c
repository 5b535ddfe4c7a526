/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The transitions of a future, from its start to the release of its data. */

#include "tpool/future/tp-future-private.h"

#include "tpool/executor/tp-pool-private.h"
#include "tpool/platform/tp-platform-private.h"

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

/* Fails if the future was aborted first. The caller has the job either way. */
gboolean
tp_future_start (TpFuture *future)
{
  guint word = tp_future_get_word (future);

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
  guint word = tp_future_get_word (future);

  do
    {
      word = await_recording (future, word);
      if (tp_future_word_has_ended (word) ||
          tp_future_state_for_result (future, word) != TP_TASK_STATE_SUCCEEDED)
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

/* Ends the future from outside its work, unless it has ended, and takes @error. The job stays where
 * it is. Returns the state before the call. */
TpTaskState
tp_future_abort (TpFuture *future, TpTaskState outcome, GError *error)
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

/* Says that the operation of a threadless job is over. The caller must own a reference. */
void
tp_future_mark_returned (TpFuture *future)
{
  tp_future_mark (future, TP_FUTURE_RETURNED);
  tp_watch_list_fire (&tp_future_peek_extra (future)->watches, TP_FUTURE_EVENT_RETURNED);
}

/* The step of tp_future_finish() that other threads see: sets TP_FUTURE_FINISHED and the
 * outcome. */
void
tp_future_publish (TpFuture *future)
{
  guint word = tp_future_get_word (future);
  guint finished;

  do
    {
      tp_race_point ();
      word = await_recording (future, word);
      finished = word | TP_FUTURE_FINISHED;
      if (!tp_future_word_has_ended (word))
        finished = with_state (finished, tp_future_state_for_result (future, word));
    }
  while (!atomic_compare_exchange_weak (&future->word, &word, finished));
}

/* Makes the recorded result the outcome, unless an abort came first, and tells the watches. */
void
tp_future_finish (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);

  if (tp_future_has (future, TP_FUTURE_FINISHED))
    return;

  if (G_UNLIKELY (extra != NULL))
    record_finish (extra);

  if (G_UNLIKELY (extra != NULL) && extra->klass->publish != NULL)
    extra->klass->publish (future);
  else
    tp_future_publish (future);

  if (G_LIKELY (!tp_future_has (future, TP_FUTURE_EXTENDED)))
    return;

  extra = tp_future_peek_extra (future);
  g_mutex_lock (&extra->watches.lock);
  tp_pool_untrack (future);
  tp_watch_list_fire_and_unlock (&extra->watches, TP_FUTURE_EVENT_ENDED | TP_FUTURE_EVENT_FINISHED);
}

/* Takes the job of a finished future: calls its callback and releases its data, here or later. */
void
tp_future_conclude (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);

  if (G_UNLIKELY (extra != NULL) && extra->klass->conclude != NULL)
    extra->klass->conclude (future);
  else
    tp_future_send_home (future, TP_PRIORITY_NORMAL);
}

static void
deliver_future (TpMessage *message, gboolean orphaned)
{
  TpFuture *future = TP_CONTAINER_OF (message, TpFuture, message);

  if (future->done != NULL && !orphaned)
    future->done (future, future->data);
  tp_future_release (future);
}

/* Takes the job of a finished future. With a mailbox, posts it, to call `done` and be released on
 * that context. Otherwise it is released on this thread, as a call-out. */
void
tp_future_send_home (TpFuture *future, TpPriority priority)
{
  guint word = tp_future_get_word (future);

  /* The message is skipped if there is nothing to call or release on the context, and for a refused
   * future, which has not left the submitting thread. */
  if ((word & (TP_FUTURE_GOES_HOME | TP_FUTURE_REFUSED)) == TP_FUTURE_GOES_HOME &&
      (future->done != NULL || future->destroy != NULL || (word & TP_FUTURE_EXTENDED)))
    tp_mailbox_post (future->mailbox, priority, &future->message, deliver_future);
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

  if (extra != NULL && extra->task != NULL)
    {
      tp_fork_defer ();
      g_clear_object (&extra->task);
      tp_fork_allow ();
    }

  tp_future_unref (future);
}

/* Aborts, finishes and concludes a future whose work will not run. Takes its job, and @error. */
void
tp_future_drop (TpFuture *future, TpTaskState outcome, GError *error)
{
  tp_future_abort (future, outcome, error);
  tp_future_finish (future);
  tp_future_conclude (future);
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
