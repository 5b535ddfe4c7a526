/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The pool itself: its life, its lock, its settings and its guards. */

#include "tpool/executor/tp-worker-private.h"

#include <string.h>

#include "tpool/future/tp-wait-graph-private.h"

static GQueue all_pools;
static GMutex all_pools_lock;

/* Forking. In the child each pool starts afresh, with its settings and no threads or jobs. What it
 * had is not freed, since the parent's threads were using it. */

static void
lock_all_pools (void)
{
  g_mutex_lock (&all_pools_lock);
  for (GList *link = all_pools.head; link != NULL; link = link->next)
    tp_pool_lock (link->data);
}

static void
unlock_all_pools (void)
{
  for (GList *link = all_pools.head; link != NULL; link = link->next)
    tp_pool_unlock_unchanged (link->data);
  g_mutex_unlock (&all_pools_lock);
}

static void
start_afresh (gpointer data, gpointer user_data)
{
  TpPool *pool = data;

  atomic_fetch_and (&pool->ctl, ~TP_CTL_MAX_WORKERS);
  tp_work_queue_forget (&pool->queue);
  g_queue_init (&pool->workers);
  g_queue_init (&pool->idle_spares);
  pool->n_spawning = pool->n_spares = pool->n_busy_spares = pool->n_guards = 0;
  pool->n_blocked = pool->n_free_places = 0;
  pool->has_terminated = tp_pool_get_state (pool) >= TP_RUN_STATE_TIDYING;
  atomic_store (&pool->counters_stale, FALSE);

  memset (&pool->watches, 0, sizeof pool->watches);
  memset (&pool->growth_check, 0, sizeof pool->growth_check);
  memset (&pool->timers, 0, sizeof pool->timers);
  g_mutex_init (&pool->tracked_lock);
  g_queue_init (&pool->tracked);
}

static void
start_all_pools_afresh (void)
{
  for (; tp_this_thread.guard != NULL; tp_this_thread.guard = tp_this_thread.guard->outer)
    tp_this_thread.guard->pool = NULL;

  tp_this_thread.worker = NULL;
  tp_this_thread.frame = NULL;
  g_queue_foreach (&all_pools, start_afresh, NULL);
  unlock_all_pools ();
}

static void
lock_list (void)
{
  static TpForkHandlers handlers = { lock_all_pools, unlock_all_pools, start_all_pools_afresh };

  tp_fork_add_handlers (&handlers);
  g_mutex_lock (&all_pools_lock);
}

/* Making and freeing */

TpPool *
tp_pool_new (TpWeak *executor, const TpHome *home)
{

  TpPool *pool = g_new0 (TpPool, 1);

  atomic_init (&pool->ref_count, 1);
  pool->weak_executor = tp_weak_ref (executor);
  tp_home_copy (&pool->home, home);
  pool->link.data = pool;
  tp_work_queue_init (&pool->queue);
  tp_spawner_ref ();

  lock_list ();
  g_queue_push_tail_link (&all_pools, &pool->link);
  g_mutex_unlock (&all_pools_lock);

  return pool;
}

TpPool *
tp_pool_ref (TpPool *pool)
{
  tp_ref (&pool->ref_count);

  return pool;
}

void
tp_pool_unref (TpPool *pool)
{
  if (!tp_unref (&pool->ref_count))
    return;

  tp_fork_defer ();
  lock_list ();
  g_queue_unlink (&all_pools, &pool->link);
  g_mutex_unlock (&all_pools_lock);

  tp_home_clear (&pool->home);
  tp_weak_unref (pool->weak_executor);
  tp_work_queue_clear (&pool->queue);
  g_clear_pointer (&pool->timers.armed, g_sequence_free);
  g_free (pool->name);
  g_free (pool);
  tp_fork_allow ();
}

/* Gives a reference to each pool that has its home on @context_state, and something to signal
 * there. */
GSList *
tp_pool_list_needing_poll (TpContextState *context_state)
{
  GSList *pools = NULL;

  lock_list ();

  for (GList *link = all_pools.head; link != NULL; link = link->next)
    {
      TpPool *pool = link->data;

      if (pool->home.context_state == context_state &&
          (atomic_load (&pool->owes_terminated) || atomic_load (&pool->counters_stale)) &&
          tp_try_ref (&pool->ref_count))
        pools = g_slist_prepend (pools, pool);
    }
  g_mutex_unlock (&all_pools_lock);

  return pools;
}

