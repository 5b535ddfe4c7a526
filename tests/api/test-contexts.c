/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Contexts that come and go, whose thread a callback comes on, and loops that iterate until
 * something is true. */

#include "harness.h"

/* Private contexts */

static const char *const moments[] = { "before-the-end", "after-the-end", "after-delivery", NULL };

static TpFuture *
submit_something (Fixture *f, int round)
{
  g_autoptr (TpTaskGroup) group = NULL;
  g_autoptr (TpTask) task = NULL;

  if (round % 4 == 0)
    return tp_executor_submit (f->executor, void_work, &f->counter, count_call, NULL);
  if (round % 4 == 1)
    return tp_executor_dispatch (f->executor, void_work, void_work, &f->counter, count_call, NULL);

  task = tp_task_new (void_work, &f->counter, count_call);
  if (round % 4 == 2)
    {
      tp_executor_run_async (f->executor, task, f->cancellable, NULL, NULL);
      return tp_task_get_future (task);
    }

  group = tp_task_group_new (f->executor);
  g_signal_connect (group, "drained", g_thread_yield, NULL);
  g_signal_connect (task, "finished", g_thread_yield, NULL);

  return tp_task_group_submit_task (group, task, NULL);
}

#define N_ROUNDS 2000

static gpointer
use_private_contexts (gpointer data)
{
  Fixture *f = data;

  for (int round = 0; round < N_ROUNDS; round++)
    {
      g_autoptr (GMainContext) context = g_main_context_new ();
      g_autoptr (TpFuture) future = NULL;

      g_main_context_push_thread_default (context);
      future = submit_something (f, round);
      if (f->variant >= 1)
        assert_succeeds (future);
      if (f->variant == 2)
        iterate_all ();
      g_main_context_pop_thread_default (context);
    }

  return NULL;
}

TEST_EACH (all_data_is_released_though_its_context_is_dropped, moment, moments)
{
  GThread *other;

  set_pool (f, 2, -1);
  other = g_thread_new ("other", use_private_contexts, f);
  use_private_contexts (f);
  g_thread_join (other);

  terminate (f);
  counter_wait (&f->counter, 2 * N_ROUNDS);
  g_assert_cmpint (counter_get (&f->counter), ==, (gint64) 2 * N_ROUNDS);
}

TEST (an_executor_can_outlive_its_context)
{
  for (int round = 0; round < 200; round++)
    {
      GMainContext *context = g_main_context_new ();
      g_autoptr (Pool) pool = NULL;

      g_main_context_push_thread_default (context);
      pool = tp_executor_new_single ();
      g_main_context_pop_thread_default (context);

      g_signal_connect (pool, "notify", g_thread_yield, NULL);
      for (int i = 0; i < 10; i++)
        execute (pool, count_call, &f->counter);
      g_main_context_unref (context);
    }

  g_assert_cmpint (counter_get (&f->counter), ==, 2000);
}

/* Whose thread it is */

static const char *const activities[] = {
  "task-options", "executor-settings", "group-settings", "submitting", "rejection", "closing", NULL
};

static void
act_once (Fixture *f, int round)
{
  g_autoptr (TpTask) task = tp_task_new (void_work, NULL, NULL);
  g_autoptr (TpExecutor) own = f->variant >= 4 ? tp_executor_new_single () : NULL;

  g_signal_connect (task, "notify", g_thread_yield, NULL);

  if (f->variant == 0)
    g_object_set (task, "name", "a", "key", "b", "priority", TP_PRIORITY_LOW, NULL);
  else if (f->variant == 1)
    tp_executor_set_queue_capacity (f->executor, round);
  else if (f->variant == 2)
    tp_task_group_set_max_concurrency (f->group, round);
  else if (f->variant == 3)
    tp_future_unref (tp_task_group_submit_task (f->group, task, NULL));
  else if (f->variant == 4)
    {
      g_signal_connect (own, "task-rejected", g_thread_yield, NULL);
      tp_executor_shutdown (own);
      g_assert_null (tp_executor_submit_task (own, task, NULL));
    }
  else
    g_assert_true (tp_executor_close (own, -1, NULL, NULL, NULL));
}

static gpointer
act_often (gpointer data)
{
  Fixture *f = data;

  for (int round = 0; round < 5000; round++)
    act_once (f, round);
  counter_add (&f->counter);

  return NULL;
}

