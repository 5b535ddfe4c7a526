/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/bindings/tp-turn-private.h"

#include <string.h>

#include "tpool/platform/tp-platform-private.h"
#include "tpool/util/tp-util-private.h"
#include "tpool/util/tp-wait-private.h"

/* In microseconds. A call that takes longer than SHORT_CALL may well have let go of the interpreter
 * for most of that, so it is not to keep others out. Python's own patience is 5 ms. */
#define SHORT_CALL 20
#define LEASE 25
#define NAP 200
#define PATIENCE 1000

typedef struct
{
  TpSpinner spinner;
  gboolean makes_short_calls;
} Thread;

static _Thread_local Thread this_thread;

static struct
{
  /* Only hints, so they need no ordering. */
  _Atomic (Thread *) holder;
  _Atomic (gint64) lapses_at;
  atomic_uint n_napping;

  GMutex line; /* of many workers, only the one that has this keeps looking */
  GMutex lock;
  GCond passed;
} turn;

static void
forget_other_threads (void)
{
  memset (&turn, 0, sizeof turn);
}

void
tp_turn_setup (void)
{
  static gsize once;

  tp_fork_watch (&once, forget_other_threads);
}

static void
hold (gint64 now)
{
  tp_relaxed_store (&turn.lapses_at, now + LEASE);
  tp_relaxed_store (&turn.holder, &this_thread);
}

/* For a thread that is on its way back into the interpreter in any case. */
void
tp_turn_seize (void)
{
  hold (g_get_monotonic_time ());
}

void
tp_turn_pass (void)
{
  if (tp_relaxed_load (&turn.holder) != &this_thread)
    return;

  tp_relaxed_store (&turn.holder, NULL);
  if (tp_relaxed_load (&turn.n_napping) > 0)
    g_cond_broadcast (&turn.passed);
}

static gboolean
is_open (gpointer data)
{
  Thread *holder = tp_relaxed_load (&turn.holder);

  return holder == NULL || holder == &this_thread ||
         g_get_monotonic_time () >= tp_relaxed_load (&turn.lapses_at);
}

/* Returns FALSE if its patience has run out. */
static gboolean
wait_until_open (void)
{
  gint64 give_up_at = g_get_monotonic_time () + PATIENCE;
  gboolean opened;
  gint64 now;

  if (is_open (NULL) || (tp_spinner_is_willing (&this_thread.spinner) &&
                         tp_spinner_spin (&this_thread.spinner, is_open, NULL)))
    return TRUE;

  g_mutex_lock (&turn.lock);
  turn.n_napping++;
  while (!(opened = is_open (NULL)) && (now = g_get_monotonic_time ()) < give_up_at)
    g_cond_wait_until (&turn.passed, &turn.lock, now + NAP);
  turn.n_napping--;
  g_mutex_unlock (&turn.lock);

  return opened;
}

void
tp_turn_await (void)
{
  wait_until_open ();
  tp_turn_seize ();
}

/* The line has no time limit, so it is not for a UI thread. */
void
tp_turn_begin_call (TpTurnCall *call, gboolean may_line_up)
{
  gboolean is_contested = !is_open (NULL);
  gboolean must_seize = FALSE;

  if (is_contested && may_line_up)
    g_mutex_lock (&turn.line);
  if (is_contested)
    must_seize = !wait_until_open ();

  call->began_at = g_get_monotonic_time ();
  if (must_seize || this_thread.makes_short_calls)
    hold (call->began_at);

  if (is_contested && may_line_up)
    g_mutex_unlock (&turn.line);
}

/* @has_more tells whether the thread is about to make another call. */
void
tp_turn_end_call (TpTurnCall *call, gboolean has_more)
{
  this_thread.makes_short_calls = g_get_monotonic_time () - call->began_at <= SHORT_CALL;

  if (!has_more || !this_thread.makes_short_calls)
    tp_turn_pass ();
}
