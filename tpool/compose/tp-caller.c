/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/compose/tp-caller.h"

#include "tpool/object/tp-task-private.h"

typedef struct
{
  gpointer data;
  GDestroyNotify destroy;
} UserData;

/**
 * TpCaller:
 *
 * One set of callbacks for any number of tasks, which it tells apart by number.
 *
 * It is for language bindings, where making a closure and each crossing to C
 * cost more than all the rest of a task. The binding keeps its calls in a table
 * of its own, and most are run and released in a single callback.
 */
struct _TpCaller
{
  TpCallFunc work;
  TpCallFunc done;
  TpCallReleaseFunc release;
  UserData for_work, for_done, for_release;
};

G_DEFINE_BOXED_TYPE (TpCaller, tp_caller, tp_caller_ref, tp_caller_unref)

typedef struct
{
  TpCaller *caller;
  guint64 id;
  gboolean is_released;
} Call;

/**
 * tp_caller_new:
 * @work: (scope notified) (closure work_data) (destroy work_destroy): runs on a worker
 * @work_data: data for @work
 * @work_destroy: (nullable): releases @work_data
 * @done: (scope notified) (closure done_data) (destroy done_destroy): called on the submitter's
 *   thread-default main context, for the calls that want it
 * @done_data: data for @done
 * @done_destroy: (nullable): releases @done_data
 * @release: (scope notified) (closure release_data) (destroy release_destroy): called where a
 *   task's data is released
 * @release_data: data for @release
 * @release_destroy: (nullable): releases @release_data
 *
 * Makes a caller.
 *
 * Returns: (transfer full): the caller
 */
TpCaller *
tp_caller_new (TpCallFunc work,
               gpointer work_data,
               GDestroyNotify work_destroy,
               TpCallFunc done,
               gpointer done_data,
               GDestroyNotify done_destroy,
               TpCallReleaseFunc release,
               gpointer release_data,
               GDestroyNotify release_destroy)
{
  TpCaller *caller;

  g_return_val_if_fail (work != NULL && done != NULL && release != NULL, NULL);

  caller = g_atomic_rc_box_new (TpCaller);
  caller->work = work;
  caller->done = done;
  caller->release = release;
  caller->for_work = (UserData){ work_data, work_destroy };
  caller->for_done = (UserData){ done_data, done_destroy };
  caller->for_release = (UserData){ release_data, release_destroy };

  return caller;
}

/**
 * tp_caller_ref:
 * @caller: a caller
 *
 * Takes a reference. Each submitted call has one too.
 *
 * Returns: (transfer full): @caller
 */
TpCaller *
tp_caller_ref (TpCaller *caller)
{
  return g_atomic_rc_box_acquire (caller);
}

static void
user_data_clear (UserData *user_data)
{
  if (user_data->destroy != NULL)
    user_data->destroy (user_data->data);
}

static void
caller_clear (gpointer data)
{
  TpCaller *caller = data;

  user_data_clear (&caller->for_work);
  user_data_clear (&caller->for_done);
  user_data_clear (&caller->for_release);
}

/**
 * tp_caller_unref:
 * @caller: (transfer full): a caller
 *
 * Drops a reference.
 */
void
tp_caller_unref (TpCaller *caller)
{
  g_atomic_rc_box_release_full (caller, caller_clear);
}

/* Whether @call ends with this callback. A task that wraps it can be submitted again. */
static gboolean
release_if (Call *call, TpFuture *future, gboolean is_due)
{
  if (!is_due || tp_future_peek_task (future) != NULL)
    return FALSE;

  return call->is_released = TRUE;
}

static void
call_work (TpFuture *future, gpointer data)
{
  Call *call = data;
  gboolean is_last = release_if (call, future, !tp_future_has (future, TP_FUTURE_HOMEBOUND));

  if (call->caller->work (future, call->id, is_last, call->caller->for_work.data))
    tp_future_return_void (future);
}

static void
call_done (TpFuture *future, gpointer data)
{
  Call *call = data;

  call->caller->done (future, call->id, release_if (call, future, TRUE),
                      call->caller->for_done.data);
}

static void
call_free (gpointer data)
{
  g_autofree Call *call = data;

  if (!call->is_released)
    call->caller->release (call->id, call->caller->for_release.data);
  tp_caller_unref (call->caller);
}

/**
 * tp_caller_submit:
 * @caller: a caller
 * @executor: where to run the call
 * @id: what to tell the callbacks
 * @wants_done: whether to call the completion callback
 * @error: why the task was refused
 *
 * Like [method@Executor.submit], with the caller's callbacks. The call is
 * released exactly once, even if it is refused.
 *
 * Returns: (transfer full): the future, or %NULL if the task was refused
 */
TpFuture *
tp_caller_submit (
    TpCaller *caller, TpExecutor *executor, guint64 id, gboolean wants_done, GError **error)
{
  Call *call;

  g_return_val_if_fail (caller != NULL, NULL);
  g_return_val_if_fail (TP_IS_EXECUTOR (executor), NULL);

  call = g_new (Call, 1);
  *call = (Call){ tp_caller_ref (caller), id };

  return tp_executor_dispatch (executor, call_work, wants_done ? call_done : NULL, call, call_free,
                               error);
}
