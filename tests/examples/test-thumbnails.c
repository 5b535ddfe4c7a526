/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Runs the thumbnails example's own main(), and plays the user from inside its main loop. */

#include "pictures.h"
#include "probe.h"
#include "test-support.h"

#define N_WORKERS 2

int thumbnails_main (int argc, char **argv);

typedef void (*Scenario) (GtkWidget *window);

static char *pictures;

/* Looking at the window */

static void
collect_mapped (GtkWidget *widget, GType type, GPtrArray *found)
{
  if (gtk_widget_get_mapped (widget) && G_TYPE_CHECK_INSTANCE_TYPE (widget, type))
    g_ptr_array_add (found, widget);

  for (GtkWidget *child = gtk_widget_get_first_child (widget); child != NULL;
       child = gtk_widget_get_next_sibling (child))
    collect_mapped (child, type, found);
}

static GPtrArray *
get_cells_in_view (GtkWidget *window)
{
  GPtrArray *cells = g_ptr_array_new ();

  collect_mapped (window, g_type_from_name ("ThumbnailCell"), cells);

  return cells;
}

static int
count_cells_in_view (GtkWidget *window)
{
  g_autoptr (GPtrArray) cells = get_cells_in_view (window);

  return (int) cells->len;
}

static gpointer
get_part (GtkWidget *window, const char *name)
{
  return gtk_widget_get_template_child (window, G_OBJECT_TYPE (window), name);
}

static gboolean
says (GtkWidget *window, const char *label, const char *text)
{
  return strstr (gtk_label_get_text (get_part (window, label)), text) != NULL;
}

static void
wait_for_frame (GtkWidget *window)
{
  GdkFrameClock *clock = gtk_widget_get_frame_clock (window);
  gint64 frame = gdk_frame_clock_get_frame_counter (clock);

  gtk_widget_queue_draw (window);
  iterate_until (gdk_frame_clock_get_frame_counter (clock) > frame);
}

/* Waits until each cell in view has an outcome, and checks that it is that of its own file.
 * Returns the highest number in view. */
static guint
check_view (GtkWidget *window)
{
  g_autoptr (GPtrArray) cells = NULL;
  guint highest = 0, n_damaged = 0;

  iterate_until (count_cells_in_view (window) > 0);
  wait_for_frame (window);
  iterate_until (probe.n_delivered == probe.n_submitted);
  cells = get_cells_in_view (window);

  for (guint i = 0; i < cells->len; i++)
    {
      GtkWidget *image = gtk_widget_get_first_child (cells->pdata[i]);
      const char *name = gtk_label_get_text (GTK_LABEL (gtk_widget_get_next_sibling (image)));
      guint number = g_ascii_strtoull (name, NULL, 10);
      gboolean is_damaged = picture_is_damaged (number);

      g_assert_cmpint (gtk_widget_has_css_class (image, "unreadable"), ==, is_damaged);
      g_assert_cmpint (gtk_widget_get_tooltip_text (image) != NULL, ==, is_damaged);
      if (!is_damaged)
        assert_is_thumbnail_of (GDK_TEXTURE (gtk_image_get_paintable (GTK_IMAGE (image))), number);

      n_damaged += is_damaged;
      highest = MAX (highest, number);
    }

  g_assert_cmpuint (n_damaged, >, 0);

  return highest;
}

/* Acting */

static void
scroll_by (GtkWidget *window, double n_pages)
{
  GtkAdjustment *scroll = gtk_scrollable_get_vadjustment (get_part (window, "grid"));

  gtk_adjustment_set_value (scroll, gtk_adjustment_get_value (scroll) +
                                        n_pages * gtk_adjustment_get_page_size (scroll));
  wait_for_frame (window);
}

/* Leaves the first page decoded, the workers in the middle of a later one, and its rest queued. */
static void
get_stuck (GtkWidget *window)
{
  int n_textures;

  check_view (window);
  n_textures = probe.n_textures;
  tp_executor_set_maximum_pool_size (probe.pool, N_WORKERS);
  tp_executor_set_core_pool_size (probe.pool, N_WORKERS);
  iterate_until (tp_executor_get_pool_size (probe.pool) <= N_WORKERS);

  probe_hold_workers (TRUE);
  scroll_by (window, 5);
  iterate_until (probe.n_textures == n_textures + N_WORKERS);
  g_assert_cmpuint (tp_executor_get_queue_length (probe.pool), >, 0);
}

/* Scenarios. The window is closed after each, and held workers are let go only after that. */

static void
decodes_only_the_view (GtkWidget *window)
{
  g_autofree char *counts = NULL;

  g_assert_cmpuint (check_view (window), <, 50);
  g_assert_cmpint (probe.n_submitted, ==, count_cells_in_view (window));
  g_assert_true (says (window, "status", G_STRINGIFY (N_PICTURES) " pictures"));

  counts = g_strdup_printf ("0 queued · %d completed", probe.n_submitted);
  iterate_until (says (window, "counts", counts));
  iterate_until (gtk_progress_bar_get_fraction (get_part (window, "progress")) == 1);
}

static void
scrolls_through_everything (GtkWidget *window)
{
  while (check_view (window) < N_PICTURES - 1)
    scroll_by (window, 1);

  g_assert_cmpint (probe.n_submitted, >=, N_PICTURES);
  g_assert_cmpint (probe.n_alive, <, N_PICTURES / 3);
}

