/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* One thread of the stress test, which does random things to the pool. */

#include "stress.h"

#define N_RECENT 8

typedef struct
{
  Life *life;
  TpExecutor *executor;
  GRand *rand;
  GMainContext *context; /* its own, or NULL */
  int n_waiting_calls;
  GCancellable *cancellable;
  TpFuture *recent[N_RECENT]; /* borrowed from their payloads */
  TpTask *last_task;
} Actor;

static int
pick (Actor *actor, int n)
{
  return g_rand_int_range (actor->rand, 0, n);
}

static Payload *
new_payload (Actor *actor, Kind kind)
{
  return payload_new (actor->life, kind, g_rand_int (actor->rand));
}

static void
submitted (Actor *actor, Payload *payload, TpFuture *future)
{
  payload->future = future;
  payload->is_accepted = future != NULL;
  if (future != NULL)
    actor->recent[pick (actor, N_RECENT)] = future;
}

static TpFuture *
pick_recent (Actor *actor)
{
  return actor->recent[pick (actor, N_RECENT)];
}

/* Submitting functions */

static void
do_execute (Actor *actor)
{
  Payload *payload = new_payload (actor, KIND_BARE);

  if (payload != NULL)
    payload->is_accepted =
        tp_executor_execute (actor->executor, payload_call, payload, payload_release, NULL);
}

static void
do_submit (Actor *actor)
{
  Payload *payload = new_payload (actor, KIND_FUTURE);

  if (payload != NULL)
    submitted (actor, payload,
               tp_executor_submit (actor->executor, payload_work, payload, payload_release, NULL));
}

static void
do_dispatch (Actor *actor)
{
  Payload *payload = new_payload (actor, KIND_FUTURE);

  if (payload == NULL)
    return;

  payload->home = actor->context != NULL ? g_thread_self () : NULL;
  submitted (actor, payload,
             tp_executor_dispatch (actor->executor, payload_work, payload_done, payload,
                                   payload_release, NULL));
  payload->expects_callback = payload->is_accepted;
}

static void
do_burst (Actor *actor)
{
  static void (*const ways[]) (Actor *) = { do_execute, do_execute, do_submit, do_dispatch };
  void (*way) (Actor *) = ways[pick (actor, G_N_ELEMENTS (ways))];

  for (int n = pick (actor, pick (actor, 8) == 0 ? 1200 : 40); n > 0; n--)
    way (actor);
}

static void
continue_work (TpFuture *future, TpFuture *previous, gpointer payload)
{
  g_assert_cmpint (tp_future_get_state (previous), ==, TP_TASK_STATE_SUCCEEDED);
  payload_work (future, payload);
}

static void
do_chain (Actor *actor)
{
  TpFuture *futures[] = { pick_recent (actor), pick_recent (actor) };
  g_autoptr (TpFuture) both = NULL;
  Payload *payload;

  if (futures[0] == NULL || futures[1] == NULL ||
      (payload = new_payload (actor, KIND_FUTURE)) == NULL)
    return;

  both = pick (actor, 2) ? tp_future_all (futures, 2) : tp_future_any (futures, 2);
  submitted (
      actor, payload,
      tp_future_chain_with (both, actor->executor, continue_work, payload, payload_release, NULL));
}

/* Submitting tasks */

static void
finished_cb (TpTask *task, TpFuture *future, gpointer data)
{
  g_assert_true (tp_future_is_done (future));
}

static void
notify_cb (GObject *object, GParamSpec *pspec, gpointer data)
{
  g_assert_null (tp_worker_get_current ());
}

static TpTask *
new_task (Actor *actor, Payload *payload)
{
  TpTask *task = tp_task_new (payload_work, payload, payload_release);

  tp_task_set_priority (task, TP_PRIORITY_LOWEST + pick (actor, 5));
  if (pick (actor, 2))
    {
      payload->group = pick (actor, N_GROUPS);
      tp_task_set_group (task, actor->life->groups[payload->group]);
      payload->shares_run = pick (actor, 2);
      if (payload->shares_run)
        tp_task_set_key (task, pick (actor, 2) ? "one" : "other");
    }

  if (pick (actor, 4) == 0)
    tp_task_set_cancellable (task, actor->cancellable);
  if (pick (actor, 4) == 0)
    tp_task_set_name (task, "named");
  if (pick (actor, 8) == 0 && actor->life->may_overfill)
    tp_task_set_delay (task, pick (actor, 200));
  if (pick (actor, 8) == 0)
    tp_task_set_timeout (task, pick (actor, 50));
  payload->returns_on_cancel = pick (actor, 8) == 0;
  tp_task_set_return_on_cancel (task, payload->returns_on_cancel);
  if (pick (actor, 4) == 0)
    g_signal_connect (task, "finished", G_CALLBACK (finished_cb), NULL);
  if (pick (actor, 4) == 0)
    g_signal_connect (task, "notify", G_CALLBACK (notify_cb), NULL);

  g_set_object (&actor->last_task, task);

  return task;
}

