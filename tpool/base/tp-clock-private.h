/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Deadlines, in microseconds of the monotonic clock. */

#pragma once

#include <glib.h>

#define TP_NEVER G_MAXINT64

/* About 35 years. GLib's timed waits overflow on spans near the limits of their type. */
#define TP_LONGEST_SPAN (G_GINT64_CONSTANT (1) << 50)

static inline gint64
tp_deadline_from (gint64 start, GTimeSpan timeout)
{
  return timeout < 0 ? TP_NEVER : start + MIN (timeout, TP_LONGEST_SPAN);
}

static inline gint64
tp_deadline_after (GTimeSpan timeout)
{
  return timeout < 0 ? TP_NEVER : tp_deadline_from (g_get_monotonic_time (), timeout);
}

static inline gboolean
tp_deadline_has_passed (gint64 deadline)
{
  return deadline != TP_NEVER && g_get_monotonic_time () >= deadline;
}
