/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpScriptTask: the type, and how its work calls a child process. */

#include "tpool/builtin/tp-script-private.h"

#include "tpool/task/tp-task-private.h"

/**
 * TpScriptTask:
 *
 * A task that calls an exported function of an ES module in a `gjs` child
 * process, so that JavaScript can use every core.
 *
 * JavaScript programs use it through `script()`. With this module,
 *
 * ```js
 * // file: primes.js
 * export function isPrime(n) {
 *     for (let d = 2; d * d <= n; d++) {
 *         if (n % d === 0)
 *             return false;
 *     }
 *     return n > 1;
 * }
 * ```
 *
 * a program makes the call in a child, and awaits its result:
 *
 * ```js
 * import Gio from 'gi://Gio';
 * import Tp from 'gi://Tp?version=1.0';
 *
 * const folder = Gio.File.new_for_uri(import.meta.url).get_parent();
 * const module = folder.get_child('primes.js').get_uri();
 *
 * print(await Tp.Executor.get_default().script(module, 'isPrime', [2 ** 31 - 1]));
 * ```
 *
 * The function may be asynchronous. Its arguments and its result travel as JSON:
 * the task's value is the JSON text of the result, and it has none if that is
 * `undefined`. The function reports progress with
 * `this.reportProgress (fraction, text)`.
 *
 * Each worker starts `gjs` from the `PATH` for its first script task, and keeps
 * that child, with the modules it has imported, for later ones. The child shares
 * the standard output and error of the process. It is killed when its task is
 * interrupted, when its worker leaves, and when the process ends in any way. So
 * are the processes that it has started. Starting the child and importing the
 * module do not count against [property@Task:timeout], for up to three seconds.
 *
 * A module may be in a `GResource` that the process has registered. The child
 * then gets a copy of the process's resources.
 *
 * A `GLib.Error` that the function throws keeps its domain and code. Other
 * failures are in [error@ScriptError], and fail that task alone. The caller-runs
 * policy counts as abort.
 */

G_DEFINE_FINAL_TYPE (TpScriptTask, tp_script_task, TP_TYPE_TASK)

enum
{
  PROP_MODULE_URI = 1,
  PROP_EXPORT_NAME,
  PROP_ARGUMENTS_JSON,
  PROP_MAX_CHILD_CALLS,
  PROP_MAX_CHILD_BYTES,
  N_PROPS,
};

static GParamSpec *props[N_PROPS];

/**
 * tp_script_error_quark:
 *
 * Gets the domain of [error@ScriptError].
 *
 * Returns: the error domain
 */
GQuark
tp_script_error_quark (void)
{
  return g_quark_from_static_string ("tp-script-error-quark");
}

static char **
get_string_field (TpScriptTask *self, guint prop_id)
{
  if (prop_id == PROP_MODULE_URI)
    return &self->module_uri;

  return prop_id == PROP_EXPORT_NAME ? &self->export_name : &self->arguments_json;
}

static void
tp_script_task_get_property (GObject *object, guint prop_id, GValue *value, GParamSpec *pspec)
{
  TpScriptTask *self = TP_SCRIPT_TASK (object);

  if (prop_id == PROP_MAX_CHILD_CALLS)
    g_value_set_uint (value, self->max_child_calls);
  else if (prop_id == PROP_MAX_CHILD_BYTES)
    g_value_set_uint64 (value, self->max_child_bytes);
  else
    g_value_set_string (value, *get_string_field (self, prop_id));
}

static void
tp_script_task_set_property (GObject *object, guint prop_id, const GValue *value, GParamSpec *pspec)
{
  TpScriptTask *self = TP_SCRIPT_TASK (object);

  if (prop_id == PROP_MAX_CHILD_CALLS)
    tp_script_task_set_max_child_calls (self, g_value_get_uint (value));
  else if (prop_id == PROP_MAX_CHILD_BYTES)
    tp_script_task_set_max_child_bytes (self, g_value_get_uint64 (value));
  else
    *get_string_field (self, prop_id) = g_value_dup_string (value);
}

static void
tp_script_task_finalize (GObject *object)
{
  TpScriptTask *self = TP_SCRIPT_TASK (object);

  g_free (self->module_uri);
  g_free (self->export_name);
  g_free (self->arguments_json);
  g_clear_pointer (&self->pieces, g_ptr_array_unref);
  g_clear_object (&self->items);
  g_clear_object (&self->permits);

  G_OBJECT_CLASS (tp_script_task_parent_class)->finalize (object);
}

