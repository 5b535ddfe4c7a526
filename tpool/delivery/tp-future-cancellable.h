/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/base/tp-types.h>

G_BEGIN_DECLS

TPOOL_EXPORT GCancellable *tp_future_get_cancellable (TpFuture *future);

G_END_DECLS
