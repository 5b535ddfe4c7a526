/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include "tpool/tp-bindings.h"

/* What an event is about. Wrapping any of it for Python costs more than a short task, so the
 * handlers that need it ask, with tp_python_get_subject(). */
typedef struct
{
  TpFuture *future;
  gpointer object;
  TpPythonThread *thread;
  gsize begin, end;
} TpPythonSubject;

gboolean tp_python_send (guint64 id, guint event, TpPythonSubject subject);
