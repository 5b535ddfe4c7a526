/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/base/tp-types.h>

G_BEGIN_DECLS

TPOOL_EXPORT gboolean tp_future_cancel (TpFuture *future, gboolean interrupt);
TPOOL_EXPORT gboolean tp_future_wait (TpFuture *future,
                                      GTimeSpan timeout,
                                      GCancellable *cancellable,
                                      GError **error);

G_END_DECLS
