/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the tests of the public API share. It also provides main(). */

#pragma once

#include "fixture.h"

/* Defining tests. The path of a test is its file's topic and its own name, with dashes. Each test
 * has a Fixture, named f. */

typedef void (*TestFunc) (Fixture *f, int variant);

/* @variants is a list of names that ends with NULL, or is NULL. */
void harness_add (const char *file, const char *name, TestFunc func, const char *const *variants);

/* Runs once for each of @variants, with its index in @param. */
#define TEST_EACH(name, param, variants)                                                           \
  static void test_##name (Fixture *f, int (param));                                               \
  __attribute__ ((constructor)) static void add_##name (void)                                      \
  {                                                                                                \
    harness_add (__FILE__, #name, test_##name, variants);                                          \
  }                                                                                                \
  static void test_##name (Fixture *f, int (param))

#define TEST(name) TEST_EACH (name, no_variant, NULL)

/* Variants: in the order of TpRejectionPolicy; and without and with hold_context(). */
extern const char *const policies[];
extern const char *const callers[];

/* For a condition that needs the context to run, but does not itself wake it. */
#define poll_iterating_until(condition) poll_until ((iterate_all (), (condition)))

/* For a test of many rounds: gives the next round the whole time limit. */
void restart_time_limit (void);

/* Returns whether the test is skipped. */
gboolean skip_under_thread_sanitizer (const char *why);

extern GThread *main_thread;

/* Executors */

/* As g_autoptr (Pool), an executor that must terminate and be finalized when its scope ends.
 * Declare it after whatever its tasks use. */
typedef TpExecutor Pool;

void pool_finish (Pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Pool, pool_finish)

/* One worker that is blocked in @gate, and a queue of @capacity. */
Pool *pool_new_blocked (Gate *gate, int capacity, TpRejectionPolicy policy);
Pool *pool_new_named (const char *name, guint n_workers);
Pool *pool_new_paused (void);

void assert_terminates (TpExecutor *executor);
void assert_load (TpExecutor *executor, guint pool_size, guint queue_length);
void wait_until_idle (TpExecutor *executor);

/* Counts the threads that @executor makes from now on. Their stacks are small, so that thousands fit. */
void count_new_threads (TpExecutor *executor, Counter *n_threads);

/* A subclass whose vfuncs call these, where they are set. None but tidy may come after dispose. */
typedef struct
{
  void (*before_execute) (TpExecutor *executor, TpTask *task);
  void (*after_execute) (TpExecutor *executor, TpTask *task, const GError *error);
  TpRejectionPolicy (*reject) (TpExecutor *executor, TpTask *task, TpRejectReason reason);
  void (*tidy) (TpExecutor *executor);
} Hooks;

/* It has one worker. */
Pool *pool_new_hooked (const Hooks *hooks, int capacity);

/* Jobs: one submission, made in any of the five ways */

enum
{
  WAY_EXECUTE,
  WAY_SUBMIT,
  WAY_DISPATCH,
  WAY_SUBMIT_TASK,
  WAY_RUN_ASYNC,
  N_WAYS,
};

extern const char *const ways[];

/* As g_auto (Job), it checks at the end of its scope that it was released once, after exactly the
 * callbacks that it was due. */
typedef struct
{
  void (*action) (gpointer data); /* what the work does, if anything */
  gpointer action_data;

  int way;
  gboolean was_submitted;
  TpFuture *future;
  GError *refusal;
  GError *outcome; /* as the callback got it */
  Counter n_runs;
  Counter n_done;
  Counter n_released;
  GThread *ran_on;
  GThread *done_on;
  GThread *released_on;
} Job;

void job_clear (Job *job);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Job, job_clear)

void job_submit (Job *job, TpExecutor *executor, int way);
gboolean job_has_callback (Job *job);

/* These wait for the job, and iterate the thread-default context if it has a callback. */
void assert_job_ran (Job *job);
void assert_job_ended_with (Job *job, GQuark domain, int code);
void assert_job_refused (Job *job, TpExecutorError code);
void assert_job_discarded (Job *job);

/* Submits, and asserts that the task is accepted. */
TpFuture *submit (TpExecutor *executor, TpFutureFunc work, gpointer data);
TpFuture *submit_task (TpExecutor *executor, TpTask *task);
void execute (TpExecutor *executor, TpExecuteFunc func, gpointer data);

void void_work (TpFuture *future, gpointer data);
void assert_cancelled (TpFuture *future);

/* Waits without a timeout, as a worker must to lend its place. Gives the integer result, or 0. */
gint64 wait_for (TpFuture *future);

/* Waits in that way for the future that is its data, and passes on a failure. */
void waiting_work (TpFuture *future, gpointer awaited);

/* A continuation that adds one to the integer result of its predecessor, or to 0. */
void add_one (TpFuture *future, TpFuture *previous, gpointer data);

/* The order of events: words that any thread may add, compared as one string with spaces between
 * them. Checking them also forgets them. */

void note (const char *word);
void note_printf (const char *format, ...) G_GNUC_PRINTF (1, 2);
void note_call (gpointer word);
void note_work (TpFuture *future, gpointer word);

char *take_notes (void);
void iterate_until_noted (const char *expected);

#define assert_notes(expected)                                                                     \
  G_STMT_START                                                                                     \
  {                                                                                                \
    g_autofree char *notes = take_notes ();                                                        \
                                                                                                   \
    g_assert_cmpstr (notes, ==, expected);                                                         \
  }                                                                                                \
  G_STMT_END

#define iterate_until_notes(expected)                                                              \
  G_STMT_START                                                                                     \
  {                                                                                                \
    iterate_until_noted (expected);                                                                \
    assert_notes (expected);                                                                       \
  }                                                                                                \
  G_STMT_END

/* Notes "@word=" and the value, "ok", "cancelled", "timed-out", "discarded" or "failed". */
void note_outcome (const char *word, const GValue *value, const GError *error);

/* Notes a task's outcome as "finished", or as @word through run_async(). */
void note_finished (TpTask *task);
void run_and_note (Fixture *f, TpTask *task, GCancellable *cancellable, const char *word);

/* Objects. The signals must come on the main thread. */

void count_signal (gpointer object, const char *signal, Counter *counter);
void note_signal (gpointer object, const char *signal, const char *word);

/* Notes the name of the signal, or of the property for a `notify`. */
void note_emission (gpointer object, const char *signal);

void count_finalization (gpointer object, Counter *counter);

/* The library's warnings and criticals, from any thread. Each must match @pattern. */

void expect_logs (const char *pattern);
void assert_logs (int expected);

/* Threads */

/* Returns when the new thread has gone to sleep, or has finished. */
GThread *start_blocking_thread (GThreadFunc func, gpointer data);
gpointer run_in_thread (GThreadFunc func, gpointer data);

/* Passes @gate, unless that is NULL, and exits the thread. */
void die (gpointer gate);

gboolean main_thread_is_asleep (void);
gboolean threads_are_asleep (const char *prefix);
guint64 count_context_switches (const char *prefix);

/* Returns when the threads whose name starts with @prefix have all slept through @span. */
void wait_until_still (const char *prefix, GTimeSpan span);
