/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The record of what happened, in which order. */

#include "harness.h"

static GString *notes;
static guint n_notes;
G_LOCK_DEFINE_STATIC (notes);

void
note (const char *word)
{
  G_LOCK (notes);
  g_string_append_printf (notes, "%s%s", n_notes++ > 0 ? " " : "", word);
  G_UNLOCK (notes);

  g_main_context_wakeup (NULL);
}

void
note_printf (const char *format, ...)
{
  g_autofree char *word = NULL;
  va_list args;

  va_start (args, format);
  word = g_strdup_vprintf (format, args);
  va_end (args);

  note (word);
}

void
note_call (gpointer word)
{
  note (word);
}

void
note_work (TpFuture *future, gpointer word)
{
  note (word);
  tp_future_return_void (future);
}

char *
take_notes (void)
{
  GString *taken;

  G_LOCK (notes);
  taken = notes;
  notes = g_string_new (NULL);
  n_notes = 0;
  G_UNLOCK (notes);

  return taken != NULL ? g_string_free (taken, FALSE) : NULL;
}

static guint
count_notes (void)
{
  guint count;

  G_LOCK (notes);
  count = n_notes;
  G_UNLOCK (notes);

  return count;
}

void
iterate_until_noted (const char *expected)
{
  g_auto (GStrv) words = g_strsplit (expected, " ", -1);

  iterate_until (count_notes () >= g_strv_length (words));
  iterate_all ();
}

void
note_outcome (const char *word, const GValue *value, const GError *error)
{
  if (value != NULL)
    note_printf ("%s=%" G_GINT64_FORMAT, word, g_value_get_int64 (value));
  else if (error == NULL)
    note_printf ("%s=ok", word);
  else if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    note_printf ("%s=cancelled", word);
  else if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
    note_printf ("%s=timed-out", word);
  else if (g_error_matches (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_DISCARDED))
    note_printf ("%s=discarded", word);
  else
    note_printf ("%s=failed", word);
}

/* Callbacks and signals. Each checks that it comes on the main thread. */

static void
count_on_main_thread (Counter *counter)
{
  g_assert_true (g_thread_self () == main_thread);
  counter_add (counter);
}

static void
note_on_main_thread (const char *word)
{
  g_assert_true (g_thread_self () == main_thread);
  note (word);
}

void
count_signal (gpointer object, const char *signal, Counter *counter)
{
  g_signal_connect_swapped (object, signal, G_CALLBACK (count_on_main_thread), counter);
}

void
note_signal (gpointer object, const char *signal, const char *word)
{
  g_signal_connect_swapped (object, signal, G_CALLBACK (note_on_main_thread), (gpointer) word);
}

void
note_emission (gpointer object, const char *signal)
{
  note_signal (object, signal,
               g_str_has_prefix (signal, "notify::") ? signal + strlen ("notify::") : signal);
}

static void
finished_cb (TpTask *task, TpFuture *future)
{
  g_assert_true (g_thread_self () == main_thread && g_main_context_is_owner (NULL));
  note_outcome ("finished", tp_future_get_value (future), tp_future_get_error (future));
}

void
note_finished (TpTask *task)
{
  g_signal_connect (task, "finished", G_CALLBACK (finished_cb), NULL);
}

static void
run_cb (GObject *executor, GAsyncResult *result, gpointer word)
{
  g_autoptr (GError) error = NULL;
  const GValue *value = tp_executor_run_finish (TP_EXECUTOR (executor), result, &error);

  g_assert_true (g_thread_self () == main_thread && g_main_context_is_owner (NULL));
  note_outcome (word, value, error);
}

void
run_and_note (Fixture *f, TpTask *task, GCancellable *cancellable, const char *word)
{
  tp_executor_run_async (f->executor, task, cancellable, run_cb, (gpointer) word);
}
