/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/builtin/tp-script-wire-private.h"

#include <string.h>

#include "tpool/tp-future.h"
#include "tpool/tp-script-task.h"

#define REPLY_MARK '\x1e'
#define CHUNK_SIZE 16384

static gboolean
check_size (gsize size, const char *what, GError **error)
{
  if (size <= TP_SCRIPT_MAX_MESSAGE_SIZE)
    return TRUE;

  g_set_error (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_TOO_LARGE,
               "The script's %s is over the limit of %d MiB", what,
               TP_SCRIPT_MAX_MESSAGE_SIZE >> 20);

  return FALSE;
}

GString *
tp_script_call_new (const char *module_uri,
                    const char *export_name,
                    const char *arguments_json,
                    GError **error)
{
  g_autoptr (GString) call = g_string_new (NULL);

  g_string_append_uri_escaped (call, module_uri, "/:", FALSE);
  g_string_append_c (call, ' ');
  g_string_append_uri_escaped (call, export_name, NULL, FALSE);
  g_string_append_c (call, ' ');

  if (!check_size (call->len + strlen (arguments_json), "call", error))
    return NULL;

  if (!g_utf8_validate (arguments_json, -1, NULL))
    {
      g_set_error_literal (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_NOT_JSON,
                           "The script's arguments are not UTF-8");
      return NULL;
    }

  /* JSON allows a tab exactly where it allows a newline. */
  g_string_append (call, arguments_json);
  for (char *newline = call->str; (newline = strchr (newline, '\n')) != NULL;)
    *newline = '\t';
  g_string_append_c (call, '\n');

  return g_steal_pointer (&call);
}

/* Replies. Each of these tells whether its fields were well-formed. */

static char *
decode_text (const char *field)
{
  g_autofree char *text = g_uri_unescape_string (field, NULL);

  return text != NULL && g_utf8_validate (text, -1, NULL) ? g_steal_pointer (&text) : NULL;
}

static gboolean
apply_progress (TpFuture *future, const char *fields)
{
  g_autofree char *text = NULL;
  char *end;
  double fraction = g_ascii_strtod (fields, &end);

  if (end == fields || !(fraction >= 0 && fraction <= 1))
    return FALSE;
  if (*end != '\0' && (*end != ' ' || (text = decode_text (end + 1)) == NULL))
    return FALSE;

  tp_future_report_progress (future, fraction, text);

  return TRUE;
}

static gboolean
apply_result (TpFuture *future, const char *json)
{
  GValue value = G_VALUE_INIT;

  if (*json == '\0')
    tp_future_return_void (future);
  else
    {
      g_value_set_string (g_value_init (&value, G_TYPE_STRING), json);
      tp_future_take_value (future, &value);
    }

  return TRUE;
}

static gboolean
apply_error (TpFuture *future, const char *line)
{
  g_auto (GStrv) fields = g_strsplit (line, " ", 3);
  g_autofree char *domain = NULL;
  g_autofree char *text = NULL;
  gint64 code;

  if (g_strv_length (fields) != 3 || (domain = decode_text (fields[0])) == NULL ||
      !g_ascii_string_to_signed (fields[1], 10, G_MININT, G_MAXINT, &code, NULL) ||
      (text = decode_text (fields[2])) == NULL)
    return FALSE;

  tp_future_take_error (future,
                        g_error_new_literal (g_quark_from_string (domain), (int) code, text));

  return TRUE;
}

typedef enum
{
  REPLY_UNFINISHED,
  REPLY_FINISHED,
  REPLY_EXITED,
  REPLY_GARBLED,
} ReplyState;

/* A child that goes on talking after its outcome is not to be believed, so that needs @is_last. */
static ReplyState
apply_line (TpFuture *future, const GString *line, gboolean is_last)
{
  if (line->len < 2 || !g_utf8_validate_len (line->str, line->len, NULL))
    return REPLY_GARBLED;

  switch (line->str[1])
    {
    case 'p':
      return apply_progress (future, line->str + 2) ? REPLY_UNFINISHED : REPLY_GARBLED;
    case 'r':
      return is_last && apply_result (future, line->str + 2) ? REPLY_FINISHED : REPLY_GARBLED;
    case 'e':
      return is_last && apply_error (future, line->str + 2) ? REPLY_FINISHED : REPLY_GARBLED;
    case 'x':
      return line->len == 2 ? REPLY_EXITED : REPLY_GARBLED;
    default:
      return REPLY_GARBLED;
    }
}

/* @line holds what earlier chunks have brought of the current line. */
static ReplyState
apply_chunk (TpFuture *future, GString *line, const char *chunk, const char *end)
{
  ReplyState state = REPLY_UNFINISHED;

  while (chunk < end && state == REPLY_UNFINISHED)
    {
      const char *newline = memchr (chunk, '\n', end - chunk);

      g_string_append_len (line, chunk, (newline != NULL ? newline : end) - chunk);
      if (line->str[0] != REPLY_MARK)
        return REPLY_GARBLED;
      if (newline == NULL || line->len > TP_SCRIPT_MAX_MESSAGE_SIZE)
        break;

      chunk = newline + 1;
      state = apply_line (future, line, chunk == end);
      g_string_truncate (line, 0);
    }

  return state;
}

/* Gives @future the progress and the outcome that the child sends. If this fails, the future has no
 * result yet, and the channel is of no more use. */
gboolean
tp_script_read_reply (GSocket *socket, TpFuture *future, GError **error)
{
  GCancellable *cancellable = tp_future_get_cancellable (future);
  g_autoptr (GString) line = g_string_new (NULL);
  ReplyState state = REPLY_UNFINISHED;

  while (state == REPLY_UNFINISHED)
    {
      char chunk[CHUNK_SIZE];
      gssize size = g_socket_receive (socket, chunk, sizeof chunk, cancellable, error);

      if (size == 0)
        g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED, "No reply came");
      if (size <= 0)
        return FALSE;

      state = apply_chunk (future, line, chunk, chunk + size);
      if (!check_size (line->len, "reply", error))
        return FALSE;
    }

  if (state == REPLY_EXITED)
    g_set_error_literal (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_CRASHED,
                         "The script has called System.exit()");
  else if (state == REPLY_GARBLED)
    g_set_error_literal (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_GARBLED,
                         "The script's gjs process sent a garbled reply");

  return state == REPLY_FINISHED;
}