static void
do_submit_task (Actor *actor)
{
  Payload *payload = new_payload (actor, KIND_FUTURE);
  g_autoptr (TpTask) task = payload != NULL ? new_task (actor, payload) : NULL;

  if (task != NULL)
    submitted (actor, payload, tp_executor_submit_task (actor->executor, task, NULL));
}

static void
run_cb (GObject *executor, GAsyncResult *result, gpointer payload)
{
  tp_executor_run_finish (TP_EXECUTOR (executor), result, NULL);
  payload_done (NULL, payload);
}

static void
do_run_async (Actor *actor)
{
  Payload *payload = new_payload (actor, KIND_FUTURE);
  g_autoptr (TpTask) task = payload != NULL ? new_task (actor, payload) : NULL;

  if (task == NULL)
    return;

  payload->home = actor->context != NULL ? g_thread_self () : NULL;
  payload->is_accepted = payload->expects_callback = TRUE;
  tp_relaxed_store (&actor->life->has_async_calls, TRUE);
  tp_executor_run_async (actor->executor, task, pick (actor, 2) ? actor->cancellable : NULL, run_cb,
                         payload);
}

static void
do_schedule (Actor *actor)
{
  Payload *payload = actor->life->may_overfill ? new_payload (actor, KIND_PERIODIC) : NULL;
  g_autoptr (TpTask) task = payload != NULL ? new_task (actor, payload) : NULL;
  GTimeSpan period = 1 + pick (actor, 100);

  if (task == NULL)
    return;

  if (pick (actor, 2))
    submitted (actor, payload,
               tp_executor_schedule_at_fixed_rate (actor->executor, task, 0, period, NULL));
  else
    submitted (actor, payload,
               tp_executor_schedule_with_fixed_delay (actor->executor, task, period, period, NULL));
}

static void
do_invoke (Actor *actor)
{
  g_autoptr (GPtrArray) tasks = g_ptr_array_new_with_free_func (g_object_unref);
  GTimeSpan timeout = pick (actor, 2) ? -1 : pick (actor, 200);
  g_autoptr (GPtrArray) futures = NULL;
  g_autoptr (TpFuture) first = NULL;
  Payload *payload;

  while (tasks->len < 3 && (payload = new_payload (actor, KIND_FUTURE)) != NULL)
    {
      payload->is_accepted = TRUE;
      g_ptr_array_add (tasks, new_task (actor, payload));
    }

  if (pick (actor, 2))
    first = tp_executor_invoke_any (actor->executor, (TpTask **) tasks->pdata, tasks->len, timeout,
                                    NULL, NULL);
  else
    futures = tp_executor_invoke_all (actor->executor, (TpTask **) tasks->pdata, tasks->len,
                                      timeout, NULL, NULL);

  g_assert_true (first == NULL || tp_future_get_state (first) == TP_TASK_STATE_SUCCEEDED);
  for (guint i = 0; futures != NULL && i < futures->len; i++)
    g_assert_true (tp_future_is_done (futures->pdata[i]));
}

static TpTask *
make_map_task (guint64 index, gpointer actor)
{
  Payload *payload =
      index < 6 && ((Actor *) actor)->life->may_overfill ? new_payload (actor, KIND_FUTURE) : NULL;

  if (payload == NULL)
    return NULL;

  payload->is_accepted = TRUE;

  return new_task (actor, payload);
}

static void
do_map (Actor *actor)
{
  g_autoptr (TpMap) map = tp_executor_map_tasks (actor->executor, 3, make_map_task, actor, NULL);

  for (int n = pick (actor, 8); n > 0; n--)
    {
      g_autoptr (TpFuture) future = tp_map_next (map, pick (actor, 2) ? -1 : 100, NULL, NULL);

      g_assert_true (future == NULL || tp_future_is_done (future));
    }
}

