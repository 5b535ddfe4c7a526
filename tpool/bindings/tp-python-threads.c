/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Workers that are Python's own threads. */

#include "tpool/bindings/tp-python-private.h"

#include "tpool/executor/tp-executor-private.h"

/**
 * TpPythonThread:
 *
 * A worker that is waiting for Python to give it a thread. It is not stable API.
 *
 * Since: 1.1
 */
struct _TpPythonThread
{
  GThreadFunc func;
  gpointer data;
  guint executor_id;

  /* After Ctrl-C Python cannot tell whether a thread has started, and starts another. */
  atomic_bool is_claimed;
};

static TpPythonThread *
thread_ref (TpPythonThread *thread)
{
  return g_atomic_rc_box_acquire (thread);
}

static void
thread_unref (TpPythonThread *thread)
{
  g_atomic_rc_box_release (thread);
}

G_DEFINE_BOXED_TYPE (TpPythonThread, tp_python_thread, thread_ref, thread_unref)

static gboolean
claim (TpPythonThread *thread)
{
  return !atomic_exchange (&thread->is_claimed, TRUE);
}

/**
 * tp_python_get_thread:
 *
 * Gets the worker that the calling thread's event is about. It is not stable API.
 *
 * Returns: (transfer none) (nullable): the worker
 *
 * Since: 1.1
 */
TpPythonThread *
tp_python_get_thread (void)
{
  return tp_python_get_subject ()->thread;
}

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
  g_return_if_fail (thread != NULL);

  if (claim (thread))
    thread->func (thread->data);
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

static gboolean
send_thread (TpPythonThread *thread, TpPythonEvent event)
{
  return tp_python_send (thread->executor_id, event, &(TpPythonSubject){ .thread = thread });
}

/* The program's thread stays inside one Python callback. Otherwise each task would get a new thread
 * state, which is slow and loses threading.local. */
static gpointer
host_thread (gpointer thread)
{
  send_thread (thread, TP_PYTHON_EVENT_HOST_THREAD);
  tp_python_thread_run (thread);
  thread_unref (thread);

  return NULL;
}

static gboolean
start_thread (const char *name, GThreadFunc func, gpointer func_data, gpointer data, GError **error)
{
  TpPythonThread *thread = g_atomic_rc_box_new0 (TpPythonThread);
  Factory *factory = data;
  TpCallback *theirs = factory->program_factory;
  gboolean has_started;

  thread->func = func;
  thread->data = func_data;
  thread->executor_id = factory->executor_id;

  if (theirs != NULL)
    {
      if (((TpThreadFactory) theirs->func) (name, host_thread, thread, theirs->data, error))
        return TRUE;
      thread_unref (thread);
      return FALSE;
    }

  has_started = send_thread (thread, TP_PYTHON_EVENT_START_THREAD) || !claim (thread);
  thread_unref (thread);
  if (!has_started)
    g_set_error_literal (error, G_THREAD_ERROR, G_THREAD_ERROR_AGAIN,
                         "Python cannot start a new thread");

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
  g_return_if_fail (tp_python_is_loaded ());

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
