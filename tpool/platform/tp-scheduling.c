/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/platform/tp-platform-private.h"

#include "tpool/platform/tp-config.h"

#ifdef HAVE_LINUX_THREADS

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The C library has no header for ioprio_get() and ioprio_set(). */
#define IOPRIO_WHO_PROCESS 1

typedef struct
{
  int nice;
  int policy;
  struct sched_param param;
  long io_priority;
  cpu_set_t affinity;
} Settings;

/* What a thread would inherit from @thread. A setting that cannot be read is the same for all. */
static void
read_settings (pid_t thread, Settings *settings)
{
  *settings = (Settings){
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
have_same_policy (const Settings *a, const Settings *b)
{
  return a->policy == b->policy && a->param.sched_priority == b->param.sched_priority;
}

/* Compares the calling thread with the process. A niceness up to 0 is never called lower: a main
 * thread that was raised above the default cannot share that with threads that exist already. */
TpScheduling
tp_scheduling_compare (void)
{
  Settings process;
  Settings own;

  if (tp_thread_is_main ())
    return TP_SCHEDULING_SAME;

  read_settings (getpid (), &process);
  read_settings (gettid (), &own);

  if (own.nice > MAX (process.nice, 0) ||
      (own.policy == SCHED_IDLE && process.policy != SCHED_IDLE))
    return TP_SCHEDULING_LOWER;

  if (own.nice != process.nice || !have_same_policy (&own, &process) ||
      own.io_priority != process.io_priority || !CPU_EQUAL (&own.affinity, &process.affinity))
    return TP_SCHEDULING_DIFFERENT;

  return TP_SCHEDULING_SAME;
}

/* Gives the calling thread the process's scheduling, as far as the system allows. Only what differs
 * is set, since a sandbox may punish the attempt. */
void
tp_scheduling_reset (void)
{
  Settings process;
  Settings own;

  read_settings (getpid (), &process);
  read_settings (gettid (), &own);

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

#else

TpScheduling
tp_scheduling_compare (void)
{
  return TP_SCHEDULING_SAME;
}

void
tp_scheduling_reset (void)
{
}

void
tp_thread_set_nice (int nice)
{
}

#endif
