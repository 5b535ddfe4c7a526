/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-types.h>

G_BEGIN_DECLS

#define TP_TYPE_CHANNEL (tp_channel_get_type ())

TPOOL_EXPORT
G_DECLARE_FINAL_TYPE (TpChannel, tp_channel, TP, CHANNEL, GObject)

TPOOL_EXPORT TpChannel *tp_channel_new (GType item_type, guint capacity);
TPOOL_EXPORT TpChannel *tp_channel_new_full (GDestroyNotify item_destroy, guint capacity);

TPOOL_EXPORT gboolean tp_channel_send (
    TpChannel *self, gpointer item, GTimeSpan timeout, GCancellable *cancellable, GError **error);
TPOOL_EXPORT GPtrArray *tp_channel_receive (
    TpChannel *self, guint max_items, GTimeSpan timeout, GCancellable *cancellable, GError **error);
TPOOL_EXPORT void tp_channel_receive_async (TpChannel *self,
                                            guint max_items,
                                            GCancellable *cancellable,
                                            GAsyncReadyCallback callback,
                                            gpointer user_data);
TPOOL_EXPORT GPtrArray *
tp_channel_receive_finish (TpChannel *self, GAsyncResult *result, GError **error);

TPOOL_EXPORT gboolean tp_channel_send_value (TpChannel *self,
                                             const GValue *value,
                                             GTimeSpan timeout,
                                             GCancellable *cancellable,
                                             GError **error);
TPOOL_EXPORT GArray *tp_channel_receive_values (
    TpChannel *self, guint max_items, GTimeSpan timeout, GCancellable *cancellable, GError **error);
TPOOL_EXPORT GArray *
tp_channel_receive_values_finish (TpChannel *self, GAsyncResult *result, GError **error);

TPOOL_EXPORT void tp_channel_feed_async (TpChannel *self,
                                         GListStore *store,
                                         GCancellable *cancellable,
                                         GAsyncReadyCallback callback,
                                         gpointer user_data);
TPOOL_EXPORT gboolean tp_channel_feed_finish (TpChannel *self,
                                              GAsyncResult *result,
                                              GError **error);

TPOOL_EXPORT void tp_channel_close (TpChannel *self);
TPOOL_EXPORT void tp_channel_close_with_error (TpChannel *self, const GError *reason);
TPOOL_EXPORT void tp_channel_close_when_done (TpChannel *self, TpFuture *future);
TPOOL_EXPORT void tp_channel_cancel (TpChannel *self);

TPOOL_EXPORT GType tp_channel_get_item_type (TpChannel *self);
TPOOL_EXPORT guint tp_channel_get_capacity (TpChannel *self);
TPOOL_EXPORT guint tp_channel_get_length (TpChannel *self);
TPOOL_EXPORT gboolean tp_channel_is_closed (TpChannel *self);

G_END_DECLS
