/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The pool itself: what Java's ThreadPoolExecutor is, less its policies and without GObject.
 *
 * Locking. The work queue's lock is the pool's one lock. It is never held while user code runs,
 * nor while another lock is taken. So a change is made under the lock, and tp_core_unlock() then
 * does what follows from it: it fires watches, tries to terminate and lets go of the owner.
 */

#pragma once

#include "tpool/base/tp-clock-private.h"
#include "tpool/base/tp-executor-error.h"
#include "tpool/base/tp-fork-private.h"
#include "tpool/base/tp-waiter-private.h"
#include "tpool/core/tp-future-control.h"
#include "tpool/core/tp-worker.h"
#include "tpool/ctl/tp-ctl-private.h"
#include "tpool/future/tp-future-private.h"
#include "tpool/queue/tp-work-queue-private.h"

/* The events of tp_core_watch(). */
enum
{
  TP_CORE_EVENT_ROOM = 1 << 0, /* an admission that failed might now end otherwise */
  TP_CORE_EVENT_WORK = 1 << 1, /* a worker that is blocked in a wait might now help */
  TP_CORE_EVENT_TERMINATED = 1 << 2,
  TP_CORE_EVENT_SPAWNED = 1 << 3, /* the creation of a thread has succeeded or failed */

  /* A worker that takes a job makes room too, but says so only with these. */
  TP_CORE_EVENT_TAKEN = 1 << 4,
  TP_CORE_EVENT_TAKEN_MANY = 1 << 5, /* at every so many jobs; see `taken_many_mask` */

  TP_CORE_EVENTS_ANY_ROOM = TP_CORE_EVENT_ROOM | TP_CORE_EVENT_TAKEN,
  TP_CORE_EVENTS_CHANGE = TP_CORE_EVENT_ROOM | TP_CORE_EVENT_WORK,
};

/* How the core reaches the object that owns it. No hook is called under the lock. */
typedef struct
{
  /* These take the hooks' data. */
  gpointer (*ref_owner) (gpointer data); /* NULL if the owner is gone */
  void (*counters_changed) (gpointer data);
  void (*release_user_data) (gpointer data, GDestroyNotify destroy, gpointer user_data);
  GDestroyNotify free_data;

  /* These take the owner. */
  GDestroyNotify unref_owner;
  void (*before_execute) (gpointer owner, TpFuture *future);
  void (*after_execute) (gpointer owner, TpFuture *future, const GError *error);
  void (*tidy) (gpointer owner);
  void (*terminated) (gpointer owner);
} TpCoreHooks;

/* A user's callback, which may be replaced while a thread is inside it. */
typedef struct
{
  atomic_int ref_count;
  GCallback func;
  gpointer data;
  GDestroyNotify destroy;
} TpCallback;

typedef struct
{
  guint pool_size;
  guint largest_pool_size;
  guint n_spawned;
  guint active_count;
  gsize queue_length;
  guint64 task_count;
  guint64 completed_task_count;
} TpCoreCounters;

struct _TpCore
{
  /* Constant once the owner is constructed. */
  TpRoute route; /* for futures that need not go home */
  const TpCoreHooks *hooks;
  gpointer hook_data;
  char *name;
  int nice;
  gboolean has_execute_hooks;
  guint fork_stamp;

  /* Written under the lock, read anywhere. */
  TpCtl ctl;
  atomic_uint core_size;
  atomic_uint max_size;
  atomic_uint watched_events;
  atomic_uint taken_many_mask; /* for a job's place in its batch; up to half the capacity */
  _Atomic (gpointer) owner;    /* a reference, held while there is unfinished work */

  /* The owner's, for tp_core_note_change(). */
  atomic_bool counters_watched;
  atomic_bool counters_stale;

  /* It has terminated, and the owner has told nobody yet. Whoever clears this may tell. */
  atomic_bool is_end_untold;

  TpWorkQueue queue;

