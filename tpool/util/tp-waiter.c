/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/util/tp-waiter-private.h"

#include "tpool/util/tp-clock-private.h"
#include "tpool/util/tp-util-private.h"
#include "tpool/util/tp-wait-check-private.h"

typedef struct
{
  TpWatch watch;
  TpWaiter *waiter;
} WaiterWatch;

/* It is counted, because whatever wakes it may still be at it when the sleeper has left. */
struct _TpWaiter
{
  atomic_int ref_count;
  atomic_bool woken; /* written under the lock */
  GMutex lock;
  GCond cond;
  gboolean asleep;

  WaiterWatch watches[2];
  guint n_watches;
};

TpWaiter *
tp_waiter_new (void)
{
  TpWaiter *waiter = g_new0 (TpWaiter, 1);

  atomic_init (&waiter->ref_count, 1);
  g_mutex_init (&waiter->lock);
  g_cond_init (&waiter->cond);

  return waiter;
}

static TpWaiter *
waiter_ref (TpWaiter *waiter)
{
  tp_ref (&waiter->ref_count);

  return waiter;
}

void
tp_waiter_unref (TpWaiter *waiter)
{
  if (!tp_unref (&waiter->ref_count))
    return;

  g_mutex_clear (&waiter->lock);
  g_cond_clear (&waiter->cond);
  g_free (waiter);
}

static void
wake (TpWaiter *waiter)
{
  gboolean asleep;

  g_mutex_lock (&waiter->lock);
  atomic_store (&waiter->woken, TRUE);
  asleep = waiter->asleep;
  g_mutex_unlock (&waiter->lock);

  /* Each signal is a system call. */
  if (asleep)
    g_cond_signal (&waiter->cond);
}

static void
watch_fired (TpWatch *watch)
{
  TpWaiter *waiter = ((WaiterWatch *) watch)->waiter;

  wake (waiter);
  tp_waiter_unref (waiter);
}

/* The caller must add the watch somewhere, and take it off after the sleep. */
TpWatch *
tp_waiter_new_watch (TpWaiter *waiter, guint events)
{
  WaiterWatch *watch;

  g_assert (waiter->n_watches < G_N_ELEMENTS (waiter->watches));

  watch = &waiter->watches[waiter->n_watches++];
  watch->waiter = waiter_ref (waiter);
  tp_watch_init (&watch->watch, events, watch_fired);
  watch->watch.goes_first = TRUE;

  return &watch->watch;
}

gboolean
tp_waiter_is_woken (gpointer waiter)
{
  return atomic_load (&((TpWaiter *) waiter)->woken);
}

static void
cancelled_cb (gpointer cancellable, gpointer waiter)
{
  wake (waiter);
}

/* It may return early. */
void
tp_waiter_sleep (TpWaiter *waiter, gint64 deadline, GCancellable *cancellable)
{
  gulong handler = 0;

  deadline = tp_wait_check_limit_sleep (deadline);
  if (cancellable != NULL)
    handler = tp_cancellable_listen (cancellable, cancelled_cb, waiter_ref (waiter),
                                     (GDestroyNotify) tp_waiter_unref);

  g_mutex_lock (&waiter->lock);
  waiter->asleep = TRUE;
  while (!tp_waiter_is_woken (waiter))
    {
      if (deadline == TP_NEVER)
        g_cond_wait (&waiter->cond, &waiter->lock);
      else if (!g_cond_wait_until (&waiter->cond, &waiter->lock, deadline))
        break;
    }
  waiter->asleep = FALSE;
  g_mutex_unlock (&waiter->lock);

  g_clear_signal_handler (&handler, cancellable);
}

/* Looks again briefly, if that has been paying off for this thread's waits. */
gboolean
tp_wait_spin (TpPredicate predicate, gpointer data)
{
  static _Thread_local TpSpinner spinner;

  return tp_spinner_is_willing (&spinner) && tp_spinner_spin (&spinner, predicate, data);
}

/* A wait without @error counts on getting to its end, so the thread's check does not apply to it. */
gboolean
tp_wait_may_go_on (gint64 deadline, GCancellable *cancellable, GError **error)
{
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return FALSE;

  if (error != NULL && !tp_wait_check_passes ())
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, "The wait was interrupted");
      return FALSE;
    }

  if (tp_deadline_has_passed (deadline))
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "The wait timed out");
      return FALSE;
    }

  return TRUE;
}

/* Calls func (cancellable, data) on cancellation, now if that has happened, and perhaps twice.
 *
 * This stands in for g_cancellable_connect(), whose counterpart waits for running handlers and so
 * cannot be called from one. The handler is disconnected like any other, from any thread; a call
 * may then still be under way, which is why it owns @data. */
gulong
tp_cancellable_listen (GCancellable *cancellable, GFunc func, gpointer data, GDestroyNotify destroy)
{
  gulong handler = g_signal_connect_data (cancellable, "cancelled", G_CALLBACK (func), data,
                                          (GClosureNotify) (GCallback) destroy, G_CONNECT_DEFAULT);

  if (g_cancellable_is_cancelled (cancellable))
    func (cancellable, data);

  return handler;
}
