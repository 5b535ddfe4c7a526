/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Following a wait through the graph, to learn whether anything that it waits for is moving.
 *
 *   a blocked thread        waits for  its future, its pool, or the thread that it is behind
 *   a running future                   its thread, if that is blocked
 *   a queued future                    its pool
 *   a pool                             its workers
 *   any other future                   what its class's get_needs() names
 *   a context task                     the thread of its context, if that is blocked
 *
 * Whatever leads nowhere is moving: a thread that runs, a timer, a pause that someone will end.
 */

#include "tpool/future/tp-wait-graph-private.h"

#include "tpool/task/tp-run-private.h"

/* The number of the present search. What it has visited has that number in its `last_search`. */
static guint serial;

typedef struct
{
  TpSearch *search;
  GArray *todo; /* of TpNeeded; the walk is breadth first, and uses no recursion */
  gboolean may_take_shortcuts;
} Walk;

void
tp_search_init (TpSearch *search, TpBlockedThread *thread)
{
  *search = (TpSearch){ thread };
}

void
tp_search_clear (TpSearch *search)
{
  g_clear_pointer (&search->futures, g_ptr_array_unref);
  g_clear_pointer (&search->pools, g_ptr_array_unref);
  g_clear_pointer (&search->queued, g_ptr_array_unref);
  g_clear_pointer (&search->visited, g_ptr_array_unref);
}

/* Drops what the searches before the thread's last sleep have found. Any number of searches may
 * follow. */
void
tp_search_reset (TpSearch *search)
{
  tp_search_clear (search);
  search->futures = tp_future_array_new ();
  search->pools = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_pool_unref);
  search->queued = g_ptr_array_new ();
  search->visited = g_ptr_array_new ();
  search->watches_graph = FALSE;
}

/* Sets @mark, a `last_search` field. Returns FALSE if the present search had set it already. */
static gboolean
is_new (atomic_uint *mark)
{
  gboolean was_seen = tp_relaxed_load (mark) == serial;

  tp_relaxed_store (mark, serial);

  return !was_seen;
}

/* A finished run keeps its slot, and counts as active in its group, while its thread calls
 * tp_future_when_done() functions and `after_execute`. Those may block too. */
static gboolean
is_out_of_the_way (const TpNeeded *node)
{
  return tp_future_is_over (node->future, node->until_finished) &&
         !(node->until_finished && tp_future_extend (node->future)->blocked_thread != NULL);
}

static void
watch_graph (TpSearch *search)
{
  if (!search->watches_graph)
    tp_waiter_watch (search->thread->waiter, &tp_wait_graph_watches,
                     TP_GRAPH_EVENT_CHANGE | TP_GRAPH_EVENT_CONTEXT);
  search->watches_graph = TRUE;
}

/* Appends what the future's class names to the search's futures, and returns the first index. */
static guint
get_needs (TpSearch *search, const TpNeeded *node, TpNeeds *needs)
{
  const TpFutureClass *klass = tp_future_extend (node->future)->klass;
  guint first = search->futures->len;

  *needs = (TpNeeds){ search->thread->waiter, search->futures, TP_NEEDS_ALL, node->until_finished };
  if (klass->get_needs != NULL)
    klass->get_needs (node->future, needs);

  return first;
}

/* Lists the futures that the thread's own wait comes down to, through combinations, continuations,
 * slots and joined keys. It does not go on to other threads' waits. */
void
tp_search_list_needed (TpSearch *search, GArray *needed)
{
  const TpWait *wait = search->thread->wait;
  g_autoptr (GArray) todo = g_array_new (FALSE, FALSE, sizeof (TpNeeded));

  serial++;
  g_array_append_vals (todo, &(TpNeeded){ wait->future, wait->until_finished }, 1);
  for (guint next = 0; next < todo->len && needed->len < TP_MAX_NEEDS; next++)
    {
      TpNeeded node = g_array_index (todo, TpNeeded, next);
      TpNeeds needs;
      guint first;
      TpRun *run;

      if (is_out_of_the_way (&node) || !is_new (&tp_future_extend (node.future)->last_search))
        continue;

      /* A continuation changes its needs when it is queued. So does a delayed run or a series when
       * it falls due, which may be just after the caller has found nothing to lend it. */
      run = tp_future_get_run (node.future);
      if (run != NULL && (run->is_continuation || run->timer.future != NULL))
        watch_graph (search);

      first = get_needs (search, &node, &needs);
      if (first == search->futures->len || needs.kind != TP_NEEDS_ALL)
        g_array_append_val (needed, node);

      for (guint i = first; i < search->futures->len; i++)
        g_array_append_vals (todo,
                             &(TpNeeded){ search->futures->pdata[i], needs.until_finished,
                                          node.is_alternative || needs.kind != TP_NEEDS_ALL },
                             1);
    }
}

