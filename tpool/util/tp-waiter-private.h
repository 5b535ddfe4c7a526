/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* One sleep of one thread, which a watch, a cancellable or a deadline ends. */

#pragma once

#include <gio/gio.h>

#include "tpool/util/tp-spin-private.h"
#include "tpool/util/tp-watch-private.h"

typedef struct _TpWaiter TpWaiter;

TpWaiter *tp_waiter_new (void);
void tp_waiter_unref (TpWaiter *waiter);
TpWatch *tp_waiter_new_watch (TpWaiter *waiter, guint events);
gboolean tp_waiter_is_woken (gpointer waiter);
void tp_waiter_sleep (TpWaiter *waiter, gint64 deadline, GCancellable *cancellable);

gboolean tp_wait_spin (TpPredicate predicate, gpointer data);
gboolean tp_wait_may_go_on (gint64 deadline, GCancellable *cancellable, GError **error);

gulong tp_cancellable_listen (GCancellable *cancellable,
                              GFunc func,
                              gpointer data,
                              GDestroyNotify destroy);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpWaiter, tp_waiter_unref)
