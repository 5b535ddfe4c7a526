/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The state machine of one run.
 *
 *   PENDING --start--> RUNNING --finish--> SUCCEEDED, FAILED or CANCELLED
 *      \__________________\______abort---> FAILED or CANCELLED
 *
 * A future has *ended* once it has one of those outcomes, which never changes. It has *finished*
 * once its function has returned or will never be called. An abort ends it without finishing it.
 *
 * At any time one party *holds the run*, and with it one reference: the submitter, a queue slot, a
 * worker, or whoever took it out of the queue. The holder either passes the run on, or calls
 * tp_future_finish() and then tp_future_conclude(). That is why each task ends once, and why its
 * data is released once.
 */

#pragma once

#include "tpool/queue/tp-batch-private.h"
#include "tpool/tp-future.h"
#include "tpool/util/tp-message-private.h"
#include "tpool/util/tp-watch-private.h"

/* The bits of TpFuture.word. All changes are sequentially consistent, and readers acquire: who sees
 * an outcome sees its result. */
enum
{
  TP_FUTURE_STATE_MASK = 0x7, /* a TpTaskState */
  TP_FUTURE_FINISHED = 1 << 3,
  TP_FUTURE_ABORTED = 1 << 4, /* the outcome is extra->verdict, whatever was returned */

  /* What was returned, which tells the live member of TpFuture.result. */
  TP_FUTURE_HAS_VOID = 1 << 5,
  TP_FUTURE_HAS_VALUE = 1 << 6,
  TP_FUTURE_HAS_ERROR = 1 << 7,
  TP_FUTURE_HAS_SOURCE = 1 << 8,
  TP_FUTURE_RESULT_MASK = 0xf << 5,

  TP_FUTURE_RECORDING = 1 << 9, /* a thread is writing the result, and will then say what it is */

  TP_FUTURE_EXTENDED = 1 << 10,    /* `extra` is in use, so changes take the slow path */
  TP_FUTURE_READ = 1 << 11,        /* someone has seen the error */
  TP_FUTURE_INTERRUPTED = 1 << 12, /* the cancellable is cancelled, or will be made so */
  TP_FUTURE_REVOKED = 1 << 13,     /* to be delivered as cancelled, whatever the outcome */
  TP_FUTURE_REFUSED = 1 << 14,     /* its submission failed, so there is nobody to tell */
  TP_FUTURE_TRACKED = 1 << 15,     /* its pool knows of it; see tp_pool_track() */
  TP_FUTURE_ENGAGED = 1 << 16,     /* it has started something on the context that it needs */
  TP_FUTURE_DEFERRED = 1 << 17,    /* it found no room, and was parked to wait for some */

  /* These are set before the future is shared. */
  TP_FUTURE_HOMEBOUND = 1 << 18,     /* it owns `route`, which leads to a main context */
  TP_FUTURE_EAGER = 1 << 19,         /* it has no function to wait for: a result finishes it */
  TP_FUTURE_PERIODIC = 1 << 20,      /* see tp_future_rewind() */
  TP_FUTURE_NEEDS_WORKER = 1 << 21,  /* caller-runs does not apply to it */
  TP_FUTURE_NEEDS_CONTEXT = 1 << 22, /* it cannot end unless a main context is iterated */
  TP_FUTURE_INTERNAL = 1 << 23,      /* no user submitted it, so none is told of its rejection */
  TP_FUTURE_TIME_LIMITED = 1 << 24,  /* its task has a timeout */
};

/* The events of tp_future_watch(). */
enum
{
  TP_FUTURE_EVENT_ENDED = 1 << 0,
  TP_FUTURE_EVENT_FINISHED = 1 << 1,
};

typedef struct _TpPool TpPool;
typedef struct _TpRoute TpRoute;

/* Where a future runs and where it goes afterwards. The layers below fill it in. */
struct _TpRoute
{
  TpPool *pool; /* or NULL; alive as long as the future has not finished */

  /* For homebound futures. */
  void (*send) (TpRoute *route, TpFuture *future);
  void (*send_value) (TpRoute *route, GValue *value);
  void (*unref) (TpRoute *route);
};

typedef struct _TpFutureExtra TpFutureExtra;
typedef struct _TpSearch TpSearch;

/* What a future does beyond running a function. Each member may be NULL. */
typedef struct
{
  void (*progress) (TpFuture *future, double fraction, const char *text);

  /* Whether the calling thread must go on for the future to finish. One that waits for other
   * futures passes @search on to tp_future_depends_on_caller(). */
  gboolean (*needs_caller) (TpFuture *future, TpSearch *search);

  /* Whether something that would have revoked it has happened since its run was over. */
  gboolean (*is_stale) (TpFuture *future);

  /* For a run that several tasks share: adds a reference to each that still wants it. */
  void (*collect_tasks) (TpFuture *future, GPtrArray *tasks);

  /* These two take over the run. */
  void (*repeat) (TpFuture *future);
  void (*conclude) (TpFuture *future);

  /* Frees what is around the TpFutureExtra, but not the memory. Runs on any thread. */
  void (*finalize) (TpFutureExtra *extra);
} TpFutureClass;

