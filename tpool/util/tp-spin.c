/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Adaptive spinning: each spin that finds nothing doubles the number of spins that are skipped. */

#include "tpool/util/tp-wait-private.h"

#include "tpool/platform/tp-platform-private.h"
#include "tpool/util/tp-util-private.h"

/* About what it costs to sleep and be woken, in microseconds. */
#define SPIN_TIME 25

/* Between two tests of the predicate. Each test takes a cache line from the thread that is waited
 * for. */
#define RELAX_ROUNDS 16

#define MAX_PENALTY 255

static gboolean
has_several_cores (void)
{
  static atomic_uint n_cores;

  if (tp_relaxed_load (&n_cores) == 0)
    tp_relaxed_store (&n_cores, tp_get_n_processors ());

  return tp_relaxed_load (&n_cores) > 1;
}

gboolean
tp_spinner_is_willing (TpSpinner *spinner)
{
  if (spinner->skip == 0)
    return has_several_cores ();

  spinner->skip--;

  return FALSE;
}

/* Never yields the processor: on a busy machine that costs a whole time slice. */
gboolean
tp_spinner_spin (TpSpinner *spinner, TpPredicate predicate, gpointer data)
{
  gint64 deadline = g_get_monotonic_time () + SPIN_TIME;

  do
    {
      tp_spin_relax (RELAX_ROUNDS);
      if (predicate (data))
        {
          spinner->penalty /= 2;
          return TRUE;
        }
    }
  while (g_get_monotonic_time () < deadline);

  spinner->skip = spinner->penalty;
  spinner->penalty = MIN (spinner->penalty * 2 + 1, MAX_PENALTY);

  return FALSE;
}
