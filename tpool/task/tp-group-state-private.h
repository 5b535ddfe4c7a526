/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* All that a TpTaskGroup knows, under one lock. Runs keep it alive, so it can outlive the object.
 *
 * The lock is taken after that of the wait-for graph, and before those of futures, tasks and pools.
 * A run's job is moved between its pool's lanes under it, so the lane always agrees with the slot.
 */

#pragma once

#include "tpool/task/tp-run-private.h"
#include "tpool/tp-task-group.h"

typedef enum
{
  TP_GROUP_PROP_EXECUTOR = 1,
  TP_GROUP_PROP_OWNER,
  TP_GROUP_PROP_MAX_CONCURRENCY,
  TP_GROUP_PROP_KEY_POLICY,
  TP_GROUP_PROP_PAUSED,
  TP_GROUP_PROP_N_EXPECTED,

  /* In this order, each changes only together with those before it. */
  TP_GROUP_PROP_PROGRESS,
  TP_GROUP_PROP_N_PENDING,
  TP_GROUP_PROP_BUSY,
  TP_GROUP_N_PROPS,
} TpTaskGroupProperty;

/* The events of a group's watches. */
enum
{
  TP_GROUP_EVENT_CHANGE = 1 << 0, /* a run is over, a slot is given up, or a setting has changed */
  TP_GROUP_EVENT_IDLE = 1 << 1,   /* `n_active` has become 0 */
  TP_GROUP_EVENT_OFFER = 1 << 2,  /* a holder has offered its slot */
};

struct _TpTaskGroup
{
  GObject parent_instance;

  TpNotifier notifier; /* silenced when the group is closed */
  TpExecutor *executor;
  TpGroupState *state;
};

struct _TpGroupState
{
  atomic_int ref_count;
  atomic_uint fork_stamp;
  TpWeak *weak_group;
  TpWatchList watches;
  atomic_bool is_closed; /* written under the lock */
  atomic_int key_policy;

  GMutex lock;
  GObject *owner; /* only to be given out and compared; or NULL */

  /* Runs. Cancelling the group must also revoke results that a map or a wait has yet to deliver, so
   * a run stays in `finished` until its future is freed, or it is both released and revoked.
   *
   * A run stops counting in three steps: in `pending` when its future finishes, in `n_active` when
   * its completion is posted, and in `n_members` when it is released. The `busy` property,
   * tp_task_group_wait() and the `drained` signal follow these, in that order. */
  GQueue pending;
  GQueue finished;
  guint n_active;
  guint n_members;
  gboolean owes_drained; /* a run has finished since the last `drained` */
  GHashTable *keys; /* to the run that a newcomer would replace, or the shared run it would join */

  /* Progress. A *round* lasts until the group is idle with as many runs as were expected. */
  guint n_expected;
  guint64 n_accepted; /* in this round */
  double partial;     /* the progress of the pending runs, summed */
  double highest;     /* the highest progress that was read in this round */
  gboolean was_cancelled;

  /* Slots. A run needs one to be ready or running. */
  guint limit; /* or 0 for none */
  gboolean is_paused;
  GQueue holders;                  /* more than the limit, while some have borrowed theirs */
  guint n_lending;                 /* holders whose thread is blocked in a wait */
  GQueue waiting[TP_N_PRIORITIES]; /* from the highest priority down */

  /* What tp_group_unlock() has to follow up. */
  GSList *moved_in; /* the pools in which jobs have changed lanes, with a reference to each */
  guint events;
};

extern GParamSpec *tp_task_group_properties[TP_GROUP_N_PROPS];
extern guint tp_task_group_drained_signal;

/* tp-group-state.c */
TpGroupState *tp_group_state_new (TpWeak *group);
TpGroupState *tp_group_state_ref (TpGroupState *state);
void tp_group_state_unref (TpGroupState *state);
void tp_group_lock (TpGroupState *state);
void tp_group_unlock (TpGroupState *state);
void tp_run_move_link (GList *link, GQueue **list, GQueue *to);
gboolean tp_group_enter (TpRun *run, GError **error);
void tp_group_publish (TpRun *run);
void tp_group_deactivate (TpRun *run);
void tp_group_leave (TpRun *run);
void tp_group_forget (TpRun *run);
void tp_group_set_run_progress (TpRun *run, double fraction);
double tp_group_get_progress (TpGroupState *state);
void tp_group_set_expected (TpGroupState *state, guint n_expected);
void tp_group_cancel (TpGroupState *state, gboolean closes);
TpFuture *tp_group_when_idle (TpGroupState *state);
char *tp_group_describe (TpGroupState *state);

/* tp-group-slots.c. These need the lock. */
gboolean tp_group_try_take_slot (TpRun *run);
void tp_group_place (TpRun *run);
void tp_group_give_up_slot (TpRun *run);
gboolean tp_group_reorder (TpRun *run, gboolean to_front);
void tp_group_configure_slots (TpGroupState *state, guint limit, gboolean is_paused);

/* tp-group-keys.c */
gboolean tp_group_would_free_room (TpRun *run);
void tp_group_claim_key (TpRun *run);
gboolean tp_group_join (TpRun *run, TpRun *new_shared);
void tp_group_note_follower_abort (TpRun *follower);
void tp_group_abort_followers (TpRun *shared);
void tp_group_conclude_followers (TpRun *shared);

/* tp-group-owner.c */
void tp_group_set_owner (TpGroupState *state, GObject *owner);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpGroupState, tp_group_state_unref)
