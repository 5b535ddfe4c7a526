/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A stream of new objects from one thread into a GListStore, for TpChannel and its peer. */

#pragma once

#include <gio/gio.h>

#include "bench.h"

static GListStore *store;

static inline GObject *
new_row (int id)
{
  bench_task (GINT_TO_POINTER (id));

  return g_object_new (G_TYPE_OBJECT, NULL);
}

static inline void
on_rows_added (GListModel *model, guint position, guint n_removed, guint n_added)
{
  for (guint i = 0; i < n_added; i++)
    bench_completed ();
}

/* @start_stream is called for each id, and starts the whole stream when it gets the last. */
static inline void
fill_store (void (*start_stream) (gpointer id))
{
  store = g_list_store_new (G_TYPE_OBJECT);
  g_signal_connect (store, "items-changed", G_CALLBACK (on_rows_added), NULL);

  bench_main_loop (start_stream);

  bench_check (g_list_model_get_n_items (G_LIST_MODEL (store)) == (guint) bench.n);
  g_clear_object (&store);
}
