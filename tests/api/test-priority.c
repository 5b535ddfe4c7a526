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

TEST (priority_is_read_at_submission)
{
  TpTask *task = new_noting (f, "second", NULL);

  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_noting (f, "first", NULL));
  start (f, task);
  tp_task_set_priority (task, TP_PRIORITY_HIGHEST);
  gate_open (&f->gate);

  terminate (f);
  assert_notes ("first second");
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
