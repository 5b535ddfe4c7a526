/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The calls of the JavaScript layer, and the hand-over of their events.
 *
 * JavaScript gives each call a number and keeps its promise, function and outcome, since nothing in
 * C keeps a JavaScript value alive. C tells it what happens through one closure, which acknowledges
 * each event. GJS may drop a callback, so an event that is not acknowledged is sent again.
 *
 * Only post_event() may be called on another thread than JavaScript's. */

#include "tpool/tp-bindings.h"

#include "tpool/bindings/tp-gjs-private.h"
#include "tpool/builtin/tp-script-private.h"
#include "tpool/tp-context-task.h"
#include "tpool/tp-future.h"
#include "tpool/tp-task-group.h"

#define RUNNER_KEY "tp-js-runner"
#define LEAST_SHARED_SIZE 65536

/* A run of a task. It lasts until JavaScript has acknowledged that it is over, which is after its
 * function has ended, even if that goes on for calls that have joined it. */
typedef struct
{
  guint id;
  TpExecutor *executor;
  TpTask *task;
  gulong progress_handler;
  TpFuture *running; /* while its function runs, the future that this must end */
  GAsyncResult *result;
} Call;

typedef struct
{
  TpJsEvent kind;
  guint id;
} Event;

static GClosure *handler;
static GHashTable *calls; /* a Call for each number */

static Call *
find_call (guint id)
{
  return calls != NULL ? g_hash_table_lookup (calls, GUINT_TO_POINTER (id)) : NULL;
}

static TpFuture *
find_running (guint id)
{
  return find_call (id) != NULL ? find_call (id)->running : NULL;
}

static void
call_free (gpointer data)
{
  g_autofree Call *call = data;

  /* The task may be left to the garbage collector, which does not know the size of these. */
  if (TP_IS_SCRIPT_TASK (call->task))
    g_clear_pointer (&TP_SCRIPT_TASK (call->task)->pieces, g_ptr_array_unref);

  g_object_unref (call->result);
  g_object_unref (call->task);
  g_object_unref (call->executor);
  tp_js_release_collector ();
}

/* The hand-over */

/* Returns whether JavaScript has taken the event. */
static gboolean
offer_event (const Event *event)
{
  GValue arguments[2] = { G_VALUE_INIT, G_VALUE_INIT };
  GValue is_taken = G_VALUE_INIT;

  g_value_set_uint (g_value_init (&arguments[0], G_TYPE_UINT), event->kind);
  g_value_set_uint (g_value_init (&arguments[1], G_TYPE_UINT), event->id);
  g_closure_invoke (handler, g_value_init (&is_taken, G_TYPE_BOOLEAN), 2, arguments, NULL);

  /* GJS invalidates its closures as it shuts down. */
  if (!g_value_get_boolean (&is_taken) && !handler->is_invalid)
    return FALSE;

  if (event->kind == TP_JS_EVENT_SUCCEEDED || event->kind == TP_JS_EVENT_FAILED)
    g_hash_table_remove (calls, GUINT_TO_POINTER (event->id));

  return TRUE;
}

static gboolean
offer_posted_event (gpointer event)
{
  if (offer_event (event))
    return G_SOURCE_REMOVE;

  /* A collection that has stopped half-way blocks all callbacks, and may never go on by itself. */
  tp_js_collect ();

  return G_SOURCE_CONTINUE;
}

static void
post_event (TpJsEvent kind, guint id)
{
  g_idle_add_full (G_PRIORITY_DEFAULT, offer_posted_event,
                   g_memdup2 (&(Event){ kind, id }, sizeof (Event)), g_free);
}

static void
send_event (TpJsEvent kind, guint id)
{
  if (!offer_event (&(Event){ kind, id }))
    post_event (kind, id);
}

/**
 * tp_js_set_handler:
 * @closure: is given a [enum@JsEvent] and the number of a call, and returns %TRUE
 *
 * Sets where the events of all calls go. It can be set only once.
 *
 * Since: 1.1
 */
void
tp_js_set_handler (GClosure *closure)
{
  g_return_if_fail (closure != NULL);
  g_return_if_fail (handler == NULL);

  handler = g_closure_ref (closure);
  g_closure_sink (handler);
  calls = g_hash_table_new_full (NULL, NULL, NULL, call_free);
}

/* Any task */

static void
progress_cb (GObject *task, GParamSpec *pspec, gpointer id)
{
  if (g_str_has_prefix (pspec->name, "progress"))
    send_event (TP_JS_EVENT_PROGRESS, GPOINTER_TO_UINT (id));
}

static void
finished_cb (GObject *executor, GAsyncResult *result, gpointer data)
{
  g_autoptr (GError) error = NULL;
  Call *call = data;

  g_clear_signal_handler (&call->progress_handler, call->task);
  call->result = g_object_ref (result);
  tp_executor_run_finish (call->executor, result, &error);
  send_event (error == NULL ? TP_JS_EVENT_SUCCEEDED : TP_JS_EVENT_FAILED, call->id);
}

