/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Prints what `find -H DIR -type f -exec sha256sum {} +` prints, hashing on every processor.
 *
 * The main loop walks the tree, and takes a step only when the pool has room for another task, so
 * the walk never gets far ahead of the hashing. Every function here runs on the main thread.
 *
 *   cc hash-tree.c -o hash-tree $(pkg-config --cflags --libs tpool-1.0)
 */

#define _XOPEN_SOURCE 700 /* for lstat() and realpath() under -std=c11 */

#include <dirent.h>
#include <errno.h>
#include <glib-unix.h>
#include <locale.h>
#include <stdio.h>
#include <sys/stat.h>
#include <tpool/tpool.h>

#define QUEUE_CAPACITY 256
#define MAX_OPEN_FOLDERS 32
#define GRACE_TIME (100 * G_TIME_SPAN_MILLISECOND)
#define PROGRESS_INTERVAL_MS 100
#define EXIT_USAGE 2
#define EXIT_INTERRUPTED (128 + SIGINT)

typedef struct
{
  char *path;
  DIR *entries;
} Folder;

typedef struct
{
  GMainLoop *loop;
  TpExecutor *pool;

  const char *root; /* as it was typed, which is how every path is printed */
  char *real_root;  /* GFile resolves "link/.." as text, so it is given this instead */
  GQueue open;      /* of Folder, the innermost first */
  GQueue postponed; /* of paths: folders that were found while too many were open */

  gboolean has_walked;
  guint n_pending;
  guint64 n_hashed;
  gboolean shows_progress;
  int status;
} App;

typedef struct
{
  App *app;
  char *path;
} Job;

/* Output */

static gboolean
show_progress_cb (gpointer data)
{
  App *app = data;

  g_printerr ("\033[K%" G_GUINT64_FORMAT " hashed, %u running, %u queued\r", app->n_hashed,
              tp_executor_get_active_count (app->pool), tp_executor_get_queue_length (app->pool));
  app->shows_progress = TRUE;

  return G_SOURCE_CONTINUE;
}

static void
erase_progress (App *app)
{
  if (app->shows_progress)
    g_printerr ("\033[K");
  app->shows_progress = FALSE;
}

static void
report_error (App *app, const char *subject, const char *reason)
{
  g_autofree char *message = g_strdup_printf ("%s: %s", subject, reason);
  g_autofree char *text = g_utf8_make_valid (message, -1);

  /* A file's name must not be able to command the terminal. */
  for (char *c = text; *c != '\0'; c = g_utf8_next_char (c))
    if (g_unichar_iscntrl (g_utf8_get_char (c)))
      memset (c, '?', g_utf8_next_char (c) - c);

  erase_progress (app);
  g_printerr ("hash-tree: %s\n", text);
  app->status = MAX (app->status, EXIT_FAILURE);
}

/* Not g_print(), which would convert the name's bytes to the locale's encoding. */
static gboolean
print_checksum (const char *checksum, const char *path)
{
  g_autoptr (GString) name = g_string_new (path);
  guint n_escapes = g_string_replace (name, "\\", "\\\\", 0);

  n_escapes += g_string_replace (name, "\n", "\\n", 0);
  n_escapes += g_string_replace (name, "\r", "\\r", 0);

  return printf ("%s%s  %s\n", n_escapes > 0 ? "\\" : "", checksum, name->str) >= 0 &&
         fflush (stdout) == 0;
}

/* Stopping */

static void
closed_cb (GObject *pool, GAsyncResult *result, gpointer data)
{
  App *app = data;
  g_autoptr (GError) error = NULL;

  if (!tp_executor_close_finish (TP_EXECUTOR (pool), result, NULL, &error))
    report_error (app, "Cannot stop", error->message);

  g_main_loop_quit (app->loop);
}

/* The pool takes nothing new, and what has not ended after the grace time is cancelled. */
static void
stop (App *app)
{
  if (!tp_executor_is_shutdown (app->pool))
    tp_executor_close_async (app->pool, GRACE_TIME, NULL, closed_cb, app);
}

static void
stop_if_done (App *app)
{
  if (app->has_walked && app->n_pending == 0)
    stop (app);
}

static gboolean
interrupted_cb (gpointer data)
{
  App *app = data;

  app->status = EXIT_INTERRUPTED;
  stop (app);

  return G_SOURCE_CONTINUE;
}

/* Hashing */

