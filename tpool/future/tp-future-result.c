/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The result of a future: recording it, reading it and freeing it. */

#include "tpool/future/tp-future-private.h"

#include "tpool/tp-enums.h"
#include "tpool/util/tp-util-private.h"

/* A pointer value needs one word of a GValue. The other one is for its destroy notify. */
#define POINTER_DESTROY(value) ((value)->data[1].v_pointer)

static void
clear_value (GValue *value)
{
  if (value->g_type != G_TYPE_POINTER)
    g_value_unset (value);
  else if (value->data[0].v_pointer != NULL && POINTER_DESTROY (value) != NULL)
    ((GDestroyNotify) POINTER_DESTROY (value)) (value->data[0].v_pointer);
}

/* Recording */

/* Returns whether this thread may record the result. Only the first result counts, and only between
 * the start and the finish. Several threads may try at once, so a result that has to be written is
 * claimed with TP_FUTURE_RECORDING as @kind, and result_recorded() then swaps that for the real
 * kind. */
static gboolean
claim_result (TpFuture *future, guint kind, gboolean may_be_pending)
{
  guint word = tp_future_get_word (future);

  if (tp_future_word_state (word) == TP_TASK_STATE_PENDING && !may_be_pending &&
      !(word & TP_FUTURE_PROMISE))
    {
      g_critical ("A future cannot be given a result before its work has started");
      return FALSE;
    }

  do
    if (word & (TP_FUTURE_RESULT_MASK | TP_FUTURE_RECORDING | TP_FUTURE_FINISHED))
      return FALSE;
  while (!atomic_compare_exchange_weak (&future->word, &word, word | kind));

  return TRUE;
}

static void
result_recorded (TpFuture *future, guint kind)
{
  if (kind != TP_FUTURE_HAS_VOID)
    atomic_fetch_xor (&future->word, TP_FUTURE_RECORDING | kind);
  if (G_UNLIKELY (tp_relaxed_load (&future->word) & TP_FUTURE_PROMISE))
    tp_future_finish (future);
}

/* Takes the contents of @value. */
void
tp_future_take_value (TpFuture *future, GValue *value)
{
  if (!claim_result (future, TP_FUTURE_RECORDING, FALSE))
    {
      clear_value (value);
      return;
    }

  future->result.value = *value;
  result_recorded (future, TP_FUTURE_HAS_VALUE);
}

/* The future whose result stands for that of @future. */
static TpFuture *
get_origin (TpFuture *future)
{
  guint word = tp_future_get_word (future);

  if ((word & (TP_FUTURE_HAS_SOURCE | TP_FUTURE_ABORTED)) == TP_FUTURE_HAS_SOURCE)
    return future->result.source;

  return future;
}

/* Gives @future the outcome of @source, which has ended. They share the result; nothing is
 * copied. */
void
tp_future_return_outcome (TpFuture *future, TpFuture *source)
{
  if (!claim_result (future, TP_FUTURE_RECORDING, TRUE))
    return;

  future->result.source = tp_future_ref (get_origin (source));
  result_recorded (future, TP_FUTURE_HAS_SOURCE);
}

/**
 * tp_future_return_void:
 * @future: the future of the running work
 *
 * Makes the work succeed without a value.
 */
void
tp_future_return_void (TpFuture *future)
{
  g_return_if_fail (future != NULL);

  if (claim_result (future, TP_FUTURE_HAS_VOID, FALSE))
    result_recorded (future, TP_FUTURE_HAS_VOID);
}

/**
 * tp_future_return_pointer: (skip)
 * @future: the future of the running work
 * @pointer: (transfer full) (nullable): the result
 * @destroy: (nullable): frees @pointer, unless it is stolen
 *
 * Makes the work succeed with a value of type %G_TYPE_POINTER.
 */
void
tp_future_return_pointer (TpFuture *future, gpointer pointer, GDestroyNotify destroy)
{
  GValue value = { G_TYPE_POINTER, { { .v_pointer = pointer } } };

  g_return_if_fail (future != NULL);

  POINTER_DESTROY (&value) = (gpointer) destroy;
  tp_future_take_value (future, &value);
}

