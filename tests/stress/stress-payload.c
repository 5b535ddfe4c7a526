/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the tasks of the stress test do, and what must be true of each in the end. */

#include "stress.h"

#define N_PERIODS 3

/* The behaviour of a task that waits for children. */
#define WAITS 2

/* Gives NULL when the life has had enough. */
Payload *
payload_new (Life *life, Kind kind, guint32 behaviour)
{
  int index = atomic_fetch_add_explicit (&life->n_payloads, 1, memory_order_relaxed);

  if (index >= life->max_payloads)
    return NULL;

  life->payloads[index] = (Payload){ life, kind, behaviour, .group = -1 };

  return &life->payloads[index];
}

/* Gives NULL for a task whose data is the library's own, as that of a continuation is. */
Payload *
payload_of_task (Life *life, TpTask *task)
{
  guintptr offset = (guintptr) tp_task_get_data (task) - (guintptr) life->payloads;

  return offset < (gsize) life->max_payloads * sizeof (Payload) ? tp_task_get_data (task) : NULL;
}

/* The records are relaxed, so that they give ThreadSanitizer no ordering that tpool does not. */
static int
bump (atomic_int *count, int change)
{
  return atomic_fetch_add_explicit (count, change, memory_order_relaxed) + change;
}

/* A task that waits has lent its slot, and so does not count against the limit of its group. */
static void
count_in_group (Payload *payload, int change)
{
  /* Group 0 is serial, group 1 has a small limit, and group 2 has none. */
  if (payload->group == 0 || payload->group == 1)
    g_assert_cmpint (bump (&payload->life->n_in_group[payload->group], change), <=,
                     payload->group == 0 ? 1 : MAX_GROUP_LIMIT);
}

static TpFuture *
start_child (Payload *parent, guint32 behaviour, gboolean in_group)
{
  Life *life = parent->life;
  Payload *child = payload_new (life, KIND_FUTURE, behaviour);

  if (child == NULL)
    return NULL;

  if (in_group)
    {
      g_autoptr (TpTask) task = tp_task_new (payload_work, child, payload_release);

      child->group = parent->group;
      tp_task_set_group (task, life->groups[child->group]);
      child->future = tp_executor_submit_task (life->executor, task, NULL);
    }
  else
    child->future = tp_executor_submit (life->executor, payload_work, child, payload_release, NULL);

  child->is_accepted = child->future != NULL;

  return child->future;
}

/* Half of the children do the same, while the random bits last, so spare threads wait too. */
static void
wait_for_children (Payload *parent)
{
  guint32 bits = parent->behaviour >> 5;
  guint32 inherited = bits & 1 ? (bits & ~31u) | WAITS : bits >> 4;
  gboolean in_group = parent->group > 0 && bits & 2;
  TpFuture *children[2];
  g_autoptr (TpFuture) awaited = NULL;
  g_autoptr (GError) error = NULL;

  count_in_group (parent, parent->group == 0 ? 0 : -1);
  children[0] = start_child (parent, inherited, in_group);
  children[1] = start_child (parent, bits >> 8, FALSE);

  if (children[0] != NULL && children[1] != NULL)
    {
      awaited = (bits >> 2) % 4 == 0   ? tp_future_all (children, 2)
                : (bits >> 2) % 4 == 1 ? tp_future_any (children, 2)
                                       : tp_future_ref (children[0]);
      ((bits >> 2) % 4 == 2 ? tp_future_join : tp_future_wait) (awaited, -1, NULL, &error);

      /* Tasks wait only for their descendants, so there is no cycle unless group 1 is made serial. */
      if (g_error_matches (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK))
        g_assert_true (in_group && parent->group == 1);
      else
        g_assert_true (tp_future_is_done (awaited));
    }

  count_in_group (parent, parent->group == 0 ? 0 : 1);
}

