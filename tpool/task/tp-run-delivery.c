/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Reporting on a run: its task's state and progress, `finished`, its callback, and its release. */

#include "tpool/task/tp-group-state-private.h"

/* While it is live */

/* Takes the group's lock or, without a group, the future's. tp_future_finish() takes that lock
 * too before the run is released. So a thread that does not have the job can use the task and
 * the group of an unfinished run until unlock_run(). */
static void
lock_run (TpRun *run)
{
  if (run->group_state != NULL)
    tp_group_lock (run->group_state);
  else
    {
      tp_callouts_postpone ();
      g_mutex_lock (&run->extra.watches.lock);
    }
}

static void
unlock_run (TpRun *run)
{
  if (run->group_state != NULL)
    tp_group_unlock (run->group_state);
  else
    {
      g_mutex_unlock (&run->extra.watches.lock);
      tp_callouts_run ();
    }
}

/* Notifies the state of the task, or starts the followers of a shared run. Only for whoever has
 * the job. */
void
tp_run_note_start (TpRun *run)
{
  if (!run->is_shared)
    {
      atomic_store (&run->has_started, TRUE);
      tp_task_note_state (run->extra.task, run->pool);
      return;
    }

  lock_run (run);
  atomic_store (&run->has_started, TRUE);
  for (GList *link = run->followers.head; link != NULL; link = link->next)
    if (tp_future_start (((TpRun *) link->data)->future))
      tp_run_note_start (link->data);
  unlock_run (run);
}

/* Needs lock_run(). */
void
tp_run_set_progress (TpRun *run, double fraction, const char *text)
{
  if (tp_future_is_done (run->future))
    return;

  if (!run->is_shared)
    {
      tp_task_note_progress (run->extra.task, run->pool, fraction, text);
      if (run->group_state != NULL)
        tp_group_set_run_progress (run, fraction);
      return;
    }

  /* Kept for the followers that join later. */
  run->progress = fraction;
  g_free (run->progress_text);
  run->progress_text = g_strdup (text);

  for (GList *link = run->followers.head; link != NULL; link = link->next)
    tp_run_set_progress (link->data, fraction, text);
}

void
tp_run_note_progress (TpRun *run, double fraction, const char *text)
{
  lock_run (run);
  tp_run_set_progress (run, fraction, text);
  unlock_run (run);
}

/* For a shutdown that has taken the job out of the queue. Adds to @tasks a reference to the
 * run's task, or to those of its followers, unless they were cancelled. */
void
tp_run_collect_tasks (TpRun *run, GPtrArray *tasks)
{
  guint first = tasks->len;

  if (!run->is_shared)
    {
      if (!tp_future_is_done (run->future))
        g_ptr_array_add (tasks, g_object_ref (run->extra.task));
      return;
    }

  /* g_object_ref() can take an interpreter's lock, so it is called after unlocking.
   * `is_handed_back` keeps the followers from releasing their tasks meanwhile. */
  lock_run (run);
  run->is_handed_back = TRUE;
  for (GList *link = run->followers.head; link != NULL; link = link->next)
    if (!tp_future_is_done (((TpRun *) link->data)->future))
      g_ptr_array_add (tasks, ((TpRun *) link->data)->extra.task);
  unlock_run (run);

  for (guint i = first; i < tasks->len; i++)
    g_object_ref (tasks->pdata[i]);
}

/* On a main context. Any handler may cancel the task or close its group, so ref_outcome() and
 * is_silenced() are asked again before each signal and callback. */

static gboolean
is_silenced (TpRun *run)
{
  return run->group_state != NULL && atomic_load (&run->group_state->is_closed);
}

/* Gives the future, or a cancelled stand-in if it is stale. The task then shows the stand-in
 * too. */
static TpFuture *
ref_outcome (TpRun *run)
{
  TpFuture *outcome = tp_future_ref_for_delivery (run->future);

  if (outcome != run->future)
    tp_task_replace_future (run->extra.task, run->future, outcome);

  return outcome;
}

static void
emit_finished (TpRun *run)
{
  TpTask *task = run->extra.task;
  g_autoptr (TpFuture) outcome = NULL;

  if (is_silenced (run))
    return;

  /* Put the stand-in in place first, so that handlers of notify::state read CANCELLED. */
  if (tp_future_is_stale (run->future))
    tp_future_unref (ref_outcome (run));
  tp_notifier_flush (&tp_task_get_private (task)->notifier, tp_task_properties[TP_TASK_PROP_STATE]);
  if (is_silenced (run))
    return;

  outcome = ref_outcome (run);
  g_signal_emit (task, tp_task_finished_signal, 0, outcome);
}

static void
call_back (TpRun *run)
{
  g_autoptr (TpFuture) outcome = ref_outcome (run);

  tp_async_call_now (
      &(TpAsyncCall){ run->source_object, tp_executor_run_async, run->callback, run->user_data },
      outcome);
}

/* Whether the future is delivered on the context on which its task emits signals. */
static gboolean
goes_to_task_home (TpRun *run)
{
  TpMailbox *mailbox = tp_future_get_mailbox (run->future);

  return mailbox != NULL && mailbox->delivery == run->home.delivery;
}

/* The future's `done`, called by the future's own message. tp_run_release() follows at once. */
void
tp_run_done (TpFuture *future, gpointer data)
{
  TpRun *run = data;

  if (goes_to_task_home (run))
    emit_finished (run);
  call_back (run);
  run->is_being_delivered = TRUE;
}

