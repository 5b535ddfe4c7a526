/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the system knows of threads and processors. */

#pragma once

#include <glib.h>

typedef gint64 TpThreadId;

guint tp_get_n_processors (void);
gboolean tp_thread_is_main (void);
TpThreadId tp_thread_get_id (void);
gboolean tp_thread_is_blocked (TpThreadId id);
