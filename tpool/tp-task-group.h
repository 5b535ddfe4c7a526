/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-executor.h>

G_BEGIN_DECLS

#define TP_TYPE_TASK_GROUP (tp_task_group_get_type ())

TPOOL_EXPORT
G_DECLARE_FINAL_TYPE (TpTaskGroup, tp_task_group, TP, TASK_GROUP, GObject)

TPOOL_EXPORT TpTaskGroup *tp_task_group_new (TpExecutor *executor);

TPOOL_EXPORT TpFuture *tp_task_group_submit_task (TpTaskGroup *self, TpTask *task, GError **error);
TPOOL_EXPORT void tp_task_group_cancel (TpTaskGroup *self);
TPOOL_EXPORT void tp_task_group_close (TpTaskGroup *self);
TPOOL_EXPORT gboolean tp_task_group_is_closed (TpTaskGroup *self);

TPOOL_EXPORT gboolean tp_task_group_wait (TpTaskGroup *self,
                                          GTimeSpan timeout,
                                          GCancellable *cancellable,
                                          GError **error);
TPOOL_EXPORT void tp_task_group_wait_async (TpTaskGroup *self,
                                            GCancellable *cancellable,
                                            GAsyncReadyCallback callback,
                                            gpointer user_data);
TPOOL_EXPORT gboolean tp_task_group_wait_finish (TpTaskGroup *self,
                                                 GAsyncResult *result,
                                                 GError **error);

TPOOL_EXPORT TpExecutor *tp_task_group_get_executor (TpTaskGroup *self);
TPOOL_EXPORT GObject *tp_task_group_get_owner (TpTaskGroup *self);
TPOOL_EXPORT void tp_task_group_set_owner (TpTaskGroup *self, gpointer owner);
TPOOL_EXPORT guint tp_task_group_get_max_concurrency (TpTaskGroup *self);
TPOOL_EXPORT void tp_task_group_set_max_concurrency (TpTaskGroup *self, guint limit);
TPOOL_EXPORT TpKeyPolicy tp_task_group_get_key_policy (TpTaskGroup *self);
TPOOL_EXPORT void tp_task_group_set_key_policy (TpTaskGroup *self, TpKeyPolicy policy);
TPOOL_EXPORT gboolean tp_task_group_get_paused (TpTaskGroup *self);
TPOOL_EXPORT void tp_task_group_set_paused (TpTaskGroup *self, gboolean paused);
TPOOL_EXPORT guint tp_task_group_get_n_expected (TpTaskGroup *self);
TPOOL_EXPORT void tp_task_group_set_n_expected (TpTaskGroup *self, guint n_expected);

TPOOL_EXPORT gboolean tp_task_group_get_busy (TpTaskGroup *self);
TPOOL_EXPORT guint tp_task_group_get_n_pending (TpTaskGroup *self);
TPOOL_EXPORT double tp_task_group_get_progress (TpTaskGroup *self);

G_END_DECLS
