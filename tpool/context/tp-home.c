/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The TpContextState of each main context, and deciding which thread that context belongs to.
 *
 * GLib only tells whether the calling thread has acquired a context at this moment. Trying to
 * acquire it, to find out more, would make g_application_run() fail on the thread that it does
 * belong to. So TpContextState.thread records the last thread that was seen to have acquired it.
 * Until there is one, the context belongs to the thread that made the object in question and, if it
 * is the global default context, to the process's first thread. */

#include "tpool/context/tp-context-private.h"

GMutex tp_context_lock;

/* Guarded by the lock. */
static GHashTable *states; /* by context */
static GCond waking_done;

static _Atomic (TpContextState *) default_state; /* that context is never freed */
static _Thread_local TpContextState *being_woken;
static atomic_bool main_thread_is_bound;

/* Forking */

static void
lock_states (void)
{
  g_mutex_lock (&tp_context_lock);
}

static void
unlock_states (void)
{
  g_mutex_unlock (&tp_context_lock);
}

static void
recover_state (gpointer context, gpointer value, gpointer data)
{
  TpContextState *state = value;

  if (tp_relaxed_load (&state->thread) != tp_get_thread_number ())
    tp_relaxed_store (&state->thread, 0);

  state->n_waking = 0;
  atomic_store (&state->is_woken, FALSE);
  g_hash_table_foreach (state->mailboxes, tp_mailbox_recover_from_fork, NULL);
}

static void
recover_states (void)
{
  if (states != NULL)
    g_hash_table_foreach (states, recover_state, NULL);
  unlock_states ();
}

/* States */

static void
state_unref (TpContextState *state)
{
  if (!tp_unref (&state->ref_count))
    return;

  g_hash_table_unref (state->mailboxes);
  g_free (state);
}

/* The context is being freed. It is unlocked, and stays usable until this returns. */
static void
source_destroyed (gpointer data)
{
  TpContextState *state = data;
  GPtrArray *ready[TP_N_PRIORITIES];

  lock_states ();
  if (g_hash_table_lookup (states, state->context) == state)
    g_hash_table_remove (states, state->context);
  state->source = NULL;

  for (guint rank = 0; rank < TP_N_PRIORITIES; rank++)
    {
      ready[rank] = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_mailbox_unref);
      for (GList *link = state->ready[rank].head; link != NULL; link = link->next)
        g_ptr_array_add (ready[rank], tp_mailbox_ref (link->data));
    }

  /* From GLib 2.86, waking a context can drop the last reference to it, and so lead here. */
  while (state->n_waking > (being_woken == state))
    g_cond_wait (&waking_done, &tp_context_lock);
  unlock_states ();

  for (guint rank = 0; rank < TP_N_PRIORITIES; rank++)
    {
      for (guint i = 0; i < ready[rank]->len; i++)
        tp_mailbox_drain (ready[rank]->pdata[i], rank, NULL, TRUE);
      g_ptr_array_unref (ready[rank]);
    }

  state_unref (state);
}

/* Gives NULL if tpool has never used @context. */
TpContextState *
tp_context_state_find (GMainContext *context)
{
  TpContextState *state = atomic_load (&default_state);

  if (state != NULL && state->context == context)
    return state;

  lock_states ();
  state = states != NULL ? g_hash_table_lookup (states, context) : NULL;
  unlock_states ();

  return state;
}

static TpContextState *
state_new (GMainContext *context)
{
  static TpForkHandlers fork_handlers = { lock_states, unlock_states, recover_states };
  TpContextState *state = g_new0 (TpContextState, 1);

  tp_fork_add_handlers (&fork_handlers);
  atomic_init (&state->ref_count, 1);
  state->context = context;
  state->mailboxes = g_hash_table_new (NULL, NULL);
  state->source = tp_context_attach_sources (state, source_destroyed);

  lock_states ();
  if (states == NULL)
    states = g_hash_table_new (NULL, NULL);
  g_hash_table_insert (states, context, state);
  unlock_states ();

  if (context == g_main_context_default ())
    atomic_store (&default_state, state);

  return state;
}

/* The state lasts at least as long as @context. */
TpContextState *
tp_context_state_get (GMainContext *context)
{
  static GMutex making_lock;
  TpContextState *state = tp_context_state_find (context);

  if (state != NULL)
    return state;

  tp_fork_defer ();
  g_mutex_lock (&making_lock);
  state = tp_context_state_find (context);
  if (state == NULL)
    state = state_new (context);
  g_mutex_unlock (&making_lock);
  tp_fork_allow ();

  return state;
}

/* Makes the context's next iteration return, after a dispatch. Until that has happened, further
 * calls cost one load. The caller must own a reference to @state, or to its context. */
void
tp_context_wake (TpContextState *state)
{
  TpContextState *outer;
  GSource *source;

  if (atomic_load (&state->is_woken) || atomic_exchange (&state->is_woken, TRUE))
    return;

  tp_fork_defer ();
  lock_states ();
  source = state->source;
  state->n_waking++;
  unlock_states ();

  outer = being_woken;
  being_woken = state;
  if (source != NULL)
    g_source_set_ready_time (source, 0);
  being_woken = outer;

  lock_states ();
  state->n_waking--;
  if (state->source == NULL)
    g_cond_broadcast (&waking_done);
  unlock_states ();
  tp_fork_allow ();
}

/* Whose context it is */

static void
forget_thread (gpointer context, gpointer value, gpointer number)
{
  TpContextState *state = value;
  gsize expected = GPOINTER_TO_SIZE (number);

  if (atomic_compare_exchange_strong (&state->thread, &expected, 0))
    tp_relaxed_store (&state->has_lost_thread, TRUE);
}

