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
watch_graph (TpBlockedThread *thread)
{
  if (!thread->watches_graph)
    tp_waiter_watch (thread->waiter, &tp_wait_graph_watches,
                     TP_GRAPH_EVENT_CHANGE | TP_GRAPH_EVENT_CONTEXT);

  thread->watches_graph = TRUE;
}

/* Gives the pool of an unfinished @future, or NULL. It lasts as long as the thread's waiter. */
TpPool *
tp_wait_get_pool (TpBlockedThread *thread, TpFuture *future)
{
  TpPool *pool = tp_future_ref_pool (future);

  if (pool != NULL)
    g_ptr_array_add (thread->pools, pool);

  return pool;
}

static void
add_needed (GArray *list, TpFuture *future, gboolean until_finished, gboolean is_alternative)
{
  g_array_append_vals (list, &(TpNeeded){ future, until_finished, is_alternative }, 1);
}

/* Adds to the search's `todo` the futures that the class of @node's future says it needs. Returns
 * whether there are any, and in @kind how it needs them. */
static gboolean
add_needs (TpSearch *search, const TpNeeded *node, TpNeedsKind *kind)
{
  const TpFutureClass *klass = tp_future_extend (node->future)->klass;
  GPtrArray *futures = search->thread->futures;
  TpNeeds needs = { search->thread->waiter, futures, TP_NEEDS_ALL, node->until_finished,
                    search->may_take_shortcuts ? TP_MAX_NEEDS : G_MAXUINT };
  guint first = futures->len;

  if (klass->get_needs != NULL)
    klass->get_needs (node->future, &needs);

  for (guint i = first; i < futures->len; i++)
    add_needed (search->todo, futures->pdata[i], needs.until_finished,
                node->is_alternative || needs.kind != TP_NEEDS_ALL);

  /* An alternative that was left out may be moving. */
  search->took_shortcut |= needs.kind != TP_NEEDS_ALL && futures->len - first == needs.n_wanted;
  *kind = needs.kind;

  return first < futures->len;
}

/* Lists the futures that the thread's own wait comes down to, through combinations, continuations,
 * slots and joined keys. It does not go on to other threads' waits. */
GArray *
tp_wait_list_needed (TpBlockedThread *thread)
{
  g_autoptr (GArray) todo = g_array_new (FALSE, FALSE, sizeof (TpNeeded));
  TpSearch search = { thread, TRUE, todo };
  GArray *needed = g_array_new (FALSE, FALSE, sizeof (TpNeeded));

  serial++;
  add_needed (todo, thread->wait->future, thread->wait->until_finished, FALSE);

  for (guint next = 0; next < todo->len && needed->len < TP_MAX_NEEDS; next++)
    {
      TpNeeded node = g_array_index (todo, TpNeeded, next);
      TpRun *run = tp_future_get_run (node.future);
      TpNeedsKind kind;

      if (is_out_of_the_way (&node) || !is_new (&tp_future_extend (node.future)->last_search))
        continue;

      /* A continuation changes its needs when it is queued. So does a delayed run or a series when
       * it falls due, which may be just after the caller has found nothing to lend it. */
      if (run != NULL && (run->is_continuation || run->timer.future != NULL))
        watch_graph (thread);

      if (!add_needs (&search, &node, &kind) || kind != TP_NEEDS_ALL)
        g_array_append_val (needed, node);
    }

  return needed;
}

/* The search */

/* Has the search visit @future later. */
static void
add_future (TpSearch *search, TpFuture *future, gboolean until_finished)
{
  g_ptr_array_add (search->thread->futures, tp_future_ref (future));
  add_needed (search->todo, future, until_finished, FALSE);
}

static void visit_pool (TpSearch *search, TpPool *pool);
static void visit_thread (TpSearch *search, TpBlockedThread *thread);

TpBlockedThread *
tp_wait_graph_find_thread (gsize number)
{
  for (GList *link = tp_wait_graph_threads.head; link != NULL; link = link->next)
    if (((TpBlockedThread *) link->data)->number == number)
      return link->data;

  return NULL;
}

