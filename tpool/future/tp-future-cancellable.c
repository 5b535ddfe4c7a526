/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/tp-future.h"

#include "tpool/context/tp-mailbox-private.h"
#include "tpool/executor/tp-worker-private.h"
#include "tpool/util/tp-waiter-private.h"

/* A cancellable that follows another, but fires only on a main context. */
typedef struct
{
  TpMessage message;
  atomic_bool is_posted;
  TpMailbox *mailbox;
  GCancellable *cancellable;
} Relay;

static void
relay_clear (gpointer data)
{
  Relay *relay = data;

  tp_mailbox_unref (relay->mailbox);
  g_object_unref (relay->cancellable);
}

static void
relay_unref (gpointer relay)
{
  g_atomic_rc_box_release_full (relay, relay_clear);
}

static void
deliver_cancellation (TpMessage *message, gboolean orphaned)
{
  Relay *relay = (Relay *) message;

  if (!orphaned)
    g_cancellable_cancel (relay->cancellable);
  relay_unref (relay);
}

static void
cancelled_cb (gpointer original, gpointer data)
{
  Relay *relay = data;

  if (!atomic_exchange (&relay->is_posted, TRUE))
    tp_mailbox_post (relay->mailbox, &g_atomic_rc_box_acquire (relay)->message,
                     deliver_cancellation);
}

static GCancellable *
get_relayed (GCancellable *original, TpMailbox *mailbox)
{
  GQuark quark = g_quark_from_static_string ("tp-relay");
  Relay *relay = g_object_get_qdata (G_OBJECT (original), quark);

  if (relay == NULL)
    {
      relay = g_atomic_rc_box_new0 (Relay);
      relay->mailbox = tp_mailbox_ref (mailbox);
      relay->cancellable = g_cancellable_new ();
      g_object_set_qdata (G_OBJECT (original), quark, relay);
      tp_cancellable_listen (original, cancelled_cb, relay, relay_unref);
    }

  return relay->cancellable;
}

/**
 * tp_future_get_cancellable:
 * @future: a future
 *
 * Gets the cancellable through which this run is interrupted: by
 * [method@Future.cancel], by its task's cancellable, group, key or timeout, or
 * by [method@Executor.shutdown_now]. Work passes it to its blocking calls.
 *
 * It is made on first use. Its handlers run on the thread that interrupts,
 * except that those of JavaScript run on the main context.
 *
 * Returns: (transfer none): the cancellable
 */
GCancellable *
tp_future_get_cancellable (TpFuture *future)
{
  GCancellable *cancellable;
  TpMailbox *mailbox;

  g_return_val_if_fail (future != NULL, NULL);

  tp_pool_track (future);
  cancellable = tp_future_ensure_cancellable (future);

  mailbox = tp_hosts_gjs () ? tp_future_get_mailbox (future) : NULL;
  if (mailbox != NULL && !tp_mailbox_is_away (mailbox) && tp_worker_get_current () == NULL)
    return get_relayed (cancellable, mailbox);

  return cancellable;
}
