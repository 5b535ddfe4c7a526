/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Forking in the middle of a life. */

#include "stress.h"

#include <sys/wait.h>
#include <unistd.h>

/* This takes the locks of the pool, the groups and the future. It submits nothing, since that uses
 * locks of GLib's that the main loop or another actor may have held; test-fork.c has no such threads. */
static void
check_inheritance (Life *life, TpFuture *inherited)
{
  g_assert_cmpuint (tp_executor_get_queue_length (life->executor), ==, 0);
  g_assert_cmpuint (tp_executor_get_pool_size (life->executor), ==, 0);

  for (int i = 0; i < N_GROUPS; i++)
    g_assert_cmpuint (tp_task_group_get_n_pending (life->groups[i]), ==, 0);

  if (inherited != NULL)
    {
      g_assert_true (tp_future_join (inherited, -1, NULL, NULL));
      g_assert_false (tp_future_cancel (inherited, TRUE));
      g_assert_true (tp_future_is_done (inherited));
    }
}

void
fork_and_check (Life *life, TpFuture *inherited)
{
  pid_t child = fork ();
  int status;

  g_assert_no_errno (child);
  if (child == 0)
    {
      alarm (PATIENCE / G_TIME_SPAN_SECOND / 2);
      check_inheritance (life, inherited);
      _exit (0);
    }

  g_assert_cmpint (waitpid (child, &status, 0), ==, child);
  g_assert_cmpint (status, ==, 0);
}
