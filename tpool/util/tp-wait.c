/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Waiting: the loop, the check through which an interpreter can interrupt it, spinning, and
 * watches. */

#include "tpool/util/tp-wait-private.h"

#include "tpool/platform/tp-platform-private.h"
#include "tpool/tp-bindings.h"

#define CHECK_INTERVAL (50 * G_TIME_SPAN_MILLISECOND)

typedef struct _WaiterWatch WaiterWatch;
struct _WaiterWatch
{
  TpWatch watch;
  TpWaiter *waiter; /* a reference, until the watch fires */
  TpWatchList *list;
  WaiterWatch *next;
};

/* A waiter is reference counted, because the waking thread may still be inside tp_waiter_wake()
 * when the sleeping one has left its wait. */
struct _TpWaiter
{
  atomic_int ref_count;
  atomic_bool is_woken; /* written under the lock */
  GMutex lock;
  GCond cond;
  gboolean is_asleep;
  WaiterWatch *watches; /* the list ends with `first`, which saves an allocation */
  WaiterWatch first;
};

/* The *wait check* of tp_set_wait_check(). The thread's waits call it every CHECK_INTERVAL, so that
 * an interpreter can handle signals, and fail if it returns FALSE. */
typedef struct
{
  TpPredicate func;
  gpointer data;
  GDestroyNotify destroy;
  gint64 due;
} Check;

static _Thread_local Check own_check;

/* The waiter */

TpWaiter *
tp_waiter_ref (TpWaiter *waiter)
{
  tp_ref (&waiter->ref_count);

  return waiter;
}

void
tp_waiter_unref (TpWaiter *waiter)
{
  if (!tp_unref (&waiter->ref_count))
    return;

  while (waiter->watches != NULL && waiter->watches != &waiter->first)
    {
      g_autofree WaiterWatch *watch = waiter->watches;

      waiter->watches = watch->next;
    }
  g_mutex_clear (&waiter->lock);
  g_cond_clear (&waiter->cond);
  g_free (waiter);
}

void
tp_waiter_wake (gpointer data)
{
  TpWaiter *waiter = data;
  gboolean is_asleep;

  g_mutex_lock (&waiter->lock);
  atomic_store (&waiter->is_woken, TRUE);
  is_asleep = waiter->is_asleep;
  waiter->is_asleep = FALSE;
  g_mutex_unlock (&waiter->lock);

  /* Each signal is a system call. */
  if (is_asleep)
    g_cond_signal (&waiter->cond);
}

static void
watch_fired (TpWatch *watch)
{
  TpWaiter *waiter = ((WaiterWatch *) watch)->waiter;

  tp_waiter_wake (waiter);
  tp_waiter_unref (waiter);
}

/* @list must last until the next step of the wait, or its end. */
void
tp_waiter_watch (TpWaiter *waiter, TpWatchList *list, guint events)
{
  WaiterWatch *watch = waiter->watches == NULL ? &waiter->first : g_new (WaiterWatch, 1);

  watch->waiter = tp_waiter_ref (waiter);
  watch->list = list;
  watch->next = waiter->watches;
  waiter->watches = watch;
  tp_watch_add (list, &watch->watch, events, watch_fired);
}

/* Once this is TRUE, the thread will take another step, or leave its wait. */
gboolean
tp_waiter_is_woken (gpointer waiter)
{
  return atomic_load (&((TpWaiter *) waiter)->is_woken);
}

static void
sleep_until (TpWaiter *waiter, gint64 deadline, GCancellable *cancellable)
{
  gulong handler = 0;

  if (own_check.func != NULL)
    deadline = MIN (deadline, tp_deadline_after (CHECK_INTERVAL));
  if (cancellable != NULL)
    handler = tp_cancellable_listen (cancellable, tp_waiter_wake, tp_waiter_ref (waiter),
                                     (GDestroyNotify) tp_waiter_unref);

  g_mutex_lock (&waiter->lock);
  waiter->is_asleep = TRUE;
  while (!tp_waiter_is_woken (waiter))
    {
      if (deadline == TP_NEVER)
        g_cond_wait (&waiter->cond, &waiter->lock);
      else if (!g_cond_wait_until (&waiter->cond, &waiter->lock, deadline))
        break;
    }
  waiter->is_asleep = FALSE;
  g_mutex_unlock (&waiter->lock);

  tp_clear_signal_handler (&handler, cancellable);
}

