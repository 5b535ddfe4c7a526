/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A future that succeeds when a condition has become true: tp_wait_until() without blocking. */

#include "tpool/future/tp-future-private.h"

typedef struct
{
  TpFutureExtra extra;
  TpFuture *future;
  TpWatchList *list;
  const TpCondition *condition;
  gpointer data;
  TpWatch event; /* each of these has a reference to the future */
  TpWatch ended;
} Promise;

/* Returns whether the future has ended, by this call or otherwise. */
static gboolean
finish_if_met (Promise *self)
{
  if (!tp_future_is_done (self->future) && self->condition->is_met (self->data))
    tp_future_return_void (self->future);

  return tp_future_is_done (self->future);
}

static void
event_cb (TpWatch *watch)
{
  Promise *self = TP_CONTAINER_OF (watch, Promise, event);
  g_autoptr (TpFuture) future = self->future;

  if (finish_if_met (self))
    return;

  tp_future_ref (future);
  tp_watch_add (self->list, watch, self->condition->events, event_cb);
  if (finish_if_met (self))
    tp_watch_remove (self->list, watch);
}

static void
ended_cb (TpWatch *watch)
{
  Promise *self = TP_CONTAINER_OF (watch, Promise, ended);

  tp_watch_remove (self->list, &self->event);
  tp_future_unref (self->future);
}

static void
promise_get_needs (TpFuture *future, TpNeeds *needs)
{
  Promise *self = (Promise *) tp_future_peek_extra (future);

  if (self->condition->get_needs != NULL)
    self->condition->get_needs (self->data, needs);
}

static void
promise_finalize (TpFutureExtra *extra)
{
  Promise *self = (Promise *) extra;

  self->condition->destroy (self->data);
}

/* Gives a future that succeeds once the condition is met, now or after one of its events in @list.
 * Takes @data, which must keep @list alive. Cancel the future to stop watching. */
TpFuture *
tp_future_when (TpWatchList *list, const TpCondition *condition, gpointer data)
{
  static const TpFutureClass promise_class = {
    .get_needs = promise_get_needs,
    .finalize = promise_finalize,
  };
  TpFuture *future = tp_future_new_promise ();
  Promise *self = tp_future_new_extra (future, &promise_class, sizeof *self);

  self->future = tp_future_ref (future);
  self->list = list;
  self->condition = condition;
  self->data = data;

  event_cb (&self->event);
  if (!tp_future_is_done (future))
    tp_future_watch (tp_future_ref (future), &self->ended, TP_FUTURE_EVENT_ENDED, ended_cb);

  return future;
}
