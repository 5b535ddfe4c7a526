/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TEST_STACK_SIZE sets the stack size of new threads in bytes. Some systems give them only 128 kB. */

#include <glib.h>
#include <pthread.h>

__attribute__ ((constructor)) static void
set_default_stack_size (void)
{
  const char *size = g_getenv ("TEST_STACK_SIZE");
  pthread_attr_t attributes;

  if (size == NULL)
    return;

  pthread_attr_init (&attributes);
  g_assert_cmpint (pthread_attr_setstacksize (&attributes, g_ascii_strtoull (size, NULL, 10)), ==,
                   0);
  g_assert_cmpint (pthread_setattr_default_np (&attributes), ==, 0);
  pthread_attr_destroy (&attributes);
}
