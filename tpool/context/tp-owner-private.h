/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What keeps an object's signals on the context that it was constructed in. */

#pragma once

#include "tpool/context/tp-home-private.h"
#include "tpool/context/tp-weak-private.h"

typedef struct
{
  TpHome home;
  GObject *object;                   /* which this is part of */
  void (*refresh) (GObject *object); /* notifies more, before the pending properties; or NULL */
  atomic_bool is_silenced;           /* what is pending is dropped, not emitted */

  GMutex lock;
  TpWeak *weak;          /* made on first use; guarded by the lock */
  GSList *pending;       /* of GParamSpec; guarded by the lock */
  atomic_bool is_posted; /* written under the lock */
} TpOwner;

void tp_owner_init (TpOwner *owner, gpointer object);
void tp_owner_dispose (TpOwner *owner);
void tp_owner_clear (TpOwner *owner);
TpWeak *tp_owner_get_weak (TpOwner *owner);
gboolean tp_owner_has_listener (TpOwner *owner, GParamSpec **pspecs, guint n_pspecs);
void tp_owner_post (TpOwner *owner, TpPool *pool, GParamSpec **pspecs, guint n_pspecs);
void tp_owner_notify_later (TpOwner *owner, TpPool *pool, GParamSpec **pspecs, guint n_pspecs);
void tp_owner_flush (TpOwner *owner, GParamSpec *also);
void tp_owner_dispatch_properties (TpOwner *owner,
                                   gpointer parent_class,
                                   guint n_pspecs,
                                   GParamSpec **pspecs);
