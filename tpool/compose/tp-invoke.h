/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/object/tp-executor.h>

G_BEGIN_DECLS

TPOOL_EXPORT GPtrArray *tp_executor_invoke_all (TpExecutor *self,
                                                TpTask *const *tasks,
                                                guint n_tasks,
                                                GTimeSpan timeout,
                                                GCancellable *cancellable,
                                                GError **error);
TPOOL_EXPORT void tp_executor_invoke_all_async (TpExecutor *self,
                                                TpTask *const *tasks,
                                                guint n_tasks,
                                                GTimeSpan timeout,
                                                GCancellable *cancellable,
                                                GAsyncReadyCallback callback,
                                                gpointer user_data);
TPOOL_EXPORT GPtrArray *
tp_executor_invoke_all_finish (TpExecutor *self, GAsyncResult *result, GError **error);

TPOOL_EXPORT TpFuture *tp_executor_invoke_any (TpExecutor *self,
                                               TpTask *const *tasks,
                                               guint n_tasks,
                                               GTimeSpan timeout,
                                               GCancellable *cancellable,
                                               GError **error);
TPOOL_EXPORT void tp_executor_invoke_any_async (TpExecutor *self,
                                                TpTask *const *tasks,
                                                guint n_tasks,
                                                GTimeSpan timeout,
                                                GCancellable *cancellable,
                                                GAsyncReadyCallback callback,
                                                gpointer user_data);
TPOOL_EXPORT TpFuture *
tp_executor_invoke_any_finish (TpExecutor *self, GAsyncResult *result, GError **error);

G_END_DECLS
