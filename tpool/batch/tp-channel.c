/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpChannel: the type, and the ways to end its stream. */

#include "tpool/batch/tp-channel-private.h"

#include "tpool/tp-bindings.h"

/**
 * TpChannel:
 *
 * A bounded stream of items, from tasks to other tasks or to a main context.
 *
 * Use a channel when work has many results and they are wanted as they come:
 * search hits for a list, or the output of one stage of a pipeline. A sender
 * blocks while the channel is full, so memory stays flat however slow the
 * receiver is.
 *
 * ```c
 * #include <tpool/tpool.h>
 *
 * static void
 * produce (TpFuture *future, gpointer channel)
 * {
 *   GCancellable *cancellable = tp_future_get_cancellable (future);
 *   GError *error = NULL;
 *
 *   for (int i = 0; i < 10 && error == NULL; i++)
 *     tp_channel_send (channel, g_strdup_printf ("line %d", i), -1, cancellable, &error);
 *
 *   if (error != NULL)
 *     tp_future_take_error (future, error);
 *   else
 *     tp_future_return_void (future);
 * }
 *
 * int
 * main (void)
 * {
 *   g_autoptr (TpChannel) channel = tp_channel_new (G_TYPE_STRING, 4);
 *   g_autoptr (GError) error = NULL;
 *   g_autoptr (TpFuture) producer = tp_executor_submit (
 *       tp_executor_get_default (), produce, g_object_ref (channel), g_object_unref, &error);
 *   GPtrArray *lines;
 *
 *   g_assert_no_error (error);
 *   tp_channel_close_when_done (channel, producer);
 *
 *   while ((lines = tp_channel_receive (channel, 0, -1, NULL, &error)) != NULL)
 *     {
 *       for (guint i = 0; i < lines->len; i++)
 *         g_print ("%s\n", (char *) lines->pdata[i]);
 *       g_ptr_array_unref (lines);
 *     }
 *
 *   return error != NULL;
 * }
 * ```
 *
 * On a main context, receive with [method@Channel.receive_async], or let
 * [method@Channel.feed_async] fill a [class@Gio.ListStore].
 *
 * Any number of threads may send and receive. Each item goes to one receiver,
 * in the order of sending, and is released once. Every method may be called on
 * any thread.
 *
 * A task that is blocked on a channel keeps its worker. Tasks that exchange
 * items must therefore be able to run at the same time: use the shared
 * executor, which grows while its workers are blocked, or a cached one.
 *
 * Since: 1.1
 */
G_DEFINE_FINAL_TYPE (TpChannel, tp_channel, G_TYPE_OBJECT)

#define DEFAULT_CAPACITY 256

enum
{
  PROP_ITEM_TYPE = 1,
  PROP_CAPACITY,
  N_PROPS,
};

static void
set_item_type (TpChannel *self, GType type)
{
  static const GDestroyNotify destroy_funcs[] = {
    [TP_ITEM_POINTER] = NULL,
    [TP_ITEM_OBJECT] = g_object_unref,
    [TP_ITEM_STRING] = g_free,
    [TP_ITEM_VARIANT] = (GDestroyNotify) g_variant_unref,
    [TP_ITEM_VALUE] = tp_channel_value_free,
  };

  /* G_TYPE_NONE is the only default that a GType property can have. */
  self->item_type = type == G_TYPE_NONE ? G_TYPE_VALUE : type;

  if (g_type_is_a (type, G_TYPE_OBJECT))
    self->item_kind = TP_ITEM_OBJECT;
  else if (type == G_TYPE_STRING)
    self->item_kind = TP_ITEM_STRING;
  else if (type == G_TYPE_VARIANT)
    self->item_kind = TP_ITEM_VARIANT;
  else if (type == G_TYPE_POINTER)
    self->item_kind = TP_ITEM_POINTER;
  else
    self->item_kind = TP_ITEM_VALUE;

  self->item_destroy = destroy_funcs[self->item_kind];
}

static void
tp_channel_get_property (GObject *object, guint prop_id, GValue *value, GParamSpec *pspec)
{
  TpChannel *self = TP_CHANNEL (object);

  switch (prop_id)
    {
    case PROP_ITEM_TYPE:
      g_value_set_gtype (value, self->item_type);
      break;
    case PROP_CAPACITY:
      g_value_set_uint (value, self->capacity);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, prop_id, pspec);
    }
}

