/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Futures that stand for several others. */

#include "tpool/future/tp-combine-private.h"

#include "tpool/executor/tp-pool-private.h"

typedef struct _Combination Combination;

/* Until its watch has fired, it has a reference to its own future and to the combined one. */
typedef struct
{
  TpWatch ended;
  TpFuture *future;
  Combination *combination;
} Input;

struct _Combination
{
  TpFutureExtra extra;
  TpFuture *future;
  TpCombineMode mode;
  TpWatch ended;
  atomic_int n_left;
  _Atomic (TpFuture *) decider; /* whose outcome it shares; not one that shares another's in turn */

  GPtrArray *tasks; /* for all(): the inputs that can go stale, other than combinations */

  /* Dropped at the end, so that nested combinations are not freed by recursion. */
  GPtrArray *futures; /* guarded by the extra's lock */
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
  gboolean decides = self->mode == (succeeded ? TP_COMBINE_ANY : TP_COMBINE_ALL);

  if (tp_future_is_done (combined))
    return;

  /* One that decides does not count down, so the last of the others cannot overtake it. */
  if (!decides && !tp_unref (&self->n_left))
    return;

  if (decides || self->mode == TP_COMBINE_ANY)
    share_outcome (self, future);
  else
    tp_future_return_void (combined);
}

static void
combination_ended (TpWatch *watch)
{
  Combination *self = TP_CONTAINER_OF (watch, Combination, ended);
  g_autoptr (TpFuture) combined = self->future;
  g_autoptr (GPtrArray) futures = NULL;

  g_mutex_lock (&self->extra.lock);
  futures = g_steal_pointer (&self->futures);
  g_mutex_unlock (&self->extra.lock);

  for (guint i = 0; i < futures->len; i++)
    if (!tp_future_is_done (futures->pdata[i]))
      tp_future_unwatch (futures->pdata[i], &self->inputs[i].ended);
}

static gboolean
combination_needs_caller (TpFuture *future, TpSearch *search)
{
  Combination *self = (Combination *) tp_future_peek_extra (future);
  g_autoptr (GPtrArray) futures = NULL;
  gboolean is_needed = FALSE;

  g_mutex_lock (&self->extra.lock);
  futures = self->futures != NULL ? g_ptr_array_ref (self->futures) : NULL;
  g_mutex_unlock (&self->extra.lock);

  if (self->mode == TP_COMBINE_ANY)
    tp_search_note_alternatives (search);

  for (guint i = 0; futures != NULL && i < futures->len; i++)
    {
      TpFuture *input = futures->pdata[i];

      if (tp_future_depends_on_caller (input, search))
        is_needed = TRUE;
      else if (self->mode == TP_COMBINE_ANY && !tp_future_is_done (input))
        return FALSE;
    }

  return is_needed;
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
  .needs_caller = combination_needs_caller,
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
  self->tasks = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_future_unref);
  self->futures = g_ptr_array_new_full (n_futures, (GDestroyNotify) tp_future_unref);
  atomic_init (&self->n_left, (int) n_futures);

  for (guint i = 0; i < n_futures; i++)
    {
      const TpFutureClass *klass = tp_future_extend (futures[i])->klass;
      Input *input = &self->inputs[i];

      if (mode == TP_COMBINE_ALL && klass->is_stale != NULL && klass != &combination_class)
        g_ptr_array_add (self->tasks, tp_future_ref (futures[i]));

      g_ptr_array_add (self->futures, tp_future_ref (futures[i]));
      input->future = tp_future_ref (futures[i]);
      input->combination = self;
      tp_future_ref (combined);
      tp_future_watch (futures[i],
                       tp_watch_init (&input->ended, TP_FUTURE_EVENT_ENDED, input_ended));
    }

  if (n_futures == 0 && mode == TP_COMBINE_ANY)
    tp_future_take_error (combined, g_error_new_literal (G_IO_ERROR, G_IO_ERROR_INVALID_ARGUMENT,
                                                         "There is no task to take a result from"));
  else if (n_futures == 0)
    tp_future_return_void (combined);

  tp_future_watch (tp_future_ref (combined),
                   tp_watch_init (&self->ended, TP_FUTURE_EVENT_ENDED, combination_ended));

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
