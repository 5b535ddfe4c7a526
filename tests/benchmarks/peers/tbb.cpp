/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* oneTBB counts the calling thread, which works while it waits, as one of its threads. */

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/task_group.h>

#include "recursion.h"

static void
limit_threads ()
{
  static tbb::global_control limit (tbb::global_control::max_allowed_parallelism, bench.workers);
}

static gpointer
create ()
{
  return new tbb::task_group;
}

static void
post (gpointer group, gpointer id)
{
  static_cast<tbb::task_group *> (group)->run ([id] { bench_job (id); });
}

static void
help (gpointer group)
{
  static_cast<tbb::task_group *> (group)->wait ();
}

static guint64
finish (gpointer group)
{
  help (group);
  delete static_cast<tbb::task_group *> (group);

  return 0;
}

static void
loop (guint64 *cells)
{
  tbb::parallel_for (tbb::blocked_range<gsize> (0, bench.n), [cells] (const auto &range) {
    for (gsize i = range.begin (), end = range.end (); i < end; i++)
      cells[i] += bench_cell_value (i);
  });
}

static void
run_parallel_for ()
{
  bench_parallel_loop (loop);
}

static inline void
fork_join (void (*func) (gpointer data), gpointer a, gpointer b)
{
  tbb::parallel_invoke ([=] { func (a); }, [=] { func (b); });
}

static void
fork_join_root (void (*func) (gpointer data), gpointer data)
{
  func (data);
}

static guint64
reduce ()
{
  return tbb::parallel_reduce (
      tbb::blocked_range<gsize> (0, bench.n), guint64 (0),
      [] (const auto &range, guint64 sum) {
        return sum + bench_sum_cells (range.begin (), range.end ());
      },
      std::plus<guint64> ());
}

static void
run_reduce ()
{
  bench_sum (reduce);
}

int
main (int argc, char **argv)
{
  static const BenchPool pool = { create, post, finish, help };
  static const BenchCase cases[] = {
    RECURSION_CASES,
    { "parallel-for", run_parallel_for },
    { "reduce", run_reduce },
    {},
  };

  bench_prepare = limit_threads;

  return bench_main (argc, argv, &pool, cases);
}
