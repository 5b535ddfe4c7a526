/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Threads: what the system knows of them, and starting them with the process's scheduling.
 *
 * A thread's *scheduling* is its niceness, policy, affinity and I/O priority. That of the *process*
 * is its main thread's, which is what nice, chrt, taskset and ionice set. On Linux a new thread
 * inherits its creator's, and needs a privilege to raise its niceness or policy again. So a thread
 * that has been lowered does not create threads itself. It asks the *spawner*: one thread with the
 * process's scheduling, which sleeps for as long as any pool has not terminated.
 */

#include "tpool/platform/tp-platform-private.h"

#include "tpool/platform/tp-config.h"

#if defined(HAVE_PTHREAD_CLEANUP) || defined(HAVE_LINUX_THREADS)
#include <pthread.h>
#endif

#ifdef HAVE_PTHREAD_CLEANUP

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

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The C library has no header for ioprio_get() and ioprio_set(). */
#define IOPRIO_WHO_PROCESS 1

/* How long the spawner outlives the last pool, so that a series of short-lived pools shares it. */
#define LINGER_TIME (10 * G_TIME_SPAN_MILLISECOND)

typedef struct
{
  int nice;
  int policy;
  struct sched_param param;
  long io_priority;
  cpu_set_t affinity;
} Scheduling;

typedef enum
{
  SAME,      /* as the process's scheduling */
  DIFFERENT, /* but a thread can go from it to the process's */
  LOWER,     /* going from it to the process's takes a privilege */
} Comparison;

/* For a thread that has to correct what it inherits before it calls `func`. */
typedef struct
{
  const char *name;
  GThreadFunc func;
  gpointer data;
  GError **error;
  sigset_t signal_mask; /* of the thread that asks for it */

  /* The spawner's answer, guarded by its lock. */
  GThread *thread;
  gboolean is_answered;
} Request;

static struct
{
  GMutex lock;
  GCond wake;
  GCond answered;
  GQueue requests;
  guint n_holds;
  gboolean is_running;
  gboolean is_lingering; /* it will wake by itself */
} spawner;

static _Thread_local gboolean is_demoted;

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

/* Scheduling */

/* What a thread would inherit from @thread. A setting that cannot be read is the same for all. */
static void
read_scheduling (pid_t thread, Scheduling *settings)
{
  *settings = (Scheduling){
    .nice = getpriority (PRIO_PROCESS, (id_t) thread),
    .policy = (int) syscall (SYS_sched_getscheduler, thread),
    .io_priority = syscall (SYS_ioprio_get, IOPRIO_WHO_PROCESS, thread),
  };
  syscall (SYS_sched_getparam, thread, &settings->param);
  sched_getaffinity (thread, sizeof settings->affinity, &settings->affinity);

  /* RealtimeKit sets this flag, so that the priority that it grants is not passed on. */
  if (settings->policy > 0 && (settings->policy & SCHED_RESET_ON_FORK))
    {
      settings->policy &= ~SCHED_RESET_ON_FORK;
      settings->nice = MAX (settings->nice, 0);
      if (settings->policy != SCHED_BATCH && settings->policy != SCHED_IDLE)
        {
          settings->policy = SCHED_OTHER;
          settings->param.sched_priority = 0;
        }
    }
}

static gboolean
have_same_policy (const Scheduling *a, const Scheduling *b)
{
  return a->policy == b->policy && a->param.sched_priority == b->param.sched_priority;
}

/* Compares the calling thread with the process. A niceness up to 0 is never called lower: a main
 * thread that was raised above the default cannot share that with threads that exist already. */
static Comparison
compare_scheduling (void)
{
  Scheduling process, own;

  if (tp_thread_is_main ())
    return SAME;

  read_scheduling (getpid (), &process);
  read_scheduling (gettid (), &own);

  if (own.nice > MAX (process.nice, 0) ||
      (own.policy == SCHED_IDLE && process.policy != SCHED_IDLE))
    return LOWER;

  if (own.nice != process.nice || !have_same_policy (&own, &process) ||
      own.io_priority != process.io_priority || !CPU_EQUAL (&own.affinity, &process.affinity))
    return DIFFERENT;

  return SAME;
}

/* Gives the calling thread the process's scheduling, as far as the system allows. Only what differs
 * is set, since a sandbox may punish the attempt. */
static void
reset_scheduling (void)
{
  Scheduling process, own;

  read_scheduling (getpid (), &process);
  read_scheduling (gettid (), &own);

  if (own.nice != process.nice)
    setpriority (PRIO_PROCESS, (id_t) gettid (), process.nice);
  if (!have_same_policy (&own, &process))
    syscall (SYS_sched_setscheduler, 0, process.policy, &process.param);
  if (own.io_priority != process.io_priority)
    syscall (SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, process.io_priority);
  if (!CPU_EQUAL (&own.affinity, &process.affinity))
    sched_setaffinity (0, sizeof process.affinity, &process.affinity);
}

/* For the calling thread. 0 leaves it as it is. */
void
tp_thread_set_nice (int nice)
{
  /* Going below the niceness of the process takes a privilege. The work runs without it too. */
  if (nice != 0 && setpriority (PRIO_PROCESS, (id_t) gettid (), nice) != 0)
    g_debug ("Cannot set the niceness of a worker to %d: %s", nice, g_strerror (errno));
}

/* The spawner */

