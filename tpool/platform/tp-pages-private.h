/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Memory straight from the system, which can be given back without touching the program's heap. */

#pragma once

#include <glib.h>

/* If this is FALSE, use malloc() and none of the functions below. */
gboolean tp_pages_are_available (void);

gpointer tp_pages_map (gsize size, gboolean prefault);
void tp_pages_unmap (gpointer start, gsize size);
void tp_pages_discard (gpointer start, gsize size);
