/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The fixture's record of what happened, in which order. */

#include "fixture.h"

void
trace (Fixture *f, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  g_mutex_lock (&f->lock);
  g_ptr_array_add (f->trace, g_strdup_vprintf (format, args));
  g_mutex_unlock (&f->lock);
  va_end (args);

  g_main_context_wakeup (NULL);
}

static guint
count_words (Fixture *f)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&f->lock);

  return f->trace->len;
}

void
assert_trace (Fixture *f, const char *expected)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&f->lock);
  g_autofree char *actual = g_strjoinv (" ", (char **) f->trace->pdata);

  g_assert_cmpstr (actual, ==, expected);
}

void
iterate_until_trace (Fixture *f, const char *expected)
{
  g_auto (GStrv) words = g_strsplit (expected, " ", -1);

  iterate_until (count_words (f) >= g_strv_length (words));
  iterate_all ();
  assert_trace (f, expected);
}

void
trace_outcome (Fixture *f, const char *word, const GValue *value, const GError *error)
{
  if (value != NULL)
    trace (f, "%s=%" G_GINT64_FORMAT, word, g_value_get_int64 (value));
  else if (error == NULL)
    trace (f, "%s=ok", word);
  else if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    trace (f, "%s=cancelled", word);
  else if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
    trace (f, "%s=timed-out", word);
  else if (g_error_matches (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED))
    trace (f, "%s=discarded", word);
  else
    trace (f, "%s=failed", word);
}

/* Callbacks and signals. Each checks that it comes on the test's own context. */

typedef struct
{
  Fixture *f;
  const char *word;
} Listener;

static Listener *
listener_new (Fixture *f, const char *word)
{
  return g_memdup2 (&(Listener){ f, word }, sizeof (Listener));
}

static void
listener_free (gpointer listener, GClosure *closure)
{
  g_free (listener);
}

static void
finished_cb (TpTask *task, TpFuture *future, Fixture *f)
{
  g_assert_true (g_main_context_is_owner (NULL));
  trace_outcome (f, "finished", tp_future_get_value (future), tp_future_get_error (future));
}

void
trace_finished (Fixture *f, TpTask *task)
{
  g_signal_connect (task, "finished", G_CALLBACK (finished_cb), f);
}

static void
run_cb (GObject *executor, GAsyncResult *result, gpointer data)
{
  g_autofree Listener *listener = data;
  g_autoptr (GError) error = NULL;
  const GValue *value = tp_executor_run_finish (TP_EXECUTOR (executor), result, &error);

  g_assert_true (g_main_context_is_owner (NULL));
  trace_outcome (listener->f, listener->word, value, error);
}

void
run_and_trace (Fixture *f, TpTask *task, GCancellable *cancellable, const char *word)
{
  tp_executor_run_async (f->executor, task, cancellable, run_cb, listener_new (f, word));
}

static void
signal_cb (Listener *listener)
{
  g_assert_true (g_main_context_is_owner (NULL));
  trace (listener->f, "%s", listener->word);
}

void
trace_signal (Fixture *f, gpointer object, const char *signal)
{
  const char *word = g_str_has_prefix (signal, "notify::") ? signal + strlen ("notify::") : signal;

  g_signal_connect_data (object, signal, G_CALLBACK (signal_cb), listener_new (f, word),
                         listener_free, G_CONNECT_SWAPPED);
}
