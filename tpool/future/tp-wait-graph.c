/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Blocking a thread in the wait-for graph: lending its place and slots, and taking them back. */

#include "tpool/future/tp-wait-graph-private.h"

#include <string.h>

#include "tpool/task/tp-run-private.h"
#include "tpool/util/tp-util-private.h"

#define MAX_NAMES_IN_ERROR 256

TpWatchList tp_wait_graph_watches;
GQueue tp_wait_graph_threads;
guint64 tp_wait_graph_stamp = 1;
static GMutex lock;

/* Set during tp_wait_graph_block(). A wait check or a thread factory that runs inside it may wait
 * too. That inner wait stays out of the graph, since the outer one has lent all there is. */
static _Thread_local gboolean is_blocked;

/* See tp_wait_graph_expect_waiters(). */
static _Thread_local int n_expectations;

/* One call of tp_wait_graph_block(). */
typedef struct
{
  TpBlockedThread thread;
  TpSearch search;
  gboolean lends; /* it has no timeout */
  gboolean has_lent_place;
  gboolean is_over;      /* this thread's copy of `thread.is_over`, which needs no lock */
  gboolean spare_failed; /* a spare thread could not start, so lend only as a last resort */

  /* From the awaited future down to the first one that it needs; see find_first_needed(). */
  GPtrArray *path;
  gboolean path_has_alternatives;

  /* What a step has decided under the lock, to be done after unlocking. */
  TpLoan loan;
  gboolean loan_is_last_resort;
  TpPool *moved_in; /* where a borrowed slot has made a job ready */
  GError *error;

  GError *failure; /* the error that has ended the wait */
} Block;

static void
forget_other_threads (void)
{
  memset (&tp_wait_graph_watches, 0, sizeof tp_wait_graph_watches);
  g_queue_init (&tp_wait_graph_threads);
  g_mutex_init (&lock);
}

/* Comes before any use of the lock or the watches. */
static void
prepare_for_forks (void)
{
  static gsize once;

  tp_fork_watch (&once, forget_other_threads);
}

static void
lock_graph (void)
{
  prepare_for_forks ();
  tp_callouts_postpone ();
  g_mutex_lock (&lock);
}

static void
unlock_graph (void)
{
  g_mutex_unlock (&lock);
  tp_callouts_run ();
}

/* Entering and leaving. These need the lock. */

static void
set_blocked (TpBlockedThread *thread, gboolean blocked)
{
  TpFuture *future;

  for (TpFrame *frame = thread->frame; frame != NULL; frame = frame->outer)
    if ((future = tp_frame_get_future (frame)) != NULL)
      tp_future_extend (future)->blocked_thread = blocked ? thread : NULL;

  if (thread->worker != NULL)
    {
      thread->worker->blocked_thread = blocked ? thread : NULL;
      thread->worker->pool->n_blocked += blocked ? 1 : -1;
    }

  thread->link.data = blocked ? thread : NULL;
  if (blocked)
    g_queue_push_tail_link (&tp_wait_graph_threads, &thread->link);
  else
    g_queue_unlink (&tp_wait_graph_threads, &thread->link);
  tp_wait_graph_stamp += !blocked;
}

static void
offer_place_and_slots (Block *self)
{
  TpWorker *worker = self->thread.worker;

  self->has_lent_place = worker != NULL && tp_worker_has_place (worker);
  if (self->has_lent_place)
    {
      worker->has_lent_place = TRUE;
      worker->pool->n_free_places++;
    }

  for (TpFrame *frame = self->thread.frame; frame != NULL; frame = frame->outer)
    tp_run_offer_slot (tp_future_get_run (tp_frame_get_future (frame)));
}

/* Returns whether the thread has its slots and its place back. Slots come first, so that a thread
 * never occupies a place while it waits for a slot. If @waiter is NULL, they are taken whether they
 * are free or not. */
