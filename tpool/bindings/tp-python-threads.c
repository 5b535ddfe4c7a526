/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Workers that are Python's own threads. */

#include "tpool/bindings/tp-python-private.h"

#include <stdatomic.h>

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

static gboolean
start_thread (const char *name, GThreadFunc func, gpointer func_data, gpointer id, GError **error)
{
  TpPythonThread *thread = g_atomic_rc_box_new0 (TpPythonThread);
  gboolean has_started;

  thread->func = func;
  thread->data = func_data;
  thread->executor_id = GPOINTER_TO_UINT (id);

  has_started = tp_python_send (thread->executor_id, TP_PYTHON_EVENT_START_THREAD,
                                &(TpPythonSubject){ .thread = thread }) ||
                !claim (thread);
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
 * Has Python start the threads of the executor's later workers. It is not stable API.
 *
 * Since: 1.1
 */
void
tp_python_adopt (TpExecutor *executor, guint id)
{
  g_return_if_fail (TP_IS_EXECUTOR (executor));
  g_return_if_fail (tp_python_is_loaded ());

  tp_executor_set_thread_factory (executor, start_thread, GUINT_TO_POINTER (id), NULL);
}