static void
mark_range (gsize begin, gsize end, gpointer marks)
{
  for (gsize i = begin; i < end; i++)
    ((guchar *) marks)[i]++;
}

static void
do_parallel_for (Actor *actor)
{
  guchar marks[200] = { 0 };

  g_assert_true (tp_executor_parallel_for (actor->executor, 0, sizeof marks, 1, mark_range, marks,
                                           NULL, NULL));
  for (gsize i = 0; i < sizeof marks; i++)
    g_assert_cmpint (marks[i], ==, 1);
}

/* Cancelling and waiting */

static void
do_cancel (Actor *actor)
{
  TpFuture *future = pick_recent (actor);

  if (future != NULL && tp_future_cancel (future, pick (actor, 2)))
    g_assert_true (tp_future_is_cancelled (future));
}

static void
do_cancel_otherwise (Actor *actor)
{
  switch (pick (actor, 4))
    {
    case 0:
      g_cancellable_cancel (actor->cancellable);
      g_object_unref (actor->cancellable);
      actor->cancellable = g_cancellable_new ();
      break;
    case 1:
      tp_task_group_cancel (actor->life->groups[pick (actor, N_GROUPS)]);
      break;
    case 2:
      if (actor->last_task != NULL)
        tp_task_cancel (actor->last_task);
      break;
    default:
      if (actor->last_task != NULL)
        tp_executor_remove (actor->executor, actor->last_task);
      break;
    }
}

static void
do_wait (Actor *actor)
{
  TpFuture *future = pick_recent (actor);
  GTimeSpan timeout = pick (actor, 2) ? -1 : pick (actor, 100);

  if (future != NULL && !tp_future_wait (future, timeout, NULL, NULL) && timeout == -1)
    g_assert_true (tp_future_is_done (future));
}

static void
waited_cb (GObject *source, GAsyncResult *result, gpointer actor)
{
  ((Actor *) actor)->n_waiting_calls--;
}

static void
do_wait_async (Actor *actor)
{
  TpFuture *future = pick_recent (actor);

  if (actor->context == NULL)
    {
      tp_executor_wait_for_room (actor->executor, pick (actor, 100), NULL, NULL);
      return;
    }

  actor->n_waiting_calls++;
  if (future != NULL && pick (actor, 2))
    tp_future_wait_async (future, actor->cancellable, waited_cb, actor);
  else
    tp_executor_wait_for_room_async (actor->executor, actor->cancellable, waited_cb, actor);
}

static void
do_iterate (Actor *actor)
{
  if (actor->context != NULL)
    g_main_context_iteration (actor->context, FALSE);
}

static void
do_join (Actor *actor)
{
  TpFuture *future = pick_recent (actor);

  if (pick (actor, 4) == 0)
    tp_task_group_wait (actor->life->groups[pick (actor, N_GROUPS)], pick (actor, 200), NULL, NULL);
  else if (future != NULL)
    g_assert_true (tp_future_join (future, -1, NULL, NULL) && tp_future_is_done (future));
}

/* The context goes while the work is queued, running, or on its way back. */
static void
do_submit_from_passing_context (Actor *actor)
{
  g_autoptr (GMainContext) context = g_main_context_new ();

  g_main_context_push_thread_default (context);
  for (int n = pick (actor, 4); n > 0; n--)
    do_submit (actor);
  if (pick (actor, 2))
    do_wait (actor);
  if (pick (actor, 2))
    g_main_context_iteration (context, FALSE);
  g_main_context_pop_thread_default (context);
}

static void
do_fork (Actor *actor)
{
  if (actor->life->may_fork && pick (actor, 2))
    fork_and_check (actor->life, pick_recent (actor));
}

/* Steering */

static void
do_reorder (Actor *actor)
{
  if (actor->last_task == NULL)
    return;

  if (pick (actor, 2))
    tp_task_set_priority (actor->last_task, TP_PRIORITY_LOWEST + pick (actor, 5));
  else
    tp_task_move_to_front (actor->last_task);
}

static void
do_pause_group (Actor *actor)
{
  TpTaskGroup *group = actor->life->groups[pick (actor, N_GROUPS)];

  tp_task_group_set_paused (group, TRUE);
  g_thread_yield ();
  tp_task_group_set_paused (group, FALSE);
}

