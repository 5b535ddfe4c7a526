/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The lanes: adding, removing and counting jobs. The workers' side is in tp-work-queue-serve.c. */

#include "tpool/queue/tp-work-queue-private.h"

#include <string.h>

static void
open_batch (TpWorkQueue *queue, guint lane)
{
  TpBatch *batch = tp_block_alloc (sizeof *batch);

  memset (batch, 0, G_STRUCT_OFFSET (TpBatch, jobs));
  batch->link.data = batch;
  batch->lane = lane;
  batch->ref_count = 1;

  g_queue_push_tail_link (&queue->lanes[lane].batches, &batch->link);
  queue->lanes[lane].n_filled = 0;
  queue->used_lanes |= 1u << lane;
}

/* Listing */

static int
compare_items (gconstpointer a, gconstpointer b, gpointer queue)
{
  guint rank_a = a == TP_WAKE_ITEM (queue) ? TP_N_LANES : ((const TpBatch *) a)->lane;
  guint rank_b = b == TP_WAKE_ITEM (queue) ? TP_N_LANES : ((const TpBatch *) b)->lane;

  return (int) rank_a - (int) rank_b;
}

void
tp_lane_list (TpWorkQueue *queue, guint lane)
{
  if (tp_lane_is_listed (queue, lane) || tp_work_queue_is_paused (queue))
    return;

  atomic_fetch_or (&queue->ready_mask, 1u << lane);
  g_async_queue_push_sorted_unlocked (queue->batches, tp_lane_first_batch (queue, lane),
                                      compare_items, queue);
}

static void
unlist_lane (TpWorkQueue *queue, guint lane)
{
  if (!tp_lane_is_listed (queue, lane))
    return;

  g_async_queue_remove_unlocked (queue->batches, tp_lane_first_batch (queue, lane));
  atomic_fetch_and (&queue->ready_mask, ~(1u << lane));
}

static guint
count_taken (TpBatch *batch)
{
  guint n_published = tp_relaxed_load (&batch->n_published);
  guint count = batch->n_full_words * TP_BATCH_WORD_BITS;

  for (guint i = batch->n_full_words; i * TP_BATCH_WORD_BITS < n_published; i++)
    {
      gulong word = atomic_load (&batch->taken[i]);

      count += word != 0 ? tp_count_bits (word) : 0;
      batch->n_full_words += word == G_MAXULONG && i == batch->n_full_words;
    }

  return count;
}

/* Subtracts from `n_jobs` the jobs taken from @batch since the last call. Once all are taken, drops
 * the batch and lists its successor. */
void
tp_lane_account (TpWorkQueue *queue, TpBatch *batch)
{
  guint lane = batch->lane;
  guint n_taken = count_taken (batch);
  gboolean was_listed;

  queue->n_jobs[TP_LANE_KIND (lane)] -= n_taken - batch->n_accounted;
  batch->n_accounted = n_taken;
  if (n_taken < TP_BATCH_SIZE)
    return;

  /* A ready lane with a full batch is listed, unless paused. It keeps its bit in the ready mask
   * meanwhile. */
  was_listed = batch == tp_lane_first_batch (queue, lane) && TP_LANE_KIND (lane) == TP_LANE_READY &&
               tp_lane_is_listed (queue, lane);
  if (was_listed)
    g_async_queue_remove_unlocked (queue->batches, batch);

  g_queue_unlink (&queue->lanes[lane].batches, &batch->link);
  tp_batch_unref (batch);

  if (was_listed)
    g_async_queue_push_sorted_unlocked (queue->batches, tp_lane_first_batch (queue, lane),
                                        compare_items, queue);
}

/* Life cycle and settings */

void
tp_work_queue_init (TpWorkQueue *queue)
{
  queue->batches = g_async_queue_new ();
  queue->capacity = -1;
}

/* Frees the open batches of an empty queue. */
void
tp_work_queue_trim (TpWorkQueue *queue)
{
  for (guint lane = 0; lane < TP_N_LANES; lane++)
    {
      GList *link;

      if (TP_LANE_KIND (lane) == TP_LANE_READY)
        unlist_lane (queue, lane);
      while ((link = g_queue_pop_head_link (&queue->lanes[lane].batches)) != NULL)
        tp_batch_unref (link->data);
    }
  queue->used_lanes = 0;
}

