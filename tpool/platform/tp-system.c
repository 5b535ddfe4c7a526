/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What tpool asks of the system, apart from threads and processes: the time, the number of
 * processors, pages of memory, and where a function comes from. */

#include "tpool/platform/tp-platform-private.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "tpool/platform/tp-config.h"

#ifdef HAVE_DLADDR
#include <dlfcn.h>
#endif
#ifdef HAVE_LINUX_THREADS
#include <sched.h>
#endif
#ifdef HAVE_MMAP
#include <sys/mman.h>
#endif
#if defined(HAVE_LINUX_THREADS) || defined(HAVE_MMAP)
#include <unistd.h>
#endif

/* A monotonic time in microseconds that costs next to nothing, and may lag by a few
 * milliseconds. */
gint64
tp_get_coarse_time (void)
{
#ifdef HAVE_COARSE_CLOCK
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC_COARSE, &now);

  return (gint64) now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
#else
  return g_get_monotonic_time ();
#endif
}

/* Processors */

/* A file that cannot be read counts as empty. */
static GStrv
read_and_split (const char *dir, const char *name, const char *separator)
{
  g_autofree char *path = g_build_filename (dir, name, NULL);
  g_autofree char *text = NULL;

  return g_strsplit (g_file_get_contents (path, &text, NULL, NULL) ? text : "", separator, -1);
}

/* Gives 0 if the file has no such word, or if that is not a number. */
static gint64
read_number (const char *dir, const char *name, guint index)
{
  g_auto (GStrv) words = read_and_split (dir, name, " ");

  return index < g_strv_length (words) ? g_ascii_strtoll (words[index], NULL, 10) : 0;
}

/* Gives the lesser of @limit and the quota of the cgroup in @dir. Version 2 has "QUOTA PERIOD" in
 * one file, and version 1 a file for each. Without a limit, the quota is "max" or -1. */
