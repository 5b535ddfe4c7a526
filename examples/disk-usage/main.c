/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* disk-usage [FOLDER…] lists the folders below each one, or below the current one, by size.
 *
 *   du-walk.c    a tree of tasks in one group, whose results go into a channel
 *   du-window.c  the channel feeding a sorted list; progress, pause and stop
 *   du-folder.c  one folder and its totals
 */

#include "du-window.h"

static void
open_cb (GtkApplication *application, GFile **folders, int n_folders, char *hint)
{
  for (int i = 0; i < n_folders; i++)
    {
      const char *path = g_file_peek_path (folders[i]);
      GtkWindow *window;

      if (path == NULL)
        {
          g_autofree char *uri = g_file_get_uri (folders[i]);

          g_printerr ("%s is not a local folder\n", uri);
          continue;
        }

      window = du_window_new (path);
      gtk_window_set_application (window, application);
      gtk_window_present (window);
    }
}

static void
activate_cb (GApplication *application)
{
  g_autoptr (GFile) folder = g_file_new_for_path (".");

  g_application_open (application, &folder, 1, "");
}

int
main (int argc, char **argv)
{
  g_autoptr (GtkApplication) application = gtk_application_new (
      "org.example.DiskUsage", G_APPLICATION_HANDLES_OPEN | G_APPLICATION_NON_UNIQUE);

  g_application_set_option_context_parameter_string (G_APPLICATION (application), "[FOLDER…]");
  g_signal_connect (application, "open", G_CALLBACK (open_cb), NULL);
  g_signal_connect (application, "activate", G_CALLBACK (activate_cb), NULL);

  return g_application_run (G_APPLICATION (application), argc, argv);
}