/**
 * tp_future_take_error: (skip)
 * @future: the future of the running work
 * @error: (transfer full): why it failed
 *
 * Like [method@Future.return_error], but takes @error.
 */
void
tp_future_take_error (TpFuture *future, GError *error)
{
  g_return_if_fail (future != NULL);
  g_return_if_fail (error != NULL);

  if (!claim_result (future, TP_FUTURE_RECORDING, FALSE))
    {
      g_error_free (error);
      return;
    }

  future->result.error = error;
  result_recorded (future, TP_FUTURE_HAS_ERROR);
}

/**
 * tp_future_return_error:
 * @future: the future of the running work
 * @error: why it failed
 *
 * Makes the work fail with a copy of @error.
 *
 * With %G_IO_ERROR_CANCELLED the future ends as cancelled instead.
 */
void
tp_future_return_error (TpFuture *future, const GError *error)
{
  g_return_if_fail (error != NULL);

  tp_future_take_error (future, g_error_copy (error));
}

/* Reading */

static const GError *
get_stock_error (TpTaskState state)
{
  static GError *cancelled, *no_result;
  static gsize once;

  if (g_once_init_enter (&once))
    {
      cancelled = g_error_new_literal (G_IO_ERROR, G_IO_ERROR_CANCELLED, "The task was cancelled");
      no_result = g_error_new_literal (TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_NO_RESULT,
                                       "The work returned without giving a result");
      g_once_init_leave (&once, 1);
    }

  return state == TP_TASK_STATE_CANCELLED ? cancelled : no_result;
}

/* Does not count as reading the error. */
const GError *
tp_future_peek_error (TpFuture *future)
{
  TpTaskState state = tp_future_get_state (future);
  const GError *error = NULL;

  if (state != TP_TASK_STATE_FAILED && state != TP_TASK_STATE_CANCELLED)
    return NULL;

  future = get_origin (future);
  if (tp_future_has (future, TP_FUTURE_ABORTED))
    error = tp_future_peek_extra (future)->abort_error;
  else if (tp_future_has (future, TP_FUTURE_HAS_ERROR))
    error = future->result.error;

  return error != NULL ? error : get_stock_error (state);
}

/**
 * tp_future_get_error:
 * @future: a future
 *
 * Gets why the future did not succeed. A failure that was read is not logged.
 *
 * Returns: (transfer none) (nullable): the error, or %NULL unless the future
 *   has failed or was cancelled
 */
const GError *
tp_future_get_error (TpFuture *future)
{
  const GError *error;

  g_return_val_if_fail (future != NULL, NULL);

  error = tp_future_peek_error (future);
  if (error != NULL)
    tp_future_mark (get_origin (future), TP_FUTURE_READ);

  return error;
}

/* For a future that has ended: returns whether it succeeded, and otherwise sets @error. */
gboolean
tp_future_propagate (TpFuture *future, GError **error)
{
  const GError *failure = tp_future_get_error (future);

  if (failure != NULL && error != NULL)
    *error = g_error_copy (failure);

  return failure == NULL;
}

static GValue *
get_value (TpFuture *future)
{
  if (tp_future_get_state (future) != TP_TASK_STATE_SUCCEEDED)
    return NULL;

  future = get_origin (future);

  return tp_future_has (future, TP_FUTURE_HAS_VALUE) ? &future->result.value : NULL;
}

/**
 * tp_future_get_value:
 * @future: a future
 *
 * Gets the result. This does not wait.
 *
 * Returns: (transfer none) (nullable): the value, or %NULL unless the future
 *   has succeeded with one
 */
const GValue *
tp_future_get_value (TpFuture *future)
{
  g_return_val_if_fail (future != NULL, NULL);

  return get_value (future);
}

/**
 * tp_future_steal_pointer: (skip)
 * @future: a future
 *
 * Takes the result that was given to [method@Future.return_pointer].
 *
 * Returns: (transfer full) (nullable): the pointer, or %NULL if the future has
 *   not succeeded with one, or it was stolen before
 */
