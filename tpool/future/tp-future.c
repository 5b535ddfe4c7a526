/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Making and freeing a future, watching it, and reading its state. Its transitions are in
 * tp-future-states.c. */

#include "tpool/future/tp-future-private.h"

#include <string.h>

#include "tpool/executor/tp-worker-private.h"
#include "tpool/util/tp-util-private.h"

/**
 * TpFuture:
 *
 * One run of some work: its state, its result and those who wait for it.
 *
 * A submission returns a future, and the work is given the same one. The work
 * puts its result there; the submitter waits for that result, or cancels the work.
 *
 * ```c
 * #include <tpool/tpool.h>
 *
 * static void
 * count_characters (TpFuture *future, gpointer text)
 * {
 *   tp_future_return_int (future, g_utf8_strlen (text, -1));
 * }
 *
 * int
 * main (void)
 * {
 *   g_autoptr (GError) error = NULL;
 *   g_autoptr (TpFuture) future = tp_executor_submit (
 *       tp_executor_get_default (), count_characters, g_strdup ("future"), g_free, &error);
 *
 *   if (future == NULL || !tp_future_wait (future, -1, NULL, &error))
 *     g_error ("%s", error->message);
 *
 *   g_print ("%" G_GINT64_FORMAT "\n", g_value_get_int64 (tp_future_get_value (future)));
 * }
 * ```
 *
 * The work gives its result with one of the `return` methods. The first one
 * counts, and is published when the work returns. One that is given before the
 * work has started is refused, with a critical. Work that gives none fails
 * with %TP_EXECUTOR_ERROR_NO_RESULT.
 *
 * A future ends exactly once, and its outcome never changes afterwards. If it
 * fails and nobody reads the error, a warning is logged when it is freed.
 *
 * Every method may be called on any thread.
 */
G_DEFINE_BOXED_TYPE (TpFuture, tp_future, tp_future_ref, tp_future_unref)

static const TpFutureClass plain_class;

/* Making and freeing */

/* Has two references: one for the caller to keep, and the one that goes with the job. */
TpFuture *
tp_future_new (TpPool *pool, guint flags, TpFutureFunc work, gpointer data, GDestroyNotify destroy)
{
  TpFuture *future = tp_block_alloc (sizeof *future);

  atomic_init (&future->ticket, NULL);
  atomic_init (&future->word, tp_future_get_generation () | flags | TP_TASK_STATE_PENDING);
  atomic_init (&future->ref_count, 2);
  atomic_init (&future->submitter, 0);
  future->work = work;
  future->callback = NULL;
  future->data = data;
  future->destroy = destroy;
  future->pool = pool;
  atomic_init (&future->extra, NULL);

  return future;
}

/* A future that no pool runs: it finishes when it is given a result. It has one reference. */
TpFuture *
tp_future_new_promise (void)
{
  TpFuture *future = tp_future_new (NULL, TP_FUTURE_PROMISE, NULL, NULL, NULL);

  tp_relaxed_store (&future->ref_count, 1);

  return future;
}

/* Takes @error. */
TpFuture *
tp_future_new_failed (GError *error)
{
  TpFuture *future = tp_future_new_promise ();

  tp_future_take_error (future, error);

  return future;
}

/* For a future that is not shared yet. Takes @mailbox, which must be for the future's pool. */
void
tp_future_set_mailbox (TpFuture *future, TpMailbox *mailbox)
{
  future->mailbox = mailbox;
  tp_relaxed_store (&future->word, tp_relaxed_load (&future->word) | TP_FUTURE_GOES_HOME);
}

static TpFutureExtra *
extra_new (const TpFutureClass *klass, gsize size)
{
  TpFutureExtra *extra = memset (tp_block_alloc (size), 0, size);

  extra->size = (guint) size;
  extra->klass = klass;
  g_mutex_init (&extra->watches.lock);

  return extra;
}

