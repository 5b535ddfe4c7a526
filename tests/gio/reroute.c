/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Preloaded into GLib's own test of GTask, this sends its calls of g_task_run_in_thread() to
 * tp_executor_run_gtask(). */

#include <dlfcn.h>
#include <stdio.h>
#include <tpool/tpool.h>

/* The tests fill GIO's pool in order to watch its queue, and so they know its size. */
#define GIO_POOL_SIZE 10

static TpExecutor *
get_executor (void)
{
  static TpExecutor *executor;

  if (g_once_init_enter (&executor))
    {
      TpExecutor *pool = tp_executor_new_fixed (GIO_POOL_SIZE);

      puts ("# Rerouted to tpool");
      g_once_init_leave (&executor, pool);
    }

  return executor;
}

static gboolean
is_in_tpool (void *address)
{
  Dl_info info;

  return dladdr (address, &info) != 0 && strstr (info.dli_fname, "libtpool") != NULL;
}

void
g_task_run_in_thread (GTask *task, GTaskThreadFunc func)
{
  void (*original) (GTask *, GTaskThreadFunc) = dlsym (RTLD_NEXT, "g_task_run_in_thread");

  /* tpool itself calls GIO's function, for return-on-cancel. */
  if (is_in_tpool ((void *) func))
    original (task, func);
  else
    tp_executor_run_gtask (get_executor (), task, func);
}
