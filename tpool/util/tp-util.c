/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What belongs to no layer: thread numbers, names made fit for logs and for the kernel, and the
 * version. */

#include "tpool/util/tp-util-private.h"

#include <string.h>

#include "tpool/tp-version.h"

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

void
tp_clear_signal_handler (gulong *handler, gpointer instance)
{
  if (*handler == 0)
    return;

  tp_fork_defer ();
  g_clear_signal_handler (handler, instance);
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

/* The version */

/**
 * tp_get_major_version:
 *
 * Gets the major version of the library that the program runs with. That can be
 * later than [const@MAJOR_VERSION], which it was compiled with.
 *
 * Returns: the major version
 *
 * Since: 1.1
 */
guint
tp_get_major_version (void)
{
  return TPOOL_MAJOR_VERSION;
}

/**
 * tp_get_minor_version:
 *
 * Gets the minor version of the library that the program runs with. That can be
 * later than [const@MINOR_VERSION], which it was compiled with.
 *
 * Returns: the minor version
 *
 * Since: 1.1
 */
guint
tp_get_minor_version (void)
{
  return TPOOL_MINOR_VERSION;
}

/**
 * tp_get_micro_version:
 *
 * Gets the micro version of the library that the program runs with. That can be
 * later than [const@MICRO_VERSION], which it was compiled with.
 *
 * Returns: the micro version
 *
 * Since: 1.1
 */
guint
tp_get_micro_version (void)
{
  return TPOOL_MICRO_VERSION;
}
