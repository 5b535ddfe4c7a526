/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include <QThreadPool>

#include "bench.h"

/* One allocation, where a lambda would cost a wrapper around a std::function. */
class Job final : public QRunnable
{
  gpointer id;

public:
  explicit Job (gpointer job_id) : id (job_id) {}

  void
  run () override
  {
    bench_job (id);
  }
};

static gpointer
create ()
{
  auto *pool = new QThreadPool;

  pool->setMaxThreadCount (bench.workers);

  return pool;
}

static void
post (gpointer pool, gpointer id)
{
  static_cast<QThreadPool *> (pool)->start (new Job (id));
}

/* The destructor waits for all tasks. */
static guint64
finish (gpointer pool)
{
  delete static_cast<QThreadPool *> (pool);

  return 0;
}

int
main (int argc, char **argv)
{
  static const BenchPool pool = { create, post, finish, nullptr };

  return bench_main (argc, argv, &pool, nullptr);
}
