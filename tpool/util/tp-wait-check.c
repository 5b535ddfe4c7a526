/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/util/tp-wait-check-private.h"

#include "tpool/util/tp-clock-private.h"

#define INTERVAL (50 * G_TIME_SPAN_MILLISECOND)

typedef struct
{
  TpPredicate func;
  gpointer data;
  GDestroyNotify destroy;
  gint64 due;
} Check;

static _Thread_local Check current;

static Check
exchange (Check check)
{
  Check previous = current;

  current = check;

  return previous;
}

static void
replace (Check check)
{
  Check previous = exchange (check);

  if (previous.destroy != NULL)
    previous.destroy (previous.data);
}

void
tp_wait_check_set (TpPredicate func, gpointer data, GDestroyNotify destroy)
{
  replace ((Check){ func, data, destroy, tp_deadline_after (INTERVAL) });
}

gint64
tp_wait_check_limit_sleep (gint64 deadline)
{
  return current.func != NULL ? MIN (deadline, tp_deadline_after (INTERVAL)) : deadline;
}

/* Runs user code. A check that has failed stays due, so that the next wait asks it at once. */
gboolean
tp_wait_check_passes (void)
{
  gboolean passes;
  Check check;

  if (current.func == NULL || !tp_deadline_has_passed (current.due))
    return TRUE;

  /* The function may itself wait, under a check of its own. */
  check = exchange ((Check){ 0 });
  passes = check.func (check.data);
  if (passes)
    check.due = tp_deadline_after (INTERVAL);
  replace (check);

  return passes;
}
