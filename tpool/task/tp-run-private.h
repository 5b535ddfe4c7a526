/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A *run* is one submission of a TpTask, from the call that submits it to the release of the
 * task. It starts with a TpFutureExtra, and so extends that submission's future. Read
 * tp-future-private.h first, for *ended*, *finished* and *has the job*.
 *
 * The path of a run that has a group and a key:
 *
 *   submit    tp_run_submit()       makes the run and its future, on the submitting thread
 *             tp_group_enter()      counts it in its group, or refuses it
 *             tp_pool_admit()       queues it: in a ready lane if it got a slot, else in a held one
 *             tp_group_claim_key()  cancels the earlier run with the same key
 *   wait      fill_slots()          moves it to a ready lane when another run gives up its slot
 *   run       run_work()            calls TpTaskClass.run, on a worker
 *   finish    tp_group_publish()    sets the outcome and the group's counts, in one step
 *             tp_run_deliver()      posts the future to its main context, if it has one
 *             tp_run_deactivate()   gives the slot to the next run
 *   deliver   tp_run_done()         emits `finished` and calls the callback, on that context
 *             tp_run_release()      leaves the group, which emits `drained` after its last run
 *   cancel    tp_future_revoke()    ends the future. If it was queued, the cancelling thread takes
 *                                   it out and goes on at "finish". If it is running, its worker
 *                                   does when the work returns. If it had finished, "deliver"
 *                                   reports it as cancelled.
 *
 * Under TP_KEY_POLICY_JOIN, the runs with one key are not queued. They are the *followers* of
 * one more run, the *shared run*, which users never see and which is queued for them all. So any
 * follower can be cancelled alone. The shared run calls the task of its first follower, which
 * therefore cannot finish before the shared run does. */

#pragma once

#include <stdbool.h>

#include "tpool/context/tp-async-private.h"
#include "tpool/executor/tp-executor-private.h"
#include "tpool/task/tp-task-private.h"

typedef struct _TpRun TpRun;
typedef struct _TpGroupState TpGroupState;

/* What a way of submitting adds to the task's own options. All zeroes is "once, now". */
typedef struct
{
  GTimeSpan delay;
  GTimeSpan period;
  gboolean is_fixed_rate;
  TpFuture *predecessor; /* hold the run back until tp_run_become_due(); or NULL */
  gboolean overfills;    /* queue it even if the queue is full, and apply no policy */
  gboolean takes_task;   /* the run takes over the submitter's reference to the task */
  gint64 admit_by;       /* the deadline for a blocked submission, or 0 for none */
} TpSchedule;

struct _TpRun
{
  TpFutureExtra extra;

  /* Constant once it is submitted. */
  TpFuture *future;
  TpPool *pool;
  TpHome home; /* borrowed from the task; a threadless run keeps its context alive */
  GTimeSpan timeout;
  GTimeSpan period; /* or 0, to run once */
  gint64 admit_by;  /* or TP_NEVER */
  bool is_fixed_rate;
  bool has_key;
  bool is_continuation; /* made by tp_future_chain_with(), and held back at first */
  bool is_shared;
  bool works_elsewhere; /* see TpTaskOptions */
  bool returns_on_cancel;
  bool is_latest; /* tp_task_begin_run() has accepted it */
  struct
  {
    GCancellable *cancellable;
    gulong handler;
  } cancellables[2]; /* the task's own, and the one given with the submission */

  atomic_int priority;
  atomic_bool has_started;
  atomic_bool was_called; /* a threadless run's function has been called on its context */
  TpTimer timer;          /* for the delay while it is pending, and the timeout while it runs */
  gint64 due;             /* when its delay ends; only whoever has the job uses it */
  TpFuture *predecessor;  /* until the run has finished; guarded by the future's lock */

  /* Delivery. */
  TpExecutor *source_object; /* these three are tp_executor_run_async()'s, or NULL */
  GAsyncReadyCallback callback;
  gpointer user_data;
  atomic_int n_unreleased;  /* one for the job, and one for each Notice that is posted */
  bool was_delivered_early; /* by return-on-cancel; see lock_run() for its lock */
  bool was_awaited;         /* a periodic run had a waiter or a watch when it finished */
  bool is_being_delivered;  /* it is released by a message on a context, where signals may come */

  /* A run with no group has NULL here, and the fields after this one are not allocated. */
  TpGroupState *group_state;

  TpTaskGroup *group; /* a reference, until the release */
  char *key;          /* or NULL */

  /* The rest is guarded by the group's lock. `link` is in `list`, and `slot_link` in
   * `slot_list`. */
  GList link;
  GQueue *list; /* the group's `pending` or `finished`, or NULL */
  GList slot_link;
  GQueue *slot_list; /* the group's `with_slot` or `waiting`, a shared run's `followers`, or NULL */
  double progress;
  bool is_member;  /* from tp_group_enter() to tp_group_leave() */
  bool is_active;  /* from tp_group_enter() to tp_group_deactivate() */
  bool lends_slot; /* it has a slot, and its thread is blocked in a wait */
  bool claims_key; /* tp_group_claim_key() has yet to act for it */
  bool is_first_follower;
  TpRun *shared; /* for a follower; it has a reference to that run's future */

  /* For a shared run. */
  GQueue followers;
  guint n_interested;  /* followers that have not been cancelled */
  bool is_handed_back; /* a shutdown is returning its followers' tasks, so none may join or leave */
  char *progress_text;
};

/* tp-run.c */
TpFuture *tp_run_submit (TpExecutor *executor,
                         TpTask *task,
                         const TpSchedule *schedule,
                         GCancellable *cancellable,
                         const TpAsyncCall *call,
                         GError **error);
void tp_run_become_due (TpRun *run);
gboolean tp_run_reorder (TpRun *run, TpPriority priority, gboolean to_front);
void tp_run_suspend_timeout (TpFuture *future);
void tp_run_restart_timeout (TpFuture *future);
void tp_run_deactivate (TpRun *run);
gboolean tp_any_run_needs_context (void);
const TpHome *tp_future_get_needed_home (TpFuture *future, gboolean trusts_timeout);
void tp_run_finalize (TpFutureExtra *extra);

/* tp-run-delivery.c */
void tp_run_note_start (TpRun *run);
void tp_run_set_progress (TpRun *run, double fraction, const char *text);
void tp_run_note_progress (TpRun *run, double fraction, const char *text);
void tp_run_note_abort (TpRun *run);
void tp_run_collect_tasks (TpRun *run, GPtrArray *tasks);
void tp_run_deliver (TpRun *run);
void tp_run_done (TpFuture *future, gpointer data);
void tp_run_release (gpointer data);

/* tp-group-slots.c, for the wait-for graph. Each of these takes NULL, or a run with no group. */
void tp_run_offer_slot (TpRun *run);
gboolean tp_run_take_back_slot (TpRun *run, TpWaiter *waiter);
gboolean tp_run_awaits_slot (TpRun *run);
gboolean tp_run_borrow_slot (TpRun *run);
void tp_run_list_slot_users (TpRun *run, TpNeeds *needs);
gboolean tp_run_needs_callers_slot (TpRun *run);
void tp_run_resume_group (TpRun *run);

/* tp-group-keys.c */
gboolean tp_run_is_follower (TpRun *run);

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
  return run->has_key && run->group_state != NULL;
}

static inline TpPriority
tp_run_get_priority (TpRun *run)
{
  return (TpPriority) atomic_load (&run->priority);
}
