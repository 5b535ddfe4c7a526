/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/tp-executor.h"

#include <stddef.h>
#include <string.h>

#include "tpool/batch/tp-parts-private.h"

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
  TpPartStack *stack;
  gboolean succeeded;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);
  g_return_val_if_fail (value != NULL && value_size > 0, FALSE);
  g_return_val_if_fail (fold != NULL && combine != NULL, FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);
  g_return_val_if_fail (error == NULL || *error == NULL, FALSE);

  if (begin >= end)
    return TRUE;

  reduction.identity = identity = g_memdup2 (value, value_size);
  reduction.grain = grain > 0 ? grain : choose_grain (end - begin);

  stack = tp_parts_enter (self);
  reduce_range (&whole);
  succeeded = tp_parts_check (stack, reduction.has_lost_part, !reduction.has_skipped, error);
  tp_parts_leave (stack);

  return succeeded;
}
