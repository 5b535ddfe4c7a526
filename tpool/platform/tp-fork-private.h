/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Telling what was made in this process from what a fork() copied without its threads. */

#pragma once

#include "tpool/util/tp-util-private.h"

/* Changes only in a new child, which has one thread. */
extern atomic_uint tp_fork_generation;

void tp_fork_watch (gsize *once, void (*in_child) (void));
guint tp_fork_stamp (void);

static inline gboolean
tp_fork_happened_since (guint stamp)
{
  return G_UNLIKELY (stamp != tp_relaxed_load (&tp_fork_generation));
}
