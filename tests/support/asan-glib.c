/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Shows AddressSanitizer that a freed mutex is locked, inside a GLib that was not built for it. */

#include <dlfcn.h>
#include <glib.h>

void
g_mutex_lock (GMutex *mutex)
{
  static _Thread_local void (*real) (GMutex * mutex);

  if (real == NULL)
    real = dlsym (RTLD_NEXT, "g_mutex_lock");

  (void) *(volatile char *) mutex;
  real (mutex);
}
