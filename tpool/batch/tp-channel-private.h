/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A channel is an array of pointers under one lock.
 *
 * Senders that find no room wait for one promise, and receivers that find no item for another. Each
 * ends when it is worth trying again. Blocking and asynchronous callers differ only in how they
 * wait for it. It reserves nothing, so a wait that is given up loses nothing.
 *
 * The wait-for graph cannot tell who will end such a promise, so it starts no queued task for it.
 */

#pragma once

#include "tpool/future/tp-future-private.h"
#include "tpool/tp-channel.h"

struct _TpChannel
{
  GObject parent_instance;

  /* Constant after construction. */
  GType item_type;
  /* What the pointers are: G_TYPE_OBJECT, _STRING, _VARIANT, _POINTER, or for all else _VALUE. */
  GType stored_type;
  GDestroyNotify item_destroy; /* or NULL */
  guint capacity;

  /* Guards the rest. No item is released, and no promise ended, while it is held. */
  GMutex lock;
  GPtrArray *items;
  guint n_received;   /* so many at the start of `items` are gone */
  TpFuture *has_room; /* the two promises; each is NULL until somebody waits */
  TpFuture *has_items;
  gboolean is_closed;
  GError *reason; /* what receivers get after the last item, or NULL */
  gboolean is_reason_unread;
};

TpFuture *tp_channel_try_send (TpChannel *self, gpointer item, GError **error);
TpFuture *
tp_channel_try_receive (TpChannel *self, guint max_items, GPtrArray **items, GError **error);
