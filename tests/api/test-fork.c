/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What a forked child can do with the executors that it inherits. With `-m slow`, a busy parent
 * forks 5,000 times. */

#include "harness.h"

#include <sys/wait.h>
#include <unistd.h>

static gboolean
cannot_fork (void)
{
  const char *obstacle = get_obstacle_to_forking ();

  if (obstacle != NULL)
    g_test_skip (obstacle);

  return obstacle != NULL;
}

/* Returns 0 in the child. */
static pid_t
fork_with_time_limit (void)
{
  pid_t child = fork ();

  g_assert_no_errno (child);
  if (child == 0)
    alarm (PATIENCE / G_TIME_SPAN_SECOND);

  return child;
}

static void
assert_exits (pid_t child)
{
  int status;

  g_assert_cmpint (waitpid (child, &status, 0), ==, child);
  g_assert_cmpint (status, ==, 0);
}

static void
call_in_child (Fixture *f, FixtureFunc func)
{
  pid_t child = fork_with_time_limit ();

  if (child == 0)
    {
      func (f);
      _exit (0);
    }

  assert_exits (child);
}

/* A parent with work at every stage */

enum
{
  RUNNING,
  QUEUED,
  HELD_BACK,
  DELAYED,
  CONTINUATION,
  COMBINATION,
  N_STAGES,
};

static TpFuture *unfinished[N_STAGES];
static TpFuture *finished;
static Counter n_parents_calls;

static void
count_done (TpFuture *future, gpointer counter)
{
  counter_add (counter);
}

static TpFuture *
start_counted (Fixture *f, TpTaskGroup *group, GTimeSpan delay)
{
  g_autoptr (TpTask) task = tp_task_new (counting_work, &n_parents_calls, count_call);

  g_object_set (task, "group", group, "delay", delay, "cancellable", f->cancellable, NULL);
  count_signal (task, "finished", &n_parents_calls);

  return keep_future (f, submit_task (f->executor, task));
}

/* Nothing of the parent's tasks runs in the child: no work, callback or destroy notify. */
static void
check_in_child (Fixture *f, FixtureFunc func)
{
  pid_t child;

  if (cannot_fork ())
    return;

  n_parents_calls = (Counter){ 0 };
  tp_task_group_set_max_concurrency (f->group, 1);
  finished = start (f, new_echo (f, 7, NULL));
  unfinished[RUNNING] = start_and_enter (f, new_gated (f, "group", f->group, "key", "k", NULL));
  unfinished[QUEUED] = keep_future (f, tp_executor_dispatch (f->executor, counting_work, count_done,
                                                             &n_parents_calls, count_call, NULL));
  unfinished[HELD_BACK] = start_counted (f, f->group, 0);
  unfinished[DELAYED] = start_counted (f, NULL, LONG_TIME);
  unfinished[CONTINUATION] =
      keep_future (f, tp_future_chain_with (unfinished[RUNNING], f->executor, add_one,
                                            &n_parents_calls, count_call, NULL));
  unfinished[COMBINATION] = keep_future (f, tp_future_all (unfinished, 2));
  wait_until_still ("pool", 0);

  child = fork_with_time_limit ();
  if (child == 0)
    {
      func (f);
      iterate_all ();
      g_assert_cmpint (counter_get (&n_parents_calls), ==, 0);
      _exit (0);
    }
  assert_exits (child);

  gate_open (&f->gate);
  for (int i = 0; i < N_STAGES; i++)
    if (i != DELAYED)
      assert_succeeds (unfinished[i]);
}

static void
read_the_parents_futures (Fixture *f)
{
  assert_returns (finished, 7);

  for (int i = 0; i < N_STAGES; i++)
    {
      g_autoptr (GError) error = NULL;

      g_assert_cmpint (tp_future_get_state (unfinished[i]), ==, TP_TASK_STATE_FAILED);
      assert_ends_with (unfinished[i], TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_FORKED);
      g_assert_true (tp_future_join (unfinished[i], -1, NULL, NULL));

      tp_future_wait_async (unfinished[i], NULL, store_result, &f->result);
      g_assert_false (tp_future_wait_finish (unfinished[i], next_result (f), &error));
      g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_FORKED);
    }
}

TEST (the_parents_unfinished_futures_have_failed) { check_in_child (f, read_the_parents_futures); }

static TpChannel *channel;

