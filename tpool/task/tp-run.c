/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Submitting a run, and getting it through its delay and its group to a worker. Start reading at
 * tp_run_submit(), at the end. The whole path is in tp-run-private.h. */

#include "tpool/task/tp-group-state-private.h"

#include "tpool/bindings/tp-gjs-private.h"
#include "tpool/future/tp-wait-graph-private.h"

/* The unfinished threadless runs of all pools. While there is none, no wait needs a context. */
static atomic_uint n_needing_context;

static TpRun *
get_run (TpFuture *future)
{
  return (TpRun *) tp_future_peek_extra (future);
}

/* Timers */

static gboolean
has_timer (TpRun *run)
{
  return run->timer.future != NULL;
}

/* Arms the run's timer if its future is still in @state. If the timer thread cannot start, the
 * run fails. */
static void
arm (TpRun *run, TpTaskState state, gint64 due, TpTimerFunc func)
{
  GError *error = NULL;

  if (!tp_timer_arm (&run->timer, run->pool, state, due, func, &error))
    tp_future_stop (run->future, TP_TASK_STATE_FAILED, error, TRUE);
}

/* Makes a run ready, or lines it up for a slot, once its delay is over or its predecessor has
 * ended. Any thread may call this. It does nothing if the job has left the queue. */
void
tp_run_become_due (TpRun *run)
{
  if (run->group_state != NULL)
    {
      tp_group_lock (run->group_state);
      tp_group_request_slot (run);
      tp_group_unlock (run->group_state);
    }
  else if (tp_pool_move (run->pool, run->future, TP_LANE_READY))
    tp_pool_after_move (run->pool);
}

static void
delay_is_over (TpTimer *timer)
{
  tp_run_become_due (TP_CONTAINER_OF (timer, TpRun, timer));
}

static void
time_is_up (TpTimer *timer)
{
  TpGuard guard;

  /* The interrupted work may return at once. The guard keeps the pool from terminating before
   * tp_future_stop() has posted its notifications. */
  tp_guard_begin (&guard, TP_CONTAINER_OF (timer, TpRun, timer)->pool);
  tp_future_stop (timer->future, TP_TASK_STATE_CANCELLED,
                  g_error_new_literal (G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "The task timed out"),
                  TRUE);
  tp_guard_end (&guard);
}

/* Stops the clock of TpTask:timeout. A built-in task also calls this, and then
 * tp_run_restart_timeout(), around a set-up that is not to count. */
void
tp_run_suspend_timeout (TpFuture *future)
{
  TpRun *run = tp_future_get_run (future);

  if (run != NULL && run->timeout >= 0)
    tp_timer_disarm (&run->timer, run->pool);
}

void
tp_run_restart_timeout (TpFuture *future)
{
  TpRun *run = tp_future_get_run (future);

  if (run != NULL && run->timeout >= 0)
    arm (run, TP_TASK_STATE_RUNNING, tp_deadline_after (run->timeout), time_is_up);
}

/* Only for whoever has the job, before it goes into a delayed lane. */
static void
set_due (TpRun *run, gint64 due)
{
  run->due = due;
  if (run->extra.times != NULL)
    run->extra.times->queued_at = due;
}

/* Running */

/* The future's `work`: calls TpTaskClass.run, unless the run was cancelled at the last moment. */
static void
run_work (TpFuture *future, gpointer data)
{
  TpRun *run = data;
  TpTask *task = run->extra.task;
  TpTaskClass *klass = TP_TASK_GET_CLASS (task);
  TpWorker *worker =
      run->works_elsewhere && !run->extra.is_threadless ? tp_worker_get_current () : NULL;
  guint fork_stamp = tp_relaxed_load (&tp_fork_generation);

  if (run->period > 0 && tp_pool_get_state (run->pool) != TP_RUN_STATE_RUNNING)
    tp_future_cancel (future, FALSE);

  /* A GCancellable calls its handlers one by one, and may not have reached this run's yet. */
  if (tp_future_is_stale (future))
    tp_future_revoke (future);

  /* The earlier run with this key must be cancelled before this one starts, and a worker can get
   * here before admit() has done that. */
  if (tp_run_has_group_key (run))
    tp_group_claim_key (run);

  tp_run_note_start (run);
  tp_run_restart_timeout (future);

  if (worker != NULL)
    tp_relaxed_store (&worker->works_elsewhere, TRUE);
  if (!tp_future_is_done (future) && tp_gjs_allows_method (task, G_CALLBACK (klass->run)))
    klass->run (task, future);
  else if (run->extra.is_threadless)
    tp_future_mark_returned (future);
  if (worker != NULL)
    tp_relaxed_store (&worker->works_elsewhere, FALSE);

  if (!run->extra.is_threadless && !tp_fork_happened_since (fork_stamp))
    tp_run_suspend_timeout (future);
}

