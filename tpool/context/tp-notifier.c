/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Posting and emitting coalesced `notify` signals, and finding out whether a signal has
 * listeners. */

#include "tpool/context/tp-context-private.h"

/* A subclass may listen through its class closure, which cannot be detected. Before any main loop
 * is seen, at most this many messages are posted on that chance. */
#define MAX_MESSAGES_BEFORE_LOOP 1000

/* The reference is weak, so that a context that is never iterated keeps no object alive. */
typedef struct
{
  TpMessage message;
  TpWeak *object;
  TpNotifier *notifier;
} NotifyMessage;

void
tp_notifier_init (TpNotifier *notifier, gpointer object)
{
  tp_home_init (&notifier->home);
  notifier->object = object;
  g_mutex_init (&notifier->lock);
}

TpWeak *
tp_notifier_get_weak (TpNotifier *notifier)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&notifier->lock);

  if (notifier->weak == NULL)
    notifier->weak = tp_weak_new (notifier->object);

  return notifier->weak;
}

/* For dispose, and again for the start of finalize: the object may have been used in between. */
void
tp_notifier_dispose (TpNotifier *notifier)
{
  TpWeak *weak = atomic_load (&notifier->weak);

  if (weak != NULL)
    tp_weak_clear (weak);
}

void
tp_notifier_clear (TpNotifier *notifier)
{
  if (notifier->weak != NULL)
    tp_weak_unref (notifier->weak);

  tp_home_clear (&notifier->home);
  g_slist_free (notifier->pending);
  g_mutex_clear (&notifier->lock);
}

static guint
get_notify_signal (void)
{
  static atomic_uint id;

  if (G_UNLIKELY (tp_relaxed_load (&id) == 0))
    tp_relaxed_store (&id, g_signal_lookup ("notify", G_TYPE_OBJECT));

  return tp_relaxed_load (&id);
}

static gboolean
has_notify_handler (GObject *object, GParamSpec **pspecs, guint n_pspecs)
{
  guint notify = get_notify_signal ();

  /* Each question takes a process-wide lock, and the usual answer to all of them is no. */
  if (g_signal_handler_find (object, G_SIGNAL_MATCH_ID, notify, 0, NULL, NULL, NULL) == 0)
    return FALSE;

  /* Details are matched exactly, so handlers without one need a question of their own. */
  if (g_signal_has_handler_pending (object, notify, 0, TRUE))
    return TRUE;

  for (guint i = 0; i < n_pspecs; i++)
    if (g_signal_has_handler_pending (object, notify, g_param_spec_get_name_quark (pspecs[i]),
                                      TRUE))
      return TRUE;

  return FALSE;
}

/* A subclass may have overridden the class closure of a signal, as those of GJS do. GObject cannot
 * be asked whether it has. */
static gboolean
is_subclass (TpNotifier *notifier)
{
  GType type = G_OBJECT_TYPE (notifier->object);

  return g_type_parent (type) != G_TYPE_OBJECT && !G_TYPE_IS_FINAL (type);
}

/* Whether notifying any of @pspecs may reach a handler. If not, no message is posted, since they
 * would pile up in a program with no main loop. */
gboolean
tp_notifier_has_listener (TpNotifier *notifier, GParamSpec **pspecs, guint n_pspecs)
{
  gboolean has_listener;

  if (G_OBJECT_GET_CLASS (notifier->object)->notify != NULL)
    return TRUE;

  tp_fork_defer ();
  has_listener = (is_subclass (notifier) && tp_home_has_loop (&notifier->home)) ||
                 has_notify_handler (notifier->object, pspecs, n_pspecs);
  tp_fork_allow ();

  return has_listener;
}

static gboolean
do_nothing (GSignalInvocationHint *hint, guint n_values, const GValue *values, gpointer data)
{
  return TRUE;
}

