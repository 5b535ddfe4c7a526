/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Deciding what a blocked thread lends, and to which task; or that its wait can never end. All of
 * this needs the graph's lock. */

#include "tpool/future/tp-wait-graph-private.h"

#include "tpool/task/tp-run-private.h"

/* Starts @future on a spare thread, in a free place of @pool. Returns whether the wait should now
 * just sleep or fail: because the loan has begun or, if this @is_last_resort, in any case. */
static gboolean
lend_place (TpBlockedThread *self, TpPool *pool, TpFuture *future, gboolean is_last_resort)
{
  if (pool->n_free_places <= 0)
    {
      tp_waiter_watch (self->waiter, &pool->watches, TP_POOL_EVENT_PLACE);
      return is_last_resort;
    }

  switch (tp_loan_begin (&self->decision.loan, pool, future, is_last_resort))
    {
    case TP_LOAN_BEGUN:
      pool->n_free_places--;
      self->decision.loan.spare->returns_place = TRUE;
      self->decision.loan_is_last_resort = is_last_resort;
      if (future != self->wait->future)
        tp_waiter_watch (self->waiter, &tp_future_extend (future)->watches,
                         TP_FUTURE_EVENT_FINISHED);
      if (tp_future_extend (future)->klass->repeat != NULL)
        tp_waiter_watch (self->waiter, &tp_wait_graph_watches, TP_GRAPH_EVENT_CHANGE);
      return TRUE;

    case TP_LOAN_TOO_MANY:
      if (is_last_resort)
        self->decision.error =
            g_error_new (TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_TOO_MANY_WAITS,
                         "Executor '%s' has %d spare threads for tasks that are waited for, "
                         "and can start no more",
                         pool->name, TP_MAX_SPARES);
      return is_last_resort;

    case TP_LOAN_NOT_NEEDED:
    default:
      return is_last_resort;
    }
}

static gboolean
lend_slot (TpBlockedThread *self, TpPool *pool, TpFuture *future)
{
  if (self->decision.moved_in != NULL || !tp_run_borrow_slot (tp_future_get_run (future)))
    return FALSE;

  self->decision.moved_in = tp_pool_ref (pool);

  return TRUE;
}

/* Children */

/* Returns whether it has started @future, as the child of the waiting task. */
static gboolean
lend_to_child (TpBlockedThread *self, TpFuture *future)
{
  TpFrame *frame = self->frame;
  TpPool *pool;

  if (frame == NULL || frame->number == 0 ||
      tp_future_get_state (future) != TP_TASK_STATE_PENDING ||
      tp_relaxed_load (&future->submitter) != frame->number ||
      (pool = tp_wait_get_pool (self, future)) == NULL)
    return FALSE;

  lend_slot (self, pool, future);

  return self->offers_place && pool == self->worker->pool && !self->spare_failed &&
         lend_place (self, pool, future, FALSE);
}

/* Follows the first need of each future down from the awaited one, which is the order in which a
 * task's children are best started. A long path is kept, so that it is not walked for each
 * child. */
static TpFuture *
find_first_needed (TpBlockedThread *self)
{
  GPtrArray *futures = self->futures;
  TpFuture *future = self->wait->future;
  GPtrArray *path;

  if (self->path == NULL)
    self->path = tp_future_array_new ();

  path = self->path;
  if (path->len <= TP_MAX_NEEDS)
    g_ptr_array_set_size (path, 0);
  while (path->len > 0 && tp_future_is_done (path->pdata[path->len - 1]))
    g_ptr_array_remove_index (path, path->len - 1);

  if (path->len > 0)
    g_ptr_array_add (futures, future = g_ptr_array_steal_index (path, path->len - 1));

  for (;;)
    {
      const TpFutureClass *klass = tp_future_extend (future)->klass;
      TpNeeds needs = { self->waiter, futures, .n_wanted = 1 };
      guint first = futures->len;

      g_ptr_array_add (path, tp_future_ref (future));
      if (klass->get_needs != NULL && !tp_future_is_done (future) &&
          !tp_run_awaits_slot (tp_future_get_run (future)))
        klass->get_needs (future, &needs);

      self->path_has_alternatives |= needs.kind != TP_NEEDS_ALL;
      if (futures->len == first)
        return future;

      future = futures->pdata[first];
    }
}

/* Stuck waits */

/* Searches from @start, or from the whole wait if that is NULL. Returns whether it has lent
 * something, or found a deadlock. */
static gboolean
resolve_if_stuck (TpBlockedThread *self, const TpNeeded *start, gboolean may_take_shortcuts)
{
  g_auto (TpSearch) search = { self, may_take_shortcuts };

  tp_search_run (&search, start);

  if (search.found_motion || (search.queued->len > 0 && !self->lends))
    return FALSE;

  for (guint i = 0; i < search.queued->len; i++)
    {
      TpFuture *future = search.queued->pdata[i];
      TpPool *pool = tp_wait_get_pool (self, future);

      if (pool == NULL)
        return FALSE;

      if (tp_run_awaits_slot (tp_future_get_run (future)) ? lend_slot (self, pool, future)
                                                          : lend_place (self, pool, future, TRUE))
        return TRUE;
    }

  if (search.took_shortcut)
    return resolve_if_stuck (self, start, FALSE);

  /* A cycle that this thread is not part of is reported by one that is. */
  if (search.found_self && !tp_waiter_is_woken (self->waiter) && self->decision.moved_in == NULL)
    self->decision.error = tp_describe_deadlock (search.visited, tp_frame_get_future (self->frame));

  return self->decision.error != NULL;
}

/* Deciding */

/* Deals with the usual cases without listing all that the wait needs. Returns whether it has. */
static gboolean
decide_by_first_needed (TpBlockedThread *self)
{
  TpFuture *first = find_first_needed (self);

  if (lend_to_child (self, first))
    return TRUE;

  /* If @first is moving, the rest must still be looked at: a future in the middle of the path may
   * be cancelled, and its successor then needs a place. */
  return self->path->len > TP_MAX_NEEDS && !self->path_has_alternatives &&
         tp_future_get_state (first) == TP_TASK_STATE_PENDING &&
         resolve_if_stuck (self, &(TpNeeded){ first }, TRUE);
}

static void
decide_by_all_needed (TpBlockedThread *self)
{
  g_autoptr (GArray) needed = tp_wait_list_needed (self);

  for (guint i = 0; i < needed->len && self->lends; i++)
    if (lend_to_child (self, g_array_index (needed, TpNeeded, i).future))
      return;

  /* Each future that is needed for certain gets a search of its own, so that one that is moving
   * does not hide another that is stuck. */
  for (guint i = 0; i < needed->len; i++)
    {
      TpNeeded *node = &g_array_index (needed, TpNeeded, i);

      if (!node->is_alternative && resolve_if_stuck (self, node, TRUE))
        return;
    }
}

/* For a wait with TpWait.behind. */
static void
wake_thread_ahead_if_stuck (TpBlockedThread *self)
{
  g_auto (TpSearch) search = { self };

  tp_search_run (&search, NULL);

  if (!search.found_motion)
    tp_waiter_wake (tp_wait_graph_find_thread (self->wait->behind)->waiter);
}

/* For a thread that is about to sleep. Fills in its `decision`. */
void
tp_wait_decide (TpBlockedThread *self)
{
  if (self->is_over || self->wait->future == NULL)
    resolve_if_stuck (self, NULL, TRUE);
  else if (self->wait->behind != 0)
    wake_thread_ahead_if_stuck (self);
  else if (!self->lends || !decide_by_first_needed (self))
    decide_by_all_needed (self);
}
