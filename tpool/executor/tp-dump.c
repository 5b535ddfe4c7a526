/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* tp_executor_dump(): a description of an executor's named tasks and their groups. */

#include "tpool/executor/tp-executor-private.h"

#include "tpool/future/tp-wait-graph-private.h"
#include "tpool/task/tp-group-state-private.h"
#include "tpool/util/tp-util-private.h"

static const char *
describe_state (TpPool *pool, TpFuture *future)
{
  static const char *const lanes[] = { "queued", "held back", "delayed" };
  TpLaneKind kind;

  if (tp_future_is_done (future))
    return "stopping";

  return tp_pool_find (pool, future, &kind) ? lanes[kind] : "running";
}

/* A group's number is its position in @groups, to which it is added when first mentioned. */
static void
append_task (GString *text, TpPool *pool, TpFuture *future, GPtrArray *groups)
{
  g_autofree char *name = tp_escape_name (tp_future_peek_extra (future)->name);
  g_autofree char *awaited = tp_wait_graph_describe_wait (future);
  TpRun *run = tp_future_get_run (future);
  guint index = groups->len;

  g_string_append_printf (text, "  %-9s  %s",
                          awaited != NULL ? "waiting" : describe_state (pool, future), name);

  if (run != NULL && run->group_state != NULL)
    {
      if (!g_ptr_array_find (groups, run->group_state, &index))
        g_ptr_array_add (groups, run->group_state);
      g_string_append_printf (text, ", in group %u", index + 1);
    }

  if (awaited != NULL)
    g_string_append_printf (text, ", for %s", awaited);
  g_string_append_c (text, '\n');
}

/**
 * tp_executor_dump:
 * @self: an executor
 *
 * Describes what the executor is doing, for people to read.
 *
 * The first line has its name, state and counts. Then comes a line for each live
 * task that has a [property@Task:name], oldest first, with one of the states
 * `running`, `waiting` (and for what), `stopping` (cancelled, but not returned),
 * `queued`, `held back` or `delayed`. Last come the groups of those tasks. Tasks
 * without a name are only counted, and so cost nothing.
 *
 * Returns: (transfer full): the text
 */
char *
tp_executor_dump (TpExecutor *self)
{
  g_autoptr (GPtrArray) groups = g_ptr_array_new ();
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
    if (tp_future_peek_extra (futures->pdata[i])->name != NULL)
      append_task (text, pool, futures->pdata[i], groups);

  for (guint i = 0; i < groups->len; i++)
    {
      g_autofree char *group = tp_group_describe (groups->pdata[i]);

      g_string_append_printf (text, "Group %u (%s)\n", i + 1, group);
    }

  return g_string_free (text, FALSE);
}
