/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Adds up the sizes of the files in a tree, with a task for each folder. */

#include "bench.h"

#include <glib/gstdio.h>
#include <stdatomic.h>

static gpointer pool;
static atomic_size_t n_bytes;
static atomic_int n_unvisited;
static GAsyncQueue *ended;

static void
visit (gpointer data)
{
  g_autofree char *folder = data;
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  const char *name;
  gsize size = 0;

  bench_check (dir != NULL);
  while ((name = g_dir_read_name (dir)) != NULL)
    {
      g_autofree char *path = g_build_filename (folder, name, NULL);
      GStatBuf status;

      bench_check (g_lstat (path, &status) == 0);
      if (S_ISDIR (status.st_mode))
        {
          n_unvisited++;
          bench_pool->post (pool, g_steal_pointer (&path));
        }
      else
        size += status.st_size;
    }

  n_bytes += size;
  if (--n_unvisited == 0)
    g_async_queue_push (ended, &ended);
}

/* The driver has made the tree, of n files with one byte each. */
void
bench_walk (void)
{
  ended = g_async_queue_new ();
  n_bytes = 0;
  n_unvisited = 1;
  bench_job = visit;

  bench_start ();
  pool = bench_pool->create ();
  bench_pool->post (pool, g_strdup (bench.folder));
  g_async_queue_pop (ended);
  bench_pool->finish (pool);
  bench_stop ();

  g_async_queue_unref (ended);
  bench_check (n_bytes == (gsize) bench.n);
}
