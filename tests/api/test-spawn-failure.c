/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Threads that cannot be created, or cannot be set up. */

#include "harness.h"

#include <sys/resource.h>
#include <unistd.h>

#define NOBODY 65534

/* Attempt number N fails if bit N of @failing is set. */
typedef struct
{
  atomic_uint failing;
  atomic_uint n_attempts;
  Gate *gate; /* holds up the attempts that fail */
} Faults;

#define ALWAYS G_MAXUINT

static gboolean
should_fail (Faults *faults, GError **error)
{
  guint attempt = atomic_fetch_add (&faults->n_attempts, 1);

  if (!(atomic_load (&faults->failing) >> MIN (attempt, 31) & 1))
    return FALSE;

  if (faults->gate != NULL)
    gate_pass (faults->gate);
  g_set_error_literal (error, G_THREAD_ERROR, G_THREAD_ERROR_AGAIN, "Not today");

  return TRUE;
}

static gboolean
faulty_factory (const char *name, GThreadFunc func, gpointer data, gpointer faults, GError **error)
{
  if (should_fail (faults, error))
    return FALSE;

  g_thread_unref (g_thread_new (name, func, data));

  return TRUE;
}

static void
faulty_wrapper (TpWorker *worker, gpointer faults)
{
  g_autoptr (GError) error = NULL;

  if (should_fail (faults, &error))
    tp_worker_fail (worker, error);
  else
    tp_worker_run (worker);
}

static Pool *
pool_new_faulty (guint core, guint maximum, int capacity, Faults *faults)
{
  Pool *pool = tp_executor_new (core, maximum, G_TIME_SPAN_MINUTE, capacity);

  tp_executor_set_thread_factory (pool, faulty_factory, faults, NULL);

  return pool;
}

static void
assert_spawn_failed (Job *job)
{
  assert_job_ended_with (job, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SPAWN_FAILED);
  g_assert_cmpint (counter_get (&job->n_runs), ==, 0);
}

static void
note_reason (TpExecutor *executor, TpTask *task, TpRejectReason reason)
{
  note (reason == TP_REJECT_REASON_SPAWN_FAILED ? "spawn-failed" : "other");
}

TEST_EACH (with_no_thread_every_policy_fails_and_the_next_try_is_fresh, policy, policies)
{
  for (int way = 0; way < N_WAYS; way++)
    {
      Faults faults = { ALWAYS };
      g_auto (Job) refused = { 0 };
      g_auto (Job) later = { 0 };
      g_autoptr (Pool) pool = pool_new_faulty (way % 2, 2, -1, &faults);

      tp_executor_set_rejection_policy (pool, policy);
      g_signal_connect (pool, "task-rejected", G_CALLBACK (note_reason), NULL);
      job_submit (&refused, pool, way);
      assert_job_refused (&refused, TP_EXECUTOR_ERROR_SPAWN_FAILED);
      g_assert_nonnull (
          strstr ((refused.refusal ? refused.refusal : refused.outcome)->message, "Not today"));
      assert_notes ("spawn-failed");
      assert_load (pool, 0, 0);
      g_assert_cmpuint (tp_executor_get_largest_pool_size (pool), ==, 0);
      g_assert_cmpuint (tp_executor_get_task_count (pool), ==, 0);

      faults.failing = 0;
      job_submit (&later, pool, way);
      assert_job_ran (&later);
    }
}

TEST (without_a_further_thread_tasks_are_queued_and_then_rejected)
{
  Faults faults = { ALWAYS << 1 };
  Gate gate = { 0 };
  g_auto (Job) queued = { 0 };
  g_auto (Job) refused = { 0 };
  g_autoptr (Pool) pool = pool_new_faulty (2, 4, 1, &faults);

  gate_occupy (&gate, pool, 1);
  job_submit (&queued, pool, WAY_SUBMIT);
  job_submit (&refused, pool, WAY_SUBMIT);
  assert_job_refused (&refused, TP_EXECUTOR_ERROR_SATURATED);
  assert_load (pool, 1, 1);

  gate_open (&gate);
  assert_job_ran (&queued);
}

TEST (prestarting_reports_the_threads_that_it_got)
{
  Faults faults = { ALWAYS << 2 };
  g_autoptr (Pool) pool = pool_new_faulty (5, 5, -1, &faults);

  g_assert_cmpuint (tp_executor_prestart_all_core_threads (pool), ==, 2);
  g_assert_false (tp_executor_prestart_core_thread (pool));
  assert_load (pool, 2, 0);
}

static const char *const unpausings[] = { "resume", "shutdown", NULL };

TEST_EACH (a_paused_backlog_fails_if_no_thread_can_start_for_it, shuts_down, unpausings)
{
  for (int way = 0; way < N_WAYS; way++)
    {
      Faults faults = { ALWAYS };
      g_auto (Job) job = { 0 };
      g_autoptr (Pool) pool = pool_new_faulty (1, 1, -1, &faults);

      expect_logs ("*Not today*");
      tp_executor_set_paused (pool, TRUE);
      job_submit (&job, pool, way);
      if (shuts_down)
        tp_executor_shutdown (pool);
      else
        tp_executor_set_paused (pool, FALSE);

      assert_spawn_failed (&job);
      assert_load (pool, 0, 0);
      assert_logs (way == WAY_EXECUTE);
    }
}

