/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Tasks that wait for one another, and lend their places and slots meanwhile.
 *
 * It follows tp-wait-graph.c, and lending-search.pml follows tp-wait-search.c. Each task chooses what
 * it waits for as it runs, and a worker may take any ready task, so one search covers every graph,
 * order and priority. One step is what the library does under the graph's lock, or between two
 * locks. meson.build gives the configuration:
 *
 *   N_TASKS, N_WORKERS   the workers are those of each pool
 *   IN_SECOND_POOL       the set of tasks that belong to a second pool
 *   IN_GROUP, LIMIT      the set of tasks in a limited group. Here a limit of one lends too
 *   COMBINE              a task may wait for all or any of two tasks
 *   CYCLES               a task may wait for any other, and not only for those after it
 *   CANCEL, RETIRE       a wait may be cancelled; a worker may leave, unless it is the last
 */

#ifndef IN_SECOND_POOL
#define IN_SECOND_POOL 0
#endif
#ifndef IN_GROUP
#define IN_GROUP 0
#define LIMIT 1
#endif

/* Sets of tasks are bit masks. */
#define BIT(n) (1 << (n))
#define HAS(set, n) (((set) >> (n)) & 1)
#define N_BITS(set) (HAS (set, 0) + HAS (set, 1) + HAS (set, 2) + HAS (set, 3) + HAS (set, 4))
#define LOWEST_BIT(set) N_BITS (~(set) & ((set) - 1))
#define ALL_TASKS (BIT (N_TASKS) - 1)
#define POOL_OF(task) HAS (IN_SECOND_POOL, task)
#define TASKS_OF(pool) ((pool) -> IN_SECOND_POOL : ALL_TASKS & ~IN_SECOND_POOL)

/* Where each task is. One that is in none of the first three sets has started. */
byte held = IN_GROUP;
byte ready = ALL_TASKS & ~IN_GROUP;
byte finished;
byte running; /* rather than waiting */
byte on_worker;

byte n_idle[2] = N_WORKERS;
short n_free_places[2];
byte holders; /* of the group's slots */
byte lenders; /* the holders that have offered theirs */

/* The graph */
byte blocked;
byte targets[N_TASKS];
byte needs_any;
byte is_over; /* all that these still wait for is what they have lent */
byte wants_slot;

/* Waiters. Each step of a wait has a new one, which others do not see until its look. */
byte woken;
byte between_steps;
byte watches_end[N_TASKS]; /* for each task, the waiters that watch it */
byte watches_place[2];
byte watches_graph;
byte watches_slots;
byte watches_offers;

#define HAS_UNUSED_SLOT (N_BITS (holders & ~lenders) < LIMIT)
#define IS_SATISFIED(task, ended) \
  (HAS (needs_any, task) -> (targets[task] & (ended)) != 0 : (targets[task] & ~(ended)) == 0)

/* Scratch, which is not part of the state. */
hidden byte i, todo, seen, queued, next, unvisited, can_end;
hidden byte found_motion, found_self, is_resolved;
hidden byte too_many_running, false_deadlock, lost_place, hang;

#include "lending-search.pml"

inline fire (watchers)
{
  woken = woken | watchers;
  watchers = 0
}

inline forget_waiter ()
{
  for (i : 0 .. N_TASKS - 1) { watches_end[i] = watches_end[i] & ~BIT (self) }
  for (i : 0 .. 1) { watches_place[i] = watches_place[i] & ~BIT (self) }
  watches_graph = watches_graph & ~BIT (self);
  watches_slots = watches_slots & ~BIT (self);
  watches_offers = watches_offers & ~BIT (self);
  woken = woken & ~BIT (self)
}

/* Chooses any member of a set that is not empty. */
inline choose (member, set)
{
  if
  :: HAS (set, 0) -> member = 0
  :: HAS (set, 1) -> member = 1
  :: HAS (set, 2) -> member = 2
  :: HAS (set, 3) -> member = 3
  :: HAS (set, 4) -> member = 4
  fi
}

