/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Tasks that wait for one another in a ring. */

#include "harness.h"

#define MAX_LENGTH 40

/* The error names only some tasks of a ring that is longer. */
#define MAX_NAMED 16

enum
{
  ON_WORKERS,
  ON_SPARE_THREADS,
  ACROSS_POOLS,
  IN_A_LIMITED_GROUP,
  THROUGH_ALL,
  THROUGH_ANY,
  THROUGH_CONTINUATIONS,
  BY_JOINING,
};

static const char *const shapes[] = {
  "on-workers",  "on-spare-threads", "across-pools",          "in-a-limited-group",
  "through-all", "through-any",      "through-continuations", "by-joining",
  NULL
};

typedef struct
{
  Fixture *f;
  TpFuture *future;
  TpFuture **next;
  GError *error; /* of its wait */
} Link;

static void
link_work (TpFuture *future, gpointer data)
{
  Link *link = data;
  Fixture *f = link->f;
  TpFuture *next;

  gate_pass (&f->gate);
  next = *link->next;

  if (f->variant == THROUGH_ALL)
    next = keep_future (f, tp_future_all (&next, 1));
  else if (f->variant == THROUGH_ANY)
    next = keep_future (f, tp_future_any ((TpFuture *[]){ next, next }, 2));
  else if (f->variant == THROUGH_CONTINUATIONS)
    next = keep_future (f, tp_future_chain_with (next, f->executor, add_one, NULL, NULL, NULL));

  if (f->variant == BY_JOINING)
    tp_future_join (next, -1, NULL, &link->error);
  else
    tp_future_wait (next, -1, NULL, &link->error);

  tp_future_return_void (future);
}

static void
assert_names (const GError *error, const char *name)
{
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
  if (strstr (error->message, name) == NULL)
    g_error ("'%s' is missing from: %s", name, error->message);
}

/* One failed wait breaks the ring, though a second may have seen it by then. */
static void
check_ring (Fixture *f, int length)
{
  Link links[MAX_LENGTH];
  TpFuture *bystander;
  int n_failed = 0;

  f->gate = (Gate){ 0 };
  set_pool (f, f->variant == ON_SPARE_THREADS ? 1 : length + 1, -1);
  tp_task_group_set_max_concurrency (f->group, f->variant == IN_A_LIMITED_GROUP ? 2 : 0);

  for (int i = 0; i < length; i++)
    {
      g_autofree char *name = g_strdup_printf ("link %d%%s", i);
      TpExecutor *executor =
          f->variant == ACROSS_POOLS ? keep (f, tp_executor_new_single ()) : f->executor;

      links[i] = (Link){ f, NULL, &links[(i + 1) % length].future };
      links[i].future = start_on (
          f, executor, new_task (f, link_work, &links[i], "name", name, "group", f->group, NULL));
    }
  bystander = start (f, new_task (f, waiting_work, links[0].future, "name", "bystander", NULL));
  gate_open (&f->gate);

  assert_succeeds (bystander);
  for (int i = 0; i < length; i++)
    {
      assert_succeeds (links[i].future);
      if (links[i].error == NULL)
        continue;

      for (int j = 0; j < length && length <= MAX_NAMED; j++)
        {
          g_autofree char *name = g_strdup_printf ("link %d%%s", j);

          assert_names (links[i].error, name);
        }
      assert_names (links[i].error, "link");
      assert_names (links[i].error, "leads back to the waiting thread");
      g_assert_null (strstr (links[i].error->message, "bystander"));
      g_error_free (links[i].error);
      n_failed++;
    }

  g_assert_cmpint (n_failed, >=, 1);
}

TEST_EACH (a_wait_in_a_ring_fails_and_names_its_tasks, shape, shapes)
{
  for (int length = 1; length <= 5; length++)
    check_ring (f, length);
  check_ring (f, MAX_LENGTH);
}

