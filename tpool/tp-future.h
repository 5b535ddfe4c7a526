/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <tpool/tp-enums.h>
#include <tpool/tp-types.h>

G_BEGIN_DECLS

#define TP_TYPE_FUTURE (tp_future_get_type ())

TPOOL_EXPORT GType tp_future_get_type (void);

TPOOL_EXPORT TpFuture *tp_future_ref (TpFuture *future);
TPOOL_EXPORT void tp_future_unref (TpFuture *future);

TPOOL_EXPORT void tp_future_return_value (TpFuture *future, const GValue *value);
TPOOL_EXPORT void tp_future_return_void (TpFuture *future);
TPOOL_EXPORT void tp_future_return_int (TpFuture *future, gint64 value);
TPOOL_EXPORT void tp_future_return_boolean (TpFuture *future, gboolean value);
TPOOL_EXPORT void tp_future_return_double (TpFuture *future, double value);
TPOOL_EXPORT void tp_future_return_string (TpFuture *future, const char *value);
TPOOL_EXPORT void tp_future_return_boxed (TpFuture *future, GType type, gconstpointer boxed);
TPOOL_EXPORT void tp_future_return_object (TpFuture *future, gpointer object);
TPOOL_EXPORT void tp_future_return_variant (TpFuture *future, GVariant *variant);
TPOOL_EXPORT void
tp_future_return_pointer (TpFuture *future, gpointer pointer, GDestroyNotify destroy);
TPOOL_EXPORT void tp_future_return_error (TpFuture *future, const GError *error);
TPOOL_EXPORT void tp_future_take_error (TpFuture *future, GError *error);
TPOOL_EXPORT void
tp_future_return_new_error (TpFuture *future, GQuark domain, int code, const char *format, ...)
    G_GNUC_PRINTF (4, 5);
TPOOL_EXPORT gboolean tp_future_return_error_if_cancelled (TpFuture *future);
TPOOL_EXPORT void tp_future_report_progress (TpFuture *future, double fraction, const char *text);

TPOOL_EXPORT TpTaskState tp_future_get_state (TpFuture *future);
TPOOL_EXPORT gboolean tp_future_is_done (TpFuture *future);
TPOOL_EXPORT gboolean tp_future_is_cancelled (TpFuture *future);
TPOOL_EXPORT const GValue *tp_future_get_value (TpFuture *future);
TPOOL_EXPORT gboolean tp_future_get_boolean (TpFuture *future);
TPOOL_EXPORT gint64 tp_future_get_int (TpFuture *future);
TPOOL_EXPORT double tp_future_get_double (TpFuture *future);
TPOOL_EXPORT const char *tp_future_get_string (TpFuture *future);
TPOOL_EXPORT gpointer tp_future_get_boxed (TpFuture *future);
TPOOL_EXPORT gpointer tp_future_get_object (TpFuture *future);
TPOOL_EXPORT GVariant *tp_future_get_variant (TpFuture *future);
TPOOL_EXPORT gpointer tp_future_steal_pointer (TpFuture *future);
TPOOL_EXPORT const GError *tp_future_get_error (TpFuture *future);
TPOOL_EXPORT GTimeSpan tp_future_get_queue_time (TpFuture *future);
TPOOL_EXPORT GTimeSpan tp_future_get_run_time (TpFuture *future);

TPOOL_EXPORT gboolean tp_future_cancel (TpFuture *future, gboolean interrupt);
TPOOL_EXPORT gboolean tp_future_wait (TpFuture *future,
                                      GTimeSpan timeout,
                                      GCancellable *cancellable,
                                      GError **error);

TPOOL_EXPORT gboolean tp_future_join (TpFuture *future,
                                      GTimeSpan timeout,
                                      GCancellable *cancellable,
                                      GError **error);
TPOOL_EXPORT void tp_future_when_done (TpFuture *future,
                                       TpFutureFunc func,
                                       gpointer user_data,
                                       GDestroyNotify destroy);

TPOOL_EXPORT TpFuture *tp_future_get_current (void);
TPOOL_EXPORT GCancellable *tp_future_get_cancellable (TpFuture *future);

TPOOL_EXPORT void tp_future_wait_async (TpFuture *future,
                                        GCancellable *cancellable,
                                        GAsyncReadyCallback callback,
                                        gpointer user_data);
TPOOL_EXPORT gboolean tp_future_wait_finish (TpFuture *future,
                                             GAsyncResult *result,
                                             GError **error);

TPOOL_EXPORT TpFuture *tp_future_all (TpFuture *const *futures, guint n_futures);
TPOOL_EXPORT TpFuture *tp_future_any (TpFuture *const *futures, guint n_futures);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpFuture, tp_future_unref)

G_END_DECLS
