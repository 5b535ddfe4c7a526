/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The accessors of a TpTask's options. */

#include "tpool/task/tp-run-private.h"

static TpTaskOptions *
get_options (TpTask *self)
{
  return &tp_task_get_private (self)->options;
}

static void
notify (TpTask *self, TpTaskProperty property)
{
  TpNotifier *notifier = &tp_task_get_private (self)->notifier;

  if (tp_home_may_emit_here (&notifier->home))
    g_object_notify_by_pspec (G_OBJECT (self), tp_task_properties[property]);
  else
    tp_notifier_notify_later (notifier, NULL, &tp_task_properties[property], 1);
}

static void
set_string (TpTask *self, TpTaskProperty property, char **option, const char *value)
{
  g_autofree char *old = NULL;

  if (g_strcmp0 (*option, value) == 0)
    return;

  old = *option;
  *option = g_strdup (value);
  notify (self, property);
}

static void
set_span (TpTask *self, TpTaskProperty property, GTimeSpan *option, GTimeSpan value)
{
  if (*option == value)
    return;

  *option = value;
  notify (self, property);
}

/**
 * tp_task_get_name: (get-property name)
 * @self: a task
 *
 * Gets [property@Task:name].
 *
 * Returns: (nullable): the name
 */
const char *
tp_task_get_name (TpTask *self)
{
  g_return_val_if_fail (TP_IS_TASK (self), NULL);

  return get_options (self)->name;
}

/**
 * tp_task_set_name: (set-property name)
 * @self: a task
 * @name: (nullable): the name
 *
 * Sets [property@Task:name].
 */
void
tp_task_set_name (TpTask *self, const char *name)
{
  g_return_if_fail (TP_IS_TASK (self));

  set_string (self, TP_TASK_PROP_NAME, &get_options (self)->name, name);
}

/**
 * tp_task_get_priority: (get-property priority)
 * @self: a task
 *
 * Gets [property@Task:priority].
 *
 * Returns: the priority
 */
TpPriority
tp_task_get_priority (TpTask *self)
{
  g_return_val_if_fail (TP_IS_TASK (self), TP_PRIORITY_NORMAL);

  return (TpPriority) tp_relaxed_load (&get_options (self)->priority);
}

/* Returns whether the latest run was waiting to start. */
static gboolean
reorder (TpTask *self, gboolean to_front)
{
  g_autoptr (TpFuture) future = tp_task_get_future (self);
  TpRun *run = tp_future_get_run (future);

  return run != NULL && tp_run_reorder (run, tp_task_get_priority (self), to_front);
}

/**
 * tp_task_move_to_front:
 * @self: a task
 *
 * Makes a queued task the next of its priority to start, as
 * `g_thread_pool_move_to_front()` does. One that its group holds back
 * becomes the next to get a slot.
 *
 * Returns: whether the task was waiting to start
 *
 * Since: 1.1
 */
gboolean
tp_task_move_to_front (TpTask *self)
{
  g_return_val_if_fail (TP_IS_TASK (self), FALSE);

  return reorder (self, TRUE);
}

/**
 * tp_task_set_priority: (set-property priority)
 * @self: a task
 * @priority: the priority
 *
 * Sets [property@Task:priority].
 */
void
tp_task_set_priority (TpTask *self, TpPriority priority)
{
  g_return_if_fail (TP_IS_TASK (self));
  g_return_if_fail (priority >= TP_PRIORITY_LOWEST && priority <= TP_PRIORITY_HIGHEST);

  if (atomic_exchange (&get_options (self)->priority, priority) == priority)
    return;

  reorder (self, FALSE);
  notify (self, TP_TASK_PROP_PRIORITY);
}

/**
 * tp_task_get_cancellable: (get-property cancellable)
 * @self: a task
 *
 * Gets [property@Task:cancellable].
 *
 * Returns: (transfer none) (nullable): the cancellable
 */
GCancellable *
tp_task_get_cancellable (TpTask *self)
{
  g_return_val_if_fail (TP_IS_TASK (self), NULL);

  return get_options (self)->cancellable;
}

/**
 * tp_task_set_cancellable: (set-property cancellable)
 * @self: a task
 * @cancellable: (nullable): the cancellable
 *
 * Sets [property@Task:cancellable].
 */
void
tp_task_set_cancellable (TpTask *self, GCancellable *cancellable)
{
  g_return_if_fail (TP_IS_TASK (self));
  g_return_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable));

  if (g_set_object (&get_options (self)->cancellable, cancellable))
    notify (self, TP_TASK_PROP_CANCELLABLE);
}

