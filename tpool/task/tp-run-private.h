/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Runs and groups.
 *
 * A *run* is one submission of a TpTask, from the call that submits it to the release of the task.
 * It starts with a TpFutureExtra, and so extends that submission's future. Read tp-future-private.h
 * first, for *ended*, *finished* and *has the job*.
 *
 * The path of a run that has a group and a key:
 *
 *   submit    tp_run_submit()          makes the run and its future, on the submitting thread
 *             tp_group_enter()         counts it in its group, or refuses it
 *             tp_pool_admit()          queues it: in a ready lane if it got a slot, else a held one
 *             tp_group_claim_key()     cancels the earlier run with the same key
 *   wait      tp_run_request_start()   lines it up for a slot
 *             fill_slots()             moves it to a ready lane when another run gives up its slot
 *   run       run_work()               calls TpTaskClass.run, on a worker
 *   finish    tp_group_set_finished()  sets the outcome and the group's counts, in one step
 *             tp_run_send_home()       posts the outcome to the main context
 *             tp_group_deactivate()    gives the slot to the next run
 *   deliver   deliver_to_submitter()   emits `finished` and calls the callback, on that context
 *             release()                leaves the group, which emits `drained` after its last run
 *
 *   cancel    tp_future_revoke()       ends the future. If it was queued, the cancelling thread
 *                                      takes it out and goes on at "finish". If it is running, its
 *                                      worker does when the work returns. If it had finished,
 *                                      "deliver" reports it as cancelled.
 *
 * Under TP_KEY_POLICY_JOIN, runs with one key take a different path; see tp-group-join.c. */

#pragma once

#include <stdbool.h>

#include "tpool/executor/tp-executor-private.h"
#include "tpool/task/tp-task-private.h"

typedef struct _TpRun TpRun;

/* The events of a group's watches. */
enum
{
  TP_GROUP_EVENT_CHANGE = 1 << 0, /* a run is over, a slot is given up, or a setting has changed */
  TP_GROUP_EVENT_IDLE = 1 << 1,   /* `n_active` has become 0 */
  TP_GROUP_EVENT_OFFER = 1 << 2,  /* a run has offered its slot; see tp_run_offer_slot() */
};

/* The state of a TpTaskGroup, under one lock. Each run has a reference to the state, which can
 * therefore outlive the GObject.
 *
 * A run is counted in three ways. It is *pending* until its future has finished, *active* until its
 * outcome has been posted, and a *member* until it is released. These decide `busy`, the end of
 * tp_task_group_wait(), and `drained`. The last two end on different threads, in either order.
 *
 * The group's lock is taken after that of the wait-for graph, and before those of futures, tasks
 * and pools. A run's job moves between its pool's lanes under the group's lock, so a run that
 * lacks a slot is never in a ready lane. */
typedef struct
{
  atomic_int ref_count;
  atomic_uint fork_stamp;
  TpWeak *weak_group;
  TpWatchList watches;
  GMutex lock;

  /* Read anywhere. All but the first two are written under the lock. */
  _Atomic (GObject *) owner; /* TpTaskGroup:owner, without a reference; or NULL */
  atomic_int key_policy;
  atomic_uint limit; /* on the slots, or 0 for none */
  atomic_uint n_expected;

  atomic_bool is_paused;
  atomic_bool is_closed;

  /* The rest is guarded by the lock.
   *
   * A run stays in `finished` until its future is freed, or tp_group_cancel() finds it
   * released. A map or a wait can deliver the future long after the release, and
   * tp_group_cancel() has to reach it until then. */
  GQueue pending;
  GQueue finished;
  guint n_active;
  guint n_members;
  gboolean owes_drained; /* a run has finished since `drained` was last emitted */
  GHashTable *keys;      /* from a key to the run that the next with that key replaces or joins */

  /* Progress. A *round* lasts until the group is idle with as many runs as were expected. */
  guint64 n_accepted;     /* in this round */
  double partial;         /* the progress of the pending runs, summed */
  double highest;         /* the most that tp_group_get_progress() has returned in this round */
  gboolean was_cancelled; /* in this round, which then ends short of `n_expected` */

  /* Slots. A run needs one to be ready or running. */
  GQueue with_slot;                /* exceeds the limit while slots are lent */
  guint n_offered;                 /* those of `with_slot` that have `offers_slot` set */
  GQueue waiting[TP_N_PRIORITIES]; /* from the highest priority down */

  /* Collected under the lock, for tp_group_unlock() to act on. */
  GSList *changed_pools; /* those that need tp_pool_after_move(), with a reference to each */
  guint events;
} TpGroupState;

