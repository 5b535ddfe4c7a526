/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Escaping a name for a log, and cutting one to the length of a thread's name. */

#include "tpool/util/tp-util-private.h"

#include <string.h>

/* The kernel's limit. A longer name would be ignored, not cut. */
#define MAX_THREAD_NAME 15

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
