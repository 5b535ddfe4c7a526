/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/base/tp-types.h>

G_BEGIN_DECLS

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
 * @TP_EXECUTOR_ERROR_FORKED: the executor belongs to the parent process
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
} TpExecutorError;

TPOOL_EXPORT GQuark tp_executor_error_quark (void);

G_END_DECLS
