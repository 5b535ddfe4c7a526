/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/builtin/tp-script-wire-private.h"

#include <string.h>

#define REPLY_MARK '\x1e'
#define CHUNK_SIZE 16384

/* Each domain becomes a quark, which is never freed. */
#define MAX_DOMAIN_LENGTH 256

static gboolean
check_size (guint64 size, const char *what, GError **error)
{
  if (size <= TP_SCRIPT_MAX_MESSAGE_SIZE)
    return TRUE;

  g_set_error (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_TOO_LARGE,
               "The script's %s is over the limit of %d MiB", what,
               TP_SCRIPT_MAX_MESSAGE_SIZE >> 20);

  return FALSE;
}

/* Requests */

gsize
tp_script_request_get_data_size (const TpScriptRequest *request)
{
  gsize size = 0;

  for (guint i = 0; request->pieces != NULL && i < request->pieces->len; i++)
    if (g_bytes_get_size (request->pieces->pdata[i]) > 0)
      size = tp_script_align (size) + g_bytes_get_size (request->pieces->pdata[i]);

  return size;
}

GString *
tp_script_request_to_line (const TpScriptRequest *request, GError **error)
{
  g_autoptr (GString) line = g_string_sized_new (256);
  gsize data_size = tp_script_request_get_data_size (request);

  g_string_append_printf (line, "%c %" G_GSIZE_FORMAT " ", request->kind, data_size);
  g_string_append_uri_escaped (line, request->module_uri, "/:", FALSE);

  if (request->kind != TP_SCRIPT_IMPORT)
    {
      g_string_append_c (line, ' ');
      g_string_append_uri_escaped (line, request->export_name, NULL, FALSE);
      g_string_append_c (line, ' ');

      if (!check_size ((guint64) line->len + strlen (request->text) + data_size, "call", error))
        return NULL;

      if (!g_utf8_validate (request->text, -1, NULL))
        {
          g_set_error_literal (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_NOT_JSON,
                               "The script's arguments are not UTF-8");
          return NULL;
        }

      /* JSON allows a tab exactly where it allows a newline. */
      g_string_append (line, request->text);
      for (char *newline = line->str; (newline = strchr (newline, '\n')) != NULL;)
        *newline = '\t';
    }

  return g_string_append_c (g_steal_pointer (&line), '\n');
}

/* Replies. Each parse function tells whether its fields were well-formed. */

gboolean
tp_script_set_garbled (GError **error)
{
  g_set_error_literal (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_GARBLED,
                       "The script's gjs process sent a garbled reply");

  return FALSE;
}

/* Cuts the first field off @fields, and returns the rest, or NULL if there is no more. */
static char *
cut_field (char *fields)
{
  char *space = fields != NULL ? strchr (fields, ' ') : NULL;

  if (space == NULL)
    return NULL;
  *space = '\0';

  return space + 1;
}

static gboolean
parse_escaped (const char *field, char **text)
{
  *text = g_uri_unescape_string (field, NULL);

  return *text != NULL && g_utf8_validate (*text, -1, NULL);
}

static gboolean
parse_progress (TpScriptReader *reader, char *fields, TpScriptReply *reply)
{
  char *note = cut_field (fields);
  char *end;

  reply->fraction = g_ascii_strtod (fields, &end);
  if (end == fields || *end != '\0' || !(reply->fraction >= 0 && reply->fraction <= 1) ||
      (note != NULL && !parse_escaped (note, &reader->note)))
    return FALSE;

  reply->text = reader->note;

  return TRUE;
}

static gboolean
parse_value (char *fields, TpScriptReply *reply)
{
  char *text = cut_field (fields);
  guint64 size;

  if (text == NULL || !g_ascii_string_to_unsigned (fields, 10, 0, G_MAXUINT64, &size, NULL))
    return FALSE;

  reply->text = *text != '\0' ? text : NULL;
  reply->data_size = MIN (size, TP_SCRIPT_MAX_MESSAGE_SIZE);

  return reply->text != NULL || (size == 0 && reply->kind == TP_SCRIPT_REPLY_RESULT);
}

