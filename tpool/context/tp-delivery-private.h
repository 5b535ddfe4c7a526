/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the files behind tp-mailbox-private.h share. */

#pragma once

#include "tpool/context/tp-mailbox-private.h"

/* A *delivery* is all that tpool keeps for one GMainContext: its sources, its mailboxes, and which
 * thread runs it. It is reference counted, and can outlive the context. */
struct _TpDelivery
{
  atomic_int ref_count;
  GMainContext *context;
  atomic_size_t thread;        /* the number of the last thread seen to have acquired it, or 0 */
  atomic_bool has_lost_thread; /* a thread that was recorded in `thread` has exited */
  atomic_bool is_nudged;       /* see tp_home_nudge(); the loop clears it before it sleeps */

  /* The source is ready, or is about to be made so. Sequentially consistent, as is the mask: either
   * a producer sees this cleared, or the consumer that cleared it sees the producer's list. */
  atomic_bool is_woken;
  atomic_uint ready_mask;         /* a bit for each of `ready` that is not empty */
  _Atomic (gint64) waiting_since; /* when the ready lists were last served, or became ready */

  /* Guarded by tp_delivery_lock. */
  GSource *source; /* the context owns it; NULL once the context is gone */
  guint n_waking;  /* threads that are calling into the source */
  GHashTable *mailboxes;
  GQueue
      ready[TP_N_PRIORITIES]; /* the lists that have messages, with a reference to each mailbox */
  GQueue pools;               /* those whose executor has its home here */
};

/* Never call into a GSource or a GMainContext under this lock: freeing a context takes it. */
extern GMutex tp_delivery_lock;

/* tp-delivery.c */
TpDelivery *tp_delivery_find (GMainContext *context);
void tp_delivery_wake (TpDelivery *delivery);
void tp_delivery_unref (TpDelivery *delivery);
void tp_delivery_forget_thread (gpointer number);

/* tp-delivery-source.c */
GSource *tp_delivery_attach_sources (TpDelivery *delivery, GDestroyNotify destroyed);

/* tp-mailbox.c */
TpMailbox *tp_mailbox_find (TpDelivery *delivery, TpPool *pool);
TpMessage *tp_mailbox_pop (TpMailbox *mailbox, guint rank, gboolean *was_last);
void tp_mailbox_drain (TpMailbox *mailbox, guint rank, TpMessage *last, gboolean orphaned);
void tp_mailbox_recover_from_fork (TpMailbox *mailbox);
