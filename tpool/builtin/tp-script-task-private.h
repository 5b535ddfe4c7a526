/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include "tpool/builtin/tp-script-child-private.h"

struct _TpScriptTask
{
  TpTask parent_instance;

  char *module_uri;
  char *export_name;
  char *arguments_json;
  TpScriptLimits limits;

  /* Only the JavaScript layer changes these. */
  TpScriptRequestKind kind;
  GPtrArray *pieces;
  TpChannel *items;
};
