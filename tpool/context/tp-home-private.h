/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include "tpool/context/tp-mailbox-private.h"

/* A main context, and the thread that it belongs to while no thread holds it. */
typedef struct
{
  GMainContext *context;
  gsize thread; /* or 0 for none */
} TpHome;

void tp_home_init (TpHome *home);
void tp_home_copy (TpHome *home, const TpHome *source);
void tp_home_clear (TpHome *home);
gboolean tp_home_is_here (const TpHome *home);
void tp_home_release (const TpHome *home, GDestroyNotify destroy, gpointer data);
