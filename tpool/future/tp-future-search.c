/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What a future waits for. Futures that wait for futures may form any graph, which is walked both to
 * refuse a wait that could never end, and to find the tasks that a waiting worker should run. */

#include "tpool/executor/tp-worker-private.h"

/* How far down a chain of futures to look. */
#define MAX_DEPTH 64

struct _TpSearch
{
  guint depth;
  GHashTable *answers;
  GPtrArray *needed; /* if not NULL, gets the pending futures, each after those that it waits for */
};

/* @search may be NULL. */
gboolean
tp_search_wants_needed (TpSearch *search)
{
  return search != NULL && search->needed != NULL;
}

/* Runs no user code. */
void
tp_search_add_needed (TpSearch *search, TpFuture *future)
{
  if (tp_search_wants_needed (search) && tp_future_get_state (future) == TP_TASK_STATE_PENDING)
    g_ptr_array_add (search->needed, tp_future_ref (future));
}

/* One of several futures will do, so running any of them in place could make the wait too long. */
void
tp_search_note_alternatives (TpSearch *search)
{
  search->needed = NULL;
}

/* Whether @future cannot end while the calling thread is blocked. */
gboolean
tp_future_depends_on_caller (TpFuture *future, TpSearch *search)
{
  TpFuture *runner = tp_future_get_runner (future);
  gpointer known;
  gboolean answer;

  if (tp_future_is_done (future) || search->depth == MAX_DEPTH)
    return FALSE;
  if (search->answers != NULL &&
      g_hash_table_lookup_extended (search->answers, future, NULL, &known))
    return GPOINTER_TO_INT (known);

  search->depth++;
  answer = tp_run_is_current (runner) || tp_future_needs_caller (future, search) ||
           tp_future_is_stalled_by_caller (runner);
  search->depth--;

  tp_search_add_needed (search, future);

  if (search->depth > 0 && search->answers == NULL)
    search->answers = g_hash_table_new (NULL, NULL);
  if (search->depth > 0)
    g_hash_table_insert (search->answers, future, GINT_TO_POINTER (answer));

  return answer;
}

static gboolean
walk (TpFuture *future, GPtrArray *needed)
{
  TpSearch search = { .needed = needed };
  gboolean answer = tp_future_depends_on_caller (future, &search);

  g_clear_pointer (&search.answers, g_hash_table_unref);

  return answer;
}

gboolean
tp_future_check_deadlock (TpFuture *future, GError **error)
{
  if ((tp_run_get_current () == NULL && !tp_any_future_needs_context ()) || !walk (future, NULL))
    return TRUE;

  g_set_error_literal (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK,
                       "The task cannot end while this thread waits for it: it needs the thread "
                       "itself, its main context, or a group slot that it holds");

  return FALSE;
}

/* The pending futures that @future is known to wait for, and then itself. */
GPtrArray *
tp_future_list_needed (TpFuture *future)
{
  GPtrArray *needed = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_future_unref);

  walk (future, needed);

  return needed;
}
