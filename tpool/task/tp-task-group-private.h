/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include "tpool/task/tp-ledger-private.h"
#include "tpool/task/tp-tie-private.h"
#include "tpool/tp-task-group.h"

typedef enum
{
  TP_GROUP_PROP_EXECUTOR = 1,
  TP_GROUP_PROP_OWNER,
  TP_GROUP_PROP_MAX_CONCURRENCY,
  TP_GROUP_PROP_KEY_POLICY,

  /* In this order, each changes only together with those before it. */
  TP_GROUP_PROP_PROGRESS,
  TP_GROUP_PROP_N_PENDING,
  TP_GROUP_PROP_BUSY,
  TP_GROUP_N_PROPS,
} TpTaskGroupProperty;

/* A submission's part in a group. It is *pending* until its future has finished, and a member until
 * that is delivered, since it can be revoked until then. It must be part of its future. */
typedef struct
{
  TpLedgerEntry entry;
  TpTask *task;

  /* Guarded by the group's lock. */
  GList link;
  GList started_link; /* its data is set while it is in the list */
  double progress;
  gboolean is_pending;
  gboolean has_left_it_idle;
} TpMember;

struct _TpTaskGroup
{
  GObject parent_instance;

  TpOwner signals; /* silenced, under the lock, when the group is closed */
  TpExecutor *executor;
  TpLimiter *limiter;
  TpLedger *ledger;
  atomic_int key_policy;

  TpTie *tie; /* to the owner, if it has had one */

  /* Taken before the locks of the ledger and of tasks. */
  GMutex lock;
  GQueue members;
  GQueue started; /* the pending members whose work has begun */
  gboolean owes_drained;
  guint n_pending;
  guint64 n_accepted; /* since it was last idle */
  double partial;     /* the progress of the pending members, summed */
};

extern GParamSpec *tp_task_group_properties[TP_GROUP_N_PROPS];
extern guint tp_task_group_drained_signal;

gboolean tp_task_group_enter (
    TpTaskGroup *self, TpMember *member, TpJoin *join, TpPool *pool, GError **error);
void
tp_task_group_note_progress (TpTaskGroup *self, TpMember *member, TpPool *pool, double fraction);
void tp_task_group_note_start (TpTaskGroup *self, TpMember *member);
void tp_task_group_note_end (TpTaskGroup *self, TpMember *member, TpPool *pool);
void tp_task_group_leave (TpTaskGroup *self,
                          TpMember *member,
                          TpPool *pool,
                          gboolean is_being_delivered);
