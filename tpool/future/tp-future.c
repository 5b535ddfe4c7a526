/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/future/tp-future-private.h"

#include "tpool/util/tp-block-private.h"

/**
 * TpFuture:
 *
 * One run of some work: its state, its result and those who wait for it.
 *
 * The work gives its result with one of the `return` methods. The first one
 * counts, and is published when the work returns. Work that gives none fails
 * with %TP_EXECUTOR_ERROR_NO_RESULT.
 *
 * A future ends exactly once, and its outcome never changes afterwards. If it
 * fails and nobody reads the error, a warning is logged when it is freed.
 *
 * Every method may be called on any thread.
 */
G_DEFINE_BOXED_TYPE (TpFuture, tp_future, tp_future_ref, tp_future_unref)

static const TpFutureClass plain_class;

static guint
with_state (guint word, TpTaskState state)
{
  return (word & ~(guint) TP_FUTURE_STATE_MASK) | state;
}

/* Life cycle */

/* Has two references: one for the caller to keep, and the one that goes with the run. */
TpFuture *
tp_future_new (
    TpRoute *route, guint flags, TpFutureFunc work, gpointer data, GDestroyNotify destroy)
{
  TpFuture *future = tp_block_alloc (sizeof *future);

  atomic_init (&future->ticket, NULL);
  atomic_init (&future->word, flags | TP_TASK_STATE_PENDING);
  atomic_init (&future->ref_count, 2);
  future->work = work;
  future->done = NULL;
  future->data = data;
  future->destroy = destroy;
  future->route = route;
  atomic_init (&future->extra, NULL);

  return future;
}

/* A future that no pool runs: it finishes when it is given a result. It has one reference. */
TpFuture *
tp_future_new_promise (void)
{
  TpFuture *future = tp_future_new (NULL, TP_FUTURE_EAGER, NULL, NULL, NULL);

  tp_relaxed_store (&future->ref_count, 1);

  return future;
}

TpFuture *
tp_future_new_failed (GError *error)
{
  TpFuture *future = tp_future_new_promise ();

  tp_future_take_error (future, error);

  return future;
}

static TpFutureExtra *
extra_new (const TpFutureClass *klass, gsize size)
{
  TpFutureExtra *extra = g_malloc0 (size);

  extra->klass = klass;
  g_mutex_init (&extra->lock);

  return extra;
}

static void
extra_free (TpFutureExtra *extra)
{
  GCancellable *cancellable = tp_relaxed_load (&extra->cancellable);
  TpFuture *delegate = tp_relaxed_load (&extra->delegate);

  if (extra->klass->finalize != NULL)
    extra->klass->finalize (extra);

  g_clear_object (&cancellable);
  g_clear_pointer (&delegate, tp_future_unref);
  g_clear_error (&extra->verdict);
  g_free (extra->name);
  g_free (extra->times);
  g_mutex_clear (&extra->lock);
  g_free (extra);
}

/* For a future that is not shared yet. @size is that of a struct that starts with the extra. */
gpointer
tp_future_new_extra (TpFuture *future, const TpFutureClass *klass, gsize size)
{
  TpFutureExtra *extra = extra_new (klass, size);

  tp_relaxed_store (&future->extra, extra);
  tp_future_mark (future, TP_FUTURE_EXTENDED);

  return extra;
}

/* After this, a change of state either has happened, or will take the extra's lock. */
TpFutureExtra *
tp_future_extend (TpFuture *future)
{
  if (!tp_future_has (future, TP_FUTURE_EXTENDED))
    {
      TpFutureExtra *extra = extra_new (&plain_class, sizeof *extra);
      TpFutureExtra *none = NULL;

      if (!atomic_compare_exchange_strong (&future->extra, &none, extra))
        extra_free (extra);
      tp_race_point ();
      tp_future_mark (future, TP_FUTURE_EXTENDED);
    }

  return tp_future_peek_extra (future);
}

/**
 * tp_future_ref:
 * @future: a future
 *
 * Takes a reference.
 *
 * Returns: (transfer full): @future
 */
TpFuture *
tp_future_ref (TpFuture *future)
{
  g_return_val_if_fail (future != NULL, NULL);

  tp_ref (&future->ref_count);

  return future;
}

/**
 * tp_future_unref:
 * @future: (transfer full): a future
 *
 * Drops a reference. This neither cancels the work nor waits for it.
 */
void
tp_future_unref (TpFuture *future)
{
  TpFutureExtra *extra;
  guint word;

  g_return_if_fail (future != NULL);

  /* The only reference needs no counting down, unless a watch has borrowed the future. */
  if ((atomic_load_explicit (&future->ref_count, memory_order_acquire) > 1 ||
       tp_future_has (future, TP_FUTURE_EXTENDED)) &&
      !tp_unref (&future->ref_count))
    return;

  /* A promise that can no longer be kept. Its watches may borrow it. */
  if (G_UNLIKELY (!tp_future_has (future, TP_FUTURE_FINISHED)))
    {
      tp_relaxed_store (&future->ref_count, 1);
      tp_future_finish (future);
      tp_future_unref (future);
      return;
    }

  word = tp_future_get_word (future);
  if (tp_future_word_state (word) == TP_TASK_STATE_FAILED)
    tp_future_log_if_unread (future);
  tp_future_clear_result (future, word);

  extra = tp_future_peek_extra (future);
  if (extra != NULL)
    extra_free (extra);
  if (word & TP_FUTURE_HOMEBOUND)
    future->route->unref (future->route);

  tp_block_free (future, sizeof *future);
}

