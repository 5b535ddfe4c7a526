/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/platform/tp-platform-private.h"

#include <string.h>
#include <time.h>

#include "tpool/platform/tp-config.h"
#include "tpool/util/tp-util-private.h"

/* A monotonic time in microseconds that costs next to nothing, and may lag by a few milliseconds. */
gint64
tp_get_coarse_time (void)
{
#ifdef HAVE_COARSE_CLOCK
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC_COARSE, &now);

  return (gint64) now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
#else
  return g_get_monotonic_time ();
#endif
}

#ifdef HAVE_PTHREAD_CLEANUP

#include <pthread.h>

/* Calls @func and then @cleanup, also if @func ends the thread with g_thread_exit(). */
void
tp_thread_call_with_cleanup (TpThreadStep func, TpThreadStep cleanup, gpointer data)
{
  pthread_cleanup_push (cleanup, data);
  func (data);
  pthread_cleanup_pop (TRUE);
}

#else

typedef struct
{
  TpThreadStep func;
  gpointer data;
} Cleanup;

static void
run_cleanup (gpointer data)
{
  g_autofree Cleanup *cleanup = data;

  cleanup->func (cleanup->data);
}

/* If the thread is ended, some of its other private data may be gone before @cleanup runs. */
void
tp_thread_call_with_cleanup (TpThreadStep func, TpThreadStep cleanup, gpointer data)
{
  static GPrivate key = G_PRIVATE_INIT (run_cleanup);

  g_private_set (&key, g_memdup2 (&(Cleanup){ cleanup, data }, sizeof (Cleanup)));
  func (data);
  g_private_replace (&key, NULL);
}

#endif

#ifdef HAVE_LINUX_THREADS

#include <sched.h>
#include <unistd.h>

/* How many processors the process may use: those of its main thread's affinity, within its cgroup's
 * quota. g_get_num_processors() ignores the quota, and from GLib 2.80 depends on the calling thread. */
guint
tp_get_n_processors (void)
{
  static atomic_uint quota;
  cpu_set_t allowed;

  if (tp_relaxed_load (&quota) == 0)
    tp_relaxed_store (&quota, tp_cgroup_get_cpu_quota ("/proc/self"));

  /* This fails only on machines with more processors than the set can hold. */
  if (sched_getaffinity (getpid (), sizeof allowed, &allowed) != 0)
    return MIN (g_get_num_processors (), tp_relaxed_load (&quota));

  return MIN ((guint) CPU_COUNT (&allowed), tp_relaxed_load (&quota));
}

/* Whether the calling thread is the one that the process started with. */
gboolean
tp_thread_is_main (void)
{
  return gettid () == getpid ();
}

TpThreadId
tp_thread_get_id (void)
{
  return gettid ();
}

/* Whether a thread of this process is neither using a processor nor waiting for one. If that cannot
 * be told, the answer is TRUE: a pool that grows without need is better than one that starves. */
gboolean
tp_thread_is_blocked (TpThreadId id)
{
  g_autofree char *path = g_strdup_printf ("/proc/self/task/%" G_GINT64_FORMAT "/stat", id);
  g_autofree char *status = NULL;
  const char *name_end;

  if (!g_file_get_contents (path, &status, NULL, NULL))
    return TRUE;

  name_end = strrchr (status, ')');

  return name_end == NULL || !g_str_has_prefix (name_end, ") R");
}

#else

guint
tp_get_n_processors (void)
{
  return g_get_num_processors ();
}

/* The first thread to ask counts as the main one. Making an executor asks. */
gboolean
tp_thread_is_main (void)
{
  static atomic_bool is_known;
  static _Thread_local gboolean is_main;

  if (!tp_relaxed_load (&is_known) && !atomic_exchange (&is_known, TRUE))
    is_main = TRUE;

  return is_main;
}

TpThreadId
tp_thread_get_id (void)
{
  return (TpThreadId) GPOINTER_TO_SIZE (g_thread_self ());
}

gboolean
tp_thread_is_blocked (TpThreadId id)
{
  return TRUE;
}

#endif
