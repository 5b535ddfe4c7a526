/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Spinning on a condition briefly before sleeping, for as long as that has been paying off. */

#pragma once

#include "tpool/platform/tp-cpu-private.h"

/* One for each thread and purpose. All zeroes is a valid start. */
typedef struct
{
  guint penalty; /* grows with each spin that finds nothing */
  guint skip;    /* how many more chances to pass up */
} TpSpinner;

typedef gboolean (*TpPredicate) (gpointer data);

gboolean tp_spinner_is_willing (TpSpinner *spinner);
gboolean tp_spinner_spin (TpSpinner *spinner, TpPredicate predicate, gpointer data);

static inline void
tp_spin_relax (guint rounds)
{
  for (guint i = 0; i < rounds; i++)
    tp_cpu_relax ();
}
