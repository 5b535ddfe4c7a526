/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The library's other callbacks, as events. */

#include "tpool/bindings/tp-python-private.h"

#include <stdatomic.h>

static void
deliver_items (GObject *channel, GAsyncResult *result, gpointer data)
{
  g_autofree guint64 *id = data;

  tp_python_send (*id, TP_PYTHON_EVENT_ITEMS | TP_PYTHON_EVENT_LAST,
                  &(TpPythonSubject){ .result = result });
}

/**
 * tp_python_receive:
 * @channel: a channel
 * @max_items: the most to take
 * @id: what to call this request in events
 *
 * Like [method@Channel.receive_async], with %TP_PYTHON_EVENT_ITEMS for a callback.
 * It is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_receive (TpChannel *channel, guint max_items, guint64 id)
{
  g_return_if_fail (TP_IS_CHANNEL (channel));
  g_return_if_fail (tp_python_is_loaded ());

  tp_channel_receive_async (channel, max_items, NULL, deliver_items, g_memdup2 (&id, sizeof id));
}

static void
run_range (gsize begin, gsize end, gpointer id)
{
  tp_python_send (*(guint64 *) id, TP_PYTHON_EVENT_RUN_RANGE,
                  &(TpPythonSubject){ .begin = begin, .end = end });
}

/**
 * tp_python_parallel_for:
 * @executor: an executor
 * @begin: the first index
 * @end: one past the last index
 * @grain: the smallest part, or 0
 * @id: what to call the loop in events
 * @cancellable: (nullable): stops the loop
 * @error: why the loop did not finish
 *
 * Like [method@Executor.parallel_for], with %TP_PYTHON_EVENT_RUN_RANGE for a body.
 * It is not stable API.
 *
 * Returns: whether the whole range has run
 *
 * Since: 1.1
 */
gboolean
tp_python_parallel_for (TpExecutor *executor,
                        gsize begin,
                        gsize end,
                        gsize grain,
                        guint64 id,
                        GCancellable *cancellable,
                        GError **error)
{
  g_return_val_if_fail (tp_python_is_loaded (), FALSE);

  return tp_executor_parallel_for (executor, begin, end, grain, run_range, &id, cancellable, error);
}

/**
 * tp_python_run_subclass:
 * @task: a task of a Python class
 * @future: the future of its run
 *
 * Sends %TP_PYTHON_EVENT_RUN_SUBCLASS, with an id that tells the run from the
 * task's others. It is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_run_subclass (TpTask *task, TpFuture *future)
{
  static atomic_uint n_runs;

  g_return_if_fail (tp_python_is_loaded ());

  tp_python_send (atomic_fetch_add (&n_runs, 1), TP_PYTHON_EVENT_RUN_SUBCLASS,
                  &(TpPythonSubject){ .future = future, .task = task });
}
