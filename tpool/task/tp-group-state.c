/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A run's way through its group: the counts, the progress, the keys and `drained`. */

#include "tpool/task/tp-run-private.h"

#include <string.h>

#include "tpool/executor/tp-worker-private.h"

TpGroupState *
tp_group_state_new (TpWeak *group)
{
  TpGroupState *state = g_new0 (TpGroupState, 1);

  atomic_init (&state->ref_count, 1);
  atomic_init (&state->fork_stamp, tp_fork_stamp ());
  state->weak_group = tp_weak_ref (group);
  state->keys = g_hash_table_new (g_str_hash, g_str_equal);

  return state;
}

TpGroupState *
tp_group_state_ref (TpGroupState *state)
{
  tp_ref (&state->ref_count);

  return state;
}

void
tp_group_state_unref (TpGroupState *state)
{
  if (!tp_unref (&state->ref_count))
    return;

  tp_weak_unref (state->weak_group);
  g_hash_table_unref (state->keys);
  g_mutex_clear (&state->lock);
  g_free (state);
}

/* Takes @link out of its list, and appends it to @list unless that is NULL. */
void
tp_run_link_move (TpRunLink *link, GQueue *list)
{
  if (link->list != NULL)
    g_queue_unlink (link->list, &link->link);
  link->list = list;
  if (list != NULL)
    g_queue_push_tail_link (list, &link->link);
}

void
tp_run_list_empty (GQueue *list)
{
  while (list->head != NULL)
    tp_run_link_move (TP_CONTAINER_OF (list->head, TpRunLink, link), NULL);
}

/* The lock */

/* In the child of a fork(), the runs that were pending stay with the parent. */
static void
start_afresh (TpGroupState *state)
{
  static GMutex lock;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  if (!tp_fork_happened_since (atomic_load (&state->fork_stamp)))
    return;

  for (GList *link = state->finished.head; link != NULL; link = link->next)
    ((TpRun *) link->data)->is_member = ((TpRun *) link->data)->is_active = FALSE;
  tp_run_list_empty (&state->pending);
  tp_run_list_empty (&state->with_slot);
  for (guint i = 0; i < TP_N_PRIORITIES; i++)
    tp_run_list_empty (&state->waiting[i]);

  g_hash_table_remove_all (state->keys);
  state->n_active = state->n_members = state->n_offered = 0;
  state->n_accepted = 0;
  state->partial = state->highest = 0;
  memset (&state->watches, 0, sizeof state->watches);
  g_mutex_init (&state->lock);
  atomic_store (&state->fork_stamp, tp_fork_stamp ());
}

void
tp_group_lock (TpGroupState *state)
{
  tp_callouts_postpone ();
  if (tp_fork_happened_since (atomic_load (&state->fork_stamp)))
    start_afresh (state);
  g_mutex_lock (&state->lock);
}

/* Unlocks, and does what follows from the changes that were made. */
void
tp_group_unlock (TpGroupState *state)
{
  g_autoslist (TpPool) changed_pools = g_steal_pointer (&state->changed_pools);
  guint events = state->events;

  state->events = 0;
  g_mutex_unlock (&state->lock);

  for (GSList *link = changed_pools; link != NULL; link = link->next)
    tp_pool_after_move (link->data);
  tp_watch_list_fire (&state->watches, events);
  tp_callouts_run ();
}

/* Progress. These need the lock. */

/* Notifies `progress`, and with it `n-pending` if that has changed, and `busy` if that has too. */
static void
notify_later (TpRun *run, gboolean count_changed, gboolean busy_changed)
{
  TpNotifier *notifier = &run->group->notifier;
  guint n_changed = 1 + count_changed + busy_changed;

  /* With a main loop, post without checking for handlers: one coalesced message serves many
   * runs, and costs less than asking GObject at each. */
  if (tp_home_has_loop (&notifier->home))
    tp_notifier_post (notifier, run->pool, tp_task_group_count_properties, n_changed);
  else
    tp_notifier_notify_later (notifier, run->pool, tp_task_group_count_properties, n_changed);
}

