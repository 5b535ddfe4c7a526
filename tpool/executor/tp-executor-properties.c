/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpExecutor's properties, and the accessors of those that can be set. */

#include "tpool/executor/tp-executor-private.h"

#include "tpool/platform/tp-platform-private.h"
#include "tpool/tp-enum-types.h"

#define DEFAULT_NAME "tpool"

enum
{
  PROP_FIRST_SETTING = 1,
  PROP_FIRST_COUNTER = PROP_FIRST_SETTING + TP_N_SETTINGS,
  PROP_NAME = PROP_FIRST_COUNTER + TP_COUNTER_SPAWNED,
  PROP_NICE,
  N_PROPS,
};

static GParamSpec *properties[N_PROPS];
GParamSpec **const tp_executor_setting_properties = &properties[PROP_FIRST_SETTING];
GParamSpec **const tp_executor_counter_properties = &properties[PROP_FIRST_COUNTER];

static gint64
get_setting (TpExecutor *self, TpSetting setting)
{
  return tp_pool_get_setting (tp_executor_get_pool (self), setting);
}

static void
configure (TpExecutor *self, TpSetting setting, gint64 value)
{
  guint changed = tp_pool_configure (tp_executor_get_pool (self), setting, value);

  for (TpSetting i = 0; i < TP_N_SETTINGS; i++)
    if (changed & (1u << i))
      g_object_notify_by_pspec (G_OBJECT (self), tp_executor_setting_properties[i]);
}

/* The pool keeps each setting and counter as a gint64, which GValue converts to any of their
 * types. */
static void
get_property (GObject *object, guint prop_id, GValue *value, GParamSpec *pspec)
{
  TpPool *pool = tp_executor_get_pool (TP_EXECUTOR (object));
  GValue number = G_VALUE_INIT;
  gint64 counts[TP_N_COUNTERS];

  if (prop_id == PROP_NAME)
    {
      g_value_set_string (value, pool->name);
      return;
    }

  g_value_init (&number, G_TYPE_INT64);

  if (prop_id == PROP_NICE)
    g_value_set_int64 (&number, pool->nice);
  else if (prop_id < PROP_FIRST_COUNTER)
    g_value_set_int64 (&number, tp_pool_get_setting (pool, prop_id - PROP_FIRST_SETTING));
  else
    {
      tp_pool_get_counters (pool, counts);
      g_value_set_int64 (&number, counts[prop_id - PROP_FIRST_COUNTER]);
    }

  g_value_transform (&number, value);
}

static void
set_property (GObject *object, guint prop_id, const GValue *value, GParamSpec *pspec)
{
  TpPool *pool = tp_executor_get_pool (TP_EXECUTOR (object));
  GValue number = G_VALUE_INIT;

  if (prop_id == PROP_NAME)
    pool->name =
        g_strdup (g_value_get_string (value) != NULL ? g_value_get_string (value) : DEFAULT_NAME);
  else if (prop_id == PROP_NICE)
    pool->nice = g_value_get_int (value);
  else if (g_value_transform (value, g_value_init (&number, G_TYPE_INT64)))
    configure (TP_EXECUTOR (object), prop_id - PROP_FIRST_SETTING, g_value_get_int64 (&number));
}

