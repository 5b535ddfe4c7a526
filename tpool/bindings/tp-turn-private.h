/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Taking turns in an interpreter that runs one thread at a time.
 *
 * Python gives its lock up at each crossing into C. If another thread is waiting for it, each such
 * moment is a wake-up and a sleep, which cost several times what a short task does. So a thread that
 * is making one short call after another has the *turn*, and the others stay away from that lock.
 *
 * A turn is only a courtesy, and guards nothing. It lapses within microseconds unless it is renewed,
 * and a thread waits for it less long than Python would make it wait for its lock.
 */

#pragma once

#include <glib.h>

/* One call into the interpreter. */
typedef struct
{
  gint64 began_at;
} TpTurnCall;

void tp_turn_setup (void);
void tp_turn_seize (void);
void tp_turn_pass (void);
void tp_turn_await (void);
void tp_turn_begin_call (TpTurnCall *call, gboolean may_line_up);
void tp_turn_end_call (TpTurnCall *call, gboolean has_more);
