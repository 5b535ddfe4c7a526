/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/tp-script-task.h"

/**
 * tp_script_error_quark:
 *
 * Gets the domain of [error@ScriptError].
 *
 * Returns: the error domain
 */
GQuark
tp_script_error_quark (void)
{
  return g_quark_from_static_string ("tp-script-error-quark");
}