/* For the child of a fork(). The jobs are the parent's, and no thread sleeps in the queue. */
void
tp_work_queue_forget (TpWorkQueue *queue)
{
  GAsyncQueue *batches = queue->batches;
  gboolean is_paused = tp_work_queue_is_paused (queue);
  int capacity = queue->capacity;

  while (g_async_queue_try_pop_unlocked (batches) != NULL)
    continue;

  memset (queue, 0, sizeof *queue);
  queue->batches = batches;
  queue->capacity = capacity;
  tp_work_queue_set_paused (queue, is_paused);
}

void
tp_work_queue_clear (TpWorkQueue *queue)
{
  tp_work_queue_trim (queue);
  g_async_queue_unref (queue->batches);
}

void
tp_work_queue_set_paused (TpWorkQueue *queue, gboolean paused)
{
  if (paused)
    atomic_fetch_or (&queue->ready_mask, TP_READY_MASK_PAUSED);
  else
    atomic_fetch_and (&queue->ready_mask, ~TP_READY_MASK_PAUSED);

  TP_FOR_READY_LANES (queue, lane)
    {
      if (paused)
        unlist_lane (queue, lane);
      else
        tp_lane_list (queue, lane);
    }
}

/* Only a hint that no new job will come, which keeps workers from spinning for one. */
void
tp_work_queue_close (TpWorkQueue *queue)
{
  atomic_fetch_or (&queue->ready_mask, TP_READY_MASK_CLOSED);
}

void
tp_work_queue_set_capacity (TpWorkQueue *queue, int capacity)
{
  queue->n_over_capacity = tp_work_queue_get_length (queue);
  queue->capacity = capacity;
}

/* Counting */

gsize
tp_work_queue_count (TpWorkQueue *queue, TpLaneKind kind)
{
  if (kind == TP_LANE_READY && queue->n_jobs[kind] > 0)
    TP_FOR_READY_LANES (queue, lane)
      tp_lane_account (queue, tp_lane_first_batch (queue, lane));

  return queue->n_jobs[kind];
}

static gsize
count_backlog (TpWorkQueue *queue)
{
  return tp_work_queue_count (queue, TP_LANE_READY) + queue->n_jobs[TP_LANE_HELD];
}

gsize
tp_work_queue_count_all (TpWorkQueue *queue)
{
  return count_backlog (queue) + queue->n_jobs[TP_LANE_DELAYED];
}

/* Call it after counting jobs. A spinning worker decrements `n_spinning` before it claims a job, so
 * in this order it is never counted as idle together with the room that its claim has made. */
static gsize
count_idle_workers (TpWorkQueue *queue)
{
  gsize count = queue->n_idle;

  if (tp_work_queue_is_paused (queue))
    return 0;

  TP_FOR_READY_LANES (queue, lane)
    count += atomic_load (&tp_lane_first_batch (queue, lane)->n_spinning);

  return count;
}

gboolean
tp_work_queue_has_idle_worker (TpWorkQueue *queue)
{
  gsize n_ready = tp_work_queue_count (queue, TP_LANE_READY);

  return n_ready < count_idle_workers (queue);
}

/* Whether there are more ready jobs than the idle workers are about to take. */
gboolean
tp_work_queue_has_backlog (TpWorkQueue *queue)
{
  gsize n_ready = tp_work_queue_count (queue, TP_LANE_READY);

  return !tp_work_queue_is_paused (queue) && n_ready > count_idle_workers (queue);
}

/* A job that an idle worker is about to take is handed off: it needs no room. That is all there is
 * to a capacity of 0, and with any other it keeps the time that a worker needs to wake up from
 * causing rejections. */
static inline gboolean
has_room (TpWorkQueue *queue, TpLaneKind kind, gboolean counts_spinning)
{
  gsize capacity = (gsize) queue->capacity;
  gsize n_ready, n_idle;

  if (queue->capacity < 0 || kind == TP_LANE_DELAYED ||
      queue->n_jobs[TP_LANE_READY] + queue->n_jobs[TP_LANE_HELD] < capacity)
    return TRUE;

  /* Otherwise a pool without a queue could hold nothing back. */
  if (capacity == 0 && kind == TP_LANE_HELD)
    return TRUE;

  n_ready = tp_work_queue_count (queue, TP_LANE_READY);
  n_idle = count_idle_workers (queue);
  if (!counts_spinning)
    n_idle = MIN (n_idle, queue->n_idle);
  if (kind == TP_LANE_READY && n_ready < n_idle)
    return TRUE;

  return n_ready - MIN (n_ready, n_idle) + queue->n_jobs[TP_LANE_HELD] < capacity;
}

