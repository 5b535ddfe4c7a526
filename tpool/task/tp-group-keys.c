/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Keys: a run that replaces the earlier one with its key, and runs that join one shared run. */

#include "tpool/task/tp-group-state-private.h"

/* Replacing */

/* Whether accepting @run would cancel a run that takes room in the same queue. A full queue then
 * admits @run, since the earlier run is cancelled only afterwards. */
gboolean
tp_group_would_free_room (TpRun *run)
{
  gboolean frees_room;
  TpLaneKind kind;
  TpRun *earlier;

  tp_group_lock (run->group_state);
  earlier = run->claims_key ? g_hash_table_lookup (run->group_state->keys, run->key) : NULL;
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
  if (run->claims_key && !tp_future_has (run->future, TP_FUTURE_ABORTED))
    {
      earlier = g_hash_table_lookup (state->keys, run->key);
      g_hash_table_replace (state->keys, run->key, run);
      if (earlier != NULL)
        tp_future_mark (earlier->future, TP_FUTURE_REVOKED);
      if (earlier != NULL && !tp_future_has (earlier->future, TP_FUTURE_FINISHED))
        replaced = tp_future_ref (earlier->future);
    }
  run->claims_key = FALSE;
  tp_group_unlock (state);

  if (replaced != NULL)
    tp_future_cancel (replaced, TRUE);
}

/* Joining */

/* @run may be NULL. */
gboolean
tp_run_is_follower (TpRun *run)
{
  gboolean is_follower;

  if (run == NULL || !tp_run_has_group_key (run))
    return FALSE;

  tp_group_lock (run->group_state);
  is_follower = run->shared != NULL;
  tp_group_unlock (run->group_state);

  return is_follower;
}

/* Needs the lock. The shared run must be on the pool of @run, which could otherwise terminate
 * while @run is unfinished. */
static gboolean
can_join (TpRun *run, TpRun *shared)
{
  return shared != NULL && shared->is_shared && shared->pool == run->pool &&
         !shared->is_handed_back && !tp_future_is_done (shared->future) &&
         !tp_future_has (shared->future, TP_FUTURE_REVOKED);
}

/* Needs the lock. Makes @run a follower, and brings it up to date if @shared has started. */
static void
add_follower (TpRun *run, TpRun *shared)
{
  run->shared = shared;
  run->claims_key = FALSE;
  run->is_first_follower = shared->n_interested++ == 0;
  tp_future_ref (shared->future);
  tp_run_move_link (&run->slot_link, &run->slot_list, &shared->followers);

  if (atomic_load (&shared->has_started) && tp_future_start (run->future))
    {
      tp_run_note_start (run);
      tp_run_set_progress (run, shared->progress, shared->progress_text);
    }
  else if (tp_run_get_priority (run) > tp_run_get_priority (shared))
    tp_group_reorder (run, FALSE);
}

/* Gives the job of @run to the shared run that has its key, or else to @new_shared, which may be
 * NULL. Returns whether it did. A run that has ended already joins neither. */
gboolean
tp_group_join (TpRun *run, TpRun *new_shared)
{
  TpGroupState *state = run->group_state;
  TpRun *shared;

  tp_group_lock (state);
  shared = g_hash_table_lookup (state->keys, run->key);
  if (tp_future_is_done (run->future))
    shared = NULL;
  else if (!can_join (run, shared) && (shared = new_shared) != NULL)
    g_hash_table_replace (state->keys, shared->key, shared);

  if (shared != NULL)
    add_follower (run, shared);
  tp_group_unlock (state);

  return shared != NULL;
}

/* For any run with a key that was aborted; does nothing unless it is a follower. The follower
 * finishes at once, unless it is the first, whose task the shared run uses. The last follower to
 * be aborted cancels the shared run. */
void
tp_group_note_follower_abort (TpRun *run)
{
  gboolean is_last = FALSE, leaves = FALSE;
  TpRun *shared;

  tp_group_lock (run->group_state);
  shared = run->shared;
  if (shared != NULL && !tp_future_is_done (shared->future))
    {
      is_last = --shared->n_interested == 0;
      leaves = !run->is_first_follower && !shared->is_handed_back;
      if (is_last)
        tp_future_mark (shared->future, TP_FUTURE_REVOKED);
      if (leaves)
        tp_run_move_link (&run->slot_link, &run->slot_list, NULL);
    }
  tp_group_unlock (run->group_state);

  if (is_last)
    tp_future_cancel (shared->future, TRUE);
  if (leaves)
    tp_future_drop (run->future, TP_TASK_STATE_CANCELLED, NULL);
}

/* Lists the futures of the followers. With @takes_jobs, the caller also gets the job of each. */
static GPtrArray *
list_followers (TpRun *shared, gboolean takes_jobs)
{
  GPtrArray *futures = tp_future_array_new ();

  tp_group_lock (shared->group_state);
  for (GList *link = shared->followers.head; link != NULL; link = link->next)
    g_ptr_array_add (futures, tp_future_ref (((TpRun *) link->data)->future));
  while (takes_jobs && shared->followers.head != NULL)
    tp_run_move_link (shared->followers.head, &((TpRun *) shared->followers.head->data)->slot_list,
                      NULL);
  tp_group_unlock (shared->group_state);

  return futures;
}

/* For a shared run that was aborted. A cancellation, such as by a timeout, ends the followers
 * now, which wakes their waiters. A failure reaches them in tp_group_conclude_followers(). */
void
tp_group_abort_followers (TpRun *shared)
{
  g_autoptr (GPtrArray) followers = NULL;

  if (!tp_future_is_cancelled (shared->future))
    return;

  followers = list_followers (shared, FALSE);
  for (guint i = 0; i < followers->len; i++)
    tp_future_abort (followers->pdata[i], TP_TASK_STATE_CANCELLED,
                     g_error_copy (tp_future_peek_error (shared->future)));
}

/* Gives the outcome of a shared run that has finished to each follower, and delivers those. */
void
tp_group_conclude_followers (TpRun *shared)
{
  g_autoptr (GPtrArray) followers = list_followers (shared, TRUE);

  shared->extra.task = NULL;
  for (guint i = 0; i < followers->len; i++)
    {
      TpFuture *future = followers->pdata[i];
      TpRun *run = tp_future_get_run (future);

      if (run->is_first_follower && tp_future_has (shared->future, TP_FUTURE_REFUSED))
        tp_future_mark (future, TP_FUTURE_REFUSED);
      if (run->extra.times != NULL && shared->extra.times != NULL)
        *run->extra.times = *shared->extra.times;
      if (!tp_future_is_done (future))
        tp_future_return_outcome (future, shared->future);

      tp_future_finish (future);
      tp_future_conclude (future);
    }
}
