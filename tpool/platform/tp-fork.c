/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Making a fork() wait for the threads that defer it, and calling the handlers around it. */

#include "tpool/platform/tp-platform-private.h"

#include "tpool/platform/tp-config.h"
#include "tpool/util/tp-util-private.h"

#ifdef HAVE_FORK
#include <pthread.h>
#else
#define pthread_atfork(prepare, in_parent, in_child)                                               \
  ((void) (prepare), (void) (in_parent), (void) (in_child))
#endif

/* Neither side waits for ever. A thread that defers the fork may need a lock of the forking thread,
 * such as an interpreter's; and one that waits for the fork may hold a lock that the fork needs. */
#define LONGEST_DEFERRAL (200 * G_TIME_SPAN_MILLISECOND)
#define LONGEST_FORK (2 * G_TIME_SPAN_SECOND)
#define POLL_INTERVAL 20

atomic_uint tp_fork_generation;

/* The threads that defer forks, counted in several places so that they rarely share a cache line.
 * These and n_forking are sequentially consistent: one of the two sides always sees the other. */
static struct
{
  atomic_uint n_threads;
  TP_CACHE_GAP;
} deferring[16];
static atomic_uint n_forking;

static _Thread_local guint depth_before_fork;

static TpForkHandlers *all_handlers;
static GMutex handlers_lock;

static atomic_uint *
get_count (gsize thread_number)
{
  return &deferring[thread_number % G_N_ELEMENTS (deferring)].n_threads;
}

static void
wait_for_zero (atomic_uint *count, gint64 deadline)
{
  while (atomic_load (count) > 0 && g_get_monotonic_time () < deadline)
    g_usleep (POLL_INTERVAL);
}

G_GNUC_NO_INLINE static void
let_fork_go_first (atomic_uint *count)
{
  gint64 deadline = g_get_monotonic_time () + LONGEST_FORK;

  while (atomic_load (&n_forking) > 0 && g_get_monotonic_time () < deadline)
    {
      atomic_fetch_sub (count, 1);
      wait_for_zero (&n_forking, deadline);
      atomic_fetch_add (count, 1);
    }
}

void
tp_fork_begin_deferral (gsize thread_number)
{
  atomic_fetch_add (get_count (thread_number), 1);

  if (G_UNLIKELY (atomic_load (&n_forking) > 0))
    let_fork_go_first (get_count (thread_number));
}

void
tp_fork_end_deferral (gsize thread_number)
{
  atomic_fetch_sub (get_count (thread_number), 1);
}

/* For the length of a call to user code. Returns what tp_fork_resume_deferral() needs. */
guint
tp_fork_suspend_deferral (void)
{
  guint depth = tp_this_thread.fork_deferrals;

  if (depth > 0)
    {
      tp_this_thread.fork_deferrals = 1;
      tp_fork_allow ();
    }

  return depth;
}

void
tp_fork_resume_deferral (guint depth)
{
  if (depth > 0)
    {
      tp_fork_defer ();
      tp_this_thread.fork_deferrals = depth;
    }
}

static void
prepare (void)
{
  gint64 deadline = g_get_monotonic_time () + LONGEST_DEFERRAL;

  depth_before_fork = tp_fork_suspend_deferral ();
  atomic_fetch_add (&n_forking, 1);
  for (guint i = 0; i < G_N_ELEMENTS (deferring); i++)
    wait_for_zero (&deferring[i].n_threads, deadline);

  g_mutex_lock (&handlers_lock);
  for (TpForkHandlers *handlers = all_handlers; handlers != NULL; handlers = handlers->next)
    handlers->prepare ();
}

static void
in_parent (void)
{
  for (TpForkHandlers *handlers = all_handlers; handlers != NULL; handlers = handlers->next)
    handlers->in_parent ();
  g_mutex_unlock (&handlers_lock);

  atomic_fetch_sub (&n_forking, 1);
  tp_fork_resume_deferral (depth_before_fork);
}

static void
in_child (void)
{
  tp_fork_generation++;
  tp_main_thread_number = tp_get_thread_number ();
  atomic_store (&n_forking, 0);
  for (guint i = 0; i < G_N_ELEMENTS (deferring); i++)
    atomic_store (&deferring[i].n_threads, 0);

  for (TpForkHandlers *handlers = all_handlers; handlers != NULL; handlers = handlers->next)
    handlers->in_child ();
  g_mutex_unlock (&handlers_lock);

  tp_fork_resume_deferral (depth_before_fork);
}

/* Gives a value for tp_fork_happened_since(). */
guint
tp_fork_stamp (void)
{
  static gsize once;

  if (g_once_init_enter (&once))
    {
      pthread_atfork (prepare, in_parent, in_child);
      g_once_init_leave (&once, 1);
    }

  return tp_relaxed_load (&tp_fork_generation);
}

/* @handlers must be static. Adding them again does nothing. */
void
tp_fork_add_handlers (TpForkHandlers *handlers)
{
  if (!g_once_init_enter (&handlers->is_added))
    return;

  tp_fork_stamp ();
  g_mutex_lock (&handlers_lock);
  handlers->next = all_handlers;
  all_handlers = handlers;
  g_once_init_leave (&handlers->is_added, 1);
  g_mutex_unlock (&handlers_lock);
}

/* For state that only has to be reset in the child. Unlike tp_fork_add_handlers(), this may be
 * called under a lock that other handlers take. @once is a static variable that belongs to
 * @reset. */
void
tp_fork_watch (gsize *once, void (*reset) (void))
{
  if (g_once_init_enter (once))
    {
      pthread_atfork (NULL, NULL, reset);
      g_once_init_leave (once, 1);
    }
}
