/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The rejection policies, the reject vfunc and the task-rejected signal. */

#include "harness.h"

typedef struct
{
  int count;
  TpTask *task;
  TpRejectReason reason;
} Rejections;

static void
rejected_cb (TpExecutor *executor, TpTask *task, TpRejectReason reason, Rejections *seen)
{
  g_assert_true (g_thread_self () == main_thread);
  seen->count++;
  seen->reason = reason;
  g_set_object (&seen->task, task);
}

static void
watch_rejections (TpExecutor *executor, Rejections *seen)
{
  g_signal_connect (executor, "task-rejected", G_CALLBACK (rejected_cb), seen);
}

/* The signal's task keeps the job's data until it is dropped here. */
static void
assert_rejected_once (TpExecutor *executor, Rejections *seen, Job *job, TpRejectReason reason)
{
  g_assert_cmpint (seen->count, ==, 1);
  g_assert_cmpint (seen->reason, ==, reason);
  g_assert_cmpuint (tp_executor_get_rejected_count (executor), ==, 1);
  g_assert_true (tp_task_get_data (seen->task) == job);
  g_assert_cmpint (counter_get (&job->n_released), ==, 0);
  g_clear_object (&seen->task);
}

/* What becomes of @job when it meets a full queue of one, that holds @queued. */
static void
assert_policy_applied (TpRejectionPolicy policy, Gate *gate, Job *queued, Job *job)
{
  if (policy == TP_REJECTION_POLICY_ABORT)
    assert_job_refused (job, TP_EXECUTOR_ERROR_SATURATED);
  else if (policy == TP_REJECTION_POLICY_CALLER_RUNS)
    g_assert_true (job->ran_on == main_thread && counter_get (&job->n_done) == 0);
  else
    assert_job_discarded (policy == TP_REJECTION_POLICY_DISCARD ? job : queued);

  gate_open (gate);
  if (policy != TP_REJECTION_POLICY_DISCARD_OLDEST)
    assert_job_ran (queued);
  if (policy >= TP_REJECTION_POLICY_DISCARD_OLDEST)
    assert_job_ran (job);
}

static void
check_saturation (TpRejectionPolicy policy, int way)
{
  for (int is_watched = 0; is_watched < 2; is_watched++)
    {
      Gate gate = { 0 };
      Rejections seen = { 0 };
      g_auto (Job) queued = { 0 };
      g_auto (Job) job = { 0 };
      g_autoptr (Pool) pool = pool_new_blocked (&gate, 1, policy);

      if (is_watched)
        watch_rejections (pool, &seen);
      job_submit (&queued, pool, way);
      job_submit (&job, pool, way);

      if (is_watched)
        assert_rejected_once (pool, &seen,
                              policy == TP_REJECTION_POLICY_DISCARD_OLDEST ? &queued : &job,
                              TP_REJECT_REASON_SATURATED);
      assert_load (pool, 1, 1);
      assert_policy_applied (policy, &gate, &queued, &job);
    }
}

TEST_EACH (abort_returns_the_error, way, ways)
{
  check_saturation (TP_REJECTION_POLICY_ABORT, way);
}

TEST_EACH (discard_reports_success_and_ends_the_new_task, way, ways)
{
  check_saturation (TP_REJECTION_POLICY_DISCARD, way);
}

TEST_EACH (discard_oldest_ends_the_queued_task_and_takes_the_new_one, way, ways)
{
  check_saturation (TP_REJECTION_POLICY_DISCARD_OLDEST, way);
}

TEST_EACH (caller_runs_runs_the_task_inside_the_call, way, ways)
{
  check_saturation (TP_REJECTION_POLICY_CALLER_RUNS, way);
}

TEST_EACH (discard_oldest_drops_the_new_task_if_nothing_is_queued, way, ways)
{
  Gate gate = { 0 };
  Rejections seen = { 0 };
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 0, TP_REJECTION_POLICY_DISCARD_OLDEST);

  watch_rejections (pool, &seen);
  job_submit (&job, pool, way);
  assert_rejected_once (pool, &seen, &job, TP_REJECT_REASON_SATURATED);
  assert_job_discarded (&job);
  gate_open (&gate);
}

