/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The work queue: a GAsyncQueue of batches, plus capacity, priority and removal.
 *
 * Jobs wait in lanes, each a list of batches in the order of arrival. The first batch of a ready
 * lane is *listed* in the GAsyncQueue, sorted by priority, and its successor is listed when it is
 * used up. So the GAsyncQueue is never longer than the number of lanes, and its O(n) sorting
 * and removal cost nothing. A worker gets to a batch by popping it, and puts it back at the
 * front while it has jobs left. From then on the worker claims its jobs without the lock.
 *
 * No wake-up is lost, because of this invariant: unless the queue is paused, a ready lane that has
 * an untaken job is listed, or has a worker spinning on it (see tp_work_queue_spin()). Idle workers
 * sleep in the GAsyncQueue's pop, and each push to it wakes one.
 *
 * Everything here needs the lock, except where noted.
 */

#pragma once

#include "tpool/queue/tp-batch-private.h"
#include "tpool/tp-enums.h"

#define TP_N_PRIORITIES 5
#define TP_PRIORITY_RANK(priority) (TP_PRIORITY_HIGHEST - (priority)) /* 0 for the highest */

typedef enum
{
  TP_LANE_READY,   /* workers may take these */
  TP_LANE_HELD,    /* these wait for a slot or a predecessor, and count against the capacity */
  TP_LANE_DELAYED, /* these wait for their time, and do not */
  TP_N_LANE_KINDS,
} TpLaneKind;

/* Lanes are numbered by kind, and within a kind from the highest priority down. Each priority has
 * two. The first, its front lane, is for jobs that were moved to the front, and gives out the
 * newest of them first. */
#define TP_LANES_PER_KIND (2 * TP_N_PRIORITIES)
#define TP_N_LANES (TP_N_LANE_KINDS * TP_LANES_PER_KIND)
#define TP_LANE(kind, priority)                                                                    \
  ((guint) ((kind) *TP_LANES_PER_KIND + 2 * TP_PRIORITY_RANK (priority) + 1))
#define TP_LANE_DEFAULT TP_LANE (TP_LANE_READY, TP_PRIORITY_NORMAL)
#define TP_LANE_KIND(lane) ((TpLaneKind) ((lane) / TP_LANES_PER_KIND))
#define TP_LANE_PRIORITY(lane)                                                                     \
  ((TpPriority) (TP_PRIORITY_HIGHEST - (int) ((lane) % TP_LANES_PER_KIND / 2)))
#define TP_LANE_FRONT(lane) ((lane) & ~1u)
#define TP_LANE_IS_FRONT(lane) ((lane) % 2 == 0)

#define TP_READY_MASK_PAUSED (1u << TP_LANES_PER_KIND)
#define TP_READY_MASK_CLOSED (1u << (TP_LANES_PER_KIND + 1))

typedef struct
{
  GQueue batches; /* the last one is never full */
  guint n_filled; /* of the last one */
} TpLane;

typedef struct
{
  GAsyncQueue *batches;

  /* A bit for each listed lane, and the TP_READY_MASK flags. Written under the lock. */
  atomic_uint ready_mask;
  atomic_bool worker_wants_lock; /* only a hint; see tp_work_queue_lock() */
  TP_CACHE_GAP;

  /* The ready count is an upper bound, until claims made without the lock are accounted for. */
  gsize n_jobs[TP_N_LANE_KINDS];
  int capacity;
  gsize n_over_capacity; /* the backlog when the capacity was lowered beneath it */

  guint n_idle;     /* workers that will look for a job before doing anything else */
  guint n_sleeping; /* those of them that are in the GAsyncQueue's pop */
  guint n_unwoken;  /* those of them that tp_work_queue_wake_all() has yet to reach */
  guint wake_serial;
  gboolean wake_item_listed;

  guint used_lanes; /* a bit for each lane that has a batch */
  TpLane lanes[TP_N_LANES];
} TpWorkQueue;

void tp_work_queue_init (TpWorkQueue *queue);
void tp_work_queue_trim (TpWorkQueue *queue);
void tp_work_queue_clear (TpWorkQueue *queue);
void tp_work_queue_forget (TpWorkQueue *queue);

void tp_work_queue_give_way (TpWorkQueue *queue);

/* GMutex never spins, so a producer that met a worker in the lock would sleep for far longer than
 * the worker needs it. A worker that changes batch therefore sets `worker_wants_lock`
 * first, and others give way. */
static inline void
tp_work_queue_lock (TpWorkQueue *queue)
{
  if (G_UNLIKELY (tp_relaxed_load (&queue->worker_wants_lock)))
    tp_work_queue_give_way (queue);

  tp_race_point ();
  g_async_queue_lock (queue->batches);
}

static inline void
tp_work_queue_unlock (TpWorkQueue *queue)
{
  g_async_queue_unlock (queue->batches);
  tp_race_point ();
}

/* Needs no lock. */
static inline gboolean
tp_work_queue_is_paused (TpWorkQueue *queue)
{
  return (tp_relaxed_load (&queue->ready_mask) & TP_READY_MASK_PAUSED) != 0;
}