static guint
apply_quota (guint limit, const char *dir, gboolean is_v2)
{
  gint64 quota = read_number (dir, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
  gint64 period =
      quota > 0 ? read_number (dir, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2 ? 1 : 0) : 0;

  return period > 0 ? (guint) MIN ((quota - 1) / period + 1, limit) : limit;
}

static gboolean
lists_cpu (const char *comma_separated)
{
  g_auto (GStrv) names = g_strsplit (comma_separated, ",", -1);

  return g_strv_contains ((const char *const *) names, "cpu");
}

/* The path from @root down to the process's cgroup in one hierarchy, or NULL if it is not below
 * that. In a container, what is mounted is often not the whole hierarchy but such a @root. */
static char *
find_cgroup (const char *proc_dir, const char *root, gboolean is_v2)
{
  g_auto (GStrv) lines = read_and_split (proc_dir, "cgroup", "\n");
  gsize length = g_str_equal (root, "/") ? 0 : strlen (root);

  for (char **line = lines; *line != NULL; line++)
    {
      g_auto (GStrv) fields = g_strsplit (*line, ":", 3); /* ID:CONTROLLERS:PATH */

      if (g_strv_length (fields) == 3 && (is_v2 ? *fields[1] == '\0' : lists_cpu (fields[1])) &&
          g_str_has_prefix (fields[2], root) &&
          (fields[2][length] == '/' || fields[2][length] == '\0'))
        return g_strdup (fields[2] + length);
    }

  return NULL;
}

/* Applies the quotas from the process's cgroup up to a mount point. @mount is a line of mountinfo:
 * "ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS... - TYPE SOURCE OPTIONS". */
static guint
apply_quotas_of_mount (guint limit, const char *proc_dir, const char *mount)
{
  g_auto (GStrv) fields = g_strsplit (mount, " ", -1);
  guint n_fields = g_strv_length (fields);
  gboolean is_v2 = strstr (mount, " - cgroup2 ") != NULL;
  g_autofree char *root = NULL;
  g_autofree char *mount_point = NULL;
  g_autofree char *cgroup = NULL;

  if (n_fields < 10 || !(is_v2 || lists_cpu (fields[n_fields - 1])))
    return limit;

  /* The kernel writes a space in a path as \040. */
  root = g_strcompress (fields[3]);
  mount_point = g_strcompress (fields[4]);
  cgroup = find_cgroup (proc_dir, root, is_v2);

  while (cgroup != NULL)
    {
      g_autofree char *dir = g_build_filename (mount_point, cgroup, NULL);
      char *last_slash = strrchr (cgroup, '/');

      limit = apply_quota (limit, dir, is_v2);
      if (last_slash == NULL)
        break;
      *last_slash = '\0';
    }

  return limit;
}

/* The quota that a container or a systemd unit puts on a Linux process: in processors, rounded up,
 * or G_MAXUINT if there is none. @proc_dir is the process's folder in /proc. */
guint
tp_cgroup_get_cpu_quota (const char *proc_dir)
{
  g_auto (GStrv) mounts = read_and_split (proc_dir, "mountinfo", "\n");
  guint limit = G_MAXUINT;

  for (char **mount = mounts; *mount != NULL; mount++)
    if (strstr (*mount, " - cgroup") != NULL)
      limit = apply_quotas_of_mount (limit, proc_dir, *mount);

  return limit;
}

/* How many processors the process may use: those of its main thread's affinity, within its cgroup's
 * quota. g_get_num_processors() ignores the quota, and from GLib 2.80 depends on the calling
 * thread. */
guint
tp_get_n_processors (void)
{
#ifdef HAVE_LINUX_THREADS
  static atomic_uint quota;
  cpu_set_t allowed;

  if (quota == 0)
    quota = tp_cgroup_get_cpu_quota ("/proc/self");

  /* This fails only on machines with more processors than the set can hold. */
  if (sched_getaffinity (getpid (), sizeof allowed, &allowed) != 0)
    return MIN (g_get_num_processors (), quota);

  return MIN ((guint) CPU_COUNT (&allowed), quota);
#else
  return g_get_num_processors ();
#endif
}

/* Pages */

#ifdef HAVE_WEAK_SYMBOLS
extern void __lsan_do_leak_check (void) __attribute__ ((weak));
extern void __tsan_init (void) __attribute__ ((weak));
#endif

/* A sanitizer has to see each allocation, also if only the program was built with it: otherwise it
 * reports the data of a queued task as leaked. */
gboolean
tp_pages_are_available (void)
{
#if defined(HAVE_MMAP) && defined(HAVE_WEAK_SYMBOLS)
  return __lsan_do_leak_check == NULL && __tsan_init == NULL;
#elif defined(HAVE_MMAP)
  return TRUE;
#else
  return FALSE;
#endif
}

#ifdef HAVE_MMAP
/* A system that uses huge pages unasked would make a whole range resident for one byte in use. */
static void
forbid_huge_pages (gpointer start, gsize size)
{
#ifdef MADV_NOHUGEPAGE
  madvise (start, size, MADV_NOHUGEPAGE);
#endif
}
#endif

/* Maps zeroed memory that is aligned to @size, a power of two. Like g_malloc(), it aborts if there
 * is none. With @prefault all of it is made resident in one call, which costs less than a fault for
 * each page. Huge pages are not asked for: getting one can stall the thread for milliseconds. */
gpointer
tp_pages_map (gsize size, gboolean prefault)
{
#ifdef HAVE_MMAP
  char *area = mmap (NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *start;

  if (area == MAP_FAILED)
    g_error ("Cannot map %" G_GSIZE_FORMAT " bytes: %s", size, g_strerror (errno));

  start = area + size - GPOINTER_TO_SIZE (area) % size;
  munmap (area, (gsize) (start - area));
  if (start < area + size)
    munmap (start + size, (gsize) (area + size - start));

  if (!prefault)
    forbid_huge_pages (start, size);
#ifdef MADV_POPULATE_WRITE
  else
    madvise (start, size, MADV_POPULATE_WRITE);
#endif

  return start;
#else
  g_return_val_if_reached (NULL);
#endif
}

void
tp_pages_unmap (gpointer start, gsize size)
{
#ifdef HAVE_MMAP
  munmap (start, size);
#endif
}

/* Gives back the pages that lie wholly inside the range. They stay mapped, and lose their
 * contents. */
void
tp_pages_discard (gpointer start, gsize size)
{
#ifdef HAVE_MMAP
  gsize page_size = (gsize) sysconf (_SC_PAGESIZE);
  gsize skip = -GPOINTER_TO_SIZE (start) % page_size;
  char *first_page = (char *) start + skip;
  gsize length = size > skip ? (size - skip) / page_size * page_size : 0;

  forbid_huge_pages (first_page, length);
  madvise (first_page, length, MADV_DONTNEED);
#endif
}

/* Functions */

/* The program or library that holds @func, or NULL if a language binding made it at run time. */
const char *
tp_function_get_file (GCallback func)
{
#ifdef HAVE_DLADDR
  Dl_info info;

  return dladdr ((gpointer) func, &info) != 0 ? info.dli_fname : NULL;
#else
  return "";
#endif
}

/* Looks for @name in the library that holds @func, even if that was not loaded globally. */
GCallback
tp_function_find_beside (GCallback func, const char *name)
{
#ifdef HAVE_DLADDR
  void *library = dlopen (tp_function_get_file (func), RTLD_LAZY | RTLD_NOLOAD);
  void *symbol = dlsym (library != NULL ? library : RTLD_DEFAULT, name);

  if (library != NULL)
    dlclose (library);

  return (GCallback) symbol;
#else
  return NULL;
#endif
}
