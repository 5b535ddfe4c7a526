/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/base/tp-executor-error.h"

/**
 * tp_executor_error_quark:
 *
 * Gets the domain of [error@ExecutorError].
 *
 * Returns: the error domain
 */
/* clang-format off */
G_DEFINE_QUARK (tp-executor-error-quark, tp_executor_error)
/* clang-format on */