/* Waits for the future that is its data. */
static void
note_wait (TpFuture *future, gpointer awaited)
{
  g_autoptr (GError) error = NULL;

  if (!tp_future_wait (awaited, -1, NULL, &error))
    {
      g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
      note ("deadlock");
    }

  tp_future_return_void (future);
}

static void
wait_for_either (TpFuture *future, gpointer data)
{
  Fixture *f = data;
  TpFuture *back = start (f, new_task (f, note_wait, future, NULL));

  counter_add (&f->counter);
  note_wait (future, keep_future (f, tp_future_any ((TpFuture *[]){ back, f->future }, 2)));
}

static const char *const outcomes[] = { "succeeds", "is-cancelled", NULL };

/* Here no new wait closes the ring. */
TEST_EACH (a_ring_through_any_is_none_until_its_other_input, is_cancelled, outcomes)
{
  TpFuture *first;

  set_pool (f, 3, -1);
  f->future = start_and_enter (f, new_gated (f, NULL));
  first = start (f, new_task (f, wait_for_either, f, NULL));
  counter_wait (&f->counter, 1);
  wait_until_still ("pool", SHORT_TIME);
  assert_notes ("");

  if (is_cancelled)
    tp_future_cancel (f->future, FALSE);
  gate_open (&f->gate);
  assert_succeeds (first);
  terminate (f);
  assert_notes (is_cancelled ? "deadlock" : "");
}

static void
wait_for_member_of (TpFuture *future, gpointer data)
{
  Fixture *f = g_object_get_data (data, "fixture");

  gate_pass (&f->gate);
  note_wait (future, start (f, new_echo (f, 1, "group", data, NULL)));
}

TEST (two_serial_groups_that_need_each_others_slot_are_a_ring)
{
  TpTaskGroup *groups[] = { f->group, keep (f, tp_task_group_new (f->executor)) };
  TpFuture *futures[2];

  set_pool (f, 4, -1);
  for (int i = 0; i < 2; i++)
    {
      tp_task_group_set_max_concurrency (groups[i], 1);
      g_object_set_data (G_OBJECT (groups[1 - i]), "fixture", f);
      futures[i] = start_and_enter (
          f, new_task (f, wait_for_member_of, groups[1 - i], "group", groups[i], NULL));
    }
  gate_open (&f->gate);

  assert_succeeds (futures[0]);
  assert_succeeds (futures[1]);
  assert_notes ("deadlock");
}

static void
wait_back_briefly (TpFuture *future, gpointer parent)
{
  g_autoptr (GError) error = NULL;

  g_assert_false (tp_future_wait (parent, 4 * SHORT_TIME, NULL, &error));
  tp_future_return_void (future);
}

static void
wait_for_impatient_child (TpFuture *future, gpointer f)
{
  note_wait (future, start (f, new_task (f, wait_back_briefly, future, NULL)));
}

TEST (a_wait_with_a_timeout_does_not_fail_the_others_in_its_ring)
{
  set_pool (f, 2, -1);
  for (int i = 0; i < 5; i++)
    assert_succeeds (start (f, new_task (f, wait_for_impatient_child, f, NULL)));
  assert_notes ("");
}

static void
wait_for_own_group (TpFuture *future, gpointer data)
{
  Fixture *f = data;
  TpFuture *next = start_in_group (f, new_task (f, void_work, NULL, NULL));
  g_autoptr (GError) error = NULL;

  if (f->variant == 0)
    tp_task_group_wait (f->group, -1, NULL, &error);
  else
    tp_future_wait (next, -1, NULL, &error);

  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
  counter_add (&f->counter);
}

static const char *const targets[] = { "the-group", "the-next-task", NULL };

TEST_EACH (a_when_done_function_that_waits_for_its_serial_group_is_a_ring, target, targets)
{
  TpFuture *future;

  set_pool (f, 2, -1);
  tp_task_group_set_max_concurrency (f->group, 1);
  future = start_and_enter (f, new_gated (f, "group", f->group, NULL));
  tp_future_when_done (future, wait_for_own_group, f, NULL);
  gate_open (&f->gate);

  counter_wait (&f->counter, 1);
}
