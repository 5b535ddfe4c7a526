/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The unit of delivery to a main context. It is defined here so that a future can embed one. */

#pragma once

#include "tpool/util/tp-util-private.h"

typedef struct _TpMessage TpMessage;

/* Called once. If the context is gone, @orphaned is set: the message only releases what it holds,
 * on whichever thread found out. */
typedef void (*TpMessageFunc) (TpMessage *message, gboolean orphaned);

struct _TpMessage
{
  _Atomic (TpMessage *) next;
  TpMessageFunc deliver;
};
