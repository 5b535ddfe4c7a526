/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Which task gets the place of a worker that waits, and when. */

#include "harness.h"

/* The ways in which one task can wait for another. */
enum
{
  DIRECTLY,
  THROUGH_ALL,
  THROUGH_ANY,
  THROUGH_CONTINUATION,
  THROUGH_OTHER_POOL,
  BY_JOINING,
};

static const char *const routes[] = { "directly",   "all",  "any", "continuation",
                                      "other-pool", "join", NULL };

static void
wait_by_route (Fixture *f, TpFuture *future)
{
  TpExecutor *other = keep (f, tp_executor_new_single ());

  if (f->variant == THROUGH_ALL)
    future = keep_future (f, tp_future_all (&future, 1));
  else if (f->variant == THROUGH_ANY)
    future = keep_future (f, tp_future_any (&future, 1));
  else if (f->variant == THROUGH_CONTINUATION)
    future = keep_future (f, tp_future_chain_with (future, f->executor, add_one, NULL, NULL, NULL));
  else if (f->variant == THROUGH_OTHER_POOL)
    future = start_on (f, other, new_task (f, waiting_work, future, NULL));

  if (f->variant == BY_JOINING)
    g_assert_true (tp_future_join (future, -1, NULL, NULL));
  else
    wait_for (future);
}

static void
wait_until_blocked (void)
{
  wait_until_still ("pool", SHORT_TIME);
}

/* A task's own children */

static void
wait_for_own_child (TpFuture *future, gpointer f)
{
  wait_by_route (f, start (f, new_noting (f, "child", NULL)));
  note_work (future, (gpointer) "parent");
}

TEST_EACH (a_child_overtakes_the_queue_and_nothing_else_starts, route, routes)
{
  tp_executor_set_paused (f->executor, TRUE);
  start (f, new_task (f, wait_for_own_child, f, NULL));
  f->future = start (f, new_noting (f, "unrelated", NULL));
  tp_executor_set_paused (f->executor, FALSE);

  assert_succeeds (f->future);
  assert_notes ("child parent unrelated");
}

TEST (a_child_starts_at_once_though_another_worker_could_get_to_it)
{
  set_pool (f, 2, -1);
  gate_occupy (&f->gate, f->executor, 1);

  assert_succeeds (start (f, new_task (f, wait_for_own_child, f, NULL)));
  assert_notes ("child parent");
}

TEST (an_idle_worker_is_used_before_a_spare_thread)
{
  set_pool (f, 2, -1);
  count_new_threads (f->executor, &f->counter);
  tp_executor_prestart_all_core_threads (f->executor);

  for (int i = 0; i < 20; i++)
    {
      poll_until (count_threads ("pool-") == 2);
      wait_until_still ("pool", MILLISECOND);
      assert_succeeds (start (f, new_task (f, wait_for_own_child, f, NULL)));
    }

  g_assert_cmpint (counter_get (&f->counter), ==, 2);
}

static void
poll_three_times (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  counter_add (&f->counter);
  if (counter_get (&f->counter) == 3)
    tp_future_cancel (future, FALSE);
  tp_future_return_void (future);
}

static void
wait_for_own_series (Fixture *f)
{
  TpFuture *series = tp_executor_schedule_with_fixed_delay (
      f->executor, new_task (f, poll_three_times, f, NULL), SHORT_TIME, SHORT_TIME, NULL);

  g_assert_true (tp_future_join (keep_future (f, series), -1, NULL, NULL));
}

TEST (each_round_of_a_series_gets_the_place)
{
  call_on_worker (f, wait_for_own_series, NULL);
  g_assert_cmpint (counter_get (&f->counter), ==, 3);
}

/* Waits whose cost must grow no faster than the number of children. */

#define N_CHILDREN 10000

static void
give_up (TpFuture *future, gpointer data)
{
  tp_future_cancel (future, FALSE);
}

