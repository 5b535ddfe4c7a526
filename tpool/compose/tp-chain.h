/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/object/tp-executor.h>

G_BEGIN_DECLS

/**
 * TpChainFunc:
 * @future: the future of this run
 * @previous: the future that it follows, which has succeeded
 * @user_data: (closure): the data given with the function
 *
 * A continuation. It runs on a worker, and gives @future a result.
 */
typedef void (*TpChainFunc) (TpFuture *future, TpFuture *previous, gpointer user_data);

TPOOL_EXPORT TpFuture *tp_future_chain_with (TpFuture *future,
                                             TpExecutor *executor,
                                             TpChainFunc func,
                                             gpointer user_data,
                                             GDestroyNotify destroy,
                                             GError **error);

G_END_DECLS
