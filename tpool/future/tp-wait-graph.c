/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Blocking a thread in the wait-for graph: offering its place and slots, and taking them back. */

#include "tpool/future/tp-wait-graph-private.h"

#include <string.h>

#include "tpool/task/tp-run-private.h"

TpWatchList tp_wait_graph_watches;
GQueue tp_wait_graph_threads;
guint64 tp_wait_graph_stamp = 1;
static GMutex lock;

/* Set during tp_wait_graph_block(). A wait check or a thread factory that runs inside it may wait
 * too. That inner wait stays out of the graph, since the outer one has lent all there is. */
static _Thread_local gboolean is_blocked;

/* See tp_wait_graph_expect_waiters(). */
static _Thread_local int n_expectations;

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

void
tp_wait_graph_lock (void)
{
  prepare_for_forks ();
  tp_callouts_postpone ();
  g_mutex_lock (&lock);
}

void
tp_wait_graph_unlock (void)
{
  g_mutex_unlock (&lock);
  tp_callouts_run ();
}

/* Entering and leaving. These need the lock. */

static gboolean
is_in_graph (TpBlockedThread *self)
{
  return self->link.data != NULL;
}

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
offer_place_and_slots (TpBlockedThread *self)
{
  TpWorker *worker = self->worker;

  self->offers_place = worker != NULL && tp_worker_has_place (worker);
  if (self->offers_place)
    {
      worker->has_offered_place = TRUE;
      worker->pool->n_free_places++;
    }

  for (TpFrame *frame = self->frame; frame != NULL; frame = frame->outer)
    tp_run_offer_slot (tp_future_get_run (tp_frame_get_future (frame)));
}

/* Returns whether the thread has its slots and its place back. Slots come first, so that a thread
 * never occupies a place while it waits for a slot. If @waiter is NULL, they are taken whether they
 * are free or not. */
