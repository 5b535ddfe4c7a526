/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/base/tp-types.h>

G_BEGIN_DECLS

TPOOL_EXPORT void tp_future_wait_async (TpFuture *future,
                                        GCancellable *cancellable,
                                        GAsyncReadyCallback callback,
                                        gpointer user_data);
TPOOL_EXPORT gboolean tp_future_wait_finish (TpFuture *future,
                                             GAsyncResult *result,
                                             GError **error);

G_END_DECLS
