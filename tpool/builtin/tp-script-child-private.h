/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A gjs process that serves one call at a time. It belongs to the thread that made it, and does not
 * outlive that thread. */

#pragma once

#include "tpool/builtin/tp-script-wire-private.h"

typedef struct _TpScriptChild TpScriptChild;

TpScriptChild *tp_script_child_new (GError **error);
void tp_script_child_free (TpScriptChild *child);
gboolean tp_script_child_is_ready (TpScriptChild *child);
gboolean
tp_script_child_call (TpScriptChild *child, const GString *call, TpFuture *future, GError **error);
