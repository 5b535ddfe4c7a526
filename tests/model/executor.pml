/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The pool of tpool/executor. Most names are those of the C functions. */

#define RUNNING 0
#define SHUTDOWN 1
#define STOP 2
#define TIDYING 3

/* The ctl word. */
byte state = RUNNING;
byte n_workers;

byte max_size = MAX_SIZE;
byte core_size = CORE_SIZE;
byte n_guards;
byte threads; /* core->workers, as a bit mask */
byte first_job[N_THREADS] = NONE;

/* What has become of the tasks, as bit masks. Only the checks read these. */
byte accepted;
byte ended;
byte blocked; /* running, for ever */

inline end_task (task)
{
  check (doubled_task, !((ended | blocked) & BIT (task)));
  ended = ended | BIT (task)
}

/* Termination */

/* tp_pool_unlock() with tp_pool_try_terminate(). One thread alone goes on from TIDYING. */
inline pool_unlock ()
{
  if
  :: state == SHUTDOWN || state == STOP ->
     count ();
     if
     :: n_jobs == 0 && n_sleeping > n_unwoken -> wake_all ()
     :: else
     fi;
     if
     :: n_jobs == 0 && threads == 0 && n_guards == 0 ->
        state = TIDYING;
        check (early_termination, ended == accepted)
     :: else
     fi
  :: else
  fi;
  unlock ()
}

#ifdef MUTANT_NO_GUARD
#define GUARD 0
#else
#define GUARD 1
#endif

/* Needs the lock, and unlocks. Ends tasks that were taken out of the queue. */
inline end_under_guard (tasks)
{
  n_guards = n_guards + GUARD;
  pool_unlock ();
  lock ();
  check (doubled_task, !((ended | blocked) & (tasks)));
  ended = ended | (tasks);
  n_guards = n_guards - GUARD;
#ifdef MUTANT_NO_TRY_TERMINATE_AFTER_GUARD
  unlock ()
#else
  pool_unlock ()
#endif
}

/* Admission */

#define FREE_THREAD LOWEST_BIT (~threads)

/* The bound on threads: a call that may start one waits until a retired one is gone. */
#define lock_to_spawn() lock_when (FREE_THREAD < N_THREADS)

/* Needs the lock, and unlocks. */
inline add_worker (task)
{
  first_job[FREE_THREAD] = task;
  threads = threads | BIT (FREE_THREAD);
  n_workers++;
  n_idle = n_idle + (task == NONE);
  n_guards++;
  unlock ();

  lock ();
  n_guards--;
  pool_unlock ()
}

#define REFUSED 0
#define SATURATED 1
#define IN_QUEUE 2
#define ON_NEW_WORKER 3

inline place (ctl_state, ctl_count)
{
  if
  :: ctl_state != RUNNING -> placement = REFUSED
  :: ctl_state == RUNNING && !is_paused && (ctl_count == 0 || ctl_count < core_size) ->
     placement = ON_NEW_WORKER
  :: else ->
     has_room (placement);
     placement =
       (placement -> IN_QUEUE : (ctl_count < max_size && !is_paused -> ON_NEW_WORKER : SATURATED))
  fi
}

/* Java rechecks the ctl word after it has queued a task. Here that is the read under the lock. */
inline admit (task)
{
#ifdef MUTANT_NO_CTL_RECHECK
  race ();
  early_state = state;
  early_count = n_workers;
  lock_to_spawn ();
  place (early_state, early_count);
#else
  lock_to_spawn ();
  place (state, n_workers);
#endif

#ifdef DISCARD_OLDEST
  if
  :: placement == SATURATED -> count (); shift ()
  :: else
  fi;
  if
  :: job != NONE -> n_guards++; placement = IN_QUEUE
  :: else
  fi;
#endif

  if
  :: placement == ON_NEW_WORKER ->
     placement = 0; accepted = accepted | BIT (task); add_worker (task)
  :: placement == IN_QUEUE ->
     placement = 0; accepted = accepted | BIT (task); push (task); unlock ()
  :: else ->
     placement = 0; pool_unlock ()
  fi;

#ifdef DISCARD_OLDEST
  if
  :: job != NONE -> lock (); end_task (job); job = NONE; n_guards--; pool_unlock ()
  :: else
  fi
#endif
}

/* tp_pool_take(), as a cancellation uses it. */
inline cancel (task)
{
  lock ();
  remove (task);
  if
  :: job != NONE ->
     job = NONE;
     if
     :: is_paused -> count ()
     :: else
     fi;
     if
     :: is_paused && n_jobs == 0 -> wake_all ()
     :: else
     fi;
     end_under_guard (BIT (task))
  :: else -> unlock ()
  fi
}

inline add_workers_for_backlog ()
{
  do
  :: lock_to_spawn ();
     if
     :: !is_paused && n_workers < (CAPACITY == 0 -> max_size : (core_size > 1 -> core_size : 1)) ->
        count ()
     :: else -> break
     fi;
     if
     :: n_jobs > n_idle -> add_worker (NONE)
     :: else -> break
     fi
  od;
  unlock ()
}

/* Changes from outside */

/* The end of tp_pool_configure(). */
inline announce_setting ()
{
  wake_all ();
  pool_unlock ();
  add_workers_for_backlog ()
}

inline lower_maximum ()
{
  lock ();
  max_size = 1;
  core_size = (core_size > 1 -> 1 : core_size);
  announce_setting ()
}

inline pause (paused)
{
  lock ();
  if
  :: state == RUNNING -> set_paused (paused); announce_setting ()
  :: else -> pool_unlock (); add_workers_for_backlog ()
  fi
}

inline advance (target)
{
  state = (state < target -> target : state);
  if
  :: is_paused -> set_paused (false)
  :: else
  fi
}

inline shutdown ()
{
  lock ();
  advance (SHUTDOWN);
  n_guards++;
  pool_unlock ();
  add_workers_for_backlog ();
  lock ();
  n_guards--;
  pool_unlock ()
}

inline stop ()
{
  lock ();
  count ();
  count_idle_workers ();
  n_handed_off = (CAPACITY < 0 || n_jobs < CAPACITY -> 0 : n_jobs - CAPACITY);
  n_handed_off = (n_handed_off < n_takers -> n_handed_off : n_takers);
  n_takers = 0;
  advance (STOP);

  do
  :: shift ();
     if
     :: job == NONE -> break
     :: job != NONE && n_handed_off > 0 -> n_handed_off--; handed_off = handed_off | BIT (job)
     :: else -> drained = drained | BIT (job)
     fi;
     job = NONE
  od;
  n_handed_off = 0;

  do
  :: handed_off != 0 ->
     job = LOWEST_BIT (handed_off);
     handed_off = handed_off & ~BIT (job);
     push (job);
     job = NONE
  :: else -> break
  od;

  end_under_guard (drained);
  drained = 0
}
