/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Teams: getting helpers from the pool, taking parts from other threads, and waiting for those that
 * were taken. */

#include "tpool/batch/tp-parts-private.h"

#include "tpool/future/tp-wait-graph-private.h"

#define LOCK_ATTEMPTS 32

/* Helpers keep a reference, so the outermost call need not wait for those that have no part. */
struct _TpTeam
{
  atomic_int ref_count;
  TpPool *pool;
  guint fork_stamp;
  TpPartStack *outer_stack; /* of a call on another executor, around the outermost one */

  /* No other lock is taken under it. */
  GMutex lock;
  GQueue working;    /* the stacks that can have parts to take: at most one for each thread */
  GQueue waiting;    /* the stacks whose threads found nothing to take in tp_part_join() */
  GSList *wake_ups;  /* promises to be kept after unlocking */
  guint n_vacancies; /* how many more helpers it may ask for */
  GPtrArray *calls;  /* the futures of helpers and of waits for a worker; NULL after the end */

  TpPartStack root;
};

_Thread_local TpPartStack *tp_current_part_stack;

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

/* The threads of a team tend to finish together, and need the lock for far less time than it takes
 * to fall asleep in it. */
static void
lock_team (TpTeam *team)
{
  for (guint i = 0; i < LOCK_ATTEMPTS; i++)
    {
      if (g_mutex_trylock (&team->lock))
        return;
      tp_spin_relax (2);
    }

  g_mutex_lock (&team->lock);
}

static void
wake_up_and_unref (gpointer promise)
{
  tp_future_return_void (promise);
  tp_future_unref (promise);
}

static void
unlock_and_wake (TpTeam *team)
{
  GSList *wake_ups = g_steal_pointer (&team->wake_ups);

  g_mutex_unlock (&team->lock);
  g_slist_free_full (wake_ups, wake_up_and_unref);
}

/* Needs the lock, unless the team is not shared yet. */
static void
stack_init (TpPartStack *stack, TpTeam *team)
{
  *stack = (TpPartStack){
    .team = team,
    .thread = tp_get_thread_number (),
    .newest = &stack->bottom,
    .must_announce = TRUE,
    .link.data = stack,
    .last_taken = &stack->bottom,
  };
  g_queue_push_tail_link (&team->working, &stack->link);
}

static gboolean
descends_from (const TpPartStack *stack, const TpPartStack *ancestor)
{
  while (stack->level > ancestor->level)
    stack = stack->parent;

  return stack == ancestor;
}

/* Taking. All of this needs the lock. */

static TpPart *
take_oldest (TpPartStack *stack)
{
  gsize n_taken = tp_relaxed_load (&stack->n_taken);

  atomic_store (&stack->must_announce, TRUE);
  if (atomic_load (&stack->n_offered) <= n_taken)
    return NULL;

  tp_race_point ();
  atomic_store (&stack->n_taken, n_taken + 1);
  if (atomic_load (&stack->n_offered) <= n_taken)
    {
      atomic_store (&stack->n_taken, n_taken);
      return NULL;
    }

  return stack->last_taken = stack->last_taken->newer;
}

/* Takes a part, and sets up @stack for running it. With @ancestor, only its descendants count. */
static gboolean
take_part (TpTeam *team, const TpPartStack *ancestor, TpPartStack *stack)
{
  for (GList *link = team->working.head; link != NULL; link = link->next)
    {
      TpPartStack *parent = link->data;
      TpPart *part;

      if ((ancestor != NULL && !descends_from (parent, ancestor)) ||
          (part = take_oldest (parent)) == NULL)
        continue;

      stack_init (stack, team);
      stack->executor = parent->executor;
      stack->parent = parent;
      stack->origin = part;
      stack->level = parent->level + 1;

      part->taker = stack;
      part->is_done = FALSE;
      part->is_lost = FALSE;

      return TRUE;
    }

  return FALSE;
}

static void
wake (TpPartStack *stack)
{
  TpTeam *team = stack->team;

  g_queue_unlink (&team->waiting, &stack->link);
  stack->awaited = NULL;
  if (stack->wake_up != NULL)
    team->wake_ups = g_slist_prepend (team->wake_ups, g_steal_pointer (&stack->wake_up));
  tp_relaxed_store (&stack->is_woken, TRUE);
}

static void
end_part (TpPartStack *stack)
{
  TpPart *part = g_steal_pointer (&stack->origin);

  g_queue_unlink (&stack->team->working, &stack->link);
  part->is_done = TRUE;
  if (stack->parent->awaited == part)
    wake (stack->parent);
}

