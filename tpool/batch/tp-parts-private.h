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

/* Helpers keep a reference, so the outermost call need not wait for those that have no part. */
struct _TpTeam
{
  atomic_int ref_count;
  TpPool *pool;
  guint fork_stamp;

  /* These belong to the thread of the outermost call. */
  TpPartStack *outer_stack; /* of a call on another executor */
  guint n_entries;

  /* No other lock is taken under it. */
  GMutex lock;
  GQueue working;    /* the stacks that can have parts to take: at most one for each thread */
  GQueue waiting;    /* the stacks whose threads found nothing to take in tp_part_join() */
  GSList *wake_ups;  /* promises to be kept after unlocking */
  guint n_vacancies; /* how many more helpers it may ask for */
  GPtrArray *calls;  /* the futures of its calls for help; NULL once the team has ended */

  TpPartStack root;
};

extern _Thread_local TpPartStack *tp_current_part_stack;

/* tp-parts.c */
void tp_part_stack_init (TpPartStack *stack, TpTeam *team);
void tp_part_stack_announce (TpPartStack *stack);
gboolean tp_part_join_slowly (TpPartStack *stack, TpPart *part);
void tp_team_lock (TpTeam *team);
void tp_team_run_parts (TpTeam *team, TpPartStack *stack);
void tp_part_stack_abandon (TpPartStack *stack);

/* tp-parts-team.c */
TpPartStack *tp_parts_enter (TpExecutor *executor);
void tp_parts_leave (TpPartStack *stack);
guint tp_parts_count_threads (TpExecutor *executor);
gboolean tp_parts_check (TpPartStack *stack, gboolean is_lost, gboolean is_covered, GError **error);
void tp_team_call_for_help (TpTeam *team);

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
