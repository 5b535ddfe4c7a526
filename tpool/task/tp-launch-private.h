/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Getting a task to a worker under its options: the delay, the group's limit, the timeout and the
 * period. How its outcome gets back to the user is in tp-submission.c. */

#pragma once

#include "tpool/executor/tp-timers-private.h"
#include "tpool/task/tp-limiter-private.h"
#include "tpool/task/tp-task-private.h"

typedef struct
{
  GTimeSpan delay;
  GTimeSpan period; /* or 0, to run once */
  gboolean is_fixed_rate;
  gboolean is_patient; /* without room it waits as a timer that is due does, and meets no policy */
  gint64 admit_by;     /* when to give up on getting it admitted, or 0 */
} TpSchedule;

typedef struct _TpLaunch TpLaunch;

/* What most tasks do without. Those all share one of these, which is never written. */
typedef struct
{
  TpLaunch *launch;
  TpSchedule schedule;
  GTimeSpan timeout;
  TpHome needed_home; /* if the task cannot end while that thread is blocked */

  TpLimiter *limiter; /* or NULL */
  TpSeat seat;

  TpTimers *timers; /* or NULL */
  TpTimer timer;    /* for the delay while pending, and for the timeout while running */
  gint64 due;       /* belongs to the holder of the run */
} TpLaunchRules;

/* It must be part of its future's extra, whose class passes its calls on to it. */
struct _TpLaunch
{
  TpFuture *future;
  TpPool *pool;
  TpLaunchRules *rules;
  TpPriority priority;
};

void tp_launch_init (TpLaunch *launch,
                     TpFuture *future,
                     TpExecutor *executor,
                     TpTask *task,
                     const TpSchedule *schedule,
                     TpLimiter *limiter);
void tp_launch_clear (TpLaunch *launch);

gboolean tp_launch_start (TpLaunch *launch, TpExecutor *executor, GError **error);
void tp_launch_run (TpLaunch *launch);
void tp_launch_repeat (TpLaunch *launch);
void tp_launch_stop (TpLaunch *launch);
gboolean tp_launch_needs_caller (TpLaunch *launch, TpSearch *search);
