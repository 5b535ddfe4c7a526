/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The blocks of memory that grow with the backlog: batches of jobs, and slabs of futures.
 *
 * They come from malloc(), which keeps freed memory for as long as anything above it is in use. So
 * after a large burst the library asks for that to be given back to the system.
 */

#pragma once

#include <glib.h>

gpointer tp_block_alloc (gsize size);
void tp_block_free (gpointer block, gsize size);
