/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the Python, JavaScript and Vala layers are built on. Only the Vala part is stable API. */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-channel.h>
#include <tpool/tp-executor.h>
#include <tpool/tp-script-task.h>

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

/* The C half of the Python override. None of it is stable API. */

/**
 * TpPythonEvent:
 * @TP_PYTHON_EVENT_RUN_BARE: run a call that has no task. Yes means that it has succeeded and needs
 *   no %TP_PYTHON_EVENT_ENDED
 * @TP_PYTHON_EVENT_RUN_TASK: run a call that has a task. Yes means that it has succeeded
 * @TP_PYTHON_EVENT_RUN_SUBCLASS: run the method of a Python subclass of [class@Task]
 * @TP_PYTHON_EVENT_SUCCEEDED: the call's future has ended as %TP_PYTHON_EVENT_RUN_TASK said
 * @TP_PYTHON_EVENT_ENDED: the call's future has ended in any other way
 * @TP_PYTHON_EVENT_DELIVER: on the submitter's context: give the call's outcome to its callbacks
 * @TP_PYTHON_EVENT_DELIVER_STALE: the same, but tell them that the call was cancelled
 * @TP_PYTHON_EVENT_PROGRESS: on the submitter's context: the call's task has made progress
 * @TP_PYTHON_EVENT_ITEMS: on the caller's context: [func@python_receive] has its result
 * @TP_PYTHON_EVENT_RUN_RANGE: run a part of [func@python_parallel_for]
 * @TP_PYTHON_EVENT_FORGET: answer yes; it comes with %TP_PYTHON_EVENT_LAST
 * @TP_PYTHON_EVENT_START_THREAD: start a thread that calls [method@PythonThread.run]. Yes means
 *   that it has started
 * @TP_PYTHON_EVENT_HOST_THREAD: call [method@PythonThread.run] on this thread
 * @TP_PYTHON_EVENT_CHECK: the main thread is waiting. Yes means that it should go on
 * @TP_PYTHON_EVENT_LAST: added to an event: if the answer is yes, forget the call as well
 *
 * What C tells the Python override. It is not stable API.
 *
 * Since: 1.1
 */
typedef enum
{
  TP_PYTHON_EVENT_RUN_BARE,
  TP_PYTHON_EVENT_RUN_TASK,
  TP_PYTHON_EVENT_RUN_SUBCLASS,
  TP_PYTHON_EVENT_SUCCEEDED,
  TP_PYTHON_EVENT_ENDED,
  TP_PYTHON_EVENT_DELIVER,
  TP_PYTHON_EVENT_DELIVER_STALE,
  TP_PYTHON_EVENT_PROGRESS,
  TP_PYTHON_EVENT_ITEMS,
  TP_PYTHON_EVENT_RUN_RANGE,
  TP_PYTHON_EVENT_FORGET,
  TP_PYTHON_EVENT_START_THREAD,
  TP_PYTHON_EVENT_HOST_THREAD,
  TP_PYTHON_EVENT_CHECK,
  TP_PYTHON_EVENT_LAST = 16,
} TpPythonEvent;

/**
 * TpPythonReceiver:
 * @message: 32 times the id of a call or an executor, plus a [enum@PythonEvent]
 * @user_data: (closure): the data given with the function
 *
 * A function through which C calls the Python override. It has one argument so
 * that it can be a generator's `send` method. It is not stable API.
 *
 * Returns: 1 for yes, 0 for no, or -1 to be given the message again
 *
 * Since: 1.1
 */
typedef int (*TpPythonReceiver) (guint64 message, gpointer user_data);

typedef struct _TpPythonThread TpPythonThread;

TPOOL_EXPORT void
tp_python_connect (int depth, TpPythonReceiver func, gpointer user_data, GDestroyNotify destroy);
TPOOL_EXPORT void tp_python_disconnect (void);
TPOOL_EXPORT void tp_python_get_subject (
    TpFuture **future, GObject **object, TpPythonThread **thread, gsize *begin, gsize *end);

TPOOL_EXPORT int tp_python_get_wakeup_fd (GMainContext *context);
TPOOL_EXPORT GMainContext *tp_python_swap_context (GMainContext *context);
TPOOL_EXPORT void tp_python_await_short_calls (void);

TPOOL_EXPORT TpFuture *
tp_python_submit (TpExecutor *executor, guint64 id, gboolean wants_delivery, GError **error);
TPOOL_EXPORT TpFuture *tp_python_submit_task (TpExecutor *executor,
                                              guint64 id,
                                              gboolean wants_delivery,
                                              gboolean wants_progress,
                                              TpTask *task,
                                              const char *name,
                                              int priority,
                                              TpTaskGroup *group,
                                              const char *key,
                                              GCancellable *cancellable,
                                              gint64 delay,
                                              gint64 timeout,
                                              GError **error);
TPOOL_EXPORT void tp_python_run_subclass (TpTask *task, TpFuture *future);
TPOOL_EXPORT void tp_task_python_drop (TpTask *self);
TPOOL_EXPORT void tp_python_receive (TpChannel *channel, guint max_items, guint64 id);
TPOOL_EXPORT gboolean tp_python_parallel_for (TpExecutor *executor,
                                              gsize begin,
                                              gsize end,
                                              gsize grain,
                                              guint64 id,
                                              GCancellable *cancellable,
                                              GError **error);

TPOOL_EXPORT GType tp_python_thread_get_type (void);
TPOOL_EXPORT void tp_python_thread_run (TpPythonThread *thread);
TPOOL_EXPORT void tp_python_adopt (TpExecutor *executor, guint id);
TPOOL_EXPORT void tp_python_end_delays (TpExecutor *executor);

/* What the JavaScript layer is built on. This is not stable API. */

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
TPOOL_EXPORT TpTask *tp_js_get_task (guint id);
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
                                                  TpChannel *items,
                                                  TpChannel *permits);
TPOOL_EXPORT void tp_js_add_script_data (TpScriptTask *task, GBytes *piece);
TPOOL_EXPORT GBytes *tp_js_get_reply_piece (GVariant *reply, guint offset, guint size);

TPOOL_EXPORT void tp_js_hold_collector (void);

/* The C side of Vala's generic methods. Compiled Vala programs call these, so they are stable. */

/**
 * TpValaFunc: (skip)
 * @cancellable: cancelled when the call is
 * @user_data: the data given with the function
 * @error: why it failed
 *
 * The work of Vala's `Executor.call<T>`. It runs on a worker.
 *
 * Returns: the result, which is ignored if @error is set
 *
 * Since: 1.1
 */
typedef gpointer (*TpValaFunc) (GCancellable *cancellable, gpointer user_data, GError **error);

TPOOL_EXPORT void tp_vala_call (TpExecutor *executor,
                                GType result_type,
                                GBoxedCopyFunc result_copy,
                                GDestroyNotify result_destroy,
                                TpValaFunc func,
                                gpointer func_data,
                                GDestroyNotify func_destroy,
                                GCancellable *cancellable,
                                GAsyncReadyCallback callback,
                                gpointer user_data);
TPOOL_EXPORT gpointer tp_vala_call_finish (TpExecutor *executor,
                                           GAsyncResult *result,
                                           GError **error);

TPOOL_EXPORT TpChannel *tp_vala_channel_new (GType item_type,
                                             GBoxedCopyFunc item_copy,
                                             GDestroyNotify item_destroy,
                                             guint capacity);

G_END_DECLS