struct _TpTaskGroup
{
  GObject parent_instance;

  TpNotifier notifier; /* silenced when the group is closed */
  TpExecutor *executor;
  TpGroupState *state;
};

/* What a way of submitting adds to the task's own options. All zeroes is "once, now". */
typedef struct
{
  GTimeSpan delay;
  GTimeSpan period;
  gboolean is_fixed_rate;
  TpFuture *predecessor; /* hold the run back until this has ended; or NULL */
  gboolean overfills;    /* queue it even if the queue is full, and apply no policy */
  gboolean takes_task;   /* the run takes over the submitter's reference to the task */
  gint64 admit_by;       /* the deadline for a blocked submission, or 0 for none */
} TpSchedule;

/* A run's place in one of several lists. */
typedef struct
{
  GList link;   /* its data is the run */
  GQueue *list; /* or NULL */
} TpRunLink;

struct _TpRun
{
  TpFutureExtra extra;

  /* Constant once it is submitted. */
  TpFuture *future;
  TpPool *pool;
  TpHome home; /* borrowed from the task; a threadless run keeps its context alive */
  char *key;   /* or NULL */
  GTimeSpan timeout;
  GTimeSpan period; /* or 0, to run once */
  gint64 admit_by;  /* or TP_NEVER */
  bool is_fixed_rate;
  bool is_continuation; /* it was submitted with a predecessor */
  bool is_shared;       /* see tp-group-join.c */
  bool works_elsewhere; /* see TpTaskOptions */
  bool returns_on_cancel;
  struct
  {
    GCancellable *cancellable;
    gulong handler;
  } cancellables[2]; /* the task's own, and the one given with the submission */

  atomic_int priority;
  atomic_bool has_started; /* unlike TP_TASK_STATE_RUNNING, this survives an abort */
  atomic_bool was_called;  /* a threadless run's function has been called on its context */
  TpTimer timer;           /* for the delay while it is pending, and the timeout while it runs */
  gint64 due;              /* when its delay ends; only whoever has the job uses it */
  TpFuture *predecessor;   /* until the run has finished; guarded by the future's lock */

  /* Delivery. */
  TpExecutor *source_object; /* these three are tp_executor_run_async()'s, or NULL */
  GAsyncReadyCallback callback;
  gpointer user_data;
  TpMessage to_submitter;
  TpMessage to_task;
  atomic_int n_uses; /* what puts off the release: the job, and each posted message */
  bool was_posted;   /* early, by return-on-cancel; see lock_run() for its lock */
  bool was_awaited;  /* a periodic run had a waiter or a watch when it finished */

  /* A run with no group has NULL here, and the fields after this one are not allocated. */
  TpGroupState *group_state;
  TpTaskGroup *group; /* a reference, until the release */

  /* The rest is guarded by the group's lock. */
  TpRunLink stage; /* in the group's `pending` or `finished` */
  TpRunLink slot;  /* in its `with_slot` or `waiting` */
  double progress;
  bool is_member;      /* from tp_group_enter() to tp_group_leave() */
  bool is_active;      /* from tp_group_enter() to tp_group_deactivate() */
  bool offers_slot;    /* it has a slot, and its thread is blocked in a wait */
  bool must_claim_key; /* tp_group_claim_key() has yet to act for it */

  /* For a follower; see tp-group-join.c. */
  bool is_first_follower;
  TpRun *shared;       /* with a reference to its future */
  TpRunLink following; /* in its `followers` */

  /* For a shared run. */
  GQueue followers;
  guint n_interested;  /* followers that have not been cancelled */
  bool is_handed_back; /* a shutdown is returning its followers' tasks, so none may join or leave */
  char *progress_text;
};

extern GParamSpec **const tp_task_group_count_properties; /* `progress`, `n-pending` and `busy` */
extern guint tp_task_group_drained_signal;

/* tp-run-submit.c */
TpFuture *tp_run_submit (TpExecutor *executor,
                         TpTask *task,
                         const TpSchedule *schedule,
                         GCancellable *cancellable,
                         const TpAsyncCall *call,
                         GError **error);

