/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpChannel: the type, its state, and the ways to end its stream. */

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

/* The state. All that is static here needs the lock. */

static guint
count_items (TpChannel *self)
{
  return self->items->len - self->n_received;
}

/* Moves the oldest @n_items into an array that owns them. */
static GPtrArray *
take_items (TpChannel *self, guint n_items)
{
  GPtrArray *taken = g_ptr_array_new_full (n_items, self->item_destroy);

  g_ptr_array_set_size (taken, (int) n_items);
  for (guint i = 0; i < n_items; i++)
    taken->pdata[i] = self->items->pdata[self->n_received + i];
  self->n_received += n_items;

  /* Moving the rest down then costs no more than receiving has. */
  if (self->n_received > count_items (self))
    {
      g_ptr_array_remove_range (self->items, 0, self->n_received);
      self->n_received = 0;
    }

  return taken;
}

static TpFuture *
ref_promise (TpFuture **promise)
{
  /* One that has ended here was inherited through fork(). */
  if (*promise == NULL || tp_future_is_done (*promise))
    *promise = tp_future_new_promise ();

  return tp_future_ref (*promise);
}

/* Follows every change. It wakes all who could go on, not just one, because the one might be a
 * receiver whose main context is not being iterated. */
static void
unlock_and_wake (TpChannel *self)
{
  g_autoptr (TpFuture) has_items = NULL;
  g_autoptr (TpFuture) has_room = NULL;

  if (self->is_closed || count_items (self) > 0)
    has_items = g_steal_pointer (&self->has_items);
  if (self->is_closed || count_items (self) < self->capacity)
    has_room = g_steal_pointer (&self->has_room);
  g_mutex_unlock (&self->lock);

  if (has_items != NULL)
    tp_future_return_void (has_items);
  if (has_room != NULL)
    tp_future_return_void (has_room);
}

/* If the caller has to wait, gives the promise to wait for. Otherwise gives NULL, and either takes
 * @item or sets @error. */
TpFuture *
tp_channel_try_send (TpChannel *self, gpointer item, GError **error)
{
  TpFuture *has_room = NULL;

  g_mutex_lock (&self->lock);
  if (self->is_closed)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CLOSED, "The channel is closed");
  else if (count_items (self) < self->capacity)
    g_ptr_array_add (self->items, item);
  else
    has_room = ref_promise (&self->has_room);
  unlock_and_wake (self);

  return has_room;
}

/* If the caller has to wait, gives the promise to wait for. Otherwise gives NULL, and sets @items
 * if there are any, or @error if the stream has ended with one. */
TpFuture *
tp_channel_try_receive (TpChannel *self, guint max_items, GPtrArray **items, GError **error)
{
  TpFuture *has_items = NULL;

  g_mutex_lock (&self->lock);
  if (count_items (self) > 0)
    *items = take_items (self, MIN (count_items (self), max_items > 0 ? max_items : G_MAXUINT));
  else if (!self->is_closed)
    has_items = ref_promise (&self->has_items);
  else if (self->reason != NULL && error != NULL)
    {
      *error = g_error_copy (self->reason);
      self->is_reason_unread = FALSE;
    }
  unlock_and_wake (self);

  return has_items;
}

/* The type */

static void
free_value (gpointer value)
{
  g_boxed_free (G_TYPE_VALUE, value);
}

static void
set_item_type (TpChannel *self, GType type)
{
  /* G_TYPE_NONE is the only default that a GType property can have. */
  self->item_type = type == G_TYPE_NONE ? G_TYPE_VALUE : type;
  self->stored_type = g_type_is_a (type, G_TYPE_OBJECT) ? G_TYPE_OBJECT : type;

  if (self->stored_type == G_TYPE_OBJECT)
    self->item_destroy = g_object_unref;
  else if (type == G_TYPE_STRING)
    self->item_destroy = g_free;
  else if (type == G_TYPE_VARIANT)
    self->item_destroy = (GDestroyNotify) g_variant_unref;
  else if (type != G_TYPE_POINTER)
    {
      self->stored_type = G_TYPE_VALUE;
      self->item_destroy = free_value;
    }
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

static void
tp_channel_finalize (GObject *object)
{
  TpChannel *self = TP_CHANNEL (object);

  if (self->is_reason_unread)
    g_warning ("A channel was closed with an error, and nobody read it: %s", self->reason->message);

  tp_channel_cancel (self);
  g_ptr_array_unref (self->items);
  g_error_free (self->reason);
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
  self->items = g_ptr_array_new ();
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

/* Ending the stream */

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
  unlock_and_wake (self);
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
  dropped = take_items (self, count_items (self));
  g_clear_error (&self->reason);
  self->reason =
      g_error_new_literal (G_IO_ERROR, G_IO_ERROR_CANCELLED, "The channel was cancelled");
  self->is_reason_unread = FALSE;
  self->is_closed = TRUE;
  unlock_and_wake (self);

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
  length = count_items (self);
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
