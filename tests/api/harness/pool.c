/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "harness.h"

const char *const policies[] = {
  "abort", "discard", "discard-oldest", "caller-runs", "block", NULL,
};

void
count_finalization (gpointer object, Counter *counter)
{
  g_object_set_data_full (object, "n-finalized", counter, count_call);
}

void
pool_finish (Pool *pool)
{
  Counter n_finalized = { 0 };

  count_finalization (pool, &n_finalized);
  finish_executor (pool);
  iterate_all ();
  counter_wait (&n_finalized, 1);
}

Pool *
pool_new_blocked (Gate *gate, int capacity, TpRejectionPolicy policy)
{
  Pool *pool = tp_executor_new (1, 1, 0, capacity);

  tp_executor_set_rejection_policy (pool, policy);
  gate_occupy (gate, pool, 1);

  return pool;
}

Pool *
pool_new_named (const char *name, guint n_workers)
{
  return g_object_new (TP_TYPE_EXECUTOR, "name", name, "core-pool-size", n_workers,
                       "maximum-pool-size", n_workers, NULL);
}

Pool *
pool_new_paused (void)
{
  Pool *pool = tp_executor_new_single ();

  tp_executor_set_paused (pool, TRUE);

  return pool;
}

void
assert_terminates (TpExecutor *executor)
{
  g_autoptr (GError) error = NULL;

  tp_executor_shutdown (executor);
  tp_executor_await_termination (executor, PATIENCE, NULL, &error);
  g_assert_no_error (error);
  g_assert_true (tp_executor_is_terminated (executor));
}

void
assert_load (TpExecutor *executor, guint pool_size, guint queue_length)
{
  g_assert_cmpuint (tp_executor_get_pool_size (executor), ==, pool_size);
  g_assert_cmpuint (tp_executor_get_queue_length (executor), ==, queue_length);
}

void
wait_until_idle (TpExecutor *executor)
{
  poll_until (tp_executor_get_queue_length (executor) == 0 &&
              tp_executor_get_active_count (executor) == 0 &&
              threads_are_asleep (tp_executor_get_name (executor)));
}

TpFuture *
submit (TpExecutor *executor, TpFutureFunc work, gpointer data)
{
  g_autoptr (GError) error = NULL;
  TpFuture *future = tp_executor_submit (executor, work, data, NULL, &error);

  g_assert_no_error (error);
  g_assert_nonnull (future);

  return future;
}

TpFuture *
submit_task (TpExecutor *executor, TpTask *task)
{
  g_autoptr (GError) error = NULL;
  TpFuture *future = tp_executor_submit_task (executor, task, &error);

  g_assert_no_error (error);
  g_assert_nonnull (future);

  return future;
}

void
execute (TpExecutor *executor, TpExecuteFunc func, gpointer data)
{
  g_autoptr (GError) error = NULL;
  gboolean accepted = tp_executor_execute (executor, func, data, NULL, &error);

  g_assert_no_error (error);
  g_assert_true (accepted);
}

void
void_work (TpFuture *future, gpointer data)
{
  tp_future_return_void (future);
}

void
assert_cancelled (TpFuture *future)
{
  assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_true (tp_future_is_cancelled (future));
  g_assert_null (tp_future_get_value (future));
}

static gint64
get_int_or_zero (TpFuture *future)
{
  const GValue *value = tp_future_get_value (future);

  g_assert_cmpint (tp_future_get_state (future), ==, TP_TASK_STATE_SUCCEEDED);

  return value != NULL ? g_value_get_int64 (value) : 0;
}

gint64
wait_for (TpFuture *future)
{
  g_autoptr (GError) error = NULL;

  tp_future_wait (future, -1, NULL, &error);
  g_assert_no_error (error);

  return get_int_or_zero (future);
}

void
waiting_work (TpFuture *future, gpointer awaited)
{
  GError *error = NULL;

  if (tp_future_wait (awaited, -1, NULL, &error))
    tp_future_return_void (future);
  else
    tp_future_take_error (future, error);
}

void
add_one (TpFuture *future, TpFuture *previous, gpointer data)
{
  tp_future_return_int (future, get_int_or_zero (previous) + 1);
}

/* The subclass */

G_DECLARE_FINAL_TYPE (TestHooked, test_hooked, TEST, HOOKED, TpExecutor)

struct _TestHooked
{
  TpExecutor parent_instance;
  Hooks hooks;
  atomic_bool is_disposed;
};

G_DEFINE_FINAL_TYPE (TestHooked, test_hooked, TP_TYPE_EXECUTOR)

#define GET_HOOK(self, name)                                                                       \
  (TEST_HOOKED (self)->hooks.name != NULL ? TEST_HOOKED (self)->hooks.name                         \
                                          : TP_EXECUTOR_CLASS (test_hooked_parent_class)->name)

static void
test_hooked_before_execute (TpExecutor *self, TpTask *task)
{
  g_assert_false (TEST_HOOKED (self)->is_disposed);
  GET_HOOK (self, before_execute) (self, task);
}

static void
test_hooked_after_execute (TpExecutor *self, TpTask *task, const GError *error)
{
  g_assert_false (TEST_HOOKED (self)->is_disposed);
  GET_HOOK (self, after_execute) (self, task, error);
}

static TpRejectionPolicy
test_hooked_reject (TpExecutor *self, TpTask *task, TpRejectReason reason)
{
  g_assert_false (TEST_HOOKED (self)->is_disposed);

  return GET_HOOK (self, reject) (self, task, reason);
}

static void
test_hooked_tidy (TpExecutor *self)
{
  GET_HOOK (self, tidy) (self);
}

static void
test_hooked_dispose (GObject *object)
{
  TEST_HOOKED (object)->is_disposed = TRUE;
  G_OBJECT_CLASS (test_hooked_parent_class)->dispose (object);
}

static void
test_hooked_class_init (TestHookedClass *klass)
{
  TpExecutorClass *executor_class = TP_EXECUTOR_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = test_hooked_dispose;
  executor_class->before_execute = test_hooked_before_execute;
  executor_class->after_execute = test_hooked_after_execute;
  executor_class->reject = test_hooked_reject;
  executor_class->tidy = test_hooked_tidy;
}

static void
test_hooked_init (TestHooked *self)
{
}

Pool *
pool_new_hooked (const Hooks *hooks, int capacity)
{
  TestHooked *self = g_object_new (test_hooked_get_type (), "maximum-pool-size", 1,
                                   "queue-capacity", capacity, NULL);

  self->hooks = *hooks;

  return TP_EXECUTOR (self);
}
