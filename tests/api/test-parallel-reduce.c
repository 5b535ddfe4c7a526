/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Parallel reductions. */

#include "harness.h"

#include <sys/wait.h>
#include <unistd.h>

/* The value is a string, which shows the pieces, their order and their grouping. */

static void
describe_piece (gsize begin, gsize end, gpointer value, gpointer data)
{
  char **text = value;

  g_assert_null (*text);
  *text = g_strdup_printf ("%" G_GSIZE_FORMAT "-%" G_GSIZE_FORMAT, begin, end);
}

static void
describe_pair (gpointer left, gpointer right, gpointer data)
{
  g_autofree char *first = *(char **) left;
  g_autofree char *second = *(char **) right;

  *(char **) left = g_strdup_printf ("(%s %s)", first ? first : "none", second ? second : "none");
}

static char *
describe (Fixture *f, gsize begin, gsize end, gsize grain)
{
  char *text = NULL;

  g_assert_true (tp_executor_parallel_reduce (f->executor, begin, end, grain, &text, sizeof text,
                                              describe_piece, describe_pair, NULL, NULL, NULL));

  return text;
}

static void
assert_described (Fixture *f, gsize begin, gsize end, gsize grain, const char *expected)
{
  g_autofree char *text = describe (f, begin, end, grain);

  g_assert_cmpstr (text, ==, expected);
}

TEST (pieces_are_halves_in_index_order)
{
  set_pool (f, 3, -1);
  assert_described (f, 3, 8, 1, "((3-4 4-5) (5-6 (6-7 7-8)))");
  assert_described (f, 0, 11, 3, "(0-5 (5-8 8-11))");
  assert_described (f, 0, 11, G_MAXSIZE, "0-11");
}

TEST (empty_and_reversed_ranges_give_the_identity)
{
  assert_described (f, 4, 4, 0, NULL);
  assert_described (f, 9, 3, 1, NULL);
  g_assert_cmpuint (tp_executor_get_pool_size (f->executor), ==, 0);
}

TEST (grouping_is_the_same_on_every_run_and_pool)
{
  static const gsize ends[] = { 100, 3001, G_MAXSIZE };

  for (guint i = 0; i < G_N_ELEMENTS (ends); i++)
    {
      g_autofree char *alone = NULL;

      tp_executor_set_paused (f->executor, TRUE);
      alone = describe (f, 1, ends[i], 0);
      tp_executor_set_paused (f->executor, FALSE);

      for (guint run = 0; run < 20; run++)
        {
          set_pool (f, 1 + run % 5, -1);
          assert_described (f, 1, ends[i], 0, alone);
        }
    }
}

/* With one for each level on the stack, this would overflow a thread's. */
typedef struct
{
  guint32 counts[1 << 18];
} Histogram;

static void
count_piece (gsize begin, gsize end, gpointer value, gpointer data)
{
  Histogram *histogram = value;

  for (gsize i = begin; i < end; i++)
    histogram->counts[i % G_N_ELEMENTS (histogram->counts)]++;
}

static void
add_histograms (gpointer left, gpointer right, gpointer data)
{
  Histogram *sum = left;

  for (gsize i = 0; i < G_N_ELEMENTS (sum->counts); i++)
    sum->counts[i] += ((Histogram *) right)->counts[i];
}

TEST (value_may_be_large)
{
  g_autofree Histogram *histogram = g_new0 (Histogram, 1);
  const gsize n = G_N_ELEMENTS (histogram->counts);

  g_assert_true (tp_executor_parallel_reduce (f->executor, 0, 3 * n, n / 4, histogram,
                                              sizeof *histogram, count_piece, add_histograms, NULL,
                                              NULL, NULL));
  for (gsize i = 0; i < n; i++)
    g_assert_cmpuint (histogram->counts[i], ==, 3);
}

static void
multiply (gpointer left, gpointer right, gpointer data)
{
  *(guint64 *) left *= *(guint64 *) right;
}

static void
multiply_piece (gsize begin, gsize end, gpointer product, gpointer data)
{
  for (gsize i = begin; i < end; i++)
    *(guint64 *) product *= i;
}

static void
check_factorials (gsize begin, gsize end, gpointer data)
{
  Fixture *f = data;

  for (gsize i = begin; i < end; i++)
    {
      guint64 product = 1;

      g_assert_true (tp_executor_parallel_reduce (f->executor, 1, 21, 1, &product, sizeof product,
                                                  multiply_piece, multiply, NULL, NULL, NULL));
      g_assert_cmpuint (product, ==, G_GUINT64_CONSTANT (2432902008176640000));
      counter_add (&f->counter);
    }
}

TEST (reductions_nest_in_a_loop)
{
  set_pool (f, 4, -1);
  g_assert_true (
      tp_executor_parallel_for (f->executor, 0, 1000, 1, check_factorials, f, NULL, NULL));
  g_assert_cmpint (counter_get (&f->counter), ==, 1000);
}

static void
cancel_in_second_piece (gsize begin, gsize end, gpointer value, gpointer cancellable)
{
  describe_piece (begin, end, value, NULL);
  if (begin == 1)
    g_cancellable_cancel (cancellable);
}

static const char *const moments[] = { "early", "in-the-last-piece", NULL };

TEST_EACH (cancellation_gives_what_was_done, in_last, moments)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *text = NULL;
  gboolean succeeded;

  tp_executor_set_paused (f->executor, TRUE);
  succeeded = tp_executor_parallel_reduce (f->executor, 0, in_last ? 2 : 8, 1, &text, sizeof text,
                                           cancel_in_second_piece, describe_pair, f->cancellable,
                                           f->cancellable, &error);

  g_assert_cmpint (succeeded, ==, in_last);
  g_assert_cmpint (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED), ==, !in_last);
  g_assert_cmpstr (text, ==, in_last ? "(0-1 1-2)" : "(((0-1 1-2) none) none)");
}

static pid_t child;

static void
fork_beside_a_running_piece (gsize begin, gsize end, gpointer value, gpointer data)
{
  Fixture *f = data;

  if (begin > 0)
    {
      gate_pass (&f->gate);
      return;
    }

  counter_wait (&f->gate.n_entered, 1);
  child = fork ();
  if (child != 0)
    gate_open (&f->gate);
}

TEST (forked_child_does_not_wait_for_the_threads_of_its_parent)
{
  g_autoptr (GError) error = NULL;
  guint64 product = 1;
  int status;

  if (get_obstacle_to_forking () != NULL)
    {
      g_test_skip (get_obstacle_to_forking ());
      return;
    }

  tp_executor_parallel_reduce (f->executor, 0, 2, 1, &product, sizeof product,
                               fork_beside_a_running_piece, multiply, f, NULL, &error);
  if (child == 0)
    _exit (!g_error_matches (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_FORKED));

  g_assert_no_error (error);
  g_assert_cmpint (waitpid (child, &status, 0), ==, child);
  g_assert_cmpint (status, ==, 0);
}
