/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/context/tp-home-private.h"

/* Unlike a GThread's address it is never used again, and unlike a reference to one it does not keep
 * the stack of a thread that has exited. */
static gsize
get_thread_number (void)
{
  static atomic_size_t n_threads;
  static _Thread_local gsize number;

  if (G_UNLIKELY (number == 0))
    number = atomic_fetch_add_explicit (&n_threads, 1, memory_order_relaxed) + 1;

  return number;
}

void
tp_home_init (TpHome *home)
{
  home->context = g_main_context_ref_thread_default ();
  home->thread = get_thread_number ();
}

void
tp_home_copy (TpHome *home, const TpHome *source)
{
  home->context = g_main_context_ref (source->context);
  home->thread = source->thread;
}

void
tp_home_clear (TpHome *home)
{
  g_clear_pointer (&home->context, g_main_context_unref);
}

gboolean
tp_home_is_here (const TpHome *home)
{
  if (tp_delivery_is_under_way (home->context))
    return TRUE;
  if (home->thread != get_thread_number ())
    return g_main_context_is_owner (home->context);
  if (!g_main_context_acquire (home->context))
    return FALSE;

  g_main_context_release (home->context);

  return TRUE;
}

/* Releases the data of a callback on the spot, unless GJS could not bear that. */
void
tp_home_release (const TpHome *home, GDestroyNotify destroy, gpointer data)
{
  if (destroy == NULL)
    return;

  if (!tp_hosts_gjs () || (tp_home_is_here (home) && tp_worker_get_current () == NULL))
    destroy (data);
  else
    tp_delivery_call (home->context, NULL, NULL, data, destroy);
}
