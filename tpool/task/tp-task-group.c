/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpTaskGroup: the type and its settings. What it does is in tp-group-*.c. */

#include "tpool/task/tp-run-private.h"

#include "tpool/tp-enum-types.h"

/**
 * TpTaskGroup:
 *
 * Tasks that belong together, such as those of one window or one export.
 *
 * Use a group to treat many tasks as one piece of work. This one runs six
 * tasks, two at a time, and waits for them all.
 *
 * ```c
 * #include <tpool/tpool.h>
 *
 * static void
 * export_page (TpFuture *future, gpointer number)
 * {
 *   g_print ("Page %d\n", GPOINTER_TO_INT (number));
 *   tp_future_return_void (future);
 * }
 *
 * int
 * main (void)
 * {
 *   g_autoptr (TpTaskGroup) group = tp_task_group_new (NULL);
 *
 *   tp_task_group_set_max_concurrency (group, 2);
 *   for (int page = 1; page <= 6; page++)
 *     {
 *       g_autoptr (TpTask) task = tp_task_new (export_page, GINT_TO_POINTER (page), NULL);
 *
 *       tp_future_unref (tp_task_group_submit_task (group, task, NULL));
 *     }
 *
 *   return tp_task_group_wait (group, -1, NULL, NULL) ? 0 : 1;
 * }
 * ```
 *
 * A group cancels its tasks as one, limits how many run at once, sums up their
 * progress, and keeps only one task for each [property@Task:key]. A task enters
 * it through [property@Task:group], and may run on any executor.
 *
 * No stale result is delivered: a task that is cancelled through its group or
 * key before its callbacks have run is delivered as cancelled, even if its work
 * had succeeded.
 *
 * Signals and notifications come on the main context that was the
 * thread-default one when the group was constructed. Every method but
 * [method@TaskGroup.set_owner] may be called on any thread.
 */
G_DEFINE_FINAL_TYPE (TpTaskGroup, tp_task_group, G_TYPE_OBJECT)

typedef enum
{
  PROP_EXECUTOR = 1,
  PROP_OWNER,
  PROP_MAX_CONCURRENCY,
  PROP_KEY_POLICY,
  PROP_PAUSED,
  PROP_N_EXPECTED,
  PROP_PROGRESS,
  PROP_N_PENDING,
  PROP_BUSY,
  N_PROPS,
} Property;

static GParamSpec *props[N_PROPS];
GParamSpec **const tp_task_group_count_properties = &props[PROP_PROGRESS];
guint tp_task_group_drained_signal;

static void
notify (TpTaskGroup *self, Property property)
{
  g_object_notify_by_pspec (G_OBJECT (self), props[property]);
}

/* The type */

static void
tp_task_group_get_property (GObject *object, guint prop_id, GValue *value, GParamSpec *pspec)
{
  TpTaskGroup *self = TP_TASK_GROUP (object);

  switch (prop_id)
    {
    case PROP_EXECUTOR:
      g_value_set_object (value, tp_task_group_get_executor (self));
      break;
    case PROP_OWNER:
      g_value_set_object (value, tp_task_group_get_owner (self));
      break;
    case PROP_MAX_CONCURRENCY:
      g_value_set_uint (value, tp_task_group_get_max_concurrency (self));
      break;
    case PROP_KEY_POLICY:
      g_value_set_enum (value, tp_task_group_get_key_policy (self));
      break;
    case PROP_PAUSED:
      g_value_set_boolean (value, tp_task_group_get_paused (self));
      break;
    case PROP_N_EXPECTED:
      g_value_set_uint (value, tp_task_group_get_n_expected (self));
      break;
    case PROP_PROGRESS:
      g_value_set_double (value, tp_task_group_get_progress (self));
      break;
    case PROP_N_PENDING:
      g_value_set_uint (value, tp_task_group_get_n_pending (self));
      break;
    case PROP_BUSY:
      g_value_set_boolean (value, tp_task_group_get_busy (self));
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, prop_id, pspec);
    }
}

static void
tp_task_group_set_property (GObject *object, guint prop_id, const GValue *value, GParamSpec *pspec)
{
  TpTaskGroup *self = TP_TASK_GROUP (object);

  switch (prop_id)
    {
    case PROP_EXECUTOR:
      self->executor = g_value_dup_object (value);
      break;
    case PROP_OWNER:
      tp_task_group_set_owner (self, g_value_get_object (value));
      break;
    case PROP_MAX_CONCURRENCY:
      tp_task_group_set_max_concurrency (self, g_value_get_uint (value));
      break;
    case PROP_KEY_POLICY:
      tp_task_group_set_key_policy (self, g_value_get_enum (value));
      break;
    case PROP_PAUSED:
      tp_task_group_set_paused (self, g_value_get_boolean (value));
      break;
    case PROP_N_EXPECTED:
      tp_task_group_set_n_expected (self, g_value_get_uint (value));
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, prop_id, pspec);
    }
}