/* TpFutureClass.repeat: takes the job of a periodic run whose work has just succeeded, and
 * queues it for its next time. */
static void
run_repeat (TpFuture *future)
{
  g_autoptr (TpFuture) kept = tp_future_ref (future);
  TpRun *run = get_run (kept);
  gint64 due =
      tp_deadline_from (run->is_fixed_rate ? run->due : g_get_monotonic_time (), run->period);
  TpJob job = tp_future_to_job (future);

  atomic_store (&run->has_started, FALSE);
  atomic_store (&run->was_called, FALSE);
  tp_run_suspend_timeout (future);
  tp_task_note_state (run->extra.task, run->pool);
  set_due (run, due);

  if (run->group_state != NULL)
    {
      tp_group_lock (run->group_state);
      tp_group_give_up_slot (run);
      tp_group_unlock (run->group_state);
    }

  /* Only a shutdown can refuse this, and a shutdown cancels periodic runs. */
  if (tp_pool_admit (run->pool, &job, TP_LANE (TP_LANE_DELAYED, tp_run_get_priority (run)), NULL,
                     NULL) != TP_ADMISSION_ACCEPTED)
    {
      tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
      return;
    }

  arm (run, TP_TASK_STATE_PENDING, due, delay_is_over);
  tp_future_withdraw (future);
}

/* Gives a pending run another priority, or puts it first in its own. Returns whether it was
 * waiting. */
gboolean
tp_run_reorder (TpRun *run, TpPriority priority, gboolean to_front)
{
  gboolean is_waiting;

  if (tp_future_has (run->future, TP_FUTURE_FINISHED))
    return FALSE;

  atomic_store (&run->priority, priority);
  if (run->group_state == NULL)
    return tp_pool_reorder (run->pool, run->future, priority, to_front);

  tp_group_lock (run->group_state);
  is_waiting = tp_group_reorder (run, to_front);
  tp_group_unlock (run->group_state);

  return is_waiting;
}

/* What a run is waiting for */

gboolean
tp_any_run_needs_context (void)
{
  return atomic_load (&n_needing_context) > 0;
}

/* Gives the home whose main loop must run for @future to finish, or NULL.
 *
 * Only a context task needs one. It does so until it has a result, unless it is cancelled before
 * its function has been called. With @trusts_timeout, a timeout that is still to come counts as
 * that cancellation. The wait-for graph passes this for a task that only occupies a place or a
 * slot that the wait needs. */
const TpHome *
tp_future_get_needed_home (TpFuture *future, gboolean trusts_timeout)
{
  TpRun *run = tp_future_get_run (future);
  guint word = tp_future_get_word (future);

  if (run == NULL || !run->extra.is_threadless ||
      (word & (TP_FUTURE_RESULT_MASK | TP_FUTURE_RETURNED | TP_FUTURE_FINISHED)))
    return NULL;

  if (!atomic_load (&run->was_called) &&
      (tp_future_word_has_ended (word) || (word & TP_FUTURE_INTERRUPTED) ||
       (trusts_timeout && run->timeout >= 0)))
    return NULL;

  return &run->home;
}

/* A run waits for its predecessor, else for its shared run, else for a run that has a slot. */
static void
run_get_needs (TpFuture *future, TpNeeds *needs)
{
  TpRun *run = get_run (future);
  guint n_before = needs->futures->len;

  g_mutex_lock (&run->extra.watches.lock);
  if (run->predecessor != NULL && !tp_future_is_done (run->predecessor))
    {
      g_ptr_array_add (needs->futures, tp_future_ref (run->predecessor));
      needs->until_finished = FALSE;
    }
  g_mutex_unlock (&run->extra.watches.lock);

  if (needs->futures->len > n_before)
    return;

  if (tp_run_is_follower (run))
    g_ptr_array_add (needs->futures, tp_future_ref (run->shared->future));
  else if (tp_run_awaits_slot (run))
    tp_run_list_slot_users (run, needs);
}

