/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The features that have no peer. Each is timed at several sizes, to see how its cost grows. */

#include "cases.h"
#include "gtask-work.h"

#define SHORT_DELAY_US 1000
#define SUBMISSIONS_PER_KEY 4

static TpTaskGroup *group;
static GPtrArray *futures;

/* Tasks that are meant to be cancelled or shared; the rest must run. */
static guint64 n_skipped;

static void
begin (void)
{
  open_executor ();
  group = tp_task_group_new (executor);
  futures = g_ptr_array_new_full (bench.n, (GDestroyNotify) tp_future_unref);
  n_skipped = 0;
  bench_start ();
}

static void
wait_for_futures (void)
{
  for (guint i = 0; i < futures->len; i++)
    tp_future_wait (futures->pdata[i], -1, NULL, NULL);
}

static void
end (void)
{
  tp_executor_set_paused (executor, FALSE);
  wait_for_futures ();
  g_ptr_array_unref (futures);
  g_object_unref (group);
  close_executor ();
  bench_stop ();
  bench_verify (n_skipped);
}

/* Submits n tasks, each as @prepare has set it up. */
static void
submit_tasks (void (*prepare) (TpTask *task, gsize id))
{
  for (int id = 1; id <= bench.n; id++)
    {
      g_autoptr (TpTask) task = new_task (id);
      TpFuture *future;

      prepare (task, id);
      future = tp_executor_submit_task (executor, task, NULL);
      bench_check (future != NULL);
      g_ptr_array_add (futures, future);
    }
}

static void
begin_with_backlog (void (*prepare) (TpTask *task, gsize id))
{
  begin ();
  tp_executor_set_paused (executor, TRUE);
  submit_tasks (prepare);
}

/* In an order that is neither the queue's nor its reverse, which a list would find easy. */
static void
cancel_futures (void)
{
  const guint64 prime_stride = 15485863;

  for (guint i = 0; i < futures->len; i++)
    bench_check (tp_future_cancel (futures->pdata[i * prime_stride % futures->len], FALSE));

  n_skipped = bench.n;
}

static void
with_priority (TpTask *task, gsize id)
{
  tp_task_set_priority (task, bench_priority (id));
}

static void
in_group (TpTask *task, gsize id)
{
  tp_task_set_group (task, group);
}

static void
with_key (TpTask *task, gsize id)
{
  g_autofree char *key = g_strdup_printf ("%" G_GSIZE_FORMAT, (id - 1) / SUBMISSIONS_PER_KEY);

  in_group (task, id);
  tp_task_set_key (task, key);
}

static void
with_short_delay (TpTask *task, gsize id)
{
  tp_task_set_delay (task, 1 + (GTimeSpan) (bench_spin (id, 2) % SHORT_DELAY_US));
}

static void
with_long_delay (TpTask *task, gsize id)
{
  tp_task_set_delay (task, G_TIME_SPAN_HOUR + (GTimeSpan) (bench_spin (id, 2) % G_TIME_SPAN_HOUR));
}

static void
with_timeout (TpTask *task, gsize id)
{
  tp_task_set_timeout (task, G_TIME_SPAN_HOUR);
}

static GCancellable *shared_cancellable;

static void
with_cancellable (TpTask *task, gsize id)
{
  tp_task_set_cancellable (task, shared_cancellable);
}

static void
run_cancel (void)
{
  begin_with_backlog (with_priority);
  cancel_futures ();
  end ();
}

static void
run_shared_cancellable (void)
{
  shared_cancellable = g_cancellable_new ();
  begin_with_backlog (with_cancellable);
  end ();
  g_object_unref (shared_cancellable);
}

static void
run_shutdown_now (void)
{
  g_autoptr (GPtrArray) unstarted = NULL;

  begin_with_backlog (with_priority);
  unstarted = tp_executor_shutdown_now (executor);
  n_skipped = unstarted->len;
  end ();
}

static void
run_dump (void)
{
  begin_with_backlog (with_priority);
  g_free (tp_executor_dump (executor));
  end ();
}

static void
run_group (void)
{
  begin ();
  submit_tasks (in_group);
  end ();
}

static void
run_serial_group (void)
{
  begin ();
  tp_task_group_set_max_concurrency (group, 1);
  submit_tasks (in_group);
  end ();
}

static void
run_group_cancel (void)
{
  begin_with_backlog (in_group);
  tp_task_group_cancel (group);
  n_skipped = bench.n;
  end ();
}

static void
run_keys (TpKeyPolicy policy)
{
  begin ();
  tp_task_group_set_key_policy (group, policy);
  tp_executor_set_paused (executor, TRUE);
  submit_tasks (with_key);
  n_skipped = bench.n - (bench.n + SUBMISSIONS_PER_KEY - 1) / SUBMISSIONS_PER_KEY;
  end ();
}

