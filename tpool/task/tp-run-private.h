/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A *run* is one submission of a TpTask, from the call that submits it to the release of the task.
 * It is the extra of that submission's future.
 *
 *   tp-run.c            submitting it, getting it through its delay and its group to a worker
 *   tp-run-delivery.c   its signals, its callback and its release
 *   tp-group-*.c        its part in a group: counts, slots and keys
 * A run with a key, in a group with a limit, goes through these steps:
 *
 *   tp_run_submit()       enters the group, where it counts as pending.
 *   admit()               takes a free slot and queues the job as ready, or queues it in a held
 *                         lane, which no worker serves. Then it cancels the run that had its key.
 *   fill_slots()          gives it the slot that another run gave up, and makes the job ready.
 *   run_work()            calls the task's function on a worker.
 *   run_publish()         makes the future finished and the run no longer pending, in one step.
 *   run_conclude()        posts the completion, and gives up the slot.
 *   tp_run_done()         emits `finished` and calls the callback, on the main context.
 *   tp_run_release()      leaves the group, which may then be drained.
 *
 * A later run with its key, its group, its cancellable and tp_task_cancel() all cancel it the same
 * way: they mark the future as revoked, and call tp_future_cancel(). A queued job is taken out by
 * that call, and goes on from run_publish() on the calling thread. Running work is only
 * interrupted, and keeps its slot until it returns. A run that has finished is delivered as
 * cancelled.
 *
 * Tasks that join under one key each have a run, and these are the *followers* of one more, the
 * *shared run*, which users never see. Only that one is queued. So any follower can be cancelled
 * alone. The first follower's task does the work, and so that one stays unfinished to the end.
 */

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
  TpFuture *predecessor; /* hold it back, until the caller calls tp_run_become_due() */
  gboolean overfills;    /* queue it even if the queue is full, and apply no policy */
  gboolean takes_task;   /* the run gets the caller's reference to the task */
  gint64 admit_by;       /* when to give up on getting it admitted */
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
  bool is_continuation; /* it was submitted with a predecessor */
  bool is_shared;       /* it is a shared run */
  bool works_elsewhere; /* as in TpTaskOptions */
  bool returns_on_cancel;
  bool is_latest; /* it has become the task's latest run, and was not refused as busy */
  struct
  {
    GCancellable *cancellable;
    gulong handler;
  } followed[2]; /* the task's cancellable and tp_executor_run_async()'s; unrelated to followers */

  atomic_int priority;
  atomic_bool has_started;
  atomic_bool is_engaged; /* a threadless run's function has been called on its context */
  TpTimer timer;          /* for the delay while it is pending, and the timeout while it runs */
  gint64 due;             /* of a series' present round; belongs to the party that has the job */
  TpFuture *predecessor;  /* until the run has finished; guarded by the future's lock */

  /* Delivery. */
  TpExecutor *source_object; /* these three are tp_executor_run_async()'s, or NULL */
  GAsyncReadyCallback callback;
  gpointer user_data;
  atomic_int n_unreleased; /* one for the job, and one for each Notice in the mailboxes */
  bool was_told_early;     /* by return-on-cancel; guarded as for tp_run_lock() */
  bool was_awaited;        /* a series had a waiter when it finished, so a failure needs no log */
  bool is_being_delivered; /* its release is part of a message, so signals may be emitted */

  TpGroupState *group_state; /* or NULL, and then the run is allocated only up to here */

  TpTaskGroup *group; /* a reference, until the release */
  char *key;          /* or NULL */

  /* The rest is guarded by the group's lock. `link` is in `list`, and `slot_link` in
   * `slot_list`. */
  GList link;
  GQueue *list; /* the group's `pending` or `finished`, or NULL */
  GList slot_link;
  GQueue *slot_list; /* the group's `holders` or one of `waiting`; the shared run's `followers` */
  double progress;
  bool is_member;  /* it has entered the group, and is not released yet */
  bool is_active;  /* it has entered the group, and its completion is not on its way yet */
  bool lends_slot; /* its thread is blocked in a wait */
  bool claims_key; /* it will replace the run that has its key, once it is accepted */
  bool is_first_follower;
  TpRun *shared; /* for a follower; it has a reference to that run's future */

  /* For a shared run. */
  GQueue followers;
  guint n_interested;  /* followers that have not been cancelled */
  bool is_handed_back; /* its followers' tasks were given to the user, as rejected or drained */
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
void tp_run_stop (TpRun *run);
gboolean tp_any_run_needs_context (void);
const TpHome *tp_future_get_needed_home (TpFuture *future, gboolean is_in_the_way);
void tp_run_finalize (TpFutureExtra *extra);

/* tp-run-delivery.c */
void tp_run_lock (TpRun *run);
void tp_run_unlock (TpRun *run);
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
void tp_run_list_slot_holders (TpRun *run, TpNeeds *needs);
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

static inline TpPriority
tp_run_get_priority (TpRun *run)
{
  return (TpPriority) atomic_load (&run->priority);
}
