/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What tpool needs of the system beyond GLib and C11. */

#pragma once

#include <glib-object.h>
#include <stdatomic.h>

/* What the system knows of threads, processors and time. */

typedef gint64 TpThreadId;

guint tp_get_n_processors (void);
gint64 tp_get_coarse_time (void);

gboolean tp_thread_is_main (void);
TpThreadId tp_thread_get_id (void);
gboolean tp_thread_is_blocked (TpThreadId id);

typedef void (*TpThreadStep) (gpointer data);

void tp_thread_call_with_cleanup (TpThreadStep func, TpThreadStep cleanup, gpointer data);

/* The processor quota that a container or a systemd unit puts on a Linux process. */

guint tp_cgroup_get_cpu_quota (const char *proc_dir);

/* A thread's scheduling: its niceness, policy, affinity and I/O priority.
 *
 * Linux keeps these for each thread, and a new thread inherits its creator's. Those of the *process*
 * are its main thread's, which is what nice, chrt, taskset and ionice set.
 */

typedef enum
{
  TP_SCHEDULING_SAME,      /* as the process's */
  TP_SCHEDULING_DIFFERENT, /* but a thread can go from it to the process's */
  TP_SCHEDULING_LOWER,     /* going from it to the process's takes a privilege */
} TpScheduling;

TpScheduling tp_scheduling_compare (void);
void tp_scheduling_reset (void);

void tp_thread_set_nice (int nice);

/* Starting threads that have the process's scheduling, whichever thread asks for them.
 *
 * A thread inherits its creator's niceness and policy, and needs a privilege to raise them again. So
 * a thread that has been lowered does not create threads itself. It asks the *spawner*: one thread
 * with the process's scheduling, which sleeps for as long as any pool has not terminated.
 */

/* Creates a thread in its own way. It is called on a thread that has the process's scheduling. */
typedef gboolean (*TpSpawnFunc) (gpointer data, GError **error);

gboolean tp_spawn (const char *name, GThreadFunc func, gpointer data, GError **error);
gboolean tp_spawn_with (TpSpawnFunc func, gpointer data, GError **error);

/* One pair for the life of each pool. */
void tp_spawner_hold (void);
void tp_spawner_release (void);

gboolean tp_thread_is_demoted (void);

/* Memory straight from the system, which can be given back without touching the program's heap. */

/* If this is FALSE, use malloc() and none of the functions below. */
gboolean tp_pages_are_available (void);

gpointer tp_pages_map (gsize size, gboolean prefault);
void tp_pages_unmap (gpointer start, gsize size);
void tp_pages_discard (gpointer start, gsize size);

/* Where a function comes from. */

const char *tp_function_get_file (GCallback func);
GCallback tp_function_find_beside (GCallback func, const char *name);

/* Sysprof marks. Without the build option they compile to nothing. */

#ifdef TP_ENABLE_SYSPROF

#include <sysprof-capture.h>

#define tp_trace_is_active() sysprof_collector_is_active ()
#define tp_trace_mark(begin, end, what, name)                                                      \
  sysprof_collector_mark (1000 * (begin), 1000 * ((end) - (begin)), "tpool", (what), (name))

#else

#define tp_trace_is_active() FALSE
#define tp_trace_mark(begin, end, what, name) ((void) 0)

#endif

/* Surviving fork(), which copies a process's memory and only one of its threads.
 *
 * A lock that another thread holds at that moment stays locked in the child for good, and GLib has
 * several process-wide ones. So tpool's own calls into GLib are bracketed by tp_fork_defer() and
 * tp_fork_allow(), and a fork() waits until no other thread is between the two.
 */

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
  return G_UNLIKELY (stamp != atomic_load_explicit (&tp_fork_generation, memory_order_relaxed));
}
