/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Giving and getting results of particular types. All of them are kept as a GValue. */

#include "tpool/future/tp-future-private.h"

/**
 * tp_future_return_value:
 * @future: the future of the running work
 * @value: the result
 *
 * Makes the work succeed with a copy of @value.
 */
void
tp_future_return_value (TpFuture *future, const GValue *value)
{
  GValue copy = G_VALUE_INIT;

  g_return_if_fail (future != NULL);
  g_return_if_fail (G_IS_VALUE (value));

  g_value_copy (value, g_value_init (&copy, G_VALUE_TYPE (value)));
  tp_future_take_value (future, &copy);
}

/**
 * tp_future_return_object:
 * @future: the future of the running work
 * @object: (type GObject.Object) (transfer none) (nullable): the result
 *
 * Makes the work succeed with an object, of which the future takes a reference.
 */
void
tp_future_return_object (TpFuture *future, gpointer object)
{
  GValue value = G_VALUE_INIT;

  g_return_if_fail (future != NULL);
  g_return_if_fail (object == NULL || G_IS_OBJECT (object));

  g_value_init (&value, object != NULL ? G_OBJECT_TYPE (object) : G_TYPE_OBJECT);
  g_value_set_object (&value, object);
  tp_future_take_value (future, &value);
}

/**
 * tp_future_return_variant:
 * @future: the future of the running work
 * @variant: (transfer none) (nullable): the result
 *
 * Makes the work succeed with a variant. A floating reference is sunk.
 */
void
tp_future_return_variant (TpFuture *future, GVariant *variant)
{
  GValue value = G_VALUE_INIT;

  g_return_if_fail (future != NULL);

  g_value_set_variant (g_value_init (&value, G_TYPE_VARIANT), variant);
  tp_future_take_value (future, &value);
}

/**
 * tp_future_return_int:
 * @future: the future of the running work
 * @value: the result
 *
 * Makes the work succeed with a value of type %G_TYPE_INT64.
 */
void
tp_future_return_int (TpFuture *future, gint64 value)
{
  g_return_if_fail (future != NULL);

  tp_future_take_value (future, &(GValue){ G_TYPE_INT64, { { .v_int64 = value } } });
}

/**
 * tp_future_return_boolean:
 * @future: the future of the running work
 * @value: the result
 *
 * Makes the work succeed with a value of type %G_TYPE_BOOLEAN.
 *
 * Since: 1.1
 */
void
tp_future_return_boolean (TpFuture *future, gboolean value)
{
  GValue result = G_VALUE_INIT;

  g_return_if_fail (future != NULL);

  g_value_set_boolean (g_value_init (&result, G_TYPE_BOOLEAN), value);
  tp_future_take_value (future, &result);
}

/**
 * tp_future_return_double:
 * @future: the future of the running work
 * @value: the result
 *
 * Makes the work succeed with a value of type %G_TYPE_DOUBLE.
 *
 * Since: 1.1
 */
void
tp_future_return_double (TpFuture *future, double value)
{
  GValue result = G_VALUE_INIT;

  g_return_if_fail (future != NULL);

  g_value_set_double (g_value_init (&result, G_TYPE_DOUBLE), value);
  tp_future_take_value (future, &result);
}

/**
 * tp_future_return_string:
 * @future: the future of the running work
 * @value: (nullable): the result
 *
 * Makes the work succeed with a copy of a string.
 *
 * Since: 1.1
 */
void
tp_future_return_string (TpFuture *future, const char *value)
{
  GValue result = G_VALUE_INIT;

  g_return_if_fail (future != NULL);

  g_value_set_string (g_value_init (&result, G_TYPE_STRING), value);
  tp_future_take_value (future, &result);
}

/**
 * tp_future_return_boxed: (skip)
 * @future: the future of the running work
 * @type: a boxed type
 * @boxed: (transfer none) (nullable): the result
 *
 * Makes the work succeed with a copy of a boxed value.
 *
 * Since: 1.1
 */
void
tp_future_return_boxed (TpFuture *future, GType type, gconstpointer boxed)
{
  GValue result = G_VALUE_INIT;

  g_return_if_fail (future != NULL);
  g_return_if_fail (G_TYPE_IS_BOXED (type));

  g_value_set_boxed (g_value_init (&result, type), boxed);
  tp_future_take_value (future, &result);
}

