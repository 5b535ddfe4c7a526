/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Random graphs of tasks that wait for one another in every way, on random pools and groups.
 *
 * The seed fixes the graph, but not the interleaving. With `-m slow` there are more seeds, and
 * TPOOL_TEST_SEED sets the first. */

#include "harness.h"

#define MAX_POOLS 3
#define N_GROUPS 3 /* the first is serial, and has only tasks that do not wait */
#define MAX_TARGETS 3
#define MAX_DEPTH 3

typedef enum
{
  /* These wait for new children, or for roots that were planned earlier. */
  WAIT_EACH,
  WAIT_JOIN,
  WAIT_ALL,
  WAIT_ANY,
  WAIT_CONTINUATION,
  /* These submit what they wait for. */
  WAIT_INVOKE_ALL,
  WAIT_INVOKE_ANY,
  WAIT_MAP,
  WAIT_GROUP,
  WAIT_SHARED_RUN,
  N_WAITS,
} WaitKind;

/* A pool or a group, and how many of its tasks are running rather than waiting. */
typedef struct
{
  gpointer object;
  int limit;
  atomic_int n_running;
} Limit;

typedef struct _Graph Graph;
typedef struct _Node Node;

typedef struct
{
  WaitKind kind;
  Limit *pool; /* for a continuation, and for the kinds that submit */
  int n_targets;
  Node *targets[MAX_TARGETS];
} Step;

struct _Node
{
  Graph *graph;
  char name[16];
  Limit *pool;
  Limit *group;
  TpPriority priority;
  GTimeSpan delay;
  int n_steps;
  Step steps[2];
  gint64 own_value;
  gint64 value;     /* that, plus the values of all that it waits for */
  TpFuture *future; /* only for a root */
  Node *next_in_ring;
  gboolean may_not_run;
  atomic_int n_runs;
};

struct _Graph
{
  GRand *rand;
  int n_pools;
  Limit pools[MAX_POOLS];
  Limit groups[N_GROUPS];
  GPtrArray *nodes;
  GPtrArray *roots;
  GPtrArray *ring;
  atomic_int n_deadlocks;
};

/* Planning */

static int
pick (Graph *graph, int n)
{
  return g_rand_int_range (graph->rand, 0, n);
}

static Node *plan_node (Graph *graph, int depth);

static void
plan_step (Graph *graph, Node *node, Step *step, int depth)
{
  step->kind = pick (graph, N_WAITS);
  step->pool = &graph->pools[pick (graph, graph->n_pools)];
  step->n_targets = step->kind == WAIT_SHARED_RUN ? 1 : 1 + pick (graph, MAX_TARGETS);

  for (int i = 0; i < step->n_targets; i++)
    {
      Node *target;

      if (step->kind < WAIT_INVOKE_ALL && graph->roots->len > 0 && pick (graph, 3) == 0)
        target = graph->roots->pdata[pick (graph, (int) graph->roots->len)];
      else
        target = plan_node (graph, step->kind == WAIT_INVOKE_ANY ? 0 : depth - 1);

      if (step->kind >= WAIT_INVOKE_ALL)
        target->pool = step->pool;
      if (step->kind >= WAIT_GROUP)
        target->group = NULL;
      if (step->kind == WAIT_INVOKE_ANY)
        target->may_not_run = TRUE;
      if (step->kind != WAIT_ANY && step->kind != WAIT_INVOKE_ANY)
        node->value += target->value + (step->kind == WAIT_CONTINUATION);

      step->targets[i] = target;
    }
}

static Node *
plan_node (Graph *graph, int depth)
{
  Node *node = g_new0 (Node, 1);
  int group = pick (graph, 2 * N_GROUPS);

  g_snprintf (node->name, sizeof node->name, "<%u>", graph->nodes->len);
  g_ptr_array_add (graph->nodes, node);

  node->graph = graph;
  node->pool = &graph->pools[pick (graph, graph->n_pools)];
  node->priority = pick (graph, 3) - 1;
  node->delay = pick (graph, 20) == 0 ? 200 : 0;
  node->value = node->own_value = pick (graph, 1000);
  node->n_steps = depth > 0 ? pick (graph, G_N_ELEMENTS (node->steps) + 1) : 0;

  if (group < N_GROUPS && (group > 0 || node->n_steps == 0))
    node->group = &graph->groups[group];
  for (int i = 0; i < node->n_steps; i++)
    plan_step (graph, node, &node->steps[i], depth);

  return node;
}