/* Watches */

static guint
past_events (guint word)
{
  return (tp_future_word_has_ended (word) ? TP_FUTURE_EVENT_ENDED : 0) |
         (word & TP_FUTURE_FINISHED ? TP_FUTURE_EVENT_FINISHED : 0);
}

/* Fires the watch at once if its event is past. */
void
tp_future_watch (TpFuture *future, TpWatch *watch)
{
  TpFutureExtra *extra = tp_future_extend (future);
  gboolean is_past;

  g_mutex_lock (&extra->lock);
  is_past = (past_events (tp_future_get_word (future)) & watch->events) != 0;
  if (!is_past)
    tp_watch_list_add (&extra->watches, watch);
  g_mutex_unlock (&extra->lock);

  if (is_past)
    watch->fire (watch);
}

/* Fires the watch, unless another thread has done so or is about to. */
void
tp_future_unwatch (TpFuture *future, TpWatch *watch)
{
  TpFutureExtra *extra = tp_future_extend (future);
  gboolean removed;

  g_mutex_lock (&extra->lock);
  removed = tp_watch_list_remove (&extra->watches, watch);
  g_mutex_unlock (&extra->lock);

  if (removed)
    watch->fire (watch);
}

/* Transitions */

/* Gives @word, or a later one if another thread is in the middle of recording a result. */
static guint
await_recording (TpFuture *future, guint word)
{
  for (; G_UNLIKELY (word & TP_FUTURE_RECORDING); word = tp_future_get_word (future))
    g_usleep (1);

  return word;
}

/* Fails if the future was aborted first. The caller holds the run either way. */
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

/* Makes a periodic future pending again, if its work has just succeeded. */
gboolean
tp_future_rewind (TpFuture *future)
{
  guint word = tp_future_get_word (future);

  do
    {
      word = await_recording (future, word);
      if (tp_future_word_has_ended (word) ||
          tp_future_judge (future, word) != TP_TASK_STATE_SUCCEEDED)
        return FALSE;
    }
  while (!atomic_compare_exchange_weak (
      &future->word, &word,
      with_state (word & ~(guint) (TP_FUTURE_RESULT_MASK | TP_FUTURE_ENGAGED),
                  TP_TASK_STATE_PENDING)));

  tp_future_record_finish (tp_future_peek_extra (future));
  tp_future_clear_result (future, word);

  return TRUE;
}

/* Ends the future from outside its work, and takes @verdict. Returns the state before. */
TpTaskState
tp_future_abort (TpFuture *future, TpTaskState outcome, GError *verdict)
{
  TpFutureExtra *extra = tp_future_extend (future);
  GList *watches = NULL;
  guint word;

  g_mutex_lock (&extra->lock);
  word = tp_future_get_word (future);
  while (!tp_future_word_has_ended (word))
    {
      extra->verdict = verdict;
      if (atomic_compare_exchange_weak (&future->word, &word,
                                        with_state (word, outcome) | TP_FUTURE_ABORTED))
        {
          verdict = NULL;
          watches = tp_watch_list_steal (&extra->watches, TP_FUTURE_EVENT_ENDED);
          break;
        }
      extra->verdict = NULL;
    }
  g_mutex_unlock (&extra->lock);

  g_clear_error (&verdict);
  tp_watch_fire_all (watches);

  return tp_future_word_state (word);
}

/* Publishes the outcome, unless an abort came first. Only the first call does anything. */
void
tp_future_finish (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);
  guint word = tp_future_get_word (future);
  guint finished;
  GList *watches;

  if (word & TP_FUTURE_FINISHED)
    return;
  if (G_UNLIKELY (extra != NULL))
    tp_future_record_finish (extra);

  do
    {
      tp_race_point ();
      word = await_recording (future, word);
      finished = word | TP_FUTURE_FINISHED;
      if (!tp_future_word_has_ended (word))
        finished = with_state (finished, tp_future_judge (future, word));
    }
  while (!atomic_compare_exchange_weak (&future->word, &word, finished));

  if (G_LIKELY (!(word & TP_FUTURE_EXTENDED)))
    return;

  extra = tp_future_peek_extra (future);
  g_mutex_lock (&extra->lock);
  watches = tp_watch_list_steal (&extra->watches, past_events (finished));
  g_mutex_unlock (&extra->lock);

  tp_watch_fire_all (watches);
}

