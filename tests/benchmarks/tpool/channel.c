/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include <tpool/tpool.h>

#include "list-store.h"

#define CAPACITY 4096

static gboolean has_ended;

static void
produce (gpointer channel)
{
  for (int id = 1; id <= bench.n; id++)
    bench_check (tp_channel_send (channel, new_row (id), -1, NULL, NULL));

  tp_channel_close (channel);
}

static void
on_fed (GObject *channel, GAsyncResult *result, gpointer unused)
{
  bench_check (tp_channel_feed_finish (TP_CHANNEL (channel), result, NULL));
  has_ended = TRUE;
}

static void
start_stream (gpointer id)
{
  TpChannel *channel;

  if (GPOINTER_TO_INT (id) < bench.n)
    return;

  channel = tp_channel_new (G_TYPE_OBJECT, CAPACITY);
  tp_channel_feed_async (channel, store, NULL, on_fed, NULL);
  bench_check (
      tp_executor_execute (tp_executor_get_default (), produce, channel, g_object_unref, NULL));
}

static void
run_list_store (void)
{
  has_ended = FALSE;
  fill_store (start_stream);

  while (!has_ended)
    g_main_context_iteration (NULL, TRUE);
}

int
main (int argc, char **argv)
{
  static const BenchCase cases[] = { { "list-store", run_list_store }, { NULL } };

  return bench_main (argc, argv, NULL, cases);
}
