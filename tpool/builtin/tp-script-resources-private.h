/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include <gio/gio.h>

GBytes *tp_script_pack_resources (GHashTable *packed_paths);
