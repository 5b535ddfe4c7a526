/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Workers that wait for combinations, continuations and held-back tasks. */

#include "harness.h"

enum
{
  AWAIT_ALL,
  AWAIT_CONTINUATION,
  AWAIT_HELD_TASK,
  AWAIT_CONTINUATION_ELSEWHERE,
};

static const char *const awaited[] = { "all", "continuation", "held-task", "continuation-elsewhere",
                                       NULL };

static TpFuture *
start_child (Fixture *f)
{
  g_autoptr (TpTask) task = tp_task_new (counting_work, &f->counter, NULL);

  if (f->variant == AWAIT_HELD_TASK)
    tp_task_set_group (task, f->group);

  return tp_executor_submit_task (f->executor, task, NULL);
}

static void
parent_work (TpFuture *future, gpointer data)
{
  Fixture *f = data;
  g_autoptr (TpFuture) first = start_child (f);
  g_autoptr (TpFuture) second = start_child (f);
  g_autoptr (TpFuture) last = NULL;

  if (f->variant == AWAIT_ALL)
    last = tp_future_all ((TpFuture *[]){ first, second }, 2);
  else if (f->variant == AWAIT_HELD_TASK)
    last = tp_future_ref (second);
  else
    last = tp_future_chain_with (
        second, f->variant == AWAIT_CONTINUATION ? f->executor : tp_executor_get_default (),
        add_one, NULL, NULL, NULL);

  waiting_work (future, last);
}

static TpFuture *
start_parent (Fixture *f)
{
  tp_task_group_set_max_concurrency (f->group, 1);

  return keep_future (f, tp_executor_submit (f->executor, parent_work, f, NULL, NULL));
}

TEST_EACH (many_queued_parents_finish_on_one_worker, variant, awaited)
{
  TpFuture *parents[2000];

  tp_executor_set_paused (f->executor, TRUE);
  for (gsize i = 0; i < G_N_ELEMENTS (parents); i++)
    parents[i] = start_parent (f);
  tp_executor_set_paused (f->executor, FALSE);

  for (gsize i = 0; i < G_N_ELEMENTS (parents); i++)
    assert_succeeds (parents[i]);
  counter_wait (&f->counter, 2 * G_N_ELEMENTS (parents));
}

TEST_EACH (a_queued_task_can_wait_for_the_parent, variant, awaited)
{
  TpFuture *follower;

  tp_executor_set_paused (f->executor, TRUE);
  follower =
      keep_future (f, tp_executor_submit (f->executor, waiting_work, start_parent (f), NULL, NULL));
  tp_executor_set_paused (f->executor, FALSE);

  assert_succeeds (follower);
}

TEST_EACH (a_parent_does_not_wait_for_a_busy_worker, variant, awaited)
{
  set_pool (f, 2, -1);
  gate_occupy (&f->gate, f->executor, 1);

  assert_succeeds (start_parent (f));
  gate_open (&f->gate);
}

static void
wait_for_either_child (TpFuture *future, gpointer f)
{
  g_autoptr (TpFuture) first = start_child (f);
  g_autoptr (TpFuture) second = start_child (f);
  g_autoptr (TpFuture) either = tp_future_any ((TpFuture *[]){ first, second }, 2);

  waiting_work (future, either);
}

TEST (many_queued_parents_can_wait_for_any)
{
  TpFuture *parents[5000];

  tp_executor_set_paused (f->executor, TRUE);
  for (gsize i = 0; i < G_N_ELEMENTS (parents); i++)
    {
      parents[i] =
          keep_future (f, tp_executor_submit (f->executor, wait_for_either_child, f, NULL, NULL));
      g_assert_true (tp_executor_execute (f->executor, count_call, &f->counter, NULL, NULL));
    }
  tp_executor_set_paused (f->executor, FALSE);

  for (gsize i = 0; i < G_N_ELEMENTS (parents); i++)
    assert_succeeds (parents[i]);
  counter_wait (&f->counter, 3 * G_N_ELEMENTS (parents));
}

typedef struct
{
  TpExecutor *executor;
  int n;
} Fibonacci;

static void
fibonacci_work (TpFuture *future, gpointer data)
{
  Fibonacci *self = data;
  Fibonacci parts[] = { { self->executor, self->n - 1 }, { self->executor, self->n - 2 } };
  g_autoptr (TpFuture) a = NULL;
  g_autoptr (TpFuture) b = NULL;
  g_autoptr (TpFuture) both = NULL;

  if (self->n < 2)
    {
      tp_future_return_int (future, self->n);
      return;
    }

  a = tp_executor_submit (self->executor, fibonacci_work, &parts[0], NULL, NULL);
  b = tp_executor_submit (self->executor, fibonacci_work, &parts[1], NULL, NULL);
  both = tp_future_all ((TpFuture *[]){ a, b }, 2);
  g_assert_true (tp_future_wait (both, -1, NULL, NULL));

  tp_future_return_int (future, g_value_get_int64 (tp_future_get_value (a)) +
                                    g_value_get_int64 (tp_future_get_value (b)));
}

static const char *const sizes[] = { "one-worker", "four-workers", NULL };

TEST_EACH (fork_and_join_finishes, variant, sizes)
{
  Fibonacci root = { f->executor, 18 };

  set_pool (f, variant == 0 ? 1 : 4, -1);
  assert_returns (
      keep_future (f, tp_executor_submit (f->executor, fibonacci_work, &root, NULL, NULL)), 2584);
}
