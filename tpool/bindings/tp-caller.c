/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/tp-bindings.h"

#include "tpool/bindings/tp-turn-private.h"
#include "tpool/executor/tp-executor-private.h"
#include "tpool/executor/tp-worker-private.h"
#include "tpool/task/tp-task-private.h"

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
 *
 * The callbacks are taken to need an interpreter's lock. While one thread makes
 * short calls in quick succession, the others hold theirs back, since handing
 * that lock over costs more than such a call. The turn moves on each millisecond.
 */
struct _TpCaller
{
  atomic_int ref_count;
  TpCallWorkFunc work;
  TpCallFunc ended;
  TpCallFunc done;
  TpCallReleaseFunc release;
  UserData for_work, for_ended, for_done, for_release;
};

G_DEFINE_BOXED_TYPE (TpCaller, tp_caller, tp_caller_ref, tp_caller_unref)

typedef struct
{
  TpCaller *caller;
  guint64 id;
  gboolean is_settled; /* its work has said so */
  gboolean is_released;
} Call;

/* The call is not part of this, because a task that wraps it can outlive the future. */
typedef struct
{
  TpFutureExtra extra;
  Call *call;
} Run;

/**
 * tp_caller_new:
 * @work: (scope notified) (closure work_data) (destroy work_destroy): runs on a worker
 * @work_data: data for @work
 * @work_destroy: (nullable): releases @work_data
 * @ended: (scope notified) (closure ended_data) (destroy ended_destroy): called on the thread
 *   that finishes an accepted call, unless that is bare and @work has returned %TRUE
 * @ended_data: data for @ended
 * @ended_destroy: (nullable): releases @ended_data
 * @done: (scope notified) (closure done_data) (destroy done_destroy): called on the submitter's
 *   thread-default main context, for the calls that want it
 * @done_data: data for @done
 * @done_destroy: (nullable): releases @done_data
 * @release: (scope notified) (closure release_data) (destroy release_destroy): called where a
 *   task's data is released
 * @release_data: data for @release
 * @release_destroy: (nullable): releases @release_data
 *
 * Makes a caller. JavaScript cannot be called on any thread, so it is an error to
 * do this in a process that hosts GJS.
 *
 * Returns: (transfer full): the caller
 */
TpCaller *
tp_caller_new (TpCallWorkFunc work,
               gpointer work_data,
               GDestroyNotify work_destroy,
               TpCallFunc ended,
               gpointer ended_data,
               GDestroyNotify ended_destroy,
               TpCallFunc done,
               gpointer done_data,
               GDestroyNotify done_destroy,
               TpCallReleaseFunc release,
               gpointer release_data,
               GDestroyNotify release_destroy)
{
  TpCaller *caller;

  tp_detect_gjs ();
  g_return_val_if_fail (!tp_hosts_gjs (), NULL);
  g_return_val_if_fail (work != NULL && ended != NULL && done != NULL && release != NULL, NULL);

  tp_turn_setup ();

  caller = g_new (TpCaller, 1);
  atomic_init (&caller->ref_count, 1);
  caller->work = work;
  caller->ended = ended;
  caller->done = done;
  caller->release = release;
  caller->for_work = (UserData){ work_data, work_destroy };
  caller->for_ended = (UserData){ ended_data, ended_destroy };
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
  g_return_val_if_fail (caller != NULL, NULL);

  tp_ref (&caller->ref_count);

  return caller;
}

static void
user_data_clear (UserData *user_data)
{
  if (user_data->destroy != NULL)
    user_data->destroy (user_data->data);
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
  g_return_if_fail (caller != NULL);

  if (!tp_unref (&caller->ref_count))
    return;

  user_data_clear (&caller->for_work);
  user_data_clear (&caller->for_ended);
  user_data_clear (&caller->for_done);
  user_data_clear (&caller->for_release);
  g_free (caller);
}

/* Whether the call is over after a callback that does not wait for the main context. A task that
 * wraps it can be submitted again. */
static gboolean
ends_here (TpFuture *future)
{
  return !tp_future_has (future, TP_FUTURE_HOMEBOUND) && tp_future_peek_task (future) == NULL;
}

static void
call_work (TpFuture *future, gpointer data)
{
  TpWorker *worker = tp_worker_get_current ();
  gboolean is_bare = tp_future_peek_task (future) == NULL;
  gboolean is_last = ends_here (future);
  Call *call = data;
  TpTurnCall turn;

  tp_turn_begin_call (&turn, worker != NULL);
  if (call->caller->work (call->id, is_bare, is_last, call->caller->for_work.data))
    {
      call->is_settled = is_bare;
      call->is_released = is_last;
      tp_future_return_void (future);
    }
  tp_turn_end_call (&turn, worker == NULL || tp_worker_sees_more_work (worker));
}

static void
call_conclude (TpFuture *future)
{
  Call *call = ((Run *) tp_future_peek_extra (future))->call;

  if (!(tp_future_get_state (future) == TP_TASK_STATE_SUCCEEDED && call->is_settled) &&
      !tp_future_has (future, TP_FUTURE_REFUSED) && !call->is_released)
    {
      call->is_released = ends_here (future);
      call->caller->ended (future, call->id, call->is_released, call->caller->for_ended.data);
    }

  tp_future_send_home (future);
}

static void
call_done (TpFuture *future, gpointer data)
{
  Call *call = data;
  TpTurnCall turn;

  call->is_released = tp_future_peek_task (future) == NULL;

  tp_turn_begin_call (&turn, FALSE);
  call->caller->done (future, call->id, call->is_released, call->caller->for_done.data);
  tp_turn_end_call (&turn, tp_relaxed_load (&tp_future_get_mailbox (future)->head) != NULL);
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
  static const TpFutureClass run_class = { .conclude = call_conclude };
  TpFuture *future;
  Call *call;
  Run *run;

  g_return_val_if_fail (caller != NULL, NULL);
  g_return_val_if_fail (TP_IS_EXECUTOR (executor), NULL);

  call = g_new (Call, 1);
  *call = (Call){ tp_caller_ref (caller), id };

  future = tp_executor_new_future (executor, 0, call_work, wants_done ? call_done : NULL, call,
                                   call_free);
  run = tp_future_new_extra (future, &run_class, sizeof *run);
  run->call = call;

  tp_turn_seize ();

  return tp_executor_submit_future (executor, future, error);
}

/**
 * tp_caller_await_turn:
 *
 * Stays out of the interpreter, for up to a millisecond, while another thread
 * makes short calls in quick succession.
 *
 * It is for a thread that each of those calls would otherwise wake.
 */
void
tp_caller_await_turn (void)
{
  tp_turn_await ();
}
