/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Shows ThreadSanitizer the synchronisation inside a GLib that was not built for it.
 *
 * These definitions are linked into each test, where they take the place of GLib's for the test and
 * for tpool. Each calls the real function, and declares the ordering that it gives and no more.
 */

#include <dlfcn.h>
#include <gio/gio.h>
#include <sanitizer/tsan_interface.h>
#include <stdatomic.h>

#define REAL(name)                                                                                 \
  __extension__({                                                                                  \
    static _Atomic (gpointer) real;                                                                \
    if (atomic_load_explicit (&real, memory_order_relaxed) == NULL)                                \
      atomic_store_explicit (&real, dlsym (RTLD_NEXT, #name), memory_order_relaxed);               \
    (__typeof__ (&(name))) atomic_load_explicit (&real, memory_order_relaxed);                     \
  })

/* What comes before a call of the first kind is visible after a later call of the second. */

#define RELEASES(name, Type)                                                                       \
  void (name) (Type object)                                                                        \
  {                                                                                                \
    __tsan_release (object);                                                                       \
    REAL (name) (object);                                                                          \
  }

#define ACQUIRES(name, Type)                                                                       \
  void (name) (Type object)                                                                        \
  {                                                                                                \
    REAL (name) (object);                                                                          \
    __tsan_acquire (object);                                                                       \
  }

#define ACQUIRES_IF_TRUE(name, Type)                                                               \
  gboolean (name) (Type object)                                                                    \
  {                                                                                                \
    gboolean result = REAL (name) (object);                                                        \
    if (result && object != NULL)                                                                  \
      __tsan_acquire (object);                                                                     \
    return result;                                                                                 \
  }

void AnnotateIgnoreWritesBegin (const char *file, int line);
void AnnotateIgnoreWritesEnd (const char *file, int line);

/* For a call that gives up @lock while it waits, or that takes a lock of its own. It calls nothing
 * of ours. What it allocates and frees is under the real lock, which is declared only afterwards. */
#define PASSES_THROUGH(lock, call)                                                                 \
  __extension__({                                                                                  \
    __tsan_release (lock);                                                                         \
    AnnotateIgnoreWritesBegin (__FILE__, __LINE__);                                                \
    __auto_type result = (call);                                                                   \
    AnnotateIgnoreWritesEnd (__FILE__, __LINE__);                                                  \
    __tsan_acquire (lock);                                                                         \
    result;                                                                                        \
  })

/* clang-format off */
ACQUIRES_IF_TRUE (g_mutex_trylock, GMutex *)
RELEASES (g_mutex_unlock, GMutex *)
ACQUIRES (g_async_queue_lock, GAsyncQueue *)
RELEASES (g_async_queue_unlock, GAsyncQueue *)
ACQUIRES_IF_TRUE (g_main_context_acquire, GMainContext *)
RELEASES (g_main_context_release, GMainContext *)
ACQUIRES_IF_TRUE (g_cancellable_is_cancelled, GCancellable *)
/* clang-format on */

void
g_cond_wait (GCond *cond, GMutex *mutex)
{
  PASSES_THROUGH (mutex, (REAL (g_cond_wait) (cond, mutex), 0));
}

gboolean
g_cond_wait_until (GCond *cond, GMutex *mutex, gint64 end_time)
{
  return PASSES_THROUGH (mutex, REAL (g_cond_wait_until) (cond, mutex, end_time));
}

gpointer
g_async_queue_pop_unlocked (GAsyncQueue *queue)
{
  return PASSES_THROUGH (queue, REAL (g_async_queue_pop_unlocked) (queue));
}

gpointer
g_async_queue_timeout_pop_unlocked (GAsyncQueue *queue, guint64 timeout)
{
  return PASSES_THROUGH (queue, REAL (g_async_queue_timeout_pop_unlocked) (queue, timeout));
}

void
g_async_queue_push (GAsyncQueue *queue, gpointer data)
{
  g_async_queue_lock (queue);
  g_async_queue_push_unlocked (queue, data);
  g_async_queue_unlock (queue);
}

gpointer
g_async_queue_pop (GAsyncQueue *queue)
{
  gpointer data;

  g_async_queue_lock (queue);
  data = g_async_queue_pop_unlocked (queue);
  g_async_queue_unlock (queue);

  return data;
}

void
g_cancellable_cancel (GCancellable *cancellable)
{
  if (cancellable != NULL)
    __tsan_release (cancellable);
  REAL (g_cancellable_cancel) (cancellable);
}

gboolean (g_once_init_enter) (volatile void *location)
{
  gboolean is_first = REAL (g_once_init_enter) (location);

  __tsan_acquire ((gpointer) location);

  return is_first;
}

void (g_once_init_leave) (volatile void *location, gsize result)
{
  __tsan_release ((gpointer) location);
  REAL (g_once_init_leave) (location, result);
}

gpointer
g_object_get_qdata (GObject *object, GQuark quark)
{
  return PASSES_THROUGH (&object->qdata, REAL (g_object_get_qdata) (object, quark));
}

gboolean
g_object_replace_qdata (GObject *object,
                        GQuark quark,
                        gpointer old_value,
                        gpointer new_value,
                        GDestroyNotify destroy,
                        GDestroyNotify *old_destroy)
{
  return PASSES_THROUGH (
      &object->qdata,
      REAL (g_object_replace_qdata) (object, quark, old_value, new_value, destroy, old_destroy));
}

/* A GTask's result travels under the lock of its context, in a source that is freed there. */
#define RETURNS(name, Type)                                                                        \
  void name (GTask *task, Type value) { PASSES_THROUGH (task, (REAL (name) (task, value), 0)); }

/* clang-format off */
RETURNS (g_task_return_boolean, gboolean)
RETURNS (g_task_return_int, gssize)
RETURNS (g_task_return_error, GError *)
/* clang-format on */

gssize
g_task_propagate_int (GTask *task, GError **error)
{
  __tsan_acquire (task);

  return REAL (g_task_propagate_int) (task, error);
}

/* A class is built on first use, and published by an atomic inside GObject. */
gpointer
g_object_new (GType type, const char *first_property, ...)
{
  static GRecMutex classes_lock;
  GObject *object;
  va_list args;

  g_rec_mutex_lock (&classes_lock);
  g_type_class_unref (g_type_class_ref (type));
  g_rec_mutex_unlock (&classes_lock);

  va_start (args, first_property);
  object = g_object_new_valist (type, first_property, args);
  va_end (args);

  return object;
}

/* Whoever drops the last reference comes after all who dropped one before. Dropping the others here
 * shows that, and is all that GLib would do with them, short of toggle references. */
__attribute__ ((no_sanitize ("thread"), noinline)) static gboolean
drop_unless_last (gpointer location)
{
  atomic_int *ref_count = location;
  int count;

  __tsan_release (location);

  count = atomic_load (ref_count);
  while (count > 1)
    if (atomic_compare_exchange_weak (ref_count, &count, count - 1))
      return TRUE;

  __tsan_acquire (location);

  return FALSE;
}

/* The count of the object whose last reference this thread is dropping. */
static _Thread_local gpointer dying_count;

void
g_object_unref (gpointer object)
{
  gpointer outer = dying_count;

  if (drop_unless_last (&((GObject *) object)->ref_count))
    return;

  dying_count = &((GObject *) object)->ref_count;
  REAL (g_object_unref) (object);
  dying_count = outer;
}

/* Another thread may take and drop a reference during dispose, so finalize comes after that too.
 * Nothing in GLib can be caught between the two, but our finalizers begin by taking a lock. */
void
g_mutex_lock (GMutex *mutex)
{
  REAL (g_mutex_lock) (mutex);
  __tsan_acquire (mutex);
  if (dying_count != NULL)
    __tsan_acquire (dying_count);
}

/* The start of GLib's private structure. */
typedef struct
{
  GPtrArray public_part;
  int ref_count;
} RealPtrArray;

void
g_ptr_array_unref (GPtrArray *array)
{
  if (!drop_unless_last (&((RealPtrArray *) array)->ref_count))
    REAL (g_ptr_array_unref) (array);
}

__attribute__ ((constructor)) static void
check_ptr_array_layout (void)
{
  g_autoptr (GPtrArray) array = g_ptr_array_new ();
  g_autoptr (GPtrArray) same = g_ptr_array_ref (array);

  g_assert_cmpint (((RealPtrArray *) same)->ref_count, ==, 2);
}

/* GLib makes the locks of weak references and of error domains on first use, and publishes them by
 * an atomic. */
__attribute__ ((constructor)) static void
make_global_locks (void)
{
  GWeakRef ref;

  g_weak_ref_init (&ref, NULL);
  g_assert_null (g_weak_ref_get (&ref));
  g_weak_ref_clear (&ref);

  g_error_free (g_error_new_literal (G_FILE_ERROR, G_FILE_ERROR_FAILED, "none"));
}
