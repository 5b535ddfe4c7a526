/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/task/tp-join-private.h"

struct _TpJoin
{
  TpFutureExtra extra;
  TpLaunch launch;
  TpWatch ended;

  GMutex lock;
  GQueue followers;
  gboolean has_first;
  guint n_interested; /* followers that have not been cancelled */
  gboolean is_closed;
  double progress; /* the last report, for those who join after it */
  char *progress_text;
};

static TpJoin *
get_join (TpFuture *shared)
{
  return (TpJoin *) tp_future_peek_extra (shared);
}

typedef void (*FollowerFunc) (TpFollower *follower, gpointer data);

static void
foreach_follower (TpJoin *join, FollowerFunc func, gpointer data)
{
  g_autoptr (GPtrArray) followers = g_ptr_array_new ();

  g_mutex_lock (&join->lock);
  for (GList *link = join->followers.head; link != NULL; link = link->next)
    {
      tp_future_ref (((TpFollower *) link->data)->future);
      g_ptr_array_add (followers, link->data);
    }
  g_mutex_unlock (&join->lock);

  for (guint i = 0; i < followers->len; i++)
    {
      TpFollower *follower = followers->pdata[i];

      func (follower, data);
      tp_future_unref (follower->future);
    }
}

/* Needs the lock. Returns whether the caller now holds the follower's run. */
static gboolean
take_follower (TpFollower *follower)
{
  if (follower->link.data == NULL)
    return FALSE;

  g_queue_unlink (&follower->join->followers, &follower->link);
  follower->link.data = NULL;

  return TRUE;
}

/* From the shared run to its followers */

static void
pass_on_start (TpFollower *follower, gpointer data)
{
  if (tp_future_start (follower->future))
    follower->started (follower);
}

static void
shared_work (TpFuture *shared, gpointer data)
{
  foreach_follower (get_join (shared), pass_on_start, NULL);
  tp_launch_run (&get_join (shared)->launch);
}

static void
pass_on_progress (TpFollower *follower, gpointer data)
{
  TpJoin *join = follower->join;
  g_autofree char *text = NULL;
  gboolean is_current;
  double fraction;

  /* The worker and a newcomer may both be at it, and the later report has to win. */
  g_mutex_lock (&join->lock);
  do
    {
      fraction = join->progress;
      g_free (text);
      text = g_strdup (join->progress_text);
      g_mutex_unlock (&join->lock);

      tp_future_report_progress (follower->future, fraction, text);

      g_mutex_lock (&join->lock);
      is_current = fraction == join->progress && g_strcmp0 (text, join->progress_text) == 0;
    }
  while (!is_current);
  g_mutex_unlock (&join->lock);
}

static void
shared_progress (TpFuture *shared, double fraction, const char *text)
{
  TpJoin *join = get_join (shared);

  g_mutex_lock (&join->lock);
  join->progress = fraction;
  g_free (join->progress_text);
  join->progress_text = g_strdup (text);
  g_mutex_unlock (&join->lock);

  foreach_follower (join, pass_on_progress, NULL);
}

static void
pass_on_cancellation (TpFollower *follower, gpointer error)
{
  tp_future_abort (follower->future, TP_TASK_STATE_CANCELLED, g_error_copy (error));
}

/* A timeout wakes the followers' waiters at once. Any other outcome reaches them at the end. */
static void
shared_ended (TpWatch *watch)
{
  TpJoin *join = TP_CONTAINER_OF (watch, TpJoin, ended);
  g_autoptr (TpFuture) shared = join->launch.future;

  g_mutex_lock (&join->lock);
  join->is_closed = TRUE;
  g_mutex_unlock (&join->lock);

  if (tp_future_is_cancelled (shared))
    foreach_follower (join, pass_on_cancellation, (gpointer) tp_future_peek_error (shared));
}

static void
pass_on_outcome (TpFollower *follower, gpointer shared)
{
  TpJoin *join = follower->join;
  gboolean taken;

  g_mutex_lock (&join->lock);
  taken = take_follower (follower);
  g_mutex_unlock (&join->lock);

  if (!taken)
    return;

  if (follower->is_first && tp_future_has (shared, TP_FUTURE_REFUSED))
    tp_future_mark (follower->future, TP_FUTURE_REFUSED);

  if (!tp_future_is_done (follower->future))
    tp_future_return_outcome (follower->future, shared);
  tp_future_finish (follower->future);
  tp_future_conclude (follower->future);
}

