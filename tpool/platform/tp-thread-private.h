/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the system knows of threads, processors and time. */

#pragma once

#include <glib.h>

typedef gint64 TpThreadId;

guint tp_get_n_processors (void);
gint64 tp_get_coarse_time (void);

gboolean tp_thread_is_main (void);
TpThreadId tp_thread_get_id (void);
gboolean tp_thread_is_blocked (TpThreadId id);

typedef void (*TpThreadStep) (gpointer data);

void tp_thread_call_with_cleanup (TpThreadStep func, TpThreadStep cleanup, gpointer data);
