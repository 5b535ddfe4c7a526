/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include <tpool/tpool.h>

#include "bench.h"

/* The executor of the measurement under way. */
extern TpExecutor *executor;

void open_executor (void);
guint64 close_executor (void);

/* Runs bench_task() and returns the id. */
void future_work (TpFuture *future, gpointer id);
TpTask *new_task (gsize id);

/* A TpItemSource of the ids. Its data is an int that starts at 0. */
gboolean next_id (gpointer *out_item, gpointer data);

/* Waits for a future, which must succeed, and drops it. */
void consume (TpFuture *future);

/* bench_main_loop(), with an executor. */
void run_on_main_loop (void (*submit) (gpointer id));