void
tp_executor_install_properties (GObjectClass *object_class)
{
  GParamSpec **settings = tp_executor_setting_properties;
  GParamSpec **counters = tp_executor_counter_properties;
  const GParamFlags readable = G_PARAM_READABLE | G_PARAM_STATIC_STRINGS;
  const GParamFlags writable = readable | G_PARAM_WRITABLE | G_PARAM_EXPLICIT_NOTIFY;
  const GParamFlags construct_only = readable | G_PARAM_WRITABLE | G_PARAM_CONSTRUCT_ONLY;
  const guint most = TP_EXECUTOR_MAX_POOL_SIZE;
  const guint n_processors = tp_get_n_processors ();

  object_class->get_property = get_property;
  object_class->set_property = set_property;

  /**
   * TpExecutor:core-pool-size:
   *
   * How many workers are kept when idle; by default, one for each processor.
   *
   * Setting it above the maximum raises that too. Raising it starts workers for the
   * tasks that are queued.
   */
  settings[TP_SETTING_CORE_SIZE] =
      g_param_spec_uint ("core-pool-size", NULL, NULL, 0, most, n_processors, writable);

  /**
   * TpExecutor:maximum-pool-size:
   *
   * How many workers there may be; by default, one for each processor.
   *
   * Setting it below the core size lowers that too. Workers beyond it leave when
   * they finish their task.
   */
  settings[TP_SETTING_MAX_SIZE] =
      g_param_spec_uint ("maximum-pool-size", NULL, NULL, 1, most, n_processors, writable);

  /**
   * TpExecutor:keep-alive-time:
   *
   * How long a worker beyond the core size may be idle before it leaves, in
   * microseconds, or -1 for no limit.
   */
  settings[TP_SETTING_KEEP_ALIVE] = g_param_spec_int64 ("keep-alive-time", NULL, NULL, -1,
                                                        G_MAXINT64, G_TIME_SPAN_MINUTE, writable);

  /**
   * TpExecutor:allow-core-thread-timeout:
   *
   * Whether [property@Executor:keep-alive-time] applies to every worker.
   */
  settings[TP_SETTING_CORE_TIMEOUT] =
      g_param_spec_boolean ("allow-core-thread-timeout", NULL, NULL, FALSE, writable);

  /**
   * TpExecutor:queue-capacity:
   *
   * How many tasks may wait: -1 for any number, or 0 to take a task only if a
   * worker can have it at once.
   *
   * Tasks that a group or a continuation holds back count too, unless the capacity
   * is 0. Lowering it drops nothing.
   */
  settings[TP_SETTING_CAPACITY] =
      g_param_spec_int ("queue-capacity", NULL, NULL, -1, G_MAXINT, -1, writable);

  /**
   * TpExecutor:growth-policy:
   *
   * When workers beyond the core size are started.
   */
  settings[TP_SETTING_GROWTH_POLICY] = g_param_spec_enum (
      "growth-policy", NULL, NULL, TP_TYPE_GROWTH_POLICY, TP_GROWTH_POLICY_QUEUE_FIRST, writable);

  /**
   * TpExecutor:paused:
   *
   * Whether tasks are kept from starting. Running ones go on, and new ones are
   * queued or rejected.
   *
   * A shutdown resumes the executor, and so does dropping the last reference to it.
   * A pending asynchronous call has a reference, as do a map and a group that was
   * made for the executor.
   */
  settings[TP_SETTING_PAUSED] = g_param_spec_boolean ("paused", NULL, NULL, FALSE, writable);

  /**
   * TpExecutor:rejection-policy:
   *
   * What becomes of a task that there is no room for.
   */
  settings[TP_SETTING_REJECTION_POLICY] =
      g_param_spec_enum ("rejection-policy", NULL, NULL, TP_TYPE_REJECTION_POLICY,
                         TP_REJECTION_POLICY_ABORT, writable);

  /**
   * TpExecutor:record-times:
   *
   * Whether later submissions record [method@Future.get_queue_time] and
   * [method@Future.get_run_time].
   */
  settings[TP_SETTING_RECORD_TIMES] =
      g_param_spec_boolean ("record-times", NULL, NULL, FALSE, writable);

  /**
   * TpExecutor:name:
   *
   * The name in error messages. Threads are called `name-N`, cut to 15 bytes.
   */
  properties[PROP_NAME] = g_param_spec_string ("name", NULL, NULL, DEFAULT_NAME, construct_only);

  /**
   * TpExecutor:nice:
   *
   * The niceness of the workers, or 0 for that of the process.
   *
   * A value below that of the process is ignored without the privilege to set it.
   */
  properties[PROP_NICE] = g_param_spec_int ("nice", NULL, NULL, -20, 19, 0, construct_only);

  /**
   * TpExecutor:state:
   *
   * The run state.
   *
   * This and the counters are always current when read. Their notifications are
   * coalesced, and cost next to nothing while nobody listens.
   */
  counters[TP_COUNTER_STATE] =
      g_param_spec_enum ("state", NULL, NULL, TP_TYPE_RUN_STATE, TP_RUN_STATE_RUNNING, readable);

  /**
   * TpExecutor:pool-size:
   *
   * How many workers there are.
   */
  counters[TP_COUNTER_POOL_SIZE] =
      g_param_spec_uint ("pool-size", NULL, NULL, 0, most, 0, readable);

  /**
   * TpExecutor:largest-pool-size:
   *
   * The most workers that there have been at once.
   */
  counters[TP_COUNTER_LARGEST_POOL_SIZE] =
      g_param_spec_uint ("largest-pool-size", NULL, NULL, 0, most, 0, readable);

  /**
   * TpExecutor:active-count:
   *
   * How many workers are running a task.
   */
  counters[TP_COUNTER_ACTIVE] =
      g_param_spec_uint ("active-count", NULL, NULL, 0, most, 0, readable);

  /**
   * TpExecutor:queue-length:
   *
   * How many tasks are waiting, those held back included and delayed ones not.
   */
  counters[TP_COUNTER_QUEUE_LENGTH] =
      g_param_spec_uint ("queue-length", NULL, NULL, 0, G_MAXUINT, 0, readable);

  /**
   * TpExecutor:task-count:
   *
   * How many tasks are waiting, delayed, running or completed.
   */
  counters[TP_COUNTER_TASKS] =
      g_param_spec_uint64 ("task-count", NULL, NULL, 0, G_MAXUINT64, 0, readable);

  /**
   * TpExecutor:completed-task-count:
   *
   * How many tasks the workers have run, with whatever outcome.
   */
  counters[TP_COUNTER_COMPLETED] =
      g_param_spec_uint64 ("completed-task-count", NULL, NULL, 0, G_MAXUINT64, 0, readable);

  /**
   * TpExecutor:rejected-count:
   *
   * How many times a rejection policy was applied; see
   * [signal@Executor::task-rejected].
   */
  counters[TP_COUNTER_REJECTED] =
      g_param_spec_uint64 ("rejected-count", NULL, NULL, 0, G_MAXUINT64, 0, readable);

  g_object_class_install_properties (object_class, N_PROPS, properties);
}

