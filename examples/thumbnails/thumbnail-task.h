/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include <tpool/tpool.h>

/* The task's value is a GdkTexture that fits a square of @size pixels. */
TpTask *thumbnail_task_new (GFile *file, int size);
