/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Records this program with Sysprof's own recorder, and reads the marks back from the capture file.
 * Marks need none of the authorisation that sampling does. */

#include "test-support.h"

#include <sysprof.h>

#define RUN_TIME (5 * G_TIME_SPAN_MILLISECOND)

static const char *program;

static void
slow_work (TpFuture *future, gpointer data)
{
  g_usleep (RUN_TIME);
  tp_future_return_void (future);
}

static int
be_recorded (void)
{
  TpExecutor *executor = tp_executor_new_single ();
  g_autoptr (TpTask) task = tp_task_new (slow_work, NULL, NULL);
  g_autoptr (TpFuture) future = NULL;

  tp_task_set_name (task, "100%s marked");
  future = tp_executor_submit_task (executor, task, NULL);
  assert_succeeds (future);
  finish_executor (executor);

  return 0;
}

static void
record (const char *path)
{
  g_autoptr (SysprofCaptureWriter) writer = sysprof_capture_writer_new (path, 0);
  g_autoptr (SysprofSource) source = SYSPROF_SOURCE (sysprof_control_source_new ());
  g_autoptr (SysprofSpawnable) spawnable = sysprof_spawnable_new ();
  g_autoptr (GSubprocess) child = NULL;
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GError) error = NULL;
  g_auto (GStrv) environment = g_get_environ ();

  sysprof_spawnable_append_args (spawnable, (const char *[]){ program, "--be-recorded", NULL });
  sysprof_spawnable_set_environ (spawnable, (const char *const *) environment);
  sysprof_spawnable_set_cwd (spawnable, ".");
  sysprof_source_set_writer (source, writer);
  sysprof_source_modify_spawn (source, spawnable);
  sysprof_source_prepare (source);
  sysprof_source_start (source);

  child = sysprof_spawnable_spawn (spawnable, &error);
  g_assert_no_error (error);
  g_subprocess_wait_async (child, NULL, store_result, &result);
  iterate_until_set (&result);
  g_assert_true (g_subprocess_get_successful (child));

  iterate_all ();
  sysprof_source_stop (source);
  g_assert_true (sysprof_capture_writer_flush (writer));
}

static const SysprofCaptureMark *
read_own_mark (SysprofCaptureReader *reader)
{
  SysprofCaptureFrameType type;

  while (sysprof_capture_reader_peek_type (reader, &type))
    {
      const SysprofCaptureMark *mark;

      if (type != SYSPROF_CAPTURE_FRAME_MARK)
        g_assert_true (sysprof_capture_reader_skip (reader));
      else if (mark = sysprof_capture_reader_read_mark (reader), g_str_equal (mark->group, "tpool"))
        return mark;
    }

  return NULL;
}

static void
test_marks_reach_the_capture (void)
{
  g_autofree char *path = g_build_filename (g_get_user_cache_dir (), "test.syscap", NULL);
  g_autoptr (SysprofCaptureReader) reader = NULL;
  const SysprofCaptureMark *mark;
  gint64 begin = SYSPROF_CAPTURE_CURRENT_TIME;
  gint64 dequeued;

  g_assert_no_errno (g_mkdir_with_parents (g_get_user_cache_dir (), 0700));
  record (path);
  reader = sysprof_capture_reader_new (path);

  mark = read_own_mark (reader);
  g_assert_nonnull (mark);
  g_assert_cmpstr (mark->name, ==, "queued");
  g_assert_cmpstr (mark->message, ==, "100%s marked");
  g_assert_cmpint (mark->frame.time, >=, begin);
  dequeued = mark->frame.time + mark->duration;

  mark = read_own_mark (reader);
  g_assert_nonnull (mark);
  g_assert_cmpstr (mark->name, ==, "running");
  g_assert_cmpstr (mark->message, ==, "100%s marked");
  g_assert_cmpint (mark->frame.time, ==, dequeued);
  g_assert_cmpint (mark->duration, >=, 1000 * RUN_TIME);
  g_assert_cmpint (mark->frame.time + mark->duration, <=, SYSPROF_CAPTURE_CURRENT_TIME);

  g_assert_null (read_own_mark (reader));
}

int
main (int argc, char **argv)
{
  if (g_strcmp0 (argv[1], "--be-recorded") == 0)
    return be_recorded ();

  program = argv[0];
  sysprof_clock_init ();
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, NULL);
  g_test_add_func ("/capture/marks-reach-the-capture", test_marks_reach_the_capture);

  return g_test_run ();
}