static void
behave (Payload *payload, TpFuture *future)
{
  switch (payload->behaviour % 32)
    {
    case 1:
      g_thread_yield ();
      break;
    case WAITS:
      wait_for_children (payload);
      break;
    case 3:
      g_assert_cmpuint (tp_executor_get_pool_size (payload->life->executor), <=, MAX_WORKERS);
      break;
    case 4:
      if (future != NULL)
        tp_future_cancel (future, TRUE);
      break;
    case 5:
      if (future != NULL)
        g_cancellable_is_cancelled (tp_future_get_cancellable (future));
      break;
    case 6:
      if (future != NULL)
        tp_future_report_progress (future, 0.5, "half");
      break;
    case 7:
      if (future != NULL)
        failing_work (future, NULL);
      break;
    case 8:
      stream_send (payload, 1 + (int) (payload->behaviour >> 5) % 4,
                   future != NULL ? tp_future_get_cancellable (future) : NULL);
      break;
    default:
      break;
    }
}

void
payload_work (TpFuture *future, gpointer data)
{
  Payload *payload = data;
  int n_runs = bump (&payload->n_runs, 1);

  g_assert_cmpint (bump (&payload->n_inside, 1), ==, 1);
  g_assert_cmpint (bump (&payload->n_releases, 0), ==, 0);
  g_assert_true (bump (&payload->n_callbacks, 0) == 0 || payload->returns_on_cancel);

  count_in_group (payload, 1);
  behave (payload, future);
  count_in_group (payload, -1);

  if (payload->kind == KIND_PERIODIC && n_runs == N_PERIODS)
    failing_work (future, NULL);
  else if (future != NULL)
    tp_future_return_pointer (future, g_strdup ("result"), g_free);

  bump (&payload->n_inside, -1);
}

void
payload_call (gpointer payload)
{
  payload_work (NULL, payload);
}

void
payload_done (TpFuture *future, gpointer data)
{
  Payload *payload = data;

  g_assert_true (future == NULL || tp_future_is_done (future));
  g_assert_true (payload->home == NULL || payload->home == g_thread_self ());
  g_assert_true (bump (&payload->n_inside, 0) == 0 || payload->returns_on_cancel);
  g_assert_cmpint (bump (&payload->n_callbacks, 1), ==, 1);
}

void
payload_release (gpointer data)
{
  Payload *payload = data;

  g_assert_cmpint (bump (&payload->n_inside, 0), ==, 0);

  /* Pairs with payload_is_over(). */
  g_assert_cmpint (atomic_fetch_add_explicit (&payload->n_releases, 1, memory_order_release), ==,
                   0);
}

gboolean
payload_is_over (Payload *payload)
{
  return atomic_load (&payload->n_releases) > 0 &&
         (!payload->expects_callback || atomic_load (&payload->n_callbacks) > 0);
}

void
payload_check (Payload *payload)
{
  int n_runs = payload->n_runs;

  g_assert_cmpint (payload->n_releases, ==, 1);
  g_assert_cmpint (payload->n_callbacks, ==, payload->expects_callback);
  g_assert_cmpint (n_runs, <=,
                   !payload->is_accepted            ? 0
                   : payload->kind == KIND_PERIODIC ? N_PERIODS
                                                    : 1);

  /* Caller-runs is signalled too, and runs. */
  if (payload->kind == KIND_BARE && payload->is_accepted && payload->life->hears_rejections)
    g_assert_cmpint (n_runs + payload->n_dropped, >=, 1);
  g_assert_cmpint (payload->n_dropped, <=, 1);

  if (payload->future == NULL)
    return;

  g_assert_true (tp_future_is_done (payload->future));
  if (tp_future_get_state (payload->future) == TP_TASK_STATE_SUCCEEDED)
    {
      g_assert_cmpstr (g_value_get_pointer (tp_future_get_value (payload->future)), ==, "result");
      g_assert_true (n_runs == 1 || payload->shares_run);
    }
  else
    g_assert_nonnull (tp_future_get_error (payload->future));

  g_clear_pointer (&payload->future, tp_future_unref);
}