static gboolean
run_is_stale (TpFuture *future)
{
  TpRun *run = get_run (future);

  return g_cancellable_is_cancelled (run->cancellables[0].cancellable) ||
         g_cancellable_is_cancelled (run->cancellables[1].cancellable);
}

/* Ending */

static void
run_progress (TpFuture *future, double fraction, const char *text)
{
  tp_run_note_progress (get_run (future), fraction, text);
}

/* The future was cancelled, timed out or rejected. Its work may still be running. */
static void
run_aborted (TpFuture *future)
{
  TpRun *run = get_run (future);

  if (run->is_shared)
    {
      tp_group_abort_followers (run);
      return;
    }

  tp_run_note_abort (run);
  if (tp_run_has_group_key (run))
    tp_group_note_follower_abort (run);
}

static void
run_publish (TpFuture *future)
{
  TpRun *run = get_run (future);

  if (run->period > 0)
    {
      g_mutex_lock (&run->extra.watches.lock);
      run->was_awaited = run->extra.watches.watches.length > 0;
      g_mutex_unlock (&run->extra.watches.lock);
    }

  if (run->group_state != NULL)
    tp_group_publish (run);
  else
    tp_future_publish (future);

  if (run->extra.is_threadless)
    atomic_fetch_sub (&n_needing_context, 1);
}

/* Disarms the timer of a finished run and gives up its slot. Any thread may call this,
 * repeatedly. */
void
tp_run_deactivate (TpRun *run)
{
  if (has_timer (run))
    tp_timer_disarm (&run->timer, run->pool);
  if (run->group_state != NULL)
    tp_group_deactivate (run);
}

/* TpFutureClass.conclude: takes the job of a run that has finished. */
static void
run_conclude (TpFuture *future)
{
  g_autoptr (TpFuture) kept = tp_future_ref (future);
  g_autoptr (TpFuture) predecessor = NULL;
  TpRun *run = get_run (kept);

  if (run->is_continuation)
    {
      g_mutex_lock (&run->extra.watches.lock);
      predecessor = g_steal_pointer (&run->predecessor);
      g_mutex_unlock (&run->extra.watches.lock);
    }

  /* The completion is posted before the slot goes to the next run, so that those of a serial
   * group arrive in the order in which the tasks ran. */
  if (!run->is_shared)
    tp_run_deliver (run);
  tp_run_deactivate (run);

  if (run->is_shared)
    {
      /* A shared run has no reference to its task. The first follower releases that. */
      tp_group_conclude_followers (run);
      tp_future_unref (future);
    }
}

void
tp_run_finalize (TpFutureExtra *extra)
{
  TpRun *run = (TpRun *) extra;

  if (run->group_state != NULL)
    {
      tp_group_forget (run);
      tp_group_state_unref (run->group_state);
      if (run->shared != NULL)
        tp_future_unref (run->shared->future);
      g_free (run->key);
      g_free (run->progress_text);
    }

  for (guint i = 0; i < G_N_ELEMENTS (run->cancellables); i++)
    if (run->cancellables[i].cancellable != NULL)
      tp_call_out (g_object_unref, run->cancellables[i].cancellable);
  if (extra->is_threadless)
    tp_call_out ((GDestroyNotify) g_main_context_unref, tp_home_get_context (&run->home));
  tp_pool_unref (run->pool);
}

#define RUN_METHODS                                                                                \
  .progress = run_progress, .get_needs = run_get_needs, .is_stale = run_is_stale,                  \
  .aborted = run_aborted, .publish = run_publish, .conclude = run_conclude,                        \
  .finalize = tp_run_finalize

static const TpFutureClass run_class = { RUN_METHODS };
static const TpFutureClass series_class = { RUN_METHODS, .repeat = run_repeat };

/* Submitting */

