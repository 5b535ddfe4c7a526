/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The runs of a group: their counts and progress, cancelling them all, and `drained`. */

#include "tpool/task/tp-group-state-private.h"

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

/* The lock */

/* Needs the lock. Takes @link, which is a run's `link` or `slot_link`, out of *@list, and
 * appends it to @to unless that is NULL. @list points to the matching field, `list` or
 * `slot_list`. */
void
tp_run_move_link (GList *link, GQueue **list, GQueue *to)
{
  if (*list != NULL)
    g_queue_unlink (*list, link);

  *list = to;
  if (to != NULL)
    g_queue_push_tail_link (to, link);
}

static void
empty_slot_list (GQueue *list)
{
  while (list->head != NULL)
    tp_run_move_link (list->head, &((TpRun *) list->head->data)->slot_list, NULL);
}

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
  while (state->pending.head != NULL)
    tp_run_move_link (state->pending.head, &((TpRun *) state->pending.head->data)->list, NULL);

  empty_slot_list (&state->with_slot);
  for (guint i = 0; i < TP_N_PRIORITIES; i++)
    empty_slot_list (&state->waiting[i]);

  g_hash_table_remove_all (state->keys);
  state->n_active = state->n_members = state->n_lending = 0;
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

/* Notifies the properties from TP_GROUP_PROP_PROGRESS up to @last. */
static void
notify_later (TpRun *run, TpTaskGroupProperty last)
{
  TpNotifier *notifier = &run->group->notifier;

  /* With a main loop, post without checking for handlers: one coalesced message serves many
   * runs, and costs less than asking GObject at each. */
  (tp_home_has_loop (&notifier->home) ? tp_notifier_post : tp_notifier_notify_later) (
      notifier, run->pool, &tp_task_group_properties[TP_GROUP_PROP_PROGRESS],
      last - TP_GROUP_PROP_PROGRESS + 1);
}

static void
begin_round_if_due (TpGroupState *state)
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
tp_group_set_expected (TpGroupState *state, guint n_expected)
{
  begin_round_if_due (state);
  state->n_expected = n_expected;
}

void
tp_group_set_run_progress (TpRun *run, double fraction)
{
  if (run->list != &run->group_state->pending)
    return;

  run->group_state->partial += fraction - run->progress;
  run->progress = fraction;
  notify_later (run, TP_GROUP_PROP_PROGRESS);
}

/* A run's way through its group */

/* Needs the lock. A cancelled task may not add tasks to its own group. Otherwise
 * tp_task_group_cancel() could never stop tasks that submit more tasks. */
static gboolean
is_submitted_by_cancelled_run (TpGroupState *state)
{
  TpRun *parent = tp_future_get_run (tp_frame_get_future (tp_frame_get_current ()));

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
      begin_round_if_due (state);
      tp_run_move_link (&run->link, &run->list, &state->pending);
      run->is_member = run->is_active = TRUE;
      run->claims_key = run->key != NULL;
      state->n_members++;
      state->n_active++;
      state->n_accepted++;
      notify_later (run, state->pending.length == 1 ? TP_GROUP_PROP_BUSY : TP_GROUP_PROP_N_PENDING);
    }
  tp_group_unlock (state);

  if (refusal != NULL)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, refusal);

  return refusal == NULL;
}

/* Marks the future finished and moves the run out of `pending` under one lock, so that no thread
 * sees one change without the other. */
void
tp_group_publish (TpRun *run)
{
  TpGroupState *state = run->group_state;

  tp_group_lock (state);
  tp_future_publish (run->future);
  if (run->list == &state->pending)
    {
      tp_run_move_link (&run->link, &run->list, &state->finished);
      state->partial = state->pending.length > 0 ? state->partial - run->progress : 0;
      if (tp_future_has (run->future, TP_FUTURE_REFUSED))
        state->n_accepted--;
      else
        state->owes_drained = TRUE;
      notify_later (run, state->pending.length == 0 ? TP_GROUP_PROP_BUSY : TP_GROUP_PROP_N_PENDING);
    }
  tp_group_unlock (state);
}

/* Gives up the slot of a finished run whose completion has been posted. A second call does
 * nothing. */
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

