/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/task/tp-submission-private.h"

typedef struct
{
  GCancellable *cancellable;
  gulong handler;
} Cancellation;

typedef struct
{
  TpFutureExtra extra;
  TpLaunch launch;  /* unless it shares a run, in which case that has one of its own */
  TpMember *member; /* if the task has a group */
  TpWatch ended;
  GMainContext *task_context;
  Cancellation cancellations[2];

  /* The run is one user, and so is each thread that is about to touch the task or the group without
   * holding the run. The last one starts the delivery, after which what follows is released. */
  atomic_int n_users;
  TpTaskGroup *group; /* once it has entered */
  TpAsyncCall call;
  gboolean is_being_delivered; /* so that the group may emit signals */
  gboolean has_begun;          /* as the task's latest run */
} Submission;

static Submission *
get_submission (TpFuture *future)
{
  return (Submission *) tp_future_peek_extra (future);
}

/* Delivery. The task's signals come on its context, and the callback on the submitter's. If those
 * are two, neither waits for the other, and the run is released after both. */

static gboolean
is_silenced (Submission *self)
{
  return self->group != NULL && tp_task_group_is_closed (self->group);
}

/* Each step asks anew what to tell, since any handler may cancel the task or close its group. */
static TpFuture *
ref_outcome (Submission *self)
{
  TpFuture *outcome = tp_future_ref_for_delivery (self->launch.future);

  if (outcome != self->launch.future)
    tp_task_replace_future (self->extra.task, self->launch.future, outcome);

  return outcome;
}

static void
announce_end (Submission *self)
{
  TpTask *task = self->extra.task;
  g_autoptr (TpFuture) outcome = NULL;

  if (is_silenced (self) || !tp_task_has_listener (task))
    return;

  outcome = ref_outcome (self);
  tp_owner_flush (&tp_task_get_private (task)->owner, tp_task_properties[TP_TASK_PROP_STATE]);
  if (is_silenced (self))
    return;

  tp_future_unref (outcome);
  outcome = ref_outcome (self);
  g_signal_emit (task, tp_task_finished_signal, 0, outcome);
}

static gboolean
goes_to_task_context (Submission *self)
{
  TpMailbox *mailbox = tp_future_get_mailbox (self->launch.future);

  return mailbox != NULL && mailbox->context == self->task_context;
}

static void
call_back (Submission *self)
{
  g_autoptr (TpFuture) outcome = ref_outcome (self);

  tp_async_call_now (&self->call, outcome);
}

static void
submission_done (TpFuture *future, gpointer data)
{
  Submission *self = data;

  if (goes_to_task_context (self))
    announce_end (self);
  call_back (self);
  self->is_being_delivered = TRUE;
}

static void
submission_release (gpointer data)
{
  Submission *self = data;

  /* If this is inside submission_conclude(), no user code is to run on the group's slot. */
  tp_launch_stop (&self->launch);

  for (guint i = 0; i < G_N_ELEMENTS (self->cancellations); i++)
    g_clear_signal_handler (&self->cancellations[i].handler, self->cancellations[i].cancellable);

  if (self->group != NULL)
    tp_task_group_leave (self->group, self->member, self->launch.pool, self->is_being_delivered);

  g_clear_object (&self->group);
  g_clear_object (&self->call.source_object);
}

typedef struct
{
  Submission *submission;
  TpMessage signals;
  TpMessage call;
  atomic_int n_messages;
} Apart;

/* Returns whether the other message has arrived already. */
static gboolean
arrive (Apart *apart, gboolean orphaned)
{
  if (!tp_unref (&apart->n_messages))
    return FALSE;

  apart->submission->is_being_delivered = !orphaned;
  g_free (apart);

  return TRUE;
}

static void
deliver_signals (TpMessage *message, gboolean orphaned)
{
  Apart *apart = TP_CONTAINER_OF (message, Apart, signals);
  Submission *self = apart->submission;

  if (!orphaned)
    announce_end (self);
  if (arrive (apart, orphaned))
    tp_future_send_home (self->launch.future);
}

static void
deliver_call (TpMessage *message, gboolean orphaned)
{
  Apart *apart = TP_CONTAINER_OF (message, Apart, call);
  Submission *self = apart->submission;

  if (!orphaned)
    call_back (self);
  if (arrive (apart, orphaned))
    tp_future_release (self->launch.future);
}

