/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/platform/tp-platform-private.h"

#include <string.h>

#define NO_QUOTA G_MAXUINT

/* A file that cannot be read counts as empty. */
static char *
read_text (const char *dir, const char *name)
{
  g_autofree char *path = g_build_filename (dir, name, NULL);
  char *text;

  return g_file_get_contents (path, &text, NULL, NULL) ? text : g_strdup ("");
}

static GStrv
read_lines (const char *dir, const char *name)
{
  g_autofree char *text = read_text (dir, name);

  return g_strsplit (text, "\n", -1);
}

static gboolean
lists_cpu (const char *comma_separated)
{
  g_auto (GStrv) names = g_strsplit (comma_separated, ",", -1);

  return g_strv_contains ((const char *const *) names, "cpu");
}

/* Version 2 has "QUOTA PERIOD" in one file, and version 1 a file for each. Without a limit, the
 * quota is "max" or -1. */
static guint
read_quota (const char *dir, gboolean is_v2)
{
  g_autofree char *text = read_text (dir, is_v2 ? "cpu.max" : "cpu.cfs_quota_us");
  g_autofree char *period_text = is_v2 ? NULL : read_text (dir, "cpu.cfs_period_us");
  char *rest;
  gint64 quota = g_ascii_strtoll (text, &rest, 10);
  gint64 period = g_ascii_strtoll (is_v2 ? rest : period_text, NULL, 10);

  return quota > 0 && period > 0 ? (guint) MIN ((quota - 1) / period + 1, NO_QUOTA) : NO_QUOTA;
}

/* The process's cgroup in one hierarchy, or NULL. Each line is "ID:CONTROLLERS:PATH". */
static char *
find_cgroup (const char *proc_dir, gboolean is_v2)
{
  g_auto (GStrv) lines = read_lines (proc_dir, "cgroup");

  for (char **line = lines; *line != NULL; line++)
    {
      g_auto (GStrv) fields = g_strsplit (*line, ":", 3);

      if (g_strv_length (fields) == 3 && (is_v2 ? *fields[1] == '\0' : lists_cpu (fields[1])))
        return g_strdup (fields[2]);
    }

  return NULL;
}

/* The least quota from a mount point down to the process's cgroup. In a container, what is mounted
 * is often not the whole hierarchy but the cgroup @root. */
static guint
read_least_quota (const char *mount_point, const char *root, const char *cgroup, gboolean is_v2)
{
  gsize root_length = g_str_equal (root, "/") ? 0 : strlen (root);
  g_autoptr (GString) dir = g_string_new (mount_point);
  g_auto (GStrv) names = NULL;
  guint least;

  if (cgroup == NULL || !g_str_has_prefix (cgroup, root) ||
      (cgroup[root_length] != '/' && cgroup[root_length] != '\0'))
    return NO_QUOTA;

  least = read_quota (dir->str, is_v2);
  names = g_strsplit (cgroup + root_length, "/", -1);
  for (char **name = names; *name != NULL; name++)
    {
      guint quota;

      g_string_append_printf (dir, "/%s", *name);
      quota = read_quota (dir->str, is_v2);
      least = MIN (least, quota);
    }

  return least;
}

/* @line is "ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS... - TYPE SOURCE OPTIONS". */
static guint
read_mount_quota (const char *proc_dir, const char *line)
{
  const char *separator = strstr (line, " - cgroup");
  g_auto (GStrv) head = NULL;
  g_auto (GStrv) tail = NULL;
  g_autofree char *root = NULL;
  g_autofree char *mount_point = NULL;
  g_autofree char *cgroup = NULL;
  gboolean is_v2;

  if (separator == NULL)
    return NO_QUOTA;

  head = g_strsplit (line, " ", -1);
  tail = g_strsplit (separator + strlen (" - "), " ", -1);
  is_v2 = g_str_equal (tail[0], "cgroup2");
  if (g_strv_length (head) < 5 || g_strv_length (tail) < 3 || !(is_v2 || lists_cpu (tail[2])))
    return NO_QUOTA;

  /* The kernel writes a space in a path as \040. */
  root = g_strcompress (head[3]);
  mount_point = g_strcompress (head[4]);
  cgroup = find_cgroup (proc_dir, is_v2);

  return read_least_quota (mount_point, root, cgroup, is_v2);
}

/* The quota in processors, rounded up, or G_MAXUINT if there is none. @proc_dir is the process's
 * folder in /proc. */
guint
tp_cgroup_get_cpu_quota (const char *proc_dir)
{
  g_auto (GStrv) mounts = read_lines (proc_dir, "mountinfo");
  guint least = NO_QUOTA;

  for (char **line = mounts; *line != NULL; line++)
    {
      guint quota = read_mount_quota (proc_dir, *line);

      least = MIN (least, quota);
    }

  return least;
}
