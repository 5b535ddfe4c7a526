/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#define TPOOL_INSIDE

#include <tpool/base/tp-enums.h>
#include <tpool/base/tp-executor-error.h>
#include <tpool/base/tp-types.h>
#include <tpool/compose/tp-binding.h>
#include <tpool/compose/tp-caller.h>
#include <tpool/compose/tp-chain.h>
#include <tpool/compose/tp-close.h>
#include <tpool/compose/tp-combine.h>
#include <tpool/compose/tp-dump.h>
#include <tpool/compose/tp-future-async.h>
#include <tpool/compose/tp-gtask.h>
#include <tpool/compose/tp-invoke.h>
#include <tpool/compose/tp-map.h>
#include <tpool/compose/tp-parallel-for.h>
#include <tpool/compose/tp-room.h>
#include <tpool/compose/tp-submit-task.h>
#include <tpool/compose/tp-task-group.h>
#include <tpool/core/tp-future-control.h>
#include <tpool/core/tp-worker.h>
#include <tpool/delivery/tp-future-cancellable.h>
#include <tpool/future/tp-future.h>
#include <tpool/object/tp-executor.h>
#include <tpool/object/tp-task.h>
#include <tpool/tasks/tp-checksum-task.h>
#include <tpool/tasks/tp-context-task.h>
#include <tpool/tasks/tp-script-error.h>
#include <tpool/tasks/tp-script-task.h>
#include <tpool/tp-enum-types.h>
#include <tpool/tp-version.h>

#undef TPOOL_INSIDE
