/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Sending on a channel and receiving from it, as pointers or as GValues. */

#include "tpool/batch/tp-channel-private.h"

#include "tpool/future/tp-future-private.h"

/* Takes @promise. */
static gboolean
wait_for (TpFuture *promise, gint64 deadline, GCancellable *cancellable, GError **error)
{
  gboolean has_ended = tp_future_await (promise, deadline, cancellable, error);

  tp_future_unref (promise);

  return has_ended;
}

/* Takes @item, which is of the channel's stored type. */
static gboolean
send_item (
    TpChannel *self, gpointer item, GTimeSpan timeout, GCancellable *cancellable, GError **error)
{
  gint64 deadline = tp_deadline_after (timeout);
  GError *failure = NULL;

  while (!g_cancellable_set_error_if_cancelled (cancellable, &failure))
    {
      TpFuture *has_room = tp_channel_try_send (self, item, &failure);

      if (has_room == NULL && failure == NULL)
        return TRUE;
      if (has_room == NULL || !wait_for (has_room, deadline, cancellable, error))
        break;
    }

  if (failure != NULL)
    g_propagate_error (error, failure);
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
  g_return_val_if_fail (self->stored_type != G_TYPE_VALUE, FALSE);
  g_return_val_if_fail (item != NULL || self->item_destroy == NULL, FALSE);
  g_return_val_if_fail (self->stored_type != G_TYPE_OBJECT ||
                            G_TYPE_CHECK_INSTANCE_TYPE (item, self->item_type),
                        FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);

  if (self->stored_type == G_TYPE_OBJECT)
    g_object_take_ref (item);
  else if (self->stored_type == G_TYPE_VARIANT)
    g_variant_take_ref (item);

  return send_item (self, item, timeout, cancellable, error);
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
      TpFuture *has_items = tp_channel_try_receive (self, max_items, &items, error);

      if (has_items == NULL || !wait_for (has_items, deadline, cancellable, error))
        break;
    }

  return items;
}

/* Items as GValues, which is how Python and JavaScript see all of them */

/* Nothing is converted, so an item arrives as it was sent or not at all. */
static gboolean
check_accepts (TpChannel *self, const GValue *value, GError **error)
{
  gboolean is_null = g_value_fits_pointer (value) && g_value_peek_pointer (value) == NULL;
  GType type = G_VALUE_HOLDS_OBJECT (value) && !is_null ? G_OBJECT_TYPE (g_value_get_object (value))
                                                        : G_VALUE_TYPE (value);

  /* GJS's box for a plain object does not keep the object from being collected. */
  if (G_TYPE_IS_BOXED (type) && g_str_equal (g_type_name (type), "JSObject"))
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_INVALID_ARGUMENT,
                           "A channel cannot carry a plain JavaScript object; send a GObject, a "
                           "GLib.Variant or a string");
      return FALSE;
    }

  if (self->item_type == G_TYPE_VALUE ||
      (g_type_is_a (type, self->item_type) && (!is_null || self->stored_type == G_TYPE_VALUE)))
    return TRUE;

  g_set_error (error, G_IO_ERROR, G_IO_ERROR_INVALID_ARGUMENT, "A channel of %s cannot carry %s",
               g_type_name (self->item_type), is_null ? "a null value" : g_type_name (type));

  return FALSE;
}

static gpointer
value_to_item (TpChannel *self, const GValue *value)
{
  switch (self->stored_type)
    {
    case G_TYPE_OBJECT:
      return g_value_dup_object (value);
    case G_TYPE_STRING:
      return g_value_dup_string (value);
    case G_TYPE_VARIANT:
      return g_value_dup_variant (value);
    default:
      return g_boxed_copy (G_TYPE_VALUE, value);
    }
}

static void
item_to_value (TpChannel *self, gpointer item, GValue *value)
{
  switch (self->stored_type)
    {
    case G_TYPE_OBJECT:
      g_value_set_object (g_value_init (value, self->item_type), item);
      break;
    case G_TYPE_STRING:
      g_value_set_string (g_value_init (value, G_TYPE_STRING), item);
      break;
    case G_TYPE_VARIANT:
      g_value_set_variant (g_value_init (value, G_TYPE_VARIANT), item);
      break;
    default:
      g_value_copy (item, g_value_init (value, G_VALUE_TYPE (item)));
    }
}