/* The lock, and the executor's lifetime
 *
 * Unfinished work keeps the executor alive through one reference, not one for each task. It is
 * taken before the pool gets busy, and dropped when the last worker goes idle. */

/* Takes the lock, having made sure that `pool->executor` has a reference, if the executor still
 * exists. The reference is taken without the lock, since that can run a binding's code. */
void
tp_pool_lock_with_executor (TpPool *pool)
{
  tp_pool_lock (pool);
  while (tp_relaxed_load (&pool->executor) == NULL)
    {
      TpExecutor *executor;

      tp_pool_unlock_unchanged (pool);
      executor = tp_weak_get (pool->weak_executor);
      tp_pool_lock (pool);
      if (tp_relaxed_load (&pool->executor) == NULL)
        {
          atomic_store (&pool->executor, executor);
          break;
        }

      tp_pool_unlock_unchanged (pool);
      if (executor != NULL)
        tp_call_out (tp_object_unref, executor);
      tp_pool_lock (pool);
    }
}

/* Needs the lock. A paused backlog does not keep the executor alive: tp_executor_dispose() has to
 * run, to resume a pool that nobody else can. After a shutdown the executor is kept to the end, for
 * the sake of its hooks. */
static gboolean
needs_executor (TpPool *pool)
{
  if (!tp_pool_is_running (pool))
    return !pool->has_terminated;

  return pool->n_guards > 0 || pool->n_busy_spares > 0 ||
         pool->queue.n_idle < tp_pool_count_workers (pool) ||
         (!tp_work_queue_is_paused (&pool->queue) && tp_work_queue_count_all (&pool->queue) > 0);
}

/* Unlocks after any change that may have consequences. The caller must own a reference to the pool,
 * since this may drop the last one to the executor. */
void
tp_pool_unlock (TpPool *pool, guint events)
{
  gboolean is_tidying = tp_pool_try_terminate (pool);
  TpExecutor *executor = NULL;

  if (tp_relaxed_load (&pool->executor) != NULL && !needs_executor (pool))
    executor = atomic_exchange (&pool->executor, NULL);
  tp_pool_unlock_unchanged (pool);

  if (events != 0 && tp_pool_has_lost_all_workers (pool))
    events |= TP_POOL_EVENT_WORKERS_GONE;
  if (events != 0)
    {
      tp_pool_note_change (pool);
      tp_watch_list_fire (&pool->watches, events);
    }
  if (events & TP_POOL_EVENT_WORKERS)
    tp_watch_list_fire (&tp_wait_graph_watches, TP_GRAPH_EVENT_CHANGE);
  if (is_tidying)
    tp_call_out (tp_pool_tidy, tp_pool_ref (pool));
  if (executor != NULL)
    tp_call_out (tp_object_unref, executor);
}

/* Settings */

/* Needs the lock. Returns the setting's bit if it has changed. */
guint
tp_pool_store_setting (TpPool *pool, TpSetting setting, gint64 value)
{
  if (value == tp_pool_get_setting (pool, setting))
    return 0;

  tp_relaxed_store (&pool->settings[setting], value);

  if (setting == TP_SETTING_PAUSED)
    tp_work_queue_set_paused (&pool->queue, value != 0);

  if (setting == TP_SETTING_CAPACITY)
    {
      tp_work_queue_set_capacity (&pool->queue, (int) value);
      tp_relaxed_store (&pool->taken_many_mask,
                        (1u << g_bit_storage (CLAMP (value / 2, 1, TP_BATCH_SIZE))) / 2 - 1);
    }

  return 1u << setting;
}

/* Returns a bit for each setting that has changed. Setting the core size above the maximum, or the
 * reverse, changes both. */