/* Nothing else waits for the tasks of the ring, so it is the only cycle. */
static void
plan_ring (Graph *graph)
{
  int length = 1 + pick (graph, 5);

  for (int i = 0; i < length; i++)
    g_ptr_array_add (graph->ring, plan_node (graph, 1));

  for (int i = 0; i < length; i++)
    {
      Node *node = graph->ring->pdata[i];

      node->next_in_ring = graph->ring->pdata[(i + 1) % length];
      if (node->group == &graph->groups[0])
        node->group = NULL;
      g_ptr_array_add (graph->roots, node);
    }
}

static void
graph_init (Graph *graph, guint32 seed, gboolean has_ring)
{
  graph->rand = g_rand_new_with_seed (seed);
  graph->nodes = g_ptr_array_new_with_free_func (g_free);
  graph->roots = g_ptr_array_new ();
  graph->ring = g_ptr_array_new ();
  graph->n_pools = 1 + pick (graph, MAX_POOLS);

  for (int i = 0; i < graph->n_pools; i++)
    {
      Limit *pool = &graph->pools[i];

      pool->limit = 1 + pick (graph, 3);
      pool->object = tp_executor_new (pick (graph, pool->limit + 1), pool->limit,
                                      pick (graph, 2) * G_TIME_SPAN_MINUTE, -1);
      g_object_set (pool->object, "paused", TRUE, "growth-policy", pick (graph, 3), NULL);
    }

  for (int i = 0; i < N_GROUPS; i++)
    {
      graph->groups[i].limit = i + 1;
      graph->groups[i].object = g_object_new (TP_TYPE_TASK_GROUP, "max-concurrency", i + 1, NULL);
    }

  for (int n_roots = 1 + pick (graph, 10); n_roots > 0; n_roots--)
    g_ptr_array_add (graph->roots, plan_node (graph, MAX_DEPTH));
  if (has_ring)
    plan_ring (graph);
}

/* Running */

static _Thread_local Node *node_on_this_thread;

static void
count_running (Node *node, int change)
{
  Limit *limits[] = { node->pool, node->group };

  for (guint i = 0; i < G_N_ELEMENTS (limits) && limits[i] != NULL; i++)
    g_assert_cmpint (atomic_fetch_add (&limits[i]->n_running, change) + change, <=,
                     limits[i]->limit);
}

static void node_work (TpFuture *future, gpointer data);

static TpTask *
node_task_new (Node *node)
{
  TpTask *task = tp_task_new (node_work, node, NULL);

  g_object_set (task, "name", node->name, "priority", node->priority, "delay", node->delay, "group",
                node->group != NULL ? node->group->object : NULL, NULL);

  return task;
}

static TpFuture *
start_node (Node *node)
{
  g_autoptr (TpTask) task = NULL;

  if (node->future != NULL)
    return tp_future_ref (node->future);

  /* Bare functions take another path through the library. */
  if (node->group == NULL && node->priority == TP_PRIORITY_NORMAL && node->next_in_ring == NULL)
    return submit (node->pool->object, node_work, node);

  task = node_task_new (node);

  return submit_task (node->pool->object, task);
}

static void
assert_is_value_of_a_target (Step *step, gint64 value)
{
  for (int i = 0; i < step->n_targets; i++)
    if (step->targets[i]->value == value)
      return;

  g_assert_not_reached ();
}

static gint64
sum_values (GPtrArray *futures)
{
  gint64 sum = 0;

  for (guint i = 0; i < futures->len; i++)
    {
      g_assert_true (tp_future_is_done (futures->pdata[i]));
      sum += wait_for (futures->pdata[i]);
    }

  return sum;
}

