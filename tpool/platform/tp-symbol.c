/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/platform/tp-platform-private.h"

#include "tpool/platform/tp-config.h"

#ifdef HAVE_DLADDR

#include <dlfcn.h>

/* The program or library that holds @func, or NULL if a language binding made it at run time. */
const char *
tp_function_get_file (GCallback func)
{
  Dl_info info;

  return dladdr ((gpointer) func, &info) != 0 ? info.dli_fname : NULL;
}

/* Looks for @name in the library that holds @func, even if that was not loaded globally. */
GCallback
tp_function_find_beside (GCallback func, const char *name)
{
  void *library = dlopen (tp_function_get_file (func), RTLD_LAZY | RTLD_NOLOAD);
  void *symbol = dlsym (library != NULL ? library : RTLD_DEFAULT, name);

  if (library != NULL)
    dlclose (library);

  return (GCallback) symbol;
}

#else

const char *
tp_function_get_file (GCallback func)
{
  return "";
}

GCallback
tp_function_find_beside (GCallback func, const char *name)
{
  return NULL;
}

#endif