  /* Guarded by the lock. */
  TpGrowthPolicy growth_policy;
  guint n_spawning; /* counted workers whose thread may yet fail to be created */
  GTimeSpan keep_alive;
  gboolean allow_core_timeout;
  gboolean has_terminated; /* and has told its owner */
  GQueue workers;          /* these include retired ones that are still tearing down */
  GQueue watches;
  guint n_holds;
  guint n_blocked;         /* workers in an untimed wait */
  guint n_foreign_waiters; /* other pools' workers in an untimed wait for this one */
  guint n_spawned;
  guint largest_size;
  guint64 n_completed; /* by workers that have gone */
  TpCallback *thread_factory;
  TpCallback *worker_wrapper;
  TP_CACHE_GAP;

  atomic_int ref_count;

  GMutex tracked_lock;
  GQueue tracked;
};

/* Jobs that were taken out of the queue are unfinished until their taker has dealt with them. A
 * hold, which lives on its stack, keeps the pool from terminating meanwhile. */
typedef struct _TpHold TpHold;
struct _TpHold
{
  TpCore *core; /* NULL unless it is held */
  TpHold *outer;
};

typedef enum
{
  TP_ADMISSION_SATURATED = TP_REJECT_REASON_SATURATED,
  TP_ADMISSION_SHUT_DOWN = TP_REJECT_REASON_SHUT_DOWN,
  TP_ADMISSION_SPAWN_FAILED = TP_REJECT_REASON_SPAWN_FAILED,
  TP_ADMISSION_FORKED,
  TP_ADMISSION_ACCEPTED,
} TpAdmission;

typedef enum
{
  TP_SETTING_CORE_SIZE,
  TP_SETTING_MAX_SIZE,
  TP_SETTING_KEEP_ALIVE,
  TP_SETTING_CORE_TIMEOUT,
  TP_SETTING_CAPACITY,
  TP_SETTING_GROWTH_POLICY,
  TP_SETTING_PAUSED,
  TP_N_SETTINGS,
} TpSetting;

/* A run that keeps its worker waiting for a main context. */
typedef struct
{
  GList link;
  TpFuture *future;
} TpStall;

/* For tp_core_admit() to make room by taking another job out. */
typedef struct
{
  TpJob job;
  TpHold hold; /* held if there was an eviction */
} TpEviction;

static inline gboolean
tp_core_is_forked (TpCore *core)
{
  return tp_fork_happened_since (core->fork_stamp);
}

static inline TpRunState
tp_core_get_state (TpCore *core)
{
  return tp_ctl_state (tp_ctl_get (&core->ctl));
}

static inline guint
tp_core_count_workers (TpCore *core)
{
  return tp_ctl_count (tp_ctl_get (&core->ctl));
}

static inline void
tp_core_lock (TpCore *core)
{
  tp_work_queue_lock (&core->queue);
}

/* For when nothing was done that tp_core_unlock() would have to follow up. */
static inline void
tp_core_unlock_unchanged (TpCore *core)
{
  tp_work_queue_unlock (&core->queue);
}

/* tp-core.c */
TpCore *tp_core_new (const TpCoreHooks *hooks, gpointer hook_data);
TpCore *tp_core_ref (TpCore *core);
void tp_core_unref (TpCore *core);
void tp_core_lock_busy (TpCore *core);
void tp_core_unlock (TpCore *core, guint events);
void tp_core_hold (TpCore *core, TpHold *hold);
void tp_core_unhold (TpHold *hold);
void tp_core_take_hold (TpCore *core, TpHold *hold);
void tp_core_release_hold (TpHold *hold);
gboolean tp_core_caller_is_inside (TpCore *core);
void tp_core_get_counters (TpCore *core, TpCoreCounters *counters);
void tp_core_set_callback (
    TpCore *core, TpCallback **slot, GCallback func, gpointer data, GDestroyNotify destroy);
void tp_core_release_callback (TpCore *core, TpCallback *callback);
gboolean tp_core_check_process (TpCore *core, GError **error);

/* tp-core-settings.c */
gint64 tp_core_get_setting (TpCore *core, TpSetting setting);
guint tp_core_configure (TpCore *core, TpSetting setting, gint64 value);
gboolean tp_core_has_paused_work (TpCore *core);

