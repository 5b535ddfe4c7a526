/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The script tasks of script() and stream(), which carry any value that JavaScript can clone. */

#include "tpool/tp-bindings.h"

#include "tpool/builtin/tp-script-task-private.h"

#define LEAST_SHARED_SIZE 65536

/**
 * tp_js_new_script_task:
 * @module_uri: the module
 * @export_name: (nullable): the function, or %NULL for the default export
 * @text: the text of its encoded arguments
 * @items: (nullable): for a generator, a channel of values that gets what it yields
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
                       TpChannel *items)
{
  TpScriptTask *task = TP_SCRIPT_TASK (tp_script_task_new (module_uri, export_name, text));

  task->kind = items != NULL ? TP_SCRIPT_CALL_STREAM : TP_SCRIPT_CALL_VALUES;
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
  g_return_if_fail (TP_IS_SCRIPT_TASK (task));

  if (task->pieces == NULL)
    task->pieces = g_ptr_array_new_with_free_func ((GDestroyNotify) g_bytes_unref);
  g_ptr_array_add (task->pieces, g_bytes_ref (piece));
}

/**
 * tp_js_clear_script_data:
 * @task: a task whose work is not running
 *
 * Frees the binary data of the arguments without waiting for the garbage
 * collector, which does not know of its size.
 *
 * Since: 1.1
 */
void
tp_js_clear_script_data (TpScriptTask *task)
{
  g_return_if_fail (TP_IS_SCRIPT_TASK (task));

  g_clear_pointer (&task->pieces, g_ptr_array_unref);
}

/**
 * tp_js_get_reply_text:
 * @reply: an item or a result that has binary data
 *
 * Gets the text of an encoded value.
 *
 * Returns: (transfer full): the text
 *
 * Since: 1.1
 */
char *
tp_js_get_reply_text (GVariant *reply)
{
  char *text = NULL;

  g_variant_get (reply, "(s@ay)", &text, NULL);

  return text;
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
