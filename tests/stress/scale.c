/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Sizes far beyond the usual: memory stays in proportion, and comes back. */

#include "test-support.h"

#include <unistd.h>

#define MEGABYTE (G_GINT64_CONSTANT (1024) * 1024)

/* What stays resident whatever the size: code that was paged in, stacks and allocator caches. */
#define SLACK (16 * MEGABYTE)

static gint64
get_resident_bytes (void)
{
  g_autofree char *text = NULL;

  g_assert_true (g_file_get_contents ("/proc/self/statm", &text, NULL, NULL));

  return g_ascii_strtoll (strchr (text, ' '), NULL, 10) * sysconf (_SC_PAGESIZE);
}

static void
count_in_order (gpointer number)
{
  static int expected;

  g_assert_cmpint (GPOINTER_TO_INT (number), ==, expected++);
}

static void
test_ten_million_queued (void)
{
  const int n_tasks = 10 * 1000 * 1000;
  TpExecutor *executor = tp_executor_new_single ();
  gint64 before = get_resident_bytes ();
  Gate gate = { 0 };

  gate_occupy (&gate, executor, 1);
  for (int i = 0; i < n_tasks; i++)
    tp_executor_execute (executor, count_in_order, GINT_TO_POINTER (i), NULL, NULL);

  g_assert_cmpuint (tp_executor_get_queue_length (executor), ==, n_tasks);
  g_assert_cmpint (get_resident_bytes () - before, <=, (gint64) n_tasks * 32);

  gate_open (&gate);
  poll_until (tp_executor_get_completed_task_count (executor) == (guint64) n_tasks + 1);
  poll_until (get_resident_bytes () - before < SLACK);

  finish_executor (executor);
}

static void
test_futures_come_back (void)
{
  const int n_tasks = 2 * 1000 * 1000;
  TpExecutor *executor = tp_executor_new_single ();
  gint64 before = get_resident_bytes ();
  g_autoptr (TpFuture) kept = NULL;
  Gate gate = { 0 };

  gate_occupy (&gate, executor, 1);
  for (int i = 0; i < n_tasks; i++)
    {
      g_clear_pointer (&kept, tp_future_unref);
      kept = tp_executor_submit (executor, echo_work, GINT_TO_POINTER (i), NULL, NULL);
    }
  g_assert_cmpint (get_resident_bytes () - before, <=, (gint64) n_tasks * 128);

  /* The last future outlives the burst, and must not hold on to the rest. */
  gate_open (&gate);
  assert_returns (kept, n_tasks - 1);
  poll_until (get_resident_bytes () - before < SLACK);

  finish_executor (executor);
}

static void
test_submit_and_cancel_for_ever (void)
{
  TpExecutor *executor = tp_executor_new_single ();
  g_autoptr (TpFuture) first = NULL;
  gint64 before = get_resident_bytes ();
  Gate gate = { 0 };

  /* With a task that stays at the head, the queue has to shed what is behind it. */
  gate_occupy (&gate, executor, 1);
  first = tp_executor_submit (executor, echo_work, GINT_TO_POINTER (1), NULL, NULL);

  for (int i = 0; i < 5 * 1000 * 1000; i++)
    {
      g_autoptr (TpFuture) future = tp_executor_submit (executor, echo_work, NULL, NULL, NULL);

      g_assert_true (tp_future_cancel (future, FALSE));
    }

  g_assert_cmpuint (tp_executor_get_queue_length (executor), ==, 1);
  g_assert_cmpint (get_resident_bytes () - before, <, SLACK);

  gate_open (&gate);
  assert_returns (first, 1);
  finish_executor (executor);
}

static void
pass_gate_quietly (gpointer data)
{
  g_rw_lock_reader_lock (data);
  g_rw_lock_reader_unlock (data);
}

static void
test_two_thousand_workers (void)
{
  const guint n_workers = 2000;
  TpExecutor *executor =
      g_object_new (TP_TYPE_EXECUTOR, "name", "crowd", "core-pool-size", n_workers, NULL);
  Counter n_released = { 0 };
  static GRWLock gate;

  g_rw_lock_writer_lock (&gate);
  for (guint i = 0; i < n_workers; i++)
    g_assert_true (tp_executor_execute (executor, pass_gate_quietly, &gate, NULL, NULL));
  g_assert_cmpuint (tp_executor_get_active_count (executor), ==, n_workers);
  g_rw_lock_writer_unlock (&gate);

  for (int i = 0; i < 100000; i++)
    g_assert_true (tp_executor_execute (executor, count_call, &n_released, NULL, NULL));
  counter_wait (&n_released, 100000);

  /* Every sleeper has to be reached, first by a resize and then by the shutdown. */
  tp_executor_set_maximum_pool_size (executor, n_workers / 2);
  poll_until (tp_executor_get_pool_size (executor) == n_workers / 2);
  finish_executor (executor);
  poll_until (count_threads ("crowd-") == 0);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  g_test_add_func ("/scale/ten-million-queued", test_ten_million_queued);
  g_test_add_func ("/scale/futures-come-back", test_futures_come_back);
  g_test_add_func ("/scale/submit-and-cancel-for-ever", test_submit_and_cancel_for_ever);
  g_test_add_func ("/scale/two-thousand-workers", test_two_thousand_workers);

  return g_test_run ();
}
