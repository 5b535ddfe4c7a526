/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The parallel calls, each of which divides its work into parts in its own way. */

#include "tpool/batch/tp-parts-private.h"

#include <stddef.h>
#include <string.h>

#include "tpool/bindings/tp-gjs-private.h"

/* The outcome of a call over a range. Ends @team, unless that is NULL. */
static gboolean
finish (TpTeam *team, gboolean has_lost_part, gboolean is_covered, GError **error)
{
  if (has_lost_part)
    tp_part_set_lost_error (error);
  else if (!is_covered)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, "The loop was cancelled");

  g_clear_pointer (&team, tp_team_end);

  return !has_lost_part && is_covered;
}

/* Two functions */

/**
 * tp_executor_parallel_invoke:
 * @self: an executor
 * @first: (scope call) (closure first_data): a function
 * @first_data: data for @first
 * @second: (scope call) (closure second_data): a function that may run at the same time
 * @second_data: data for @second
 *
 * Calls two functions, in parallel if a thread is free, and returns when both
 * have. Each may call this again, which is how recursive work is divided.
 *
 * @first runs on the calling thread. Meanwhile a worker that is or comes free
 * may take @second; if none has, the caller runs that too. So the call never
 * waits for the queue and is never rejected, and @first must not wait for
 * @second. The caller runs no other task while it waits.
 *
 * A nested call costs a few nanoseconds, so recursion needs no cut-off. The
 * outermost one costs about as much as submitting a task.
 *
 * Neither function may leave by `longjmp()`, by an exception, or by ending its
 * thread.
 *
 * Since: 1.1
 */
void
tp_executor_parallel_invoke (TpExecutor *self,
                             TpExecuteFunc first,
                             gpointer first_data,
                             TpExecuteFunc second,
                             gpointer second_data)
{
  TpPartStack *stack = tp_current_part_stack;
  gboolean is_nested = stack != NULL && stack->executor == self;
  TpPart part;

  g_return_if_fail (is_nested || TP_IS_EXECUTOR (self));
  g_return_if_fail (first != NULL);
  g_return_if_fail (second != NULL);

  if (tp_gjs_is_loaded () && tp_gjs_owns_function (G_CALLBACK (second), NULL))
    {
      first (first_data);
      second (second_data);
    }
  else if (G_LIKELY (is_nested))
    {
      tp_part_offer (stack, &part, second, second_data);
      first (first_data);
      if (G_UNLIKELY (!tp_part_join (stack, &part)))
        g_critical (
            "The second function of tp_executor_parallel_invoke() was lost with its thread");
    }
  else
    {
      TpTeam *team = tp_team_begin (self);

      tp_executor_parallel_invoke (self, first, first_data, second, second_data);
      tp_team_end (team);
    }
}

/* A loop */

/* How many slices a part goes through, from its own on. Without a limit, looking at empty slices
 * would take a large pool longer than the loop does. */
#define MAX_VISITS 64

/* The last pieces are short even in a long loop, so that no thread goes to sleep waiting for
 * one. */
#define MAX_AUTOMATIC_GRAIN 32

typedef struct _Loop Loop;

/* Each thread begins in a slice of the range that is its own, where taking a piece disturbs no
 * other core. A loop that is run again also finds its data in the same caches. */
typedef struct
{
  Loop *loop;
  TpPart part; /* for the thread that begins here */
  gsize end;
  atomic_size_t next; /* it only divides the range; joining the parts publishes their work */
  TP_CACHE_GAP;
} Slice;

/* It lives on the caller's stack, and outlasts the parts that refer to it. */
struct _Loop
{
  TpRangeFunc func;
  gpointer user_data;
  GCancellable *cancellable;
  gsize grain;
  Slice *slices;
  gsize n_slices;
  TP_CACHE_GAP;
};

/* Pieces shrink with what is left: large ones keep the overhead low, and small ones at the end let
 * all threads finish together, however uneven the work. */
