/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A limit on how many runs are ready or running at once. The others are held back in their pool's
 * queue, where they take room but no worker, and are promoted as seats come free. */

#pragma once

#include "tpool/executor/tp-pool-private.h"

typedef struct _TpLimiter TpLimiter;

/* It must be part of its future. */
typedef struct
{
  TpFuture *future;
  TpPriority priority;

  /* Guarded by the limiter's lock. */
  GList link;
  GQueue *list; /* the seated, some of the waiting, or NULL */
} TpSeat;

TpLimiter *tp_limiter_new (void);
TpLimiter *tp_limiter_ref (TpLimiter *limiter);
void tp_limiter_unref (TpLimiter *limiter);

guint tp_limiter_get_limit (TpLimiter *limiter);
gboolean tp_limiter_set_limit (TpLimiter *limiter, guint limit);

gboolean tp_limiter_try_sit (TpLimiter *limiter, TpSeat *seat);
void tp_limiter_wait (TpLimiter *limiter, TpSeat *seat);
void tp_limiter_leave (TpLimiter *limiter, TpSeat *seat);
gboolean tp_limiter_is_filled_by_caller (TpLimiter *limiter, TpSeat *seat, TpSearch *search);
