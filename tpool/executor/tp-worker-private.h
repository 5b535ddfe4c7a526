/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Workers. A worker is one of a pool's places, in which one job runs at a time.
 *
 * Most have a thread for life. There are two other kinds:
 *
 * - A *threadless* worker lasts for one threadless job; see TpFutureExtra.is_threadless.
 * - A *spare* thread has no place of its own, and is not in the ctl word. It runs jobs that are
 *   handed to it, in the place of a worker that is waiting; see tp-wait-graph-private.h.
 */

#pragma once

#include "tpool/executor/tp-pool-private.h"
#include "tpool/platform/tp-platform-private.h"

#define TP_MAX_SPARES 4096

/* A job that is running on the calling thread. Only caller-runs puts one frame on top of
 * another. */
typedef struct _TpFrame TpFrame;
struct _TpFrame
{
  TpJob job;    /* all zeroes between jobs */
  gsize number; /* a unique number, given when the job first submits a future; until then, 0 */
  TpFrame *outer;
};

struct _TpWorker
{
  atomic_int ref_count;
  TpPool *pool; /* a reference, until the worker is done */
  char *name;   /* NULL if it is threadless */
  guint fork_stamp;
  guint pool_size_at_birth;
  gboolean is_spare;
  gboolean is_demoted; /* see tp_thread_is_demoted() */
  TpCallback *wrapper;

  /* Guarded by the pool's lock. */
  GList link;
  gboolean is_counted;         /* in the ctl word */
  gboolean is_idle;            /* in the queue's n_idle */
  GCancellable *interrupter;   /* a reference to `cancellable`, which shutdown_now() steals */
  TpFuture *threadless_future; /* whose operation is under way in this place */
  TpThreadId thread_id;
  gboolean has_thread_id;
  TpFuture *loan_future; /* a reference, while it is a spare that runs a job */

  TpBlockedThread *blocked_thread; /* guarded by the lock of the wait-for graph */

  /* For a spare thread. */
  GList idle_link;        /* guarded by the pool's lock; its data is set while it is idle */
  gboolean returns_place; /* call tp_wait_graph_return_place() after the job */
  atomic_bool has_loan;   /* publishes `first_job` and `returns_place` */
  TpWatchList loan_watches;

  TP_CACHE_GAP;

  /* Only its thread writes these. */
  _Atomic (guint64) tally;     /* twice the tasks it has completed, plus one while it runs a task */
  atomic_bool works_elsewhere; /* its task keeps a main context or a child process busy */

  /* The rest belongs to its thread. */
  TpJob first_job;
  gboolean has_first_job;
  gboolean has_run;
  gboolean has_offered_place; /* in any wait of its latest task */
  GError *failure;
  TpCursor cursor;
  TpSpinner spinner;
  GCancellable *cancellable; /* what g_cancellable_get_current() gives on this thread */
  GData *locals;             /* cleared when the worker leaves */
  TpWatch returned;          /* of a threadless worker's job */
  /* Not on the stack, because worker_exit() needs it after g_thread_exit() has unwound that. */
  TpFrame frame;
  TP_CACHE_GAP;
};

/* A *loan* starts one queued job on a spare thread: tp_loan_begin(), and then tp_loan_start(). */
typedef struct
{
  TpPool *pool;
  TpWorker *spare; /* NULL unless a loan has begun */
  gboolean is_new;
  guint lane;
} TpLoan;

typedef enum
{
  TP_LOAN_BEGUN,
  TP_LOAN_NOT_NEEDED,
  TP_LOAN_TOO_MANY,
} TpLoanResult;

/* tp-worker.c */
TpWorker *tp_worker_new (TpPool *pool, const TpJob *first_job, gboolean is_spare);
gboolean tp_worker_spawn (TpWorker *worker, GError **error);
gboolean tp_pool_add_worker (TpPool *pool, const TpJob *first_job, GError **error);
void tp_worker_replace (TpWorker *worker, gboolean only_for_backlog);
void tp_worker_remove (TpWorker *worker);

/* tp-worker-loop.c */
void tp_worker_loop (TpWorker *worker);
void tp_worker_set_idle (TpWorker *worker, gboolean is_idle);
void tp_worker_uncount (TpWorker *worker);
void tp_worker_clear_cancellable (TpWorker *worker);
gboolean tp_job_is_threadless (TpPool *pool, const TpJob *job);
void tp_job_run_threadless (TpWorker *worker);
void tp_job_run_in_caller (const TpJob *job);

/* tp-spare.c */
TpLoanResult tp_loan_begin (TpLoan *loan, TpPool *pool, TpFuture *future, gboolean is_last_resort);
gboolean tp_loan_start (TpLoan *loan, GError **error);
void tp_spare_end_loan (TpWorker *spare, gboolean stays);
gboolean tp_spare_wait_for_loan (TpWorker *spare);
void tp_worker_finish_lending (TpWorker *worker);

/* @frame may be NULL. Gives NULL for a bare function too. */
static inline TpFuture *
tp_frame_get_future (TpFrame *frame)
{
  return frame != NULL && frame->job.data != NULL ? tp_job_get_future (&frame->job) : NULL;
}

/* Whether the worker may run a job at present. Only for its own thread. */
static inline gboolean
tp_worker_has_place (TpWorker *worker)
{
  return worker->is_spare ? tp_relaxed_load (&worker->has_loan) : worker->is_counted;
}

static inline void
tp_worker_add_to_tally (TpWorker *worker, guint amount)
{
  /* Pairs with tp_pool_get_counters(): a thread that sees a task counted also sees its effects. */
  atomic_store_explicit (&worker->tally, tp_relaxed_load (&worker->tally) + amount,
                         memory_order_release);
}

/* Only a hint, for the worker's own thread. */
static inline gboolean
tp_worker_sees_more_work (TpWorker *worker)
{
  TpCursor cursor = worker->cursor;

  return cursor.batch != NULL && (tp_cursor_has_job (&cursor) || cursor.index == TP_BATCH_SIZE);
}
