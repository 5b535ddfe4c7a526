/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "bench.h"

void
bench_parallel_loop (void (*loop) (guint64 *cells))
{
  g_autofree guint64 *cells = g_new0 (guint64, bench.n);

  /* An untimed pass maps the pages in. */
  loop (cells);

  bench_start ();
  for (int i = 0; i < bench.loops; i++)
    loop (cells);
  bench_stop ();

  for (int i = 0; i < bench.n; i++)
    bench_check (cells[i] == (bench.loops + 1) * bench_cell_value (i));
}
