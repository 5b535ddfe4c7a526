/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The workers' side of the work queue: polling, sleeping, waking and spinning. */

#include "tpool/queue/tp-work-queue-private.h"

#include "tpool/util/tp-util-private.h"

/* See follow_stream(). In microseconds; far less than it takes to wake a thread. */
#define STREAM_INTERVAL 4

void
tp_work_queue_release_cursor (TpWorkQueue *queue, TpCursor *cursor)
{
  g_clear_pointer (&cursor->batch, tp_batch_unref);
}

/* A front lane is served only under the lock, since a cursor could not follow its order. */
static gboolean
serve_front_lane (TpWorkQueue *queue, guint lane, TpJob *job)
{
  atomic_fetch_and (&queue->ready_mask, ~(1u << lane));
  if (!tp_lane_take_next (queue, lane, job))
    return FALSE;

  tp_lane_list (queue, lane);

  return TRUE;
}

/* Takes a job from a batch that was just popped, and puts back what has to stay listed. */
static gboolean
serve_batch (TpWorkQueue *queue, TpBatch *batch, TpCursor *cursor, TpJob *job)
{
  gboolean found;

  if (G_UNLIKELY (TP_LANE_IS_FRONT (batch->lane)))
    return serve_front_lane (queue, batch->lane, job);

  if (cursor->batch != batch)
    {
      batch->ref_count++;
      tp_work_queue_release_cursor (queue, cursor);
      *cursor = (TpCursor){ .batch = batch,
                            .lane = batch->lane,
                            .next_read_time = cursor->next_read_time };
    }

  found = tp_cursor_take_oldest (cursor, job);

  /* Putting a batch back wakes the next sleeper, if there is one, so it needs a job for that one.
   * Without sleepers it stays, which saves the producer from listing it again. */
  if (tp_cursor_has_job (cursor) ||
      (found && queue->n_sleeping == 0 && cursor->index < TP_BATCH_SIZE))
    g_async_queue_push_front_unlocked (queue->batches, batch);
  else if (cursor->index == TP_BATCH_SIZE)
    tp_lane_account (queue, batch);
  else
    atomic_fetch_and (&queue->ready_mask, ~(1u << batch->lane));

  return found;
}

/* Keeps the wake item listed, and so keeps waking sleepers, until all were reached. */
static void
pass_on_wake_item (TpWorkQueue *queue)
{
  if (queue->wake_item_listed)
    g_async_queue_remove_unlocked (queue->batches, TP_WAKE_ITEM (queue));

  queue->wake_item_listed = queue->n_unwoken > 0;
  if (queue->wake_item_listed)
    g_async_queue_push_unlocked (queue->batches, TP_WAKE_ITEM (queue));
}

static gboolean
serve (TpWorkQueue *queue, gpointer item, TpCursor *cursor, TpJob *job)
{
  gboolean found = FALSE;

  while (item != NULL && item != TP_WAKE_ITEM (queue) &&
         !(found = serve_batch (queue, item, cursor, job)))
    item = g_async_queue_try_pop_unlocked (queue->batches);

  pass_on_wake_item (queue);

  return found;
}

gboolean
tp_work_queue_poll (TpWorkQueue *queue, TpCursor *cursor, TpJob *job)
{
  return serve (queue, g_async_queue_try_pop_unlocked (queue->batches), cursor, job);
}

/* For a worker that is about to retire. A job that was pushed while another worker was spinning is
 * not listed, so tp_work_queue_poll() misses it. But it may have been accepted only because this
 * worker was idle. */
gboolean
tp_work_queue_take_unlisted (TpWorkQueue *queue, TpJob *job)
{
  if (tp_work_queue_is_paused (queue))
    return FALSE;

  TP_FOR_READY_LANES (queue, lane)
    if (tp_lane_take_next (queue, lane, job))
      return TRUE;

  return FALSE;
}

