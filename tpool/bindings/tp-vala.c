/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Vala passes a generic value as a pointer, and describes each type argument with three more
 * arguments: its GType, and how to copy and to release it. These functions take that form. */

#include "tpool/tp-bindings.h"

#include "tpool/tp-future.h"

typedef struct
{
  TpValaFunc func;
  gpointer func_data;
  GDestroyNotify func_destroy;   /* or NULL */
  GDestroyNotify result_destroy; /* or NULL */
} Call;

/* The value of the future. The finish function takes the pointer out of it. */
typedef struct
{
  gpointer pointer;
  GDestroyNotify destroy;
} Result;

static void
call_free (gpointer data)
{
  g_autofree Call *call = data;

  if (call->func_destroy != NULL)
    call->func_destroy (call->func_data);
}

static void
result_free (gpointer data)
{
  g_autofree Result *result = data;

  if (result->pointer != NULL && result->destroy != NULL)
    result->destroy (result->pointer);
}

static void
call_run (TpFuture *future, gpointer data)
{
  Call *call = data;
  GError *error = NULL;
  Result result = { call->func (tp_future_get_cancellable (future), call->func_data, &error),
                    call->result_destroy };

  if (error != NULL)
    tp_future_take_error (future, error);
  else
    tp_future_return_pointer (future, g_memdup2 (&result, sizeof result), result_free);
}

/**
 * tp_vala_call: (skip)
 * @executor: an executor
 * @result_type: the type of the result
 * @result_copy: (nullable): copies a result
 * @result_destroy: (nullable): releases a result that is not taken
 * @func: the work
 * @func_data: data for @func
 * @func_destroy: (nullable): releases @func_data
 * @cancellable: (nullable): cancels the work
 * @callback: (nullable): called on the caller's thread-default main context
 * @user_data: data for @callback
 *
 * Vala's `Executor.call<T>`: runs @func as [method@Executor.run_async] runs a task.
 *
 * Since: 1.1
 */
void
tp_vala_call (TpExecutor *executor,
              GType result_type,
              GBoxedCopyFunc result_copy,
              GDestroyNotify result_destroy,
              TpValaFunc func,
              gpointer func_data,
              GDestroyNotify func_destroy,
              GCancellable *cancellable,
              GAsyncReadyCallback callback,
              gpointer user_data)
{
  Call call = { func, func_data, func_destroy, result_destroy };
  g_autoptr (TpTask) task = NULL;

  g_return_if_fail (func != NULL);

  task = tp_task_new (call_run, g_memdup2 (&call, sizeof call), call_free);
  tp_executor_run_async (executor, task, cancellable, callback, user_data);
}

/**
 * tp_vala_call_finish: (skip)
 * @executor: an executor
 * @result: what the callback was given
 * @error: what the work threw, or why it did not run
 *
 * Gets the outcome of Vala's `Executor.call<T>`.
 *
 * Returns: (transfer full) (nullable): the result
 *
 * Since: 1.1
 */
gpointer
tp_vala_call_finish (TpExecutor *executor, GAsyncResult *result, GError **error)
{
  const GValue *value = tp_executor_run_finish (executor, result, error);
  Result *returned = value != NULL ? g_value_get_pointer (value) : NULL;

  return returned != NULL ? g_steal_pointer (&returned->pointer) : NULL;
}

/**
 * tp_vala_channel_new: (skip)
 * @item_type: the type of the items
 * @item_copy: (nullable): copies an item
 * @item_destroy: (nullable): releases an item
 * @capacity: how many items it holds, at least 1
 *
 * Vala's `new Channel<G>`.
 *
 * Returns: (transfer full): the channel
 *
 * Since: 1.1
 */
TpChannel *
tp_vala_channel_new (GType item_type,
                     GBoxedCopyFunc item_copy,
                     GDestroyNotify item_destroy,
                     guint capacity)
{
  /* An `unowned` type argument has no destroy function. */
  if (g_type_is_a (item_type, G_TYPE_OBJECT) && item_destroy != NULL)
    return tp_channel_new (item_type, capacity);

  return tp_channel_new_full (item_destroy, capacity);
}