/**
 * tp_task_get_timeout: (get-property timeout)
 * @self: a task
 *
 * Gets [property@Task:timeout].
 *
 * Returns: the time in microseconds, or -1
 */
GTimeSpan
tp_task_get_timeout (TpTask *self)
{
  g_return_val_if_fail (TP_IS_TASK (self), -1);

  return get_options (self)->timeout;
}

/**
 * tp_task_set_timeout: (set-property timeout)
 * @self: a task
 * @timeout: the time in microseconds, or -1
 *
 * Sets [property@Task:timeout].
 */
void
tp_task_set_timeout (TpTask *self, GTimeSpan timeout)
{
  g_return_if_fail (TP_IS_TASK (self));
  g_return_if_fail (timeout >= -1);

  set_span (self, TP_TASK_PROP_TIMEOUT, &get_options (self)->timeout, timeout);
}

/**
 * tp_task_get_delay: (get-property delay)
 * @self: a task
 *
 * Gets [property@Task:delay].
 *
 * Returns: the time in microseconds
 */
GTimeSpan
tp_task_get_delay (TpTask *self)
{
  g_return_val_if_fail (TP_IS_TASK (self), 0);

  return get_options (self)->delay;
}

/**
 * tp_task_set_delay: (set-property delay)
 * @self: a task
 * @delay: the time in microseconds
 *
 * Sets [property@Task:delay].
 */
void
tp_task_set_delay (TpTask *self, GTimeSpan delay)
{
  g_return_if_fail (TP_IS_TASK (self));
  g_return_if_fail (delay >= 0);

  set_span (self, TP_TASK_PROP_DELAY, &get_options (self)->delay, delay);
}

/**
 * tp_task_get_group: (get-property group)
 * @self: a task
 *
 * Gets [property@Task:group].
 *
 * Returns: (transfer none) (nullable): the group
 */
TpTaskGroup *
tp_task_get_group (TpTask *self)
{
  g_return_val_if_fail (TP_IS_TASK (self), NULL);

  return get_options (self)->group;
}

/**
 * tp_task_set_group: (set-property group)
 * @self: a task
 * @group: (nullable): the group
 *
 * Sets [property@Task:group].
 */
void
tp_task_set_group (TpTask *self, TpTaskGroup *group)
{
  g_return_if_fail (TP_IS_TASK (self));
  g_return_if_fail (group == NULL || TP_IS_TASK_GROUP (group));

  if (g_set_object (&get_options (self)->group, group))
    notify (self, TP_TASK_PROP_GROUP);
}

/**
 * tp_task_get_key: (get-property key)
 * @self: a task
 *
 * Gets [property@Task:key].
 *
 * Returns: (nullable): the key
 */
const char *
tp_task_get_key (TpTask *self)
{
  g_return_val_if_fail (TP_IS_TASK (self), NULL);

  return get_options (self)->key;
}

/**
 * tp_task_set_key: (set-property key)
 * @self: a task
 * @key: (nullable): the key
 *
 * Sets [property@Task:key].
 */
void
tp_task_set_key (TpTask *self, const char *key)
{
  g_return_if_fail (TP_IS_TASK (self));

  set_string (self, TP_TASK_PROP_KEY, &get_options (self)->key, key);
}

/**
 * tp_task_get_return_on_cancel: (get-property return-on-cancel)
 * @self: a task
 *
 * Gets [property@Task:return-on-cancel].
 *
 * Returns: whether a cancellation is delivered at once
 *
 * Since: 1.1
 */
gboolean
tp_task_get_return_on_cancel (TpTask *self)
{
  g_return_val_if_fail (TP_IS_TASK (self), FALSE);

  return get_options (self)->return_on_cancel;
}

/**
 * tp_task_set_return_on_cancel: (set-property return-on-cancel)
 * @self: a task
 * @return_on_cancel: whether a cancellation is delivered at once
 *
 * Sets [property@Task:return-on-cancel].
 *
 * Since: 1.1
 */
void
tp_task_set_return_on_cancel (TpTask *self, gboolean return_on_cancel)
{
  g_return_if_fail (TP_IS_TASK (self));

  if (get_options (self)->return_on_cancel == (return_on_cancel != FALSE))
    return;

  get_options (self)->return_on_cancel = return_on_cancel != FALSE;
  notify (self, TP_TASK_PROP_RETURN_ON_CANCEL);
}
