/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The library's warnings and criticals, where a test expects them. */

#include "harness.h"

#define LIBRARY_LOG_DOMAIN "Tp"

static struct
{
  guint handler;
  GLogLevelFlags fatal_levels;
  Counter n_seen;
} logs;

static void
log_cb (const char *domain, GLogLevelFlags level, const char *message, gpointer pattern)
{
  if (!g_pattern_match_simple (pattern, message))
    g_error ("'%s' was logged, which is not '%s'", message, (char *) pattern);
  counter_add (&logs.n_seen);
}

/* Unlike g_test_expect_message(), this is safe with threads. */
void
expect_logs (const char *pattern)
{
  atomic_store (&logs.n_seen.value, 0);
  logs.fatal_levels = g_log_set_always_fatal (G_LOG_FATAL_MASK);
  logs.handler = g_log_set_handler (LIBRARY_LOG_DOMAIN, G_LOG_LEVEL_WARNING | G_LOG_LEVEL_CRITICAL,
                                    log_cb, (gpointer) pattern);
}

void
assert_logs (int expected)
{
  counter_wait (&logs.n_seen, expected);
  g_log_remove_handler (LIBRARY_LOG_DOMAIN, logs.handler);
  g_log_set_always_fatal (logs.fatal_levels);
  g_assert_cmpint (counter_get (&logs.n_seen), ==, expected);
}
