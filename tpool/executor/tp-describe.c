/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Text for people: an executor's summary, the tasks in a deadlock, and tp_executor_dump(). */

#include "tpool/future/tp-wait-graph-private.h"
#include "tpool/task/tp-run-private.h"
#include "tpool/tp-enum-types.h"

#define MAX_NAMES_IN_ERROR 256

/* The pool's name, state, size and backlog, on one line. */
char *
tp_executor_describe (TpExecutor *self)
{
  g_autoptr (GEnumClass) states = g_type_class_ref (TP_TYPE_RUN_STATE);
  TpPool *pool = tp_executor_get_pool (self);
  g_autofree char *name = tp_escape_name (pool->name);
  gint64 counts[TP_N_COUNTERS];

  tp_pool_get_counters (pool, counts);

  return g_strdup_printf (
      "'%s' (%s%s, %u of at most %u workers, %u active, %" G_GINT64_FORMAT
      " queued, %" G_GINT64_FORMAT " completed)",
      name, g_enum_get_value (states, (int) counts[TP_COUNTER_STATE])->value_nick,
      tp_executor_get_paused (self) ? ", paused" : "", (guint) counts[TP_COUNTER_POOL_SIZE],
      tp_executor_get_maximum_pool_size (self), (guint) counts[TP_COUNTER_ACTIVE],
      counts[TP_COUNTER_QUEUE_LENGTH], counts[TP_COUNTER_COMPLETED]);
}

static void
append_name (GString *text, TpFuture *future)
{
  const char *name = tp_future_extend (future)->name;
  g_autofree char *escaped = name != NULL ? tp_escape_name (name) : NULL;

  if (escaped != NULL)
    g_string_append_printf (text, "'%s'", escaped);
  else
    g_string_append (text, "a task with no name");
}

/* Deadlocks */

static const char *
explain_cycle (GPtrArray *cycle)
{
  for (guint i = 0; i < cycle->len; i++)
    {
      if (tp_run_get_needed_home (tp_future_get_run (cycle->pdata[i]), FALSE) != NULL)
        return "a task needs a main context whose thread is waiting";
      if (tp_run_awaits_slot (tp_future_get_run (cycle->pdata[i])))
        return "a task needs the slot of a waiting task in a serial group";
    }

  return "it leads back to the waiting thread";
}

/* @cycle is the futures that a search has visited. @own, that of the waiting thread or NULL, is
 * added to it. */
GError *
tp_describe_deadlock (GPtrArray *cycle, TpFuture *own)
{
  g_autoptr (GString) text = g_string_new ("The wait could never end, as ");
  guint n_names = 0;

  g_string_append (text, explain_cycle (cycle));
  if (own != NULL && !g_ptr_array_find (cycle, own, NULL))
    g_ptr_array_add (cycle, own);

  for (guint i = 0; i < cycle->len && n_names <= MAX_NAMES_IN_ERROR; i++)
    {
      if (tp_future_has (cycle->pdata[i], TP_FUTURE_PROMISE))
        continue;

      g_string_append (text, n_names == 0 ? ". The cycle goes through " : ", ");
      if (n_names++ < MAX_NAMES_IN_ERROR)
        append_name (text, cycle->pdata[i]);
      else
        g_string_append (text, "and others");
    }

  return g_error_new_literal (TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK, text->str);
}

/* The dump */

/* Needs the lock of the wait-for graph. */
static void
append_awaited (GString *text, TpBlockedThread *thread)
{
  if (thread->is_over)
    g_string_append (text, "the place or slot that it has lent");
  else if (thread->wait->future == NULL)
    g_string_append (text, "an executor");
  else if (!tp_future_has (thread->wait->future, TP_FUTURE_PROMISE))
    append_name (text, thread->wait->future);
  else
    {
      g_string_append (text, "several tasks");

      for (guint i = 0; i < thread->futures->len; i++)
        if (!tp_future_is_done (thread->futures->pdata[i]) &&
            tp_future_extend (thread->futures->pdata[i])->name != NULL)
          {
            append_name (g_string_append (text, ", such as "), thread->futures->pdata[i]);
            break;
          }
    }
}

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
  TpFutureExtra *extra = tp_future_peek_extra (future);
  g_autofree char *name = tp_escape_name (extra->name);
  TpRun *run = tp_future_get_run (future);
  guint index = groups->len;

  tp_wait_graph_lock ();
  g_string_append_printf (text, "  %-9s  %s",
                          extra->blocked_thread != NULL ? "waiting" : describe_state (pool, future),
                          name);

  if (run != NULL && run->group_state != NULL)
    {
      if (!g_ptr_array_find (groups, run->group_state, &index))
        g_ptr_array_add (groups, run->group_state);
      g_string_append_printf (text, ", in group %u", index + 1);
    }

  if (extra->blocked_thread != NULL)
    append_awaited (g_string_append (text, ", for "), extra->blocked_thread);
  tp_wait_graph_unlock ();

  g_string_append_c (text, '\n');
}

static void
append_group (GString *text, TpGroupState *state, guint number)
{
  tp_group_lock (state);
  g_string_append_printf (text, "Group %u (%u pending", number, state->pending.length);
  if (state->limit > 0)
    g_string_append_printf (text, ", at most %u at once", state->limit);
  g_string_append (text, state->is_closed   ? ", closed)\n"
                         : state->is_paused ? ", paused)\n"
                                            : ")\n");
  tp_group_unlock (state);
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
    append_group (text, groups->pdata[i], i + 1);

  return g_string_free (text, FALSE);
}
