/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "map-input.h"

const char *const map_styles[] = { "items/blocking", "items/async", "tasks/blocking", "tasks/async",
                                   NULL };

void
item_work (TpFuture *future, gpointer item)
{
  tp_future_return_int (future, ((Item *) item)->number);
}

static void
item_free (gpointer data)
{
  g_autofree Item *item = data;

  counter_add (&item->f->counter);
}

static gboolean
next_item (gpointer *item, gpointer data)
{
  Input *input = data;

  g_assert_cmpint (input->n_taken, <=, input->length);
  if (input->before_each != NULL)
    input->before_each (input->f);
  if (input->n_taken++ == input->length)
    return FALSE;

  *item = g_memdup2 (&(Item){ input->f, input->n_taken - 1 }, sizeof (Item));

  return TRUE;
}

static TpTask *
next_task (guint64 index, gpointer data)
{
  Input *input = data;
  gpointer item;
  TpTask *task;

  g_assert_cmpuint (index, ==, input->n_taken);
  if (!next_item (&item, input))
    return NULL;

  task = tp_task_new (input->work, item, item_free);
  tp_task_set_group (task, input->f->group);

  return task;
}

TpMap *
map_new (Fixture *f, guint window, Input model, Input **out_input)
{
  Input *input = g_memdup2 (&model, sizeof model);

  input->f = f;
  input->work = model.work != NULL ? model.work : item_work;
  if (out_input != NULL)
    *out_input = input;

  if (f->variant >= TASKS_BLOCKING)
    return tp_executor_map_tasks (f->executor, window, next_task, input, g_free);

  return tp_executor_map_items (f->executor, window, input->work, item_free, next_item, input,
                                g_free);
}

TpFuture *
map_next (Fixture *f, TpMap *map, GError **error)
{
  g_autoptr (GAsyncResult) result = NULL;

  if (f->variant == ITEMS_BLOCKING || f->variant == TASKS_BLOCKING)
    return tp_map_next (map, -1, NULL, error);

  tp_map_next_async (map, NULL, store_result, &result);
  g_assert_null (result);
  iterate_until_set (&result);

  return tp_map_next_finish (map, result, error);
}

void
assert_gives (Fixture *f, TpMap *map, int from, int to)
{
  for (int i = from; i < to; i++)
    {
      g_autoptr (GError) error = NULL;
      g_autoptr (TpFuture) future = map_next (f, map, &error);

      g_assert_no_error (error);
      g_assert_true (tp_future_is_done (future));
      assert_returns (future, i);
    }
}

void
assert_has_ended (Fixture *f, TpMap *map)
{
  for (int i = 0; i < 2; i++)
    {
      g_autoptr (GError) error = NULL;

      g_assert_null (map_next (f, map, &error));
      g_assert_no_error (error);
    }
}

void
assert_maps (Fixture *f, guint window, Input input)
{
  g_autoptr (TpMap) map = map_new (f, window, input, NULL);

  assert_gives (f, map, 0, input.length);
  assert_has_ended (f, map);
}
