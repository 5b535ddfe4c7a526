/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpMap: submitting a window of inputs, and giving out their results in order. */

#include "tpool/tp-map.h"

#include "tpool/task/tp-run-private.h"

/* How long tp_map_next_async() takes inputs before it lets the main loop run. */
#define FILL_BUDGET (2 * G_TIME_SPAN_MILLISECOND)

/**
 * TpMap:
 *
 * A lazy stream of results, in the order of their inputs.
 *
 * Use a map to run the same work on many inputs, when the results are wanted in
 * order and the inputs are too many to submit at once.
 *
 * ```c
 * #include <tpool/tpool.h>
 *
 * static void
 * square (TpFuture *future, gpointer number)
 * {
 *   tp_future_return_int (future, GPOINTER_TO_INT (number) * GPOINTER_TO_INT (number));
 * }
 *
 * static TpTask *
 * make_task (guint64 index, gpointer data)
 * {
 *   return index < 10 ? tp_task_new (square, GINT_TO_POINTER ((int) index), NULL) : NULL;
 * }
 *
 * int
 * main (void)
 * {
 *   g_autoptr (TpMap) map =
 *       tp_executor_map_tasks (tp_executor_get_default (), 4, make_task, NULL, NULL);
 *   TpFuture *result;
 *
 *   while ((result = tp_map_next (map, -1, NULL, NULL)) != NULL)
 *     {
 *       g_print ("%" G_GINT64_FORMAT "\n", g_value_get_int64 (tp_future_get_value (result)));
 *       tp_future_unref (result);
 *     }
 * }
 * ```
 *
 * A map takes inputs only as results are asked for, and keeps a *window* of
 * them under way. Results that were not collected yet count against the window,
 * so an endless input runs in constant memory. On a full executor it waits for
 * room instead of being rejected.
 *
 * Each result is a future that has ended. One that failed does not stop the
 * others. Dropping the map cancels what is under way.
 *
 * A map has one consumer, and is not for several threads at once.
 */
struct _TpMap
{
  GObject parent_instance;

  TpExecutor *executor;
  guint window;
  TpHome home;

  /* Either a factory, or a source and its work. */
  TpTaskFactory factory;
  TpItemSource source;
  TpFutureFunc work;
  GDestroyNotify item_destroy;
  gpointer user_data;
  GDestroyNotify destroy;

  GQueue futures; /* the window, in the order of the inputs */
  guint64 n_taken;
  gboolean is_exhausted;
  gboolean is_waiting;  /* in tp_map_next(), or for the callback of tp_map_next_async() */
  gboolean fills_later; /* fill_later_cb() is posted */
  TpAsyncCall call;     /* of tp_map_next_async(), while that waits */
};

G_DEFINE_FINAL_TYPE (TpMap, tp_map, G_TYPE_OBJECT)

static void
tp_map_dispose (GObject *object)
{
  tp_map_cancel (TP_MAP (object));

  G_OBJECT_CLASS (tp_map_parent_class)->dispose (object);
}

static void
tp_map_finalize (GObject *object)
{
  TpMap *self = TP_MAP (object);

  tp_home_release (&self->home, self->destroy, self->user_data);
  tp_home_clear (&self->home);
  g_clear_object (&self->executor);

  G_OBJECT_CLASS (tp_map_parent_class)->finalize (object);
}

static void
tp_map_class_init (TpMapClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = tp_map_dispose;
  G_OBJECT_CLASS (klass)->finalize = tp_map_finalize;
}

static void
tp_map_init (TpMap *self)
{
  tp_home_init (&self->home);
}

static TpMap *
map_new (TpExecutor *executor, guint window, gpointer user_data, GDestroyNotify destroy)
{
  TpMap *self = g_object_new (TP_TYPE_MAP, NULL);

  self->executor = g_object_ref (executor);
  self->window = window > 0 ? window : 4 * tp_executor_get_parallelism (executor);
  self->user_data = user_data;
  self->destroy = destroy;

  return self;
}

/**
 * tp_executor_map_items: (skip)
 * @self: an executor
 * @window: how many items may be under way, or 0 for four for each worker
 * @work: what to do with an item, which it gets as its data; it runs on a worker
 * @item_destroy: (nullable): releases an item, as for [method@Executor.submit]
 * @source: gives the items
 * @user_data: data for @source
 * @destroy: (nullable): releases @user_data
 *
 * Makes a map that applies one function to each item of a source.
 *
 * Returns: (transfer full): the map
 */
TpMap *
tp_executor_map_items (TpExecutor *self,
                       guint window,
                       TpFutureFunc work,
                       GDestroyNotify item_destroy,
                       TpItemSource source,
                       gpointer user_data,
                       GDestroyNotify destroy)
{
  TpMap *map;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), NULL);
  g_return_val_if_fail (work != NULL && source != NULL, NULL);

  map = map_new (self, window, user_data, destroy);
  map->source = source;
  map->work = work;
  map->item_destroy = item_destroy;

  return map;
}

