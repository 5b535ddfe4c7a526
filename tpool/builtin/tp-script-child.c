/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Running a script task: the worker's side of the conversation in tp-script-private.h. */

#include "tpool/builtin/tp-script-private.h"

#include <string.h>

#include "tpool/builtin/tp-script-host.h"
#include "tpool/executor/tp-worker-private.h"
#include "tpool/task/tp-run-private.h"

/* How long starting gjs and importing a module may take before the task's timeout counts. */
#define START_UP_ALLOWANCE (3 * G_TIME_SPAN_SECOND)

/* In effect there is none. But a wait without a timeout would offer the task's slot to others,
 * which the JavaScript layer does itself. */
#define PERMIT_TIMEOUT (3650 * G_TIME_SPAN_DAY)

/* Each domain becomes a quark, which is never freed. */
#define MAX_DOMAIN_LENGTH 256

#define REPLY_MARK '\x1e'
#define GARBLED "The script's gjs process sent a garbled reply"
#define TOO_LARGE "The script's call or reply is over the limit of 128 MiB"

/* What a worker keeps from call to call, until its process is of no more use. */
typedef struct
{
  TpProcess *process;
  GHashTable *loaded; /* the URIs of the modules, and the paths of the resources, that it has */
  guint n_calls;
  gboolean owes_reply; /* the last request has not been answered */
  gboolean must_retire;
} Child;

/* One run of a task. */
typedef struct
{
  TpScriptTask *task;
  TpFuture *future;
  GCancellable *cancellable;
  Child *child; /* NULL until it has been started */
  GValue result;
} Run;

static G_DEFINE_QUARK (TpScriptChild, child);

static gboolean
fail (GError **error, int code, const char *message)
{
  g_set_error_literal (error, TP_SCRIPT_ERROR, code, message);

  return FALSE;
}

/* Requests */

/* Returns where the piece after @piece starts. The 8 is ALIGNMENT in tp-script-encode.js. */
static gsize
skip_piece (gsize offset, GBytes *piece)
{
  return offset + (g_bytes_get_size (piece) + 7) / 8 * 8;
}

/* Returns the line that asks for the call of @task, whose module is at @uri. */
GString *
tp_script_format_call (TpScriptTask *task, const char *uri, GError **error)
{
  const char *text = task->arguments_json != NULL ? task->arguments_json : "[]";
  const char *name = task->export_name != NULL ? task->export_name : "default";
  char kind = task->has_encoded_values ? 'v' : 'j';
  g_autoptr (GString) line = g_string_sized_new (256);
  gsize data_size = 0;

  for (guint i = 0; task->pieces != NULL && i < task->pieces->len; i++)
    data_size = skip_piece (data_size, task->pieces->pdata[i]);

  g_string_printf (line, "%c %" G_GSIZE_FORMAT " ", task->items != NULL ? 's' : kind, data_size);
  g_string_append_uri_escaped (line, uri, "/:", FALSE);
  g_string_append_c (line, ' ');
  g_string_append_uri_escaped (line, name, NULL, FALSE);
  g_string_append_c (line, ' ');

  /* JSON allows a tab exactly where it allows a newline. */
  g_string_append (line, text);
  for (char *newline = line->str; (newline = strchr (newline, '\n')) != NULL;)
    *newline = '\t';

  if ((guint64) line->len + data_size > TP_SCRIPT_MAX_MESSAGE_SIZE)
    fail (error, TP_SCRIPT_ERROR_TOO_LARGE, TOO_LARGE);
  else if (!g_utf8_validate (text, -1, NULL))
    fail (error, TP_SCRIPT_ERROR_NOT_JSON, "The script's arguments are not UTF-8");
  else
    return g_string_append_c (g_steal_pointer (&line), '\n');

  return NULL;
}

