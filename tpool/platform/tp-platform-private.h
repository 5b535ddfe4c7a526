/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What tpool needs of the system beyond GLib and C11. */

#pragma once

#include <gio/gio.h>
#include <stdatomic.h>

/* tp-system.c */

gint64 tp_get_coarse_time (void);
guint tp_get_n_processors (void);
guint tp_cgroup_get_cpu_quota (const char *proc_dir);

/* Memory straight from the system, which can be given back without touching the program's heap. If
 * it is not available, use malloc() and none of the other three functions. */
gboolean tp_pages_are_available (void);
gpointer tp_pages_map (gsize size, gboolean prefault);
void tp_pages_unmap (gpointer start, gsize size);
void tp_pages_discard (gpointer start, gsize size);

const char *tp_function_get_file (GCallback func);
GCallback tp_function_find_beside (GCallback func, const char *name);

/* tp-thread.c */

typedef gint64 TpThreadId;
typedef void (*TpThreadStep) (gpointer data);

gboolean tp_thread_is_main (void);
TpThreadId tp_thread_get_id (void);
gboolean tp_thread_is_blocked (TpThreadId id);
gboolean tp_thread_is_demoted (void);
void tp_thread_set_nice (int nice);
void tp_thread_call_with_cleanup (TpThreadStep func, TpThreadStep cleanup, gpointer data);

/* Creates a thread in its own way. It is called on a thread that has the process's scheduling. */
typedef gboolean (*TpSpawnFunc) (gpointer data, GError **error);

/* The new thread has the process's scheduling, whichever thread asks for it. */
gboolean tp_spawn (const char *name, GThreadFunc func, gpointer data, GError **error);
gboolean tp_spawn_with (TpSpawnFunc func, gpointer data, GError **error);

/* One pair for the life of each pool. */
void tp_spawner_ref (void);
void tp_spawner_unref (void);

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
G_GNUC_INTERNAL extern atomic_uint tp_fork_generation;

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

void tp_fork_begin_deferral (atomic_bool **flag);
guint tp_fork_suspend_deferral (void);
void tp_fork_resume_deferral (guint depth);

static inline gboolean
tp_fork_happened_since (guint stamp)
{
  return G_UNLIKELY (stamp != atomic_load_explicit (&tp_fork_generation, memory_order_relaxed));
}

/* A gjs process with a socket and a data file. It belongs to the thread that started it. Neither it
 * nor the processes that it starts outlive tp_process_free() or the program.
 *
 * This is not a GSubprocess, which would need GLib's worker thread to kill and to reap it. As only
 * its own thread reaps the child, the process ID cannot pass to another while it is in use. */

typedef struct
{
  GSocket *socket; /* unlike a pipe, it raises no SIGPIPE */

  /* Only for tp-process.c. */
  GPid pid; /* 0 once it is reaped */
  int data_fd;
  gsize data_size;
  int lifeline[2];
} TpProcess;

TpProcess *tp_process_start_gjs (const char *program, GError **error);
void tp_process_free (TpProcess *self);
char *tp_process_explain_end (TpProcess *self);
guint64 tp_process_get_resident_size (TpProcess *self);
gboolean tp_process_write_data (TpProcess *self, gsize offset, GBytes *bytes, GError **error);
GBytes *tp_process_read_data (TpProcess *self, gsize size);
void tp_process_trim_data (TpProcess *self);
