/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The lives of the stress test: setting each up, ending it, and checking it. */

#include "stress.h"

#include <stdlib.h>
#include <unistd.h>

#define MAX_ACTORS 3
#define MAX_PAYLOADS 20000

/* Race points */

static atomic_uint race_mask;

void
tp_race_point (void)
{
  static _Thread_local guint32 state;
  guint mask = tp_relaxed_load (&race_mask);

  if (mask == 0)
    return;

  if (state == 0)
    state = GPOINTER_TO_UINT (&state) ^ (guint32) g_get_monotonic_time ();
  state = state * 1664525 + 1013904223;

  if (((state >> 12) & mask) != 0)
    return;
  if (state >> 29 == 0)
    g_usleep (1);
  else if (state >> 29 < 3)
    g_thread_yield ();
  else
    for (gint64 until = g_get_monotonic_time () + 2; g_get_monotonic_time () < until;)
      continue;
}

/* An executor that counts its hooks */

#define TYPE_HOOKED (hooked_get_type ())
G_DECLARE_FINAL_TYPE (Hooked, hooked, STRESS, HOOKED, TpExecutor)

struct _Hooked
{
  TpExecutor parent_instance;
  Life *life;
};

G_DEFINE_FINAL_TYPE (Hooked, hooked, TP_TYPE_EXECUTOR)

static void
hooked_before_execute (TpExecutor *self, TpTask *task)
{
  atomic_fetch_add_explicit (&STRESS_HOOKED (self)->life->n_before, 1, memory_order_relaxed);
}

static void
hooked_after_execute (TpExecutor *self, TpTask *task, const GError *error)
{
  atomic_fetch_add_explicit (&STRESS_HOOKED (self)->life->n_after, 1, memory_order_relaxed);
}

static TpRejectionPolicy
hooked_reject (TpExecutor *self, TpTask *task, TpRejectReason reason)
{
  g_assert_true (TP_IS_TASK (task));

  return tp_executor_get_rejection_policy (self);
}

static void
hooked_tidy (TpExecutor *self)
{
  Life *life = STRESS_HOOKED (self)->life;

  g_assert_cmpint (tp_executor_get_state (self), ==, TP_RUN_STATE_TIDYING);
  g_assert_cmpint (life->n_live_workers, ==, 0);
  life->n_tidied++;
}

static void
hooked_class_init (HookedClass *klass)
{
  TP_EXECUTOR_CLASS (klass)->before_execute = hooked_before_execute;
  TP_EXECUTOR_CLASS (klass)->after_execute = hooked_after_execute;
  TP_EXECUTOR_CLASS (klass)->reject = hooked_reject;
  TP_EXECUTOR_CLASS (klass)->tidy = hooked_tidy;
}

static void
hooked_init (Hooked *self)
{
}

/* Setting up */

static GThread *main_thread;

static void
rejected_cb (TpExecutor *executor, TpTask *task, TpRejectReason reason, Life *life)
{
  Payload *payload = payload_of_task (life, task);

  g_assert_true (g_thread_self () == main_thread);
  if (payload != NULL && payload->kind == KIND_BARE)
    payload->n_dropped++;
}

static void
terminated_cb (TpExecutor *executor, Life *life)
{
  g_assert_true (g_thread_self () == main_thread);
  g_assert_true (tp_executor_is_terminated (executor));
  life->n_terminated++;
}

static void
heard_cb (void)
{
  g_assert_true (g_thread_self () == main_thread);
}

static void
wrap_worker (TpWorker *worker, gpointer data)
{
  Life *life = data;

  life->n_live_workers++;
  tp_worker_run (worker);
  life->n_live_workers--;
}

/* The wrapper is released on termination, which tells of that when the executor itself is gone. */
static void
release_wrapper (gpointer data)
{
  Life *life = data;

  g_assert_cmpint (life->n_live_workers, ==, 0);
  life->n_wrappers_released++;
  g_main_context_wakeup (NULL);
}

