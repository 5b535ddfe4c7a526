/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpScriptTask from C, with no main loop and no typelib. The JavaScript tests go into detail. */

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test-support.h"

static TpFuture *
submit (TpExecutor *executor, const char *name, const char *arguments, GTimeSpan timeout)
{
  g_autofree char *path = g_test_build_filename (G_TEST_DIST, "tests/gjs/fixtures/work.js", NULL);
  g_autoptr (TpTask) task = tp_script_task_new (path, name, arguments);

  tp_task_set_timeout (task, timeout);

  return tp_executor_submit_task (executor, task, NULL);
}

static void
test_mixed_outcomes (void)
{
  TpExecutor *executor = tp_executor_new_fixed (2);

  for (int round = 0; round < 3; round++)
    {
      g_autoptr (TpFuture) stuck = submit (executor, "spin", NULL, 100 * G_TIME_SPAN_MILLISECOND);
      g_autoptr (TpFuture) crashed = submit (executor, "exit", "[1]", -1);
      g_autoptr (TpFuture) thrown = submit (executor, "fail", "[\"wrong\"]", -1);
      g_autoptr (TpFuture) listed = submit (executor, "list", "[1, \"a\"]", -1);

      assert_ends_with (stuck, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
      assert_ends_with (crashed, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_CRASHED);
      assert_ends_with (thrown, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_THROWN);
      assert_succeeds (listed);
      g_assert_cmpstr (g_value_get_string (tp_future_get_value (listed)), ==, "[1,\"a\"]");
    }

  finish_executor (executor);

  g_assert_cmpint (waitpid (-1, NULL, WNOHANG), ==, -1);
  g_assert_cmpint (errno, ==, ECHILD);
}

/* Each of the descriptors that a child takes is the one too many in some round. */
static void
test_too_few_descriptors (void)
{
  TpExecutor *executor = tp_executor_new_single ();
  struct rlimit original, limit;
  gboolean succeeded = FALSE;

  g_assert_no_errno (getrlimit (RLIMIT_NOFILE, &original));
  limit = original;

  for (limit.rlim_cur = 3; !succeeded; limit.rlim_cur++)
    {
      g_autoptr (TpFuture) future = NULL;
      g_autoptr (GError) error = NULL;

      g_assert_no_errno (setrlimit (RLIMIT_NOFILE, &limit));
      future = submit (executor, "list", NULL, -1);
      succeeded = tp_future_wait (future, PATIENCE, NULL, &error);
      g_assert_no_errno (setrlimit (RLIMIT_NOFILE, &original));

      g_assert_true (succeeded || error->domain == TP_SCRIPT_ERROR);
    }

  finish_executor (executor);
}

static void
handle_interrupt (int number)
{
}

/* Each round starts a child, while the test's own process group gets one Ctrl-C after another. */
static void
test_ctrl_c_spares_a_starting_child (void)
{
  struct sigaction original;

  setpgid (0, 0);
  g_assert_cmpint (getpgrp (), ==, getpid ());
  sigaction (SIGINT, &(struct sigaction){ .sa_handler = handle_interrupt }, &original);

  for (int round = 0; round < 5; round++)
    {
      TpExecutor *executor = tp_executor_new_single ();
      g_autoptr (TpFuture) future = submit (executor, "list", NULL, -1);

      while (!tp_future_wait (future, 20, NULL, NULL) && !tp_future_is_done (future))
        kill (0, SIGINT);

      assert_succeeds (future);
      finish_executor (executor);
    }

  sigaction (SIGINT, &original, NULL);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/script-task/mixed-outcomes", test_mixed_outcomes);
  g_test_add_func ("/script-task/too-few-descriptors", test_too_few_descriptors);
  g_test_add_func ("/script-task/ctrl-c-spares-a-starting-child",
                   test_ctrl_c_spares_a_starting_child);

  return g_test_run ();
}
