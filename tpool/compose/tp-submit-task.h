/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/compose/tp-task-group.h>

G_BEGIN_DECLS

TPOOL_EXPORT TpFuture *tp_executor_submit_task (TpExecutor *self, TpTask *task, GError **error);
TPOOL_EXPORT void tp_executor_run_async (TpExecutor *self,
                                         TpTask *task,
                                         GCancellable *cancellable,
                                         GAsyncReadyCallback callback,
                                         gpointer user_data);
TPOOL_EXPORT const GValue *
tp_executor_run_finish (TpExecutor *self, GAsyncResult *result, GError **error);

TPOOL_EXPORT TpFuture *
tp_executor_schedule (TpExecutor *self, TpTask *task, GTimeSpan delay, GError **error);
TPOOL_EXPORT TpFuture *tp_executor_schedule_at_fixed_rate (
    TpExecutor *self, TpTask *task, GTimeSpan initial_delay, GTimeSpan period, GError **error);
TPOOL_EXPORT TpFuture *tp_executor_schedule_with_fixed_delay (
    TpExecutor *self, TpTask *task, GTimeSpan initial_delay, GTimeSpan delay, GError **error);

TPOOL_EXPORT TpFuture *tp_task_group_submit_task (TpTaskGroup *self, TpTask *task, GError **error);

G_END_DECLS
