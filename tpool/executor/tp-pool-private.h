/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The pool itself: what Java's ThreadPoolExecutor is, less its policies and without GObject.
 *
 * Locking. The work queue's lock is the pool's one lock. It is never held while user code runs,
 * nor while another lock is taken. So a change is made under the lock, and tp_pool_unlock() then
 * does what follows from it: it fires watches, tries to terminate and lets go of the owner.
 */

#pragma once

#include "tpool/executor/tp-ctl-private.h"
#include "tpool/future/tp-future-private.h"
#include "tpool/platform/tp-fork-private.h"
#include "tpool/queue/tp-work-queue-private.h"
#include "tpool/tp-enums.h"
#include "tpool/tp-future.h"
#include "tpool/tp-worker.h"
#include "tpool/util/tp-clock-private.h"
#include "tpool/util/tp-waiter-private.h"

/* The events of tp_pool_watch(). */
enum
{
  TP_POOL_EVENT_ROOM = 1 << 0, /* an admission that failed might now end otherwise */
  TP_POOL_EVENT_WORK = 1 << 1, /* a worker that is blocked in a wait might now help */
  TP_POOL_EVENT_TERMINATED = 1 << 2,
  TP_POOL_EVENT_SPAWNED = 1 << 3, /* the creation of a thread has succeeded or failed */

  /* A worker that takes a job makes room too, but says so only with these. */
  TP_POOL_EVENT_TAKEN = 1 << 4,
  TP_POOL_EVENT_TAKEN_MANY = 1 << 5, /* at every so many jobs; see `taken_many_mask` */

  TP_POOL_EVENTS_ANY_ROOM = TP_POOL_EVENT_ROOM | TP_POOL_EVENT_TAKEN,
  TP_POOL_EVENTS_CHANGE = TP_POOL_EVENT_ROOM | TP_POOL_EVENT_WORK,
};

/* How the pool reaches the object that owns it. No hook is called under the lock. */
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
} TpPoolHooks;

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
} TpPoolCounters;

struct _TpPool
{
  /* Constant once the owner is constructed. */
  TpRoute route; /* for futures that need not go home */
  const TpPoolHooks *hooks;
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

  /* The owner's, for tp_pool_note_change(). */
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
  TpPool *pool; /* NULL unless it is held */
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

/* For tp_pool_admit() to make room by taking another job out. */
typedef struct
{
  TpJob job;
  TpHold hold; /* held if there was an eviction */
} TpEviction;

static inline gboolean
tp_pool_is_forked (TpPool *pool)
{
  return tp_fork_happened_since (pool->fork_stamp);
}

static inline TpRunState
tp_pool_get_state (TpPool *pool)
{
  return tp_ctl_state (tp_ctl_get (&pool->ctl));
}

static inline guint
tp_pool_count_workers (TpPool *pool)
{
  return tp_ctl_count (tp_ctl_get (&pool->ctl));
}

static inline void
tp_pool_lock (TpPool *pool)
{
  tp_work_queue_lock (&pool->queue);
}

/* For when nothing was done that tp_pool_unlock() would have to follow up. */
static inline void
tp_pool_unlock_unchanged (TpPool *pool)
{
  tp_work_queue_unlock (&pool->queue);
}

/* tp-pool.c */
TpPool *tp_pool_new (const TpPoolHooks *hooks, gpointer hook_data);
TpPool *tp_pool_ref (TpPool *pool);
void tp_pool_unref (TpPool *pool);
void tp_pool_lock_busy (TpPool *pool);
void tp_pool_unlock (TpPool *pool, guint events);
void tp_pool_hold (TpPool *pool, TpHold *hold);
void tp_pool_unhold (TpHold *hold);
void tp_pool_take_hold (TpPool *pool, TpHold *hold);
void tp_pool_release_hold (TpHold *hold);
gboolean tp_pool_caller_is_inside (TpPool *pool);
void tp_pool_get_counters (TpPool *pool, TpPoolCounters *counters);
void tp_pool_set_callback (
    TpPool *pool, TpCallback **slot, GCallback func, gpointer data, GDestroyNotify destroy);
void tp_pool_release_callback (TpPool *pool, TpCallback *callback);
gboolean tp_pool_check_process (TpPool *pool, GError **error);

/* tp-pool-settings.c */
gint64 tp_pool_get_setting (TpPool *pool, TpSetting setting);
guint tp_pool_configure (TpPool *pool, TpSetting setting, gint64 value);
gboolean tp_pool_has_paused_work (TpPool *pool);

/* tp-pool-watch.c */
void tp_pool_watch (TpPool *pool, TpWatch *watch);
void tp_pool_unwatch (TpPool *pool, TpWatch *watch);
GList *tp_pool_steal_watches (TpPool *pool, guint events);
void tp_pool_announce (TpPool *pool, guint events);
TpFuture *tp_pool_when (TpPool *pool, guint events, TpPredicate predicate);
gboolean tp_pool_wait_until (TpPool *pool,
                             guint events,
                             TpPredicate predicate,
                             gpointer data,
                             gint64 deadline,
                             GCancellable *cancellable,
                             GError **error);

/* tp-pool-admit.c */
TpAdmission tp_pool_admit (
    TpPool *pool, const TpJob *job, guint lane, TpEviction *eviction, GError **spawn_error);
TpAdmission tp_pool_foresee (TpPool *pool);
gboolean tp_pool_has_free_worker (TpPool *pool);
TpAdmission tp_pool_unpark (TpPool *pool, TpFuture *future, guint lane);
void tp_future_promote (TpFuture *future);

/* tp-pool-staff.c */
gboolean tp_pool_prestart (TpPool *pool);
void tp_pool_staff (TpPool *pool);

/* tp-pool-shutdown.c */
void tp_pool_shutdown (TpPool *pool);
GArray *tp_pool_stop (TpPool *pool, TpHold *hold);
void tp_pool_interrupt (TpPool *pool);
gboolean tp_pool_try_terminate (TpPool *pool);
void tp_pool_tidy (TpPool *pool);
void tp_pool_tell_end_once_more (TpPool *pool);
gboolean tp_pool_has_terminated (gpointer data);

/* tp-pool-track.c */
TpPool *tp_future_ref_pool (TpFuture *future);
void tp_pool_track (TpFuture *future);
GPtrArray *tp_pool_list_tracked (TpPool *pool);
gboolean tp_pool_needs_caller (TpPool *pool);
gboolean tp_any_future_needs_context (void);

/* tp-pool-stall.c */
void tp_stall_begin (TpStall *stall, TpFuture *future);
void tp_stall_end (TpStall *stall);
TpWatch *tp_stall_watch (TpWaiter *waiter);
void tp_stall_unwatch (TpWatch *watch);
guint tp_stall_count_for_caller (TpPool *pool);
gboolean tp_future_is_stalled_by_caller (TpFuture *future);

/* tp-future-cancel.c */
gboolean tp_pool_remove (TpPool *pool, TpFuture *future);
void tp_pool_cancel_queued (TpPool *pool);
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

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpPool, tp_pool_unref)

/* Call it after a counter has changed, without the lock. While nobody is known to listen it does
 * nothing, unless the caller can afford to have the owner look. */
static inline void
tp_pool_note_change (TpPool *pool, gboolean may_look)
{
  /* An exchange, to be ordered with the one by which the owner clears the flag before it reads. */
  if (tp_relaxed_load (&pool->counters_watched) ? !atomic_exchange (&pool->counters_stale, TRUE)
                                                : may_look)
    pool->hooks->counters_changed (pool->hook_data);
}
