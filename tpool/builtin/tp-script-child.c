/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/builtin/tp-script-child-private.h"

#include <string.h>

#include "tpool/builtin/tp-script-host.h"
#include "tpool/builtin/tp-script-resources-private.h"
#include "tpool/platform/tp-process-private.h"
#include "tpool/task/tp-run-private.h"
#include "tpool/tp-future.h"

/* How long starting gjs and importing a module may take before the task's timeout counts. */
#define START_UP_ALLOWANCE (3 * G_TIME_SPAN_SECOND)

/* Up to this size, the data file is kept between calls, since new pages are slow to get. */
#define MAX_KEPT_DATA_SIZE ((gsize) 32 << 20)

struct _TpScriptChild
{
  TpProcess *process; /* NULL before the first call, and after it has been stopped */
  guint n_calls;
  GHashTable *modules;   /* the URIs that the process has imported */
  GHashTable *resources; /* the paths of the resources that it has been given */
};

/* One run of a task. */
typedef struct
{
  TpScriptChild *child;
  TpFuture *future;
  GCancellable *cancellable;
  TpChannel *items;
  gsize largest_data_size;
  gboolean must_retire;
} Exchange;

TpScriptChild *
tp_script_child_new (void)
{
  TpScriptChild *child = g_new0 (TpScriptChild, 1);

  child->modules = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  child->resources = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  return child;
}

static void
stop_process (TpScriptChild *child)
{
  g_clear_pointer (&child->process, tp_process_free);
  g_hash_table_remove_all (child->modules);
  g_hash_table_remove_all (child->resources);
  child->n_calls = 0;
}

void
tp_script_child_free (TpScriptChild *child)
{
  stop_process (child);
  g_hash_table_unref (child->modules);
  g_hash_table_unref (child->resources);
  g_free (child);
}

/* Talking. When one of these fails, the process is of no more use. */

static GSocket *
get_socket (Exchange *exchange)
{
  return tp_process_get_socket (exchange->child->process);
}

static gboolean
send_text (Exchange *exchange, const char *text, gsize size, GError **error)
{
  for (gsize n_sent = 0; n_sent < size;)
    {
      gssize n = g_socket_send (get_socket (exchange), text + n_sent, size - n_sent,
                                exchange->cancellable, error);

      if (n < 0)
        return FALSE;
      n_sent += n;
    }

  return TRUE;
}

static gboolean
send_request (Exchange *exchange, GPtrArray *pieces, const GString *line, GError **error)
{
  gsize offset = 0;

  for (guint i = 0; pieces != NULL && i < pieces->len; i++)
    {
      if (!tp_process_write_data (exchange->child->process, offset, pieces->pdata[i], error))
        return FALSE;
      offset = tp_script_align (offset + g_bytes_get_size (pieces->pdata[i]));
    }
  exchange->largest_data_size = MAX (exchange->largest_data_size, offset);

  return send_text (exchange, line->str, line->len, error);
}

/* The value of a reply is its text, or a variant of type (say) if it has data too. */
static gboolean
read_value (Exchange *exchange, const TpScriptReply *reply, GValue *value, GError **error)
{
  g_autoptr (GBytes) data = NULL;

  if (reply->data_size == 0)
    {
      if (reply->text != NULL)
        g_value_set_string (g_value_init (value, G_TYPE_STRING), reply->text);
      return TRUE;
    }

  exchange->largest_data_size = MAX (exchange->largest_data_size, reply->data_size);
  if ((data = tp_process_read_data (exchange->child->process, reply->data_size)) == NULL)
    return tp_script_set_garbled (error);

  g_value_set_variant (
      g_value_init (value, G_TYPE_VARIANT),
      g_variant_new ("(s@ay)", reply->text,
                     g_variant_new_from_bytes (G_VARIANT_TYPE_BYTESTRING, data, TRUE)));

  return TRUE;
}

/* The generator waits for as long as the channel is full. */
static gboolean
pass_item_on (Exchange *exchange, const TpScriptReply *reply, GError **error)
{
  g_auto (GValue) item = G_VALUE_INIT;

  if (exchange->items == NULL)
    return tp_script_set_garbled (error);

  return read_value (exchange, reply, &item, error) &&
         tp_channel_send_value (exchange->items, &item, -1, exchange->cancellable, error) &&
         send_text (exchange, TP_SCRIPT_NEXT_LINE, strlen (TP_SCRIPT_NEXT_LINE), error);
}

