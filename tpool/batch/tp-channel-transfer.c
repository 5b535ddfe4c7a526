/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Sending on a channel and receiving from it: pointers, GValues, and on a main context. */

#include "tpool/batch/tp-channel-private.h"

#include "tpool/future/tp-future-private.h"

/* How long a splice should take, with the handlers of its items-changed signal. The delivery source
 * can only stop between two splices, so this is by how much it may overrun its budget. */
#define SPLICE_TIME G_TIME_SPAN_MILLISECOND
#define MAX_SPLICE_SIZE 1024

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

/* Receiving on a main context
 *
 * Each step of a receiver is one message of the context's delivery source, and so comes under that
 * source's time budget. Items are taken in the step that hands them over, which is why a receiver
 * that is cancelled never has any to lose. */

/* One call of receive_async() or feed_async(). It is an object so that its pending step can own it,
 * as that step's source object, and release it even if the main context goes away. */
#define TP_TYPE_CHANNEL_RECEIVER (tp_channel_receiver_get_type ())
G_DECLARE_FINAL_TYPE (TpChannelReceiver, tp_channel_receiver, TP, CHANNEL_RECEIVER, GObject)

struct _TpChannelReceiver
{
  GObject parent_instance;
  TpChannel *channel;
  GListStore *store;         /* or NULL, for receive_async() */
  GCancellable *cancellable; /* or NULL */
  guint max_items;
  GTimeSpan least_splice_time; /* since the last splice of one row */
  TpAsyncCall call;
};

G_DEFINE_FINAL_TYPE (TpChannelReceiver, tp_channel_receiver, G_TYPE_OBJECT)

static void
tp_channel_receiver_finalize (GObject *object)
{
  TpChannelReceiver *self = TP_CHANNEL_RECEIVER (object);

  g_clear_object (&self->cancellable);
  g_clear_object (&self->store);
  g_object_unref (self->channel);

  G_OBJECT_CLASS (tp_channel_receiver_parent_class)->finalize (object);
}

static void
tp_channel_receiver_class_init (TpChannelReceiverClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = tp_channel_receiver_finalize;
}

static void
tp_channel_receiver_init (TpChannelReceiver *self)
{
}

static void receiver_step (GObject *source, GAsyncResult *result, gpointer user_data);

/* The step comes when @has_items has ended, or at once if that is NULL. Others share that promise,
 * so the cancellable gets a combination to cancel. */
static void
schedule_step (TpChannelReceiver *self, TpFuture *has_items)
{
  g_autoptr (TpFuture) due =
      tp_future_combine (TP_COMBINE_ALL_ENDED, &has_items, has_items != NULL ? 1 : 0);

  tp_async_call_when_ended (&(TpAsyncCall){ .source_object = self, .callback = receiver_step }, due,
                            NULL, self->cancellable);
}

/* A row can cost its view anything from nanoseconds to milliseconds, so the size of a splice
 * follows the time that the last one took. Some views, such as a sorted one, also pay a price for
 * each splice however small it is. Smaller splices would only multiply that, so twice as long is
 * always allowed. */
static void
append_to_store (TpChannelReceiver *self, GPtrArray *items)
{
  guint position = g_list_model_get_n_items (G_LIST_MODEL (self->store));
  gint64 start = g_get_monotonic_time ();
  GTimeSpan elapsed, allowed;

  g_list_store_splice (self->store, position, 0, items->pdata, items->len);
  elapsed = MAX (g_get_monotonic_time () - start, 1);

  if (items->len == 1 || elapsed < self->least_splice_time)
    self->least_splice_time = elapsed;

  allowed = MAX (SPLICE_TIME, 2 * self->least_splice_time);
  self->max_items =
      CLAMP (items->len * allowed / elapsed, 1, MIN (2 * self->max_items, MAX_SPLICE_SIZE));
}

static void
receiver_step (GObject *source, GAsyncResult *result, gpointer user_data)
{
  TpChannelReceiver *self = TP_CHANNEL_RECEIVER (source);
  g_autoptr (TpFuture) has_items = NULL;
  g_autoptr (GPtrArray) items = NULL;
  GError *error = NULL;
  TpFuture *step = tp_async_finish (result, self, NULL, &error);

  if (step != NULL)
    has_items = tp_channel_try_receive (self->channel, self->max_items, &items, &error);
  else if (self->store != NULL)
    tp_channel_cancel (self->channel);

  if (has_items != NULL)
    schedule_step (self, has_items);
  else if (self->store != NULL && items != NULL)
    {
      append_to_store (self, items);
      schedule_step (self, NULL);
    }
  else
    {
      g_autoptr (TpFuture) outcome =
          error != NULL ? tp_future_new_failed (error) : tp_future_ref (step);

      self->call.items = items;
      tp_async_call_now (&self->call, outcome);
    }
}

