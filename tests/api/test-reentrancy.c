/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Calls back into the executor from everywhere that it calls out. One scenario passes every such
 * site, and each test makes one kind of call from one of them. A lock held there would hang it. */

#include "harness.h"

static const char *const sites[] = {
  "function",
  "function-data",
  "work",
  "done",
  "dispatch-data",
  "result",
  "task-work",
  "task-state",
  "task-finished",
  "task-data",
  "run-callback",
  "wait-callback",
  "room-callback",
  "cancel-handler",
  "cancelled-data",
  "refused-data",
  "reject",
  "task-rejected",
  "setting",
  "counter",
  "before-execute",
  "after-execute",
  "factory",
  "factory-data",
  "set-up",
  "tear-down",
  "wrapper-data",
  "tidy",
  "terminated",
  "close-callback",
  NULL,
};

static struct
{
  TpExecutor *executor;
  const char *site;
  void (*action) (TpExecutor *executor);
  atomic_bool has_acted;
  Counter n_payloads;
  Counter n_released;
  Counter n_callbacks;
} scenario;

static void
reach (gconstpointer site)
{
  if (g_str_equal (site, scenario.site) && !atomic_exchange (&scenario.has_acted, TRUE))
    scenario.action (scenario.executor);
}

static gpointer
new_payload (const char *site)
{
  counter_add (&scenario.n_payloads);

  return (gpointer) site;
}

static void
release (gpointer site)
{
  reach (site);
  counter_add (&scenario.n_released);
}

static void
function (gpointer data)
{
  reach ("function");
}

static void
work (TpFuture *future, gpointer data)
{
  reach ("work");
  tp_future_return_pointer (future, new_payload ("result"), release);
}

static void
done (TpFuture *future, gpointer data)
{
  reach ("done");
}

static void
task_work (TpFuture *future, gpointer data)
{
  reach ("task-work");
  tp_future_return_void (future);
}

static void
ready_cb (GObject *source, GAsyncResult *result, gpointer site)
{
  reach (site);
  counter_add (&scenario.n_callbacks);
}

static void
run_cb (GObject *executor, GAsyncResult *result, gpointer site)
{
  tp_executor_run_finish (TP_EXECUTOR (executor), result, NULL);
  ready_cb (executor, result, site);
}

static void
before_execute (TpExecutor *executor, TpTask *task)
{
  reach ("before-execute");
}

static void
after_execute (TpExecutor *executor, TpTask *task, const GError *error)
{
  reach ("after-execute");
}

static TpRejectionPolicy
reject (TpExecutor *executor, TpTask *task, TpRejectReason reason)
{
  reach ("reject");

  return TP_REJECTION_POLICY_ABORT;
}

static void
tidy (TpExecutor *executor)
{
  reach ("tidy");
}

static gboolean
factory (const char *name, GThreadFunc func, gpointer func_data, gpointer data, GError **error)
{
  reach ("factory");
  g_thread_unref (g_thread_new (name, func, func_data));

  return TRUE;
}

static void
wrapper (TpWorker *worker, gpointer data)
{
  reach ("set-up");
  tp_worker_run (worker);
  reach ("tear-down");
}

static void
connect_site (gpointer object, const char *signal, const char *site)
{
  g_signal_connect_swapped (object, signal, G_CALLBACK (reach), (gpointer) site);
}

static void
cancel_a_queued_task (TpExecutor *executor)
{
  g_autoptr (TpFuture) future =
      tp_executor_submit (executor, void_work, new_payload ("cancelled-data"), release, NULL);

  if (future == NULL)
    return;

  connect_site (tp_future_get_cancellable (future), "cancelled", "cancel-handler");
  tp_future_cancel (future, TRUE);
}

/* The action may have stopped the executor, so any submission may be refused. */
static void
overfill (TpExecutor *executor)
{
  g_autoptr (TpTask) task = tp_task_new (task_work, new_payload ("task-data"), release);
  g_autoptr (TpFuture) future = NULL;

  tp_executor_execute (executor, function, new_payload ("function-data"), release, NULL);
  future =
      tp_executor_dispatch (executor, work, done, new_payload ("dispatch-data"), release, NULL);
  if (future != NULL)
    tp_future_wait_async (future, NULL, ready_cb, (gpointer) "wait-callback");
  else
    counter_add (&scenario.n_callbacks);

  connect_site (task, "notify::state", "task-state");
  connect_site (task, "finished", "task-finished");
  tp_executor_run_async (executor, task, NULL, run_cb, (gpointer) "run-callback");

  tp_executor_execute (executor, function, new_payload ("refused-data"), release, NULL);
  tp_executor_wait_for_room_async (executor, NULL, ready_cb, (gpointer) "room-callback");
}

