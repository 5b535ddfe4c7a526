/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Numbering threads, and making names fit for logs and for the kernel. */

#include "tpool/util/tp-util-private.h"

#include <string.h>

/* The kernel's limit. A longer name would be ignored, not cut. */
#define MAX_THREAD_NAME 15

_Thread_local TpThread tp_this_thread;
atomic_size_t tp_main_thread_number = 1;

gsize
tp_assign_thread_number (void)
{
  static atomic_size_t next = 2;

  tp_this_thread.number =
      tp_thread_is_main () ? tp_relaxed_load (&tp_main_thread_number) : atomic_fetch_add (&next, 1);

  return tp_this_thread.number;
}

void
tp_object_unref (gpointer object)
{
  tp_fork_defer ();
  g_object_unref (object);
  tp_fork_allow ();
}

/* For a line of a log. Tasks are often named after files, whose names may hold anything. */
char *
tp_escape_name (const char *name)
{
  g_autofree char *valid = g_utf8_make_valid (name, -1);
  char non_ascii[129] = { 0 };

  for (guint i = 0; i < 128; i++)
    non_ascii[i] = (char) (128 + i);

  return g_strescape (valid, non_ascii);
}

/* Gives "prefix-suffix", with whole characters cut from the prefix to make it fit. */
char *
tp_thread_name_new (const char *prefix, const char *suffix)
{
  gsize room = MAX_THREAD_NAME - 1 - strlen (suffix);
  const char *end;

  g_utf8_validate_len (prefix, MIN (strlen (prefix), room), &end);

  return g_strdup_printf ("%.*s-%s", (int) (end - prefix), prefix, suffix);
}
