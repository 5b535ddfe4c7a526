/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/delivery/tp-mailbox-private.h"

/* How long one dispatch may go on, in microseconds: a quarter of a frame at 60 Hz. */
#define TIME_BUDGET 4000

/* All that tpool has for one context. */
struct _TpDelivery
{
  atomic_int ref_count;
  GMainContext *context;
  GHashTable *mailboxes;      /* by core; guarded by the lock of deliveries */
  _Atomic (GThread *) thread; /* the last one seen holding the context; only for comparing */

  /* Taken before the context's own lock. */
  GMutex lock;
  GSource *source; /* the context owns it; NULL once that is gone */
  GQueue ready;    /* the mailboxes that have messages, with a reference to each */
  GQueue owners;   /* the mailboxes of the pools whose owner context this is */
};

typedef struct
{
  GSource source;
  TpDelivery *delivery;
} DeliverySource;

static GHashTable *deliveries; /* by context */
G_LOCK_DEFINE_STATIC (deliveries);

static _Thread_local GMainContext *context_being_served;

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
static TpMessage *
pop (TpMailbox *mailbox, gboolean *was_last)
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
static void
drain (TpMailbox *mailbox, TpMessage *last, gboolean orphaned)
{
  gboolean was_last = FALSE;

  /* Once an orphaned mailbox has been empty, the next producer is its consumer. */
  while (!(was_last && orphaned) && atomic_load (&mailbox->tail) != NULL)
    {
      TpMessage *message = pop (mailbox, &was_last);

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

/* Gives the mailboxes their turns. */
static TpMailbox *
ref_next_ready (TpDelivery *delivery)
{
  TpMailbox *mailbox = NULL;
  GList *link;

  g_mutex_lock (&delivery->lock);
  link = g_queue_pop_head_link (&delivery->ready);
  if (link != NULL)
    {
      g_queue_push_tail_link (&delivery->ready, link);
      mailbox = tp_mailbox_ref (link->data);
    }
  g_mutex_unlock (&delivery->lock);

  return mailbox;
}

/* Callbacks find their context as the thread-default one, as those of a GTask do. */
static GMainContext *
begin_serving (TpDelivery *delivery)
{
  GMainContext *outer = context_being_served;

  g_main_context_push_thread_default (delivery->context);
  context_being_served = delivery->context;

  return outer;
}

static void
end_serving (TpDelivery *delivery, GMainContext *outer)
{
  /* Only now, because each change of the ready time is a system call. */
  g_mutex_lock (&delivery->lock);
  if (delivery->ready.length == 0)
    g_source_set_ready_time (delivery->source, -1);
  g_mutex_unlock (&delivery->lock);

  context_being_served = outer;
  g_main_context_pop_thread_default (delivery->context);
}

/* Returns whether it has emptied the mailbox with time to spare. */
static gboolean
serve_mailbox (TpMailbox *mailbox, gint64 deadline)
{
  gboolean was_last = FALSE;
  TpMessage *message;

  while (!was_last && (message = pop (mailbox, &was_last)) != NULL)
    {
      message->deliver (message, FALSE);
      if (g_get_monotonic_time () >= deadline)
        return FALSE;
    }

  return was_last;
}

static gboolean
source_dispatch (GSource *source, GSourceFunc callback, gpointer user_data)
{
  TpDelivery *delivery = ((DeliverySource *) source)->delivery;
  gint64 deadline = g_get_monotonic_time () + TIME_BUDGET;
  GMainContext *outer = begin_serving (delivery);
  gboolean go_on = TRUE;

  tp_relaxed_store (&delivery->thread, g_thread_self ());

  while (go_on)
    {
      g_autoptr (TpMailbox) mailbox = ref_next_ready (delivery);

      go_on = mailbox != NULL && serve_mailbox (mailbox, deadline);
    }

  end_serving (delivery, outer);

  return G_SOURCE_CONTINUE;
}

/* GObject does not say when a handler is connected, and asking takes a process-wide lock, which is
 * too much for each task. But handlers are connected from the main loop, so it is enough for a busy
 * pool to ask each time that the loop comes round. This wakes nobody. */
static gboolean
source_prepare (GSource *source, int *timeout)
{
  TpDelivery *delivery = ((DeliverySource *) source)->delivery;
  g_autoslist (TpCore) busy = NULL;

  g_mutex_lock (&delivery->lock);
  for (GList *link = delivery->owners.head; link != NULL; link = link->next)
    {
      TpCore *core = link->data;

      if (!tp_relaxed_load (&core->counters_watched) && tp_relaxed_load (&core->owner) != NULL &&
          !tp_core_is_forked (core))
        busy = g_slist_prepend (busy, tp_core_ref (core));
    }
  g_mutex_unlock (&delivery->lock);

  for (GSList *link = busy; link != NULL; link = link->next)
    tp_core_note_change (link->data, TRUE);

  return FALSE;
}

void
tp_mailbox_look_for_listeners (TpMailbox *mailbox)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&mailbox->delivery->lock);

  mailbox->owner_link.data = mailbox->route.core;
  g_queue_push_tail_link (&mailbox->delivery->owners, &mailbox->owner_link);
}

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
    drain (ready->pdata[i], NULL, TRUE);

  delivery_unref (delivery);
}