static void
deliver_apart (Submission *self)
{
  gboolean has_callback = self->call.callback != NULL;
  Apart *apart = g_new (Apart, 1);

  *apart = (Apart){ self, .n_messages = 1 + has_callback };
  self->launch.future->done = NULL;

  tp_delivery_post (self->task_context, self->launch.pool, &apart->signals, deliver_signals);
  if (has_callback)
    tp_mailbox_post (tp_future_get_mailbox (self->launch.future), &apart->call, deliver_call);
}

static void
deliver (Submission *self)
{
  TpFuture *future = self->launch.future;

  if (self->group != NULL)
    tp_task_group_note_end (self->group, self->member, self->launch.pool);

  if (tp_future_has (future, TP_FUTURE_REFUSED))
    {
      if (self->has_begun)
        tp_task_note_state (self->extra.task, self->launch.pool);
      tp_future_release (future);
    }
  else if (!goes_to_task_context (self) && tp_task_has_listener (self->extra.task))
    deliver_apart (self);
  else
    tp_future_send_home (future);
}

static void
stop_using (Submission *self)
{
  if (tp_unref (&self->n_users))
    deliver (self);
}

/* The run */

static void
note_state (Submission *self)
{
  if (!tp_try_ref (&self->n_users))
    return;

  tp_task_note_state (self->extra.task, self->launch.pool);
  stop_using (self);
}

/* For one of the users. */
static void
note_start (Submission *self)
{
  if (self->group != NULL)
    tp_task_group_note_start (self->group, self->member);
  tp_task_note_state (self->extra.task, self->launch.pool);
}

static void
follower_started (TpFollower *follower)
{
  Submission *self = get_submission (follower->future);

  if (!tp_try_ref (&self->n_users))
    return;

  note_start (self);
  stop_using (self);
}

static void
submission_work (TpFuture *future, gpointer data)
{
  Submission *self = data;

  note_start (self);
  tp_launch_run (&self->launch);
}

/* Work that is cancelled may take long to return, and the task's state is not to wait for that. */
static void
submission_ended (TpWatch *watch)
{
  Submission *self = TP_CONTAINER_OF (watch, Submission, ended);
  g_autoptr (TpFuture) future = self->launch.future;

  if (!tp_future_has (future, TP_FUTURE_FINISHED))
    note_state (self);
}

static void
submission_progress (TpFuture *future, double fraction, const char *text)
{
  Submission *self = get_submission (future);

  if (!tp_try_ref (&self->n_users))
    return;

  if (!tp_future_is_done (future))
    {
      tp_task_note_progress (self->extra.task, self->launch.pool, fraction, text);
      if (self->group != NULL)
        tp_task_group_note_progress (self->group, self->member, self->launch.pool, fraction);
    }

  stop_using (self);
}

static gboolean
submission_needs_caller (TpFuture *future, TpSearch *search)
{
  TpFuture *shared = atomic_load (&get_submission (future)->extra.delegate);

  return shared != NULL ? tp_future_needs_caller (shared, search)
                        : tp_launch_needs_caller (&get_submission (future)->launch, search);
}

static gboolean
submission_is_stale (TpFuture *future)
{
  Submission *self = get_submission (future);

  for (guint i = 0; i < G_N_ELEMENTS (self->cancellations); i++)
    if (g_cancellable_is_cancelled (self->cancellations[i].cancellable))
      return TRUE;

  return self->member != NULL && tp_ledger_entry_is_stale (&self->member->entry);
}

static void
submission_collect_tasks (TpFuture *future, GPtrArray *tasks)
{
  Submission *self = get_submission (future);

  if (tp_future_is_done (future) || !tp_try_ref (&self->n_users))
    return;

  g_ptr_array_add (tasks, g_object_ref (self->extra.task));
  stop_using (self);
}

static void
submission_repeat (TpFuture *future)
{
  Submission *self = get_submission (future);

  tp_task_note_state (self->extra.task, self->launch.pool);
  tp_launch_repeat (&self->launch);
}

static void
submission_conclude (TpFuture *future)
{
  g_autoptr (TpFuture) kept = tp_future_ref (future);
  Submission *self = get_submission (kept);

  /* In this order, the completions of a serial group arrive as its tasks have run. */
  stop_using (self);
  tp_launch_stop (&self->launch);
}

static void
submission_finalize (TpFutureExtra *extra)
{
  Submission *self = (Submission *) extra;

  if (self->member != NULL)
    tp_ledger_entry_clear (&self->member->entry);
  g_free (self->member);
  tp_launch_clear (&self->launch);
  for (guint i = 0; i < G_N_ELEMENTS (self->cancellations); i++)
    g_clear_object (&self->cancellations[i].cancellable);
}