static gboolean
take_back_place_and_slots (Block *self, TpWaiter *waiter)
{
  TpPool *pool = self->has_lent_place ? self->thread.worker->pool : NULL;

  self->thread.wants_slot = NULL;
  for (TpFrame *frame = self->thread.frame; frame != NULL; frame = frame->outer)
    if (!tp_run_take_back_slot (tp_future_get_run (tp_frame_get_future (frame)), waiter))
      {
        self->thread.wants_slot = tp_frame_get_future (frame);
        return FALSE;
      }

  if (pool != NULL && pool->n_free_places <= 0 && waiter != NULL)
    {
      tp_waiter_watch (waiter, &pool->watches, TP_POOL_EVENT_PLACE);
      return FALSE;
    }

  if (pool != NULL)
    pool->n_free_places--;

  return TRUE;
}

/* For a spare thread that has run its job. */
void
tp_wait_graph_return_place (TpPool *pool)
{
  lock_graph ();
  pool->n_free_places++;
  unlock_graph ();

  tp_watch_list_fire (&pool->watches, TP_POOL_EVENT_PLACE);
}

/* Lending. These need the lock. */

/* Starts @future on a spare thread, in a free place of @pool. Returns whether the wait should now
 * just sleep or fail: because the loan has begun or, if this @is_last_resort, in any case. */
static gboolean
lend_place (Block *self, TpPool *pool, TpFuture *future, gboolean is_last_resort)
{
  if (pool->n_free_places <= 0)
    {
      tp_waiter_watch (self->thread.waiter, &pool->watches, TP_POOL_EVENT_PLACE);
      return is_last_resort;
    }

  switch (tp_loan_begin (&self->loan, pool, future, is_last_resort))
    {
    case TP_LOAN_BEGUN:
      pool->n_free_places--;
      self->loan.spare->returns_place = TRUE;
      self->loan_is_last_resort = is_last_resort;
      if (future != self->thread.wait->future)
        tp_waiter_watch (self->thread.waiter, &tp_future_extend (future)->watches,
                         TP_FUTURE_EVENT_FINISHED);
      if (tp_future_extend (future)->klass->repeat != NULL)
        tp_waiter_watch (self->thread.waiter, &tp_wait_graph_watches, TP_GRAPH_EVENT_CHANGE);
      return TRUE;

    case TP_LOAN_TOO_MANY:
      if (is_last_resort)
        self->error =
            g_error_new (TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_TOO_MANY_WAITS,
                         "Executor '%s' has %d spare threads for tasks that are waited for, "
                         "and can start no more",
                         pool->name, TP_MAX_SPARES);
      return is_last_resort;

    case TP_LOAN_NOT_NEEDED:
    default:
      return is_last_resort;
    }
}

static gboolean
lend_slot (Block *self, TpPool *pool, TpFuture *future)
{
  if (self->moved_in != NULL || !tp_run_borrow_slot (tp_future_get_run (future)))
    return FALSE;

  self->moved_in = tp_pool_ref (pool);

  return TRUE;
}

static TpPool *
get_pool (Block *self, TpFuture *future)
{
  TpPool *pool = tp_future_ref_pool (future);

  if (pool != NULL)
    g_ptr_array_add (self->search.pools, pool);

  return pool;
}

/* Returns whether it has started @future, as the child of the waiting task. */
static gboolean
lend_to_child (Block *self, TpFuture *future)
{
  TpFrame *frame = self->thread.frame;
  TpPool *pool;

  if (frame == NULL || frame->number == 0 ||
      tp_future_get_state (future) != TP_TASK_STATE_PENDING ||
      tp_relaxed_load (&future->submitter) != frame->number ||
      (pool = get_pool (self, future)) == NULL)
    return FALSE;

  lend_slot (self, pool, future);

  return self->has_lent_place && pool == self->thread.worker->pool && !self->spare_failed &&
         lend_place (self, pool, future, FALSE);
}

/* Follows the first need of each future down from the awaited one, which is the order in which a
 * task's children are best started. A long path is kept, so that it is not walked for each
 * child. */
