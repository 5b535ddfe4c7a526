/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A pool, the threads that use it, and what must hold once none of them can move.
 *
 * meson.build gives the configuration, and turns on the threads that it wants.
 */

#ifndef BATCH_SIZE
#define BATCH_SIZE 4
#endif
#ifndef CORE_TIMEOUT
#define CORE_TIMEOUT false
#endif

/* One that has retired may still be there. */
#define N_THREADS (MAX_SIZE + 1)

/* Sets of tasks, threads, slots and batches are bit masks. */
#define BIT(n) (1 << (n))
#define N_BITS(set) \
  (((set) & 1) + ((set) >> 1 & 1) + ((set) >> 2 & 1) + ((set) >> 3 & 1) + ((set) >> 4 & 1) + \
   ((set) >> 5 & 1) + ((set) >> 6 & 1))
#define LOWEST_BIT(set) N_BITS (~(set) & ((set) - 1))

#include "threads.pml"
#include "queue.pml"
#include "executor.pml"
#include "worker.pml"

byte n_submitted;
byte n_users; /* that have calls left to make, or are inside one */

#define USER(calls) atomic { resume_when (true); calls; n_users--; await (false) }

proctype producer ()
{
  QUEUE_LOCALS;
  byte task, placement, early_state, early_count;

  atomic {
    resume_when (true);
    do
    :: n_submitted < N_TASKS -> task = n_submitted; n_submitted++; admit (task); task = 0
    :: break /* at any point, or a later task could rescue an earlier one */
    od;
    n_users--;
    await (false)
  }
}

#ifdef CANCEL
proctype canceller ()
{
  QUEUE_LOCALS;
  byte task;

  USER (select (task : 1 .. N_TASKS - 1); cancel (task); task = 0)
}
#endif

#ifdef RESIZE
proctype resizer ()
{
  QUEUE_LOCALS;

  USER (lower_maximum ())
}
#endif

#ifdef PAUSE
proctype pauser ()
{
  QUEUE_LOCALS;

  USER (pause (true); pause (false))
}
#endif

#ifdef SHUT_DOWN
proctype closer ()
{
  QUEUE_LOCALS;

  USER (shutdown ())
}
#endif

#ifdef SHUT_DOWN_NOW
proctype stopper ()
{
  QUEUE_LOCALS;
  byte n_handed_off, handed_off, drained;

  USER (stop ())
}
#endif

#define start(user) n_users++; run user ()
#define WAITING (accepted & ~(ended | blocked))
#define N_IN_QUEUE (n_published - N_BITS (taken) - N_BITS (taken >> 7))

init
{
  atomic {
    run worker (0);
    run worker (1);
    run worker (2);
#if N_THREADS > 3
    run worker (3);
#endif
    start (producer);
#ifdef TWO_PRODUCERS
    start (producer);
#endif
#ifdef CANCEL
    start (canceller);
#endif
#ifdef RESIZE
    start (resizer);
#endif
#ifdef PAUSE
    start (pauser);
#endif
#ifdef SHUT_DOWN
    start (closer);
#endif
#ifdef SHUT_DOWN_NOW
    start (stopper);
#endif
  }

  atomic {
    timeout;
    check (deadlock, n_users == 0 && !is_locked);

    /* A task that has not started is in the queue, and has a worker to wait for. */
    check (lost_task, N_BITS (WAITING) == N_IN_QUEUE && (WAITING == 0 || n_workers > 0));
    check (lost_wake_up, WAITING == 0 || n_workers == N_BITS (blocked));

    /* Without a queue no task waits, unless its worker was taken away by a lower maximum. */
    check (stranded_hand_off, CAPACITY != 0 || WAITING == 0 || max_size < MAX_SIZE);

    check (missed_termination, state == RUNNING || state == TIDYING || blocked != 0);
    check (lost_wake_up, n_unwoken == 0);
    check (wrong_count, n_workers == N_BITS (threads) && n_workers == n_sleeping + N_BITS (blocked)
                        && n_workers <= MAX_SIZE && n_idle == n_sleeping && n_guards == 0)
  }
}
