/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The allocator of futures and batches: blocks never overlap, are reused, and go back. */

#include "test-support.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tpool/platform/tp-platform-private.h"
#include "tpool/util/tp-util-private.h"

#define MEGABYTE ((gsize) 1024 * 1024)
#define BURST_SIZE (48 * MEGABYTE)
#define N_THREADS 3

static const gsize sizes[] = { 8, 64, 96, 100, 1024, 1025, 4096, 12616, 32768, 40000 };

static gboolean
skip_without_pages (void)
{
  if (!tp_pages_are_available ())
    g_test_skip ("Blocks come from malloc() here");

  return !tp_pages_are_available ();
}

/* A block that starts with its size, and is filled with a byte that depends on its address. */

static guint8
get_filling (gconstpointer block)
{
  return (guint8) (GPOINTER_TO_SIZE (block) / 16 % 251 + 1);
}

static gsize *
filled_new (gsize size)
{
  gsize *block = tp_block_alloc (size);

  g_assert_cmpuint (GPOINTER_TO_SIZE (block) % (2 * sizeof (gpointer)), ==, 0);
  memset (block, get_filling (block), size);
  *block = size;

  return block;
}

static void
filled_free (gpointer block)
{
  const guint8 *bytes = block;
  gsize size = *(gsize *) block;

  if (size > sizeof size)
    {
      g_assert_cmpuint (bytes[sizeof size], ==, get_filling (block));
      g_assert_true (
          memcmp (bytes + sizeof size, bytes + sizeof size + 1, size - sizeof size - 1) == 0);
    }

  memset (block, 0, size);
  tp_block_free (block, size);
}

/* The threads swap blocks through these, so most are freed by a thread that did not allocate them. */
static _Atomic (gpointer) slots[4096];
static atomic_bool must_stop;

static void
swap_blocks (guint32 seed, guint n_swaps)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);

  for (guint i = 0; i < n_swaps; i++)
    {
      gpointer block = filled_new (sizes[g_rand_int (rand) % G_N_ELEMENTS (sizes)]);

      block = atomic_exchange (&slots[g_rand_int (rand) % G_N_ELEMENTS (slots)], block);
      g_clear_pointer (&block, filled_free);
    }
}

static void
empty_slots (void)
{
  for (guint i = 0; i < G_N_ELEMENTS (slots); i++)
    if (slots[i] != NULL)
      filled_free (atomic_exchange (&slots[i], NULL));
}

static gpointer
swap_main (gpointer seed)
{
  swap_blocks (GPOINTER_TO_UINT (seed), 20000);

  return NULL;
}

static void
test_blocks_never_overlap (void)
{
  GThread *threads[N_THREADS];

  for (guint i = 0; i < N_THREADS; i++)
    threads[i] = g_thread_new ("swap", swap_main, GUINT_TO_POINTER (g_test_rand_int ()));
  for (guint i = 0; i < N_THREADS; i++)
    g_thread_join (threads[i]);

  empty_slots ();
}

/* Memory */

static gpointer
get_page (gpointer block)
{
  return (char *) block - GPOINTER_TO_SIZE (block) % (gsize) sysconf (_SC_PAGESIZE);
}

static gsize
get_resident_size (GHashTable *pages)
{
  GHashTableIter iter;
  gpointer page;
  gsize count = 0;
  guint8 is_resident;

  g_hash_table_iter_init (&iter, pages);
  while (g_hash_table_iter_next (&iter, &page, NULL))
    count += mincore (page, 1, &is_resident) == 0 && (is_resident & 1);

  return count * (gsize) sysconf (_SC_PAGESIZE);
}

static void
test_neighbours_of_a_kept_block_are_reused (void)
{
  g_autoptr (GPtrArray) kept = g_ptr_array_new_with_free_func (filled_free);
  g_autoptr (GHashTable) pages = g_hash_table_new (NULL, NULL);

  if (skip_without_pages ())
    return;

  for (guint i = 0; i < 1000 * 1000; i++)
    {
      gpointer block = filled_new (112);

      if (i % 100 != 0)
        filled_free (block);
      else
        {
          g_ptr_array_add (kept, block);
          g_hash_table_add (pages, get_page (block));
        }
    }

  g_assert_cmpuint (get_resident_size (pages) / kept->len, <, 256);
}

