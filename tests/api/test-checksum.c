/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpChecksumTask. */

#include "harness.h"

#include <unistd.h>

static void
remove_file (gpointer path)
{
  unlink (path);
  g_free (path);
}

/* Makes a temporary file whose name starts with @name, and which is removed after the test. */
static GFile *
make_file (const char *name, const char *contents, gsize size)
{
  g_autofree char *pattern = g_strconcat (name, "-XXXXXX", NULL);
  char *path;
  int fd = g_file_open_tmp (pattern, &path, NULL);

  g_assert_no_errno (fd);
  g_test_queue_destroy (remove_file, path);
  g_assert_cmpint (write (fd, contents, size), ==, size);
  close (fd);

  return g_file_new_for_path (path);
}

static TpFuture *
run (TpTask *task)
{
  g_autoptr (Pool) pool = tp_executor_new_single ();

  return submit_task (pool, task);
}

static void
assert_checksum (TpTask *task, const char *expected)
{
  g_autoptr (TpFuture) future = run (task);

  assert_succeeds (future);
  g_assert_cmpstr (g_value_get_string (tp_future_get_value (future)), ==, expected);
  g_assert_cmpfloat (tp_task_get_progress (task), ==, 1);
}

static void
assert_fails (TpTask *task, GIOErrorEnum code)
{
  g_autoptr (TpFuture) future = run (task);

  assert_ends_with (future, G_IO_ERROR, code);
}

TEST (the_default_is_sha256_and_any_file_name_will_do)
{
  g_autoptr (GFile) file = make_file ("-a b\n\xff%41", "abc", 3);
  g_autoptr (TpTask) task = g_object_new (TP_TYPE_CHECKSUM_TASK, "file", file, NULL);

  assert_checksum (task, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST (every_type_is_right_for_sizes_around_a_buffer)
{
  static const gsize sizes[] = { 0, 1, 65535, 65536, 65537, 300000 };
  g_autofree char *contents = g_malloc (300000);

  for (gsize i = 0; i < 300000; i++)
    contents[i] = (char) (i % 251);

  for (guint i = 0; i < G_N_ELEMENTS (sizes); i++)
    for (GChecksumType type = G_CHECKSUM_MD5; type <= G_CHECKSUM_SHA384; type++)
      {
        g_autoptr (GFile) file = make_file ("data", contents, sizes[i]);
        g_autoptr (TpTask) task = tp_checksum_task_new (file, type);
        g_autofree char *expected =
            g_compute_checksum_for_data (type, (guchar *) contents, sizes[i]);

        assert_checksum (task, expected);
      }
}

TEST (the_properties_are_those_of_construction)
{
  Counter n_finalized = { 0 };
  GFile *file = g_file_new_for_path ("name");
  TpTask *task = tp_checksum_task_new (file, G_CHECKSUM_SHA1);
  GFile *read_file;
  int type;

  g_object_get (task, "file", &read_file, "checksum-type", &type, NULL);
  g_assert_true (read_file == file && tp_checksum_task_get_file (TP_CHECKSUM_TASK (task)) == file);
  g_assert_cmpint (type, ==, G_CHECKSUM_SHA1);
  g_assert_cmpint (tp_checksum_task_get_checksum_type (TP_CHECKSUM_TASK (task)), ==, type);

  count_finalization (file, &n_finalized);
  g_object_unref (read_file);
  g_object_unref (file);
  g_object_unref (task);
  g_assert_cmpint (counter_get (&n_finalized), ==, 1);
}

TEST (each_run_reads_the_file_as_it_is_then)
{
  g_autoptr (GFile) file = make_file ("data", "", 0);
  g_autoptr (TpTask) task = tp_checksum_task_new (file, G_CHECKSUM_MD5);

  assert_checksum (task, "d41d8cd98f00b204e9800998ecf8427e");
  g_assert_true (g_file_set_contents (g_file_peek_path (file), "abc", 3, NULL));
  assert_checksum (task, "900150983cd24fb0d6963f7d28e17f72");
  g_assert_true (g_file_delete (file, NULL, NULL));
  assert_fails (task, G_IO_ERROR_NOT_FOUND);
}

TEST (a_directory_no_file_or_an_unknown_type_is_an_error)
{
  g_autoptr (GFile) file = make_file ("data", "", 0);
  g_autoptr (GFile) directory = g_file_get_parent (file);
  g_autoptr (TpTask) of_directory = tp_checksum_task_new (directory, G_CHECKSUM_MD5);
  g_autoptr (TpTask) of_nothing = g_object_new (TP_TYPE_CHECKSUM_TASK, NULL);
  g_autoptr (TpTask) unknown = tp_checksum_task_new (file, (GChecksumType) G_MAXINT);

  assert_fails (of_directory, G_IO_ERROR_IS_DIRECTORY);
  assert_fails (of_nothing, G_IO_ERROR_INVALID_ARGUMENT);
  assert_fails (unknown, G_IO_ERROR_INVALID_ARGUMENT);
}

TEST (a_huge_file_reports_progress_and_can_be_interrupted)
{
  g_autoptr (GFile) file = make_file ("sparse", "", 0);
  g_autoptr (Pool) pool = tp_executor_new_single ();
  g_autoptr (TpTask) task = tp_checksum_task_new (file, G_CHECKSUM_SHA256);
  g_autoptr (TpFuture) future = NULL;

  g_assert_no_errno (truncate (g_file_peek_path (file), (off_t) 1 << 38));
  future = submit_task (pool, task);
  poll_until (tp_task_get_progress (task) > 0);

  g_ptr_array_unref (tp_executor_shutdown_now (pool));
  assert_cancelled (future);
  g_assert_cmpfloat (tp_task_get_progress (task), <, 1);
}
