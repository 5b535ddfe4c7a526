/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Watches: one-shot callbacks for the events of a future, a pool, a group or a channel.
 *
 * A watch that was added fires exactly once: when one of its events happens, or when it is removed.
 * So it can own a reference, and drop that when it fires. Firing is only a hint. Add the watch
 * first and look at the state afterwards, and look again when it fires.
 *
 * A watch's function is the library's own code. It runs with call-outs postponed, and must not
 * wait.
 */

#pragma once

#include "tpool/util/tp-util-private.h"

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
