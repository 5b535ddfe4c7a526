/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-task.h>

G_BEGIN_DECLS

#define TP_TYPE_CHECKSUM_TASK (tp_checksum_task_get_type ())

TPOOL_EXPORT
G_DECLARE_FINAL_TYPE (TpChecksumTask, tp_checksum_task, TP, CHECKSUM_TASK, TpTask)

TPOOL_EXPORT TpTask *tp_checksum_task_new (GFile *file, GChecksumType checksum_type);

TPOOL_EXPORT GFile *tp_checksum_task_get_file (TpChecksumTask *self);
TPOOL_EXPORT GChecksumType tp_checksum_task_get_checksum_type (TpChecksumTask *self);

G_END_DECLS
