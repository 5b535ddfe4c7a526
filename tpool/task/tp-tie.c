/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/task/tp-tie-private.h"

struct _TpTie
{
  atomic_int ref_count;
  _Atomic (GObject *) owner; /* NULL once it is disposed */

  GMutex lock;
  GHashTable *dependants; /* from TpWeak to the function to call; NULL once the owner is disposed */
};

#define TIE_KEY "tp-tie"

static void
tie_unref (TpTie *tie)
{
  if (!tp_unref (&tie->ref_count))
    return;

  g_mutex_clear (&tie->lock);
  g_free (tie);
}

static void
tell_dependant (gpointer weak, gpointer owner_disposed, gpointer user_data)
{
  g_autoptr (GObject) dependant = tp_weak_get (weak);

  if (dependant != NULL)
    ((GDestroyNotify) owner_disposed) (dependant);
}

static void
owner_disposed_cb (gpointer data, GObject *owner)
{
  TpTie *tie = data;
  g_autoptr (GHashTable) dependants = NULL;

  g_object_set_data (owner, TIE_KEY, NULL);
  atomic_store (&tie->owner, NULL);

  g_mutex_lock (&tie->lock);
  dependants = g_steal_pointer (&tie->dependants);
  g_mutex_unlock (&tie->lock);

  g_hash_table_foreach (dependants, tell_dependant, NULL);
  tie_unref (tie);
}

/* For the owner's thread. @owner_disposed gets the dependant. */
TpTie *
tp_tie_join (GObject *owner, TpWeak *dependant, GDestroyNotify owner_disposed)
{
  TpTie *tie = g_object_get_data (owner, TIE_KEY);

  if (tie == NULL)
    {
      tie = g_new0 (TpTie, 1);
      atomic_init (&tie->ref_count, 1);
      atomic_init (&tie->owner, owner);
      g_mutex_init (&tie->lock);
      tie->dependants = g_hash_table_new_full (NULL, NULL, (GDestroyNotify) tp_weak_unref, NULL);

      g_object_set_data (owner, TIE_KEY, tie);
      g_object_weak_ref (owner, owner_disposed_cb, tie);
    }

  g_mutex_lock (&tie->lock);
  g_hash_table_insert (tie->dependants, tp_weak_ref (dependant), (gpointer) owner_disposed);
  g_mutex_unlock (&tie->lock);

  tp_ref (&tie->ref_count);

  return tie;
}

void
tp_tie_leave (TpTie *tie, TpWeak *dependant)
{
  g_mutex_lock (&tie->lock);
  if (tie->dependants != NULL)
    g_hash_table_remove (tie->dependants, dependant);
  g_mutex_unlock (&tie->lock);

  tie_unref (tie);
}

GObject *
tp_tie_get_owner (TpTie *tie)
{
  return atomic_load (&tie->owner);
}