TEST (the_backlog_fails_if_a_dead_worker_cannot_be_replaced)
{
  Faults faults = { ALWAYS << 1 };
  Gate gate = { 0 };
  g_auto (Job) fatal = { die, &gate };
  g_auto (Job) queued = { 0 };
  g_autoptr (Pool) pool = pool_new_faulty (1, 1, -1, &faults);

  job_submit (&fatal, pool, WAY_SUBMIT);
  job_submit (&queued, pool, WAY_SUBMIT);
  gate_open (&gate);
  assert_job_ended_with (&fatal, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED);
  assert_spawn_failed (&queued);
}

static gpointer
try_execute (gpointer executor)
{
  return GINT_TO_POINTER (tp_executor_execute (executor, note_call, (gpointer) "ran", NULL, NULL));
}

TEST (a_task_queued_behind_a_thread_that_never_comes_is_not_stranded)
{
  Gate gate = { 0 };
  Faults faults = { ALWAYS, .gate = &gate };
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = pool_new_faulty (1, 1, -1, &faults);
  GThread *first = g_thread_new ("first", try_execute, pool);

  counter_wait (&gate.n_entered, 1);
  job_submit (&job, pool, WAY_SUBMIT);
  tp_executor_shutdown (pool);
  gate_open (&gate);

  g_assert_null (g_thread_join (first));
  assert_spawn_failed (&job);
}

TEST (a_blocked_producer_does_not_keep_asking_for_a_thread)
{
  Faults faults = { ALWAYS << 1 };
  Gate gate = { 0 };
  g_autoptr (Pool) pool = pool_new_faulty (1, 2, 0, &faults);
  GThread *producer;

  tp_executor_set_rejection_policy (pool, TP_REJECTION_POLICY_BLOCK);
  gate_occupy (&gate, pool, 1);
  producer = start_blocking_thread (try_execute, pool);
  wait_until_still ("blocking", 4 * SHORT_TIME);
  g_assert_cmpuint (faults.n_attempts, <, 10);

  gate_open (&gate);
  g_assert_nonnull (g_thread_join (producer));
}

static const char *const culprits[] = { "factory", "wrapper", NULL };

/* Tries every pattern of failure among the first five threads, and among all later ones. */
TEST_EACH (whichever_threads_fail_each_task_ends_once, in_wrapper, culprits)
{
  for (guint pattern = 0; pattern < 64; pattern++)
    {
      Faults faults = { pattern & 32 ? pattern | ALWAYS << 5 : pattern };
      Job jobs[12] = { 0 };
      Pool *pool = tp_executor_new (2, 4, 0, 2);

      if (in_wrapper)
        tp_executor_set_worker_wrapper (pool, faulty_wrapper, &faults, NULL);
      else
        tp_executor_set_thread_factory (pool, faulty_factory, &faults, NULL);
      tp_executor_set_rejection_policy (pool, TP_REJECTION_POLICY_BLOCK);

      for (guint i = 0; i < G_N_ELEMENTS (jobs); i++)
        {
          job_submit (&jobs[i], pool, WAY_DISPATCH);
          if (i == 3)
            tp_executor_set_core_pool_size (pool, 3);
          if (i == 6)
            tp_executor_prestart_core_thread (pool);
        }
      pool_finish (pool);

      for (guint i = 0; i < G_N_ELEMENTS (jobs); i++)
        {
          if (jobs[i].refusal != NULL)
            assert_job_refused (&jobs[i], TP_EXECUTOR_ERROR_SPAWN_FAILED);
          else if (counter_get (&jobs[i].n_runs) == 0)
            assert_spawn_failed (&jobs[i]);
          else
            assert_job_ran (&jobs[i]);
          job_clear (&jobs[i]);
        }
    }
}

/* Set-up */

TEST (a_failed_set_up_fails_the_waiting_tasks_and_is_not_retried)
{
  Gate gate = { 0 };
  Faults faults = { 1, .gate = &gate };
  g_auto (Job) first = { 0 };
  g_auto (Job) queued = { 0 };
  g_auto (Job) later = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();

  tp_executor_set_worker_wrapper (pool, faulty_wrapper, &faults, NULL);
  job_submit (&first, pool, WAY_RUN_ASYNC);
  job_submit (&queued, pool, WAY_DISPATCH);
  gate_open (&gate);

  assert_spawn_failed (&first);
  assert_spawn_failed (&queued);
  g_assert_nonnull (strstr (first.outcome->message, "Not today"));
  poll_until (count_threads ("tpool") == 0);
  g_assert_cmpuint (faults.n_attempts, ==, 1);

  job_submit (&later, pool, WAY_SUBMIT);
  assert_job_ran (&later);
}