/**
 * tp_js_submit:
 * @id: a number that no other call has
 * @executor: where to run the task
 * @task: (nullable): the task, or %NULL for that of [func@js_new_function_task]
 * @group: (nullable): a group to set on the task
 * @cancellable: (nullable): cancels the task
 * @wants_progress: whether to send %TP_JS_EVENT_PROGRESS
 *
 * Starts a call, which ends with %TP_JS_EVENT_SUCCEEDED or %TP_JS_EVENT_FAILED.
 *
 * Since: 1.1
 */
void
tp_js_submit (guint id,
              TpExecutor *executor,
              TpTask *task,
              TpTaskGroup *group,
              GCancellable *cancellable,
              gboolean wants_progress)
{
  Call *call;

  g_return_if_fail (handler != NULL && find_call (id) == NULL);
  g_return_if_fail (TP_IS_EXECUTOR (executor));

  tp_js_hold_collector ();
  call = g_new0 (Call, 1);
  g_hash_table_insert (calls, GUINT_TO_POINTER (id), call);
  call->id = id;
  call->executor = g_object_ref (executor);
  call->task = task != NULL ? g_object_ref (task) : tp_js_new_function_task (id);

  if (group != NULL)
    tp_task_set_group (call->task, group);
  if (wants_progress)
    call->progress_handler =
        g_signal_connect (call->task, "notify", G_CALLBACK (progress_cb), GUINT_TO_POINTER (id));

  tp_executor_run_async (executor, call->task, cancellable, finished_cb, call);
}

/**
 * tp_js_get_task:
 * @id: a call
 *
 * Gets the task of a call.
 *
 * Returns: (transfer none) (nullable): the task, or %NULL if the call is over
 *
 * Since: 1.1
 */
TpTask *
tp_js_get_task (guint id)
{
  return find_call (id) != NULL ? find_call (id)->task : NULL;
}

/**
 * tp_js_finish:
 * @id: a call whose last event is being handled
 * @error: why its task did not succeed
 *
 * Gets the outcome of a call.
 *
 * Returns: (transfer none) (nullable): the value, if there is one
 *
 * Since: 1.1
 */
const GValue *
tp_js_finish (guint id, GError **error)
{
  Call *call = find_call (id);

  g_return_val_if_fail (call != NULL && call->result != NULL, NULL);

  return tp_executor_run_finish (call->executor, call->result, error);
}

/* The functions of limit() */

static void
interrupted_cb (GCancellable *cancellable, gpointer id)
{
  post_event (TP_JS_EVENT_INTERRUPTED, GPOINTER_TO_UINT (id));
}

static void
start_function (TpFuture *future, gpointer id)
{
  Call *call = find_call (GPOINTER_TO_UINT (id));

  /* A task that is submitted again, after shutdown_now() has returned it, has no function. */
  if (call == NULL || call->running != NULL)
    return;

  call->running = tp_future_ref (future);
  send_event (TP_JS_EVENT_START, call->id);
}

/**
 * tp_js_new_function_task:
 * @id: the call that will submit the task
 *
 * Makes a [class@ContextTask] that sends %TP_JS_EVENT_START when its turn comes.
 *
 * Returns: (transfer full): the task
 *
 * Since: 1.1
 */
TpTask *
tp_js_new_function_task (guint id)
{
  return tp_context_task_new (start_function, GUINT_TO_POINTER (id), NULL);
}

/**
 * tp_js_watch_interruption:
 * @id: a call whose function is starting
 *
 * Asks for %TP_JS_EVENT_INTERRUPTED, which a function that takes no cancellable
 * does without.
 *
 * Since: 1.1
 */
void
tp_js_watch_interruption (guint id)
{
  TpFuture *future = find_running (id);

  g_return_if_fail (future != NULL);

  g_cancellable_connect (tp_future_get_cancellable (future), G_CALLBACK (interrupted_cb),
                         GUINT_TO_POINTER (id), NULL);
}

/**
 * tp_js_report_progress:
 * @id: a call
 * @fraction: how far its function has come
 * @text: (nullable): what it is doing
 *
 * Reports progress, unless the function has returned.
 *
 * Since: 1.1
 */
void
tp_js_report_progress (guint id, double fraction, const char *text)
{
  TpFuture *future = find_running (id);

  if (future != NULL)
    tp_future_report_progress (future, fraction, text);
}

/**
 * tp_js_lend_place:
 * @lender: a call whose function or stream waits
 * @id: the call that it waits for
 *
 * Does [method@Future.lend_place], unless either call is over.
 *
 * Since: 1.1
 */
