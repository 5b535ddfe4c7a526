/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The default size of a pool: the process's affinity, within its cgroup's quota. */

#include "test-support.h"

#include <glib/gstdio.h>
#include <sched.h>

#include "tpool/platform/tp-config.h"
#include "tpool/platform/tp-platform-private.h"

#define NONE G_MAXUINT

/* In mountinfo, @ stands for the folder that the test's files are in. */
#define V2_MOUNT "30 25 0:26 / @/v2 rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1_MOUNTS(root)                                                                            \
  "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"                                                          \
  "31 25 0:27 " root " @/cpuset rw - cgroup cgroup rw,cpuset\n"                                    \
  "32 25 0:28 " root " @/v1 rw - cgroup cgroup rw,cpu,cpuacct\n"

typedef struct
{
  const char *name;
  guint expected;
  const char *mountinfo;
  const char *cgroup;
  const char *files[8]; /* a path, its text, and so on */
} Case;

static const Case cases[] = {
  { "v2-container", 2, V2_MOUNT, "0::/\n", { "v2/cpu.max", "200000 100000\n" } },
  { "v2-unlimited", NONE, V2_MOUNT, "0::/a\n", { "v2/a/cpu.max", "max 100000\n" } },
  { "v2-rounds-up", 2, V2_MOUNT, "0::/a\n", { "v2/a/cpu.max", "100001 100000\n" } },
  { "v2-at-least-one", 1, V2_MOUNT, "0::/a\n", { "v2/a/cpu.max", "1000 100000\n" } },
  { "v2-limited-by-a-parent",
    3,
    V2_MOUNT,
    "0::/a/b/c\n",
    { "v2/a/cpu.max", "30 10\n", "v2/a/b/c/cpu.max", "80 10\n", "v2/other/cpu.max", "10 10\n" } },
  { "v2-odd-names",
    4,
    "30 25 0:26 / @/a\\040b rw - cgroup2 none rw\n",
    "0::/app-x\\x2dy:1.scope\n",
    { "a b/app-x\\x2dy:1.scope/cpu.max", "40 10\n" } },
  { "v1-beside-v2",
    5,
    V2_MOUNT V1_MOUNTS ("/"),
    "3:cpuset:/b\n2:cpu,cpuacct:/a\n0::/\n",
    { "v1/a/cpu.cfs_quota_us", "500000\n", "v1/a/cpu.cfs_period_us", "100000\n" } },
  { "v1-unlimited",
    NONE,
    V1_MOUNTS ("/"),
    "2:cpu,cpuacct:/\n",
    { "v1/cpu.cfs_quota_us", "-1\n", "v1/cpu.cfs_period_us", "100000\n" } },
  { "v1-container",
    6,
    V1_MOUNTS ("/docker/1"),
    "2:cpu,cpuacct:/docker/1\n",
    { "v1/cpu.cfs_quota_us", "60\n", "v1/cpu.cfs_period_us", "10\n" } },
  { "v1-mount-of-another-cgroup",
    NONE,
    V1_MOUNTS ("/docker/1"),
    "2:cpu,cpuacct:/docker/12\n",
    { "v1/cpu.cfs_quota_us", "60\n", "v1/cpu.cfs_period_us", "10\n" } },
  { "damaged",
    NONE,
    " - cgroup\n1 2 - cgroup2 a b\n" V2_MOUNT,
    "\n:\n0::/\n",
    { "v2/cpu.max", "5 0\n" } },
  { "no-proc", NONE },
};

static void
write_file (const char *folder, const char *name, const char *text)
{
  g_autofree char *path = g_build_filename (folder, name, NULL);
  g_autofree char *dir = g_path_get_dirname (path);

  g_assert_no_errno (g_mkdir_with_parents (dir, 0700));
  g_assert_true (g_file_set_contents_full (path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static void
remove_tree (const char *path)
{
  g_autoptr (GDir) dir = g_dir_open (path, 0, NULL);
  const char *name;

  while (dir != NULL && (name = g_dir_read_name (dir)) != NULL)
    {
      g_autofree char *child = g_build_filename (path, name, NULL);

      remove_tree (child);
    }

  g_assert_no_errno (g_remove (path));
}

static void
test_quota (gconstpointer data)
{
  const Case *self = data;
  g_autofree char *folder = g_dir_make_tmp (NULL, NULL);

  if (self->mountinfo != NULL)
    {
      g_autoptr (GString) mountinfo = g_string_new (self->mountinfo);
      g_autoptr (GString) dir = g_string_new (folder);

      g_string_replace (dir, " ", "\\040", 0);
      g_string_replace (mountinfo, "@", dir->str, 0);
      write_file (folder, "mountinfo", mountinfo->str);
      write_file (folder, "cgroup", self->cgroup);
    }

  for (const char *const *file = self->files; *file != NULL; file += 2)
    write_file (folder, file[0], file[1]);

  g_assert_cmpuint (tp_cgroup_get_cpu_quota (folder), ==, self->expected);
  remove_tree (folder);
}

#ifdef HAVE_LINUX_THREADS

static void
pin_this_thread (void)
{
  cpu_set_t one;

  CPU_ZERO (&one);
  CPU_SET (sched_getcpu (), &one);
  g_assert_no_errno (sched_setaffinity (0, sizeof one, &one));
}

static gpointer
get_default_size_when_pinned (gpointer data)
{
  g_autoptr (TpExecutor) executor = NULL;

  pin_this_thread ();
  executor = g_object_new (TP_TYPE_EXECUTOR, NULL);

  return GUINT_TO_POINTER (tp_executor_get_core_pool_size (executor));
}

static void
test_only_the_main_thread_counts (void)
{
  gpointer size = g_thread_join (g_thread_new ("pinned", get_default_size_when_pinned, NULL));
  guint quota = tp_cgroup_get_cpu_quota ("/proc/self");
  cpu_set_t allowed;

  g_assert_no_errno (sched_getaffinity (0, sizeof allowed, &allowed));
  g_assert_cmpuint (GPOINTER_TO_UINT (size), ==, MIN ((guint) CPU_COUNT (&allowed), quota));

  pin_this_thread ();
  g_assert_cmpuint (tp_get_n_processors (), ==, 1);
  g_assert_no_errno (sched_setaffinity (0, sizeof allowed, &allowed));
}

#endif

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *path = g_strconcat ("/processors/quota/", cases[i].name, NULL);

      g_test_add_data_func (path, &cases[i], test_quota);
    }
#ifdef HAVE_LINUX_THREADS
  g_test_add_func ("/processors/only-the-main-thread-counts", test_only_the_main_thread_counts);
#endif

  return g_test_run ();
}