static TpFuture *
find_first_needed (Block *self)
{
  GPtrArray *futures = self->search.futures;
  TpFuture *future = self->thread.wait->future;
  GPtrArray *path;

  if (self->path == NULL)
    self->path = tp_future_array_new ();

  path = self->path;
  if (path->len <= TP_MAX_NEEDS)
    g_ptr_array_set_size (path, 0);
  while (path->len > 0 && tp_future_is_done (path->pdata[path->len - 1]))
    g_ptr_array_remove_index (path, path->len - 1);

  if (path->len > 0)
    g_ptr_array_add (futures, future = g_ptr_array_steal_index (path, path->len - 1));

  for (;;)
    {
      const TpFutureClass *klass = tp_future_extend (future)->klass;
      TpNeeds needs = { self->thread.waiter, futures, .wants_first = TRUE };
      guint first = futures->len;

      g_ptr_array_add (path, tp_future_ref (future));
      if (klass->get_needs != NULL && !tp_future_is_done (future) &&
          !tp_run_awaits_slot (tp_future_get_run (future)))
        klass->get_needs (future, &needs);
      self->path_has_alternatives |= needs.kind != TP_NEEDS_ALL;
      if (futures->len == first)
        return future;

      future = futures->pdata[first];
    }
}

/* Stuck waits. These need the lock. */

static void
append_name (GString *text, TpFuture *future)
{
  const char *name = tp_future_extend (future)->name;
  g_autofree char *escaped = name != NULL ? tp_escape_name (name) : NULL;

  if (escaped != NULL)
    g_string_append_printf (text, "'%s'", escaped);
  else
    g_string_append (text, "a task with no name");
}

static const char *
explain_cycle (GPtrArray *cycle)
{
  for (guint i = 0; i < cycle->len; i++)
    {
      if (tp_future_get_needed_home (cycle->pdata[i], FALSE) != NULL)
        return "a task needs a main context whose thread is waiting";
      if (tp_run_awaits_slot (tp_future_get_run (cycle->pdata[i])))
        return "a task needs the slot of a waiting task in a serial group";
    }

  return "it leads back to the waiting thread";
}

static GError *
new_deadlock_error (Block *self)
{
  g_autoptr (GString) text = g_string_new ("The wait could never end, as ");
  TpFuture *own = tp_frame_get_future (self->thread.frame);
  GPtrArray *cycle = self->search.visited;
  guint n_names = 0;

  g_string_append (text, explain_cycle (cycle));
  if (own != NULL && !g_ptr_array_find (cycle, own, NULL))
    g_ptr_array_add (cycle, own);

  for (guint i = 0; i < cycle->len && n_names <= MAX_NAMES_IN_ERROR; i++)
    {
      if (tp_future_has (cycle->pdata[i], TP_FUTURE_PROMISE))
        continue;

      g_string_append (text, n_names == 0 ? ". The cycle goes through " : ", ");
      if (n_names++ < MAX_NAMES_IN_ERROR)
        append_name (text, cycle->pdata[i]);
      else
        g_string_append (text, "and others");
    }

  return g_error_new_literal (TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK, text->str);
}

/* Searches from @start, or from the whole wait if that is NULL. Returns whether it has lent
 * something, or found a deadlock. */
static gboolean
resolve_if_stuck (Block *self, const TpNeeded *start, gboolean may_take_shortcuts)
{
  TpSearch *search = &self->search;

  tp_search_run (search, start, may_take_shortcuts);

  if (search->found_motion || (search->queued->len > 0 && !self->lends))
    return FALSE;

  for (guint i = 0; i < search->queued->len; i++)
    {
      TpFuture *future = search->queued->pdata[i];
      TpPool *pool = get_pool (self, future);

      if (pool == NULL)
        return FALSE;
      if (tp_run_awaits_slot (tp_future_get_run (future)) ? lend_slot (self, pool, future)
                                                          : lend_place (self, pool, future, TRUE))
        return TRUE;
    }

  if (search->took_shortcut)
    return resolve_if_stuck (self, start, FALSE);

  /* A cycle that this thread is not part of is reported by one that is. */
  if (search->found_self && !tp_waiter_is_woken (self->thread.waiter) && self->moved_in == NULL)
    self->error = new_deadlock_error (self);

  return self->error != NULL;
}

