/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The order in which queued tasks start, are evicted and are handed back. */

#include "fixture.h"

static void
start_mixed (Fixture *f)
{
  start (f, new_traced (f, "low1", "priority", TP_PRIORITY_LOW, NULL));
  start (f, new_traced (f, "normal1", NULL));
  start (f, new_traced (f, "highest", "priority", TP_PRIORITY_HIGHEST, NULL));
  start (f, new_traced (f, "lowest", "priority", TP_PRIORITY_LOWEST, NULL));
  start (f, new_traced (f, "high1", "priority", TP_PRIORITY_HIGH, NULL));
  start (f, new_traced (f, "low2", "priority", TP_PRIORITY_LOW, NULL));
  start (f, new_traced (f, "high2", "priority", TP_PRIORITY_HIGH, NULL));
  start (f, new_traced (f, "normal2", NULL));
}

#define MIXED_ORDER "highest high1 high2 normal1 normal2 low1 low2 lowest"

static void
test_higher_starts_first_and_equal_in_order (Fixture *f)
{
  gate_occupy (&f->gate, f->executor, 1);
  start_mixed (f);
  gate_open (&f->gate);

  terminate (f);
  assert_trace (f, MIXED_ORDER);
}

static void
test_order_holds_across_a_pause (Fixture *f)
{
  tp_executor_set_paused (f->executor, TRUE);
  start_mixed (f);
  tp_executor_set_paused (f->executor, FALSE);

  terminate (f);
  assert_trace (f, MIXED_ORDER);
}

static void
test_shutdown_now_hands_back_in_starting_order (Fixture *f)
{
  gate_occupy (&f->gate, f->executor, 1);
  start_mixed (f);

  assert_hands_back (f, MIXED_ORDER);
  assert_trace (f, "");
}

static void
trace_bare (gpointer f)
{
  trace (f, "bare");
}

static void
test_bare_functions_are_of_normal_priority (Fixture *f)
{
  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_traced (f, "low", "priority", TP_PRIORITY_LOW, NULL));
  start (f, new_traced (f, "before", NULL));
  g_assert_true (tp_executor_execute (f->executor, trace_bare, f, NULL, NULL));
  start (f, new_traced (f, "after", NULL));
  start (f, new_traced (f, "high", "priority", TP_PRIORITY_HIGH, NULL));
  gate_open (&f->gate);

  terminate (f);
  assert_trace (f, "high before bare after low");
}

static void
test_newcomer_overtakes_a_backlog_that_is_under_way (Fixture *f)
{
  tp_executor_set_paused (f->executor, TRUE);
  start (f, new_traced (f, "a", NULL));
  start (f, new_gated (f, NULL));
  start (f, new_traced (f, "b", NULL));
  tp_executor_set_paused (f->executor, FALSE);
  counter_wait (&f->gate.n_entered, 1);

  start (f, new_traced (f, "urgent", "priority", TP_PRIORITY_HIGH, NULL));
  gate_open (&f->gate);
  terminate (f);
  assert_trace (f, "a urgent b");
}

static void
test_priority_is_read_at_submission (Fixture *f)
{
  TpTask *task = new_traced (f, "second", NULL);

  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_traced (f, "first", NULL));
  start (f, task);
  tp_task_set_priority (task, TP_PRIORITY_HIGHEST);
  gate_open (&f->gate);

  terminate (f);
  assert_trace (f, "first second");
}

static void
saturate_for_eviction (Fixture *f, int capacity)
{
  set_pool (f, 1, capacity);
  tp_executor_set_rejection_policy (f->executor, TP_REJECTION_POLICY_DISCARD_OLDEST);
  gate_occupy (&f->gate, f->executor, 1);
}

static void
test_discard_oldest_evicts_the_oldest_of_the_lowest (Fixture *f)
{
  TpFuture *victim;

  saturate_for_eviction (f, 3);
  start (f, new_traced (f, "high", "priority", TP_PRIORITY_HIGH, NULL));
  victim = start (f, new_traced (f, "low1", "priority", TP_PRIORITY_LOW, NULL));
  start (f, new_traced (f, "low2", "priority", TP_PRIORITY_LOW, NULL));
  start (f, new_traced (f, "low3", "priority", TP_PRIORITY_LOW, NULL));

  assert_ends_with (victim, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED);
  assert_hands_back (f, "high low2 low3");
}

static void
test_discard_oldest_drops_a_newcomer_that_is_outranked (Fixture *f)
{
  saturate_for_eviction (f, 1);
  start (f, new_traced (f, "normal", NULL));

  assert_ends_with (start (f, new_traced (f, "low", "priority", TP_PRIORITY_LOW, NULL)),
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

static void
test_large_backlog_keeps_its_order_around_cancelled_tasks (Fixture *f)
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

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  add_test ("/priority/higher-starts-first-and-equal-in-order",
            test_higher_starts_first_and_equal_in_order);
  add_test ("/priority/order-holds-across-a-pause", test_order_holds_across_a_pause);
  add_test ("/priority/shutdown-now-hands-back-in-starting-order",
            test_shutdown_now_hands_back_in_starting_order);
  add_test ("/priority/bare-functions-are-of-normal-priority",
            test_bare_functions_are_of_normal_priority);
  add_test ("/priority/newcomer-overtakes-a-backlog-that-is-under-way",
            test_newcomer_overtakes_a_backlog_that_is_under_way);
  add_test ("/priority/priority-is-read-at-submission", test_priority_is_read_at_submission);
  add_test ("/priority/discard-oldest-evicts-the-oldest-of-the-lowest",
            test_discard_oldest_evicts_the_oldest_of_the_lowest);
  add_test ("/priority/discard-oldest-drops-a-newcomer-that-is-outranked",
            test_discard_oldest_drops_a_newcomer_that_is_outranked);
  add_test ("/priority/large-backlog-keeps-its-order-around-cancelled-tasks",
            test_large_backlog_keeps_its_order_around_cancelled_tasks);

  return g_test_run ();
}
