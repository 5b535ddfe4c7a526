/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-executor.h>

G_BEGIN_DECLS

/**
 * TpWaitCheckFunc:
 * @user_data: (closure): the data given with the function
 *
 * What a blocked thread calls from time to time. See [func@set_wait_check].
 *
 * Returns: whether to go on waiting
 */
typedef gboolean (*TpWaitCheckFunc) (gpointer user_data);

TPOOL_EXPORT void
tp_set_wait_check (TpWaitCheckFunc func, gpointer user_data, GDestroyNotify destroy);

TPOOL_EXPORT TpFuture *tp_future_get_current (void);
TPOOL_EXPORT gboolean tp_future_try_wait (TpFuture *future, GTimeSpan timeout, GError **error);
TPOOL_EXPORT void tp_future_when_done (TpFuture *future,
                                       TpFutureFunc func,
                                       gpointer user_data,
                                       GDestroyNotify destroy);

TPOOL_EXPORT void tp_executor_cancel_queued (TpExecutor *self);

#define TP_TYPE_CALLER (tp_caller_get_type ())

typedef struct _TpCaller TpCaller;

/**
 * TpCallWorkFunc:
 * @id: the number that the call was submitted with
 * @is_bare: %FALSE if a task wraps the call, so that this may not be the run that was submitted
 * @is_last: whether to release the call now if this returns %TRUE, as nothing more will come for @id
 * @user_data: (closure): the data given with the function
 *
 * The work of a [struct@Caller]. A future is costly to pass to a binding, so work
 * that needs its own calls [func@Future.get_current].
 *
 * Returns: %TRUE to succeed without a value, unless it has given a result
 */
typedef gboolean (*TpCallWorkFunc) (guint64 id,
                                    gboolean is_bare,
                                    gboolean is_last,
                                    gpointer user_data);

/**
 * TpCallFunc:
 * @future: the future of the call
 * @id: the number that the call was submitted with
 * @is_last: whether to release the call now, as nothing more will come for @id
 * @user_data: (closure): the data given with the function
 *
 * A callback of a [struct@Caller] for the outcome.
 */
typedef void (*TpCallFunc) (TpFuture *future, guint64 id, gboolean is_last, gpointer user_data);

/**
 * TpCallReleaseFunc:
 * @id: the number that the call was submitted with
 * @user_data: (closure): the data given with the function
 *
 * Releases a call for which no other callback was the last.
 */
typedef void (*TpCallReleaseFunc) (guint64 id, gpointer user_data);

TPOOL_EXPORT GType tp_caller_get_type (void);
TPOOL_EXPORT TpCaller *tp_caller_new (TpCallWorkFunc work,
                                      gpointer work_data,
                                      GDestroyNotify work_destroy,
                                      TpCallFunc ended,
                                      gpointer ended_data,
                                      GDestroyNotify ended_destroy,
                                      TpCallFunc done,
                                      gpointer done_data,
                                      GDestroyNotify done_destroy,
                                      TpCallReleaseFunc release,
                                      gpointer release_data,
                                      GDestroyNotify release_destroy);
TPOOL_EXPORT TpCaller *tp_caller_ref (TpCaller *caller);
TPOOL_EXPORT void tp_caller_unref (TpCaller *caller);
TPOOL_EXPORT TpFuture *tp_caller_submit (
    TpCaller *caller, TpExecutor *executor, guint64 id, gboolean wants_done, GError **error);

TPOOL_EXPORT void tp_caller_await_turn (void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpCaller, tp_caller_unref)

G_END_DECLS
