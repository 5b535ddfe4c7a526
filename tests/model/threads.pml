/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Threads, the lock and the condition variable.
 *
 * Each thread is one atomic sequence that gives way only in await(). It does so before it takes the
 * lock, and before each access that can race with a thread that does not hold the lock. All other
 * steps commute with those of other threads, so no behaviour is left out. Memory is sequentially
 * consistent.
 */

bool is_switching;
bool is_locked;
bool has_just_locked;
bool is_waiting[4]; /* on the GAsyncQueue's condition, and not signalled */

#define resume_when(condition) (!is_switching && (condition))
#define await(condition) is_switching = true; resume_when (condition)

active proctype scheduler ()
{
  do
  :: atomic { is_switching -> is_switching = false }
  od
}

/* The next access races. Taking the lock can always be put off until the first such access. */
inline race ()
{
  if
  :: has_just_locked -> has_just_locked = false
  :: else -> await (true)
  fi
}

inline lock_when (condition)
{
  await (!is_locked && (condition));
  is_locked = true;
  has_just_locked = true
}

#define lock() lock_when (true)

inline unlock ()
{
  is_locked = false;
  has_just_locked = false
}

/* Wakes any one waiter. */
inline signal ()
{
  if
  :: is_waiting[0] -> is_waiting[0] = false
  :: is_waiting[1] -> is_waiting[1] = false
  :: is_waiting[2] -> is_waiting[2] = false
  :: is_waiting[3] -> is_waiting[3] = false
  :: else
  fi
}

/* Spin quotes the assertion that fails, so each property has a variable to give it a name. */
hidden byte lost_task, doubled_task, lost_wake_up, stranded_hand_off, early_termination,
  missed_termination, deadlock, wrong_count, model_too_small;

#define check(property, condition) property = !(condition); assert (!property)
