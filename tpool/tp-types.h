/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#if !defined(TPOOL_INSIDE) && !defined(TPOOL_COMPILATION)
#error "Only <tpool/tpool.h> can be included directly."
#endif

#include <gio/gio.h>

G_BEGIN_DECLS

#ifdef __GI_SCANNER__
#define TPOOL_EXPORT extern
#else
#ifdef __GNUC__
#define TPOOL_EXPORT __attribute__ ((visibility ("default"))) extern
#else
#define TPOOL_EXPORT extern
#endif
#endif

typedef struct _TpFuture TpFuture;
typedef struct _TpTaskGroup TpTaskGroup;

/**
 * TpExecuteFunc:
 * @data: the data given with the function
 *
 * Work that has no result. It runs on a worker, where
 * [func@Gio.Cancellable.get_current] tells whether it is interrupted.
 */
typedef void (*TpExecuteFunc) (gpointer data);

/**
 * TpFutureFunc:
 * @future: the future of this run
 * @user_data: (closure): the data given with the function
 *
 * Work, or the callback that receives its outcome.
 *
 * Work runs on a worker and must call one of the `tp_future_return_*()`
 * functions. A completion callback runs on the main context that asked for it.
 */
typedef void (*TpFutureFunc) (TpFuture *future, gpointer user_data);

G_END_DECLS
