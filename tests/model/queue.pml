/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* tpool/queue, with one ready lane. Most names are those of the C functions.
 *
 * Slots are numbered through all batches. Results go to the calling thread's QUEUE_LOCALS, which
 * are reset after use so that they do not multiply the states.
 */

#define N_BATCHES 4
#define N_SLOTS (BATCH_SIZE * N_BATCHES)
#define WAKE_ITEM 254
#define NONE 255

#define BATCH_OF(slot) ((slot) / BATCH_SIZE)
#define END_OF(batch) (((batch) + 1) * BATCH_SIZE)
#define TAKEN_IN(batch) ((taken >> ((batch) * BATCH_SIZE)) & (BIT (BATCH_SIZE) - 1))
#define N_TAKEN_IN(batch) N_BITS (TAKEN_IN (batch))
#define FIRST_UNTAKEN(batch) ((batch) * BATCH_SIZE + LOWEST_BIT (~TAKEN_IN (batch)))

/* Used without the lock. */
int taken;
byte n_published;
byte n_spinning[N_BATCHES];
bool is_listed, is_paused; /* the board */
byte jobs[N_SLOTS];
byte ticket[N_TASKS] = NONE;

/* Guarded by the lock. */
byte lane = 1; /* its batches */
byte first_batch;
byte n_accounted[N_BATCHES];
byte n_jobs;
byte n_idle;
byte n_sleeping;
byte n_unwoken;
byte sleepers;
byte sleepers_to_wake; /* those whose copy of wake_serial is out of date */

/* What is in the GAsyncQueue. */
byte queued_batch = NONE;
bool has_wake_item;

#define QUEUE_LOCALS byte job = NONE; byte at, seen; bool has_job; byte n_takers

/* Listing */

inline push_batch (batch)
{
  queued_batch = batch;
  signal ()
}

inline list_lane ()
{
  if
  :: !is_listed && !is_paused -> race (); is_listed = true; push_batch (first_batch)
  :: else
  fi
}

inline account (batch)
{
  race ();
  n_jobs = n_jobs - (N_TAKEN_IN (batch) - n_accounted[batch]);
  n_accounted[batch] = N_TAKEN_IN (batch);
  if
  :: n_accounted[batch] == BATCH_SIZE ->
     lane = lane & ~BIT (batch);
     if
     :: batch == first_batch && is_listed -> push_batch (LOWEST_BIT (lane))
     :: else
     fi;
     first_batch = LOWEST_BIT (lane)
  :: else
  fi
}

inline set_paused (paused)
{
  race ();
  is_paused = paused;
  if
  :: is_paused -> race (); queued_batch = NONE; is_listed = false
  :: else -> list_lane ()
  fi
}

/* Counting */

/* Brings n_jobs up to date. */
inline count ()
{
  if
  :: n_jobs > 0 -> account (first_batch)
  :: else
  fi
}

inline count_idle_workers ()
{
  race ();
  n_takers = (is_paused -> 0 : n_idle + n_spinning[first_batch])
}

inline has_room (result)
{
  if
  :: CAPACITY < 0 || n_jobs < CAPACITY -> result = true
  :: else ->
     count ();
     count_idle_workers ();
     result = n_jobs < n_takers + CAPACITY;
     n_takers = 0
  fi
}

/* Batches */

/* A cursor's index is `at`, and its copy of n_published is `seen`. */
inline cursor_knows_job (batch)
{
  race ();
  at = FIRST_UNTAKEN (batch);
  has_job = at < seen
}

inline read_published (batch)
{
  seen = (n_published < END_OF (batch) -> n_published : END_OF (batch))
}

inline cursor_has_job (batch, holds_lock)
{
  cursor_knows_job (batch);
  if
  :: !has_job && !holds_lock -> race (); read_published (batch)
  :: !has_job && holds_lock -> read_published (batch)
  :: else
  fi;
  has_job = at < seen
}

inline batch_take (slot)
{
  race ();
  if
  :: !(taken & BIT (slot)) ->
#ifdef MUTANT_TAKE_IN_TWO_STEPS
     race ();
#endif
     taken = taken | BIT (slot);
     job = jobs[slot];
     ticket[job] = NONE
  :: else
  fi
}

inline take_next (batch, holds_lock)
{
  do
  :: if
     :: holds_lock -> cursor_has_job (batch, true)
     :: else ->
        cursor_knows_job (batch);
#ifdef PAUSE
        race ();
#endif
        has_job = has_job && !is_paused
     fi;
     if
     :: has_job -> has_job = false; batch_take (at)
     :: else -> break
     fi;
     if
     :: job != NONE -> break
     :: else -> at = 0
     fi
  od
}

