/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The growth policy when-blocked. */

#include "harness.h"

#include "tpool/platform/tp-config.h"

static void
grow_when_blocked (Fixture *f, guint maximum)
{
  g_object_set (f->executor, "maximum-pool-size", maximum, "growth-policy",
                TP_GROWTH_POLICY_WHEN_BLOCKED, NULL);
}

/* Long enough for the pool to have looked at its workers several times. */
#define OBSERVATION (300 * MILLISECOND)

TEST (it_grows_for_work_behind_blocked_workers_up_to_the_maximum)
{
  grow_when_blocked (f, 4);
  for (int i = 0; i < 6; i++)
    start (f, new_gated (f, NULL));

  counter_wait (&f->gate.n_entered, 4);
  wait_until_still ("pool", OBSERVATION);
  assert_load (f->executor, 4, 2);
}

TEST (it_applies_to_a_backlog_that_is_there_already)
{
  for (int i = 0; i < 3; i++)
    start (f, new_gated (f, NULL));

  grow_when_blocked (f, 3);
  counter_wait (&f->gate.n_entered, 3);
}

TEST (it_grows_again_after_the_extra_workers_have_retired)
{
  grow_when_blocked (f, 8);
  tp_executor_set_keep_alive_time (f->executor, MILLISECOND);

  for (int round = 0; round < 2; round++)
    {
      Gate gate = { 0 };

      gate_occupy (&gate, f->executor, 3);
      gate_open (&gate);
      counter_wait (&gate.n_left, 3);
      poll_until (tp_executor_get_pool_size (f->executor) == 1);
    }
}

static const char *const reasons[] = { "nothing-is-queued", "paused", "held-back", NULL };

TEST_EACH (it_does_not_grow_or_wake_if_nothing_could_start, reason, reasons)
{
  grow_when_blocked (f, 8);
  tp_task_group_set_max_concurrency (f->group, 1);
  start_and_enter (f, new_gated (f, "group", f->group, NULL));

  tp_executor_set_paused (f->executor, reason == 1);
  if (reason > 0)
    start (f, new_echo (f, 1, "group", reason == 2 ? f->group : NULL, NULL));

  wait_until_still ("pool", OBSERVATION);
  g_assert_cmpuint (tp_executor_get_largest_pool_size (f->executor), ==, 1);
}

/* Elsewhere, tpool cannot tell that a busy worker is not blocked. */
#ifdef HAVE_LINUX_THREADS

static void
compute (gpointer data)
{
  gint64 end = g_get_monotonic_time () + OBSERVATION;

  while (g_get_monotonic_time () < end)
    continue;
}

/* A worker that is kept from the processor by other programs is not blocked either. */
TEST (it_does_not_grow_behind_a_worker_that_computes)
{
  grow_when_blocked (f, 8);
  execute (f->executor, compute, NULL);
  settle (f);

  g_assert_cmpuint (tp_executor_get_largest_pool_size (f->executor), ==, 1);
}

#endif

TEST (the_shared_executor_is_not_starved_by_blocked_tasks)
{
  TpExecutor *shared = tp_executor_get_default ();
  int n_blocked = (int) tp_executor_get_core_pool_size (shared) + 3;

  g_assert_cmpint (tp_executor_get_growth_policy (shared), ==, TP_GROWTH_POLICY_WHEN_BLOCKED);
  for (int i = 0; i < n_blocked; i++)
    execute (shared, gate_pass, &f->gate);
  execute (shared, (TpExecuteFunc) gate_open, &f->gate);

  counter_wait (&f->gate.n_left, n_blocked);
}
