/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A channel is a ring of pointers under one lock.
 *
 * A sender that finds no room, or a receiver that finds no item, gets a *wake-up*: a future that
 * ends when it is worth trying again. Blocking and asynchronous callers differ only in how they
 * wait for that future. A wake-up reserves nothing, so a wait that is given up loses nothing.
 */

#pragma once

#include "tpool/tp-channel.h"
#include "tpool/tp-future.h"

/* What the pointers in the ring point to. It follows from the item type. */
typedef enum
{
  TP_ITEM_POINTER,
  TP_ITEM_OBJECT,
  TP_ITEM_STRING,
  TP_ITEM_VARIANT,
  TP_ITEM_VALUE, /* a GValue on the heap, for every other type */
} TpItemKind;

struct _TpChannel
{
  GObject parent_instance;

  /* Constant after construction. */
  GType item_type;
  TpItemKind item_kind;
  GDestroyNotify item_destroy; /* or NULL */
  guint capacity;

  /* Guards the rest. No item is released, and no wake-up ended, while it is held. */
  GMutex lock;
  gpointer *ring;
  gsize ring_size; /* 0 or a power of two; it grows on demand */
  gsize first;
  guint length;
  GQueue senders; /* the wake-ups of those who wait, each with a reference */
  GQueue receivers;
  gboolean is_closed;
  GError *reason; /* what receivers get after the last item, or NULL */
  gboolean is_reason_unread;
};

/* tp-channel-transfer.c */
gboolean tp_channel_put (
    TpChannel *self, gpointer item, GTimeSpan timeout, GCancellable *cancellable, GError **error);
TpFuture *tp_channel_try_take (TpChannel *self, guint max_items, GPtrArray **items, GError **error);
GPtrArray *tp_channel_take_locked (TpChannel *self, guint n_items);
void tp_channel_unlock_and_wake (TpChannel *self);
void tp_channel_withdraw (TpChannel *self, GQueue *waiting, TpFuture *wake_up);

/* tp-channel-value.c */
void tp_channel_value_free (gpointer value);
