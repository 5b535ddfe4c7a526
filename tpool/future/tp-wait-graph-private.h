/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The wait-for graph: which blocked thread waits for what.
 *
 * A worker that waits with no timeout is not using its place in the pool, nor its task's slot in a
 * group. It lends them, so that a task that is waited for can start on a spare thread, and takes
 * them back before it goes on. A queued task gets a lent place in two cases:
 *
 * - It is a *child* of the waiting task, which submitted it to its own pool. This happens at once.
 * - The wait is *stuck*: following all that it waits for leads to nothing that is moving.
 *
 * A stuck wait with nothing to lend to, which leads back to its own thread, is a deadlock.
 *
 * Each thread looks only at its own wait, before each sleep. That is enough, because waits get
 * stuck in only two ways. Either a thread blocks, and then it is among the stuck ones and finds
 * out. Or something changes for a future that has not started, and the threads that saw it are
 * woken.
 *
 * tp-wait-graph.c blocks a thread, tp-wait-search.c follows its wait, and tp-wait-lending.c decides
 * what to lend. The graph's lock is taken before the locks of groups, futures and pools.
 */

#pragma once

#include "tpool/executor/tp-worker-private.h"

/* The events of tp_wait_graph_watches. */
enum
{
  TP_GRAPH_EVENT_CHANGE = 1 << 0, /* a job has moved in a queue, or a pool's workers have changed */
  TP_GRAPH_EVENT_CONTEXT = 1 << 1, /* a task has come to need a main context */
};

/* What is waited for: a future, or a state of a pool. With both, either ends the wait. */
typedef struct
{
  TpFuture *future;
  gboolean until_finished;

  TpPool *pool;
  guint events;
  TpPredicate predicate;
  gpointer data;

  /* If this is not 0, `future` is a promise that the thread with this tp_get_thread_number() will
   * finish. Such a wait never fails: if it is stuck, that thread is woken to find the cause in its
   * own wait. */
  gsize behind;
} TpWait;

/* One call of tp_wait_graph_block(), on the stack of its thread. */
struct _TpBlockedThread
{
  const TpWait *wait;
  TpWorker *worker; /* or NULL */
  TpFrame *frame;   /* the innermost, or NULL */
  gsize number;     /* of the thread */
  gboolean lends;   /* the wait has no timeout */

  /* Guarded by the graph's lock. */
  GList link;           /* its data is set while the thread is in the graph */
  TpWaiter *waiter;     /* on which it sleeps at present */
  gboolean is_over;     /* its wait is over, but it may have yet to get its place or slots back */
  TpFuture *wants_slot; /* the future whose slot it could not take back, or NULL */
  atomic_uint last_search;
  TpBlockedThread *chain_end; /* see skip_chain() */
  guint64 chain_stamp;
  /* References to whatever `waiter` watches. TpFutureClass.get_needs() appends to `futures`. */
  GPtrArray *futures;
  GPtrArray *pools;
  gboolean watches_graph;

  /* Only the thread itself uses the rest. */
  gboolean offers_place;
  gboolean spare_failed; /* a spare thread could not start, so lend only as a last resort */
  GPtrArray *path;       /* see find_first_needed() */

  gboolean path_has_alternatives;
  GError *failure; /* what has ended the wait */

  /* What tp_wait_decide() has decided under the lock, for follow_up() to do after unlocking. */
  struct
  {
    TpLoan loan;
    gboolean loan_is_last_resort;
    TpPool *moved_in; /* where a borrowed slot has made a job ready */
    GError *error;    /* why the thread could never go on */
  } decision;
};

/* A future that a wait depends on. */
typedef struct
{
  TpFuture *future;
  gboolean until_finished;
  gboolean is_alternative; /* another future would do instead */
} TpNeeded;

/* One search through the graph, and what it has found. */
typedef struct
{
  TpBlockedThread *thread; /* the one that searches */
  /* Shortcuts keep large graphs from taking quadratic time, but may miss something that is moving.
   * To lend a place then is harmless, but a deadlock has to be confirmed without them. */
  gboolean may_take_shortcuts;
  GArray *todo; /* of TpNeeded; the search is breadth first, and uses no recursion */

  GPtrArray *queued;      /* the futures that a lent place or slot would start, nearest first */
  GPtrArray *visited;     /* the futures on the way */
  gboolean found_motion;  /* something that the wait depends on is making progress */
  gboolean found_self;    /* the wait depends on its own thread */
  gboolean took_shortcut; /* so it has not seen all that is on the way */
} TpSearch;

extern TpWatchList tp_wait_graph_watches;
extern GQueue tp_wait_graph_threads;
extern guint64 tp_wait_graph_stamp; /* grows when the wait of a thread in the graph ends */

/* tp-wait-graph.c */
void tp_wait_graph_lock (void);
void tp_wait_graph_unlock (void);
gboolean tp_wait_graph_block (const TpWait *wait,
                              gint64 deadline,
                              GCancellable *cancellable,
                              GError **error);
void tp_wait_graph_return_place (TpPool *pool);
void tp_wait_graph_expect_waiters (int change);

/* tp-wait-lending.c and tp-wait-search.c. These need the graph's lock. */
void tp_wait_decide (TpBlockedThread *self);
TpPool *tp_wait_get_pool (TpBlockedThread *thread, TpFuture *future);
GArray *tp_wait_list_needed (TpBlockedThread *thread);
TpBlockedThread *tp_wait_graph_find_thread (gsize number);
void tp_search_run (TpSearch *search, const TpNeeded *start);
void tp_search_clear (TpSearch *search);

/* executor/tp-describe.c */
GError *tp_describe_deadlock (GPtrArray *cycle, TpFuture *own);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (TpSearch, tp_search_clear)
