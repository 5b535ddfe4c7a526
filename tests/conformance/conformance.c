/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The differential test against java.util.concurrent.ThreadPoolExecutor.
 *
 * Scenario.java runs random scenarios on the JDK's pool and prints each step. This takes the same
 * steps on tpool, and must get the same result and the same settled state after each. The
 * differences that are meant are all in Differences.java. For a longer run:
 *
 *   meson test -C _build conformance -t 0 --test-args '--seed 1000 --scenarios 20000'
 */

#include "conformance.h"

#include <stdlib.h>

#define EXIT_SKIPPED 77

static gint64 first_seed = 1;
static int n_scenarios = 400;
static char *java;
static char *class_path;

static const GOptionEntry options[] = {
  { "seed", 0, 0, G_OPTION_ARG_INT64, &first_seed, "The first scenario's seed", "N" },
  { "scenarios", 0, 0, G_OPTION_ARG_INT, &n_scenarios, "How many scenarios to run", "N" },
  { "java", 0, 0, G_OPTION_ARG_FILENAME, &java, "The java command", "FILE" },
  { "class-path", 0, 0, G_OPTION_ARG_FILENAME, &class_path, "Where Scenario.class is", "DIR" },
  G_OPTION_ENTRY_NULL,
};

typedef struct
{
  Pool *pool;
  GString *history;
  gint64 seed;
  int n_scenarios;
  guint64 n_steps;
} Replay;

/* A bare function that exits its thread is logged, as Java prints an uncaught exception. */
static void
allow_only_dying_workers (const char *domain,
                          GLogLevelFlags level,
                          const char *message,
                          gpointer user_data)
{
  if (!g_str_has_suffix (message, "exited inside the task"))
    g_error ("%s", message);
}

static void
replay_step (Replay *replay, const char *line)
{
  g_auto (GStrv) fields = g_strsplit (line, "\t", 3);
  g_auto (GStrv) call = g_strsplit (fields[0], " ", -1);
  g_autofree char *result = NULL;
  g_autofree char *state = NULL;

  g_assert_cmpuint (g_strv_length (fields), ==, 3);

  if (g_str_equal (call[0], "new"))
    {
      g_clear_object (&replay->pool);
      g_string_truncate (replay->history, 0);
      replay->pool = pool_new (call);
      replay->seed = first_seed + replay->n_scenarios++;
    }

  result = pool_step (replay->pool, call);
  state = pool_describe_settled (replay->pool);
  g_string_append_printf (replay->history, "  %s -> %s\n", fields[0], result);
  replay->n_steps++;

  if (g_str_equal (result, fields[1]) && g_str_equal (state, fields[2]))
    return;

  g_printerr ("tpool differs from the JDK with --seed %" G_GINT64_FORMAT " --scenarios 1:\n%s"
              "JDK:   %s %s\ntpool: %s %s\n",
              replay->seed, replay->history->str, fields[1], fields[2], result, state);

  /* Workers are still inside the scenario's tasks, so nothing can be cleaned up. */
  _Exit (EXIT_FAILURE);
}

static GSubprocess *
start_java (void)
{
  g_autofree char *seed = g_strdup_printf ("%" G_GINT64_FORMAT, first_seed);
  g_autofree char *count = g_strdup_printf ("%d", n_scenarios);
  g_autoptr (GError) error = NULL;
  GSubprocess *process =
      g_subprocess_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE, &error, java, "-XX:TieredStopAtLevel=1",
                        "-cp", class_path, "Scenario", seed, count, NULL);

  g_assert_no_error (error);

  return process;
}

static void
compare (void)
{
  g_autoptr (GSubprocess) process = start_java ();
  g_autoptr (GDataInputStream) trace =
      g_data_input_stream_new (g_subprocess_get_stdout_pipe (process));
  g_autoptr (GString) history = g_string_new (NULL);
  g_autoptr (GError) error = NULL;
  Replay replay = { .history = history };
  char *line;

  while ((line = g_data_input_stream_read_line (trace, NULL, NULL, &error)) != NULL)
    {
      replay_step (&replay, line);
      g_free (line);
    }
  g_assert_no_error (error);
  g_clear_object (&replay.pool);

  g_subprocess_wait_check (process, NULL, &error);
  g_assert_no_error (error);
  g_assert_cmpint (replay.n_scenarios, ==, n_scenarios);

  g_print ("tpool and the JDK agree on %" G_GUINT64_FORMAT " steps of %d scenarios\n",
           replay.n_steps, replay.n_scenarios);
}

int
main (int argc, char **argv)
{
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);
  g_autoptr (GError) error = NULL;

  g_option_context_add_main_entries (context, options, NULL);
  if (!g_option_context_parse (context, &argc, &argv, &error))
    {
      g_printerr ("%s\n", error->message);
      return EXIT_FAILURE;
    }

  if (java == NULL || class_path == NULL)
    {
      g_print ("Skipped: comparing with ThreadPoolExecutor needs a JDK, version 11 or later\n");
      return EXIT_SKIPPED;
    }

  g_log_set_always_fatal (G_LOG_LEVEL_CRITICAL);
  g_log_set_handler ("Tp", G_LOG_LEVEL_WARNING, allow_only_dying_workers, NULL);
  compare ();

  return EXIT_SUCCESS;
}
