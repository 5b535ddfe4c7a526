/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The settings of a pool, all of which can change while it runs. */

#include "tpool/core/tp-core-private.h"

/* Needs the lock. */
static gint64
read_setting (TpCore *core, TpSetting setting)
{
  switch (setting)
    {
    case TP_SETTING_CORE_SIZE:
      return tp_relaxed_load (&core->core_size);
    case TP_SETTING_MAX_SIZE:
      return tp_relaxed_load (&core->max_size);
    case TP_SETTING_KEEP_ALIVE:
      return core->keep_alive;
    case TP_SETTING_CORE_TIMEOUT:
      return core->allow_core_timeout;
    case TP_SETTING_CAPACITY:
      return core->queue.capacity;
    case TP_SETTING_GROWTH_POLICY:
      return core->growth_policy;
    case TP_SETTING_PAUSED:
    default:
      return tp_work_queue_is_paused (&core->queue);
    }
}

/* Needs the lock. Each of the two sizes drags the other along. */
static void
write_setting (TpCore *core, TpSetting setting, gint64 value)
{
  switch (setting)
    {
    case TP_SETTING_CORE_SIZE:
      tp_relaxed_store (&core->core_size, (guint) value);
      if (value > tp_relaxed_load (&core->max_size))
        tp_relaxed_store (&core->max_size, (guint) value);
      break;
    case TP_SETTING_MAX_SIZE:
      tp_relaxed_store (&core->max_size, (guint) value);
      if (value < tp_relaxed_load (&core->core_size))
        tp_relaxed_store (&core->core_size, (guint) value);
      break;
    case TP_SETTING_KEEP_ALIVE:
      core->keep_alive = value;
      break;
    case TP_SETTING_CORE_TIMEOUT:
      core->allow_core_timeout = value != 0;
      break;
    case TP_SETTING_CAPACITY:
      tp_work_queue_set_capacity (&core->queue, (int) value);
      tp_relaxed_store (&core->taken_many_mask,
                        (1u << g_bit_storage (CLAMP (value / 2, 1, TP_BATCH_SIZE))) / 2 - 1);
      break;
    case TP_SETTING_GROWTH_POLICY:
      core->growth_policy = (TpGrowthPolicy) value;
      break;
    case TP_SETTING_PAUSED:
    default:
      if (tp_core_get_state (core) == TP_RUN_STATE_RUNNING)
        tp_work_queue_set_paused (&core->queue, value != 0);
      break;
    }
}

gint64
tp_core_get_setting (TpCore *core, TpSetting setting)
{
  gint64 value;

  if (tp_core_is_forked (core))
    return read_setting (core, setting);

  tp_core_lock (core);
  value = read_setting (core, setting);
  tp_core_unlock_unchanged (core);

  return value;
}

/* Returns a bit for each setting that has changed. */
guint
tp_core_configure (TpCore *core, TpSetting setting, gint64 value)
{
  gint64 before[TP_N_SETTINGS];
  guint changed = 0;

  if (tp_core_is_forked (core))
    return 0;

  /* A backlog that is resumed holds the owner again. */
  if (setting == TP_SETTING_PAUSED)
    tp_core_lock_busy (core);
  else
    tp_core_lock (core);

  for (TpSetting i = 0; i < TP_N_SETTINGS; i++)
    before[i] = read_setting (core, i);
  if (value != before[setting])
    write_setting (core, setting, value);
  for (TpSetting i = 0; i < TP_N_SETTINGS; i++)
    changed |= (guint) (read_setting (core, i) != before[i]) << i;

  /* Idle workers have to think again about when to retire. */
  if (changed != 0)
    tp_work_queue_wake_all (&core->queue);
  tp_core_unlock (core, changed != 0 ? TP_CORE_EVENTS_CHANGE : 0);

  tp_core_staff (core);

  return changed;
}

gboolean
tp_core_has_paused_work (TpCore *core)
{
  gboolean has_work;

  if (tp_core_is_forked (core))
    return FALSE;

  tp_core_lock (core);
  has_work = tp_work_queue_is_paused (&core->queue) && tp_work_queue_count_all (&core->queue) > 0;
  tp_core_unlock_unchanged (core);

  return has_work;
}
