/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The C side of Vala's generic methods. Compiled Vala programs call these, so they are stable. */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-channel.h>
#include <tpool/tp-executor.h>

G_BEGIN_DECLS

/**
 * TpValaFunc: (skip)
 * @cancellable: cancelled when the call is
 * @user_data: the data given with the function
 * @error: why it failed
 *
 * The work of Vala's `Executor.call<T>`. It runs on a worker.
 *
 * Returns: the result, which is ignored if @error is set
 *
 * Since: 1.1
 */
typedef gpointer (*TpValaFunc) (GCancellable *cancellable, gpointer user_data, GError **error);

TPOOL_EXPORT void tp_vala_call (TpExecutor *executor,
                                GType result_type,
                                GBoxedCopyFunc result_copy,
                                GDestroyNotify result_destroy,
                                TpValaFunc func,
                                gpointer func_data,
                                GDestroyNotify func_destroy,
                                GCancellable *cancellable,
                                GAsyncReadyCallback callback,
                                gpointer user_data);
TPOOL_EXPORT gpointer tp_vala_call_finish (TpExecutor *executor,
                                           GAsyncResult *result,
                                           GError **error);

TPOOL_EXPORT TpChannel *tp_vala_channel_new (GType item_type,
                                             GBoxedCopyFunc item_copy,
                                             GDestroyNotify item_destroy,
                                             guint capacity);

G_END_DECLS
