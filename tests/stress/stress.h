/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The stress test: many short lives of a pool, in each of which several threads do everything to it
 * at once. The seed fixes the operations; their interleaving is the scheduler's. */

#pragma once

#include "test-support.h"
#include "tpool/util/tp-util-private.h"

#define MAX_WORKERS 4
#define MAX_CAPACITY 8
#define N_GROUPS 3
#define MAX_GROUP_LIMIT 2

typedef struct _Life Life;

typedef enum
{
  KIND_BARE,   /* execute */
  KIND_FUTURE, /* anything that runs once and has a future */
  KIND_PERIODIC,
} Kind;

/* The data of one submission, and the record of what became of it. */
typedef struct
{
  Life *life;
  Kind kind;
  guint32 behaviour; /* random bits that choose what the work does */
  int group;         /* or -1 */
  gboolean is_accepted;
  gboolean expects_callback;
  gboolean returns_on_cancel; /* so its callback may come while it runs */
  gboolean shares_run;        /* so it may succeed without running */
  GThread *home;              /* where its callback and release belong, or NULL */
  TpFuture *future;

  int last_item; /* that the main thread has received from it */

  atomic_int n_inside;
  atomic_int n_runs;
  atomic_int n_callbacks;
  atomic_int n_releases;
  atomic_int n_dropped; /* by a policy or by shutdown_now */
} Payload;

struct _Life
{
  TpExecutor *executor; /* borrowed: each thread has a reference of its own */
  TpTaskGroup *groups[N_GROUPS];
  TpChannel *channel;    /* of Item, from the tasks to the main thread */
  gboolean is_bounded;   /* by MAX_CAPACITY, throughout */
  gboolean may_overfill; /* with timers and maps, which the bound does not stop */
  gboolean may_fork;
  gboolean hears_rejections;
  gboolean may_shut_down;
  int n_steps;

  Payload *payloads;
  int max_payloads;
  atomic_int n_payloads;

  atomic_int n_in_group[N_GROUPS];
  atomic_int n_live_workers;
  atomic_int n_actors;
  atomic_bool has_async_calls;
  atomic_int n_before;
  atomic_int n_after;
  atomic_int n_tidied;
  atomic_int n_wrappers_released;
  atomic_int n_items_made;
  atomic_int n_items_sent;
  atomic_int n_items_freed;
  int n_items_received;
  gboolean has_stream_ended;
  int n_terminated;
};

/* stress-payload.c */
Payload *payload_new (Life *life, Kind kind, guint32 behaviour);
Payload *payload_of_task (Life *life, TpTask *task);
void payload_call (gpointer payload);
void payload_work (TpFuture *future, gpointer data);
void payload_done (TpFuture *future, gpointer data);
void payload_release (gpointer data);
gboolean payload_is_over (Payload *payload);
void payload_check (Payload *payload);

/* stress-stream.c */
void stream_open (Life *life, guint capacity);
void stream_send (Payload *payload, int n_items, GCancellable *cancellable);
void stream_close (Life *life);

/* stress-fork.c */
void fork_and_check (Life *life, TpFuture *inherited);

/* stress-actor.c */
void actor_run (Life *life, guint32 seed);
void shut_down_now (Life *life);