static void
run_keys_replace (void)
{
  run_keys (TP_KEY_POLICY_REPLACE);
}

static void
run_keys_join (void)
{
  run_keys (TP_KEY_POLICY_JOIN);
}

static void
run_timers (void)
{
  begin ();
  submit_tasks (with_short_delay);
  end ();
}

static void
run_timers_cancel (void)
{
  begin ();
  submit_tasks (with_long_delay);
  cancel_futures ();
  end ();
}

static void
run_timeouts (void)
{
  begin ();
  submit_tasks (with_timeout);
  end ();
}

static void
run_all (void)
{
  begin_with_backlog (with_priority);
  g_ptr_array_add (futures, tp_future_all ((TpFuture **) futures->pdata, futures->len));
  end ();
}

static void
run_invoke_all (void)
{
  g_autoptr (GPtrArray) tasks = g_ptr_array_new_with_free_func (g_object_unref);

  begin ();
  for (int id = 1; id <= bench.n; id++)
    g_ptr_array_add (tasks, new_task (id));
  g_ptr_array_unref (
      tp_executor_invoke_all (executor, (TpTask **) tasks->pdata, tasks->len, -1, NULL, NULL));
  end ();
}

static void
run_map (void)
{
  int last_id = 0;
  TpFuture *future;
  TpMap *map;

  begin ();
  map = tp_executor_map_items (executor, 0, future_work, NULL, next_id, &last_id, NULL);
  while ((future = tp_map_next (map, -1, NULL, NULL)) != NULL)
    consume (future);
  g_object_unref (map);
  end ();
}

static void
continuation (TpFuture *future, TpFuture *previous, gpointer id)
{
  future_work (future, id);
}

static void
run_chain (void)
{
  begin ();
  tp_executor_set_paused (executor, TRUE);
  g_ptr_array_add (futures,
                   tp_executor_submit (executor, future_work, GINT_TO_POINTER (1), NULL, NULL));
  for (int id = 2; id <= bench.n; id++)
    g_ptr_array_add (futures, tp_future_chain_with (futures->pdata[id - 2], executor, continuation,
                                                    GINT_TO_POINTER (id), NULL, NULL));
  end ();
}

/* The features that deliver to the main loop */

static void
on_finished (TpTask *task, TpFuture *future, gpointer unused)
{
  bench_check (tp_future_get_error (future) == NULL);
  bench_completed ();
}

static void
submit_observed (TpTask *task)
{
  g_signal_connect (task, "finished", G_CALLBACK (on_finished), NULL);
  tp_future_unref (tp_executor_submit_task (executor, task, NULL));
}

static void
reporting_work (TpFuture *future, gpointer id)
{
  for (int quarter = 1; quarter <= 4; quarter++)
    tp_future_report_progress (future, quarter / 4.0, "working");

  future_work (future, id);
}

static void
on_progress (TpTask *task, GParamSpec *pspec, gpointer unused)
{
  bench_check (tp_task_get_progress (task) <= 1);
}

static void
start_reporting (gpointer id)
{
  g_autoptr (TpTask) task = tp_task_new (reporting_work, id, NULL);

  g_signal_connect (task, "notify::progress", G_CALLBACK (on_progress), NULL);
  submit_observed (task);
}

static void
start_context_task (gpointer id)
{
  g_autoptr (TpTask) task = tp_context_task_new (future_work, id, NULL);

  submit_observed (task);
}

static void
start_gtask (gpointer id)
{
  g_autoptr (GTask) task = new_gtask (id, on_gtask_ready);

  tp_executor_run_gtask (executor, task, gtask_work);
}

static void
run_progress (void)
{
  run_on_main_loop (start_reporting);
}

static void
run_context_tasks (void)
{
  run_on_main_loop (start_context_task);
}

static void
run_gtask (void)
{
  run_on_main_loop (start_gtask);
}

int
main (int argc, char **argv)
{
  static const BenchCase cases[] = {
    { "cancel", run_cancel },
    { "shared-cancellable", run_shared_cancellable },
    { "shutdown-now", run_shutdown_now },
    { "dump", run_dump },
    { "group", run_group },
    { "serial-group", run_serial_group },
    { "group-cancel", run_group_cancel },
    { "keys-replace", run_keys_replace },
    { "keys-join", run_keys_join },
    { "timers", run_timers },
    { "timers-cancel", run_timers_cancel },
    { "timeouts", run_timeouts },
    { "all", run_all },
    { "invoke-all", run_invoke_all },
    { "map", run_map },
    { "chain", run_chain },
    { "progress", run_progress },
    { "context-tasks", run_context_tasks },
    { "run-gtask", run_gtask },
    { NULL },
  };

  return bench_main (argc, argv, NULL, cases);
}