/* For a run that is being released. */
void
tp_group_leave (TpRun *run)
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
  if (run->is_being_delivered && tp_delivery_is_under_way (home->delivery))
    emit_drained (run->group);
  else if (tp_signal_has_handler (run->group, tp_task_group_drained_signal) ||
           (tp_home_has_loop (home) && tp_any_signal_has_hook ()))
    tp_context_call (home->delivery, run->pool, TP_PRIORITY_NORMAL, emit_drained,
                     g_object_ref (run->group), g_object_unref);
}

/* For a run that is being freed. */
void
tp_group_forget (TpRun *run)
{
  TpGroupState *state = run->group_state;

  tp_group_lock (state);
  tp_run_move_link (&run->link, &run->list, NULL);
  if (run->key != NULL && g_hash_table_lookup (state->keys, run->key) == run)
    g_hash_table_remove (state->keys, run->key);
  tp_group_unlock (state);
}

/* The group as a whole */

/* Needs the lock. */
static void
mark_revoked (TpRun *run, gboolean silences)
{
  tp_future_mark (run->future, TP_FUTURE_REVOKED);
  if (run->shared != NULL)
    tp_future_mark (run->shared->future, TP_FUTURE_REVOKED);
  if (silences && run->is_member)
    tp_task_silence (run->extra.task, run->future);
}

/* Cancels the pending runs, and marks the finished ones to be delivered as cancelled. All are
 * marked under the lock first, so that none can start because another has left its slot. */
void
tp_group_cancel (TpGroupState *state, gboolean closes)
{
  g_autoptr (GPtrArray) futures = tp_future_array_new ();
  GList *next;

  tp_group_lock (state);
  state->was_cancelled = TRUE;
  if (closes)
    {
      TpTaskGroup *group = tp_weak_enter (state->weak_group);

      atomic_store (&state->is_closed, TRUE);
      if (group != NULL)
        atomic_store (&group->notifier.is_silenced, TRUE);
      tp_weak_leave (state->weak_group);
    }

  for (GList *link = state->finished.head; link != NULL; link = next)
    {
      TpRun *run = link->data;

      next = link->next;
      mark_revoked (run, closes);
      if (!run->is_member)
        tp_run_move_link (link, &run->list, NULL);
    }

  for (GList *link = state->pending.head; link != NULL; link = link->next)
    {
      mark_revoked (link->data, closes);
      g_ptr_array_add (futures, tp_future_ref (((TpRun *) link->data)->future));
    }
  tp_group_unlock (state);

  tp_future_cancel_all (futures);
}

static gboolean
is_idle (gpointer data)
{
  TpGroupState *state = data;
  gboolean answer;

  tp_group_lock (state);
  answer = state->n_active == 0;
  tp_group_unlock (state);

  return answer;
}

/* Tells the wait-for graph which runs a wait for the group depends on. */
static void
list_pending (gpointer data, TpNeeds *needs)
{
  TpGroupState *state = data;
  guint n_left = TP_MAX_NEEDS;
  GList *link;

  needs->until_finished = TRUE;
  tp_waiter_watch (needs->waiter, &state->watches, TP_GROUP_EVENT_CHANGE);

  /* Once none is pending, the runs that still have a slot are those that are being concluded. */
  tp_group_lock (state);
  link = state->pending.head != NULL ? state->pending.head : state->with_slot.head;
  for (; link != NULL && n_left > 0; link = link->next, n_left--)
    g_ptr_array_add (needs->futures, tp_future_ref (((TpRun *) link->data)->future));
  tp_group_unlock (state);
}

/* A future that succeeds when the work of all runs has returned, and their completions are
 * posted. */
TpFuture *
tp_group_when_idle (TpGroupState *state)
{
  static const TpCondition condition = { TP_GROUP_EVENT_IDLE, is_idle, list_pending,
                                         (GDestroyNotify) tp_group_state_unref };

  return tp_future_when (&state->watches, &condition, tp_group_state_ref (state));
}

char *
tp_group_describe (TpGroupState *state)
{
  GString *text = g_string_new (NULL);

  tp_group_lock (state);
  g_string_append_printf (text, "%u pending", state->pending.length);
  if (state->limit > 0)
    g_string_append_printf (text, ", at most %u at once", state->limit);
  g_string_append (text, atomic_load (&state->is_closed) ? ", closed"
                         : state->is_paused              ? ", paused"
                                                         : "");
  tp_group_unlock (state);

  return g_string_free (text, FALSE);
}
