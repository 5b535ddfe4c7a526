/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/object/tp-executor.h>

G_BEGIN_DECLS

TPOOL_EXPORT char *tp_executor_dump (TpExecutor *self);

G_END_DECLS
