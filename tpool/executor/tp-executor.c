/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpExecutor: the type, its constructors, and how its workers are set up. */

#include "tpool/executor/tp-executor-private.h"

#include "tpool/bindings/tp-gjs-private.h"
#include "tpool/platform/tp-platform-private.h"
#include "tpool/task/tp-task-private.h"
#include "tpool/tp-enum-types.h"

/**
 * TpExecutor:
 *
 * A pool of worker threads with a queue of tasks. It behaves like Java's
 * `ThreadPoolExecutor`.
 *
 * Make one when a kind of work needs its own size, queue or shutdown. For the
 * odd task, [func@Executor.get_default] gives one that the process shares.
 *
 * ```c
 * #include <tpool/tpool.h>
 *
 * static void
 * greet (gpointer name)
 * {
 *   g_print ("Hello, %s\n", (const char *) name);
 * }
 *
 * int
 * main (void)
 * {
 *   g_autoptr (TpExecutor) executor = tp_executor_new_fixed (2);
 *
 *   tp_executor_execute (executor, greet, g_strdup ("Ada"), g_free, NULL);
 *   tp_executor_execute (executor, greet, g_strdup ("Grace"), g_free, NULL);
 *
 *   tp_executor_shutdown (executor);
 *   return tp_executor_await_termination (executor, -1, NULL, NULL) ? 0 : 1;
 * }
 * ```
 *
 * Every method may be called on any thread. No method waits for a task, except
 * those that say so, and submissions under the caller-runs and block policies.
 *
 * Signals and notifications come on the *owner context*: the thread-default
 * main context at construction. They never come on a worker.
 *
 * Unfinished work keeps an executor alive, and idle workers do not. So dropping
 * the last reference never blocks: the accepted tasks still run, and then the
 * threads leave.
 */
G_DEFINE_TYPE_WITH_PRIVATE (TpExecutor, tp_executor, G_TYPE_OBJECT)

#define SHARED_MAX_SIZE 512

G_STATIC_ASSERT (TP_EXECUTOR_MAX_POOL_SIZE == TP_CTL_MAX_WORKERS);

guint tp_executor_rejected_signal;
guint tp_executor_terminated_signal;
int tp_executor_private_offset;

static void
tp_executor_dispatch_properties_changed (GObject *object, guint n_pspecs, GParamSpec **pspecs)
{
  tp_notifier_dispatch_properties (&tp_executor_get_private (TP_EXECUTOR (object))->notifier,
                                   tp_executor_parent_class, n_pspecs, pspecs);
}

static void
tp_executor_dispose (GObject *object)
{
  TpExecutor *self = TP_EXECUTOR (object);
  TpExecutorPrivate *priv = tp_executor_get_private (self);

  if (priv->disposing_type == G_TYPE_INVALID && tp_executor_postpone_dispose (self))
    return;

  tp_notifier_dispose (&priv->notifier);
  tp_executor_begin_shutdown (self, NULL);

  G_OBJECT_CLASS (tp_executor_parent_class)->dispose (object);
}

static void
tp_executor_constructed (GObject *object)
{
  G_OBJECT_CLASS (tp_executor_parent_class)->constructed (object);

  tp_executor_set_up_hooks (TP_EXECUTOR (object));
}

static void
tp_executor_finalize (GObject *object)
{
  TpExecutorPrivate *priv = tp_executor_get_private (TP_EXECUTOR (object));

  /* Again, for a dispose that was postponed, but whose backlog was done before it had returned. */
  tp_notifier_dispose (&priv->notifier);
  tp_executor_begin_shutdown (TP_EXECUTOR (object), NULL);

  tp_mailbox_unref (priv->mailbox);
  tp_pool_unref (priv->pool);
  tp_notifier_clear (&priv->notifier);

  G_OBJECT_CLASS (tp_executor_parent_class)->finalize (object);
}

