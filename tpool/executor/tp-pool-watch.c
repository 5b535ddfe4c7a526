/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Waiting for something to happen in a pool. */

#include "tpool/executor/tp-pool-private.h"

#include "tpool/util/tp-waiter-private.h"

/* The caller must look again afterwards at what it waits for. */
void
tp_pool_watch (TpPool *pool, TpWatch *watch)
{
  tp_pool_lock (pool);
  tp_watch_list_add (&pool->watches, watch);
  atomic_fetch_or (&pool->watched_events, watch->events);
  tp_pool_unlock_unchanged (pool);
}

/* Fires the watch, unless another thread has done so or is about to. */
void
tp_pool_unwatch (TpPool *pool, TpWatch *watch)
{
  gboolean removed;

  tp_pool_lock (pool);
  removed = tp_watch_list_remove (&pool->watches, watch);
  tp_pool_unlock_unchanged (pool);

  if (removed)
    watch->fire (watch);
}

/* Needs the lock. */
GList *
tp_pool_steal_watches (TpPool *pool, guint events)
{
  if (G_LIKELY (!(tp_relaxed_load (&pool->watched_events) & events)))
    return NULL;

  atomic_fetch_and (&pool->watched_events, ~events);

  return tp_watch_list_steal (&pool->watches, events);
}

/* For events that happen without the lock. */
void
tp_pool_announce (TpPool *pool, guint events)
{
  GList *watches;

  tp_pool_lock (pool);
  watches = tp_pool_steal_watches (pool, events);
  tp_pool_unlock_unchanged (pool);

  tp_watch_fire_all (watches);
}

/* Tries @predicate now and after each of @events, until it succeeds. */
gboolean
tp_pool_wait_until (TpPool *pool,
                    guint events,
                    TpPredicate predicate,
                    gpointer data,
                    gint64 deadline,
                    GCancellable *cancellable,
                    GError **error)
{
  while (!predicate (data))
    {
      g_autoptr (TpWaiter) waiter = NULL;
      TpWatch *watch;
      gboolean succeeded;

      if (!tp_wait_may_go_on (deadline, cancellable, error))
        return FALSE;

      waiter = tp_waiter_new ();
      watch = tp_waiter_new_watch (waiter, events);
      tp_pool_watch (pool, watch);

      succeeded = predicate (data);
      if (!succeeded && !tp_wait_spin (tp_waiter_is_woken, waiter))
        tp_waiter_sleep (waiter, deadline, cancellable);

      tp_pool_unwatch (pool, watch);
      if (succeeded)
        break;
    }

  return TRUE;
}

/* The same without blocking */

typedef struct
{
  TpFutureExtra extra;
  TpFuture *future;
  TpPool *pool;
  TpPredicate predicate;
  TpWatch event; /* each of these has a reference to the future */
  TpWatch ended;
} Condition;

static gboolean
condition_is_decided (Condition *self)
{
  if (!tp_future_is_done (self->future) && self->predicate (self->pool))
    tp_future_return_void (self->future);

  return tp_future_is_done (self->future);
}

static void
condition_event (TpWatch *watch)
{
  Condition *self = TP_CONTAINER_OF (watch, Condition, event);
  g_autoptr (TpFuture) future = self->future;

  if (condition_is_decided (self))
    return;

  tp_future_ref (future);
  tp_pool_watch (self->pool, watch);
  if (condition_is_decided (self))
    tp_pool_unwatch (self->pool, watch);
}

static void
condition_ended (TpWatch *watch)
{
  Condition *self = TP_CONTAINER_OF (watch, Condition, ended);

  tp_pool_unwatch (self->pool, &self->event);
  tp_future_unref (self->future);
}

static void
condition_finalize (TpFutureExtra *extra)
{
  tp_pool_unref (((Condition *) extra)->pool);
}

/* Gives a future that succeeds once predicate (pool) does, now or after one of @events. */
TpFuture *
tp_pool_when (TpPool *pool, guint events, TpPredicate predicate)
{
  static const TpFutureClass condition_class = { .finalize = condition_finalize };
  TpFuture *future = tp_future_new_promise ();
  Condition *self = tp_future_new_extra (future, &condition_class, sizeof *self);

  self->future = tp_future_ref (future);
  self->pool = tp_pool_ref (pool);
  self->predicate = predicate;
  condition_event (tp_watch_init (&self->event, events, condition_event));

  if (!tp_future_is_done (future))
    tp_future_watch (tp_future_ref (future),
                     tp_watch_init (&self->ended, TP_FUTURE_EVENT_ENDED, condition_ended));

  return future;
}