/* Unlocks while the part runs. */
static void
run_taken_part (TpPartStack *stack)
{
  TpPartStack *outer = tp_current_part_stack;
  TpTeam *team = stack->team;

  unlock_and_wake (team);
  tp_current_part_stack = stack;
  stack->origin->func (stack->origin->data);
  tp_current_part_stack = outer;

  /* The part called fork(), and this is the child, where nobody waits for it. */
  if (tp_fork_happened_since (team->fork_stamp))
    g_error ("The child of a fork() returned from a part of a parallel call on another thread");

  lock_team (team);
  end_part (stack);
}

/* Helpers */

/* @data is the helper's stack. That is not on the thread's own, so that it outlasts a sudden
 * exit. */
static void
helper_work (TpFuture *future, gpointer data)
{
  TpPartStack *stack = data;
  TpTeam *team = stack->team;

  lock_team (team);
  while (take_part (team, NULL, stack))
    run_taken_part (stack);

  /* Each stack was found empty, and will announce its next part. */
  team->n_vacancies++;
  unlock_and_wake (team);
  tp_future_return_void (future);
}

static void
helper_free (gpointer data)
{
  g_autofree TpPartStack *stack = data;

  /* The helper's thread has exited inside a part. */
  if (stack->origin != NULL)
    {
      /* Other threads may be using parts and their data that lay on that thread's stack. */
      if (stack->newest != &stack->bottom)
        g_error ("A thread exited inside a nested parallel call");

      lock_team (stack->team);
      stack->origin->is_lost = TRUE;
      end_part (stack);
      unlock_and_wake (stack->team);
    }

  team_unref (stack->team);
}

/* Keeps @call, so that it can be withdrawn when the team ends. Returns FALSE if that is past. */
static gboolean
remember_call (TpTeam *team, TpFuture *call)
{
  g_autoptr (TpFuture) replaced = NULL;
  GPtrArray *calls;

  lock_team (team);
  calls = team->calls;
  for (guint i = 0; calls != NULL && i < calls->len && replaced == NULL; i++)
    if (tp_future_is_done (calls->pdata[i]))
      replaced = g_ptr_array_steal_index_fast (calls, i);
  if (calls != NULL)
    g_ptr_array_add (calls, tp_future_ref (call));
  g_mutex_unlock (&team->lock);

  return calls != NULL;
}

/* No policy applies to helpers. One that the pool refuses or drops leaves no vacancy, so the team
 * stops asking, and its other threads do more. */