gpointer
tp_future_steal_pointer (TpFuture *future)
{
  GValue *value;

  g_return_val_if_fail (future != NULL, NULL);

  value = get_value (future);
  if (value == NULL || value->g_type != G_TYPE_POINTER)
    return NULL;

  return g_atomic_pointer_exchange (&value->data[0].v_pointer, NULL);
}

/* Gives the future that a callback is to see: @future, which has ended, or a cancelled stand-in if
 * it is stale. The outcome of @future itself cannot change, as other threads may be using it. */
TpFuture *
tp_future_ref_for_delivery (TpFuture *future)
{
  if (tp_future_is_cancelled (future) || !tp_future_is_stale (future))
    return tp_future_ref (future);

  /* The mark keeps a failure that nobody will read from being logged. */
  tp_future_mark (future, TP_FUTURE_REVOKED);

  return tp_future_new_failed (g_error_copy (get_stock_error (TP_TASK_STATE_CANCELLED)));
}

/* Freeing */

/* @name may be NULL. */
void
tp_log_unread_failure (const char *name, const GError *error)
{
  g_autofree char *escaped = name != NULL ? tp_escape_name (name) : NULL;

  if (escaped != NULL)
    g_warning ("Task '%s' failed, and nobody read its error: %s", escaped, error->message);
  else
    g_warning ("A task failed, and nobody read its error: %s", error->message);
}

void
tp_future_log_if_unread (TpFuture *future)
{
  TpFutureExtra *extra = tp_future_peek_extra (future);

  if (get_origin (future) == future && !(tp_future_mark (future, TP_FUTURE_READ) &
                                         (TP_FUTURE_READ | TP_FUTURE_REVOKED | TP_FUTURE_REFUSED)))
    tp_log_unread_failure (extra != NULL ? extra->name : NULL, tp_future_peek_error (future));
}

static gboolean
needs_clearing (const GValue *value)
{
  if (value->g_type == G_TYPE_POINTER)
    return value->data[0].v_pointer != NULL && POINTER_DESTROY (value) != NULL;

  return value->g_type > G_TYPE_DOUBLE;
}

typedef struct
{
  TpMessage message;
  GValue value;
} ValueMessage;

static void
deliver_value (TpMessage *message, gboolean orphaned)
{
  g_autofree ValueMessage *self = (ValueMessage *) message;

  clear_value (&self->value);
}

static void
send_value_home (TpFuture *future)
{
  ValueMessage *message = g_new (ValueMessage, 1);

  message->value = future->result.value;
  tp_mailbox_post (future->mailbox, TP_PRIORITY_NORMAL, &message->message, deliver_value);
}

/* Whether freeing a finished future may call a log handler, or a value's destroy notify. */
gboolean
tp_future_result_calls_out (TpFuture *future, guint word)
{
  return tp_future_word_state (word) == TP_TASK_STATE_FAILED || (word & TP_FUTURE_HAS_SOURCE) ||
         ((word & TP_FUTURE_HAS_VALUE) && needs_clearing (&future->result.value));
}

/* Frees the result that @word describes. tp_future_rewind() has changed the future's own word by
 * now. */
void
tp_future_clear_result (TpFuture *future, guint word)
{
  if (word & TP_FUTURE_HAS_ERROR)
    g_error_free (future->result.error);
  else if (word & TP_FUTURE_HAS_SOURCE)
    {
      /* A revoked follower does not want its shared run's failure logged either. A revoked promise,
       * such as a cancelled wait, says nothing about the future that it waited for. */
      if ((word & (TP_FUTURE_REVOKED | TP_FUTURE_PROMISE)) == TP_FUTURE_REVOKED)
        tp_future_mark (future->result.source, TP_FUTURE_READ);
      tp_future_unref (future->result.source);
    }
  else if (!(word & TP_FUTURE_HAS_VALUE) || !needs_clearing (&future->result.value))
    return;
  else if ((word & TP_FUTURE_GOES_HOME) && tp_home_is_elsewhere (&future->mailbox->home))
    send_value_home (future);
  else
    clear_value (&future->result.value);
}