static void
tp_executor_class_init (TpExecutorClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  object_class->dispatch_properties_changed = tp_executor_dispatch_properties_changed;
  object_class->constructed = tp_executor_constructed;
  object_class->dispose = tp_executor_dispose;
  object_class->finalize = tp_executor_finalize;

  tp_executor_private_offset = g_type_class_get_instance_private_offset (klass);
  tp_executor_install_hooks (klass);
  tp_executor_install_properties (object_class);

  /**
   * TpExecutor::task-rejected:
   * @self: the executor
   * @task: the task that the workers will not run
   * @reason: why not
   *
   * Emitted once each time that a rejection policy is applied. With
   * discard-oldest, @task is the one that was dropped. With block, it is emitted
   * only if the submission fails in the end.
   *
   * A bare function comes wrapped in a task, which owns its data. Unless the
   * caller is running it, the task can be submitted again.
   *
   * For a submission on the thread of the owner context it is emitted inside the
   * call. For others, and for those made by a handler of this signal, it comes later.
   */
  tp_executor_rejected_signal =
      g_signal_new ("task-rejected", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST,
                    G_STRUCT_OFFSET (TpExecutorClass, task_rejected), NULL, NULL, NULL, G_TYPE_NONE,
                    2, TP_TYPE_TASK, TP_TYPE_REJECT_REASON);

  /**
   * TpExecutor::terminated:
   * @self: the executor
   *
   * Emitted once on the owner context, when the executor has terminated, after
   * all else that it had to deliver there. A handler that is connected right after
   * the shutdown, before that context runs again, is still in time.
   */
  tp_executor_terminated_signal = g_signal_new (
      "terminated", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST,
      G_STRUCT_OFFSET (TpExecutorClass, terminated), NULL, NULL, NULL, G_TYPE_NONE, 0);
}

static void
tp_executor_init (TpExecutor *self)
{
  TpExecutorPrivate *priv = tp_executor_get_instance_private (self);

  tp_gjs_look_for ();
  tp_notifier_init (&priv->notifier, self);
  priv->notifier.refresh = tp_executor_notify_counters;

  priv->pool = tp_pool_new (tp_notifier_get_weak (&priv->notifier), &priv->notifier.home);
  atomic_init (&priv->pool->settings[TP_SETTING_CORE_SIZE], tp_executor_get_default_size ());
  atomic_init (&priv->pool->settings[TP_SETTING_MAX_SIZE], tp_executor_get_default_size ());
  atomic_init (&priv->pool->settings[TP_SETTING_KEEP_ALIVE], G_TIME_SPAN_MINUTE);
  atomic_init (&priv->pool->settings[TP_SETTING_CAPACITY], -1);
  priv->mailbox = tp_mailbox_obtain (priv->notifier.home.context_state, priv->pool);
}

/* Constructors */

/**
 * tp_executor_new:
 * @core_pool_size: how many workers to keep
 * @maximum_pool_size: how many there may be; at least 1, and at least @core_pool_size
 * @keep_alive_time: how long those beyond the core may be idle, in microseconds
 * @queue_capacity: how many tasks may wait; -1 for any number, 0 for direct hand-off
 *
 * Makes an executor. Its threads start when they are needed.
 *
 * Returns: (transfer full): the executor
 */
TpExecutor *
tp_executor_new (guint core_pool_size,
                 guint maximum_pool_size,
                 GTimeSpan keep_alive_time,
                 int queue_capacity)
{
  g_return_val_if_fail (maximum_pool_size >= 1 && core_pool_size <= maximum_pool_size, NULL);
  g_return_val_if_fail (keep_alive_time >= -1 && queue_capacity >= -1, NULL);

  return g_object_new (TP_TYPE_EXECUTOR, "core-pool-size",
                       MIN (core_pool_size, TP_EXECUTOR_MAX_POOL_SIZE), "maximum-pool-size",
                       MIN (maximum_pool_size, TP_EXECUTOR_MAX_POOL_SIZE), "keep-alive-time",
                       keep_alive_time, "queue-capacity", queue_capacity, NULL);
}

/**
 * tp_executor_new_fixed: (constructor)
 * @n_workers: how many workers; at least 1
 *
 * Makes an executor with a fixed number of workers and an unbounded queue.
 *
 * Returns: (transfer full): the executor
 */
TpExecutor *
tp_executor_new_fixed (guint n_workers)
{
  return tp_executor_new (n_workers, n_workers, 0, -1);
}

/**
 * tp_executor_new_single: (constructor)
 *
 * Makes an executor that runs one task at a time, in order.
 *
 * Returns: (transfer full): the executor
 */
TpExecutor *
tp_executor_new_single (void)
{
  return tp_executor_new_fixed (1);
}

/**
 * tp_executor_new_cached: (constructor)
 *
 * Makes an executor that never queues: it starts a worker whenever none is
 * idle, and lets it go after an idle minute.
 *
 * Returns: (transfer full): the executor
 */
