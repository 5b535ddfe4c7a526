/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The life of a core, and what follows each change to it. */

#include "tpool/core/tp-core-private.h"

#include "tpool/base/tp-executor-error.h"
#include "tpool/core/tp-worker-private.h"

static _Thread_local TpHold *innermost_hold;

TpCore *
tp_core_new (const TpCoreHooks *hooks, gpointer hook_data)
{
  TpCore *core = g_new0 (TpCore, 1);

  atomic_init (&core->ref_count, 1);
  core->route.core = core;
  core->hooks = hooks;
  core->hook_data = hook_data;
  core->fork_stamp = tp_fork_stamp ();
  tp_work_queue_init (&core->queue);
  g_mutex_init (&core->tracked_lock);

  return core;
}

TpCore *
tp_core_ref (TpCore *core)
{
  tp_ref (&core->ref_count);

  return core;
}

void
tp_core_unref (TpCore *core)
{
  /* A forked copy may be in the middle of a change that no thread will complete. */
  if (!tp_unref (&core->ref_count) || tp_core_is_forked (core))
    return;

  core->hooks->free_data (core->hook_data);
  tp_work_queue_clear (&core->queue);
  g_mutex_clear (&core->tracked_lock);
  g_free (core->name);
  g_free (core);
}

gboolean
tp_core_check_process (TpCore *core, GError **error)
{
  if (!tp_core_is_forked (core))
    return TRUE;

  g_set_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_FORKED,
               "Executor '%s' was inherited through fork(), and has no threads in this process",
               core->name);

  return FALSE;
}

/* The lock, and the owner's lifetime
 *
 * Unfinished work keeps the owner alive through one reference, not one for each task. It is taken
 * before the pool gets busy, and dropped when the last worker goes idle. */

/* Takes the lock, with the owner held if it still exists. */
void
tp_core_lock_busy (TpCore *core)
{
  tp_core_lock (core);

  while (tp_relaxed_load (&core->owner) == NULL)
    {
      gpointer owner;

      tp_core_unlock_unchanged (core);
      owner = core->hooks->ref_owner (core->hook_data);
      tp_core_lock (core);

      if (tp_relaxed_load (&core->owner) == NULL)
        {
          atomic_store (&core->owner, owner);
          break;
        }

      tp_core_unlock_unchanged (core);
      g_clear_pointer (&owner, core->hooks->unref_owner);
      tp_core_lock (core);
    }
}

/* A paused backlog does not hold the owner, or it could never learn that nobody is left to resume.
 * After a shutdown the owner is held to the end, for the sake of its hooks. */
static gboolean
needs_owner (TpCore *core)
{
  if (tp_core_get_state (core) != TP_RUN_STATE_RUNNING)
    return !core->has_terminated;

  return core->n_holds > 0 || core->queue.n_idle < tp_core_count_workers (core) ||
         (!tp_work_queue_is_paused (&core->queue) && tp_work_queue_count_all (&core->queue) > 0);
}

/* Unlocks after any change that may have consequences. The caller must own a reference to the core,
 * since this may drop the last one to the owner. */
void
tp_core_unlock (TpCore *core, guint events)
{
  gboolean is_tidying = tp_core_try_terminate (core);
  GList *watches = tp_core_steal_watches (core, events);
  gpointer owner = NULL;

  if (tp_relaxed_load (&core->owner) != NULL && !needs_owner (core))
    owner = atomic_exchange (&core->owner, NULL);

  tp_core_unlock_unchanged (core);

  tp_watch_fire_all (watches);
  if (events != 0)
    tp_core_note_change (core, TRUE);
  if (is_tidying)
    tp_core_tidy (core);
  if (owner != NULL)
    core->hooks->unref_owner (owner);
}

/* Holds */

/* Needs the lock. */
void
tp_core_hold (TpCore *core, TpHold *hold)
{
  core->n_holds++;
  *hold = (TpHold){ core, innermost_hold };
  innermost_hold = hold;
}

/* Needs the lock, which is to be given up with tp_core_unlock(). */
void
tp_core_unhold (TpHold *hold)
{
  innermost_hold = hold->outer;
  g_steal_pointer (&hold->core)->n_holds--;
}

void
tp_core_take_hold (TpCore *core, TpHold *hold)
{
  tp_core_lock (core);
  tp_core_hold (core, hold);
  tp_core_unlock_unchanged (core);
}

/* Does nothing if @hold is not held. */
void
tp_core_release_hold (TpHold *hold)
{
  TpCore *core = hold->core;

  if (core == NULL)
    return;

  tp_core_lock (core);
  tp_core_unhold (hold);
  tp_core_unlock (core, 0);
}

/* Whether the pool cannot terminate before the calling thread returns from what it is doing. */
gboolean
tp_core_caller_is_inside (TpCore *core)
{
  TpWorker *worker = tp_worker_get_current ();

  for (TpHold *hold = innermost_hold; hold != NULL; hold = hold->outer)
    if (hold->core == core)
      return TRUE;

  return worker != NULL && worker->core == core;
}

/* Counters */

void
tp_core_get_counters (TpCore *core, TpCoreCounters *counters)
{
  *counters = (TpCoreCounters){ 0 };
  if (tp_core_is_forked (core))
    return;

  tp_core_lock (core);

  counters->pool_size = tp_core_count_workers (core);
  counters->largest_pool_size = MAX (core->largest_size, counters->pool_size);
  counters->n_spawned = core->n_spawned;
  counters->completed_task_count = core->n_completed;

  /* Against the flow of tasks, so that none is counted twice. */
  for (GList *link = core->workers.head; link != NULL; link = link->next)
    {
      TpWorker *worker = link->data;
      guint64 tally = atomic_load_explicit (&worker->tally, memory_order_acquire);

      counters->completed_task_count += tally / 2;
      counters->active_count += tally % 2;
    }

  counters->queue_length = tp_work_queue_get_length (&core->queue);
  counters->task_count = counters->completed_task_count + counters->active_count +
                         tp_work_queue_count_all (&core->queue);

  tp_core_unlock_unchanged (core);
}

/* Callbacks */

void
tp_core_release_callback (TpCore *core, TpCallback *callback)
{
  if (callback == NULL || !tp_unref (&callback->ref_count))
    return;

  if (callback->destroy != NULL)
    core->hooks->release_user_data (core->hook_data, callback->destroy, callback->data);
  g_free (callback);
}

void
tp_core_set_callback (
    TpCore *core, TpCallback **slot, GCallback func, gpointer data, GDestroyNotify destroy)
{
  TpCallback *callback = g_new (TpCallback, 1);
  TpCallback *unused = callback;

  *callback = (TpCallback){ 1, func, data, destroy };

  if (!tp_core_is_forked (core))
    {
      tp_core_lock (core);
      if (tp_core_get_state (core) < TP_RUN_STATE_TIDYING)
        {
          unused = *slot;
          *slot = callback;
        }
      tp_core_unlock_unchanged (core);
    }

  tp_core_release_callback (core, unused);
}