inline give_slot (task)
{
  held = held & ~BIT (task);
  holders = holders | BIT (task);
  ready = ready | BIT (task)
}

inline fill_slots ()
{
  do
  :: held != 0 && N_BITS (holders) < LIMIT -> choose (other, held); give_slot (other); has_moved = true
  :: else -> break
  od;
  other = 0
}

inline count_as_running (task)
{
  running = running | BIT (task);
#ifndef CANCEL
  too_many_running = N_BITS (running & TASKS_OF (POOL_OF (task))) > N_WORKERS ||
                     N_BITS (running & IN_GROUP & ~finished) > LIMIT;
  assert (!too_many_running)
#endif
}

/* Lending */

inline lend_place (task, is_last_resort)
{
  if
  :: n_free_places[POOL_OF (task)] <= 0 ->
    watches_place[POOL_OF (task)] = watches_place[POOL_OF (task)] | BIT (self);
    is_resolved = is_last_resort
  :: else ->
    if
    :: HAS (ready, task) &&
       (is_last_resort || N_BITS (ready & TASKS_OF (POOL_OF (task))) > n_idle[POOL_OF (task)]) ->
      n_free_places[POOL_OF (task)]--;
      ready = ready & ~BIT (task);
      watches_end[task] = watches_end[task] | BIT (self);
      count_as_running (task);
      is_resolved = true;
      has_lent = true
    :: else -> is_resolved = is_last_resort
    fi
  fi
}

inline lend_slot (task)
{
  if
  :: HAS (held, task) && HAS_UNUSED_SLOT && !has_moved -> give_slot (task); has_moved = true; is_resolved = true
  :: else
  fi
}

inline lend_to_children ()
{
  unvisited = (has_children -> targets[self] & (held | ready) : 0);
  do
  :: unvisited != 0 && !is_resolved ->
    next = LOWEST_BIT (unvisited);
    unvisited = unvisited & ~BIT (next);
    lend_slot (next);
    is_resolved = false;
    if
    :: POOL_OF (next) == POOL_OF (self) -> lend_place (next, false)
    :: else
    fi
  :: else -> break
  od
}

/* The truth, against which a reported deadlock is checked: who could end, given places enough. */
inline check_deadlock ()
{
  can_end = ALL_TASKS & ~(blocked & ~is_over);
  for (next : 1 .. N_TASKS) {
    for (i : 0 .. N_TASKS - 1) { can_end = can_end | (IS_SATISFIED (i, can_end) << i) }
  }
  false_deadlock = HAS (can_end, self);
  assert (!false_deadlock)
}

inline resolve_if_stuck ()
{
#if defined MUTANT_LEND_ONLY_TO_CHILDREN
  found_motion = found_motion || queued != 0;
#elif defined MUTANT_DEADLOCK_BEFORE_LENDING
  queued = (found_self -> 0 : queued);
#endif
  do
  :: !found_motion && !is_resolved && queued != 0 ->
    next = LOWEST_BIT (queued);
    queued = queued & ~BIT (next);
    if
    :: HAS (held, next) -> lend_slot (next)
    :: else -> lend_place (next, true)
    fi
  :: else -> break
  od;

  if
#ifndef MUTANT_NO_CYCLE_CHECK
  :: !found_motion && !is_resolved && found_self && !HAS (woken, self) && !has_moved ->
    check_deadlock ();
    has_failed = true;
    is_resolved = true
#endif
  :: else
  fi
}

/* Taking back */

inline take_back_slot (may_wait)
{
  if
#ifndef MUTANT_NO_WAIT_FOR_SLOT
  :: may_go_on && may_wait && HAS (lenders, self) && !HAS_UNUSED_SLOT ->
    watches_slots = watches_slots | BIT (self);
    watches_offers = watches_offers | BIT (self);
    wants_slot = wants_slot | BIT (self);
    may_go_on = false
#endif
  :: else -> lenders = (may_go_on -> lenders & ~BIT (self) : lenders)
  fi
}