/* Needs the lock of deliveries. */
static TpDelivery *
delivery_new (GMainContext *context)
{
  static GSourceFuncs funcs = { .prepare = source_prepare, .dispatch = source_dispatch };
  g_autoptr (GSource) source = g_source_new (&funcs, sizeof (DeliverySource));
  TpDelivery *delivery = g_new0 (TpDelivery, 1);

  atomic_init (&delivery->ref_count, 1);
  delivery->context = context;
  delivery->mailboxes = g_hash_table_new (NULL, NULL);
  delivery->source = source;
  g_mutex_init (&delivery->lock);

  /* Below redraws; and it may recurse, since a callback may run a modal loop. */
  ((DeliverySource *) source)->delivery = delivery;
  g_source_set_static_name (source, "[tpool] delivery");
  g_source_set_priority (source, G_PRIORITY_DEFAULT_IDLE);
  g_source_set_can_recurse (source, TRUE);
  g_source_set_callback (source, NULL, delivery, source_destroyed);
  g_source_attach (source, context);

  if (deliveries == NULL)
    deliveries = g_hash_table_new (NULL, NULL);
  g_hash_table_insert (deliveries, context, delivery);

  return delivery;
}

/* Mailboxes */

/* Needs the lock of deliveries. */
static TpMailbox *
mailbox_new (TpDelivery *delivery, TpCore *core)
{
  TpMailbox *mailbox = g_new0 (TpMailbox, 1);

  atomic_init (&mailbox->ref_count, 1);
  tp_route_init (&mailbox->route);
  mailbox->route.core = core != NULL ? tp_core_ref (core) : NULL;
  mailbox->context = delivery->context;
  mailbox->delivery = delivery;
  mailbox->ready_link.data = mailbox;

  tp_ref (&delivery->ref_count);
  g_hash_table_insert (delivery->mailboxes, core, mailbox);

  return mailbox;
}

static TpMailbox *
find_mailbox (GMainContext *context, TpCore *core, gboolean create)
{
  TpMailbox *mailbox = NULL;
  TpDelivery *delivery;

  G_LOCK (deliveries);

  delivery = deliveries != NULL ? g_hash_table_lookup (deliveries, context) : NULL;
  if (delivery != NULL)
    mailbox = g_hash_table_lookup (delivery->mailboxes, core);
  if (mailbox != NULL && !tp_try_ref (&mailbox->ref_count))
    mailbox = NULL;
  if (mailbox == NULL && create)
    mailbox = mailbox_new (delivery != NULL ? delivery : delivery_new (context), core);

  G_UNLOCK (deliveries);

  return mailbox;
}

/* @core may be NULL, for messages that belong to no pool. */
TpMailbox *
tp_mailbox_obtain (GMainContext *context, TpCore *core)
{
  return find_mailbox (context, core, TRUE);
}

void
tp_mailbox_unref (TpMailbox *mailbox)
{
  if (!tp_unref (&mailbox->ref_count))
    return;

  G_LOCK (deliveries);
  if (g_hash_table_lookup (mailbox->delivery->mailboxes, mailbox->route.core) == mailbox)
    g_hash_table_remove (mailbox->delivery->mailboxes, mailbox->route.core);
  G_UNLOCK (deliveries);

  if (mailbox->owner_link.data != NULL)
    {
      g_mutex_lock (&mailbox->delivery->lock);
      g_queue_unlink (&mailbox->delivery->owners, &mailbox->owner_link);
      g_mutex_unlock (&mailbox->delivery->lock);
    }

  delivery_unref (mailbox->delivery);
  g_clear_pointer (&mailbox->route.core, tp_core_unref);
  g_free (mailbox);
}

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
    drain (mailbox, NULL, TRUE);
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
tp_delivery_post (GMainContext *context, TpCore *core, TpMessage *message, TpMessageFunc deliver)
{
  g_autoptr (TpMailbox) mailbox = tp_mailbox_obtain (context, core);

  tp_mailbox_post (mailbox, message, deliver);
}

/* Which thread is at home */

/* Notes the calling thread as the context's, if it holds the context or there is no better guess. */
void
tp_mailbox_adopt_thread (TpMailbox *mailbox, gboolean holds_context)
{
  GThread *known = tp_relaxed_load (&mailbox->delivery->thread);

  if (holds_context ? known != g_thread_self () : known == NULL && tp_worker_get_current () == NULL)
    tp_relaxed_store (&mailbox->delivery->thread, g_thread_self ());
}

/* Whether the context is known to have a thread other than the calling one. */
gboolean
tp_mailbox_is_away (TpMailbox *mailbox)
{
  GThread *known = tp_relaxed_load (&mailbox->delivery->thread);

  return known != NULL && known != g_thread_self () && context_being_served != mailbox->context;
}

gboolean
tp_delivery_is_under_way (GMainContext *context)
{
  return context_being_served == context;
}

/* Unless the messages are known to have an end, those that come meanwhile are left. */
static void
flush_mailbox (TpCore *core, gboolean has_an_end)
{
  GMainContext *context = tp_get_caller_context ();
  g_autoptr (TpMailbox) mailbox = find_mailbox (context, core, FALSE);
  GMainContext *outer;

  if (mailbox == NULL || atomic_load (&mailbox->tail) == NULL)
    return;

  /* The global default context is every thread's, for want of another. */
  if (!g_main_context_is_owner (context) &&
      (tp_worker_get_current () != NULL || (tp_hosts_gjs () && tp_mailbox_is_away (mailbox))))
    return;
  if (!g_main_context_acquire (context))
    return;

  outer = begin_serving (mailbox->delivery);
  drain (mailbox, has_an_end ? NULL : atomic_load (&mailbox->tail), FALSE);
  end_serving (mailbox->delivery, outer);

  g_main_context_release (context);
}

/* Delivers what a pool has for the caller's context, unless that is another thread's business. */
void
tp_delivery_flush (TpCore *core)
{
  /* A future that has finished no longer knows its pool, so a wait for it belongs to none. */
  flush_mailbox (NULL, FALSE);
  flush_mailbox (core, tp_core_get_state (core) == TP_RUN_STATE_TERMINATED);
}
