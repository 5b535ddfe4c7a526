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

TPOOL_EXPORT gboolean tp_future_try_wait (TpFuture *future, GTimeSpan timeout, GError **error);
TPOOL_EXPORT void tp_future_lend_place (TpFuture *lender, TpFuture *child);

G_END_DECLS