/* tp-core-watch.c */
void tp_core_watch (TpCore *core, TpWatch *watch);
void tp_core_unwatch (TpCore *core, TpWatch *watch);
GList *tp_core_steal_watches (TpCore *core, guint events);
void tp_core_announce (TpCore *core, guint events);
TpFuture *tp_core_when (TpCore *core, guint events, TpPredicate predicate);
gboolean tp_core_wait_until (TpCore *core,
                             guint events,
                             TpPredicate predicate,
                             gpointer data,
                             gint64 deadline,
                             GCancellable *cancellable,
                             GError **error);

/* tp-core-admit.c */
TpAdmission tp_core_admit (
    TpCore *core, const TpJob *job, guint lane, TpEviction *eviction, GError **spawn_error);
TpAdmission tp_core_foresee (TpCore *core);
gboolean tp_core_has_free_worker (TpCore *core);
TpAdmission tp_core_unpark (TpCore *core, TpFuture *future, guint lane);
void tp_future_promote (TpFuture *future);

/* tp-core-staff.c */
gboolean tp_core_prestart (TpCore *core);
void tp_core_staff (TpCore *core);

/* tp-core-shutdown.c */
void tp_core_shutdown (TpCore *core);
GArray *tp_core_stop (TpCore *core, TpHold *hold);
void tp_core_interrupt (TpCore *core);
gboolean tp_core_try_terminate (TpCore *core);
void tp_core_tidy (TpCore *core);
void tp_core_tell_end_once_more (TpCore *core);
gboolean tp_core_has_terminated (gpointer data);

/* tp-core-track.c */
TpCore *tp_future_ref_core (TpFuture *future);
void tp_core_track (TpFuture *future);
GPtrArray *tp_core_list_tracked (TpCore *core);
gboolean tp_core_needs_caller (TpCore *core);
gboolean tp_any_future_needs_context (void);

/* tp-core-stall.c */
void tp_stall_begin (TpStall *stall, TpFuture *future);
void tp_stall_end (TpStall *stall);
TpWatch *tp_stall_watch (TpWaiter *waiter);
void tp_stall_unwatch (TpWatch *watch);
guint tp_stall_count_for_caller (TpCore *core);
gboolean tp_future_is_stalled_by_caller (TpFuture *future);

/* tp-future-cancel.c */
gboolean tp_core_remove (TpCore *core, TpFuture *future);
void tp_core_cancel_queued (TpCore *core);
void tp_future_withdraw (TpFuture *future);
gboolean
tp_future_stop (TpFuture *future, TpTaskState outcome, GError *verdict, gboolean interrupt);
gboolean tp_future_revoke (TpFuture *future);
void tp_future_cancel_all (GPtrArray *futures);
gulong tp_future_follow (TpFuture *future, GCancellable *cancellable);

/* tp-future-search.c */
gboolean tp_search_wants_needed (TpSearch *search);
void tp_search_add_needed (TpSearch *search, TpFuture *future);
void tp_search_note_alternatives (TpSearch *search);
gboolean tp_future_depends_on_caller (TpFuture *future, TpSearch *search);
gboolean tp_future_check_deadlock (TpFuture *future, GError **error);
GPtrArray *tp_future_list_needed (TpFuture *future);

/* tp-future-wait.c */
gboolean tp_future_run_in_place (TpFuture *future);
gboolean
tp_future_await (TpFuture *future, gint64 deadline, GCancellable *cancellable, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpCore, tp_core_unref)

/* Call it after a counter has changed, without the lock. While nobody is known to listen it does
 * nothing, unless the caller can afford to have the owner look. */
static inline void
tp_core_note_change (TpCore *core, gboolean may_look)
{
  /* An exchange, to be ordered with the one by which the owner clears the flag before it reads. */
  if (tp_relaxed_load (&core->counters_watched) ? !atomic_exchange (&core->counters_stale, TRUE)
                                                : may_look)
    core->hooks->counters_changed (core->hook_data);
}