/* The walk */

static void
add_future (Walk *walk, TpFuture *future, gboolean until_finished)
{
  g_array_append_vals (walk->todo, &(TpNeeded){ future, until_finished }, 1);
}

static void visit_pool (Walk *walk, TpPool *pool);
static void visit_thread (Walk *walk, TpBlockedThread *thread);

TpBlockedThread *
tp_search_find_thread (gsize number)
{
  for (GList *link = tp_wait_graph_threads.head; link != NULL; link = link->next)
    if (((TpBlockedThread *) link->data)->identity.number == number)
      return link->data;

  return NULL;
}

static void
follow_wait (Walk *walk, TpBlockedThread *thread)
{
  if (thread->wants_slot != NULL)
    {
      TpSearch *search = walk->search;
      TpNeeds needs = { search->thread->waiter, search->futures };
      guint first = search->futures->len;

      tp_run_list_slot_users (tp_future_get_run (thread->wants_slot), &needs);
      for (guint i = first; i < search->futures->len; i++)
        add_future (walk, search->futures->pdata[i], TRUE);
      g_ptr_array_add (search->futures, tp_future_ref (thread->wants_slot)); /* for its group */
    }
  else if (thread->is_over)
    walk->search->found_motion = TRUE; /* a spare thread is using the place that it wants back */
  else if (thread->wait->behind != 0)
    visit_thread (walk, tp_search_find_thread (thread->wait->behind));
  else if (thread->wait->future != NULL)
    {
      g_ptr_array_add (walk->search->futures, tp_future_ref (thread->wait->future));
      add_future (walk, thread->wait->future, thread->wait->until_finished);
    }
  else
    {
      watch_graph (walk->search);
      g_ptr_array_add (walk->search->pools, tp_pool_ref (thread->wait->pool));
      visit_pool (walk, thread->wait->pool);
    }
}

/* The blocked thread that runs the very future that @thread waits for, or NULL. */
static TpBlockedThread *
get_awaited_thread (TpBlockedThread *thread)
{
  TpFuture *future = thread->wait->future;

  if (future == NULL || thread->is_over || tp_waiter_is_woken (thread->waiter) ||
      tp_future_is_over (future, thread->wait->until_finished))
    return NULL;

  return tp_future_extend (future)->blocked_thread;
}

/* Follows threads that each wait for the next, and returns the last. A chain of thousands grows by
 * one thread at a time, so @first remembers where it ended, until any wait ends.
 *
 * That shortcut may pass a thread that has just been woken. To lend a place then is harmless, but a
 * deadlock has to be confirmed without shortcuts. */
static TpBlockedThread *
skip_chain (Walk *walk, TpBlockedThread *first)
{
  TpSearch *search = walk->search;
  TpBlockedThread *end = first, *next;

  if (walk->may_take_shortcuts && first != search->thread &&
      first->chain_stamp == tp_wait_graph_stamp)
    end = first->chain_end;
  search->took_shortcut |= end != first;

  while (end != search->thread && (next = get_awaited_thread (end)) != NULL &&
         is_new (&end->last_search))
    {
      if (is_new (&tp_future_extend (end->wait->future)->last_search))
        g_ptr_array_add (search->visited, end->wait->future);
      end = next;
    }

  first->chain_end = end;
  first->chain_stamp = tp_wait_graph_stamp;

  return end;
}

/* @thread is NULL for one that is not blocked. */
static void
visit_thread (Walk *walk, TpBlockedThread *thread)
{
  if (thread != NULL)
    thread = skip_chain (walk, thread);

  if (thread == walk->search->thread)
    walk->search->found_self = TRUE;
  else if (thread == NULL || tp_waiter_is_woken (thread->waiter))
    walk->search->found_motion = TRUE;
  else if (is_new (&thread->last_search))
    follow_wait (walk, thread);
}

/* Needs the pool's lock. Returns whether every worker is blocked or threadless. Adds the blocked
 * ones to @threads, and the futures of the threadless ones to the walk. */
