/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-types.h>

G_BEGIN_DECLS

#define TP_TYPE_WORKER (tp_worker_get_type ())

typedef struct _TpWorker TpWorker;

/**
 * TpWorkerFunc:
 * @worker: the worker of this thread
 * @user_data: (closure): the data given with the function
 *
 * Wraps the whole life of a worker, on its thread: it sets up what tasks need
 * there, calls [method@Worker.run], and tears down.
 *
 * If it returns without having called [method@Worker.run], the set-up has
 * failed; see [method@Worker.fail].
 */
typedef void (*TpWorkerFunc) (TpWorker *worker, gpointer user_data);

/**
 * TpThreadFactory: (skip)
 * @name: the name for the thread, of at most 15 bytes
 * @func: what the thread must call
 * @func_data: the argument for @func
 * @user_data: the data given with the factory
 * @error: where to say why no thread was made
 *
 * Starts a detached thread for a worker, in any way it likes.
 *
 * It is called on the thread that needs the worker, which may be any. If that
 * thread's niceness, policy or affinity is not the process's, it waits while a
 * temporary thread makes the call, so that the worker inherits the right ones.
 *
 * Returns: %TRUE if @func will be called, and %FALSE if it never will
 */
typedef gboolean (*TpThreadFactory) (
    const char *name, GThreadFunc func, gpointer func_data, gpointer user_data, GError **error);

TPOOL_EXPORT GType tp_worker_get_type (void);

TPOOL_EXPORT TpWorker *tp_worker_ref (TpWorker *worker);
TPOOL_EXPORT void tp_worker_unref (TpWorker *worker);

TPOOL_EXPORT TpWorker *tp_worker_get_current (void);
TPOOL_EXPORT const char *tp_worker_get_name (TpWorker *worker);
TPOOL_EXPORT void tp_worker_run (TpWorker *worker);
TPOOL_EXPORT void tp_worker_fail (TpWorker *worker, const GError *error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpWorker, tp_worker_unref)

G_END_DECLS
