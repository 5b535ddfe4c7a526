/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Asynchronous operations. Each is a future, and its callback comes through the delivery source
 * instead of through an idle source of its own, as that of a GTask would. */

#pragma once

#include "tpool/future/tp-future-private.h"

/* The callback of one asynchronous call, and what its GAsyncResult is to carry. */
typedef struct
{
  gpointer source_object; /* or NULL */
  gpointer tag;
  GAsyncReadyCallback callback; /* or NULL */
  gpointer user_data;
  GPtrArray *items;    /* for the finish function, whatever the outcome; or NULL */
  TpPriority priority; /* of the message */
} TpAsyncCall;

void tp_async_call_now (const TpAsyncCall *call, TpFuture *outcome);
void tp_async_call_when_ended (const TpAsyncCall *call,
                               TpFuture *operation,
                               TpPool *pool,
                               GCancellable *cancellable);
void tp_async_call_with_error (const TpAsyncCall *call, TpPool *pool, GError *error);
void tp_async_add_timeout (TpFuture *operation, gint64 deadline, GFunc func, gpointer data);

GPtrArray *tp_async_get_items (GAsyncResult *result);
TpFuture *
tp_async_finish (GAsyncResult *result, gpointer source_object, gpointer tag, GError **error);
