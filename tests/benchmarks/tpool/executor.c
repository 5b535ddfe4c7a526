/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "cases.h"

TpExecutor *executor;

static guint n_notifications;

static void
on_notify (GObject *object, GParamSpec *pspec, gpointer unused)
{
  n_notifications++;
}

void
open_executor (void)
{
  executor = tp_executor_new (bench.workers, bench.workers, 0, bench.capacity);

  if (bench.policy != NULL)
    {
      g_autoptr (GEnumClass) policies = g_type_class_ref (TP_TYPE_REJECTION_POLICY);
      const GEnumValue *policy = g_enum_get_value_by_nick (policies, bench.policy);

      bench_check (policy != NULL);
      tp_executor_set_rejection_policy (executor, policy->value);
    }

  n_notifications = 0;
  if (bench.listen)
    g_signal_connect (executor, "notify", G_CALLBACK (on_notify), NULL);
}

/* Returns how many tasks the policy dropped. */
guint64
close_executor (void)
{
  g_autoptr (TpExecutor) self = executor;

  tp_executor_shutdown (self);
  bench_check (tp_executor_await_termination (self, -1, NULL, NULL));
  bench_check (!bench.listen || n_notifications > 0);

  if (tp_executor_get_rejection_policy (self) == TP_REJECTION_POLICY_CALLER_RUNS)
    return 0;

  return tp_executor_get_rejected_count (self);
}

void
future_work (TpFuture *future, gpointer id)
{
  bench_task (id);
  tp_future_return_int (future, GPOINTER_TO_INT (id));
}

TpTask *
new_task (gsize id)
{
  return tp_task_new (future_work, GINT_TO_POINTER (id), NULL);
}

gboolean
next_id (gpointer *out_item, gpointer data)
{
  int *last_id = data;

  *out_item = GINT_TO_POINTER (++*last_id);

  return *last_id <= bench.n;
}

void
consume (TpFuture *future)
{
  bench_check (future != NULL && tp_future_wait (future, -1, NULL, NULL));
  tp_future_unref (future);
}

static void (*submit_one) (gpointer id);

/* Some peers make their pool when it is first used, which is inside the timed part. */
static void
open_and_submit (gpointer id)
{
  if (GPOINTER_TO_INT (id) == 1)
    open_executor ();
  submit_one (id);
}

void
run_on_main_loop (void (*submit) (gpointer id))
{
  submit_one = submit;
  bench_main_loop (open_and_submit);
  close_executor ();
}
