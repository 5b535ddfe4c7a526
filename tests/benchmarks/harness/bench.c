/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

BenchOptions bench = {
  .n = 1,
  .workers = 2,
  .producers = 1,
  .capacity = -1,
  .loops = 1,
  .skew = 1,
};
const BenchPool *bench_pool;
void (*bench_prepare) (void);

static double started_wall;
static double started_cpu;
static GString *answer;

static double
read_clock (clockid_t clock)
{
  struct timespec now;

  clock_gettime (clock, &now);

  return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

void
bench_start (void)
{
  started_cpu = read_clock (CLOCK_PROCESS_CPUTIME_ID);
  started_wall = read_clock (CLOCK_MONOTONIC);
}

void
bench_stop (void)
{
  bench_report ("seconds", read_clock (CLOCK_MONOTONIC) - started_wall);
  bench_report ("cpu", read_clock (CLOCK_PROCESS_CPUTIME_ID) - started_cpu);
}

void
bench_report (const char *metric, double value)
{
  g_string_append_printf (answer, "%s\"%s\": %.9g", answer->len > 0 ? ", " : "", metric, value);
}

void
bench_fail (const char *what)
{
  g_printerr ("%s: check failed: %s\n", g_get_prgname (), what);
  _Exit (EXIT_FAILURE);
}

static const BenchCase *
find_case (const BenchCase *cases, const char *name)
{
  for (; cases != NULL && cases->name != NULL; cases++)
    if (g_strcmp0 (cases->name, name) == 0)
      return cases;

  return NULL;
}

int
bench_main (int argc, char **argv, const BenchPool *pool, const BenchCase *cases)
{
  const GOptionEntry entries[] = {
    { "n", 0, 0, G_OPTION_ARG_INT, &bench.n },
    { "workers", 0, 0, G_OPTION_ARG_INT, &bench.workers },
    { "producers", 0, 0, G_OPTION_ARG_INT, &bench.producers },
    { "spin", 0, 0, G_OPTION_ARG_INT, &bench.spin },
    { "capacity", 0, 0, G_OPTION_ARG_INT, &bench.capacity },
    { "policy", 0, 0, G_OPTION_ARG_STRING, &bench.policy },
    { "pause", 0, 0, G_OPTION_ARG_INT, &bench.pause },
    { "batch", 0, 0, G_OPTION_ARG_INT, &bench.batch },
    { "loops", 0, 0, G_OPTION_ARG_INT, &bench.loops },
    { "skew", 0, 0, G_OPTION_ARG_INT, &bench.skew },
    { "listen", 0, 0, G_OPTION_ARG_INT, &bench.listen },
    { "cold", 0, 0, G_OPTION_ARG_INT, &bench.cold },
    { "folder", 0, 0, G_OPTION_ARG_FILENAME, &bench.folder },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (GOptionContext) context = g_option_context_new ("CASE");
  g_autoptr (GError) error = NULL;
  const BenchCase *chosen;

  g_option_context_add_main_entries (context, entries, NULL);
  if (!g_option_context_parse (context, &argc, &argv, &error))
    bench_fail (error->message);

  bench_pool = pool;
  chosen = find_case (cases, argv[1]);
  if (chosen == NULL && pool != NULL)
    chosen = find_case (bench_pool_cases, argv[1]);
  if (chosen == NULL)
    bench_fail ("the first argument must name a case");

  if (bench_prepare != NULL)
    bench_prepare ();

  answer = g_string_new (NULL);
  while (getchar () == '\n')
    {
      g_string_truncate (answer, 0);
      bench_tally_reset ();
      chosen->run ();
      g_print ("{%s}\n", answer->str);
    }

  return EXIT_SUCCESS;
}