static gboolean
send_line (Run *run, const char *line, GError **error)
{
  GSocket *socket = run->child->process->socket;

  for (gssize n, n_left = (gssize) strlen (line); n_left > 0; line += n, n_left -= n)
    if ((n = g_socket_send (socket, line, n_left, run->cancellable, error)) < 0)
      return FALSE;

  return TRUE;
}

/* Replies */

/* Decodes @note in place, and returns whether it is well-formed. */
static gboolean
unescape (char *note)
{
  g_autofree char *plain = g_uri_unescape_string (note, NULL);

  if (plain == NULL)
    return FALSE;
  g_stpcpy (note, plain);

  return g_utf8_validate (note, -1, NULL);
}

/* Fills in @reply from its line, and returns whether that is well-formed. A child that goes on
 * talking after a result or an error is not to be believed, so those need @is_last. */
static gboolean
parse_reply (TpScriptReply *reply, gboolean is_last)
{
  char *end;

  reply->kind = reply->line[1];
  reply->number = g_ascii_strtod (reply->line + 2, &end);
  reply->text = *end == ' ' ? end + 1 : NULL;
  if (end == reply->line + 2 || (*end != '\0' && reply->text == NULL))
    return FALSE;

  switch (reply->kind)
    {
    case 'p':
      return reply->number >= 0 && reply->number <= 1 &&
             (reply->text == NULL || unescape (reply->text));
    case 'y':
      return reply->number >= 0 && reply->text != NULL && *reply->text != '\0';
    case 'q':
      return reply->text == NULL;
    case 'r':
      return is_last && reply->text != NULL &&
             (*reply->text != '\0' ? reply->number >= 0 : reply->number == 0);
    case 'e':
      return is_last && reply->number >= G_MININT && reply->number <= G_MAXINT &&
             reply->text != NULL && unescape (reply->text) && strchr (reply->text, '\n') != NULL &&
             strcspn (reply->text, "\n") <= MAX_DOMAIN_LENGTH;
    default:
      return FALSE;
    }
}

/* Waits for the next reply, and leaves in @received what has come after it. The caller frees the
 * reply's line, whatever this returns. */
gboolean
tp_script_read_reply (GSocket *socket,
                      GString *received,
                      GCancellable *cancellable,
                      TpScriptReply *reply,
                      GError **error)
{
  gsize length = 0;
  char *newline;

  while ((newline = memchr (received->str + length, '\n', received->len - length)) == NULL &&
         (received->len == 0 || received->str[0] == REPLY_MARK))
    {
      char chunk[16384];
      gssize size;

      if ((length = received->len) > TP_SCRIPT_MAX_MESSAGE_SIZE)
        return fail (error, TP_SCRIPT_ERROR_TOO_LARGE, TOO_LARGE);

      if ((size = g_socket_receive (socket, chunk, sizeof chunk, cancellable, error)) == 0)
        g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED, "No reply came");
      if (size <= 0)
        return FALSE;
      g_string_append_len (received, chunk, size);
    }

  if (received->str[0] != REPLY_MARK)
    return fail (error, TP_SCRIPT_ERROR_GARBLED, GARBLED);

  length = newline - received->str;
  reply->line = g_strndup (received->str, length);
  g_string_erase (received, 0, (gssize) length + 1);

  if (length < 2 || !g_utf8_validate_len (reply->line, length, NULL) ||
      !parse_reply (reply, received->len == 0))
    return fail (error, TP_SCRIPT_ERROR_GARBLED, GARBLED);
  if ((double) length + (reply->kind != 'e' ? reply->number : 0) > TP_SCRIPT_MAX_MESSAGE_SIZE)
    return fail (error, TP_SCRIPT_ERROR_TOO_LARGE, TOO_LARGE);

  return TRUE;
}

