/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Futures with no work, which end when all or any of several others have, or when a condition has
 * become true. */

#include "tpool/future/tp-future-private.h"

typedef struct _Combination Combination;

/* One of the futures that are combined. Until `ended` has fired, the Input has a reference to
 * `future` and one to the combined future. */
typedef struct
{
  TpWatch ended;
  TpFuture *future;
  Combination *combination;
  GList link;
} Input;

struct _Combination
{
  TpFutureExtra extra;
  TpFuture *future;
  TpCombineMode mode;
  TpWatch ended;
  atomic_int n_left;
  /* The input whose outcome the combination shares, or NULL. If that input is itself a combination,
   * this is its decider, so that is_stale() never recurses far. */
  _Atomic (TpFuture *) decider;
  GPtrArray *tasks; /* for all(): the inputs that can go stale, other than combinations */
  GQueue watched;   /* the inputs whose watch has not fired; guarded by the future's lock */
  Input inputs[];
};

static const TpFutureClass combination_class;

static void
share_outcome (Combination *self, TpFuture *input)
{
  TpFutureExtra *extra = tp_future_peek_extra (input);
  TpFuture *inner =
      extra->klass == &combination_class ? atomic_load (&((Combination *) extra)->decider) : NULL;
  TpFuture *decider = tp_future_ref (inner != NULL ? inner : input);
  TpFuture *none = NULL;

  if (atomic_compare_exchange_strong (&self->decider, &none, decider))
    tp_future_return_outcome (self->future, input);
  else
    tp_future_unref (decider);
}

static void
input_ended (TpWatch *watch)
{
  Input *input = TP_CONTAINER_OF (watch, Input, ended);
  Combination *self = input->combination;
  g_autoptr (TpFuture) combined = self->future;
  g_autoptr (TpFuture) future = input->future;
  gboolean succeeded = tp_future_get_state (future) == TP_TASK_STATE_SUCCEEDED;
  gboolean one_is_enough = self->mode == TP_COMBINE_ANY;
  gboolean decides = succeeded ? one_is_enough : self->mode == TP_COMBINE_ALL;

  /* An input that decides does not decrement `n_left`. Otherwise the last of the other inputs could
   * reach 0 on another thread, and give its result first. */
  if (!tp_future_is_done (combined) && (decides || tp_unref (&self->n_left)))
    {
      if (decides || one_is_enough)
        share_outcome (self, future);
      else
        tp_future_return_void (combined);
    }

  g_mutex_lock (&self->extra.watches.lock);
  g_queue_unlink (&self->watched, &input->link);
  tp_watch_list_fire_and_unlock (&self->extra.watches, TP_FUTURE_EVENT_NEEDS_CHANGED);
}

static void
add_watched_inputs (Combination *self, guint most, GPtrArray *futures, GPtrArray *inputs)
{
  g_mutex_lock (&self->extra.watches.lock);
  for (GList *link = self->watched.head; link != NULL && most > 0; link = link->next, most--)
    {
      g_ptr_array_add (futures, tp_future_ref (((Input *) link->data)->future));
      if (inputs != NULL)
        g_ptr_array_add (inputs, link->data);
    }
  g_mutex_unlock (&self->extra.watches.lock);
}

/* Removes the watches on the inputs that have not ended, which drops their references. */
static void
combination_ended (TpWatch *watch)
{
  Combination *self = TP_CONTAINER_OF (watch, Combination, ended);
  g_autoptr (TpFuture) combined = self->future;
  g_autoptr (GPtrArray) futures = tp_future_array_new ();
  g_autoptr (GPtrArray) inputs = g_ptr_array_new ();

  /* If it was cancelled, it has only ended so far. It has no work that could finish it later. */
  tp_future_finish (combined);

  add_watched_inputs (self, G_MAXUINT, futures, inputs);
  for (guint i = 0; i < futures->len; i++)
    tp_future_unwatch (futures->pdata[i], &((Input *) inputs->pdata[i])->ended);
}

static void
combination_get_needs (TpFuture *future, TpNeeds *needs)
{
  Combination *self = (Combination *) tp_future_peek_extra (future);

  needs->kind = self->mode == TP_COMBINE_ANY ? TP_NEEDS_ONE : TP_NEEDS_ALL;
  needs->until_finished = FALSE;
  tp_waiter_watch (needs->waiter, &self->extra.watches, TP_FUTURE_EVENT_NEEDS_CHANGED);
  add_watched_inputs (self, needs->n_wanted, needs->futures, NULL);
}

