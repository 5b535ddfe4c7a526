/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* How C calls Python. A closure for each task would cost more than the task, and PyGObject leaks a
 * little with each. So every callback is an *event*, all events go to one Python function, the
 * *receiver*, and Python's objects are known by their ids.
 *
 * Python's main thread runs signal handlers in whatever code it is in, and PyGObject only prints
 * what a callback raises. That thread therefore has *guards* in the receiver's place: generators,
 * which resume inside a `try`. A generator cannot be entered twice, so each depth has its own.
 */

#include "tpool/bindings/tp-python-private.h"

#include "tpool/executor/tp-executor-private.h"

#define ID_SHIFT 5
#define N_GUARDS 16
#define MAX_ATTEMPTS 8

typedef struct
{
  TpPythonReceiver func;
  gpointer data;
} Receiver;

static Receiver receiver;
static atomic_bool is_connected; /* set after `receiver` */

/* Only the main thread uses these, and only it has `has_guards`. */
static Receiver guards[N_GUARDS];

static _Thread_local struct
{
  gboolean has_guards;
  guint depth; /* how many events are in progress */
  TpPythonSubject subject;
} this_thread;

/* Returns whether Python has answered yes. */
gboolean
tp_python_send (guint64 id, guint event, TpPythonSubject subject)
{
  TpPythonSubject outer_subject = this_thread.subject;
  guint depth = this_thread.depth;
  gboolean is_guarded = this_thread.has_guards && depth < N_GUARDS && guards[depth].func != NULL;
  Receiver *to = is_guarded ? &guards[depth] : &receiver;
  int answer = -1;

  this_thread.depth++;
  this_thread.subject = subject;
  for (guint attempt = 0; attempt < MAX_ATTEMPTS && answer < 0 && is_connected; attempt++)
    answer = to->func (id << ID_SHIFT | event, to->data);
  this_thread.subject = outer_subject;
  this_thread.depth = depth;

  return answer > 0;
}

static gboolean
check_signals (gpointer user_data)
{
  return !is_connected || tp_python_send (0, TP_PYTHON_EVENT_CHECK, (TpPythonSubject){ 0 });
}

/**
 * tp_python_connect:
 * @depth: -1 for the receiver; for a guard, how many events are in progress when it is used
 * @func: (scope notified) (closure user_data) (destroy destroy): the receiver or the guard
 * @user_data: data for @func
 * @destroy: (nullable): never called, since a thread may be inside @func at any time
 *
 * Sets the receiver of all events, or one of the 16 guards that take its place on
 * the calling thread. That is Python's main thread, whose waits then send
 * %TP_PYTHON_EVENT_CHECK. It is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_connect (int depth, TpPythonReceiver func, gpointer user_data, GDestroyNotify destroy)
{
  g_return_if_fail (g_type_from_name ("PyObject") != G_TYPE_INVALID);
  g_return_if_fail (depth < N_GUARDS);

  if (depth < 0)
    {
      receiver = (Receiver){ func, user_data };
      is_connected = TRUE;
      return;
    }

  guards[depth] = (Receiver){ func, user_data };
  this_thread.has_guards = TRUE;
  tp_set_wait_check (check_signals, NULL, NULL);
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
  is_connected = FALSE;
}

/**
 * tp_python_get_subject:
 * @future: (out) (transfer none) (nullable): the future of a call or of a task's run
 * @object: (out) (transfer none) (nullable): a task, or the result of [func@python_receive]
 * @thread: (out) (transfer none) (nullable): a worker that needs a thread
 * @begin: (out): the first index of a part of [func@python_parallel_for]
 * @end: (out): one past its last index
 *
 * Gets what the calling thread's event is about. It is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_get_subject (
    TpFuture **future, GObject **object, TpPythonThread **thread, gsize *begin, gsize *end)
{
  *future = this_thread.subject.future;
  *object = this_thread.subject.object;
  *thread = this_thread.subject.thread;
  *begin = this_thread.subject.begin;
  *end = this_thread.subject.end;
}

/* Channels, loops and subclasses */

static void
deliver_items (GObject *channel, GAsyncResult *result, gpointer data)
{
  g_autofree guint64 *id = data;

  tp_python_send (*id, TP_PYTHON_EVENT_ITEMS | TP_PYTHON_EVENT_LAST,
                  (TpPythonSubject){ .object = result });
}

/**
 * tp_python_receive:
 * @channel: a channel
 * @max_items: the most to take
 * @id: what to call this request in events
 *
 * Like [method@Channel.receive_async], with %TP_PYTHON_EVENT_ITEMS for a callback.
 * It is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_receive (TpChannel *channel, guint max_items, guint64 id)
{
  g_return_if_fail (TP_IS_CHANNEL (channel));

  tp_channel_receive_async (channel, max_items, NULL, deliver_items, g_memdup2 (&id, sizeof id));
}

static void
run_range (gsize begin, gsize end, gpointer id)
{
  tp_python_send (*(guint64 *) id, TP_PYTHON_EVENT_RUN_RANGE,
                  (TpPythonSubject){ .begin = begin, .end = end });
}

/**
 * tp_python_parallel_for:
 * @executor: an executor
 * @begin: the first index
 * @end: one past the last index
 * @grain: the smallest part, or 0
 * @id: what to call the loop in events
 * @cancellable: (nullable): stops the loop
 * @error: why the loop did not finish
 *
 * Like [method@Executor.parallel_for], with %TP_PYTHON_EVENT_RUN_RANGE for a body.
 * It is not stable API.
 *
 * Returns: whether the whole range has run
 *
 * Since: 1.1
 */
