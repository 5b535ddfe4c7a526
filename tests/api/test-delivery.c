/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Which context and thread completions and signals come on, and at what pace. */

#include "harness.h"

static void
dispatch (TpExecutor *executor, TpFutureFunc done, gpointer data)
{
  tp_future_unref (tp_executor_dispatch (executor, void_work, done, data, NULL, NULL));
}

static void
note_done (TpFuture *future, gpointer word)
{
  note (word);
}

/* Pace */

typedef struct
{
  int n_done;
  gint64 turn_start; /* when the first callback of this iteration began, or 0 */
  int n_late;        /* how many began in it long after that */
} Pace;

static void
paced_done (TpFuture *future, gpointer data)
{
  Pace *pace = data;
  gint64 now = g_get_monotonic_time ();

  if (pace->turn_start == 0)
    pace->turn_start = now;
  pace->n_late += now - pace->turn_start > 8 * MILLISECOND;
  pace->n_done++;
}

/* However the thread is descheduled, at most the callback that was about to begin can be late. */
TEST (the_loop_gets_its_turn_within_a_frame_through_100000_completions)
{
  Pace pace = { 0 };
  g_autoptr (Pool) first = tp_executor_new_single ();
  g_autoptr (Pool) second = tp_executor_new_single ();

  for (int i = 0; i < 100000; i++)
    dispatch (i % 2 == 0 ? first : second, paced_done, &pace);
  wait_until_idle (first);
  wait_until_idle (second);

  while (pace.n_done < 100000)
    {
      pace = (Pace){ pace.n_done };
      g_main_context_iteration (NULL, TRUE);
      g_assert_cmpint (pace.n_late, <=, 1);
    }
}

static void
slow_done (TpFuture *future, gpointer n_done)
{
  g_usleep (MILLISECOND);
  counter_add (n_done);
}

TEST (one_iteration_spends_about_four_milliseconds_however_many_pools_there_are)
{
  Counter n_done = { 0 };
  Pool *pools[10];

  for (guint i = 0; i < G_N_ELEMENTS (pools); i++)
    {
      pools[i] = tp_executor_new_single ();
      for (int j = 0; j < 5; j++)
        dispatch (pools[i], slow_done, &n_done);
      wait_until_idle (pools[i]);
    }

  while (counter_get (&n_done) < 50)
    {
      int n_before = counter_get (&n_done);

      g_main_context_iteration (NULL, TRUE);
      g_assert_cmpint (counter_get (&n_done) - n_before, <=, 5);
    }

  for (guint i = 0; i < G_N_ELEMENTS (pools); i++)
    pool_finish (pools[i]);
}

static gboolean
redraw (gpointer data)
{
  note ("redraw");

  return G_SOURCE_REMOVE;
}

TEST (a_redraw_goes_before_completions_that_have_not_waited_long)
{
  for (;;)
    {
      gint64 before = g_get_monotonic_time ();
      g_autofree char *order = NULL;

      dispatch (f->executor, note_done, (gpointer) "done");
      settle (f);
      g_idle_add_full (G_PRIORITY_HIGH_IDLE + 20, redraw, NULL, NULL);
      iterate_all ();
      order = take_notes ();

      if (g_get_monotonic_time () - before < 20 * MILLISECOND)
        {
          g_assert_cmpstr (order, ==, "redraw done");
          return;
        }
    }
}

static gboolean
overrun_frame (gpointer n_frames)
{
  g_usleep (10 * MILLISECOND);
  counter_add (n_frames);

  return G_SOURCE_CONTINUE;
}

static const char *const rivals[] = { "default", "redraw", "idle", NULL };

/* It counts frames, of which a busy machine can only fit fewer into the 50 ms. */
TEST_EACH (a_source_that_is_always_ready_does_not_starve_completions, rival, rivals)
{
  static const int priorities[] = { G_PRIORITY_DEFAULT, G_PRIORITY_HIGH_IDLE + 20,
                                    G_PRIORITY_DEFAULT_IDLE };
  Counter n_frames = { 0 };
  guint source = g_idle_add_full (priorities[rival], overrun_frame, &n_frames, NULL);

  for (int i = 0; i < 30; i++)
    dispatch (f->executor, slow_done, &f->counter);
  settle (f);

  /* Each turn keeps to the budget, and the source still has turns of its own. */
  while (counter_get (&f->counter) < 30)
    {
      int n_done = counter_get (&f->counter);
      int n_frames_before = counter_get (&n_frames);

      iterate_until (counter_get (&f->counter) > n_done);
      g_assert_cmpint (counter_get (&f->counter) - n_done, <=, 5);
      g_assert_cmpint (counter_get (&n_frames) - n_frames_before, <=, 7);
    }

  if (priorities[rival] < G_PRIORITY_DEFAULT_IDLE)
    g_assert_cmpint (counter_get (&n_frames), >, 0);
  g_source_remove (source);
}