/* These belong to the holder of the run, and the word publishes them. */
typedef struct
{
  gint64 queued_at;
  gint64 started_at;    /* 0 unless it is running */
  GTimeSpan queue_time; /* these are -1 until it has run */
  GTimeSpan run_time;
} TpTimes;

/* All that most futures do without. It may be the start of a larger allocation. */
struct _TpFutureExtra
{
  const TpFutureClass *klass;

  GMutex lock;
  GQueue watches;  /* guarded by the lock */
  GError *verdict; /* written under the lock, before TP_FUTURE_ABORTED; NULL for a plain cancel */

  _Atomic (GCancellable *) cancellable;
  _Atomic (TpFuture *) delegate; /* the future whose run this one shares */

  /* These belong to the holder of the run. */
  gpointer task; /* released after the data */
  GDestroyNotify task_release;
  char *name;
  gint64 admit_by; /* when a submission that blocks is to give up, or 0 */
  TpTimes *times;  /* or NULL */
};

struct _TpFuture
{
  TpTicket ticket;
  atomic_uint word;
  atomic_int ref_count;

  union
  {
    struct
    {
      TpFuture *outer; /* while it runs: the future that is beneath it on this thread's stack */
      TpFutureFunc work;
    };
    TpMessage message; /* once it has finished */
  };

  TpFutureFunc done;
  gpointer data;
  GDestroyNotify destroy;
  TpRoute *route;
  _Atomic (TpFutureExtra *) extra;

  union
  {
    GValue value;
    GError *error;
    TpFuture *source; /* whose outcome this one shares */
  } result;
};

static inline guint
tp_future_get_word (TpFuture *future)
{
  return atomic_load (&future->word);
}

static inline gboolean
tp_future_has (TpFuture *future, guint flags)
{
  return (tp_future_get_word (future) & flags) != 0;
}

static inline guint
tp_future_mark (TpFuture *future, guint flags)
{
  return atomic_fetch_or (&future->word, flags);
}

static inline TpTaskState
tp_future_word_state (guint word)
{
  return (TpTaskState) (word & TP_FUTURE_STATE_MASK);
}

static inline gboolean
tp_future_word_has_ended (guint word)
{
  return tp_future_word_state (word) >= TP_TASK_STATE_SUCCEEDED;
}

/* Pairs with the exchange in tp_future_extend(). */
static inline TpFutureExtra *
tp_future_peek_extra (TpFuture *future)
{
  return atomic_load_explicit (&future->extra, memory_order_acquire);
}

/* The future whose work has to run for @future to end. */
static inline TpFuture *
tp_future_get_runner (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);
  TpFuture *delegate = extra != NULL ? atomic_load (&extra->delegate) : NULL;

  return delegate != NULL ? delegate : future;
}

static inline TpJob
tp_future_to_job (TpFuture *future)
{
  return (TpJob){ .data = &future->ticket };
}

static inline TpFuture *
tp_job_get_future (const TpJob *job)
{
  return job->func == NULL ? TP_CONTAINER_OF (job->data, TpFuture, ticket) : NULL;
}

TpFuture *tp_future_new (
    TpRoute *route, guint flags, TpFutureFunc work, gpointer data, GDestroyNotify destroy);
TpFuture *tp_future_new_promise (void);
TpFuture *tp_future_new_failed (GError *error);
gpointer tp_future_new_extra (TpFuture *future, const TpFutureClass *klass, gsize size);
TpFutureExtra *tp_future_extend (TpFuture *future);

gboolean tp_future_start (TpFuture *future);
gboolean tp_future_rewind (TpFuture *future);
TpTaskState tp_future_abort (TpFuture *future, TpTaskState outcome, GError *verdict);
void tp_future_finish (TpFuture *future);
void tp_future_conclude (TpFuture *future);
void tp_future_send_home (TpFuture *future);
void tp_future_release (TpFuture *future);
void tp_future_drop (TpFuture *future, TpTaskState outcome, GError *verdict);
void tp_job_drop (const TpJob *job, TpTaskState outcome, GError *verdict);

void tp_future_watch (TpFuture *future, TpWatch *watch);
void tp_future_unwatch (TpFuture *future, TpWatch *watch);

GCancellable *tp_future_ensure_cancellable (TpFuture *future);
void tp_future_interrupt (TpFuture *future);
gboolean tp_future_needs_caller (TpFuture *future, TpSearch *search);

/* tp-future-result.c */
void tp_future_take_value (TpFuture *future, GValue *value);
void tp_future_return_outcome (TpFuture *future, TpFuture *source);
TpTaskState tp_future_judge (TpFuture *future, guint word);
const GError *tp_future_peek_error (TpFuture *future);
gboolean tp_future_propagate (TpFuture *future, GError **error);
gboolean tp_future_is_stale (TpFuture *future);
TpFuture *tp_future_ref_for_delivery (TpFuture *future);
void tp_log_unread_failure (const char *name, const GError *error);
void tp_future_log_if_unread (TpFuture *future);
void tp_future_clear_result (TpFuture *future, guint word);
void tp_future_value_clear (GValue *value);

/* tp-future-times.c */
void tp_future_record_times (TpFuture *future);
void tp_future_record_finish (TpFutureExtra *extra);