static void
assert_receiving_times_out (Fixture *f)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (tp_channel_receive (channel, 0, MILLISECOND, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
}

static void
send_and_receive (Fixture *f)
{
  g_assert_true (tp_channel_send (channel, f, 0, NULL, NULL));
  g_ptr_array_unref (tp_channel_receive (channel, 0, 0, NULL, NULL));
}

TEST (the_child_can_use_a_channel_that_the_parent_has_waited_on)
{
  if (cannot_fork ())
    return;

  channel = keep (f, tp_channel_new_full (NULL, 1));
  assert_receiving_times_out (f);
  call_in_child (f, assert_receiving_times_out);
  call_in_child (f, send_and_receive);
}

static void
wait_for_child_task (Fixture *f)
{
  g_assert_cmpint (wait_for (start (f, new_echo (f, 3, NULL))), ==, 3);
}

static void
use_the_executor (Fixture *f)
{
  assert_load (f->executor, 0, 0);
  g_assert_cmpuint (tp_executor_get_maximum_pool_size (f->executor), ==, 1);

  for (int way = 0; way < N_WAYS; way++)
    {
      Job *job = g_new0 (Job, 1);

      job_submit (job, f->executor, way);
      assert_job_ran (job);
    }

  assert_returns (start (f, new_echo (f, 2, "delay", MILLISECOND, NULL)), 2);
  assert_ends_with (
      start (f, new_task (f, interruptible_work, &f->counter, "timeout", MILLISECOND, NULL)),
      G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  call_on_worker (f, wait_for_child_task, NULL);
  g_assert_true (tp_executor_close (f->executor, -1, NULL, NULL, NULL));
}

TEST (an_inherited_executor_starts_afresh) { check_in_child (f, use_the_executor); }

static void
use_the_group (Fixture *f)
{
  g_assert_false (tp_task_group_get_busy (f->group));
  assert_returns (start_in_group (f, new_echo (f, 1, "key", "k", NULL)), 1);
  g_assert_true (tp_task_group_wait (f->group, -1, NULL, NULL));
}

TEST (an_inherited_group_has_its_slots_and_keys_free) { check_in_child (f, use_the_group); }

static void
abandon_everything (Fixture *f)
{
  g_cancellable_cancel (f->cancellable);
  for (int i = 0; i < N_STAGES; i++)
    g_assert_false (tp_future_cancel (unfinished[i], TRUE));

  tp_task_group_close (f->group);
  g_free (tp_executor_dump (f->executor));
  assert_hands_back (f, "");
  terminate (f);
}

TEST (a_child_can_cancel_and_stop_what_it_inherited) { check_in_child (f, abandon_everything); }

static void
use_the_shared_executor (Fixture *f)
{
  assert_returns (start_on (f, tp_executor_get_default (), new_echo (f, 1, NULL)), 1);
}

static void
use_it_and_fork_again (Fixture *f)
{
  use_the_shared_executor (f);
  wait_until_idle (tp_executor_get_default ());
  call_in_child (f, use_the_shared_executor);
}

TEST (the_shared_executor_works_in_a_child_and_a_grandchild)
{
  if (cannot_fork ())
    return;

  use_the_shared_executor (f);
  wait_until_idle (tp_executor_get_default ());
  call_in_child (f, use_it_and_fork_again);
}

static void
assert_stays_shut_down (Fixture *f)
{
  assert_refused (f, new_echo (f, 1, NULL), TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SHUT_DOWN);
  terminate (f);
}

TEST (an_executor_that_was_shut_down_stays_so_and_terminates)
{
  if (cannot_fork ())
    return;

  gate_occupy (&f->gate, f->executor, 1);
  tp_executor_shutdown (f->executor);
  call_in_child (f, assert_stays_shut_down);
}

/* A task that forks */

static void
fork_and_return (TpFuture *future, gpointer data)
{
  pid_t child = fork_with_time_limit ();

  tp_future_return_int (future, child);
}

static void
write_a_byte (gpointer fd)
{
  g_assert_cmpint (write (GPOINTER_TO_INT (fd), "x", 1), ==, 1);
}

/* The child's only thread has nothing to go back to, so the child ends and closes the pipe. */
TEST (no_task_runs_twice_when_a_task_forks)
{
  char bytes[100];
  int n_read = 0, status, fds[2];
  gssize n;
  pid_t child;

  if (cannot_fork ())
    return;

  g_assert_no_errno (pipe (fds));
  tp_executor_set_paused (f->executor, TRUE);
  f->future = start (f, new_task (f, fork_and_return, NULL, NULL));
  for (int i = 0; i < 20; i++)
    execute (f->executor, write_a_byte, GINT_TO_POINTER (fds[1]));
  terminate (f);

  child = (pid_t) wait_for (f->future);
  g_assert_cmpint (waitpid (child, &status, 0), ==, child);
  g_assert_true (WIFEXITED (status));

  close (fds[1]);
  while ((n = read (fds[0], bytes, sizeof bytes)) > 0)
    n_read += (int) n;
  close (fds[0]);
  g_assert_cmpint (n_read, ==, 20);
}

static void
fork_and_use_the_pool (Fixture *f)
{
  call_in_child (f, wait_for_child_task);
}

TEST (a_task_that_forks_can_use_its_own_pool_in_the_child)
{
  if (!cannot_fork ())
    call_on_worker (f, fork_and_use_the_pool, NULL);
}

/* A busy parent */

static void
keep_busy (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  for (int i = 0; i < 10; i++)
    {
      g_autoptr (TpFuture) child = tp_executor_submit (f->executor, void_work, NULL, NULL, NULL);
      g_autoptr (TpFuture) all = child != NULL ? tp_future_all (&child, 1) : NULL;

      if (all != NULL)
        tp_future_wait (all, -1, NULL, NULL);
    }

  counting_work (future, &f->counter);
}

static void
use_old_and_new_executors (Fixture *f)
{
  g_autoptr (Pool) own = tp_executor_new_single ();

  assert_returns (start_on (f, own, new_echo (f, 1, NULL)), 1);
  assert_returns (start_in_group (f, new_echo (f, 2, "delay", (GTimeSpan) 1, NULL)), 2);
  call_on_worker (f, wait_for_child_task, NULL);
}

TEST (no_child_of_a_busy_parent_hangs)
{
  if (cannot_fork ())
    return;

  set_pool (f, 3, -1);
  tp_task_group_set_max_concurrency (f->group, 2);
  for (int i = 0; i < 4; i++)
    keep_future (
        f, tp_executor_schedule_with_fixed_delay (
               f->executor, new_task (f, keep_busy, f, "group", f->group, NULL), 0, 100, NULL));

  for (int i = 0; i < (g_test_slow () ? 5000 : 100); i++)
    {
      restart_time_limit ();
      counter_wait (&f->counter, counter_get (&f->counter) + 1);
      call_in_child (f, use_old_and_new_executors);
    }
}
