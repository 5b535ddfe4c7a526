/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The state machine of a future.
 *
 *   PENDING --start--> RUNNING --finish--> SUCCEEDED, FAILED or CANCELLED
 *      \__________________\______abort---> FAILED or CANCELLED
 *
 * A future has *ended* once it has one of those outcomes, which never changes. That is what
 * tp_future_is_done() tells. It has *finished* once its work has returned or will never be called.
 * An abort, such as a cancellation or a timeout, ends it without finishing it.
 *
 * At any time one party *has the job*, and with it one reference: the submitter, the queue, a
 * worker, or whoever took it out of the queue. That party either passes the job on, or calls
 * tp_future_finish() and then tp_future_send_home(). On its main context the future is then
 * *delivered*: its callback is called, and its data released. This is why each task ends once, and
 * why its data is released once.
 *
 * A future is *revoked* when its result is no longer wanted, which can happen even after it has
 * succeeded. Its outcome stays, but callbacks that have yet to run are told that it was cancelled.
 * It is *stale* if it is revoked, or if a cancellable or future that it depends on says it should
 * be.
 */

#pragma once

#include "tpool/context/tp-context-private.h"
#include "tpool/tp-future.h"

/* The bits of TpFuture.word. All changes are sequentially consistent, so a thread that sees an
 * outcome sees its result. */
enum
{
  TP_FUTURE_STATE_MASK = 0x7, /* a TpTaskState */
  TP_FUTURE_FINISHED = 1 << 3,
  TP_FUTURE_ABORTED = 1 << 4, /* the error is extra->abort_error, whatever the work returns */

  /* What was returned, which tells the live member of TpFuture.result. */
  TP_FUTURE_HAS_VOID = 1 << 5,
  TP_FUTURE_HAS_VALUE = 1 << 6,
  TP_FUTURE_HAS_ERROR = 1 << 7,
  TP_FUTURE_HAS_SOURCE = 1 << 8,
  TP_FUTURE_RESULT_MASK = 0xf << 5,
  TP_FUTURE_RECORDING = 1 << 9, /* a thread is writing the result, and will then say what it is */

  /* `extra` exists, so finishing takes its lock and fires watches */
  TP_FUTURE_EXTENDED = 1 << 10,
  TP_FUTURE_READ = 1 << 11,        /* someone has seen the error */
  TP_FUTURE_INTERRUPTED = 1 << 12, /* the cancellable is cancelled, or will be made so */
  TP_FUTURE_REVOKED = 1 << 13,     /* to be delivered as cancelled, whatever the outcome */
  /* its submission failed: no callback, signal or warning follows */
  TP_FUTURE_REFUSED = 1 << 14,
  TP_FUTURE_RETURNED = 1 << 15, /* see TpFutureExtra.is_threadless */

  /* These are set before the future is shared. */
  TP_FUTURE_GOES_HOME = 1 << 16, /* it is released on a main context; see TpFuture.mailbox */
  TP_FUTURE_PROMISE = 1 << 17,   /* it has no work and no job: a result finishes it */
  TP_FUTURE_INTERNAL = 1 << 18,  /* tpool's own job: its rejection is not counted or signalled */

  TP_FUTURE_GENERATION_SHIFT = 24, /* the rest is the low bits of tp_fork_generation */
};

/* The events of a future's watches. */
enum
{
  TP_FUTURE_EVENT_ENDED = 1 << 0,
  TP_FUTURE_EVENT_FINISHED = 1 << 1,
  TP_FUTURE_EVENT_NEEDS_CHANGED = 1 << 2, /* see TpFutureClass.get_needs */
  TP_FUTURE_EVENT_INTERRUPTED = 1 << 3,
  TP_FUTURE_EVENT_RETURNED = 1 << 4, /* see TpFutureExtra.is_threadless */
};

/* How many of the futures that one needs are looked at first, so that a long list is not gone
 * through again for each of them. */
#define TP_MAX_NEEDS 64

typedef enum
{
  TP_NEEDS_ALL, /* each of the futures */
  TP_NEEDS_ONE, /* any one of them */

  TP_NEEDS_SLOT, /* the slot of any one of them in a group, which a waiting one can lend */
} TpNeedsKind;

/* The answer of TpFutureClass.get_needs: which other futures a future is waiting for. */
typedef struct
{
  TpWaiter *waiter;        /* get_needs() has it watch whatever would change the answer */
  GPtrArray *futures;      /* get_needs() appends a reference to each future */
  TpNeedsKind kind;        /* by default, all */
  gboolean until_finished; /* they must finish, not only end; by default, as the future must */
  guint n_wanted;          /* set by the asker: get_needs() may stop after naming this many */
} TpNeeds;

