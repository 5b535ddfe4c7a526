/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A weak reference that any thread can turn into a strong one.
 *
 * GWeakRef does that under a process-wide lock. If the object has a toggle reference, as those of
 * PyGObject do, it then waits for the interpreter's lock, whose holder may want the other one.
 *
 * This has no lock. In return the object must clear it when it is disposed, and must bear being
 * referenced again during that.
 */

#pragma once

#include <glib-object.h>

#include "tpool/util/tp-util-private.h"

typedef struct
{
  atomic_int ref_count;

  /* Sequentially consistent: a getter sees NULL, or tp_weak_clear() sees the getter. */
  _Atomic (gpointer) object;
  atomic_int n_getting;
} TpWeak;

static inline TpWeak *
tp_weak_new (gpointer object)
{
  TpWeak *weak = g_new (TpWeak, 1);

  *weak = (TpWeak){ 1, object, 0 };

  return weak;
}

static inline TpWeak *
tp_weak_ref (TpWeak *weak)
{
  tp_ref (&weak->ref_count);

  return weak;
}

static inline void
tp_weak_unref (TpWeak *weak)
{
  if (tp_unref (&weak->ref_count))
    g_free (weak);
}

/* Gives the object, or NULL. Its disposal waits for tp_weak_leave(), which must follow either way,
 * soon, and with no user code in between. */
static inline gpointer
tp_weak_enter (TpWeak *weak)
{
  atomic_fetch_add (&weak->n_getting, 1);

  return atomic_load (&weak->object);
}

static inline void
tp_weak_leave (TpWeak *weak)
{
  atomic_fetch_sub (&weak->n_getting, 1);
}

static inline gpointer
tp_weak_get (TpWeak *weak)
{
  gpointer object = tp_weak_enter (weak);

  if (object != NULL)
    g_object_ref (object);
  tp_weak_leave (weak);

  return object;
}

static inline void
tp_weak_clear (TpWeak *weak)
{
  atomic_store (&weak->object, NULL);
  while (atomic_load (&weak->n_getting) > 0)
    g_usleep (1);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpWeak, tp_weak_unref)
