/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Delivery to a main context.
 *
 * Each context has one source, and each pool one mailbox for each context that it has business
 * with, so that a pool can deliver its own messages without a main loop. A mailbox is a lock-free
 * list with many producers; its one consumer is the thread that holds the context.
 *
 * A mailbox does not keep its context alive. When the context goes, its messages are orphaned.
 */

#pragma once

#include "tpool/executor/tp-pool-private.h"

typedef struct _TpDelivery TpDelivery;

typedef struct
{
  TpRoute route;         /* route.pool is a reference */
  GMainContext *context; /* borrowed */
  TpDelivery *delivery;
  TP_CACHE_GAP;

  atomic_int ref_count;
  _Atomic (TpMessage *) head;
  GList ready_link; /* these are guarded by the delivery's lock */
  GList owner_link;
  TP_CACHE_GAP;

  _Atomic (TpMessage *) tail; /* NULL if it is empty */
  TP_CACHE_GAP;
} TpMailbox;

TpMailbox *tp_mailbox_obtain (GMainContext *context, TpPool *pool);
void tp_mailbox_unref (TpMailbox *mailbox);
void tp_mailbox_post (TpMailbox *mailbox, TpMessage *message, TpMessageFunc deliver);
void tp_mailbox_look_for_listeners (TpMailbox *mailbox);
void tp_mailbox_adopt_thread (TpMailbox *mailbox, gboolean holds_context);
gboolean tp_mailbox_is_away (TpMailbox *mailbox);

void
tp_delivery_post (GMainContext *context, TpPool *pool, TpMessage *message, TpMessageFunc deliver);
void tp_delivery_call (GMainContext *context,
                       TpPool *pool,
                       GDestroyNotify func,
                       gpointer data,
                       GDestroyNotify destroy);
void tp_delivery_flush (TpPool *pool);
gboolean tp_delivery_is_under_way (GMainContext *context);

/* tp-route.c */
void tp_route_init (TpRoute *route);
TpRoute *tp_route_choose (TpMailbox *usual, gboolean has_callback, guint *flags);
void tp_detect_gjs (void);
gboolean tp_hosts_gjs (void);
gboolean tp_is_javascript (GCallback func);
void tp_refuse_javascript (void);

/* What a worker may call in place of @func, which returns nothing. */
#define TP_FOR_WORKER(func)                                                                        \
  (G_UNLIKELY (tp_is_javascript (G_CALLBACK (func))) ? (__typeof__ (func)) tp_refuse_javascript    \
                                                     : (func))

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpMailbox, tp_mailbox_unref)

static inline TpMailbox *
tp_mailbox_ref (TpMailbox *mailbox)
{
  tp_ref (&mailbox->ref_count);

  return mailbox;
}

/* The mailbox that a future goes home through, or NULL. */
static inline TpMailbox *
tp_future_get_mailbox (TpFuture *future)
{
  return tp_future_has (future, TP_FUTURE_HOMEBOUND) ? (TpMailbox *) future->route : NULL;
}

static inline GMainContext *
tp_get_caller_context (void)
{
  GMainContext *context = g_main_context_get_thread_default ();

  return context != NULL ? context : g_main_context_default ();
}
