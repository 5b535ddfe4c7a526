/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/tp-script-task.h"

#include "tpool/builtin/tp-script-child-private.h"
#include "tpool/executor/tp-worker-private.h"
#include "tpool/task/tp-task-private.h"

/**
 * TpScriptTask:
 *
 * A task that calls an exported function of an ES module in a `gjs` child
 * process, so that JavaScript can use every core.
 *
 * The function may be asynchronous. Its arguments and its result travel as JSON:
 * the task's value is the JSON text of the result, and it has none if that is
 * `undefined`. The function reports progress with
 * `this.reportProgress (fraction, text)`.
 *
 * Each worker starts `gjs` from the `PATH` for its first script task, and keeps
 * that child, with the modules it has imported, for later ones. The child shares
 * the standard output and error of the process. It is killed when its task is
 * interrupted, when its worker leaves, and when the process ends in any way.
 *
 * A `GLib.Error` that the function throws keeps its domain and code. Other
 * failures are in [error@ScriptError], and fail that task alone. The caller-runs
 * policy counts as abort.
 */
struct _TpScriptTask
{
  TpTask parent_instance;

  char *module_uri;
  char *export_name;
  char *arguments_json;
};

G_DEFINE_FINAL_TYPE (TpScriptTask, tp_script_task, TP_TYPE_TASK)

enum
{
  PROP_MODULE_URI = 1,
  PROP_EXPORT_NAME,
  PROP_ARGUMENTS_JSON,
  N_PROPS,
};

static GQuark child_quark;

static TpScriptChild *
obtain_child (TpWorker *worker, GError **error)
{
  TpScriptChild *child = g_datalist_id_get_data (&worker->locals, child_quark);

  if (child != NULL && tp_script_child_is_ready (child))
    return child;

  child = tp_script_child_new (error);
  g_datalist_id_set_data_full (&worker->locals, child_quark, child,
                               child != NULL ? (GDestroyNotify) tp_script_child_free : NULL);

  return child;
}

static GString *
build_call (TpScriptTask *self, GError **error)
{
  g_autofree char *file_uri = NULL;

  if (self->module_uri != NULL && g_path_is_absolute (self->module_uri))
    file_uri = g_filename_to_uri (self->module_uri, NULL, NULL);
  else if (self->module_uri == NULL || !g_str_has_prefix (self->module_uri, "file:/"))
    {
      /* The child has none of this process's resources, and aborts on a scheme it does not know. */
      g_set_error (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_IMPORT,
                   "Cannot import '%s': a script's module needs a file: URI or an absolute path",
                   self->module_uri != NULL ? self->module_uri : "");
      return NULL;
    }

  return tp_script_call_new (file_uri != NULL ? file_uri : self->module_uri,
                             self->export_name != NULL ? self->export_name : "default",
                             self->arguments_json != NULL ? self->arguments_json : "[]", error);
}

static void
tp_script_task_run (TpTask *task, TpFuture *future)
{
  TpWorker *worker = tp_worker_get_current ();
  g_autoptr (GString) call = NULL;
  TpScriptChild *child = NULL;
  GError *error = NULL;

  g_return_if_fail (worker != NULL);

  if ((call = build_call (TP_SCRIPT_TASK (task), &error)) == NULL ||
      (child = obtain_child (worker, &error)) == NULL ||
      !tp_script_child_call (child, call, future, &error))
    tp_future_take_error (future, error);
}

static char **
get_field (GObject *object, guint prop_id)
{
  TpScriptTask *self = TP_SCRIPT_TASK (object);

  switch (prop_id)
    {
    case PROP_MODULE_URI:
      return &self->module_uri;
    case PROP_EXPORT_NAME:
      return &self->export_name;
    case PROP_ARGUMENTS_JSON:
      return &self->arguments_json;
    default:
      g_assert_not_reached ();
    }
}

static void
tp_script_task_get_property (GObject *object, guint prop_id, GValue *value, GParamSpec *pspec)
{
  g_value_set_string (value, *get_field (object, prop_id));
}

static void
tp_script_task_set_property (GObject *object, guint prop_id, const GValue *value, GParamSpec *pspec)
{
  *get_field (object, prop_id) = g_value_dup_string (value);
}

static void
tp_script_task_finalize (GObject *object)
{
  TpScriptTask *self = TP_SCRIPT_TASK (object);

  g_free (self->module_uri);
  g_free (self->export_name);
  g_free (self->arguments_json);

  G_OBJECT_CLASS (tp_script_task_parent_class)->finalize (object);
}

static void
tp_script_task_class_init (TpScriptTaskClass *klass)
{
  static GParamSpec *props[N_PROPS];
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT_ONLY | G_PARAM_STATIC_STRINGS;

  object_class->get_property = tp_script_task_get_property;
  object_class->set_property = tp_script_task_set_property;
  object_class->finalize = tp_script_task_finalize;
  TP_TASK_CLASS (klass)->run = tp_script_task_run;

  /**
   * TpScriptTask:module-uri:
   *
   * The module, as a `file:` URI or an absolute path.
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

  g_object_class_install_properties (object_class, N_PROPS, props);

  child_quark = g_quark_from_static_string ("tp-script-child");
}

static void
tp_script_task_init (TpScriptTask *self)
{
  tp_task_get_private (TP_TASK (self))->options.needs_worker = TRUE;
}

/**
 * tp_script_task_new: (constructor)
 * @module_uri: the module, as a `file:` URI or an absolute path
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
