/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "harness.h"

#include <unistd.h>

#define LIBRARY_LOG_DOMAIN "Tp"

GThread *main_thread;

/* The order of events */

static GString *notes;
G_LOCK_DEFINE_STATIC (notes);

void
note (const char *word)
{
  G_LOCK (notes);
  g_string_append_printf (notes, "%s%s", notes->len > 0 ? " " : "", word);
  G_UNLOCK (notes);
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

void
assert_notes (const char *expected)
{
  G_LOCK (notes);
  g_assert_cmpstr (notes->str, ==, expected);
  g_string_truncate (notes, 0);
  G_UNLOCK (notes);
}

/* Objects */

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
count_finalization (gpointer object, Counter *counter)
{
  g_object_set_data_full (object, "n-finalized", counter, count_call);
}

/* Logs */

static struct
{
  guint handler;
  GLogLevelFlags fatal_levels;
  Counter n_seen;
} logs;

static void
log_cb (const char *domain, GLogLevelFlags level, const char *message, gpointer pattern)
{
  if (!g_pattern_match_simple (pattern, message))
    g_error ("'%s' was logged, which is not '%s'", message, (char *) pattern);
  counter_add (&logs.n_seen);
}

/* Unlike g_test_expect_message(), this is safe with threads. */
void
expect_logs (const char *pattern)
{
  atomic_store (&logs.n_seen.value, 0);
  logs.fatal_levels = g_log_set_always_fatal (G_LOG_FATAL_MASK);
  logs.handler = g_log_set_handler (LIBRARY_LOG_DOMAIN, G_LOG_LEVEL_WARNING | G_LOG_LEVEL_CRITICAL,
                                    log_cb, (gpointer) pattern);
}

void
assert_logs (int expected)
{
  counter_wait (&logs.n_seen, expected);
  g_log_remove_handler (LIBRARY_LOG_DOMAIN, logs.handler);
  g_log_set_always_fatal (logs.fatal_levels);
  g_assert_cmpint (counter_get (&logs.n_seen), ==, expected);
}

/* Threads */

HeldContext *
hold_default_context (void)
{
  g_assert_true (g_main_context_acquire (g_main_context_default ()));

  return g_main_context_default ();
}

/* The status files of the threads whose name starts with @prefix. */
static GPtrArray *
read_statuses (const char *prefix)
{
  g_autoptr (GDir) threads = g_dir_open ("/proc/self/task", 0, NULL);
  g_autofree char *first_line = g_strconcat ("Name:\t", prefix, NULL);
  GPtrArray *statuses = g_ptr_array_new_with_free_func (g_free);
  const char *id;

  while ((id = g_dir_read_name (threads)) != NULL)
    {
      g_autofree char *path = g_build_filename ("/proc/self/task", id, "status", NULL);
      g_autofree char *status = NULL;

      if (g_file_get_contents (path, &status, NULL, NULL) && g_str_has_prefix (status, first_line))
        g_ptr_array_add (statuses, g_steal_pointer (&status));
    }

  return statuses;
}

gboolean
threads_are_asleep (const char *prefix)
{
  g_autoptr (GPtrArray) statuses = read_statuses (prefix);

  for (guint i = 0; i < statuses->len; i++)
    if (strstr (statuses->pdata[i], "State:\tS") == NULL)
      return FALSE;

  return TRUE;
}

guint64
count_context_switches (const char *prefix)
{
  static const char field[] = "ctxt_switches:";
  g_autoptr (GPtrArray) statuses = read_statuses (prefix);
  guint64 count = 0;

  for (guint i = 0; i < statuses->len; i++)
    for (const char *at = statuses->pdata[i]; (at = strstr (at, field)) != NULL; at++)
      count += g_ascii_strtoull (at + strlen (field), NULL, 10);

  return count;
}

typedef struct
{
  GThreadFunc func;
  gpointer data;
  Counter n_started;
} Start;

static gpointer
announce_and_call (gpointer data)
{
  Start *start = data;
  GThreadFunc func = start->func;
  gpointer func_data = start->data;

  counter_add (&start->n_started);

  return func (func_data);
}

GThread *
start_blocking_thread (GThreadFunc func, gpointer data)
{
  Start start = { func, data };
  GThread *thread = g_thread_new ("blocking", announce_and_call, &start);

  counter_wait (&start.n_started, 1);
  poll_until (threads_are_asleep ("blocking"));

  return thread;
}

gpointer
run_in_thread (GThreadFunc func, gpointer data)
{
  return g_thread_join (g_thread_new ("other", func, data));
}

/* AddressSanitizer forgets abandoned frames only before a call that is declared not to return. */
G_GNUC_NO_INLINE G_NORETURN static void
exit_thread (void)
{
  g_thread_exit (NULL);
  g_abort ();
}

void
die (gpointer gate)
{
  if (gate != NULL)
    gate_pass (gate);
  exit_thread ();
}

/* Running the tests */

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

gboolean
skip_under_thread_sanitizer (const char *why)
{
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
  g_test_skip (why);
  return TRUE;
#else
  return FALSE;
#endif
}

typedef struct
{
  char *path;
  TestFunc func;
  int variant;
} Test;

static GQueue tests;

void
harness_add (const char *file, const char *name, TestFunc func, const char *const *variants)
{
  g_autofree char *topic = g_path_get_basename (file);
  int n_variants = variants != NULL ? (int) g_strv_length ((char **) variants) : 1;

  topic[strlen (topic) - strlen (".c")] = '\0';

  for (int i = 0; i < n_variants; i++)
    {
      Test *test = g_new (Test, 1);
      char *path = g_build_path ("/", "/", topic, name, variants ? variants[i] : NULL, NULL);

      *test = (Test){ g_strdelimit (path, "_", '-'), func, i };
      g_queue_push_tail (&tests, test);
    }
}

static void
run_test (gconstpointer data)
{
  const Test *test = data;

  /* A hang then ends with the test that has it, not with the time limit of the whole file. */
  alarm (2 * PATIENCE / G_TIME_SPAN_SECOND);

  notes = g_string_new (NULL);
  test->func (test->variant);
  iterate_all ();
  g_string_free (g_steal_pointer (&notes), TRUE);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  main_thread = g_thread_self ();

  for (GList *link = tests.head; link != NULL; link = link->next)
    g_test_add_data_func (((Test *) link->data)->path, link->data, run_test);

  return g_test_run ();
}