static void
thread_exited (gpointer number)
{
  lock_states ();
  g_hash_table_foreach (states, forget_thread, number);
  unlock_states ();
}

/* Records that the context belongs to the calling thread, which has acquired it. */
void
tp_context_claim (TpContextState *state)
{
  static GPrivate at_exit = G_PRIVATE_INIT (thread_exited);
  gsize number = tp_get_thread_number ();

  if (tp_relaxed_load (&state->thread) == number)
    return;

  tp_relaxed_store (&state->thread, number);
  g_private_set (&at_exit, GSIZE_TO_POINTER (number));
}

/* Says that the main thread runs an interpreter whose data no other thread may release. From now
 * on that thread counts as running its contexts, whether it has acquired them or not. */
void
tp_bind_main_thread (void)
{
  tp_relaxed_store (&main_thread_is_bound, TRUE);
}

static gboolean
is_bound (const TpHome *home)
{
  return G_UNLIKELY (tp_relaxed_load (&main_thread_is_bound)) &&
         tp_home_belongs_to (home, tp_relaxed_load (&tp_main_thread_number));
}

/* If the calling thread has acquired @context, which must be alive, this records that. */
static gboolean
claim_if_acquired (GMainContext *context)
{
  gboolean is_acquired;

  tp_fork_defer ();
  is_acquired = g_main_context_is_owner (context);
  tp_fork_allow ();

  if (is_acquired)
    tp_context_claim (tp_context_state_get (context));

  return is_acquired;
}

/* Whether the calling thread can be counted on to iterate @context, its thread-default one. */
gboolean
tp_caller_runs_context (GMainContext *context)
{
  if (tp_this_thread.worker != NULL && context == g_main_context_default ())
    return FALSE;

  return claim_if_acquired (context) ||
         (G_UNLIKELY (tp_relaxed_load (&main_thread_is_bound)) &&
          tp_get_thread_number () == tp_relaxed_load (&tp_main_thread_number));
}

/* Homes */

void
tp_home_init (TpHome *home)
{
  tp_home_copy (
      home, &(TpHome){ tp_context_state_get (tp_get_caller_context ()), tp_get_home_thread () });
}

void
tp_home_copy (TpHome *home, const TpHome *source)
{
  *home = *source;
  tp_ref (&home->context_state->ref_count);
}

void
tp_home_clear (TpHome *home)
{
  g_clear_pointer (&home->context_state, state_unref);
}

static gboolean
is_default (const TpHome *home)
{
  return home->context_state == tp_relaxed_load (&default_state);
}

/* The one answer to whose context @home is. @thread is from tp_get_thread_number(). */
gboolean
tp_home_belongs_to (const TpHome *home, gsize thread)
{
  gsize seen = tp_relaxed_load (&home->context_state->thread);

  if (seen != 0)
    return thread == seen;

  return thread == home->thread ||
         (thread == tp_relaxed_load (&tp_main_thread_number) && is_default (home));
}

/* Whether @home belongs to the calling thread. If this thread has acquired it, that is recorded
 * first. */
gboolean
tp_home_is_here (const TpHome *home)
{
  GMainContext *context = home->context_state->context;
  gsize thread = tp_get_thread_number ();

  /* A private context may have been freed, so GLib is asked only about the default context and the
   * calling thread's own. */
  if (tp_relaxed_load (&home->context_state->thread) != thread &&
      (is_default (home) ||
       tp_context_state_find (tp_get_caller_context ()) == home->context_state))
    claim_if_acquired (context);

  return tp_home_belongs_to (home, thread);
}

/* Whether a living thread is known to run the context, so that messages will not pile up. */
gboolean
tp_home_has_loop (const TpHome *home)
{
  return tp_relaxed_load (&home->context_state->thread) != 0 || is_bound (home);
}

/* Whether another thread runs the context, so that its data must be posted there to be freed. */
gboolean
tp_home_is_elsewhere (const TpHome *home)
{
  return tp_home_has_loop (home) && !tp_home_belongs_to (home, tp_get_thread_number ());
}

/* Whether a signal may be emitted inside the present call, instead of being posted. Posting is
 * always safe. So once a thread that ran the context has exited, this says no until another is seen
 * to run it. */
gboolean
tp_home_may_emit_here (const TpHome *home)
{
  return tp_home_is_here (home) &&
         (tp_home_has_loop (home) || !tp_relaxed_load (&home->context_state->has_lost_thread));
}

/* Makes a blocked iteration of the context return. That is for a change that has no handler, in
 * case a program calls g_main_context_iteration() until it sees that change. */
void
tp_home_nudge (const TpHome *home)
{
  TpContextState *state = home->context_state;

  if (tp_relaxed_load (&state->thread) == tp_get_thread_number ())
    return;

  /* A wake-up leaves no source pending, but only tp_context_wake() is safe for a context that may
   * be going. */
  if (!is_default (home))
    tp_context_wake (state);
  else if (!atomic_load (&state->is_nudged) && !atomic_exchange (&state->is_nudged, TRUE))
    g_main_context_wakeup (state->context);
}

/* Calls @destroy on this thread, unless the data may be that of an interpreter on another thread;
 * see tp_bind_main_thread(). */
void
tp_home_release (const TpHome *home, GDestroyNotify destroy, gpointer data)
{
  if (destroy != NULL && is_bound (home) && !tp_home_is_here (home))
    tp_context_call (home->context_state, NULL, TP_PRIORITY_NORMAL, NULL, data, destroy);
  else
    tp_call_out (destroy, data);
}
