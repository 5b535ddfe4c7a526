/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Call-outs: the calls to user code that follow from a change, such as a destroy notify.
 *
 * Usually tp_call_out() makes the call at once. But some code may not run user code: it holds a
 * lock, is half way through telling futures of one another, is inside a GCancellable's `cancelled`
 * emission, or is on the timer thread. It calls tp_callouts_postpone() first, and the call-outs are
 * collected until the matching tp_callouts_run() or tp_callouts_hand_over().
 */

#pragma once

#include <gio/gio.h>

void tp_call_out (GDestroyNotify func, gpointer data);

gboolean tp_callouts_are_postponed (void);
void tp_callouts_postpone (void);
void tp_callouts_run (void);
void tp_callouts_hand_over (void);

gulong tp_cancellable_listen (GCancellable *cancellable,
                              GDestroyNotify func,
                              gpointer data,
                              GDestroyNotify destroy);
