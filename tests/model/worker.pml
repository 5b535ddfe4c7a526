/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* tpool/executor/tp-worker-loop.c. The names are those of the C functions. */

inline set_idle (value)
{
  n_idle = n_idle + value - is_idle;
  is_idle = value
}

/* Needs the lock. Leaves `job` at NONE if the worker is to leave. */
inline wait_for_job ()
{
  do
  :: n_workers > max_size -> break
  :: else ->
     serve ();
     if
     :: job != NONE -> break
     :: else
     fi;

     if
     :: state != RUNNING ->
        count ();
        if
        :: n_jobs == 0 -> break
        :: else
        fi
     :: else
     fi;

     if
     :: !has_announced ->
        has_announced = true;
        set_idle (true);
        pool_unlock ();
        lock ()
     :: else ->
        /* get_retirement_time() */
        may_retire = CORE_TIMEOUT || n_workers > core_size;
        if
        :: may_retire && n_workers == 1 -> count (); may_retire = n_jobs == 0
        :: else
        fi;

        /* The keep-alive time may be over at any moment, or never. */
        if
        :: may_retire ->
#ifndef MUTANT_RETIRE_WITHOUT_LAST_LOOK
           if
           :: !is_paused -> shift ()
           :: else
           fi;
#endif
           break
        :: !(may_retire && has_expired) && n_unwoken > 0 ->
           /* Stands for any number of naps. Blocking, unlike looping, shows if they never end. */
           may_retire = false;
           unlock ();
           if
           :: lock ()
           :: lock_when (n_unwoken == 0)
           fi
        :: !(may_retire && has_expired) && n_unwoken == 0 ->
           has_expired = false;
           sleep (may_retire, has_expired);
           may_retire = false;
           serve ();
           if
           :: job != NONE -> break
           :: else
           fi
        fi
     fi
  od;
  has_announced = false;
  has_expired = false;
  may_retire = false
}

inline get_task ()
{
  if
  :: cursor != NONE ->
     claim ();
     if
     :: job == NONE -> look ()
     :: else
     fi
#ifdef RESIZE
  :: true /* has_surplus() is read without the lock, so let it give either answer */
#else
  :: else
#endif
  fi;

  if
  :: job == NONE ->
     lock ();
     wait_for_job ();
     set_idle (false);
     if
     :: job != NONE -> unlock ()
     :: else -> n_workers--; pool_unlock ()
     fi
  :: else
  fi
}

/* Any task may block for ever, so none may rely on another's return to get a thread. */
inline run_task ()
{
  if
  :: end_task (job); job = NONE
  :: check (doubled_task, !((ended | blocked) & BIT (job)));
     blocked = blocked | BIT (job);
     job = NONE;
     cursor = NONE;
     seen = 0;
     await (false)
  fi
}

proctype worker (byte id)
{
  QUEUE_LOCALS;
  byte cursor = NONE;
  byte item = NONE;
  bool is_idle, has_announced, may_retire, has_expired;

  atomic {
    do
    :: resume_when (threads & BIT (id));
       job = first_job[id];
       first_job[id] = NONE;
       is_idle = job == NONE;

       do
       :: if
          :: job != NONE -> run_task ()
          :: else
          fi;
          get_task ();
          if
          :: job == NONE -> break
          :: else
          fi
       od;

       /* remove_worker() */
       cursor = NONE;
       seen = 0;
       lock ();
       threads = threads & ~BIT (id);
       pool_unlock ();
       is_switching = true
    od
  }
}
