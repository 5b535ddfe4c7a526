/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What each test here starts with. The fixture owns all that is made through it, and checks at the
 * end that the executor terminates and that every such object is finalized. */

#pragma once

#include "test-support.h"

/* A time that a test waits out, and one that it never does. */
#define SHORT_TIME (5 * G_TIME_SPAN_MILLISECOND)
#define LONG_TIME G_TIME_SPAN_HOUR

/* Enough to overflow the stack of anything recursive, and to outlast anything quadratic. */
#define MANY 100000

typedef struct
{
  TpExecutor *executor; /* "pool": one worker, and an unbounded queue */
  TpTaskGroup *group;   /* of that executor */
  GCancellable *cancellable;
  Gate gate;
  Counter counter;
  GAsyncResult *result; /* for store_result() and next_result() */
  int variant;          /* the index of its name in add_variants() */

  /* For a test to share with its callbacks. */
  TpTask *task;
  TpFuture *future;

  /*< private >*/
  GMutex lock;
  GPtrArray *objects;
  GPtrArray *futures;
  GPtrArray *trace;
  Counter n_finalized;
  gboolean holds_context;
} Fixture;

typedef void (*FixtureFunc) (Fixture *f);

void add_test (const char *path, FixtureFunc func);
void add_variants (const char *path, FixtureFunc func, const char *const *names);

/* Variants: in the order of TpRejectionPolicy; and without and with hold_context(). */
extern const char *const policies[];
extern const char *const callers[];

/* Makes the test the owner of its main context, as an application's UI thread is. */
void hold_context (Fixture *f);

/* These take a reference, and give back a borrowed one that lasts as long as the test. */
gpointer keep (Fixture *f, gpointer object);
TpFuture *keep_future (Fixture *f, TpFuture *future);

void set_pool (Fixture *f, guint n_workers, int capacity);

/* Tasks. The last arguments are properties. */
TpTask *new_task (Fixture *f, TpFutureFunc work, gpointer data, ...) G_GNUC_NULL_TERMINATED;
TpTask *new_echo (Fixture *f, int number, ...) G_GNUC_NULL_TERMINATED;
TpTask *new_gated (Fixture *f, ...) G_GNUC_NULL_TERMINATED;
TpTask *new_traced (Fixture *f, const char *name, ...) G_GNUC_NULL_TERMINATED;

/* Adds to its Counter, and succeeds with the new count. */
void counting_work (TpFuture *future, gpointer counter);

/* These assert that the task is accepted. */
TpFuture *start (Fixture *f, TpTask *task);
TpFuture *start_on (Fixture *f, TpExecutor *executor, TpTask *task);
TpFuture *start_in_group (Fixture *f, TpTask *task);

/* Waits until the fixture's gate has been entered once more. */
TpFuture *start_and_enter (Fixture *f, TpTask *task);

void assert_refused (Fixture *f, TpTask *task, GQuark domain, int code);
void assert_cancelled (TpFuture *future);
void assert_wait_would_deadlock (TpFuture *future);

/* Calls @func inside a task of the executor, with the properties that follow, and waits for it. */
void call_on_worker (Fixture *f, FixtureFunc func, ...) G_GNUC_NULL_TERMINATED;

/* Waits until the only worker is through with what is queued, without iterating any context. */
void settle (Fixture *f);

/* Shuts down, waits for termination, and delivers what is pending. */
void terminate (Fixture *f);

/* Calls shutdown_now(), and compares the names of the tasks that it hands back. */
void assert_hands_back (Fixture *f, const char *names);

/* By the end of the test, one warning must have named this task. Any other is fatal. */
void expect_unread_failure (const char *name);

/* Iterates until store_result() has set f->result, and clears that for the next call. */
GAsyncResult *next_result (Fixture *f);

/* The trace: words that any thread adds, compared as one string with spaces between them. A task
 * from new_traced() adds its name when it runs. */
void trace (Fixture *f, const char *format, ...) G_GNUC_PRINTF (2, 3);
void assert_trace (Fixture *f, const char *expected);
void iterate_until_trace (Fixture *f, const char *expected);

/* Adds "@word=" and the value, "ok", "cancelled", "timed-out", "discarded" or "failed". */
void trace_outcome (Fixture *f, const char *word, const GValue *value, const GError *error);

/* Traces the outcome as "finished", or as @word through run_async(). */
void trace_finished (Fixture *f, TpTask *task);
void run_and_trace (Fixture *f, TpTask *task, GCancellable *cancellable, const char *word);

/* Traces the name of a signal that has no parameters, or of the property for a `notify`. */
void trace_signal (Fixture *f, gpointer object, const char *signal);