static const TpFutureClass submission_class = {
  .progress = submission_progress,
  .needs_caller = submission_needs_caller,
  .is_stale = submission_is_stale,
  .collect_tasks = submission_collect_tasks,
  .repeat = submission_repeat,
  .conclude = submission_conclude,
  .finalize = submission_finalize,
};

/* Submitting */

static Submission *
submission_new (TpExecutor *executor,
                TpTask *task,
                const TpSchedule *schedule,
                const TpAsyncCall *call)
{
  TpTaskPrivate *priv = tp_task_get_private (task);
  TpTaskGroup *group = priv->options.group;
  gboolean has_callback = call != NULL && call->callback != NULL;
  TpFuture *future =
      tp_executor_new_future (executor, 0, submission_work, has_callback ? submission_done : NULL,
                              NULL, submission_release);
  Submission *self = tp_future_new_extra (future, &submission_class, sizeof *self);

  /* Only a callback makes it go home. But if it goes there in any case, the signals come along. */
  future->done = submission_done;
  future->data = self;

  atomic_init (&self->n_users, 1);
  tp_launch_init (&self->launch, future, executor, task, schedule,
                  group != NULL ? group->limiter : NULL);

  self->task_context = priv->owner.home.context;

  if (group != NULL)
    {
      self->member = g_new0 (TpMember, 1);
      self->member->task = task;
      self->member->entry.follower.future = future;
      self->member->entry.follower.started = follower_started;
      self->member->entry.key = g_strdup (priv->options.key);
    }

  if (has_callback)
    {
      self->call = *call;
      g_object_ref (call->source_object);
    }

  return self;
}

static void
follow (Submission *self, guint index, GCancellable *cancellable)
{
  if (cancellable == NULL)
    return;

  self->cancellations[index].cancellable = g_object_ref (cancellable);
  self->cancellations[index].handler = tp_future_follow (self->launch.future, cancellable);
}

static gboolean
enter_group (Submission *self, TpExecutor *executor, TpTaskGroup *group, GError **error)
{
  TpLaunch *launch = &self->launch;
  TpJoin *join = NULL;
  gboolean entered;

  /* It is about to be rejected, and must neither cancel accepted work nor share it. */
  if (tp_executor_is_shutdown (executor))
    g_clear_pointer (&self->member->entry.key, g_free);

  if (self->member->entry.key != NULL && launch->rules->schedule.period == 0 &&
      tp_task_group_get_key_policy (group) == TP_KEY_POLICY_JOIN)
    {
      /* The times are those of the shared run. */
      join = tp_join_new (executor, self->extra.task, &launch->rules->schedule, group->limiter);
      g_clear_pointer (&self->extra.times, g_free);
    }

  /* A follower can be concluded from the moment that it has joined. */
  self->group = g_object_ref (group);
  entered = tp_task_group_enter (group, self->member, join, launch->pool, error);
  if (!entered)
    g_clear_object (&self->group);

  if (join != NULL && self->member->entry.follower.join != join)
    tp_join_discard (join);

  return entered;
}

TpFuture *
tp_submit (TpExecutor *executor,
           TpTask *task,
           const TpSchedule *schedule,
           GCancellable *cancellable,
           const TpAsyncCall *call,
           GError **error)
{
  TpTaskOptions *options = &tp_task_get_private (task)->options;
  g_autoptr (TpTaskGroup) group = options->group != NULL ? g_object_ref (options->group) : NULL;
  g_autoptr (TpFuture) future = NULL;
  GError *refusal = NULL;
  Submission *self;
  gboolean accepted;

  if (!tp_pool_check_process (tp_executor_get_pool (executor), error))
    return NULL;

  self = submission_new (executor, task,
                         schedule != NULL ? schedule : &(TpSchedule){ options->delay }, call);
  future = self->launch.future;

  self->has_begun = tp_task_begin_run (task, future, self->launch.pool, &refusal);
  if (self->has_begun)
    {
      tp_future_watch (tp_future_ref (future),
                       tp_watch_init (&self->ended, TP_FUTURE_EVENT_ENDED, submission_ended));
      follow (self, 0, options->cancellable);
      follow (self, 1, cancellable);
    }

  if (!self->has_begun || (group != NULL && !enter_group (self, executor, group, &refusal)))
    {
      tp_future_refuse (future, refusal);
      g_propagate_error (error, refusal);
      return NULL;
    }

  if (self->member != NULL && self->member->entry.follower.join != NULL)
    accepted = tp_follower_start (&self->member->entry.follower, executor, error);
  else
    accepted = tp_launch_start (&self->launch, executor, error);

  return accepted ? g_steal_pointer (&future) : NULL;
}