/* The check */

static void
replace_check (Check check)
{
  Check previous = own_check;

  own_check = check;
  if (previous.destroy != NULL)
    previous.destroy (previous.data);
}

/**
 * tp_set_wait_check:
 * @func: (nullable) (scope notified) (closure user_data) (destroy destroy): the check, or %NULL
 *   for none
 * @user_data: data for @func
 * @destroy: (nullable): releases @user_data when the check is replaced
 *
 * Makes the calling thread call @func about every 50 ms while it is blocked in
 * tpool, so that an interpreter can run its signal handlers. Unset it before the
 * thread ends.
 *
 * If @func returns %FALSE, the wait ends as if its cancellable had been
 * cancelled, and a submission under the block policy is refused with
 * %G_IO_ERROR_CANCELLED. A wait that was given no location for its error may go on
 * regardless, and [method@Executor.parallel_for] always does.
 */
void
tp_set_wait_check (TpWaitCheckFunc func, gpointer user_data, GDestroyNotify destroy)
{
  replace_check ((Check){ func, user_data, destroy, tp_deadline_after (CHECK_INTERVAL) });
}

/* Runs user code. A check that has failed stays due, so that the next wait asks it at once. */
static gboolean
check_passes (gboolean even_if_early)
{
  Check check = own_check;
  gboolean passes;

  if (check.func == NULL || !(even_if_early || tp_deadline_has_passed (check.due)))
    return TRUE;

  /* The function may itself wait, under a check of its own. */
  own_check = (Check){ 0 };
  passes = check.func (check.data);
  check.due = passes ? tp_deadline_after (CHECK_INTERVAL) : 0;
  replace_check (check);

  return passes;
}

/* Waiting */

/* Fails if the wait is cancelled, is past its deadline, or is interrupted by the thread's wait
 * check. A wait with no @error could not report an interruption, so the wait check is skipped for
 * it. */
gboolean
tp_wait_may_go_on (gint64 deadline, GCancellable *cancellable, GError **error)
{
  gboolean is_late = tp_deadline_has_passed (deadline);

  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return FALSE;

  if (error != NULL && !check_passes (is_late))
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, "The wait was interrupted");
      return FALSE;
    }

  if (is_late)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "The wait timed out");

  return !is_late;
}

/* Calls @step, and sleeps until a watch that it added fires, over and over until @step returns
 * TRUE. */
gboolean
tp_wait_loop (
    TpWaitStep step, gpointer data, gint64 deadline, GCancellable *cancellable, GError **error)
{
  gboolean is_over = FALSE;
  gboolean may_go_on = TRUE;

  while (!is_over && may_go_on)
    {
      TpWaiter *waiter = g_new0 (TpWaiter, 1);

      atomic_init (&waiter->ref_count, 1);
      g_mutex_init (&waiter->lock);
      g_cond_init (&waiter->cond);

      is_over = step (waiter, data);
      may_go_on = !is_over && tp_wait_may_go_on (deadline, cancellable, error);
      if (may_go_on && !tp_wait_spin (tp_waiter_is_woken, waiter))
        sleep_until (waiter, deadline, cancellable);

      atomic_store (&waiter->is_woken, TRUE);
      for (WaiterWatch *watch = waiter->watches; watch != NULL; watch = watch->next)
        tp_watch_remove (watch->list, &watch->watch);
      tp_waiter_unref (waiter);
    }

  return is_over;
}

typedef struct
{
  TpWatchList *list;
  guint events;
  TpPredicate predicate;
  gpointer data;
} Condition;

static gboolean
condition_step (TpWaiter *waiter, gpointer data)
{
  Condition *condition = data;

  tp_waiter_watch (waiter, condition->list, condition->events);

  return condition->predicate (condition->data);
}

/* Tries @predicate now and after each of @events, until it succeeds. The wait-for graph knows
 * nothing of this wait, so a worker keeps its place during it. */
gboolean
tp_wait_until (TpWatchList *list,
               guint events,
               TpPredicate predicate,
               gpointer data,
               gint64 deadline,
               GCancellable *cancellable,
               GError **error)
{
  return predicate (data) ||
         tp_wait_loop (condition_step, &(Condition){ list, events, predicate, data }, deadline,
                       cancellable, error);
}