/* tp-run.c */
TpRun *
tp_run_new (TpExecutor *executor, TpTask *task, const TpSchedule *schedule, gboolean has_callback);
void tp_run_finalize (TpFutureExtra *extra);
void tp_run_set_due (TpRun *run, gint64 due);
void tp_run_arm_delay (TpRun *run, gint64 due);
void tp_run_request_start (TpRun *run);
gboolean tp_run_reorder (TpRun *run, TpPriority priority, gboolean to_front);
void tp_run_suspend_timeout (TpFuture *future);
void tp_run_restart_timeout (TpFuture *future);
gboolean tp_any_run_needs_context (void);
const TpHome *tp_run_get_needed_home (TpRun *run, gboolean trusts_timeout);

/* tp-run-delivery.c */
void tp_run_note_start (TpRun *run);
void tp_run_set_progress (TpRun *run, double fraction, const char *text);
void tp_run_note_progress (TpFuture *future, double fraction, const char *text);
void tp_run_note_abort (TpRun *run);
void tp_run_send_home (TpFuture *future);

/* tp-group-state.c */
TpGroupState *tp_group_state_new (TpWeak *group);
TpGroupState *tp_group_state_ref (TpGroupState *state);
void tp_group_state_unref (TpGroupState *state);
void tp_group_lock (TpGroupState *state);
void tp_group_unlock (TpGroupState *state);
void tp_run_link_move (TpRunLink *link, GQueue *list);
void tp_run_list_empty (GQueue *list);
double tp_group_get_progress (TpGroupState *state);
void tp_group_begin_round_if_due (TpGroupState *state);
void tp_group_set_run_progress (TpRun *run, double fraction);
gboolean tp_group_enter (TpRun *run, GError **error);
gboolean tp_group_would_free_room (TpRun *run);
void tp_group_claim_key (TpRun *run);
void tp_group_set_finished (TpRun *run);
void tp_group_deactivate (TpRun *run);
void tp_group_leave (TpRun *run, TpContextState *current_context);
void tp_group_forget (TpRun *run);

/* tp-group-slots.c. These need the group's lock. */
void tp_group_request_slot (TpRun *run);
void tp_group_give_up_slot (TpRun *run);
gboolean tp_group_reorder (TpRun *run, gboolean to_front);
void tp_group_apply_slot_settings (TpGroupState *state);

/* tp-group-slots.c. These take the lock. All but tp_run_list_slot_users() also take NULL, or a run
 * with no group. */
gboolean tp_run_try_take_slot (TpRun *run);
void tp_run_give_up_slot (TpRun *run);
void tp_run_offer_slot (TpRun *run);
gboolean tp_run_take_back_slot (TpRun *run, TpWaiter *waiter);
gboolean tp_run_awaits_slot (TpRun *run);
gboolean tp_run_borrow_slot (TpRun *run);
void tp_run_list_slot_users (TpRun *run, TpNeeds *needs);
gboolean tp_run_needs_callers_slot (TpRun *run);

/* tp-group-join.c */
gboolean tp_group_join (TpRun *run, TpRun *new_shared);
gboolean tp_run_is_follower (TpRun *run);
void tp_follower_note_abort (TpRun *run);
void tp_shared_run_note_start (TpRun *shared);
void tp_shared_run_set_progress (TpRun *shared, double fraction, const char *text);
void tp_shared_run_note_abort (TpRun *shared);
void tp_shared_run_collect_tasks (TpRun *shared, GPtrArray *tasks);
void tp_shared_run_send_home (TpRun *shared);

/* tp-group-control.c and tp-group-owner.c */
void tp_group_cancel (TpGroupState *state, gboolean closes);
void tp_group_set_owner (TpGroupState *state, GObject *owner);

/* Gives NULL unless @future, which may be NULL, is that of a run. */
static inline TpRun *
tp_future_get_run (TpFuture *future)
{
  TpFutureExtra *extra = future != NULL ? tp_future_peek_extra (future) : NULL;

  return extra != NULL && extra->klass->finalize == tp_run_finalize ? (TpRun *) extra : NULL;
}

/* Whether the run's key can replace or join another's, which it does only in a group. */
static inline gboolean
tp_run_has_group_key (TpRun *run)
{
  return run->key != NULL && run->group_state != NULL;
}

static inline TpPriority
tp_run_get_priority (TpRun *run)
{
  return (TpPriority) atomic_load (&run->priority);
}

/* Gives a reference to the run's group, or NULL if it has none or that is gone. */
static inline TpTaskGroup *
tp_run_ref_group (TpRun *run)
{
  return run != NULL && run->group_state != NULL ? tp_weak_get (run->group_state->weak_group)
                                                 : NULL;
}