/* Every chunk keeps a few blocks, so none can simply be unmapped. */
static void
test_a_burst_goes_back_around_kept_blocks (gconstpointer size_data)
{
  gsize size = GPOINTER_TO_SIZE (size_data);
  g_autoptr (GPtrArray) kept = g_ptr_array_new_with_free_func (filled_free);
  g_autoptr (GPtrArray) burst = g_ptr_array_new_with_free_func (filled_free);
  g_autoptr (GHashTable) pages = g_hash_table_new (NULL, NULL);

  if (skip_without_pages ())
    return;

  for (gsize i = 0; i < BURST_SIZE / size; i++)
    {
      gpointer block = filled_new (size);

      g_ptr_array_add (i % (MEGABYTE / size) == 0 ? kept : burst, block);
      g_hash_table_add (pages, get_page (block));
    }

  g_ptr_array_set_size (burst, 0);
  tp_heap_trim_before_exit ();
  g_assert_cmpint (tp_heap_trim (), ==, TP_NEVER);
  g_assert_cmpuint (get_resident_size (pages), <,
                    g_hash_table_size (pages) * (gsize) sysconf (_SC_PAGESIZE) / 5);

  /* What was given back can be used again. */
  for (gsize i = 0; i < BURST_SIZE / size / 4; i++)
    g_ptr_array_add (burst, filled_new (size));
}

static gpointer
allocate_one (gpointer data)
{
  return filled_new (208);
}

static void
test_a_thread_that_exits_leaves_its_blocks (void)
{
  g_autoptr (GPtrArray) kept = g_ptr_array_new_with_free_func (filled_free);

  if (skip_without_pages ())
    return;

  for (guint i = 0; i < 10; i++)
    {
      g_ptr_array_add (kept, g_thread_join (g_thread_new ("once", allocate_one, NULL)));
      g_assert_true (get_page (kept->pdata[i]) == get_page (kept->pdata[0]));
    }
}

/* Forking */

static gpointer
churn_main (gpointer n_started)
{
  counter_add (n_started);
  while (!must_stop)
    tp_block_free (tp_block_alloc (4096), 4096);

  return NULL;
}

static void
test_a_child_can_allocate_and_free (void)
{
  Counter n_started = { 0 };
  GThread *thread;

  if (skip_without_pages ())
    return;

  /* That thread is inside the heap's lock for much of the time. */
  swap_blocks (g_test_rand_int (), 100);
  thread = g_thread_new ("churn", churn_main, &n_started);
  counter_wait (&n_started, 1);

  for (guint i = 0; i < 50; i++)
    {
      pid_t child = fork ();
      int status;

      if (child == 0)
        {
          alarm (PATIENCE / G_USEC_PER_SEC);
          swap_blocks (i, 100);
          empty_slots ();
          _exit (0);
        }

      g_assert_cmpint (waitpid (child, &status, 0), ==, child);
      g_assert_cmpint (status, ==, 0);
    }

  must_stop = TRUE;
  g_thread_join (thread);
  empty_slots ();
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  g_test_add_func ("/blocks/never-overlap", test_blocks_never_overlap);
  g_test_add_func ("/blocks/neighbours-of-a-kept-block-are-reused",
                   test_neighbours_of_a_kept_block_are_reused);
  g_test_add_data_func ("/blocks/a-burst-goes-back-around-kept-blocks/small", GSIZE_TO_POINTER (96),
                        test_a_burst_goes_back_around_kept_blocks);
  g_test_add_data_func ("/blocks/a-burst-goes-back-around-kept-blocks/large",
                        GSIZE_TO_POINTER (12616), test_a_burst_goes_back_around_kept_blocks);
  g_test_add_func ("/blocks/a-thread-that-exits-leaves-its-blocks",
                   test_a_thread_that_exits_leaves_its_blocks);
  g_test_add_func ("/blocks/a-child-can-allocate-and-free", test_a_child_can_allocate_and_free);

  return g_test_run ();
}
