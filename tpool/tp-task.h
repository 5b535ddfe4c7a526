/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-enums.h>
#include <tpool/tp-types.h>

G_BEGIN_DECLS

#define TP_TYPE_TASK (tp_task_get_type ())

TPOOL_EXPORT
G_DECLARE_DERIVABLE_TYPE (TpTask, tp_task, TP, TASK, GObject)

/**
 * TpTaskClass:
 * @parent_class: the parent class
 * @run: does the work, on a worker, and gives the future a result
 *
 * The class structure of [class@Task].
 */
struct _TpTaskClass
{
  GObjectClass parent_class;

  void (*run) (TpTask *self, TpFuture *future);

  /*< private >*/
  /* The class handler of TpTask::finished. It is kept from bindings, because GJS would let
   * JavaScript keep the future without a reference. */
  void (*finished) (TpTask *self, TpFuture *future);

  gpointer padding[8];
};

TPOOL_EXPORT TpTask *tp_task_new (TpFutureFunc func, gpointer user_data, GDestroyNotify destroy);

TPOOL_EXPORT gpointer tp_task_get_data (TpTask *self);
TPOOL_EXPORT TpFuture *tp_task_get_future (TpTask *self);
TPOOL_EXPORT gboolean tp_task_cancel (TpTask *self);
TPOOL_EXPORT gboolean tp_task_move_to_front (TpTask *self);

TPOOL_EXPORT TpTaskState tp_task_get_state (TpTask *self);
TPOOL_EXPORT double tp_task_get_progress (TpTask *self);
TPOOL_EXPORT const char *tp_task_get_progress_text (TpTask *self);

TPOOL_EXPORT const char *tp_task_get_name (TpTask *self);
TPOOL_EXPORT void tp_task_set_name (TpTask *self, const char *name);
TPOOL_EXPORT TpPriority tp_task_get_priority (TpTask *self);
TPOOL_EXPORT void tp_task_set_priority (TpTask *self, TpPriority priority);
TPOOL_EXPORT GCancellable *tp_task_get_cancellable (TpTask *self);
TPOOL_EXPORT void tp_task_set_cancellable (TpTask *self, GCancellable *cancellable);
TPOOL_EXPORT GTimeSpan tp_task_get_timeout (TpTask *self);
TPOOL_EXPORT void tp_task_set_timeout (TpTask *self, GTimeSpan timeout);
TPOOL_EXPORT GTimeSpan tp_task_get_delay (TpTask *self);
TPOOL_EXPORT void tp_task_set_delay (TpTask *self, GTimeSpan delay);
TPOOL_EXPORT TpTaskGroup *tp_task_get_group (TpTask *self);
TPOOL_EXPORT void tp_task_set_group (TpTask *self, TpTaskGroup *group);
TPOOL_EXPORT const char *tp_task_get_key (TpTask *self);
TPOOL_EXPORT void tp_task_set_key (TpTask *self, const char *key);
TPOOL_EXPORT gboolean tp_task_get_return_on_cancel (TpTask *self);
TPOOL_EXPORT void tp_task_set_return_on_cancel (TpTask *self, gboolean return_on_cancel);

G_END_DECLS
