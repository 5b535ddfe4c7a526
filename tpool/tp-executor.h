/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-task.h>
#include <tpool/tp-worker.h>

G_BEGIN_DECLS

/**
 * TP_EXECUTOR_MAX_POOL_SIZE:
 *
 * The largest value of [property@Executor:maximum-pool-size]: 2^29 - 1.
 */
#define TP_EXECUTOR_MAX_POOL_SIZE 536870911

#define TP_TYPE_EXECUTOR (tp_executor_get_type ())

TPOOL_EXPORT
G_DECLARE_DERIVABLE_TYPE (TpExecutor, tp_executor, TP, EXECUTOR, GObject)

/**
 * TpExecutorClass:
 * @parent_class: the parent class
 * @before_execute: called on a worker before each task
 * @after_execute: called on the worker after each task
 * @reject: chooses the policy for a task that was not taken
 * @tidy: called once, in %TP_RUN_STATE_TIDYING
 * @task_rejected: the class handler of [signal@Executor::task-rejected]
 * @terminated: the class handler of [signal@Executor::terminated]
 *
 * The class structure of [class@Executor].
 */
struct _TpExecutorClass
{
  GObjectClass parent_class;

  /**
   * TpExecutorClass::before_execute:
   * @self: the executor
   * @task: (nullable): the task, or %NULL for a bare function
   *
   * Called on a worker just before it runs a task. Caller-runs skips it.
   */
  void (*before_execute) (TpExecutor *self, TpTask *task);

  /**
   * TpExecutorClass::after_execute:
   * @self: the executor
   * @task: (nullable): the task, or %NULL for a bare function
   * @error: (nullable): why it did not succeed
   *
   * Called on a worker just after a task has returned and its outcome is
   * published. Seeing @error here does not count as reading it.
   */
  void (*after_execute) (TpExecutor *self, TpTask *task, const GError *error);

  /**
   * TpExecutorClass::reject:
   * @self: the executor
   * @task: the task that was not taken
   * @reason: why not
   *
   * A custom rejection policy, called on the submitting thread. The default
   * answers with [property@Executor:rejection-policy].
   *
   * Returns: the built-in policy to apply to @task
   */
  TpRejectionPolicy (*reject) (TpExecutor *self, TpTask *task, TpRejectReason reason);

  /**
   * TpExecutorClass::tidy:
   * @self: the executor
   *
   * Java's `terminated()` hook. It is called once, in %TP_RUN_STATE_TIDYING, on
   * the thread that finished the last thing.
   */
  void (*tidy) (TpExecutor *self);

  void (*task_rejected) (TpExecutor *self, TpTask *task, TpRejectReason reason);
  void (*terminated) (TpExecutor *self);

  /*< private >*/
  gpointer padding[8];
};

TPOOL_EXPORT TpExecutor *tp_executor_new (guint core_pool_size,
                                          guint maximum_pool_size,
                                          GTimeSpan keep_alive_time,
                                          int queue_capacity);
TPOOL_EXPORT TpExecutor *tp_executor_new_fixed (guint n_workers);
TPOOL_EXPORT TpExecutor *tp_executor_new_single (void);
TPOOL_EXPORT TpExecutor *tp_executor_new_cached (void);
TPOOL_EXPORT TpExecutor *tp_executor_get_default (void);

TPOOL_EXPORT gboolean tp_executor_execute (
    TpExecutor *self, TpExecuteFunc func, gpointer data, GDestroyNotify destroy, GError **error);
TPOOL_EXPORT TpFuture *tp_executor_submit (TpExecutor *self,
                                           TpFutureFunc work,
                                           gpointer user_data,
                                           GDestroyNotify destroy,
                                           GError **error);
TPOOL_EXPORT TpFuture *tp_executor_dispatch (TpExecutor *self,
                                             TpFutureFunc work,
                                             TpFutureFunc done,
                                             gpointer user_data,
                                             GDestroyNotify destroy,
                                             GError **error);
TPOOL_EXPORT gboolean tp_executor_remove (TpExecutor *self, TpTask *task);
TPOOL_EXPORT void tp_executor_cancel_queued (TpExecutor *self);

TPOOL_EXPORT void tp_executor_shutdown (TpExecutor *self);
TPOOL_EXPORT GPtrArray *tp_executor_shutdown_now (TpExecutor *self);
TPOOL_EXPORT gboolean tp_executor_await_termination (TpExecutor *self,
                                                     GTimeSpan timeout,
                                                     GCancellable *cancellable,
                                                     GError **error);
TPOOL_EXPORT gboolean tp_executor_is_shutdown (TpExecutor *self);
TPOOL_EXPORT gboolean tp_executor_is_terminating (TpExecutor *self);
TPOOL_EXPORT gboolean tp_executor_is_terminated (TpExecutor *self);

TPOOL_EXPORT gboolean tp_executor_prestart_core_thread (TpExecutor *self);
TPOOL_EXPORT guint tp_executor_prestart_all_core_threads (TpExecutor *self);
TPOOL_EXPORT void tp_executor_set_thread_factory (TpExecutor *self,
                                                  TpThreadFactory factory,
                                                  gpointer user_data,
                                                  GDestroyNotify destroy);
