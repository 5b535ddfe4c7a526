/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The state of a TpTaskGroup, under one lock. Each run has a reference to the state, which can
 * therefore outlive the GObject.
 *
 * A run is counted in three ways, which end in this order. It is *pending* until its future has
 * finished, *active* until its completion has been posted, and a *member* until it is released.
 * These decide `busy`, the end of tp_task_group_wait(), and `drained`.
 *
 * The group's lock is taken after that of the wait-for graph, and before those of futures, tasks
 * and pools. A run's job moves between its pool's lanes under the group's lock, so a run that
 * lacks a slot is never in a ready lane. */

#pragma once

#include "tpool/task/tp-run-private.h"

typedef enum
{
  TP_GROUP_PROP_EXECUTOR = 1,
  TP_GROUP_PROP_OWNER,
  TP_GROUP_PROP_MAX_CONCURRENCY,
  TP_GROUP_PROP_KEY_POLICY,
  TP_GROUP_PROP_PAUSED,
  TP_GROUP_PROP_N_EXPECTED,

  /* A change of `busy` implies one of `n-pending`, and that one of `progress`. So notify_later()
   * in tp-group-state.c can notify these three as a range. */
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
  TP_GROUP_EVENT_OFFER = 1 << 2,  /* a run has offered its slot; see tp_run_offer_slot() */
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
  GObject *owner; /* TpTaskGroup:owner, without a reference; or NULL */

  /* A run stays in `finished` until its future is freed, or until it is both released and
   * revoked. A map or a wait can deliver the future long after the release, and
   * tp_group_cancel() has to reach it until then. */
  GQueue pending;
  GQueue finished;
  guint n_active;
  guint n_members;
  gboolean owes_drained; /* a run has finished since `drained` was last emitted */
  GHashTable *keys;      /* from a key to the run that the next with that key replaces or joins */

  /* Progress. A *round* lasts until the group is idle with as many runs as were expected. */
  guint n_expected;
  guint64 n_accepted;     /* in this round */
  double partial;         /* the progress of the pending runs, summed */
  double highest;         /* the most that tp_group_get_progress() has returned in this round */
  gboolean was_cancelled; /* in this round, which then ends short of `n_expected` */

  /* Slots. A run needs one to be ready or running. */
  guint limit; /* or 0 for none */
  gboolean is_paused;
  GQueue with_slot;                /* exceeds the limit while slots are lent */
  guint n_lending;                 /* those of `with_slot` that have `lends_slot` set */
  GQueue waiting[TP_N_PRIORITIES]; /* from the highest priority down */

  /* Collected under the lock, for tp_group_unlock() to act on. */
  GSList *changed_pools; /* those that need tp_pool_after_move(), with a reference to each */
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
void tp_group_request_slot (TpRun *run);
void tp_group_give_up_slot (TpRun *run);
gboolean tp_group_reorder (TpRun *run, gboolean to_front);
void tp_group_configure_slots (TpGroupState *state, guint limit, gboolean is_paused);

/* tp-group-keys.c */
gboolean tp_group_would_free_room (TpRun *run);
void tp_group_claim_key (TpRun *run);
gboolean tp_group_join (TpRun *run, TpRun *new_shared);
void tp_group_note_follower_abort (TpRun *run);
void tp_group_abort_followers (TpRun *shared);
void tp_group_conclude_followers (TpRun *shared);

/* tp-group-owner.c */
void tp_group_set_owner (TpGroupState *state, GObject *owner);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TpGroupState, tp_group_state_unref)
