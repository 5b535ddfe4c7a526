/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-task.h>

G_BEGIN_DECLS

/**
 * TP_SCRIPT_ERROR:
 *
 * The domain of [error@ScriptError].
 */
#define TP_SCRIPT_ERROR (tp_script_error_quark ())

/**
 * TP_SCRIPT_MAX_MESSAGE_SIZE:
 *
 * The most bytes that the call of a [class@ScriptTask], or its reply, may take: 128 MiB.
 */
#define TP_SCRIPT_MAX_MESSAGE_SIZE 134217728

/**
 * TpScriptError:
 * @TP_SCRIPT_ERROR_THROWN: the function threw, or its promise was rejected
 * @TP_SCRIPT_ERROR_IMPORT: the module is missing, or could not be evaluated
 * @TP_SCRIPT_ERROR_NO_EXPORT: the module exports no function of that name
 * @TP_SCRIPT_ERROR_NOT_JSON: the arguments are not a JSON array, or the result cannot be sent
 * @TP_SCRIPT_ERROR_TOO_LARGE: a message is over [const@SCRIPT_MAX_MESSAGE_SIZE]
 * @TP_SCRIPT_ERROR_SPAWN_FAILED: `gjs` could not be started
 * @TP_SCRIPT_ERROR_CRASHED: the child exited or was killed before it had replied
 * @TP_SCRIPT_ERROR_GARBLED: the child sent something that is not a reply
 *
 * The errors of a [class@ScriptTask].
 */
typedef enum
{
  TP_SCRIPT_ERROR_THROWN,
  TP_SCRIPT_ERROR_IMPORT,
  TP_SCRIPT_ERROR_NO_EXPORT,
  TP_SCRIPT_ERROR_NOT_JSON,
  TP_SCRIPT_ERROR_TOO_LARGE,
  TP_SCRIPT_ERROR_SPAWN_FAILED,
  TP_SCRIPT_ERROR_CRASHED,
  TP_SCRIPT_ERROR_GARBLED,
} TpScriptError;

TPOOL_EXPORT GQuark tp_script_error_quark (void);

#define TP_TYPE_SCRIPT_TASK (tp_script_task_get_type ())

TPOOL_EXPORT
G_DECLARE_FINAL_TYPE (TpScriptTask, tp_script_task, TP, SCRIPT_TASK, TpTask)

TPOOL_EXPORT TpTask *
tp_script_task_new (const char *module_uri, const char *export_name, const char *arguments_json);

TPOOL_EXPORT const char *tp_script_task_get_module_uri (TpScriptTask *self);
TPOOL_EXPORT const char *tp_script_task_get_export_name (TpScriptTask *self);
TPOOL_EXPORT const char *tp_script_task_get_arguments_json (TpScriptTask *self);
TPOOL_EXPORT guint tp_script_task_get_max_child_calls (TpScriptTask *self);
TPOOL_EXPORT void tp_script_task_set_max_child_calls (TpScriptTask *self, guint calls);
TPOOL_EXPORT guint64 tp_script_task_get_max_child_bytes (TpScriptTask *self);
TPOOL_EXPORT void tp_script_task_set_max_child_bytes (TpScriptTask *self, guint64 bytes);

G_END_DECLS
