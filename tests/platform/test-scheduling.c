/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* tpool's threads have the process's scheduling, whichever thread made them start. As root, each
 * test also runs without privileges. */

#include "test-support.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tpool/platform/tp-config.h"

#define NOBODY 65534
#define IOPRIO_WHO_PROCESS 1
#define IOPRIO_IDLE (3 << 13)

/* Gives one line, so that a failure shows all that differs. */
static char *
describe (pid_t thread)
{
  cpu_set_t allowed;

  CPU_ZERO (&allowed);
  sched_getaffinity (thread, sizeof allowed, &allowed);

  return g_strdup_printf ("nice %d, policy %d, I/O %ld, %d processors",
                          getpriority (PRIO_PROCESS, (id_t) thread), sched_getscheduler (thread),
                          syscall (SYS_ioprio_get, IOPRIO_WHO_PROCESS, thread),
                          CPU_COUNT (&allowed));
}

static gboolean
is_like_process (pid_t thread)
{
  g_autofree char *expected = describe (getpid ());
  g_autofree char *actual = describe (thread);

  return g_str_equal (actual, expected);
}

static void
return_thread (TpFuture *future, gpointer data)
{
  tp_future_return_int (future, gettid ());
}

/* The worker that runs a task that is submitted now. */
static pid_t
get_worker (TpExecutor *executor)
{
  g_autoptr (TpFuture) future = tp_executor_submit (executor, return_thread, NULL, NULL, NULL);

  assert_succeeds (future);

  return (pid_t) g_value_get_int64 (tp_future_get_value (future));
}

static gboolean
all_are_like_process (const char *prefix)
{
  g_autoptr (GDir) threads = g_dir_open ("/proc/self/task", 0, NULL);
  const char *id;

  while ((id = g_dir_read_name (threads)) != NULL)
    {
      g_autofree char *path = g_build_filename ("/proc/self/task", id, "comm", NULL);
      g_autofree char *name = NULL;

      if (g_file_get_contents (path, &name, NULL, NULL) && g_str_has_prefix (name, prefix) &&
          !is_like_process ((pid_t) g_ascii_strtoll (id, NULL, 10)))
        return FALSE;
    }

  return TRUE;
}

/* Running something on a thread that has changed its own scheduling */

enum
{
  NICE = 1 << 0,
  IDLE = 1 << 1,
  BATCH = 1 << 2,
  PINNED = 1 << 3,
  IDLE_IO = 1 << 4,
  BACKGROUND = NICE | IDLE | PINNED | IDLE_IO,
};

static const guint all_changes[] = { NICE, IDLE, BATCH, PINNED, IDLE_IO, BACKGROUND };

typedef struct
{
  guint changes;
  GThreadFunc func;
  gpointer data;
} Errand;

static gpointer
errand_main (gpointer data)
{
  Errand *errand = data;
  const struct sched_param param = { 0 };
  cpu_set_t one;

  CPU_ZERO (&one);
  CPU_SET (sched_getcpu (), &one);

  if (errand->changes & NICE)
    g_assert_no_errno (setpriority (PRIO_PROCESS, (id_t) gettid (), 19));
  if (errand->changes & (IDLE | BATCH))
    g_assert_no_errno (
        sched_setscheduler (0, errand->changes & IDLE ? SCHED_IDLE : SCHED_BATCH, &param));
  if (errand->changes & PINNED)
    g_assert_no_errno (sched_setaffinity (0, sizeof one, &one));
  if (errand->changes & IDLE_IO)
    syscall (SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_IDLE);

  return errand->func (errand->data);
}

static gpointer
run_changed (guint changes, GThreadFunc func, gpointer data)
{
  return g_thread_join (g_thread_new ("changed", errand_main, &(Errand){ changes, func, data }));
}

static gpointer
start_worker (gpointer executor)
{
  return GINT_TO_POINTER (get_worker (executor));
}

static gpointer
new_pool (gpointer data)
{
  return g_object_new (TP_TYPE_EXECUTOR, "name", "subject", "maximum-pool-size", 1, NULL);
}

/* Tests */

static gboolean
plain_factory (
    const char *name, GThreadFunc func, gpointer func_data, gpointer data, GError **error)
{
  g_thread_unref (g_thread_new (name, func, func_data));

  return TRUE;
}

static void
check_workers (TpThreadFactory factory)
{
  for (guint i = 0; i < G_N_ELEMENTS (all_changes); i++)
    {
      TpExecutor *executor = new_pool (NULL);
      g_autofree char *expected = describe (getpid ());
      g_autofree char *actual = NULL;

      tp_executor_set_thread_factory (executor, factory, NULL, NULL);
      actual = describe (GPOINTER_TO_INT (run_changed (all_changes[i], start_worker, executor)));
      g_assert_cmpstr (actual, ==, expected);
      finish_executor (executor);
    }
}

static void
test_workers (void)
{
  check_workers (NULL);
}

static void
test_workers_from_a_factory (void)
{
  check_workers (plain_factory);
}

