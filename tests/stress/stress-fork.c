/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Forking in the middle of a life. */

#include "stress.h"

#include <sys/wait.h>
#include <unistd.h>

static void
set_flag (gpointer flag)
{
  atomic_store ((atomic_bool *) flag, TRUE);
}

/* The child keeps away from GObject and GMainContext, whose locks the main thread or another actor
 * may have held. That rules out tp_executor_submit(), which asks who holds the context. */
static void
use_inherited_executor (Life *life, TpFuture *inherited)
{
  TpExecutor *executor = life->executor;
  atomic_bool has_run = FALSE;

  if (inherited != NULL)
    g_assert_true (tp_future_is_done (inherited));
  g_assert_cmpuint (tp_executor_get_queue_length (executor), ==, 0);
  g_assert_cmpuint (tp_executor_get_pool_size (executor), ==, 0);

  if (tp_executor_is_shutdown (executor) || tp_executor_get_paused (executor))
    return;

  g_assert_true (tp_executor_execute (executor, set_flag, &has_run, NULL, NULL));
  poll_until (has_run);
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
      use_inherited_executor (life, inherited);
      _exit (0);
    }

  g_assert_cmpint (waitpid (child, &status, 0), ==, child);
  g_assert_cmpint (status, ==, 0);
}
