/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Dropping the last reference, and contexts that never run or have gone. */

#include "harness.h"

static void
wait_until_gone (Counter *n_finalized, const char *name)
{
  poll_iterating_until (counter_get (n_finalized) == 1 && count_threads (name) == 0);
}

TEST (idle_workers_do_not_keep_an_executor_alive)
{
  Counter n_finalized = { 0 }, n_runs = { 0 };
  TpExecutor *executor = pool_new_named ("orphan", 3);

  count_finalization (executor, &n_finalized);
  execute (executor, count_call, &n_runs);
  tp_executor_prestart_all_core_threads (executor);
  counter_wait (&n_runs, 1);

  g_object_unref (executor);
  wait_until_gone (&n_finalized, "orphan");
}

static const char *const conditions[] = { "busy", "paused", "paused-while-busy", NULL };

TEST_EACH (accepted_tasks_run_after_the_last_unref_and_then_the_threads_leave, variant, conditions)
{
  /* A pending async call is a reference, so it would keep the executor paused. */
  for (int way = 0; way < (variant == 0 ? N_WAYS : WAY_RUN_ASYNC); way++)
    {
      Gate gate = { 0 };
      Counter n_finalized = { 0 };
      g_auto (Job) job = { gate_pass, &gate };
      TpExecutor *executor = pool_new_named ("orphan", 1);

      count_finalization (executor, &n_finalized);
      if (variant != 1)
        gate_occupy (&gate, executor, 1);
      tp_executor_set_paused (executor, variant != 0);
      job_submit (&job, executor, way);

      g_object_unref (executor);
      g_assert_cmpint (counter_get (&n_finalized), ==, 0);

      gate_open (&gate);
      assert_job_ran (&job);
      wait_until_gone (&n_finalized, "orphan");
    }
}

static void
submit_follow_up (gpointer executor)
{
  execute (executor, note_call, (gpointer) "follow-up");
}

TEST (work_may_use_the_executor_that_it_keeps_alive)
{
  Gate gate = { 0 };
  Counter n_finalized = { 0 };
  TpExecutor *executor = pool_new_named ("orphan", 1);

  count_finalization (executor, &n_finalized);
  gate_occupy (&gate, executor, 1);
  execute (executor, submit_follow_up, executor);
  g_object_unref (executor);

  gate_open (&gate);
  wait_until_gone (&n_finalized, "orphan");
  assert_notes ("follow-up");
}

static void
do_nothing (gpointer data)
{
}

static void
unref_when_done (TpFuture *future, gpointer executor)
{
  g_object_unref (executor);
}

static void
unref_instance (TpExecutor *executor)
{
  g_signal_handlers_disconnect_by_func (executor, unref_instance, NULL);
  g_object_unref (executor);
}

static const char *const places[] = {
  "work", "destroy-notify", "completion", "terminated", "notify", NULL,
};

TEST_EACH (the_last_reference_can_go_in_a_callback, place, places)
{
  Gate gate = { 0 };
  Counter n_finalized = { 0 };
  TpExecutor *executor = pool_new_named ("orphan", 1);

  /* The reference must last until the call that hands it over has returned. */
  count_finalization (executor, &n_finalized);
  gate_occupy (&gate, executor, 1);

  if (place == 0)
    execute (executor, g_object_unref, executor);
  else if (place == 1)
    tp_executor_execute (executor, do_nothing, executor, g_object_unref, NULL);
  else if (place == 2)
    tp_future_unref (
        tp_executor_dispatch (executor, void_work, unref_when_done, executor, NULL, NULL));
  else
    {
      g_signal_connect (executor, place == 3 ? "terminated" : "notify::state",
                        G_CALLBACK (unref_instance), NULL);
      tp_executor_shutdown (executor);
    }

  gate_open (&gate);
  wait_until_gone (&n_finalized, "orphan");
}

TEST (the_last_reference_can_go_with_the_data_of_a_cancelled_task)
{
  Counter n_finalized = { 0 };
  TpExecutor *executor = pool_new_paused ();
  g_autoptr (TpFuture) future =
      tp_executor_submit (executor, void_work, executor, g_object_unref, NULL);

  count_finalization (executor, &n_finalized);
  tp_future_cancel (future, FALSE);
  g_assert_cmpint (counter_get (&n_finalized), ==, 1);
}

TEST (a_future_outlives_its_executor_without_holding_it)
{
  Pool *pool = tp_executor_new_single ();
  g_autoptr (TpFuture) future = submit (pool, echo_work, GINT_TO_POINTER (8));
  g_autoptr (GAsyncResult) result = NULL;

  pool_finish (pool);
  assert_returns (future, 8);
  g_assert_false (tp_future_cancel (future, TRUE));
  g_assert_nonnull (tp_future_get_cancellable (future));
  tp_future_wait_async (future, NULL, store_result, &result);
  iterate_until_set (&result);
  g_assert_true (tp_future_wait_finish (future, result, NULL));
}