TEST (a_failed_set_up_leaves_the_queue_to_the_other_workers)
{
  Gate busy = { 0 }, setting_up = { 0 };
  Faults faults = { 2, .gate = &setting_up };
  g_auto (Job) unlucky = { 0 };
  g_auto (Job) queued = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_fixed (2);

  tp_executor_set_worker_wrapper (pool, faulty_wrapper, &faults, NULL);
  gate_occupy (&busy, pool, 1);
  job_submit (&unlucky, pool, WAY_SUBMIT);
  job_submit (&queued, pool, WAY_SUBMIT);

  gate_open (&setting_up);
  assert_spawn_failed (&unlucky);
  gate_open (&busy);
  assert_job_ran (&queued);
}

static void
leave_without_a_word (TpWorker *worker, gpointer exits)
{
  if (exits != NULL)
    die (NULL);
}

static const char *const departures[] = { "returns", "exits", NULL };

TEST_EACH (a_wrapper_that_never_runs_the_worker_has_failed, exits, departures)
{
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_fixed (3);

  tp_executor_set_worker_wrapper (pool, leave_without_a_word, GINT_TO_POINTER (exits), NULL);
  job_submit (&job, pool, WAY_SUBMIT);
  assert_spawn_failed (&job);
  g_assert_cmpuint (tp_executor_prestart_all_core_threads (pool), <=, 3);
}

static gboolean
silent_factory (const char *name, GThreadFunc func, gpointer data, gpointer unused, GError **error)
{
  return FALSE;
}

TEST (a_factory_need_not_say_why)
{
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();

  tp_executor_set_thread_factory (pool, silent_factory, NULL, NULL);
  job_submit (&job, pool, WAY_SUBMIT);
  assert_job_refused (&job, TP_EXECUTOR_ERROR_SPAWN_FAILED);
}

/* A real limit */

static void
forbid_threads (gboolean forbid)
{
  static uid_t user = -1;
  struct rlimit limit;

  g_assert_no_errno (getrlimit (RLIMIT_NPROC, &limit));
  limit.rlim_cur = forbid ? 0 : limit.rlim_max;
  g_assert_no_errno (setrlimit (RLIMIT_NPROC, &limit));

  /* The limit does not bind root. If this fails, the caller finds that threads still start. */
  if (forbid)
    user = getuid ();
  if (user == 0 && setresuid (forbid ? NOBODY : 0, forbid ? NOBODY : 0, 0) != 0)
    g_print ("Cannot change the user\n");
}

static gpointer
do_nothing (gpointer data)
{
  return NULL;
}

/* The task may be refused or fail later, but it must not be stranded or run unguarded. */
static void
assert_needs_thread (TpExecutor *executor, const char *option)
{
  g_autoptr (TpTask) task = tp_task_new (void_work, NULL, NULL);
  g_autoptr (TpFuture) future = NULL;
  g_autoptr (GError) error = NULL;

  g_object_set (task, option, (gint64) G_TIME_SPAN_HOUR, NULL);
  future = tp_executor_submit_task (executor, task, &error);
  if (future != NULL)
    tp_future_wait (future, PATIENCE, NULL, &error);
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SPAWN_FAILED);
}

static void
work_under_limit (void)
{
  Gate gate = { 0 };
  g_auto (Job) refused = { 0 };
  g_auto (Job) refused_nice = { 0 };
  g_auto (Job) queued = { 0 };
  g_auto (Job) later = { 0 };
  g_autoptr (Pool) staffed = tp_executor_new_fixed (4);
  g_autoptr (Pool) empty = tp_executor_new_single ();
  g_autoptr (Pool) nicest = g_object_new (TP_TYPE_EXECUTOR, "nice", 19, NULL);

  gate_occupy (&gate, staffed, 1);
  forbid_threads (TRUE);
  if (g_thread_try_new ("probe", do_nothing, NULL, NULL) != NULL)
    {
      g_printerr ("The limit is not enforced\n");
      _exit (77);
    }

  job_submit (&refused, empty, WAY_SUBMIT);
  assert_job_refused (&refused, TP_EXECUTOR_ERROR_SPAWN_FAILED);
  job_submit (&refused_nice, nicest, WAY_RUN_ASYNC);
  assert_job_refused (&refused_nice, TP_EXECUTOR_ERROR_SPAWN_FAILED);

  job_submit (&queued, staffed, WAY_DISPATCH);
  assert_load (staffed, 1, 1);
  gate_open (&gate);
  assert_job_ran (&queued);
  assert_needs_thread (staffed, "delay");
  assert_needs_thread (staffed, "timeout");

  forbid_threads (FALSE);
  job_submit (&later, nicest, WAY_SUBMIT);
  assert_job_ran (&later);
}

TEST (a_real_limit_on_threads_gives_errors_and_is_survived)
{
  if (g_test_subprocess ())
    {
      work_under_limit ();
      return;
    }

  g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_DEFAULT);
  if (g_test_trap_has_passed ())
    return;

  g_test_trap_assert_stderr ("*The limit is not enforced*");
  g_test_skip ("This system does not enforce RLIMIT_NPROC");
}
