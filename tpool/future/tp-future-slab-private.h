/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Memory for futures. A general allocator would take longer than all the rest of a submission. */

#pragma once

#include "tpool/future/tp-future-private.h"

/* The memory is not cleared, and @index has to be given back with it. */
TpFuture *tp_future_slab_alloc (guint *index);
void tp_future_slab_free (TpFuture *future, guint index);
