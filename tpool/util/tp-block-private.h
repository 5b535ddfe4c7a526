/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Memory for what grows with the backlog, such as futures and batches.
 *
 * malloc() would take longer than all the rest of a submission, and would keep a burst's memory for
 * good. Blocks come from memory that tpool maps itself.
 */

#pragma once

#include <glib.h>

/* A block is aligned to 16 bytes, and is not cleared. Any thread may free it. */
gpointer tp_block_alloc (gsize size);
void tp_block_free (gpointer block, gsize size);

gint64 tp_heap_trim (void);
void tp_heap_trim_before_exit (void);
