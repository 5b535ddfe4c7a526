/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Dropping the last reference to an executor that still has something to do.
 *
 * A paused backlog has yet to run, and the hook `tidy` has yet to be called. No hook may find its
 * subclass disposed, so the disposal is put off: the pool takes a new reference, and when it drops
 * that, dispose is called again.
 *
 * GObject calls the most derived dispose first, and has no earlier notice of the last reference
 * that language bindings could share. So a subclass with hooks has its dispose replaced by one that
 * decides.
 */

#include "tpool/executor/tp-executor-private.h"

typedef void (*DisposeFunc) (GObject *object);

static GQuark
get_dispose_quark (void)
{
  return g_quark_from_static_string ("tp-executor-dispose");
}

/* Returns whether the pool has taken a reference, so that dispose is to do nothing now. */
gboolean
tp_executor_postpone_dispose (TpExecutor *self)
{
  TpExecutorPrivate *priv = tp_executor_get_private (self);

  /* Nobody is left to resume it. The work may be done at once, and the pool is then an idle one. */
  if (tp_pool_has_paused_work (priv->pool))
    {
      tp_pool_configure (priv->pool, TP_SETTING_PAUSED, FALSE);
      if (atomic_load (&priv->pool->executor) != NULL)
        return TRUE;
    }

  if (!tp_executor_has_native_hooks (self) || tp_executor_is_shutdown (self))
    return FALSE;

  priv->is_abandoned = TRUE;
  tp_executor_begin_shutdown (self, NULL);

  /* If the pool has finished and dropped its reference already, dispose will not be called again,
   * and has to go on now. */
  return atomic_load (&priv->pool->executor) != NULL;
}

/* A parent class may be intercepted too, so chaining up can lead here again. */
static void
intercepted_dispose (GObject *object)
{
  TpExecutorPrivate *priv = tp_executor_get_private (TP_EXECUTOR (object));
  GType outer_type = priv->disposing_type;
  GType type = outer_type != G_TYPE_INVALID ? g_type_parent (outer_type) : G_OBJECT_TYPE (object);
  gpointer dispose;

  if (outer_type == G_TYPE_INVALID && tp_executor_postpone_dispose (TP_EXECUTOR (object)))
    return;

  /* A class that inherits its dispose may have the same one on record as its parent. */
  while ((dispose = g_type_get_qdata (type, get_dispose_quark ())) == NULL ||
         (outer_type != G_TYPE_INVALID && dispose == priv->last_dispose))
    type = g_type_parent (type);

  priv->disposing_type = type;
  priv->last_dispose = dispose;
  ((DisposeFunc) dispose) (object);
  priv->disposing_type = outer_type;
}

void
tp_executor_intercept_dispose (TpExecutor *self, DisposeFunc base_dispose)
{
  static GMutex lock;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  GObjectClass *klass = G_OBJECT_GET_CLASS (self);

  if (klass->dispose == base_dispose || klass->dispose == intercepted_dispose)
    return;

  g_type_set_qdata (G_OBJECT_TYPE (self), get_dispose_quark (), (gpointer) klass->dispose);
  klass->dispose = intercepted_dispose;
}