/* g_application_run() gives up if it cannot acquire the default context. */
TEST_EACH (another_thread_never_acquires_the_default_context_for, activity, activities)
{
  GThread *other;

  g_signal_connect (f->executor, "notify", g_thread_yield, NULL);
  g_signal_connect (f->group, "notify", g_thread_yield, NULL);
  other = g_thread_new ("other", act_often, f);

  while (counter_get (&f->counter) == 0)
    {
      g_assert_true (g_main_context_acquire (NULL));
      g_main_context_release (NULL);
      g_usleep (1);
    }

  g_thread_join (other);
}

static void
note_on_main_thread (gpointer source, gpointer result, gpointer word)
{
  g_assert_true (g_thread_self () == main_thread);
  note (word);
}

static gpointer
close_executor (gpointer executor)
{
  g_autoptr (TpExecutor) own = executor == NULL ? tp_executor_new_single () : NULL;

  if (own != NULL)
    tp_future_unref (submit (own, void_work, NULL));
  g_assert_true (tp_executor_close (own != NULL ? own : executor, -1, NULL, NULL, NULL));

  return NULL;
}

static const char *const pools[] = { "an-unrelated-pool", "the-same-pool", NULL };

TEST_EACH (no_callback_comes_on_another_thread_that_closes, is_same, pools)
{
  GAsyncReadyCallback callback = (GAsyncReadyCallback) note_on_main_thread;
  TpTask *task = new_echo (f, 1, "group", f->group, NULL);
  TpFuture *future;

  note_finished (task);
  run_and_note (f, task, NULL, "ran");
  settle (f);
  future = keep_future (f, tp_task_get_future (task));

  /* These three may come in any order. */
  tp_executor_wait_for_room_async (f->executor, NULL, callback, (gpointer) "waited");
  tp_future_wait_async (future, NULL, callback, (gpointer) "waited");
  tp_future_wait_async (keep_future (f, tp_future_all (&future, 1)), NULL, callback,
                        (gpointer) "waited");

  run_in_thread (close_executor, is_same ? f->executor : NULL);
  assert_notes ("");
  iterate_until_notes ("finished=1 ran=1 waited waited waited");
}

/* Iterating until a property changes, with no handler connected */

enum
{
  GROUP_BUSY,
  GROUP_N_PENDING,
  GROUP_PROGRESS,
  TASK_STATE,
  TASK_PROGRESS,
  EXECUTOR_ACTIVE_COUNT,
  EXECUTOR_COMPLETED_TASK_COUNT,
  EXECUTOR_POOL_SIZE,
  EXECUTOR_STATE,
};

static const char *const properties[] = { "group/busy",
                                          "group/n-pending",
                                          "group/progress",
                                          "task/state",
                                          "task/progress",
                                          "executor/active-count",
                                          "executor/completed-task-count",
                                          "executor/pool-size",
                                          "executor/state",
                                          NULL };

static double
read_property (Fixture *f)
{
  gpointer object = f->variant <= GROUP_PROGRESS  ? (gpointer) f->group
                    : f->variant <= TASK_PROGRESS ? (gpointer) f->task
                                                  : f->executor;
  const char *name = strchr (properties[f->variant], '/') + 1;
  g_auto (GValue) value = G_VALUE_INIT;

  /* GValue converts booleans and enumerations only to integers. */
  if (g_str_equal (name, "progress"))
    {
      g_object_get_property (object, name, g_value_init (&value, G_TYPE_DOUBLE));
      return g_value_get_double (&value);
    }

  g_object_get_property (object, name, g_value_init (&value, G_TYPE_INT));

  return g_value_get_int (&value);
}

static void
go_on_once_the_loop_sleeps (TpFuture *future, gpointer data)
{
  Fixture *f = data;

  gate_pass (&f->gate);
  counter_wait (&f->counter, 1);
  poll_until (main_thread_is_asleep ());

  /* The report alone must wake the loop. */
  if (f->variant == GROUP_PROGRESS || f->variant == TASK_PROGRESS)
    {
      tp_future_report_progress (future, 0.5, NULL);
      counter_wait (&f->counter, 2);
    }

  tp_future_return_void (future);
}