static void
tp_script_task_class_init (TpScriptTaskClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT_ONLY | G_PARAM_STATIC_STRINGS;
  const GParamFlags settable = G_PARAM_READWRITE | G_PARAM_EXPLICIT_NOTIFY | G_PARAM_STATIC_STRINGS;

  object_class->get_property = tp_script_task_get_property;
  object_class->set_property = tp_script_task_set_property;
  object_class->finalize = tp_script_task_finalize;
  TP_TASK_CLASS (klass)->run = tp_script_task_run;

  /**
   * TpScriptTask:module-uri:
   *
   * The module, as a `file:` or `resource:` URI or an absolute path.
   */
  props[PROP_MODULE_URI] = g_param_spec_string ("module-uri", NULL, NULL, NULL, flags);

  /**
   * TpScriptTask:export-name:
   *
   * The name under which the module exports the function, or %NULL for its
   * default export.
   */
  props[PROP_EXPORT_NAME] = g_param_spec_string ("export-name", NULL, NULL, NULL, flags);

  /**
   * TpScriptTask:arguments-json:
   *
   * The arguments of the function, as a JSON array, or %NULL for none.
   */
  props[PROP_ARGUMENTS_JSON] = g_param_spec_string ("arguments-json", NULL, NULL, NULL, flags);

  /**
   * TpScriptTask:max-child-calls:
   *
   * The child is replaced after this task if it has then served so many calls.
   * 0 is no limit.
   *
   * Since: 1.1
   */
  props[PROP_MAX_CHILD_CALLS] =
      g_param_spec_uint ("max-child-calls", NULL, NULL, 0, G_MAXUINT, 0, settable);

  /**
   * TpScriptTask:max-child-bytes:
   *
   * The child is replaced after this task if its resident memory is then larger
   * than this. 0 is no limit.
   *
   * Since: 1.1
   */
  props[PROP_MAX_CHILD_BYTES] =
      g_param_spec_uint64 ("max-child-bytes", NULL, NULL, 0, G_MAXUINT64, 0, settable);

  g_object_class_install_properties (object_class, N_PROPS, props);
}

static void
tp_script_task_init (TpScriptTask *self)
{
  tp_task_get_private (TP_TASK (self))->options.works_elsewhere = TRUE;
}

/**
 * tp_script_task_new: (constructor)
 * @module_uri: the module, as a `file:` or `resource:` URI or an absolute path
 * @export_name: (nullable): the function, or %NULL for the default export
 * @arguments_json: (nullable): its arguments as a JSON array, or %NULL for none
 *
 * Makes a task that calls a JavaScript function in a child process.
 *
 * Returns: (transfer full): the task
 */
TpTask *
tp_script_task_new (const char *module_uri, const char *export_name, const char *arguments_json)
{
  TpScriptTask *self;

  g_return_val_if_fail (module_uri != NULL, NULL);

  self = g_object_new (TP_TYPE_SCRIPT_TASK, NULL);
  self->module_uri = g_strdup (module_uri);
  self->export_name = g_strdup (export_name);
  self->arguments_json = g_strdup (arguments_json);

  return TP_TASK (self);
}

/**
 * tp_script_task_get_module_uri: (get-property module-uri)
 * @self: a script task
 *
 * Gets [property@ScriptTask:module-uri].
 *
 * Returns: (nullable): the URI or path
 */
const char *
tp_script_task_get_module_uri (TpScriptTask *self)
{
  g_return_val_if_fail (TP_IS_SCRIPT_TASK (self), NULL);

  return self->module_uri;
}

/**
 * tp_script_task_get_export_name: (get-property export-name)
 * @self: a script task
 *
 * Gets [property@ScriptTask:export-name].
 *
 * Returns: (nullable): the name
 */
const char *
tp_script_task_get_export_name (TpScriptTask *self)
{
  g_return_val_if_fail (TP_IS_SCRIPT_TASK (self), NULL);

  return self->export_name;
}

/**
 * tp_script_task_get_arguments_json: (get-property arguments-json)
 * @self: a script task
 *
 * Gets [property@ScriptTask:arguments-json].
 *
 * Returns: (nullable): the JSON text
 */
const char *
tp_script_task_get_arguments_json (TpScriptTask *self)
{
  g_return_val_if_fail (TP_IS_SCRIPT_TASK (self), NULL);

  return self->arguments_json;
}

/**
 * tp_script_task_get_max_child_calls: (get-property max-child-calls)
 * @self: a script task
 *
 * Gets [property@ScriptTask:max-child-calls].
 *
 * Returns: the limit, or 0
 *
 * Since: 1.1
 */
guint
tp_script_task_get_max_child_calls (TpScriptTask *self)
{
  g_return_val_if_fail (TP_IS_SCRIPT_TASK (self), 0);

  return self->max_child_calls;
}

/**
 * tp_script_task_set_max_child_calls: (set-property max-child-calls)
 * @self: a script task
 * @calls: the limit, or 0
 *
 * Sets [property@ScriptTask:max-child-calls].
 *
 * Since: 1.1
 */
void
tp_script_task_set_max_child_calls (TpScriptTask *self, guint calls)
{
  g_return_if_fail (TP_IS_SCRIPT_TASK (self));

  if (self->max_child_calls == calls)
    return;

  self->max_child_calls = calls;
  g_object_notify_by_pspec (G_OBJECT (self), props[PROP_MAX_CHILD_CALLS]);
}

/**
 * tp_script_task_get_max_child_bytes: (get-property max-child-bytes)
 * @self: a script task
 *
 * Gets [property@ScriptTask:max-child-bytes].
 *
 * Returns: the limit, or 0
 *
 * Since: 1.1
 */
guint64
tp_script_task_get_max_child_bytes (TpScriptTask *self)
{
  g_return_val_if_fail (TP_IS_SCRIPT_TASK (self), 0);

  return self->max_child_bytes;
}

/**
 * tp_script_task_set_max_child_bytes: (set-property max-child-bytes)
 * @self: a script task
 * @bytes: the limit, or 0
 *
 * Sets [property@ScriptTask:max-child-bytes].
 *
 * Since: 1.1
 */
void
tp_script_task_set_max_child_bytes (TpScriptTask *self, guint64 bytes)
{
  g_return_if_fail (TP_IS_SCRIPT_TASK (self));

  if (self->max_child_bytes == bytes)
    return;

  self->max_child_bytes = bytes;
  g_object_notify_by_pspec (G_OBJECT (self), props[PROP_MAX_CHILD_BYTES]);
}
