/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/executor/tp-timers-private.h"

#include "tpool/platform/tp-spawn-private.h"
#include "tpool/tp-enums.h"
#include "tpool/util/tp-text-private.h"

/* How long the thread stays with nothing armed, so that a run of short timers shares one. */
#define LINGER (100 * G_TIME_SPAN_MILLISECOND)

typedef enum
{
  ROOM_UNKNOWN,
  ROOM_WATCHED, /* a start has failed; one more try closes the gap before the watch was added */
  ROOM_LACKING, /* starts wait for the watch */
} RoomState;

struct _TpTimers
{
  atomic_int ref_count;
  TpPool *pool;
  TpWatch room_watch;
  TpWatch terminated_watch;

  GMutex lock;
  GCond cond;
  GSequence *armed[TP_N_TIMER_KINDS]; /* by time, then by serial */
  guint64 n_serials;
  gint64 wake_time; /* of the thread, if it sleeps; otherwise 0 */
  RoomState room;
  gboolean has_thread;
  gboolean has_terminated;
};

static TpTimers *
timers_ref (TpTimers *timers)
{
  tp_ref (&timers->ref_count);

  return timers;
}

void
tp_timers_unref (TpTimers *timers)
{
  if (!tp_unref (&timers->ref_count))
    return;

  for (guint kind = 0; kind < TP_N_TIMER_KINDS; kind++)
    g_sequence_free (timers->armed[kind]);
  g_mutex_clear (&timers->lock);
  g_cond_clear (&timers->cond);
  tp_pool_unref (timers->pool);
  g_free (timers);
}

/* The thread */

static void
room_watch_fired (TpWatch *watch)
{
  TpTimers *timers = TP_CONTAINER_OF (watch, TpTimers, room_watch);

  g_mutex_lock (&timers->lock);
  timers->room = ROOM_UNKNOWN;
  g_cond_signal (&timers->cond);
  g_mutex_unlock (&timers->lock);

  tp_timers_unref (timers);
}

static void
note_lack_of_room (TpTimers *timers)
{
  gboolean needs_watch;

  g_mutex_lock (&timers->lock);
  needs_watch = timers->room == ROOM_UNKNOWN;
  timers->room = needs_watch ? ROOM_WATCHED : ROOM_LACKING;
  g_mutex_unlock (&timers->lock);

  if (needs_watch)
    tp_pool_watch (timers->pool, tp_watch_init (&timers_ref (timers)->room_watch,
                                                TP_POOL_EVENTS_ANY_ROOM, room_watch_fired));
}

/* Needs the lock. */
static TpTimer *
peek_next (TpTimers *timers)
{
  TpTimer *next = NULL;

  for (guint kind = 0; kind < TP_N_TIMER_KINDS; kind++)
    {
      TpTimer *first;

      if (g_sequence_is_empty (timers->armed[kind]) ||
          (kind == TP_TIMER_START && timers->room == ROOM_LACKING))
        continue;

      first = g_sequence_get (g_sequence_get_begin_iter (timers->armed[kind]));
      if (next == NULL || first->due < next->due)
        next = first;
    }

  return next;
}

/* Needs the lock. */
static gboolean
is_empty (TpTimers *timers)
{
  return g_sequence_is_empty (timers->armed[TP_TIMER_START]) &&
         g_sequence_is_empty (timers->armed[TP_TIMER_DEADLINE]);
}

/* Needs the lock. Waits for a timer to be due, or gives NULL if the thread is to leave. */
static TpTimer *
wait_for_next (TpTimers *timers)
{
  gint64 leave_time = TP_NEVER;

  for (;;)
    {
      TpTimer *next = peek_next (timers);

      if (next != NULL && tp_deadline_has_passed (next->due))
        return next;

      leave_time = is_empty (timers) ? MIN (leave_time, tp_deadline_after (LINGER)) : TP_NEVER;
      if (is_empty (timers) && (timers->has_terminated || tp_deadline_has_passed (leave_time)))
        return NULL;

      timers->wake_time = next != NULL ? next->due : leave_time;
      if (timers->wake_time == TP_NEVER)
        g_cond_wait (&timers->cond, &timers->lock);
      else
        g_cond_wait_until (&timers->cond, &timers->lock, timers->wake_time);
      timers->wake_time = 0;
    }
}

static gpointer
timers_main (gpointer data)
{
  TpTimers *timers = data;
  TpTimer *timer;

  g_mutex_lock (&timers->lock);
  while ((timer = wait_for_next (timers)) != NULL)
    {
      TpTimerFunc func = timer->func;

      g_clear_pointer (&timer->position, g_sequence_remove);
      g_mutex_unlock (&timers->lock);

      if (!func (timer))
        note_lack_of_room (timers);
      tp_future_unref (timer->future);

      g_mutex_lock (&timers->lock);
    }
  timers->has_thread = FALSE;
  g_mutex_unlock (&timers->lock);

  tp_pool_unwatch (timers->pool, &timers->room_watch);
  tp_timers_unref (timers);

  return NULL;
}