static void
shared_conclude (TpFuture *shared)
{
  TpJoin *join = get_join (shared);

  tp_launch_stop (&join->launch);

  g_mutex_lock (&join->lock);
  join->is_closed = TRUE;
  g_mutex_unlock (&join->lock);

  /* The first follower has the task too, and takes it home. */
  g_clear_object (&join->extra.task);

  foreach_follower (join, pass_on_outcome, shared);
  tp_future_release (shared);
}

static void
collect_task (TpFollower *follower, gpointer tasks)
{
  TpFutureExtra *extra = tp_future_peek_extra (follower->future);

  if (!tp_future_is_done (follower->future))
    extra->klass->collect_tasks (follower->future, tasks);
}

static void
shared_collect_tasks (TpFuture *shared, GPtrArray *tasks)
{
  foreach_follower (get_join (shared), collect_task, tasks);
}

static gboolean
shared_needs_caller (TpFuture *shared, TpSearch *search)
{
  return tp_launch_needs_caller (&get_join (shared)->launch, search);
}

static void
shared_finalize (TpFutureExtra *extra)
{
  TpJoin *join = (TpJoin *) extra;

  tp_launch_clear (&join->launch);
  g_free (join->progress_text);
  g_mutex_clear (&join->lock);
}

static const TpFutureClass shared_class = {
  .progress = shared_progress,
  .needs_caller = shared_needs_caller,
  .collect_tasks = shared_collect_tasks,
  .conclude = shared_conclude,
  .finalize = shared_finalize,
};

/* The caller holds the shared run until its first follower is started, or it discards the join. */
TpJoin *
tp_join_new (TpExecutor *executor, TpTask *task, const TpSchedule *schedule, TpLimiter *limiter)
{
  TpFuture *shared = tp_executor_new_future (executor, 0, shared_work, NULL, NULL, NULL);
  TpJoin *join = tp_future_new_extra (shared, &shared_class, sizeof *join);

  g_mutex_init (&join->lock);
  tp_launch_init (&join->launch, shared, executor, task, schedule, limiter);

  /* The watch has the second reference. */
  tp_future_watch (shared, tp_watch_init (&join->ended, TP_FUTURE_EVENT_ENDED, shared_ended));

  return join;
}

void
tp_join_discard (TpJoin *join)
{
  tp_future_drop (join->launch.future, TP_TASK_STATE_CANCELLED, NULL);
}

/* From the followers to the shared run */

/* Takes the follower's run, unless it is too late to join. It runs no user code, so the caller may
 * hold a lock; it must call tp_follower_start() afterwards. */
gboolean
tp_join_add (TpJoin *join, TpFollower *follower)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&join->lock);

  /* Its own executor would not wait for a follower whose run is elsewhere. */
  if (join->is_closed || tp_future_is_done (join->launch.future) ||
      follower->future->route->pool != join->launch.pool)
    return FALSE;

  follower->join = join;
  follower->link.data = follower;
  g_queue_push_tail_link (&join->followers, &follower->link);
  join->n_interested++;
  follower->is_first = !join->has_first;
  join->has_first = TRUE;

  atomic_store (&tp_future_peek_extra (follower->future)->delegate,
                tp_future_ref (join->launch.future));

  return TRUE;
}

static void
follower_ended (TpWatch *watch)
{
  TpFollower *follower = TP_CONTAINER_OF (watch, TpFollower, ended);
  g_autoptr (TpFuture) future = follower->future;
  TpJoin *join = follower->join;
  gboolean was_last, taken;

  g_mutex_lock (&join->lock);
  was_last = --join->n_interested == 0 && !join->is_closed;
  taken = !join->is_closed && !follower->is_first && take_follower (follower);
  join->is_closed |= was_last;
  g_mutex_unlock (&join->lock);

  if (was_last)
    tp_future_revoke (join->launch.future);
  if (taken)
    tp_future_drop (future, TP_TASK_STATE_CANCELLED, NULL);
}

/* If this fails, the follower has been refused. */
gboolean
tp_follower_start (TpFollower *follower, TpExecutor *executor, GError **error)
{
  TpJoin *join = follower->join;

  tp_future_watch (tp_future_ref (follower->future),
                   tp_watch_init (&follower->ended, TP_FUTURE_EVENT_ENDED, follower_ended));

  if (follower->is_first)
    return tp_launch_start (&join->launch, executor, error);

  if (tp_future_get_state (join->launch.future) == TP_TASK_STATE_RUNNING)
    {
      pass_on_start (follower, NULL);
      pass_on_progress (follower, NULL);
    }

  return TRUE;
}