/* The future's destroy notify. The task is released right after it. */
void
tp_run_release (gpointer data)
{
  TpRun *run = data;

  /* A run with no mailbox is released inside tp_run_deliver(), before run_conclude() has given
   * up the slot. Do that now, so that the slot is free while the user's destroy notify runs. */
  if (!run->is_being_delivered)
    tp_run_deactivate (run);

  for (guint i = 0; i < G_N_ELEMENTS (run->cancellables); i++)
    if (run->cancellables[i].handler != 0)
      {
        tp_fork_defer ();
        g_clear_signal_handler (&run->cancellables[i].handler, run->cancellables[i].cancellable);
        tp_fork_allow ();
      }

  if (run->group_state != NULL)
    {
      tp_group_leave (run);
      g_clear_object (&run->group);
    }
  g_clear_object (&run->source_object);
}

/* A Notice is a message that only emits `finished`, or only calls the callback. Notices take the
 * place of tp_run_done() in two cases: the task's home is not the callback's context, and
 * neither should wait for the other; or return-on-cancel delivers while the work still runs. */

typedef struct
{
  TpMessage message;
  TpRun *run;
  void (*func) (TpRun *run);
  GMainContext *context;
} Notice;

/* Drops one of `n_unreleased`, and releases the run after the last. @served is the context on
 * which this thread is delivering a Notice, or NULL. */
static void
release_if_last (TpRun *run, GMainContext *served)
{
  TpMailbox *mailbox = tp_future_get_mailbox (run->future);

  if (!tp_unref (&run->n_unreleased))
    return;

  run->future->done = NULL;
  run->is_being_delivered = served != NULL && (mailbox == NULL || mailbox->context == served);
  if (run->is_being_delivered)
    tp_future_release (run->future);
  else
    tp_future_send_home (run->future, tp_run_get_priority (run));
}

static void
deliver_notice (TpMessage *message, gboolean orphaned)
{
  g_autofree Notice *notice = (Notice *) message;

  if (!orphaned)
    notice->func (notice->run);
  release_if_last (notice->run, orphaned ? NULL : notice->context);
}

static void
post_notice (TpRun *run, TpMailbox *mailbox, void (*func) (TpRun *run))
{
  Notice *notice = g_new (Notice, 1);

  *notice = (Notice){ .run = run, func, mailbox->context };
  tp_ref (&run->n_unreleased);
  tp_mailbox_post (mailbox, tp_run_get_priority (run), &notice->message, deliver_notice);
}

static void
post_notices (TpRun *run, gboolean has_signals)
{
  if (has_signals)
    {
      g_autoptr (TpMailbox) mailbox = tp_mailbox_obtain_in (run->home.delivery, run->pool);

      post_notice (run, mailbox, emit_finished);
    }

  if (run->callback != NULL)
    post_notice (run, tp_future_get_mailbox (run->future), call_back);
}

/* Needs the lock. Whether an aborted run cannot finish before some work has returned. For a first
 * follower that work may still be queued. */
static gboolean
waits_for_work (TpRun *run)
{
  TpLaneKind kind;

  return atomic_load (&run->has_started) || (run->group_state != NULL && run->is_first_follower &&
                                             tp_pool_find (run->pool, run->shared->future, &kind));
}

/* For a run that is cancelled before it can finish. The work may take long to return, so the
 * task's state is notified now, and with return-on-cancel the completion is posted too. */
void
tp_run_note_abort (TpRun *run)
{
  lock_run (run);
  if (!tp_future_has (run->future, TP_FUTURE_FINISHED) && waits_for_work (run))
    {
      tp_task_note_state (run->extra.task, run->pool);
      run->was_delivered_early = run->returns_on_cancel;
      if (run->was_delivered_early)
        post_notices (run, goes_to_task_home (run) || tp_task_has_listener (run->extra.task));
    }
  unlock_run (run);
}

static void
log_failure (gpointer future)
{
  tp_future_log_if_unread (future);
  tp_future_unref (future);
}

/* Takes the job of a run that has finished. Posts its signals and its callback, and has it
 * released after them. */
void
tp_run_deliver (TpRun *run)
{
  TpFuture *future = run->future;
  TpTask *task = run->extra.task;
  gboolean needs_notices;

  if (tp_future_has (future, TP_FUTURE_REFUSED))
    {
      if (run->is_latest)
        tp_task_note_state (task, run->pool);
      tp_future_send_home (future, TP_PRIORITY_NORMAL);
      return;
    }

  /* An unread failure is normally logged when the future is freed. But programs keep the future
   * of a periodic task only to cancel it, and would never learn that the task has stopped. */
  if (run->period > 0 && tp_future_get_state (future) == TP_TASK_STATE_FAILED &&
      !run->was_awaited && !tp_task_has_listener (task))
    tp_pool_call_out (run->pool, log_failure, tp_future_ref (future));

  needs_notices =
      !run->was_delivered_early && !goes_to_task_home (run) && tp_task_has_listener (task);
  if (needs_notices)
    post_notices (run, TRUE);
  else if (!goes_to_task_home (run))
    tp_home_nudge (&run->home);

  if (needs_notices || run->was_delivered_early)
    release_if_last (run, NULL);
  else
    tp_future_send_home (future, tp_run_get_priority (run));
}
