/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A group's limit. A run needs a *slot* to be ready or running. The others are held back in their
 * pool's queue, where they take room but no worker, and get slots by priority and then in order.
 *
 * A holder whose thread blocks in a wait offers its slot, which the wait-for graph may lend to a
 * run that is waited for. So the limit is on the holders that are not waiting.
 */

#include "tpool/task/tp-group-state-private.h"

/* These need the lock. */

static void
set_slot_list (TpRun *run, GQueue *list)
{
  tp_run_move_link (&run->slot_link, &run->slot_list, list);
}

static gboolean
holds_slot (TpRun *run)
{
  return run->slot_list == &run->group_state->holders;
}

/* A follower's slot_list is its shared run's `followers`, which is not a line for a slot. */
static gboolean
awaits_slot (TpRun *run)
{
  return run->slot_list != NULL && !holds_slot (run) && run->shared == NULL;
}

static void
wait_for_slot (TpRun *run, gboolean at_front)
{
  set_slot_list (run, NULL);
  run->slot_list = &run->group_state->waiting[TP_PRIORITY_RANK (tp_run_get_priority (run))];
  (at_front ? g_queue_push_head_link : g_queue_push_tail_link) (run->slot_list, &run->slot_link);
}

/* Moves the run's job to another lane, if it is still queued. tp_group_unlock() then sees that the
 * pool has a worker for it. */
static gboolean
move_job (TpRun *run, TpLaneKind kind)
{
  TpGroupState *state = run->group_state;

  if (!tp_pool_move (run->pool, run->future, kind))
    return FALSE;

  if (g_slist_find (state->moved_in, run->pool) == NULL)
    state->moved_in = g_slist_prepend (state->moved_in, tp_pool_ref (run->pool));

  return TRUE;
}

static gboolean
has_free_slot (TpGroupState *state)
{
  return !state->is_paused && (state->limit == 0 || state->holders.length < state->limit);
}

static TpRun *
peek_waiting (TpGroupState *state)
{
  for (guint i = 0; i < TP_N_PRIORITIES; i++)
    if (state->waiting[i].head != NULL)
      return state->waiting[i].head->data;

  return NULL;
}

/* Gives the free slots to waiting runs. One that was cancelled meanwhile may get a slot although
 * its job has left the queue; it gives the slot up again when it is concluded. */
static void
fill_slots (TpGroupState *state)
{
  TpRun *run;

  while (has_free_slot (state) && (run = peek_waiting (state)) != NULL)
    {
      set_slot_list (run, &state->holders);
      move_job (run, TP_LANE_READY);
    }
}

/* If this fails for a new run, the caller queues its job in a held lane and calls
 * tp_group_place(). */
gboolean
tp_group_try_take_slot (TpRun *run)
{
  if (!has_free_slot (run->group_state))
    return FALSE;

  set_slot_list (run, &run->group_state->holders);

  return TRUE;
}

/* For a queued run that waits for nothing else: makes it ready, or lines it up for a slot. */
void
tp_group_place (TpRun *run)
{
  if (run->slot_list != NULL || tp_future_has (run->future, TP_FUTURE_FINISHED))
    return;

  if (tp_group_try_take_slot (run))
    {
      move_job (run, TP_LANE_READY);
      return;
    }

  wait_for_slot (run, FALSE);
  move_job (run, TP_LANE_HELD);

  /* A blocked thread that looked at the run before it was lined up took it to need nothing. Listing
   * the pool makes tp_group_unlock() have the wait-for graph look again. */
  if (tp_relaxed_load (&run->extra.last_search) != 0)
    run->group_state->moved_in =
        g_slist_prepend (run->group_state->moved_in, tp_pool_ref (run->pool));
}

/* Takes the run out of the holders, or out of the line for a slot, and lets the next run in. */
void
tp_group_give_up_slot (TpRun *run)
{
  if (run->slot_list == NULL || run->shared != NULL)
    return;

  run->group_state->n_lending -= run->lends_slot;
  run->lends_slot = FALSE;
  set_slot_list (run, NULL);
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

  /* One follower among several may hurry the shared run, but not hold it up. */
  if (shared != NULL)
    {
      if (shared->n_interested == 1 || priority > tp_run_get_priority (shared))
        atomic_store (&shared->priority, priority);
      return tp_group_reorder (shared, to_front);
    }

  if (awaits_slot (run) &&
      (to_front || run->slot_list != &run->group_state->waiting[TP_PRIORITY_RANK (priority)]))
    wait_for_slot (run, to_front);

  return tp_pool_reorder (run->pool, run->future, priority, to_front);
}