/* Takes what tp_channel_receive() gave: @items, @failure or neither. The result is a GArray because
 * GJS misreads a GPtrArray of values. */
static GArray *
to_values (TpChannel *self, GPtrArray *items, GError *failure, GError **error)
{
  guint n_items = items != NULL ? items->len : 0;
  GArray *values;

  if (failure != NULL)
    {
      g_propagate_error (error, failure);
      return NULL;
    }

  values = g_array_set_size (g_array_new (FALSE, TRUE, sizeof (GValue)), n_items);
  g_array_set_clear_func (values, (GDestroyNotify) g_value_unset);
  for (guint i = 0; i < n_items; i++)
    item_to_value (self, items->pdata[i], &g_array_index (values, GValue, i));
  g_clear_pointer (&items, g_ptr_array_unref);

  return values;
}

/**
 * tp_channel_send_value: (rename-to tp_channel_send)
 * @self: a channel of anything but plain pointers
 * @value: the item, which is copied
 * @timeout: how long to wait for room, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait; in a task, pass [method@Future.get_cancellable]
 * @error: %G_IO_ERROR_CLOSED, %G_IO_ERROR_CANCELLED, %G_IO_ERROR_TIMED_OUT, or
 *   %G_IO_ERROR_INVALID_ARGUMENT if @value is not of [property@Channel:item-type]
 *
 * Adds a value to the stream, and blocks while the channel is full.
 *
 * A thread that must not block, such as that of a UI, passes a @timeout of 0.
 *
 * Returns: whether the value was sent
 *
 * Since: 1.1
 */
gboolean
tp_channel_send_value (TpChannel *self,
                       const GValue *value,
                       GTimeSpan timeout,
                       GCancellable *cancellable,
                       GError **error)
{
  g_return_val_if_fail (TP_IS_CHANNEL (self), FALSE);
  g_return_val_if_fail (self->stored_type != G_TYPE_POINTER, FALSE);
  g_return_val_if_fail (G_IS_VALUE (value), FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);

  return check_accepts (self, value, error) &&
         send_item (self, value_to_item (self, value), timeout, cancellable, error);
}

/**
 * tp_channel_receive_values: (rename-to tp_channel_receive)
 * @self: a channel of anything but plain pointers
 * @max_items: the most to take, or 0 for all that are there
 * @timeout: how long to wait for an item, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait, and leaves the channel as it is
 * @error: why the wait ended first, or the error with which the channel was closed
 *
 * Takes the oldest items as values, and blocks while there are none.
 *
 * Returns: (transfer container) (element-type GValue): the values, of which there
 *   are none only at the end of the stream
 *
 * Since: 1.1
 */
GArray *
tp_channel_receive_values (
    TpChannel *self, guint max_items, GTimeSpan timeout, GCancellable *cancellable, GError **error)
{
  GError *failure = NULL;
  GPtrArray *items;

  g_return_val_if_fail (TP_IS_CHANNEL (self), NULL);
  g_return_val_if_fail (self->stored_type != G_TYPE_POINTER, NULL);

  items = tp_channel_receive (self, max_items, timeout, cancellable, &failure);

  return to_values (self, items, failure, error);
}

/**
 * tp_channel_receive_values_finish: (rename-to tp_channel_receive_finish)
 * @self: a channel of anything but plain pointers
 * @result: what the callback was given
 * @error: %G_IO_ERROR_CANCELLED, or the error with which the channel was closed
 *
 * Gets the outcome of [method@Channel.receive_async] as values.
 *
 * Returns: (transfer container) (element-type GValue): the values, of which there
 *   are none only at the end of the stream
 *
 * Since: 1.1
 */
GArray *
tp_channel_receive_values_finish (TpChannel *self, GAsyncResult *result, GError **error)
{
  GError *failure = NULL;
  GPtrArray *items;

  g_return_val_if_fail (TP_IS_CHANNEL (self), NULL);
  g_return_val_if_fail (self->stored_type != G_TYPE_POINTER, NULL);

  items = tp_channel_receive_finish (self, result, &failure);

  return to_values (self, items, failure, error);
}
