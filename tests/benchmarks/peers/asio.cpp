/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <memory>

#include "bench.h"

using boost::asio::thread_pool;

static gpointer
create ()
{
  return new thread_pool (bench.workers);
}

static void
post (gpointer pool, gpointer id)
{
  boost::asio::post (*static_cast<thread_pool *> (pool), [id] { bench_job (id); });
}

static guint64
finish (gpointer pool)
{
  std::unique_ptr<thread_pool> (static_cast<thread_pool *> (pool))->join ();

  return 0;
}

int
main (int argc, char **argv)
{
  static const BenchPool pool = { create, post, finish, nullptr };

  return bench_main (argc, argv, &pool, nullptr);
}
