/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A team's life, and how it gets helpers from the pool. */

#include "tpool/batch/tp-parts-private.h"

#include "tpool/future/tp-wait-graph-private.h"

typedef struct
{
  TpTeam *team;
  TpPartStack stack;
} Helper;

typedef struct
{
  TpTeam *team;
  TpWatch watch;
} Retry;

static TpTeam *
team_ref (TpTeam *team)
{
  tp_ref (&team->ref_count);

  return team;
}

static void
team_unref (TpTeam *team)
{
  if (!tp_unref (&team->ref_count))
    return;

  tp_pool_unref (team->pool);
  g_mutex_clear (&team->lock);
  g_free (team);
}

/* Calling for help */

/* Keeps @call, so that it can be cancelled when the team ends. Returns FALSE if that is past. */
static gboolean
remember_call (TpTeam *team, TpFuture *call)
{
  g_autoptr (TpFuture) replaced = NULL;
  GPtrArray *calls;

  tp_team_lock (team);
  calls = team->calls;
  for (guint i = 0; calls != NULL && i < calls->len && replaced == NULL; i++)
    if (tp_future_is_done (calls->pdata[i]))
      replaced = g_ptr_array_steal_index_fast (calls, i);
  if (calls != NULL)
    g_ptr_array_add (calls, tp_future_ref (call));
  g_mutex_unlock (&team->lock);

  return calls != NULL;
}

static void
withdraw_call (gpointer call)
{
  if (tp_future_get_state (call) == TP_TASK_STATE_PENDING)
    tp_future_cancel (call, FALSE);
  tp_future_unref (call);
}

static void
helper_work (TpFuture *future, gpointer data)
{
  Helper *helper = data;

  tp_team_run_parts (helper->team, &helper->stack);
  tp_future_return_void (future);
}

static void
helper_free (gpointer data)
{
  Helper *helper = data;

  if (helper->stack.origin != NULL)
    tp_part_stack_abandon (&helper->stack);
  team_unref (helper->team);
  g_free (helper);
}

/* No policy applies to helpers. One that the pool refuses or drops leaves no vacancy, so the team
 * stops asking, and its other threads do more. */
static void
submit_helper (TpTeam *team)
{
  /* If its thread dies, the parallel call reports that, so nothing need be logged. */
  const guint flags = TP_FUTURE_INTERNAL | TP_FUTURE_READ;
  Helper *helper = g_new (Helper, 1);
  g_autoptr (TpFuture) future = NULL;
  TpJob job;

  helper->team = team_ref (team);
  helper->stack.origin = NULL;
  future = tp_future_new (team->pool, flags, helper_work, helper, helper_free);
  job = tp_future_to_job (future);

  if (!remember_call (team, future) ||
      tp_pool_admit (team->pool, &job, TP_LANE_DEFAULT, NULL, NULL) != TP_ADMISSION_ACCEPTED)
    tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
}

/* A helper that waited in a bounded queue would take the room of a task. */
static gboolean
may_submit_helper (gpointer pool)
{
  return tp_pool_get_setting (pool, TP_SETTING_CAPACITY) < 0 || tp_pool_has_free_worker (pool);
}

static void
call_for_help_and_unref (gpointer team)
{
  tp_team_call_for_help (team);
  team_unref (team);
}

static void
retry_fired (TpWatch *watch)
{
  g_autofree Retry *retry = TP_CONTAINER_OF (watch, Retry, watch);
  gboolean has_ended;

  tp_team_lock (retry->team);
  has_ended = retry->team->calls == NULL;
  g_mutex_unlock (&retry->team->lock);

  if (has_ended)
    team_unref (retry->team);
  else
    tp_call_out (call_for_help_and_unref, retry->team); /* admission may call a thread factory */
}

/* Gets the team one more helper, as soon as the pool has a worker for it. */
void
tp_team_call_for_help (TpTeam *team)
{
  static const TpCondition may_submit = { TP_POOL_EVENT_ROOM, may_submit_helper,
                                          .destroy = (GDestroyNotify) tp_pool_unref };
  g_autoptr (TpFuture) worker_is_free = NULL;
  Retry *retry;

  if (may_submit_helper (team->pool))
    {
      submit_helper (team);
      return;
    }

  worker_is_free = tp_future_when (&team->pool->watches, &may_submit, tp_pool_ref (team->pool));
  if (!remember_call (team, worker_is_free))
    tp_future_cancel (worker_is_free, FALSE);

  retry = g_new (Retry, 1);
  retry->team = team_ref (team);
  tp_future_watch (worker_is_free, &retry->watch, TP_FUTURE_EVENT_ENDED, retry_fired);
}

/* Beginning and ending */

/* The most threads in a team. The caller is one, and may be no worker, so there are at least two. */
guint
tp_parts_count_threads (TpExecutor *executor)
{
  return MAX (tp_executor_get_parallelism (executor), 2);
}

/* Returns the stack on which the calling thread offers parts, until tp_parts_leave(). */
TpPartStack *
tp_parts_enter (TpExecutor *executor)
{
  TpPartStack *stack = tp_current_part_stack;

  if (stack == NULL || stack->executor != executor)
    {
      TpTeam *team = g_new0 (TpTeam, 1);

      atomic_init (&team->ref_count, 1);
      team->pool = tp_pool_ref (tp_executor_get_pool (executor));
      team->fork_stamp = tp_fork_stamp ();
      team->outer_stack = stack;
      g_mutex_init (&team->lock);
      team->n_vacancies = tp_parts_count_threads (executor) - 1;
      team->calls = g_ptr_array_new_with_free_func (withdraw_call);

      tp_current_part_stack = stack = &team->root;
      tp_part_stack_init (stack, team);
      stack->executor = executor;
      tp_wait_graph_expect_waiters (1);
    }

  if (stack->parent == NULL)
    stack->team->n_entries++;

  return stack;
}

/* All that was offered since tp_parts_enter() must have been joined. */
void
tp_parts_leave (TpPartStack *stack)
{
  TpTeam *team = stack->team;
  GPtrArray *calls;

  if (stack->parent != NULL || --team->n_entries > 0)
    return;

  tp_current_part_stack = team->outer_stack;
  tp_wait_graph_expect_waiters (-1);
  if (tp_fork_happened_since (team->fork_stamp))
    return;

  tp_team_lock (team);
  calls = g_steal_pointer (&team->calls);
  g_mutex_unlock (&team->lock);

  g_ptr_array_unref (calls);
  team_unref (team);
}

/* The outcome of a call over a range. @is_lost tells that tp_part_join() has failed. */
gboolean
tp_parts_check (TpPartStack *stack, gboolean is_lost, gboolean is_covered, GError **error)
{
  if (is_lost && tp_fork_happened_since (stack->team->fork_stamp))
    g_set_error_literal (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_FORKED,
                         "A part was running on a thread of the parent process");
  else if (is_lost)
    g_set_error_literal (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED,
                         "A thread exited inside a part");
  else if (!is_covered)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, "The loop was cancelled");

  return !is_lost && is_covered;
}
