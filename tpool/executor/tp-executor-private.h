/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The private part of a TpExecutor, the GObject in front of a TpPool. */

#pragma once

#include "tpool/context/tp-context-private.h"
#include "tpool/executor/tp-pool-private.h"

typedef struct
{
  TpPool *pool;
  TpMailbox *mailbox; /* for its home */
  TpNotifier notifier;
  gboolean is_default;
  atomic_bool rejections_were_heard; /* see has_listener() in tp-executor-reject.c */

  /* See tp-executor-hooks.c. */
  gboolean is_abandoned;
  GType disposing_type;
  gpointer last_dispose;

  /* Only the thread of the executor's home uses these. */
  atomic_bool is_emitting_rejection;
  gint64 notified[TP_N_COUNTERS]; /* the values as last notified */
} TpExecutorPrivate;

extern GParamSpec **const tp_executor_setting_properties; /* by TpSetting */
extern GParamSpec **const tp_executor_counter_properties; /* by TpCounter */
extern guint tp_executor_rejected_signal;
extern guint tp_executor_terminated_signal;
G_GNUC_INTERNAL extern int tp_executor_private_offset;

static inline TpExecutorPrivate *
tp_executor_get_private (TpExecutor *self)
{
  return G_STRUCT_MEMBER_P (self, tp_executor_private_offset);
}

static inline TpPool *
tp_executor_get_pool (TpExecutor *self)
{
  return tp_executor_get_private (self)->pool;
}

static inline gboolean
tp_executor_wants_times (TpExecutor *self)
{
  return tp_pool_get_setting (tp_executor_get_pool (self), TP_SETTING_RECORD_TIMES) ||
         tp_trace_is_active ();
}

/* tp-executor-hooks.c */
void tp_executor_install_hooks (TpExecutorClass *klass);
void tp_executor_set_up_hooks (TpExecutor *self);
void tp_executor_before_execute (TpExecutor *self, TpFuture *future);
void tp_executor_after_execute (TpExecutor *self, TpFuture *future);
void tp_executor_tidy (TpExecutor *self);
TpRejectionPolicy tp_executor_real_reject (TpExecutor *self, TpTask *task, TpRejectReason reason);
TpRejectionPolicy tp_executor_ask_policy (TpExecutor *self, TpTask *task, TpRejectReason reason);
gboolean tp_executor_postpone_dispose (TpExecutor *self);

/* tp-executor-properties.c */
void tp_executor_install_properties (GObjectClass *object_class);
guint tp_executor_get_default_size (void);
guint tp_executor_get_parallelism (TpExecutor *self);

/* tp-counters.c */
gboolean tp_executor_post_counters (TpExecutor *self);
int tp_executor_poll_all (TpContextState *context_state);
void tp_executor_notify_counters (GObject *object);

/* tp-describe.c */
char *tp_executor_describe (TpExecutor *self);

/* tp-executor-submit.c */
TpFuture *tp_executor_new_future (TpExecutor *self,
                                  const TpHome *group_home,
                                  gboolean has_callback,
                                  TpFutureFunc work,
                                  gpointer data,
                                  GDestroyNotify destroy);
gboolean tp_executor_admit_future (
    TpExecutor *self, TpFuture *future, guint lane, TpWhenFull *when_full, GError **error);
TpFuture *tp_executor_submit_function (TpExecutor *self,
                                       TpFutureFunc work,
                                       TpFutureFunc done,
                                       gpointer data,
                                       GDestroyNotify destroy,
                                       TpWhenFull *when_full,
                                       GError **error);

/* tp-executor-reject.c */
gboolean tp_executor_reject (TpExecutor *self,
                             const TpJob *job,
                             guint lane,
                             TpAdmission admission,
                             GError *spawn_error,
                             GError **error);
GError *tp_executor_new_rejection_error (TpExecutor *self,
                                         TpAdmission admission,
                                         const GError *spawn_error);

/* tp-shutdown.c */
void tp_executor_post_terminated (TpExecutor *self, gboolean is_delivering);
void tp_executor_end_delays (TpExecutor *self, GPtrArray *cancelled_tasks);
void tp_executor_begin_shutdown (TpExecutor *self, GPtrArray *cancelled_tasks);
gboolean tp_executor_check_stoppable (TpExecutor *self, GError **error);
