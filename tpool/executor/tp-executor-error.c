/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/tp-enums.h"

/**
 * tp_executor_error_quark:
 *
 * Gets the domain of [error@ExecutorError].
 *
 * Returns: the error domain
 */
GQuark
tp_executor_error_quark (void)
{
  return g_quark_from_static_string ("tp-executor-error-quark");
}
