/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A mailbox's list of messages. */

#include "tpool/context/tp-delivery-private.h"

/* The consumer's side */

/* Takes the last message, if it still is that, and the mailbox off the ready list with it. */
static gboolean
take_last (TpMailbox *mailbox, TpMessage *message)
{
  TpDelivery *delivery = mailbox->delivery;
  gboolean is_last;

  g_mutex_lock (&delivery->lock);
  is_last = atomic_compare_exchange_strong (&mailbox->tail, &message, NULL);
  if (is_last)
    {
      tp_relaxed_store (&mailbox->head, NULL);
      g_queue_unlink (&delivery->ready, &mailbox->ready_link);
    }
  g_mutex_unlock (&delivery->lock);

  if (is_last)
    tp_mailbox_unref (mailbox);

  return is_last;
}

/* Gives NULL if the mailbox is empty, or a producer is half way through tp_mailbox_post(). The
 * loads pair with the stores there. The caller must own a reference. */
TpMessage *
tp_mailbox_pop (TpMailbox *mailbox, gboolean *was_last)
{
  TpMessage *message = atomic_load_explicit (&mailbox->head, memory_order_acquire);
  TpMessage *next;

  *was_last = FALSE;
  if (message == NULL)
    return NULL;

  next = atomic_load_explicit (&message->next, memory_order_acquire);
  if (next != NULL)
    {
      tp_relaxed_store (&mailbox->head, next);
      return message;
    }

  tp_race_point ();
  *was_last = take_last (mailbox, message);

  return *was_last ? message : NULL;
}

/* Delivers up to @last, or until the mailbox is empty, with no time limit. */
void
tp_mailbox_drain (TpMailbox *mailbox, TpMessage *last, gboolean orphaned)
{
  gboolean was_last = FALSE;

  /* Once an orphaned mailbox has been empty, the next producer is its consumer. */
  while (!(was_last && orphaned) && atomic_load (&mailbox->tail) != NULL)
    {
      TpMessage *message = tp_mailbox_pop (mailbox, &was_last);

      if (message == NULL)
        {
          g_thread_yield ();
          continue;
        }

      message->deliver (message, orphaned);
      if (message == last)
        break;
    }
}

/* The producers' side */

static void
make_ready (TpMailbox *mailbox, TpMessage *first)
{
  g_autoptr (TpMailbox) kept = tp_mailbox_ref (mailbox);
  TpDelivery *delivery = kept->delivery;
  gboolean orphaned;

  tp_mailbox_ref (mailbox);

  g_mutex_lock (&delivery->lock);
  atomic_store_explicit (&mailbox->head, first, memory_order_release);
  g_queue_push_tail_link (&delivery->ready, &mailbox->ready_link);
  orphaned = delivery->source == NULL;
  if (!orphaned && delivery->ready.length == 1)
    g_source_set_ready_time (delivery->source, 0);
  g_mutex_unlock (&delivery->lock);

  if (orphaned)
    tp_mailbox_drain (mailbox, NULL, TRUE);
}

/* Never calls @deliver itself, unless the context is gone. The reference that the caller relies on
 * may be one that the message drops. */
void
tp_mailbox_post (TpMailbox *mailbox, TpMessage *message, TpMessageFunc deliver)
{
  TpMessage *previous;

  message->deliver = deliver;
  tp_relaxed_store (&message->next, NULL);

  /* Pairs with the other producers' exchanges, and with the one in take_last(). */
  previous = atomic_exchange (&mailbox->tail, message);
  tp_race_point ();

  if (previous != NULL)
    atomic_store_explicit (&previous->next, message, memory_order_release);
  else
    make_ready (mailbox, message);
}

void
tp_delivery_post (GMainContext *context, TpPool *pool, TpMessage *message, TpMessageFunc deliver)
{
  g_autoptr (TpMailbox) mailbox = tp_mailbox_obtain (context, pool);

  tp_mailbox_post (mailbox, message, deliver);
}

typedef struct
{
  TpMessage message;
  GDestroyNotify func;
  gpointer data;
  GDestroyNotify destroy;
} CallMessage;

static void
deliver_call (TpMessage *message, gboolean orphaned)
{
  g_autofree CallMessage *self = (CallMessage *) message;

  if (self->func != NULL && !orphaned)
    self->func (self->data);
  self->destroy (self->data);
}

/* Calls @func, if that is not NULL and the context still exists, and then @destroy in any case. */
void
tp_delivery_call (
    GMainContext *context, TpPool *pool, GDestroyNotify func, gpointer data, GDestroyNotify destroy)
{
  CallMessage *message = g_new (CallMessage, 1);

  *message = (CallMessage){ .func = func, .data = data, .destroy = destroy };
  tp_delivery_post (context, pool, &message->message, deliver_call);
}
