/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Keeping JavaScript off other threads.
 *
 * GJS crashes if one of its functions is called, or even released, on a thread other than its own.
 * It means to refuse such a call, but does not survive one that comes during a garbage collection.
 */

#pragma once

#include "tpool/context/tp-context-private.h"

extern atomic_bool tp_gjs_was_found;

void tp_gjs_look_for (void);
gboolean tp_gjs_owns_function (GCallback func, GDestroyNotify destroy);
gboolean tp_gjs_owns_method (gpointer klass, GCallback method);
void tp_gjs_refuse (void);
GCancellable *tp_gjs_relay_cancellable (GCancellable *cancellable, TpMailbox *mailbox);

/* tp-js-collector.c */
void tp_js_release_collector (void);
void tp_js_collect (void);
void tp_js_prepare_callback (GCallback callback);

/* As of the last tp_gjs_look_for(), which runs whenever JavaScript could hand something over. */
static inline gboolean
tp_gjs_is_loaded (void)
{
  return G_UNLIKELY (tp_relaxed_load (&tp_gjs_was_found));
}

/* For the arguments of a function that hands @func, which returns nothing, to other threads. If
 * that is JavaScript, it is released now, on its own thread, and tp_gjs_refuse() takes its
 * place. */
#define TP_GJS_SCREEN(func, data, destroy)                                                         \
  G_STMT_START                                                                                     \
  {                                                                                                \
    if ((destroy) != NULL && tp_gjs_owns_function (G_CALLBACK (func), (destroy)))                  \
      {                                                                                            \
        (destroy) (data);                                                                          \
        (func) = (gpointer) tp_gjs_refuse;                                                         \
        (data) = NULL;                                                                             \
        (destroy) = NULL;                                                                          \
      }                                                                                            \
  }                                                                                                \
  G_STMT_END

/* Whether a worker may call a virtual function. If not, this logs why. */
static inline gboolean
tp_gjs_allows_method (gpointer klass, GCallback method)
{
  if (!tp_gjs_is_loaded () || !tp_gjs_owns_method (klass, method))
    return TRUE;

  tp_gjs_refuse ();

  return FALSE;
}

/* For a virtual function that only workers call, and that returns nothing. If it is JavaScript,
 * tp_gjs_refuse() takes its place in the class. */
static inline void
tp_gjs_screen_method (gpointer klass, GCallback *method)
{
  if (tp_gjs_is_loaded () && tp_gjs_owns_method (klass, *method))
    *method = tp_gjs_refuse;
}
