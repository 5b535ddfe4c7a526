/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Who is in a TpTaskGroup: counts, progress, cancellation and `drained`. */

#include "tpool/task/tp-task-group-private.h"

/* Notifies the progress, and the counters after it up to @last. */
static void
notify_later (TpTaskGroup *self, TpPool *pool, TpTaskGroupProperty last)
{
  tp_owner_notify_later (&self->signals, pool, &tp_task_group_properties[TP_GROUP_PROP_PROGRESS],
                         last - TP_GROUP_PROP_PROGRESS + 1);
}

/* Needs the lock. */
static void
end_member (TpTaskGroup *self, TpMember *member)
{
  if (!member->is_pending)
    return;

  if (g_steal_pointer (&member->started_link.data) != NULL)
    g_queue_unlink (&self->started, &member->started_link);

  member->is_pending = FALSE;
  member->has_left_it_idle = --self->n_pending == 0;
  self->partial = member->has_left_it_idle ? 0 : self->partial - member->progress;

  if (tp_future_has (member->entry.follower.future, TP_FUTURE_REFUSED))
    self->n_accepted--;
  else
    self->owes_drained = TRUE;
}

/* Needs the lock. A wait for a task returns before its worker gets to tp_task_group_note_end(), and
 * the waiter is not to find it still counted. */
static void
catch_up (TpTaskGroup *self)
{
  GList *next;

  for (GList *link = self->started.head; link != NULL; link = next)
    {
      TpMember *member = link->data;

      next = link->next;
      if (tp_future_has (member->entry.follower.future, TP_FUTURE_FINISHED))
        end_member (self, member);
    }
}

/* Entering */

/* For @join, see tp_ledger_enter(). */
gboolean
tp_task_group_enter (
    TpTaskGroup *self, TpMember *member, TpJoin *join, TpPool *pool, GError **error)
{
  g_autoptr (TpFuture) replaced = NULL;
  gboolean was_idle;

  g_mutex_lock (&self->lock);

  if (tp_task_group_is_closed (self))
    {
      g_mutex_unlock (&self->lock);
      tp_task_silence (member->task, member->entry.follower.future);
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, "The task's group is closed");
      return FALSE;
    }

  if (self->n_pending == self->started.length)
    catch_up (self);

  was_idle = self->n_pending++ == 0;
  self->n_accepted = was_idle ? 1 : self->n_accepted + 1;
  member->is_pending = TRUE;
  member->link.data = member;
  g_queue_push_tail_link (&self->members, &member->link);

  replaced = tp_ledger_enter (self->ledger, &member->entry, join);

  g_mutex_unlock (&self->lock);

  notify_later (self, pool, was_idle ? TP_GROUP_PROP_BUSY : TP_GROUP_PROP_N_PENDING);

  /* Before the newcomer is admitted, which may need the room. */
  if (replaced != NULL)
    tp_future_revoke (replaced);

  return TRUE;
}

/* Progress */

void
tp_task_group_note_start (TpTaskGroup *self, TpMember *member)
{
  g_mutex_lock (&self->lock);
  if (member->is_pending && member->started_link.data == NULL)
    {
      member->started_link.data = member;
      g_queue_push_tail_link (&self->started, &member->started_link);
    }
  g_mutex_unlock (&self->lock);
}

void
tp_task_group_note_progress (TpTaskGroup *self, TpMember *member, TpPool *pool, double fraction)
{
  g_mutex_lock (&self->lock);
  if (member->is_pending)
    {
      self->partial += fraction - member->progress;
      member->progress = fraction;
    }
  g_mutex_unlock (&self->lock);

  notify_later (self, pool, TP_GROUP_PROP_PROGRESS);
}

void
tp_task_group_note_end (TpTaskGroup *self, TpMember *member, TpPool *pool)
{
  gboolean is_idle;

  g_mutex_lock (&self->lock);

  end_member (self, member);
  is_idle = member->has_left_it_idle;

  g_mutex_unlock (&self->lock);

  notify_later (self, pool, is_idle ? TP_GROUP_PROP_BUSY : TP_GROUP_PROP_N_PENDING);
}

/* Leaving */

/* If the group has got busy again meanwhile, this is left for the end of that. */
static void
emit_drained (TpTaskGroup *self)
{
  gboolean is_due;

  tp_owner_flush (&self->signals, NULL);

  g_mutex_lock (&self->lock);
  is_due = self->owes_drained && self->members.length == 0 && !tp_task_group_is_closed (self);
  self->owes_drained &= !is_due;
  g_mutex_unlock (&self->lock);

  if (is_due)
    g_signal_emit (self, tp_task_group_drained_signal, 0);
}

