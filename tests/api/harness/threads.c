/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Starting threads, and watching them through /proc. */

#include "harness.h"

#include <pthread.h>
#include <sys/prctl.h>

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
main_thread_is_asleep (void)
{
  g_autofree char *status = NULL;

  g_assert_true (g_file_get_contents ("/proc/self/status", &status, NULL, NULL));

  return strstr (status, "State:\tS") != NULL;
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

/* A thread that is ready to run counts as awake, so a busy machine cannot make this return early. */
void
wait_until_still (const char *prefix, GTimeSpan span)
{
  gint64 deadline = g_get_monotonic_time () + PATIENCE;
  guint64 n_switches;

  do
    {
      g_assert_cmpint (g_get_monotonic_time (), <, deadline);
      poll_until (threads_are_asleep (prefix));
      n_switches = count_context_switches (prefix);
      g_usleep (span);
    }
  while (!threads_are_asleep (prefix) || count_context_switches (prefix) != n_switches);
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
  wait_until_still ("blocking", 0);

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

#define SMALL_STACK_SIZE ((size_t) 256 * 1024)

typedef struct
{
  char name[16];
  GThreadFunc func;
  gpointer data;
} NamedStart;

static gpointer
name_and_call (gpointer data)
{
  NamedStart start = *(NamedStart *) data;

  g_free (data);
  prctl (PR_SET_NAME, start.name);

  return start.func (start.data);
}

static gboolean
counting_factory (
    const char *name, GThreadFunc func, gpointer data, gpointer n_threads, GError **error)
{
  NamedStart *start = g_memdup2 (&(NamedStart){ "", func, data }, sizeof *start);
  pthread_attr_t attributes;
  pthread_t thread;

  g_strlcpy (start->name, name, sizeof start->name);
  counter_add (n_threads);

  pthread_attr_init (&attributes);
  pthread_attr_setdetachstate (&attributes, PTHREAD_CREATE_DETACHED);
  if (!UNDER_THREAD_SANITIZER)
    pthread_attr_setstacksize (&attributes, SMALL_STACK_SIZE);
  g_assert_cmpint (pthread_create (&thread, &attributes, name_and_call, start), ==, 0);
  pthread_attr_destroy (&attributes);

  return TRUE;
}

void
count_new_threads (TpExecutor *executor, Counter *n_threads)
{
  tp_executor_set_thread_factory (executor, counting_factory, n_threads, NULL);
}