static void
do_configure (Actor *actor)
{
  TpExecutor *executor = actor->executor;

  switch (pick (actor, 10))
    {
    case 0:
      tp_executor_set_core_pool_size (executor, (guint) pick (actor, MAX_WORKERS + 1));
      break;
    case 1:
      tp_executor_set_maximum_pool_size (executor, 1 + (guint) pick (actor, MAX_WORKERS));
      break;
    case 2:
      tp_executor_set_keep_alive_time (executor,
                                       pick (actor, 2) ? pick (actor, 100) : G_TIME_SPAN_HOUR);
      tp_executor_set_allow_core_thread_timeout (executor, pick (actor, 2));
      break;
    case 3:
      tp_executor_set_queue_capacity (
          executor, actor->life->is_bounded ? 1 + pick (actor, MAX_CAPACITY) : pick (actor, 4) - 1);
      break;
    case 4:
      tp_executor_set_rejection_policy (executor, (TpRejectionPolicy) pick (actor, 5));
      break;
    case 5:
      tp_executor_set_growth_policy (executor, (TpGrowthPolicy) pick (actor, 3));
      break;
    case 6:
      tp_executor_set_paused (executor, pick (actor, 2));
      break;
    case 7:
      tp_executor_prestart_core_thread (executor);
      break;
    case 8:
      tp_task_group_set_max_concurrency (actor->life->groups[1],
                                         1 + (guint) pick (actor, MAX_GROUP_LIMIT));
      break;
    default:
      tp_task_group_set_key_policy (actor->life->groups[pick (actor, N_GROUPS)],
                                    (TpKeyPolicy) pick (actor, 2));
      tp_executor_set_record_times (executor, pick (actor, 2));
      break;
    }
}

static void
do_observe (Actor *actor)
{
  g_autofree char *dump = tp_executor_dump (actor->executor);
  double progress = tp_task_group_get_progress (actor->life->groups[pick (actor, N_GROUPS)]);

  g_assert_true (g_str_has_prefix (dump, "Executor 'stress'"));
  g_assert_true (progress >= 0 && progress <= 1);
  g_assert_cmpuint (tp_executor_get_largest_pool_size (actor->executor), <=, MAX_WORKERS);
  g_assert_cmpuint (tp_executor_get_active_count (actor->executor), <=, MAX_WORKERS);
  if (!actor->life->may_overfill)
    g_assert_cmpuint (tp_executor_get_queue_length (actor->executor), <=, MAX_CAPACITY);
}

void
shut_down_now (Life *life)
{
  g_autoptr (GPtrArray) tasks = tp_executor_shutdown_now (life->executor);

  for (guint i = 0; i < tasks->len; i++)
    {
      Payload *payload = payload_of_task (life, tasks->pdata[i]);

      if (payload != NULL && payload->kind == KIND_BARE)
        {
          g_assert_cmpint (payload->n_runs, ==, 0);
          payload->n_dropped++;
        }
    }
}

static void
do_stop (Actor *actor)
{
  if (!actor->life->may_shut_down || pick (actor, 4) != 0)
    return;

  if (pick (actor, 3) == 0)
    tp_task_group_close (actor->life->groups[pick (actor, N_GROUPS)]);
  else if (pick (actor, 2))
    tp_executor_shutdown (actor->executor);
  else
    shut_down_now (actor->life);
}

void
actor_run (Life *life, guint32 seed)
{
  static void (*const steps[]) (Actor *) = {
    do_execute,      do_submit,
    do_dispatch,     do_burst,
    do_burst,        do_chain,
    do_submit_task,  do_submit_task,
    do_submit_task,  do_run_async,
    do_run_async,    do_schedule,
    do_invoke,       do_map,
    do_parallel_for, do_cancel,
    do_cancel,       do_cancel_otherwise,
    do_wait,         do_wait_async,
    do_iterate,      do_iterate,
    do_configure,    do_configure,
    do_observe,      do_stop,
    do_join,         do_reorder,
    do_reorder,      do_pause_group,
    do_fork,         do_submit_from_passing_context,
  };
  Actor actor = { life, life->executor, g_rand_new_with_seed (seed),
                  g_main_context_get_thread_default () };

  actor.cancellable = g_cancellable_new ();

  for (int i = 0; i < life->n_steps; i++)
    steps[pick (&actor, G_N_ELEMENTS (steps))](&actor);

  iterate_until (actor.n_waiting_calls == 0);

  g_clear_object (&actor.last_task);
  g_object_unref (actor.cancellable);
  g_rand_free (actor.rand);
}