TEST (a_task_of_higher_priority_does_not_wait_behind_lower_completions)
{
  TpPriority priorities[] = { TP_PRIORITY_LOW, TP_PRIORITY_NORMAL, TP_PRIORITY_HIGHEST };
  const char *words[] = { "low", "normal", "highest" };

  for (int i = 0; i < 6; i++)
    {
      run_and_note (f, new_echo (f, i, "priority", priorities[i % 3], NULL), NULL, words[i % 3]);
      settle (f);
    }

  iterate_until_notes ("highest=2 highest=5 normal=1 normal=4 low=0 low=3");
}

static void
run_dialog (TpFuture *future, gpointer loop)
{
  note ("open");
  g_main_loop_run (loop);
  note ("closed");
}

static void
close_dialog (TpFuture *future, gpointer loop)
{
  note ("inner");
  g_main_loop_quit (loop);
}

TEST (completions_go_on_inside_a_callbacks_modal_loop)
{
  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
  g_autoptr (Pool) pool = tp_executor_new_single ();

  for (int through_loop = 0; through_loop < 2; through_loop++)
    {
      dispatch (pool, run_dialog, loop);
      dispatch (pool, close_dialog, loop);
      wait_until_idle (pool);
      if (through_loop)
        iterate_all ();
      else
        g_assert_false (tp_executor_await_termination (pool, 0, NULL, NULL));
      assert_notes ("open inner closed");
    }
}

/* Threads and order */

static gpointer
set_capacity (gpointer executor)
{
  tp_executor_set_queue_capacity (executor, 0);

  return NULL;
}

TEST (a_setting_changed_on_another_thread_is_notified_on_the_owner_context)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();

  note_signal (pool, "notify::queue-capacity", "capacity");
  run_in_thread (set_capacity, pool);
  assert_notes ("");
  iterate_all ();
  assert_notes ("capacity");
}

TEST (a_handler_for_all_properties_hears_from_other_threads_too)
{
  Counter n_notified = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();

  count_signal (pool, "notify", &n_notified);
  run_in_thread (set_capacity, pool);
  iterate_all ();
  g_assert_cmpint (counter_get (&n_notified), >, 0);
}

TEST (a_setting_changed_on_another_thread_is_notified_before_termination_without_a_loop)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();

  note_signal (pool, "notify::queue-capacity", "notify");
  note_signal (pool, "notify::state", "notify");
  note_signal (pool, "terminated", "terminated");
  run_in_thread (set_capacity, pool);
  assert_terminates (pool);
  assert_notes ("notify notify terminated");
}

static gpointer
hold_and_set_capacity (gpointer executor)
{
  g_assert_true (g_main_context_acquire (NULL));
  set_capacity (executor);
  g_main_context_release (NULL);

  return NULL;
}

static gpointer
hold_until_opened (gpointer gate)
{
  g_assert_true (g_main_context_acquire (NULL));
  gate_pass (gate);
  g_main_context_release (NULL);

  return NULL;
}

TEST (whoever_holds_the_owner_context_is_the_owners_thread)
{
  Gate gate = { 0 };
  Counter n_notified = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();
  GThread *holder;

  g_signal_connect_swapped (pool, "notify::queue-capacity", G_CALLBACK (count_call), &n_notified);
  run_in_thread (hold_and_set_capacity, pool);
  g_assert_cmpint (counter_get (&n_notified), ==, 1);

  holder = g_thread_new ("holder", hold_until_opened, &gate);
  counter_wait (&gate.n_entered, 1);
  tp_executor_set_queue_capacity (pool, 5);
  g_assert_cmpint (counter_get (&n_notified), ==, 1);

  gate_open (&gate);
  g_thread_join (holder);
  iterate_all ();
  g_assert_cmpint (counter_get (&n_notified), ==, 2);
}

static void
make_own_pool (TpFuture *future, gpointer data)
{
  TpExecutor *executor = tp_executor_new_single ();

  note_signal (executor, "terminated", "terminated");
  assert_terminates (executor);
  tp_future_return_pointer (future, executor, NULL);
}

