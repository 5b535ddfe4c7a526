/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* One submission of a TpTask: what ties its future to the task, its group, its cancellables and its
 * callback, from the call that submits it to its delivery. */

#pragma once

#include "tpool/context/tp-async-private.h"
#include "tpool/task/tp-task-group-private.h"

/* Each of @schedule, @cancellable and @call may be NULL. If the task is refused, @call is not made. */
TpFuture *tp_submit (TpExecutor *executor,
                     TpTask *task,
                     const TpSchedule *schedule,
                     GCancellable *cancellable,
                     const TpAsyncCall *call,
                     GError **error);
