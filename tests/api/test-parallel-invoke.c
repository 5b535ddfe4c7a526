/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Fork and join. */

#include "harness.h"

#include <pthread.h>

#define SMALL_STACK ((gsize) 128 * 1024)

/* A sum over a tree whose shape follows from its seed. */
typedef struct
{
  TpExecutor *executor;
  guint32 seed;
  guint begin, end;
  guint64 sum;
  gboolean used_another_thread;
} Tree;

static _Thread_local const Tree *innermost;

static void
sum_tree (gpointer data)
{
  Tree *tree = data;
  const Tree *outer = innermost;

  /* Whatever a thread runs while it waits lies within the call that it waits in. */
  g_assert_true (outer == NULL || (outer->begin <= tree->begin && tree->end <= outer->end));
  innermost = tree;
  tree->used_another_thread = outer == NULL;

  if (tree->end - tree->begin == 1)
    tree->sum += tree->begin;
  else
    {
      guint32 seed = tree->seed * 1664525 + 1013904223;
      guint cut = tree->begin + 1 + (seed >> 8) % (tree->end - tree->begin - 1);
      Tree left = { tree->executor, seed, tree->begin, cut };
      Tree right = { tree->executor, ~seed, cut, tree->end };

      tp_executor_parallel_invoke (tree->executor, sum_tree, &left, sum_tree, &right);
      tree->sum += left.sum + right.sum;
      tree->used_another_thread |= left.used_another_thread || right.used_another_thread;
    }

  innermost = outer;
}

/* Returns whether any other thread took part. */
static gboolean
assert_sums (TpExecutor *executor, guint32 seed, guint n)
{
  const Tree whole = { .end = n };
  Tree tree = { executor, seed, 0, n };

  innermost = &whole;
  sum_tree (&tree);
  innermost = NULL;
  g_assert_cmpuint (tree.sum, ==, (guint64) n * (n - 1) / 2);

  return tree.used_another_thread;
}

static void
sum_many_trees (Fixture *f)
{
  for (guint32 seed = 0; seed < 60; seed++)
    assert_sums (f->executor, seed, 2u << seed % 15);
}

TEST (each_function_runs_once_on_pools_of_any_size)
{
  static const guint sizes[] = { 1, 2, 3, 8 };

  for (guint i = 0; i < G_N_ELEMENTS (sizes); i++)
    for (int capacity = -1; capacity <= 1; capacity++)
      {
        set_pool (f, sizes[i], capacity);
        sum_many_trees (f);
      }
}

TEST (a_task_can_fork_on_its_own_pool)
{
  for (guint size = 1; size <= 3; size++)
    {
      set_pool (f, size, -1);
      call_on_worker (f, sum_many_trees, NULL);
    }
}

TEST (several_tasks_fork_at_once)
{
  set_pool (f, 3, -1);
  for (int i = 0; i < 4; i++)
    execute (f->executor, (TpExecuteFunc) sum_many_trees, f);
  sum_many_trees (f);
  terminate (f);
}

static void
assert_caller_does_all (Fixture *f)
{
  guint queue_length = tp_executor_get_queue_length (f->executor);

  g_assert_false (assert_sums (f->executor, 1, 1000));
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, queue_length);
  g_assert_cmpuint (tp_executor_get_rejected_count (f->executor), ==, 0);
}

TEST (caller_does_all_on_a_paused_pool)
{
  tp_executor_set_paused (f->executor, TRUE);
  assert_caller_does_all (f);
}

TEST (caller_does_all_after_a_shutdown)
{
  terminate (f);
  assert_caller_does_all (f);
}

TEST_EACH (caller_does_all_and_no_other_task_on_a_full_pool, policy, policies)
{
  set_pool (f, 1, 1);
  tp_executor_set_rejection_policy (f->executor, policy);
  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_noting (f, "queued", NULL));

  assert_caller_does_all (f);
  assert_notes ("");
  assert_hands_back (f, "queued");
}

/* The tests below hold one part until another thread has run a certain other one. */

static void
await_count (gpointer counter)
{
  counter_wait (counter, 1);
}

static void
free_worker_and_await_count (gpointer data)
{
  Fixture *f = data;

  gate_open (&f->gate);
  counter_wait (&f->counter, 1);
}

static const char *const queues[] = { "unbounded", "bounded", NULL };

