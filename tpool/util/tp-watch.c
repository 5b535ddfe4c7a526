/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/util/tp-watch-private.h"

#include "tpool/util/tp-util-private.h"

/* A watch may end a future, which fires its own watches, and so on down a chain of any length.
 * Past this depth the rest is left to the outermost call, so that the stack stays bounded. */
#define MAX_DEPTH 32

static _Thread_local guint depth;
static _Thread_local GSList *postponed;

void
tp_watch_list_add (GQueue *list, TpWatch *watch)
{
  watch->link = (GList){ .data = watch };
  if (watch->goes_first)
    g_queue_push_head_link (list, &watch->link);
  else
    g_queue_push_tail_link (list, &watch->link);
}

gboolean
tp_watch_list_remove (GQueue *list, TpWatch *watch)
{
  if (watch->link.data == NULL)
    return FALSE;

  g_queue_unlink (list, &watch->link);
  watch->link.data = NULL;

  return TRUE;
}

/* Takes out the watches for @events, to be given to tp_watch_fire_all() after unlocking. */
GList *
tp_watch_list_steal (GQueue *list, guint events)
{
  GQueue stolen = G_QUEUE_INIT;
  GList *next;

  for (GList *link = list->head; link != NULL; link = next)
    {
      TpWatch *watch = link->data;

      next = link->next;
      if (watch->events & events)
        {
          tp_watch_list_remove (list, watch);
          g_queue_push_tail_link (&stolen, link);
        }
    }

  return stolen.head;
}

static void
fire_each (GList *stolen)
{
  while (stolen != NULL)
    {
      TpWatch *watch = TP_CONTAINER_OF (stolen, TpWatch, link);

      stolen = stolen->next;
      watch->fire (watch);
    }
}

void
tp_watch_fire_all (GList *stolen)
{
  if (stolen == NULL)
    return;

  if (depth == MAX_DEPTH)
    {
      postponed = g_slist_prepend (postponed, stolen);
      return;
    }

  depth++;
  fire_each (stolen);
  while (depth == 1 && postponed != NULL)
    {
      stolen = postponed->data;
      postponed = g_slist_delete_link (postponed, postponed);
      fire_each (stolen);
    }
  depth--;
}
