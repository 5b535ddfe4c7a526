/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TP_KEY_POLICY_JOIN. The runs with one key are not queued. They are the *followers* of one more
 * run, the *shared run*, which users never see and which is queued for them all. So any follower
 * can be cancelled alone.
 *
 * The shared run has the jobs of its followers, and finishes them with its own outcome. It calls
 * the task of its first follower, which therefore cannot finish before the shared run does. */

#include "tpool/task/tp-run-private.h"

/* Followers */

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
  run->must_claim_key = FALSE;
  run->is_first_follower = shared->n_interested++ == 0;
  tp_future_ref (shared->future);
  tp_run_link_move (&run->following, &shared->followers);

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

/* A follower that is aborted finishes at once, unless it is the first. The last one to be aborted
 * cancels the shared run. */
void
tp_follower_note_abort (TpRun *run)
{
  gboolean is_last = FALSE, leaves = FALSE;
  TpRun *shared = run->shared;

  tp_group_lock (run->group_state);
  if (!tp_future_is_done (shared->future))
    {
      is_last = --shared->n_interested == 0;
      leaves = !run->is_first_follower && !shared->is_handed_back;
      if (is_last)
        tp_future_mark (shared->future, TP_FUTURE_REVOKED);
      if (leaves)
        tp_run_link_move (&run->following, NULL);
    }
  tp_group_unlock (run->group_state);

  if (is_last)
    tp_future_cancel (shared->future, TRUE);
  if (leaves)
    tp_future_drop (run->future, TP_TASK_STATE_CANCELLED, NULL);
}

/* The shared run */

void
tp_shared_run_note_start (TpRun *shared)
{
  tp_group_lock (shared->group_state);
  atomic_store (&shared->has_started, TRUE);
  for (GList *link = shared->followers.head; link != NULL; link = link->next)
    if (tp_future_start (((TpRun *) link->data)->future))
      tp_run_note_start (link->data);
  tp_group_unlock (shared->group_state);
}

/* Needs the lock. The progress is kept for the followers that join later. */
void
tp_shared_run_set_progress (TpRun *shared, double fraction, const char *text)
{
  shared->progress = fraction;
  g_free (shared->progress_text);
  shared->progress_text = g_strdup (text);

  for (GList *link = shared->followers.head; link != NULL; link = link->next)
    tp_run_set_progress (link->data, fraction, text);
}

/* Lists the futures of the followers. With @takes_jobs, the caller also gets the job of each. */
static GPtrArray *
list_followers (TpRun *shared, gboolean takes_jobs)
{
  GPtrArray *futures = tp_future_array_new ();

  tp_group_lock (shared->group_state);
  for (GList *link = shared->followers.head; link != NULL; link = link->next)
    g_ptr_array_add (futures, tp_future_ref (((TpRun *) link->data)->future));
  if (takes_jobs)
    tp_run_list_empty (&shared->followers);
  tp_group_unlock (shared->group_state);

  return futures;
}

/* For a shared run that was aborted. A cancellation, such as by a timeout, ends the followers
 * now, which wakes their waiters. A failure reaches them in tp_shared_run_send_home(). */
void
tp_shared_run_note_abort (TpRun *shared)
{
  g_autoptr (GPtrArray) followers = NULL;

  if (!tp_future_is_cancelled (shared->future))
    return;

  followers = list_followers (shared, FALSE);
  for (guint i = 0; i < followers->len; i++)
    tp_future_abort (followers->pdata[i], TP_TASK_STATE_CANCELLED,
                     g_error_copy (tp_future_peek_error (shared->future)), TRUE);
}

/* For a shutdown that has taken the job out of the queue. Adds to @tasks a reference to the task of
 * each follower that was not cancelled. */
void
tp_shared_run_collect_tasks (TpRun *shared, GPtrArray *tasks)
{
  g_autoptr (GPtrArray) followers = NULL;

  /* This keeps the followers from releasing their tasks. The lock cannot, since g_object_ref() may
   * take that of an interpreter. */
  tp_group_lock (shared->group_state);
  shared->is_handed_back = TRUE;
  tp_group_unlock (shared->group_state);

  followers = list_followers (shared, FALSE);
  for (guint i = 0; i < followers->len; i++)
    if (!tp_future_is_done (followers->pdata[i]))
      g_ptr_array_add (tasks, g_object_ref (tp_future_peek_task (followers->pdata[i])));
}

/* Takes the job of a shared run that has finished, and gives its outcome to each follower. */
void
tp_shared_run_send_home (TpRun *shared)
{
  g_autoptr (TpFuture) job = shared->future;
  g_autoptr (GPtrArray) followers = list_followers (shared, TRUE);

  tp_group_deactivate (shared);
  shared->extra.task = NULL; /* it was borrowed from the first follower */
  for (guint i = 0; i < followers->len; i++)
    {
      TpFuture *future = followers->pdata[i];
      TpRun *run = tp_future_get_run (future);

      if (run->is_first_follower && tp_future_has (shared->future, TP_FUTURE_REFUSED))
        tp_future_mark (future, TP_FUTURE_REFUSED);
      if (run->extra.times != NULL && shared->extra.times != NULL)
        *run->extra.times = *shared->extra.times;
      if (!tp_future_is_done (future))
        tp_future_return_outcome (future, job);

      tp_future_finish (future);
      tp_future_send_home (future);
    }
}
