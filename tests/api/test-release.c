/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Where a task's data and result are released. */

#include "harness.h"

TEST_EACH (data_goes_home_if_the_submitter_holds_its_context, way, ways)
{
  Gate gate = { 0 };
  g_auto (Job) job = { gate_pass, &gate };
  g_autoptr (Pool) pool = tp_executor_new_single ();

  hold_context (f);
  job_submit (&job, pool, way);
  gate_open (&gate);
  wait_until_idle (pool);
  g_assert_cmpint (counter_get (&job.n_released), ==, way == WAY_EXECUTE);

  iterate_all ();
  g_assert_true (job.released_on == (way == WAY_EXECUTE ? job.ran_on : main_thread));
}

TEST_EACH (otherwise_data_is_released_on_the_worker_or_after_its_callback, way, ways)
{
  Gate gate = { 0 };
  g_auto (Job) job = { gate_pass, &gate };
  g_autoptr (Pool) pool = tp_executor_new_single ();

  job_submit (&job, pool, way);
  gate_open (&gate);
  assert_terminates (pool);
  g_assert_true (job.released_on == (job_has_callback (&job) ? main_thread : job.ran_on));
}

static gpointer
cancel_future (gpointer future)
{
  return GINT_TO_POINTER (tp_future_cancel (future, TRUE));
}

static gpointer
stop_executor (gpointer executor)
{
  g_ptr_array_unref (tp_executor_shutdown_now (executor));

  return NULL;
}

static gpointer
evict_oldest (gpointer executor)
{
  g_object_set (executor, "queue-capacity", 1, "rejection-policy",
                TP_REJECTION_POLICY_DISCARD_OLDEST, NULL);
  tp_future_unref (submit (executor, void_work, NULL));

  return NULL;
}

static const char *const endings[] = { "cancel", "shutdown-now", "eviction", NULL };

TEST_EACH (data_goes_home_when_another_thread_ends_the_task, ending, endings)
{
  static const GThreadFunc enders[] = { cancel_future, stop_executor, evict_oldest };

  hold_context (f);
  for (int way = WAY_SUBMIT; way < N_WAYS; way++)
    {
      g_auto (Job) job = { 0 };
      g_autoptr (Pool) pool = pool_new_paused ();

      job_submit (&job, pool, way);
      run_in_thread (enders[ending], ending == 0 ? (gpointer) job.future : (gpointer) pool);
      g_assert_true (tp_future_is_cancelled (job.future));
      iterate_all ();
      g_assert_true (job.released_on == main_thread);
    }
}

static void
note_where (gpointer data)
{
  note (g_thread_self () == main_thread ? "home" : "away");
}

static void
return_sensitive_pointer (TpFuture *future, gpointer gate)
{
  gate_pass (gate);
  tp_future_return_pointer (future, gate, note_where);
}

static const char *const fates[] = { "forgotten", "cancelled", NULL };

TEST_EACH (a_result_that_nobody_takes_goes_home, is_cancelled, fates)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();
  TpFuture *future;

  hold_context (f);
  future = submit (pool, return_sensitive_pointer, &gate);
  counter_wait (&gate.n_entered, 1);
  if (is_cancelled)
    tp_future_cancel (future, FALSE);
  tp_future_unref (future);

  gate_open (&gate);
  assert_terminates (pool);
  assert_notes ("home");
}
