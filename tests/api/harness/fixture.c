/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "harness.h"

const char *const callers[] = { "plain-thread", "ui-thread", NULL };

/* Life cycle */

static void
count_finalized (gpointer counter, GObject *object)
{
  counter_add (counter);
}

gpointer
keep (Fixture *f, gpointer object)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&f->lock);

  g_object_weak_ref (object, count_finalized, &f->n_finalized);
  g_ptr_array_add (f->objects, object);

  return object;
}

TpFuture *
keep_future (Fixture *f, TpFuture *future)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&f->lock);

  g_assert_nonnull (future);
  g_ptr_array_add (f->futures, future);

  return future;
}

void
fixture_set_up (Fixture *f)
{
  g_mutex_init (&f->lock);
  f->objects = g_ptr_array_new_with_free_func (g_object_unref);
  f->futures = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_future_unref);

  f->executor = keep (f, g_object_new (TP_TYPE_EXECUTOR, "name", "pool", NULL));
  set_pool (f, 1, -1);
  f->group = keep (f, tp_task_group_new (f->executor));
  f->cancellable = keep (f, g_cancellable_new ());
}

static int
count_finalized_objects (Fixture *f)
{
  iterate_all ();

  return counter_get (&f->n_finalized);
}

void
fixture_tear_down (Fixture *f)
{
  int n_objects;

  gate_open (&f->gate);
  terminate (f);

  /* Other executors, too, must be done with the fixture. */
  for (guint i = 0; i < f->objects->len; i++)
    if (TP_IS_EXECUTOR (f->objects->pdata[i]))
      finish_executor (g_object_ref (f->objects->pdata[i]));
  iterate_all ();

  n_objects = (int) f->objects->len;
  g_assert_null (f->result);
  g_ptr_array_unref (f->futures);
  g_ptr_array_unref (f->objects);
  poll_until (count_finalized_objects (f) == n_objects);
  g_test_assert_expected_messages ();
  if (f->unread_failure != NULL)
    assert_logs (1);
  g_free (f->unread_failure);

  if (f->holds_context)
    g_main_context_release (NULL);
  g_mutex_clear (&f->lock);
}

void
hold_context (Fixture *f)
{
  f->holds_context = g_main_context_acquire (NULL);
  g_assert_true (f->holds_context);
}

/* The executor */

void
set_pool (Fixture *f, guint n_workers, int capacity)
{
  g_object_set (f->executor, "core-pool-size", n_workers, "maximum-pool-size", n_workers,
                "queue-capacity", capacity, NULL);
}

void
settle (Fixture *f)
{
  assert_succeeds (start (f, new_echo (f, 0, "priority", TP_PRIORITY_LOWEST, NULL)));
}

void
terminate (Fixture *f)
{
  finish_executor (g_object_ref (f->executor));
}

void
assert_hands_back (Fixture *f, const char *names)
{
  g_autoptr (GPtrArray) tasks = tp_executor_shutdown_now (f->executor);
  g_autoptr (GString) actual = g_string_new (NULL);

  for (guint i = 0; i < tasks->len; i++)
    g_string_append_printf (actual, "%s%s", i > 0 ? " " : "", tp_task_get_name (tasks->pdata[i]));

  g_assert_cmpstr (actual->str, ==, names);
}

/* Tasks */

static TpTask *
keep_task (Fixture *f, TpTask *task, va_list properties)
{
  /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): each caller has started it */
  const char *first = va_arg (properties, const char *);

  if (first != NULL)
    g_object_set_valist (G_OBJECT (task), first, properties);

  return keep (f, task);
}

TpTask *
new_task (Fixture *f, TpFutureFunc work, gpointer data, ...)
{
  va_list properties;
  TpTask *task;

  va_start (properties, data);
  task = keep_task (f, tp_task_new (work, data, NULL), properties);
  va_end (properties);

  return task;
}

TpTask *
new_echo (Fixture *f, int number, ...)
{
  va_list properties;
  TpTask *task;

  va_start (properties, number);
  task = keep_task (f, tp_task_new (echo_work, GINT_TO_POINTER (number), NULL), properties);
  va_end (properties);

  return task;
}

TpTask *
new_gated (Fixture *f, ...)
{
  va_list properties;
  TpTask *task;

  va_start (properties, f);
  task = keep_task (f, tp_task_new (gate_work, &f->gate, NULL), properties);
  va_end (properties);

  return task;
}

typedef struct
{
  Fixture *f;
  const char *name;
  FixtureFunc func;
} Script;

static void
scripted_work (TpFuture *future, gpointer data)
{
  Script *script = data;

  if (script->name != NULL)
    note (script->name);
  else
    script->func (script->f);

  tp_future_return_void (future);
}

static TpTask *
scripted_task_new (Script script)
{
  return tp_task_new (scripted_work, g_memdup2 (&script, sizeof script), g_free);
}

TpTask *
new_noting (Fixture *f, const char *name, ...)
{
  TpTask *task = scripted_task_new ((Script){ f, name, NULL });
  va_list properties;

  tp_task_set_name (task, name);
  va_start (properties, name);
  keep_task (f, task, properties);
  va_end (properties);

  return task;
}

void
call_on_worker (Fixture *f, FixtureFunc func, ...)
{
  TpTask *task = scripted_task_new ((Script){ f, NULL, func });
  va_list properties;

  va_start (properties, func);
  keep_task (f, task, properties);
  va_end (properties);

  assert_succeeds (start (f, task));
}

void
counting_work (TpFuture *future, gpointer counter)
{
  counter_add (counter);
  tp_future_return_int (future, counter_get (counter));
}

/* Submitting */

TpFuture *
start_on (Fixture *f, TpExecutor *executor, TpTask *task)
{
  g_autoptr (GError) error = NULL;
  TpFuture *future = tp_executor_submit_task (executor, task, &error);

  g_assert_no_error (error);

  return keep_future (f, future);
}

TpFuture *
start (Fixture *f, TpTask *task)
{
  return start_on (f, f->executor, task);
}

TpFuture *
start_in_group (Fixture *f, TpTask *task)
{
  return keep_future (f, tp_task_group_submit_task (f->group, task, NULL));
}

TpFuture *
start_and_enter (Fixture *f, TpTask *task)
{
  int n_before = counter_get (&f->gate.n_entered);
  TpFuture *future = start (f, task);

  counter_wait (&f->gate.n_entered, n_before + 1);

  return future;
}

/* Outcomes */

void
assert_refused (Fixture *f, TpTask *task, GQuark domain, int code)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (tp_executor_submit_task (f->executor, task, &error));
  g_assert_error (error, domain, code);
}

void
assert_wait_would_deadlock (TpFuture *future)
{
  g_autoptr (GError) error = NULL;

  g_assert_false (tp_future_wait (future, -1, NULL, &error));
  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
}

void
expect_unread_failure (Fixture *f, const char *name)
{
  f->unread_failure = g_strdup_printf ("*%s*nobody read*", name);
  expect_logs (f->unread_failure);
}

GAsyncResult *
next_result (Fixture *f)
{
  iterate_until_set (&f->result);

  return keep (f, g_steal_pointer (&f->result));
}
