/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/tp-future.h"

#include "tpool/context/tp-async-private.h"
#include "tpool/future/tp-combine-private.h"

/**
 * tp_future_wait_async:
 * @future: a future
 * @cancellable: (nullable): ends the wait, and leaves the task alone
 * @callback: (scope async) (closure user_data) (nullable): called on the caller's thread-default
 *   main context, with no source object
 * @user_data: data for @callback
 *
 * Calls back when the future has ended.
 */
void
tp_future_wait_async (TpFuture *future,
                      GCancellable *cancellable,
                      GAsyncReadyCallback callback,
                      gpointer user_data)
{
  g_autoptr (TpFuture) wait = NULL;
  g_autoptr (TpPool) pool = NULL;
  GError *error = NULL;

  g_return_if_fail (future != NULL);
  g_return_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable));

  pool = tp_future_ref_pool (future);
  if (pool == NULL || tp_future_is_done (future) || tp_pool_check_process (pool, &error))
    wait = tp_future_combine (TP_COMBINE_ANY, &future, 1);
  else
    wait = tp_future_new_failed (error);
  tp_async_call_when_ended (&(TpAsyncCall){ NULL, tp_future_wait_async, callback, user_data }, wait,
                            pool, cancellable);
}

/**
 * tp_future_wait_finish:
 * @future: a future
 * @result: what the callback was given
 * @error: why the work did not succeed, or that the wait was cancelled
 *
 * Gets the outcome of [method@Future.wait_async].
 *
 * A task that was cancelled after its work had ended is reported as cancelled.
 *
 * Returns: whether the work has succeeded
 */
gboolean
tp_future_wait_finish (TpFuture *future, GAsyncResult *result, GError **error)
{
  g_return_val_if_fail (future != NULL, FALSE);

  return tp_async_finish (result, NULL, tp_future_wait_async, error) != NULL;
}