void
tp_js_lend_place (guint lender, guint id)
{
  TpTask *task = tp_js_get_task (lender), *child_task = tp_js_get_task (id);
  g_autoptr (TpFuture) stream = TP_IS_SCRIPT_TASK (task) ? tp_task_get_future (task) : NULL;
  g_autoptr (TpFuture) child = child_task != NULL ? tp_task_get_future (child_task) : NULL;
  TpFuture *future = stream != NULL ? stream : find_running (lender);

  if (future != NULL && child != NULL)
    tp_future_lend_place (future, child);
}

static void
forget_runner (gpointer id)
{
  post_event (TP_JS_EVENT_FORGOTTEN, GPOINTER_TO_UINT (id));
}

/**
 * tp_js_return:
 * @id: a call whose function has returned or thrown
 * @is_shared: whether other calls may ask for the outcome, until %TP_JS_EVENT_FORGOTTEN
 *
 * Ends the task of a function, which gives up its place.
 *
 * Since: 1.1
 */
void
tp_js_return (guint id, gboolean is_shared)
{
  g_autoptr (TpFuture) future = find_running (id);
  g_autoptr (GObject) token = NULL;

  g_return_if_fail (future != NULL);

  find_call (id)->running = NULL;
  if (!is_shared)
    {
      tp_future_return_void (future);
      return;
    }

  /* JavaScript keeps the outcome under @id for as long as any joined call has this token. */
  token = g_object_new (G_TYPE_OBJECT, NULL);
  g_object_set_data_full (token, RUNNER_KEY, GUINT_TO_POINTER (id), forget_runner);
  tp_future_return_object (future, token);
}

/**
 * tp_js_get_runner:
 * @id: a call for which %TP_JS_EVENT_SUCCEEDED is being handled
 *
 * Finds the function whose outcome a call with a key has.
 *
 * Returns: the number of that function's call, or 0 if the run was of another kind of task
 *
 * Since: 1.1
 */
guint
tp_js_get_runner (guint id)
{
  const GValue *value = tp_js_finish (id, NULL);

  if (!G_VALUE_HOLDS_OBJECT (value) || g_value_get_object (value) == NULL)
    return 0;

  return GPOINTER_TO_UINT (g_object_get_data (g_value_get_object (value), RUNNER_KEY));
}

/* The tasks of script() and stream(), which carry any value that JavaScript can clone */

/**
 * tp_js_new_script_task:
 * @module_uri: the module
 * @export_name: (nullable): the function, or %NULL for the default export
 * @text: the text of its encoded arguments
 * @items: (nullable): for a generator, a channel of values that gets what it yields
 * @permits: (nullable): for a generator, a channel from which it takes an item before it goes on
 *
 * Makes a script task whose arguments, items and result are encoded values.
 * Each item and the result is a string, or a variant of type `(say)` if it has
 * binary data.
 *
 * Returns: (transfer full): the task
 *
 * Since: 1.1
 */
TpScriptTask *
tp_js_new_script_task (const char *module_uri,
                       const char *export_name,
                       const char *text,
                       TpChannel *items,
                       TpChannel *permits)
{
  TpScriptTask *task = TP_SCRIPT_TASK (tp_script_task_new (module_uri, export_name, text));

  task->has_encoded_values = TRUE;
  task->pieces = g_ptr_array_new_with_free_func ((GDestroyNotify) g_bytes_unref);
  g_set_object (&task->permits, permits);
  g_set_object (&task->items, items);

  return task;
}

/**
 * tp_js_add_script_data:
 * @task: a task that has not been submitted
 * @piece: the next piece of its arguments' binary data
 *
 * Adds to the arguments of a task from [func@js_new_script_task].
 *
 * Since: 1.1
 */
void
tp_js_add_script_data (TpScriptTask *task, GBytes *piece)
{
  g_return_if_fail (TP_IS_SCRIPT_TASK (task) && task->pieces != NULL);

  g_ptr_array_add (task->pieces, g_bytes_ref (piece));
}

/**
 * tp_js_get_reply_piece:
 * @reply: an item or a result that has binary data
 * @offset: where the piece starts in that data
 * @size: its size
 *
 * Gets a piece of the data of an encoded value. A small one is a copy, so that
 * it does not keep the rest alive.
 *
 * Returns: (transfer full) (nullable): the piece, or %NULL if the data ends before it does
 *
 * Since: 1.1
 */
GBytes *
tp_js_get_reply_piece (GVariant *reply, guint offset, guint size)
{
  g_autoptr (GVariant) array = g_variant_get_child_value (reply, 1);
  g_autoptr (GBytes) data = g_variant_get_data_as_bytes (array);

  if ((guint64) offset + size > g_bytes_get_size (data))
    return NULL;
  if (size < LEAST_SHARED_SIZE)
    return g_bytes_new ((const char *) g_bytes_get_data (data, NULL) + offset, size);

  return g_bytes_new_from_bytes (data, offset, size);
}
