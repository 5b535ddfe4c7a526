/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A function that a thread's waits ask, from time to time, whether to go on. An interpreter runs its
 * signal handlers there. */

#pragma once

#include "tpool/util/tp-spin-private.h"

void tp_wait_check_set (TpPredicate func, gpointer data, GDestroyNotify destroy);
gint64 tp_wait_check_limit_sleep (gint64 deadline);
gboolean tp_wait_check_passes (void);