TEST_EACH (part_behind_a_long_leaf_goes_to_a_worker_that_comes_free, is_bounded, queues)
{
  set_pool (f, 1, is_bounded ? 1 : -1);
  gate_occupy (&f->gate, f->executor, 1);
  tp_executor_parallel_invoke (f->executor, free_worker_and_await_count, f, count_call,
                               &f->counter);
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

static void
need_another_thread (gpointer data)
{
  Fixture *f = data;
  Counter counter = { 0 };

  tp_executor_parallel_invoke (f->executor, await_count, &counter, count_call, &counter);
}

static void
need_another_thread_often (gpointer data)
{
  Fixture *f = data;

  counter_wait (&f->counter, 1);
  for (int i = 0; i < 300; i++)
    need_another_thread (f);
}

TEST (helper_comes_back_for_each_new_part)
{
  tp_executor_parallel_invoke (f->executor, need_another_thread_often, f, count_call, &f->counter);
  g_assert_cmpuint (tp_executor_get_largest_pool_size (f->executor), ==, 1);
}

static void
fork_once_the_caller_sleeps (gpointer data)
{
  Fixture *f = data;

  counter_add (&f->counter);
  poll_until (threads_are_asleep ("caller"));
  need_another_thread_often (f);
}

static gpointer
wait_for_a_part_that_forks (gpointer data)
{
  Fixture *f = data;

  tp_executor_parallel_invoke (f->executor, await_count, &f->counter, fork_once_the_caller_sleeps,
                               f);

  return f;
}

TEST (sleeping_caller_wakes_for_the_parts_of_the_part_that_it_awaits)
{
  g_assert_true (g_thread_join (g_thread_new ("caller", wait_for_a_part_that_forks, f)) == f);
}

static void
meet_three_others (gpointer counter)
{
  counter_add (counter);
  counter_wait (counter, 4);
}

static void
fork_two_that_meet (gpointer data)
{
  Fixture *f = data;

  tp_executor_parallel_invoke (f->executor, meet_three_others, &f->counter, meet_three_others,
                               &f->counter);
}

TEST (as_many_threads_take_part_as_the_pool_has)
{
  set_pool (f, 4, -1);
  tp_executor_parallel_invoke (f->executor, fork_two_that_meet, f, fork_two_that_meet, f);
  g_assert_cmpint (counter_get (&f->counter), ==, 4);
}

static void
wait_for_a_task (gpointer data)
{
  Fixture *f = data;

  counter_add (&f->counter);
  gate_pass (&f->gate);
  g_assert_true (tp_future_wait (f->future, -1, NULL, NULL));
}

static void
queue_a_task (gpointer data)
{
  Fixture *f = data;

  counter_wait (&f->counter, 1);
  f->future = start (f, new_echo (f, 7, NULL));
  gate_open (&f->gate);
}

static void
fork_a_part_that_waits (Fixture *f)
{
  tp_executor_parallel_invoke (f->executor, queue_a_task, f, wait_for_a_task, f);
}

TEST (part_can_wait_for_a_task_while_the_team_has_every_worker)
{
  set_pool (f, 2, -1);
  call_on_worker (f, fork_a_part_that_waits, NULL);
}

static void
submit_and_wait (gpointer data)
{
  Fixture *f = data;

  counter_add (&f->counter);
  if (f->variant == 1)
    poll_until (threads_are_asleep ("pool"));
  g_assert_true (tp_future_wait (start (f, new_echo (f, 7, NULL)), -1, NULL, NULL));
}

static void
await_two (gpointer counter)
{
  counter_wait (counter, 2);
}

static void
hand_a_waiting_part_to_the_caller (gpointer data)
{
  Fixture *f = data;

  counter_add (&f->counter);
  tp_executor_parallel_invoke (f->executor, await_two, &f->counter, submit_and_wait, f);
}

static const char *const orders[] = { "at-once", "once-the-worker-sleeps", NULL };

TEST_EACH (caller_can_wait_for_a_task_while_the_only_worker_waits_for_the_caller, order, orders)
{
  tp_executor_parallel_invoke (f->executor, await_count, &f->counter,
                               hand_a_waiting_part_to_the_caller, f);
  g_assert_cmpint (counter_get (&f->counter), ==, 2);
}

static void
wait_for_own_task (gpointer data)
{
  Fixture *f = data;

  counter_add (&f->counter);
  assert_wait_would_deadlock (f->future);
}

static void
await_count_and_linger (gpointer data)
{
  Fixture *f = data;

  counter_wait (&f->counter, 1);
  if (f->variant == 1)
    g_usleep (SHORT_TIME); /* only makes the other order likely; both must work */
}

static void
fork_a_part_that_waits_for_this (Fixture *f)
{
  f->future = tp_future_get_current ();
  tp_executor_parallel_invoke (f->executor, await_count_and_linger, f, wait_for_own_task, f);
}

TEST_EACH (part_that_waits_for_its_own_task_is_told_of_the_deadlock, order, orders)
{
  set_pool (f, 2, -1);
  call_on_worker (f, fork_a_part_that_waits_for_this, NULL);
}

static void
fork_on_both (gpointer data)
{
  Fixture *f = data;
  g_autoptr (Pool) other = pool_new_named ("other", 1);
  Counter counter = { 0 };

  tp_executor_parallel_invoke (other, await_count, &counter, count_call, &counter);
  g_assert_cmpuint (tp_executor_get_pool_size (other), ==, 1);
  need_another_thread (f);
}

TEST (nested_call_uses_the_executor_that_it_names)
{
  tp_executor_parallel_invoke (f->executor, fork_on_both, f, count_call, &f->counter);
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

static void
stop_pool (gpointer data)
{
  assert_hands_back (data, "");
}

TEST (shutdown_now_meanwhile_loses_nothing)
{
  gate_occupy (&f->gate, f->executor, 1);
  tp_executor_parallel_invoke (f->executor, stop_pool, f, count_call, &f->counter);
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

static void
count_and_die (gpointer counter)
{
  counter_add (counter);
  die (NULL);
}

TEST (part_that_ends_its_thread_is_reported)
{
  expect_logs ("*lost with its thread*");
  tp_executor_parallel_invoke (f->executor, await_count, &f->counter, count_and_die, &f->counter);
  assert_logs (1);
}

static gpointer
sum_large_tree (gpointer executor)
{
  assert_sums (executor, 5, 10 * MANY);

  return NULL;
}

TEST (large_job_fits_a_small_stack)
{
  pthread_attr_t attributes;
  pthread_t thread;

  if (skip_under_thread_sanitizer ("it needs larger stacks"))
    return;

  set_pool (f, 8, -1);
  pthread_attr_init (&attributes);
  pthread_attr_setstacksize (&attributes, SMALL_STACK);
  g_assert_cmpint (pthread_create (&thread, &attributes, sum_large_tree, f->executor), ==, 0);
  pthread_join (thread, NULL);
  pthread_attr_destroy (&attributes);
}