static void
tp_channel_set_property (GObject *object, guint prop_id, const GValue *value, GParamSpec *pspec)
{
  TpChannel *self = TP_CHANNEL (object);

  switch (prop_id)
    {
    case PROP_ITEM_TYPE:
      set_item_type (self, g_value_get_gtype (value));
      break;
    case PROP_CAPACITY:
      self->capacity = g_value_get_uint (value);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, prop_id, pspec);
    }
}

/* Whoever waits holds a reference, so there are no wake-ups left. */
static void
tp_channel_finalize (GObject *object)
{
  TpChannel *self = TP_CHANNEL (object);

  if (self->is_reason_unread)
    g_warning ("A channel was closed with an error, and nobody read it: %s", self->reason->message);

  g_ptr_array_unref (tp_channel_take_locked (self, self->length));
  g_free (self->ring);
  g_clear_error (&self->reason);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (tp_channel_parent_class)->finalize (object);
}

static void
tp_channel_class_init (TpChannelClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT_ONLY | G_PARAM_STATIC_STRINGS;
  static GParamSpec *props[N_PROPS];

  object_class->get_property = tp_channel_get_property;
  object_class->set_property = tp_channel_set_property;
  object_class->finalize = tp_channel_finalize;

  /**
   * TpChannel:item-type:
   *
   * The type of the items. The default, `G_TYPE_VALUE`, admits values of any type.
   *
   * C passes objects, strings, variants and pointers as they are. Items of every
   * other type are passed as a `GValue`.
   *
   * Since: 1.1
   */
  props[PROP_ITEM_TYPE] = g_param_spec_gtype ("item-type", NULL, NULL, G_TYPE_NONE, flags);

  /**
   * TpChannel:capacity:
   *
   * How many items the channel holds before senders have to wait.
   *
   * Since: 1.1
   */
  props[PROP_CAPACITY] =
      g_param_spec_uint ("capacity", NULL, NULL, 1, G_MAXUINT, DEFAULT_CAPACITY, flags);

  g_object_class_install_properties (object_class, N_PROPS, props);
}

static void
tp_channel_init (TpChannel *self)
{
  g_mutex_init (&self->lock);
}

/**
 * tp_channel_new:
 * @item_type: see [property@Channel:item-type]
 * @capacity: how many items it holds, at least 1
 *
 * Makes an empty channel.
 *
 * Returns: (transfer full): the channel
 *
 * Since: 1.1
 */
TpChannel *
tp_channel_new (GType item_type, guint capacity)
{
  g_return_val_if_fail (G_TYPE_IS_VALUE (item_type), NULL);
  g_return_val_if_fail (capacity > 0, NULL);

  return g_object_new (TP_TYPE_CHANNEL, "item-type", item_type, "capacity", capacity, NULL);
}

/**
 * tp_channel_new_full: (skip)
 * @item_destroy: (nullable): releases an item, on any thread
 * @capacity: how many items it holds, at least 1
 *
 * Makes an empty channel of plain pointers, such as the program's own structures.
 *
 * Returns: (transfer full): the channel
 *
 * Since: 1.1
 */
TpChannel *
tp_channel_new_full (GDestroyNotify item_destroy, guint capacity)
{
  TpChannel *self;

  g_return_val_if_fail (capacity > 0, NULL);

  self = tp_channel_new (G_TYPE_POINTER, capacity);
  self->item_destroy = item_destroy;

  return self;
}

static void
close_channel (TpChannel *self, const GError *reason)
{
  g_mutex_lock (&self->lock);
  if (!self->is_closed && reason != NULL)
    {
      self->reason = g_error_copy (reason);
      self->is_reason_unread = !g_error_matches (reason, G_IO_ERROR, G_IO_ERROR_CANCELLED);
    }
  self->is_closed = TRUE;
  tp_channel_unlock_and_wake (self);
}

/**
 * tp_channel_close:
 * @self: a channel
 *
 * Ends the stream. Receivers get the items that were sent, and then the end.
 * Senders fail with %G_IO_ERROR_CLOSED, those that are blocked included.
 *
 * It does nothing if the channel is closed already.
 *
 * Since: 1.1
 */