static void
test_a_nice_pool_changes_only_the_niceness (void)
{
  int nice = MIN (getpriority (PRIO_PROCESS, 0) + 3, 19);
  TpExecutor *executor = g_object_new (TP_TYPE_EXECUTOR, "nice", nice, NULL);
  pid_t worker = GPOINTER_TO_INT (run_changed (BACKGROUND, start_worker, executor));

  g_assert_cmpint (getpriority (PRIO_PROCESS, (id_t) worker), ==, nice);
  g_assert_cmpint (sched_getscheduler (worker), ==, sched_getscheduler (0));
  finish_executor (executor);
}

static gpointer
start_timer (gpointer executor)
{
  g_autoptr (TpTask) task = tp_task_new (echo_work, NULL, NULL);

  g_object_set (task, "delay", (gint64) G_TIME_SPAN_HOUR, NULL);

  return tp_executor_submit_task (executor, task, NULL);
}

static void
test_the_timer_thread (void)
{
  TpExecutor *executor = new_pool (NULL);
  g_autoptr (TpFuture) future = run_changed (BACKGROUND, start_timer, executor);

  poll_until (count_threads ("subject") > 0);
  poll_until (all_are_like_process ("subject") && all_are_like_process ("tp"));
  tp_future_cancel (future, FALSE);
  finish_executor (executor);
}

/* There is no spawner, and without privileges the first worker cannot be raised. It must not stay. */
static void
check_pool_of_lowered_thread (TpThreadFactory factory)
{
  TpExecutor *executor = run_changed (BACKGROUND, new_pool, NULL);
  pid_t first;

  tp_executor_set_thread_factory (executor, factory, NULL, NULL);
  first = GPOINTER_TO_INT (run_changed (BACKGROUND, start_worker, executor));

  poll_until (is_like_process (first) || tp_executor_get_pool_size (executor) == 0);
  g_assert_true (is_like_process (get_worker (executor)));
  g_assert_cmpuint (tp_executor_get_pool_size (executor), ==, 1);
  finish_executor (executor);
}

static void
test_a_pool_that_a_lowered_thread_made (void)
{
  check_pool_of_lowered_thread (NULL);
  poll_until (count_threads ("tp") == 0);
  check_pool_of_lowered_thread (plain_factory);
}

static void
return_blocked_signals (TpFuture *future, gpointer data)
{
  sigset_t blocked;

  pthread_sigmask (SIG_SETMASK, NULL, &blocked);
  tp_future_return_int (future,
                        10 * sigismember (&blocked, SIGUSR1) + sigismember (&blocked, SIGUSR2));
}

static gpointer
ask_blocked_signals (gpointer executor)
{
  return tp_executor_submit (executor, return_blocked_signals, NULL, NULL, NULL);
}

static void
test_a_signal_that_is_blocked_later_stays_blocked (void)
{
  TpExecutor *executor = new_pool (NULL);
  g_autoptr (TpFuture) future = NULL;
  sigset_t usr1;

  sigemptyset (&usr1);
  sigaddset (&usr1, SIGUSR1);
  pthread_sigmask (SIG_BLOCK, &usr1, NULL);

  future = run_changed (BACKGROUND, ask_blocked_signals, executor);
  assert_returns (future, 10);

  /* A thread that took it would end the process. */
  kill (getpid (), SIGUSR1);
  g_assert_cmpint (sigwaitinfo (&usr1, NULL), ==, SIGUSR1);

  pthread_sigmask (SIG_UNBLOCK, &usr1, NULL);
  finish_executor (executor);
}

static const struct
{
  const char *name;
  GTestFunc func;
} tests[] = {
  { "workers", test_workers },
  { "workers-from-a-factory", test_workers_from_a_factory },
  { "a-nice-pool-changes-only-the-niceness", test_a_nice_pool_changes_only_the_niceness },
  { "the-timer-thread", test_the_timer_thread },
  { "a-pool-that-a-lowered-thread-made", test_a_pool_that_a_lowered_thread_made },
  { "a-signal-that-is-blocked-later-stays-blocked",
    test_a_signal_that_is_blocked_later_stays_blocked },
};

/* Every test also checks that no thread outlives its pools. */
static void
run (gconstpointer func)
{
#ifdef HAVE_LINUX_THREADS
  (*(const GTestFunc *) func) ();
  poll_until (count_threads ("tp") + count_threads ("subject") == 0);
#else
  g_test_skip ("Threads have no scheduling of their own here");
#endif
}

static void
run_as_nobody (gconstpointer func)
{
  if (seteuid (NOBODY) != 0)
    {
      g_test_skip ("The user cannot be changed");
      return;
    }

  run (func);
  g_assert_no_errno (seteuid (getuid ()));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  for (guint i = 0; i < G_N_ELEMENTS (tests); i++)
    {
      g_autofree char *path = g_strconcat ("/scheduling/", tests[i].name, NULL);
      g_autofree char *other_path = g_strconcat ("/scheduling/as-nobody/", tests[i].name, NULL);

      g_test_add_data_func (path, &tests[i].func, run);
      if (getuid () == 0)
        g_test_add_data_func (other_path, &tests[i].func, run_as_nobody);
    }

  return g_test_run ();
}