/* Its future has two references: one for the caller, and the one that goes with the job. */
static TpRun *
run_new (TpExecutor *executor, TpTask *task, const TpSchedule *schedule, gboolean has_callback)
{
  TpTaskPrivate *priv = tp_task_get_private (task);
  TpTaskOptions *options = &priv->options;
  TpTaskGroup *group = options->group;
  TpFuture *future =
      tp_executor_new_future (executor, group != NULL ? &group->notifier.home : NULL, run_work,
                              has_callback ? tp_run_done : NULL, NULL, tp_run_release);
  TpRun *run = tp_future_new_extra (future, schedule->period > 0 ? &series_class : &run_class,
                                    group != NULL ? sizeof (TpRun) : offsetof (TpRun, group));

  /* A task without a callback needs no trip to the main context, so `done` was hidden from
   * tp_executor_new_future(), which chooses the mailbox. If the task makes the trip anyway, to
   * release its data, tp_run_done() emits its signals on the way. */
  future->done = tp_run_done;
  future->data = run;

  run->extra.task = task;
  run->extra.name = g_strdup (options->name);
  run->extra.is_threadless = options->is_threadless;
  run->future = future;
  run->pool = tp_pool_ref (tp_executor_get_pool (executor));
  run->home = priv->notifier.home;
  run->timeout = options->timeout;
  run->period = schedule->period;
  run->admit_by = schedule->admit_by != 0 ? schedule->admit_by : TP_NEVER;
  run->is_fixed_rate = schedule->is_fixed_rate;
  run->has_key = options->key != NULL;
  run->works_elsewhere = options->works_elsewhere;
  run->returns_on_cancel = options->return_on_cancel;
  atomic_init (&run->priority, tp_relaxed_load (&options->priority));
  atomic_init (&run->n_unreleased, 1);

  if (schedule->delay > 0 || schedule->period > 0 || options->timeout >= 0)
    run->timer.future = future;
  if (tp_executor_wants_times (executor))
    tp_future_record_times (future);

  run->is_continuation = schedule->predecessor != NULL;
  if (run->is_continuation)
    run->predecessor = tp_future_ref (schedule->predecessor);

  if (options->is_threadless)
    {
      g_main_context_ref (tp_home_get_context (&run->home));
      atomic_fetch_add (&n_needing_context, 1);
    }

  if (group != NULL)
    {
      run->group_state = tp_group_state_ref (group->state);
      run->key = g_strdup (options->key);
      run->link.data = run->slot_link.data = run;
    }

  return run;
}

/* For TP_LANE_READY, this has also taken a slot in the run's group. */
static TpLaneKind
choose_lane_kind (TpRun *run, const TpSchedule *schedule)
{
  gboolean has_slot = TRUE;

  if (schedule->delay > 0 || schedule->period > 0)
    return TP_LANE_DELAYED;
  if (run->is_continuation)
    return TP_LANE_HELD;

  if (run->group_state != NULL)
    {
      tp_group_lock (run->group_state);
      has_slot = tp_group_try_take_slot (run);
      tp_group_unlock (run->group_state);
    }

  return has_slot ? TP_LANE_READY : TP_LANE_HELD;
}

/* Hands the job to the pool. The submitter keeps its own reference to the future. Returns FALSE
 * if the run was refused. */
static gboolean
admit (TpRun *run, TpExecutor *executor, const TpSchedule *schedule, GError **error)
{
  gboolean claims_key = tp_run_has_group_key (run);
  TpWhenFull when_full = { .overfills = TRUE };
  TpPriority priority = tp_run_get_priority (run);
  TpFuture *future = run->future;
  TpLaneKind kind;
  gint64 due = 0;

  if (tp_future_is_done (future) || tp_deadline_has_passed (run->admit_by))
    {
      tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
      return TRUE;
    }

  if (run->extra.name != NULL || run->extra.is_threadless)
    tp_pool_track (future);

  kind = choose_lane_kind (run, schedule);
  if (kind == TP_LANE_DELAYED)
    set_due (run, due = tp_deadline_after (schedule->delay));

  /* A run that replaces a queued one makes its own room, so a full queue does not reject it. */
  if (!tp_executor_admit_future (
          executor, future, TP_LANE (kind, priority),
          schedule->overfills || (claims_key && tp_group_would_free_room (run)) ? &when_full : NULL,
          error))
    return FALSE;

  if (claims_key)
    tp_group_claim_key (run);

  if (kind == TP_LANE_DELAYED)
    arm (run, TP_TASK_STATE_PENDING, due, delay_is_over);
  else if (kind == TP_LANE_HELD && !run->is_continuation)
    tp_run_become_due (run); /* only a job that is queued can line up for a slot */

  /* Other threads can reach the future through its task, its group or a cancellable before it is
   * queued. Catch up with a cancellation, a new priority or a wait that came too early. */
  tp_future_withdraw (future);
  if (tp_run_get_priority (run) != priority)
    tp_run_reorder (run, tp_run_get_priority (run), FALSE);
  if (tp_relaxed_load (&run->extra.last_search) != 0)
    tp_watch_list_fire (&tp_wait_graph_watches, TP_GRAPH_EVENT_CHANGE);

  return TRUE;
}