void
tp_task_group_leave (TpTaskGroup *self, TpMember *member, TpPool *pool, gboolean is_being_delivered)
{
  GMainContext *context = self->signals.home.context;
  gboolean is_drained;

  g_mutex_lock (&self->lock);
  g_queue_unlink (&self->members, &member->link);
  member->entry.is_member = FALSE;
  is_drained = self->members.length == 0 && self->owes_drained && !tp_task_group_is_closed (self);
  g_mutex_unlock (&self->lock);

  if (!is_drained || !g_signal_has_handler_pending (self, tp_task_group_drained_signal, 0, TRUE))
    return;

  /* Right behind the last completion, which keeps it ahead of the executor's `terminated`. */
  if (is_being_delivered && tp_delivery_is_under_way (context))
    emit_drained (self);
  else
    tp_delivery_call (context, pool, (GDestroyNotify) emit_drained, g_object_ref (self),
                      g_object_unref);
}

/* Cancelling */

static void
revoke_members (TpTaskGroup *self, gboolean closing)
{
  g_autoptr (GPtrArray) futures = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_future_unref);

  g_mutex_lock (&self->lock);
  if (closing)
    atomic_store (&self->signals.is_silenced, TRUE);
  tp_ledger_note_cancel (self->ledger);
  for (GList *link = self->members.head; link != NULL; link = link->next)
    {
      TpMember *member = link->data;

      if (closing)
        tp_task_silence (member->task, member->entry.follower.future);
      tp_future_mark (member->entry.follower.future, TP_FUTURE_REVOKED);
      g_ptr_array_add (futures, tp_future_ref (member->entry.follower.future));
    }
  g_mutex_unlock (&self->lock);

  tp_future_cancel_all (futures);
}

/**
 * tp_task_group_cancel:
 * @self: a group
 *
 * Cancels and interrupts all the group's tasks, and those that have ended but
 * are not delivered yet. It does not wait, and the group takes new tasks.
 */
void
tp_task_group_cancel (TpTaskGroup *self)
{
  g_return_if_fail (TP_IS_TASK_GROUP (self));

  revoke_members (self, FALSE);
}

/**
 * tp_task_group_close:
 * @self: a group
 *
 * Cancels the group for good, for when what it works for goes away.
 *
 * From now on it refuses tasks with %G_IO_ERROR_CANCELLED, and neither it nor
 * its tasks emit signals. Completion callbacks still come, with
 * %G_IO_ERROR_CANCELLED. It does not wait.
 */
void
tp_task_group_close (TpTaskGroup *self)
{
  g_return_if_fail (TP_IS_TASK_GROUP (self));

  revoke_members (self, TRUE);
}

/**
 * tp_task_group_is_closed:
 * @self: a group
 *
 * Tells whether the group was closed, or its owner disposed.
 *
 * Returns: whether it is closed
 */
gboolean
tp_task_group_is_closed (TpTaskGroup *self)
{
  g_return_val_if_fail (TP_IS_TASK_GROUP (self), FALSE);

  return atomic_load (&self->signals.is_silenced);
}

/* Counters */

/**
 * tp_task_group_get_n_pending: (get-property n-pending)
 * @self: a group
 *
 * Gets [property@TaskGroup:n-pending].
 *
 * Returns: the number of tasks
 */
guint
tp_task_group_get_n_pending (TpTaskGroup *self)
{
  g_autoptr (GMutexLocker) locker = NULL;

  g_return_val_if_fail (TP_IS_TASK_GROUP (self), 0);

  locker = g_mutex_locker_new (&self->lock);
  catch_up (self);

  return self->n_pending;
}

/**
 * tp_task_group_get_busy: (get-property busy)
 * @self: a group
 *
 * Gets [property@TaskGroup:busy].
 *
 * Returns: whether any task is pending
 */
gboolean
tp_task_group_get_busy (TpTaskGroup *self)
{
  return tp_task_group_get_n_pending (self) > 0;
}

/**
 * tp_task_group_get_progress: (get-property progress)
 * @self: a group
 *
 * Gets [property@TaskGroup:progress].
 *
 * Returns: a fraction from 0 to 1
 */
double
tp_task_group_get_progress (TpTaskGroup *self)
{
  g_autoptr (GMutexLocker) locker = NULL;
  double done;

  g_return_val_if_fail (TP_IS_TASK_GROUP (self), 0);

  locker = g_mutex_locker_new (&self->lock);
  catch_up (self);
  if (self->n_accepted == 0)
    return 0;

  done = (double) (self->n_accepted - self->n_pending) + self->partial;

  return CLAMP (done / (double) self->n_accepted, 0, 1);
}
