/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Waiting for something to happen in a pool. */

#include "tpool/core/tp-core-private.h"

#include "tpool/base/tp-waiter-private.h"

/* The caller must look again afterwards at what it waits for. */
void
tp_core_watch (TpCore *core, TpWatch *watch)
{
  tp_core_lock (core);
  tp_watch_list_add (&core->watches, watch);
  atomic_fetch_or (&core->watched_events, watch->events);
  tp_core_unlock_unchanged (core);
}

/* Fires the watch, unless another thread has done so or is about to. */
void
tp_core_unwatch (TpCore *core, TpWatch *watch)
{
  gboolean removed;

  tp_core_lock (core);
  removed = tp_watch_list_remove (&core->watches, watch);
  tp_core_unlock_unchanged (core);

  if (removed)
    watch->fire (watch);
}

/* Needs the lock. */
GList *
tp_core_steal_watches (TpCore *core, guint events)
{
  if (G_LIKELY (!(tp_relaxed_load (&core->watched_events) & events)))
    return NULL;

  atomic_fetch_and (&core->watched_events, ~events);

  return tp_watch_list_steal (&core->watches, events);
}

/* For events that happen without the lock. */
void
tp_core_announce (TpCore *core, guint events)
{
  GList *watches;

  tp_core_lock (core);
  watches = tp_core_steal_watches (core, events);
  tp_core_unlock_unchanged (core);

  tp_watch_fire_all (watches);
}

/* Tries @predicate now and after each of @events, until it succeeds. */
gboolean
tp_core_wait_until (TpCore *core,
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
      tp_core_watch (core, watch);

      succeeded = predicate (data);
      if (!succeeded && !tp_wait_spin (tp_waiter_is_woken, waiter))
        tp_waiter_sleep (waiter, deadline, cancellable);

      tp_core_unwatch (core, watch);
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
  TpCore *core;
  TpPredicate predicate;
  TpWatch event; /* each of these has a reference to the future */
  TpWatch ended;
} Condition;

static gboolean
condition_is_decided (Condition *self)
{
  if (!tp_future_is_done (self->future) && self->predicate (self->core))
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
  tp_core_watch (self->core, watch);
  if (condition_is_decided (self))
    tp_core_unwatch (self->core, watch);
}

static void
condition_ended (TpWatch *watch)
{
  Condition *self = TP_CONTAINER_OF (watch, Condition, ended);

  tp_core_unwatch (self->core, &self->event);
  tp_future_unref (self->future);
}

static void
condition_finalize (TpFutureExtra *extra)
{
  tp_core_unref (((Condition *) extra)->core);
}

/* Gives a future that succeeds once predicate (core) does, now or after one of @events. */
TpFuture *
tp_core_when (TpCore *core, guint events, TpPredicate predicate)
{
  static const TpFutureClass condition_class = { .finalize = condition_finalize };
  TpFuture *future = tp_future_new_promise ();
  Condition *self = tp_future_new_extra (future, &condition_class, sizeof *self);

  self->future = tp_future_ref (future);
  self->core = tp_core_ref (core);
  self->predicate = predicate;
  condition_event (tp_watch_init (&self->event, events, condition_event));

  if (!tp_future_is_done (future))
    tp_future_watch (tp_future_ref (future),
                     tp_watch_init (&self->ended, TP_FUTURE_EVENT_ENDED, condition_ended));

  return future;
}