TPOOL_EXPORT void tp_executor_set_worker_wrapper (TpExecutor *self,
                                                  TpWorkerFunc wrapper,
                                                  gpointer user_data,
                                                  GDestroyNotify destroy);

TPOOL_EXPORT const char *tp_executor_get_name (TpExecutor *self);
TPOOL_EXPORT int tp_executor_get_nice (TpExecutor *self);
TPOOL_EXPORT guint tp_executor_get_core_pool_size (TpExecutor *self);
TPOOL_EXPORT void tp_executor_set_core_pool_size (TpExecutor *self, guint size);
TPOOL_EXPORT guint tp_executor_get_maximum_pool_size (TpExecutor *self);
TPOOL_EXPORT void tp_executor_set_maximum_pool_size (TpExecutor *self, guint size);
TPOOL_EXPORT GTimeSpan tp_executor_get_keep_alive_time (TpExecutor *self);
TPOOL_EXPORT void tp_executor_set_keep_alive_time (TpExecutor *self, GTimeSpan time);
TPOOL_EXPORT gboolean tp_executor_get_allow_core_thread_timeout (TpExecutor *self);
TPOOL_EXPORT void tp_executor_set_allow_core_thread_timeout (TpExecutor *self, gboolean allow);
TPOOL_EXPORT int tp_executor_get_queue_capacity (TpExecutor *self);
TPOOL_EXPORT void tp_executor_set_queue_capacity (TpExecutor *self, int capacity);
TPOOL_EXPORT TpGrowthPolicy tp_executor_get_growth_policy (TpExecutor *self);
TPOOL_EXPORT void tp_executor_set_growth_policy (TpExecutor *self, TpGrowthPolicy policy);
TPOOL_EXPORT gboolean tp_executor_get_paused (TpExecutor *self);
TPOOL_EXPORT void tp_executor_set_paused (TpExecutor *self, gboolean paused);
TPOOL_EXPORT TpRejectionPolicy tp_executor_get_rejection_policy (TpExecutor *self);
TPOOL_EXPORT void tp_executor_set_rejection_policy (TpExecutor *self, TpRejectionPolicy policy);
TPOOL_EXPORT gboolean tp_executor_get_record_times (TpExecutor *self);
TPOOL_EXPORT void tp_executor_set_record_times (TpExecutor *self, gboolean record);

TPOOL_EXPORT TpRunState tp_executor_get_state (TpExecutor *self);
TPOOL_EXPORT guint tp_executor_get_pool_size (TpExecutor *self);
TPOOL_EXPORT guint tp_executor_get_largest_pool_size (TpExecutor *self);
TPOOL_EXPORT guint tp_executor_get_active_count (TpExecutor *self);
TPOOL_EXPORT guint tp_executor_get_queue_length (TpExecutor *self);
TPOOL_EXPORT guint64 tp_executor_get_task_count (TpExecutor *self);
TPOOL_EXPORT guint64 tp_executor_get_completed_task_count (TpExecutor *self);
TPOOL_EXPORT guint64 tp_executor_get_rejected_count (TpExecutor *self);

TPOOL_EXPORT TpFuture *tp_executor_submit_task (TpExecutor *self, TpTask *task, GError **error);
TPOOL_EXPORT void tp_executor_run_async (TpExecutor *self,
                                         TpTask *task,
                                         GCancellable *cancellable,
                                         GAsyncReadyCallback callback,
                                         gpointer user_data);
TPOOL_EXPORT const GValue *
tp_executor_run_finish (TpExecutor *self, GAsyncResult *result, GError **error);

TPOOL_EXPORT TpFuture *
tp_executor_schedule (TpExecutor *self, TpTask *task, GTimeSpan delay, GError **error);
TPOOL_EXPORT TpFuture *tp_executor_schedule_at_fixed_rate (
    TpExecutor *self, TpTask *task, GTimeSpan initial_delay, GTimeSpan period, GError **error);
TPOOL_EXPORT TpFuture *tp_executor_schedule_with_fixed_delay (
    TpExecutor *self, TpTask *task, GTimeSpan initial_delay, GTimeSpan delay, GError **error);

TPOOL_EXPORT gboolean tp_executor_close (TpExecutor *self,
                                         GTimeSpan grace,
                                         GCancellable *cancellable,
                                         GPtrArray **out_unstarted,
                                         GError **error);
TPOOL_EXPORT void tp_executor_close_async (TpExecutor *self,
                                           GTimeSpan grace,
                                           GCancellable *cancellable,
                                           GAsyncReadyCallback callback,
                                           gpointer user_data);
TPOOL_EXPORT gboolean tp_executor_close_finish (TpExecutor *self,
                                                GAsyncResult *result,
                                                GPtrArray **out_unstarted,
                                                GError **error);

