/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The twin of Pool.java. */

#include "conformance.h"

struct _Pool
{
  TpExecutor parent_instance;

  GPtrArray *jobs;
  Counter n_before;
  Counter n_after;
  Counter n_tidied;
};

G_DEFINE_FINAL_TYPE (Pool, pool, TP_TYPE_EXECUTOR)

static void
pool_before_execute (TpExecutor *executor, TpTask *task)
{
  counter_add (&CONFORMANCE_POOL (executor)->n_before);
}

static void
pool_after_execute (TpExecutor *executor, TpTask *task, const GError *error)
{
  counter_add (&CONFORMANCE_POOL (executor)->n_after);
}

static void
pool_tidy (TpExecutor *executor)
{
  counter_add (&CONFORMANCE_POOL (executor)->n_tidied);
}

static void
pool_finalize (GObject *object)
{
  g_ptr_array_unref (CONFORMANCE_POOL (object)->jobs);

  G_OBJECT_CLASS (pool_parent_class)->finalize (object);
}

static void
pool_class_init (PoolClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pool_finalize;
  TP_EXECUTOR_CLASS (klass)->before_execute = pool_before_execute;
  TP_EXECUTOR_CLASS (klass)->after_execute = pool_after_execute;
  TP_EXECUTOR_CLASS (klass)->tidy = pool_tidy;
}

static void
pool_init (Pool *self)
{
  self->jobs = g_ptr_array_new_with_free_func (job_free);
}

static gint64
to_number (const char *word)
{
  return g_ascii_strtoll (word, NULL, 10);
}

static gboolean
to_boolean (const char *word)
{
  return g_str_equal (word, "true");
}

static const char *
from_boolean (gboolean value)
{
  return value ? "true" : "false";
}

static Job *
to_job (Pool *self, const char *word)
{
  return self->jobs->pdata[to_number (word)];
}

static TpRejectionPolicy
to_policy (const char *word)
{
  g_autoptr (GEnumClass) policies = g_type_class_ref (TP_TYPE_REJECTION_POLICY);

  return (TpRejectionPolicy) g_enum_get_value_by_nick (policies, word)->value;
}

/* new SEED CORE MAXIMUM KEEP-ALIVE CAPACITY JAVA-QUEUE */
Pool *
pool_new (char **call)
{
  return g_object_new (pool_get_type (), "core-pool-size", (guint) to_number (call[2]),
                       "maximum-pool-size", (guint) to_number (call[3]), "keep-alive-time",
                       to_number (call[4]), "queue-capacity", (int) to_number (call[5]), NULL);
}

/* execute|submit|task ID STUBBORN PRIORITY */
static const char *
offer (Pool *self, char **call)
{
  TpExecutor *executor = TP_EXECUTOR (self);
  Job *job = job_new ((int) to_number (call[1]), to_boolean (call[2]));
  g_autoptr (GError) error = NULL;

  g_ptr_array_add (self->jobs, job);

  if (g_str_equal (call[0], "execute"))
    tp_executor_execute (executor, job_execute, job, job_release, &error);
  else if (g_str_equal (call[0], "submit"))
    job->future = tp_executor_submit (executor, job_work, job, job_release, &error);
  else
    {
      job->task = tp_task_new (job_work, job, job_release);
      tp_task_set_priority (job->task, (TpPriority) to_number (call[3]));
      job->future = tp_executor_submit_task (executor, job->task, &error);
    }

  if (error == NULL)
    return "accepted";
  if (g_error_matches (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SHUT_DOWN))
    return "shut-down";

  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SATURATED);

  return "saturated";
}

static char *
stop (Pool *self)
{
  g_autoptr (GPtrArray) tasks = tp_executor_shutdown_now (TP_EXECUTOR (self));
  GString *ids = g_string_new ("[");

  for (guint i = 0; i < tasks->len; i++)
    g_string_append_printf (ids, "%s%d", i > 0 ? "," : "",
                            ((Job *) tp_task_get_data (tasks->pdata[i]))->id);

  return g_string_free (g_string_append_c (ids, ']'), FALSE);
}