static void
hashed_cb (GObject *pool, GAsyncResult *result, gpointer data)
{
  g_autofree Job *job = data;
  g_autofree char *path = job->path;
  g_autoptr (GError) error = NULL;
  const GValue *checksum = tp_executor_run_finish (TP_EXECUTOR (pool), result, &error);
  App *app = job->app;

  if (checksum != NULL && !ferror (stdout))
    {
      app->n_hashed++;
      erase_progress (app);
      if (!print_checksum (g_value_get_string (checksum), path))
        {
          report_error (app, "Cannot write", g_strerror (errno));
          stop (app);
        }
    }
  else if (error != NULL && !g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    report_error (app, path, error->message);

  app->n_pending--;
  stop_if_done (app);
}

static void
hash_file (App *app, const char *path)
{
  const char *below_root = path + strlen (app->root);
  g_autoptr (GFile) file = g_file_new_build_filename (app->real_root, below_root, NULL);
  g_autoptr (TpTask) task = tp_checksum_task_new (file, G_CHECKSUM_SHA256);
  Job *job = g_new (Job, 1);

  *job = (Job){ app, g_strdup (path) };
  app->n_pending++;
  tp_executor_run_async (app->pool, task, NULL, hashed_cb, job);
}

/* Walking */

static void
folder_free (gpointer data)
{
  Folder *folder = data;

  closedir (folder->entries);
  g_free (folder->path);
  g_free (folder);
}

static void
enter_folder (App *app, const char *path)
{
  DIR *entries = opendir (path);
  Folder *folder;

  if (entries == NULL)
    {
      report_error (app, path, g_strerror (errno));
      return;
    }

  folder = g_new (Folder, 1);
  *folder = (Folder){ g_strdup (path), entries };
  g_queue_push_head (&app->open, folder);
}

static void
visit (App *app, const Folder *folder, const char *name)
{
  const char *separator = g_str_has_suffix (folder->path, "/") ? "" : "/";
  g_autofree char *path = g_strconcat (folder->path, separator, name, NULL);
  struct stat info;

  if (lstat (path, &info) != 0)
    report_error (app, path, g_strerror (errno));
  else if (S_ISREG (info.st_mode))
    hash_file (app, path);
  else if (S_ISDIR (info.st_mode) && app->open.length < MAX_OPEN_FOLDERS)
    enter_folder (app, path);
  else if (S_ISDIR (info.st_mode))
    g_queue_push_head (&app->postponed, g_steal_pointer (&path));
}

/* Submits at most one task. Returns whether there is more to walk. */
static gboolean
take_step (App *app)
{
  Folder *folder = g_queue_peek_head (&app->open);
  struct dirent *entry;

  if (folder == NULL)
    {
      g_autofree char *path = g_queue_pop_head (&app->postponed);

      if (path != NULL)
        enter_folder (app, path);
      return path != NULL;
    }

  errno = 0;
  entry = readdir (folder->entries); /* NOLINT(concurrency-mt-unsafe): no other thread has it */
  if (entry == NULL)
    {
      if (errno != 0)
        report_error (app, folder->path, g_strerror (errno));
      folder_free (g_queue_pop_head (&app->open));
    }
  else if (!g_str_equal (entry->d_name, ".") && !g_str_equal (entry->d_name, ".."))
    visit (app, folder, entry->d_name);

  return TRUE;
}

static void
room_cb (GObject *pool, GAsyncResult *result, gpointer data)
{
  App *app = data;

  /* The wait fails once the pool is shut down, and that ends the walk too. */
  if (tp_executor_wait_for_room_finish (TP_EXECUTOR (pool), result, NULL) && take_step (app))
    {
      tp_executor_wait_for_room_async (app->pool, NULL, room_cb, app);
      return;
    }

  app->has_walked = TRUE;
  stop_if_done (app);
}

static int
hash_tree (const char *root)
{
  guint n_workers = g_get_num_processors ();
  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
  g_autoptr (TpExecutor) pool = tp_executor_new (n_workers, n_workers, 0, QUEUE_CAPACITY);
  App app = { .loop = loop, .pool = pool, .root = root, .real_root = realpath (root, NULL) };
  guint interrupt_id, progress_id;

  if (app.real_root == NULL)
    {
      report_error (&app, root, g_strerror (errno));
      return app.status;
    }

  interrupt_id = g_unix_signal_add (SIGINT, interrupted_cb, &app);
  progress_id =
      isatty (STDERR_FILENO) ? g_timeout_add (PROGRESS_INTERVAL_MS, show_progress_cb, &app) : 0;

  if (g_file_test (root, G_FILE_TEST_IS_REGULAR))
    hash_file (&app, root);
  else
    enter_folder (&app, root);

  tp_executor_wait_for_room_async (pool, NULL, room_cb, &app);
  g_main_loop_run (loop);

  erase_progress (&app);
  g_printerr ("hash-tree: %" G_GUINT64_FORMAT " hashed; tasks: %" G_GUINT64_FORMAT
              " completed, %" G_GUINT64_FORMAT " rejected; workers: %u\n",
              app.n_hashed, tp_executor_get_completed_task_count (pool),
              tp_executor_get_rejected_count (pool), tp_executor_get_largest_pool_size (pool));

  g_clear_handle_id (&progress_id, g_source_remove);
  g_clear_handle_id (&interrupt_id, g_source_remove);
  g_queue_clear_full (&app.open, folder_free);
  g_queue_clear_full (&app.postponed, g_free);
  free (app.real_root);

  return app.status;
}

int
main (int argc, char **argv)
{
  /* There are no options, so that a folder's name may start with a dash. */
  int first = argc > 1 && g_str_equal (argv[1], "--") ? 2 : 1;
  gboolean wants_help = argc == 2 && g_str_equal (argv[1], "--help");

  setlocale (LC_ALL, ""); /* NOLINT(concurrency-mt-unsafe): no other thread exists yet */

  if (wants_help || argc > first + 1)
    {
      fputs ("Usage: hash-tree [DIR]\nPrints the SHA-256 of every regular file under DIR.\n",
             wants_help ? stdout : stderr);
      return wants_help ? EXIT_SUCCESS : EXIT_USAGE;
    }

  return hash_tree (argc > first ? argv[first] : ".");
}
