/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The hooks of a subclass: calling them, and keeping the subclass whole until the last has run. */

#include "tpool/executor/tp-executor-private.h"

#include "tpool/bindings/tp-gjs-private.h"
#include "tpool/task/tp-task-private.h"

static void
real_before_execute (TpExecutor *self, TpTask *task)
{
}

static void
real_after_execute (TpExecutor *self, TpTask *task, const GError *error)
{
}

static void
real_tidy (TpExecutor *self)
{
}

TpRejectionPolicy
tp_executor_real_reject (TpExecutor *self, TpTask *task, TpRejectReason reason)
{
  return tp_executor_get_rejection_policy (self);
}

void
tp_executor_install_hooks (TpExecutorClass *klass)
{
  klass->before_execute = real_before_execute;
  klass->after_execute = real_after_execute;
  klass->reject = tp_executor_real_reject;
  klass->tidy = real_tidy;
}

void
tp_executor_before_execute (TpExecutor *self, TpFuture *future)
{
  TpExecutorClass *klass = TP_EXECUTOR_GET_CLASS (self);

  if (tp_gjs_allows_method (klass, G_CALLBACK (klass->before_execute)))
    klass->before_execute (self, tp_future_peek_task (future));
}

void
tp_executor_after_execute (TpExecutor *self, TpFuture *future)
{
  TpExecutorClass *klass = TP_EXECUTOR_GET_CLASS (self);

  if (tp_gjs_allows_method (klass, G_CALLBACK (klass->after_execute)))
    klass->after_execute (self, tp_future_peek_task (future),
                          future != NULL ? tp_future_peek_error (future) : NULL);
}

void
tp_executor_tidy (TpExecutor *self)
{
  TpExecutorClass *klass = TP_EXECUTOR_GET_CLASS (self);

  if (tp_gjs_allows_method (klass, G_CALLBACK (klass->tidy)))
    klass->tidy (self);
}

TpRejectionPolicy
tp_executor_ask_policy (TpExecutor *self, TpTask *task, TpRejectReason reason)
{
  TpExecutorClass *klass = TP_EXECUTOR_GET_CLASS (self);

  if (tp_this_thread.worker != NULL && tp_gjs_owns_method (klass, G_CALLBACK (klass->reject)))
    return TP_REJECTION_POLICY_ABORT;

  return klass->reject (self, task, reason);
}

/* Dropping the last reference to an executor that still has something to do
 *
 * A paused backlog has yet to run, and the hook `tidy` has yet to be called. No hook may find its
 * subclass disposed, so the disposal is put off: the pool takes a new reference, and when it drops
 * that, dispose is called again.
 *
 * GObject calls the most derived dispose first, and has no earlier notice of the last reference
 * that language bindings could share. So a subclass with hooks has its dispose replaced by one that
 * decides. */

typedef void (*DisposeFunc) (GObject *object);

static gboolean
is_native_hook (GCallback hook, GCallback base)
{
  return hook != base && tp_function_get_file (hook) != NULL;
}

/* Whether a subclass has hooks in compiled code. Those of a language binding do not count, since
 * the binding's object is gone by the time of dispose. */
static gboolean
has_native_hooks (TpExecutor *self)
{
  TpExecutorClass *klass = TP_EXECUTOR_GET_CLASS (self);

  return is_native_hook (G_CALLBACK (klass->before_execute), G_CALLBACK (real_before_execute)) ||
         is_native_hook (G_CALLBACK (klass->after_execute), G_CALLBACK (real_after_execute)) ||
         is_native_hook (G_CALLBACK (klass->tidy), G_CALLBACK (real_tidy));
}

static GQuark
get_dispose_quark (void)
{
  return g_quark_from_static_string ("tp-executor-dispose");
}

static gboolean
has_paused_work (TpPool *pool)
{
  gboolean has_work;

  tp_pool_lock (pool);
  has_work = tp_work_queue_is_paused (&pool->queue) && tp_work_queue_count_all (&pool->queue) > 0;
  tp_pool_unlock_unchanged (pool);

  return has_work;
}

/* Returns whether the pool has a reference, so that dispose is to do nothing now. */
gboolean
tp_executor_postpone_dispose (TpExecutor *self)
{
  TpExecutorPrivate *priv = tp_executor_get_private (self);

  if (!has_native_hooks (self))
    tp_relaxed_store (&priv->pool->has_execute_hooks, FALSE);

  /* Nobody is left to resume it. The work may be done at once, and the pool is then an idle one. */
  if (has_paused_work (priv->pool))
    {
      tp_pool_configure (priv->pool, TP_SETTING_PAUSED, FALSE);
      if (atomic_load (&priv->pool->executor) != NULL)
        return TRUE;
    }

  if (!has_native_hooks (self) || tp_executor_is_shutdown (self))
    return FALSE;

  priv->is_abandoned = TRUE;
  tp_executor_begin_shutdown (self, NULL);

  return atomic_load (&priv->pool->executor) != NULL;
}

/* Calls the dispose that was replaced. A parent class may have had its own replaced too, so
 * chaining up can lead here again. */
static void
call_dispose (TpExecutor *self)
{
  TpExecutorPrivate *priv = tp_executor_get_private (self);
  GType outer_type = priv->disposing_type;
  GType type = outer_type != G_TYPE_INVALID ? g_type_parent (outer_type) : G_OBJECT_TYPE (self);
  gpointer dispose;

  /* A class that inherits its dispose may have the same one on record as its parent. */
  while ((dispose = g_type_get_qdata (type, get_dispose_quark ())) == NULL ||
         (outer_type != G_TYPE_INVALID && dispose == priv->last_dispose))
    type = g_type_parent (type);

  priv->disposing_type = type;
  priv->last_dispose = dispose;
  ((DisposeFunc) dispose) (G_OBJECT (self));
  priv->disposing_type = outer_type;
}

static gboolean
is_disposing (TpExecutor *self)
{
  return tp_executor_get_private (self)->disposing_type != G_TYPE_INVALID;
}

/* The pool may drop its reference before the thread that put the disposal off has dropped its own.
 * GObject then goes straight on to finalize, and this weak notify is the last call before that. */
static void
dispose_if_missed (gpointer self, GObject *object)
{
  if (!is_disposing (self))
    call_dispose (self);
}

static void
intercepted_dispose (GObject *object)
{
  TpExecutor *self = TP_EXECUTOR (object);

  if (!is_disposing (self) && tp_executor_postpone_dispose (self))
    g_object_weak_ref (object, dispose_if_missed, self);
  else
    call_dispose (self);
}

/* For an executor that has been constructed. */
void
tp_executor_set_up_hooks (TpExecutor *self)
{
  static GMutex lock;
  TpExecutorClass *klass = TP_EXECUTOR_GET_CLASS (self);
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  tp_relaxed_store (&tp_executor_get_pool (self)->has_execute_hooks,
                    klass->before_execute != real_before_execute ||
                        klass->after_execute != real_after_execute);

  if (!has_native_hooks (self))
    return;

  g_mutex_lock (&lock);
  if (object_class->dispose != intercepted_dispose)
    {
      g_type_set_qdata (G_OBJECT_TYPE (self), get_dispose_quark (),
                        (gpointer) object_class->dispose);
      object_class->dispose = intercepted_dispose;
    }
  g_mutex_unlock (&lock);
}
