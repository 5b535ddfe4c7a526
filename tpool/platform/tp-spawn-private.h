/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Starting threads at the right niceness.
 *
 * A thread inherits the niceness of its creator and cannot lower it again. So a worker that was
 * made nicer must not create threads itself, or a background task that submits to another pool
 * would slow that pool for good. It has a spawner do it: a thread that was never made nicer.
 */

#pragma once

#include <glib.h>

typedef struct _TpSpawner TpSpawner;

/* Creates a thread; it is called on a thread of ordinary niceness. */
typedef gboolean (*TpSpawnFunc) (gpointer data, GError **error);

gboolean tp_spawn_with (TpSpawnFunc func, gpointer data, GError **error);
gboolean tp_spawn (const char *name, GThreadFunc func, gpointer data, GError **error);

TpSpawner *tp_spawner_obtain (GError **error);
void tp_spawner_release (TpSpawner *spawner);
void tp_spawner_make_thread_nice (TpSpawner *spawner, int nice);