void
tp_group_begin_round_if_due (TpGroupState *state)
{
  if (state->pending.length > 0 || (state->n_accepted < state->n_expected && !state->was_cancelled))
    return;

  state->n_accepted = 0;
  state->highest = 0;
  state->was_cancelled = FALSE;
}

double
tp_group_get_progress (TpGroupState *state)
{
  double total = (double) MAX (state->n_accepted, state->n_expected);
  double done = (double) (state->n_accepted - state->pending.length) + state->partial;
  double progress = total > 0 ? CLAMP (done / total, 0, 1) : 0;

  if (state->n_expected == 0)
    return progress;

  return state->highest = MAX (state->highest, progress);
}

void
tp_group_set_run_progress (TpRun *run, double fraction)
{
  if (run->stage.list != &run->group_state->pending)
    return;

  run->group_state->partial += fraction - run->progress;
  run->progress = fraction;
  notify_later (run, FALSE, FALSE);
}

/* A run's way through its group */

/* Needs the lock. A cancelled task may not add tasks to its own group. Otherwise
 * tp_task_group_cancel() could never stop tasks that submit more tasks. */
static gboolean
is_submitted_by_cancelled_run (TpGroupState *state)
{
  TpRun *parent = tp_future_get_run (tp_frame_get_future (tp_this_thread.frame));

  return parent != NULL && parent->group_state == state &&
         (tp_future_is_cancelled (parent->future) || tp_future_is_stale (parent->future));
}

/* Counts a new run as pending, active and a member, or refuses it. */
gboolean
tp_group_enter (TpRun *run, GError **error)
{
  TpGroupState *state = run->group_state;
  const char *refusal = NULL;

  tp_group_lock (state);
  if (atomic_load (&state->is_closed))
    {
      tp_task_silence (run->extra.task, run->future);
      refusal = "The task's group is closed";
    }
  else if (is_submitted_by_cancelled_run (state))
    refusal = "The task that submits it was cancelled";
  else
    {
      tp_group_begin_round_if_due (state);
      tp_run_link_move (&run->stage, &state->pending);
      run->is_member = run->is_active = TRUE;
      run->must_claim_key = run->key != NULL;
      state->n_members++;
      state->n_active++;
      state->n_accepted++;
      notify_later (run, TRUE, state->pending.length == 1);
    }
  tp_group_unlock (state);

  if (refusal != NULL)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, refusal);

  return refusal == NULL;
}

/* Whether accepting @run would cancel a run that takes room in the same queue. A full queue then
 * admits @run, since the earlier run is cancelled only afterwards. */
gboolean
tp_group_would_free_room (TpRun *run)
{
  gboolean frees_room;
  TpLaneKind kind;
  TpRun *earlier;

  tp_group_lock (run->group_state);
  earlier = run->must_claim_key ? g_hash_table_lookup (run->group_state->keys, run->key) : NULL;
  frees_room = earlier != NULL && earlier->pool == run->pool &&
               tp_pool_find (run->pool, earlier->future, &kind) && kind != TP_LANE_DELAYED;
  tp_group_unlock (run->group_state);

  return frees_room;
}

/* For a run that was accepted: records it under its key, and revokes the earlier run with that
 * key, even one that has ended and only waits to be delivered. A run that was discarded replaces
 * nothing. Both admit() and run_work() call this, and only the first call counts. */
