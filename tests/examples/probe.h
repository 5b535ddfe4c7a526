/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Watches the thumbnails example from outside, through the linker's --wrap. */

#pragma once

#include <stdatomic.h>
#include <tpool/tpool.h>

typedef struct
{
  TpExecutor *pool; /* weak; set by the first submission */
  atomic_int n_submitted;
  atomic_int n_delivered;
  atomic_int n_cancelled; /* of those delivered */
  atomic_int n_textures;  /* ever made, those of held workers included */
  atomic_int n_alive;     /* watched objects: each task, cancellable, group and texture */
} Probe;

extern Probe probe;

void probe_watch (gpointer object);

/* While held, a worker that has decoded a picture waits before it returns it. */
void probe_hold_workers (gboolean hold);
