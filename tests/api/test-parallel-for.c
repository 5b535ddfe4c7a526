/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Parallel loops. */

#include "harness.h"

#include <pthread.h>

typedef struct
{
  gsize begin, end;
} Part;

typedef struct
{
  GMutex lock;
  GArray *parts;
  gboolean used_a_worker;
  GThread *caller;
} Coverage;

static void
record_part (gsize begin, gsize end, gpointer data)
{
  Coverage *coverage = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&coverage->lock);

  g_array_append_vals (coverage->parts, &(Part){ begin, end }, 1);
  coverage->used_a_worker |= g_thread_self () != coverage->caller;
}

static int
compare_parts (gconstpointer first, gconstpointer second)
{
  const Part *a = first, *b = second;

  return (a->begin > b->begin) - (a->begin < b->begin);
}

/* Returns whether any other thread took part. */
static gboolean
assert_covers (Fixture *f, gsize begin, gsize end, gsize grain)
{
  g_autoptr (GArray) parts = g_array_new (FALSE, FALSE, sizeof (Part));
  Coverage coverage = { .parts = parts, .caller = g_thread_self () };
  gsize covered = begin;

  g_mutex_init (&coverage.lock);
  g_assert_true (tp_executor_parallel_for (f->executor, begin, end, grain, record_part, &coverage,
                                           NULL, NULL));
  g_mutex_clear (&coverage.lock);

  g_array_sort (parts, compare_parts);
  for (guint i = 0; i < parts->len; i++)
    {
      Part part = g_array_index (parts, Part, i);

      g_assert_cmpuint (part.begin, ==, covered);
      g_assert_cmpuint (part.end, >, part.begin);
      g_assert_true (part.end - part.begin >= grain || part.end == end);
      covered = part.end;
    }
  g_assert_cmpuint (covered, ==, MAX (begin, end));

  return coverage.used_a_worker;
}

TEST (each_index_is_covered_once)
{
  static const gsize lengths[] = { 1, 2, 3, 17, 1000, 100003 };
  static const gsize grains[] = { 0, 1, 7, 1000, G_MAXSIZE };

  set_pool (f, 4, -1);
  for (guint i = 0; i < G_N_ELEMENTS (lengths); i++)
    for (guint j = 0; j < G_N_ELEMENTS (grains); j++)
      assert_covers (f, 5, 5 + lengths[i], grains[j]);
}

TEST (empty_and_reversed_ranges_call_nothing)
{
  assert_covers (f, 0, 0, 0);
  assert_covers (f, G_MAXSIZE, G_MAXSIZE, 0);
  assert_covers (f, 9, 3, 1);
  g_assert_cmpuint (tp_executor_get_pool_size (f->executor), ==, 0);
}

TEST (ranges_at_the_limit_of_the_type)
{
  set_pool (f, 3, -1);
  assert_covers (f, 0, G_MAXSIZE, 0);
  assert_covers (f, 0, G_MAXSIZE, 1);
  assert_covers (f, 0, G_MAXSIZE, G_MAXSIZE - 1);
  assert_covers (f, G_MAXSIZE - 10, G_MAXSIZE, 7);
}

static void
meet (gsize begin, gsize end, gpointer counter)
{
  counter_add (counter);
  counter_wait (counter, 2);
}

TEST (caller_and_worker_take_part_at_once)
{
  g_assert_true (tp_executor_parallel_for (f->executor, 0, 2, 1, meet, &f->counter, NULL, NULL));
  g_assert_cmpint (counter_get (&f->counter), ==, 2);
}

static void
fill (gsize begin, gsize end, gpointer numbers)
{
  for (gsize i = begin; i < end; i++)
    ((gsize *) numbers)[i] += i;
}

TEST (what_the_parts_wrote_is_visible_afterwards)
{
  g_autofree gsize *numbers = g_new0 (gsize, MANY);

  set_pool (f, 4, -1);
  for (int i = 0; i < 10; i++)
    g_assert_true (tp_executor_parallel_for (f->executor, 0, MANY, 0, fill, numbers, NULL, NULL));
  for (gsize i = 0; i < MANY; i++)
    g_assert_cmpuint (numbers[i], ==, 10 * i);
}

