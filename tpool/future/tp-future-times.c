/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* How long a run waited and ran, for those who ask and for Sysprof. */

#include "tpool/future/tp-future-private.h"

#include "tpool/platform/tp-trace-private.h"

/* For a future that is not shared yet. */
void
tp_future_record_times (TpFuture *future)
{
  TpTimes *times = g_new (TpTimes, 1);

  *times = (TpTimes){ g_get_monotonic_time (), 0, -1, -1 };
  tp_future_extend (future)->times = times;
}

void
tp_future_record_finish (TpFutureExtra *extra)
{
  TpTimes *times = extra->times;
  gint64 now;

  if (times == NULL || times->started_at == 0)
    return;

  now = g_get_monotonic_time ();
  tp_trace_mark (times->queued_at, times->started_at, "queued", extra->name);
  tp_trace_mark (times->started_at, now, "running", extra->name);

  times->queue_time = MAX (times->started_at - times->queued_at, 0);
  times->run_time = now - times->started_at;
  times->started_at = 0;
}

static TpTimes *
peek_times (TpFuture *future)
{
  TpFuture *runner = tp_future_get_runner (future);
  TpFutureExtra *extra = tp_future_peek_extra (runner);

  return extra != NULL && tp_future_has (runner, TP_FUTURE_FINISHED) ? extra->times : NULL;
}

/**
 * tp_future_get_queue_time:
 * @future: a future
 *
 * Gets how long the work waited to start, not counting a delay.
 *
 * Returns: the time in microseconds, or -1 unless the work has returned and
 *   [property@Executor:record-times] was set at its submission
 */
GTimeSpan
tp_future_get_queue_time (TpFuture *future)
{
  TpTimes *times;

  g_return_val_if_fail (future != NULL, -1);

  times = peek_times (future);

  return times != NULL ? times->queue_time : -1;
}

/**
 * tp_future_get_run_time:
 * @future: a future
 *
 * Gets how long the work ran.
 *
 * Returns: the time in microseconds, or -1 unless the work has returned and
 *   [property@Executor:record-times] was set at its submission
 */
GTimeSpan
tp_future_get_run_time (TpFuture *future)
{
  TpTimes *times;

  g_return_val_if_fail (future != NULL, -1);

  times = peek_times (future);

  return times != NULL ? times->run_time : -1;
}