static void
extra_free (TpFutureExtra *extra)
{
  GCancellable *cancellable = tp_relaxed_load (&extra->cancellable);

  if (extra->klass->finalize != NULL)
    extra->klass->finalize (extra);

  g_clear_pointer (&cancellable, tp_object_unref);
  g_clear_error (&extra->abort_error);
  g_free (extra->name);
  g_free (extra->times);
  g_mutex_clear (&extra->watches.lock);
  tp_block_free (extra, extra->size);
}

/* For a future that is not shared yet. @size is that of a struct that starts with the extra. */
gpointer
tp_future_new_extra (TpFuture *future, const TpFutureClass *klass, gsize size)
{
  TpFutureExtra *extra = extra_new (klass, size);

  tp_relaxed_store (&future->extra, extra);
  tp_relaxed_store (&future->word, tp_relaxed_load (&future->word) | TP_FUTURE_EXTENDED);

  return extra;
}

/* Gives the future's extra, making a plain one if it has none. Afterwards the future has either
 * finished already, or tp_future_finish() will take its lock and fire its watches. */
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

static void
future_free (gpointer data)
{
  TpFuture *future = data;
  TpFutureExtra *extra = tp_future_peek_extra (future);
  guint word = tp_future_get_word (future);

  if (tp_future_word_state (word) == TP_TASK_STATE_FAILED)
    tp_future_log_if_unread (future);
  tp_future_clear_result (future, word);

  if (extra != NULL)
    extra_free (extra);
  if (word & TP_FUTURE_GOES_HOME)
    tp_mailbox_unref (future->mailbox);

  tp_block_free (future, sizeof *future);
}

static void
last_unref (TpFuture *future)
{
  guint word = tp_future_get_word (future);

  if (G_UNLIKELY (!(word & TP_FUTURE_FINISHED)))
    {
      /* Only a promise loses its last reference unfinished. Nobody can give it a result now. */
      tp_relaxed_store (&future->ref_count, 1);
      tp_future_finish (future);
      tp_future_unref (future);
    }
  else if ((word & (TP_FUTURE_HAS_VOID | TP_FUTURE_EXTENDED | TP_FUTURE_GOES_HOME)) ==
           TP_FUTURE_HAS_VOID)
    tp_block_free (future, sizeof *future);
  else if (tp_future_result_calls_out (future, word))
    tp_call_out (future_free, future);
  else
    future_free (future);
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
  g_return_if_fail (future != NULL);

  /* The only reference can skip the atomic decrement, unless the future is extended, as its class
   * may then call tp_try_ref(). */
  if ((atomic_load_explicit (&future->ref_count, memory_order_acquire) == 1 &&
       tp_future_peek_extra (future) == NULL) ||
      tp_unref (&future->ref_count))
    last_unref (future);
}

/* Called when the child of a fork() first looks at a future of its parent. The job stayed with the
 * parent, and so did the threads that watch the future or hold its lock. Returns the new word. */
guint
tp_future_recover_from_fork (TpFuture *future)
{
  static GMutex lock;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  TpFutureExtra *extra = tp_future_peek_extra (future);
  guint word = atomic_load (&future->word);

  if (!((word ^ tp_future_get_generation ()) >> TP_FUTURE_GENERATION_SHIFT))
    return word;

  if (extra == NULL)
    atomic_store (&future->extra, extra = extra_new (&plain_class, sizeof *extra));
  for (GList *link = extra->watches.watches.head; link != NULL; link = link->next)
    link->data = NULL;
  memset (&extra->watches, 0, sizeof extra->watches);
  extra->blocked_thread = NULL;
  tp_relaxed_store (&future->ticket, NULL);

  if (!tp_future_word_has_ended (word))
    {
      extra->abort_error = g_error_new_literal (TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_FORKED,
                                                "The task belongs to the parent process");
      word = (word & ~(guint) (TP_FUTURE_STATE_MASK | TP_FUTURE_RECORDING)) | TP_TASK_STATE_FAILED |
             TP_FUTURE_ABORTED;
    }

  word &= (1u << TP_FUTURE_GENERATION_SHIFT) - 1;
  word |= tp_future_get_generation () | TP_FUTURE_FINISHED | TP_FUTURE_EXTENDED | TP_FUTURE_READ;
  atomic_store (&future->word, word);

  return word;
}

