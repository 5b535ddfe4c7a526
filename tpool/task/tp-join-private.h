/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* One run that several submissions with the same key share.
 *
 * The shared run has a future that users never see. Each submission, the first included, has its
 * own, which follows it; so any of them can be cancelled alone. The first one lends its task, and
 * therefore stays live to the end of the run even if it is cancelled.
 */

#pragma once

#include "tpool/task/tp-launch-private.h"

typedef struct _TpJoin TpJoin;
typedef struct _TpFollower TpFollower;

/* It must be part of its future. */
struct _TpFollower
{
  TpFuture *future;
  void (*started) (TpFollower *follower);

  TpJoin *join; /* the future's delegate keeps it alive */
  gboolean is_first;
  TpWatch ended;
  GList link; /* guarded by the join's lock; its data is set while the join holds the run */
};

TpJoin *
tp_join_new (TpExecutor *executor, TpTask *task, const TpSchedule *schedule, TpLimiter *limiter);
void tp_join_discard (TpJoin *join);
gboolean tp_join_add (TpJoin *join, TpFollower *follower);
gboolean tp_follower_start (TpFollower *follower, TpExecutor *executor, GError **error);
