/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/context/tp-owner-private.h"

/* It holds its object weakly, so that a context that is never iterated keeps nothing running. */
typedef struct
{
  TpMessage message;
  TpWeak *object;
  TpOwner *owner;
} NotifyMessage;

void
tp_owner_init (TpOwner *owner, gpointer object)
{
  tp_home_init (&owner->home);
  owner->object = object;
  g_mutex_init (&owner->lock);
}

TpWeak *
tp_owner_get_weak (TpOwner *owner)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&owner->lock);

  if (owner->weak == NULL)
    owner->weak = tp_weak_new (owner->object);

  return owner->weak;
}

/* For dispose, and again for the start of finalize: the object may have been used in between. */
void
tp_owner_dispose (TpOwner *owner)
{
  TpWeak *weak;

  g_mutex_lock (&owner->lock);
  weak = owner->weak;
  g_mutex_unlock (&owner->lock);

  if (weak != NULL)
    tp_weak_clear (weak);
}

void
tp_owner_clear (TpOwner *owner)
{
  g_clear_pointer (&owner->weak, tp_weak_unref);

  tp_home_clear (&owner->home);
  g_slist_free (owner->pending);
  g_mutex_clear (&owner->lock);
}

static guint
get_notify_signal (void)
{
  static atomic_uint id;

  if (G_UNLIKELY (tp_relaxed_load (&id) == 0))
    tp_relaxed_store (&id, g_signal_lookup ("notify", G_TYPE_OBJECT));

  return tp_relaxed_load (&id);
}

gboolean
tp_owner_has_listener (TpOwner *owner, GParamSpec **pspecs, guint n_pspecs)
{
  guint notify = get_notify_signal ();

  if (G_OBJECT_GET_CLASS (owner->object)->notify != NULL)
    return TRUE;

  /* Each question takes a process-wide lock, and the usual answer to all of them is no. */
  if (g_signal_handler_find (owner->object, G_SIGNAL_MATCH_ID, notify, 0, NULL, NULL, NULL) == 0)
    return FALSE;

  /* Details are matched exactly, so handlers without one need a question of their own. */
  if (g_signal_has_handler_pending (owner->object, notify, 0, TRUE))
    return TRUE;

  for (guint i = 0; i < n_pspecs; i++)
    if (g_signal_has_handler_pending (owner->object, notify,
                                      g_param_spec_get_name_quark (pspecs[i]), TRUE))
      return TRUE;

  return FALSE;
}

static void
deliver_notifications (TpMessage *message, gboolean orphaned)
{
  g_autofree NotifyMessage *self = (NotifyMessage *) message;
  g_autoptr (GObject) object = tp_weak_get (self->object);

  tp_weak_unref (self->object);
  if (object == NULL || orphaned)
    return;

  g_mutex_lock (&self->owner->lock);
  tp_relaxed_store (&self->owner->is_posted, FALSE);
  g_mutex_unlock (&self->owner->lock);

  tp_owner_flush (self->owner, NULL);
}

/* Needs the lock. */
static void
add_pending (TpOwner *owner, GParamSpec *pspec)
{
  if (g_slist_find (owner->pending, pspec) == NULL)
    owner->pending = g_slist_append (owner->pending, pspec);
}

/* Has tp_owner_flush() called soon, through the mailbox of @pool, which may be NULL. */
void
tp_owner_post (TpOwner *owner, TpPool *pool, GParamSpec **pspecs, guint n_pspecs)
{
  NotifyMessage *message;
  gboolean was_posted;

  g_mutex_lock (&owner->lock);
  for (guint i = 0; i < n_pspecs; i++)
    add_pending (owner, pspecs[i]);
  was_posted = atomic_exchange (&owner->is_posted, TRUE);
  g_mutex_unlock (&owner->lock);

  if (was_posted)
    return;

  message = g_new (NotifyMessage, 1);
  message->owner = owner;
  message->object = tp_weak_ref (tp_owner_get_weak (owner));
  tp_delivery_post (owner->home.context, pool, &message->message, deliver_notifications);
}

void
tp_owner_notify_later (TpOwner *owner, TpPool *pool, GParamSpec **pspecs, guint n_pspecs)
{
  if (tp_relaxed_load (&owner->is_posted) || tp_owner_has_listener (owner, pspecs, n_pspecs))
    tp_owner_post (owner, pool, pspecs, n_pspecs);
}

/* Emits what is pending, and @also if that is not NULL. Only for a message being delivered. */
void
tp_owner_flush (TpOwner *owner, GParamSpec *also)
{
  g_autoptr (GSList) pending = NULL;

  g_mutex_lock (&owner->lock);
  if (also != NULL)
    add_pending (owner, also);
  pending = g_steal_pointer (&owner->pending);
  g_mutex_unlock (&owner->lock);

  if (owner->refresh != NULL)
    owner->refresh (owner->object);

  /* A handler may silence the object. */
  for (GSList *link = pending; link != NULL && !atomic_load (&owner->is_silenced);
       link = link->next)
    g_object_notify_by_pspec (owner->object, link->data);
}

/* For GObjectClass.dispatch_properties_changed, which every notification passes: those of
 * subclasses too, and those that a thaw on another thread lets out. */
void
tp_owner_dispatch_properties (TpOwner *owner,
                              gpointer parent_class,
                              guint n_pspecs,
                              GParamSpec **pspecs)
{
  if (tp_home_is_here (&owner->home))
    G_OBJECT_CLASS (parent_class)->dispatch_properties_changed (owner->object, n_pspecs, pspecs);
  else
    tp_owner_notify_later (owner, NULL, pspecs, n_pspecs);
}
