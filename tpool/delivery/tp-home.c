/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/delivery/tp-home-private.h"

void
tp_home_init (TpHome *home)
{
  home->context = g_main_context_ref_thread_default ();
  home->thread = g_thread_ref (g_thread_self ());
}

void
tp_home_copy (TpHome *home, const TpHome *source)
{
  home->context = g_main_context_ref (source->context);
  home->thread = g_thread_ref (source->thread);
}

void
tp_home_clear (TpHome *home)
{
  g_clear_pointer (&home->context, g_main_context_unref);
  g_clear_pointer (&home->thread, g_thread_unref);
}

gboolean
tp_home_is_here (const TpHome *home)
{
  if (tp_delivery_is_under_way (home->context))
    return TRUE;
  if (home->thread != g_thread_self ())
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