static void
inner_loops (gsize begin, gsize end, gpointer data)
{
  Fixture *f = data;

  for (gsize i = begin; i < end; i++)
    {
      assert_covers (f, 0, 100, 1);
      counter_add (&f->counter);
    }
}

static void
outer_loop (Fixture *f)
{
  g_assert_true (tp_executor_parallel_for (f->executor, 0, 50, 1, inner_loops, f, NULL, NULL));
}

TEST (loops_nest_on_pools_of_any_size)
{
  for (guint size = 1; size <= 3; size++)
    {
      set_pool (f, size, -1);
      outer_loop (f);
      call_on_worker (f, outer_loop, NULL);
    }
  g_assert_cmpint (counter_get (&f->counter), ==, 300);
}

static void
assert_caller_does_all (Fixture *f)
{
  g_assert_false (assert_covers (f, 0, 1000, 1));
  g_assert_cmpuint (tp_executor_get_queue_length (f->executor), ==, 0);
  g_assert_cmpuint (tp_executor_get_rejected_count (f->executor), ==, 0);
}

TEST (caller_does_all_on_a_busy_pool)
{
  gate_occupy (&f->gate, f->executor, 1);
  assert_caller_does_all (f);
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

TEST_EACH (no_policy_applies_on_a_saturated_pool, variant, policies)
{
  set_pool (f, 1, 1);
  tp_executor_set_rejection_policy (f->executor, variant);
  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_noting (f, "queued", NULL));

  g_assert_false (assert_covers (f, 0, 1000, 1));
  g_assert_cmpuint (tp_executor_get_rejected_count (f->executor), ==, 0);
  assert_hands_back (f, "queued");
}

static void
stop_pool (gsize begin, gsize end, gpointer data)
{
  Fixture *f = data;

  assert_hands_back (f, "");
  for (gsize i = begin; i < end; i++)
    counter_add (&f->counter);
}

TEST (shutdown_now_meanwhile_loses_no_index_and_hands_back_nothing)
{
  gate_occupy (&f->gate, f->executor, 1);
  g_assert_true (tp_executor_parallel_for (f->executor, 0, 100, 1, stop_pool, f, NULL, NULL));
  g_assert_cmpint (counter_get (&f->counter), ==, 100);
}

static void
cancel_loop (gsize begin, gsize end, gpointer data)
{
  Fixture *f = data;

  g_cancellable_cancel (f->cancellable);
  counter_add (&f->counter);
}

TEST (cancellation_keeps_further_parts_from_starting)
{
  g_autoptr (GError) error = NULL;
  int n_parts;

  g_assert_false (
      tp_executor_parallel_for (f->executor, 0, 1000, 1, cancel_loop, f, f->cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  n_parts = counter_get (&f->counter);
  g_assert_cmpint (n_parts, <=, 2);

  g_assert_false (
      tp_executor_parallel_for (f->executor, 0, 1000, 1, cancel_loop, f, f->cancellable, NULL));
  terminate (f);
  g_assert_cmpint (counter_get (&f->counter), ==, n_parts);
}

TEST (cancellation_in_the_last_part_is_no_failure)
{
  g_assert_true (
      tp_executor_parallel_for (f->executor, 0, 1, 0, cancel_loop, f, f->cancellable, NULL));
}

static void
die_on_worker (gsize begin, gsize end, gpointer data)
{
  Fixture *f = data;

  meet (begin, end, &f->counter);
  if (!g_main_context_is_owner (NULL))
    pthread_exit (NULL);
}

TEST (worker_that_dies_in_a_part_fails_the_loop)
{
  g_autoptr (GError) error = NULL;

  hold_context (f);
  g_assert_false (tp_executor_parallel_for (f->executor, 0, 2, 1, die_on_worker, f, NULL, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WORKER_DIED);
}

static void
submit_once (gsize begin, gsize end, gpointer data)
{
  Fixture *f = data;

  if (begin == 0)
    start (f, new_noting (f, "task", NULL));
}

TEST (loop_does_not_take_queue_room_from_tasks)
{
  set_pool (f, 1, 1);
  gate_occupy (&f->gate, f->executor, 1);
  g_assert_true (tp_executor_parallel_for (f->executor, 0, 100, 1, submit_once, f, NULL, NULL));
  assert_hands_back (f, "task");
}
