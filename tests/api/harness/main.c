/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Registering and running the tests of one file. */

#include "harness.h"

#include <unistd.h>

GThread *main_thread;

gboolean
skip_under_thread_sanitizer (const char *why)
{
  if (UNDER_THREAD_SANITIZER)
    g_test_skip (why);

  return UNDER_THREAD_SANITIZER;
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

  g_assert_true (g_str_has_prefix (topic, "test-"));
  topic[strlen (topic) - strlen (".c")] = '\0';

  for (int i = 0; i < n_variants; i++)
    {
      Test *test = g_new (Test, 1);
      char *path = g_build_path ("/", "/", topic + strlen ("test-"), name,
                                 variants ? variants[i] : NULL, NULL);

      *test = (Test){ g_strdelimit (path, "_", '-'), func, i };
      g_queue_push_tail (&tests, test);
    }
}

/* A hang then ends with the test that has it, not with the time limit of the whole file. */
void
restart_time_limit (void)
{
  alarm (2 * PATIENCE / G_TIME_SPAN_SECOND);
}

static void
run_test (gconstpointer data)
{
  const Test *test = data;
  Fixture f = { .variant = test->variant };

  restart_time_limit ();
  g_free (take_notes ());
  fixture_set_up (&f);
  test->func (&f, test->variant);
  fixture_tear_down (&f);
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
