/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-task.h>

G_BEGIN_DECLS

#define TP_TYPE_CONTEXT_TASK (tp_context_task_get_type ())

TPOOL_EXPORT
G_DECLARE_FINAL_TYPE (TpContextTask, tp_context_task, TP, CONTEXT_TASK, TpTask)

TPOOL_EXPORT TpTask *
tp_context_task_new (TpFutureFunc func, gpointer user_data, GDestroyNotify destroy);
TPOOL_EXPORT TpTask *tp_context_task_new_with_closure (GClosure *closure);

G_END_DECLS
