/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/platform/tp-platform-private.h"

#include "tpool/platform/tp-config.h"

#ifdef HAVE_MMAP

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef HAVE_WEAK_SYMBOLS
extern void __lsan_do_leak_check (void) __attribute__ ((weak));
extern void __tsan_init (void) __attribute__ ((weak));
#endif

/* A sanitizer has to see each allocation, also if only the program was built with it: otherwise it
 * reports the data of a queued task as leaked. */
gboolean
tp_pages_are_available (void)
{
#ifdef HAVE_WEAK_SYMBOLS
  return __lsan_do_leak_check == NULL && __tsan_init == NULL;
#else
  return TRUE;
#endif
}

/* A system that uses huge pages unasked would make a whole range resident for one byte in use. */
static void
forbid_huge_pages (gpointer start, gsize size)
{
#ifdef MADV_NOHUGEPAGE
  madvise (start, size, MADV_NOHUGEPAGE);
#endif
}

/* Maps zeroed memory that is aligned to @size, a power of two. Like g_malloc(), it aborts if there
 * is none. With @prefault all of it is made resident in one call, which costs less than a fault for
 * each page. Huge pages are not asked for: getting one can stall the thread for milliseconds. */
gpointer
tp_pages_map (gsize size, gboolean prefault)
{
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
}

void
tp_pages_unmap (gpointer start, gsize size)
{
  munmap (start, size);
}

/* Gives back the pages that lie wholly inside the range. They stay mapped, and lose their contents. */
void
tp_pages_discard (gpointer start, gsize size)
{
  gsize page_size = (gsize) sysconf (_SC_PAGESIZE);
  gsize skip = -GPOINTER_TO_SIZE (start) % page_size;

  if (size < skip + page_size)
    return;

  start = (char *) start + skip;
  size = (size - skip) / page_size * page_size;
  forbid_huge_pages (start, size);
  madvise (start, size, MADV_DONTNEED);
}

#else

gboolean
tp_pages_are_available (void)
{
  return FALSE;
}

gpointer
tp_pages_map (gsize size, gboolean prefault)
{
  g_return_val_if_reached (NULL);
}

void
tp_pages_unmap (gpointer start, gsize size)
{
  g_return_if_reached ();
}

void
tp_pages_discard (gpointer start, gsize size)
{
  g_return_if_reached ();
}

#endif
