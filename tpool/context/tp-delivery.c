/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Finding the mailbox for a context and a pool, and the lives of both. */

#include "tpool/context/tp-delivery-private.h"

static GHashTable *deliveries; /* by context */
G_LOCK_DEFINE_STATIC (deliveries);

/* Deliveries */

static void
delivery_unref (TpDelivery *delivery)
{
  if (!tp_unref (&delivery->ref_count))
    return;

  g_hash_table_unref (delivery->mailboxes);
  g_mutex_clear (&delivery->lock);
  g_free (delivery);
}

/* The context is being freed. It is unlocked, and stays usable until this returns. */
static void
source_destroyed (gpointer data)
{
  TpDelivery *delivery = data;
  g_autoptr (GPtrArray) ready = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_mailbox_unref);

  G_LOCK (deliveries);
  g_hash_table_remove (deliveries, delivery->context);
  G_UNLOCK (deliveries);

  g_mutex_lock (&delivery->lock);
  delivery->source = NULL;
  for (GList *link = delivery->ready.head; link != NULL; link = link->next)
    g_ptr_array_add (ready, tp_mailbox_ref (link->data));
  g_mutex_unlock (&delivery->lock);

  for (guint i = 0; i < ready->len; i++)
    tp_mailbox_drain (ready->pdata[i], NULL, TRUE);

  delivery_unref (delivery);
}

/* Needs the lock of deliveries. */
static TpDelivery *
delivery_new (GMainContext *context)
{
  TpDelivery *delivery = g_new0 (TpDelivery, 1);

  atomic_init (&delivery->ref_count, 1);
  delivery->context = context;
  delivery->mailboxes = g_hash_table_new (NULL, NULL);
  g_mutex_init (&delivery->lock);
  tp_delivery_attach_source (delivery, source_destroyed);

  if (deliveries == NULL)
    deliveries = g_hash_table_new (NULL, NULL);
  g_hash_table_insert (deliveries, context, delivery);

  return delivery;
}

/* Mailboxes */

/* Needs the lock of deliveries. */
static TpMailbox *
mailbox_new (TpDelivery *delivery, TpPool *pool)
{
  TpMailbox *mailbox = g_new0 (TpMailbox, 1);

  atomic_init (&mailbox->ref_count, 1);
  tp_route_init (&mailbox->route);
  mailbox->route.pool = pool != NULL ? tp_pool_ref (pool) : NULL;
  mailbox->context = delivery->context;
  mailbox->delivery = delivery;
  mailbox->ready_link.data = mailbox;

  tp_ref (&delivery->ref_count);
  g_hash_table_insert (delivery->mailboxes, pool, mailbox);

  return mailbox;
}

TpMailbox *
tp_mailbox_find (GMainContext *context, TpPool *pool, gboolean create)
{
  TpMailbox *mailbox = NULL;
  TpDelivery *delivery;

  G_LOCK (deliveries);

  delivery = deliveries != NULL ? g_hash_table_lookup (deliveries, context) : NULL;
  if (delivery != NULL)
    mailbox = g_hash_table_lookup (delivery->mailboxes, pool);
  if (mailbox != NULL && !tp_try_ref (&mailbox->ref_count))
    mailbox = NULL;
  if (mailbox == NULL && create)
    mailbox = mailbox_new (delivery != NULL ? delivery : delivery_new (context), pool);

  G_UNLOCK (deliveries);

  return mailbox;
}

/* @pool may be NULL, for messages that belong to no pool. */
TpMailbox *
tp_mailbox_obtain (GMainContext *context, TpPool *pool)
{
  return tp_mailbox_find (context, pool, TRUE);
}

void
tp_mailbox_unref (TpMailbox *mailbox)
{
  if (!tp_unref (&mailbox->ref_count))
    return;

  G_LOCK (deliveries);
  if (g_hash_table_lookup (mailbox->delivery->mailboxes, mailbox->route.pool) == mailbox)
    g_hash_table_remove (mailbox->delivery->mailboxes, mailbox->route.pool);
  G_UNLOCK (deliveries);

  if (mailbox->owner_link.data != NULL)
    {
      g_mutex_lock (&mailbox->delivery->lock);
      g_queue_unlink (&mailbox->delivery->owners, &mailbox->owner_link);
      g_mutex_unlock (&mailbox->delivery->lock);
    }

  delivery_unref (mailbox->delivery);
  g_clear_pointer (&mailbox->route.pool, tp_pool_unref);
  g_free (mailbox);
}