/* Gives the pool of a future that has not finished, or NULL. */
TpPool *
tp_future_ref_pool (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_extend (future);
  TpPool *pool = NULL;

  g_mutex_lock (&extra->watches.lock);
  if (!tp_future_has (future, TP_FUTURE_FINISHED) && (pool = tp_future_peek_pool (future)) != NULL)
    tp_pool_ref (pool);
  g_mutex_unlock (&extra->watches.lock);

  return pool;
}

/* Watches */

static guint
get_past_events (guint word)
{
  return (tp_future_word_has_ended (word) ? TP_FUTURE_EVENT_ENDED : 0) |
         (word & TP_FUTURE_FINISHED ? TP_FUTURE_EVENT_FINISHED : 0) |
         (word & TP_FUTURE_INTERRUPTED ? TP_FUTURE_EVENT_INTERRUPTED : 0) |
         (word & TP_FUTURE_RETURNED ? TP_FUTURE_EVENT_RETURNED : 0);
}

/* Fires the watch at once if its event is past. */
void
tp_future_watch (TpFuture *future, TpWatch *watch, guint events, TpWatchFunc fire)
{
  /* The watch may fire on another thread, and drop the reference that the caller relies on. */
  g_autoptr (TpFuture) kept = tp_future_ref (future);
  TpWatchList *list = &tp_future_extend (kept)->watches;

  tp_watch_add (list, watch, events, fire);
  tp_watch_list_fire (list, events & get_past_events (tp_future_get_word (future)));
}

/* Says that the operation of a threadless job is over. The caller must own a reference. */
void
tp_future_mark_returned (TpFuture *future)
{
  tp_future_mark (future, TP_FUTURE_RETURNED);
  tp_watch_list_fire (&tp_future_peek_extra (future)->watches, TP_FUTURE_EVENT_RETURNED);
}

void
tp_future_unwatch (TpFuture *future, TpWatch *watch)
{
  tp_watch_remove (&tp_future_extend (future)->watches, watch);
}

/* State and progress */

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
 * tp_future_get_current:
 *
 * Gets the future of the work that the calling thread is running.
 *
 * Returns: (transfer none) (nullable): the future, or %NULL outside such work
 */
TpFuture *
tp_future_get_current (void)
{
  return tp_frame_get_future (tp_this_thread.frame);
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

  extra = tp_future_peek_extra (future);

  /* Unlike CLAMP(), `fraction > 0` also turns NaN into 0. */
  if (extra != NULL && extra->klass->progress != NULL)
    extra->klass->progress (future, fraction > 0 ? MIN (fraction, 1) : 0, text);
}

/* Times */

/* For a future that is not shared yet. */
void
tp_future_record_times (TpFuture *future)
{
  TpTimes *times = g_new (TpTimes, 1);

  *times = (TpTimes){ g_get_monotonic_time (), 0, -1, -1 };
  tp_future_extend (future)->times = times;
}

static TpTimes *
peek_times (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);

  return extra != NULL && tp_future_has (future, TP_FUTURE_FINISHED) ? extra->times : NULL;
}

/**
 * tp_future_get_queue_time:
 * @future: a future
 *
 * Gets how long the work waited to start, not counting a delay.
 *
 * Returns: the time in microseconds, or -1 unless the work has returned and
 *   [property@Executor:record-times] was set at its submission
 */
GTimeSpan
tp_future_get_queue_time (TpFuture *future)
{
  TpTimes *times;

  g_return_val_if_fail (future != NULL, -1);

  times = peek_times (future);

  return times != NULL ? times->queue_time : -1;
}

/**
 * tp_future_get_run_time:
 * @future: a future
 *
 * Gets how long the work ran.
 *
 * Returns: the time in microseconds, or -1 unless the work has returned and
 *   [property@Executor:record-times] was set at its submission
 */
GTimeSpan
tp_future_get_run_time (TpFuture *future)
{
  TpTimes *times;

  g_return_val_if_fail (future != NULL, -1);

  times = peek_times (future);

  return times != NULL ? times->run_time : -1;
}
