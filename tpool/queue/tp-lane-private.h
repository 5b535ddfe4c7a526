/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What tp-work-queue.c and tp-work-queue-serve.c share. All of it needs the queue's lock. */

#pragma once

#include "tpool/queue/tp-work-queue-private.h"
#include "tpool/util/tp-block-private.h"

/* GAsyncQueue cannot wake its sleepers without giving them something. */
#define TP_WAKE_ITEM(queue) ((gpointer) (queue))

void tp_lane_list (TpWorkQueue *queue, guint lane);
void tp_lane_account (TpWorkQueue *queue, TpBatch *batch);
gboolean tp_lane_take_next (TpWorkQueue *queue, guint lane, TpJob *job);

/* Runs the statement that follows for each ready lane that has a batch, highest priority first. */
#define TP_FOR_READY_LANES(queue, lane)                                                            \
  for (guint lane = 0, left_ = (queue)->used_lanes & (TP_READY_MASK_PAUSED - 1); left_ != 0;       \
       (lane)++, left_ >>= 1)                                                                      \
    if (left_ & 1)

static inline TpBatch *
tp_lane_first_batch (TpWorkQueue *queue, guint lane)
{
  GList *link = queue->lanes[lane].batches.head;

  return link != NULL ? link->data : NULL;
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