gboolean
tp_python_parallel_for (TpExecutor *executor,
                        gsize begin,
                        gsize end,
                        gsize grain,
                        guint64 id,
                        GCancellable *cancellable,
                        GError **error)
{
  return tp_executor_parallel_for (executor, begin, end, grain, run_range, &id, cancellable, error);
}

/**
 * tp_python_run_subclass:
 * @task: a task of a Python class
 * @future: the future of its run
 *
 * Sends %TP_PYTHON_EVENT_RUN_SUBCLASS, with an id that tells the run from the
 * task's others. It is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_run_subclass (TpTask *task, TpFuture *future)
{
  static atomic_uint n_runs;

  tp_python_send (atomic_fetch_add (&n_runs, 1), TP_PYTHON_EVENT_RUN_SUBCLASS,
                  (TpPythonSubject){ .future = future, .object = task });
}

/* Workers that are Python's own threads */

/**
 * TpPythonThread:
 *
 * A worker that is waiting for Python to give it a thread. It is not stable API.
 *
 * Since: 1.1
 */
struct _TpPythonThread
{
  /* After Ctrl-C Python cannot tell whether a thread has started, and starts another. Only the
   * thread that takes `func` out is the worker. */
  _Atomic (GThreadFunc) func;
  gpointer data;
  guint executor_id;
};

G_DEFINE_BOXED_TYPE (TpPythonThread,
                     tp_python_thread,
                     g_atomic_rc_box_acquire,
                     g_atomic_rc_box_release)

/**
 * tp_python_thread_run:
 * @thread: a worker
 *
 * Is the worker until that leaves, unless another thread has been first.
 *
 * Since: 1.1
 */
void
tp_python_thread_run (TpPythonThread *thread)
{
  GThreadFunc func = atomic_exchange (&thread->func, NULL);

  if (func != NULL)
    func (thread->data);
}

/* The thread factory of an adopted executor. */
typedef struct
{
  guint executor_id;
  TpCallback *program_factory; /* the one that it has replaced, or NULL */
} Factory;

static void
factory_free (gpointer data)
{
  g_autofree Factory *factory = data;

  tp_callback_unref (factory->program_factory);
}

/* Keeps a thread of the program's factory inside one Python callback. Otherwise each task would get
 * a new thread state, which is slow and loses threading.local. */
static gpointer
host_thread (gpointer data)
{
  TpPythonThread *thread = data;

  tp_python_send (thread->executor_id, TP_PYTHON_EVENT_HOST_THREAD,
                  (TpPythonSubject){ .thread = thread });
  tp_python_thread_run (thread); /* in case Python has not */
  g_atomic_rc_box_release (thread);

  return NULL;
}

static gboolean
start_thread (const char *name, GThreadFunc func, gpointer func_data, gpointer data, GError **error)
{
  TpPythonThread *thread = g_atomic_rc_box_new (TpPythonThread);
  Factory *factory = data;
  TpCallback *theirs = factory->program_factory;
  gboolean has_started = FALSE;

  *thread = (TpPythonThread){ func, func_data, factory->executor_id };

  if (theirs != NULL)
    {
      if (((TpThreadFactory) theirs->func) (name, host_thread, thread, theirs->data, error))
        return TRUE;
    }
  else if (tp_python_send (thread->executor_id, TP_PYTHON_EVENT_START_THREAD,
                           (TpPythonSubject){ .thread = thread }) ||
           atomic_exchange (&thread->func, NULL) == NULL)
    has_started = TRUE;
  else
    g_set_error_literal (error, G_THREAD_ERROR, G_THREAD_ERROR_AGAIN,
                         "Python cannot start a new thread");
  g_atomic_rc_box_release (thread);

  return has_started;
}

/**
 * tp_python_adopt:
 * @executor: an executor
 * @id: what to call it in events
 *
 * Has the executor's later workers live in Python. That starts their threads too,
 * unless the executor has a thread factory. It is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_adopt (TpExecutor *executor, guint id)
{
  Factory *factory;
  TpPool *pool;

  g_return_if_fail (TP_IS_EXECUTOR (executor));

  factory = g_new0 (Factory, 1);
  factory->executor_id = id;

  pool = tp_executor_get_pool (executor);
  tp_pool_lock (pool);
  if (pool->thread_factory != NULL && pool->thread_factory->func != NULL)
    {
      factory->program_factory = pool->thread_factory;
      tp_ref (&pool->thread_factory->ref_count);
    }
  tp_pool_unlock_unchanged (pool);

  tp_executor_set_thread_factory (executor, start_thread, factory, factory_free);
}

/* For asyncio, and for the interpreter's exit */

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
 * tp_python_end_delays:
 * @executor: the shared executor
 *
 * Does for its delayed tasks and paused groups what a shutdown does for those of
 * any other executor. It is for the interpreter's exit, and not stable API.
 *
 * Since: 1.1
 */
void
tp_python_end_delays (TpExecutor *executor)
{
  g_return_if_fail (TP_IS_EXECUTOR (executor));

  tp_executor_end_delays (executor, NULL);
}
