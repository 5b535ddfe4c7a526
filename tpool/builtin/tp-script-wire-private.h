/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What a worker and its gjs child say to each other. The other end is tp-script-host.js.
 *
 * Each message is one line of UTF-8, with spaces between its fields. MODULE, EXPORT, DOMAIN and NOTE
 * are percent-encoded. A message with a SIZE has that many bytes of binary data, at the start of a
 * file that both sides share. The worker sends
 *
 *   i SIZE MODULE             import this, with the data as a GResource
 *   j SIZE MODULE EXPORT TEXT call a function, with JSON
 *   v SIZE MODULE EXPORT TEXT the same, with values as tp-script-encode.js writes them
 *   s SIZE MODULE EXPORT TEXT the same, for a generator
 *   n                         go on after an item
 *
 * and the child answers with any number of the first three of these, and then one of the others:
 *
 *   RS p FRACTION [NOTE]      progress
 *   RS y SIZE TEXT            an item of a generator, which then waits for n
 *   RS q                      this child is not to be used again
 *   RS r SIZE [TEXT]          the result
 *   RS e DOMAIN CODE NOTE     an error
 *   RS x                      the script has called System.exit(), and the child is to be killed
 *
 * RS is the byte 0x1e, by which noise is told from a reply without waiting for the end of a line.
 */

#pragma once

#include "tpool/tp-script-task.h"

/* Each piece of a message's data starts at a multiple of this. */
#define TP_SCRIPT_ALIGNMENT 8

#define TP_SCRIPT_NEXT_LINE "n\n"

typedef enum
{
  TP_SCRIPT_IMPORT = 'i',
  TP_SCRIPT_CALL_JSON = 'j',
  TP_SCRIPT_CALL_VALUES = 'v',
  TP_SCRIPT_CALL_STREAM = 's',
} TpScriptRequestKind;

typedef struct
{
  TpScriptRequestKind kind;
  const char *module_uri;
  const char *export_name;
  const char *text;
  GPtrArray *pieces; /* the data, as GBytes; may be NULL */
} TpScriptRequest;

typedef enum
{
  TP_SCRIPT_REPLY_PROGRESS = 'p',
  TP_SCRIPT_REPLY_ITEM = 'y',
  TP_SCRIPT_REPLY_RETIRE = 'q',
  TP_SCRIPT_REPLY_RESULT = 'r',
  TP_SCRIPT_REPLY_ERROR = 'e',
} TpScriptReplyKind;

/* The strings belong to the reader, until it reads again. */
typedef struct
{
  TpScriptReplyKind kind;
  const char *text; /* the TEXT or the NOTE, or NULL */
  gsize data_size;
  double fraction;
  const char *domain;
  int code;
} TpScriptReply;

/* Starts as all zeros. */
typedef struct
{
  GString *buffer;
  gsize start; /* where the next reply begins in the buffer */
  char *note;
  char *domain;
} TpScriptReader;

void tp_script_reader_clear (TpScriptReader *reader);
gboolean tp_script_reader_read (TpScriptReader *reader,
                                GSocket *socket,
                                GCancellable *cancellable,
                                TpScriptReply *reply,
                                GError **error);

GString *tp_script_request_to_line (const TpScriptRequest *request, GError **error);
gsize tp_script_request_get_data_size (const TpScriptRequest *request);
gboolean tp_script_set_garbled (GError **error);

static inline gsize
tp_script_align (gsize offset)
{
  return (offset + TP_SCRIPT_ALIGNMENT - 1) / TP_SCRIPT_ALIGNMENT * TP_SCRIPT_ALIGNMENT;
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (TpScriptReader, tp_script_reader_clear)
