/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The lanes: adding, removing and counting jobs. The workers' side is in tp-work-queue-serve.c. */

#include "tpool/queue/tp-lane-private.h"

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

  atomic_fetch_or (&queue->board, 1u << lane);
  g_async_queue_push_sorted_unlocked (queue->batches, tp_lane_first_batch (queue, lane),
                                      compare_items, queue);
}

static void
unlist_lane (TpWorkQueue *queue, guint lane)
{
  if (!tp_lane_is_listed (queue, lane))
    return;

  g_async_queue_remove_unlocked (queue->batches, tp_lane_first_batch (queue, lane));
  atomic_fetch_and (&queue->board, ~(1u << lane));
}

/* Brings the length up to date with what was taken from @batch, and drops it if that is all. */
void
tp_lane_account (TpWorkQueue *queue, TpBatch *batch)
{
  guint lane = batch->lane;
  guint n_taken = tp_batch_count_taken (batch);
  gboolean was_listed;

  queue->n_jobs[TP_LANE_KIND (lane)] -= n_taken - batch->n_accounted;
  batch->n_accounted = n_taken;
  if (n_taken < TP_BATCH_SIZE)
    return;

  /* A ready lane with a full batch is listed, unless paused. It stays on the board meanwhile. */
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
    atomic_fetch_or (&queue->board, TP_BOARD_PAUSED);
  else
    atomic_fetch_and (&queue->board, ~TP_BOARD_PAUSED);

  for (guint lane = 0; lane < TP_N_PRIORITIES; lane++)
    {
      if (paused)
        unlist_lane (queue, lane);
      else if (tp_lane_first_batch (queue, lane) != NULL)
        tp_lane_list (queue, lane);
    }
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
    for (guint lane = 0; lane < TP_N_PRIORITIES; lane++)
      if (tp_lane_first_batch (queue, lane) != NULL)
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
  return count_backlog (queue) + queue->n_jobs[TP_LANE_PARKED];
}

/* Call it after counting jobs: a looker signs off before it claims, so in this order it is never
 * counted as idle together with the room that its claim has made. */
static gsize
count_idle_workers (TpWorkQueue *queue)
{
  gsize count = queue->n_idle;

  if (tp_work_queue_is_paused (queue))
    return 0;

  for (guint lane = 0; lane < TP_N_PRIORITIES; lane++)
    if (tp_lane_first_batch (queue, lane) != NULL)
      count += atomic_load (&tp_lane_first_batch (queue, lane)->n_lookers);

  return count;
}

gboolean
tp_work_queue_has_idle_worker (TpWorkQueue *queue)
{
  gsize n_ready = tp_work_queue_count (queue, TP_LANE_READY);

  return n_ready < count_idle_workers (queue);
}

/* A job that an idle worker is about to take is handed off: it needs no room. That is all there is
 * to a capacity of 0, and with any other it keeps the time that a worker needs to wake up from
 * causing rejections. */
static inline gboolean
has_room (TpWorkQueue *queue, TpLaneKind kind, gboolean counts_lookers)
{
  gsize capacity = (gsize) queue->capacity;
  gsize n_ready, n_idle;

  if (queue->capacity < 0 || kind == TP_LANE_PARKED ||
      queue->n_jobs[TP_LANE_READY] + queue->n_jobs[TP_LANE_HELD] < capacity)
    return TRUE;

  /* Otherwise a pool without a queue could hold nothing back. */
  if (capacity == 0 && kind == TP_LANE_HELD)
    return TRUE;

  n_ready = tp_work_queue_count (queue, TP_LANE_READY);
  n_idle = count_idle_workers (queue);
  if (!counts_lookers)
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

/* Room for a ready job that only another job can take away. A looker's is not: one that gives up
 * is counted as idle again only a moment later. */
gboolean
tp_work_queue_has_lasting_room (TpWorkQueue *queue)
{
  return has_room (queue, TP_LANE_READY, FALSE);
}

/* The jobs that take up room: ready and held ones, less those handed off beyond the capacity. */
gsize
tp_work_queue_get_length (TpWorkQueue *queue)
{
  gsize backlog = count_backlog (queue);
  gsize most;

  if (queue->capacity < 0)
    return backlog;

  queue->n_over_capacity = MIN (queue->n_over_capacity, backlog);
  most = MAX ((gsize) queue->capacity, queue->n_over_capacity);
  most = MAX (most, queue->n_jobs[TP_LANE_HELD]);

  return MIN (backlog, most);
}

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
has_looker (TpBatch *batch)
{
  /* A read-modify-write, to be ordered with the looker's own: if this sees it, the looker will see
   * the job that was just published when it signs off. */
  return atomic_fetch_add (&batch->n_lookers, 0) > 0;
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
      slot->batch = batch;
      tp_relaxed_store ((TpTicket *) job->data, slot);
    }

  queue->n_jobs[TP_LANE_KIND (lane)]++;
  atomic_store_explicit (&batch->n_published, state->n_filled, memory_order_release);
  tp_race_point ();

  if (G_UNLIKELY (state->n_filled == TP_BATCH_SIZE))
    open_batch (queue, lane);

  if (TP_LANE_KIND (lane) == TP_LANE_READY && !tp_lane_is_listed (queue, lane) &&
      !tp_work_queue_is_paused (queue) && (state->batches.length > 1 || !has_looker (batch)))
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

/* Takes the oldest job of a lane, paused or not. */
gboolean
tp_lane_shift (TpWorkQueue *queue, guint lane, TpJob *job)
{
  while (tp_lane_first_batch (queue, lane) != NULL)
    {
      TpCursor cursor = { .batch = tp_lane_first_batch (queue, lane) };
      gboolean found = tp_cursor_take_oldest (&cursor, job);

      tp_lane_account (queue, cursor.batch);
      if (found || cursor.index < TP_BATCH_SIZE)
        return found;
    }

  return FALSE;
}

static gboolean
take_newest (TpBatch *batch, TpJob *job)
{
  for (guint index = atomic_load (&batch->n_published); index-- > 0;)
    if (!(tp_relaxed_load (&batch->taken[index / TP_BATCH_WORD_BITS]) >>
              index % TP_BATCH_WORD_BITS &
          1) &&
        tp_batch_take (batch, index, job))
      return TRUE;

  return FALSE;
}

/* Takes the newest ready job of the highest priority. */
gboolean
tp_work_queue_take_newest (TpWorkQueue *queue, TpJob *job)
{
  for (guint lane = 0; lane < TP_N_PRIORITIES && !tp_work_queue_is_paused (queue); lane++)
    for (GList *link = queue->lanes[lane].batches.tail; link != NULL; link = link->prev)
      if (take_newest (link->data, job))
        {
          tp_lane_account (queue, link->data);
          return TRUE;
        }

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
    if (tp_lane_shift (queue, TP_LANE (TP_LANE_READY, priority), job) ||
        tp_lane_shift (queue, TP_LANE (TP_LANE_HELD, priority), job))
      return TRUE;

  return FALSE;
}

/* Appends all jobs of a kind to @jobs, in the order in which they would have started. */
void
tp_work_queue_drain (TpWorkQueue *queue, TpLaneKind kind, GArray *jobs)
{
  TpJob job;

  for (int priority = TP_PRIORITY_HIGHEST; priority >= TP_PRIORITY_LOWEST; priority--)
    while (tp_lane_shift (queue, TP_LANE (kind, priority), &job))
      g_array_append_val (jobs, job);
}
