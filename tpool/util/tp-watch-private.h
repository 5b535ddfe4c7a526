/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* One-shot callbacks, for events of a future or a pool.
 *
 * A watch that was added fires exactly once, outside every lock: when one of its events happens, or
 * when it is taken off. So it can own a reference and drop it when it fires. Firing is a hint, and
 * the function looks for itself at what has happened.
 *
 * The list is a GQueue, guarded by the lock of its owner.
 */

#pragma once

#include <glib.h>

typedef struct _TpWatch TpWatch;
typedef void (*TpWatchFunc) (TpWatch *watch);

struct _TpWatch
{
  GList link; /* link.data is set while the watch is in a list */
  guint events;
  gboolean goes_first; /* ahead of those that may run user code, which could block */
  TpWatchFunc fire;
};

static inline TpWatch *
tp_watch_init (TpWatch *watch, guint events, TpWatchFunc fire)
{
  watch->events = events;
  watch->goes_first = FALSE;
  watch->fire = fire;

  return watch;
}

void tp_watch_list_add (GQueue *list, TpWatch *watch);
gboolean tp_watch_list_remove (GQueue *list, TpWatch *watch);
GList *tp_watch_list_steal (GQueue *list, guint events);
void tp_watch_fire_all (GList *stolen);