/* The value of a reply is its text, or a variant of type (say) if it has data too. */
static gboolean
read_value (Child *child, const TpScriptReply *reply, GValue *value, GError **error)
{
  g_autoptr (GBytes) data = NULL;

  if (reply->number == 0)
    {
      if (*reply->text != '\0')
        g_value_set_string (g_value_init (value, G_TYPE_STRING), reply->text);
      return TRUE;
    }

  if ((data = tp_process_read_data (child->process, (gsize) reply->number)) == NULL)
    return fail (error, TP_SCRIPT_ERROR_GARBLED, GARBLED);

  g_value_set_variant (
      g_value_init (value, G_TYPE_VARIANT),
      g_variant_new ("(s@ay)", reply->text,
                     g_variant_new_from_bytes (G_VARIANT_TYPE_BYTESTRING, data, TRUE)));

  return TRUE;
}

/* Running */

static gboolean
pass_item_on (Run *run, const TpScriptReply *reply, GError **error)
{
  g_auto (GValue) item = G_VALUE_INIT;
  g_autoptr (GPtrArray) permit = NULL;

  if (run->task->items == NULL)
    return fail (error, TP_SCRIPT_ERROR_GARBLED, GARBLED);

  if (read_value (run->child, reply, &item, error) &&
      tp_channel_send_value (run->task->items, &item, -1, run->cancellable, error))
    permit = tp_channel_receive (run->task->permits, 1, PERMIT_TIMEOUT, run->cancellable, error);

  return permit != NULL && send_line (run, "n\n", error);
}

static gboolean
handle_reply (Run *run, TpScriptReply *reply, GError **error)
{
  char *newline;

  switch (reply->kind)
    {
    case 'p':
      tp_future_report_progress (run->future, reply->number, reply->text);
      return TRUE;
    case 'y':
      return pass_item_on (run, reply, error);
    case 'q':
      run->child->must_retire = TRUE;
      return TRUE;
    case 'r':
      g_value_unset (&run->result);
      run->child->owes_reply = !read_value (run->child, reply, &run->result, error);
      return !run->child->owes_reply;
    default:
      run->child->owes_reply = FALSE;
      newline = strchr (reply->text, '\n');
      *newline = '\0';
      g_set_error_literal (error, g_quark_from_string (reply->text), (int) reply->number,
                           newline + 1);
      return FALSE;
    }
}

/* Handles replies up to the last one, and returns whether that was a result. */
static gboolean
read_outcome (Run *run, GError **error)
{
  g_autoptr (GString) received = g_string_new (NULL);
  Child *child = run->child;
  gboolean is_well = TRUE;

  while (is_well && child->owes_reply)
    {
      TpScriptReply reply = { 0 };

      is_well = tp_script_read_reply (child->process->socket, received, run->cancellable, &reply,
                                      error) &&
                handle_reply (run, &reply, error);
      g_free (reply.line);
    }

  return is_well;
}

static Child *
child_new (GError **error)
{
  g_autoptr (GError) failure = NULL;
  TpProcess *process = tp_process_start_gjs (TP_SCRIPT_HOST_SOURCE, &failure);
  Child *child;

  if (process == NULL)
    {
      g_set_error (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_SPAWN_FAILED,
                   "Cannot start gjs to run a script: %s", failure->message);
      return NULL;
    }

  child = g_new0 (Child, 1);
  child->process = process;
  child->loaded = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  return child;
}

static void
child_free (gpointer data)
{
  g_autofree Child *child = data;

  tp_process_free (child->process);
  g_hash_table_unref (child->loaded);
}

