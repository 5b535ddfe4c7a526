/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A gjs process that serves one call at a time, for the worker that started it. */

#pragma once

#include "tpool/builtin/tp-script-wire-private.h"
#include "tpool/tp-channel.h"

typedef struct _TpScriptChild TpScriptChild;

/* After a call that reaches either of these, the child is replaced. 0 is no limit. */
typedef struct
{
  guint calls;
  guint64 bytes;
} TpScriptLimits;

TpScriptChild *tp_script_child_new (void);
void tp_script_child_free (TpScriptChild *child);
void tp_script_child_run (TpScriptChild *child,
                          const TpScriptRequest *request,
                          const TpScriptLimits *limits,
                          TpChannel *items,
                          TpFuture *future);
