/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The pool: what Java's ThreadPoolExecutor is, less its policies. A TpExecutor is the GObject in
 * front of one, and the pool outlives it for as long as threads or futures remain.
 *
 * Locking. The work queue's lock is the pool's one lock. It is never held while user code runs, nor
 * while another lock is taken. So a change is made under the lock, and tp_pool_unlock() then does
 * what follows from it: it fires watches, tries to terminate and lets go of the executor.
 */

#pragma once

#include "tpool/future/tp-future-private.h"
#include "tpool/tp-executor.h"
#include "tpool/util/tp-util-private.h"

/* The control word: the run state in the top 3 bits and the worker count in the low 29, so that one
 * load gives a consistent view of both.
 *
 *   from                to           when
 *   RUNNING             SHUTDOWN     shutdown(), or the executor is disposed
 *   RUNNING, SHUTDOWN   STOP         shutdown_now()
 *   SHUTDOWN, STOP      TIDYING      no workers remain and no task is unfinished
 *   TIDYING             TERMINATED   the tidy hook has returned
 *
 * The count is of the workers that may take tasks, those still starting included.
 *
 * It is written only under the work queue's lock, so that a decision to queue a task and a decision
 * to retire or shut down never overlap. Any thread may read it without the lock, and
 * one that sees a state also sees all that led to it.
 */
#define TP_CTL_COUNT_BITS 29
#define TP_CTL_MAX_WORKERS ((1u << TP_CTL_COUNT_BITS) - 1)

static inline TpRunState
tp_ctl_state (guint32 word)
{
  return (TpRunState) (word >> TP_CTL_COUNT_BITS);
}

static inline guint
tp_ctl_count (guint32 word)
{
  return word & TP_CTL_MAX_WORKERS;
}

/* The events of a pool's watches. */
enum
{
  TP_POOL_EVENT_ROOM = 1 << 0,         /* an admission that failed might now end otherwise */
  TP_POOL_EVENT_WORKERS = 1 << 1,      /* a worker has come or gone, or a setting has changed */
  TP_POOL_EVENT_SPAWNED = 1 << 2,      /* the creation of a thread has succeeded or failed */
  TP_POOL_EVENT_PLACE = 1 << 3,        /* a waiting worker's place is free to be used */
  TP_POOL_EVENT_WORKERS_GONE = 1 << 4, /* see tp_pool_has_lost_all_workers() */
  TP_POOL_EVENT_TERMINATED = 1 << 5,

  /* A worker that takes a job makes room too, but fires only these two, and not
   * TP_POOL_EVENT_ROOM. */
  TP_POOL_EVENT_TAKEN = 1 << 6,
  TP_POOL_EVENT_TAKEN_MANY = 1 << 7, /* at every so many jobs; see `taken_many_mask` */

  TP_POOL_EVENTS_ANY_ROOM = TP_POOL_EVENT_ROOM | TP_POOL_EVENT_TAKEN,
  TP_POOL_EVENTS_CHANGE = TP_POOL_EVENT_ROOM | TP_POOL_EVENT_WORKERS,
};

/* A user's callback, which may be replaced while a thread is inside it. */
typedef struct
{
  atomic_int ref_count;
  GCallback func;
  gpointer data;
  GDestroyNotify destroy;
} TpCallback;

/* The executor's properties that can be changed at any time. */
typedef enum
{
  TP_SETTING_CORE_SIZE,
  TP_SETTING_MAX_SIZE,
  TP_SETTING_KEEP_ALIVE,
  TP_SETTING_CORE_TIMEOUT,
  TP_SETTING_CAPACITY,
  TP_SETTING_GROWTH_POLICY,
  TP_SETTING_PAUSED,
  TP_SETTING_REJECTION_POLICY,
  TP_SETTING_RECORD_TIMES,
  TP_N_SETTINGS,
} TpSetting;

/* Its read-only properties, in the order in which they are notified. */
typedef enum
{
  TP_COUNTER_STATE,
  TP_COUNTER_REJECTED,
  TP_COUNTER_LARGEST_POOL_SIZE,
  TP_COUNTER_COMPLETED,
  TP_COUNTER_POOL_SIZE,
  TP_COUNTER_ACTIVE,
  TP_COUNTER_QUEUE_LENGTH,
  TP_COUNTER_TASKS,
  TP_COUNTER_SPAWNED, /* no property: how many workers there have ever been */
  TP_N_COUNTERS,
} TpCounter;

typedef struct _TpTimer TpTimer;

/* Called on the timer thread, with call-outs postponed. */
typedef void (*TpTimerFunc) (TpTimer *timer);

struct _TpTimer
{
  /* the future that contains it, referenced while it is armed or firing; or NULL */
  TpFuture *future;

