/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpTask: the type, and making one. What it shows of its runs is in tp-task-state.c. */

#include "tpool/task/tp-task-private.h"

#include "tpool/bindings/tp-gjs-private.h"
#include "tpool/executor/tp-pool-private.h"
#include "tpool/tp-enum-types.h"

/**
 * TpTask:
 *
 * A piece of work, with options for how it runs: Java's `Runnable` and
 * `Callable`.
 *
 * Use a task instead of a plain function when the work needs a name, a priority,
 * a timeout or a group, or when a window shows its state and progress.
 *
 * ```c
 * #include <tpool/tpool.h>
 *
 * static void
 * convert (TpFuture *future, gpointer data)
 * {
 *   for (int page = 1; page <= 10; page++)
 *     tp_future_report_progress (future, page / 10.0, NULL);
 *   tp_future_return_void (future);
 * }
 *
 * static void
 * on_finished (TpTask *task, TpFuture *future, gpointer loop)
 * {
 *   const GError *error = tp_future_get_error (future);
 *
 *   g_print ("%s: %s\n", tp_task_get_name (task), error != NULL ? error->message : "done");
 *   g_main_loop_quit (loop);
 * }
 *
 * int
 * main (void)
 * {
 *   g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
 *   g_autoptr (TpTask) task = tp_task_new (convert, NULL, NULL);
 *
 *   tp_task_set_name (task, "convert");
 *   tp_task_set_timeout (task, 30 * G_TIME_SPAN_SECOND);
 *   g_signal_connect (task, "finished", G_CALLBACK (on_finished), loop);
 *
 *   tp_future_unref (tp_executor_submit_task (tp_executor_get_default (), task, NULL));
 *   g_main_loop_run (loop);
 * }
 * ```
 *
 * Make one from a function with [ctor@Task.new], or derive a class that
 * overrides [vfunc@Task.run]. A task has one live run at a time. When that is
 * over it can be submitted again, to any executor.
 *
 * The options are read at each submission. Like the properties of any object,
 * they must not be set on one thread while another uses them. The state and the
 * progress may be read, the priority set, and the task cancelled, on any thread.
 *
 * Signals and notifications come on the main context that was the
 * thread-default one when the task was constructed.
 */

static gpointer tp_task_parent_class;
int tp_task_private_offset;

GParamSpec *tp_task_properties[TP_TASK_N_PROPS];
guint tp_task_finished_signal;

static void
tp_task_real_run (TpTask *self, TpFuture *future)
{
  TpTaskPrivate *priv = tp_task_get_private (self);
  GCancellable *cancellable;

  if (priv->func != NULL)
    priv->func (future, priv->data);
  if (priv->bare_func == NULL)
    return;

  cancellable = tp_future_ensure_cancellable (future);
  tp_pool_track (future);
  g_cancellable_push_current (cancellable);
  priv->bare_func (priv->data);
  g_cancellable_pop_current (cancellable);
  tp_future_return_void (future);
}

static void
tp_task_get_property (GObject *object, guint prop_id, GValue *value, GParamSpec *pspec)
{
  TpTask *self = TP_TASK (object);
  TpTaskPrivate *priv = tp_task_get_private (self);

  switch (prop_id)
    {
    case TP_TASK_PROP_NAME:
      g_value_set_string (value, priv->options.name);
      break;
    case TP_TASK_PROP_PRIORITY:
      g_value_set_enum (value, tp_task_get_priority (self));
      break;
    case TP_TASK_PROP_CANCELLABLE:
      g_value_set_object (value, priv->options.cancellable);
      break;
    case TP_TASK_PROP_TIMEOUT:
      g_value_set_int64 (value, priv->options.timeout);
      break;
    case TP_TASK_PROP_DELAY:
      g_value_set_int64 (value, priv->options.delay);
      break;
    case TP_TASK_PROP_GROUP:
      g_value_set_object (value, priv->options.group);
      break;
    case TP_TASK_PROP_KEY:
      g_value_set_string (value, priv->options.key);
      break;
    case TP_TASK_PROP_RETURN_ON_CANCEL:
      g_value_set_boolean (value, priv->options.return_on_cancel);
      break;
    case TP_TASK_PROP_STATE:
      g_value_set_enum (value, tp_task_get_state (self));
      break;
    case TP_TASK_PROP_PROGRESS:
      g_value_set_double (value, tp_task_get_progress (self));
      break;
    case TP_TASK_PROP_PROGRESS_TEXT:
      g_mutex_lock (&priv->notifier.lock);
      g_value_set_string (value, priv->progress_text);
      g_mutex_unlock (&priv->notifier.lock);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, prop_id, pspec);
    }
}

