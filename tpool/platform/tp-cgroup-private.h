/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The processor quota that a container or a systemd unit puts on a Linux process. */

#pragma once

#include <glib.h>

guint tp_cgroup_get_cpu_quota (const char *proc_dir);
