/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The order in which queued tasks start, are evicted and are handed back. */

#include "harness.h"

static void
start_mixed (Fixture *f)
{
  start (f, new_noting (f, "low1", "priority", TP_PRIORITY_LOW, NULL));
  start (f, new_noting (f, "normal1", NULL));
  start (f, new_noting (f, "highest", "priority", TP_PRIORITY_HIGHEST, NULL));
  start (f, new_noting (f, "lowest", "priority", TP_PRIORITY_LOWEST, NULL));
  start (f, new_noting (f, "high1", "priority", TP_PRIORITY_HIGH, NULL));
  start (f, new_noting (f, "low2", "priority", TP_PRIORITY_LOW, NULL));
  start (f, new_noting (f, "high2", "priority", TP_PRIORITY_HIGH, NULL));
  start (f, new_noting (f, "normal2", NULL));
}

#define MIXED_ORDER "highest high1 high2 normal1 normal2 low1 low2 lowest"

TEST (higher_starts_first_and_equal_in_order)
{
  gate_occupy (&f->gate, f->executor, 1);
  start_mixed (f);
  gate_open (&f->gate);

  terminate (f);
  assert_notes (MIXED_ORDER);
}

TEST (order_holds_across_a_pause)
{
  tp_executor_set_paused (f->executor, TRUE);
  start_mixed (f);
  tp_executor_set_paused (f->executor, FALSE);

  terminate (f);
  assert_notes (MIXED_ORDER);
}

TEST (shutdown_now_hands_back_in_starting_order)
{
  gate_occupy (&f->gate, f->executor, 1);
  start_mixed (f);

  assert_hands_back (f, MIXED_ORDER);
  assert_notes ("");
}

static void
note_bare (gpointer f)
{
  note ("bare");
}

TEST (bare_functions_are_of_normal_priority)
{
  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_noting (f, "low", "priority", TP_PRIORITY_LOW, NULL));
  start (f, new_noting (f, "before", NULL));
  g_assert_true (tp_executor_execute (f->executor, note_bare, f, NULL, NULL));
  start (f, new_noting (f, "after", NULL));
  start (f, new_noting (f, "high", "priority", TP_PRIORITY_HIGH, NULL));
  gate_open (&f->gate);

  terminate (f);
  assert_notes ("high before bare after low");
}

TEST (newcomer_overtakes_a_backlog_that_is_under_way)
{
  tp_executor_set_paused (f->executor, TRUE);
  start (f, new_noting (f, "a", NULL));
  start (f, new_gated (f, NULL));
  start (f, new_noting (f, "b", NULL));
  tp_executor_set_paused (f->executor, FALSE);
  counter_wait (&f->gate.n_entered, 1);

  start (f, new_noting (f, "urgent", "priority", TP_PRIORITY_HIGH, NULL));
  gate_open (&f->gate);
  terminate (f);
  assert_notes ("a urgent b");
}

static void
saturate_for_eviction (Fixture *f, int capacity)
{
  set_pool (f, 1, capacity);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_DISCARD_OLDEST);
  gate_occupy (&f->gate, f->executor, 1);
}

TEST (discard_oldest_evicts_the_oldest_of_the_lowest)
{
  TpFuture *victim;

  saturate_for_eviction (f, 3);
  start (f, new_noting (f, "high", "priority", TP_PRIORITY_HIGH, NULL));
  victim = start (f, new_noting (f, "low1", "priority", TP_PRIORITY_LOW, NULL));
  start (f, new_noting (f, "low2", "priority", TP_PRIORITY_LOW, NULL));
  start (f, new_noting (f, "low3", "priority", TP_PRIORITY_LOW, NULL));

  assert_ends_with (victim, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED);
  assert_hands_back (f, "high low2 low3");
}

TEST (discard_oldest_drops_a_newcomer_that_is_outranked)
{
  saturate_for_eviction (f, 1);
  start (f, new_noting (f, "normal", NULL));

  assert_ends_with (start (f, new_noting (f, "low", "priority", TP_PRIORITY_LOW, NULL)),
                    TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED);
  assert_hands_back (f, "normal");
}

typedef struct
{
  Counter *n_started;
  int turn;
} Ticket;

static void
ticket_work (TpFuture *future, gpointer data)
{
  Ticket *ticket = data;

  ticket->turn = counter_get (ticket->n_started);
  counting_work (future, ticket->n_started);
}

TEST (large_backlog_keeps_its_order_around_cancelled_tasks)
{
  enum
  {
    N = 5000
  };
  g_autofree Ticket *tickets = g_new (Ticket, N);
  g_autofree TpTask **tasks = g_new (TpTask *, N);
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  int turn = 0;

  gate_occupy (&f->gate, f->executor, 1);
  for (int i = 0; i < N; i++)
    {
      tickets[i] = (Ticket){ &f->counter, -1 };
      tasks[i] =
          new_task (f, ticket_work, &tickets[i], "priority",
                    g_rand_int_range (rand, TP_PRIORITY_LOWEST, TP_PRIORITY_HIGHEST + 1), NULL);
      start (f, tasks[i]);
    }
  for (int i = 0; i < N; i += 3)
    g_assert_true (tp_task_cancel (tasks[i]));
  gate_open (&f->gate);
  terminate (f);

  for (int priority = TP_PRIORITY_HIGHEST; priority >= TP_PRIORITY_LOWEST; priority--)
    for (int i = 0; i < N; i++)
      if (tp_task_get_priority (tasks[i]) == priority)
        {
          int expected = i % 3 == 0 ? -1 : turn++;

          g_assert_cmpint (tickets[i].turn, ==, expected);
        }
}