void
tp_group_claim_key (TpRun *run)
{
  TpGroupState *state = run->group_state;
  g_autoptr (TpFuture) replaced = NULL;
  TpRun *earlier;

  tp_group_lock (state);
  if (run->must_claim_key && !tp_future_has (run->future, TP_FUTURE_ABORTED))
    {
      earlier = g_hash_table_lookup (state->keys, run->key);
      g_hash_table_replace (state->keys, run->key, run);

      /* This is tp_future_revoke(), with its second half left until after the lock. `keys` owns no
       * reference, and a finished run may be about to be freed, so only others can be
       * referenced. */
      if (earlier != NULL)
        tp_future_mark (earlier->future, TP_FUTURE_REVOKED);
      if (earlier != NULL && !tp_future_has (earlier->future, TP_FUTURE_FINISHED))
        replaced = tp_future_ref (earlier->future);
    }
  run->must_claim_key = FALSE;
  tp_group_unlock (state);

  if (replaced != NULL)
    tp_future_cancel (replaced, TRUE);
}

/* Marks the future finished and moves the run out of `pending` under one lock, so that no thread
 * sees one change without the other. */
void
tp_group_set_finished (TpRun *run)
{
  TpGroupState *state = run->group_state;

  tp_group_lock (state);
  tp_future_set_finished (run->future);
  if (run->stage.list == &state->pending)
    {
      tp_run_link_move (&run->stage, &state->finished);
      state->partial = state->pending.length > 0 ? state->partial - run->progress : 0;
      if (tp_future_has (run->future, TP_FUTURE_REFUSED))
        state->n_accepted--;
      else
        state->owes_drained = TRUE;
      notify_later (run, TRUE, state->pending.length == 0);
    }
  tp_group_unlock (state);
}

/* Gives up the slot of a finished run whose outcome has been posted. A second call does nothing. */
void
tp_group_deactivate (TpRun *run)
{
  TpGroupState *state = run->group_state;

  tp_group_lock (state);
  tp_group_give_up_slot (run);
  if (run->is_active)
    state->events |= TP_GROUP_EVENT_CHANGE | (--state->n_active == 0 ? TP_GROUP_EVENT_IDLE : 0);
  run->is_active = FALSE;
  tp_group_unlock (state);
}

/* Needs the lock. */
static gboolean
is_drained (TpGroupState *state)
{
  return state->owes_drained && state->n_members == 0 && !atomic_load (&state->is_closed);
}

/* If the group has got new runs meanwhile, `owes_drained` stays set for the last of those. */
static void
emit_drained (gpointer data)
{
  TpTaskGroup *group = data;
  gboolean is_due;

  tp_notifier_flush (&group->notifier, NULL);

  tp_group_lock (group->state);
  is_due = is_drained (group->state);
  group->state->owes_drained &= !is_due;
  tp_group_unlock (group->state);

  if (is_due)
    g_signal_emit (group, tp_task_group_drained_signal, 0);
}

/* For a run that is being released, by a message on the context @current_context or else with
 * NULL. */
void
tp_group_leave (TpRun *run, TpContextState *current_context)
{
  TpGroupState *state = run->group_state;
  TpHome *home = &run->group->notifier.home;
  gboolean is_last;

  tp_group_lock (state);
  state->n_members -= run->is_member;
  is_last = run->is_member && is_drained (state);
  run->is_member = FALSE;
  tp_group_unlock (state);

  if (!is_last)
    return;

  /* If the last completion is being delivered on the group's context, emit right after it. That
   * keeps `drained` ahead of the executor's `terminated`. */
  if (current_context == home->context_state)
    emit_drained (run->group);
  else if (tp_notifier_has_signal_listener (&run->group->notifier, tp_task_group_drained_signal,
                                            tp_home_has_loop (home)))
    tp_context_call (home->context_state, run->pool, TP_PRIORITY_NORMAL, emit_drained,
                     g_object_ref (run->group), g_object_unref);
}

/* For a run that is being freed. */
void
tp_group_forget (TpRun *run)
{
  TpGroupState *state = run->group_state;

  tp_group_lock (state);
  tp_run_link_move (&run->stage, NULL);
  if (run->key != NULL && g_hash_table_lookup (state->keys, run->key) == run)
    g_hash_table_remove (state->keys, run->key);
  tp_group_unlock (state);
}