TpExecutor *
tp_executor_new_cached (void)
{
  return tp_executor_new (0, TP_EXECUTOR_MAX_POOL_SIZE, G_TIME_SPAN_MINUTE, 0);
}

/**
 * tp_executor_get_default:
 *
 * Gets the executor that the whole process shares. It has a worker for each
 * processor, which leaves after an idle minute, and an unbounded queue. While
 * its workers are blocked and tasks wait, it grows to as many as 512; see
 * %TP_GROWTH_POLICY_WHEN_BLOCKED.
 *
 * Its owner context is the global default one. It cannot be shut down: the
 * calls that would do so have no effect.
 *
 * Returns: (transfer none): the executor
 */
TpExecutor *
tp_executor_get_default (void)
{
  static gsize instance;

  tp_gjs_look_for ();
  if (g_once_init_enter (&instance))
    {
      GMainContext *outer = tp_swap_caller_context (g_main_context_default ());
      TpExecutor *self =
          g_object_new (TP_TYPE_EXECUTOR, "name", "tpool-shared", "allow-core-thread-timeout", TRUE,
                        "growth-policy", TP_GROWTH_POLICY_WHEN_BLOCKED, NULL);

      tp_executor_set_maximum_pool_size (
          self, MAX (SHARED_MAX_SIZE, tp_executor_get_core_pool_size (self)));
      tp_executor_get_private (self)->is_default = TRUE;
      tp_swap_caller_context (outer);
      g_once_init_leave (&instance, (gsize) self);
    }

  return (TpExecutor *) instance;
}

/* Workers */

/**
 * tp_executor_prestart_core_thread:
 * @self: an executor
 *
 * Starts a worker ahead of need, if there are fewer than the core size.
 *
 * Returns: whether one was started
 */
gboolean
tp_executor_prestart_core_thread (TpExecutor *self)
{
  g_return_val_if_fail (TP_IS_EXECUTOR (self), FALSE);

  return tp_pool_prestart (tp_executor_get_pool (self));
}

/**
 * tp_executor_prestart_all_core_threads:
 * @self: an executor
 *
 * Starts workers ahead of need, up to the core size.
 *
 * Returns: how many were started
 */
guint
tp_executor_prestart_all_core_threads (TpExecutor *self)
{
  guint most, n_started = 0;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), 0);

  /* Workers may leave as fast as they come, if their set-up fails or they may not idle. */
  most = tp_executor_get_core_pool_size (self);
  while (n_started < most && tp_executor_prestart_core_thread (self))
    n_started++;

  return n_started;
}

/**
 * tp_executor_set_thread_factory: (skip)
 * @self: an executor
 * @factory: (nullable): what starts the threads of later workers, or %NULL for the default
 * @user_data: data for @factory
 * @destroy: (nullable): releases @user_data, on any thread, at the latest on termination
 *
 * Sets how threads are created, for example to choose their stack size.
 *
 * If the factory fails, the task goes to the other workers. If there are none,
 * its submission fails with %TP_EXECUTOR_ERROR_SPAWN_FAILED.
 */
void
tp_executor_set_thread_factory (TpExecutor *self,
                                TpThreadFactory factory,
                                gpointer user_data,
                                GDestroyNotify destroy)
{
  TpPool *pool;

  g_return_if_fail (TP_IS_EXECUTOR (self));

  pool = tp_executor_get_pool (self);
  tp_pool_set_callback (pool, &pool->thread_factory, G_CALLBACK (factory), user_data, destroy);
}

/**
 * tp_executor_set_worker_wrapper:
 * @self: an executor
 * @wrapper: (scope notified) (closure user_data) (destroy destroy) (nullable): what later workers
 *   live inside of, or %NULL
 * @user_data: data for @wrapper
 * @destroy: (nullable): releases @user_data, on any thread, at the latest on termination
 *
 * Sets a function around the whole life of each worker, for state such as a
 * database connection. The executor terminates only after all have returned.
 *
 * @user_data should have no reference to the executor, which could then never be
 * finalized without a shutdown.
 */
void
tp_executor_set_worker_wrapper (TpExecutor *self,
                                TpWorkerFunc wrapper,
                                gpointer user_data,
                                GDestroyNotify destroy)
{
  TpPool *pool;

  g_return_if_fail (TP_IS_EXECUTOR (self));

  TP_GJS_SCREEN (wrapper, user_data, destroy);
  pool = tp_executor_get_pool (self);
  tp_pool_set_callback (pool, &pool->worker_wrapper, G_CALLBACK (wrapper), user_data, destroy);
}