static void
start_receiver (const TpAsyncCall *call,
                GListStore *store,
                guint max_items,
                GCancellable *cancellable)
{
  g_autoptr (TpChannelReceiver) self = g_object_new (TP_TYPE_CHANNEL_RECEIVER, NULL);

  self->call = *call;
  self->channel = g_object_ref (call->source_object);
  self->max_items = max_items;
  g_set_object (&self->store, store);
  g_set_object (&self->cancellable, cancellable);

  schedule_step (self, NULL);
}

/**
 * tp_channel_receive_async:
 * @self: a channel
 * @max_items: the most to take, or 0 for all that are there
 * @cancellable: (nullable): ends the wait, and leaves the channel as it is
 * @callback: (scope async) (closure user_data) (nullable): called on the caller's thread-default
 *   main context
 * @user_data: data for @callback
 *
 * Calls back with the oldest items, as soon as there is one, or with the end of
 * the stream.
 *
 * Callbacks yield to drawing, under the same time budget as those of tasks.
 * Choose @max_items so that one callback is brief.
 *
 * Since: 1.1
 */
void
tp_channel_receive_async (TpChannel *self,
                          guint max_items,
                          GCancellable *cancellable,
                          GAsyncReadyCallback callback,
                          gpointer user_data)
{
  TpAsyncCall call = { self, tp_channel_receive_async, callback, user_data };

  g_return_if_fail (TP_IS_CHANNEL (self));
  g_return_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable));

  start_receiver (&call, NULL, max_items, cancellable);
}

/**
 * tp_channel_receive_finish: (skip)
 * @self: a channel
 * @result: what the callback was given
 * @error: %G_IO_ERROR_CANCELLED, or the error with which the channel was closed
 *
 * Gets the outcome of [method@Channel.receive_async].
 *
 * Returns: (transfer full) (nullable): at least one item, in an array that owns
 *   them; or %NULL on an error, and at the end of the stream, where @error is not set
 *
 * Since: 1.1
 */
GPtrArray *
tp_channel_receive_finish (TpChannel *self, GAsyncResult *result, GError **error)
{
  GPtrArray *items;

  if (tp_async_finish (result, self, tp_channel_receive_async, error) == NULL)
    return NULL;

  items = tp_async_get_items (result);

  return items != NULL ? g_ptr_array_ref (items) : NULL;
}

/**
 * tp_channel_feed_async:
 * @self: a channel of objects that @store accepts
 * @store: the list to append to
 * @cancellable: (nullable): stops the feeding, and cancels the channel
 * @callback: (scope async) (closure user_data) (nullable): called on the caller's thread-default
 *   main context
 * @user_data: data for @callback
 *
 * Appends the items to a list as they come, on the caller's thread-default main
 * context, and calls back at the end of the stream.
 *
 * Each batch of items is one splice, and so one `items-changed` signal. Batches
 * are kept small enough for the list's views to stay responsive.
 *
 * Once @cancellable is cancelled nothing more is appended, and
 * [method@Channel.cancel] stops the senders.
 *
 * Since: 1.1
 */
void
tp_channel_feed_async (TpChannel *self,
                       GListStore *store,
                       GCancellable *cancellable,
                       GAsyncReadyCallback callback,
                       gpointer user_data)
{
  TpAsyncCall call = { self, tp_channel_feed_async, callback, user_data };
  GType row_type;

  g_return_if_fail (TP_IS_CHANNEL (self));
  g_return_if_fail (G_IS_LIST_STORE (store));
  g_return_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable));

  row_type = g_list_model_get_item_type (G_LIST_MODEL (store));
  if (g_type_is_a (self->item_type, row_type))
    start_receiver (&call, store, 1, cancellable);
  else
    tp_async_call_with_error (
        &call, NULL,
        g_error_new (G_IO_ERROR, G_IO_ERROR_INVALID_ARGUMENT,
                     "A channel whose item type is %s cannot feed a list of %s",
                     g_type_name (self->item_type), g_type_name (row_type)));
}

/**
 * tp_channel_feed_finish:
 * @self: a channel
 * @result: what the callback was given
 * @error: %G_IO_ERROR_CANCELLED, the error with which the channel was closed, or
 *   %G_IO_ERROR_INVALID_ARGUMENT if the list does not accept the channel's item type
 *
 * Gets the outcome of [method@Channel.feed_async].
 *
 * Returns: whether the stream came to a normal end
 *
 * Since: 1.1
 */
gboolean
tp_channel_feed_finish (TpChannel *self, GAsyncResult *result, GError **error)
{
  return tp_async_finish (result, self, tp_channel_feed_async, error) != NULL;
}