void
tp_channel_close (TpChannel *self)
{
  g_return_if_fail (TP_IS_CHANNEL (self));

  close_channel (self, NULL);
}

/**
 * tp_channel_close_with_error:
 * @self: a channel
 * @reason: the error that ends the stream
 *
 * Like [method@Channel.close], but after the last item receivers get @reason.
 * If none ever does, it is logged when the channel is freed.
 *
 * Since: 1.1
 */
void
tp_channel_close_with_error (TpChannel *self, const GError *reason)
{
  g_return_if_fail (TP_IS_CHANNEL (self));
  g_return_if_fail (reason != NULL);

  close_channel (self, reason);
}

static void
close_with_outcome (TpFuture *future, gpointer channel)
{
  close_channel (channel, tp_future_get_error (future));
}

/**
 * tp_channel_close_when_done:
 * @self: a channel
 * @future: the future of the task that sends
 *
 * Closes the channel when @future ends, with its error if it has one.
 *
 * Prefer this to closing at the end of the work: it also ends the stream when
 * the task is cancelled or discarded before it has run. For several senders,
 * combine their futures with [func@Future.all].
 *
 * The error now belongs to the channel, and is not logged as the task's.
 *
 * Since: 1.1
 */
void
tp_channel_close_when_done (TpChannel *self, TpFuture *future)
{
  g_return_if_fail (TP_IS_CHANNEL (self));
  g_return_if_fail (future != NULL);

  tp_future_when_done (future, close_with_outcome, g_object_ref (self), g_object_unref);
}

/**
 * tp_channel_cancel:
 * @self: a channel
 *
 * Ends the stream at once, for a receiver that wants no more of it.
 *
 * The items in the channel are released. Senders fail with %G_IO_ERROR_CLOSED,
 * and receivers with %G_IO_ERROR_CANCELLED.
 *
 * Since: 1.1
 */
void
tp_channel_cancel (TpChannel *self)
{
  GPtrArray *dropped;

  g_return_if_fail (TP_IS_CHANNEL (self));

  g_mutex_lock (&self->lock);
  dropped = tp_channel_take_locked (self, self->length);
  g_clear_error (&self->reason);
  self->reason =
      g_error_new_literal (G_IO_ERROR, G_IO_ERROR_CANCELLED, "The channel was cancelled");
  self->is_reason_unread = FALSE;
  self->is_closed = TRUE;
  tp_channel_unlock_and_wake (self);

  g_ptr_array_unref (dropped);
}

/**
 * tp_channel_get_item_type: (get-property item-type)
 * @self: a channel
 *
 * Gets [property@Channel:item-type].
 *
 * Returns: the type of the items
 *
 * Since: 1.1
 */
GType
tp_channel_get_item_type (TpChannel *self)
{
  g_return_val_if_fail (TP_IS_CHANNEL (self), G_TYPE_INVALID);

  return self->item_type;
}

/**
 * tp_channel_get_capacity: (get-property capacity)
 * @self: a channel
 *
 * Gets [property@Channel:capacity].
 *
 * Returns: the capacity
 *
 * Since: 1.1
 */
guint
tp_channel_get_capacity (TpChannel *self)
{
  g_return_val_if_fail (TP_IS_CHANNEL (self), 0);

  return self->capacity;
}

/**
 * tp_channel_get_length:
 * @self: a channel
 *
 * Counts the items that have been sent and not yet received.
 *
 * Returns: their number, which another thread may change at any moment
 *
 * Since: 1.1
 */
guint
tp_channel_get_length (TpChannel *self)
{
  guint length;

  g_return_val_if_fail (TP_IS_CHANNEL (self), 0);

  g_mutex_lock (&self->lock);
  length = self->length;
  g_mutex_unlock (&self->lock);

  return length;
}

/**
 * tp_channel_is_closed:
 * @self: a channel
 *
 * Tells whether the channel was closed or cancelled. A closed one may still hold items.
 *
 * Returns: whether senders are refused
 *
 * Since: 1.1
 */
gboolean
tp_channel_is_closed (TpChannel *self)
{
  gboolean is_closed;

  g_return_val_if_fail (TP_IS_CHANNEL (self), FALSE);

  g_mutex_lock (&self->lock);
  is_closed = self->is_closed;
  g_mutex_unlock (&self->lock);

  return is_closed;
}