static gboolean
parse_error (TpScriptReader *reader, char *fields, TpScriptReply *reply)
{
  char *code = cut_field (fields);
  char *note = cut_field (code);
  gint64 number;

  if (note == NULL || strlen (fields) > MAX_DOMAIN_LENGTH ||
      !parse_escaped (fields, &reader->domain) || !parse_escaped (note, &reader->note) ||
      !g_ascii_string_to_signed (code, 10, G_MININT, G_MAXINT, &number, NULL))
    return FALSE;

  reply->domain = reader->domain;
  reply->code = (int) number;
  reply->text = reader->note;

  return TRUE;
}

/* A child that goes on talking after its outcome is not to be believed, so that needs @is_last. */
static gboolean
parse_line (TpScriptReader *reader, char *line, gboolean is_last, TpScriptReply *reply)
{
  *reply = (TpScriptReply){ .kind = (TpScriptReplyKind) line[0] };

  switch (line[0])
    {
    case TP_SCRIPT_REPLY_PROGRESS:
      return parse_progress (reader, line + 1, reply);
    case TP_SCRIPT_REPLY_ITEM:
      return parse_value (line + 1, reply);
    case TP_SCRIPT_REPLY_RETIRE:
      return line[1] == '\0';
    case TP_SCRIPT_REPLY_RESULT:
      return is_last && parse_value (line + 1, reply);
    case TP_SCRIPT_REPLY_ERROR:
      return is_last && parse_error (reader, line + 1, reply);
    default:
      return FALSE;
    }
}

/* Receives until the buffer has a whole line at reader->start, and returns its end. */
static char *
receive_line (TpScriptReader *reader, GSocket *socket, GCancellable *cancellable, GError **error)
{
  GString *buffer = reader->buffer;

  for (gsize searched = reader->start;;)
    {
      char *newline = memchr (buffer->str + searched, '\n', buffer->len - searched);
      char chunk[CHUNK_SIZE];
      gssize size;

      if (buffer->len > reader->start && buffer->str[reader->start] != REPLY_MARK)
        {
          tp_script_set_garbled (error);
          return NULL;
        }
      if (newline != NULL)
        return newline;

      g_string_erase (buffer, 0, (gssize) reader->start);
      reader->start = 0;
      searched = buffer->len;
      if (!check_size (buffer->len, "reply", error))
        return NULL;

      size = g_socket_receive (socket, chunk, sizeof chunk, cancellable, error);
      if (size == 0)
        g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED, "No reply came");
      if (size <= 0)
        return NULL;

      g_string_append_len (buffer, chunk, size);
    }
}

/* Waits for the next reply. If this fails, the socket is of no more use. */
gboolean
tp_script_reader_read (TpScriptReader *reader,
                       GSocket *socket,
                       GCancellable *cancellable,
                       TpScriptReply *reply,
                       GError **error)
{
  char *line, *end;
  gsize length;

  g_clear_pointer (&reader->note, g_free);
  g_clear_pointer (&reader->domain, g_free);
  if (reader->buffer == NULL)
    reader->buffer = g_string_new (NULL);

  if ((end = receive_line (reader, socket, cancellable, error)) == NULL)
    return FALSE;

  *end = '\0';
  line = reader->buffer->str + reader->start + 1;
  length = end - line;
  reader->start += length + 2;

  if (length == 1 && line[0] == 'x')
    {
      g_set_error_literal (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_CRASHED,
                           "The script has called System.exit()");
      return FALSE;
    }

  if (!g_utf8_validate_len (line, length, NULL) ||
      !parse_line (reader, line, reader->start == reader->buffer->len, reply))
    return tp_script_set_garbled (error);

  return check_size (length + reply->data_size, "reply", error);
}

void
tp_script_reader_clear (TpScriptReader *reader)
{
  if (reader->buffer != NULL)
    g_string_free (reader->buffer, TRUE);
  g_free (reader->note);
  g_free (reader->domain);
}