/**
 * tp_future_return_new_error: (skip)
 * @future: the future of the running work
 * @domain: the domain of the error
 * @code: its code
 * @format: its message, as for printf()
 * @...: the arguments for @format
 *
 * Like [method@Future.return_error], with an error that is made for it.
 *
 * Since: 1.1
 */
void
tp_future_return_new_error (TpFuture *future, GQuark domain, int code, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  tp_future_take_error (future, g_error_new_valist (domain, code, format, args));
  va_end (args);
}

/**
 * tp_future_return_error_if_cancelled:
 * @future: the future of the running work
 *
 * If the work was cancelled or interrupted, gives %G_IO_ERROR_CANCELLED as its result.
 *
 * Returns: whether the work should return now
 *
 * Since: 1.1
 */
gboolean
tp_future_return_error_if_cancelled (TpFuture *future)
{
  g_return_val_if_fail (future != NULL, FALSE);

  /* Having a cancellable is what lets shutdown_now() interrupt the future. */
  tp_future_get_cancellable (future);
  if (!tp_future_is_cancelled (future) && !tp_future_has (future, TP_FUTURE_INTERRUPTED))
    return FALSE;

  tp_future_return_new_error (future, G_IO_ERROR, G_IO_ERROR_CANCELLED, "The task was cancelled");

  return TRUE;
}

/**
 * tp_future_get_boolean:
 * @future: a future
 *
 * Gets a result that was given to [method@Future.return_boolean]. This does not wait.
 *
 * Returns: the result, or %FALSE unless the future has succeeded with one
 *
 * Since: 1.1
 */
gboolean
tp_future_get_boolean (TpFuture *future)
{
  const GValue *value = tp_future_get_value (future);

  return value != NULL ? g_value_get_boolean (value) : FALSE;
}

/**
 * tp_future_get_int:
 * @future: a future
 *
 * Gets a result that was given to [method@Future.return_int]. This does not wait.
 *
 * Returns: the result, or 0 unless the future has succeeded with one
 *
 * Since: 1.1
 */
gint64
tp_future_get_int (TpFuture *future)
{
  const GValue *value = tp_future_get_value (future);

  return value != NULL ? g_value_get_int64 (value) : 0;
}

/**
 * tp_future_get_double:
 * @future: a future
 *
 * Gets a result that was given to [method@Future.return_double]. This does not wait.
 *
 * Returns: the result, or 0 unless the future has succeeded with one
 *
 * Since: 1.1
 */
double
tp_future_get_double (TpFuture *future)
{
  const GValue *value = tp_future_get_value (future);

  return value != NULL ? g_value_get_double (value) : 0;
}

/**
 * tp_future_get_string:
 * @future: a future
 *
 * Gets a result that was given to [method@Future.return_string]. This does not wait.
 *
 * Returns: (transfer none) (nullable): the result, or %NULL unless the
 *   future has succeeded with one
 *
 * Since: 1.1
 */
const char *
tp_future_get_string (TpFuture *future)
{
  const GValue *value = tp_future_get_value (future);

  return value != NULL ? g_value_get_string (value) : NULL;
}

/**
 * tp_future_get_boxed: (skip)
 * @future: a future
 *
 * Gets a result that was given to [method@Future.return_boxed]. This does not wait.
 *
 * Returns: (transfer none) (nullable): the result, or %NULL unless the
 *   future has succeeded with one
 *
 * Since: 1.1
 */
gpointer
tp_future_get_boxed (TpFuture *future)
{
  const GValue *value = tp_future_get_value (future);

  return value != NULL ? g_value_get_boxed (value) : NULL;
}

/**
 * tp_future_get_object:
 * @future: a future
 *
 * Gets a result that was given to [method@Future.return_object]. This does not wait.
 *
 * Returns: (type GObject.Object) (transfer none) (nullable): the result, or %NULL unless the
 *   future has succeeded with one
 *
 * Since: 1.1
 */
gpointer
tp_future_get_object (TpFuture *future)
{
  const GValue *value = tp_future_get_value (future);

  return value != NULL ? g_value_get_object (value) : NULL;
}

/**
 * tp_future_get_variant:
 * @future: a future
 *
 * Gets a result that was given to [method@Future.return_variant]. This does not wait.
 *
 * Returns: (transfer none) (nullable): the result, or %NULL unless the
 *   future has succeeded with one
 *
 * Since: 1.1
 */
GVariant *
tp_future_get_variant (TpFuture *future)
{
  const GValue *value = tp_future_get_value (future);

  return value != NULL ? g_value_get_variant (value) : NULL;
}