TEST (disposing_shuts_down_and_loses_no_task)
{
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = pool_new_paused ();

  job_submit (&job, pool, WAY_DISPATCH);
  g_object_run_dispose (G_OBJECT (pool));
  assert_job_ran (&job);
  g_object_run_dispose (G_OBJECT (pool));
  g_assert_true (tp_executor_is_shutdown (pool));
}

static void
note_tidy (TpExecutor *executor)
{
  note ("tidy");
}

static const char *const loads[] = { "unused", "idle", "busy", "paused", NULL };

/* The subclass checks that its other hooks do not come after its dispose. */
TEST_EACH (a_subclass_that_is_dropped_is_tidied_once, load, loads)
{
  Counter n_finalized = { 0 };
  TpExecutor *executor = pool_new_hooked (&(Hooks){ .tidy = note_tidy }, -1);

  count_finalization (executor, &n_finalized);
  tp_executor_set_paused (executor, load == 3);
  if (load == 2)
    gate_occupy (&f->gate, executor, 1);
  if (load > 0)
    execute (executor, note_call, (gpointer) "ran");
  if (load == 1)
    {
      poll_until (tp_executor_get_completed_task_count (executor) == 1);
      wait_until_idle (executor);
    }

  g_object_unref (executor);
  gate_open (&f->gate);
  poll_iterating_until (counter_get (&n_finalized) == 1);
  assert_notes (load > 0 ? "ran tidy" : "tidy");
}

/* A subclass that notes its dispose */

G_DECLARE_FINAL_TYPE (TestNoting, test_noting, TEST, NOTING, TpExecutor)

struct _TestNoting
{
  TpExecutor parent_instance;

  TpExecutor **kept_by_tidy; /* where tidy is to put a reference; or NULL */
};

G_DEFINE_FINAL_TYPE (TestNoting, test_noting, TP_TYPE_EXECUTOR)

static void
test_noting_tidy (TpExecutor *executor)
{
  if (TEST_NOTING (executor)->kept_by_tidy != NULL)
    *TEST_NOTING (executor)->kept_by_tidy = g_object_ref (executor);
  note ("tidy");
}

static void
test_noting_dispose (GObject *object)
{
  note ("dispose");

  G_OBJECT_CLASS (test_noting_parent_class)->dispose (object);
}

static void
test_noting_class_init (TestNotingClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = test_noting_dispose;
  TP_EXECUTOR_CLASS (klass)->tidy = test_noting_tidy;
}

static void
test_noting_init (TestNoting *self)
{
}

static void
wait_for_gate_after_work (TpWorker *worker, gpointer gate)
{
  tp_worker_run (worker);
  gate_pass (gate);
}

/* Its one worker cannot leave before the fixture's gate is open. */
static TestNoting *
noting_new (Fixture *f)
{
  TpExecutor *executor = g_object_new (test_noting_get_type (), "name", "orphan", NULL);

  tp_executor_set_worker_wrapper (executor, wait_for_gate_after_work, &f->gate, NULL);
  tp_executor_prestart_core_thread (executor);
  poll_until (count_threads ("orphan") == 1);
  wait_until_still ("orphan", SHORT_TIME);

  return TEST_NOTING (executor);
}

TEST (a_dropped_subclass_is_not_disposed_while_its_hook_keeps_a_reference)
{
  TestNoting *noting = noting_new (f);
  TpExecutor *kept = NULL;

  noting->kept_by_tidy = &kept;
  g_object_unref (noting);
  gate_open (&f->gate);
  poll_until (count_threads ("orphan") == 0);
  assert_notes ("tidy");

  g_object_unref (kept);
  assert_notes ("dispose");
}

static void (*usual_dispose) (GObject *object);
static Gate *last_worker_gate;

/* Acts as a thread that loses its processor just before its g_object_unref() is through. */
static void
dispose_and_stall (GObject *object)
{
  G_OBJECT_GET_CLASS (object)->dispose = usual_dispose;
  usual_dispose (object);
  gate_open (last_worker_gate);
  poll_until (count_threads ("orphan") == 0);
}

TEST (a_dropped_subclass_is_disposed_even_if_its_pool_ends_inside_the_unref)
{
  TestNoting *noting = noting_new (f);

  last_worker_gate = &f->gate;
  usual_dispose = G_OBJECT_GET_CLASS (noting)->dispose;
  G_OBJECT_GET_CLASS (noting)->dispose = dispose_and_stall;

  g_object_unref (noting);
  assert_notes ("tidy dispose");
}

/* Contexts */

static TpExecutor *
new_executor_on (GMainContext *context)
{
  TpExecutor *executor;

  g_main_context_push_thread_default (context);
  executor = pool_new_named ("orphan", 1);
  g_main_context_pop_thread_default (context);

  return executor;
}