inline take_back_place (may_wait)
{
  if
#ifndef MUTANT_NO_WAIT_FOR_PLACE
  :: may_go_on && may_wait && !has_place && n_free_places[POOL_OF (self)] <= 0 ->
    watches_place[POOL_OF (self)] = watches_place[POOL_OF (self)] | BIT (self);
    may_go_on = false
#endif
  :: else ->
    n_free_places[POOL_OF (self)] = n_free_places[POOL_OF (self)] - (may_go_on && !has_place);
    has_place = has_place || may_go_on
  fi
}

inline take_back (may_wait)
{
  may_go_on = true;
  wants_slot = wants_slot & ~BIT (self);
#ifdef MUTANT_PLACE_BEFORE_SLOT
  take_back_place (may_wait);
  take_back_slot (may_wait);
#else
  take_back_slot (may_wait);
  take_back_place (may_wait);
#endif
}

/* The steps of a wait */

inline enter_graph ()
{
  blocked = blocked | BIT (self);
  n_free_places[POOL_OF (self)]++;
  has_place = false;
  has_offered = true;
  if
  :: HAS (holders, self) ->
    lenders = lenders | BIT (self);
    fire (watches_offers)
  :: else
  fi
}

inline leave_wait ()
{
  blocked = blocked & ~BIT (self);
  is_over = is_over & ~BIT (self);
  needs_any = needs_any & ~BIT (self);
  between_steps = between_steps & ~BIT (self);
  targets[self] = 0;
  has_children = false;
  has_failed = false;
  sees_end = false;
  forget_waiter ();
  count_as_running (self)
}

inline look ()
{
  between_steps = between_steps & ~BIT (self);
  is_resolved = false;

  if
  :: sees_end ->
    is_over = is_over | BIT (self);
    take_back (true);
    if
    :: !may_go_on -> search_from_wait (); resolve_if_stuck ()
    :: else
    fi
  :: else ->
    lend_to_children ();

    /* Each task that is needed for certain has a search of its own. */
    unvisited = targets[self] & ~finished;
    do
    :: !is_resolved && unvisited != 0 && !HAS (needs_any, self) ->
      search_from (BIT (LOWEST_BIT (unvisited)));
      unvisited = unvisited & (unvisited - 1);
      resolve_if_stuck ()
    :: !is_resolved && unvisited != 0 && HAS (needs_any, self) ->
      search_from_wait ();
      unvisited = 0;
      resolve_if_stuck ()
    :: else -> break
    od
  fi
}

inline wait ()
{
  do
  :: d_step {
#ifndef MUTANT_WATCH_AFTER_CHECK
       watch_targets (self);
#endif
       sees_end = sees_end || has_failed || IS_SATISFIED (self, finished);
       may_go_on = sees_end && !HAS (blocked, self);
       if
       :: may_go_on -> leave_wait ()
       :: else
       fi
     }
     if
     :: may_go_on -> break
     :: else ->
       d_step {
#ifdef MUTANT_WATCH_AFTER_CHECK
         watch_targets (self);
#endif
         if
         :: !HAS (blocked, self) -> running = running & ~BIT (self); enter_graph ()
         :: else
         fi;
         look ();
         if
         :: may_go_on -> leave_wait ()
         :: else
         fi
       }
     fi;

     /* What follows the unlocking. */
     atomic {
#ifndef MUTANT_NO_WAKE_ON_PLACE_OFFER
       if
       :: has_offered -> fire (watches_place[POOL_OF (self)])
       :: else
       fi;
#endif
       if
       :: has_moved -> fire (watches_graph)
       :: else
       fi;
       looks_again = has_failed && !sees_end || has_moved && !has_lent;
       has_offered = false;
       has_moved = false;
       has_lent = false;

       if
       :: may_go_on -> break
       :: !may_go_on && looks_again -> looks_again = false
       :: !may_go_on && !looks_again && HAS (woken, self) ->
         d_step { forget_waiter (); between_steps = between_steps | BIT (self) }
#ifdef CANCEL
       :: !may_go_on && !looks_again && n_cancels == 0 ->
         d_step { n_cancels++; take_back (false); leave_wait () }
         break
#endif
       fi
     }
  od
}

