/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* How C calls Python. A closure for each task would cost more than the task, and PyGObject leaks a
 * little with each, so each kind of event has one receiver, and objects are known by their ids.
 *
 * Python's main thread runs signal handlers in whatever code it is in, and PyGObject only prints
 * what a callback raises. That thread therefore has guards in the receivers' place: generators,
 * which resume inside a `try`. A generator cannot be entered twice, so each depth has its own.
 */

#include "tpool/bindings/tp-python-private.h"

#include "tpool/bindings/tp-turn-private.h"
#include "tpool/context/tp-context-private.h"
#include "tpool/tp-bindings.h"

#define ID_SHIFT 5
#define N_GUARDS 16
#define MAX_ATTEMPTS 8

typedef struct
{
  TpPythonReceiver func;
  gpointer data;
} Receiver;

/* Set when the override is imported, before any event. */
static Receiver receivers[TP_PYTHON_EVENT_LAST];
static gboolean is_disconnected;

/* Only the main thread uses these, and only it has `has_guards`. */
static Receiver guards[N_GUARDS];

static _Thread_local struct
{
  gboolean has_guards;
  guint depth;
  const TpPythonSubject *subject;
} this_thread;

/**
 * tp_python_set_receiver:
 * @event: which event to receive
 * @func: (scope notified) (closure user_data) (destroy destroy): called on any thread
 * @user_data: data for @func
 * @destroy: (nullable): never called, since a thread may be inside @func at any time
 *
 * Connects the Python override to the library. It is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_set_receiver (TpPythonEvent event,
                        TpPythonReceiver func,
                        gpointer user_data,
                        GDestroyNotify destroy)
{
  g_return_if_fail (g_type_from_name ("PyObject") != G_TYPE_INVALID);
  g_return_if_fail (event < TP_PYTHON_EVENT_LAST);

  tp_turn_setup ();
  receivers[event] = (Receiver){ func, user_data };
}

/**
 * tp_python_disconnect:
 *
 * Sends no more events, since Python is about to be finalized. Workers that it has
 * given up on may outlive it. It is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_disconnect (void)
{
  g_atomic_int_set (&is_disconnected, TRUE);
}

gboolean
tp_python_is_loaded (void)
{
  return receivers[TP_PYTHON_EVENT_RELEASE].func != NULL;
}

static gboolean
check_signals (gpointer user_data)
{
  return tp_python_send (0, TP_PYTHON_EVENT_CHECK, NULL);
}

/**
 * tp_python_set_guard:
 * @depth: how many events are in progress when @guard is used; below 16
 * @guard: (scope notified) (closure user_data) (destroy destroy): receives all events
 * @user_data: data for @guard
 * @destroy: (nullable): never called
 *
 * Sets a guard of the calling thread, which is Python's main one, and has that
 * thread's waits send %TP_PYTHON_EVENT_CHECK.
 * It is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_set_guard (guint depth,
                     TpPythonReceiver guard,
                     gpointer user_data,
                     GDestroyNotify destroy)
{
  g_return_if_fail (tp_python_is_loaded ());
  g_return_if_fail (depth < N_GUARDS);

  guards[depth] = (Receiver){ guard, user_data };
  this_thread.has_guards = TRUE;
  tp_set_wait_check (check_signals, NULL, NULL);
}

/* Returns whether Python has answered yes. @subject may be NULL. */
gboolean
tp_python_send (guint64 id, guint event, const TpPythonSubject *subject)
{
  const TpPythonSubject *outer_subject = this_thread.subject;
  guint depth = this_thread.depth;
  int answer = -1;

  if (g_atomic_int_get (&is_disconnected))
    return event == TP_PYTHON_EVENT_CHECK;

  this_thread.depth++;
  this_thread.subject = subject;
  for (guint attempt = 0; attempt < MAX_ATTEMPTS && answer < 0; attempt++)
    {
      gboolean is_guarded = this_thread.has_guards && depth < N_GUARDS && guards[depth].func;
      Receiver to = is_guarded ? guards[depth] : receivers[event & ~TP_PYTHON_EVENT_LAST];

      answer = to.func (id << ID_SHIFT | event, to.data);
    }
  this_thread.subject = outer_subject;
  this_thread.depth = depth;

  return answer > 0;
}

const TpPythonSubject *
tp_python_get_subject (void)
{
  static const TpPythonSubject nothing;

  return this_thread.subject != NULL ? this_thread.subject : &nothing;
}

/**
 * tp_python_get_future:
 *
 * Gets the future that the calling thread's event is about. It is not stable API.
 *
 * Returns: (transfer none) (nullable): the future
 *
 * Since: 1.1
 */
TpFuture *
tp_python_get_future (void)
{
  return tp_python_get_subject ()->future;
}

/**
 * tp_python_get_task:
 *
 * Gets the task that the calling thread's event is about. It is not stable API.
 *
 * Returns: (transfer none) (nullable): the task
 *
 * Since: 1.1
 */
TpTask *
tp_python_get_task (void)
{
  return tp_python_get_subject ()->task;
}

/**
 * tp_python_get_result:
 *
 * Gets the result that the calling thread's %TP_PYTHON_EVENT_ITEMS is about. It
 * is not stable API.
 *
 * Returns: (transfer none) (nullable): the result
 *
 * Since: 1.1
 */
GAsyncResult *
tp_python_get_result (void)
{
  return tp_python_get_subject ()->result;
}

/**
 * tp_python_get_range:
 * @begin: (out): the first index
 * @end: (out): one past the last index
 *
 * Gets the part that the calling thread's %TP_PYTHON_EVENT_RUN_RANGE is about. It
 * is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_get_range (gsize *begin, gsize *end)
{
  *begin = tp_python_get_subject ()->begin;
  *end = tp_python_get_subject ()->end;
}

/**
 * tp_python_get_wakeup_fd:
 * @context: a new main context
 *
 * Gets the file descriptor that is readable when @context has been woken, so that
 * asyncio can iterate it. It is not stable API.
 *
 * Returns: the descriptor, which belongs to @context
 *
 * Since: 1.1
 */
int
tp_python_get_wakeup_fd (GMainContext *context)
{
  GPollFD wakeup = { .fd = -1 };
  int timeout;

  g_return_val_if_fail (context != NULL, -1);

  if (g_main_context_acquire (context))
    {
      g_main_context_query (context, G_MAXINT, &timeout, &wakeup, 1);
      g_main_context_release (context);
    }

  return wakeup.fd;
}

/**
 * tp_python_swap_context:
 * @context: (nullable): a main context that the caller keeps alive, or %NULL for
 *   the thread-default one
 *
 * Chooses where the callbacks that the calling thread asks for will come. Unlike
 * pushing @context, it works while another thread runs that. It is not stable API.
 *
 * Returns: (transfer none) (nullable): the previous choice
 *
 * Since: 1.1
 */
GMainContext *
tp_python_swap_context (GMainContext *context)
{
  return tp_swap_caller_context (context);
}

/**
 * tp_python_await_turn:
 *
 * Stays out of the interpreter, for up to a millisecond, while another thread
 * makes short calls in quick succession. It is for a thread that each of those
 * calls would otherwise wake. It is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_await_turn (void)
{
  tp_turn_await ();
}
