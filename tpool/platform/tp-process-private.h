/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A gjs process with a socket and a data file. It belongs to the thread that started it. Neither it
 * nor the processes that it starts outlive tp_process_free() or the program. */

#pragma once

#include <gio/gio.h>

typedef struct _TpProcess TpProcess;

TpProcess *tp_process_start_gjs (const char *program, GError **error);
void tp_process_free (TpProcess *self);
char *tp_process_explain_end (TpProcess *self);

GSocket *tp_process_get_socket (TpProcess *self);
guint64 tp_process_get_resident_size (TpProcess *self);

gboolean tp_process_write_data (TpProcess *self, gsize offset, GBytes *bytes, GError **error);
GBytes *tp_process_read_data (TpProcess *self, gsize size);
void tp_process_clear_data (TpProcess *self);
