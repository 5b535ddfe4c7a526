/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Small things that every layer uses. */

#pragma once

#include "tpool/platform/tp-cpu-private.h"
#include "tpool/platform/tp-platform-private.h"

#define TP_CONTAINER_OF(pointer, Type, member)                                                     \
  ((Type *) (gpointer) ((char *) (pointer) -G_STRUCT_OFFSET (Type, member)))

/* Keeps the fields before it and the fields after it out of each other's cache line. */
#define TP_CACHE_GAP char G_PASTE (gap_, __LINE__)[64]

/* For values that order nothing else: settings, counters and hints. */
#define tp_relaxed_load(atomic) atomic_load_explicit ((atomic), memory_order_relaxed)
#define tp_relaxed_store(atomic, value)                                                            \
  atomic_store_explicit ((atomic), (value), memory_order_relaxed)

/* Reference counts. Unlike gatomicrefcount these are inline, and visible to ThreadSanitizer. */
static inline void
tp_ref (atomic_int *ref_count)
{
  atomic_fetch_add_explicit (ref_count, 1, memory_order_relaxed);
}

/* Takes a reference unless the last one is gone. */
static inline gboolean
tp_try_ref (atomic_int *ref_count)
{
  int count = tp_relaxed_load (ref_count);

  while (count > 0)
    if (atomic_compare_exchange_weak (ref_count, &count, count + 1))
      return TRUE;

  return FALSE;
}

/* Returns whether that was the last. Each release pairs with the acquire of the last one. */
static inline gboolean
tp_unref (atomic_int *ref_count)
{
  return atomic_fetch_sub_explicit (ref_count, 1, memory_order_acq_rel) == 1;
}

/* Marks a window in which another thread can interfere. The stress test builds the library with
 * TP_ENABLE_RACE_POINTS, and defines tp_race_point() to widen these windows at random. */
#ifdef TP_ENABLE_RACE_POINTS
void tp_race_point (void);
#else
#define tp_race_point() ((void) 0)
#endif

/* What tpool keeps for each thread. It is one variable, because finding a thread-local variable of
 * a shared library takes a function call. */
typedef struct
{
  gsize number;                 /* see tp_get_thread_number(); 0 until that is called */
  guint fork_deferrals;         /* how deep the thread is in tp_fork_defer() */
  atomic_bool *defers_fork;     /* what a forking thread sees of that; or NULL */
  guint postponements;          /* how deep it is in tp_callouts_postpone() */
  GArray *callouts;             /* those that were postponed, or NULL */
  GMainContext *caller_context; /* overrides the thread-default one for tpool, or NULL */
  struct _TpWorker *worker;     /* or NULL */
  struct _TpFrame *frame;       /* the innermost job; on a worker never NULL, even between jobs */
  struct _TpGuard *guard;       /* the innermost, or NULL */
} TpThread;

G_GNUC_INTERNAL extern _Thread_local TpThread tp_this_thread;

/* The number of the thread that the process started with. */
extern atomic_size_t tp_main_thread_number;

gsize tp_assign_thread_number (void);

/* Tells threads apart, and is never 0. Unlike a GThread's address, it is not used again. */
static inline gsize
tp_get_thread_number (void)
{
  return G_LIKELY (tp_this_thread.number != 0) ? tp_this_thread.number : tp_assign_thread_number ();
}

/* Keeps other threads from forking until tp_fork_allow(); see tp-platform-private.h. Calls nest.
 * The outermost may wait for a fork, so it must be made with none of tpool's locks held. */
static inline void
tp_fork_defer (void)
{
  if (tp_this_thread.fork_deferrals++ == 0)
    tp_fork_begin_deferral (&tp_this_thread.defers_fork);
}

static inline void
tp_fork_allow (void)
{
  if (--tp_this_thread.fork_deferrals == 0)
    atomic_store_explicit (tp_this_thread.defers_fork, FALSE, memory_order_release);
}

/* Like GObject's functions of these names, but a fork() waits while they have GLib's locks. */
void tp_object_unref (gpointer object);
void tp_clear_signal_handler (gulong *handler, gpointer instance);

/* Names of tasks and threads, made fit for logs and for the kernel. */

char *tp_escape_name (const char *name);
char *tp_thread_name_new (const char *prefix, const char *suffix);

/* Deadlines, in microseconds of the monotonic clock. */

#define TP_NEVER G_MAXINT64