/**
 * tp_executor_get_name: (get-property name)
 * @self: an executor
 *
 * Gets [property@Executor:name].
 *
 * Returns: the name
 */
const char *
tp_executor_get_name (TpExecutor *self)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), NULL);

  return tp_executor_get_pool (self)->name;
}

/**
 * tp_executor_get_nice: (get-property nice)
 * @self: an executor
 *
 * Gets [property@Executor:nice].
 *
 * Returns: the niceness
 */
int
tp_executor_get_nice (TpExecutor *self)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  return tp_executor_get_pool (self)->nice;
}

/**
 * tp_executor_get_core_pool_size: (get-property core-pool-size)
 * @self: an executor
 *
 * Gets [property@Executor:core-pool-size].
 *
 * Returns: the number of workers
 */
guint
tp_executor_get_core_pool_size (TpExecutor *self)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  return (guint) get_setting (self, TP_SETTING_CORE_SIZE);
}

/**
 * tp_executor_set_core_pool_size: (set-property core-pool-size)
 * @self: an executor
 * @size: the number of workers
 *
 * Sets [property@Executor:core-pool-size].
 */
void
tp_executor_set_core_pool_size (TpExecutor *self, guint size)
{
  g_return_if_fail (TP_IS_EXECUTOR (self));

  configure (self, TP_SETTING_CORE_SIZE, MIN (size, TP_EXECUTOR_MAX_POOL_SIZE));
}

