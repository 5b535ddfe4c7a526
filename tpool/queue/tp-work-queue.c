/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/queue/tp-work-queue-private.h"

#include <string.h>

#include "tpool/base/tp-block-private.h"
#include "tpool/base/tp-clock-private.h"

/* See follow_stream(). In microseconds; far less than it takes to wake a thread. */
#define STREAM_INTERVAL 4

/* GAsyncQueue cannot wake its sleepers without giving them something. */
static char wake_item;

static TpBatch *
first_batch (TpWorkQueue *queue, guint lane)
{
  GList *link = queue->lanes[lane].batches.head;

  return link != NULL ? link->data : NULL;
}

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

static void
batch_unref (TpBatch *batch)
{
  if (--batch->ref_count == 0)
    tp_block_free (batch, sizeof *batch);
}

/* Listing */

static gboolean
is_listed (TpWorkQueue *queue, guint lane)
{
  return (tp_relaxed_load (&queue->board) & (1u << lane)) != 0;
}

static int
compare_items (gconstpointer a, gconstpointer b, gpointer user_data)
{
  guint rank_a = a == &wake_item ? TP_N_LANES : ((const TpBatch *) a)->lane;
  guint rank_b = b == &wake_item ? TP_N_LANES : ((const TpBatch *) b)->lane;

  return (int) rank_a - (int) rank_b;
}

static void
list_lane (TpWorkQueue *queue, guint lane)
{
  if (is_listed (queue, lane) || tp_work_queue_is_paused (queue))
    return;

  atomic_fetch_or (&queue->board, 1u << lane);
  g_async_queue_push_sorted_unlocked (queue->batches, first_batch (queue, lane), compare_items,
                                      NULL);
}

static void
unlist_lane (TpWorkQueue *queue, guint lane)
{
  if (!is_listed (queue, lane))
    return;

  g_async_queue_remove_unlocked (queue->batches, first_batch (queue, lane));
  atomic_fetch_and (&queue->board, ~(1u << lane));
}

/* Brings the length up to date with what was taken from @batch, and drops it if that is all. */
static void
account (TpWorkQueue *queue, TpBatch *batch)
{
  guint lane = batch->lane;
  guint n_taken = tp_batch_count_taken (batch);
  gboolean was_listed;

  queue->n_jobs[TP_LANE_KIND (lane)] -= n_taken - batch->n_accounted;
  batch->n_accounted = n_taken;
  if (n_taken < TP_BATCH_SIZE)
    return;

  /* A ready lane with a full batch is listed, unless paused. It stays on the board meanwhile. */
  was_listed = batch == first_batch (queue, lane) && TP_LANE_KIND (lane) == TP_LANE_READY &&
               is_listed (queue, lane);
  if (was_listed)
    g_async_queue_remove_unlocked (queue->batches, batch);

  g_queue_unlink (&queue->lanes[lane].batches, &batch->link);
  batch_unref (batch);

  if (was_listed)
    g_async_queue_push_sorted_unlocked (queue->batches, first_batch (queue, lane), compare_items,
                                        NULL);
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
        batch_unref (link->data);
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
      else if (first_batch (queue, lane) != NULL)
        list_lane (queue, lane);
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
      if (first_batch (queue, lane) != NULL)
        account (queue, first_batch (queue, lane));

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
    if (first_batch (queue, lane) != NULL)
      count += atomic_load (&first_batch (queue, lane)->n_lookers);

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
gboolean
tp_work_queue_has_room (TpWorkQueue *queue, TpLaneKind kind)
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
  if (kind == TP_LANE_READY && n_ready < n_idle)
    return TRUE;

  return n_ready - MIN (n_ready, n_idle) + queue->n_jobs[TP_LANE_HELD] < capacity;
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

  if (TP_LANE_KIND (lane) == TP_LANE_READY && !is_listed (queue, lane) &&
      !tp_work_queue_is_paused (queue) && (state->batches.length > 1 || !has_looker (batch)))
    list_lane (queue, lane);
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

  account (queue, slot->batch);

  return TRUE;
}

static gboolean
take_oldest (TpCursor *cursor, TpJob *job)
{
  while (tp_cursor_has_job (cursor))
    if (tp_batch_take (cursor->batch, cursor->index, job))
      return TRUE;

  return FALSE;
}

