/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Cancelling 100,000 tasks. Anything quadratic would not end within the suite's time limit. */

#include "harness.h"

static const char *const orders[] = { "oldest-first", "newest-first", "shuffled", NULL };

TEST_EACH (queued_tasks_leave_at_once_in_any_order, variant, orders)
{
  g_autofree TpFuture **futures = g_new (TpFuture *, MANY);
  g_autoptr (GRand) rand = g_rand_new_with_seed (2);
  Counter n_released = { 0 };

  gate_occupy (&f->gate, f->executor, 1);
  for (int i = 0; i < MANY; i++)
    futures[variant == 1 ? MANY - 1 - i : i] = keep_future (
        f, tp_executor_submit (f->executor, counting_work, &n_released, count_call, NULL));

  for (int i = 0; i < MANY; i++)
    {
      int pick = variant == 2 ? g_rand_int_range (rand, i, MANY) : i;

      g_assert_true (tp_future_cancel (futures[pick], FALSE));
      futures[pick] = futures[i];
    }

  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 0);
  g_assert_cmpint (counter_get (&n_released), ==, MANY);
  gate_open (&f->gate);
  terminate (f);
  g_assert_cmpint (counter_get (&n_released), ==, MANY);
}

enum
{
  BY_GROUP,
  BY_SERIAL_GROUP,
  BY_CANCELLABLE,
  BY_SHUTDOWN_NOW
};

static const char *const means[] = { "group", "serial-group", "shared-cancellable", "shutdown-now",
                                     NULL };

TEST_EACH (one_call_cancels_tasks_of_mixed_priority, variant, means)
{
  g_autofree TpFuture **futures = g_new (TpFuture *, MANY);

  tp_task_group_set_max_concurrency (f->group, variant == BY_GROUP ? 0 : 1);
  gate_occupy (&f->gate, f->executor, 1);
  for (int i = 0; i < MANY; i++)
    {
      g_autoptr (TpTask) task = tp_task_new (counting_work, &f->counter, NULL);

      tp_task_set_priority (task, TP_PRIORITY_LOWEST + i % 5);
      if (variant == BY_CANCELLABLE)
        tp_task_set_cancellable (task, f->cancellable);
      futures[i] = start_in_group (f, task);
    }

  if (variant == BY_CANCELLABLE)
    g_cancellable_cancel (f->cancellable);
  else if (variant == BY_SHUTDOWN_NOW)
    g_ptr_array_unref (tp_executor_shutdown_now (f->executor));
  else
    tp_task_group_cancel (f->group);

  for (int i = 0; i < MANY; i++)
    g_assert_true (tp_future_is_cancelled (futures[i]));
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 0);
  g_assert_cmpuint (tp_task_group_get_n_pending (f->group), ==, 0);
  gate_open (&f->gate);
  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), ==, 0);
}