TEST_EACH (a_loop_is_woken_by_a_change_of, property, properties)
{
  double before;

  g_object_set (f->executor, "core-pool-size", property != EXECUTOR_POOL_SIZE, "keep-alive-time",
                (gint64) 1, NULL);
  f->task = new_task (f, go_on_once_the_loop_sleeps, f, "group",
                      property <= GROUP_PROGRESS ? f->group : NULL, NULL);
  start_and_enter (f, f->task);
  if (property == EXECUTOR_STATE)
    tp_executor_shutdown (f->executor);
  gate_open (&f->gate);
  iterate_all ();

  before = read_property (f);
  counter_add (&f->counter);
  iterate_until (read_property (f) != before);
  counter_add (&f->counter);
}

TEST (a_loop_is_woken_for_each_of_many_changes)
{
  set_pool (f, 2, -1);

  for (guint round = 1; round <= 500; round++)
    {
      TpTask *task = new_echo (f, 1, NULL);

      start_in_group (f, task);
      if (round % 3 == 0)
        iterate_until (!tp_task_group_get_busy (f->group));
      else if (round % 3 == 1)
        iterate_until (tp_task_get_state (task) == TP_TASK_STATE_SUCCEEDED);
      else
        iterate_until (tp_executor_get_completed_task_count (f->executor) == round);
    }
}

/* Listeners that are not handlers */

static gboolean
count_emission (GSignalInvocationHint *hint, guint n_values, const GValue *values, gpointer counter)
{
  g_assert_true (g_thread_self () == main_thread);
  counter_add (counter);

  return TRUE;
}

static const char *const signals[] = { "finished", "drained", "task-rejected", "terminated", NULL };

TEST_EACH (an_emission_hook_hears, index, signals)
{
  TpTask *task = new_echo (f, 1, NULL);
  GType type = index == 0 ? TP_TYPE_TASK : index == 1 ? TP_TYPE_TASK_GROUP : TP_TYPE_EXECUTOR;
  guint signal = g_signal_lookup (signals[index], type);
  gulong hook = g_signal_add_emission_hook (signal, 0, count_emission, &f->counter, NULL);

  start_in_group (f, task);
  tp_executor_shutdown (f->executor);
  g_assert_false (tp_executor_execute (f->executor, note_call, NULL, NULL, NULL));

  iterate_until (counter_get (&f->counter) > 0);
  terminate (f);
  g_signal_remove_emission_hook (signal, hook);
  g_assert_cmpint (counter_get (&f->counter), ==, 1);
}

static void
hear_notify (GObject *object, GParamSpec *pspec)
{
  g_assert_true (g_thread_self () == main_thread);
  if (g_str_equal (pspec->name, "state"))
    g_object_set_data (object, "has-heard", object);
}

static void
listening_class_init (gpointer klass, gpointer data)
{
  G_OBJECT_CLASS (klass)->notify = hear_notify;
}

/* As a binding does for an `on_notify` method. */
static void
overriding_class_init (gpointer klass, gpointer data)
{
  g_signal_override_class_handler ("notify", G_TYPE_FROM_CLASS (klass), G_CALLBACK (hear_notify));
}

static const char *const overrides[] = { "vfunc", "class-handler", NULL };

TEST_EACH (a_subclass_hears_of_changes_through_its, is_handler, overrides)
{
  GClassInitFunc class_init = is_handler ? overriding_class_init : listening_class_init;
  GType parents[] = { TP_TYPE_EXECUTOR, TP_TYPE_TASK };
  gpointer objects[2];

  for (int i = 0; i < 2; i++)
    {
      g_autofree char *name =
          g_strdup_printf ("Listening%d%s", is_handler, g_type_name (parents[i]));
      GTypeQuery sizes;

      g_type_query (parents[i], &sizes);
      objects[i] = keep (
          f, g_object_new (g_type_register_static_simple (parents[i], name, sizes.class_size,
                                                          class_init, sizes.instance_size, NULL, 0),
                           NULL));
    }

  assert_ends_with (start (f, objects[1]), TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_NO_RESULT);
  tp_executor_shutdown (objects[0]);

  for (int i = 0; i < 2; i++)
    iterate_until (g_object_get_data (objects[i], "has-heard") != NULL);
}