static void
wait_for_any_of_many (Fixture *f)
{
  g_autoptr (GPtrArray) children = g_ptr_array_new ();

  for (int i = 1; i <= N_CHILDREN; i++)
    g_ptr_array_add (
        children,
        keep_future (f, submit (f->executor, i < N_CHILDREN ? give_up : void_work, NULL)));

  wait_for (keep_future (f, tp_future_any ((TpFuture **) children->pdata, children->len)));
}

TEST (only_the_last_of_many_children_succeeds) { call_on_worker (f, wait_for_any_of_many, NULL); }

static void
wait_for_nested_combinations (Fixture *f)
{
  TpFuture *both[2] = { keep_future (f, submit (f->executor, void_work, NULL)) };

  for (int i = 0; i < N_CHILDREN; i++)
    {
      both[1] = keep_future (f, submit (f->executor, counting_work, &f->counter));
      both[0] = keep_future (f, tp_future_all (both, 2));
    }

  wait_for (both[0]);
}

TEST (many_children_are_combined_two_at_a_time)
{
  call_on_worker (f, wait_for_nested_combinations, NULL);
  g_assert_cmpint (counter_get (&f->counter), ==, N_CHILDREN);
}

/* ThreadSanitizer slows down with each thread. */
#define DEPTH (UNDER_THREAD_SANITIZER ? 60 : 500)

static void
recurse_in_group (TpFuture *future, gpointer data)
{
  Fixture *f = data;
  TpFuture *children[2];

  counter_add (&f->counter);
  if (counter_get (&f->counter) < DEPTH)
    {
      children[0] = start_in_group (f, new_task (f, recurse_in_group, f, NULL));
      children[1] = start_in_group (f, new_echo (f, 0, NULL));
      wait_for (keep_future (f, tp_future_all (children, 2)));
    }
  tp_future_return_void (future);
}

TEST (deep_recursion_in_a_limited_group_leaves_a_child_at_each_level)
{
  Counter n_threads = { 0 };

  count_new_threads (f->executor, &n_threads);
  tp_task_group_set_max_concurrency (f->group, 2);
  assert_succeeds (start_in_group (f, new_task (f, recurse_in_group, f, NULL)));
  g_assert_cmpint (counter_get (&f->counter), ==, DEPTH);
  terminate (f);
}

/* The tasks of others */

static void
wait_for_stranger (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  counter_add (&f->counter);
  wait_by_route (f, f->future);
  note_work (future, (gpointer) "waiter");
}

/* Leaves the pool paused, with the queue: waiter, unrelated, awaited. */
static TpFuture *
queue_a_waiter (Fixture *f)
{
  TpFuture *waiter;

  tp_executor_set_paused (f->executor, TRUE);
  waiter = start (f, new_task (f, wait_for_stranger, f, NULL));
  start (f, new_noting (f, "unrelated", NULL));
  f->future = start (f, new_noting (f, "awaited", NULL));

  return waiter;
}

TEST_EACH (a_stranger_waits_its_turn_while_another_worker_can_move, route, routes)
{
  TpFuture *waiter;

  set_pool (f, 2, -1);
  gate_occupy (&f->gate, f->executor, 1);
  waiter = queue_a_waiter (f);
  tp_executor_set_paused (f->executor, FALSE);

  counter_wait (&f->counter, 1);
  wait_until_blocked ();
  assert_notes ("");

  gate_open (&f->gate);
  assert_succeeds (waiter);
  assert_notes ("unrelated awaited waiter");
}

TEST_EACH (a_stranger_gets_the_place_when_nothing_else_can_move, route, routes)
{
  TpFuture *waiter = queue_a_waiter (f);

  tp_executor_set_paused (f->executor, FALSE);
  assert_succeeds (waiter);
  settle (f);
  assert_notes ("awaited waiter unrelated");
}

static void
pass_gate_and_wait (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  gate_pass (&f->gate);
  waiting_work (future, keep_future (f, tp_task_get_future (f->task)));
}

static const char *const endings[] = { "blocks", "is-dismissed", NULL };

