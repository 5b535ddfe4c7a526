/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Seeing what a pool does: the dump, and recorded times. */

#include "harness.h"

static void
assert_lists (Fixture *f, const char *expected)
{
  g_autofree char *dump = tp_executor_dump (f->executor);

  g_assert_true (g_str_has_prefix (dump, "Executor 'pool' "));
  g_assert_cmpstr (strchr (dump, '\n') + 1, ==, expected);
}

TEST (first_line_has_the_state_and_the_counts)
{
  g_autofree char *dump = NULL;

  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_echo (f, 1, NULL));
  start (f, new_echo (f, 2, NULL));
  tp_executor_shutdown (f->executor);

  dump = tp_executor_dump (f->executor);
  g_assert_true (g_pattern_match_simple ("*shutdown*1 active*2 queued*", dump));
  assert_lists (f, "");
}

TEST (named_tasks_are_listed_oldest_first_with_their_states)
{
  set_pool (f, 2, -1);
  tp_task_group_set_max_concurrency (f->group, 1);
  start (f, new_noting (f, "a", "delay", LONG_TIME, NULL));
  start_and_enter (f, new_gated (f, "name", "b", "group", f->group, NULL));
  tp_future_cancel (start_and_enter (f, new_gated (f, "name", "c", NULL)), TRUE);
  start_in_group (f, new_noting (f, "d", NULL));
  start (f, new_noting (f, "e", "priority", TP_PRIORITY_HIGH, NULL));
  tp_future_cancel (start (f, new_noting (f, "gone", NULL)), FALSE);

  assert_lists (f, "  delayed    a\n"
                   "  running    b, in group 1\n"
                   "  stopping   c\n"
                   "  held back  d, in group 1\n"
                   "  queued     e\n"
                   "Group 1 (2 pending, at most 1 at once)\n");

  gate_open (&f->gate);
  terminate (f);
  assert_lists (f, "");
}

TEST (refused_task_is_not_listed)
{
  set_pool (f, 1, 0);
  gate_occupy (&f->gate, f->executor, 1);
  assert_refused (f, new_noting (f, "refused", NULL), TP_EXECUTOR_ERROR,
                  TP_EXECUTOR_ERROR_SATURATED);
  assert_lists (f, "");
}

TEST (shared_run_is_listed_once)
{
  tp_task_group_set_key_policy (f->group, TP_KEY_POLICY_JOIN);
  gate_occupy (&f->gate, f->executor, 1);
  for (int i = 0; i < 3; i++)
    start_in_group (f, new_noting (f, "thumbnail", "key", "k", NULL));
  assert_lists (f, "  queued     thumbnail, in group 1\nGroup 1 (3 pending)\n");
}

TEST (odd_name_stays_on_its_line)
{
  gate_occupy (&f->gate, f->executor, 1);
  start (f, new_noting (f, "%s\n\033[2J é \xe9", NULL));
  assert_lists (f, "  queued     %s\\n\\033[2J é \xef\xbf\xbd\n");
}

static void
dump_self (Fixture *f)
{
  assert_lists (f, "  running    self\n");
}

TEST (task_can_dump_its_own_pool) { call_on_worker (f, dump_self, "name", "self", NULL); }

static void
assert_no_times (TpFuture *future)
{
  g_assert_cmpint (tp_future_get_queue_time (future), ==, -1);
  g_assert_cmpint (tp_future_get_run_time (future), ==, -1);
}

TEST (work_that_has_not_returned_has_no_times)
{
  TpFuture *running, *cancelled;

  tp_executor_set_record_times (f->executor, TRUE);
  running = start_and_enter (f, new_gated (f, NULL));
  cancelled = start (f, new_echo (f, 1, NULL));
  tp_future_cancel (cancelled, FALSE);
  assert_no_times (running);
  assert_no_times (cancelled);
}

static void
slow_work (TpFuture *future, gpointer data)
{
  g_usleep (SHORT_TIME);
  tp_future_return_void (future);
}

static void
slow_continuation (TpFuture *future, TpFuture *previous, gpointer data)
{
  slow_work (future, data);
}

static const char *const submissions[] = { "function", "task", "continuation", NULL };

TEST_EACH (times_cover_the_wait_and_the_run, variant, submissions)
{
  gint64 before = g_get_monotonic_time ();
  TpFuture *first = start_and_enter (f, new_gated (f, NULL));
  TpFuture *future;

  tp_executor_set_record_times (f->executor, TRUE);
  if (variant == 0)
    future = keep_future (f, tp_executor_submit (f->executor, slow_work, NULL, NULL, NULL));
  else if (variant == 1)
    future = start (f, new_task (f, slow_work, NULL, NULL));
  else
    future = keep_future (
        f, tp_future_chain_with (first, f->executor, slow_continuation, NULL, NULL, NULL));
  g_usleep (SHORT_TIME);
  gate_open (&f->gate);
  assert_succeeds (future);

  g_assert_cmpint (tp_future_get_queue_time (future), >=, SHORT_TIME);
  g_assert_cmpint (tp_future_get_run_time (future), >=, SHORT_TIME);
  g_assert_cmpint (tp_future_get_queue_time (future) + tp_future_get_run_time (future), <=,
                   g_get_monotonic_time () - before);
}

static const char *const key_policies[] = { "replace", "join", NULL };

TEST_EACH (queue_time_does_not_count_the_delay, variant, key_policies)
{
  gint64 due = g_get_monotonic_time () + 10 * SHORT_TIME;

  tp_executor_set_record_times (f->executor, TRUE);
  tp_task_group_set_key_policy (f->group, variant);
  f->future = start_in_group (f, new_echo (f, 1, "key", "k", "delay", 10 * SHORT_TIME, NULL));
  assert_succeeds (f->future);

  g_assert_cmpint (tp_future_get_queue_time (f->future), >=, 0);
  g_assert_cmpint (tp_future_get_queue_time (f->future), <=, g_get_monotonic_time () - due);
}

TEST (waiting_task_is_shown_with_what_it_waits_for)
{
  set_pool (f, 2, -1);
  f->future = start_and_enter (f, new_gated (f, "name", "download", NULL));
  f->future = start (f, new_task (f, waiting_work, f->future, "name", "unpack", NULL));
  poll_until (tp_future_get_state (f->future) == TP_TASK_STATE_RUNNING);
  wait_until_still ("pool", SHORT_TIME);

  assert_lists (f, "  running    download\n"
                   "  waiting    unpack, for 'download'\n");
}

TEST (task_that_waits_for_several_is_shown_with_one_of_them)
{
  TpFuture *download;

  set_pool (f, 2, -1);
  download = start_and_enter (f, new_gated (f, "name", "download", NULL));
  f->future = keep_future (f, tp_future_all (&download, 1));
  f->future = start (f, new_task (f, waiting_work, f->future, "name", "unpack", NULL));
  poll_until (tp_future_get_state (f->future) == TP_TASK_STATE_RUNNING);
  wait_until_still ("pool", SHORT_TIME);

  assert_lists (f, "  running    download\n"
                   "  waiting    unpack, for several tasks, such as 'download'\n");
}