/* Takes the oldest job of a lane, paused or not. */
gboolean
tp_work_queue_shift (TpWorkQueue *queue, guint lane, TpJob *job)
{
  while (first_batch (queue, lane) != NULL)
    {
      TpCursor cursor = { .batch = first_batch (queue, lane) };
      gboolean found = take_oldest (&cursor, job);

      account (queue, cursor.batch);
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
              index % TP_BATCH_WORD_BITS & 1) &&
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
          account (queue, link->data);
          return TRUE;
        }

  return FALSE;
}

/* Takes the oldest job of the lowest priority, if that priority is not above @up_to. */
gboolean
tp_work_queue_evict (TpWorkQueue *queue, TpPriority up_to, TpJob *job)
{
  if (tp_work_queue_get_length (queue) == 0)
    return FALSE;

  for (int priority = TP_PRIORITY_LOWEST; priority <= up_to; priority++)
    if (tp_work_queue_shift (queue, TP_LANE (TP_LANE_READY, priority), job) ||
        tp_work_queue_shift (queue, TP_LANE (TP_LANE_HELD, priority), job))
      return TRUE;

  return FALSE;
}

/* Appends all jobs of a kind to @jobs, in the order in which they would have started. */
void
tp_work_queue_drain (TpWorkQueue *queue, TpLaneKind kind, GArray *jobs)
{
  TpJob job;

  for (int priority = TP_PRIORITY_HIGHEST; priority >= TP_PRIORITY_LOWEST; priority--)
    while (tp_work_queue_shift (queue, TP_LANE (kind, priority), &job))
      g_array_append_val (jobs, job);
}

/* The workers' side */

void
tp_work_queue_release_cursor (TpWorkQueue *queue, TpCursor *cursor)
{
  g_clear_pointer (&cursor->batch, batch_unref);
}

/* Takes a job from a batch that was just popped, and puts back what has to stay listed. */
static gboolean
serve_batch (TpWorkQueue *queue, TpBatch *batch, TpCursor *cursor, TpJob *job)
{
  gboolean found;

  if (cursor->batch != batch)
    {
      batch->ref_count++;
      tp_work_queue_release_cursor (queue, cursor);
      *cursor = (TpCursor){ .batch = batch, .lane = batch->lane, .next_look = cursor->next_look };
    }

  found = take_oldest (cursor, job);

  /* Putting a batch back wakes the next sleeper, if there is one, so it needs a job for that one.
   * Without sleepers it stays, which saves the producer from listing it again. */
  if (tp_cursor_has_job (cursor) ||
      (found && queue->n_sleeping == 0 && cursor->index < TP_BATCH_SIZE))
    g_async_queue_push_front_unlocked (queue->batches, batch);
  else if (cursor->index == TP_BATCH_SIZE)
    account (queue, batch);
  else
    atomic_fetch_and (&queue->board, ~(1u << batch->lane));

  return found;
}

/* Keeps the wake item listed, and so keeps waking sleepers, until all were reached. */
static void
pass_on_wake_item (TpWorkQueue *queue)
{
  if (queue->wake_item_listed)
    g_async_queue_remove_unlocked (queue->batches, &wake_item);

  queue->wake_item_listed = queue->n_unwoken > 0;
  if (queue->wake_item_listed)
    g_async_queue_push_unlocked (queue->batches, &wake_item);
}

static gboolean
serve (TpWorkQueue *queue, gpointer item, TpCursor *cursor, TpJob *job)
{
  gboolean found = FALSE;

  while (item != NULL && item != &wake_item && !(found = serve_batch (queue, item, cursor, job)))
    item = g_async_queue_try_pop_unlocked (queue->batches);

  pass_on_wake_item (queue);

  return found;
}

gboolean
tp_work_queue_poll (TpWorkQueue *queue, TpCursor *cursor, TpJob *job)
{
  return serve (queue, g_async_queue_try_pop_unlocked (queue->batches), cursor, job);
}

/* A job that was published while its batch had a looker is not listed, so polling misses it. But it
 * may have been accepted for the sake of a worker that is now about to retire. */
