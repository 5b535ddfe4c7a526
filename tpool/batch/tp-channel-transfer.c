/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Putting items into a channel's ring, taking them out, and blocking until that is possible. */

#include "tpool/batch/tp-channel-private.h"

#include "tpool/future/tp-future-private.h"
#include "tpool/util/tp-util-private.h"

/* The ring. These need the lock. */

static gpointer *
ring_slot (TpChannel *self, gsize index)
{
  return &self->ring[(self->first + index) & (self->ring_size - 1)];
}

static void
ring_grow (TpChannel *self)
{
  gsize size = MAX (2 * self->ring_size, 16);
  gpointer *ring = g_new (gpointer, size);

  for (guint i = 0; i < self->length; i++)
    ring[i] = *ring_slot (self, i);

  g_free (self->ring);
  self->ring = ring;
  self->ring_size = size;
  self->first = 0;
}

static void
ring_push (TpChannel *self, gpointer item)
{
  if (self->length == self->ring_size)
    ring_grow (self);

  *ring_slot (self, self->length++) = item;
}

/* Moves the oldest @n_items into an array that owns them. */
GPtrArray *
tp_channel_take_locked (TpChannel *self, guint n_items)
{
  GPtrArray *items = g_ptr_array_new_full (n_items, self->item_destroy);

  for (guint i = 0; i < n_items; i++)
    g_ptr_array_add (items, *ring_slot (self, i));

  self->first += n_items;
  self->length -= n_items;

  return items;
}

/* Wake-ups */

/* Needs the lock. */
static TpFuture *
add_wake_up (GQueue *waiting)
{
  TpFuture *wake_up = tp_future_new_promise ();

  g_queue_push_tail (waiting, tp_future_ref (wake_up));

  return wake_up;
}

static GList *
steal_wake_ups (GQueue *waiting)
{
  GList *stolen = waiting->head;

  *waiting = (GQueue) G_QUEUE_INIT;

  return stolen;
}

static void
end_wake_up (gpointer wake_up)
{
  tp_future_return_void (wake_up);
  tp_future_unref (wake_up);
}

/* Follows every change. It wakes all who could go on, not just one, because the one might be a
 * receiver whose main context is not being iterated. */
void
tp_channel_unlock_and_wake (TpChannel *self)
{
  GList *senders = NULL;
  GList *receivers = NULL;

  if (self->is_closed || self->length < self->capacity)
    senders = steal_wake_ups (&self->senders);
  if (self->is_closed || self->length > 0)
    receivers = steal_wake_ups (&self->receivers);
  g_mutex_unlock (&self->lock);

  if (receivers != NULL)
    g_list_free_full (receivers, end_wake_up);
  if (senders != NULL)
    g_list_free_full (senders, end_wake_up);
}

/* For a caller that gives up waiting. @waiting is the channel's senders or receivers. */
void
tp_channel_withdraw (TpChannel *self, GQueue *waiting, TpFuture *wake_up)
{
  gboolean was_waiting;

  g_mutex_lock (&self->lock);
  was_waiting = g_queue_remove (waiting, wake_up);
  g_mutex_unlock (&self->lock);

  if (was_waiting)
    end_wake_up (wake_up);
}

/* Takes @wake_up. */
static gboolean
block_until_woken (TpChannel *self,
                   GQueue *waiting,
                   TpFuture *wake_up,
                   gint64 deadline,
                   GCancellable *cancellable,
                   GError **error)
{
  GTimeSpan timeout = deadline == TP_NEVER ? -1 : MAX (deadline - g_get_monotonic_time (), 0);
  gboolean was_woken = tp_future_wait (wake_up, timeout, cancellable, error);

  if (!was_woken)
    tp_channel_withdraw (self, waiting, wake_up);
  tp_future_unref (wake_up);

  return was_woken;
}

/* Sending */

/* Does not take @item if it fails. */
static gboolean
put_when_there_is_room (
    TpChannel *self, gpointer item, gint64 deadline, GCancellable *cancellable, GError **error)
{
  while (!g_cancellable_set_error_if_cancelled (cancellable, error))
    {
      TpFuture *wake_up;

      g_mutex_lock (&self->lock);

      if (self->is_closed)
        {
          g_mutex_unlock (&self->lock);
          g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CLOSED, "The channel is closed");
          return FALSE;
        }

      if (self->length < self->capacity)
        {
          ring_push (self, item);
          tp_channel_unlock_and_wake (self);
          return TRUE;
        }

      wake_up = add_wake_up (&self->senders);
      g_mutex_unlock (&self->lock);

      if (!block_until_woken (self, &self->senders, wake_up, deadline, cancellable, error))
        return FALSE;
    }

  return FALSE;
}

