/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Collecting call-outs, and the helper threads that make those that are handed over. */

#include "tpool/util/tp-wait-private.h"

#include <string.h>

#include "tpool/platform/tp-platform-private.h"

/* There are several helper threads, so that a slow handler does not hold up the others. */
#define MAX_HELPERS 32
#define HELPER_IDLE_TIME (100 * G_TIME_SPAN_MILLISECOND)

typedef struct
{
  GDestroyNotify func;
  gpointer data;
} Callout;

static struct
{
  GMutex lock;
  GCond cond;
  GQueue lists; /* of GArray of Callout */
  guint n_threads;
  guint n_idle;
} helpers;

/* Does nothing if @func is NULL. */
void
tp_call_out (GDestroyNotify func, gpointer data)
{
  if (func == NULL)
    return;

  if (G_LIKELY (tp_this_thread.postponements == 0))
    {
      guint depth = tp_fork_suspend_deferral ();

      func (data);
      tp_fork_resume_deferral (depth);
      return;
    }

  if (tp_this_thread.callouts == NULL)
    tp_this_thread.callouts = g_array_new (FALSE, FALSE, sizeof (Callout));
  g_array_append_vals (tp_this_thread.callouts, &(Callout){ func, data }, 1);
}

/* Calls nest. As no user code runs meanwhile, this also defers fork(). */
void
tp_callouts_postpone (void)
{
  if (tp_this_thread.postponements++ == 0)
    tp_fork_defer ();
}

/* Takes @callouts. */
static void
run_callouts (GArray *callouts)
{
  for (guint i = 0; i < callouts->len; i++)
    tp_call_out (g_array_index (callouts, Callout, i).func,
                 g_array_index (callouts, Callout, i).data);

  tp_fork_defer ();
  g_array_unref (callouts);
  tp_fork_allow ();
}

/* Ends a postponement. If it is the outermost, the call-outs are made here and now. */
void
tp_callouts_run (void)
{
  if (--tp_this_thread.postponements > 0)
    return;

  tp_fork_allow ();
  if (tp_this_thread.callouts != NULL)
    run_callouts (g_steal_pointer (&tp_this_thread.callouts));
}

/* Helper threads */

static gpointer
helper_main (gpointer data)
{
  gboolean has_timed_out = FALSE;

  g_mutex_lock (&helpers.lock);
  while (helpers.lists.length > 0 || !has_timed_out)
    {
      GList *link = g_queue_pop_head_link (&helpers.lists);

      if (link == NULL)
        {
          helpers.n_idle++;
          has_timed_out = !g_cond_wait_until (&helpers.cond, &helpers.lock,
                                              g_get_monotonic_time () + HELPER_IDLE_TIME);
          helpers.n_idle--;
          continue;
        }

      g_mutex_unlock (&helpers.lock);
      run_callouts (link->data);
      g_free (link);
      has_timed_out = FALSE;
      g_mutex_lock (&helpers.lock);
    }
  helpers.n_threads--;
  g_mutex_unlock (&helpers.lock);

  return NULL;
}

static void
forget_helpers (void)
{
  memset (&helpers, 0, sizeof helpers);
}

/* Takes @callouts, unless there is no helper thread and none can be started. */
static gboolean
give_to_helper (GArray *callouts)
{
  static gsize once;
  g_autoptr (GMutexLocker) locker = NULL;
  GList *link;

  tp_fork_watch (&once, forget_helpers);
  locker = g_mutex_locker_new (&helpers.lock);
  if (helpers.n_idle > helpers.lists.length)
    g_cond_signal (&helpers.cond);
  else if (helpers.n_threads < MAX_HELPERS && tp_spawn ("tpool-helper", helper_main, NULL, NULL))
    helpers.n_threads++;

  if (helpers.n_threads == 0)
    return FALSE;

  link = g_new0 (GList, 1);
  link->data = callouts;
  g_queue_push_tail_link (&helpers.lists, link);

  return TRUE;
}

/* Like tp_callouts_run(), but a helper thread makes the call-outs. */
void
tp_callouts_hand_over (void)
{
  if (tp_this_thread.postponements == 1 && tp_this_thread.callouts != NULL &&
      give_to_helper (tp_this_thread.callouts))
    tp_this_thread.callouts = NULL;

  tp_callouts_run ();
}

/* Cancellables */

typedef struct
{
  GDestroyNotify func;
  gpointer data;
  GDestroyNotify destroy;
} Listener;

static void
cancelled_cb (GCancellable *cancellable, gpointer data)
{
  Listener *listener = data;

  /* User code that touched the cancellable from inside its emission would deadlock. */
  tp_callouts_postpone ();
  listener->func (listener->data);
  tp_callouts_hand_over ();
}

static void
listener_free (gpointer data, GClosure *closure)
{
  g_autofree Listener *listener = data;

  /* A handler that is disconnected during its emission is freed inside that. */
  tp_callouts_postpone ();
  listener->destroy (listener->data);
  tp_callouts_hand_over ();
}

/* Calls @func when @cancellable is cancelled, or now if it is already. A race can call it twice.
 *
 * This replaces g_cancellable_connect(), because g_cancellable_disconnect() waits for running
 * handlers and so cannot be called from one. Disconnect with tp_clear_signal_handler(), from
 * any thread. @func may still be running then, which is why the handler owns @data. */
gulong
tp_cancellable_listen (GCancellable *cancellable,
                       GDestroyNotify func,
                       gpointer data,
                       GDestroyNotify destroy)
{
  Listener listener = { func, data, destroy };
  gulong handler;

  tp_fork_defer ();
  handler = g_signal_connect_data (cancellable, "cancelled", G_CALLBACK (cancelled_cb),
                                   g_memdup2 (&listener, sizeof listener), listener_free,
                                   G_CONNECT_DEFAULT);
  tp_fork_allow ();

  if (g_cancellable_is_cancelled (cancellable))
    func (data);

  return handler;
}
