/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The private part of a TpTask: its work, its options, and what it shows of its latest run. */

#pragma once

#include "tpool/future/tp-future-private.h"
#include "tpool/tp-task-group.h"

/* A submission reads these once, on the submitting thread. */
typedef struct
{
  char *name;
  char *key;
  GCancellable *cancellable;
  TpTaskGroup *group;
  GTimeSpan timeout;
  GTimeSpan delay;
  atomic_int priority; /* any thread may change this one */
  gboolean return_on_cancel;

  /* For the built-in kinds of task. */
  /* The work keeps a child process or a main context busy, not its own thread. The caller-runs
   * policy refuses such a task, and its worker does not count as blocked. */
  gboolean works_elsewhere;
  gboolean is_threadless; /* runs on the task's home; see TpFutureExtra.is_threadless */
} TpTaskOptions;

typedef enum
{
  TP_TASK_PROP_NAME = 1,
  TP_TASK_PROP_PRIORITY,
  TP_TASK_PROP_CANCELLABLE,
  TP_TASK_PROP_TIMEOUT,
  TP_TASK_PROP_DELAY,
  TP_TASK_PROP_GROUP,
  TP_TASK_PROP_KEY,
  TP_TASK_PROP_RETURN_ON_CANCEL,
  TP_TASK_PROP_STATE,
  TP_TASK_PROP_PROGRESS,
  TP_TASK_PROP_PROGRESS_TEXT,
  TP_TASK_N_PROPS,
} TpTaskProperty;

typedef struct
{
  TpFutureFunc func;
  TpExecuteFunc bare_func; /* in place of func, in a task that wraps one */
  gpointer data;
  GDestroyNotify destroy;

  TpTaskOptions options;
  TpNotifier notifier;

  /* The latest run. Guarded by the notifier's lock. */
  TpFuture *future;
  double progress;
  char *progress_text;
  char *returned_text; /* the copy that tp_task_get_progress_text() last returned */
} TpTaskPrivate;

extern GParamSpec *tp_task_properties[TP_TASK_N_PROPS];
extern guint tp_task_finished_signal;

G_GNUC_INTERNAL extern int tp_task_private_offset;

static inline TpTaskPrivate *
tp_task_get_private (TpTask *self)
{
  return G_STRUCT_MEMBER_P (self, tp_task_private_offset);
}

/* tp-task.c */
TpTask *
tp_task_new_of_type (GType type, TpFutureFunc func, gpointer user_data, GDestroyNotify destroy);

TpTask *tp_task_wrap (TpJob *job, const TpHome *home);
TpJob tp_task_unwrap (TpTask *self);

/* tp-task-state.c */

gboolean tp_task_begin_run (TpTask *self, TpFuture *future, TpPool *pool, GError **error);
void tp_task_note_state (TpTask *self, TpPool *pool);
void tp_task_note_progress (TpTask *self, TpPool *pool, double fraction, const char *text);
gboolean tp_task_has_listener (TpTask *self);
void tp_task_silence (TpTask *self, TpFuture *future);
void tp_task_replace_future (TpTask *self, TpFuture *future, TpFuture *outcome);

/* builtin/tp-context-task.c */
TpFuture *tp_context_task_ref_run_future (TpFuture *promise);

/* Gives the task of @future, or NULL. Only whoever has the job may call this, because the task
 * is released with the job. */
static inline TpTask *
tp_future_peek_task (TpFuture *future)
{
  TpFutureExtra *extra = future != NULL ? tp_future_peek_extra (future) : NULL;

  return extra != NULL ? extra->task : NULL;
}
