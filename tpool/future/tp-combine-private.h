/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include "tpool/tp-future.h"

typedef enum
{
  TP_COMBINE_ALL,       /* the first failure, or else success */
  TP_COMBINE_ANY,       /* the first success, or else the last failure */
  TP_COMBINE_ALL_ENDED, /* success, once all have ended in whatever way */
} TpCombineMode;

TpFuture *tp_future_combine (TpCombineMode mode, TpFuture *const *futures, guint n_futures);
