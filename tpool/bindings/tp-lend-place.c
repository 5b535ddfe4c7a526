/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Lending the place of a context task, which waits for other tasks without blocking a thread. */

#include "tpool/tp-bindings.h"

#include "tpool/executor/tp-worker-private.h"
#include "tpool/task/tp-run-private.h"

/* The children that one lender waits for. The first has the place, and the others are next. */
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
  has_slot = run->group_state == lender->group_state && tp_run_borrow_slot (run);
  if (run->pool == lender->pool &&
      tp_loan_begin (&loan, run->pool, run->future, FALSE) == TP_LOAN_BEGUN)
    return tp_loan_start (&loan, NULL);

  if (has_slot)
    tp_pool_follow_move (run->pool);

  return has_slot;
}

/* Drops the first child. Gives the next, or else frees the line. */
static TpFuture *
advance (Line *line)
{
  g_autoptr (TpFuture) lender = NULL;
  g_autoptr (TpFuture) over = NULL;
  TpFuture *next;

  g_mutex_lock (&lock);
  over = g_queue_pop_head (&line->children);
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

static void first_finished_cb (TpWatch *watch);

/* A child that needs no loan, or cannot take one, is passed over. */
static void
serve (Line *line, TpFuture *child)
{
  while (child != NULL && !lend (line, child))
    child = advance (line);

  if (child != NULL)
    tp_future_watch (line->borrower->future, &line->first_finished, TP_FUTURE_EVENT_FINISHED,
                     first_finished_cb);
}

static void
first_finished_cb (TpWatch *watch)
{
  Line *line = TP_CONTAINER_OF (watch, Line, first_finished);

  /* The child would give up its slot only a moment later. */
  tp_run_stop (line->borrower);
  serve (line, advance (line));
}

/**
 * tp_future_lend_place:
 * @lender: the future that the function of a running [class@ContextTask] was given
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

  future = tp_context_task_ref_run_future (lender);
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