/* For a wait for a future: lends to a child if there is one, and otherwise checks whether the wait
 * is stuck. */
/* Deals with the usual cases without listing all that the wait needs. Returns whether it has. */
static gboolean
lend_to_first_needed (Block *self)
{
  TpFuture *first;

  if (lend_to_child (self, self->thread.wait->future))
    return TRUE;

  first = find_first_needed (self);
  if (lend_to_child (self, first))
    return TRUE;

  return self->path->len > TP_MAX_NEEDS && !self->path_has_alternatives &&
         tp_future_get_state (first) == TP_TASK_STATE_PENDING &&
         resolve_if_stuck (self, &(TpNeeded){ first }, TRUE);
}

static void
look_at_future (Block *self)
{
  g_autoptr (GArray) needed = NULL;

  if (self->lends && lend_to_first_needed (self))
    return;

  needed = g_array_new (FALSE, FALSE, sizeof (TpNeeded));
  tp_search_list_needed (&self->search, needed);

  for (guint i = 0; i < needed->len && self->lends; i++)
    if (lend_to_child (self, g_array_index (needed, TpNeeded, i).future))
      return;

  /* Each future that is needed for certain gets a search of its own, so that one that is moving
   * does not hide another that is stuck. */
  for (guint i = 0; i < needed->len; i++)
    {
      TpNeeded *node = &g_array_index (needed, TpNeeded, i);

      if (!node->is_alternative && resolve_if_stuck (self, node, TRUE))
        return;
    }
}

/* For a wait with TpWait.behind. */
static void
look_behind (Block *self)
{
  tp_search_run (&self->search, NULL, FALSE);
  if (!self->search.found_motion)
    tp_waiter_wake (tp_search_find_thread (self->thread.wait->behind)->waiter);
}

/* The steps of a wait */

static gboolean
check_is_over (const TpWait *wait, TpWaiter *waiter)
{
  if (wait->pool != NULL)
    {
      tp_waiter_watch (waiter, &wait->pool->watches, wait->events);
      if (wait->predicate (wait->data))
        return TRUE;
    }

  if (wait->future == NULL)
    return FALSE;

  tp_waiter_watch (waiter, &tp_future_extend (wait->future)->watches,
                   wait->until_finished ? TP_FUTURE_EVENT_FINISHED : TP_FUTURE_EVENT_ENDED);

  return tp_future_is_over (wait->future, wait->until_finished);
}

/* Call it with 1 before other threads may name this one in TpWait.behind, and with -1
 * afterwards. */
void
tp_wait_graph_expect_waiters (int change)
{
  n_expectations += change;
}

/* Whether a pool could depend on this thread; if not, its wait can stay out of the graph. A thread
 * that runs no task matters only through TpWait.behind, or to a context task that needs its
 * context. */
static gboolean
can_be_waited_for (Block *self, TpWaiter *waiter)
{
  if (self->thread.frame != NULL || self->thread.worker != NULL || n_expectations > 0)
    return TRUE;

  prepare_for_forks ();
  tp_waiter_watch (waiter, &tp_wait_graph_watches, TP_GRAPH_EVENT_CONTEXT);

  return tp_any_run_needs_context ();
}

