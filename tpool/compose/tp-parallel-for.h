/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/object/tp-executor.h>

G_BEGIN_DECLS

/**
 * TpRangeFunc:
 * @begin: the first index
 * @end: one past the last index
 * @user_data: (closure): the data given with the function
 *
 * The body of a parallel loop, for one part of its range. It runs on the
 * calling thread and on workers, several parts at once.
 */
typedef void (*TpRangeFunc) (gsize begin, gsize end, gpointer user_data);

TPOOL_EXPORT gboolean tp_executor_parallel_for (TpExecutor *self,
                                                gsize begin,
                                                gsize end,
                                                gsize grain,
                                                TpRangeFunc func,
                                                gpointer user_data,
                                                GCancellable *cancellable,
                                                GError **error);

G_END_DECLS