/**
 * tp_executor_get_maximum_pool_size: (get-property maximum-pool-size)
 * @self: an executor
 *
 * Gets [property@Executor:maximum-pool-size].
 *
 * Returns: the number of workers, at least 1
 */
guint
tp_executor_get_maximum_pool_size (TpExecutor *self)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  return (guint) get_setting (self, TP_SETTING_MAX_SIZE);
}

/**
 * tp_executor_set_maximum_pool_size: (set-property maximum-pool-size)
 * @self: an executor
 * @size: the number of workers, at least 1
 *
 * Sets [property@Executor:maximum-pool-size].
 */
void
tp_executor_set_maximum_pool_size (TpExecutor *self, guint size)
{
  g_return_if_fail (TP_IS_EXECUTOR (self));
  g_return_if_fail (size >= 1);

  configure (self, TP_SETTING_MAX_SIZE, MIN (size, TP_EXECUTOR_MAX_POOL_SIZE));
}

/**
 * tp_executor_get_keep_alive_time: (get-property keep-alive-time)
 * @self: an executor
 *
 * Gets [property@Executor:keep-alive-time].
 *
 * Returns: the time in microseconds, or -1
 */
GTimeSpan
tp_executor_get_keep_alive_time (TpExecutor *self)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  return get_setting (self, TP_SETTING_KEEP_ALIVE);
}

/**
 * tp_executor_set_keep_alive_time: (set-property keep-alive-time)
 * @self: an executor
 * @time: the time in microseconds, or -1
 *
 * Sets [property@Executor:keep-alive-time].
 */
void
tp_executor_set_keep_alive_time (TpExecutor *self, GTimeSpan time)
{
  g_return_if_fail (TP_IS_EXECUTOR (self));
  g_return_if_fail (time >= -1);

  configure (self, TP_SETTING_KEEP_ALIVE, time);
}

/**
 * tp_executor_get_allow_core_thread_timeout: (get-property allow-core-thread-timeout)
 * @self: an executor
 *
 * Gets [property@Executor:allow-core-thread-timeout].
 *
 * Returns: whether core workers retire too
 */
gboolean
tp_executor_get_allow_core_thread_timeout (TpExecutor *self)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);

  return (gboolean) get_setting (self, TP_SETTING_CORE_TIMEOUT);
}

/**
 * tp_executor_set_allow_core_thread_timeout: (set-property allow-core-thread-timeout)
 * @self: an executor
 * @allow: whether core workers retire too
 *
 * Sets [property@Executor:allow-core-thread-timeout].
 */
void
tp_executor_set_allow_core_thread_timeout (TpExecutor *self, gboolean allow)
{
  g_return_if_fail (TP_IS_EXECUTOR (self));

  configure (self, TP_SETTING_CORE_TIMEOUT, allow != FALSE);
}

/**
 * tp_executor_get_queue_capacity: (get-property queue-capacity)
 * @self: an executor
 *
 * Gets [property@Executor:queue-capacity].
 *
 * Returns: the number of tasks, or -1
 */
int
tp_executor_get_queue_capacity (TpExecutor *self)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  return (int) get_setting (self, TP_SETTING_CAPACITY);
}

/**
 * tp_executor_set_queue_capacity: (set-property queue-capacity)
 * @self: an executor
 * @capacity: the number of tasks, or -1
 *
 * Sets [property@Executor:queue-capacity].
 */
void
tp_executor_set_queue_capacity (TpExecutor *self, int capacity)
{
  g_return_if_fail (TP_IS_EXECUTOR (self));
  g_return_if_fail (capacity >= -1);

  configure (self, TP_SETTING_CAPACITY, capacity);
}

/**
 * tp_executor_get_growth_policy: (get-property growth-policy)
 * @self: an executor
 *
 * Gets [property@Executor:growth-policy].
 *
 * Returns: the policy
 */
