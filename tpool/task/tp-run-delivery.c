/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Reporting on a run: its task's state and progress, `finished`, its callback, and its release. */

#include "tpool/task/tp-run-private.h"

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

/* Only for whoever has the job. */
void
tp_run_note_start (TpRun *run)
{
  if (run->is_shared)
    {
      tp_shared_run_note_start (run);
      return;
    }

  atomic_store (&run->has_started, TRUE);
  tp_task_note_state (run->extra.task, run->pool);
}

/* Needs lock_run(). */
void
tp_run_set_progress (TpRun *run, double fraction, const char *text)
{
  if (tp_future_is_done (run->future))
    return;

  if (run->is_shared)
    {
      tp_shared_run_set_progress (run, fraction, text);
      return;
    }

  tp_task_note_progress (run->extra.task, run->pool, fraction, text);
  if (run->group_state != NULL)
    tp_group_set_run_progress (run, fraction);
}

/* TpFutureClass.progress. */
void
tp_run_note_progress (TpFuture *future, double fraction, const char *text)
{
  TpRun *run = tp_future_get_run (future);

  lock_run (run);
  tp_run_set_progress (run, fraction, text);
  unlock_run (run);
}

/* The release. @current_context is the context on which the calling thread is delivering one of the
 * run's messages, or NULL. */

/* Runs user code, and frees the run unless its future has other references. */
static void
release (TpRun *run, TpContextState *current_context)
{
  /* If the context is gone, this is inside post_outcome(). A destroy notify must not keep the
   * slot. */
  if (run->group_state != NULL && current_context == NULL)
    tp_group_deactivate (run);

  for (guint i = 0; i < G_N_ELEMENTS (run->cancellables); i++)
    tp_clear_signal_handler (&run->cancellables[i].handler, run->cancellables[i].cancellable);

  if (run->group_state != NULL)
    {
      tp_group_leave (run, current_context);
      g_clear_object (&run->group);
    }

  g_clear_object (&run->source_object);
  tp_future_release (run->future);
}

static void
release_here (gpointer run)
{
  release (run, NULL);
}

static void
deliver_release (TpMessage *message, gboolean orphaned)
{
  TpFuture *future = TP_CONTAINER_OF (message, TpFuture, message);

  release (future->data, orphaned ? NULL : future->mailbox->home.context_state);
}

/* Ends one of `n_uses`. After the last, the run is released: on the context of its future's
 * mailbox if it has one, and otherwise on this thread. */
static void
end_use (TpRun *run, TpContextState *current_context)
{
  TpMailbox *mailbox = tp_future_get_mailbox (run->future);

  if (!tp_unref (&run->n_uses))
    return;

  if (current_context != NULL &&
      (mailbox == NULL || mailbox->home.context_state == current_context))
    release (run, current_context);
  else if (mailbox == NULL || tp_future_has (run->future, TP_FUTURE_REFUSED))
    tp_pool_call_out (run->pool, release_here, run);
  else
    tp_mailbox_post (mailbox, tp_run_get_priority (run), &run->future->message, deliver_release);
}

/* On a main context. Any handler may cancel the task or close its group, so ref_outcome() and
 * is_silenced() are asked again before each signal and callback. */

static gboolean
is_silenced (TpRun *run)
{
  return run->group_state != NULL && atomic_load (&run->group_state->is_closed);
}

/* Gives the future or, if that is stale, a new cancelled stand-in. From then on
 * tp_task_get_future() gives a stand-in too. */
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
  tp_future_unref (ref_outcome (run));
  tp_notifier_flush (&tp_task_get_private (task)->notifier, tp_task_properties[TP_TASK_PROP_STATE]);
  if (is_silenced (run))
    return;

  outcome = ref_outcome (run);
  g_signal_emit (task, tp_task_finished_signal, 0, outcome);
}

/* Whether the future is delivered on the context on which its task emits signals. */
static gboolean
goes_to_task_home (TpRun *run)
{
  TpMailbox *mailbox = tp_future_get_mailbox (run->future);

  return mailbox != NULL && mailbox->home.context_state == run->home.context_state;
}

static void
deliver_to_task (TpMessage *message, gboolean orphaned)
{
  TpRun *run = TP_CONTAINER_OF (message, TpRun, to_task);

  if (!orphaned)
    emit_finished (run);

  end_use (run, orphaned ? NULL : run->home.context_state);
}

