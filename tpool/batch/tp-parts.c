/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Taking parts from other threads, and waiting for those that were taken. */

#include "tpool/batch/tp-parts-private.h"

#include "tpool/future/tp-wait-graph-private.h"

#define LOCK_ATTEMPTS 32

_Thread_local TpPartStack *tp_current_part_stack;

/* The threads of a team tend to finish together, and need the lock for far less time than it takes
 * to fall asleep in it. */
void
tp_team_lock (TpTeam *team)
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
void
tp_part_stack_init (TpPartStack *stack, TpTeam *team)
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

      tp_part_stack_init (stack, team);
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

  tp_team_lock (team);
  end_part (stack);
}

/* A helper's work. @stack is not on the thread's own stack, so that it outlasts a sudden exit. */
void
tp_team_run_parts (TpTeam *team, TpPartStack *stack)
{
  tp_team_lock (team);
  while (take_part (team, NULL, stack))
    run_taken_part (stack);

  /* Each stack was found empty, and will announce its next part. */
  team->n_vacancies++;
  unlock_and_wake (team);
}

/* For a helper whose thread has exited inside the part that @stack was set up for. */
void
tp_part_stack_abandon (TpPartStack *stack)
{
  TpTeam *team = stack->team;

  /* Other threads may be using those parts and their data, which lay on that thread's stack. */
  if (stack->newest != &stack->bottom)
    g_error ("A thread exited inside a nested parallel call");

  tp_team_lock (team);
  stack->origin->is_lost = TRUE;
  end_part (stack);
  unlock_and_wake (team);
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

  tp_team_lock (team);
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
    tp_team_call_for_help (team);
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
  tp_team_lock (team);
  if (is_woken (stack))
    return;

  wait.future = wake_up = tp_future_new_promise ();
  stack->wake_up = tp_future_ref (wake_up);
  unlock_and_wake (team);

  /* The graph must know of this wait: the part may wait for a task that needs this thread's place. */
  tp_wait_graph_block (&wait, TP_NEVER, NULL, NULL);
  tp_team_lock (team);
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
      tp_team_lock (stack->team);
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