static gpointer
corrected_main (gpointer data)
{
  Request request = *(Request *) data;

  g_free (data);
  reset_scheduling ();
  is_demoted = compare_scheduling () == LOWER;
  pthread_sigmask (SIG_SETMASK, &request.signal_mask, NULL);

  return request.func (request.data);
}

static GThread *
new_corrected_thread (const Request *request)
{
  Request *copy = g_memdup2 (request, sizeof *request);
  GThread *thread = g_thread_try_new (request->name, corrected_main, copy, request->error);

  if (thread == NULL)
    g_free (copy);

  return thread;
}

static gpointer
spawner_main (gpointer data)
{
  g_mutex_lock (&spawner.lock);

  while (spawner.is_running)
    {
      Request *request = g_queue_pop_head (&spawner.requests);

      if (request != NULL)
        {
          request->thread = new_corrected_thread (request);
          request->is_answered = TRUE;
          g_cond_broadcast (&spawner.answered);
        }
      else if (spawner.n_holds > 0)
        g_cond_wait (&spawner.wake, &spawner.lock);
      else
        {
          spawner.is_lingering = TRUE;
          g_cond_wait_until (&spawner.wake, &spawner.lock, g_get_monotonic_time () + LINGER_TIME);
          spawner.is_lingering = FALSE;
          spawner.is_running = spawner.n_holds > 0 || spawner.requests.length > 0;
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
  g_autoptr (GThread) thread = NULL;
  sigset_t all, own;

  if (spawner.is_running || spawner.n_holds == 0 || compare_scheduling () == LOWER)
    return;

  /* The spawner must not take a signal that the program blocks later, for signalfd() or
   * sigwait(). */
  sigfillset (&all);
  pthread_sigmask (SIG_SETMASK, &all, &own);
  thread = g_thread_try_new ("tp-spawner", spawner_main, NULL, NULL);
  spawner.is_running = thread != NULL;
  pthread_sigmask (SIG_SETMASK, &own, NULL);
}

void
tp_spawner_ref (void)
{
  lock_spawner ();
  spawner.n_holds++;
  ensure_spawner ();
  g_mutex_unlock (&spawner.lock);
}

void
tp_spawner_unref (void)
{
  lock_spawner ();
  if (--spawner.n_holds == 0 && !spawner.is_lingering)
    g_cond_signal (&spawner.wake);
  g_mutex_unlock (&spawner.lock);
}

/* Starting threads */

static GThread *
new_thread (const char *name, GThreadFunc func, gpointer data, GError **error)
{
  Comparison scheduling = compare_scheduling ();
  Request request = { name, func, data, error };

  if (scheduling != SAME)
    pthread_sigmask (SIG_SETMASK, NULL, &request.signal_mask);

  lock_spawner ();
  ensure_spawner ();
  if (scheduling == LOWER && spawner.is_running)
    {
      g_queue_push_tail (&spawner.requests, &request);
      g_cond_signal (&spawner.wake);
      while (!request.is_answered)
        g_cond_wait (&spawner.answered, &spawner.lock);
    }
  g_mutex_unlock (&spawner.lock);

  if (request.is_answered)
    return request.thread;

  return scheduling == SAME ? g_thread_try_new (name, func, data, error)
                            : new_corrected_thread (&request);
}

typedef struct
{
  TpSpawnFunc func;
  gpointer data;
  GError **error;
} Call;

static gpointer
call_main (gpointer data)
{
  Call *call = data;

  return GINT_TO_POINTER (call->func (call->data, call->error));
}

/* @func may be the user's, and may block. So it gets a thread of its own, not the spawner's. */
gboolean
tp_spawn_with (TpSpawnFunc func, gpointer data, GError **error)
{
  Call call = { func, data, error };
  GThread *thread;

  if (compare_scheduling () == SAME)
    return func (data, error);

  thread = new_thread ("tp-factory", call_main, &call, error);

  return thread != NULL && g_thread_join (thread) != NULL;
}

/* Whether the calling thread came from tp_spawn(), and yet is lower than the process. That happens
 * without the privilege, when only lowered threads have used tpool so far, so there is no
 * spawner. */
gboolean
tp_thread_is_demoted (void)
{
  return is_demoted;
}

#else

/* The first thread to ask counts as the main one. Making an executor asks. */
gboolean
tp_thread_is_main (void)
{
  static atomic_bool is_known;
  static _Thread_local gboolean is_main;

  if (!is_known && !atomic_exchange (&is_known, TRUE))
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

void
tp_thread_set_nice (int nice)
{
}

static GThread *
new_thread (const char *name, GThreadFunc func, gpointer data, GError **error)
{
  return g_thread_try_new (name, func, data, error);
}

gboolean
tp_spawn_with (TpSpawnFunc func, gpointer data, GError **error)
{
  return func (data, error);
}

/* Lets tp_thread_is_main() meet the thread that makes the first pool before any worker. */
void
tp_spawner_ref (void)
{
  tp_thread_is_main ();
}

void
tp_spawner_unref (void)
{
}

gboolean
tp_thread_is_demoted (void)
{
  return FALSE;
}

#endif

/* Starts a detached thread. */
gboolean
tp_spawn (const char *name, GThreadFunc func, gpointer data, GError **error)
{
  g_autoptr (GThread) thread = new_thread (name, func, data, error);

  return thread != NULL;
}