TEST (discard_oldest_evicts_one_task_even_from_an_overfull_queue)
{
  static const char *const words[] = { "a", "b", "c", "d", "e" };
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 3, TP_REJECTION_POLICY_DISCARD_OLDEST);

  for (int i = 0; i < 4; i++)
    execute (pool, note_call, (gpointer) words[i]);
  tp_executor_set_queue_capacity (pool, 1);
  execute (pool, note_call, (gpointer) words[4]);

  gate_open (&gate);
  assert_terminates (pool);
  assert_notes ("c d e");
}

TEST_EACH (after_a_shutdown_abort_and_block_fail_and_the_others_discard, policy, policies)
{
  for (int way = 0; way < N_WAYS; way++)
    {
      Gate gate = { 0 };
      Rejections seen = { 0 };
      g_auto (Job) queued = { 0 };
      g_auto (Job) job = { 0 };
      g_autoptr (Pool) pool = pool_new_blocked (&gate, 1, policy);

      watch_rejections (pool, &seen);
      job_submit (&queued, pool, way);
      tp_executor_shutdown (pool);
      job_submit (&job, pool, way);
      assert_rejected_once (pool, &seen, &job, TP_REJECT_REASON_SHUT_DOWN);

      if (policy == TP_REJECTION_POLICY_ABORT || policy == TP_REJECTION_POLICY_BLOCK)
        assert_job_refused (&job, TP_EXECUTOR_ERROR_SHUT_DOWN);
      else
        assert_job_discarded (&job);

      gate_open (&gate);
      assert_job_ran (&queued);
    }
}

TEST (the_error_gives_name_state_size_and_backlog)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_named ("100%s thumbs", 3);
  g_autoptr (GError) error = NULL;

  tp_executor_set_queue_capacity (pool, 17);
  while (tp_executor_execute (pool, gate_pass, &gate, NULL, &error))
    continue;

  g_assert_true (g_pattern_match_simple ("*100%s thumbs*running*3*17*", error->message));
  gate_open (&gate);
}

TEST (a_new_policy_applies_to_the_next_submission)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 0, TP_REJECTION_POLICY_DISCARD);

  execute (pool, note_call, (gpointer) "dropped");
  tp_executor_set_rejection_policy (pool, TP_REJECTION_POLICY_CALLER_RUNS);
  execute (pool, note_call, (gpointer) "ran");
  assert_notes ("ran");
  gate_open (&gate);
}

/* A custom policy */

static TpRejectionPolicy custom_answer;

static TpRejectionPolicy
answer (TpExecutor *executor, TpTask *task, TpRejectReason reason)
{
  g_assert_true (g_thread_self () == main_thread);
  g_assert_nonnull (tp_task_get_data (task));
  note (reason == TP_REJECT_REASON_SATURATED ? "saturated" : "shut-down");

  return custom_answer;
}

TEST_EACH (the_reject_vfunc_chooses_the_policy, way, ways)
{
  for (custom_answer = 0; custom_answer < TP_REJECTION_POLICY_BLOCK; custom_answer++)
    {
      Gate gate = { 0 };
      g_auto (Job) queued = { 0 };
      g_auto (Job) job = { 0 };
      g_autoptr (Pool) pool = pool_new_hooked (&(Hooks){ .reject = answer }, 1);

      gate_occupy (&gate, pool, 1);
      job_submit (&queued, pool, way);
      job_submit (&job, pool, way);
      assert_notes ("saturated");
      assert_policy_applied (custom_answer, &gate, &queued, &job);
    }
}

TEST (the_reject_vfunc_cannot_have_a_task_run_after_a_shutdown)
{
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = pool_new_hooked (&(Hooks){ .reject = answer }, 1);

  custom_answer = TP_REJECTION_POLICY_CALLER_RUNS;
  tp_executor_shutdown (pool);
  job_submit (&job, pool, WAY_SUBMIT);
  assert_notes ("shut-down");
  assert_job_discarded (&job);
}

