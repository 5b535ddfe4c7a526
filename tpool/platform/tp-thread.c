/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/platform/tp-thread-private.h"

#include <string.h>
#include <unistd.h>

/* How many processors the process may use. */
guint
tp_get_n_processors (void)
{
  return g_get_num_processors ();
}

/* Whether the calling thread is the one that the process started with. */
gboolean
tp_thread_is_main (void)
{
  return gettid () == getpid ();
}

TpThreadId
tp_thread_get_id (void)
{
  return gettid ();
}

/* Whether a thread of this process is neither using a processor nor waiting for one. */
gboolean
tp_thread_is_blocked (TpThreadId id)
{
  g_autofree char *path = g_strdup_printf ("/proc/self/task/%" G_GINT64_FORMAT "/stat", id);
  g_autofree char *status = NULL;
  const char *name_end;

  if (!g_file_get_contents (path, &status, NULL, NULL))
    return TRUE;

  name_end = strrchr (status, ')');
  return name_end == NULL || !g_str_has_prefix (name_end, ") R");
}