#ifdef CYCLES
#define CANDIDATES (ALL_TASKS & ~BIT (self))
#else
#define CANDIDATES (ALL_TASKS & ~(BIT (self + 1) - 1))
#endif

inline choose_targets ()
{
  choose (other, CANDIDATES);
  targets[self] = BIT (other);
#ifdef COMBINE
  if
  :: choose (other, CANDIDATES & ~(2 * targets[self] - 1));
     targets[self] = targets[self] | BIT (other);
     if
     :: needs_any = needs_any | BIT (self)
     :: true
     fi
  :: true
  fi;
#endif
  other = 0;
  if
  :: has_children = true
  :: true
  fi
}

/* A spare thread that waits can go on only in a place that a worker has lent. So the last worker to
 * take its place back lends it again after its task, until the spare threads are done. */
#define ON_SPARES (TASKS_OF (POOL_OF (self)) & ~(held | ready | finished | on_worker))
#define IS_LAST_LENDER ((TASKS_OF (POOL_OF (self)) & on_worker & blocked) == 0)

byte n_cancels;
byte n_gone;

proctype thread (byte self)
{
  bool has_place = true, has_children, sees_end, may_go_on, has_failed;
  bool has_offered, has_moved, has_lent, looks_again, has_waited;
  byte other;

  if
  :: d_step {
       HAS (ready, self) && n_idle[POOL_OF (self)] > 0;
       n_idle[POOL_OF (self)]--;
       ready = ready & ~BIT (self);
       on_worker = on_worker | BIT (self);
       count_as_running (self)
     }
  :: HAS (running, self) /* on a spare thread */
  fi;

  if
  :: atomic { choose_targets (); has_waited = true } wait ()
  :: true
  fi;

  atomic {
    may_go_on = false;
    running = running & ~BIT (self);
    finished = finished | BIT (self);
    fire (watches_end[self]);
    if
    :: HAS (holders, self) -> holders = holders & ~BIT (self); fill_slots (); fire (watches_slots)
    :: else
    fi
  }

  d_step {
    if
    :: has_moved -> fire (watches_graph); has_moved = false
    :: else
    fi
  }

#ifndef MUTANT_NO_ADOPTION
  do
  :: atomic {
       has_waited && HAS (on_worker, self) && IS_LAST_LENDER && ON_SPARES != 0;
       choose (other, ON_SPARES);
       targets[self] = BIT (other);
       other = 0
     }
     wait ();
     atomic { may_go_on = false; running = running & ~BIT (self) }
  :: else -> break
  od;
#endif

  atomic {
    if
    :: HAS (on_worker, self) -> on_worker = on_worker & ~BIT (self); n_idle[POOL_OF (self)]++
    :: else ->
      n_free_places[POOL_OF (self)]++;
#ifndef MUTANT_NO_WAKE_ON_RETURN
      fire (watches_place[POOL_OF (self)])
#endif
    fi;
    n_gone++
  }
}

#ifdef RETIRE
proctype retirement ()
{
  d_step { n_idle[0] > 0; n_idle[0]-- }
#ifndef MUTANT_NO_WAKE_ON_RETIREMENT
  d_step { fire (watches_graph) }
#endif
}
#endif

init
{
  bool has_moved;
  byte other;

  atomic {
    fill_slots ();
    for (other : 0 .. N_TASKS - 1) { run thread (other) }
#ifdef RETIRE
    run retirement ()
#endif
  }

  /* Once nothing can move */
  d_step {
    timeout;
    hang = n_gone < N_TASKS;
    assert (!hang);
    lost_place = n_free_places[0] != 0 || n_free_places[1] != 0 || holders != 0 || lenders != 0;
    assert (!lost_place)
  }
}
