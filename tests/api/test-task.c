/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpTask: its options, its states and running it again. */

#include "harness.h"

#include <math.h>

#define assert_same(a, b) g_assert_true ((a) == (b))

#define TEST_OPTION(name, Type, initial, other, assert_equal, free_value)                          \
  TEST (name##_notifies_once_for_each_change)                                                      \
  {                                                                                                \
    g_autoptr (TpTask) task = tp_task_new (void_work, NULL, NULL);                                 \
    g_autoptr (GCancellable) cancellable G_GNUC_UNUSED = g_cancellable_new ();                     \
    Type value;                                                                                    \
                                                                                                   \
    note_signal (task, "notify::" #name, "changed");                                               \
    assert_equal (tp_task_get_##name (task), initial);                                             \
    tp_task_set_##name (task, initial);                                                            \
    assert_notes ("");                                                                             \
                                                                                                   \
    tp_task_set_##name (task, other);                                                              \
    g_object_get (task, #name, &value, NULL);                                                      \
    assert_equal (value, other);                                                                   \
    g_object_set (task, #name, value, NULL);                                                       \
    free_value (value);                                                                            \
    assert_notes ("changed");                                                                      \
                                                                                                   \
    g_object_set (task, #name, (Type) (initial), NULL);                                            \
    assert_equal (tp_task_get_##name (task), initial);                                             \
    assert_notes ("changed");                                                                      \
  }

static void
assert_same_text (const char *a, const char *b)
{
  g_assert_cmpstr (a, ==, b);
}

/* clang-format off */
TEST_OPTION (name, char *, NULL, "name", assert_same_text, g_free)
TEST_OPTION (key, char *, NULL, "key", assert_same_text, g_free)
TEST_OPTION (priority, TpPriority, TP_PRIORITY_NORMAL, TP_PRIORITY_LOWEST, assert_same, (void))
TEST_OPTION (timeout, gint64, -1, G_MAXINT64, assert_same, (void))
TEST_OPTION (delay, gint64, 0, G_MAXINT64, assert_same, (void))
TEST_OPTION (cancellable, GCancellable *, NULL, cancellable, assert_same, g_object_unref)
/* clang-format on */

TEST (a_new_task_has_no_run_and_owns_its_data)
{
  Counter n_released = { 0 };
  TpTask *task = tp_task_new (void_work, &n_released, count_call);

  g_assert_cmpint (tp_task_get_state (task), ==, TP_TASK_STATE_NEW);
  g_assert_cmpfloat (tp_task_get_progress (task), ==, 0);
  g_assert_null (tp_task_get_progress_text (task));
  g_assert_null (tp_task_get_future (task));
  g_assert_false (tp_task_cancel (task));
  g_assert_true (tp_task_get_data (task) == &n_released);

  g_object_unref (task);
  g_assert_cmpint (counter_get (&n_released), ==, 1);
}

static void
note_state (TpTask *task)
{
  g_autoptr (GEnumClass) states = g_type_class_ref (TP_TYPE_TASK_STATE);

  g_assert_true (g_thread_self () == main_thread);
  note (g_enum_get_value (states, (int) tp_task_get_state (task))->value_nick);
}

TEST (a_cancelled_run_is_notified_at_once_but_is_busy_until_it_returns)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_fixed (2);
  g_autoptr (TpTask) task = tp_task_new (gate_work, &gate, NULL);
  g_autoptr (TpFuture) future = submit_task (pool, task);
  g_autoptr (GError) error = NULL;

  counter_wait (&gate.n_entered, 1);
  g_signal_connect (task, "notify::state", G_CALLBACK (note_state), NULL);
  note_signal (task, "finished", "finished");

  g_assert_true (tp_task_cancel (task));
  iterate_all ();
  assert_notes ("cancelled");
  g_assert_null (tp_executor_submit_task (pool, task, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_BUSY);

  g_signal_handlers_disconnect_by_func (task, note_state, NULL);
  gate_open (&gate);
  assert_terminates (pool);
  assert_notes ("finished");
}

TEST (a_second_submission_is_refused_and_leaves_the_live_run_alone)
{
  g_autoptr (Pool) pool = pool_new_paused ();
  g_autoptr (TpTask) task = tp_task_new (note_work, (gpointer) "ran", NULL);
  g_autoptr (TpFuture) future = NULL;
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GError) error = NULL;

  note_signal (task, "finished", "finished");
  note_signal (pool, "task-rejected", "rejected");
  future = submit_task (pool, task);

  tp_executor_run_async (pool, task, NULL, store_result, &result);
  iterate_until_set (&result);
  g_assert_null (tp_executor_run_finish (pool, result, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_BUSY);
  g_assert_cmpint (tp_task_get_state (task), ==, TP_TASK_STATE_PENDING);

  assert_terminates (pool);
  assert_succeeds (future);
  assert_notes ("ran finished");
}

TEST (a_refusal_for_being_busy_does_not_notify_the_state)
{
  TpTask *task = new_echo (f, 1, NULL);

  tp_executor_set_paused (f->executor, TRUE);
  start (f, task);
  count_signal (task, "notify::state", &f->counter);

  assert_refused (f, task, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_BUSY);
  iterate_all ();
  g_assert_cmpint (counter_get (&f->counter), ==, 0);
}

static void
count_runs (TpFuture *future, gpointer n_runs)
{
  counter_add (n_runs);
  tp_future_return_int (future, counter_get (n_runs));
}

TEST (a_task_can_go_to_any_executor_as_soon_as_a_wait_for_it_returns)
{
  Counter n_runs = { 0 }, n_finished = { 0 };
  g_autoptr (Pool) even = tp_executor_new_single ();
  g_autoptr (Pool) odd = tp_executor_new_single ();
  g_autoptr (TpTask) task = tp_task_new (count_runs, &n_runs, NULL);

  count_signal (task, "finished", &n_finished);
  for (int i = 1; i <= 500; i++)
    {
      g_autoptr (TpFuture) future = submit_task (i % 2 == 0 ? even : odd, task);

      assert_returns (future, i);
    }

  iterate_until (counter_get (&n_finished) == 500);
}

static void
run_again_cb (TpTask *task, TpFuture *future, TpExecutor *executor)
{
  if (g_value_get_int64 (tp_future_get_value (future)) < 5)
    tp_future_unref (submit_task (executor, task));
}

TEST (a_finished_handler_can_submit_the_task_again)
{
  Counter n_runs = { 0 }, n_finalized = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();
  TpTask *task = tp_task_new (count_runs, &n_runs, NULL);

  count_finalization (task, &n_finalized);
  g_signal_connect (task, "finished", G_CALLBACK (run_again_cb), pool);
  tp_future_unref (submit_task (pool, task));
  g_object_unref (task);

  poll_iterating_until (counter_get (&n_finalized) == 1);
  g_assert_cmpint (counter_get (&n_runs), ==, 5);
}

TEST (cancelling_or_refusing_one_run_does_not_spoil_the_next)
{
  g_autoptr (Pool) pool = pool_new_paused ();
  g_autoptr (Pool) stopped = tp_executor_new_single ();
  g_autoptr (TpTask) task = tp_task_new (void_work, NULL, NULL);
  g_autoptr (TpFuture) first = NULL;
  g_autoptr (TpFuture) second = NULL;

  note_signal (task, "finished", "finished");
  tp_executor_shutdown (stopped);
  g_assert_null (tp_executor_submit_task (stopped, task, NULL));

  first = submit_task (pool, task);
  g_assert_true (tp_task_cancel (task));
  second = submit_task (pool, task);
  assert_terminates (pool);

  assert_cancelled (first);
  assert_succeeds (second);
  g_assert_cmpint (tp_task_get_state (task), ==, TP_TASK_STATE_SUCCEEDED);
  iterate_all ();
  assert_notes ("finished finished");
}

TEST (options_are_read_at_submission)
{
  g_autoptr (Pool) pool = pool_new_paused ();
  g_autoptr (TpTask) task = tp_task_new (void_work, NULL, NULL);
  g_autoptr (TpFuture) future = submit_task (pool, task);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();

  g_object_set (task, "cancellable", cancellable, "timeout", (gint64) 0, "delay", G_MAXINT64, NULL);
  g_cancellable_cancel (cancellable);
  tp_executor_set_paused (pool, FALSE);
  assert_succeeds (future);
}

static void
report_half (TpFuture *future, gpointer data)
{
  tp_future_report_progress (future, 0.5, NULL);
  tp_future_return_void (future);
}

TEST (a_run_shows_in_the_properties_and_its_result_is_tagged)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (TpTask) task = tp_task_new (report_half, NULL, NULL);
  g_autoptr (GAsyncResult) result = NULL;
  TpTaskState state;
  double progress;

  tp_executor_run_async (pool, task, NULL, store_result, &result);
  iterate_until_set (&result);
  g_object_get (task, "state", &state, "progress", &progress, NULL);

  g_assert_cmpint (state, ==, TP_TASK_STATE_SUCCEEDED);
  g_assert_cmpfloat (progress, ==, 0.5);
  g_assert_true (g_async_result_is_tagged (result, tp_executor_run_async));
  g_assert_false (g_async_result_is_tagged (result, tp_executor_close_async));
}

TEST (the_result_of_run_async_owns_its_value)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();
  TpTask *task = tp_task_new (echo_work, GINT_TO_POINTER (9), NULL);
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GObject) source = NULL;

  tp_executor_run_async (pool, task, NULL, store_result, &result);
  g_object_unref (task);
  assert_terminates (pool);

  source = g_async_result_get_source_object (result);
  g_assert_true (source == G_OBJECT (pool));
  g_assert_true (g_async_result_get_user_data (result) == &result);
  g_assert_cmpint (g_value_get_int64 (tp_executor_run_finish (pool, result, NULL)), ==, 9);
}

/* A subclass */

G_DECLARE_FINAL_TYPE (TestTask, test_task, TEST, TASK, TpTask)

struct _TestTask
{
  TpTask parent_instance;
};

G_DEFINE_FINAL_TYPE (TestTask, test_task, TP_TYPE_TASK)

static void
test_task_run (TpTask *self, TpFuture *future)
{
  g_assert_nonnull (tp_worker_get_current ());
  tp_future_return_int (future, 42);
}

static void
test_task_finished (TpTask *self, TpFuture *future)
{
  assert_returns (future, 42);
  note_state (self);
}

static void
test_task_class_init (TestTaskClass *klass)
{
  TP_TASK_CLASS (klass)->run = test_task_run;
  TP_TASK_CLASS (klass)->finished = test_task_finished;
}

static void
test_task_init (TestTask *self)
{
}

TEST (a_subclass_runs_on_a_worker_and_finishes_at_home)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (TpTask) task = g_object_new (test_task_get_type (), NULL);

  tp_future_unref (submit_task (pool, task));
  assert_terminates (pool);
  assert_notes ("succeeded");
}

TEST (a_task_with_nothing_to_run_fails)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (TpTask) task = g_object_new (TP_TYPE_TASK, NULL);
  g_autoptr (TpFuture) future = submit_task (pool, task);

  assert_ends_with (future, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_NO_RESULT);
}