static void
follow_wait (TpSearch *search, TpBlockedThread *thread)
{
  if (thread->wants_slot != NULL)
    {
      g_autoptr (GPtrArray) users = tp_future_array_new ();

      tp_run_list_slot_users (tp_future_get_run (thread->wants_slot),
                              &(TpNeeds){ search->thread->waiter, users });
      for (guint i = 0; i < users->len; i++)
        add_future (search, users->pdata[i], TRUE);

      /* The waiter now watches the group of that future. */
      g_ptr_array_add (search->thread->futures, tp_future_ref (thread->wants_slot));
    }
  else if (thread->is_over)
    search->found_motion = TRUE; /* a spare thread is using the place that it wants back */
  else if (thread->wait->behind != 0)
    visit_thread (search, tp_wait_graph_find_thread (thread->wait->behind));
  else if (thread->wait->future != NULL)
    add_future (search, thread->wait->future, thread->wait->until_finished);
  else
    {
      watch_graph (search->thread);
      visit_pool (search, thread->wait->pool);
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
 * That shortcut may pass a thread that has just been woken. */
static TpBlockedThread *
skip_chain (TpSearch *search, TpBlockedThread *first)
{
  TpBlockedThread *end = first, *next;

  if (search->may_take_shortcuts && first != search->thread &&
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
visit_thread (TpSearch *search, TpBlockedThread *thread)
{
  if (thread != NULL)
    thread = skip_chain (search, thread);

  if (thread == search->thread)
    search->found_self = TRUE;
  else if (thread == NULL || tp_waiter_is_woken (thread->waiter))
    search->found_motion = TRUE;
  else if (is_new (&thread->last_search))
    follow_wait (search, thread);
}

/* Needs the pool's lock. Returns whether every worker is blocked or threadless. Adds the blocked
 * ones to @threads, and the futures of the threadless ones to the search. */
static gboolean
list_stopped_places (TpSearch *search, TpPool *pool, GPtrArray *threads)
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
        add_future (search, worker->threadless_future, TRUE);
      else
        return FALSE;
    }

  /* With only threadless workers, a pool that is about to add a worker is moving. With a blocked
   * one it is not, since adding may fail, and lending a place is harmless. */
  return threads->len > 0 || !tp_pool_backlog_needs_worker (pool);
}

static void
visit_pool (TpSearch *search, TpPool *pool)
{
  g_autoptr (GPtrArray) threads = NULL;

  if (!is_new (&pool->last_search))
    return;

  threads = g_ptr_array_new ();
  tp_pool_lock (pool);
  if (!list_stopped_places (search, pool, threads))
    search->found_motion = TRUE;
  tp_pool_unlock_unchanged (pool);

  for (guint i = 0; i < threads->len && !search->found_motion; i++)
    visit_thread (search, threads->pdata[i]);
}

static gboolean
is_ready (TpPool *pool, TpFuture *future)
{
  TpLaneKind kind;

  return tp_pool_find (pool, future, &kind) && kind == TP_LANE_READY;
}

static void
visit_pending_future (TpSearch *search, TpFuture *future)
{
  TpPool *pool = tp_wait_get_pool (search->thread, future);

  if (pool != NULL && is_ready (pool, future))
    visit_pool (search, pool);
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
    if (tp_home_belongs_to (home, ((TpBlockedThread *) link->data)->number))
      return link->data;

  return NULL;
}

static void
visit_future (TpSearch *search, const TpNeeded *node)
{
  TpFutureExtra *extra = tp_future_extend (node->future);
  gboolean is_pending = tp_future_get_state (node->future) == TP_TASK_STATE_PENDING;
  const TpHome *home =
      tp_run_get_needed_home (tp_future_get_run (node->future),
                              node->until_finished && node->future != search->thread->wait->future);
  TpNeedsKind kind;

  search->found_motion = is_out_of_the_way (node);
  if (search->found_motion || !is_new (&extra->last_search))
    return;

  g_ptr_array_add (search->visited, node->future);
  if (is_pending && !tp_future_has (node->future, TP_FUTURE_PROMISE))
    watch_graph (search->thread);

  if (home != NULL && tp_home_is_here (home))
    search->found_self = TRUE;
  else if (home != NULL && !is_pending)
    visit_thread (search, find_thread_of (home));
  else if (add_needs (search, node, &kind))
    {
      if (kind == TP_NEEDS_SLOT)
        g_ptr_array_add (search->queued, node->future);
    }
  else if (is_pending)
    visit_pending_future (search, node->future);
  else
    visit_thread (search, extra->blocked_thread);
}

/* Searches from @start, or from the whole of the thread's wait if that is NULL. */
void
tp_search_run (TpSearch *search, const TpNeeded *start)
{
  serial++;
  search->todo = g_array_new (FALSE, FALSE, sizeof (TpNeeded));
  search->queued = g_ptr_array_new ();
  search->visited = g_ptr_array_new ();

  if (start != NULL)
    g_array_append_vals (search->todo, start, 1);
  else
    follow_wait (search, search->thread);

  for (guint next = 0; next < search->todo->len && !search->found_motion; next++)
    {
      TpNeeded node = g_array_index (search->todo, TpNeeded, next);

      visit_future (search, &node);
    }
}

void
tp_search_clear (TpSearch *search)
{
  g_array_unref (search->todo);
  g_ptr_array_unref (search->queued);
  g_ptr_array_unref (search->visited);
}