  /* Guarded by the timers' lock. */
  GSequenceIter *position;
  TpTimerFunc func;
  gint64 due;
};

/* Timers have a thread while any is armed, so they need neither a main loop nor a free worker. */
typedef struct
{
  GMutex lock;
  GCond cond;
  GSequence *armed; /* by time, and then in the order of arming; or NULL */
  gint64 wake_time; /* of the thread, if it sleeps; otherwise 0 */
  gboolean has_thread;
} TpTimers;

/* For TP_GROWTH_POLICY_WHEN_BLOCKED. Guarded by the pool's lock. */
typedef struct
{
  TpTimer timer;
  gboolean is_armed;
  guint n_all_blocked; /* how many checks in a row have found every worker blocked */
  guint n_no_progress; /* and how many have found that no task has been completed */
  guint64 n_completed;
} TpGrowthCheck;

struct _TpPool
{
  /* Constant once the executor is constructed. */
  TpWeak *weak_executor;
  TpHome home; /* the executor's */
  char *name;
  int nice;

  /* Written under the lock, read anywhere. */
  _Atomic (guint32) ctl;
  _Atomic (gint64) settings[TP_N_SETTINGS];
  /* TP_POOL_EVENT_TAKEN_MANY fires when the taken job's index in its batch has none of these
   * bits. */
  atomic_uint taken_many_mask;
  _Atomic (TpExecutor *) executor; /* a reference, while there is unfinished work */

  /* Kept here for the executor, so that workers can read them without it; see
   * tp-counters.c. */
  atomic_bool has_execute_hooks;
  atomic_bool counters_watched; /* a counter had a `notify` handler when that was last checked */
  atomic_bool counters_stale;   /* a counter has changed since the last notification */
  atomic_bool owes_terminated;  /* whoever clears this posts the `terminated` signal */
  gint64 next_poll;

  TpWatchList watches;
  TpWorkQueue queue;

  /* Guarded by the lock. */

  guint n_spawning; /* counted workers whose thread may yet fail to be created */

  gboolean has_terminated; /* set after TERMINATED, once the executor has been released */
  GQueue workers;          /* workers, exiting ones included, and then spare threads */
  GQueue idle_spares;
  guint n_spares;
  guint n_busy_spares;
  guint n_guards;
  guint n_spawned;
  guint n_threads_named;
  guint largest_size;
  guint64 n_completed; /* by workers that have gone */
  TpCallback *thread_factory;
  TpCallback *worker_wrapper;
  TpGrowthCheck growth_check;

  /* Guarded by the lock of the wait-for graph. */
  int n_blocked;     /* workers and spare threads */
  int n_free_places; /* lent and not in use; negative after a wait was cancelled */
  atomic_uint last_search;

  TP_CACHE_GAP;
  atomic_int ref_count;
  _Atomic (gint64) n_rejected;
  GList link; /* in the list of all pools */
  TpTimers timers;
  GMutex tracked_lock; /* taken after a future's lock */
  GQueue tracked;
};

/* A *guard* keeps a pool from terminating. A thread that takes a job out of the queue to cancel it
 * or hand it back has one until it is done with that job. Guards live on the stack, and nest. */
typedef struct _TpGuard TpGuard;
struct _TpGuard
{
  TpPool *pool; /* NULL unless it is in force */
  TpGuard *outer;
};

typedef enum
{
  TP_ADMISSION_SATURATED = TP_REJECT_REASON_SATURATED,
  TP_ADMISSION_SHUT_DOWN = TP_REJECT_REASON_SHUT_DOWN,
  TP_ADMISSION_SPAWN_FAILED = TP_REJECT_REASON_SPAWN_FAILED,
  TP_ADMISSION_ACCEPTED,
} TpAdmission;

/* How tp_pool_admit() is to accept a job although the queue is full. */
typedef struct
{
  gboolean overfills; /* by going past the capacity; otherwise by taking another job out */
  TpJob evicted;
  TpGuard guard; /* in force if there was an eviction */
} TpWhenFull;

static inline TpRunState
tp_pool_get_state (TpPool *pool)
{
  return tp_ctl_state (atomic_load (&pool->ctl));
}

static inline gboolean
tp_pool_is_running (TpPool *pool)
{
  return tp_pool_get_state (pool) == TP_RUN_STATE_RUNNING;
}

static inline guint
tp_pool_count_workers (TpPool *pool)
{
  return tp_ctl_count (atomic_load (&pool->ctl));
}

static inline gint64
tp_pool_get_setting (TpPool *pool, TpSetting setting)
{
  return tp_relaxed_load (&pool->settings[setting]);
}

