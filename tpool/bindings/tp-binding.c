/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What a language binding needs in order to put its own kind of future in front of a TpFuture. */

#include "tpool/tp-bindings.h"

#include "tpool/bindings/tp-turn-private.h"
#include "tpool/future/tp-future-private.h"

/**
 * tp_set_wait_check:
 * @func: (nullable) (scope notified) (closure user_data) (destroy destroy): the check, or %NULL
 *   for none
 * @user_data: data for @func
 * @destroy: (nullable): releases @user_data when the check is replaced
 *
 * Makes the calling thread call @func about every 50 ms while it is blocked in
 * tpool, so that an interpreter can run its signal handlers. Unset it before the
 * thread ends.
 *
 * If @func returns %FALSE, the wait ends as if its cancellable had been
 * cancelled, and a submission under the block policy is refused with
 * %G_IO_ERROR_CANCELLED. A wait that was given no location for its error may go on
 * regardless, and [method@Executor.parallel_for] always does.
 */
void
tp_set_wait_check (TpWaitCheckFunc func, gpointer user_data, GDestroyNotify destroy)
{
  tp_wait_set_check (func, user_data, destroy);
}

/**
 * tp_future_try_wait:
 * @future: a future
 * @timeout: how long to wait, in microseconds, or -1 for no limit
 * @error: why the wait could never end
 *
 * Like [method@Future.wait], but it does not read the outcome, and a timeout is
 * no error, which is costly in a binding. It also takes turns in the interpreter,
 * as Python's calls do, and so may return a millisecond late.
 *
 * Returns: whether the future has ended
 */
gboolean
tp_future_try_wait (TpFuture *future, GTimeSpan timeout, GError **error)
{
  GError *failure = NULL;
  gboolean has_ended;

  g_return_val_if_fail (future != NULL, FALSE);

  if (timeout == 0 || tp_future_is_done (future))
    return tp_future_is_done (future);

  tp_turn_pass ();
  has_ended = tp_future_await (future, tp_deadline_after (timeout), NULL, &failure);
  tp_turn_await ();

  if (g_error_matches (failure, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
    g_error_free (failure);
  else if (failure != NULL)
    g_propagate_error (error, failure);

  return has_ended;
}