void tp_work_queue_set_paused (TpWorkQueue *queue, gboolean paused);
void tp_work_queue_close (TpWorkQueue *queue);
void tp_work_queue_set_capacity (TpWorkQueue *queue, int capacity);

gsize tp_work_queue_count (TpWorkQueue *queue, TpLaneKind kind);
gsize tp_work_queue_count_all (TpWorkQueue *queue);
gsize tp_work_queue_count_handed_off (TpWorkQueue *queue);
gsize tp_work_queue_get_length (TpWorkQueue *queue);
gboolean tp_work_queue_has_idle_worker (TpWorkQueue *queue);
gboolean tp_work_queue_has_backlog (TpWorkQueue *queue);
gboolean tp_work_queue_has_room (TpWorkQueue *queue, TpLaneKind kind);
gboolean tp_work_queue_has_lasting_room (TpWorkQueue *queue);
gboolean tp_work_queue_is_overfull (TpWorkQueue *queue);

void tp_work_queue_push (TpWorkQueue *queue, guint lane, const TpJob *job);
gboolean tp_work_queue_find (TpWorkQueue *queue, TpTicket *ticket, guint *lane);
gboolean tp_work_queue_remove (TpWorkQueue *queue, TpTicket *ticket, TpJob *job);
gboolean tp_work_queue_take_threadless (TpWorkQueue *queue, TpJob *job);
gboolean tp_work_queue_evict (TpWorkQueue *queue, TpPriority up_to, TpJob *job);
void tp_work_queue_drain (TpWorkQueue *queue, TpLaneKind kind, GArray *jobs);
void tp_work_queue_foreach (TpWorkQueue *queue, TpLaneKind kind, GFunc func, gpointer data);

gboolean tp_work_queue_poll (TpWorkQueue *queue, TpCursor *cursor, TpJob *job);
gboolean tp_work_queue_take_unlisted (TpWorkQueue *queue, TpJob *job);
gboolean tp_work_queue_sleep (TpWorkQueue *queue, TpCursor *cursor, gint64 deadline, TpJob *job);
void tp_work_queue_wake_all (TpWorkQueue *queue);
void tp_work_queue_release_cursor (TpWorkQueue *queue, TpCursor *cursor);

/* These two are called without the lock. */

gboolean tp_work_queue_spin (TpWorkQueue *queue, TpCursor *cursor, TpSpinner *spinner, TpJob *job);

/* Takes the next job of the cursor's batch, unless a higher priority is waiting. */
static inline gboolean
tp_work_queue_claim (TpWorkQueue *queue, TpCursor *cursor, TpJob *job)
{
  guint obstacles = ((1u << cursor->lane) - 1) | TP_READY_MASK_PAUSED;

  if (cursor->batch == NULL)
    return FALSE;

  /* The ready mask is read after the job is seen, so a job never overtakes a pause, or a job of
   * higher priority, that came before it. */
  while (tp_cursor_knows_job (cursor) && !(tp_relaxed_load (&queue->ready_mask) & obstacles))
    {
      tp_cursor_prefetch (cursor);
      if (tp_batch_take (cursor->batch, cursor->index, job))
        return TRUE;

      /* Workers collide only over very short jobs, which one of them gets through faster alone. */
      tp_spin_relax (64);
    }

  return FALSE;
}

/* The rest is only for tp-work-queue.c and tp-work-queue-serve.c. */

/* GAsyncQueue cannot wake its sleepers without giving them something. */
#define TP_WAKE_ITEM(queue) ((gpointer) (queue))

void tp_lane_list (TpWorkQueue *queue, guint lane);
void tp_lane_account (TpWorkQueue *queue, TpBatch *batch);
gboolean tp_lane_take_next (TpWorkQueue *queue, guint lane, TpJob *job);

/* Runs the statement that follows for each ready lane that has a batch, highest priority first. */
#define TP_FOR_READY_LANES(queue, lane)                                                            \
  for (guint lane, left_ = (queue)->used_lanes & (TP_READY_MASK_PAUSED - 1);                       \
       left_ != 0 && ((lane) = tp_find_first_bit (left_), TRUE); left_ &= left_ - 1)

/* A lane that has ever had a job has a batch. */
static inline TpBatch *
tp_lane_first_batch (TpWorkQueue *queue, guint lane)
{
  return queue->lanes[lane].batches.head->data;
}

static inline gboolean
tp_lane_is_listed (TpWorkQueue *queue, guint lane)
{
  return (tp_relaxed_load (&queue->ready_mask) & (1u << lane)) != 0;
}

static inline gboolean
tp_cursor_take_oldest (TpCursor *cursor, TpJob *job)
{
  while (tp_cursor_has_job (cursor))
    if (tp_batch_take (cursor->batch, cursor->index, job))
      return TRUE;

  return FALSE;
}

static inline void
tp_batch_unref (TpBatch *batch)
{
  if (--batch->ref_count == 0)
    tp_block_free (batch, sizeof *batch);
}
