/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The control word: the run state in the top 3 bits and the worker count in the low 29, so that one
 * load gives a consistent view of both.
 *
 *   from                to           when
 *   RUNNING             SHUTDOWN     shutdown(), or the executor is disposed
 *   RUNNING, SHUTDOWN   STOP         shutdown_now()
 *   SHUTDOWN, STOP      TIDYING      no workers remain and no task is unfinished
 *   TIDYING             TERMINATED   the tidy hook has returned
 *
 * The count is of the workers that may take tasks, those still starting included.
 *
 * It is written only under the work queue's lock, so that a decision to queue a task and a decision
 * to retire or shut down never overlap. Any thread may read it without the lock.
 */

#pragma once

#include <stdatomic.h>

#include "tpool/tp-enums.h"

#define TP_CTL_COUNT_BITS 29
#define TP_CTL_MAX_WORKERS ((1u << TP_CTL_COUNT_BITS) - 1)

typedef _Atomic (guint32) TpCtl;

/* Pairs with the stores below: a thread that sees a state also sees all that led to it. */
static inline guint32
tp_ctl_get (TpCtl *ctl)
{
  return atomic_load (ctl);
}

static inline TpRunState
tp_ctl_state (guint32 word)
{
  return (TpRunState) (word >> TP_CTL_COUNT_BITS);
}

static inline guint
tp_ctl_count (guint32 word)
{
  return word & TP_CTL_MAX_WORKERS;
}

static inline void
tp_ctl_add_worker (TpCtl *ctl)
{
  atomic_fetch_add (ctl, 1);
}

static inline void
tp_ctl_remove_worker (TpCtl *ctl)
{
  atomic_fetch_sub (ctl, 1);
}

/* Does nothing if the state is @state or a later one already. */
static inline void
tp_ctl_advance (TpCtl *ctl, TpRunState state)
{
  guint32 word = tp_ctl_get (ctl);

  if (tp_ctl_state (word) < state)
    atomic_store (ctl, (guint32) state << TP_CTL_COUNT_BITS | tp_ctl_count (word));
}

/* For the child of a fork(). */
static inline void
tp_ctl_forget_workers (TpCtl *ctl)
{
  atomic_fetch_and (ctl, ~TP_CTL_MAX_WORKERS);
}