static void
set_up (Life *life, GRand *rand)
{
  static const guint race_masks[] = { 0, 0, 0x3ff, 0x7f };
  gboolean is_hooked = g_rand_int_range (rand, 0, 4) == 0;
  int capacities[] = { -1, -1, -1, 0, g_rand_int_range (rand, 1, MAX_CAPACITY + 1) };
  int capacity = capacities[g_rand_int_range (rand, 0, G_N_ELEMENTS (capacities))];

  tp_relaxed_store (&race_mask, race_masks[g_rand_int_range (rand, 0, G_N_ELEMENTS (race_masks))]);
  life->is_bounded = capacity > 0;
  life->hears_rejections = g_rand_boolean (rand);
  life->may_shut_down = g_rand_int_range (rand, 0, 3) == 0;
  life->may_overfill = !life->is_bounded || g_rand_boolean (rand);
  life->may_fork = g_rand_int_range (rand, 0, 8) == 0 && get_obstacle_to_forking () == NULL;
  life->n_steps = g_rand_int_range (rand, 0, 120);

  life->executor =
      g_object_new (is_hooked ? TYPE_HOOKED : TP_TYPE_EXECUTOR, "name", "stress", "core-pool-size",
                    g_rand_int_range (rand, 0, MAX_WORKERS + 1), "maximum-pool-size",
                    g_rand_int_range (rand, 1, MAX_WORKERS + 1), "keep-alive-time",
                    g_rand_boolean (rand) ? (GTimeSpan) 0 : G_TIME_SPAN_HOUR, "queue-capacity",
                    capacity, "rejection-policy", g_rand_int_range (rand, 0, 5), NULL);
  if (is_hooked)
    STRESS_HOOKED (life->executor)->life = life;

  tp_executor_set_worker_wrapper (life->executor, wrap_worker, life, release_wrapper);
  g_signal_connect (life->executor, "terminated", G_CALLBACK (terminated_cb), life);
  if (life->hears_rejections)
    g_signal_connect (life->executor, "task-rejected", G_CALLBACK (rejected_cb), life);
  if (g_rand_boolean (rand))
    g_signal_connect (life->executor, "notify", heard_cb, NULL);

  stream_open (life, (guint) g_rand_int_range (rand, 1, 5));

  for (guint i = 0; i < N_GROUPS; i++)
    {
      life->groups[i] = g_object_new (TP_TYPE_TASK_GROUP, "max-concurrency", (i + 1) % N_GROUPS,
                                      "key-policy", g_rand_int_range (rand, 0, 2), NULL);
      if (g_rand_boolean (rand))
        {
          g_signal_connect (life->groups[i], "notify", heard_cb, NULL);
          g_signal_connect (life->groups[i], "drained", heard_cb, NULL);
        }
    }
}

/* Actors */

typedef struct
{
  Life *life;
  guint32 seed;
  GMainContext *context; /* or NULL */
  atomic_bool may_leave;
  GThread *thread;
} ActorThread;

static gpointer
actor_main (gpointer data)
{
  ActorThread *self = data;

  if (self->context != NULL)
    g_main_context_push_thread_default (self->context);

  actor_run (self->life, self->seed);
  g_object_unref (self->life->executor);
  self->life->n_actors--;
  g_main_context_wakeup (NULL);

  if (self->context != NULL)
    {
      iterate_until (self->may_leave);
      iterate_all ();
      g_main_context_pop_thread_default (self->context);
    }

  return NULL;
}

/* Ending */

static gboolean
tick_cb (gpointer data)
{
  return G_SOURCE_CONTINUE;
}

/* Producers that are blocked by a pause have to be let go by someone. */
static void
supervise_actors (Life *life)
{
  while (life->n_actors > 0)
    {
      g_main_context_iteration (NULL, TRUE);
      tp_executor_set_paused (life->executor, FALSE);
    }
}

static void
end_executor (Life *life, GRand *rand)
{
  TpExecutor *executor = life->executor;
  int way = g_rand_int_range (rand, 0, 4);
  gboolean is_hooked = STRESS_IS_HOOKED (executor);

  if (way == 0)
    {
      /* The last unref ends a pause, but a pending call has a reference of its own. */
      tp_executor_set_paused (executor,
                              !life->has_async_calls && tp_executor_get_paused (executor));
      g_object_unref (executor);
      iterate_until (life->n_wrappers_released > 0);
      return;
    }

  if (way == 1)
    shut_down_now (life);
  else if (way == 2)
    tp_executor_shutdown (executor);
  else
    g_assert_true (tp_executor_close (executor, -1, NULL, NULL, NULL));

  g_assert_true (tp_executor_await_termination (executor, PATIENCE, NULL, NULL));
  g_assert_cmpint (life->n_terminated, ==, 1);
  g_assert_cmpint (life->n_tidied, ==, is_hooked);
  g_assert_cmpuint (tp_executor_get_pool_size (executor), ==, 0);
  g_assert_cmpuint (tp_executor_get_queue_length (executor), ==, 0);
  g_assert_cmpuint (tp_executor_get_task_count (executor), ==,
                    tp_executor_get_completed_task_count (executor));
  g_object_unref (executor);
}

static gboolean
is_gone (GWeakRef *ref)
{
  g_autoptr (GObject) object = g_weak_ref_get (ref);

  return object == NULL;
}

