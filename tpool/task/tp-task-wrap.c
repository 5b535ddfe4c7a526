/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Making a TpTask of a function that was rejected or drained, for the user to see. */

#include "tpool/task/tp-task-private.h"

static void
call_bare_func (gpointer self)
{
  TpTaskPrivate *priv = tp_task_get_private (self);

  priv->bare_func (priv->data);
}

/* The reverse of tp_task_wrap() for a bare function. The job has a reference to the task. */
TpJob
tp_task_unwrap (TpTask *self)
{
  return (TpJob){ call_bare_func, g_object_ref (self), { g_object_unref } };
}

/* Returns a reference to the task of @job, which the calling thread has. If the job has no task,
 * a new one is made, and takes over releasing the job's data. */
TpTask *
tp_task_wrap (TpJob *job, const TpHome *home)
{
  TpFuture *future = tp_job_get_future (job);
  TpTask *self = tp_future_peek_task (future);
  TpTaskPrivate *priv;
  TpFutureExtra *extra;

  if (self != NULL)
    return g_object_ref (self);

  if (job->func == call_bare_func)
    {
      job->destroy = NULL;
      return job->data;
    }

  self = g_object_new (TP_TYPE_TASK, NULL);
  priv = tp_task_get_private (self);
  tp_home_clear (&priv->notifier.home);
  tp_home_copy (&priv->notifier.home, home);

  if (future == NULL)
    {
      priv->bare_func = job->func;
      priv->data = job->data;
      priv->destroy = g_steal_pointer (&job->destroy);

      return self;
    }

  priv->func = future->work;
  priv->data = future->data;
  priv->destroy = g_steal_pointer (&future->destroy);

  /* The completion callback still needs the data. */
  extra = tp_future_extend (future);
  extra->task = g_object_ref (self);

  return self;
}