/**
 * tp_executor_map_tasks:
 * @self: an executor
 * @window: how many tasks may be under way, or 0 for four for each worker
 * @factory: (scope notified) (closure user_data) (destroy destroy): makes the tasks
 * @user_data: data for @factory
 * @destroy: (nullable): releases @user_data
 *
 * Makes a map that runs each task of a factory, under its own options.
 *
 * Returns: (transfer full): the map
 */
TpMap *
tp_executor_map_tasks (TpExecutor *self,
                       guint window,
                       TpTaskFactory factory,
                       gpointer user_data,
                       GDestroyNotify destroy)
{
  TpMap *map;

  g_return_val_if_fail (TP_IS_EXECUTOR (self), NULL);
  g_return_val_if_fail (factory != NULL, NULL);

  map = map_new (self, window, user_data, destroy);
  map->factory = factory;

  return map;
}

/* The window */

static void
take_input (TpMap *self)
{
  g_autoptr (TpTask) task = NULL;
  gpointer item = NULL;
  GError *error = NULL;
  TpFuture *future;
  gboolean has_item = self->source != NULL && self->source (&item, self->user_data);

  if (self->factory != NULL)
    task = self->factory (self->n_taken++, self->user_data);

  /* The source or the factory may also have cancelled the map. */
  self->is_exhausted |= !has_item && task == NULL;
  if (self->is_exhausted && has_item && self->item_destroy != NULL)
    self->item_destroy (item);
  if (self->is_exhausted)
    return;

  if (has_item)
    future =
        tp_executor_submit_function (self->executor, self->work, NULL, item, self->item_destroy,
                                     &(TpWhenFull){ .overfills = TRUE }, &error);
  else
    future = tp_run_submit (self->executor, task,
                            &(TpSchedule){ tp_task_get_delay (task), .overfills = TRUE }, NULL,
                            NULL, &error);

  /* A refusal is the result of its input. */
  g_queue_push_tail (&self->futures, future != NULL ? future : tp_future_new_failed (error));
}

static gboolean
wants_input (TpMap *self)
{
  return !self->is_exhausted && self->futures.length < self->window;
}

/* Submits inputs until the window or the executor is full, or @deadline has passed. There is always
 * at least one input under way, even if that goes past the queue's capacity. Fails if the executor
 * takes no tasks and none is under way. */
static gboolean
fill_window (TpMap *self, gint64 deadline, GError **error)
{
  while (wants_input (self) && !(self->futures.length > 0 && tp_deadline_has_passed (deadline)))
    {
      TpAdmission admission = tp_pool_would_admit (tp_executor_get_pool (self->executor));

      if (admission != TP_ADMISSION_ACCEPTED && self->futures.length > 0)
        break;

      if (admission != TP_ADMISSION_ACCEPTED && admission != TP_ADMISSION_SATURATED)
        {
          g_propagate_error (error,
                             tp_executor_new_rejection_error (self->executor, admission, NULL));
          return FALSE;
        }

      take_input (self);
    }

  return TRUE;
}

static TpFuture *
pop_result (TpMap *self)
{
  g_autoptr (TpFuture) future = g_queue_pop_head (&self->futures);

  return future != NULL ? tp_future_ref_for_delivery (future) : NULL;
}

static gboolean
begin_waiting (TpMap *self, GError **error)
{
  if (self->is_waiting)
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_PENDING,
                           "The map's next result was asked for already");
      return FALSE;
    }

  return self->is_waiting = TRUE;
}

/**
 * tp_map_cancel:
 * @self: a map
 *
 * Cancels what is under way, and ends the map.
 */
void
tp_map_cancel (TpMap *self)
{
  g_autoptr (GPtrArray) futures = tp_future_array_new ();

  g_return_if_fail (TP_IS_MAP (self));

  self->is_exhausted = TRUE;
  while (self->futures.length > 0)
    {
      g_ptr_array_add (futures, g_queue_pop_head (&self->futures));
      tp_future_mark (futures->pdata[futures->len - 1], TP_FUTURE_REVOKED);
    }

  tp_future_cancel_all (futures);
}

/* Blocking */

/**
 * tp_map_next:
 * @self: a map
 * @timeout: how long to wait, in microseconds, or -1 for no limit
 * @cancellable: (nullable): ends the wait
 * @error: why the wait failed, or %TP_EXECUTOR_ERROR_SHUT_DOWN
 *
 * Fills the window, and blocks until the next result is there.
 *
 * After a timeout or a cancellation it can be called again, and loses nothing.
 * On a worker it waits as [method@Future.wait] does. On a thread that has acquired
 * its main context, it delivers what the executor has pending there.
 *
 * Returns: (transfer full) (nullable): a future that has ended, or %NULL at the
 *   end of the map and on error
 */
