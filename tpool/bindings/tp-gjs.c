/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Telling JavaScript functions from others, and relaying cancellations to their thread. */

#include "tpool/bindings/tp-gjs-private.h"

#include <string.h>

#include "tpool/executor/tp-worker-private.h"
#include "tpool/platform/tp-platform-private.h"

atomic_bool tp_gjs_was_found;

void
tp_gjs_look_for (void)
{
  tp_fork_defer ();
  if (!tp_gjs_is_loaded () && g_type_from_name ("GjsContext") != G_TYPE_INVALID)
    {
      tp_bind_main_thread ();
      tp_relaxed_store (&tp_gjs_was_found, TRUE);
    }
  tp_fork_allow ();
}

/* Each binding makes its callbacks at run time, so they lie in no file. */
static gboolean
is_made_by_binding (GCallback func)
{
  static _Thread_local GCallback known_native;

  if (func == NULL || func == known_native)
    return FALSE;
  if (tp_function_get_file (func) == NULL)
    return TRUE;

  known_native = func;

  return FALSE;
}

/* Python may share the process. Its callbacks come with a destroy notify from its module _gi. */
gboolean
tp_gjs_owns_function (GCallback func, GDestroyNotify destroy)
{
  /* A destroy notify that was seen before GJS was loaded is not GJS's. */
  static _Thread_local GDestroyNotify known_other;
  const char *file;

  if (!tp_gjs_is_loaded () && destroy != known_other)
    tp_gjs_look_for ();
  if (!tp_gjs_is_loaded ())
    known_other = destroy;

  if (!tp_gjs_is_loaded () || !is_made_by_binding (func))
    return FALSE;

  file = destroy != NULL ? tp_function_get_file (G_CALLBACK (destroy)) : NULL;

  return file == NULL || strstr (file, "/_gi.") == NULL;
}

/* PyGObject, for its part, marks each type that it registers. */
gboolean
tp_gjs_owns_method (gpointer klass, GCallback method)
{
  return tp_gjs_is_loaded () && is_made_by_binding (method) &&
         g_type_get_qdata (G_TYPE_FROM_CLASS (klass),
                           g_quark_from_static_string ("PyGObject::custom")) == NULL;
}

/* Stands in for a JavaScript function of any signature that returns nothing. */
void
tp_gjs_refuse (void)
{
  g_critical ("GJS cannot run JavaScript on a worker thread. Use a TpScriptTask, a TpContextTask, "
              "or a task that is written in C or Vala");
}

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
cancelled_cb (gpointer data)
{
  Relay *relay = data;

  if (!atomic_exchange (&relay->is_posted, TRUE))
    tp_mailbox_post (relay->mailbox, TP_PRIORITY_HIGHEST, &g_atomic_rc_box_acquire (relay)->message,
                     deliver_cancellation);
}

/* What to give to a caller that may be JavaScript in place of a future's own cancellable, whose
 * handlers run on any thread. @mailbox is the future's, or NULL. */
GCancellable *
tp_gjs_relay_cancellable (GCancellable *cancellable, TpMailbox *mailbox)
{
  GQuark quark;
  Relay *relay;

  if (!tp_gjs_is_loaded () || mailbox == NULL || tp_home_is_elsewhere (&mailbox->home))
    return cancellable;

  quark = g_quark_from_static_string ("tp-relay");
  relay = g_object_get_qdata (G_OBJECT (cancellable), quark);
  if (relay == NULL)
    {
      relay = g_atomic_rc_box_new0 (Relay);
      relay->mailbox = tp_mailbox_ref (mailbox);
      relay->cancellable = g_cancellable_new ();
      g_object_set_qdata (G_OBJECT (cancellable), quark, relay);
      tp_cancellable_listen (cancellable, cancelled_cb, relay, relay_unref);
    }

  return relay->cancellable;
}
