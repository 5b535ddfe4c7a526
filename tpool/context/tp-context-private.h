/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Getting to a main context.
 *
 * All that tpool does on a context arrives there as a *message* in a *mailbox*. Each pool has a
 * mailbox for each context that it posts to, so that it can deliver its own messages without a main
 * loop. A mailbox has a lock-free list for each priority, with many producers. Its one consumer is
 * the thread that has acquired the context.
 *
 * Nothing here keeps a context alive: a task that waited in the mailbox of a context that has been
 * dropped would keep that context, and itself, for ever. When a context goes, its messages are
 * *orphaned*.
 */

#pragma once

#include "tpool/queue/tp-work-queue-private.h"

typedef struct _TpPool TpPool;
typedef struct _TpMessage TpMessage;

/* All that tpool keeps for one GMainContext: its sources, its mailboxes, and which thread runs it.
 * It is reference counted, and can outlive the context. */
typedef struct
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

  /* Guarded by tp_context_lock. */
  GSource *source; /* the context owns it; NULL once the context is gone */
  guint n_waking;  /* threads that are calling into the source */
  GHashTable *mailboxes;
  GQueue ready[TP_N_PRIORITIES]; /* the lists that have messages; each keeps its mailbox */
} TpContextState;

/* A *home* is the context on which an object was made. It counts as belonging to the thread that
 * made the object only until some thread is seen running the context. */
typedef struct
{
  TpContextState *context_state;
  /* The number of the thread that made the object. It is 0 for a worker, whose thread-default
   * context is the global one only because it has none of its own. */
  gsize thread;
} TpHome;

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
  GList ready_link; /* guarded by tp_context_lock; its data is the mailbox */
  TP_CACHE_GAP;
  _Atomic (TpMessage *) tail; /* NULL if the list is empty */
  TP_CACHE_GAP;
} TpMessageList;

typedef struct
{
  TpPool *pool; /* a reference, or NULL */
  TpHome home;  /* with the thread that first asked for the mailbox */
  TP_CACHE_GAP;
  atomic_int ref_count;
  TpMessageList lists[TP_N_PRIORITIES]; /* from the highest priority down */
} TpMailbox;

/* A notifier keeps an object's `notify` signals on its home, and coalesces them. */
typedef struct
{
  TpHome home;
  GObject *object;                   /* which this is part of */
  void (*refresh) (GObject *object); /* notifies more, before the pending properties; or NULL */
  atomic_bool is_silenced;           /* what is pending is dropped, not emitted */

  GMutex lock;
  _Atomic (TpWeak *) weak; /* made on first use, under the lock */
  GSList *pending;         /* of GParamSpec; guarded by the lock */
  atomic_bool is_posted;   /* written under the lock */
} TpNotifier;

/* The callback of one asynchronous call, and what its GAsyncResult is to carry. The operation is a
 * future, and the callback is a message, where a GTask would make an idle source for each. */
typedef struct
{
  gpointer source_object; /* or NULL */
  gpointer tag;
  GAsyncReadyCallback callback; /* or NULL */
  gpointer user_data;
  GPtrArray *items;    /* for the finish function, whatever the outcome; or NULL */
  TpPriority priority; /* of the message */
} TpAsyncCall;

/* Never call into a GSource or a GMainContext under this lock: freeing a context takes it. */
extern GMutex tp_context_lock;

/* tp-home.c */
TpContextState *tp_context_state_find (GMainContext *context);
TpContextState *tp_context_state_get (GMainContext *context);

void tp_context_wake (TpContextState *state);
void tp_context_claim (TpContextState *state);
gboolean tp_caller_runs_context (GMainContext *context);
void tp_bind_main_thread (void);
void tp_home_init (TpHome *home);
void tp_home_copy (TpHome *home, const TpHome *source);
void tp_home_clear (TpHome *home);
gboolean tp_home_belongs_to (const TpHome *home, gsize thread);
gboolean tp_home_is_here (const TpHome *home);
gboolean tp_home_is_elsewhere (const TpHome *home);
gboolean tp_home_may_emit_here (const TpHome *home);
gboolean tp_home_has_loop (const TpHome *home);
void tp_home_nudge (const TpHome *home);
void tp_home_release (const TpHome *home, GDestroyNotify destroy, gpointer data);

