/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-executor.h>

G_BEGIN_DECLS

#define TP_TYPE_MAP (tp_map_get_type ())

TPOOL_EXPORT
G_DECLARE_FINAL_TYPE (TpMap, tp_map, TP, MAP, GObject)

/**
 * TpTaskFactory:
 * @index: how many tasks it has made before
 * @user_data: (closure): the data given with the function
 *
 * Makes the next task of a [class@Map], on the thread that asks for a result.
 *
 * Returns: (transfer full) (nullable): the task, or %NULL if there are no more
 */
typedef TpTask *(*TpTaskFactory) (guint64 index, gpointer user_data);

/**
 * TpItemSource: (skip)
 * @out_item: where to put the item
 * @user_data: the data given with the function
 *
 * Gives the next input of a [class@Map], on the thread that asks for a result.
 *
 * Returns: %FALSE if there are no more
 */
typedef gboolean (*TpItemSource) (gpointer *out_item, gpointer user_data);

TPOOL_EXPORT TpMap *tp_executor_map_items (TpExecutor *self,
                                           guint window,
                                           TpFutureFunc work,
                                           GDestroyNotify item_destroy,
                                           TpItemSource source,
                                           gpointer user_data,
                                           GDestroyNotify destroy);
TPOOL_EXPORT TpMap *tp_executor_map_tasks (TpExecutor *self,
                                           guint window,
                                           TpTaskFactory factory,
                                           gpointer user_data,
                                           GDestroyNotify destroy);

TPOOL_EXPORT TpFuture *
tp_map_next (TpMap *self, GTimeSpan timeout, GCancellable *cancellable, GError **error);
TPOOL_EXPORT void tp_map_next_async (TpMap *self,
                                     GCancellable *cancellable,
                                     GAsyncReadyCallback callback,
                                     gpointer user_data);
TPOOL_EXPORT TpFuture *tp_map_next_finish (TpMap *self, GAsyncResult *result, GError **error);
TPOOL_EXPORT void tp_map_cancel (TpMap *self);

G_END_DECLS