#define take_oldest(batch) take_next (batch, true)
#define claim() take_next (cursor, false); at = 0

/* Adding and removing */

inline push (task)
{
  check (model_too_small, n_published + 1 < N_SLOTS);
  jobs[n_published] = task;
  ticket[task] = n_published;
  n_jobs++;
#ifdef MUTANT_ASK_FOR_SPINNER_FIRST
  race ();
  n_takers = n_spinning[BATCH_OF (n_published)];
#endif
  race ();
  n_published++;
  lane = lane | BIT (BATCH_OF (n_published));

  if
  :: !is_listed && !is_paused && lane == BIT (first_batch) ->
#ifndef MUTANT_ASK_FOR_SPINNER_FIRST
     race ();
     n_takers = n_spinning[first_batch]
#else
     skip
#endif
  :: else -> n_takers = 0
  fi;
  if
  :: n_takers == 0 -> list_lane ()
  :: else -> n_takers = 0
  fi
}

inline remove (task)
{
  at = ticket[task];
  if
  :: at != NONE -> batch_take (at)
  :: else
  fi;
  if
  :: job != NONE -> account (BATCH_OF (at))
  :: else
  fi;
  at = 0
}

inline shift ()
{
  do
  :: take_oldest (first_batch);
     seen = 0;
     has_job = at == END_OF (first_batch); /* the next batch may have one */
     at = 0;
     account (first_batch);
     if
     :: has_job -> has_job = false
     :: else -> break
     fi
  od
}

/* The workers' side. These also use a worker's `id`, `cursor` and `item`. */

inline try_pop ()
{
  if
  :: queued_batch != NONE -> item = queued_batch; queued_batch = NONE
  :: queued_batch == NONE && has_wake_item -> item = WAKE_ITEM; has_wake_item = false
  :: else -> item = NONE
  fi
}

inline serve_batch ()
{
  seen = (cursor == item -> seen : 0);
  cursor = item;
  take_oldest (cursor);
  at = 0;
  cursor_has_job (cursor, true);
  if
  :: has_job || (job != NONE && n_sleeping == 0 && at < END_OF (cursor)) -> push_batch (cursor)
  :: else ->
     if
     :: at == END_OF (cursor) -> account (cursor)
     :: else -> race (); is_listed = false
     fi
  fi;
  at = 0;
  has_job = false
}

inline pass_on_wake_item ()
{
  has_wake_item = n_unwoken > 0;
  if
  :: has_wake_item -> signal ()
  :: else
  fi
}

inline serve ()
{
  try_pop ();
  do
  :: item < WAKE_ITEM ->
     serve_batch ();
     if
     :: job == NONE -> try_pop ()
     :: else -> break
     fi
  :: else -> break
  od;
#ifndef MUTANT_WAKE_ITEM_NOT_PASSED_ON
  pass_on_wake_item ();
#endif
  item = NONE
}

inline wake_all ()
{
  sleepers_to_wake = sleepers;
  n_unwoken = n_sleeping;
  pass_on_wake_item ()
}

/* tp_work_queue_sleep() up to its serve(), with the loop inside the GAsyncQueue's pop. */
inline sleep (may_time_out, has_timed_out)
{
  n_sleeping++;
  sleepers = sleepers | BIT (id);
  do
  :: queued_batch != NONE || has_wake_item || has_timed_out -> break
  :: else ->
     is_waiting[id] = true;
     unlock ();
     if
     :: may_time_out ->
        await (true);
        has_timed_out = true; /* it may have used up a signal all the same */
        is_waiting[id] = false
     :: true
     fi;
     lock_when (!is_waiting[id])
  od;
  n_sleeping--;
  sleepers = sleepers & ~BIT (id);

  if
  :: sleepers_to_wake & BIT (id) -> n_unwoken--; sleepers_to_wake = sleepers_to_wake & ~BIT (id)
  :: else
  fi
}

/* The spin only reads, and may end at any time, so its length does not matter here. */
inline spin ()
{
  race ();
  n_spinning[cursor]++;
  if
  :: race (); read_published (cursor)
  :: true
  fi;
  race ();
  n_spinning[cursor]--;

  claim ();

#ifndef MUTANT_NO_SPINNER_RECHECK
  cursor_has_job (cursor, false);
  at = 0;
  if
  :: has_job ->
     has_job = false;
     race ();
     if
     :: !is_listed -> lock (); list_lane (); unlock ()
     :: else
     fi
  :: else
  fi
#endif
}

inline look ()
{
  cursor_has_job (cursor, false);
  at = 0;
  if
  :: !has_job -> spin ()
  :: has_job = false; claim () /* there is news, or it is not willing to spin */
  fi
}