static gboolean
list_stopped_places (Walk *walk, TpPool *pool, GPtrArray *threads)
{
  if (tp_work_queue_is_paused (&pool->queue) || tp_pool_count_workers (pool) == 0)
    return FALSE;

  for (GList *link = pool->workers.head; link != NULL; link = link->next)
    {
      TpWorker *worker = link->data;

      if (worker->is_spare)
        break;
      if (!worker->is_counted)
        continue;

      if (worker->blocked_thread != NULL)
        g_ptr_array_add (threads, worker->blocked_thread);
      else if (worker->threadless_future != NULL)
        {
          g_ptr_array_add (walk->search->futures, tp_future_ref (worker->threadless_future));
          add_future (walk, worker->threadless_future, TRUE);
        }
      else
        return FALSE;
    }

  /* With only threadless workers, a pool that is about to add a worker is moving. With a blocked
   * one it is not, since adding may fail, and lending a place is harmless. */
  return threads->len > 0 || !tp_pool_backlog_needs_worker (pool);
}

static void
visit_pool (Walk *walk, TpPool *pool)
{
  g_autoptr (GPtrArray) threads = NULL;

  if (!is_new (&pool->last_search))
    return;

  threads = g_ptr_array_new ();
  tp_pool_lock (pool);
  if (!list_stopped_places (walk, pool, threads))
    walk->search->found_motion = TRUE;
  tp_pool_unlock_unchanged (pool);

  for (guint i = 0; i < threads->len && !walk->search->found_motion; i++)
    visit_thread (walk, threads->pdata[i]);
}

static gboolean
is_ready (TpPool *pool, TpFuture *future)
{
  TpLaneKind kind;

  return tp_pool_find (pool, future, &kind) && kind == TP_LANE_READY;
}

static void
visit_pending_future (Walk *walk, TpFuture *future)
{
  TpSearch *search = walk->search;
  TpPool *pool = tp_future_ref_pool (future);

  if (pool != NULL)
    g_ptr_array_add (search->pools, pool);

  if (pool != NULL && is_ready (pool, future))
    visit_pool (walk, pool);
  else
    search->found_motion = TRUE;

  /* Asked again, as a worker may have taken the future and retired since. */
  if (!search->found_motion && !is_ready (pool, future))
    search->found_motion = TRUE;
  else if (!search->found_motion && pool->n_blocked > 0)
    g_ptr_array_add (search->queued, future);
}

static TpBlockedThread *
find_thread_of (const TpHome *home)
{
  for (GList *link = tp_wait_graph_threads.head; link != NULL; link = link->next)
    if (tp_home_belongs_to (home, &((TpBlockedThread *) link->data)->identity))
      return link->data;

  return NULL;
}

static void
visit_future (Walk *walk, const TpNeeded *node)
{
  TpSearch *search = walk->search;
  TpFutureExtra *extra = tp_future_extend (node->future);
  gboolean is_pending = tp_future_get_state (node->future) == TP_TASK_STATE_PENDING;
  const TpHome *home = tp_future_get_needed_home (
      node->future, node->until_finished && node->future != search->thread->wait->future);
  TpNeeds needs;
  guint first;

  search->found_motion = is_out_of_the_way (node);
  if (search->found_motion || !is_new (&extra->last_search))
    return;

  g_ptr_array_add (search->visited, node->future);
  if (is_pending && !tp_future_has (node->future, TP_FUTURE_PROMISE))
    watch_graph (search);

  if (home != NULL && (tp_home_is_here (home) || !is_pending))
    {
      visit_thread (walk, tp_home_is_here (home) ? search->thread : find_thread_of (home));
      return;
    }

  first = get_needs (search, node, &needs);
  for (guint i = first; i < search->futures->len; i++)
    add_future (walk, search->futures->pdata[i], needs.until_finished);

  if (first < search->futures->len && needs.kind == TP_NEEDS_SLOT)
    g_ptr_array_add (search->queued, node->future);
  else if (first == search->futures->len && is_pending)
    visit_pending_future (walk, node->future);
  else if (first == search->futures->len)
    visit_thread (walk, extra->blocked_thread);
}

/* Searches from @start, or from the whole of the thread's wait if that is NULL. */
void
tp_search_run (TpSearch *search, const TpNeeded *start, gboolean may_take_shortcuts)
{
  g_autoptr (GArray) todo = g_array_new (FALSE, FALSE, sizeof (TpNeeded));
  Walk walk = { search, todo, may_take_shortcuts };

  serial++;
  search->found_motion = search->found_self = search->took_shortcut = FALSE;
  g_ptr_array_set_size (search->queued, 0);
  g_ptr_array_set_size (search->visited, 0);

  if (start != NULL)
    add_future (&walk, start->future, start->until_finished);
  else
    follow_wait (&walk, search->thread);

  for (guint next = 0; next < todo->len && !search->found_motion; next++)
    {
      TpNeeded node = g_array_index (todo, TpNeeded, next);

      visit_future (&walk, &node);
    }
}