/* Returns FALSE at the deadline, after tp_work_queue_wake_all(), and sometimes for no reason. */
gboolean
tp_work_queue_sleep (TpWorkQueue *queue, TpCursor *cursor, gint64 deadline, TpJob *job)
{
  guint serial = queue->wake_serial;
  gpointer item;

  /* The wake item is still in the GAsyncQueue, for sleepers that have yet to wake. A pop would take
   * it from them, so wait a moment instead. */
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
} SpinState;

static gboolean
should_stop_spinning (gpointer data)
{
  SpinState *state = data;

  return (tp_relaxed_load (&state->queue->ready_mask) & ~(1u << state->cursor->lane)) != 0 ||
         tp_cursor_has_job (state->cursor) || state->cursor->index == TP_BATCH_SIZE;
}

/* Returns whether the cursor has a job.
 *
 * A worker that is faster than the producer, and reads `n_published` as often as it can, takes the
 * batch's cache lines away at every job and slows the producer tenfold. So while jobs come in a
 * stream, it waits STREAM_INTERVAL between reads, and finds many jobs at each. */
static gboolean
follow_stream (TpWorkQueue *queue, TpCursor *cursor)
{
  gboolean was_following = cursor->next_read_time != 0;
  gint64 now = was_following ? g_get_monotonic_time () : 0;
  gboolean found;

  for (; now < cursor->next_read_time; now = g_get_monotonic_time ())
    tp_spin_relax (4);

  found = tp_cursor_has_job (cursor);
  if (found && cursor->n_published - cursor->index > (guint) was_following)
    cursor->next_read_time = (was_following ? now : g_get_monotonic_time ()) + STREAM_INTERVAL;
  else
    cursor->next_read_time = 0;

  return found;
}

void
tp_work_queue_give_way (TpWorkQueue *queue)
{
  for (guint i = 0; i < 64 && tp_relaxed_load (&queue->worker_wants_lock); i++)
    tp_spin_relax (4);

  /* If the worker has lost its processor, the next caller need not wait as well. */
  if (tp_relaxed_load (&queue->worker_wants_lock))
    tp_relaxed_store (&queue->worker_wants_lock, FALSE);
}

static gboolean
change_batch (TpWorkQueue *queue, TpCursor *cursor, TpJob *job)
{
  gboolean found;

  /* The pause lets a producer that is inside the lock get out. */
  tp_relaxed_store (&queue->worker_wants_lock, TRUE);
  tp_spin_relax (8);

  g_async_queue_lock (queue->batches);
  found = tp_work_queue_poll (queue, cursor, job);
  tp_relaxed_store (&queue->worker_wants_lock, FALSE);
  tp_work_queue_unlock (queue);

  return found;
}

/* Spins briefly on the cursor's batch, and claims the job that turns up.
 *
 * While a batch has a spinning worker, producers do not list it, which saves waking a sleeper for a
 * job that the spinning worker is about to take. In return that worker, once it has stopped, lists
 * the batch if it leaves a job there. */
gboolean
tp_work_queue_spin (TpWorkQueue *queue, TpCursor *cursor, TpSpinner *spinner, TpJob *job)
{
  SpinState state = { queue, cursor };
  gboolean found;

  if (cursor->index == TP_BATCH_SIZE && change_batch (queue, cursor, job))
    return TRUE;
  if (cursor->batch == NULL || cursor->index == TP_BATCH_SIZE)
    return FALSE;
  if (follow_stream (queue, cursor) || should_stop_spinning (&state) ||
      !tp_spinner_is_willing (spinner))
    return tp_work_queue_claim (queue, cursor, job);

  atomic_fetch_add (&cursor->batch->n_spinning, 1);
  tp_spinner_spin (spinner, should_stop_spinning, &state);
  tp_race_point ();
  atomic_fetch_sub (&cursor->batch->n_spinning, 1);

  found = tp_work_queue_claim (queue, cursor, job);

  /* The ready mask is read after the job is seen. If the lane is listed at that point, it stays so
   * until the job is taken. */
  if (tp_cursor_has_job (cursor) && !tp_lane_is_listed (queue, cursor->lane))
    {
      tp_work_queue_lock (queue);
      tp_lane_list (queue, cursor->lane);
      tp_work_queue_unlock (queue);
    }

  return found;
}
