/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The walk: a task for each folder, which submits one for each of its subfolders.
 *
 * No task waits for another. The one that finishes the last part of a folder adds that folder to
 * its parent. Sizes are counted as du(1) does: the blocks in use, with a symbolic link as itself,
 * and a file that has several names only once.
 */

#include "du-walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHANNEL_CAPACITY 1024
#define BLOCK_SIZE 512

/* What the tasks share. */
typedef struct
{
  TpTaskGroup *group;
  TpChannel *summed;
  GMutex lock;
  GHashTable *seen; /* a GBytes of device and inode for each file that could be met again */
} Walk;

/* The data of one task. */
typedef struct
{
  Walk *walk;
  DuFolder *folder;
} Visit;

static void submit_visit (Walk *walk, DuFolder *folder);

static void
walk_clear (gpointer data)
{
  Walk *walk = data;

  g_object_unref (walk->group);
  g_object_unref (walk->summed);
  g_hash_table_unref (walk->seen);
  g_mutex_clear (&walk->lock);
}

static void
visit_free (gpointer data)
{
  g_autofree Visit *visit = data;

  g_atomic_rc_box_release_full (visit->walk, walk_clear);
  g_object_unref (visit->folder);
}

/* Reading a folder */

/* A file can be met again through a hard link, and a folder through a bind mount. */
static gboolean
is_new (Walk *walk, const struct stat *info)
{
  const guint64 id[] = { info->st_dev, info->st_ino };
  gboolean was_added;

  if (!S_ISDIR (info->st_mode) && info->st_nlink < 2)
    return TRUE;

  g_mutex_lock (&walk->lock);
  was_added = g_hash_table_add (walk->seen, g_bytes_new (id, sizeof id));
  g_mutex_unlock (&walk->lock);

  return was_added;
}

/* Goes in steps if the path is too long for one. Sets errno if it returns NULL. */
static DIR *
open_folder (DuFolder *folder)
{
  g_autofree char *path = du_folder_dup_path (folder);
  char *rest = path;
  int fd = AT_FDCWD;

  while (rest != NULL && fd != -1)
    {
      char *cut = strlen (rest) >= PATH_MAX ? g_strrstr_len (rest, PATH_MAX, "/") : NULL;
      int outer = fd;

      if (cut != NULL)
        *cut++ = '\0';
      fd = openat (outer, rest, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
      if (outer != AT_FDCWD)
        close (outer);
      rest = cut;
    }

  return fd != -1 ? fdopendir (fd) : NULL;
}

static void
add_entry (Walk *walk, DuFolder *folder, const char *name, const struct stat *info)
{
  guint64 size = (guint64) info->st_blocks * BLOCK_SIZE;

  if (S_ISDIR (info->st_mode))
    {
      g_autoptr (DuFolder) subfolder = du_folder_new (folder, name);

      subfolder->size = size;
      submit_visit (walk, subfolder);
    }
  else
    folder->size += size;
}

/* Returns an errno if something could not be read, and 0 otherwise. */
static int
read_entries (Walk *walk, DuFolder *folder, GCancellable *cancellable)
{
  DIR *dir = open_folder (folder);
  int error_code = 0;
  struct stat info;

  if (dir == NULL)
    return errno;

  /* Every other folder got its own blocks when it was found. */
  if (folder->parent == NULL && fstat (dirfd (dir), &info) == 0 && is_new (walk, &info))
    folder->size += (guint64) info.st_blocks * BLOCK_SIZE;

  while (!g_cancellable_is_cancelled (cancellable))
    {
      struct dirent *entry;

      errno = 0;
      entry = readdir (dir); /* NOLINT(concurrency-mt-unsafe): no other thread has this stream */
      if (entry == NULL)
        {
          error_code = errno != 0 ? errno : error_code;
          break;
        }

      if (g_str_equal (entry->d_name, ".") || g_str_equal (entry->d_name, ".."))
        continue;

      if (fstatat (dirfd (dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        error_code = errno;
      else if (is_new (walk, &info))
        add_entry (walk, folder, entry->d_name, &info);
    }

  closedir (dir);

  return error_code;
}

/* The tasks */

/* Ends one part of @folder, and so perhaps the folder, and so perhaps its parent. Sending blocks
 * while the list is behind, which keeps the walk from running away from it. */
static gboolean
sum_upwards (Walk *walk, DuFolder *folder, GCancellable *cancellable, GError **error)
{
  for (; folder != NULL && --folder->n_unsummed == 0; folder = folder->parent)
    {
      if (!tp_channel_send (walk->summed, g_object_ref (folder), -1, cancellable, error))
        return FALSE;

      if (folder->parent != NULL)
        {
          folder->parent->size += folder->size;
          folder->parent->n_folders += folder->n_folders;
          folder->parent->n_unreadable += folder->n_unreadable;
        }
    }

  return TRUE;
}

static void
visit_folder (TpFuture *future, gpointer data)
{
  Visit *visit = data;
  GCancellable *cancellable = tp_future_get_cancellable (future);
  GError *error = NULL;

  visit->folder->error_code = read_entries (visit->walk, visit->folder, cancellable);
  visit->folder->n_unreadable += visit->folder->error_code != 0;

  if (!g_cancellable_set_error_if_cancelled (cancellable, &error) &&
      sum_upwards (visit->walk, visit->folder, cancellable, &error))
    tp_future_return_void (future);
  else
    tp_future_take_error (future, error);
}

/* Once the group is cancelled, it refuses what its running tasks submit, so the tree stops growing. */
static void
submit_visit (Walk *walk, DuFolder *folder)
{
  Visit visit = { g_atomic_rc_box_acquire (walk), g_object_ref (folder) };
  g_autoptr (TpTask) task =
      tp_task_new (visit_folder, g_memdup2 (&visit, sizeof visit), visit_free);
  g_autoptr (GError) error = NULL;
  g_autoptr (TpFuture) future = tp_task_group_submit_task (walk->group, task, &error);

  if (future == NULL && !g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    tp_channel_close_with_error (walk->summed, error);
}

static void
group_ended_cb (GObject *group, GAsyncResult *result, gpointer data)
{
  g_autoptr (TpChannel) summed = data;
  g_autoptr (GError) error = NULL;

  if (tp_task_group_wait_finish (TP_TASK_GROUP (group), result, &error))
    tp_channel_close (summed);
  else
    tp_channel_close_with_error (summed, error);
}

TpChannel *
du_walk (TpTaskGroup *group, DuFolder *top)
{
  TpChannel *summed = tp_channel_new (DU_TYPE_FOLDER, CHANNEL_CAPACITY);
  Walk *walk = g_atomic_rc_box_new0 (Walk);

  walk->group = g_object_ref (group);
  walk->summed = g_object_ref (summed);
  walk->seen =
      g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, NULL);
  g_mutex_init (&walk->lock);

  submit_visit (walk, top);
  tp_task_group_wait_async (group, NULL, group_ended_cb, g_object_ref (summed));
  g_atomic_rc_box_release_full (walk, walk_clear);

  return summed;
}
