/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/platform/tp-platform-private.h"

#include "tpool/platform/tp-config.h"

static gboolean
create_thread (const char *name, GThreadFunc func, gpointer data, GError **error)
{
  g_autoptr (GThread) thread = g_thread_try_new (name, func, data, error);

  return thread != NULL;
}

#ifdef HAVE_LINUX_THREADS

#include <pthread.h>
#include <signal.h>
#include <string.h>

/* How long the spawner outlives the last pool, so that a series of short-lived pools shares it. */
#define LINGER_TIME (10 * G_TIME_SPAN_MILLISECOND)

/* A call that one thread makes for another, which waits for it. */
typedef struct
{
  TpSpawnFunc func;
  gpointer data;
  GError **error;

  /* Guarded by the spawner's lock. */
  gboolean is_done;
  gboolean succeeded;
} Call;

/* A thread that has to correct what it inherits before it calls `func`. */
typedef struct
{
  const char *name;
  GThreadFunc func;
  gpointer data;
  sigset_t signal_mask; /* of the thread that asked for it */
} Start;

static struct
{
  GMutex lock;
  GCond wake;
  GCond call_done;
  GQueue calls;
  guint n_holds;
  gboolean is_running;
  gboolean is_lingering; /* it will wake by itself */
} spawner;

static _Thread_local gboolean is_demoted;

static void
make_call (Call *call)
{
  gboolean succeeded = call->func (call->data, call->error);

  g_mutex_lock (&spawner.lock);
  call->succeeded = succeeded;
  call->is_done = TRUE;
  g_cond_broadcast (&spawner.call_done);
  g_mutex_unlock (&spawner.lock);
}

/* Needs the lock, and unlocks. */
static gboolean
wait_for_call (Call *call)
{
  while (!call->is_done)
    g_cond_wait (&spawner.call_done, &spawner.lock);
  g_mutex_unlock (&spawner.lock);

  return call->succeeded;
}

/* The spawner */

static gpointer
spawner_main (gpointer data)
{
  g_mutex_lock (&spawner.lock);

  while (spawner.is_running)
    {
      Call *call = g_queue_pop_head (&spawner.calls);

      if (call != NULL)
        {
          g_mutex_unlock (&spawner.lock);
          make_call (call);
          g_mutex_lock (&spawner.lock);
        }
      else if (spawner.n_holds > 0)
        g_cond_wait (&spawner.wake, &spawner.lock);
      else
        {
          spawner.is_lingering = TRUE;
          g_cond_wait_until (&spawner.wake, &spawner.lock, g_get_monotonic_time () + LINGER_TIME);
          spawner.is_lingering = FALSE;
          spawner.is_running = spawner.n_holds > 0 || spawner.calls.length > 0;
        }
    }

  g_mutex_unlock (&spawner.lock);

  return NULL;
}

/* The child has the parent's pools, and so their holds, but no spawner. */
static void
forget_parent (void)
{
  guint n_holds = spawner.n_holds;

  memset (&spawner, 0, sizeof spawner);
  spawner.n_holds = n_holds;
  is_demoted = FALSE;
}

static void
lock_spawner (void)
{
  static gsize once;

  tp_fork_watch (&once, forget_parent);
  g_mutex_lock (&spawner.lock);
}

/* Needs the lock. If no thread can be made now, the next call tries again. */
static void
ensure_spawner (void)
{
  sigset_t all;
  sigset_t own;

  if (spawner.is_running || spawner.n_holds == 0 || tp_scheduling_compare () == TP_SCHEDULING_LOWER)
    return;

  /* The spawner must not take a signal that the program blocks later, for signalfd() or sigwait(). */
  sigfillset (&all);
  pthread_sigmask (SIG_SETMASK, &all, &own);
  spawner.is_running = create_thread ("tp-spawner", spawner_main, NULL, NULL);
  pthread_sigmask (SIG_SETMASK, &own, NULL);
}

void
tp_spawner_hold (void)
{
  lock_spawner ();
  spawner.n_holds++;
  ensure_spawner ();
  g_mutex_unlock (&spawner.lock);
}

void
tp_spawner_release (void)
{
  lock_spawner ();
  if (--spawner.n_holds == 0 && !spawner.is_lingering)
    g_cond_signal (&spawner.wake);
  g_mutex_unlock (&spawner.lock);
}

/* Starting threads */

static gpointer
start_main (gpointer data)
{
  Start start = *(Start *) data;

  g_free (data);
  tp_scheduling_reset ();
  is_demoted = tp_scheduling_compare () == TP_SCHEDULING_LOWER;
  pthread_sigmask (SIG_SETMASK, &start.signal_mask, NULL);

  return start.func (start.data);
}

static gboolean
start_thread (gpointer data, GError **error)
{
  const Start *start = data;
  Start *copy = g_memdup2 (start, sizeof *start);

  if (create_thread (start->name, start_main, copy, error))
    return TRUE;

  g_free (copy);

  return FALSE;
}

/* Starts a detached thread. */
gboolean
tp_spawn (const char *name, GThreadFunc func, gpointer data, GError **error)
{
  TpScheduling scheduling = tp_scheduling_compare ();
  Start start = { name, func, data };
  Call call = { start_thread, &start, error };

  if (scheduling != TP_SCHEDULING_SAME)
    pthread_sigmask (SIG_SETMASK, NULL, &start.signal_mask);

  lock_spawner ();
  ensure_spawner ();
  if (scheduling == TP_SCHEDULING_LOWER && spawner.is_running)
    {
      g_queue_push_tail (&spawner.calls, &call);
      g_cond_signal (&spawner.wake);
      return wait_for_call (&call);
    }
  g_mutex_unlock (&spawner.lock);

  if (scheduling == TP_SCHEDULING_SAME)
    return create_thread (name, func, data, error);

  return start_thread (&start, error);
}

static gpointer
call_main (gpointer call)
{
  make_call (call);

  return NULL;
}

/* @func may be the user's, and may block. So it gets a thread of its own, not the spawner's. */
gboolean
tp_spawn_with (TpSpawnFunc func, gpointer data, GError **error)
{
  Call call = { func, data, error };

  if (tp_scheduling_compare () == TP_SCHEDULING_SAME)
    return func (data, error);

  if (!tp_spawn ("tp-factory", call_main, &call, error))
    return FALSE;

  lock_spawner ();

  return wait_for_call (&call);
}

/* Whether the calling thread came from tp_spawn(), and yet is lower than the process. That happens
 * without the privilege, when only lowered threads have used tpool so far, so there is no spawner. */
gboolean
tp_thread_is_demoted (void)
{
  return is_demoted;
}

#else

gboolean
tp_spawn (const char *name, GThreadFunc func, gpointer data, GError **error)
{
  return create_thread (name, func, data, error);
}

gboolean
tp_spawn_with (TpSpawnFunc func, gpointer data, GError **error)
{
  return func (data, error);
}

/* Lets tp_thread_is_main() meet the thread that makes the first pool before any worker. */
void
tp_spawner_hold (void)
{
  tp_thread_is_main ();
}

void
tp_spawner_release (void)
{
}

gboolean
tp_thread_is_demoted (void)
{
  return FALSE;
}

#endif
