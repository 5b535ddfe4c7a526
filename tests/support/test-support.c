/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "test-support.h"

#include "tpool/platform/tp-config.h"

/* One lock serves all counters, so that a counter may go as soon as a wait for it returns. */
static GMutex counters_lock;
static GCond counters_cond;
static guint n_waiting;

void
counter_add (Counter *counter)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&counters_lock);

  atomic_fetch_add (&counter->value, 1);
  if (n_waiting > 0)
    g_cond_broadcast (&counters_cond);
}

int
counter_get (Counter *counter)
{
  return atomic_load (&counter->value);
}

void
counter_wait (Counter *counter, int at_least)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&counters_lock);
  gint64 deadline = g_get_monotonic_time () + PATIENCE;

  n_waiting++;
  while (counter_get (counter) < at_least)
    if (!g_cond_wait_until (&counters_cond, &counters_lock, deadline))
      g_error ("A counter stayed at %d, short of %d", counter_get (counter), at_least);
  n_waiting--;
}

void
count_call (gpointer counter)
{
  counter_add (counter);
}

void
gate_open (Gate *gate)
{
  counter_add (&gate->n_opened);
}

void
gate_pass (gpointer data)
{
  Gate *gate = data;

  counter_add (&gate->n_entered);
  counter_wait (&gate->n_opened, 1);
  counter_add (&gate->n_left);
}

void
gate_work (TpFuture *future, gpointer gate)
{
  gate_pass (gate);
  tp_future_return_void (future);
}

void
gate_occupy (Gate *gate, TpExecutor *executor, int n_workers)
{
  for (int i = 0; i < n_workers; i++)
    {
      int n_before = counter_get (&gate->n_entered);

      g_assert_true (tp_executor_execute (executor, gate_pass, gate, NULL, NULL));
      counter_wait (&gate->n_entered, n_before + 1);
    }
}

void
echo_work (TpFuture *future, gpointer number)
{
  tp_future_return_int (future, GPOINTER_TO_INT (number));
}

void
failing_work (TpFuture *future, gpointer data)
{
  tp_future_take_error (future, g_error_new_literal (G_IO_ERROR, G_IO_ERROR_FAILED, "On purpose"));
}

void
wait_for_cancellation (GCancellable *cancellable)
{
  GPollFD fd;

  g_assert_true (g_cancellable_make_pollfd (cancellable, &fd));
  while (!g_cancellable_is_cancelled (cancellable))
    g_assert_cmpint (g_poll (&fd, 1, PATIENCE / 1000), !=, 0);
  g_cancellable_release_fd (cancellable);
}

void
interruptible_work (TpFuture *future, gpointer n_started)
{
  GCancellable *cancellable = tp_future_get_cancellable (future);
  GError *error = NULL;

  counter_add (n_started);
  wait_for_cancellation (cancellable);
  g_cancellable_set_error_if_cancelled (cancellable, &error);
  tp_future_take_error (future, error);
}

void
assert_succeeds (TpFuture *future)
{
  g_autoptr (GError) error = NULL;
  gboolean succeeded = tp_future_wait (future, PATIENCE, NULL, &error);

  g_assert_no_error (error);
  g_assert_true (succeeded);
}

void
assert_returns (TpFuture *future, gint64 expected)
{
  assert_succeeds (future);
  g_assert_cmpint (g_value_get_int64 (tp_future_get_value (future)), ==, expected);
}

void
assert_ends_with (TpFuture *future, GQuark domain, int code)
{
  g_autoptr (GError) error = NULL;

  g_assert_false (tp_future_wait (future, PATIENCE, NULL, &error));
  g_assert_true (tp_future_is_done (future));
  g_assert_error (error, domain, code);
}

void
finish_executor (TpExecutor *executor)
{
  g_autoptr (GError) error = NULL;

  tp_executor_shutdown (executor);
  tp_executor_await_termination (executor, PATIENCE, NULL, &error);
  g_assert_no_error (error);
  g_object_unref (executor);
}

void
store_result (GObject *source, GAsyncResult *result, gpointer location)
{
  g_assert_null (*(GAsyncResult **) location);
  *(GAsyncResult **) location = g_object_ref (result);
}

void
iterate_until_set (gpointer location)
{
  iterate_until (*(gpointer *) location != NULL);
}

void
iterate_all (void)
{
  while (g_main_context_iteration (g_main_context_get_thread_default (), FALSE))
    continue;
}

const char *
get_obstacle_to_forking (void)
{
#ifdef HAVE_FORK
  if (UNDER_THREAD_SANITIZER)
    return "ThreadSanitizer allows no threads in a forked child";

  return g_getenv ("EMULATOR") != NULL ? "qemu-user cannot start threads in a forked child" : NULL;
#else
  return "tpool was built without its fork() handlers";
#endif
}

guint
count_threads (const char *prefix)
{
  g_autoptr (GDir) threads = g_dir_open ("/proc/self/task", 0, NULL);
  const char *id;
  guint count = 0;

  while ((id = g_dir_read_name (threads)) != NULL)
    {
      g_autofree char *path = g_build_filename ("/proc/self/task", id, "comm", NULL);
      g_autofree char *name = NULL;

      if (g_file_get_contents (path, &name, NULL, NULL) && g_str_has_prefix (name, prefix))
        count++;
    }

  return count;
}
