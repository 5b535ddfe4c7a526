/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Following a wait through the graph, for lending.pml. As in the library, a search stops at the
 * first thing that moves, and watches only what it has seen until then. */

inline watch_targets (task)
{
  for (i : 0 .. N_TASKS - 1) { watches_end[i] = watches_end[i] | ((HAS (targets[task] & ~finished, i)) << self) }
}

inline add_slot_holders (task)
{
  watches_slots = watches_slots | BIT (self);
  todo = todo | (holders & ~BIT (task))
}

inline follow_wait (task)
{
  if
  :: HAS (wants_slot, task) -> add_slot_holders (task)
  :: !HAS (wants_slot, task) && HAS (is_over, task) -> found_motion = true
  :: else ->
    found_motion = found_motion || IS_SATISFIED (task, finished);
    todo = todo | (targets[task] & ~finished);
    if
    :: N_BITS (targets[task]) > 1 -> watch_targets (task)
    :: else
    fi
  fi
}

inline visit_task (task)
{
  if
  :: HAS (held, task) ->
    watches_graph = watches_graph | BIT (self);
    add_slot_holders (task);
    queued = queued | BIT (task)
  :: HAS (ready, task) ->
    watches_graph = watches_graph | BIT (self);
    queued = queued | BIT (task);
    found_motion = n_idle[POOL_OF (task)] > 0;
    todo = todo | (on_worker & TASKS_OF (POOL_OF (task)))
  :: else ->
    if
    :: task == self -> found_self = true
    :: task != self && HAS (~blocked | woken | between_steps, task) -> found_motion = true
    :: else -> follow_wait (task)
    fi
  fi
}

inline begin_search ()
{
  todo = 0;
  seen = 0;
  queued = 0;
  found_motion = false;
  found_self = false
}

inline finish_search ()
{
  do
  :: !found_motion && (todo & ~seen) != 0 ->
    next = LOWEST_BIT (todo & ~seen);
    seen = seen | BIT (next);
    visit_task (next)
  :: else -> break
  od
}

inline search_from (tasks)
{
  begin_search ();
  todo = tasks;
  finish_search ()
}

inline search_from_wait ()
{
  begin_search ();
  follow_wait (self);
  finish_search ()
}