/* Needs the lock. Returns whether the thread may go on. */
static gboolean
look (Block *self, TpWaiter *waiter)
{
  TpBlockedThread *thread = &self->thread;
  gboolean is_first_of_step = thread->waiter != waiter;

  g_clear_pointer (&thread->waiter, tp_waiter_unref);
  thread->waiter = tp_waiter_ref (waiter);
  thread->is_over = self->is_over;
  tp_wait_graph_stamp += self->is_over;

  if (self->is_over && take_back_place_and_slots (self, waiter))
    return TRUE;

  /* The waiter's watches last through the step, and so must the lists that they are in. */
  if (is_first_of_step)
    tp_search_reset (&self->search);

  if (!self->is_over && thread->wait->behind != 0)
    look_behind (self);
  else if (!self->is_over && thread->wait->future != NULL)
    look_at_future (self);
  else
    resolve_if_stuck (self, NULL, TRUE);

  /* If the slot can never be had, going on without it is better than hanging. */
  if (self->is_over && self->error != NULL)
    {
      g_clear_error (&self->error);
      return take_back_place_and_slots (self, NULL);
    }

  return FALSE;
}

/* Does what look() has decided. Returns whether to look again before sleeping. */
static gboolean
follow_up (Block *self)
{
  g_autoptr (TpPool) moved_in = g_steal_pointer (&self->moved_in);
  gboolean has_lent = self->loan.spare != NULL;
  TpPool *pool = self->loan.pool;

  if (moved_in != NULL)
    tp_pool_after_move (moved_in);

  if (has_lent && !tp_loan_start (&self->loan, self->loan_is_last_resort ? &self->error : NULL))
    {
      self->spare_failed = TRUE;
      tp_wait_graph_return_place (pool);
      return TRUE;
    }

  return self->error != NULL || (moved_in != NULL && !has_lent);
}

/* The TpWaitStep of tp_wait_graph_block(), called before each sleep. */
static gboolean
step (TpWaiter *waiter, gpointer data)
{
  Block *self = data;
  TpBlockedThread *thread = &self->thread;
  gboolean may_go_on;

  do
    {
      gboolean has_entered, has_freed_place;

      if (self->error != NULL && !self->is_over)
        self->failure = g_steal_pointer (&self->error);
      self->is_over =
          self->is_over || self->failure != NULL || check_is_over (thread->wait, waiter);
      if (thread->link.data == NULL && (self->is_over || !can_be_waited_for (self, waiter)))
        return self->is_over;

      lock_graph ();
      has_entered = thread->link.data == NULL;
      if (has_entered)
        {
          set_blocked (thread, TRUE);
          if (self->lends)
            offer_place_and_slots (self);
        }

      may_go_on = look (self, waiter);

      /* A wait with a timeout is sure to end, so other threads must not see it as blocked. */
      if (may_go_on || !self->lends)
        set_blocked (thread, FALSE);
      has_freed_place =
          has_entered && self->has_lent_place && thread->worker->pool->n_free_places > 0;
      unlock_graph ();

      if (has_freed_place)
        tp_watch_list_fire (&thread->worker->pool->watches, TP_POOL_EVENT_PLACE);
    }
  while (!may_go_on && follow_up (self));

  return may_go_on;
}

static gboolean
plain_step (TpWaiter *waiter, gpointer wait)
{
  return check_is_over (wait, waiter);
}

/* Blocks until the wait is over. */
gboolean
tp_wait_graph_block (const TpWait *wait, gint64 deadline, GCancellable *cancellable, GError **error)
{
  Block self = { { wait, tp_worker_get_current (), tp_frame_get_current () },
                 .lends = deadline == TP_NEVER };
  g_autoptr (GError) interruption = NULL;

  if (is_blocked)
    return tp_wait_loop (plain_step, (gpointer) wait, deadline, cancellable, error);

  tp_thread_identity_init (&self.thread.identity);
  tp_search_init (&self.search, &self.thread);

  is_blocked = TRUE;
  tp_wait_loop (step, &self, deadline, cancellable, error != NULL ? &interruption : NULL);
  is_blocked = FALSE;

  /* A wait that is cancelled returns at once, even if that exceeds a limit for a while. */
  if (self.thread.link.data != NULL)
    {
      lock_graph ();
      take_back_place_and_slots (&self, NULL);
      set_blocked (&self.thread, FALSE);
      unlock_graph ();
    }

  g_clear_pointer (&self.thread.waiter, tp_waiter_unref);
  g_clear_pointer (&self.path, g_ptr_array_unref);
  tp_search_clear (&self.search);

  if (self.failure != NULL)
    g_propagate_error (error, self.failure);
  else if (!self.is_over && interruption != NULL)
    g_propagate_error (error, g_steal_pointer (&interruption));

  return self.is_over && self.failure == NULL;
}

