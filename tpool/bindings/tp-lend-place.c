/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Lending the place of a context task, which waits for other tasks without blocking a thread. */

#include "tpool/tp-bindings.h"

#include "tpool/executor/tp-worker-private.h"
#include "tpool/task/tp-run-private.h"

/* A child that is delayed or paused cannot take a loan yet, and no event tells when it can. */
#define RETRY_MS 20

/* The children that one lender waits for. The first has the place, and the others are next. One
 * party at a time serves the line: its maker, then the watch or the timer that this leaves
 * behind. */
typedef struct
{
  TpFuture *lender; /* the future of its run */
  GQueue children;
  TpRun *borrower; /* the run of the first child, or the shared run that it follows */
  TpWatch first_finished;
} Line;

static GHashTable *lines; /* by lender */
static GMutex lock;

/* Returns whether @child has started in the lender's place, or has taken its slot. */
static gboolean
lend (Line *line, TpFuture *child)
{
  TpRun *lender = tp_future_get_run (line->lender);
  TpRun *run = tp_future_get_run (child);
  TpLoan loan = { 0 };
  gboolean has_slot;

  if (tp_run_is_follower (run))
    run = run->shared;
  if (run == NULL || tp_future_has (lender->future, TP_FUTURE_FINISHED))
    return FALSE;

  line->borrower = run;
  /* The slot may be one that a task further up has offered. */
  has_slot = tp_run_borrow_slot (run);
  if (run->pool == lender->pool &&
      tp_loan_begin (&loan, run->pool, run->future, FALSE) == TP_LOAN_BEGUN)
    return tp_loan_start (&loan, NULL);

  if (has_slot)
    tp_pool_after_move (run->pool);

  return has_slot && !tp_work_queue_is_paused (&run->pool->queue);
}

/* Takes the first child off, and puts it last if it may still need the loan. Gives the next, or
 * else frees the line. */
static TpFuture *
advance (Line *line, gboolean *was_kept)
{
  g_autoptr (TpFuture) lender = NULL;
  g_autoptr (TpFuture) first = NULL;
  TpFuture *next;

  g_mutex_lock (&lock);
  first = g_queue_pop_head (&line->children);
  *was_kept = tp_future_get_state (first) == TP_TASK_STATE_PENDING &&
              !tp_future_has (line->lender, TP_FUTURE_RETURNED | TP_FUTURE_FINISHED);
  if (*was_kept)
    g_queue_push_tail (&line->children, g_steal_pointer (&first));

  next = g_queue_peek_head (&line->children);
  if (next == NULL)
    {
      lender = line->lender;
      tp_run_take_back_slot (tp_future_get_run (lender), NULL);
      g_hash_table_remove (lines, lender);
    }
  g_mutex_unlock (&lock);

  return next;
}

static void serve (Line *line, TpFuture *child);

static void
serve_next (Line *line)
{
  gboolean was_kept;

  serve (line, advance (line, &was_kept));
}

static void
first_finished_cb (TpWatch *watch)
{
  Line *line = TP_CONTAINER_OF (watch, Line, first_finished);

  /* The child would give up its slot only a moment later. */
  tp_run_give_up_slot (line->borrower);
  serve_next (line);
}

static gboolean
retry_cb (gpointer line)
{
  serve_next (line);

  return G_SOURCE_REMOVE;
}

static void
retry_later (Line *line)
{
  g_autoptr (GSource) timer = g_timeout_source_new (RETRY_MS);

  g_source_set_static_name (timer, "[tpool] lending");
  g_source_set_callback (timer, retry_cb, line, NULL);
  g_source_attach (timer, tp_future_get_run (line->lender)->home.context_state->context);
}

/* Lends to the first child that can take the loan, starting with @child, the first of the line. */
static void
serve (Line *line, TpFuture *child)
{
  TpFuture *first_kept = NULL;

  while (child != NULL && child != first_kept && !lend (line, child))
    {
      TpFuture *passed = child;
      gboolean was_kept;

      child = advance (line, &was_kept);
      if (was_kept && first_kept == NULL)
        first_kept = passed;
    }

  if (child != NULL && child == first_kept)
    retry_later (line);
  else if (child != NULL)
    tp_future_watch (line->borrower->future, &line->first_finished, TP_FUTURE_EVENT_FINISHED,
                     first_finished_cb);
}

/**
 * tp_future_lend_place:
 * @lender: the future that the function of a running [class@ContextTask] was given, or that
 *   of a task whose worker is blocked
 * @child: the future of a task that this function is waiting for
 *
 * Lets @child start in the lender's place in the executor, and with its slot in a
 * group, if it could not start otherwise. The children of one lender take turns.
 * A serial group lends nothing.
 *
 * This does for an `await` what [method@Future.wait] does by itself on a worker.
 *
 * Since: 1.1
 */
void
tp_future_lend_place (TpFuture *lender, TpFuture *child)
{
  g_autoptr (TpFuture) future = NULL;
  gboolean is_first;
  Line *line;

  g_return_if_fail (lender != NULL && child != NULL);

  future = tp_future_get_run (lender) != NULL ? tp_future_ref (lender)
                                              : tp_context_task_ref_run_future (lender);
  if (future == NULL || tp_future_get_state (child) != TP_TASK_STATE_PENDING)
    return;

  g_mutex_lock (&lock);
  if (lines == NULL)
    lines = g_hash_table_new_full (NULL, NULL, NULL, g_free);

  line = g_hash_table_lookup (lines, future);
  is_first = line == NULL;
  if (is_first)
    {
      line = g_new0 (Line, 1);
      line->lender = tp_future_ref (future);
      g_hash_table_insert (lines, future, line);
      tp_run_offer_slot (tp_future_get_run (future));
    }
  g_queue_push_tail (&line->children, tp_future_ref (child));
  g_mutex_unlock (&lock);

  if (is_first)
    serve (line, child);
}
