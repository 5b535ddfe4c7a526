/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The usual hand-written stream: a GAsyncQueue, and an idle callback for each item. */

#include "list-store.h"

static GAsyncQueue *queue;
static GThread *producer;

static gboolean
append_row (gpointer unused)
{
  g_autoptr (GObject) row = g_async_queue_pop (queue);

  g_list_store_append (store, row);

  return G_SOURCE_REMOVE;
}

static gpointer
produce (gpointer unused)
{
  for (int id = 1; id <= bench.n; id++)
    {
      g_async_queue_push (queue, new_row (id));
      g_idle_add (append_row, NULL);
    }

  return NULL;
}

static void
start_stream (gpointer id)
{
  if (GPOINTER_TO_INT (id) == bench.n)
    producer = g_thread_new ("producer", produce, NULL);
}

static void
run_list_store (void)
{
  queue = g_async_queue_new ();
  fill_store (start_stream);

  g_thread_join (producer);
  g_async_queue_unref (queue);
}

int
main (int argc, char **argv)
{
  static const BenchCase cases[] = { { "list-store", run_list_store }, { NULL } };

  return bench_main (argc, argv, NULL, cases);
}
