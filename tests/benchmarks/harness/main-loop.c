/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "bench.h"

static int n_completed;
static gint64 last_tick;
static GTimeSpan longest_gap;

void
bench_completed (void)
{
  n_completed++;
}

/* It stands for input and redrawing, which a stalled loop keeps waiting. */
static gboolean
tick (gpointer unused)
{
  gint64 now = g_get_monotonic_time ();

  longest_gap = MAX (longest_gap, now - last_tick);
  last_tick = now;

  return G_SOURCE_CONTINUE;
}

void
bench_main_loop (void (*submit) (gpointer id))
{
  guint ticker = g_timeout_add (1, tick, NULL);

  /* An application submits from inside its loop, so it holds the context. */
  bench_check (g_main_context_acquire (NULL));
  n_completed = 0;
  longest_gap = 0;

  bench_start ();
  for (int id = 1; id <= bench.n; id++)
    submit (GINT_TO_POINTER (id));

  last_tick = g_get_monotonic_time ();
  while (n_completed < bench.n)
    g_main_context_iteration (NULL, TRUE);
  tick (NULL);
  bench_stop ();

  g_source_remove (ticker);
  g_main_context_release (NULL);
  bench_report ("stall", (double) longest_gap / G_USEC_PER_SEC);
  bench_verify (0);
}
