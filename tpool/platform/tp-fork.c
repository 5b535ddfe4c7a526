/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/platform/tp-fork-private.h"

#include <pthread.h>

atomic_uint tp_fork_generation;

static void
note_fork (void)
{
  tp_fork_generation++;
}

/* Has @in_child called after each later fork(). @once is a static variable that belongs to it. */
void
tp_fork_watch (gsize *once, void (*in_child) (void))
{
  if (g_once_init_enter (once))
    {
      pthread_atfork (NULL, NULL, in_child);
      g_once_init_leave (once, 1);
    }
}

guint
tp_fork_stamp (void)
{
  static gsize once;

  tp_fork_watch (&once, note_fork);

  return tp_relaxed_load (&tp_fork_generation);
}
