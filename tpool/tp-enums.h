/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-types.h>

G_BEGIN_DECLS

/**
 * TpRunState:
 * @TP_RUN_STATE_RUNNING: takes new tasks
 * @TP_RUN_STATE_SHUTDOWN: takes nothing new, and finishes the queue
 * @TP_RUN_STATE_STOP: the queue is drained, and running tasks are interrupted
 * @TP_RUN_STATE_TIDYING: no workers or tasks remain; [vfunc@Executor.tidy] is running
 * @TP_RUN_STATE_TERMINATED: all is over
 *
 * The states of an executor, which only moves forward through them.
 */
typedef enum
{
  TP_RUN_STATE_RUNNING,
  TP_RUN_STATE_SHUTDOWN,
  TP_RUN_STATE_STOP,
  TP_RUN_STATE_TIDYING,
  TP_RUN_STATE_TERMINATED,
} TpRunState;

/**
 * TpRejectionPolicy:
 * @TP_REJECTION_POLICY_ABORT: the submission fails with an error
 * @TP_REJECTION_POLICY_DISCARD: the submission succeeds, and the task is dropped
 * @TP_REJECTION_POLICY_DISCARD_OLDEST: the task replaces the oldest queued task of the lowest
 *   priority; if there is none, or that one outranks it, the new task is dropped
 * @TP_REJECTION_POLICY_CALLER_RUNS: the task runs inside the submitting call
 * @TP_REJECTION_POLICY_BLOCK: the submitting call waits for room; not for UI threads
 *
 * What an executor does with a task that it has no room for.
 *
 * After a shutdown, abort and block fail with %TP_EXECUTOR_ERROR_SHUT_DOWN, and
 * the others discard.
 */
typedef enum
{
  TP_REJECTION_POLICY_ABORT,
  TP_REJECTION_POLICY_DISCARD,
  TP_REJECTION_POLICY_DISCARD_OLDEST,
  TP_REJECTION_POLICY_CALLER_RUNS,
  TP_REJECTION_POLICY_BLOCK,
} TpRejectionPolicy;

/**
 * TpRejectReason:
 * @TP_REJECT_REASON_SATURATED: the queue is full and no more workers may start
 * @TP_REJECT_REASON_SHUT_DOWN: the executor is shut down
 * @TP_REJECT_REASON_SPAWN_FAILED: there is no worker and none could start
 *
 * Why an executor did not take a task.
 */
typedef enum
{
  TP_REJECT_REASON_SATURATED,
  TP_REJECT_REASON_SHUT_DOWN,
  TP_REJECT_REASON_SPAWN_FAILED,
} TpRejectReason;

/**
 * TpGrowthPolicy:
 * @TP_GROWTH_POLICY_QUEUE_FIRST: grow past the core size only when the queue is full
 * @TP_GROWTH_POLICY_THREADS_FIRST: queue only when the pool has its maximum size
 * @TP_GROWTH_POLICY_WHEN_BLOCKED: like queue-first, but also grow while tasks wait behind workers
 *   that are not using the processor. Since: 1.1
 *
 * When an executor starts workers beyond its core size.
 */
typedef enum
{
  TP_GROWTH_POLICY_QUEUE_FIRST,
  TP_GROWTH_POLICY_THREADS_FIRST,
  TP_GROWTH_POLICY_WHEN_BLOCKED,
} TpGrowthPolicy;

/**
 * TpPriority:
 * @TP_PRIORITY_LOWEST: starts when nothing else waits
 * @TP_PRIORITY_LOW: for background work
 * @TP_PRIORITY_NORMAL: the default, and the priority of bare functions
 * @TP_PRIORITY_HIGH: for work that the user is waiting for
 * @TP_PRIORITY_HIGHEST: starts before everything else
 *
 * The order in which queued tasks start. Equal priorities start in the order of
 * submission. A running task is never pre-empted.
 */