static void
tp_task_set_property (GObject *object, guint prop_id, const GValue *value, GParamSpec *pspec)
{
  TpTask *self = TP_TASK (object);

  switch (prop_id)
    {
    case TP_TASK_PROP_NAME:
      tp_task_set_name (self, g_value_get_string (value));
      break;
    case TP_TASK_PROP_PRIORITY:
      tp_task_set_priority (self, g_value_get_enum (value));
      break;
    case TP_TASK_PROP_CANCELLABLE:
      tp_task_set_cancellable (self, g_value_get_object (value));
      break;
    case TP_TASK_PROP_TIMEOUT:
      tp_task_set_timeout (self, g_value_get_int64 (value));
      break;
    case TP_TASK_PROP_DELAY:
      tp_task_set_delay (self, g_value_get_int64 (value));
      break;
    case TP_TASK_PROP_GROUP:
      tp_task_set_group (self, g_value_get_object (value));
      break;
    case TP_TASK_PROP_KEY:
      tp_task_set_key (self, g_value_get_string (value));
      break;
    case TP_TASK_PROP_RETURN_ON_CANCEL:
      tp_task_set_return_on_cancel (self, g_value_get_boolean (value));
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, prop_id, pspec);
    }
}

static void
tp_task_dispatch_properties_changed (GObject *object, guint n_pspecs, GParamSpec **pspecs)
{
  tp_notifier_dispatch_properties (&tp_task_get_private (TP_TASK (object))->notifier,
                                   tp_task_parent_class, n_pspecs, pspecs);
}

static void
tp_task_dispose (GObject *object)
{
  tp_notifier_dispose (&tp_task_get_private (TP_TASK (object))->notifier);

  G_OBJECT_CLASS (tp_task_parent_class)->dispose (object);
}

static void
tp_task_finalize (GObject *object)
{
  TpTaskPrivate *priv = tp_task_get_private (TP_TASK (object));

  tp_notifier_dispose (&priv->notifier);
  g_clear_pointer (&priv->future, tp_future_unref);
  tp_home_release (&priv->notifier.home, priv->destroy, priv->data);

  g_clear_object (&priv->options.cancellable);
  g_clear_object (&priv->options.group);
  g_free (priv->options.name);
  g_free (priv->options.key);
  g_free (priv->progress_text);
  g_free (priv->returned_text);
  tp_notifier_clear (&priv->notifier);

  G_OBJECT_CLASS (tp_task_parent_class)->finalize (object);
}

/* A subclass may set properties of its own from its work, so its notifications have to be sent
 * to the task's home. Overriding dispatch_properties_changed slows g_object_new() down, so this
 * is done for subclasses only. */
static void
tp_task_base_init (gpointer klass)
{
  GObjectClass *object_class = klass;

  /* The subclass may be written in JavaScript. */
  tp_gjs_look_for ();

  if (g_type_parent (G_TYPE_FROM_CLASS (klass)) == TP_TYPE_TASK)
    object_class->dispatch_properties_changed = tp_task_dispatch_properties_changed;
}