static void
deliver_to_submitter (TpMessage *message, gboolean orphaned)
{
  TpRun *run = TP_CONTAINER_OF (message, TpRun, to_submitter);

  if (!orphaned && goes_to_task_home (run))
    emit_finished (run);

  if (!orphaned)
    {
      g_autoptr (TpFuture) outcome = ref_outcome (run);

      tp_async_call_now (&(TpAsyncCall){ run->source_object, tp_executor_run_async, run->callback,
                                         run->user_data },
                         outcome);
    }

  end_use (run, orphaned ? NULL : run->future->mailbox->home.context_state);
}

/* Posting */

/* Posts the outcome to the submitter's context, if the future has a mailbox. If the task has its
 * home on another and is listened to, that gets a message of its own, so that neither context
 * waits for the other. Returns whether there was any message.
 *
 * Each message counts in `n_uses`. If there is any, it takes over the caller's @n_given uses, 0 or
 * 1, and the run may then be gone. */
static gboolean
post_outcome (TpRun *run, int n_given)
{
  TpMailbox *submitters = tp_future_get_mailbox (run->future);
  TpPriority priority = tp_run_get_priority (run);
  g_autoptr (TpMailbox) tasks = NULL;
  int n_messages;

  if (!goes_to_task_home (run) && tp_task_has_listener (run->extra.task))
    tasks = tp_mailbox_obtain (run->home.context_state, run->pool);
  else if (!goes_to_task_home (run))
    tp_home_nudge (&run->home);

  n_messages = (tasks != NULL) + (submitters != NULL);
  if (n_messages > n_given)
    atomic_fetch_add (&run->n_uses, n_messages - n_given);

  if (tasks != NULL)
    tp_mailbox_post (tasks, priority, &run->to_task, deliver_to_task);
  if (submitters != NULL)
    tp_mailbox_post (submitters, priority, &run->to_submitter, deliver_to_submitter);

  return n_messages > 0;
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
 * task's state is notified now, and with return-on-cancel the outcome is posted too. */
void
tp_run_note_abort (TpRun *run)
{
  lock_run (run);
  if (!tp_future_has (run->future, TP_FUTURE_FINISHED) && waits_for_work (run))
    {
      tp_task_note_state (run->extra.task, run->pool);
      run->was_posted = run->returns_on_cancel;
      if (run->was_posted)
        post_outcome (run, 0);
    }
  unlock_run (run);
}

static void
log_failure (gpointer future)
{
  tp_future_log_if_unread (future);
  tp_future_unref (future);
}

/* A task that was refused for being busy still shows its earlier run. */
static void
note_refusal (TpRun *run)
{
  g_autoptr (TpFuture) latest = tp_task_get_future (run->extra.task);

  if (latest == run->future)
    tp_task_note_state (run->extra.task, run->pool);
}

/* Lets go of the timer and the predecessor. */
static void
stop_waiting (TpRun *run)
{
  g_autoptr (TpFuture) predecessor = NULL;

  if (run->timer.future != NULL)
    tp_timer_disarm (&run->timer, run->pool);

  if (run->is_continuation)
    {
      g_mutex_lock (&run->extra.watches.lock);
      predecessor = g_steal_pointer (&run->predecessor);
      g_mutex_unlock (&run->extra.watches.lock);
    }
}

/* TpFutureClass.send_home: takes the job of a run that has finished. Posts its outcome, and has it
 * released after that. */
void
tp_run_send_home (TpFuture *future)
{
  TpRun *run = tp_future_get_run (future);
  gboolean has_group = run->group_state != NULL;
  gboolean has_posted = FALSE;
  /* Another thread may release the run before it is deactivated below. This keeps its memory. */
  g_autoptr (TpFuture) kept = has_group ? tp_future_ref (future) : NULL;

  stop_waiting (run);

  if (run->is_shared)
    {
      tp_shared_run_send_home (run);
      return;
    }

  /* An unread failure is normally logged when the future is freed. But programs keep the future
   * of a periodic task only to cancel it, and would never learn that the task has stopped. */
  if (run->period > 0 && tp_future_get_state (future) == TP_TASK_STATE_FAILED &&
      !run->was_awaited && !tp_task_has_listener (run->extra.task))
    tp_pool_call_out (run->pool, log_failure, tp_future_ref (future));

  if (tp_future_has (future, TP_FUTURE_REFUSED))
    note_refusal (run);
  else if (!run->was_posted)
    has_posted = post_outcome (run, 1);

  /* The outcome is posted before the slot goes to the next run, so that those of a serial group
   * arrive in the order in which the tasks ran. */
  if (has_group)
    tp_group_deactivate (run);

  if (!has_posted)
    end_use (run, NULL);
}