static gboolean
take_back_place_and_slots (TpBlockedThread *self, TpWaiter *waiter)
{
  TpPool *pool = self->offers_place ? self->worker->pool : NULL;

  self->wants_slot = NULL;
  for (TpFrame *frame = self->frame; frame != NULL; frame = frame->outer)
    if (!tp_run_take_back_slot (tp_future_get_run (tp_frame_get_future (frame)), waiter))
      {
        self->wants_slot = tp_frame_get_future (frame);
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
  tp_wait_graph_lock ();
  pool->n_free_places++;
  tp_wait_graph_unlock ();

  tp_watch_list_fire (&pool->watches, TP_POOL_EVENT_PLACE);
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
can_be_waited_for (TpBlockedThread *self, TpWaiter *waiter)
{
  if (self->frame != NULL || self->worker != NULL || n_expectations > 0)
    return TRUE;

  prepare_for_forks ();
  tp_waiter_watch (waiter, &tp_wait_graph_watches, TP_GRAPH_EVENT_CONTEXT);

  return tp_any_run_needs_context ();
}

/* Drops what the thread's last waiter needed, and makes room for what @waiter will. @waiter is NULL
 * at the end. */
static void
set_waiter (TpBlockedThread *self, TpWaiter *waiter)
{
  g_clear_pointer (&self->waiter, tp_waiter_unref);
  g_clear_pointer (&self->futures, g_ptr_array_unref);
  g_clear_pointer (&self->pools, g_ptr_array_unref);
  self->watches_graph = FALSE;

  if (waiter == NULL)
    return;

  self->waiter = tp_waiter_ref (waiter);
  self->futures = tp_future_array_new ();
  self->pools = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_pool_unref);
}

/* Needs the lock. Returns whether the thread may go on. If not, this has decided what to do. */
static gboolean
try_to_go_on (TpBlockedThread *self, TpWaiter *waiter)
{
  if (self->is_over && take_back_place_and_slots (self, waiter))
    return TRUE;

  if (self->waiter != waiter)
    set_waiter (self, waiter);
  tp_wait_decide (self);

  if (!self->is_over || self->decision.error == NULL)
    return FALSE;

  /* If the slot can never be had, going on without it is better than hanging. */
  g_clear_error (&self->decision.error);

  return take_back_place_and_slots (self, NULL);
}

/* Enters the graph if need be, and leaves it again if the thread may go on. */
static gboolean
look_at_graph (TpBlockedThread *self, TpWaiter *waiter, gboolean is_over)
{
  gboolean enters = !is_in_graph (self);
  gboolean may_go_on, has_freed_place;

  tp_wait_graph_lock ();

  if (enters)
    set_blocked (self, TRUE);
  if (enters && self->lends)
    offer_place_and_slots (self);

  self->is_over = is_over;
  tp_wait_graph_stamp += is_over;
  may_go_on = try_to_go_on (self, waiter);

  /* A wait with a timeout is sure to end, so other threads must not see it as blocked. */
  if (may_go_on || !self->lends)
    set_blocked (self, FALSE);

  has_freed_place = enters && self->offers_place && self->worker->pool->n_free_places > 0;
  tp_wait_graph_unlock ();

  if (has_freed_place)
    tp_watch_list_fire (&self->worker->pool->watches, TP_POOL_EVENT_PLACE);

  return may_go_on;
}

/* Does what tp_wait_decide() has decided. Returns whether to look again before sleeping. */
static gboolean
follow_up (TpBlockedThread *self)
{
  g_autoptr (TpPool) moved_in = g_steal_pointer (&self->decision.moved_in);
  gboolean has_lent = self->decision.loan.spare != NULL;
  TpPool *pool = self->decision.loan.pool;

  if (moved_in != NULL)
    tp_pool_after_move (moved_in);

  if (has_lent &&
      !tp_loan_start (&self->decision.loan,
                      self->decision.loan_is_last_resort ? &self->decision.error : NULL))
    {
      self->spare_failed = TRUE;
      tp_wait_graph_return_place (pool);
      return TRUE;
    }

  return self->decision.error != NULL || (moved_in != NULL && !has_lent);
}

/* The TpWaitStep of tp_wait_graph_block(), called before each sleep. */
static gboolean
step (TpWaiter *waiter, gpointer data)
{
  TpBlockedThread *self = data;

  do
    {
      gboolean is_over;

      if (self->decision.error != NULL && !self->is_over)
        self->failure = g_steal_pointer (&self->decision.error);

      is_over = self->is_over || self->failure != NULL || check_is_over (self->wait, waiter);

      if (!is_in_graph (self) && (is_over || !can_be_waited_for (self, waiter)))
        return self->is_over = is_over;

      if (look_at_graph (self, waiter, is_over))
        return TRUE;
    }
  while (follow_up (self));

  return FALSE;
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
  TpBlockedThread self = { wait, tp_this_thread.worker, tp_this_thread.frame,
                           tp_get_thread_number (), .lends = deadline == TP_NEVER };
  g_autoptr (GError) interruption = NULL;

  if (is_blocked)
    return tp_wait_loop (plain_step, (gpointer) wait, deadline, cancellable, error);

  is_blocked = TRUE;
  tp_wait_loop (step, &self, deadline, cancellable, error != NULL ? &interruption : NULL);
  is_blocked = FALSE;

  /* A wait that is cancelled returns at once, even if that exceeds a limit for a while. */
  if (is_in_graph (&self))
    {
      tp_wait_graph_lock ();
      take_back_place_and_slots (&self, NULL);
      set_blocked (&self, FALSE);
      tp_wait_graph_unlock ();
    }

  set_waiter (&self, NULL);
  g_clear_pointer (&self.path, g_ptr_array_unref);

  if (self.failure != NULL)
    g_propagate_error (error, self.failure);
  else if (!self.is_over && interruption != NULL)
    g_propagate_error (error, g_steal_pointer (&interruption));

  return self.is_over && self.failure == NULL;
}