TEST_EACH (a_stranger_gets_the_place_when_the_last_free_worker, is_dismissed, endings)
{
  TpFuture *waiter;

  set_pool (f, 2, -1);
  f->variant = DIRECTLY;
  start_and_enter (f,
                   is_dismissed ? new_gated (f, NULL) : new_task (f, pass_gate_and_wait, f, NULL));

  tp_executor_set_paused (f->executor, TRUE);
  f->task = new_task (f, wait_for_stranger, f, NULL);
  waiter = start (f, f->task);
  f->future = start (f, new_noting (f, "awaited", NULL));
  tp_executor_set_paused (f->executor, FALSE);
  counter_wait (&f->counter, 1);
  wait_until_blocked ();

  if (is_dismissed)
    set_pool (f, 1, -1);
  gate_open (&f->gate);
  assert_succeeds (waiter);
  assert_notes ("awaited waiter");
}

TEST (a_wait_for_another_pool_starts_nothing_in_a_single_pool)
{
  TpExecutor *other = keep (f, tp_executor_new_single ());
  TpFuture *elsewhere = start_on (f, other, new_gated (f, NULL));

  f->variant = THROUGH_ALL;
  f->future = elsewhere;
  start (f, new_task (f, wait_for_stranger, f, NULL));
  start (f, new_noting (f, "next", NULL));
  counter_wait (&f->counter, 1);
  wait_until_blocked ();
  assert_notes ("");

  gate_open (&f->gate);
  settle (f);
  assert_notes ("waiter next");
}

/* Each link waits for the one before it. */
static void
wait_for_a_long_chain (Fixture *f)
{
  TpFuture *last = start (f, new_echo (f, 0, NULL));

  for (int i = 0; i < (f->variant == 0 ? 300 : 10000); i++)
    last = start (f, new_task (f, waiting_work, last, NULL));

  wait_for (last);
}

static const char *const sizes[] = { "one-worker", "two-workers", NULL };

TEST_EACH (a_long_chain_of_waits_ends, has_two, sizes)
{
  set_pool (f, has_two ? 2 : 1, -1);
  count_new_threads (f->executor, &f->counter);
  call_on_worker (f, wait_for_a_long_chain, NULL);

  /* The second worker takes the links in their order, and never has to wait for long. */
  if (has_two)
    g_assert_cmpint (counter_get (&f->counter), <=, 8);
}

TEST (any_of_a_strangers_many_tasks_takes_linear_time)
{
  g_autoptr (GPtrArray) tasks = g_ptr_array_new ();
  TpFuture *waiter = queue_a_waiter (f);

  for (int i = 0; i < MANY / 2; i++)
    g_ptr_array_add (tasks, keep_future (f, submit (f->executor, give_up, NULL)));
  g_ptr_array_add (tasks, f->future);
  f->future = keep_future (f, tp_future_any ((TpFuture **) tasks->pdata, tasks->len));
  tp_executor_set_paused (f->executor, FALSE);

  assert_succeeds (waiter);
  settle (f);
  assert_notes ("awaited waiter unrelated");
}

TEST_EACH (a_long_chain_of_a_strangers_continuations_takes_linear_time, has_two, sizes)
{
  TpFuture *waiter;

  set_pool (f, 1 + has_two, -1);
  waiter = queue_a_waiter (f);
  for (int i = 0; i < N_CHILDREN; i++)
    f->future =
        keep_future (f, tp_future_chain_with (f->future, f->executor, add_one, NULL, NULL, NULL));
  tp_executor_set_paused (f->executor, FALSE);

  assert_succeeds (waiter);
  assert_returns (f->future, N_CHILDREN);
  settle (f);
  if (has_two)
    g_free (take_notes ()); /* in any order */
  else
    assert_notes ("awaited waiter unrelated");
}

