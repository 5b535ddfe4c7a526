/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpTaskGroup:max-concurrency and :paused. A run needs a *slot* to be ready or running. Runs
 * without one stay in a held lane of their pool's queue, where they take room but no worker.
 * They get slots by priority, and then in order.
 *
 * A run whose thread blocks in a wait offers its slot, and the wait-for graph may lend that to a
 * run that is waited for. So the limit applies to the runs that have a slot and are not blocked. */

#include "tpool/task/tp-run-private.h"

/* These need the group's lock. */

static gboolean
has_slot (TpRun *run)
{
  return run->slot.list == &run->group_state->with_slot;
}

static gboolean
awaits_slot (TpRun *run)
{
  return run->slot.list != NULL && !has_slot (run);
}

static void
line_up_for_slot (TpRun *run, gboolean at_front)
{
  tp_run_link_move (&run->slot, NULL);
  run->slot.list = &run->group_state->waiting[TP_PRIORITY_RANK (tp_run_get_priority (run))];
  (at_front ? g_queue_push_head_link : g_queue_push_tail_link) (run->slot.list, &run->slot.link);
}

/* Moves the run's job to a lane of @kind. Returns FALSE if it is not queued, or is there
 * already. */
static gboolean
move_job (TpRun *run, TpLaneKind kind)
{
  TpGroupState *state = run->group_state;

  if (!tp_pool_move (run->pool, run->future, kind))
    return FALSE;

  if (g_slist_find (state->changed_pools, run->pool) == NULL)
    state->changed_pools = g_slist_prepend (state->changed_pools, tp_pool_ref (run->pool));

  return TRUE;
}

static gboolean
has_free_slot (TpGroupState *state)
{
  return !state->is_paused && (state->limit == 0 || state->with_slot.length < state->limit);
}

static TpRun *
peek_waiting (TpGroupState *state)
{
  for (guint i = 0; i < TP_N_PRIORITIES; i++)
    if (state->waiting[i].head != NULL)
      return state->waiting[i].head->data;

  return NULL;
}

/* Gives the free slots to waiting runs. If move_job() fails, the run has just been taken out of
 * the queue, and whoever took it will call tp_group_give_up_slot(). */
static void
fill_slots (TpGroupState *state)
{
  TpRun *run;

  while (has_free_slot (state) && (run = peek_waiting (state)) != NULL)
    {
      tp_run_link_move (&run->slot, &state->with_slot);
      move_job (run, TP_LANE_READY);
    }
}

/* For a queued run that waits for nothing else: makes it ready, or lines it up for a slot. */
void
tp_group_request_slot (TpRun *run)
{
  if (run->slot.list != NULL || tp_future_has (run->future, TP_FUTURE_FINISHED))
    return;

  if (has_free_slot (run->group_state))
    {
      tp_run_link_move (&run->slot, &run->group_state->with_slot);
      move_job (run, TP_LANE_READY);
      return;
    }

  line_up_for_slot (run, FALSE);
  move_job (run, TP_LANE_HELD);

  /* A wait that has already looked at this run did not find it waiting for a slot. Have
   * tp_group_unlock() wake that wait to look again. */
  if (tp_relaxed_load (&run->extra.last_search) != 0)
    run->group_state->changed_pools =
        g_slist_prepend (run->group_state->changed_pools, tp_pool_ref (run->pool));
}

/* Takes the run out of `with_slot`, or out of the line for a slot, and lets the next run in. */
void
tp_group_give_up_slot (TpRun *run)
{
  if (run->slot.list == NULL)
    return;

  run->group_state->n_offered -= run->offers_slot;
  run->offers_slot = FALSE;
  tp_run_link_move (&run->slot, NULL);
  fill_slots (run->group_state);
  run->group_state->events |= TP_GROUP_EVENT_CHANGE;
}

/* Moves a run to where its priority now puts it. Returns whether it was waiting to start. */
gboolean
tp_group_reorder (TpRun *run, gboolean to_front)
{
  TpRun *shared = run->shared;
  TpPriority priority = tp_run_get_priority (run);

  if (tp_future_has (run->future, TP_FUTURE_FINISHED))
    return FALSE;

  /* A follower can raise the priority of its shared run, but lower it only as the sole follower. */
  if (shared != NULL)
    {
      if (shared->n_interested == 1 || priority > tp_run_get_priority (shared))
        atomic_store (&shared->priority, priority);
      return tp_group_reorder (shared, to_front);
    }

  if (awaits_slot (run) &&
      (to_front || run->slot.list != &run->group_state->waiting[TP_PRIORITY_RANK (priority)]))
    line_up_for_slot (run, to_front);

  return tp_pool_reorder (run->pool, run->future, priority, to_front);
}

/* For a change of `limit` or `is_paused`. */
void
tp_group_apply_slot_settings (TpGroupState *state)
{
  GList *previous;

  state->events |= TP_GROUP_EVENT_CHANGE;

  /* A pause also holds back the runs that have a slot but have not started. They give it up and
   * line up again, in order, ahead of the others. */
  for (GList *link = state->is_paused ? state->with_slot.tail : NULL; link != NULL; link = previous)
    {
      previous = link->prev;
      if (move_job (link->data, TP_LANE_HELD))
        line_up_for_slot (link->data, TRUE);
    }

  fill_slots (state);
}

