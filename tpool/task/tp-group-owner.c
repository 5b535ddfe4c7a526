/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Closing a group when the object in TpTaskGroup:owner goes away.
 *
 * The owner keeps a list of its groups' states in its object data. A group does not take itself
 * off that list, since a group may be freed on any thread, and the owner may be a widget.
 * Instead, tp_group_set_owner() drops the outdated entries each time that the list has doubled. */

#include "tpool/task/tp-run-private.h"

#include "tpool/platform/tp-platform-private.h"

typedef struct
{
  GPtrArray *states;
  guint prune_at;
} Owned;

#define OWNED_KEY "tp-owned-groups"

static void
close_groups (GObject *owner)
{
  g_autofree Owned *owned = g_object_steal_data (owner, OWNED_KEY);

  if (owned == NULL)
    return;

  /* A binding's garbage collector may be disposing the owner, and cannot bear callbacks. So a
   * helper thread runs the user code that follows from the cancellations. */
  tp_callouts_postpone ();
  for (guint i = 0; i < owned->states->len; i++)
    {
      TpGroupState *state = owned->states->pdata[i];

      if (atomic_compare_exchange_strong (&state->owner, &(GObject *){ owner }, NULL))
        tp_group_cancel (state, TRUE);
    }
  tp_callouts_hand_over ();

  g_ptr_array_unref (owned->states);
}

static void
owner_disposed_cb (gpointer data, GObject *owner)
{
  close_groups (owner);
}

static void
toplevels_changed_cb (
    GListModel *toplevels, guint position, guint n_removed, guint n_added, GObject *window)
{
  for (guint i = 0; n_removed > 0 && i < g_list_model_get_n_items (toplevels); i++)
    {
      g_autoptr (GObject) toplevel = g_list_model_get_item (toplevels, i);

      if (toplevel == window)
        return;
    }

  if (n_removed > 0)
    close_groups (window);
}

/* gtk_window_destroy() of GTK 4 disposes nothing while a pending callback refers to the window. Its
 * only sure sign is that the window leaves GTK's list of toplevels. */
static void
watch_window (GObject *owner)
{
  GType window_type = g_type_from_name ("GtkWindow");
  GListModel *(*get_toplevels) (void);

  if (window_type == G_TYPE_INVALID || !G_TYPE_CHECK_INSTANCE_TYPE (owner, window_type))
    return;

  get_toplevels = (gpointer) tp_function_find_beside (
      G_CALLBACK (G_OBJECT_CLASS (g_type_class_peek (window_type))->finalize),
      "gtk_window_get_toplevels");
  if (get_toplevels != NULL)
    g_signal_connect_object (get_toplevels (), "items-changed", G_CALLBACK (toplevels_changed_cb),
                             owner, G_CONNECT_DEFAULT);
}

static Owned *
get_owned (GObject *owner)
{
  Owned *owned = g_object_get_data (owner, OWNED_KEY);
  GSignalQuery destroy;

  if (owned != NULL)
    return owned;

  owned = g_new0 (Owned, 1);
  owned->states = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_group_state_unref);
  g_object_set_data (owner, OWNED_KEY, owned);
  g_object_weak_ref (owner, owner_disposed_cb, NULL);

  g_signal_query (g_signal_lookup ("destroy", G_OBJECT_TYPE (owner)), &destroy);
  if (destroy.signal_id != 0 && destroy.return_type == G_TYPE_NONE)
    g_signal_connect (owner, "destroy", G_CALLBACK (close_groups), NULL);
  watch_window (owner);

  return owned;
}

/* Call it on the thread that uses @owner. @owner may be NULL. */
void
tp_group_set_owner (TpGroupState *state, GObject *owner)
{
  Owned *owned = owner != NULL ? get_owned (owner) : NULL;

  if (owned != NULL && owned->states->len >= owned->prune_at)
    {
      for (guint i = owned->states->len; i-- > 0;)
        if (atomic_load (&((TpGroupState *) owned->states->pdata[i])->owner) != owner)
          g_ptr_array_remove_index_fast (owned->states, i);
      owned->prune_at = 2 * owned->states->len + 1;
    }

  if (owned != NULL)
    g_ptr_array_add (owned->states, tp_group_state_ref (state));

  atomic_store (&state->owner, owner);
}
