/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/object/tp-task.h>

G_BEGIN_DECLS

#define TP_TYPE_SCRIPT_TASK (tp_script_task_get_type ())

TPOOL_EXPORT
G_DECLARE_FINAL_TYPE (TpScriptTask, tp_script_task, TP, SCRIPT_TASK, TpTask)

TPOOL_EXPORT TpTask *
tp_script_task_new (const char *module_uri, const char *export_name, const char *arguments_json);

TPOOL_EXPORT const char *tp_script_task_get_module_uri (TpScriptTask *self);
TPOOL_EXPORT const char *tp_script_task_get_export_name (TpScriptTask *self);
TPOOL_EXPORT const char *tp_script_task_get_arguments_json (TpScriptTask *self);

G_END_DECLS
