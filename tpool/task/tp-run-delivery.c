/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the user hears of a run: its task's state and progress, `finished`, its callback, and its
 * release. */

#include "tpool/task/tp-group-state-private.h"

/* While it is live */

/* For a thread that does not have the job. Under this lock, a run that has not finished still has
 * its task and its group. */
void
tp_run_lock (TpRun *run)
{
  if (run->group_state != NULL)
    tp_group_lock (run->group_state);
  else
    {
      tp_callouts_postpone ();
      g_mutex_lock (&run->extra.watches.lock);
    }
}

void
tp_run_unlock (TpRun *run)
{
  if (run->group_state != NULL)
    tp_group_unlock (run->group_state);
  else
    {
      g_mutex_unlock (&run->extra.watches.lock);
      tp_callouts_run ();
    }
}

/* For the party that has the job. */
void
tp_run_note_start (TpRun *run)
{
  if (!run->is_shared)
    {
      atomic_store (&run->has_started, TRUE);
      tp_task_note_state (run->extra.task, run->pool);
      return;
    }

  tp_run_lock (run);
  atomic_store (&run->has_started, TRUE);
  for (GList *link = run->followers.head; link != NULL; link = link->next)
    if (tp_future_start (((TpRun *) link->data)->future))
      tp_run_note_start (link->data);
  tp_run_unlock (run);
}

/* Needs the lock. */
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

  /* For those who join later. */
  run->progress = fraction;
  g_free (run->progress_text);
  run->progress_text = g_strdup (text);

  for (GList *link = run->followers.head; link != NULL; link = link->next)
    tp_run_set_progress (link->data, fraction, text);
}

void
tp_run_note_progress (TpRun *run, double fraction, const char *text)
{
  tp_run_lock (run);
  tp_run_set_progress (run, fraction, text);
  tp_run_unlock (run);
}

/* For the party that has the job. Adds a reference to each task that still wants the run. */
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

  /* A reference can take an interpreter's lock, so those are taken after unlocking. The flag keeps
   * the followers, and their tasks, from leaving meanwhile. */
  tp_run_lock (run);
  run->is_handed_back = TRUE;
  for (GList *link = run->followers.head; link != NULL; link = link->next)
    if (!tp_future_is_done (((TpRun *) link->data)->future))
      g_ptr_array_add (tasks, ((TpRun *) link->data)->extra.task);
  tp_run_unlock (run);

  for (guint i = first; i < tasks->len; i++)
    g_object_ref (tasks->pdata[i]);
}

/* On a context. Each step asks anew what to tell, since any handler may cancel the task or close
 * its group. */

static gboolean
is_silenced (TpRun *run)
{
  return run->group_state != NULL && atomic_load (&run->group_state->is_closed);
}

/* The run's future or, if that was revoked after it had ended, a cancelled one in its place. */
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

/* Whether the future's own message goes to the context on which the task emits its signals. */
static gboolean
goes_to_task_home (TpRun *run)
{
  TpMailbox *mailbox = tp_future_get_mailbox (run->future);

  return mailbox != NULL && mailbox->delivery == run->home.delivery;
}

/* The future's callback. Usually this one message tells everything, and is followed by the
 * release. */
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

  /* If this is inside tp_run_deliver(), the slot is not to be kept while user code runs. */
  if (!run->is_being_delivered)
    tp_run_stop (run);

  for (guint i = 0; i < G_N_ELEMENTS (run->followed); i++)
    if (run->followed[i].handler != 0)
      {
        tp_fork_defer ();
        g_clear_signal_handler (&run->followed[i].handler, run->followed[i].cancellable);
        tp_fork_allow ();
      }

  if (run->group_state != NULL)
    {
      tp_group_leave (run);
      g_clear_object (&run->group);
    }
  g_clear_object (&run->source_object);
}

/* A Notice is a message that emits `finished` or calls the callback, in place of the future's own
 * message. It is needed when those two belong to different contexts, as neither is to wait for the
 * other; and for return-on-cancel, which tells of a run before its future has finished. */

typedef struct
{
  TpMessage message;
  TpRun *run;
  void (*tell) (TpRun *run);
  GMainContext *context;
} Notice;

/* Releases the run once its job and all its notices are done. @served is the context that the
 * caller is delivering to, or NULL. */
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
    notice->tell (notice->run);
  release_if_last (notice->run, orphaned ? NULL : notice->context);
}

static void
post_notice (TpRun *run, TpMailbox *mailbox, void (*tell) (TpRun *run))
{
  Notice *notice = g_new (Notice, 1);

  *notice = (Notice){ .run = run, tell, mailbox->context };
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

/* Cancelled work may take long to return, and the task's state is not to wait for that. */
void
tp_run_note_abort (TpRun *run)
{
  if (!atomic_load (&run->has_started))
    return;

  tp_run_lock (run);
  if (!tp_future_has (run->future, TP_FUTURE_FINISHED))
    {
      tp_task_note_state (run->extra.task, run->pool);
      run->was_told_early = run->returns_on_cancel;
      if (run->was_told_early)
        post_notices (run, goes_to_task_home (run) || tp_task_has_listener (run->extra.task));
    }
  tp_run_unlock (run);
}

static void
log_failure (gpointer future)
{
  tp_future_log_if_unread (future);
  tp_future_unref (future);
}

/* Takes the job of a run that has finished. */
void
tp_run_deliver (TpRun *run)
{
  TpFuture *future = run->future;
  TpTask *task = run->extra.task;
  gboolean is_apart;

  if (tp_future_has (future, TP_FUTURE_REFUSED))
    {
      if (run->is_latest)
        tp_task_note_state (task, run->pool);
      tp_future_send_home (future, TP_PRIORITY_NORMAL);
      return;
    }

  /* The future of a series is kept so that it can be cancelled, and nobody looks at it again. */
  if (run->period > 0 && tp_future_get_state (future) == TP_TASK_STATE_FAILED &&
      !run->was_awaited && !tp_task_has_listener (task))
    tp_pool_call_out (run->pool, log_failure, tp_future_ref (future));

  is_apart = !run->was_told_early && !goes_to_task_home (run) && tp_task_has_listener (task);
  if (is_apart)
    post_notices (run, TRUE);
  else if (!goes_to_task_home (run))
    tp_home_nudge (&run->home);

  if (is_apart || run->was_told_early)
    release_if_last (run, NULL);
  else
    tp_future_send_home (future, tp_run_get_priority (run));
}