static void
play (int site, void (*action) (TpExecutor *executor))
{
  Pool *pool = pool_new_hooked (&(Hooks){ before_execute, after_execute, reject, tidy }, 3);

  memset (&scenario, 0, sizeof scenario);
  scenario.executor = pool;
  scenario.site = sites[site];
  scenario.action = action;

  tp_executor_set_thread_factory (pool, factory, new_payload ("factory-data"), release);
  tp_executor_set_worker_wrapper (pool, wrapper, new_payload ("wrapper-data"), release);
  connect_site (pool, "notify::paused", "setting");
  connect_site (pool, "notify::task-count", "counter");
  connect_site (pool, "task-rejected", "task-rejected");
  connect_site (pool, "terminated", "terminated");
  note_signal (pool, "terminated", "terminated");

  tp_executor_set_paused (pool, TRUE);
  cancel_a_queued_task (pool);
  overfill (pool);
  tp_executor_set_paused (pool, FALSE);
  iterate_until (counter_get (&scenario.n_callbacks) == 3);

  tp_executor_close_async (pool, -1, NULL, ready_cb, (gpointer) "close-callback");
  iterate_until (counter_get (&scenario.n_callbacks) == 4);
  pool_finish (pool);

  g_assert_true (scenario.has_acted);
  g_assert_cmpint (counter_get (&scenario.n_released), ==, counter_get (&scenario.n_payloads));
  assert_notes ("terminated");
}

static void
use (TpExecutor *executor)
{
  g_autoptr (TpTask) task = tp_task_new (void_work, new_payload ("extra"), release);
  g_autoptr (TpFuture) future = tp_executor_submit_task (executor, task, NULL);

  tp_executor_remove (executor, task);
  if (future != NULL)
    tp_future_cancel (future, TRUE);
  tp_executor_execute (executor, function, new_payload ("extra"), release, NULL);

  g_free (tp_executor_dump (executor));
  g_object_set (executor, "keep-alive-time", (gint64) 1, "core-pool-size", 2, NULL);
  tp_executor_prestart_core_thread (executor);
  tp_executor_set_thread_factory (executor, factory, new_payload ("extra"), release);
  tp_executor_wait_for_room (executor, 0, NULL, NULL);
  tp_executor_await_termination (executor, 0, NULL, NULL);
}

static void
stop (TpExecutor *executor)
{
  g_ptr_array_unref (tp_executor_shutdown_now (executor));
}

static void
close_and_wait (TpExecutor *executor)
{
  g_autoptr (GError) error = NULL;

  if (!tp_executor_close (executor, -1, NULL, NULL, &error))
    g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
}

TEST_EACH (submitting_cancelling_and_configuring_work_from, site, sites) { play (site, use); }

TEST_EACH (shutdown_works_from, site, sites) { play (site, tp_executor_shutdown); }

TEST_EACH (shutdown_now_works_from, site, sites) { play (site, stop); }

TEST_EACH (a_blocking_close_returns_from, site, sites) { play (site, close_and_wait); }

/* Bindings run code on a ref or an unref, through a toggle reference. */

static void
take_locks (gpointer task, GObject *object, gboolean is_last_ref)
{
  counter_add (&scenario.n_callbacks);
  tp_executor_get_queue_length (scenario.executor);
  tp_task_get_state (task);
}

static void
return_cancellable (TpFuture *future, gpointer cancellable)
{
  tp_future_report_progress (future, 0.5, "half");
  tp_future_return_object (future, cancellable);
}

TEST (no_object_is_referenced_or_dropped_under_a_lock)
{
  Pool *pool = pool_new_hooked (&(Hooks){ 0 }, 1);
  GCancellable *cancellable = g_cancellable_new ();
  TpTask *task = tp_task_new (return_cancellable, cancellable, NULL);
  gpointer objects[] = { task, cancellable, pool };

  memset (&scenario, 0, sizeof scenario);
  scenario.executor = pool;
  note_signal (pool, "notify::task-count", "count");
  note_signal (pool, "task-rejected", "rejected");
  note_signal (task, "finished", "finished");

  for (guint i = 0; i < G_N_ELEMENTS (objects); i++)
    {
      g_object_add_toggle_ref (objects[i], take_locks, task);
      g_object_unref (objects[i]);
    }

  /* The task runs, is cancelled, is evicted, and is drained. */
  tp_executor_set_rejection_policy (pool, TP_REJECTION_POLICY_DISCARD_OLDEST);
  for (int fate = 0; fate < 4; fate++)
    {
      g_autoptr (GAsyncResult) result = NULL;

      tp_executor_set_paused (pool, fate != 0);
      tp_executor_run_async (pool, task, cancellable, store_result, &result);
      if (fate == 1)
        tp_task_cancel (task);
      else if (fate == 2)
        tp_future_unref (submit (pool, void_work, NULL));
      else if (fate == 3)
        stop (pool);
      iterate_until_set (&result);
    }

  assert_terminates (pool);
  poll_iterating_until (count_threads ("tpool") == 0);
  g_assert_cmpint (counter_get (&scenario.n_callbacks), >, 8);

  for (guint i = G_N_ELEMENTS (objects); i-- > 0;)
    {
      g_object_ref (objects[i]);
      g_object_remove_toggle_ref (objects[i], take_locks, task);
    }
  g_object_unref (task);
  g_object_unref (cancellable);
  pool_finish (pool);
}
