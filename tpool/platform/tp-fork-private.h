/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Surviving fork(), which copies a process's memory and only one of its threads.
 *
 * A lock that another thread holds at that moment stays locked in the child for good, and GLib has
 * several process-wide ones. So tpool's own calls into GLib are bracketed by tp_fork_defer() and
 * tp_fork_allow(), and a fork() waits until no other thread is between the two.
 */

#pragma once

#include "tpool/util/tp-util-private.h"

/* Grows by one in each child. */
extern atomic_uint tp_fork_generation;

/* Called around each fork(), on the forking thread, once no other thread defers it. */
typedef struct _TpForkHandlers TpForkHandlers;
struct _TpForkHandlers
{
  void (*prepare) (void);
  void (*in_parent) (void);
  void (*in_child) (void);

  gsize is_added;
  TpForkHandlers *next;
};

void tp_fork_add_handlers (TpForkHandlers *handlers);
void tp_fork_watch (gsize *once, void (*reset) (void));
guint tp_fork_stamp (void);

void tp_fork_defer (void);
void tp_fork_allow (void);
guint tp_fork_suspend_deferral (void);
void tp_fork_resume_deferral (guint depth);

static inline gboolean
tp_fork_happened_since (guint stamp)
{
  return G_UNLIKELY (stamp != tp_relaxed_load (&tp_fork_generation));
}