/* A signal that is never emitted. GLib cannot remove a hook that another thread is calling. */
static guint
new_probe_signal (void)
{
  GType type = g_type_register_static_simple (G_TYPE_OBJECT, "TpHookProbe", sizeof (GObjectClass),
                                              NULL, sizeof (GObject), NULL, 0);

  g_type_class_ref (type);

  return g_signal_new ("probe", type, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
}

/* Returns FALSE only if the process has never added an emission hook, to any signal.
 *
 * GObject has no call for this, but it numbers all emission hooks in sequence. So this adds and
 * removes one: if its number equals the count of those added here, nobody else has added any. */
static gboolean
any_signal_has_hook (void)
{
  static GMutex lock;
  static guint signal;
  static gulong n_added;
  static gboolean has_seen_others;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  if (signal == 0)
    signal = new_probe_signal ();

  if (!has_seen_others)
    {
      gulong number = g_signal_add_emission_hook (signal, 0, do_nothing, NULL, NULL);

      g_signal_remove_emission_hook (signal, number);
      has_seen_others = number != ++n_added;
    }

  return has_seen_others;
}

/* Whether emitting @signal may reach anyone, the class handler of a C subclass apart.
 *
 * GObject tells of handlers, but not of class closures or emission hooks. Those are assumed where
 * they could exist, if the caller knows that its message @will_be_delivered and cannot pile up. */
gboolean
tp_notifier_has_signal_listener (TpNotifier *notifier, guint signal, gboolean will_be_delivered)
{
  gboolean has_listener;

  tp_fork_defer ();
  has_listener = g_signal_has_handler_pending (notifier->object, signal, 0, TRUE) ||
                 (will_be_delivered && (is_subclass (notifier) || any_signal_has_hook ()));
  tp_fork_allow ();

  return has_listener;
}

static void
deliver_notifications (TpMessage *message, gboolean orphaned)
{
  g_autofree NotifyMessage *self = (NotifyMessage *) message;
  g_autoptr (GObject) object = tp_weak_get (self->object);

  tp_weak_unref (self->object);
  if (object == NULL || orphaned)
    return;

  g_mutex_lock (&self->notifier->lock);
  tp_relaxed_store (&self->notifier->is_posted, FALSE);
  g_mutex_unlock (&self->notifier->lock);

  tp_notifier_flush (self->notifier, NULL);
}

/* Needs the lock. */
static void
add_pending (TpNotifier *notifier, GParamSpec *pspec)
{
  if (g_slist_find (notifier->pending, pspec) == NULL)
    notifier->pending = g_slist_append (notifier->pending, pspec);
}

/* Has tp_notifier_flush() called soon, through the mailbox of @pool, which may be NULL. */
void
tp_notifier_post (TpNotifier *notifier, TpPool *pool, GParamSpec **pspecs, guint n_pspecs)
{
  g_autoptr (TpMailbox) mailbox = NULL;
  NotifyMessage *message;
  gboolean was_posted;

  g_mutex_lock (&notifier->lock);
  for (guint i = 0; i < n_pspecs; i++)
    add_pending (notifier, pspecs[i]);
  was_posted = atomic_exchange (&notifier->is_posted, TRUE);
  g_mutex_unlock (&notifier->lock);

  if (was_posted)
    return;

  message = g_new (NotifyMessage, 1);
  message->notifier = notifier;
  message->object = tp_weak_ref (tp_notifier_get_weak (notifier));
  mailbox = tp_mailbox_obtain (notifier->home.context_state, pool);
  tp_mailbox_post (mailbox, TP_PRIORITY_NORMAL, &message->message, deliver_notifications);
}

/* Like tp_notifier_post(), but if nothing listens, this only wakes the context. */
void
tp_notifier_notify_later (TpNotifier *notifier, TpPool *pool, GParamSpec **pspecs, guint n_pspecs)
{
  static atomic_size_t n_before_loop;

  if (tp_relaxed_load (&notifier->is_posted) ||
      tp_notifier_has_listener (notifier, pspecs, n_pspecs) ||
      (is_subclass (notifier) && atomic_fetch_add (&n_before_loop, 1) < MAX_MESSAGES_BEFORE_LOOP))
    tp_notifier_post (notifier, pool, pspecs, n_pspecs);
  else
    tp_home_nudge (&notifier->home);
}

/* Emits what is pending, and then @also if that is not NULL. Only for a message being delivered. */
void
tp_notifier_flush (TpNotifier *notifier, GParamSpec *also)
{
  g_autoptr (GSList) pending = NULL;

  g_mutex_lock (&notifier->lock);
  pending = g_steal_pointer (&notifier->pending);
  g_mutex_unlock (&notifier->lock);

  if (notifier->refresh != NULL)
    notifier->refresh (notifier->object);

  /* A handler may silence the object. */
  for (GSList *link = pending; link != NULL && !atomic_load (&notifier->is_silenced);
       link = link->next)
    if (link->data != also)
      g_object_notify_by_pspec (notifier->object, link->data);

  if (also != NULL && !atomic_load (&notifier->is_silenced))
    g_object_notify_by_pspec (notifier->object, also);
}

/* For GObjectClass.dispatch_properties_changed, which every notification passes: those of
 * subclasses too, and those that a thaw on another thread lets out. */
void
tp_notifier_dispatch_properties (TpNotifier *notifier,
                                 gpointer parent_class,
                                 guint n_pspecs,
                                 GParamSpec **pspecs)
{
  if (tp_home_may_emit_here (&notifier->home))
    G_OBJECT_CLASS (parent_class)->dispatch_properties_changed (notifier->object, n_pspecs, pspecs);
  else
    tp_notifier_notify_later (notifier, NULL, pspecs, n_pspecs);
}
