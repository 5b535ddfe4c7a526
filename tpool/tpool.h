/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#define TPOOL_INSIDE

#include <tpool/tp-bindings.h>
#include <tpool/tp-channel.h>
#include <tpool/tp-checksum-task.h>
#include <tpool/tp-context-task.h>
#include <tpool/tp-enum-types.h>
#include <tpool/tp-enums.h>
#include <tpool/tp-executor.h>
#include <tpool/tp-future.h>
#include <tpool/tp-map.h>
#include <tpool/tp-script-task.h>
#include <tpool/tp-task-group.h>
#include <tpool/tp-task.h>
#include <tpool/tp-types.h>
#include <tpool/tp-version.h>
#include <tpool/tp-worker.h>

#undef TPOOL_INSIDE