static TpRejectionPolicy
make_room (TpExecutor *executor, TpTask *task, TpRejectReason reason)
{
  tp_executor_set_queue_capacity (executor, 1);

  return TP_REJECTION_POLICY_BLOCK;
}

TEST_EACH (the_reject_vfunc_can_make_room_and_have_the_task_offered_again, way, ways)
{
  Gate gate = { 0 };
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = pool_new_hooked (&(Hooks){ .reject = make_room }, 0);

  gate_occupy (&gate, pool, 1);
  job_submit (&job, pool, way);
  assert_load (pool, 1, 1);
  gate_open (&gate);
  assert_job_ran (&job);
  g_assert_cmpuint (tp_executor_get_rejected_count (pool), ==, 0);
}

/* The signal */

static void
pass_on_cb (TpExecutor *executor, TpTask *task, TpRejectReason reason, TpExecutor *fallback)
{
  tp_future_unref (submit_task (fallback, task));
}

TEST_EACH (a_handler_can_pass_the_task_to_another_executor, way, ways)
{
  for (int policy = 0; policy <= TP_REJECTION_POLICY_DISCARD_OLDEST; policy++)
    {
      Gate gate = { 0 };
      g_auto (Job) first = { 0 };
      g_auto (Job) second = { 0 };
      g_autoptr (Pool) fallback = tp_executor_new_single ();
      g_autoptr (Pool) pool = pool_new_blocked (&gate, 1, policy);

      g_signal_connect (pool, "task-rejected", G_CALLBACK (pass_on_cb), fallback);
      job_submit (&first, pool, way);
      job_submit (&second, pool, way);

      gate_open (&gate);
      counter_wait (&first.n_runs, 1);
      counter_wait (&second.n_runs, 1);
    }
}

static void
retry_cb (TpExecutor *executor, TpTask *task, TpRejectReason reason, int *n_retries)
{
  note ("(");
  if ((*n_retries)-- > 0)
    g_assert_null (tp_executor_submit_task (executor, task, NULL));
  note (")");
}

TEST (a_rejection_inside_the_handler_is_signalled_later)
{
  Gate gate = { 0 };
  int n_retries = 2;
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 0, TP_REJECTION_POLICY_ABORT);

  g_signal_connect (pool, "task-rejected", G_CALLBACK (retry_cb), &n_retries);
  job_submit (&job, pool, WAY_EXECUTE);
  assert_notes ("( )");
  iterate_all ();
  assert_notes ("( ) ( )");
  g_assert_cmpuint (tp_executor_get_rejected_count (pool), ==, 3);
  gate_open (&gate);
}

static gpointer
submit_job (gpointer data)
{
  Job *job = data;

  job_submit (job, job->action_data, job->way);

  return NULL;
}

TEST_EACH (a_rejection_on_another_thread_is_signalled_on_the_owner_context, way, ways)
{
  Gate gate = { 0 };
  Rejections seen = { 0 };
  g_auto (Job) job = { .way = way };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 0, TP_REJECTION_POLICY_ABORT);

  watch_rejections (pool, &seen);
  job.action_data = pool;
  run_in_thread (submit_job, &job);
  g_assert_cmpint (seen.count, ==, 0);

  iterate_all ();
  assert_rejected_once (pool, &seen, &job, TP_REJECT_REASON_SATURATED);
  gate_open (&gate);
}

/* Blocking */

static const char *const reliefs[] = { "task-starts", "cancel", "capacity", "maximum", NULL };