/* Starts the child too, if there is none. */
static gboolean
import_module (Run *run, const char *uri, GError **error)
{
  g_autofree char *escaped = g_uri_escape_string (uri, "/:", FALSE);
  g_autoptr (GBytes) resources = NULL;
  g_autofree char *line = NULL;

  tp_run_suspend_timeout (run->future);
  if (run->child == NULL && (run->child = child_new (error)) == NULL)
    return FALSE;

  if (g_str_has_prefix (uri, "resource:"))
    resources = tp_script_pack_resources (run->child->loaded);
  line = g_strdup_printf ("i %" G_GSIZE_FORMAT " %s\n",
                          resources != NULL ? g_bytes_get_size (resources) : 0, escaped);
  run->child->owes_reply = TRUE;
  if ((resources != NULL && !tp_process_write_data (run->child->process, 0, resources, error)) ||
      !send_line (run, line, error))
    return FALSE;

  /* The timeout must still end a module that never finishes loading. */
  g_socket_condition_timed_wait (run->child->process->socket, G_IO_IN, START_UP_ALLOWANCE,
                                 run->cancellable, NULL);
  tp_run_restart_timeout (run->future);

  return read_outcome (run, error) && g_hash_table_add (run->child->loaded, g_strdup (uri));
}

/* The child would abort on a scheme that it does not know. */
static char *
resolve_module (const char *module, GError **error)
{
  if (g_path_is_absolute (module))
    return g_filename_to_uri (module, NULL, error);
  if (g_str_has_prefix (module, "file:/") || g_str_has_prefix (module, "resource:/"))
    return g_strdup (module);

  g_set_error (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_IMPORT,
               "Cannot import '%s': a script's module needs a file: or resource: URI, or an "
               "absolute path",
               module);

  return NULL;
}

static gboolean
call_function (Run *run, GError **error)
{
  TpScriptTask *task = run->task;
  g_autofree char *uri = resolve_module (task->module_uri != NULL ? task->module_uri : "", error);
  g_autoptr (GString) line = uri != NULL ? tp_script_format_call (task, uri, error) : NULL;
  gsize offset = 0;

  if (line == NULL || ((run->child == NULL || !g_hash_table_contains (run->child->loaded, uri)) &&
                       !import_module (run, uri, error)))
    return FALSE;

  run->child->n_calls++;
  run->child->owes_reply = TRUE;
  for (guint i = 0; task->pieces != NULL && i < task->pieces->len; i++)
    {
      if (!tp_process_write_data (run->child->process, offset, task->pieces->pdata[i], error))
        return FALSE;
      offset = skip_piece (offset, task->pieces->pdata[i]);
    }

  return send_line (run, line->str, error) && read_outcome (run, error);
}

static gboolean
is_worth_keeping (Child *child, TpScriptTask *task)
{
  return !child->owes_reply && !child->must_retire &&
         (task->max_child_calls == 0 || child->n_calls < task->max_child_calls) &&
         (task->max_child_bytes == 0 ||
          tp_process_get_resident_size (child->process) <= task->max_child_bytes);
}

void
tp_script_task_run (TpTask *task, TpFuture *future)
{
  Run run = { TP_SCRIPT_TASK (task), future, tp_future_get_cancellable (future) };
  TpWorker *worker = tp_worker_get_current ();
  g_autoptr (GError) error = NULL;

  g_return_if_fail (worker != NULL);

  /* An idle child has nothing to say. If it does, it has died or is out of step. */
  run.child = g_datalist_id_remove_no_notify (&worker->locals, child_quark ());
  if (run.child != NULL && g_socket_condition_check (run.child->process->socket, G_IO_IN) != 0)
    g_clear_pointer (&run.child, child_free);

  if (call_function (&run, &error))
    {
      if (G_IS_VALUE (&run.result))
        tp_future_return_value (future, &run.result);
      else
        tp_future_return_void (future);
    }
  else if (run.child != NULL && run.child->owes_reply &&
           g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED))
    {
      g_autofree char *reason = tp_process_explain_end (run.child->process);

      tp_future_return_new_error (future, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_CRASHED,
                                  "The script's gjs process %s", reason);
    }
  else
    tp_future_return_error (future, error);
  g_value_unset (&run.result);

  if (run.child != NULL && is_worth_keeping (run.child, run.task))
    {
      tp_process_trim_data (run.child->process);
      g_datalist_id_set_data_full (&worker->locals, child_quark (), run.child, child_free);
    }
  else
    g_clear_pointer (&run.child, child_free);
}