gboolean
tp_work_queue_has_room (TpWorkQueue *queue, TpLaneKind kind)
{
  return has_room (queue, kind, TRUE);
}

/* Like tp_work_queue_has_room() for a ready job, but does not count spinning workers as idle. One
 * that stops spinning is in neither `n_spinning` nor `n_idle` for a moment, so the room that it
 * stands for can vanish without a submission. */
gboolean
tp_work_queue_has_lasting_room (TpWorkQueue *queue)
{
  return has_room (queue, TP_LANE_READY, FALSE);
}

/* Whether ready jobs that no idle worker will take were let in beyond the capacity. */
gboolean
tp_work_queue_is_overfull (TpWorkQueue *queue)
{
  gsize n_held = queue->capacity > 0 ? queue->n_jobs[TP_LANE_HELD] : 0;

  return queue->capacity >= 0 && tp_work_queue_count (queue, TP_LANE_READY) + n_held >
                                     (gsize) queue->capacity + queue->n_idle;
}

/* The jobs that take up room: ready and held ones, less those beyond the capacity. */
gsize
tp_work_queue_get_length (TpWorkQueue *queue)
{
  gsize backlog = count_backlog (queue);
  gsize most;

  if (queue->capacity < 0)
    return backlog;

  queue->n_over_capacity = MIN (queue->n_over_capacity, backlog);
  most = MAX ((gsize) queue->capacity, queue->n_over_capacity);
  if (queue->capacity == 0)
    most = MAX (most, queue->n_jobs[TP_LANE_HELD]);

  return MIN (backlog, most);
}

/* How many ready jobs were accepted beyond the capacity because a worker was idle. */
gsize
tp_work_queue_count_handed_off (TpWorkQueue *queue)
{
  gsize length = tp_work_queue_get_length (queue);
  gsize beyond = queue->n_jobs[TP_LANE_READY] + queue->n_jobs[TP_LANE_HELD] - length;
  gsize n_idle = count_idle_workers (queue);

  return MIN (beyond, n_idle);
}

/* Adding and removing */

static gboolean
has_spinning_worker (TpBatch *batch)
{
  /* A read-modify-write, to be ordered with the worker's own: if this sees it, the worker will see
   * the job that was just published when it stops spinning. */
  return atomic_fetch_add (&batch->n_spinning, 0) > 0;
}

/* Does not check for room. */
void
tp_work_queue_push (TpWorkQueue *queue, guint lane, const TpJob *job)
{
  TpLane *state = &queue->lanes[lane];
  TpBatch *batch;
  TpJob *slot;

  if (G_UNLIKELY (state->batches.tail == NULL))
    open_batch (queue, lane);

  batch = state->batches.tail->data;
  slot = &batch->jobs[state->n_filled++];
  tp_prefetch_for_write (&batch->jobs[MIN (state->n_filled + 16, TP_BATCH_SIZE - 1)]);
  *slot = *job;
  if (job->func == NULL)
    {
      if (job->is_threadless)
        batch->is_threadless[(state->n_filled - 1) / TP_BATCH_WORD_BITS] |=
            TP_BATCH_BIT (state->n_filled - 1);
      slot->batch = batch;
      tp_relaxed_store ((TpTicket *) job->data, slot);
    }

  queue->n_jobs[TP_LANE_KIND (lane)]++;
  atomic_store_explicit (&batch->n_published, state->n_filled, memory_order_release);
  tp_race_point ();

  if (G_UNLIKELY (state->n_filled == TP_BATCH_SIZE))
    open_batch (queue, lane);

  if (TP_LANE_KIND (lane) == TP_LANE_READY && !tp_lane_is_listed (queue, lane) &&
      !tp_work_queue_is_paused (queue) &&
      (state->batches.length > 1 || !has_spinning_worker (batch)))
    tp_lane_list (queue, lane);
}

/* Tells in which lane a job is. A worker may claim it from a ready lane at any time. */
gboolean
tp_work_queue_find (TpWorkQueue *queue, TpTicket *ticket, guint *lane)
{
  TpJob *slot = tp_relaxed_load (ticket);

  if (slot != NULL)
    *lane = slot->batch->lane;

  return slot != NULL;
}