TEST (a_long_chain_that_is_cancelled_in_the_middle_does_not_wait_for_its_head)
{
  g_autoptr (Pool) other = tp_executor_new_single ();
  TpFuture *link = start_on (f, other, new_gated (f, NULL));
  TpFuture *middle = NULL, *waiter;

  for (int i = 0; i < 200; i++)
    {
      link = keep_future (f, tp_future_chain_with (link, f->executor, add_one, NULL, NULL, NULL));
      middle = i == 100 ? link : middle;
    }

  waiter = keep_future (f, submit (f->executor, waiting_work, link));
  poll_until (tp_future_get_state (waiter) == TP_TASK_STATE_RUNNING);
  wait_until_blocked ();

  tp_future_cancel (middle, FALSE);
  poll_until (tp_future_is_cancelled (waiter));
  gate_open (&f->gate);
}

/* Taking the place back */

static void
wait_for_gated_child (TpFuture *future, gpointer data)
{
  Fixture *f = data;
  g_autoptr (GError) error = NULL;

  f->future = start (f, new_gated (f, NULL));
  tp_future_wait (f->future, -1, f->cancellable, &error);
  tp_future_return_error (future, error);
}

TEST (a_cancellable_ends_the_wait_while_the_child_runs_on)
{
  TpFuture *parent = start_and_enter (f, new_task (f, wait_for_gated_child, f, NULL));

  g_cancellable_cancel (f->cancellable);
  assert_cancelled (parent);
  g_assert_cmpint (tp_future_get_state (f->future), ==, TP_TASK_STATE_RUNNING);

  gate_open (&f->gate);
  assert_succeeds (f->future);
  settle (f);
}

static void
wait_for_child_or_stranger (TpFuture *future, gpointer data)
{
  Fixture *f = data;
  TpFuture *inputs[] = { start (f, new_gated (f, NULL)), f->future };

  wait_for (keep_future (f, tp_future_any (inputs, 2)));
  tp_future_return_int (future, counter_get (&f->gate.n_entered) - counter_get (&f->gate.n_left));
}

TEST (a_waiter_does_not_run_beside_the_task_that_has_its_place)
{
  TpExecutor *other = keep (f, tp_executor_new_single ());
  TpFuture *parent;

  tp_executor_set_paused (other, TRUE);
  f->future = start_on (f, other, new_echo (f, 1, NULL));
  parent = start_and_enter (f, new_task (f, wait_for_child_or_stranger, f, NULL));

  tp_executor_set_paused (other, FALSE);
  assert_succeeds (f->future);
  wait_until_blocked ();
  gate_open (&f->gate);
  assert_returns (parent, 0);
}

static void
wait_for_gated_stranger (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  counter_add (&f->counter);
  wait_for (keep_future (f, tp_task_get_future (f->task)));
  note_work (future, (gpointer) "child");
}

static void
leave_a_waiting_child_behind (TpFuture *future, gpointer data)
{
  Fixture *f = data;
  TpFuture *inputs[] = { start (f, new_task (f, wait_for_gated_stranger, f, NULL)), f->future };

  tp_future_wait (keep_future (f, tp_future_any (inputs, 2)), -1, f->cancellable, NULL);
  note_work (future, (gpointer) "parent");
}

static const char *const causes[] = { "is-satisfied", "is-cancelled", NULL };

TEST_EACH (a_child_that_waits_gets_a_place_again_after_its_parents_wait, is_cancelled, causes)
{
  TpExecutor *other = keep (f, tp_executor_new_fixed (2));
  TpFuture *parent;

  f->task = new_gated (f, NULL);
  start_on (f, other, f->task);
  counter_wait (&f->gate.n_entered, 1);
  tp_executor_set_paused (other, TRUE);
  f->future = start_on (f, other, new_echo (f, 1, NULL));

  parent = start (f, new_task (f, leave_a_waiting_child_behind, f, NULL));
  counter_wait (&f->counter, 1);
  wait_until_blocked ();

  if (is_cancelled)
    g_cancellable_cancel (f->cancellable);
  else
    tp_executor_set_paused (other, FALSE);
  assert_succeeds (parent);

  gate_open (&f->gate);
  iterate_until_notes ("parent child");
}