TEST_EACH (block_waits_for_room_and_is_no_rejection, relief, reliefs)
{
  for (int way = 0; way < N_WAYS; way++)
    {
      Gate gate = { 0 };
      g_auto (Job) job = { .way = way };
      g_autoptr (Pool) pool = pool_new_blocked (&gate, 1, TP_REJECTION_POLICY_BLOCK);
      g_autoptr (TpFuture) queued = submit (pool, void_work, NULL);
      GThread *producer;

      note_signal (pool, "task-rejected", "rejected");
      job.action_data = pool;
      producer = start_blocking_thread (submit_job, &job);
      assert_load (pool, 1, 1);

      if (relief == 0)
        gate_open (&gate);
      else if (relief == 1)
        tp_future_cancel (queued, FALSE);
      else
        g_object_set (pool, relief == 2 ? "queue-capacity" : "maximum-pool-size", 2, NULL);
      g_thread_join (producer);

      gate_open (&gate);
      assert_job_ran (&job);
      assert_terminates (pool);
      assert_notes ("");
      g_assert_cmpuint (tp_executor_get_rejected_count (pool), ==, 0);
    }
}

static gpointer
execute_nothing (gpointer pool)
{
  execute (pool, g_free, NULL);

  return NULL;
}

/* Whichever place in its batch the task that leaves the queue has. */
TEST (one_free_slot_of_many_releases_a_blocked_producer)
{
  Gate gates[4] = { 0 };
  Counter n_runs = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gates[0], 64, TP_REJECTION_POLICY_BLOCK);

  for (int i = 1; i < 4; i++)
    execute (pool, gate_pass, &gates[i]);
  for (int i = 3; i < 64; i++)
    execute (pool, count_call, &n_runs);

  for (int i = 0; i < 3; i++)
    {
      GThread *producer = start_blocking_thread (execute_nothing, pool);

      gate_open (&gates[i]);
      g_thread_join (producer);
      assert_load (pool, 1, 64);
    }

  gate_open (&gates[3]);
  assert_terminates (pool);
  g_assert_cmpint (counter_get (&n_runs), ==, 61);
}

TEST_EACH (a_shutdown_fails_a_blocked_producer, way, ways)
{
  Gate gate = { 0 };
  Rejections seen = { 0 };
  g_auto (Job) job = { .way = way };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 0, TP_REJECTION_POLICY_BLOCK);
  GThread *producer;

  watch_rejections (pool, &seen);
  job.action_data = pool;
  producer = start_blocking_thread (submit_job, &job);
  tp_executor_shutdown (pool);
  g_thread_join (producer);

  iterate_all ();
  assert_job_refused (&job, TP_EXECUTOR_ERROR_SHUT_DOWN);
  assert_rejected_once (pool, &seen, &job, TP_REJECT_REASON_SHUT_DOWN);
  gate_open (&gate);
}

static gpointer
submit_own_task (gpointer task)
{
  return submit_task (tp_task_get_data (task), task);
}

TEST (cancelling_its_task_releases_a_blocked_producer)
{
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_blocked (&gate, 0, TP_REJECTION_POLICY_BLOCK);
  g_autoptr (TpTask) task = tp_task_new (void_work, pool, NULL);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (TpFuture) future = NULL;
  GThread *producer;

  tp_task_set_cancellable (task, cancellable);
  producer = start_blocking_thread (submit_own_task, task);
  g_cancellable_cancel (cancellable);
  future = g_thread_join (producer);
  assert_cancelled (future);
  gate_open (&gate);
}

static Counter n_produced;

static gpointer
produce (gpointer executor)
{
  for (int i = 0; i < 500; i++)
    execute (executor, count_call, &n_produced);

  return NULL;
}

TEST (blocked_producers_lose_nothing)
{
  for (int capacity = 0; capacity < 3; capacity++)
    {
      g_autoptr (Pool) pool = tp_executor_new (0, 2, 0, capacity);
      GThread *producers[3];

      tp_executor_set_rejection_policy (pool, TP_REJECTION_POLICY_BLOCK);
      for (guint i = 0; i < G_N_ELEMENTS (producers); i++)
        producers[i] = g_thread_new ("producer", produce, pool);
      for (guint i = 0; i < G_N_ELEMENTS (producers); i++)
        g_thread_join (producers[i]);
    }

  g_assert_cmpint (counter_get (&n_produced), ==, 4500);
}
