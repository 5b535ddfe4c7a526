/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/object/tp-executor.h>

G_BEGIN_DECLS

TPOOL_EXPORT gboolean tp_executor_close (TpExecutor *self,
                                         GTimeSpan grace,
                                         GCancellable *cancellable,
                                         GPtrArray **out_unstarted,
                                         GError **error);
TPOOL_EXPORT void tp_executor_close_async (TpExecutor *self,
                                           GTimeSpan grace,
                                           GCancellable *cancellable,
                                           GAsyncReadyCallback callback,
                                           gpointer user_data);
TPOOL_EXPORT gboolean tp_executor_close_finish (TpExecutor *self,
                                                GAsyncResult *result,
                                                GPtrArray **out_unstarted,
                                                GError **error);

G_END_DECLS