/* Spinning. Each spin that finds nothing doubles the number of spins that are skipped. */

/* About what it costs to sleep and be woken, in microseconds. */
#define SPIN_TIME 25

/* Between two tests of the predicate. Each test takes a cache line from the thread that is waited
 * for. */
#define RELAX_ROUNDS 16

#define MAX_PENALTY 255

static gboolean
has_several_cores (void)
{
  static atomic_uint n_cores;

  if (tp_relaxed_load (&n_cores) == 0)
    tp_relaxed_store (&n_cores, tp_get_n_processors ());

  return tp_relaxed_load (&n_cores) > 1;
}

gboolean
tp_spinner_is_willing (TpSpinner *spinner)
{
  if (spinner->skip == 0)
    return has_several_cores ();

  spinner->skip--;

  return FALSE;
}

/* Never yields the processor: on a busy machine that costs a whole time slice. */
gboolean
tp_spinner_spin (TpSpinner *spinner, TpPredicate predicate, gpointer data)
{
  gint64 deadline = g_get_monotonic_time () + SPIN_TIME;

  do
    {
      tp_spin_relax (RELAX_ROUNDS);
      if (predicate (data))
        {
          spinner->penalty /= 2;
          return TRUE;
        }
    }
  while (g_get_monotonic_time () < deadline);

  spinner->skip = spinner->penalty;
  spinner->penalty = MIN (spinner->penalty * 2 + 1, MAX_PENALTY);

  return FALSE;
}

/* Spins briefly until @predicate is true, if that has been paying off for this thread's waits. */
gboolean
tp_wait_spin (TpPredicate predicate, gpointer data)
{
  static _Thread_local TpSpinner spinner;

  return tp_spinner_is_willing (&spinner) && tp_spinner_spin (&spinner, predicate, data);
}

/* Watches */

/* A watch may end a future, which fires its own watches, and so on down a chain of any length. To
 * keep the stack shallow, only the outermost call on a thread fires; the others add to its
 * queue. */
static _Thread_local GQueue due;
static _Thread_local gboolean is_firing;

void
tp_watch_add (TpWatchList *list, TpWatch *watch, guint events, TpWatchFunc fire)
{
  g_mutex_lock (&list->lock);
  *watch = (TpWatch){ { .data = watch }, events, fire };
  g_queue_push_tail_link (&list->watches, &watch->link);
  atomic_fetch_or (&list->events, events);
  g_mutex_unlock (&list->lock);
}

/* Needs the lock. */
static void
make_due (TpWatchList *list, TpWatch *watch)
{
  g_queue_unlink (&list->watches, &watch->link);
  watch->link.data = NULL;
  g_queue_push_tail_link (&due, &watch->link);
}

static void
fire_due_watches (void)
{
  GList *link;

  if (is_firing || due.length == 0)
    return;

  /* User code comes last, so that it finds every consequence in place, and can wait for any. */
  tp_callouts_postpone ();
  is_firing = TRUE;
  while ((link = g_queue_pop_head_link (&due)) != NULL)
    {
      TpWatch *watch = TP_CONTAINER_OF (link, TpWatch, link);

      watch->fire (watch);
    }
  is_firing = FALSE;
  tp_callouts_run ();
}

/* Fires the watch, unless that has happened, or another thread is about to do it. */
void
tp_watch_remove (TpWatchList *list, TpWatch *watch)
{
  g_mutex_lock (&list->lock);
  if (watch->link.data != NULL)
    make_due (list, watch);
  g_mutex_unlock (&list->lock);

  fire_due_watches ();
}

/* Needs the list's lock. */
void
tp_watch_list_fire_and_unlock (TpWatchList *list, guint events)
{
  GList *next;

  for (GList *link = list->watches.head; link != NULL; link = next)
    {
      TpWatch *watch = link->data;

      next = link->next;
      if (watch->events & events)
        make_due (list, watch);
    }
  if (tp_relaxed_load (&list->events) & events)
    atomic_fetch_and (&list->events, ~events);
  g_mutex_unlock (&list->lock);

  fire_due_watches ();
}