static void
submit_helper (TpTeam *team)
{
  /* If its thread dies, the parallel call reports that, so nothing need be logged. */
  const guint flags = TP_FUTURE_INTERNAL | TP_FUTURE_READ;
  TpPartStack *stack = g_new (TpPartStack, 1);
  g_autoptr (TpFuture) future = NULL;
  TpJob job;

  stack->team = team_ref (team);
  stack->origin = NULL;
  future = tp_future_new (team->pool, flags, helper_work, stack, helper_free);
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

static void call_for_help (TpTeam *team);

static void
worker_is_free_cb (TpFuture *future, gpointer team)
{
  if (!tp_future_is_cancelled (future))
    call_for_help (team);
}

/* Gets the team one more helper, as soon as the pool has a worker for it. */
static void
call_for_help (TpTeam *team)
{
  static const TpCondition may_submit = { TP_POOL_EVENT_ROOM, may_submit_helper,
                                          .destroy = (GDestroyNotify) tp_pool_unref };
  g_autoptr (TpFuture) worker_is_free = NULL;

  if (may_submit_helper (team->pool))
    {
      submit_helper (team);
      return;
    }

  worker_is_free = tp_future_when (&team->pool->watches, &may_submit, tp_pool_ref (team->pool));
  if (!remember_call (team, worker_is_free))
    tp_future_cancel (worker_is_free, FALSE);
  tp_future_when_done (worker_is_free, worker_is_free_cb, team_ref (team),
                       (GDestroyNotify) team_unref);
}

/* Finds a thread for the part that was just offered. While the team has a vacancy, each part calls
 * for a helper. After that, stacks stay quiet until some thread has looked at them for work. */
void
tp_part_stack_announce (TpPartStack *stack)
{
  TpTeam *team = stack->team;
  gboolean has_vacancy;
  GList *next;

  if (tp_fork_happened_since (team->fork_stamp))
    return;

  lock_team (team);
  for (GList *link = team->waiting.head; link != NULL; link = next)
    {
      TpPartStack *waiting = link->data;

      next = link->next;
      if (descends_from (stack, waiting->awaited->taker))
        wake (waiting);
    }

  has_vacancy = team->n_vacancies > 0;
  if (has_vacancy)
    team->n_vacancies--;
  tp_relaxed_store (&stack->must_announce, team->n_vacancies > 0);
  unlock_and_wake (team);

  if (has_vacancy)
    call_for_help (team);
}

/* Waiting */

static gboolean
is_woken (gpointer stack)
{
  return tp_relaxed_load (&((TpPartStack *) stack)->is_woken);
}

/* Needs the lock, and unlocks until @part is done or one of its descendants is announced. */
static void
wait_for_news (TpPartStack *stack, TpPart *part)
{
  g_autoptr (TpFuture) wake_up = NULL;
  TpWait wait = { .behind = part->taker->thread };
  TpTeam *team = stack->team;

  stack->awaited = part;
  tp_relaxed_store (&stack->is_woken, FALSE);
  g_queue_push_tail_link (&team->waiting, &stack->link);
  unlock_and_wake (team);

  tp_wait_spin (is_woken, stack);
  lock_team (team);
  if (is_woken (stack))
    return;

  wait.future = wake_up = tp_future_new_promise ();
  stack->wake_up = tp_future_ref (wake_up);
  unlock_and_wake (team);

  /* The graph must know of this wait: the part may wait for a task that needs this thread's
   * place. */
  tp_wait_graph_block (&wait, TP_NEVER, NULL, NULL);
  lock_team (team);
}

/* Needs the lock. All older parts of @stack are taken too, so it has nothing to give meanwhile. */
static void
wait_for_part (TpPartStack *stack, TpPart *part)
{
  TpTeam *team = stack->team;
  TpPartStack above;

  g_queue_unlink (&team->working, &stack->link);

  while (!part->is_done)
    {
      if (take_part (team, part->taker, &above))
        run_taken_part (&above);
      else
        wait_for_news (stack, part);
    }

  stack->last_taken = part->older;
  tp_relaxed_store (&stack->n_taken, tp_relaxed_load (&stack->n_offered));
  tp_relaxed_store (&stack->must_announce, TRUE);
  g_queue_push_tail_link (&team->working, &stack->link);
}

/* The rest of tp_part_join(), when another thread has taken the part or was about to. */
gboolean
tp_part_join_slowly (TpPartStack *stack, TpPart *part)
{
  /* The child of a fork() has none of the other threads, one of which may have had the lock. */
  if (!tp_fork_happened_since (stack->team->fork_stamp))
    {
      lock_team (stack->team);
      if (part->taker != NULL)
        wait_for_part (stack, part);
      unlock_and_wake (stack->team);
    }

  stack->newest = part->older;
  if (part->taker != NULL)
    return part->is_done && !part->is_lost;

  part->func (part->data);

  return TRUE;
}

/* Says why tp_part_join() has failed on the calling thread's current stack. */
void
tp_part_set_lost_error (GError **error)
{
  if (tp_fork_happened_since (tp_current_part_stack->team->fork_stamp))
    g_set_error_literal (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_FORKED,
                         "A part was running on a thread of the parent process");
  else
    g_set_error_literal (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED,
                         "A thread exited inside a part");
}

/* Beginning and ending */

/* The most threads in a team. The caller is one, and may be no worker, so there are at least
 * two. */
guint
tp_team_count_threads (TpExecutor *executor)
{
  return MAX (tp_executor_get_parallelism (executor), 2);
}

/* Makes `tp_current_part_stack` one of @executor's, until tp_team_end(). Gives NULL if it is that
 * already, in a nested call. */
TpTeam *
tp_team_begin (TpExecutor *executor)
{
  TpTeam *team;

  if (tp_current_part_stack != NULL && tp_current_part_stack->executor == executor)
    return NULL;

  team = g_new0 (TpTeam, 1);
  atomic_init (&team->ref_count, 1);
  team->pool = tp_pool_ref (tp_executor_get_pool (executor));
  team->fork_stamp = tp_fork_stamp ();
  team->outer_stack = tp_current_part_stack;
  g_mutex_init (&team->lock);
  team->n_vacancies = tp_team_count_threads (executor) - 1;
  team->calls = tp_future_array_new ();
  stack_init (&team->root, team);
  team->root.executor = executor;

  tp_current_part_stack = &team->root;
  tp_wait_graph_expect_waiters (1);

  return team;
}

/* All that was offered since tp_team_begin() must have been joined. */
void
tp_team_end (TpTeam *team)
{
  GPtrArray *calls;

  tp_current_part_stack = team->outer_stack;
  tp_wait_graph_expect_waiters (-1);
  if (tp_fork_happened_since (team->fork_stamp))
    return;

  lock_team (team);
  calls = g_steal_pointer (&team->calls);
  g_mutex_unlock (&team->lock);

  /* A helper that is not in the queue finds no part, and leaves at once. */
  for (guint i = 0; i < calls->len; i++)
    if (tp_future_has (calls->pdata[i], TP_FUTURE_PROMISE))
      tp_future_cancel (calls->pdata[i], FALSE);
    else if (tp_future_get_state (calls->pdata[i]) == TP_TASK_STATE_PENDING)
      tp_pool_drop_if_queued (team->pool, calls->pdata[i]);

  g_ptr_array_unref (calls);
  team_unref (team);
}