/* Reads up to the last reply to a request, which sets @value, or @script_error, or neither. */
static gboolean
read_outcome (Exchange *exchange, GValue *value, GError **script_error, GError **error)
{
  g_auto (TpScriptReader) reader = { 0 };
  TpScriptReply reply;

  while (
      tp_script_reader_read (&reader, get_socket (exchange), exchange->cancellable, &reply, error))
    switch (reply.kind)
      {
      case TP_SCRIPT_REPLY_PROGRESS:
        tp_future_report_progress (exchange->future, reply.fraction, reply.text);
        break;
      case TP_SCRIPT_REPLY_ITEM:
        if (!pass_item_on (exchange, &reply, error))
          return FALSE;
        break;
      case TP_SCRIPT_REPLY_RETIRE:
        exchange->must_retire = TRUE;
        break;
      case TP_SCRIPT_REPLY_RESULT:
        return read_value (exchange, &reply, value, error);
      case TP_SCRIPT_REPLY_ERROR:
        g_set_error_literal (script_error, g_quark_from_string (reply.domain), reply.code,
                             reply.text);
        return TRUE;
      }

  return FALSE;
}

/* Getting ready */

static gboolean
start_process (TpScriptChild *child, GError **error)
{
  g_autoptr (GError) failure = NULL;

  child->process = tp_process_start_gjs (TP_SCRIPT_HOST_SOURCE, &failure);
  if (child->process == NULL)
    g_set_error (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_SPAWN_FAILED,
                 "Cannot start gjs to run a script: %s", failure->message);

  return child->process != NULL;
}

static gboolean
import_module (Exchange *exchange, const char *uri, GError **script_error, GError **error)
{
  g_autoptr (GPtrArray) pieces = g_ptr_array_new_with_free_func ((GDestroyNotify) g_bytes_unref);
  TpScriptRequest request = { TP_SCRIPT_IMPORT, uri, .pieces = pieces };
  TpScriptChild *child = exchange->child;
  g_auto (GValue) unused = G_VALUE_INIT;
  g_autoptr (GString) line = NULL;
  GBytes *resources;

  tp_run_suspend_timeout (exchange->future);
  if (child->process == NULL && !start_process (child, error))
    return FALSE;

  if (g_str_has_prefix (uri, "resource:") &&
      (resources = tp_script_pack_resources (child->resources)) != NULL)
    g_ptr_array_add (pieces, resources);

  line = tp_script_request_to_line (&request, NULL);
  if (!send_request (exchange, pieces, line, error))
    return FALSE;

  /* The timeout must still end a module that never finishes loading. */
  g_socket_condition_timed_wait (get_socket (exchange), G_IO_IN, START_UP_ALLOWANCE,
                                 exchange->cancellable, NULL);
  tp_run_restart_timeout (exchange->future);

  if (!read_outcome (exchange, &unused, script_error, error))
    return FALSE;
  if (*script_error == NULL)
    g_hash_table_add (child->modules, g_strdup (uri));

  return TRUE;
}

/* Calling */

static gboolean
call (Exchange *exchange,
      const TpScriptRequest *request,
      GValue *value,
      GError **script_error,
      GError **error)
{
  g_autoptr (GString) line = tp_script_request_to_line (request, script_error);
  TpScriptChild *child = exchange->child;

  if (line == NULL)
    return TRUE;

  /* An idle process has nothing to say. If it does, it has died or is out of step. */
  if (child->process != NULL && g_socket_condition_check (get_socket (exchange), G_IO_IN) != 0)
    stop_process (child);

  if (!g_hash_table_contains (child->modules, request->module_uri) &&
      !import_module (exchange, request->module_uri, script_error, error))
    return FALSE;
  if (*script_error != NULL)
    return TRUE;

  child->n_calls++;

  return send_request (exchange, request->pieces, line, error) &&
         read_outcome (exchange, value, script_error, error);
}

static gboolean
has_reached (TpScriptChild *child, const TpScriptLimits *limits)
{
  return (limits->calls > 0 && child->n_calls >= limits->calls) ||
         (limits->bytes > 0 && tp_process_get_resident_size (child->process) > limits->bytes);
}

/* Gives @future the outcome of a call, and sends what a generator yields to @items. */
void
tp_script_child_run (TpScriptChild *child,
                     const TpScriptRequest *request,
                     const TpScriptLimits *limits,
                     TpChannel *items,
                     TpFuture *future)
{
  Exchange exchange = { child, future, tp_future_get_cancellable (future), items };
  g_auto (GValue) value = G_VALUE_INIT;
  g_autoptr (GError) failure = NULL;
  GError *error = NULL;

  if (call (&exchange, request, &value, &error, &failure))
    {
      if (error != NULL)
        tp_future_take_error (future, error);
      else if (G_IS_VALUE (&value))
        tp_future_return_value (future, &value);
      else
        tp_future_return_void (future);
    }
  else if (g_error_matches (failure, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED))
    {
      g_autofree char *reason = tp_process_explain_end (child->process);

      tp_future_take_error (future, g_error_new (TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_CRASHED,
                                                 "The script's gjs process %s", reason));
    }
  else
    tp_future_return_error (future, failure);

  if (child->process == NULL)
    return;

  if (failure != NULL || exchange.must_retire || has_reached (child, limits))
    stop_process (child);
  else if (exchange.largest_data_size > MAX_KEPT_DATA_SIZE)
    tp_process_clear_data (child->process);
}
