/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Getting to a main context.
 *
 * All that tpool does on a context arrives there as a *message* in a *mailbox*. Each pool has a
 * mailbox for each context that it posts to, so that it can deliver its own messages without a main
 * loop. A mailbox has a lock-free list for each priority, with many producers. Its one consumer is
 * the thread that has acquired the context.
 *
 * A mailbox does not keep its context alive. When the context goes, its messages are orphaned.
 */

#pragma once

#include "tpool/queue/tp-work-queue-private.h"

typedef struct _TpPool TpPool;
typedef struct _TpDelivery TpDelivery;
typedef struct _TpMailbox TpMailbox;
typedef struct _TpMessage TpMessage;

/* Called once for each message. If the context is gone, @orphaned is set: the function then only
 * frees the message's data, and may be on any thread. */
typedef void (*TpMessageFunc) (TpMessage *message, gboolean orphaned);

struct _TpMessage
{
  _Atomic (TpMessage *) next;
  TpMessageFunc deliver;
};

typedef struct
{
  _Atomic (TpMessage *) head;
  GList ready_link; /* guarded by tp_delivery_lock; its data is the mailbox */
  TP_CACHE_GAP;
  _Atomic (TpMessage *) tail; /* NULL if the list is empty */
  TP_CACHE_GAP;
} TpMessageList;

struct _TpMailbox
{
  TpPool *pool;          /* a reference, or NULL */
  GMainContext *context; /* borrowed */
  TpDelivery *delivery;
  gsize thread; /* as in a TpHome, for the thread that first asked for the mailbox */
  TP_CACHE_GAP;
  atomic_int ref_count;
  TpMessageList lists[TP_N_PRIORITIES]; /* from the highest priority down */
};

/* A *home* is the context on which an object was made. It counts as belonging to the thread that
 * made the object only until some thread is seen running the context.
 *
 * It does not keep the context alive: a task that waited in a mailbox of a context that has been
 * dropped would otherwise keep that context, and itself, for ever. */
typedef struct
{
  TpDelivery *delivery;
  /* The number of the thread that made the object. It is 0 for a worker, whose thread-default
   * context is the global one only because it has none of its own. */
  gsize thread;
} TpHome;

/* What decides whether a home belongs to a thread. */
typedef struct
{
  gsize number;
  gboolean is_main;
} TpThreadIdentity;

/* tp-mailbox.c */
TpMailbox *tp_mailbox_obtain (GMainContext *context, TpPool *pool);
TpMailbox *tp_mailbox_obtain_in (TpDelivery *delivery, TpPool *pool);
TpMailbox *tp_mailbox_obtain_beside (TpMailbox *mailbox, TpPool *pool);
void tp_mailbox_unref (TpMailbox *mailbox);
void tp_mailbox_post (TpMailbox *mailbox,
                      TpPriority priority,
                      TpMessage *message,
                      TpMessageFunc deliver);
void tp_context_call (TpDelivery *delivery,
                      TpPool *pool,
                      TpPriority priority,
                      GDestroyNotify func,
                      gpointer data,
                      GDestroyNotify destroy);

/* tp-delivery.c */
TpDelivery *tp_delivery_get (GMainContext *context);

TpDelivery *tp_delivery_add_pool (TpDelivery *delivery, GList *link);
void tp_delivery_remove_pool (TpDelivery *delivery, GList *link);

/* tp-delivery-source.c */
void tp_delivery_flush (TpPool *pool);
gboolean tp_delivery_is_under_way (TpDelivery *delivery);

/* tp-home.c */
GMainContext *tp_get_caller_context (void);
GMainContext *tp_swap_caller_context (GMainContext *context);
gboolean tp_context_is_acquired (GMainContext *context);
void tp_thread_identity_init (TpThreadIdentity *identity);
void tp_home_init (TpHome *home);
void tp_home_copy (TpHome *home, const TpHome *source);
void tp_home_clear (TpHome *home);
GMainContext *tp_home_get_context (const TpHome *home);
gboolean tp_home_is_here (const TpHome *home);
gboolean tp_home_may_emit_here (const TpHome *home);
gboolean tp_home_belongs_to (const TpHome *home, const TpThreadIdentity *identity);
gboolean tp_home_has_loop (const TpHome *home);
void tp_home_nudge (const TpHome *home);
void tp_home_release (const TpHome *home, GDestroyNotify destroy, gpointer data);
gboolean tp_mailbox_is_elsewhere (TpMailbox *mailbox);
void tp_delivery_claim (TpDelivery *delivery);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpMailbox, tp_mailbox_unref)

static inline TpMailbox *
tp_mailbox_ref (TpMailbox *mailbox)
{
  tp_ref (&mailbox->ref_count);

  return mailbox;
}