static gint64
wait_for_futures (Step *step)
{
  g_autoptr (GPtrArray) futures = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_future_unref);
  g_autoptr (TpFuture) combined = NULL;
  g_autoptr (GError) error = NULL;

  for (int i = 0; i < step->n_targets; i++)
    {
      g_autoptr (TpFuture) future = start_node (step->targets[i]);

      g_ptr_array_add (futures, step->kind == WAIT_CONTINUATION
                                    ? tp_future_chain_with (future, step->pool->object, add_one,
                                                            NULL, NULL, NULL)
                                    : tp_future_ref (future));
    }

  if (step->kind == WAIT_ANY)
    {
      combined = tp_future_any ((TpFuture **) futures->pdata, futures->len);
      assert_is_value_of_a_target (step, wait_for (combined));
      return 0;
    }

  if (step->kind == WAIT_ALL)
    wait_for (combined = tp_future_all ((TpFuture **) futures->pdata, futures->len));

  for (guint i = futures->len; i-- > 0 && combined == NULL;)
    {
      (step->kind == WAIT_JOIN ? tp_future_join : tp_future_wait) (futures->pdata[i], -1, NULL,
                                                                   &error);
      g_assert_no_error (error);
    }

  return sum_values (futures);
}

static TpTask *
give_task (guint64 index, gpointer data)
{
  GPtrArray *tasks = data;

  return index < tasks->len ? g_object_ref (tasks->pdata[index]) : NULL;
}

static void
map_tasks (Step *step, GPtrArray *tasks, GPtrArray *futures, GError **error)
{
  g_autoptr (TpMap) map = tp_executor_map_tasks (step->pool->object, 2, give_task, tasks, NULL);
  TpFuture *future;

  while ((future = tp_map_next (map, -1, NULL, error)) != NULL)
    g_ptr_array_add (futures, future);
}

static void
run_in_new_group (Step *step, GPtrArray *tasks, GPtrArray *futures, GError **error)
{
  g_autoptr (TpTaskGroup) group = tp_task_group_new (step->pool->object);

  for (guint i = 0; i < tasks->len; i++)
    g_ptr_array_add (futures, tp_task_group_submit_task (group, tasks->pdata[i], NULL));

  tp_task_group_wait (group, -1, NULL, error);
}

/* The second task shares the run of the first, or comes too late and runs by itself. */
static void
run_shared (Step *step, TpTask *first, GPtrArray *futures, GError **error)
{
  g_autoptr (TpTaskGroup) group = tp_task_group_new (step->pool->object);
  g_autoptr (TpTask) second = NULL;
  g_autoptr (TpFuture) follower = NULL;

  tp_task_group_set_key_policy (group, TP_KEY_POLICY_JOIN);
  tp_task_set_key (first, "k");
  g_ptr_array_add (futures, tp_task_group_submit_task (group, first, NULL));

  second = tp_task_new (waiting_work, futures->pdata[0], NULL);
  tp_task_set_key (second, "k");
  follower = tp_task_group_submit_task (group, second, NULL);
  if (tp_future_wait (follower, -1, NULL, error))
    tp_future_wait (futures->pdata[0], -1, NULL, error);
}

static gint64
wait_for_tasks (Step *step)
{
  TpExecutor *executor = step->pool->object;
  g_autoptr (GPtrArray) tasks = g_ptr_array_new_with_free_func (g_object_unref);
  g_autoptr (GPtrArray) futures = NULL;
  g_autoptr (TpFuture) winner = NULL;
  g_autoptr (GError) error = NULL;

  for (int i = 0; i < step->n_targets; i++)
    g_ptr_array_add (tasks, node_task_new (step->targets[i]));

  if (step->kind == WAIT_INVOKE_ALL)
    futures =
        tp_executor_invoke_all (executor, (TpTask **) tasks->pdata, tasks->len, -1, NULL, &error);
  else
    futures = g_ptr_array_new_with_free_func ((GDestroyNotify) tp_future_unref);

  if (step->kind == WAIT_INVOKE_ANY)
    winner =
        tp_executor_invoke_any (executor, (TpTask **) tasks->pdata, tasks->len, -1, NULL, &error);
  else if (step->kind == WAIT_MAP)
    map_tasks (step, tasks, futures, &error);
  else if (step->kind == WAIT_GROUP)
    run_in_new_group (step, tasks, futures, &error);
  else if (step->kind == WAIT_SHARED_RUN)
    run_shared (step, tasks->pdata[0], futures, &error);

  g_assert_no_error (error);
  if (winner != NULL)
    assert_is_value_of_a_target (step, wait_for (winner));

  return sum_values (futures);
}