static void
run_slice (const Loop *loop, Slice *slice)
{
  gsize begin = tp_relaxed_load (&slice->next);

  while (begin < slice->end && !g_cancellable_is_cancelled (loop->cancellable))
    {
      gsize left = slice->end - begin;
      gsize size = MAX (left / 8, loop->grain);
      gsize end = size < left && left - size >= loop->grain ? begin + size : slice->end;

      if (atomic_compare_exchange_weak_explicit (&slice->next, &begin, end, memory_order_relaxed,
                                                 memory_order_relaxed))
        {
          loop->func (begin, end, loop->user_data);
          begin = tp_relaxed_load (&slice->next);
        }
    }
}

static void
run_slices (gpointer data)
{
  const Slice *own = data;
  const Loop *loop = own->loop;

  for (gsize i = 0; i < MIN (loop->n_slices, MAX_VISITS); i++)
    run_slice (loop, &loop->slices[((gsize) (own - loop->slices) + i) % loop->n_slices]);
}

/**
 * tp_executor_parallel_for:
 * @self: an executor
 * @begin: the first index
 * @end: one past the last index
 * @grain: the least number of indices that is worth a call, or 0 to leave that to tpool
 * @func: (scope call) (closure user_data): the body
 * @user_data: data for @func
 * @cancellable: (nullable): keeps further pieces from starting
 * @error: why some indices were not covered
 *
 * Calls @func for pieces of a range, which together cover each index once, and
 * blocks until all have returned.
 *
 * The caller takes part, and workers join in as they come free. So the loop
 * never waits for the queue and is never rejected, and loops can be nested. On
 * an executor that is busy, paused or shut down, the caller does it all.
 *
 * Returns: whether the whole range was covered
 */
gboolean
tp_executor_parallel_for (TpExecutor *self,
                          gsize begin,
                          gsize end,
                          gsize grain,
                          TpRangeFunc func,
                          gpointer user_data,
                          GCancellable *cancellable,
                          GError **error)
{
  Loop loop = { func, user_data, cancellable };
  g_autofree Slice *slices = NULL;
  gboolean has_lost_part = FALSE;
  gboolean is_covered = TRUE;
  gsize n_threads;
  TpTeam *team;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);
  g_return_val_if_fail (func != NULL, FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);

  if (begin >= end)
    return TRUE;

  n_threads = tp_team_count_threads (self);
  loop.grain =
      grain > 0 ? grain : CLAMP ((end - begin) / (128 * n_threads), 1, MAX_AUTOMATIC_GRAIN);
  n_threads = CLAMP ((end - begin) / loop.grain, 1, n_threads);

  if (tp_gjs_is_loaded () && tp_gjs_owns_function (G_CALLBACK (func), NULL))
    n_threads = 1;

  loop.n_slices = n_threads;
  loop.slices = slices = g_new (Slice, n_threads);
  for (gsize i = 0; i < n_threads; i++)
    {
      slices[i].loop = &loop;
      atomic_init (&slices[i].next, begin);
      begin += (end - begin) / (n_threads - i);
      slices[i].end = begin;
    }

  team = tp_team_begin (self);
  for (gsize i = 1; i < n_threads; i++)
    tp_part_offer (tp_current_part_stack, &slices[i].part, run_slices, &slices[i]);
  run_slices (&slices[0]);
  for (gsize i = n_threads - 1; i > 0; i--)
    has_lost_part |= !tp_part_join (tp_current_part_stack, &slices[i].part);

  for (gsize i = 0; i < n_threads; i++)
    is_covered &= tp_relaxed_load (&slices[i].next) == slices[i].end;

  return finish (team, has_lost_part, is_covered, error);
}

/* A reduction */

/* Larger values go on the heap: there is one for each level of the recursion. */
#define MAX_SIZE_ON_STACK 64

typedef struct
{
  TpFoldFunc fold;
  TpCombineFunc combine;
  gpointer user_data;
  GCancellable *cancellable;
  gconstpointer identity;
  gsize size;
  gsize grain;

  /* Joining the parts publishes these. */
  atomic_bool has_skipped;
  atomic_bool has_lost_part;
} Reduction;

typedef struct
{
  Reduction *reduction;
  gsize begin;
  gsize end;
  gpointer value;
} Range;

static void reduce_range (gpointer data);

