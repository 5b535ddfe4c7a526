/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include <tpool/tpool.h>

#include "du-folder.h"

/* Sums up @top with tasks of @group, which must have no others. Each folder comes out of the
 * returned channel when it is summed, so @top comes last. The channel is closed when the walk has
 * ended, also if the group is cancelled. */
TpChannel *du_walk (TpTaskGroup *group, DuFolder *top);
