/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A pool's timers, and the thread that fires them. That thread never runs user code. */

#include "tpool/executor/tp-pool-private.h"

#include "tpool/platform/tp-platform-private.h"
#include "tpool/util/tp-util-private.h"

/* How long the thread stays with nothing armed, so that a run of short timers shares one. */
#define LINGER (100 * G_TIME_SPAN_MILLISECOND)

/* Needs the lock. */
static TpTimer *
peek_first (TpTimers *timers)
{
  return g_sequence_is_empty (timers->armed)
             ? NULL
             : g_sequence_get (g_sequence_get_begin_iter (timers->armed));
}

/* Needs the lock. Waits for a timer to be due, or gives NULL if the thread is to leave. */
static TpTimer *
wait_for_next (TpPool *pool)
{
  TpTimers *timers = &pool->timers;
  gint64 leave_time = TP_NEVER;

  for (;;)
    {
      TpTimer *next = peek_first (timers);

      leave_time = next == NULL ? MIN (leave_time, tp_deadline_after (LINGER)) : TP_NEVER;
      timers->wake_time = next != NULL ? next->due : leave_time;
      if (tp_deadline_has_passed (timers->wake_time) ||
          (next == NULL && tp_pool_get_state (pool) >= TP_RUN_STATE_TIDYING))
        {
          timers->wake_time = 0;
          return next;
        }

      g_cond_wait_until (&timers->cond, &timers->lock, timers->wake_time);
    }
}

static gpointer
timers_main (gpointer data)
{
  g_autoptr (TpPool) pool = data;
  TpTimers *timers = &pool->timers;

  g_mutex_lock (&timers->lock);
  while (wait_for_next (pool) != NULL)
    {
      TpTimerFunc func = NULL;
      TpTimer *timer;

      /* tp_callouts_postpone() may wait for a fork(), so it is called without the lock. The timer
       * can be disarmed meanwhile, and is looked up again. */
      g_mutex_unlock (&timers->lock);
      tp_callouts_postpone ();
      g_mutex_lock (&timers->lock);
      timer = peek_first (timers);
      if (timer != NULL && tp_deadline_has_passed (timer->due))
        {
          func = timer->func;
          g_clear_pointer (&timer->position, g_sequence_remove);
        }
      g_mutex_unlock (&timers->lock);

      if (func != NULL)
        func (timer);
      if (func != NULL && timer->future != NULL)
        tp_future_unref (timer->future);

      tp_callouts_hand_over ();
      g_mutex_lock (&timers->lock);
    }
  timers->has_thread = FALSE;
  g_mutex_unlock (&timers->lock);

  return NULL;
}

/* Needs the lock. */
static gboolean
ensure_thread (TpPool *pool, GError **error)
{
  TpTimers *timers = &pool->timers;
  g_autoptr (GError) cause = NULL;
  g_autofree char *name = NULL;

  if (timers->has_thread)
    return TRUE;
  if (timers->armed == NULL)
    timers->armed = g_sequence_new (NULL);

  name = tp_thread_name_new (pool->name, "timer");
  timers->has_thread = tp_spawn (name, timers_main, pool, &cause);

  /* The thread's reference. It cannot be dropped yet, since the thread begins by taking the
   * lock. */
  if (timers->has_thread)
    tp_pool_ref (pool);
  else
    g_set_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SPAWN_FAILED,
                 "Executor '%s' cannot start its timer thread: %s", pool->name, cause->message);

  return timers->has_thread;
}

/* GSequence puts a new item after those that compare equal to it. */
static int
compare_timers (gconstpointer first, gconstpointer second, gpointer user_data)
{
  const TpTimer *a = first, *b = second;

  return (a->due > b->due) - (a->due < b->due);
}

/* Has @func called at @due, in place of whatever @timer was armed for. Does nothing if the timer's
 * future has left @state. Fails only if the timer thread cannot start. */
gboolean
tp_timer_arm (
    TpTimer *timer, TpPool *pool, TpTaskState state, gint64 due, TpTimerFunc func, GError **error)
{
  TpTimers *timers = &pool->timers;
  gboolean succeeded = TRUE;

  tp_fork_defer ();
  g_mutex_lock (&timers->lock);
  if ((timer->future == NULL || tp_future_get_state (timer->future) == state) &&
      (succeeded = ensure_thread (pool, error)))
    {
      if (timer->position != NULL)
        g_sequence_remove (timer->position);
      else if (timer->future != NULL)
        tp_future_ref (timer->future);

      timer->due = due;
      timer->func = func;
      timer->position = g_sequence_insert_sorted (timers->armed, timer, compare_timers, NULL);
      if (due < timers->wake_time)
        g_cond_signal (&timers->cond);
    }
  g_mutex_unlock (&timers->lock);
  tp_fork_allow ();

  return succeeded;
}

/* The timer may still fire once, if the thread has just taken it. */
void
tp_timer_disarm (TpTimer *timer, TpPool *pool)
{
  TpTimers *timers = &pool->timers;
  gboolean was_armed;

  tp_fork_defer ();
  g_mutex_lock (&timers->lock);
  was_armed = timer->position != NULL;
  g_clear_pointer (&timer->position, g_sequence_remove);
  if (was_armed && g_sequence_is_empty (timers->armed) &&
      timers->wake_time > tp_deadline_after (LINGER))
    g_cond_signal (&timers->cond);
  g_mutex_unlock (&timers->lock);
  tp_fork_allow ();

  if (was_armed && timer->future != NULL)
    tp_future_unref (timer->future);
}

/* For a pool that is terminating, whose timer thread need not linger. */
void
tp_timers_stop (TpPool *pool)
{
  tp_timer_disarm (&pool->growth_check.timer, pool);

  g_mutex_lock (&pool->timers.lock);
  if (pool->timers.has_thread)
    g_cond_signal (&pool->timers.cond);
  g_mutex_unlock (&pool->timers.lock);
}