typedef struct _TpFutureExtra TpFutureExtra;
typedef struct _TpBlockedThread TpBlockedThread;

/* What a future does beyond running a function. Each member may be NULL. */
typedef struct
{
  void (*progress) (TpFuture *future, double fraction, const char *text);
  /* Called under the lock of the wait-for graph. */
  void (*get_needs) (TpFuture *future, TpNeeds *needs);
  /* Whether the future's result is no longer wanted, for a reason other than TP_FUTURE_REVOKED. */
  gboolean (*is_stale) (TpFuture *future);
  /* Called after an abort, with call-outs postponed. */
  void (*aborted) (TpFuture *future);
  /* For periodic work. When the work succeeds, the future becomes pending again instead of
   * finishing, and this takes the job. */
  void (*repeat) (TpFuture *future);
  /* Calls tp_future_set_finished(), together with whatever must change in the same step. */
  void (*set_finished) (TpFuture *future);
  /* Takes the job of a finished future, in place of tp_future_real_send_home(). */
  void (*send_home) (TpFuture *future);
  /* Clears the struct that starts with the TpFutureExtra, without freeing it. Runs on any
   * thread. */
  void (*finalize) (TpFutureExtra *extra);
} TpFutureClass;

/* Written by whoever has the job. Other threads read it once they have seen TP_FUTURE_FINISHED. */
typedef struct
{
  gint64 queued_at;
  gint64 started_at;    /* 0 unless it is running */
  GTimeSpan queue_time; /* these are -1 until it has run */
  GTimeSpan run_time;
} TpTimes;

/* The fields that a plain future does not need. They may be the start of a larger allocation. */
struct _TpFutureExtra
{
  const TpFutureClass *klass;
  _Atomic (GCancellable *) cancellable;

  /* `watches.lock` is *the future's lock*. tp_future_finish() takes it after setting
   * TP_FUTURE_FINISHED. So a thread that has the lock and finds the future unfinished can use its
   * pool and its task. */
  TpWatchList watches;
  /* Written under the future's lock, before TP_FUTURE_ABORTED is set. NULL for a plain cancel. */
  GError *abort_error;
  GList tracked_link; /* see tp_pool_track() */

  /* Guarded by the lock of the wait-for graph. */
  TpBlockedThread *blocked_thread; /* if the thread that runs its work is blocked */
  /* see is_new() in tp-wait-search.c; 0 until a search visits it */
  atomic_uint last_search;

  /* `work` only starts an operation, such as a context task's function. That operation counts as a
   * worker, but needs no thread, until tp_future_mark_returned(). */
  gboolean is_threadless;

  guint size; /* of the whole allocation */

  /* Only whoever has the job may change these. */
  gpointer task; /* a TpTask, released after the data; or NULL */
  char *name;
  TpTimes *times; /* or NULL */
};

struct _TpFuture
{
  TpTicket ticket; /* where its job is in the queue */
  atomic_uint word;
  atomic_int ref_count;

  union
  {
    struct
    {
      atomic_size_t submitter; /* the number of the TpFrame that submitted it, or 0 */
      TpFutureFunc work;
    };
    TpMessage message; /* once it has finished */
  };

  TpFutureFunc callback; /* called on the context of the mailbox; or NULL */
  gpointer data;
  GDestroyNotify destroy;
  union
  {
    TpPool *pool;       /* or NULL; borrowed, and alive until the future has finished */
    TpMailbox *mailbox; /* a reference */
  };
  _Atomic (TpFutureExtra *) extra;

  union
  {
    GValue value;
    GError *error;
    TpFuture *source; /* whose outcome this one shares */
  } result;
};

guint tp_future_recover_from_fork (TpFuture *future);

static inline guint
tp_future_get_generation (void)
{
  return tp_relaxed_load (&tp_fork_generation) << TP_FUTURE_GENERATION_SHIFT;
}

/* Reads the word. In the child of a fork(), this first settles a future that the parent made. */
static inline guint
tp_future_get_word (TpFuture *future)
{
  guint word = atomic_load (&future->word);

  if (G_UNLIKELY ((word ^ tp_future_get_generation ()) >> TP_FUTURE_GENERATION_SHIFT))
    return tp_future_recover_from_fork (future);

  return word;
}

static inline gboolean
tp_future_has (TpFuture *future, guint flags)
{
  return (tp_future_get_word (future) & flags) != 0;
}

/* Sets @flags, and returns the word as it was before. */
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

static inline TpFuture *
tp_job_get_future (const TpJob *job)
{
  return job->func == NULL ? TP_CONTAINER_OF (job->data, TpFuture, ticket) : NULL;
}

static inline TpJob
tp_future_to_job (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);

  return (TpJob){ .data = &future->ticket, .is_threadless = extra != NULL && extra->is_threadless };
}