gboolean
tp_work_queue_remove (TpWorkQueue *queue, TpTicket *ticket, TpJob *job)
{
  TpJob *slot = tp_relaxed_load (ticket);

  if (slot == NULL || !tp_batch_take (slot->batch, (guint) (slot - slot->batch->jobs), job))
    return FALSE;

  tp_lane_account (queue, slot->batch);

  return TRUE;
}

/* Finds the job that is next in a lane, which a worker may claim at any time. */
static gboolean
peek (TpWorkQueue *queue, guint lane, TpCursor *cursor)
{
  GQueue *batches = &queue->lanes[lane].batches;

  if (!TP_LANE_IS_FRONT (lane))
    {
      for (GList *link = batches->head; link != NULL; link = link->next)
        {
          *cursor = (TpCursor){ .batch = link->data };
          if (tp_cursor_has_job (cursor))
            return TRUE;
        }
      return FALSE;
    }

  for (GList *link = batches->tail; link != NULL; link = link->prev)
    {
      *cursor = (TpCursor){ .batch = link->data };
      cursor->index = tp_relaxed_load (&cursor->batch->n_published);
      while (cursor->index-- > 0)
        if (!tp_batch_is_taken (cursor->batch, cursor->index))
          return TRUE;
    }

  return FALSE;
}

static gboolean
take_at (TpWorkQueue *queue, TpCursor *cursor, TpJob *job)
{
  gboolean is_taken = tp_batch_take (cursor->batch, cursor->index, job);

  tp_lane_account (queue, cursor->batch);

  return is_taken;
}

/* Takes the next job of a lane, paused or not. */
gboolean
tp_lane_take_next (TpWorkQueue *queue, guint lane, TpJob *job)
{
  TpCursor cursor;

  while (queue->lanes[lane].batches.head != NULL && peek (queue, lane, &cursor))
    if (take_at (queue, &cursor, job))
      return TRUE;

  return FALSE;
}

/* Takes the ready job that is next, if that one needs no thread. */
gboolean
tp_work_queue_take_threadless (TpWorkQueue *queue, TpJob *job)
{
  TpCursor cursor;

  if (tp_work_queue_is_paused (queue))
    return FALSE;

  TP_FOR_READY_LANES (queue, lane)
    if (peek (queue, lane, &cursor))
      return cursor.batch->is_threadless[cursor.index / TP_BATCH_WORD_BITS] &
                 TP_BATCH_BIT (cursor.index) &&
             take_at (queue, &cursor, job);

  return FALSE;
}

/* Takes the oldest job of the lowest priority, if that priority is not above @up_to. */
gboolean
tp_work_queue_evict (TpWorkQueue *queue, TpPriority up_to, TpJob *job)
{
  /* Without a queue, taking out a held-back job would make no room. */
  if (tp_work_queue_get_length (queue) == 0 ||
      (queue->capacity == 0 && queue->n_over_capacity == 0))
    return FALSE;

  for (int priority = TP_PRIORITY_LOWEST; priority <= up_to; priority++)
    if (tp_lane_take_next (queue, TP_LANE (TP_LANE_READY, priority), job) ||
        tp_lane_take_next (queue, TP_LANE_FRONT (TP_LANE (TP_LANE_READY, priority)), job) ||
        tp_lane_take_next (queue, TP_LANE (TP_LANE_HELD, priority), job))
      return TRUE;

  return FALSE;
}

/* Appends all jobs of a kind to @jobs, in the order in which they would have started. */
void
tp_work_queue_drain (TpWorkQueue *queue, TpLaneKind kind, GArray *jobs)
{
  TpJob job;

  for (guint i = 0; i < TP_LANES_PER_KIND; i++)
    while (tp_lane_take_next (queue, kind * TP_LANES_PER_KIND + i, &job))
      g_array_append_val (jobs, job);
}

/* Calls func (ticket, data) for each held or delayed job. No worker can claim those meanwhile. */
void
tp_work_queue_foreach (TpWorkQueue *queue, TpLaneKind kind, GFunc func, gpointer data)
{
  for (guint i = 0; i < TP_LANES_PER_KIND; i++)
    for (GList *link = queue->lanes[kind * TP_LANES_PER_KIND + i].batches.head; link != NULL;
         link = link->next)
      {
        TpBatch *batch = link->data;

        for (guint index = 0; index < tp_relaxed_load (&batch->n_published); index++)
          if (!tp_batch_is_taken (batch, index))
            func (batch->jobs[index].data, data);
      }
}