TpGrowthPolicy
tp_executor_get_growth_policy (TpExecutor *self)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), TP_GROWTH_POLICY_QUEUE_FIRST);

  return (TpGrowthPolicy) get_setting (self, TP_SETTING_GROWTH_POLICY);
}

/**
 * tp_executor_set_growth_policy: (set-property growth-policy)
 * @self: an executor
 * @policy: the policy
 *
 * Sets [property@Executor:growth-policy].
 */
void
tp_executor_set_growth_policy (TpExecutor *self, TpGrowthPolicy policy)
{
  g_return_if_fail (TP_IS_EXECUTOR (self));
  g_return_if_fail (policy <= TP_GROWTH_POLICY_WHEN_BLOCKED);

  configure (self, TP_SETTING_GROWTH_POLICY, policy);
}

/**
 * tp_executor_get_paused: (get-property paused)
 * @self: an executor
 *
 * Gets [property@Executor:paused].
 *
 * Returns: whether tasks are kept from starting
 */
gboolean
tp_executor_get_paused (TpExecutor *self)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);

  return (gboolean) get_setting (self, TP_SETTING_PAUSED);
}

/**
 * tp_executor_set_paused: (set-property paused)
 * @self: an executor
 * @paused: whether tasks are kept from starting
 *
 * Sets [property@Executor:paused].
 */
void
tp_executor_set_paused (TpExecutor *self, gboolean paused)
{
  g_return_if_fail (TP_IS_EXECUTOR (self));

  configure (self, TP_SETTING_PAUSED, paused != FALSE);
}

/**
 * tp_executor_get_rejection_policy: (get-property rejection-policy)
 * @self: an executor
 *
 * Gets [property@Executor:rejection-policy].
 *
 * Returns: the policy
 */
TpRejectionPolicy
tp_executor_get_rejection_policy (TpExecutor *self)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), TP_REJECTION_POLICY_ABORT);

  return (TpRejectionPolicy) get_setting (self, TP_SETTING_REJECTION_POLICY);
}

/**
 * tp_executor_set_rejection_policy: (set-property rejection-policy)
 * @self: an executor
 * @policy: the policy
 *
 * Sets [property@Executor:rejection-policy].
 */
void
tp_executor_set_rejection_policy (TpExecutor *self, TpRejectionPolicy policy)
{
  g_return_if_fail (TP_IS_EXECUTOR (self));
  g_return_if_fail (policy <= TP_REJECTION_POLICY_BLOCK);

  configure (self, TP_SETTING_REJECTION_POLICY, policy);
}

/**
 * tp_executor_get_record_times: (get-property record-times)
 * @self: an executor
 *
 * Gets [property@Executor:record-times].
 *
 * Returns: whether times are recorded
 */
gboolean
tp_executor_get_record_times (TpExecutor *self)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);

  return (gboolean) get_setting (self, TP_SETTING_RECORD_TIMES);
}

/**
 * tp_executor_set_record_times: (set-property record-times)
 * @self: an executor
 * @record: whether times are recorded
 *
 * Sets [property@Executor:record-times].
 */
void
tp_executor_set_record_times (TpExecutor *self, gboolean record)
{
  g_return_if_fail (TP_IS_EXECUTOR (self));

  configure (self, TP_SETTING_RECORD_TIMES, record != FALSE);
}

/* The number of processors, as it was when the class was set up. */
guint
tp_executor_get_default_size (void)
{
  return ((GParamSpecUInt *) tp_executor_setting_properties[TP_SETTING_CORE_SIZE])->default_value;
}

/* How many workers it is worth keeping busy, when the maximum may be as good as unlimited. */
guint
tp_executor_get_parallelism (TpExecutor *self)
{
  return (guint) CLAMP (tp_executor_get_default_size (), get_setting (self, TP_SETTING_CORE_SIZE),
                        get_setting (self, TP_SETTING_MAX_SIZE));
}
