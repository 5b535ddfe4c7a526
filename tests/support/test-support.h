/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the C tests share. They synchronise on events; a time limit only turns a hang into a failure. */

#pragma once

#include <stdatomic.h>
#include <tpool/tpool.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define UNDER_THREAD_SANITIZER TRUE
#else
#define UNDER_THREAD_SANITIZER FALSE
#endif

/* How long anything that should happen may take. */
#define PATIENCE (60 * G_TIME_SPAN_SECOND)

/* A count that threads raise and wait for. All zeroes is a valid start, and it needs no clearing. */
typedef struct
{
  atomic_int value;
} Counter;

void counter_add (Counter *counter);
int counter_get (Counter *counter);
void counter_wait (Counter *counter, int at_least);

/* As a TpExecuteFunc or a GDestroyNotify, with a Counter as the data. */
void count_call (gpointer counter);

/* Work that stays inside until the test lets it out. All zeroes is a closed gate. */
typedef struct
{
  Counter n_entered;
  Counter n_opened;
  Counter n_left;
} Gate;

void gate_open (Gate *gate);
void gate_pass (gpointer data);
void gate_work (TpFuture *future, gpointer gate);

/* Blocks @n_workers workers of @executor in @gate, and waits until they are inside. */
void gate_occupy (Gate *gate, TpExecutor *executor, int n_workers);

/* Succeeds with its data as an integer. */
void echo_work (TpFuture *future, gpointer number);

/* Fails with G_IO_ERROR_FAILED. */
void failing_work (TpFuture *future, gpointer data);

/* Adds to its Counter, waits to be interrupted, and gives up. */
void interruptible_work (TpFuture *future, gpointer n_started);
void wait_for_cancellation (GCancellable *cancellable);

/* These wait for the future to end. */
void assert_succeeds (TpFuture *future);
void assert_returns (TpFuture *future, gint64 expected);
void assert_ends_with (TpFuture *future, GQuark domain, int code);

/* Shuts down, waits for termination, delivers what is pending, and drops the reference. */
void finish_executor (TpExecutor *executor);

/* A GAsyncReadyCallback that keeps its result in a GAsyncResult **, and a wait for that. */
void store_result (GObject *source, GAsyncResult *result, gpointer location);
void iterate_until_set (gpointer location);

/* Iterates the thread-default context until nothing is pending. */
void iterate_all (void);

/* Iterates the thread-default context, blocking, until @condition holds. */
#define iterate_until(condition)                                                                   \
  G_STMT_START                                                                                     \
  {                                                                                                \
    while (!(condition))                                                                           \
      g_main_context_iteration (g_main_context_get_thread_default (), TRUE);                       \
  }                                                                                                \
  G_STMT_END

/* For the few things that no event announces, such as a thread having gone. */
#define poll_until(condition)                                                                      \
  G_STMT_START                                                                                     \
  {                                                                                                \
    gint64 give_up = g_get_monotonic_time () + PATIENCE;                                           \
                                                                                                   \
    while (!(condition))                                                                           \
      {                                                                                            \
        if (g_get_monotonic_time () > give_up)                                                     \
          g_error ("%s: never true: %s", G_STRLOC, #condition);                                    \
        g_usleep (200);                                                                            \
      }                                                                                            \
  }                                                                                                \
  G_STMT_END

/* Why a forked child cannot use tpool in this build or on this machine, or NULL if it can. */
const char *get_obstacle_to_forking (void);

/* The threads of this process whose name starts with @prefix. */
guint count_threads (const char *prefix);
