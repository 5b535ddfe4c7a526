/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The disk-usage example's window, compared with du(1).
 *
 * With `-m perf` it also scans /usr, and reports the longest gap between two frames. */

#include "du-folder.h"
#include "du-window.h"
#include "test-support.h"

#include <unistd.h>

/* Run by the shell in an empty folder. The last part makes a path of more than PATH_MAX bytes. */
static const char make_tree_script[] =
    "mkdir -p big/inner empty '<b>&amp; %s' \"$(printf 'two\\nlines')\" \"$(printf 'bad\\377')\"\n"
    "head -c 300000 /dev/urandom > big/inner/file\n"
    "head -c 50000 /dev/urandom > \"$(printf 'bad\\377')/-file\"\n"
    "ln big/inner/file big/inner/hard-link\n"
    "ln big/inner/file big/hard-link\n"
    "ln -s /usr link-to-elsewhere; ln -s . loop; ln -s nowhere dangling\n"
    "truncate -s 1G sparse; mkfifo pipe\n"
    "mkdir -p locked/hidden unsearchable/hidden; chmod 0 locked; chmod 444 unsearchable\n"
    "mkdir many; (cd many; seq 1500 | xargs mkdir)\n"
    "mkdir -p deep/$(for i in $(seq 50); do printf '%0200d/' $i; done)\n";

#define N_FOLDERS_IN_TREE (1 + 8 + 1501 + 51)

static char *tree;

/* du fails for an unreadable folder, and still prints its total. */
static char *
run_shell (const char *folder, const char *script, gboolean must_succeed)
{
  const char *argv[] = { "sh", "-ec", script, NULL };
  char *output = NULL;
  int status;

  g_assert_true (g_spawn_sync (folder, (char **) argv, NULL,
                               G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL,
                               &output, NULL, &status, NULL));
  if (must_succeed)
    g_assert_cmpint (status, ==, 0);

  return output;
}

static guint64
ask_du (const char *folder)
{
  g_autofree char *output = run_shell (folder, "du -sB1 .", FALSE);

  return g_ascii_strtoull (output, NULL, 10);
}

/* Looking at the window */

static gpointer
get_part (GtkWindow *window, const char *name)
{
  return gtk_widget_get_template_child (GTK_WIDGET (window), DU_TYPE_WINDOW, name);
}

/* All of them, although the list shows only the first. */
static GListModel *
get_rows (GtkWindow *window)
{
  gpointer selection = gtk_list_view_get_model (get_part (window, "list"));

  return gtk_slice_list_model_get_model (
      GTK_SLICE_LIST_MODEL (gtk_no_selection_get_model (selection)));
}

static DuFolder *
get_row (GtkWindow *window, guint position)
{
  g_autoptr (DuFolder) folder = g_list_model_get_item (get_rows (window), position);

  return folder;
}

static const char *
get_status (GtkWindow *window)
{
  return gtk_label_get_text (get_part (window, "status"));
}

static void
click (GtkWindow *window, const char *name)
{
  g_assert_true (gtk_widget_get_sensitive (get_part (window, name)));
  g_signal_emit_by_name (get_part (window, name), "clicked");
}

static void
wait_for_scan (GtkWindow *window)
{
  iterate_until (gtk_widget_get_sensitive (get_part (window, "rescan")));
}

static void
wait_for_frame (GtkWindow *window)
{
  GdkFrameClock *clock = gtk_widget_get_frame_clock (GTK_WIDGET (window));
  gint64 frame = gdk_frame_clock_get_frame_counter (clock);

  gtk_widget_queue_draw (GTK_WIDGET (window));
  iterate_until (gdk_frame_clock_get_frame_counter (clock) > frame);
}

static void
assert_agrees_with_du (GtkWindow *window, const char *path)
{
  guint n_rows;

  wait_for_scan (window);
  n_rows = g_list_model_get_n_items (get_rows (window));

  g_assert_cmpstr (get_row (window, 0)->name, ==, path);
  g_assert_cmpuint (get_row (window, 0)->size, ==, ask_du (path));
  g_assert_cmpuint (get_row (window, 0)->n_folders, ==, n_rows);
  for (guint i = 1; i < n_rows; i++)
    g_assert_cmpuint (get_row (window, i)->size, <=, get_row (window, i - 1)->size);
}

static GtkWindow *
open_window (const char *path)
{
  GtkWindow *window = du_window_new (path);

  gtk_window_present (window);

  return window;
}

static void
close_window (GtkWindow *window)
{
  g_object_add_weak_pointer (G_OBJECT (window), (gpointer *) &window);
  gtk_window_destroy (window);
  iterate_until (window == NULL);
}

/* Until the main loop runs, the channel cannot take all of the tree's folders. So a scan that has
 * only just been started is sure not to have ended. */

static void
test_agrees_with_du (void)
{
  GtkWindow *window = open_window (tree);

  assert_agrees_with_du (window, tree);
  wait_for_frame (window);
  g_assert_cmpuint (get_row (window, 0)->n_folders, ==, N_FOLDERS_IN_TREE);
  g_assert_cmpfloat (
      gtk_adjustment_get_value (gtk_scrollable_get_vadjustment (get_part (window, "list"))), ==, 0);
  g_assert_true (g_str_has_suffix (get_status (window), ", 2 unreadable"));

  click (window, "rescan");
  assert_agrees_with_du (window, tree);
  close_window (window);
}

