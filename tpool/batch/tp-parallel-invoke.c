/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/tp-executor.h"

#include "tpool/batch/tp-parts-private.h"
#include "tpool/bindings/tp-gjs-private.h"

static inline void
invoke (TpPartStack *stack,
        TpExecuteFunc first,
        gpointer first_data,
        TpExecuteFunc second,
        gpointer second_data)
{
  TpPart part;

  tp_part_offer (stack, &part, second, second_data);
  first (first_data);
  if (G_UNLIKELY (!tp_part_join (stack, &part)))
    g_critical ("The second function of tp_executor_parallel_invoke() was lost with its thread");
}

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

  g_return_if_fail (is_nested || TP_IS_EXECUTOR (self));
  g_return_if_fail (first != NULL);
  g_return_if_fail (second != NULL);

  if (tp_gjs_is_loaded () && tp_gjs_owns_function (G_CALLBACK (second), NULL))
    {
      first (first_data);
      second (second_data);
    }
  else if (G_LIKELY (is_nested))
    invoke (stack, first, first_data, second, second_data);
  else
    {
      stack = tp_parts_enter (self);
      invoke (stack, first, first_data, second, second_data);
      tp_parts_leave (stack);
    }
}
