/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include "tpool/tp-bindings.h"

void tp_js_release_collector (void);
void tp_js_collect (void);
void tp_js_prepare_callback (GCallback callback);
