/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Deadlines, in microseconds of the monotonic clock. */

#pragma once

#include "tpool/platform/tp-thread-private.h"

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

/* A time limit for a loop whose steps may be far shorter than a reading of the clock. */
typedef struct
{
  gint64 deadline;
  gint64 last_reading;
  gint64 tick; /* of the coarse clock, which costs next to nothing */
  guint stride;
  guint n_steps;
} TpBudget;

static inline void
tp_budget_init (TpBudget *budget, GTimeSpan time)
{
  gint64 now = g_get_monotonic_time ();

  *budget = (TpBudget){ now + time, now, .stride = 1 };
}

/* Call it after each step. It reads the clock less often while steps are short, and the coarse
 * clock keeps that from going far wrong if they suddenly get long. */
static inline gboolean
tp_budget_is_spent (TpBudget *budget)
{
  gint64 tick = tp_get_coarse_time ();
  gint64 now;

  if (++budget->n_steps < budget->stride && tick == budget->tick)
    return FALSE;

  now = g_get_monotonic_time ();
  budget->stride = now - budget->last_reading <= 4 ? MIN (2 * budget->stride, 16) : 1;
  budget->last_reading = now;
  budget->tick = tick;
  budget->n_steps = 0;

  return now >= budget->deadline;
}