/* Gives up a finished run: calls its completion callback and releases its data, here or later. */
void
tp_future_conclude (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);

  if (G_UNLIKELY (extra != NULL) && extra->klass->conclude != NULL)
    extra->klass->conclude (future);
  else
    tp_future_send_home (future);
}

void
tp_future_send_home (TpFuture *future)
{
  guint word = tp_future_get_word (future);

  /* With nothing to call or drop there, the trip would be for nothing. A refused future is still
   * with its submitter. */
  if ((word & (TP_FUTURE_HOMEBOUND | TP_FUTURE_REFUSED)) == TP_FUTURE_HOMEBOUND &&
      (future->done != NULL || future->destroy != NULL || (word & TP_FUTURE_EXTENDED)))
    future->route->send (future->route, future);
  else
    tp_future_release (future);
}

/* The very end of a run. */
void
tp_future_release (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);

  if (future->destroy != NULL)
    future->destroy (future->data);
  if (extra != NULL && extra->task != NULL)
    extra->task_release (g_steal_pointer (&extra->task));

  tp_future_unref (future);
}

/* For the holder of a run that will not happen. */
void
tp_future_drop (TpFuture *future, TpTaskState outcome, GError *verdict)
{
  tp_future_abort (future, outcome, verdict);
  tp_future_finish (future);
  tp_future_conclude (future);
}

/* The same for any job. */
void
tp_job_drop (const TpJob *job, TpTaskState outcome, GError *verdict)
{
  if (job->func == NULL)
    {
      tp_future_drop (tp_job_get_future (job), outcome, verdict);
      return;
    }

  g_clear_error (&verdict);
  if (job->destroy != NULL)
    job->destroy (job->data);
}

/* Interruption */

GCancellable *
tp_future_ensure_cancellable (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_extend (future);
  GCancellable *cancellable = atomic_load (&extra->cancellable);

  if (cancellable == NULL)
    {
      g_autoptr (GCancellable) made = g_cancellable_new ();

      if (atomic_compare_exchange_strong (&extra->cancellable, &cancellable, made))
        cancellable = g_steal_pointer (&made);
    }

  /* Either this sees the mark, or tp_future_interrupt() sees the cancellable. */
  tp_race_point ();
  if (tp_future_has (future, TP_FUTURE_INTERRUPTED))
    g_cancellable_cancel (cancellable);

  return cancellable;
}

void
tp_future_interrupt (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_extend (future);

  if (!(tp_future_mark (future, TP_FUTURE_INTERRUPTED) & TP_FUTURE_FINISHED))
    g_cancellable_cancel (atomic_load (&extra->cancellable));
}

gboolean
tp_future_needs_caller (TpFuture *future, TpSearch *search)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);

  return extra != NULL && extra->klass->needs_caller != NULL &&
         !tp_future_has (future, TP_FUTURE_FINISHED) && extra->klass->needs_caller (future, search);
}

/* Looking on */

/**
 * tp_future_get_state:
 * @future: a future
 *
 * Gets the state.
 *
 * Returns: the state
 */
TpTaskState
tp_future_get_state (TpFuture *future)
{
  g_return_val_if_fail (future != NULL, TP_TASK_STATE_NEW);

  return tp_future_word_state (tp_future_get_word (future));
}

/**
 * tp_future_is_done:
 * @future: a future
 *
 * Tells whether the future has ended: succeeded, failed or been cancelled.
 *
 * Work that was cancelled while it ran may not have returned yet.
 *
 * Returns: whether it has ended
 */
gboolean
tp_future_is_done (TpFuture *future)
{
  return tp_future_get_state (future) >= TP_TASK_STATE_SUCCEEDED;
}

/**
 * tp_future_is_cancelled:
 * @future: a future
 *
 * Tells whether the future was cancelled, timed out or was discarded.
 *
 * This is cheap enough for work to call in a loop. It does not tell of
 * [method@Executor.shutdown_now], which only interrupts; see
 * [method@Future.get_cancellable].
 *
 * Returns: whether the state is %TP_TASK_STATE_CANCELLED
 */
gboolean
tp_future_is_cancelled (TpFuture *future)
{
  return tp_future_get_state (future) == TP_TASK_STATE_CANCELLED;
}

/**
 * tp_future_report_progress:
 * @future: the future of the running work
 * @fraction: how much is done, from 0 to 1
 * @text: (nullable): what is being done
 *
 * Sets [property@Task:progress] and [property@Task:progress-text], if the work
 * is a [class@Task].
 *
 * Call it as often as you like. Notifications are coalesced, and the last value
 * always arrives.
 */
void
tp_future_report_progress (TpFuture *future, double fraction, const char *text)
{
  TpFutureExtra *extra;

  g_return_if_fail (future != NULL);

  /* The comparison also turns NaN into 0. */
  extra = tp_future_peek_extra (future);
  if (extra != NULL && extra->klass->progress != NULL)
    extra->klass->progress (future, fraction > 0 ? MIN (fraction, 1) : 0, text);
}
