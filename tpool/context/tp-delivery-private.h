/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the files behind tp-mailbox-private.h share. */

#pragma once

#include "tpool/context/tp-mailbox-private.h"

/* All that tpool has for one context. */
struct _TpDelivery
{
  atomic_int ref_count;
  GMainContext *context;
  GHashTable *mailboxes;      /* by pool; guarded by the lock of deliveries */
  _Atomic (GThread *) thread; /* the last one seen holding the context; only for comparing */

  /* Taken before the context's own lock. */
  GMutex lock;
  GSource *source; /* the context owns it; NULL once that is gone */
  GQueue ready;    /* the mailboxes that have messages, with a reference to each */
  GQueue owners;   /* the mailboxes of the pools whose owner context this is */
};

TpMailbox *tp_mailbox_find (GMainContext *context, TpPool *pool, gboolean create);
TpMessage *tp_mailbox_pop (TpMailbox *mailbox, gboolean *was_last);
void tp_mailbox_drain (TpMailbox *mailbox, TpMessage *last, gboolean orphaned);
void tp_delivery_attach_source (TpDelivery *delivery, GDestroyNotify destroyed);