/* The mailbox through which the future reaches its main context when it has finished, or NULL. */
static inline TpMailbox *
tp_future_get_mailbox (TpFuture *future)
{
  return tp_relaxed_load (&future->word) & TP_FUTURE_GOES_HOME ? future->mailbox : NULL;
}

/* Only where the future cannot finish meanwhile. Otherwise use tp_future_ref_pool(). */
static inline TpPool *
tp_future_peek_pool (TpFuture *future)
{
  return tp_future_get_mailbox (future) != NULL ? future->mailbox->pool : future->pool;
}

/* Whether a wait for @future is over, by the test that @until_finished chooses. */
static inline gboolean
tp_future_is_over (TpFuture *future, gboolean until_finished)
{
  return until_finished ? tp_future_has (future, TP_FUTURE_FINISHED) : tp_future_is_done (future);
}

/* An empty array that owns a reference to each future in it. */
static inline GPtrArray *
tp_future_array_new (void)
{
  return g_ptr_array_new_with_free_func ((GDestroyNotify) tp_future_unref);
}

/* tp-future.c */
TpFuture *
tp_future_new (TpPool *pool, guint flags, TpFutureFunc work, gpointer data, GDestroyNotify destroy);
TpFuture *tp_future_new_promise (void);
TpFuture *tp_future_new_failed (GError *error);
void tp_future_set_mailbox (TpFuture *future, TpMailbox *mailbox);
gpointer tp_future_new_extra (TpFuture *future, const TpFutureClass *klass, gsize size);
TpFutureExtra *tp_future_extend (TpFuture *future);
TpPool *tp_future_ref_pool (TpFuture *future);
void tp_future_watch (TpFuture *future, TpWatch *watch, guint events, TpWatchFunc fire);
void tp_future_unwatch (TpFuture *future, TpWatch *watch);
void tp_future_mark_returned (TpFuture *future);
void tp_future_record_times (TpFuture *future);

/* tp-future-states.c, for whoever has the job */
gboolean tp_future_start (TpFuture *future);
gboolean tp_future_rewind (TpFuture *future);
void tp_future_set_finished (TpFuture *future);
void tp_future_finish (TpFuture *future);
void tp_future_send_home (TpFuture *future);
void tp_future_real_send_home (TpFuture *future);
void tp_future_release (TpFuture *future);
void tp_future_drop (TpFuture *future, TpTaskState outcome, GError *error);
void tp_future_refuse (TpFuture *future, const GError *error);
void tp_job_drop (const TpJob *job, TpTaskState outcome, GError *error);

/* tp-future-states.c, for any thread */
gboolean
tp_future_abort (TpFuture *future, TpTaskState outcome, GError *error, gboolean interrupts);
gboolean tp_future_revoke (TpFuture *future);
gboolean tp_future_is_stale (TpFuture *future);
void tp_future_cancel_all (GPtrArray *futures);
gulong tp_future_revoke_on_cancel (TpFuture *future, GCancellable *cancellable);
void tp_future_drop_if_aborted (TpFuture *future);
void tp_future_interrupt (TpFuture *future);
GCancellable *tp_future_ensure_cancellable (TpFuture *future);

/* tp-future-result.c */
void tp_future_take_value (TpFuture *future, GValue *value);
void tp_future_return_outcome (TpFuture *future, TpFuture *source);

const GError *tp_future_peek_error (TpFuture *future);
gboolean tp_future_propagate (TpFuture *future, GError **error);

TpFuture *tp_future_ref_for_delivery (TpFuture *future);
void tp_log_unread_failure (const char *name, const GError *error);
void tp_future_log_if_unread (TpFuture *future);
gboolean tp_future_result_calls_out (TpFuture *future, guint word);
void tp_future_clear_result (TpFuture *future, guint word);

/* tp-future-wait.c */
gboolean
tp_future_await (TpFuture *future, gint64 deadline, GCancellable *cancellable, GError **error);

/* tp-combine.c */
typedef enum
{
  TP_COMBINE_ALL,       /* the first failure, or else success */
  TP_COMBINE_ALL_ENDED, /* success, once all have ended in whatever way */
  TP_COMBINE_ANY,       /* the first success, or else the last failure */

} TpCombineMode;

TpFuture *tp_future_combine (TpCombineMode mode, TpFuture *const *futures, guint n_futures);

/* For tp_future_when(). */
typedef struct
{
  guint events;
  TpPredicate is_met;
  void (*get_needs) (gpointer data, TpNeeds *needs); /* or NULL */
  GDestroyNotify destroy;
} TpCondition;

TpFuture *tp_future_when (TpWatchList *list, const TpCondition *condition, gpointer data);
