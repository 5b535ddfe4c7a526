/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/base/tp-fork-private.h"

#include <pthread.h>

atomic_uint tp_fork_generation;

static void
note_fork (void)
{
  tp_fork_generation++;
}

static void
watch_forks (void)
{
  pthread_atfork (NULL, NULL, note_fork);
}

guint
tp_fork_stamp (void)
{
  static pthread_once_t once = PTHREAD_ONCE_INIT;

  pthread_once (&once, watch_forks);

  return tp_relaxed_load (&tp_fork_generation);
}
