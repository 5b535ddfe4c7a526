/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/tp-executor.h"

#include "tpool/executor/tp-executor-private.h"
#include "tpool/util/tp-text-private.h"

static const char *
describe_state (TpPool *pool, TpFuture *future)
{
  static const char *const lanes[] = { "queued", "held back", "delayed" };
  gboolean is_queued;
  guint lane;

  if (tp_future_is_done (future))
    return "stopping";

  tp_pool_lock (pool);
  is_queued = tp_work_queue_find (&pool->queue, &future->ticket, &lane);
  tp_pool_unlock_unchanged (pool);

  return is_queued ? lanes[TP_LANE_KIND (lane)] : "running";
}

/**
 * tp_executor_dump:
 * @self: an executor
 *
 * Describes what the executor is doing, for people to read.
 *
 * The first line has its name, state and counts. Then comes a line for each live
 * task that has a [property@Task:name], oldest first, with one of the states
 * `running`, `stopping` (cancelled, but not returned), `queued`, `held back` or
 * `delayed`. Tasks without a name are only counted, and so cost nothing.
 *
 * Returns: (transfer full): the text
 */
char *
tp_executor_dump (TpExecutor *self)
{
  g_autofree char *description = NULL;
  g_autoptr (GPtrArray) futures = NULL;
  GString *text;
  TpPool *pool;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), NULL);

  pool = tp_executor_get_pool (self);
  futures = tp_pool_list_tracked (pool);
  description = tp_executor_describe (self);

  text = g_string_new (NULL);
  g_string_append_printf (text, "Executor %s\n", description);

  for (guint i = 0; i < futures->len; i++)
    {
      const char *name = tp_future_peek_extra (futures->pdata[i])->name;
      g_autofree char *escaped = name != NULL ? tp_escape_name (name) : NULL;

      if (escaped != NULL)
        g_string_append_printf (text, "  %-9s  %s\n", describe_state (pool, futures->pdata[i]),
                                escaped);
    }

  return g_string_free (text, FALSE);
}