/* Where a range is halved depends only on its length, and never on which thread runs what. */
static void
reduce_halves (const Range *range)
{
  Reduction *reduction = range->reduction;
  gsize middle = range->begin + (range->end - range->begin) / 2;
  _Alignas(max_align_t) char on_stack[MAX_SIZE_ON_STACK];
  g_autofree gpointer on_heap =
      reduction->size > sizeof on_stack ? g_malloc (reduction->size) : NULL;
  Range left = { reduction, range->begin, middle, range->value };
  Range right = { reduction, middle, range->end, on_heap != NULL ? on_heap : on_stack };
  TpPartStack *stack = tp_current_part_stack;
  TpPart part;

  memcpy (right.value, reduction->identity, reduction->size);
  tp_part_offer (stack, &part, reduce_range, &right);
  reduce_range (&left);

  if (tp_part_join (stack, &part))
    reduction->combine (left.value, right.value, reduction->user_data);
  else
    tp_relaxed_store (&reduction->has_lost_part, TRUE);
}

static void
reduce_range (gpointer data)
{
  const Range *range = data;
  Reduction *reduction = range->reduction;

  if (reduction->cancellable != NULL && g_cancellable_is_cancelled (reduction->cancellable))
    tp_relaxed_store (&reduction->has_skipped, TRUE);
  else if ((range->end - range->begin) / 2 >= reduction->grain)
    reduce_halves (range);
  else
    reduction->fold (range->begin, range->end, range->value, reduction->user_data);
}

/* From 64 pieces in a short range, where each one's cost shows, to 1024 in a long one, which may
 * have many cores to keep busy. It does not depend on the pool, so no result does. */
static gsize
choose_grain (gsize length)
{
  return MAX (length / 1024, CLAMP (length / 64, 1, 256));
}

/**
 * tp_executor_parallel_reduce: (skip)
 * @self: an executor
 * @begin: the first index
 * @end: one past the last index
 * @grain: the least number of indices that is worth a call, or 0 to leave that to tpool
 * @value: (not nullable): the identity, such as 0 for a sum, which is replaced by the result
 * @value_size: the size of @value in bytes
 * @fold: (scope call): adds a piece of the range to a value
 * @combine: (scope call): adds one value to another
 * @user_data: data for @fold and @combine
 * @cancellable: (nullable): keeps further pieces from starting
 * @error: why some indices were not covered
 *
 * Computes one value from a range of indices, in parallel.
 *
 * The range is halved for as long as each half has at least @grain indices. For
 * each piece, @fold gets a bytewise copy of the identity, aligned as by
 * `malloc()`. @combine then joins neighbours, the lower indices on the left, so
 * the operation need not be commutative. The pieces and their grouping depend only
 * on the range and @grain: even a floating-point sum is the same on every run
 * and with any number of threads.
 *
 * A value may own memory, as long as the identity owns none. After a cancellation
 * @value is the combination of the pieces that ran, and must still be freed.
 *
 * The threads are those of [method@Executor.parallel_invoke], whose rules apply.
 *
 * Returns: whether the whole range was covered
 *
 * Since: 1.1
 */
gboolean
tp_executor_parallel_reduce (TpExecutor *self,
                             gsize begin,
                             gsize end,
                             gsize grain,
                             gpointer value,
                             gsize value_size,
                             TpFoldFunc fold,
                             TpCombineFunc combine,
                             gpointer user_data,
                             GCancellable *cancellable,
                             GError **error)
{
  Reduction reduction = { fold, combine, user_data, cancellable, .size = value_size };
  Range whole = { &reduction, begin, end, value };
  g_autofree gpointer identity = NULL;
  TpTeam *team;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);
  g_return_val_if_fail (value != NULL && value_size > 0, FALSE);
  g_return_val_if_fail (fold != NULL && combine != NULL, FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);
  g_return_val_if_fail (error == NULL || *error == NULL, FALSE);

  if (begin >= end)
    return TRUE;

  reduction.identity = identity = g_memdup2 (value, value_size);
  reduction.grain = grain > 0 ? grain : choose_grain (end - begin);

  team = tp_team_begin (self);
  reduce_range (&whole);

  return finish (team, reduction.has_lost_part, !reduction.has_skipped, error);
}