static void
submit_from (GMainContext *context, Job *job, TpExecutor *executor, int way)
{
  g_main_context_push_thread_default (context);
  job_submit (job, executor, way);
  g_main_context_pop_thread_default (context);
}

TEST (an_owner_context_that_is_never_iterated_holds_nothing_up)
{
  Counter n_finalized = { 0 };
  g_autoptr (GMainContext) context = g_main_context_new ();
  g_auto (Job) job = { 0 };
  TpExecutor *executor = new_executor_on (context);

  count_finalization (executor, &n_finalized);
  note_signal (executor, "notify::completed-task-count", "completed");
  note_signal (executor, "terminated", "terminated");
  job_submit (&job, executor, WAY_RUN_ASYNC);
  assert_job_ran (&job);

  g_object_unref (executor);
  wait_until_gone (&n_finalized, "orphan");
  assert_notes ("");
}

TEST (an_executor_terminates_though_its_signals_are_never_delivered)
{
  g_autoptr (GMainContext) context = g_main_context_new ();
  g_autoptr (Pool) pool = new_executor_on (context);

  note_signal (pool, "terminated", "terminated");
  tp_executor_prestart_core_thread (pool);
  assert_terminates (pool);
  poll_until (count_threads ("orphan") == 0);
  assert_notes ("");

  g_main_context_iteration (context, FALSE);
  assert_notes ("terminated");
}

TEST (a_destroy_notify_does_not_keep_a_slot_when_its_context_has_gone)
{
  GMainContext *context = g_main_context_new ();
  TpTask *task = tp_task_new (void_work, &f->gate, gate_pass);

  set_pool (f, 2, -1);
  tp_executor_set_paused (f->executor, TRUE);
  tp_task_group_set_max_concurrency (f->group, 1);

  g_main_context_push_thread_default (context);
  start_in_group (f, task);
  g_main_context_pop_thread_default (context);
  g_main_context_unref (context);
  g_object_unref (task);
  f->future = start_in_group (f, new_echo (f, 1, NULL));

  tp_executor_set_paused (f->executor, FALSE);
  assert_succeeds (f->future);
  gate_open (&f->gate);
}

static const char *const moments[] = { "before-the-end", "after-the-end", NULL };

TEST_EACH (data_is_released_once_if_its_context_goes, is_after, moments)
{
  for (int way = WAY_SUBMIT; way <= WAY_DISPATCH; way++)
    {
      GMainContext *context = g_main_context_new ();
      g_autoptr (Pool) pool = pool_new_paused ();
      Job job = { 0 };

      submit_from (context, &job, pool, way);
      if (is_after)
        assert_terminates (pool);
      g_main_context_unref (context);
      assert_terminates (pool);

      assert_succeeds (job.future);
      g_assert_cmpint (counter_get (&job.n_done), ==, 0);
      g_assert_cmpint (counter_get (&job.n_released), ==, 1);
      tp_future_unref (job.future);
    }
}

TEST_EACH (async_calls_let_go_of_everything_if_their_context_goes, is_after, moments)
{
  GMainContext *context = g_main_context_new ();
  g_autoptr (Pool) pool = pool_new_paused ();
  g_autoptr (TpTask) task = tp_task_new (void_work, NULL, NULL);
  g_autoptr (TpFuture) future = NULL;
  GAsyncResult *result = NULL;

  g_main_context_push_thread_default (context);
  tp_executor_run_async (pool, task, NULL, store_result, &result);
  future = tp_task_get_future (task);
  tp_future_wait_async (future, NULL, store_result, &result);
  tp_executor_wait_for_room_async (pool, NULL, store_result, &result);
  g_main_context_pop_thread_default (context);

  if (is_after)
    assert_terminates (pool);
  g_main_context_unref (context);
  assert_terminates (pool);
  assert_succeeds (future);
  g_assert_null (result);
}

TEST (a_context_that_has_gone_is_not_mistaken_for_a_new_one_at_its_address)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (GPtrArray) futures = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_future_unref);

  for (int i = 0; i < 20; i++)
    {
      g_autoptr (GMainContext) context = g_main_context_new ();
      g_auto (Job) job = { 0 };

      submit_from (context, &job, pool, WAY_DISPATCH);
      g_ptr_array_add (futures, tp_future_ref (job.future));
      while (counter_get (&job.n_done) == 0)
        g_main_context_iteration (context, TRUE);
    }
}

static gpointer
construct (gpointer data)
{
  return tp_executor_new_single ();
}

TEST (the_constructing_thread_may_be_gone)
{
  g_autoptr (Pool) pool = run_in_thread (construct, NULL);

  note_signal (pool, "notify::paused", "paused");
  tp_executor_set_paused (pool, TRUE);
  iterate_all ();
  assert_notes ("paused");
}
