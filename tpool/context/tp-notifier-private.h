/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A notifier keeps an object's `notify` signals on its home context, and coalesces them. */

#pragma once

#include "tpool/context/tp-mailbox-private.h"
#include "tpool/util/tp-util-private.h"

typedef struct
{
  TpHome home;
  GObject *object;                   /* which this is part of */
  void (*refresh) (GObject *object); /* notifies more, before the pending properties; or NULL */
  atomic_bool is_silenced;           /* what is pending is dropped, not emitted */

  GMutex lock;
  _Atomic (TpWeak *) weak; /* made on first use, under the lock */
  GSList *pending;         /* of GParamSpec; guarded by the lock */
  atomic_bool is_posted;   /* written under the lock */
} TpNotifier;

void tp_notifier_init (TpNotifier *notifier, gpointer object);
void tp_notifier_dispose (TpNotifier *notifier);
void tp_notifier_clear (TpNotifier *notifier);
TpWeak *tp_notifier_get_weak (TpNotifier *notifier);
gboolean tp_notifier_has_listener (TpNotifier *notifier, GParamSpec **pspecs, guint n_pspecs);
void tp_notifier_post (TpNotifier *notifier, TpPool *pool, GParamSpec **pspecs, guint n_pspecs);
void
tp_notifier_notify_later (TpNotifier *notifier, TpPool *pool, GParamSpec **pspecs, guint n_pspecs);
void tp_notifier_flush (TpNotifier *notifier, GParamSpec *also);
void tp_notifier_dispatch_properties (TpNotifier *notifier,
                                      gpointer parent_class,
                                      guint n_pspecs,
                                      GParamSpec **pspecs);

gboolean tp_any_signal_has_hook (void);
gboolean tp_signal_has_handler (gpointer instance, guint signal);
