/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/object/tp-executor.h>

G_BEGIN_DECLS

TPOOL_EXPORT void tp_executor_run_gtask (TpExecutor *self, GTask *task, GTaskThreadFunc func);

G_END_DECLS
