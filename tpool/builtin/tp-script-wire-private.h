/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What a worker and its gjs child say to each other. The other end is tp-script-host.js.
 *
 * Each message is one line of UTF-8, with spaces between its fields. MODULE, EXPORT, DOMAIN and TEXT
 * are percent-encoded. The worker sends
 *
 *   MODULE EXPORT JSON
 *
 * and the child answers with any number of the first of these, and then one of the others:
 *
 *   RS p FRACTION [TEXT]     progress
 *   RS r [JSON]              the result
 *   RS e DOMAIN CODE TEXT    an error
 *   RS x                     the script has called System.exit(), and the child is to be killed
 *
 * RS is the byte 0x1e, by which noise is told from a reply without waiting for the end of a line.
 */

#pragma once

#include "tpool/future/tp-future-private.h"

GString *tp_script_call_new (const char *module_uri,
                             const char *export_name,
                             const char *arguments_json,
                             GError **error);
gboolean tp_script_read_reply (GSocket *socket, TpFuture *future, GError **error);