static void
tp_task_group_dispatch_properties_changed (GObject *object, guint n_pspecs, GParamSpec **pspecs)
{
  tp_notifier_dispatch_properties (&TP_TASK_GROUP (object)->notifier, tp_task_group_parent_class,
                                   n_pspecs, pspecs);
}

static void
tp_task_group_dispose (GObject *object)
{
  tp_notifier_dispose (&TP_TASK_GROUP (object)->notifier);

  G_OBJECT_CLASS (tp_task_group_parent_class)->dispose (object);
}

static void
tp_task_group_finalize (GObject *object)
{
  TpTaskGroup *self = TP_TASK_GROUP (object);

  tp_group_set_owner (self->state, NULL);
  tp_notifier_dispose (&self->notifier);
  g_clear_object (&self->executor);
  tp_group_state_unref (self->state);
  tp_notifier_clear (&self->notifier);

  G_OBJECT_CLASS (tp_task_group_parent_class)->finalize (object);
}

static void
tp_task_group_class_init (TpTaskGroupClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  const GParamFlags readable = G_PARAM_READABLE | G_PARAM_STATIC_STRINGS;
  const GParamFlags writable = readable | G_PARAM_WRITABLE | G_PARAM_EXPLICIT_NOTIFY;

  object_class->get_property = tp_task_group_get_property;
  object_class->set_property = tp_task_group_set_property;
  object_class->dispatch_properties_changed = tp_task_group_dispatch_properties_changed;
  object_class->dispose = tp_task_group_dispose;
  object_class->finalize = tp_task_group_finalize;

  /**
   * TpTaskGroup:executor:
   *
   * Where [method@TaskGroup.submit_task] sends tasks; by default, to
   * [func@Executor.get_default].
   */
  props[PROP_EXECUTOR] = g_param_spec_object ("executor", NULL, NULL, TP_TYPE_EXECUTOR,
                                              writable | G_PARAM_CONSTRUCT_ONLY);

  /**
   * TpTaskGroup:owner:
   *
   * An object that takes the group with it. The group closes when the owner is
   * disposed, emits `destroy`, or is a GTK window that is destroyed. The group has
   * no reference to it.
   */
  props[PROP_OWNER] = g_param_spec_object ("owner", NULL, NULL, G_TYPE_OBJECT, writable);

  /**
   * TpTaskGroup:max-concurrency:
   *
   * How many of the group's tasks may run at once, or 0 for no limit. With 1
   * the group is a serial queue.
   *
   * The others wait by priority and then in order, and take no worker. They are
   * accepted: they count against [property@Executor:queue-capacity], still run
   * after a shutdown, and are handed back by [method@Executor.shutdown_now].
   *
   * With a limit above 1, a task that waits for others with no timeout does not
   * count meanwhile, so that they can start. A serial queue never overlaps its
   * tasks: there, such a wait fails with %TP_EXECUTOR_ERROR_WOULD_DEADLOCK.
   */
  props[PROP_MAX_CONCURRENCY] =
      g_param_spec_uint ("max-concurrency", NULL, NULL, 0, G_MAXUINT, 0, writable);

  /**
   * TpTaskGroup:key-policy:
   *
   * What happens when a task's [property@Task:key] is in use.
   *
   * Replacing, together with [property@Task:delay], is a debounce. A task that is
   * refused or discarded replaces nothing. A task that joins runs under the options
   * of the one that it joins, but may raise its priority. Both have to be on the
   * same executor. The first task's work does the run, so if that task is cancelled,
   * its callbacks still wait for the work to return. Periodic tasks always replace.
   */
  props[PROP_KEY_POLICY] = g_param_spec_enum ("key-policy", NULL, NULL, TP_TYPE_KEY_POLICY,
                                              TP_KEY_POLICY_REPLACE, writable);

  /**
   * TpTaskGroup:paused:
   *
   * Whether the group's tasks are kept from starting. Running ones go on.
   *
   * A paused group lasts as long as it has tasks, so resume, cancel or close one
   * before dropping it. Shutting down an executor resumes the groups that have
   * tasks in it.
   *
   * Since: 1.1
   */
  props[PROP_PAUSED] = g_param_spec_boolean ("paused", NULL, NULL, FALSE, writable);

  /**
   * TpTaskGroup:n-expected:
   *
   * How many tasks the group is going to get, or 0 if that is not known.
   *
   * With it, [property@TaskGroup:progress] never goes backwards, even if more tasks
   * come or this is raised. It starts from 0 again only once the group has been
   * idle after that many tasks, or after a cancellation.
   *
   * Since: 1.1
   */
  props[PROP_N_EXPECTED] = g_param_spec_uint ("n-expected", NULL, NULL, 0, G_MAXUINT, 0, writable);

  /**
   * TpTaskGroup:progress:
   *
   * The tasks that are over, as a fraction of those accepted since the group
   * was last idle, or of [property@TaskGroup:n-expected] if that is more. What
   * pending tasks have reported is counted in.
   */
  props[PROP_PROGRESS] = g_param_spec_double ("progress", NULL, NULL, 0, 1, 0, readable);

  /**
   * TpTaskGroup:n-pending:
   *
   * How many of the group's tasks are waiting or running.
   */
  props[PROP_N_PENDING] = g_param_spec_uint ("n-pending", NULL, NULL, 0, G_MAXUINT, 0, readable);

  /**
   * TpTaskGroup:busy:
   *
   * Whether any of the group's tasks is waiting or running.
   */
  props[PROP_BUSY] = g_param_spec_boolean ("busy", NULL, NULL, FALSE, readable);

  g_object_class_install_properties (object_class, N_PROPS, props);

  /**
   * TpTaskGroup::drained:
   * @self: the group
   *
   * Emitted on the group's main context when the last of its tasks has returned
   * and been delivered.
   */
  tp_task_group_drained_signal = g_signal_new (
      "drained", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
}

static void
tp_task_group_init (TpTaskGroup *self)
{
  tp_notifier_init (&self->notifier, self);
  self->state = tp_group_state_new (tp_notifier_get_weak (&self->notifier));

  /* Called for its side effect: if this thread has acquired the context, that is recorded. */
  tp_home_is_here (&self->notifier.home);
}

/**
 * tp_task_group_new:
 * @executor: (nullable): where [method@TaskGroup.submit_task] sends tasks, or
 *   %NULL for the shared executor
 *
 * Makes an empty group.
 *
 * Returns: (transfer full): the group
 */
TpTaskGroup *
tp_task_group_new (TpExecutor *executor)
{
  g_return_val_if_fail (executor == NULL || TP_IS_EXECUTOR (executor), NULL);

  return g_object_new (TP_TYPE_TASK_GROUP, "executor", executor, NULL);
}

/**
 * tp_task_group_get_owner: (get-property owner)
 * @self: a group
 *
 * Gets [property@TaskGroup:owner].
 *
 * Returns: (transfer none) (nullable): the owner
 */
GObject *
tp_task_group_get_owner (TpTaskGroup *self)
{
  g_return_val_if_fail (TP_IS_TASK_GROUP (self), NULL);

  return atomic_load (&self->state->owner);
}

/**
 * tp_task_group_set_owner: (set-property owner)
 * @self: a group
 * @owner: (type GObject.Object) (nullable): the owner
 *
 * Sets [property@TaskGroup:owner].
 */
void
tp_task_group_set_owner (TpTaskGroup *self, gpointer owner)
{
  g_return_if_fail (TP_IS_TASK_GROUP (self));
  g_return_if_fail (owner == NULL || G_IS_OBJECT (owner));

  if (owner == tp_task_group_get_owner (self))
    return;

  tp_group_set_owner (self->state, owner);
  notify (self, PROP_OWNER);
}

/**
 * tp_task_group_get_executor: (get-property executor)
 * @self: a group
 *
 * Gets [property@TaskGroup:executor].
 *
 * Returns: (transfer none): the executor
 */
TpExecutor *
tp_task_group_get_executor (TpTaskGroup *self)
{
  g_return_val_if_fail (TP_IS_TASK_GROUP (self), NULL);

  return self->executor != NULL ? self->executor : tp_executor_get_default ();
}

/**
 * tp_task_group_get_max_concurrency: (get-property max-concurrency)
 * @self: a group
 *
 * Gets [property@TaskGroup:max-concurrency].
 *
 * Returns: the number of tasks, or 0
 */
guint
tp_task_group_get_max_concurrency (TpTaskGroup *self)
{
  g_return_val_if_fail (TP_IS_TASK_GROUP (self), 0);

  return atomic_load (&self->state->limit);
}

/**
 * tp_task_group_set_max_concurrency: (set-property max-concurrency)
 * @self: a group
 * @limit: the number of tasks, or 0
 *
 * Sets [property@TaskGroup:max-concurrency].
 */
void
tp_task_group_set_max_concurrency (TpTaskGroup *self, guint limit)
{
  gboolean is_change;

  g_return_if_fail (TP_IS_TASK_GROUP (self));

  tp_group_lock (self->state);
  is_change = atomic_exchange (&self->state->limit, limit) != limit;
  tp_group_apply_slot_settings (self->state);
  tp_group_unlock (self->state);

  if (is_change)
    notify (self, PROP_MAX_CONCURRENCY);
}

/**
 * tp_task_group_get_paused: (get-property paused)
 * @self: a group
 *
 * Gets [property@TaskGroup:paused].
 *
 * Returns: whether the group's tasks are kept from starting
 *
 * Since: 1.1
 */
gboolean
tp_task_group_get_paused (TpTaskGroup *self)
{
  g_return_val_if_fail (TP_IS_TASK_GROUP (self), FALSE);

  return atomic_load (&self->state->is_paused);
}

/**
 * tp_task_group_set_paused: (set-property paused)
 * @self: a group
 * @paused: whether the group's tasks are kept from starting
 *
 * Sets [property@TaskGroup:paused].
 *
 * Since: 1.1
 */
void
tp_task_group_set_paused (TpTaskGroup *self, gboolean paused)
{
  gboolean is_change;

  g_return_if_fail (TP_IS_TASK_GROUP (self));

  tp_group_lock (self->state);
  is_change = atomic_exchange (&self->state->is_paused, paused != FALSE) != (paused != FALSE);
  tp_group_apply_slot_settings (self->state);
  tp_group_unlock (self->state);

  if (is_change)
    notify (self, PROP_PAUSED);
}

/**
 * tp_task_group_get_n_expected: (get-property n-expected)
 * @self: a group
 *
 * Gets [property@TaskGroup:n-expected].
 *
 * Returns: the number of tasks, or 0
 *
 * Since: 1.1
 */
guint
tp_task_group_get_n_expected (TpTaskGroup *self)
{
  g_return_val_if_fail (TP_IS_TASK_GROUP (self), 0);

  return atomic_load (&self->state->n_expected);
}

/**
 * tp_task_group_set_n_expected: (set-property n-expected)
 * @self: a group
 * @n_expected: the number of tasks, or 0
 *
 * Sets [property@TaskGroup:n-expected].
 *
 * Since: 1.1
 */
void
tp_task_group_set_n_expected (TpTaskGroup *self, guint n_expected)
{
  g_return_if_fail (TP_IS_TASK_GROUP (self));

  if (n_expected == atomic_load (&self->state->n_expected))
    return;

  tp_group_lock (self->state);
  tp_group_begin_round_if_due (self->state);
  atomic_store (&self->state->n_expected, n_expected);
  tp_group_unlock (self->state);

  notify (self, PROP_N_EXPECTED);
  notify (self, PROP_PROGRESS);
}

/**
 * tp_task_group_get_key_policy: (get-property key-policy)
 * @self: a group
 *
 * Gets [property@TaskGroup:key-policy].
 *
 * Returns: the policy
 */
TpKeyPolicy
tp_task_group_get_key_policy (TpTaskGroup *self)
{
  g_return_val_if_fail (TP_IS_TASK_GROUP (self), TP_KEY_POLICY_REPLACE);

  return (TpKeyPolicy) tp_relaxed_load (&self->state->key_policy);
}

/**
 * tp_task_group_set_key_policy: (set-property key-policy)
 * @self: a group
 * @policy: the policy
 *
 * Sets [property@TaskGroup:key-policy].
 */
void
tp_task_group_set_key_policy (TpTaskGroup *self, TpKeyPolicy policy)
{
  g_return_if_fail (TP_IS_TASK_GROUP (self));
  g_return_if_fail (policy <= TP_KEY_POLICY_JOIN);

  if (atomic_exchange (&self->state->key_policy, (int) policy) != (int) policy)
    notify (self, PROP_KEY_POLICY);
}

/**
 * tp_task_group_get_n_pending: (get-property n-pending)
 * @self: a group
 *
 * Gets [property@TaskGroup:n-pending].
 *
 * Returns: the number of tasks
 */
guint
tp_task_group_get_n_pending (TpTaskGroup *self)
{
  guint value;

  g_return_val_if_fail (TP_IS_TASK_GROUP (self), 0);

  tp_group_lock (self->state);
  value = self->state->pending.length;
  tp_group_unlock (self->state);

  return value;
}

/**
 * tp_task_group_get_busy: (get-property busy)
 * @self: a group
 *
 * Gets [property@TaskGroup:busy].
 *
 * Returns: whether any task is pending
 */
gboolean
tp_task_group_get_busy (TpTaskGroup *self)
{
  return tp_task_group_get_n_pending (self) > 0;
}

/**
 * tp_task_group_get_progress: (get-property progress)
 * @self: a group
 *
 * Gets [property@TaskGroup:progress].
 *
 * Returns: a fraction from 0 to 1
 */
double
tp_task_group_get_progress (TpTaskGroup *self)
{
  double value;

  g_return_val_if_fail (TP_IS_TASK_GROUP (self), 0);

  tp_group_lock (self->state);
  value = tp_group_get_progress (self->state);
  tp_group_unlock (self->state);

  return value;
}