/* Changing the order of tasks that are waiting */

static const char *const places[] = { "queued", "paused", "held-back", NULL };

/* The tasks are named a, b, c and d. */
static void
line_up (Fixture *f, TpTask **tasks)
{
  static const char *const names[] = { "a", "b", "c", "d" };

  tp_task_group_set_max_concurrency (f->group, f->variant == 2);
  if (f->variant == 1)
    tp_executor_set_paused (f->executor, TRUE);
  else
    start_and_enter (f, new_gated (f, "group", f->group, NULL));

  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    {
      tasks[i] = new_noting (f, names[i], "group", f->variant == 2 ? f->group : NULL, NULL);
      start (f, tasks[i]);
    }
}

static void
run_all (Fixture *f)
{
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 4);
  gate_open (&f->gate);
  terminate (f);
}

TEST_EACH (a_new_priority_moves_a_waiting_task, place, places)
{
  TpTask *tasks[4];

  line_up (f, tasks);
  tp_task_set_priority (tasks[0], TP_PRIORITY_LOW);
  g_object_set (tasks[3], "priority", TP_PRIORITY_HIGH, NULL);
  tp_task_set_priority (tasks[1], TP_PRIORITY_NORMAL);

  run_all (f);
  assert_notes ("d b c a");
}

TEST_EACH (move_to_front_overtakes_only_tasks_of_the_same_priority, place, places)
{
  TpTask *tasks[4];

  line_up (f, tasks);
  tp_task_set_priority (tasks[1], TP_PRIORITY_HIGH);
  g_assert_true (tp_task_move_to_front (tasks[2]));
  g_assert_true (tp_task_move_to_front (tasks[3]));

  run_all (f);
  assert_notes ("b d c a");
}

TEST (move_to_front_overtakes_a_backlog_that_is_under_way)
{
  TpTask *last = new_noting (f, "last", NULL);

  tp_executor_set_paused (f->executor, TRUE);
  start (f, new_gated (f, NULL));
  start (f, new_noting (f, "a", NULL));
  start (f, last);
  tp_executor_set_paused (f->executor, FALSE);
  counter_wait (&f->gate.n_entered, 1);

  g_assert_true (tp_task_move_to_front (last));
  gate_open (&f->gate);
  terminate (f);
  assert_notes ("last a");
}

TEST (only_a_waiting_task_can_be_moved)
{
  TpTask *task = new_gated (f, NULL);

  g_assert_false (tp_task_move_to_front (task));
  f->future = start_and_enter (f, task);
  g_assert_false (tp_task_move_to_front (task));
  tp_task_set_priority (task, TP_PRIORITY_HIGH);

  gate_open (&f->gate);
  terminate (f);
  g_assert_false (tp_task_move_to_front (task));
  g_assert_cmpint (counter_get (&f->gate.n_left), ==, 1);
}

TEST (a_delayed_task_keeps_its_delay_and_takes_its_new_priority)
{
  TpTask *never = new_noting (f, "never", "delay", LONG_TIME, NULL);
  TpTask *soon = new_noting (f, "soon", "delay", 4 * SHORT_TIME, NULL);

  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_noting (f, "normal", NULL));
  start (f, never);
  start (f, soon);
  tp_task_set_priority (never, TP_PRIORITY_HIGHEST);
  tp_task_set_priority (soon, TP_PRIORITY_HIGH);

  poll_until (tp_executor_get_queue_length (f->executor) == 2);
  assert_hands_back (f, "soon normal never");
}

static const char *const moments[] = { "on-joining", "later", NULL };

TEST_EACH (a_task_that_joins_raises_the_shared_run_and_never_lowers_it, is_later, moments)
{
  TpTask *urgent = new_echo (f, 0, "key", "k", "priority",
                             is_later ? TP_PRIORITY_NORMAL : TP_PRIORITY_HIGH, NULL);

  tp_task_group_set_key_policy (f->group, TP_KEY_POLICY_JOIN);
  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_noting (f, "other", NULL));
  start_in_group (f, new_noting (f, "shared", "key", "k", NULL));
  start_in_group (f, urgent);
  tp_task_set_priority (urgent, TP_PRIORITY_HIGH);
  start_in_group (f, new_echo (f, 0, "key", "k", "priority", TP_PRIORITY_LOWEST, NULL));

  gate_open (&f->gate);
  terminate (f);
  assert_notes ("shared other");
}

static const char *const workers[] = { "blocked", "running", NULL };

/* A search for each move would take billions of steps. */
TEST_EACH (very_many_moves_run_each_task_once, is_running, workers)
{
  g_autoptr (GPtrArray) tasks = g_ptr_array_new_with_free_func (g_object_unref);
  g_autoptr (GRand) rand = g_rand_new_with_seed (3);

  set_pool (f, 2, -1);
  gate_occupy (&f->gate, f->executor, 2);
  for (int i = 0; i < MANY; i++)
    {
      g_ptr_array_add (tasks, tp_task_new (counting_work, &f->counter, NULL));
      start (f, tasks->pdata[i]);
    }

  if (is_running)
    gate_open (&f->gate);
  for (int i = 0; i < 2 * MANY; i++)
    {
      TpTask *task = tasks->pdata[g_rand_int_range (rand, 0, MANY)];

      if (i % 2 == 0)
        tp_task_set_priority (task,
                              g_rand_int_range (rand, TP_PRIORITY_LOWEST, TP_PRIORITY_HIGHEST + 1));
      else
        g_assert_true (tp_task_move_to_front (task) || is_running);
    }

  gate_open (&f->gate);
  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), ==, MANY);
}