/* tp-mailbox.c */
TpMailbox *tp_mailbox_find (TpContextState *state, TpPool *pool);
TpMailbox *tp_mailbox_obtain (TpContextState *state, TpPool *pool);
void tp_mailbox_unref (TpMailbox *mailbox);
TpMessage *tp_mailbox_pop (TpMailbox *mailbox, guint rank, gboolean *was_last);
void tp_mailbox_drain (TpMailbox *mailbox, guint rank, TpMessage *last, gboolean orphaned);
void tp_mailbox_recover_from_fork (gpointer key, gpointer value, gpointer data);
void tp_mailbox_post (TpMailbox *mailbox,
                      TpPriority priority,
                      TpMessage *message,
                      TpMessageFunc deliver);
void tp_context_call (TpContextState *state,
                      TpPool *pool,
                      TpPriority priority,
                      GDestroyNotify func,
                      gpointer data,
                      GDestroyNotify destroy);

/* tp-delivery-source.c */
GSource *tp_context_attach_sources (TpContextState *state, GDestroyNotify destroyed);
void tp_pool_flush_mailbox (TpPool *pool);

/* tp-notifier.c */
void tp_notifier_init (TpNotifier *notifier, gpointer object);
void tp_notifier_dispose (TpNotifier *notifier);
void tp_notifier_clear (TpNotifier *notifier);
TpWeak *tp_notifier_get_weak (TpNotifier *notifier);
gboolean
tp_notifier_has_signal_listener (TpNotifier *notifier, guint signal, gboolean will_be_delivered);
gboolean tp_notifier_has_listener (TpNotifier *notifier, GParamSpec **pspecs, guint n_pspecs);
void tp_notifier_post (TpNotifier *notifier, TpPool *pool, GParamSpec **pspecs, guint n_pspecs);
void
tp_notifier_notify_later (TpNotifier *notifier, TpPool *pool, GParamSpec **pspecs, guint n_pspecs);
void tp_notifier_flush (TpNotifier *notifier, GParamSpec *also);
void tp_notifier_dispatch_properties (TpNotifier *notifier,
                                      gpointer parent_class,
                                      guint n_pspecs,
                                      GParamSpec **pspecs);

/* tp-async.c */
void tp_async_call_now (const TpAsyncCall *call, TpFuture *outcome);
void tp_async_call_when_ended (const TpAsyncCall *call,
                               TpFuture *operation,
                               TpPool *pool,
                               GCancellable *cancellable);
void tp_async_call_with_error (const TpAsyncCall *call, TpPool *pool, GError *error);
void tp_async_add_timeout (TpFuture *operation, gint64 deadline, GFunc func, gpointer data);
GPtrArray *tp_async_get_items (GAsyncResult *result);
TpFuture *tp_async_get_outcome (GAsyncResult *result);
TpFuture *
tp_async_finish (GAsyncResult *result, gpointer source_object, gpointer tag, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpMailbox, tp_mailbox_unref)

static inline TpMailbox *
tp_mailbox_ref (TpMailbox *mailbox)
{
  tp_ref (&mailbox->ref_count);

  return mailbox;
}

/* The context on which the calling thread wants its callbacks. */
static inline GMainContext *
tp_get_caller_context (void)
{
  GMainContext *context = tp_this_thread.caller_context;

  if (context == NULL)
    context = g_main_context_get_thread_default ();

  return context != NULL ? context : g_main_context_default ();
}

/* Makes tp_get_caller_context() return @context on this thread, without acquiring it; NULL ends
 * that. Returns the previous override, or NULL. */
static inline GMainContext *
tp_swap_caller_context (GMainContext *context)
{
  GMainContext *before = tp_this_thread.caller_context;

  tp_this_thread.caller_context = context;

  return before;
}

/* What TpHome.thread is to be for something that the calling thread makes. */
static inline gsize
tp_get_home_thread (void)
{
  return tp_this_thread.worker == NULL ? tp_get_thread_number () : 0;
}