typedef enum
{
  TP_PRIORITY_LOWEST = -2,
  TP_PRIORITY_LOW = -1,
  TP_PRIORITY_NORMAL = 0,
  TP_PRIORITY_HIGH = 1,
  TP_PRIORITY_HIGHEST = 2,
} TpPriority;

/**
 * TpTaskState:
 * @TP_TASK_STATE_NEW: the task was never submitted; no future has this state
 * @TP_TASK_STATE_PENDING: accepted and not started
 * @TP_TASK_STATE_RUNNING: started
 * @TP_TASK_STATE_SUCCEEDED: ended with a value, or with none
 * @TP_TASK_STATE_FAILED: ended with an error
 * @TP_TASK_STATE_CANCELLED: cancelled, timed out or discarded; the error tells which
 *
 * The state of a [struct@Future], and that of the latest run of a [class@Task].
 */
typedef enum
{
  TP_TASK_STATE_NEW,
  TP_TASK_STATE_PENDING,
  TP_TASK_STATE_RUNNING,
  TP_TASK_STATE_SUCCEEDED,
  TP_TASK_STATE_FAILED,
  TP_TASK_STATE_CANCELLED,
} TpTaskState;

/**
 * TpKeyPolicy:
 * @TP_KEY_POLICY_REPLACE: the new task cancels the earlier one
 * @TP_KEY_POLICY_JOIN: the new task shares the run of the earlier one, which is cancelled only
 *   when all who share it have cancelled
 *
 * What a [class@TaskGroup] does with a task whose [property@Task:key] is in use.
 */
typedef enum
{
  TP_KEY_POLICY_REPLACE,
  TP_KEY_POLICY_JOIN,
} TpKeyPolicy;

/**
 * TP_EXECUTOR_ERROR:
 *
 * The domain of [error@ExecutorError].
 */
#define TP_EXECUTOR_ERROR (tp_executor_error_quark ())

/**
 * TpExecutorError:
 * @TP_EXECUTOR_ERROR_SATURATED: the queue is full and no more workers may start
 * @TP_EXECUTOR_ERROR_SHUT_DOWN: the executor is shut down
 * @TP_EXECUTOR_ERROR_DISCARDED: a rejection policy dropped the task
 * @TP_EXECUTOR_ERROR_NO_RESULT: the work returned without giving a result
 * @TP_EXECUTOR_ERROR_WOULD_DEADLOCK: the calling thread is needed for what it would wait for
 * @TP_EXECUTOR_ERROR_SPAWN_FAILED: a thread could not be started or set up
 * @TP_EXECUTOR_ERROR_WORKER_DIED: the thread exited inside the task
 * @TP_EXECUTOR_ERROR_BUSY: the task has a live run already
 * @TP_EXECUTOR_ERROR_FORKED: the task belongs to the parent process
 * @TP_EXECUTOR_ERROR_TOO_MANY_WAITS: a wait needs a spare thread, and the executor has the most
 *   that it may. Since: 1.1
 *
 * The errors of executors and futures. Cancellation and timeouts are
 * %G_IO_ERROR_CANCELLED and %G_IO_ERROR_TIMED_OUT.
 */
typedef enum
{
  TP_EXECUTOR_ERROR_SATURATED,
  TP_EXECUTOR_ERROR_SHUT_DOWN,
  TP_EXECUTOR_ERROR_DISCARDED,
  TP_EXECUTOR_ERROR_NO_RESULT,
  TP_EXECUTOR_ERROR_WOULD_DEADLOCK,
  TP_EXECUTOR_ERROR_SPAWN_FAILED,
  TP_EXECUTOR_ERROR_WORKER_DIED,
  TP_EXECUTOR_ERROR_BUSY,
  TP_EXECUTOR_ERROR_FORKED,
  TP_EXECUTOR_ERROR_TOO_MANY_WAITS,
} TpExecutorError;

TPOOL_EXPORT GQuark tp_executor_error_quark (void);

G_END_DECLS
