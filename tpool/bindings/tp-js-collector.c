/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* GJS up to 1.80 drops every callback that is due between two steps of an incremental garbage
 * collection. This file makes its collections run in one step while JavaScript waits for tpool.
 *
 * The library does not link to GJS, so it looks the functions up in the process. All but
 * tp_js_prepare_callback() is for JavaScript's thread alone. */

#include "tpool/tp-bindings.h"

#include <gmodule.h>
#include <stdbool.h>
#include <string.h>

#include "tpool/bindings/tp-gjs-private.h"

/* GJS 1.80 has this version of SpiderMonkey. The C++ names below, and the number of the parameter,
 * are those of the versions up to it. */
#define LAST_AFFECTED_ENGINE 115
#define JSGC_INCREMENTAL_GC_ENABLED 5

/* Signals such as TpTaskGroup::drained come after the last result, so the hold lasts a little. */
#define LINGER_MS 500

static struct
{
  gpointer (*get_context) (void);
  gpointer (*get_engine) (gpointer context);
  const char *(*get_version) (void);
  void (*collect) (gpointer context);

  bool (*is_collecting) (gpointer engine);
  guint32 (*get_parameter) (gpointer engine, int key);
  void (*set_parameter) (gpointer engine, int key, guint32 value);
} gjs;

static guint n_holds;
static gboolean must_restore;
static gboolean was_just_released;
static guint restore_timer;

/* Returns the JSContext, or NULL unless this process runs a GJS that has the fault. */
static gpointer
get_affected_engine (void)
{
  static GModule *process;
  static gboolean is_affected;

#define FIND(field, name) g_module_symbol (process, name, (gpointer *) &gjs.field)
  if (process == NULL && (process = g_module_open (NULL, 0)) != NULL)
    is_affected = FIND (get_context, "gjs_context_get_current") &&
                  FIND (collect, "gjs_context_gc") &&
                  FIND (get_engine, "gjs_context_get_native_context") &&
                  FIND (get_version, "gjs_get_js_version") &&
                  g_str_has_prefix (gjs.get_version (), "JavaScript-C") &&
                  g_ascii_strtoll (gjs.get_version () + strlen ("JavaScript-C"), NULL, 10) <=
                      LAST_AFFECTED_ENGINE &&
                  FIND (is_collecting, "_ZN2JS25IsIncrementalGCInProgressEP9JSContext") &&
                  FIND (get_parameter, "_Z17JS_GetGCParameterP9JSContext12JSGCParamKey") &&
                  FIND (set_parameter, "_Z17JS_SetGCParameterP9JSContext12JSGCParamKeyj");
#undef FIND

  return is_affected && gjs.get_context () != NULL ? gjs.get_engine (gjs.get_context ()) : NULL;
}

/* Runs a whole collection, which also finishes one that is under way. This must come after a
 * tp_js_hold_collector(), which finds the functions, and not in a finalizer. */
void
tp_js_collect (void)
{
  if (gjs.collect != NULL && gjs.get_context () != NULL)
    gjs.collect (gjs.get_context ());
}

/**
 * tp_js_hold_collector:
 *
 * Makes GJS collect garbage in one step from now on, so that it drops no
 * callback. This does nothing where GJS has no such fault.
 *
 * Since: 1.1
 */
void
tp_js_hold_collector (void)
{
  gpointer engine;

  if (n_holds++ > 0 || must_restore || (engine = get_affected_engine ()) == NULL)
    return;

  if (gjs.is_collecting (engine))
    tp_js_collect ();

  must_restore = gjs.get_parameter (engine, JSGC_INCREMENTAL_GC_ENABLED) != 0;
  gjs.set_parameter (engine, JSGC_INCREMENTAL_GC_ENABLED, 0);
}

static gboolean
restore_cb (gpointer data)
{
  gpointer engine = get_affected_engine ();

  if (n_holds == 0 && was_just_released)
    {
      was_just_released = FALSE;
      return G_SOURCE_CONTINUE;
    }

  if (n_holds == 0 && engine != NULL)
    {
      gjs.set_parameter (engine, JSGC_INCREMENTAL_GC_ENABLED, 1);
      must_restore = FALSE;
    }
  restore_timer = 0;

  return G_SOURCE_REMOVE;
}

/* Undoes one call of tp_js_hold_collector(). */
void
tp_js_release_collector (void)
{
  g_return_if_fail (n_holds > 0);

  if (--n_holds > 0 || !must_restore)
    return;

  /* Calls that are made one at a time come here each time, and share the timer. */
  was_just_released = TRUE;
  if (restore_timer == 0)
    restore_timer = g_timeout_add (LINGER_MS, restore_cb, NULL);
}

/* If @callback, which is about to be called, is JavaScript, makes sure that GJS will not drop
 * it. */
void
tp_js_prepare_callback (GCallback callback)
{
  if (!g_main_context_is_owner (g_main_context_default ()) ||
      !tp_gjs_owns_function (callback, NULL))
    return;

  tp_js_hold_collector ();
  tp_js_release_collector ();
}
