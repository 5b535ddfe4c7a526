/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/base/tp-types.h>

G_BEGIN_DECLS

TPOOL_EXPORT TpFuture *tp_future_all (TpFuture *const *futures, guint n_futures);
TPOOL_EXPORT TpFuture *tp_future_any (TpFuture *const *futures, guint n_futures);

G_END_DECLS
