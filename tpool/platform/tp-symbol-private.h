/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Where a function comes from. */

#pragma once

#include <glib-object.h>

const char *tp_function_get_file (GCallback func);
GCallback tp_function_find_beside (GCallback func, const char *name);