TpFuture *
tp_map_next (TpMap *self, GTimeSpan timeout, GCancellable *cancellable, GError **error)
{
  gint64 deadline = tp_deadline_after (timeout);
  g_autoptr (TpFuture) head = NULL;
  gboolean succeeded;

  g_return_val_if_fail (TP_IS_MAP (self), NULL);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), NULL);

  if (g_cancellable_set_error_if_cancelled (cancellable, error) || !begin_waiting (self, error))
    return NULL;

  if (fill_window (self, TP_NEVER, error) && self->futures.length > 0)
    head = tp_future_ref (g_queue_peek_head (&self->futures));
  succeeded = head != NULL && tp_future_await (head, deadline, cancellable, error);

  /* Finished futures are released through the context. This thread is keeping its main loop from
   * running, so they would pile up in the mailbox. */
  if (succeeded && tp_future_get_mailbox (head) != NULL)
    tp_pool_flush_mailbox (tp_executor_get_pool (self->executor));
  self->is_waiting = FALSE;

  return succeeded ? pop_result (self) : NULL;
}

/* Asynchronous */

static void fill_later_cb (gpointer data);

/* Fills the window for a while, and leaves the rest to a later iteration of the main loop. */
static gboolean
fill_within_budget (TpMap *self, GError **error)
{
  gint64 deadline = tp_deadline_after (FILL_BUDGET);

  if (!fill_window (self, deadline, error))
    return FALSE;

  if (wants_input (self) && tp_deadline_has_passed (deadline) && !self->fills_later)
    {
      self->fills_later = TRUE;
      tp_context_call (tp_context_state_get (tp_get_caller_context ()),
                       tp_executor_get_pool (self->executor), TP_PRIORITY_NORMAL, fill_later_cb,
                       g_object_ref (self), g_object_unref);
    }

  return TRUE;
}

static void
fill_later_cb (gpointer data)
{
  TpMap *self = data;

  self->fills_later = FALSE;
  if (self->call.tag != NULL)
    fill_within_budget (self, NULL);
}

/* The next result may be a failure, so it reaches the finish function as the value of a success. */
static void
result_cb (GObject *source, GAsyncResult *result, gpointer user_data)
{
  TpMap *self = TP_MAP (source);
  g_autoptr (TpFuture) outcome = tp_future_new_promise ();
  TpAsyncCall call = self->call;
  GError *error = NULL;

  if (tp_async_finish (result, self, NULL, &error) != NULL)
    tp_future_return_pointer (outcome, pop_result (self), (GDestroyNotify) tp_future_unref);
  else
    tp_future_take_error (outcome, error);

  self->is_waiting = FALSE;
  self->call.tag = NULL;
  tp_async_call_now (&call, outcome);
}

/**
 * tp_map_next_async:
 * @self: a map
 * @cancellable: (nullable): ends the wait
 * @callback: (scope async) (closure user_data) (nullable): called on the caller's thread-default
 *   main context
 * @user_data: data for @callback
 *
 * Like [method@Map.next], without blocking. Ask for one result at a time.
 */
void
tp_map_next_async (TpMap *self,
                   GCancellable *cancellable,
                   GAsyncReadyCallback callback,
                   gpointer user_data)
{
  TpAsyncCall call = { self, tp_map_next_async, callback, user_data };
  g_autoptr (TpMap) kept = NULL;
  g_autoptr (TpFuture) ended = NULL;
  GError *error = NULL;

  g_return_if_fail (TP_IS_MAP (self));
  g_return_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable));

  if (g_cancellable_set_error_if_cancelled (cancellable, &error) || !begin_waiting (self, &error))
    {
      tp_async_call_with_error (&call, tp_executor_get_pool (self->executor), error);
      return;
    }

  kept = g_object_ref (self); /* the source of inputs may drop the caller's reference */
  self->call = call;
  if (fill_within_budget (self, &error))
    {
      TpFuture *head = g_queue_peek_head (&self->futures);

      ended = tp_future_combine (TP_COMBINE_ALL_ENDED, &head, head != NULL ? 1 : 0);
    }
  else
    ended = tp_future_new_failed (error);

  tp_async_call_when_ended (&(TpAsyncCall){ .source_object = self, .callback = result_cb }, ended,
                            tp_executor_get_pool (self->executor), cancellable);
}

/**
 * tp_map_next_finish:
 * @self: a map
 * @result: what the callback was given
 * @error: why the wait failed, or %TP_EXECUTOR_ERROR_SHUT_DOWN
 *
 * Gets the outcome of [method@Map.next_async].
 *
 * Returns: (transfer full) (nullable): a future that has ended, or %NULL at the
 *   end of the map and on error
 */
TpFuture *
tp_map_next_finish (TpMap *self, GAsyncResult *result, GError **error)
{
  TpFuture *outcome = tp_async_finish (result, self, tp_map_next_async, error);

  return outcome != NULL ? tp_future_steal_pointer (outcome) : NULL;
}
