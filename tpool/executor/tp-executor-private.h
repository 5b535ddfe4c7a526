/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The private part of a TpExecutor, the GObject in front of a TpPool. */

#pragma once

#include "tpool/context/tp-notifier-private.h"
#include "tpool/executor/tp-pool-private.h"

typedef enum
{
  /* In the order of TpSetting. */
  TP_EXECUTOR_PROP_CORE_POOL_SIZE = 1,
  TP_EXECUTOR_PROP_MAXIMUM_POOL_SIZE,
  TP_EXECUTOR_PROP_KEEP_ALIVE_TIME,
  TP_EXECUTOR_PROP_ALLOW_CORE_THREAD_TIMEOUT,
  TP_EXECUTOR_PROP_QUEUE_CAPACITY,
  TP_EXECUTOR_PROP_GROWTH_POLICY,
  TP_EXECUTOR_PROP_PAUSED,

  TP_EXECUTOR_PROP_REJECTION_POLICY,
  TP_EXECUTOR_PROP_RECORD_TIMES,
  TP_EXECUTOR_PROP_NAME,
  TP_EXECUTOR_PROP_NICE,

  /* The counters. */
  TP_EXECUTOR_PROP_STATE,
  TP_EXECUTOR_PROP_POOL_SIZE,
  TP_EXECUTOR_PROP_LARGEST_POOL_SIZE,
  TP_EXECUTOR_PROP_ACTIVE_COUNT,
  TP_EXECUTOR_PROP_QUEUE_LENGTH,
  TP_EXECUTOR_PROP_TASK_COUNT,
  TP_EXECUTOR_PROP_COMPLETED_TASK_COUNT,
  TP_EXECUTOR_PROP_REJECTED_COUNT,
  TP_EXECUTOR_N_PROPS,
} TpExecutorProperty;

typedef struct
{
  TpPool *pool;
  TpMailbox *mailbox; /* for its home */
  gboolean is_default;
  atomic_int rejection_policy;
  atomic_int record_times;
  TpNotifier notifier;

  _Atomic (guint64) n_rejected;
  atomic_bool may_have_emission_hook; /* on `task-rejected` */

  /* See tp-executor-dispose.c. */
  gboolean is_abandoned;
  GType disposing_type;
  gpointer last_dispose;

  /* Only the thread of the executor's home uses these. The last three are the values as last
   * notified. */
  atomic_bool is_emitting_rejection;
  TpPoolCounters notified;
  TpRunState notified_state;
  guint64 notified_n_rejected;
} TpExecutorPrivate;

extern GParamSpec *tp_executor_properties[TP_EXECUTOR_N_PROPS];
extern guint tp_executor_rejected_signal;
extern guint tp_executor_terminated_signal;

/* tp-executor.c */
TpExecutorPrivate *tp_executor_get_private (TpExecutor *self);

static inline TpPool *
tp_executor_get_pool (TpExecutor *self)
{
  return tp_executor_get_private (self)->pool;
}

gboolean tp_executor_has_native_hooks (TpExecutor *self);
void tp_executor_before_execute (TpExecutor *self, TpFuture *future);
void tp_executor_after_execute (TpExecutor *self, TpFuture *future);

/* tp-executor-dispose.c */
gboolean tp_executor_postpone_dispose (TpExecutor *self);
void tp_executor_intercept_dispose (TpExecutor *self, void (*base_dispose) (GObject *object));

/* tp-executor-properties.c */
void tp_executor_install_properties (GObjectClass *object_class);
guint tp_executor_get_parallelism (TpExecutor *self);

/* tp-executor-counters.c */
gboolean tp_executor_post_counters (TpExecutor *self);
int tp_executor_poll (TpPool *pool);
void tp_executor_notify_counters (GObject *object);
char *tp_executor_describe (TpExecutor *self);

/* tp-executor-submit.c */
TpFuture *tp_executor_new_future (TpExecutor *self,
                                  const TpHome *group_home,
                                  TpFutureFunc work,
                                  TpFutureFunc done,
                                  gpointer data,
                                  GDestroyNotify destroy);
gboolean tp_executor_wants_times (TpExecutor *self);
gboolean tp_executor_admit_future (
    TpExecutor *self, TpFuture *future, guint lane, TpWhenFull *when_full, GError **error);

/* tp-executor-reject.c */
TpRejectionPolicy tp_executor_real_reject (TpExecutor *self, TpTask *task, TpRejectReason reason);
gboolean tp_executor_reject (TpExecutor *self,
                             const TpJob *job,
                             guint lane,
                             TpAdmission admission,
                             GError *spawn_error,
                             GError **error);
GError *tp_executor_new_rejection_error (TpExecutor *self,
                                         TpAdmission admission,
                                         const GError *spawn_error);
GError *tp_executor_new_room_deadlock_error (TpExecutor *self);

/* tp-executor-shutdown.c */
void tp_executor_end_delays (TpExecutor *self, GPtrArray *cancelled_tasks);
void tp_executor_begin_shutdown (TpExecutor *self, GPtrArray *cancelled_tasks);
gboolean tp_executor_check_stoppable (TpExecutor *self, GError **error);
