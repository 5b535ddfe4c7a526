/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Waiting for other threads: spinning, watches, call-outs and the one wait loop. */

#pragma once

#include <gio/gio.h>

#include "tpool/util/tp-util-private.h"

/* Spinning on a condition briefly before sleeping, for as long as that has been paying off. */

/* One for each thread and purpose. All zeroes is a valid start. */
typedef struct
{
  guint penalty; /* grows with each spin that finds nothing */
  guint skip;    /* how many more chances to pass up */
} TpSpinner;

typedef gboolean (*TpPredicate) (gpointer data);

gboolean tp_spinner_is_willing (TpSpinner *spinner);
gboolean tp_spinner_spin (TpSpinner *spinner, TpPredicate predicate, gpointer data);

static inline void
tp_spin_relax (guint rounds)
{
  for (guint i = 0; i < rounds; i++)
    tp_cpu_relax ();
}

/* Call-outs: the calls to user code that follow from a change, such as a destroy notify.
 *
 * Usually tp_call_out() makes the call at once. But some code may not run user code: it holds a
 * lock, is half way through telling futures of one another, is inside a GCancellable's `cancelled`
 * emission, or is on the timer thread. It calls tp_callouts_postpone() first, and the call-outs are
 * collected until the matching tp_callouts_run() or tp_callouts_hand_over().
 */

void tp_call_out (GDestroyNotify func, gpointer data);

void tp_callouts_postpone (void);
void tp_callouts_run (void);
void tp_callouts_hand_over (void);

gulong tp_cancellable_listen (GCancellable *cancellable,
                              GDestroyNotify func,
                              gpointer data,
                              GDestroyNotify destroy);

static inline gboolean
tp_callouts_are_postponed (void)
{
  return tp_this_thread.postponements > 0;
}

/* Watches: one-shot callbacks for the events of a future, a pool, a group or a channel.
 *
 * A watch that was added fires exactly once: when one of its events happens, or when it is removed.
 * So it can own a reference, and drop that when it fires. Firing is only a hint. Add the watch
 * first and look at the state afterwards, and look again when it fires.
 *
 * A watch's function is the library's own code. It runs with call-outs postponed, and must not
 * wait.
 */

typedef struct _TpWatch TpWatch;
typedef void (*TpWatchFunc) (TpWatch *watch);

struct _TpWatch
{
  GList link; /* link.data is set while the watch is in a list */
  guint events;
  TpWatchFunc fire;
};

/* All zeroes is an empty list. No other lock is ever taken by the functions below. */
typedef struct
{
  GMutex lock;
  GQueue watches;
  /* At least the events that are watched. Sequentially consistent: either the thread that fires
   * sees the watch, or the watcher sees the change. */
  atomic_uint events;
} TpWatchList;

void tp_watch_add (TpWatchList *list, TpWatch *watch, guint events, TpWatchFunc fire);
void tp_watch_remove (TpWatchList *list, TpWatch *watch);
void tp_watch_list_fire_and_unlock (TpWatchList *list, guint events);

/* Call it after the change, with no lock held. */
static inline void
tp_watch_list_fire (TpWatchList *list, guint events)
{
  if (G_LIKELY (!(atomic_load (&list->events) & events)))
    return;

  g_mutex_lock (&list->lock);
  tp_watch_list_fire_and_unlock (list, events);
}

/* The one loop in which threads block: test a condition, sleep until a watch fires, and test
 * again. */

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
