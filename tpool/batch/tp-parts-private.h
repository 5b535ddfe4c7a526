/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Parts: how the parallel calls spread one task over several threads.
 *
 * A thread *offers* a part by pushing it on a stack of its own, goes on with other work, and then
 * *joins* it. Mostly nobody has taken the part meanwhile, and the thread runs it after all. That
 * takes no lock, allocates nothing, and writes to no memory that other threads are using.
 *
 * An outermost parallel call and the calls nested in it have one *team*: the calling thread, and
 * *helpers*, which come through the work queue like any task. A helper takes the oldest part of any
 * stack of its team, and leaves when there is none. A part's owner need not cooperate, so a part
 * can be taken while its owner is deep in other work.
 *
 * A thread whose part was taken has to wait for it. Meanwhile it takes only parts that descend from
 * that one, so its calls nest as they would on one thread.
 */

#pragma once

#include "tpool/executor/tp-executor-private.h"

typedef struct _TpPart TpPart;
typedef struct _TpPartStack TpPartStack;
typedef struct _TpTeam TpTeam;

/* It must stay in place from tp_part_offer() until tp_part_join() returns. */
struct _TpPart
{
  TpExecuteFunc func;
  gpointer data;
  TpPart *older;
  TpPart *newer;

  /* Guarded by the team's lock. The last two are valid once the part is taken. */
  TpPartStack *taker; /* the stack for what the part offers in turn; dangles once it is done */
  gboolean is_done;
  gboolean is_lost; /* its thread exited inside it */
};

/* The outermost call has a stack, and so has each part that was taken.
 *
 * The owner lowers `n_offered` and then reads `n_taken`; a taker raises `n_taken` and then reads
 * `n_offered`. Both are sequentially consistent, so if they want the same part, at least one of
 * them notices. The team's lock then settles it. `must_announce` and `n_offered` pair in the same
 * way: either a thread that looks for work sees a new part, or the owner sees that it has looked.
 */
struct _TpPartStack
{
  /* Constant. */
  TpExecutor *executor;
  TpTeam *team;
  TpPartStack *parent; /* the stack that `origin` was taken from */
  TpPart *origin;      /* the part that runs on this stack; NULL for the outermost call */
  gsize level;         /* how many ancestors it has */
  gsize thread;        /* the number of its owner */

  /* Written by the owner. */
  TpPart *newest;
  atomic_size_t n_offered;

  /* Written under the team's lock. */
  atomic_size_t n_taken;
  atomic_bool must_announce;
  atomic_bool is_woken;

  /* Guarded by the team's lock. */
  GList link; /* in the team's `working` or `waiting`, or neither while it has a stack above it */
  TpPart *last_taken;
  TpPart *awaited;   /* while it is in `waiting` */
  TpFuture *wake_up; /* a promise, while its thread is asleep */

  TpPart bottom; /* stands before the oldest part, and is never run */
};

extern _Thread_local TpPartStack *tp_current_part_stack;

guint tp_team_count_threads (TpExecutor *executor);
TpTeam *tp_team_begin (TpExecutor *executor);
void tp_team_end (TpTeam *team);

void tp_part_stack_announce (TpPartStack *stack);
gboolean tp_part_join_slowly (TpPartStack *stack, TpPart *part);
void tp_part_set_lost_error (GError **error);

/* @stack is the calling thread's current one. */
static inline void
tp_part_offer (TpPartStack *stack, TpPart *part, TpExecuteFunc func, gpointer data)
{
  gsize n_before = tp_relaxed_load (&stack->n_offered);

  part->func = func;
  part->data = data;
  part->taker = NULL;
  part->older = stack->newest;
  part->older->newer = part;
  stack->newest = part;

  /* The full barrier is a third of a fork's cost, and only an empty stack needs it. A thread that
   * takes an older part sets `must_announce`, and looks at this stack again after running it. */
  if (G_LIKELY (tp_relaxed_load (&stack->n_taken) < n_before))
    atomic_store_explicit (&stack->n_offered, n_before + 1, memory_order_release);
  else
    atomic_store (&stack->n_offered, n_before + 1);

  if (G_UNLIKELY (atomic_load (&stack->must_announce)))
    tp_part_stack_announce (stack);
}

/* Runs the newest part, or waits for the thread that has taken it. Returns FALSE if the part was
 * lost with that thread. */
static inline gboolean
tp_part_join (TpPartStack *stack, TpPart *part)
{
  gsize n_left = tp_relaxed_load (&stack->n_offered) - 1;

  atomic_store (&stack->n_offered, n_left);
  if (G_UNLIKELY (atomic_load (&stack->n_taken) > n_left))
    return tp_part_join_slowly (stack, part);

  stack->newest = part->older;
  part->func (part->data);

  return TRUE;
}