/* Gives an unfinished future that runs on a spare thread while no worker is blocked, or NULL. */
static TpFuture *
ref_loan_without_lender (TpPool *pool)
{
  TpFuture *future = NULL;

  lock_graph ();
  tp_pool_lock (pool);

  /* Workers come before spare threads in the list. */
  for (GList *link = pool->workers.head; link != NULL && pool->n_busy_spares > 0; link = link->next)
    {
      TpWorker *worker = link->data;

      if (!worker->is_spare && worker->blocked_thread != NULL)
        break;

      if (worker->loan_future != NULL && !tp_future_has (worker->loan_future, TP_FUTURE_FINISHED))
        {
          future = tp_future_ref (worker->loan_future);
          break;
        }
    }

  tp_pool_unlock_unchanged (pool);
  unlock_graph ();

  return future;
}

/* A series is unfinished after its round, so its future does not tell this. */
static gboolean
loan_is_over (gpointer data)
{
  TpWait *wait = data;
  gboolean is_over = TRUE;

  tp_pool_lock (wait->pool);
  for (GList *link = wait->pool->workers.head; link != NULL && is_over; link = link->next)
    is_over = ((TpWorker *) link->data)->loan_future != wait->future;
  tp_pool_unlock_unchanged (wait->pool);

  return is_over;
}

/* For a worker whose task has lent its place, before it takes another task.
 *
 * A wait can end before the jobs that it started on spare threads, as a wait for any of several
 * does. Those jobs still need a place to go on in, so the last lender keeps lending for them. */
void
tp_wait_graph_finish_lending (TpWorker *worker)
{
  gboolean go_on = TRUE;

  while (go_on)
    {
      g_autoptr (TpFuture) future = ref_loan_without_lender (worker->pool);
      TpWait wait = { future, TRUE, worker->pool, TP_POOL_EVENT_PLACE, loan_is_over, &wait };

      go_on = future != NULL && tp_wait_graph_block (&wait, TP_NEVER, NULL, NULL);
    }

  worker->has_lent_place = FALSE;
}

static void
describe_several (GString *text, TpSearch *search)
{
  g_string_append (text, "several tasks");

  for (guint i = 0; search->futures != NULL && i < search->futures->len; i++)
    {
      TpFuture *future = search->futures->pdata[i];

      if (!tp_future_is_done (future) && tp_future_extend (future)->name != NULL)
        {
          g_string_append (text, ", such as ");
          append_name (text, future);
          return;
        }
    }
}

/* Says what the work of @future is waiting for, or gives NULL if it is not blocked in the graph. */
char *
tp_wait_graph_describe_wait (TpFuture *future)
{
  g_autoptr (GString) text = g_string_new (NULL);
  TpBlockedThread *thread;

  lock_graph ();
  thread = tp_future_extend (future)->blocked_thread;
  if (thread != NULL && thread->is_over)
    g_string_append (text, "the place or slot that it has lent");
  else if (thread != NULL && thread->wait->future == NULL)
    g_string_append (text, "an executor");
  else if (thread != NULL && tp_future_has (thread->wait->future, TP_FUTURE_PROMISE))
    describe_several (text, &TP_CONTAINER_OF (thread, Block, thread)->search);
  else if (thread != NULL)
    append_name (text, thread->wait->future);
  unlock_graph ();

  return text->len > 0 ? g_strdup (text->str) : NULL;
}
