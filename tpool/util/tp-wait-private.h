/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The one loop in which threads block: test a condition, sleep until a watch fires, and test
 * again. */

#pragma once

#include <gio/gio.h>

#include "tpool/util/tp-clock-private.h"
#include "tpool/util/tp-spin-private.h"
#include "tpool/util/tp-watch-private.h"

/* One sleep of one thread. Any of its watches ends it, as do the cancellable and the deadline. */
typedef struct _TpWaiter TpWaiter;

/* Watches what could end the wait, with tp_waiter_watch(), and then tells whether it is over. */
typedef gboolean (*TpWaitStep) (TpWaiter *waiter, gpointer data);

TpWaiter *tp_waiter_ref (TpWaiter *waiter);
void tp_waiter_unref (TpWaiter *waiter);
void tp_waiter_watch (TpWaiter *waiter, TpWatchList *list, guint events);
void tp_waiter_wake (gpointer data);
gboolean tp_waiter_is_woken (gpointer waiter);

gboolean tp_wait_loop (
    TpWaitStep step, gpointer data, gint64 deadline, GCancellable *cancellable, GError **error);
gboolean tp_wait_until (TpWatchList *list,
                        guint events,
                        TpPredicate predicate,
                        gpointer data,
                        gint64 deadline,
                        GCancellable *cancellable,
                        GError **error);
gboolean tp_wait_spin (TpPredicate predicate, gpointer data);
gboolean tp_wait_may_go_on (gint64 deadline, GCancellable *cancellable, GError **error);
void tp_wait_set_check (TpPredicate func, gpointer data, GDestroyNotify destroy);