/* Returns how many tasks were submitted. */
static int
live (guint32 seed, Payload *payloads)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  Life life = { .payloads = payloads, .max_payloads = MAX_PAYLOADS };
  int n_actors = g_rand_int_range (rand, 1, MAX_ACTORS + 1);
  ActorThread actors[MAX_ACTORS] = { 0 };
  GWeakRef executor;
  int n_payloads;

  set_up (&life, rand);
  g_weak_ref_init (&executor, life.executor);

  life.n_actors = n_actors;
  for (int i = 0; i < n_actors; i++)
    {
      actors[i].life = &life;
      actors[i].seed = g_rand_int (rand);
      actors[i].context = g_rand_boolean (rand) ? g_main_context_new () : NULL;
      g_object_ref (life.executor);
      actors[i].thread = g_thread_new ("actor", actor_main, &actors[i]);
    }

  supervise_actors (&life);
  stream_close (&life);
  end_executor (&life, rand);

  n_payloads = MIN (life.n_payloads, MAX_PAYLOADS);
  for (int i = 0; i < n_payloads; i++)
    iterate_until (payload_is_over (&payloads[i]));

  for (int i = 0; i < n_actors; i++)
    {
      actors[i].may_leave = TRUE;
      if (actors[i].context != NULL)
        g_main_context_wakeup (actors[i].context);
      g_thread_join (actors[i].thread);
    }

  for (int i = 0; i < n_payloads; i++)
    payload_check (&payloads[i]);

  /* The executor goes once all that was on its way to a context has arrived. */
  iterate_until (is_gone (&executor));
  g_weak_ref_clear (&executor);

  g_assert_cmpint (life.n_terminated, <=, 1);
  g_assert_cmpint (life.n_wrappers_released, ==, 1);
  g_assert_cmpint (life.n_before, ==, life.n_after);

  g_object_unref (life.channel);
  g_assert_cmpint (life.n_items_received, ==, life.n_items_sent);
  g_assert_cmpint (life.n_items_freed, ==, life.n_items_made);

  for (int i = 0; i < N_GROUPS; i++)
    {
      g_assert_false (tp_task_group_get_busy (life.groups[i]));
      g_object_unref (life.groups[i]);
    }
  for (int i = 0; i < n_actors; i++)
    g_clear_pointer (&actors[i].context, g_main_context_unref);
  iterate_all ();

  return n_payloads;
}

/* Running */

static char seed_report[64];
static Counter n_lives;

/* The actors leave many failures unread. Any other warning is fatal. */
static void
log_cb (const char *domain, GLogLevelFlags level, const char *message, gpointer data)
{
  if (strstr (message, "nobody read its error") == NULL)
    g_error ("Unexpected warning: %s", message);
}

static void
report_seed (int signal_number)
{
  if (write (STDERR_FILENO, seed_report, strlen (seed_report)) < 0)
    _exit (EXIT_FAILURE);
}

static gpointer
watchdog_main (gpointer data)
{
  for (int n = 1; n <= GPOINTER_TO_INT (data); n++)
    counter_wait (&n_lives, n);

  return NULL;
}

int
main (int argc, char **argv)
{
  int seed = 1, lives = 1000;
  const GOptionEntry entries[] = {
    { "seed", 0, 0, G_OPTION_ARG_INT, &seed, "The seed of the first life", "N" },
    { "lives", 0, 0, G_OPTION_ARG_INT, &lives, "How many pools to go through", "N" },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (GOptionContext) options = g_option_context_new (NULL);
  g_autofree Payload *payloads = g_new (Payload, MAX_PAYLOADS);
  g_autoptr (GError) error = NULL;
  guint64 n_tasks = 0;
  GThread *watchdog;
  guint tick;

  g_option_context_add_main_entries (options, entries, NULL);
  if (!g_option_context_parse (options, &argc, &argv, &error))
    {
      g_printerr ("%s\n", error->message);
      return EXIT_FAILURE;
    }

  g_log_set_always_fatal (G_LOG_LEVEL_CRITICAL);
  g_log_set_handler ("Tp", G_LOG_LEVEL_WARNING, log_cb, NULL);
  signal (SIGABRT, report_seed);
  signal (SIGTRAP, report_seed);

  /* Holding the context makes this the owner's thread at all times. */
  main_thread = g_thread_self ();
  g_main_context_acquire (NULL);
  tick = g_timeout_add (1, tick_cb, NULL);
  watchdog = g_thread_new ("watchdog", watchdog_main, GINT_TO_POINTER (lives));

  for (int i = 0; i < lives; i++)
    {
      g_snprintf (seed_report, sizeof seed_report,
                  "To repeat the life that failed: --seed=%-11d --lives=1\n", seed + i);
      n_tasks += (guint64) live ((guint32) (seed + i), payloads);
      if (i % 64 == 63 || i == lives - 1)
        poll_until (count_threads ("stress-") == 0);
      counter_add (&n_lives);
    }

  g_thread_join (watchdog);
  g_source_remove (tick);
  g_main_context_release (NULL);
  g_print ("%d lives, %" G_GUINT64_FORMAT " tasks\n", lives, n_tasks);

  return EXIT_SUCCESS;
}