/* Needs the lock. */
static gboolean
ensure_thread (TpTimers *timers, GError **error)
{
  g_autoptr (GError) cause = NULL;
  g_autofree char *name = NULL;

  if (timers->has_thread)
    return TRUE;

  name = tp_thread_name_new (timers->pool->name, "timer");
  timers->has_thread = tp_spawn (name, timers_main, timers, &cause);

  /* In time for the thread, which starts by taking the lock. */
  if (timers->has_thread)
    timers_ref (timers);
  else
    g_set_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_SPAWN_FAILED,
                 "Executor '%s' cannot start its timer thread: %s", timers->pool->name,
                 cause->message);

  return timers->has_thread;
}

/* Arming */

static int
compare_timers (gconstpointer first, gconstpointer second, gpointer user_data)
{
  const TpTimer *a = first, *b = second;

  if (a->due != b->due)
    return a->due < b->due ? -1 : 1;

  return (a->serial > b->serial) - (a->serial < b->serial);
}

/* Replaces what @timer was armed for. The timer of a future that has finished stays unarmed. */
gboolean
tp_timers_arm (TpTimers *timers,
               TpTimer *timer,
               TpTimerKind kind,
               gint64 due,
               TpTimerFunc func,
               GError **error)
{
  gboolean succeeded = TRUE;

  g_mutex_lock (&timers->lock);

  if (!tp_future_has (timer->future, TP_FUTURE_FINISHED) &&
      (succeeded = ensure_thread (timers, error)))
    {
      if (timer->position != NULL)
        g_sequence_remove (timer->position);
      else
        tp_future_ref (timer->future);

      /* One that is armed again for the same time keeps its turn. */
      if (timer->due != due)
        timer->serial = ++timers->n_serials;
      timer->due = due;
      timer->func = func;
      timer->position = g_sequence_insert_sorted (timers->armed[kind], timer, compare_timers, NULL);

      if (due < timers->wake_time)
        g_cond_signal (&timers->cond);
    }

  g_mutex_unlock (&timers->lock);

  return succeeded;
}

/* The timer may still fire once, if the thread has just taken it. */
void
tp_timers_disarm (TpTimers *timers, TpTimer *timer)
{
  gboolean was_armed;

  if (tp_pool_is_forked (timers->pool))
    return;

  g_mutex_lock (&timers->lock);
  was_armed = timer->position != NULL;
  g_clear_pointer (&timer->position, g_sequence_remove);
  if (was_armed && is_empty (timers) && timers->wake_time > tp_deadline_after (LINGER))
    g_cond_signal (&timers->cond);
  g_mutex_unlock (&timers->lock);

  if (was_armed)
    tp_future_unref (timer->future);
}

/* Finding an executor's timers */

static void
terminated_watch_fired (TpWatch *watch)
{
  TpTimers *timers = TP_CONTAINER_OF (watch, TpTimers, terminated_watch);

  g_mutex_lock (&timers->lock);
  timers->has_terminated = TRUE;
  g_cond_signal (&timers->cond);
  g_mutex_unlock (&timers->lock);

  tp_timers_unref (timers);
}

static TpTimers *
timers_new (TpPool *pool)
{
  TpTimers *timers = g_new0 (TpTimers, 1);

  atomic_init (&timers->ref_count, 1);
  timers->pool = tp_pool_ref (pool);
  g_mutex_init (&timers->lock);
  g_cond_init (&timers->cond);
  for (guint kind = 0; kind < TP_N_TIMER_KINDS; kind++)
    timers->armed[kind] = g_sequence_new (NULL);

  tp_pool_watch (pool, tp_watch_init (&timers_ref (timers)->terminated_watch,
                                      TP_POOL_EVENT_TERMINATED, terminated_watch_fired));
  if (tp_pool_has_terminated (pool))
    tp_pool_unwatch (pool, &timers->terminated_watch);

  return timers;
}

TpTimers *
tp_timers_obtain (TpExecutor *executor)
{
  GQuark quark = g_quark_from_static_string ("tp-timers");
  TpTimers *timers;

  while ((timers = g_object_get_qdata (G_OBJECT (executor), quark)) == NULL)
    {
      timers = timers_new (tp_executor_get_pool (executor));
      if (!g_object_replace_qdata (G_OBJECT (executor), quark, NULL, timers,
                                   (GDestroyNotify) tp_timers_unref, NULL))
        {
          tp_pool_unwatch (timers->pool, &timers->terminated_watch);
          tp_timers_unref (timers);
        }
    }

  return timers_ref (timers);
}