static void
wait_in_ring (Node *node)
{
  Graph *graph = node->graph;
  g_autoptr (GError) error = NULL;

  if (tp_future_wait (node->next_in_ring->future, -1, NULL, &error))
    return;

  g_assert_error (error, TP_EXECUTOR_ERROR, TP_EXECUTOR_ERROR_WOULD_DEADLOCK);
  for (guint i = 0; i < graph->ring->len; i++)
    g_assert_nonnull (strstr (error->message, ((Node *) graph->ring->pdata[i])->name));
  graph->n_deadlocks++;
}

/* Stays a moment, so that a task that should not be running beside it is seen. */
static void
be_running (Node *node)
{
  count_running (node, 1);
  if (node->own_value % 4 == 0)
    g_usleep (1);
  count_running (node, -1);
}

static void
node_work (TpFuture *future, gpointer data)
{
  Node *node = data;
  gint64 value = node->own_value;

  g_assert_null (node_on_this_thread);
  node_on_this_thread = node;
  be_running (node);

  for (int i = 0; i < node->n_steps; i++)
    {
      Step *step = &node->steps[i];

      value += step->kind < WAIT_INVOKE_ALL ? wait_for_futures (step) : wait_for_tasks (step);
      be_running (node);
    }

  if (node->next_in_ring != NULL)
    wait_in_ring (node);

  g_assert_cmpint (value, ==, node->value);
  tp_future_return_int (future, value);
  node_on_this_thread = NULL;
  node->n_runs++;
}

/* Checking */

static gboolean
has_run (Node *node)
{
  return node->n_runs > 0 || node->may_not_run;
}

/* A wait for any leaves tasks behind, and those must still be able to submit theirs. */
static void
wait_until_all_have_run (Graph *graph)
{
  gint64 deadline = g_get_monotonic_time () + PATIENCE;

  for (guint i = 0; i < graph->nodes->len; i++)
    while (!has_run (graph->nodes->pdata[i]))
      {
        g_usleep (200);
        if (g_get_monotonic_time () < deadline)
          continue;

        for (int j = 0; j < graph->n_pools; j++)
          g_printerr ("%s", tp_executor_dump (graph->pools[j].object));
        g_error ("Task <%u> never ended", i);
      }
}

static void
check_graph (guint32 seed, gboolean has_ring)
{
  Graph graph = { 0 };
  Node **roots;

  graph_init (&graph, seed, has_ring);
  roots = (Node **) graph.roots->pdata;

  /* In a random order, so that a task may be queued behind those that wait for it. */
  for (int n_left = (int) graph.roots->len; n_left > 0; n_left--)
    {
      int index = pick (&graph, n_left);
      Node *root = roots[index];

      root->future = start_node (root);
      roots[index] = roots[n_left - 1];
      roots[n_left - 1] = root;
    }
  for (int i = 0; i < graph.n_pools; i++)
    tp_executor_set_paused (graph.pools[i].object, FALSE);

  wait_until_all_have_run (&graph);
  for (int i = 0; i < graph.n_pools; i++)
    pool_finish (graph.pools[i].object);

  g_assert_cmpint (graph.n_deadlocks > 0, ==, has_ring);
  for (guint i = 0; i < graph.nodes->len; i++)
    g_assert_cmpint (((Node *) graph.nodes->pdata[i])->n_runs, <=, 1);

  for (guint i = 0; i < graph.roots->len; i++)
    {
      assert_returns (roots[i]->future, roots[i]->value);
      tp_future_unref (roots[i]->future);
    }

  for (int i = 0; i < N_GROUPS; i++)
    {
      g_assert_false (tp_task_group_get_busy (graph.groups[i].object));
      g_object_unref (graph.groups[i].object);
    }

  g_ptr_array_unref (graph.ring);
  g_ptr_array_unref (graph.roots);
  g_ptr_array_unref (graph.nodes);
  g_rand_free (graph.rand);
}

static const char *const shapes[] = { "without-a-cycle", "with-a-cycle", NULL };

TEST_EACH (all_end_with_the_right_values, has_ring, shapes)
{
  const char *setting = g_getenv ("TPOOL_TEST_SEED");
  guint32 first = setting != NULL ? (guint32) g_ascii_strtoull (setting, NULL, 10) : 1;

  for (guint32 seed = first; seed - first < (g_test_slow () ? 5000 : 150); seed++)
    {
      g_test_message ("Seed %u", seed);
      restart_time_limit ();
      check_graph (seed, has_ring);
    }
}