/* Whether @run is to share the work of others with its key, instead of replacing them. */
static gboolean
should_join (TpRun *run)
{
  /* A run that is about to be rejected must not share accepted work. */
  return tp_run_has_group_key (run) && run->period == 0 &&
         tp_relaxed_load (&run->group_state->key_policy) == TP_KEY_POLICY_JOIN &&
         tp_pool_get_state (run->pool) == TP_RUN_STATE_RUNNING;
}

/* Makes @run a follower of the shared run that has its key, or else of a new one. Returns FALSE
 * if the run was refused. */
static gboolean
join (TpRun *run, TpExecutor *executor, const TpSchedule *schedule, GError **error)
{
  g_autoptr (TpFuture) shared_future = NULL;
  TpRun *shared;

  if (tp_group_join (run, NULL))
    return TRUE;

  shared = run_new (executor, run->extra.task, schedule, FALSE);
  shared->is_shared = TRUE;
  shared_future = shared->future;

  if (tp_group_join (run, shared) && run->shared == shared)
    return admit (shared, executor, schedule, error);

  /* Another thread has made a shared run meanwhile, or @run has been cancelled. */
  tp_future_drop (shared_future, TP_TASK_STATE_CANCELLED, NULL);

  return run->shared != NULL || admit (run, executor, schedule, error);
}

/* Has @cancellable, which may be NULL, revoke the run. */
static void
connect_cancellable (TpRun *run, guint index, GCancellable *cancellable)
{
  if (cancellable == NULL)
    return;

  run->cancellables[index].cancellable = g_object_ref (cancellable);
  run->cancellables[index].handler = tp_future_revoke_on_cancel (run->future, cancellable);
}

/* Every submission of a TpTask comes through here. Returns a reference to the future, or NULL if
 * the task is refused, and then the callback of @call is not called. Each of @schedule,
 * @cancellable and @call may be NULL. */
TpFuture *
tp_run_submit (TpExecutor *executor,
               TpTask *task,
               const TpSchedule *schedule,
               GCancellable *cancellable,
               const TpAsyncCall *call,
               GError **error)
{
  TpTaskOptions *options = &tp_task_get_private (task)->options;
  TpSchedule from_options = { options->delay };
  gboolean has_callback = call != NULL && call->callback != NULL;
  TpRun *run = run_new (executor, task, schedule != NULL ? schedule : &from_options, has_callback);
  g_autoptr (TpFuture) future = run->future;
  GError *refusal = NULL;
  gboolean is_accepted;

  if (schedule == NULL)
    schedule = &from_options;
  if (!schedule->takes_task)
    g_object_ref (task);
  if (run->group_state != NULL)
    run->group = g_object_ref (options->group);
  if (has_callback)
    {
      run->source_object = g_object_ref (call->source_object);
      run->callback = call->callback;
      run->user_data = call->user_data;
    }

  connect_cancellable (run, 0, options->cancellable);
  connect_cancellable (run, 1, cancellable);
  run->is_latest = tp_task_begin_run (task, future, run->pool, &refusal);

  if (!run->is_latest || (run->group_state != NULL && !tp_group_enter (run, &refusal)))
    {
      tp_future_refuse (future, refusal);
      g_propagate_error (error, refusal);
      return NULL;
    }

  /* A context task cannot run while its context's thread is blocked. tp_home_is_here() records
   * which thread that is, and blocked threads are woken to check whether they now deadlock. */
  if (run->extra.is_threadless)
    {
      tp_home_is_here (&run->home);
      tp_watch_list_fire (&tp_wait_graph_watches, TP_GRAPH_EVENT_CONTEXT);
    }

  is_accepted = should_join (run) ? join (run, executor, schedule, error)
                                  : admit (run, executor, schedule, error);

  return is_accepted ? g_steal_pointer (&future) : NULL;
}