gboolean
tp_work_queue_take_unlisted (TpWorkQueue *queue, TpJob *job)
{
  for (guint lane = 0; lane < TP_N_PRIORITIES && !tp_work_queue_is_paused (queue); lane++)
    if (tp_work_queue_shift (queue, lane, job))
      return TRUE;

  return FALSE;
}

/* Returns FALSE at the deadline, after tp_work_queue_wake_all(), and sometimes for no reason. */
gboolean
tp_work_queue_sleep (TpWorkQueue *queue, TpCursor *cursor, gint64 deadline, TpJob *job)
{
  guint serial = queue->wake_serial;
  gpointer item;

  /* The wake item is meant for others, who are on their way to it. */
  if (queue->n_unwoken > 0)
    {
      tp_work_queue_unlock (queue);
      g_usleep (50);
      tp_work_queue_lock (queue);

      return FALSE;
    }

  queue->n_sleeping++;
  if (deadline == TP_NEVER)
    item = g_async_queue_pop_unlocked (queue->batches);
  else
    {
      GTimeSpan left = deadline - g_get_monotonic_time ();

      item = g_async_queue_timeout_pop_unlocked (queue->batches, (guint64) MAX (left, 0));
    }
  queue->n_sleeping--;

  if (serial != queue->wake_serial)
    queue->n_unwoken--;

  return serve (queue, item, cursor, job);
}

void
tp_work_queue_wake_all (TpWorkQueue *queue)
{
  queue->wake_serial++;
  queue->n_unwoken = queue->n_sleeping;
  pass_on_wake_item (queue);
}

typedef struct
{
  TpWorkQueue *queue;
  TpCursor *cursor;
} Look;

static gboolean
has_news (gpointer data)
{
  Look *look = data;

  return (tp_relaxed_load (&look->queue->board) & ~(1u << look->cursor->lane)) != 0 ||
         tp_cursor_has_job (look->cursor) || look->cursor->index == TP_BATCH_SIZE;
}

/* A worker that is faster than the producer, and looks for each job as soon as it can, takes the
 * batch's cache lines away at every job and slows the producer tenfold. So while jobs come in a
 * stream, it leaves a little time between looks, and finds many at each. */
static gboolean
follow_stream (TpWorkQueue *queue, TpCursor *cursor)
{
  gboolean was_following = cursor->next_look != 0;
  gint64 now = was_following ? g_get_monotonic_time () : 0;
  gboolean found;

  for (; now < cursor->next_look; now = g_get_monotonic_time ())
    tp_spin_relax (4);

  found = tp_cursor_has_job (cursor);
  if (found && cursor->n_published - cursor->index > (guint) was_following)
    cursor->next_look = (was_following ? now : g_get_monotonic_time ()) + STREAM_INTERVAL;
  else
    cursor->next_look = 0;

  return found;
}

/* Spins briefly on the cursor's batch, and claims the job that turns up.
 *
 * While a batch has a looker, producers do not list it, which saves waking a sleeper for a job that
 * the looker is about to take. In return the looker, once it has signed off, lists the batch if it
 * leaves a job there. */
gboolean
tp_work_queue_look (TpWorkQueue *queue, TpCursor *cursor, TpSpinner *spinner, TpJob *job)
{
  Look look = { queue, cursor };
  gboolean found;

  if (cursor->batch == NULL || cursor->index == TP_BATCH_SIZE)
    return FALSE;
  if (follow_stream (queue, cursor) || has_news (&look) || !tp_spinner_is_willing (spinner))
    return tp_work_queue_claim (queue, cursor, job);

  atomic_fetch_add (&cursor->batch->n_lookers, 1);
  tp_spinner_spin (spinner, has_news, &look);
  tp_race_point ();
  atomic_fetch_sub (&cursor->batch->n_lookers, 1);

  found = tp_work_queue_claim (queue, cursor, job);

  /* The board is read last. Seen listed now, the batch cannot be unlisted with that job in it. */
  if (tp_cursor_has_job (cursor) && !is_listed (queue, cursor->lane))
    {
      tp_work_queue_lock (queue);
      list_lane (queue, cursor->lane);
      tp_work_queue_unlock (queue);
    }

  return found;
}