TPOOL_EXPORT gboolean tp_executor_wait_for_room (TpExecutor *self,
                                                 GTimeSpan timeout,
                                                 GCancellable *cancellable,
                                                 GError **error);
TPOOL_EXPORT void tp_executor_wait_for_room_async (TpExecutor *self,
                                                   GCancellable *cancellable,
                                                   GAsyncReadyCallback callback,
                                                   gpointer user_data);
TPOOL_EXPORT gboolean tp_executor_wait_for_room_finish (TpExecutor *self,
                                                        GAsyncResult *result,
                                                        GError **error);

TPOOL_EXPORT char *tp_executor_dump (TpExecutor *self);

TPOOL_EXPORT void tp_executor_run_gtask (TpExecutor *self, GTask *task, GTaskThreadFunc func);

TPOOL_EXPORT GPtrArray *tp_executor_invoke_all (TpExecutor *self,
                                                TpTask *const *tasks,
                                                guint n_tasks,
                                                GTimeSpan timeout,
                                                GCancellable *cancellable,
                                                GError **error);
TPOOL_EXPORT void tp_executor_invoke_all_async (TpExecutor *self,
                                                TpTask *const *tasks,
                                                guint n_tasks,
                                                GTimeSpan timeout,
                                                GCancellable *cancellable,
                                                GAsyncReadyCallback callback,
                                                gpointer user_data);
TPOOL_EXPORT GPtrArray *
tp_executor_invoke_all_finish (TpExecutor *self, GAsyncResult *result, GError **error);

TPOOL_EXPORT TpFuture *tp_executor_invoke_any (TpExecutor *self,
                                               TpTask *const *tasks,
                                               guint n_tasks,
                                               GTimeSpan timeout,
                                               GCancellable *cancellable,
                                               GError **error);
TPOOL_EXPORT void tp_executor_invoke_any_async (TpExecutor *self,
                                                TpTask *const *tasks,
                                                guint n_tasks,
                                                GTimeSpan timeout,
                                                GCancellable *cancellable,
                                                GAsyncReadyCallback callback,
                                                gpointer user_data);
TPOOL_EXPORT TpFuture *
tp_executor_invoke_any_finish (TpExecutor *self, GAsyncResult *result, GError **error);

/**
 * TpRangeFunc:
 * @begin: the first index
 * @end: one past the last index
 * @user_data: (closure): the data given with the function
 *
 * The body of a parallel loop, for one piece of its range. It runs on the
 * calling thread and on workers, several pieces at once.
 */
typedef void (*TpRangeFunc) (gsize begin, gsize end, gpointer user_data);

TPOOL_EXPORT gboolean tp_executor_parallel_for (TpExecutor *self,
                                                gsize begin,
                                                gsize end,
                                                gsize grain,
                                                TpRangeFunc func,
                                                gpointer user_data,
                                                GCancellable *cancellable,
                                                GError **error);

/**
 * TpFoldFunc: (skip)
 * @begin: the first index
 * @end: one past the last index
 * @value: starts as the identity, and is to receive the value of these indices
 * @user_data: (closure): the data given with the function
 *
 * Computes the value of one piece of a reduction. It runs on the calling thread
 * and on workers, several pieces at once.
 *
 * Since: 1.1
 */
typedef void (*TpFoldFunc) (gsize begin, gsize end, gpointer value, gpointer user_data);

/**
 * TpCombineFunc: (skip)
 * @left: the value of some indices, which is to receive the combination
 * @right: the value of the indices that follow them
 * @user_data: (closure): the data given with the function
 *
 * Joins two values of a reduction, and frees whatever @right owns. It runs on
 * the calling thread and on workers, for several pairs at once.
 *
 * Since: 1.1
 */
typedef void (*TpCombineFunc) (gpointer left, gpointer right, gpointer user_data);

TPOOL_EXPORT gboolean tp_executor_parallel_reduce (TpExecutor *self,
                                                   gsize begin,
                                                   gsize end,
                                                   gsize grain,
                                                   gpointer value,
                                                   gsize value_size,
                                                   TpFoldFunc fold,
                                                   TpCombineFunc combine,
                                                   gpointer user_data,
                                                   GCancellable *cancellable,
                                                   GError **error);

TPOOL_EXPORT void tp_executor_parallel_invoke (TpExecutor *self,
                                               TpExecuteFunc first,
                                               gpointer first_data,
                                               TpExecuteFunc second,
                                               gpointer second_data);

/**
 * TpChainFunc:
 * @future: the future of this run
 * @previous: the future that it follows, which has succeeded
 * @user_data: (closure): the data given with the function
 *
 * A continuation. It runs on a worker, and gives @future a result.
 */
typedef void (*TpChainFunc) (TpFuture *future, TpFuture *previous, gpointer user_data);

TPOOL_EXPORT TpFuture *tp_future_chain_with (TpFuture *future,
                                             TpExecutor *executor,
                                             TpChainFunc func,
                                             gpointer user_data,
                                             GDestroyNotify destroy,
                                             GError **error);

G_END_DECLS
