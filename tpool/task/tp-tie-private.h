/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What tells objects that their owner is disposed.
 *
 * An owner has one tie, which all its dependants share. They can leave it on any thread without
 * touching the owner, which may be a widget, or be going away at the same time.
 */

#pragma once

#include "tpool/context/tp-weak-private.h"

typedef struct _TpTie TpTie;

TpTie *tp_tie_join (GObject *owner, TpWeak *dependant, GDestroyNotify owner_disposed);
void tp_tie_leave (TpTie *tie, TpWeak *dependant);
GObject *tp_tie_get_owner (TpTie *tie);
