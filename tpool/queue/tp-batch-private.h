/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A batch: the item of the GAsyncQueue, an array of jobs that is filled once and in order.
 *
 * Producers fill it under the queue's lock. A job belongs to whoever sets its bit in `taken`, which
 * needs no lock: that one step is how a job is claimed, cancelled, evicted or drained, and why only
 * one of these can happen to it.
 */

#pragma once

#include "tpool/tp-types.h"
#include "tpool/util/tp-util-private.h"
#include "tpool/util/tp-wait-private.h"

#define TP_BATCH_SIZE 512
#define TP_BATCH_WORD_BITS (8 * (guint) sizeof (gulong))
#define TP_BATCH_WORDS (TP_BATCH_SIZE / TP_BATCH_WORD_BITS)

#define TP_BATCH_BIT(index) (1ul << ((index) % TP_BATCH_WORD_BITS))

typedef struct _TpBatch TpBatch;

/* Either a bare function, or, if `func` is NULL, something that has a TpTicket at `data`. */
typedef struct
{
  TpExecuteFunc func;
  gpointer data;
  union
  {
    GDestroyNotify destroy;
    TpBatch *batch;      /* while a ticketed job is queued */
    gsize is_threadless; /* while a ticketed job is being added; see tp_future_to_job() */
  };
} TpJob;

/* Where a job is queued, or NULL. Whoever takes the job clears it before letting go of the batch,
 * so under the queue's lock it never dangles. */
typedef _Atomic (TpJob *) TpTicket;

struct _TpBatch
{
  /* Guarded by the queue's lock. */
  GList link;
  guint lane;
  guint ref_count;                      /* its lane, and each cursor that is on it */
  guint n_accounted;                    /* taken jobs that the queue's length no longer counts */
  guint n_full_words;                   /* at the start of `taken`, as far as is known */
  gulong is_threadless[TP_BATCH_WORDS]; /* a bit for each job */
  TP_CACHE_GAP;

  atomic_uint n_published; /* its release store pairs with the load in tp_cursor_has_job() */
  atomic_uint n_spinning;  /* see tp_work_queue_spin() */
  TP_CACHE_GAP;

  atomic_ulong taken[TP_BATCH_WORDS];
  TP_CACHE_GAP;

  TpJob jobs[TP_BATCH_SIZE];
};

/* One thread's position in a batch. */
typedef struct
{
  TpBatch *batch;
  guint lane;
  guint index;           /* all jobs before it are taken */
  guint n_published;     /* as last read; reading it slows the producer down */
  gint64 next_read_time; /* when follow_stream() is to read `n_published` again; or 0 */
} TpCursor;

/* Returns whether this thread got the job. Sequentially consistent, for the sake of a thread that
 * waits for room: either it sees the bit in `taken`, or announce_taking() then sees its watch. */
static inline gboolean
tp_batch_take (TpBatch *batch, guint index, TpJob *job)
{
  gulong bit = TP_BATCH_BIT (index);

  tp_race_point ();
  if (atomic_fetch_or (&batch->taken[index / TP_BATCH_WORD_BITS], bit) & bit)
    return FALSE;

  tp_race_point ();
  *job = batch->jobs[index];
  if (job->func == NULL)
    tp_relaxed_store ((TpTicket *) job->data, NULL);

  return TRUE;
}

static inline gboolean
tp_batch_is_taken (TpBatch *batch, guint index)
{
  return (tp_relaxed_load (&batch->taken[index / TP_BATCH_WORD_BITS]) & TP_BATCH_BIT (index)) != 0;
}

/* Moves the cursor to the oldest job that is not taken. Returns whether that job exists, going by
 * the cursor's own copy of `n_published`. */
static inline gboolean
tp_cursor_knows_job (TpCursor *cursor)
{
  for (guint word = cursor->index / TP_BATCH_WORD_BITS; word < TP_BATCH_WORDS; word++)
    {
      gulong untaken = ~tp_relaxed_load (&cursor->batch->taken[word]);

      if (untaken != 0)
        {
          cursor->index = word * TP_BATCH_WORD_BITS + tp_find_first_bit (untaken);
          return cursor->index < cursor->n_published;
        }
    }

  cursor->index = TP_BATCH_SIZE;

  return FALSE;
}

/* Like tp_cursor_knows_job(), but reads the batch's `n_published` again before it says no. */
static inline gboolean
tp_cursor_has_job (TpCursor *cursor)
{
  if (tp_cursor_knows_job (cursor))
    return TRUE;

  cursor->n_published = atomic_load (&cursor->batch->n_published);

  return cursor->index < cursor->n_published;
}

/* Prefetches the future of the job four ahead, which is probably still in its submitter's cache. */
static inline void
tp_cursor_prefetch (TpCursor *cursor)
{
  const TpJob *job;

  if (cursor->index + 4 >= cursor->n_published)
    return;

  job = &cursor->batch->jobs[cursor->index + 4];
  if (job->func == NULL)
    {
      tp_prefetch_for_write (job->data);
      tp_prefetch_for_write ((char *) job->data + 64);
    }
}
