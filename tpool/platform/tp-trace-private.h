/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Sysprof marks. Without the build option they compile to nothing. */

#pragma once

#include <glib.h>

#ifdef TP_ENABLE_SYSPROF

#include <sysprof-capture.h>

#define tp_trace_is_active() sysprof_collector_is_active ()
#define tp_trace_mark(begin, end, what, name)                                                      \
  sysprof_collector_mark (1000 * (begin), 1000 * ((end) - (begin)), "tpool", (what), (name))

#else

#define tp_trace_is_active() FALSE
#define tp_trace_mark(begin, end, what, name) ((void) 0)

#endif