static void
leave_a_series_behind (TpFuture *future, gpointer data)
{
  Fixture *f = data;
  TpFuture *series =
      tp_executor_schedule_with_fixed_delay (f->executor, new_gated (f, NULL), 0, LONG_TIME, NULL);

  tp_future_wait (keep_future (f, series), -1, f->cancellable, NULL);
  tp_future_return_void (future);
}

TEST (a_series_that_is_left_behind_keeps_the_place_only_for_its_round)
{
  TpFuture *parent = start (f, new_task (f, leave_a_series_behind, f, NULL));

  counter_wait (&f->gate.n_entered, 1);
  g_cancellable_cancel (f->cancellable);
  assert_succeeds (parent);
  wait_until_blocked ();

  gate_open (&f->gate);
  assert_returns (start (f, new_echo (f, 1, NULL)), 1);
}

/* Group slots */

typedef struct
{
  Fixture *f;
  int depth;
  atomic_int *n_running;
} Level;

static void
descend_in_group (TpFuture *future, gpointer data)
{
  Level *level = data;
  Level below = { level->f, level->depth - 1, level->n_running };
  Fixture *f = level->f;
  gint64 n_tasks = 1;

  for (int i = 0; i < 2 && level->depth > 0; i++)
    {
      TpFuture *child;

      g_assert_cmpint (atomic_fetch_add (level->n_running, 1), <, 2);
      child = start_in_group (f, new_task (f, descend_in_group, &below, NULL));
      atomic_fetch_sub (level->n_running, 1);
      n_tasks += wait_for (child);
    }

  tp_future_return_int (future, n_tasks);
}

TEST_EACH (a_limited_group_lends_its_slots, has_two, sizes)
{
  atomic_int n_running = 0;
  Level top = { f, 6, &n_running };
  TpFuture *roots[4];

  set_pool (f, has_two ? 2 : 1, -1);
  tp_task_group_set_max_concurrency (f->group, 2);

  for (guint i = 0; i < G_N_ELEMENTS (roots); i++)
    roots[i] = start_in_group (f, new_task (f, descend_in_group, &top, NULL));
  for (guint i = 0; i < G_N_ELEMENTS (roots); i++)
    assert_returns (roots[i], 127);
}

TEST (a_slot_goes_only_to_the_held_task_that_is_waited_for)
{
  TpFuture *waiters[2];

  set_pool (f, 4, -1);
  tp_task_group_set_max_concurrency (f->group, 2);
  f->task = new_noting (f, "awaited", NULL);

  for (int i = 0; i < 2; i++)
    waiters[i] = start_and_enter (f, new_task (f, pass_gate_and_wait, f, "group", f->group, NULL));
  f->future = start_in_group (f, new_noting (f, "unrelated", NULL));
  start_in_group (f, f->task);
  gate_open (&f->gate);

  assert_succeeds (waiters[0]);
  assert_succeeds (waiters[1]);
  assert_succeeds (f->future);
  assert_notes ("awaited unrelated");
}

static void
wait_for_combinations_that_it_drops (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  for (int i = 0; i < 1000; i++)
    {
      TpFuture *child = start_in_group (f, new_echo (f, 1, NULL));
      TpFuture *inputs[] = { tp_future_any (&child, 1),
                             start_in_group (f, new_echo (f, 2, "delay", MILLISECOND / 2, NULL)) };
      g_autoptr (TpFuture) all = tp_future_all (inputs, 2);

      tp_future_unref (inputs[0]);
      wait_for (all);
    }
  tp_future_return_void (future);
}

/* The child borrows a slot, an idle worker runs it, and the inner combination is freed while the
 * waiter is still looking. It takes AddressSanitizer to see a late use. */
TEST (a_combination_may_be_freed_while_a_slot_is_lent_through_it)
{
  set_pool (f, 4, -1);
  tp_executor_prestart_all_core_threads (f->executor);
  tp_task_group_set_max_concurrency (f->group, 2);
  start_in_group (f, new_gated (f, NULL));

  assert_succeeds (start_in_group (f, new_task (f, wait_for_combinations_that_it_drops, f, NULL)));
  gate_open (&f->gate);
}