static void
jumps_about (GtkWidget *window)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);

  check_view (window);

  for (int i = 1; i <= 100; i++)
    {
      scroll_by (window, g_rand_double_range (random, -1, 1.2) * (i % 3 == 0 ? 30 : 1));
      if (i % 10 == 0)
        check_view (window);
    }
}

static void
cancels_what_leaves (GtkWidget *window)
{
  int n_queued;

  get_stuck (window);
  iterate_until (says (window, "counts", "2 of 2 workers busy"));
  iterate_until (gtk_progress_bar_get_fraction (get_part (window, "progress")) < 1);
  n_queued = (int) tp_executor_get_queue_length (probe.pool);

  /* Two pages on, the old cells are still bound to their files. Fifty on, they are reused. */
  scroll_by (window, 2);
  iterate_until (probe.n_cancelled >= n_queued);
  scroll_by (window, 50);
  g_assert_cmpint (tp_executor_get_queue_length (probe.pool), ==, count_cells_in_view (window));

  /* The two pictures that were under way must not turn up in the cells that had asked for them. */
  probe_hold_workers (FALSE);
  check_view (window);
  scroll_by (window, -52);
  check_view (window);
}

static void
closes_with_results_undelivered (GtkWidget *window)
{
  get_stuck (window);
  probe_hold_workers (FALSE);
  poll_until (tp_executor_get_completed_task_count (probe.pool) ==
              tp_executor_get_task_count (probe.pool));
  g_assert_cmpint (probe.n_delivered, <, probe.n_submitted);
}

static void
closes_at_once (GtkWidget *window)
{
  g_assert_true (says (window, "status", "Reading"));
}

static void
leaves_another_window_alone (GtkWidget *window)
{
  GApplication *application = g_application_get_default ();
  g_autoptr (GFile) folder = g_file_new_for_path (pictures);
  GtkWidget *other;

  check_view (window);
  g_application_open (application, &folder, 1, "");
  other = gtk_application_get_windows (GTK_APPLICATION (application))->data;
  g_assert_true (other != window);

  get_stuck (other);
  scroll_by (window, 9);
  gtk_window_close (GTK_WINDOW (other));
  probe_hold_workers (FALSE);
  check_view (window);
}

static void
reports_a_missing_folder (GtkWidget *window)
{
  iterate_until (says (window, "status", g_strerror (ENOENT)));
  g_assert_cmpint (probe.n_submitted, ==, 0);
}

/* Running the program */

static gboolean
play_cb (gpointer scenario)
{
  GtkWindow *window =
      gtk_application_get_windows (GTK_APPLICATION (g_application_get_default ()))->data;

  probe_watch (window);
  (*(Scenario *) scenario) (GTK_WIDGET (window));
  gtk_window_close (window);
  probe_hold_workers (FALSE);

  return G_SOURCE_REMOVE;
}

typedef struct
{
  const char *path;
  Scenario scenario;
  const char *subfolder;
} Test;

static void
run_program (gconstpointer data)
{
  const Test *test = data;
  Scenario scenario = test->scenario;
  g_autofree char *folder = g_build_filename (pictures, test->subfolder, NULL);
  char *argv[] = { (char *) "thumbnails", folder, NULL };

  probe = (Probe){ 0 };
  g_idle_add_full (G_PRIORITY_HIGH, play_cb, &scenario, NULL);
  g_assert_cmpint (thumbnails_main (2, argv), ==, 0);

  g_assert_cmpint (probe.n_delivered, ==, probe.n_submitted);
  g_assert_cmpint (probe.n_alive, ==, 0);
  g_assert_null (probe.pool);
}

int
main (int argc, char **argv)
{
  static const Test tests[] = {
    { "/thumbnails/decodes-only-the-view", decodes_only_the_view },
    { "/thumbnails/scrolls-through-everything", scrolls_through_everything },
    { "/thumbnails/jumps-about", jumps_about },
    { "/thumbnails/cancels-what-leaves", cancels_what_leaves },
    { "/thumbnails/closes-mid-work", get_stuck },
    { "/thumbnails/closes-with-results-undelivered", closes_with_results_undelivered },
    { "/thumbnails/closes-at-once", closes_at_once },
    { "/thumbnails/leaves-another-window-alone", leaves_another_window_alone },
    { "/thumbnails/reports-a-missing-folder", reports_a_missing_folder, "missing" },
  };
  int status;

  /* Nothing of the user's desktop takes part. */
  g_setenv ("DBUS_SESSION_BUS_ADDRESS", "disabled:", TRUE);
  g_setenv ("GDK_BACKEND", "x11", TRUE);
  g_setenv ("GDK_SCALE", "1", TRUE);
  g_setenv ("GSETTINGS_BACKEND", "memory", TRUE);
  g_setenv ("GSK_RENDERER", "cairo", TRUE);
  g_setenv ("GTK_A11Y", "none", TRUE);
  g_setenv ("LC_ALL", "C.UTF-8", TRUE);

  /* This makes warnings fatal. */
  g_test_init (&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS (tests); i++)
    g_test_add_data_func (tests[i].path, &tests[i], run_program);

  pictures = pictures_create ();
  status = g_test_run ();
  pictures_remove (pictures);
  g_free (pictures);

  return status;
}