static void
test_pauses_and_goes_on (void)
{
  GtkWindow *window = open_window (tree);
  TpExecutor *pool = tp_executor_get_default ();

  click (window, "pause");
  poll_until ((iterate_all (), tp_executor_get_active_count (pool) == 0));
  wait_for_frame (window);
  g_assert_cmpstr (get_status (window), ==, "Scanning…");
  g_assert_cmpuint (g_list_model_get_n_items (get_rows (window)), <, N_FOLDERS_IN_TREE);

  click (window, "pause");
  assert_agrees_with_du (window, tree);
  close_window (window);
}

static void
test_stops_and_starts_again (gconstpointer is_paused)
{
  GtkWindow *window = open_window (tree);

  if (is_paused)
    click (window, "pause");
  click (window, "stop");
  wait_for_scan (window);
  g_assert_cmpstr (get_status (window), ==, "Stopped");

  click (window, "rescan");
  assert_agrees_with_du (window, tree);
  close_window (window);
}

/* A paused scan never ends by itself, and its callback has a reference to the window. */
static void
test_closes_in_mid_scan (gconstpointer is_paused)
{
  GtkWindow *window = open_window (tree);

  if (is_paused)
    click (window, "pause");
  close_window (window);
}

static void
test_reports_a_missing_folder (void)
{
  GtkWindow *window = open_window ("/no/such/folder");

  wait_for_scan (window);
  g_assert_cmpint (get_row (window, 0)->error_code, ==, ENOENT);
  close_window (window);
}

static void
test_window_closes_its_group (gconstpointer is_shown)
{
  g_autoptr (GtkWindow) window = g_object_ref (GTK_WINDOW (gtk_window_new ()));
  g_autoptr (TpTaskGroup) group = g_object_new (TP_TYPE_TASK_GROUP, "owner", window, NULL);
  Counter n_started = { 0 };
  g_autoptr (TpTask) task = tp_task_new (interruptible_work, &n_started, NULL);
  g_autoptr (TpFuture) future = tp_task_group_submit_task (group, task, NULL);

  if (is_shown)
    {
      gtk_window_present (window);
      gtk_widget_set_visible (GTK_WIDGET (window), FALSE);
    }
  counter_wait (&n_started, 1);
  g_assert_false (tp_task_group_is_closed (group));

  gtk_window_destroy (window);
  g_assert_true (tp_task_group_is_closed (group));
  assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_true (tp_task_group_wait (group, PATIENCE, NULL, NULL));
}

/* Frames */

typedef struct
{
  gint64 last;
  GTimeSpan longest_gap;
  guint n_frames;
} Frames;

static gboolean
count_frame (GtkWidget *window, GdkFrameClock *clock, gpointer data)
{
  Frames *frames = data;
  gint64 now = g_get_monotonic_time ();

  if (frames->n_frames++ > 0)
    frames->longest_gap = MAX (frames->longest_gap, now - frames->last);
  frames->last = now;

  return G_SOURCE_CONTINUE;
}

static void
test_usr (void)
{
  GtkWindow *window = open_window ("/usr");
  Frames frames = { 0 };

  /* The first frame loads the theme and the fonts. */
  wait_for_frame (window);
  gtk_widget_add_tick_callback (GTK_WIDGET (window), count_frame, &frames, NULL);
  g_test_timer_start ();
  wait_for_scan (window);

  g_test_message ("%s, in %.2f s and %u frames; longest gap %.1f ms", get_status (window),
                  g_test_timer_elapsed (), frames.n_frames, (double) frames.longest_gap / 1000);
  assert_agrees_with_du (window, "/usr");
  close_window (window);
}

int
main (int argc, char **argv)
{
  const uid_t nobody = 65534;
  int status;

  /* Nothing of the user's desktop takes part. */
  g_setenv ("DBUS_SESSION_BUS_ADDRESS", "disabled:", TRUE);
  g_setenv ("GDK_BACKEND", "x11", TRUE);
  g_setenv ("GSETTINGS_BACKEND", "memory", TRUE);
  g_setenv ("GSK_RENDERER", "cairo", TRUE);
  g_setenv ("GTK_A11Y", "none", TRUE);
  g_setenv ("LC_ALL", "C.UTF-8", TRUE);

  g_test_init (&argc, &argv, NULL);
  gtk_init ();

  /* No folder is unreadable to root. */
  if (getuid () == 0)
    g_assert_no_errno (setuid (nobody));

  g_test_add_func ("/disk-usage/agrees-with-du", test_agrees_with_du);
  g_test_add_func ("/disk-usage/pauses-and-goes-on", test_pauses_and_goes_on);
  g_test_add_data_func ("/disk-usage/stops/running", NULL, test_stops_and_starts_again);
  g_test_add_data_func ("/disk-usage/stops/paused", "yes", test_stops_and_starts_again);
  g_test_add_data_func ("/disk-usage/closes/running", NULL, test_closes_in_mid_scan);
  g_test_add_data_func ("/disk-usage/closes/paused", "yes", test_closes_in_mid_scan);
  g_test_add_func ("/disk-usage/reports-a-missing-folder", test_reports_a_missing_folder);
  g_test_add_data_func ("/window-closes-its-group/never-shown", NULL, test_window_closes_its_group);
  g_test_add_data_func ("/window-closes-its-group/hidden", "yes", test_window_closes_its_group);
  if (g_test_perf ())
    g_test_add_func ("/disk-usage/usr", test_usr);

  tree = g_dir_make_tmp ("disk-usage-XXXXXX", NULL);
  g_free (run_shell (tree, make_tree_script, TRUE));

  status = g_test_run ();

  g_free (run_shell (tree, "chmod 700 locked unsearchable; rm -r \"$PWD\"", TRUE));
  g_free (tree);

  return status;
}
