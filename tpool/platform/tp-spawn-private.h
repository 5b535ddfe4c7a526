/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Starting threads that have the process's scheduling, whichever thread asks for them.
 *
 * A thread inherits its creator's niceness and policy, and needs a privilege to raise them again. So
 * a thread that has been lowered does not create threads itself. It asks the *spawner*: one thread
 * with the process's scheduling, which sleeps for as long as any pool has not terminated.
 */

#pragma once

#include <glib.h>

#include "tpool/platform/tp-scheduling-private.h"

/* Creates a thread in its own way. It is called on a thread that has the process's scheduling. */
typedef gboolean (*TpSpawnFunc) (gpointer data, GError **error);

gboolean tp_spawn (const char *name, GThreadFunc func, gpointer data, GError **error);
gboolean tp_spawn_with (TpSpawnFunc func, gpointer data, GError **error);

/* One pair for the life of each pool. */
void tp_spawner_hold (void);
void tp_spawner_release (void);

gboolean tp_thread_is_demoted (void);
