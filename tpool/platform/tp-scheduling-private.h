/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A thread's scheduling: its niceness, policy, affinity and I/O priority.
 *
 * Linux keeps these for each thread, and a new thread inherits its creator's. Those of the *process*
 * are its main thread's, which is what nice, chrt, taskset and ionice set.
 */

#pragma once

#include <glib.h>

typedef enum
{
  TP_SCHEDULING_SAME,      /* as the process's */
  TP_SCHEDULING_DIFFERENT, /* but a thread can go from it to the process's */
  TP_SCHEDULING_LOWER,     /* going from it to the process's takes a privilege */
} TpScheduling;

TpScheduling tp_scheduling_compare (void);
void tp_scheduling_reset (void);

void tp_thread_set_nice (int nice);
