/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Maps of the numbers from 0 up. The variant of the test says whether they are items or tasks, and
 * whether results are taken blocking. The fixture's counter counts the items that are released. */

#pragma once

#include "harness.h"

enum
{
  ITEMS_BLOCKING,
  ITEMS_ASYNC,
  TASKS_BLOCKING,
  TASKS_ASYNC
};

extern const char *const map_styles[];

#define ENDLESS G_MAXINT

/* It belongs to its map. */
typedef struct
{
  Fixture *f;
  int length;
  TpFutureFunc work; /* gets an Item */
  FixtureFunc before_each;
  int n_taken;
} Input;

typedef struct
{
  Fixture *f;
  int number;
} Item;

void item_work (TpFuture *future, gpointer item);
TpMap *map_new (Fixture *f, guint window, Input model, Input **out_input);
TpFuture *map_next (Fixture *f, TpMap *map, GError **error);
void assert_gives (Fixture *f, TpMap *map, int from, int to);
void assert_has_ended (Fixture *f, TpMap *map);
void assert_maps (Fixture *f, guint window, Input input);
