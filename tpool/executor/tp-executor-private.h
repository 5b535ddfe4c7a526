/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include "tpool/context/tp-owner-private.h"
#include "tpool/tp-executor.h"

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

/* What the pool knows its executor by. It lasts as long as the pool. */
typedef struct
{
  TpWeak *executor;
  TpPool *pool;
  TpHome home; /* only in a process that hosts GJS */
} TpExecutorLink;

typedef struct
{
  TpPool *pool;
  TpMailbox *mailbox; /* for the owner context */
  TpExecutorLink *link;
  gboolean is_default;
  atomic_int rejection_policy;
  atomic_int record_times;
  TpOwner owner;

  _Atomic (guint64) n_rejected;

  /* These belong to the owner's thread. */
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

/* tp-executor-properties.c */
void tp_executor_install_properties (GObjectClass *object_class);
guint tp_executor_get_parallelism (TpExecutor *self);

/* tp-executor-counters.c */
void tp_executor_counters_changed (gpointer data);
void tp_executor_notify_counters (GObject *object);
char *tp_executor_describe (TpExecutor *self);

/* tp-executor-submit.c */
TpFuture *tp_executor_new_future (TpExecutor *self,
                                  guint flags,
                                  TpFutureFunc work,
                                  TpFutureFunc done,
                                  gpointer data,
                                  GDestroyNotify destroy);
TpFuture *tp_executor_submit_future (TpExecutor *self, TpFuture *future, GError **error);
gboolean tp_executor_wants_times (TpExecutor *self);
gboolean tp_executor_admit_future (TpExecutor *self, TpFuture *future, guint lane, GError **error);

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
void tp_future_refuse (TpFuture *future, const GError *error);

/* tp-executor-shutdown.c */
void tp_executor_post_terminated (gpointer executor);