static gboolean
combination_is_stale (TpFuture *future)
{
  Combination *self = (Combination *) tp_future_peek_extra (future);
  TpFuture *decider = atomic_load (&self->decider);

  if (decider != NULL)
    return tp_future_is_stale (decider);

  for (guint i = 0; i < self->tasks->len; i++)
    if (tp_future_is_stale (self->tasks->pdata[i]))
      return TRUE;

  return FALSE;
}

static void
combination_finalize (TpFutureExtra *extra)
{
  TpFuture *decider = tp_relaxed_load (&((Combination *) extra)->decider);

  g_clear_pointer (&decider, tp_future_unref);
  g_ptr_array_unref (((Combination *) extra)->tasks);
}

static const TpFutureClass combination_class = {
  .get_needs = combination_get_needs,
  .is_stale = combination_is_stale,
  .finalize = combination_finalize,
};

TpFuture *
tp_future_combine (TpCombineMode mode, TpFuture *const *futures, guint n_futures)
{
  TpFuture *combined = tp_future_new_promise ();
  Combination *self =
      tp_future_new_extra (combined, &combination_class, sizeof *self + n_futures * sizeof (Input));

  self->future = combined;
  self->mode = mode;
  self->tasks = tp_future_array_new ();

  atomic_init (&self->n_left, (int) n_futures);

  for (guint i = 0; i < n_futures; i++)
    {
      const TpFutureClass *klass = tp_future_extend (futures[i])->klass;
      Input *input = &self->inputs[i];

      if (mode == TP_COMBINE_ALL && klass->is_stale != NULL && klass != &combination_class)
        g_ptr_array_add (self->tasks, tp_future_ref (futures[i]));

      input->future = tp_future_ref (futures[i]);
      input->combination = self;
      input->link.data = input;
      g_queue_push_tail_link (&self->watched, &input->link);
      tp_future_ref (combined);
    }

  for (guint i = 0; i < n_futures; i++)
    tp_future_watch (futures[i], &self->inputs[i].ended, TP_FUTURE_EVENT_ENDED, input_ended);

  if (n_futures == 0 && mode == TP_COMBINE_ANY)
    tp_future_take_error (combined, g_error_new_literal (G_IO_ERROR, G_IO_ERROR_INVALID_ARGUMENT,
                                                         "There is no task to take a result from"));
  else if (n_futures == 0)
    tp_future_return_void (combined);

  tp_future_watch (tp_future_ref (combined), &self->ended, TP_FUTURE_EVENT_ENDED,
                   combination_ended);

  return combined;
}

/**
 * tp_future_all:
 * @futures: (array length=n_futures) (transfer none): the futures
 * @n_futures: how many there are
 *
 * Makes a future that succeeds, without a value, when all of @futures have. If
 * one of them fails or is cancelled, it shares that outcome at once.
 *
 * It never cancels @futures, even if it is cancelled itself.
 *
 * Returns: (transfer full): the combined future
 */
TpFuture *
tp_future_all (TpFuture *const *futures, guint n_futures)
{
  g_return_val_if_fail (futures != NULL || n_futures == 0, NULL);

  return tp_future_combine (TP_COMBINE_ALL, futures, n_futures);
}

/**
 * tp_future_any:
 * @futures: (array length=n_futures) (transfer none): the futures
 * @n_futures: how many there are
 *
 * Makes a future that shares the result of the first of @futures to succeed. If
 * none does, it shares the outcome of the last to end. With no futures it fails
 * with %G_IO_ERROR_INVALID_ARGUMENT.
 *
 * It never cancels @futures, even if it is cancelled itself.
 *
 * Returns: (transfer full): the combined future
 */
TpFuture *
tp_future_any (TpFuture *const *futures, guint n_futures)
{
  g_return_val_if_fail (futures != NULL || n_futures == 0, NULL);

  return tp_future_combine (TP_COMBINE_ANY, futures, n_futures);
}

/* Conditions: tp_wait_until() without blocking */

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
