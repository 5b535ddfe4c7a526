/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The executor's settings, the presets and the shared executor. */

#include "harness.h"

/* Goes from @initial to @other with the setter, and back as a property. */
#define TEST_PROPERTY(accessor, name, Type, initial, other)                                        \
  TEST (accessor##_notifies_once_for_each_change)                                                  \
  {                                                                                                \
    Counter n_notified = { 0 };                                                                    \
    g_autoptr (Pool) pool = tp_executor_new (2, 4, G_TIME_SPAN_MINUTE, -1);                        \
    Type value;                                                                                    \
                                                                                                   \
    count_signal (pool, "notify::" name, &n_notified);                                             \
    g_assert_cmpint (tp_executor_get_##accessor (pool), ==, initial);                              \
                                                                                                   \
    tp_executor_set_##accessor (pool, initial);                                                    \
    g_object_set (pool, name, (Type) (initial), NULL);                                             \
    g_assert_cmpint (counter_get (&n_notified), ==, 0);                                            \
                                                                                                   \
    tp_executor_set_##accessor (pool, other);                                                      \
    g_object_get (pool, name, &value, NULL);                                                       \
    g_assert_cmpint (value, ==, other);                                                            \
    g_assert_cmpint (counter_get (&n_notified), ==, 1);                                            \
                                                                                                   \
    g_object_set (pool, name, (Type) (initial), NULL);                                             \
    g_assert_cmpint (tp_executor_get_##accessor (pool), ==, initial);                              \
    iterate_all ();                                                                                \
    g_assert_cmpint (counter_get (&n_notified), ==, 2);                                            \
  }

/* clang-format off */
TEST_PROPERTY (core_pool_size, "core-pool-size", guint, 2, 0)
TEST_PROPERTY (maximum_pool_size, "maximum-pool-size", guint, 4, TP_EXECUTOR_MAX_POOL_SIZE)
TEST_PROPERTY (keep_alive_time, "keep-alive-time", gint64, G_TIME_SPAN_MINUTE, G_MAXINT64)
TEST_PROPERTY (allow_core_thread_timeout, "allow-core-thread-timeout", gboolean, FALSE, TRUE)
TEST_PROPERTY (queue_capacity, "queue-capacity", int, -1, G_MAXINT)
TEST_PROPERTY (paused, "paused", gboolean, FALSE, TRUE)
TEST_PROPERTY (record_times, "record-times", gboolean, FALSE, TRUE)
TEST_PROPERTY (growth_policy, "growth-policy", TpGrowthPolicy,
               TP_GROWTH_POLICY_QUEUE_FIRST, TP_GROWTH_POLICY_THREADS_FIRST)
TEST_PROPERTY (rejection_policy, "rejection-policy", TpRejectionPolicy,
               TP_REJECTION_POLICY_ABORT, TP_REJECTION_POLICY_BLOCK)
/* clang-format on */

/* tests/platform checks that this follows the process's affinity and quota. */
static guint
get_default_size (void)
{
  g_autoptr (GTypeClass) klass = g_type_class_ref (TP_TYPE_EXECUTOR);
  GParamSpec *pspec = g_object_class_find_property (G_OBJECT_CLASS (klass), "core-pool-size");

  return G_PARAM_SPEC_UINT (pspec)->default_value;
}

static void
assert_shape (TpExecutor *executor, guint core, guint maximum, GTimeSpan keep_alive, int capacity)
{
  g_assert_cmpuint (tp_executor_get_core_pool_size (executor), ==, core);
  g_assert_cmpuint (tp_executor_get_maximum_pool_size (executor), ==, maximum);
  g_assert_cmpint (tp_executor_get_keep_alive_time (executor), ==, keep_alive);
  g_assert_cmpint (tp_executor_get_queue_capacity (executor), ==, capacity);
}

TEST (a_new_object_has_the_default_of_each_property)
{
  g_autoptr (Pool) pool = g_object_new (TP_TYPE_EXECUTOR, NULL);
  guint n_pspecs;
  g_autofree GParamSpec **pspecs =
      g_object_class_list_properties (G_OBJECT_GET_CLASS (pool), &n_pspecs);

  assert_shape (pool, get_default_size (), get_default_size (), G_TIME_SPAN_MINUTE, -1);

  for (guint i = 0; i < n_pspecs; i++)
    {
      g_auto (GValue) value = G_VALUE_INIT;

      g_object_get_property (G_OBJECT (pool), pspecs[i]->name, &value);
      g_assert_true (g_param_value_defaults (pspecs[i], &value));
    }
}

TEST (name_and_nice_are_set_at_construction)
{
  g_autoptr (Pool) pool = g_object_new (TP_TYPE_EXECUTOR, "name", "thumbs", "nice", 7, NULL);
  g_autofree char *name = NULL;
  int nice;

  g_object_get (pool, "name", &name, "nice", &nice, NULL);
  g_assert_cmpstr (name, ==, "thumbs");
  g_assert_cmpstr (tp_executor_get_name (pool), ==, "thumbs");
  g_assert_cmpint (nice, ==, 7);
  g_assert_cmpint (tp_executor_get_nice (pool), ==, 7);
}

TEST (sizes_can_be_set_in_either_order)
{
  g_autoptr (Pool) pool = tp_executor_new (2, 4, 0, -1);

  g_object_set (pool, "core-pool-size", 10, "maximum-pool-size", 20, NULL);
  assert_shape (pool, 10, 20, 0, -1);
  g_object_set (pool, "maximum-pool-size", 4, "core-pool-size", 2, NULL);
  assert_shape (pool, 2, 4, 0, -1);
  g_object_set (pool, "maximum-pool-size", 20, "core-pool-size", 10, NULL);
  assert_shape (pool, 10, 20, 0, -1);
  g_object_set (pool, "core-pool-size", 2, "maximum-pool-size", 4, NULL);
  assert_shape (pool, 2, 4, 0, -1);
}

TEST (one_size_drags_the_other_along_and_both_notify)
{
  g_autoptr (Pool) pool = tp_executor_new (2, 4, 0, -1);

  note_signal (pool, "notify::core-pool-size", "size");
  note_signal (pool, "notify::maximum-pool-size", "size");

  tp_executor_set_core_pool_size (pool, 8);
  assert_shape (pool, 8, 8, 0, -1);
  assert_notes ("size size");

  tp_executor_set_maximum_pool_size (pool, 1);
  assert_shape (pool, 1, 1, 0, -1);
  assert_notes ("size size");
}

TEST (any_true_value_is_the_same_setting)
{
  g_autoptr (Pool) pool = pool_new_paused ();

  g_object_set (pool, "allow-core-thread-timeout", TRUE, "record-times", TRUE, NULL);
  note_signal (pool, "notify", "changed");

  tp_executor_set_paused (pool, 2);
  tp_executor_set_allow_core_thread_timeout (pool, -1);
  tp_executor_set_record_times (pool, 4);
  assert_notes ("");
}

TEST (bad_arguments_are_criticals_and_change_nothing)
{
  g_autoptr (Pool) pool = tp_executor_new (2, 4, 5, 6);

  expect_logs ("*assertion*failed*");
  g_assert_null (tp_executor_new (0, 0, 0, -1));
  g_assert_null (tp_executor_new (2, 1, 0, -1));
  g_assert_null (tp_executor_new (1, 1, -2, -1));
  g_assert_null (tp_executor_new (1, 1, 0, -2));
  g_assert_null (tp_executor_new_fixed (0));
  tp_executor_set_maximum_pool_size (pool, 0);
  tp_executor_set_keep_alive_time (pool, G_MININT64);
  tp_executor_set_queue_capacity (pool, G_MININT);
  tp_executor_set_growth_policy (pool, (TpGrowthPolicy) -1);
  tp_executor_set_rejection_policy (pool, (TpRejectionPolicy) 99);
  g_assert_false (tp_executor_execute (pool, NULL, NULL, NULL, NULL));
  g_assert_null (tp_executor_submit (pool, NULL, NULL, NULL, NULL));
  g_assert_null (tp_executor_submit_task (pool, NULL, NULL));
  assert_logs (13);

  assert_shape (pool, 2, 4, 5, 6);
}

TEST (huge_sizes_clamp_and_still_work)
{
  const guint most = TP_EXECUTOR_MAX_POOL_SIZE;
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = tp_executor_new (G_MAXUINT, G_MAXUINT, G_MAXINT64, G_MAXINT);

  assert_shape (pool, most, most, G_MAXINT64, G_MAXINT);
  tp_executor_set_maximum_pool_size (pool, 1);
  tp_executor_set_core_pool_size (pool, G_MAXUINT);
  assert_shape (pool, most, most, G_MAXINT64, G_MAXINT);

  job_submit (&job, pool, WAY_SUBMIT);
  assert_job_ran (&job);
  assert_load (pool, 1, 0);
}

TEST (presets_have_the_shapes_of_javas)
{
  g_autoptr (Pool) fixed = tp_executor_new_fixed (3);
  g_autoptr (Pool) single = tp_executor_new_single ();
  g_autoptr (Pool) cached = tp_executor_new_cached ();

  assert_shape (fixed, 3, 3, 0, -1);
  assert_shape (single, 1, 1, 0, -1);
  assert_shape (cached, 0, (1u << 29) - 1, G_TIME_SPAN_MINUTE, 0);
}

TEST (a_cached_pool_grows_only_when_no_worker_is_idle)
{
  Gate first = { 0 }, second = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_cached ();

  gate_occupy (&first, pool, 5);
  assert_load (pool, 5, 0);
  gate_open (&first);
  wait_until_idle (pool);

  gate_occupy (&second, pool, 5);
  assert_load (pool, 5, 0);
  gate_open (&second);
}

static gpointer
get_default_under_own_context (gpointer data)
{
  g_autoptr (GMainContext) context = g_main_context_new ();
  g_autoptr (GMainContextPusher) pusher = g_main_context_pusher_new (context);

  g_assert_nonnull (pusher);

  return tp_executor_get_default ();
}

TEST (the_shared_executor_belongs_to_the_default_context_whoever_asks_first)
{
  Counter n_notified = { 0 };
  TpExecutor *shared = run_in_thread (get_default_under_own_context, NULL);
  g_autoptr (TpFuture) future = NULL;

  g_assert_true (tp_executor_get_default () == shared);
  g_assert_true (tp_executor_get_allow_core_thread_timeout (shared));
  assert_shape (shared, get_default_size (), 512, G_TIME_SPAN_MINUTE, -1);

  count_signal (shared, "notify::completed-task-count", &n_notified);
  future = submit (shared, void_work, NULL);
  iterate_until (counter_get (&n_notified) > 0);
  g_signal_handlers_disconnect_by_data (shared, &n_notified);
}

static void
pause_the_shared_executor (TpFuture *future, gpointer data)
{
  g_signal_connect_swapped (tp_executor_get_default (), "notify::paused", G_CALLBACK (note_call),
                            (gpointer) "paused");
  tp_executor_set_paused (tp_executor_get_default (), TRUE);
  tp_future_return_void (future);
}

TEST (the_shared_executor_does_not_notify_on_a_worker_that_asked_first)
{
  g_autoptr (Pool) pool = NULL;
  g_autoptr (TpFuture) future = NULL;

  if (!g_test_subprocess ())
    {
      g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_DEFAULT);
      g_test_trap_assert_passed ();
      return;
    }

  pool = tp_executor_new_single ();
  future = submit (pool, pause_the_shared_executor, NULL);
  assert_succeeds (future);
  assert_notes ("");
  iterate_all ();
  assert_notes ("paused");
}

TEST (the_shared_executor_cannot_be_shut_down)
{
  TpExecutor *shared = tp_executor_get_default ();
  g_autoptr (GPtrArray) unstarted = tp_executor_shutdown_now (shared);
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (TpFuture) future = NULL;

  g_assert_cmpuint (unstarted->len, ==, 0);
  tp_executor_shutdown (shared);
  g_object_run_dispose (G_OBJECT (shared));
  g_assert_false (tp_executor_close (shared, -1, NULL, NULL, NULL));
  tp_executor_close_async (shared, -1, NULL, store_result, &result);
  iterate_until_set (&result);
  g_assert_false (tp_executor_close_finish (shared, result, NULL, NULL));

  g_assert_false (tp_executor_is_shutdown (shared));
  future = submit (shared, echo_work, GINT_TO_POINTER (3));
  assert_returns (future, 3);
}

TEST (awaiting_the_termination_of_the_shared_executor_fails_as_closing_it_does)
{
  g_autoptr (GError) close_error = NULL;
  g_autoptr (GError) error = NULL;

  g_assert_false (tp_executor_close (tp_executor_get_default (), -1, NULL, NULL, &close_error));
  g_assert_false (tp_executor_await_termination (tp_executor_get_default (), -1, NULL, &error));
  g_assert_error (error, close_error->domain, close_error->code);
}
