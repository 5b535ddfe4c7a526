/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What each test starts with. The fixture owns all that is made through it, and checks at the
 * end that the executor terminates and that every such object is finalized. */

#pragma once

#include "test-support.h"

#define MILLISECOND G_TIME_SPAN_MILLISECOND

/* A time that a test waits out, and one that it never does. */
#define SHORT_TIME (5 * MILLISECOND)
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
  int variant;          /* the index of its name in TEST_EACH() */

  /* For a test to share with its callbacks. */
  TpTask *task;
  TpFuture *future;

  /*< private >*/
  GMutex lock;
  GPtrArray *objects;
  GPtrArray *futures;
  char *unread_failure;
  Counter n_finalized;
  gboolean holds_context;
} Fixture;

typedef void (*FixtureFunc) (Fixture *f);

void fixture_set_up (Fixture *f);
void fixture_tear_down (Fixture *f);

/* Makes the test the owner of its main context, as an application's UI thread is. */
void hold_context (Fixture *f);

/* These take a reference, and give back a borrowed one that lasts as long as the test. */
gpointer keep (Fixture *f, gpointer object);
TpFuture *keep_future (Fixture *f, TpFuture *future);

void set_pool (Fixture *f, guint n_workers, int capacity);

/* Tasks. The last arguments are properties. One from new_noting() notes its name when it runs. */
TpTask *new_task (Fixture *f, TpFutureFunc work, gpointer data, ...) G_GNUC_NULL_TERMINATED;
TpTask *new_echo (Fixture *f, int number, ...) G_GNUC_NULL_TERMINATED;
TpTask *new_gated (Fixture *f, ...) G_GNUC_NULL_TERMINATED;
TpTask *new_noting (Fixture *f, const char *name, ...) G_GNUC_NULL_TERMINATED;

/* Adds to its Counter, and succeeds with the new count. */
void counting_work (TpFuture *future, gpointer counter);

/* These assert that the task is accepted. */
TpFuture *start (Fixture *f, TpTask *task);
TpFuture *start_on (Fixture *f, TpExecutor *executor, TpTask *task);
TpFuture *start_in_group (Fixture *f, TpTask *task);

/* Waits until the fixture's gate has been entered once more. */
TpFuture *start_and_enter (Fixture *f, TpTask *task);

void assert_refused (Fixture *f, TpTask *task, GQuark domain, int code);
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
void expect_unread_failure (Fixture *f, const char *name);

/* Iterates until store_result() has set f->result, and clears that for the next call. */
GAsyncResult *next_result (Fixture *f);
