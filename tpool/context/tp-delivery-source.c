/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Serving the mailboxes: from the context's one source, or on request. */

#include "tpool/context/tp-delivery-private.h"

/* How long one dispatch may go on, in microseconds: a quarter of a frame at 60 Hz. */
#define TIME_BUDGET 4000

typedef struct
{
  GSource source;
  TpDelivery *delivery;
} DeliverySource;

static _Thread_local GMainContext *context_being_served;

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
serve_mailbox (TpMailbox *mailbox, TpBudget *budget)
{
  gboolean was_last = FALSE;
  TpMessage *message;

  while (!was_last && (message = tp_mailbox_pop (mailbox, &was_last)) != NULL)
    {
      message->deliver (message, FALSE);
      if (tp_budget_is_spent (budget))
        return FALSE;
    }

  return was_last;
}

static gboolean
source_dispatch (GSource *source, GSourceFunc callback, gpointer user_data)
{
  TpDelivery *delivery = ((DeliverySource *) source)->delivery;
  GMainContext *outer = begin_serving (delivery);
  gboolean go_on = TRUE;
  TpBudget budget;

  tp_budget_init (&budget, TIME_BUDGET);
  tp_relaxed_store (&delivery->thread, g_thread_self ());

  while (go_on)
    {
      g_autoptr (TpMailbox) mailbox = ref_next_ready (delivery);

      go_on = mailbox != NULL && serve_mailbox (mailbox, &budget);
    }

  end_serving (delivery, outer);

  return G_SOURCE_CONTINUE;
}

static gboolean
has_unheard_news (TpPool *pool)
{
  return atomic_load (&pool->is_end_untold) ||
         (!tp_relaxed_load (&pool->counters_watched) && tp_relaxed_load (&pool->owner) != NULL);
}

/* GObject does not say when a handler is connected, and asking takes a process-wide lock, which is
 * too much for each task. But handlers are connected from the main loop, so it is enough for a pool
 * that is busy, or has just terminated, to ask when the loop comes round. This wakes nobody. */
static gboolean
source_prepare (GSource *source, int *timeout)
{
  TpDelivery *delivery = ((DeliverySource *) source)->delivery;
  g_autoslist (TpPool) pools = NULL;

  g_mutex_lock (&delivery->lock);
  for (GList *link = delivery->owners.head; link != NULL; link = link->next)
    {
      TpPool *pool = link->data;

      if (has_unheard_news (pool) && !tp_pool_is_forked (pool))
        pools = g_slist_prepend (pools, tp_pool_ref (pool));
    }
  g_mutex_unlock (&delivery->lock);

  for (GSList *link = pools; link != NULL; link = link->next)
    {
      TpPool *pool = link->data;

      if (atomic_load (&pool->is_end_untold))
        tp_pool_tell_end_once_more (pool);
      else
        tp_pool_note_change (pool, TRUE);
    }

  return FALSE;
}

void
tp_mailbox_look_for_listeners (TpMailbox *mailbox)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&mailbox->delivery->lock);

  mailbox->owner_link.data = mailbox->route.pool;
  g_queue_push_tail_link (&mailbox->delivery->owners, &mailbox->owner_link);
}

/* The context owns the source, and calls @destroyed when it goes. */
void
tp_delivery_attach_source (TpDelivery *delivery, GDestroyNotify destroyed)
{
  static GSourceFuncs funcs = { .prepare = source_prepare, .dispatch = source_dispatch };
  g_autoptr (GSource) source = g_source_new (&funcs, sizeof (DeliverySource));

  delivery->source = source;
  ((DeliverySource *) source)->delivery = delivery;
  g_source_set_static_name (source, "[tpool] delivery");
  g_source_set_callback (source, NULL, delivery, destroyed);

  /* Below redraws; and it may recurse, since a callback may run a modal loop. */
  g_source_set_priority (source, G_PRIORITY_DEFAULT_IDLE);
  g_source_set_can_recurse (source, TRUE);
  g_source_attach (source, delivery->context);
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

/* Without a main loop */

/* Unless the messages are known to have an end, those that come meanwhile are left. */
static void
flush_mailbox (TpPool *pool, gboolean has_an_end)
{
  GMainContext *context = tp_get_caller_context ();
  g_autoptr (TpMailbox) mailbox = tp_mailbox_find (context, pool, FALSE);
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
  tp_mailbox_drain (mailbox, has_an_end ? NULL : atomic_load (&mailbox->tail), FALSE);
  end_serving (mailbox->delivery, outer);

  g_main_context_release (context);
}

/* Delivers what a pool has for the caller's context, unless that is another thread's business. */
void
tp_delivery_flush (TpPool *pool)
{
  /* A future that has finished no longer knows its pool, so a wait for it belongs to none. */
  flush_mailbox (NULL, FALSE);
  flush_mailbox (pool, tp_pool_get_state (pool) == TP_RUN_STATE_TERMINATED);
}