static void
tp_task_class_init (gpointer klass, gpointer class_data)
{
  GObjectClass *object_class = klass;
  GParamSpec **props = tp_task_properties;
  const GParamFlags readable = G_PARAM_READABLE | G_PARAM_STATIC_STRINGS;
  const GParamFlags writable = readable | G_PARAM_WRITABLE | G_PARAM_EXPLICIT_NOTIFY;

  tp_task_parent_class = g_type_class_peek_parent (klass);
  g_type_class_adjust_private_offset (klass, &tp_task_private_offset);

  object_class->get_property = tp_task_get_property;
  object_class->set_property = tp_task_set_property;
  object_class->dispose = tp_task_dispose;
  object_class->finalize = tp_task_finalize;
  TP_TASK_CLASS (klass)->run = tp_task_real_run;

  /**
   * TpTask:name:
   *
   * What to call the task in logs, in [method@Executor.dump] and in Sysprof.
   */
  props[TP_TASK_PROP_NAME] = g_param_spec_string ("name", NULL, NULL, NULL, writable);

  /**
   * TpTask:priority:
   *
   * How soon the task starts, among those that are queued, and how soon its
   * completion is delivered. Setting it moves a run that is queued, on any thread.
   */
  props[TP_TASK_PROP_PRIORITY] =
      g_param_spec_enum ("priority", NULL, NULL, TP_TYPE_PRIORITY, TP_PRIORITY_NORMAL, writable);

  /**
   * TpTask:cancellable:
   *
   * A cancellable that cancels the task, as [method@Task.cancel] does. tpool
   * never cancels it.
   */
  props[TP_TASK_PROP_CANCELLABLE] =
      g_param_spec_object ("cancellable", NULL, NULL, G_TYPE_CANCELLABLE, writable);

  /**
   * TpTask:timeout:
   *
   * How long the task may run, in microseconds from its start, or -1 for no
   * limit. It is then cancelled and interrupted, with %G_IO_ERROR_TIMED_OUT.
   */
  props[TP_TASK_PROP_TIMEOUT] =
      g_param_spec_int64 ("timeout", NULL, NULL, -1, G_MAXINT64, -1, writable);

  /**
   * TpTask:delay:
   *
   * How long after its submission the task is queued, in microseconds.
   *
   * Until then it takes neither a worker nor room in the queue. When it is due it is
   * queued even if the queue is full. A shutdown queues it at once if it has a
   * [property@Task:key], and otherwise cancels it.
   */
  props[TP_TASK_PROP_DELAY] = g_param_spec_int64 ("delay", NULL, NULL, 0, G_MAXINT64, 0, writable);

  /**
   * TpTask:group:
   *
   * The group that the task's runs belong to.
   */
  props[TP_TASK_PROP_GROUP] =
      g_param_spec_object ("group", NULL, NULL, TP_TYPE_TASK_GROUP, writable);

  /**
   * TpTask:key:
   *
   * What makes the task the same request as another in its group; see
   * [property@TaskGroup:key-policy]. Without a group it only matters to a
   * shutdown; see [property@Task:delay].
   */
  props[TP_TASK_PROP_KEY] = g_param_spec_string ("key", NULL, NULL, NULL, writable);

  /**
   * TpTask:return-on-cancel:
   *
   * Whether a cancellation or a timeout is delivered at once, without waiting for
   * running work to return. That is for work that cannot be interrupted.
   *
   * [signal@Task::finished] and the callback of [method@Executor.run_async] then
   * come early. The run still keeps its task, its worker and its slot in a group
   * until the work has returned.
   *
   * Since: 1.1
   */
  props[TP_TASK_PROP_RETURN_ON_CANCEL] =
      g_param_spec_boolean ("return-on-cancel", NULL, NULL, FALSE, writable);

  /**
   * TpTask:state:
   *
   * The state of the latest run. Notifications are coalesced.
   */
  props[TP_TASK_PROP_STATE] =
      g_param_spec_enum ("state", NULL, NULL, TP_TYPE_TASK_STATE, TP_TASK_STATE_NEW, readable);

  /**
   * TpTask:progress:
   *
   * The fraction that the latest run last gave to
   * [method@Future.report_progress]. Notifications are coalesced.
   */
  props[TP_TASK_PROP_PROGRESS] = g_param_spec_double ("progress", NULL, NULL, 0, 1, 0, readable);

  /**
   * TpTask:progress-text:
   *
   * The text that the latest run last gave to [method@Future.report_progress].
   */
  props[TP_TASK_PROP_PROGRESS_TEXT] =
      g_param_spec_string ("progress-text", NULL, NULL, NULL, readable);

  g_object_class_install_properties (object_class, TP_TASK_N_PROPS, props);

  /**
   * TpTask::finished:
   * @self: the task
   * @future: the outcome
   *
   * Emitted on the task's main context once for each accepted submission, when
   * the work has returned or will never run, or earlier with
   * [property@Task:return-on-cancel]. Connect before submitting.
   *
   * If the task was cancelled after its work had ended, @future is a cancelled
   * stand-in for the future of the run, so that no stale result is used.
   */
  tp_task_finished_signal = g_signal_new ("finished", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST,
                                          G_STRUCT_OFFSET (TpTaskClass, finished), NULL, NULL, NULL,
                                          G_TYPE_NONE, 1, TP_TYPE_FUTURE);
}

