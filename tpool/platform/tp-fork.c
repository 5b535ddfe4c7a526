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

/* A thread sets its flag and then reads `n_forking`, and a fork() does the reverse. One of the two
 * has to see the other. A fence for that would add a fifth to each submission, so the fork pays
 * instead: it lets this many microseconds pass, far more than a processor keeps a store to
 * itself. */
#define SETTLING_TIME 50

/* One thread's flag. They are reused, and never freed, so the list needs no lock. */
typedef struct _Flag Flag;
struct _Flag
{
  atomic_bool is_set;
  atomic_bool is_taken;
  Flag *next;
  TP_CACHE_GAP;
};

static _Atomic (Flag *) all_flags;
static atomic_uint n_forking;
static _Thread_local guint depth_before_fork;

static TpForkHandlers *all_handlers;
static GMutex handlers_lock;

static void
give_flag_back (gpointer data)
{
  Flag *flag = data;

  tp_this_thread.defers_fork = NULL;
  tp_this_thread.fork_deferrals = 0; /* in case a finalizer has called g_thread_exit() */
  atomic_store (&flag->is_set, FALSE);
  atomic_store (&flag->is_taken, FALSE);
}

G_GNUC_NO_INLINE static atomic_bool *
take_flag (void)
{
  static GPrivate at_exit = G_PRIVATE_INIT (give_flag_back);
  Flag *flag = atomic_load (&all_flags);

  while (flag != NULL && (atomic_load (&flag->is_taken) || atomic_exchange (&flag->is_taken, TRUE)))
    flag = flag->next;

  if (flag == NULL)
    {
      flag = g_new0 (Flag, 1);
      atomic_init (&flag->is_taken, TRUE);
      while (!atomic_compare_exchange_weak (&all_flags, &flag->next, flag))
        continue;
    }

  g_private_set (&at_exit, flag);

  return &flag->is_set;
}

G_GNUC_NO_INLINE static void
let_fork_go_first (atomic_bool *flag)
{
  gint64 deadline = tp_deadline_after (LONGEST_FORK);

  while (atomic_load (&n_forking) > 0 && !tp_deadline_has_passed (deadline))
    {
      atomic_store (flag, FALSE);
      while (atomic_load (&n_forking) > 0 && !tp_deadline_has_passed (deadline))
        g_usleep (POLL_INTERVAL);
      atomic_store (flag, TRUE);
    }
}

void
tp_fork_begin_deferral (atomic_bool **flag)
{
  if (G_UNLIKELY (*flag == NULL))
    *flag = take_flag ();

  tp_relaxed_store (*flag, TRUE);
  atomic_signal_fence (memory_order_seq_cst);

  if (G_UNLIKELY (atomic_load (&n_forking) > 0))
    let_fork_go_first (*flag);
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
  gint64 deadline = tp_deadline_after (LONGEST_DEFERRAL);

  depth_before_fork = tp_fork_suspend_deferral ();
  atomic_fetch_add (&n_forking, 1);
  g_usleep (SETTLING_TIME);

  for (Flag *flag = atomic_load (&all_flags); flag != NULL; flag = flag->next)
    while (atomic_load (&flag->is_set) && !tp_deadline_has_passed (deadline))
      g_usleep (POLL_INTERVAL);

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
  for (Flag *flag = atomic_load (&all_flags); flag != NULL; flag = flag->next)
    {
      atomic_store (&flag->is_set, FALSE);
      atomic_store (&flag->is_taken, &flag->is_set == tp_this_thread.defers_fork);
    }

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