guint
tp_pool_configure (TpPool *pool, TpSetting setting, gint64 value)
{
  guint changed = 0;

  /* A backlog that is resumed keeps the executor alive again. */
  if (setting == TP_SETTING_PAUSED)
    tp_pool_lock_with_executor (pool);
  else
    tp_pool_lock (pool);

  if (setting == TP_SETTING_CORE_SIZE && value > tp_pool_get_setting (pool, TP_SETTING_MAX_SIZE))
    changed = tp_pool_store_setting (pool, TP_SETTING_MAX_SIZE, value);
  if (setting == TP_SETTING_MAX_SIZE && value < tp_pool_get_setting (pool, TP_SETTING_CORE_SIZE))
    changed = tp_pool_store_setting (pool, TP_SETTING_CORE_SIZE, value);
  if (setting != TP_SETTING_PAUSED || tp_pool_is_running (pool))
    changed |= tp_pool_store_setting (pool, setting, value);

  /* Idle workers have to work out again when to retire. */
  if (changed != 0)
    tp_work_queue_wake_all (&pool->queue);

  tp_pool_unlock (pool, changed != 0 ? TP_POOL_EVENTS_CHANGE : 0);
  tp_pool_grow_for_backlog (pool);

  return changed;
}

/* @callback may be NULL. */
void
tp_callback_unref (TpCallback *callback)
{
  if (callback == NULL || !tp_unref (&callback->ref_count))
    return;

  tp_call_out (callback->destroy, callback->data);
  g_free (callback);
}

void
tp_pool_set_callback (
    TpPool *pool, TpCallback **slot, GCallback func, gpointer data, GDestroyNotify destroy)
{
  TpCallback *callback = g_new (TpCallback, 1);
  TpCallback *unused = callback;

  *callback = (TpCallback){ 1, func, data, destroy };

  tp_pool_lock (pool);
  if (tp_pool_get_state (pool) < TP_RUN_STATE_TIDYING)
    {
      unused = *slot;
      *slot = callback;
    }
  tp_pool_unlock_unchanged (pool);

  tp_callback_unref (unused);
}

/* Guards */

/* Needs the lock. */
void
tp_guard_begin_locked (TpGuard *guard, TpPool *pool)
{
  pool->n_guards++;
  *guard = (TpGuard){ pool, tp_this_thread.guard };
  tp_this_thread.guard = guard;
}

/* Needs the lock, which is to be given up with tp_pool_unlock(). */
void
tp_guard_end_locked (TpGuard *guard)
{
  if (guard->pool == NULL)
    return;

  tp_this_thread.guard = guard->outer;
  g_steal_pointer (&guard->pool)->n_guards--;
}

void
tp_guard_begin (TpGuard *guard, TpPool *pool)
{
  tp_pool_lock (pool);
  tp_guard_begin_locked (guard, pool);
  tp_pool_unlock_unchanged (pool);
}

/* Does nothing if @guard is not in force. */
void
tp_guard_end (TpGuard *guard)
{
  TpPool *pool = guard->pool;

  if (pool == NULL)
    return;

  tp_pool_lock (pool);
  tp_guard_end_locked (guard);
  tp_pool_unlock (pool, 0);
}

typedef struct
{
  TpPool *pool;
  GDestroyNotify func;
  gpointer data;
} GuardedCall;

static void
make_guarded_call (gpointer data)
{
  g_autofree GuardedCall *call = data;
  TpGuard guard = { call->pool, tp_this_thread.guard };

  tp_this_thread.guard = &guard;
  call->func (call->data);
  tp_guard_end (&guard);
  tp_pool_unref (call->pool);
}

/* Like tp_call_out(), but if the call is postponed, @pool waits for it before it terminates.
 * @pool may be NULL. */
void
tp_pool_call_out (TpPool *pool, GDestroyNotify func, gpointer data)
{
  GuardedCall *call;

  if (G_LIKELY (!tp_callouts_are_postponed ()) || pool == NULL)
    {
      tp_call_out (func, data);
      return;
    }

  tp_pool_lock (pool);
  pool->n_guards++;
  tp_pool_unlock_unchanged (pool);

  call = g_new (GuardedCall, 1);
  *call = (GuardedCall){ tp_pool_ref (pool), func, data };
  tp_call_out (make_guarded_call, call);
}

/* Whether the pool cannot terminate before the calling thread returns from what it is doing. */
gboolean
tp_pool_caller_is_inside (TpPool *pool)
{
  TpWorker *worker = tp_worker_get_current ();

  for (TpGuard *guard = tp_this_thread.guard; guard != NULL; guard = guard->outer)
    if (guard->pool == pool)
      return TRUE;

  return worker != NULL && worker->pool == pool;
}
