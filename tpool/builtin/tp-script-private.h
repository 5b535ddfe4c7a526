/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Script tasks. Each worker keeps a gjs child, which runs tp-script-host.js and serves one call at
 * a time.
 *
 * They send each other lines of UTF-8 over a socket, with spaces between the fields. MODULE, EXPORT
 * and NOTE are percent-encoded. A message with a SIZE has that many bytes of binary data, at the
 * start of a file that both sides share. The worker sends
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
 *   RS q 0                    this child is not to be used again
 *   RS r SIZE [TEXT]          the result
 *   RS e CODE NOTE            an error, whose note has the domain and the message on two lines
 *
 * RS is the byte 0x1e, by which noise is told from a reply without waiting for the end of a line.
 */

#pragma once

#include "tpool/tp-channel.h"
#include "tpool/tp-script-task.h"

struct _TpScriptTask
{
  TpTask parent_instance;

  char *module_uri;
  char *export_name;
  char *arguments_json;
  guint max_child_calls;
  guint64 max_child_bytes;

  /* Only the JavaScript layer sets these. */
  gboolean has_encoded_values;
  GPtrArray *pieces;  /* the binary data of the arguments, as GBytes */
  TpChannel *items;   /* gets what a generator yields */
  TpChannel *permits; /* after each item, the generator waits to take one of these */
};

typedef struct
{
  char *line; /* holds the text */
  char kind;
  double number; /* the first field */
  char *text;    /* the TEXT or the NOTE, or NULL */
} TpScriptReply;

/* tp-script-child.c */
void tp_script_task_run (TpTask *task, TpFuture *future);
GString *tp_script_format_call (TpScriptTask *task, const char *uri, GError **error);
gboolean tp_script_read_reply (GSocket *socket,
                               GString *received,
                               GCancellable *cancellable,
                               TpScriptReply *reply,
                               GError **error);

/* tp-script-resources.c */
GBytes *tp_script_pack_resources (GHashTable *packed_paths);
