/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include "tpool/executor/tp-pool-private.h"
#include "tpool/platform/tp-spawn-private.h"

/* A bare function that is running. */
typedef struct _TpBareRun TpBareRun;
struct _TpBareRun
{
  TpJob job;
  TpBareRun *outer;
};

struct _TpWorker
{
  atomic_int ref_count;
  TpPool *pool; /* a reference, until the thread is done */
  char *name;
  TpCallback *wrapper;

  /* Guarded by the pool's lock. */
  GList link;
  gboolean is_counted;       /* in the ctl word */
  gboolean is_idle;          /* in the queue's n_idle */
  GCancellable *interrupter; /* a reference to `cancellable`, for tp_pool_interrupt() to take */
  TP_CACHE_GAP;

  /* Twice the tasks it has completed, plus one while it runs a task. Only its thread writes it. */
  _Atomic (guint64) tally;

  /* The rest belongs to its thread. */
  TpJob first_job;
  gboolean has_first_job;
  gboolean has_run;
  GError *failure;
  TpCursor cursor;
  TpSpinner spinner;
  GCancellable *cancellable; /* the current one of the thread */
  GData *locals;             /* cleared when the worker leaves */
  guint help_depth;

  /* Kept off the stack, which is gone by the time that a thread's death is noticed. */
  TpBareRun bare_run;
  TpBareRun *nested_bare_runs;
  TP_CACHE_GAP;
};

/* tp-worker.c */
gboolean tp_pool_add_worker (TpPool *pool, const TpJob *first_job, GError **error);

/* tp-worker-loop.c */
void tp_worker_loop (TpWorker *worker);
void tp_worker_set_idle (TpWorker *worker, gboolean is_idle);
void tp_worker_uncount (TpWorker *worker);
void tp_worker_clear_cancellable (TpWorker *worker);

/* tp-run.c */
void tp_run_job (TpWorker *worker, const TpJob *job);
void tp_run_nested_job (TpWorker *worker, const TpJob *job);
void tp_run_in_caller (const TpJob *job);
TpFuture *tp_run_get_current (void);
gboolean tp_run_is_current (TpFuture *future);
void tp_run_abandon_all (TpWorker *worker);
void tp_job_fail (const TpJob *job, const GError *error);

static inline void
tp_worker_add_to_tally (TpWorker *worker, guint amount)
{
  /* Pairs with tp_pool_get_counters(): who sees a task completed sees what it did. */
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
