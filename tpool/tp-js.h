/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the JavaScript layer is built on. This is not stable API. */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-channel.h>
#include <tpool/tp-executor.h>
#include <tpool/tp-script-task.h>

G_BEGIN_DECLS

/**
 * TpJsEvent:
 * @TP_JS_EVENT_START: the function of a call is to start, and to end with [func@js_return]
 * @TP_JS_EVENT_INTERRUPTED: that function is asked to stop
 * @TP_JS_EVENT_PROGRESS: the progress of the call's task has changed
 * @TP_JS_EVENT_SUCCEEDED: the call is over, and [func@js_finish] gives its value
 * @TP_JS_EVENT_FAILED: the call is over, and [func@js_finish] gives its error
 * @TP_JS_EVENT_FORGOTTEN: no other call will ask for the shared outcome of this one
 *
 * What the library tells the JavaScript layer about a call. This is not stable API.
 *
 * Since: 1.1
 */
typedef enum
{
  TP_JS_EVENT_START,
  TP_JS_EVENT_INTERRUPTED,
  TP_JS_EVENT_PROGRESS,
  TP_JS_EVENT_SUCCEEDED,
  TP_JS_EVENT_FAILED,
  TP_JS_EVENT_FORGOTTEN,
} TpJsEvent;

TPOOL_EXPORT void tp_js_set_handler (GClosure *closure);

TPOOL_EXPORT void tp_js_submit (guint id,
                                TpExecutor *executor,
                                TpTask *task,
                                TpTaskGroup *group,
                                GCancellable *cancellable,
                                gboolean wants_progress);
TPOOL_EXPORT void tp_js_cancel (guint id);
TPOOL_EXPORT const GValue *tp_js_finish (guint id, GError **error);

TPOOL_EXPORT TpTask *tp_js_new_function_task (guint id);
TPOOL_EXPORT void tp_js_watch_interruption (guint id);
TPOOL_EXPORT void tp_js_report_progress (guint id, double fraction, const char *text);
TPOOL_EXPORT void tp_js_return (guint id, gboolean is_shared);
TPOOL_EXPORT void tp_js_lend_place (guint lender, guint id);
TPOOL_EXPORT guint tp_js_get_runner (guint id);

TPOOL_EXPORT TpScriptTask *tp_js_new_script_task (const char *module_uri,
                                                  const char *export_name,
                                                  const char *text,
                                                  TpChannel *items);
TPOOL_EXPORT void tp_js_add_script_data (TpScriptTask *task, GBytes *piece);
TPOOL_EXPORT void tp_js_clear_script_data (TpScriptTask *task);
TPOOL_EXPORT char *tp_js_get_reply_text (GVariant *reply);
TPOOL_EXPORT GBytes *tp_js_get_reply_piece (GVariant *reply, guint offset, guint size);

TPOOL_EXPORT void tp_js_receive (guint id, TpChannel *channel);
TPOOL_EXPORT GAsyncResult *tp_js_get_result (guint id);

TPOOL_EXPORT void tp_js_hold_collector (void);

G_END_DECLS
