/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* thumbnails [FOLDER…] shows the pictures of each folder, or of the current one, in a grid.
 *
 *   main.c              the pool's life
 *   thumbnail-window.c  a group for each window, bound to a progress bar; the pool's live counts
 *   thumbnail-cell.c    submitting and cancelling as cells come into view and leave it
 *   thumbnail-task.c    the work
 */

#include "thumbnail-window.h"

static void
startup_cb (GApplication *application)
{
  g_autoptr (GtkCssProvider) style = gtk_css_provider_new ();

  gtk_css_provider_load_from_resource (style, "/org/example/Thumbnails/style.css");
  gtk_style_context_add_provider_for_display (gdk_display_get_default (),
                                              GTK_STYLE_PROVIDER (style),
                                              GTK_STYLE_PROVIDER_PRIORITY_APPLICATION);
  gtk_application_set_accels_for_action (GTK_APPLICATION (application), "window.close",
                                         (const char *[]){ "<Control>w", NULL });
}

static void
open_cb (GtkApplication *application, GFile **folders, int n_folders, char *hint, TpExecutor *pool)
{
  for (int i = 0; i < n_folders; i++)
    gtk_window_present (thumbnail_window_new (application, pool, folders[i]));
}

static void
activate_cb (GApplication *application)
{
  g_autoptr (GFile) folder = g_file_new_for_path (".");

  g_application_open (application, &folder, 1, "");
}

/* The windows are gone, so blocking is fine. This waits for the decodes that were interrupted, and
 * delivers their callbacks, so that everything is released although the main loop has ended. */
static void
shutdown_cb (GApplication *application, TpExecutor *pool)
{
  g_autoptr (GError) error = NULL;

  if (!tp_executor_close (pool, 5 * G_TIME_SPAN_SECOND, NULL, NULL, &error))
    g_warning ("%s", error->message);
}

int
main (int argc, char **argv)
{
  /* A worker for each processor, and nicer than the main thread, which draws. */
  g_autoptr (TpExecutor) pool =
      g_object_new (TP_TYPE_EXECUTOR, "name", "decode", "nice", 5, "keep-alive-time",
                    10 * G_TIME_SPAN_SECOND, "allow-core-thread-timeout", TRUE, NULL);
  g_autoptr (GtkApplication) application = gtk_application_new (
      "org.example.Thumbnails", G_APPLICATION_HANDLES_OPEN | G_APPLICATION_NON_UNIQUE);

  g_application_set_option_context_parameter_string (G_APPLICATION (application), "[FOLDER…]");
  g_signal_connect (application, "startup", G_CALLBACK (startup_cb), NULL);
  g_signal_connect (application, "open", G_CALLBACK (open_cb), pool);
  g_signal_connect (application, "activate", G_CALLBACK (activate_cb), NULL);
  g_signal_connect (application, "shutdown", G_CALLBACK (shutdown_cb), pool);

  return g_application_run (G_APPLICATION (application), argc, argv);
}
