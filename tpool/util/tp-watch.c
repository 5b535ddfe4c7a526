/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Adding, removing and firing watches. */

#include "tpool/util/tp-wait-private.h"

/* A watch may end a future, which fires its own watches, and so on down a chain of any length. To
 * keep the stack shallow, only the outermost call on a thread fires; the others add to its
 * queue. */
static _Thread_local GQueue due;
static _Thread_local gboolean is_firing;

void
tp_watch_add (TpWatchList *list, TpWatch *watch, guint events, TpWatchFunc fire)
{
  g_mutex_lock (&list->lock);
  *watch = (TpWatch){ { .data = watch }, events, fire };
  g_queue_push_tail_link (&list->watches, &watch->link);
  atomic_fetch_or (&list->events, events);
  g_mutex_unlock (&list->lock);
}

/* Needs the lock. */
static void
make_due (TpWatchList *list, TpWatch *watch)
{
  g_queue_unlink (&list->watches, &watch->link);
  watch->link.data = NULL;
  g_queue_push_tail_link (&due, &watch->link);
}

static void
fire_due_watches (void)
{
  GList *link;

  if (is_firing || due.length == 0)
    return;

  /* User code comes last, so that it finds every consequence in place, and can wait for any. */
  tp_callouts_postpone ();
  is_firing = TRUE;
  while ((link = g_queue_pop_head_link (&due)) != NULL)
    {
      TpWatch *watch = TP_CONTAINER_OF (link, TpWatch, link);

      watch->fire (watch);
    }
  is_firing = FALSE;
  tp_callouts_run ();
}

/* Fires the watch, unless that has happened, or another thread is about to do it. */
void
tp_watch_remove (TpWatchList *list, TpWatch *watch)
{
  g_mutex_lock (&list->lock);
  if (watch->link.data != NULL)
    make_due (list, watch);
  g_mutex_unlock (&list->lock);

  fire_due_watches ();
}

/* Needs the list's lock. */
void
tp_watch_list_fire_and_unlock (TpWatchList *list, guint events)
{
  GList *next;

  for (GList *link = list->watches.head; link != NULL; link = next)
    {
      TpWatch *watch = link->data;

      next = link->next;
      if (watch->events & events)
        make_due (list, watch);
    }
  if (tp_relaxed_load (&list->events) & events)
    atomic_fetch_and (&list->events, ~events);
  g_mutex_unlock (&list->lock);

  fire_due_watches ();
}
