/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/task/tp-limiter-private.h"

#include "tpool/executor/tp-worker-private.h"

struct _TpLimiter
{
  atomic_int ref_count;

  GMutex lock;
  guint limit; /* or 0 for none */
  GQueue seated;
  GQueue waiting[TP_N_PRIORITIES]; /* from the highest priority down */
};

TpLimiter *
tp_limiter_new (void)
{
  TpLimiter *limiter = g_new0 (TpLimiter, 1);

  atomic_init (&limiter->ref_count, 1);
  g_mutex_init (&limiter->lock);

  return limiter;
}

TpLimiter *
tp_limiter_ref (TpLimiter *limiter)
{
  tp_ref (&limiter->ref_count);

  return limiter;
}

void
tp_limiter_unref (TpLimiter *limiter)
{
  if (!tp_unref (&limiter->ref_count))
    return;

  g_mutex_clear (&limiter->lock);
  g_free (limiter);
}

/* These need the lock. */

static void
move (TpSeat *seat, GQueue *list)
{
  if (seat->list != NULL)
    g_queue_unlink (seat->list, &seat->link);

  seat->link.data = seat;
  seat->list = list;
  if (list != NULL)
    g_queue_push_tail_link (list, &seat->link);
}

static gboolean
has_free_seat (TpLimiter *limiter)
{
  return limiter->limit == 0 || limiter->seated.length < limiter->limit;
}

static TpSeat *
peek_waiting (TpLimiter *limiter)
{
  for (guint i = 0; i < TP_N_PRIORITIES; i++)
    if (limiter->waiting[i].head != NULL)
      return limiter->waiting[i].head->data;

  return NULL;
}

/* Also unlocks. A run that is no longer held back has been ended, and will give its seat up. */
static void
fill_seats (TpLimiter *limiter)
{
  TpSeat *seat;

  while (has_free_seat (limiter) && (seat = peek_waiting (limiter)) != NULL)
    {
      TpFuture *future = tp_future_ref (seat->future);

      move (seat, &limiter->seated);
      g_mutex_unlock (&limiter->lock);

      tp_future_promote (future);
      tp_future_unref (future);

      g_mutex_lock (&limiter->lock);
    }

  g_mutex_unlock (&limiter->lock);
}

guint
tp_limiter_get_limit (TpLimiter *limiter)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&limiter->lock);

  return limiter->limit;
}

/* Returns whether that is a change. */
gboolean
tp_limiter_set_limit (TpLimiter *limiter, guint limit)
{
  gboolean is_change;

  g_mutex_lock (&limiter->lock);
  is_change = limiter->limit != limit;
  limiter->limit = limit;
  fill_seats (limiter);

  return is_change;
}

/* If this fails, the run is to be held back, and then given to tp_limiter_wait(). */
gboolean
tp_limiter_try_sit (TpLimiter *limiter, TpSeat *seat)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&limiter->lock);

  if (!has_free_seat (limiter) || peek_waiting (limiter) != NULL)
    return FALSE;

  move (seat, &limiter->seated);

  return TRUE;
}

void
tp_limiter_wait (TpLimiter *limiter, TpSeat *seat)
{
  tp_race_point ();
  g_mutex_lock (&limiter->lock);

  /* One that has finished has left, or is about to. */
  if (!tp_future_has (seat->future, TP_FUTURE_FINISHED))
    move (seat, &limiter->waiting[TP_PRIORITY_HIGHEST - seat->priority]);

  fill_seats (limiter);
}

void
tp_limiter_leave (TpLimiter *limiter, TpSeat *seat)
{
  g_mutex_lock (&limiter->lock);
  move (seat, NULL);
  fill_seats (limiter);
}

/* Whether @seat can get no place until a run that the calling thread is inside of returns.
 * @search, which may be NULL, learns of the runs that it waits behind. */
gboolean
tp_limiter_is_filled_by_caller (TpLimiter *limiter, TpSeat *seat, TpSearch *search)
{
  g_autoptr (GMutexLocker) locker = NULL;
  guint n_own = 0;

  if (tp_run_get_current () == NULL && !tp_search_wants_needed (search))
    return FALSE;

  locker = g_mutex_locker_new (&limiter->lock);
  if (limiter->limit == 0 || seat->list == &limiter->seated)
    return FALSE;

  for (GList *link = limiter->seated.head; link != NULL; link = link->next)
    {
      TpFuture *seated = ((TpSeat *) link->data)->future;

      n_own += (guint) tp_run_is_current (seated);
      if (seat->list != NULL)
        tp_search_add_needed (search, seated);
    }

  return n_own >= limiter->limit;
}