void
tp_group_configure_slots (TpGroupState *state, guint limit, gboolean is_paused)
{
  GList *previous;

  state->limit = limit;
  state->is_paused = is_paused;
  state->events |= TP_GROUP_EVENT_CHANGE;

  /* Runs that are ready have not started either. They go back ahead of the others, in order. */
  for (GList *link = is_paused ? state->holders.tail : NULL; link != NULL; link = previous)
    {
      previous = link->prev;
      if (move_job (link->data, TP_LANE_HELD))
        wait_for_slot (link->data, TRUE);
    }

  fill_slots (state);
}

/* These take the lock. Up to tp_run_list_slot_holders(), they are called under the lock of the
 * wait-for graph. */

static gboolean
lock_if_grouped (TpRun *run)
{
  if (run == NULL || run->group_state == NULL)
    return FALSE;

  tp_group_lock (run->group_state);

  return TRUE;
}

static gboolean
has_unused_slot (TpGroupState *state)
{
  return state->limit == 0 || state->holders.length - state->n_lending < state->limit;
}

void
tp_run_offer_slot (TpRun *run)
{
  if (!lock_if_grouped (run))
    return;

  run->lends_slot = holds_slot (run);
  run->group_state->n_lending += run->lends_slot;
  run->group_state->events |= TP_GROUP_EVENT_OFFER;
  tp_group_unlock (run->group_state);
}

/* If the slot is in use, has @waiter watch for it and returns FALSE. Without @waiter it is taken
 * anyway. */
gboolean
tp_run_take_back_slot (TpRun *run, TpWaiter *waiter)
{
  TpGroupState *state;
  gboolean is_free;

  if (!lock_if_grouped (run))
    return TRUE;

  state = run->group_state;
  is_free = !run->lends_slot || waiter == NULL || has_unused_slot (state);
  if (is_free)
    {
      state->n_lending -= run->lends_slot;
      run->lends_slot = FALSE;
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

/* Gives @run a slot that was offered, and makes it ready. Then call tp_pool_follow_move(). A serial
 * group never lends, since its tasks count on not overlapping at all. */
gboolean
tp_run_borrow_slot (TpRun *run)
{
  TpGroupState *state;
  gboolean borrows;

  if (!lock_if_grouped (run))
    return FALSE;

  state = run->group_state;
  borrows = awaits_slot (run) && !state->is_paused && state->limit > 1 && has_unused_slot (state);
  if (borrows)
    {
      set_slot_list (run, &state->holders);
      tp_pool_move (run->pool, run->future, TP_LANE_READY);
    }
  tp_group_unlock (state);

  return borrows;
}

/* For a run that wants a slot, or wants its own back. A paused group waits for no run. */
void
tp_run_list_slot_holders (TpRun *run, TpNeeds *needs)
{
  TpGroupState *state = run->group_state;

  tp_waiter_watch (needs->waiter, &state->watches, TP_GROUP_EVENT_CHANGE);

  tp_group_lock (state);
  needs->kind = state->limit > 1 ? TP_NEEDS_SLOT : TP_NEEDS_ONE;
  needs->until_finished = TRUE;
  if (holds_slot (run) || (awaits_slot (run) && !state->is_paused))
    for (GList *link = state->holders.head; link != NULL; link = link->next)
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

  answer = own->group_state == run->group_state && run->group_state->limit == 1 && holds_slot (own);
  tp_group_unlock (run->group_state);

  return answer;
}

/* For a run in a pool that is shut down, which could otherwise never terminate. */
void
tp_run_resume_group (TpRun *run)
{
  g_autoptr (TpTaskGroup) group =
      run->group_state != NULL ? tp_weak_get (run->group_state->weak_group) : NULL;

  if (group != NULL)
    tp_task_group_set_paused (group, FALSE);
}