/* About 35 years. GLib's timed waits overflow on spans near the limits of their type. */
#define TP_LONGEST_SPAN (G_GINT64_CONSTANT (1) << 50)

static inline gint64
tp_deadline_from (gint64 start, GTimeSpan timeout)
{
  return timeout < 0 ? TP_NEVER : start + MIN (timeout, TP_LONGEST_SPAN);
}

static inline gint64
tp_deadline_after (GTimeSpan timeout)
{
  return timeout < 0 ? TP_NEVER : tp_deadline_from (g_get_monotonic_time (), timeout);
}

static inline gboolean
tp_deadline_has_passed (gint64 deadline)
{
  return deadline != TP_NEVER && g_get_monotonic_time () >= deadline;
}

/* A time limit for a loop whose steps may be far shorter than a reading of the clock. */
typedef struct
{
  gint64 deadline;
  gint64 last_reading;
  gint64 tick; /* of the coarse clock, which costs next to nothing */
  guint stride;
  guint n_steps;
} TpBudget;

static inline void
tp_budget_init (TpBudget *budget, GTimeSpan time)
{
  gint64 now = g_get_monotonic_time ();

  *budget = (TpBudget){ now + time, now, .stride = 1 };
}

/* Call it after each step. It reads the clock less often while steps are short, and the coarse
 * clock keeps that from going far wrong if they suddenly get long. */
static inline gboolean
tp_budget_is_spent (TpBudget *budget)
{
  gint64 tick = tp_get_coarse_time ();
  gint64 now;

  if (++budget->n_steps < budget->stride && tick == budget->tick)
    return FALSE;

  now = g_get_monotonic_time ();
  budget->stride = now - budget->last_reading <= 4 ? MIN (2 * budget->stride, 16) : 1;
  budget->last_reading = now;
  budget->tick = tick;
  budget->n_steps = 0;

  return now >= budget->deadline;
}

/* A weak reference that any thread can turn into a strong one.
 *
 * GWeakRef does that under a process-wide lock. If the object has a toggle reference, as those of
 * PyGObject do, it then waits for the interpreter's lock, whose holder may want the other one.
 *
 * This has no lock. In return the object must clear it when it is disposed, and must bear being
 * referenced again during that.
 */

typedef struct
{
  atomic_int ref_count;

  /* Sequentially consistent: a getter sees NULL, or tp_weak_clear() sees the getter. */
  _Atomic (gpointer) object;
  atomic_int n_getting;
} TpWeak;

static inline TpWeak *
tp_weak_new (gpointer object)
{
  TpWeak *weak = g_new (TpWeak, 1);

  *weak = (TpWeak){ 1, object, 0 };

  return weak;
}

static inline TpWeak *
tp_weak_ref (TpWeak *weak)
{
  tp_ref (&weak->ref_count);

  return weak;
}

static inline void
tp_weak_unref (TpWeak *weak)
{
  if (tp_unref (&weak->ref_count))
    g_free (weak);
}

/* Gives the object, or NULL. Its disposal waits for tp_weak_leave(), which must follow either way,
 * soon, and with no user code in between. */
static inline gpointer
tp_weak_enter (TpWeak *weak)
{
  atomic_fetch_add (&weak->n_getting, 1);

  return atomic_load (&weak->object);
}

static inline void
tp_weak_leave (TpWeak *weak)
{
  atomic_fetch_sub (&weak->n_getting, 1);
}

static inline gpointer
tp_weak_get (TpWeak *weak)
{
  gpointer object = tp_weak_enter (weak);

  if (object != NULL)
    g_object_ref (object);
  tp_weak_leave (weak);

  return object;
}

static inline void
tp_weak_clear (TpWeak *weak)
{
  atomic_store (&weak->object, NULL);
  while (atomic_load (&weak->n_getting) > 0)
    g_usleep (1);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpWeak, tp_weak_unref)

/* Memory for what grows with the backlog, such as futures and batches.
 *
 * malloc() would take longer than all the rest of a submission, and would keep a burst's memory for
 * good. Blocks come from memory that tpool maps itself.
 */

/* A block is aligned to 16 bytes, and is not cleared. Any thread may free it. */
gpointer tp_block_alloc (gsize size);
void tp_block_free (gpointer block, gsize size);

gint64 tp_heap_trim (void);
void tp_heap_trim_before_exit (void);
