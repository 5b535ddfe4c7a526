/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Names of tasks and threads, made fit for logs and for the kernel. */

#pragma once

#include <glib.h>

char *tp_escape_name (const char *name);
char *tp_thread_name_new (const char *prefix, const char *suffix);