/* These take the group's lock themselves. */

static gboolean
lock_if_grouped (TpRun *run)
{
  if (run == NULL || run->group_state == NULL)
    return FALSE;

  tp_group_lock (run->group_state);

  return TRUE;
}

/* For a run that is not queued yet. If this fails, admit() queues it in a held lane and then calls
 * tp_run_request_start(). */
gboolean
tp_run_try_take_slot (TpRun *run)
{
  gboolean is_free;

  if (!lock_if_grouped (run))
    return TRUE;

  is_free = has_free_slot (run->group_state);
  if (is_free)
    tp_run_link_move (&run->slot, &run->group_state->with_slot);
  tp_group_unlock (run->group_state);

  return is_free;
}

void
tp_run_give_up_slot (TpRun *run)
{
  if (!lock_if_grouped (run))
    return;

  tp_group_give_up_slot (run);
  tp_group_unlock (run->group_state);
}

/* Lending, for the wait-for graph */

/* Unlike has_free_slot(), this counts the slots that blocked runs have offered. */
static gboolean
has_lendable_slot (TpGroupState *state)
{
  return state->limit == 0 || state->with_slot.length - state->n_offered < state->limit;
}

/* For a run whose thread is about to block. */
void
tp_run_offer_slot (TpRun *run)
{
  if (!lock_if_grouped (run))
    return;

  run->offers_slot = has_slot (run);
  run->group_state->n_offered += run->offers_slot;
  run->group_state->events |= TP_GROUP_EVENT_OFFER;
  tp_group_unlock (run->group_state);
}

/* Undoes tp_run_offer_slot(). If another run is using the slot, this returns FALSE, and @waiter
 * is woken when it is worth trying again. If @waiter is NULL, the slot is taken even beyond the
 * limit. */
gboolean
tp_run_take_back_slot (TpRun *run, TpWaiter *waiter)
{
  TpGroupState *state;
  gboolean is_free;

  if (!lock_if_grouped (run))
    return TRUE;

  state = run->group_state;
  is_free = !run->offers_slot || waiter == NULL || has_lendable_slot (state);
  if (is_free)
    {
      state->n_offered -= run->offers_slot;
      run->offers_slot = FALSE;
    }
  else
    tp_waiter_watch (waiter, &state->watches, TP_GROUP_EVENT_CHANGE | TP_GROUP_EVENT_OFFER);
  tp_group_unlock (state);

  return is_free;
}

gboolean
tp_run_awaits_slot (TpRun *run)
{
  gboolean answer;

  if (!lock_if_grouped (run))
    return FALSE;

  answer = awaits_slot (run);
  tp_group_unlock (run->group_state);

  return answer;
}

/* Gives @run a slot that was offered, and makes it ready. Then call tp_pool_after_move(). A serial
 * group never lends, since its tasks count on not overlapping at all. */
gboolean
tp_run_borrow_slot (TpRun *run)
{
  TpGroupState *state;
  gboolean borrows;

  if (!lock_if_grouped (run))
    return FALSE;

  state = run->group_state;
  borrows = awaits_slot (run) && !state->is_paused && state->limit > 1 && has_lendable_slot (state);
  if (borrows)
    {
      tp_run_link_move (&run->slot, &state->with_slot);
      tp_pool_move (run->pool, run->future, TP_LANE_READY);
    }
  tp_group_unlock (state);

  return borrows;
}

/* Adds to @needs the other runs that have a slot, for a run that wants a slot or wants its own
 * back. A run that waits in a paused group gets none: it depends on the user, and not on another
 * run. */
void
tp_run_list_slot_users (TpRun *run, TpNeeds *needs)
{
  TpGroupState *state = run->group_state;

  tp_waiter_watch (needs->waiter, &state->watches, TP_GROUP_EVENT_CHANGE);

  tp_group_lock (state);
  needs->kind = state->limit > 1 ? TP_NEEDS_SLOT : TP_NEEDS_ONE;
  needs->until_finished = TRUE;
  if (has_slot (run) || (awaits_slot (run) && !state->is_paused))
    for (GList *link = state->with_slot.head; link != NULL; link = link->next)
      if (link->data != run)
        g_ptr_array_add (needs->futures, tp_future_ref (((TpRun *) link->data)->future));
  tp_group_unlock (state);
}

/* Whether @run is in a serial group, and the calling thread runs the task that has the slot. */
gboolean
tp_run_needs_callers_slot (TpRun *run)
{
  TpRun *own = tp_future_get_run (tp_future_get_current ());
  gboolean answer;

  if (own == NULL || !lock_if_grouped (run))
    return FALSE;

  answer = own->group_state == run->group_state && run->group_state->limit == 1 && has_slot (own);
  tp_group_unlock (run->group_state);

  return answer;
}