TEST (a_worker_that_awaits_another_pool_does_not_emit_for_the_default_context)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (TpFuture) future = submit (pool, make_own_pool, NULL);

  assert_succeeds (future);
  pool_finish (tp_future_steal_pointer (future));
  assert_notes ("terminated");
}

static void
submit_to_own_pool (gpointer executor)
{
  tp_executor_shutdown (executor);
  g_assert_false (tp_executor_execute (executor, note_call, NULL, NULL, NULL));
}

static void
assert_nothing_follows (TpExecutor *executor, Counter *n_events)
{
  g_assert_cmpint (counter_get (n_events), ==, 4);
  g_assert_cmpint (tp_executor_get_state (executor), ==, TP_RUN_STATE_TERMINATED);
  note_signal (executor, "notify::state", "late");
  note ("terminated");
}

TEST (terminated_comes_after_all_else)
{
  for (int i = 0; i < 100; i++)
    {
      Counter n_events = { 0 }, n_notified = { 0 };
      g_autoptr (Pool) pool = pool_new_paused ();
      g_autoptr (TpTask) task = tp_task_new (void_work, NULL, NULL);

      count_signal (pool, "notify::state", &n_notified);
      count_signal (pool, "task-rejected", &n_events);
      count_signal (task, "finished", &n_events);
      g_signal_connect (pool, "terminated", G_CALLBACK (assert_nothing_follows), &n_events);

      tp_future_unref (submit_task (pool, task));
      tp_future_unref (
          tp_executor_dispatch (pool, void_work, void_work, &n_events, count_call, NULL));
      tp_future_unref (
          tp_executor_dispatch (pool, void_work, void_work, &n_events, count_call, NULL));
      execute (pool, submit_to_own_pool, pool);
      tp_executor_set_paused (pool, FALSE);

      poll_iterating_until (tp_executor_is_terminated (pool));
      assert_terminates (pool);
      iterate_all ();
      assert_notes ("terminated");
    }
}

TEST_EACH (a_completion_comes_on_the_context_that_asked_for_it, way, ways)
{
  g_autoptr (GMainContext) context = g_main_context_new ();
  g_auto (Job) job = { 0 };
  g_autoptr (Pool) pool = tp_executor_new_single ();

  g_main_context_push_thread_default (context);
  job_submit (&job, pool, way);
  g_main_context_pop_thread_default (context);

  assert_terminates (pool);
  iterate_all ();
  g_assert_cmpint (counter_get (&job.n_done), ==, 0);
  g_assert_cmpint (counter_get (&job.n_released), ==, way == WAY_EXECUTE);

  while (g_main_context_iteration (context, FALSE))
    continue;
}

TEST (a_tasks_signals_come_on_its_context_and_its_callback_on_the_submitters)
{
  g_autoptr (GMainContext) context = g_main_context_new ();
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (TpTask) task = tp_task_new (void_work, NULL, NULL);
  g_autoptr (GAsyncResult) result = NULL;

  note_signal (task, "finished", "finished");
  g_main_context_push_thread_default (context);
  tp_executor_run_async (pool, task, NULL, store_result, &result);
  g_main_context_pop_thread_default (context);

  assert_terminates (pool);
  assert_notes ("finished");
  g_assert_null (result);
  while (result == NULL)
    g_main_context_iteration (context, TRUE);
}

/* No main loop */

TEST (awaiting_delivers_what_this_executor_has_pending_even_on_a_timeout)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (Pool) other = tp_executor_new_single ();

  g_idle_add (redraw, NULL);
  dispatch (other, note_done, (gpointer) "other");
  dispatch (pool, note_done, (gpointer) "own");
  wait_until_idle (other);
  wait_until_idle (pool);

  g_assert_false (tp_executor_await_termination (pool, MILLISECOND, NULL, NULL));
  assert_notes ("own");
}

TEST (awaiting_delivers_async_waits_too)
{
  g_autoptr (Pool) pool = pool_new_paused ();
  g_autoptr (TpFuture) future = submit (pool, void_work, NULL);
  g_autoptr (GAsyncResult) waited = NULL;
  g_autoptr (GAsyncResult) room = NULL;

  tp_future_wait_async (future, NULL, store_result, &waited);
  tp_executor_wait_for_room_async (pool, NULL, store_result, &room);
  assert_terminates (pool);
  g_assert_nonnull (waited);
  g_assert_nonnull (room);
}
