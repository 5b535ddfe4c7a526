/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The version of the library at run time. */

#include "tpool/tp-version.h"

/**
 * tp_get_major_version:
 *
 * Gets the major version of the library that the program runs with. That can be
 * later than [const@MAJOR_VERSION], which it was compiled with.
 *
 * Returns: the major version
 *
 * Since: 1.1
 */
guint
tp_get_major_version (void)
{
  return TPOOL_MAJOR_VERSION;
}

/**
 * tp_get_minor_version:
 *
 * Gets the minor version of the library that the program runs with. That can be
 * later than [const@MINOR_VERSION], which it was compiled with.
 *
 * Returns: the minor version
 *
 * Since: 1.1
 */
guint
tp_get_minor_version (void)
{
  return TPOOL_MINOR_VERSION;
}

/**
 * tp_get_micro_version:
 *
 * Gets the micro version of the library that the program runs with. That can be
 * later than [const@MICRO_VERSION], which it was compiled with.
 *
 * Returns: the micro version
 *
 * Since: 1.1
 */
guint
tp_get_micro_version (void)
{
  return TPOOL_MICRO_VERSION;
}
