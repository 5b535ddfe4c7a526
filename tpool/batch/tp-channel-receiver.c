/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Receiving from a channel on a main context.
 *
 * Each step of a receiver is one message of the context's delivery source, and so comes under that
 * source's time budget. Items are taken in the step that hands them over, which is why a receiver
 * that is cancelled never has any to lose. */

#include "tpool/batch/tp-channel-private.h"

#include "tpool/future/tp-future-private.h"

/* How long a splice should take, with the handlers of its items-changed signal. The delivery source
 * can only stop between two splices, so this is by how much it may overrun its budget. */
#define SPLICE_TIME G_TIME_SPAN_MILLISECOND
#define MAX_SPLICE_SIZE 1024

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