static void
step_without_result (Pool *self, char **call)
{
  TpExecutor *executor = TP_EXECUTOR (self);
  const char *verb = call[0];

  if (g_str_equal (verb, "return"))
    job_end (to_job (self, call[1]), ENDING_RETURN);
  else if (g_str_equal (verb, "throw"))
    job_end (to_job (self, call[1]), ENDING_THROW);
  else if (g_str_equal (verb, "policy"))
    tp_executor_set_rejection_policy (executor, to_policy (call[1]));
  else if (g_str_equal (verb, "core"))
    tp_executor_set_core_pool_size (executor, (guint) to_number (call[1]));
  else if (g_str_equal (verb, "max"))
    tp_executor_set_maximum_pool_size (executor, (guint) to_number (call[1]));
  else if (g_str_equal (verb, "keep-alive"))
    tp_executor_set_keep_alive_time (executor, to_number (call[1]));
  else if (g_str_equal (verb, "core-timeout"))
    tp_executor_set_allow_core_thread_timeout (executor, to_boolean (call[1]));
  else if (g_str_equal (verb, "shutdown"))
    tp_executor_shutdown (executor);
  else
    g_assert_cmpstr (verb, ==, "new");
}

/* Makes @call, and gives its result. */
char *
pool_step (Pool *self, char **call)
{
  TpExecutor *executor = TP_EXECUTOR (self);
  const char *verb = call[0];

  if (g_strv_contains ((const char *[]){ "execute", "submit", "task", NULL }, verb))
    return g_strdup (offer (self, call));
  if (g_str_equal (verb, "cancel"))
    return g_strdup (
        from_boolean (tp_future_cancel (to_job (self, call[1])->future, to_boolean (call[2]))));
  if (g_str_equal (verb, "remove"))
    return g_strdup (from_boolean (tp_executor_remove (executor, to_job (self, call[1])->task)));
  if (g_str_equal (verb, "prestart"))
    return g_strdup (from_boolean (tp_executor_prestart_core_thread (executor)));
  if (g_str_equal (verb, "prestart-all"))
    return g_strdup_printf ("%u", tp_executor_prestart_all_core_threads (executor));
  if (g_str_equal (verb, "shutdown-now"))
    return stop (self);

  step_without_result (self, call);

  return g_strdup ("-");
}

static guint
count_at_gate (Pool *self)
{
  guint count = 0;

  for (guint i = 0; i < self->jobs->len; i++)
    count += (guint) job_is_at_gate (self->jobs->pdata[i]);

  return count;
}

char *
pool_describe_settled (Pool *self)
{
  TpExecutor *executor = TP_EXECUTOR (self);
  GString *text = g_string_new (NULL);

  poll_until (has_settled (executor, count_at_gate (self)));

  g_string_append_printf (text, "shutdown=%s terminating=%s terminated=%s awaited=%s",
                          from_boolean (tp_executor_is_shutdown (executor)),
                          from_boolean (tp_executor_is_terminating (executor)),
                          from_boolean (tp_executor_is_terminated (executor)),
                          from_boolean (tp_executor_await_termination (executor, 0, NULL, NULL)));
  g_string_append_printf (
      text, " core=%u max=%u size=%u largest=%u active=%u queued=%u",
      tp_executor_get_core_pool_size (executor), tp_executor_get_maximum_pool_size (executor),
      tp_executor_get_pool_size (executor), tp_executor_get_largest_pool_size (executor),
      tp_executor_get_active_count (executor), tp_executor_get_queue_length (executor));
  g_string_append_printf (
      text,
      " tasks=%" G_GUINT64_FORMAT " completed=%" G_GUINT64_FORMAT " rejected=%" G_GUINT64_FORMAT,
      tp_executor_get_task_count (executor), tp_executor_get_completed_task_count (executor),
      tp_executor_get_rejected_count (executor));
  g_string_append_printf (text, " hooks=%d,%d,%d", counter_get (&self->n_before),
                          counter_get (&self->n_after), counter_get (&self->n_tidied));

  for (guint i = 0; i < self->jobs->len; i++)
    job_describe (self->jobs->pdata[i], text);

  return g_string_free (text, FALSE);
}
