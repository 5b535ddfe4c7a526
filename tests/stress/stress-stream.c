/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A channel on which the tasks of a life send, and from which the main thread receives. */

#include "stress.h"

typedef struct
{
  Payload *sender;
  int number; /* rises with each item of its sender */
} Item;

static void
item_free (gpointer data)
{
  g_autofree Item *item = data;

  atomic_fetch_add_explicit (&item->sender->life->n_items_freed, 1, memory_order_relaxed);
}

static void
received_cb (GObject *channel, GAsyncResult *result, gpointer data)
{
  Life *life = data;
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) items = tp_channel_receive_finish (life->channel, result, &error);

  g_assert_no_error (error);
  life->has_stream_ended = items == NULL;
  if (life->has_stream_ended)
    return;

  for (guint i = 0; i < items->len; i++)
    {
      Item *item = items->pdata[i];

      g_assert_cmpint (item->number, >, item->sender->last_item);
      item->sender->last_item = item->number;
      life->n_items_received++;
    }

  tp_channel_receive_async (life->channel, items->len % 3, NULL, received_cb, life);
}

void
stream_open (Life *life, guint capacity)
{
  life->channel = tp_channel_new_full (item_free, capacity);
  tp_channel_receive_async (life->channel, 0, NULL, received_cb, life);
}

void
stream_send (Payload *payload, int n_items, GCancellable *cancellable)
{
  Life *life = payload->life;

  g_assert_cmpuint (tp_channel_get_length (life->channel), <=,
                    tp_channel_get_capacity (life->channel));

  for (int i = 0; i < n_items; i++)
    {
      Item item = { payload,
                    1 + atomic_fetch_add_explicit (&life->n_items_made, 1, memory_order_relaxed) };

      if (tp_channel_send (life->channel, g_memdup2 (&item, sizeof item), i % 2 == 0 ? -1 : 50,
                           cancellable, NULL))
        atomic_fetch_add_explicit (&life->n_items_sent, 1, memory_order_relaxed);
    }
}

/* The main thread calls this before it blocks, since senders would wait for it. */
void
stream_close (Life *life)
{
  tp_channel_close (life->channel);
  iterate_until (life->has_stream_ended);
}