static void
tp_task_init (GTypeInstance *instance, gpointer klass)
{
  TpTask *self = (TpTask *) instance;
  TpTaskPrivate *priv = tp_task_get_private (self);

  priv->options.timeout = -1;
  tp_gjs_screen_method (klass, (GCallback *) &TP_TASK_CLASS (klass)->run);
  tp_notifier_init (&priv->notifier, self);
}

/* G_DEFINE_TYPE() has no place for a base initializer. */
GType
tp_task_get_type (void)
{
  static const GTypeInfo info = {
    .class_size = sizeof (TpTaskClass),
    .base_init = tp_task_base_init,
    .class_init = tp_task_class_init,
    .instance_size = sizeof (TpTask),
    .instance_init = tp_task_init,
  };
  static gsize type;

  if (g_once_init_enter (&type))
    {
      GType registered = g_type_register_static (G_TYPE_OBJECT, "TpTask", &info, 0);

      tp_task_private_offset = g_type_add_instance_private (registered, sizeof (TpTaskPrivate));
      g_once_init_leave (&type, registered);
    }

  return type;
}

/**
 * tp_task_new:
 * @func: (scope notified) (closure user_data) (destroy destroy): the work, which runs on a worker
 * @user_data: data for @func
 * @destroy: (nullable): releases @user_data when the task is finalized
 *
 * Makes a task from a function.
 *
 * Returns: (transfer full): the task
 */
TpTask *
tp_task_new (TpFutureFunc func, gpointer user_data, GDestroyNotify destroy)
{
  g_return_val_if_fail (func != NULL, NULL);

  TP_GJS_SCREEN (func, user_data, destroy);

  return tp_task_new_of_type (TP_TYPE_TASK, func, user_data, destroy);
}

TpTask *
tp_task_new_of_type (GType type, TpFutureFunc func, gpointer user_data, GDestroyNotify destroy)
{
  TpTask *self = g_object_new (type, NULL);
  TpTaskPrivate *priv = tp_task_get_private (self);

  priv->func = func;
  priv->data = user_data;
  priv->destroy = destroy;

  return self;
}

/**
 * tp_task_get_data: (skip)
 * @self: a task
 *
 * Gets the data that was given with the task's function.
 *
 * Returns: (transfer none) (nullable): the data
 */
gpointer
tp_task_get_data (TpTask *self)
{
  g_return_val_if_fail (TP_IS_TASK (self), NULL);

  return tp_task_get_private (self)->data;
}

/* Making a task of a function that was rejected or drained, for the user to see */

static void
call_bare_func (gpointer self)
{
  TpTaskPrivate *priv = tp_task_get_private (self);

  priv->bare_func (priv->data);
}

/* The reverse of tp_task_wrap() for a bare function. The job has a reference to the task. */
TpJob
tp_task_unwrap (TpTask *self)
{
  return (TpJob){ call_bare_func, g_object_ref (self), { g_object_unref } };
}

/* Returns a reference to the task of @job, which the calling thread has. If the job has no task,
 * a new one is made, and takes over releasing the job's data. */
TpTask *
tp_task_wrap (TpJob *job, const TpHome *home)
{
  TpFuture *future = tp_job_get_future (job);
  TpTask *self = tp_future_peek_task (future);
  TpTaskPrivate *priv;
  TpFutureExtra *extra;

  if (self != NULL)
    return g_object_ref (self);

  if (job->func == call_bare_func)
    {
      job->destroy = NULL;
      return job->data;
    }

  self = g_object_new (TP_TYPE_TASK, NULL);
  priv = tp_task_get_private (self);
  tp_home_clear (&priv->notifier.home);
  tp_home_copy (&priv->notifier.home, home);

  if (future == NULL)
    {
      priv->bare_func = job->func;
      priv->data = job->data;
      priv->destroy = g_steal_pointer (&job->destroy);

      return self;
    }

  priv->func = future->work;
  priv->data = future->data;
  priv->destroy = g_steal_pointer (&future->destroy);

  /* The completion callback still needs the data. */
  extra = tp_future_extend (future);
  extra->task = g_object_ref (self);

  return self;
}