static inline gboolean
tp_pool_may_grow (TpPool *pool)
{
  return tp_pool_count_workers (pool) < tp_pool_get_setting (pool, TP_SETTING_MAX_SIZE);
}

/* Whether the pool is shut down and has no worker left, so that no spare thread is needed again. */
static inline gboolean
tp_pool_has_lost_all_workers (TpPool *pool)
{
  return !tp_pool_is_running (pool) && tp_pool_count_workers (pool) == 0;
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
TpPool *tp_pool_new (TpWeak *executor, const TpHome *home);
TpPool *tp_pool_ref (TpPool *pool);
void tp_pool_unref (TpPool *pool);
GSList *tp_pool_list_needing_poll (TpContextState *context_state);
void tp_pool_lock_with_executor (TpPool *pool);
void tp_pool_unlock (TpPool *pool, guint events);
guint tp_pool_store_setting (TpPool *pool, TpSetting setting, gint64 value);
guint tp_pool_configure (TpPool *pool, TpSetting setting, gint64 value);
void tp_pool_set_callback (
    TpPool *pool, TpCallback **slot, GCallback func, gpointer data, GDestroyNotify destroy);
void tp_callback_unref (TpCallback *callback);
void tp_guard_begin (TpGuard *guard, TpPool *pool);
void tp_guard_end (TpGuard *guard);
void tp_guard_begin_locked (TpGuard *guard, TpPool *pool);
void tp_guard_end_locked (TpGuard *guard);
void tp_pool_call_out (TpPool *pool, GDestroyNotify func, gpointer data);
gboolean tp_pool_caller_is_inside (TpPool *pool);

/* tp-pool-admit.c */
TpAdmission tp_pool_admit (
    TpPool *pool, const TpJob *job, guint lane, TpWhenFull *when_full, GError **spawn_error);
TpAdmission tp_pool_would_admit (TpPool *pool);
gboolean tp_pool_has_free_worker (TpPool *pool);

/* tp-pool-jobs.c */
gboolean tp_pool_find (TpPool *pool, TpFuture *future, TpLaneKind *kind);
void tp_pool_put_back (TpPool *pool, const TpJob *job, guint lane);
gboolean tp_pool_move (TpPool *pool, TpFuture *future, TpLaneKind kind);
gboolean tp_pool_reorder (TpPool *pool, TpFuture *future, TpPriority priority, gboolean to_front);
void tp_pool_after_move (TpPool *pool);
gboolean tp_pool_take (TpPool *pool, TpFuture *future, TpGuard *guard);
gboolean tp_pool_drop_if_queued (TpPool *pool, TpFuture *future);
void tp_pool_cancel_queued (TpPool *pool);
GPtrArray *tp_pool_list_queued (TpPool *pool, TpLaneKind kind);
void tp_pool_track (TpFuture *future);
void tp_pool_untrack (TpFuture *future);
GPtrArray *tp_pool_list_tracked (TpPool *pool);
gboolean tp_pool_needs_caller (TpPool *pool);

/* tp-pool-growth.c */
gboolean tp_pool_prestart (TpPool *pool);
gboolean tp_pool_backlog_needs_worker (TpPool *pool);
void tp_pool_grow_for_backlog (TpPool *pool);
gboolean tp_pool_begin_growth_check (TpPool *pool);
void tp_pool_arm_growth_check (TpPool *pool);

/* tp-shutdown.c */
gboolean tp_pool_try_terminate (TpPool *pool);
void tp_pool_tidy (gpointer data);
gboolean tp_pool_has_terminated (gpointer data);

/* tp-counters.c */
void tp_pool_get_counters (TpPool *pool, gint64 counts[TP_N_COUNTERS]);

/* tp-timers.c */
gboolean tp_timer_arm (
    TpTimer *timer, TpPool *pool, TpTaskState state, gint64 due, TpTimerFunc func, GError **error);
void tp_timer_disarm (TpTimer *timer, TpPool *pool);
void tp_timers_stop (TpPool *pool);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpPool, tp_pool_unref)

/* Call it after a counter has changed, without the lock. As a rule it is two loads. See
 * tp_executor_poll_all() for the rest. */
static inline void
tp_pool_note_change (TpPool *pool)
{
  gboolean is_watched = tp_relaxed_load (&pool->counters_watched);

  /* For a handler's sake this is an exchange, which is ordered with the one that clears the flag
   * before the counters are read. */
  if ((!is_watched && tp_relaxed_load (&pool->counters_stale)) ||
      atomic_exchange (&pool->counters_stale, TRUE))
    return;

  /* A nudge does nothing on the home's own thread, which a foreign loop may be about to put to
   * sleep. */
  if (is_watched)
    tp_context_wake (pool->home.context_state);
  else
    tp_home_nudge (&pool->home);
}