/* Takes @item, which is of the channel's kind. */
gboolean
tp_channel_put (
    TpChannel *self, gpointer item, GTimeSpan timeout, GCancellable *cancellable, GError **error)
{
  if (put_when_there_is_room (self, item, tp_deadline_after (timeout), cancellable, error))
    return TRUE;

  if (self->item_destroy != NULL)
    self->item_destroy (item);

  return FALSE;
}

/**
 * tp_channel_send: (skip)
 * @self: a channel of objects, strings, variants or pointers
 * @item: (transfer full): the item. It may be %NULL only if items need no releasing
 * @timeout: how long to wait for room, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait; in a task, pass [method@Future.get_cancellable]
 * @error: %G_IO_ERROR_CLOSED, %G_IO_ERROR_CANCELLED or %G_IO_ERROR_TIMED_OUT
 *
 * Adds an item to the stream, and blocks while the channel is full.
 *
 * The channel takes @item in every case, and releases it at once if it is not
 * sent. A thread that must not block, such as that of a UI, passes a @timeout of 0.
 *
 * Returns: whether the item was sent
 *
 * Since: 1.1
 */
gboolean
tp_channel_send (
    TpChannel *self, gpointer item, GTimeSpan timeout, GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (TP_IS_CHANNEL (self), FALSE);
  g_return_val_if_fail (self->item_kind != TP_ITEM_VALUE, FALSE);
  g_return_val_if_fail (item != NULL || self->item_destroy == NULL, FALSE);
  g_return_val_if_fail (self->item_kind != TP_ITEM_OBJECT ||
                            G_TYPE_CHECK_INSTANCE_TYPE (item, self->item_type),
                        FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);

  if (self->item_kind == TP_ITEM_OBJECT)
    g_object_take_ref (item);
  else if (self->item_kind == TP_ITEM_VARIANT)
    g_variant_take_ref (item);

  return tp_channel_put (self, item, timeout, cancellable, error);
}

/* Receiving */

/* If the caller has to wait, gives a wake-up to wait for. Otherwise gives NULL, and sets @items if
 * there are any, or @error if the stream has ended with one. */
TpFuture *
tp_channel_try_take (TpChannel *self, guint max_items, GPtrArray **items, GError **error)
{
  TpFuture *wake_up = NULL;

  g_mutex_lock (&self->lock);

  if (self->length > 0)
    *items =
        tp_channel_take_locked (self, max_items > 0 ? MIN (max_items, self->length) : self->length);
  else if (!self->is_closed)
    wake_up = add_wake_up (&self->receivers);
  else if (self->reason != NULL && error != NULL)
    {
      *error = g_error_copy (self->reason);
      self->is_reason_unread = FALSE;
    }

  tp_channel_unlock_and_wake (self);

  return wake_up;
}

/**
 * tp_channel_receive: (skip)
 * @self: a channel
 * @max_items: the most to take, or 0 for all that are there
 * @timeout: how long to wait for an item, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait, and leaves the channel as it is
 * @error: why the wait ended first, or the error with which the channel was closed
 *
 * Takes the oldest items, and blocks while there are none.
 *
 * It does not wait for @max_items to gather: it returns as soon as there is one.
 *
 * Returns: (transfer full) (nullable): at least one item, in an array that owns
 *   them; or %NULL on an error, and at the end of the stream, where @error is not set
 *
 * Since: 1.1
 */
GPtrArray *
tp_channel_receive (
    TpChannel *self, guint max_items, GTimeSpan timeout, GCancellable *cancellable, GError **error)
{
  gint64 deadline = tp_deadline_after (timeout);
  GPtrArray *items = NULL;

  g_return_val_if_fail (TP_IS_CHANNEL (self), NULL);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), NULL);

  while (!g_cancellable_set_error_if_cancelled (cancellable, error))
    {
      TpFuture *wake_up = tp_channel_try_take (self, max_items, &items, error);

      if (wake_up == NULL ||
          !block_until_woken (self, &self->receivers, wake_up, deadline, cancellable, error))
        break;
    }

  return items;
}
