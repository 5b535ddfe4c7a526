/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The timers of one executor. They have a thread of their own while any is armed, so they need
 * neither a main loop nor a free worker. */

#pragma once

#include "tpool/executor/tp-executor-private.h"

typedef struct _TpTimers TpTimers;
typedef struct _TpTimer TpTimer;

typedef enum
{
  TP_TIMER_START,    /* queues a task, so these wait in order while the pool has no room */
  TP_TIMER_DEADLINE, /* ends a task */
  TP_N_TIMER_KINDS,
} TpTimerKind;

/* Called on the timer thread. A start timer that found no room arms itself again for the same time,
 * and returns FALSE. */
typedef gboolean (*TpTimerFunc) (TpTimer *timer);

/* It must be part of its future, of which it has a reference while it is armed or firing. */
struct _TpTimer
{
  TpFuture *future;

  /* Guarded by the timers' lock. */
  GSequenceIter *position;
  TpTimerFunc func;
  gint64 due;
  guint64 serial;
};

TpTimers *tp_timers_obtain (TpExecutor *executor);
void tp_timers_unref (TpTimers *timers);
gboolean tp_timers_arm (TpTimers *timers,
                        TpTimer *timer,
                        TpTimerKind kind,
                        gint64 due,
                        TpTimerFunc func,
                        GError **error);
void tp_timers_disarm (TpTimers *timers, TpTimer *timer);
