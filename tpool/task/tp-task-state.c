/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What a TpTask shows of its latest run. */

#include "tpool/task/tp-task-private.h"

/* Makes @future the latest run, unless the one before is still live. */
gboolean
tp_task_begin_run (TpTask *self, TpFuture *future, TpPool *pool, GError **error)
{
  TpTaskPrivate *priv = tp_task_get_private (self);
  g_autoptr (TpFuture) previous = NULL;
  gboolean is_busy;

  g_mutex_lock (&priv->notifier.lock);
  is_busy = priv->future != NULL && !tp_future_has (priv->future, TP_FUTURE_FINISHED);
  if (!is_busy)
    {
      previous = priv->future;
      priv->future = tp_future_ref (future);
      tp_relaxed_store (&priv->notifier.is_silenced, FALSE);
    }
  g_mutex_unlock (&priv->notifier.lock);

  if (is_busy)
    {
      g_set_error_literal (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_BUSY,
                           "The task cannot be submitted again before its run is over");
      return FALSE;
    }

  tp_task_note_state (self, pool);
  if (previous != NULL)
    tp_task_note_progress (self, pool, 0, NULL);

  return TRUE;
}

/* Drops the notifications of @future's run, unless a later run has begun. */
void
tp_task_silence (TpTask *self, TpFuture *future)
{
  TpTaskPrivate *priv = tp_task_get_private (self);

  g_mutex_lock (&priv->notifier.lock);
  if (priv->future == future)
    atomic_store (&priv->notifier.is_silenced, TRUE);
  g_mutex_unlock (&priv->notifier.lock);
}

void
tp_task_note_state (TpTask *self, TpPool *pool)
{
  tp_notifier_notify_later (&tp_task_get_private (self)->notifier, pool,
                            &tp_task_properties[TP_TASK_PROP_STATE], 1);
}

void
tp_task_note_progress (TpTask *self, TpPool *pool, double fraction, const char *text)
{
  TpTaskPrivate *priv = tp_task_get_private (self);
  GParamSpec *changed[2];
  guint n_changed = 0;

  g_mutex_lock (&priv->notifier.lock);
  if (priv->progress != fraction)
    {
      priv->progress = fraction;
      changed[n_changed++] = tp_task_properties[TP_TASK_PROP_PROGRESS];
    }
  if (g_strcmp0 (priv->progress_text, text) != 0)
    {
      /* It is often a file name, and is on its way to a label or a binding's string. */
      g_free (priv->progress_text);
      priv->progress_text = text != NULL ? g_utf8_make_valid (text, -1) : NULL;
      changed[n_changed++] = tp_task_properties[TP_TASK_PROP_PROGRESS_TEXT];
    }
  g_mutex_unlock (&priv->notifier.lock);

  if (n_changed > 0)
    tp_notifier_notify_later (&priv->notifier, pool, changed, n_changed);
}

/* Whether `finished`, or a notification of the state or the progress, would reach any handler. */
gboolean
tp_task_has_listener (TpTask *self)
{
  TpNotifier *notifier = &tp_task_get_private (self)->notifier;

  return TP_TASK_GET_CLASS (self)->finished != NULL ||
         tp_notifier_has_listener (notifier, &tp_task_properties[TP_TASK_PROP_STATE], 3) ||
         tp_notifier_has_signal_listener (notifier, tp_task_finished_signal,
                                          tp_home_has_loop (&notifier->home));
}

/* Makes tp_task_get_future() return @outcome, the cancelled stand-in for a stale @future, unless
 * a later run has begun. */
void
tp_task_replace_future (TpTask *self, TpFuture *future, TpFuture *outcome)
{
  TpTaskPrivate *priv = tp_task_get_private (self);
  g_autoptr (TpFuture) replaced = NULL;

  g_mutex_lock (&priv->notifier.lock);
  if (priv->future == future)
    {
      replaced = priv->future;
      priv->future = tp_future_ref (outcome);
    }
  g_mutex_unlock (&priv->notifier.lock);
}

/**
 * tp_task_get_future:
 * @self: a task
 *
 * Gets the future of the latest run.
 *
 * Returns: (transfer full) (nullable): the future, or %NULL if the task was
 *   never submitted
 */
TpFuture *
tp_task_get_future (TpTask *self)
{
  TpTaskPrivate *priv;
  TpFuture *future;

  g_return_val_if_fail (TP_IS_TASK (self), NULL);

  priv = tp_task_get_private (self);

  g_mutex_lock (&priv->notifier.lock);
  future = priv->future != NULL ? tp_future_ref (priv->future) : NULL;
  g_mutex_unlock (&priv->notifier.lock);

  return future;
}

/**
 * tp_task_cancel:
 * @self: a task
 *
 * Cancels and interrupts the latest run. If that has ended but is not delivered
 * yet, it will be delivered as cancelled.
 *
 * Returns: whether this call ended the run
 */
gboolean
tp_task_cancel (TpTask *self)
{
  g_autoptr (TpFuture) future = tp_task_get_future (self);

  return future != NULL && tp_future_revoke (future);
}

/**
 * tp_task_get_state: (get-property state)
 * @self: a task
 *
 * Gets the state of the latest run.
 *
 * Returns: the state
 */
TpTaskState
tp_task_get_state (TpTask *self)
{
  g_autoptr (TpFuture) future = tp_task_get_future (self);

  return future != NULL ? tp_future_get_state (future) : TP_TASK_STATE_NEW;
}

/**
 * tp_task_get_progress: (get-property progress)
 * @self: a task
 *
 * Gets how far the latest run has come.
 *
 * Returns: a fraction from 0 to 1
 */
double
tp_task_get_progress (TpTask *self)
{
  TpTaskPrivate *priv;
  double progress;

  g_return_val_if_fail (TP_IS_TASK (self), 0);

  priv = tp_task_get_private (self);

  g_mutex_lock (&priv->notifier.lock);
  progress = priv->progress;
  g_mutex_unlock (&priv->notifier.lock);

  return progress;
}

/**
 * tp_task_get_progress_text: (get-property progress-text)
 * @self: a task
 *
 * Gets what the latest run is doing.
 *
 * The string lasts until the next call. If several threads need it, they
 * should use [method@GObject.Object.get], which copies.
 *
 * Returns: (nullable): the text
 */
const char *
tp_task_get_progress_text (TpTask *self)
{
  TpTaskPrivate *priv;
  const char *text;

  g_return_val_if_fail (TP_IS_TASK (self), NULL);

  priv = tp_task_get_private (self);

  g_mutex_lock (&priv->notifier.lock);
  if (g_strcmp0 (priv->returned_text, priv->progress_text) != 0)
    {
      g_free (priv->returned_text);
      priv->returned_text = g_strdup (priv->progress_text);
    }
  text = priv->returned_text;
  g_mutex_unlock (&priv->notifier.lock);

  return text;
}
