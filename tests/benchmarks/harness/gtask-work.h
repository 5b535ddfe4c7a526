/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The same GTask, for GIO's pool and for tp_executor_run_gtask(). */

#pragma once

#include <gio/gio.h>

#include "bench.h"

static inline GTask *
new_gtask (gpointer id, GAsyncReadyCallback callback)
{
  GTask *task = g_task_new (NULL, NULL, callback, NULL);

  g_task_set_task_data (task, id, NULL);

  return task;
}

static inline void
gtask_work (GTask *task, gpointer source, gpointer id, GCancellable *cancellable)
{
  bench_task (id);
  g_task_return_int (task, GPOINTER_TO_INT (id));
}

static inline void
on_gtask_ready (GObject *source, GAsyncResult *result, gpointer unused)
{
  bench_check (g_task_propagate_int (G_TASK (result), NULL) > 0);
  bench_completed ();
}
