/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include "tpool/tp-bindings.h"

/* What an event is about. Wrapping any of it for Python costs more than a short task, so Python
 * asks for what it needs, with tp_python_get_future() and its like. */
typedef struct
{
  TpFuture *future;
  TpTask *task;
  GAsyncResult *result;
  TpPythonThread *thread;
  gsize begin, end;
} TpPythonSubject;

gboolean tp_python_is_loaded (void);
gboolean tp_python_send (guint64 id, guint event, const TpPythonSubject *subject);
const TpPythonSubject *tp_python_get_subject (void);
