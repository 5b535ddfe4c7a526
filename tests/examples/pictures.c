/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "pictures.h"

#include <glib/gstdio.h>
#include <sys/stat.h>

#define DAMAGED_EVERY 9

static const char *const endings[] = {
  ".png",          ".PNG",        " <b>&amp;.png",  " new\nline.png",
  " \xe9\xff.png", " %s%n\\.png", " žluťoučký.png",
};

static const struct
{
  int width, height;
} sizes[] = { { 200, 150 }, { 30, 40 }, { 1, 1 }, { 2000, 2 }, { 160, 160 } };

gboolean
picture_is_damaged (guint number)
{
  return number % DAMAGED_EVERY == 3;
}

/* No two pictures have the same one. As 0xRRGGBB. */
static guint32
get_colour (guint number)
{
  return (number % 16) << 20 | (number / 16 % 16) << 12 | (number / 256) << 4;
}

void
assert_is_thumbnail_of (GdkTexture *texture, guint number)
{
  gsize width = gdk_texture_get_width (texture), height = gdk_texture_get_height (texture);
  g_autofree guint32 *pixels = g_new (guint32, width * height);

  g_assert_cmpuint (MAX (width, height), ==, 144);
  gdk_texture_download (texture, (guchar *) pixels, width * sizeof (guint32));
  g_assert_cmphex (pixels[0] & 0xffffff, ==, get_colour (number));
}

static void
write_file (const char *folder, const char *name, const char *content, gsize length)
{
  g_autofree char *path = g_build_filename (folder, name, NULL);

  g_assert_true (g_file_set_contents_full (path, content, (gssize) length, G_FILE_SET_CONTENTS_NONE,
                                           0600, NULL));
}

static void
write_picture (const char *folder, guint number)
{
  guint shape = number % G_N_ELEMENTS (sizes), damage = number / DAMAGED_EVERY % 3;
  g_autoptr (GdkPixbuf) pixbuf =
      gdk_pixbuf_new (GDK_COLORSPACE_RGB, FALSE, 8, sizes[shape].width, sizes[shape].height);
  g_autofree char *name =
      g_strdup_printf ("%04u%s", number, endings[number % G_N_ELEMENTS (endings)]);
  g_autofree char *png = NULL;
  gsize length;

  gdk_pixbuf_fill (pixbuf, get_colour (number) << 8);
  g_assert_true (gdk_pixbuf_save_to_buffer (pixbuf, &png, &length, "png", NULL, NULL));

  /* Empty, cut off in the header, or no picture at all. */
  if (picture_is_damaged (number) && damage == 2)
    memset (png, 'x', length);
  else if (picture_is_damaged (number))
    length = damage == 0 ? 0 : 20;

  write_file (folder, name, png, length);
}

char *
pictures_create (void)
{
  char *folder = g_dir_make_tmp ("thumbnails <&\xff-XXXXXX", NULL);
  g_autofree char *subfolder = g_build_filename (folder, "0000 folder.png", NULL);
  g_autofree char *fifo = g_build_filename (folder, "0000 fifo.png", NULL);

  for (guint i = 0; i < N_PICTURES; i++)
    write_picture (folder, i);

  /* These are not to be listed. */
  write_file (folder, "0000 notes.txt", "text", 4);
  g_assert_no_errno (g_mkdir (subfolder, 0700));
  g_assert_no_errno (mkfifo (fifo, 0600));

  return folder;
}

void
pictures_remove (const char *folder)
{
  g_autoptr (GDir) entries = g_dir_open (folder, 0, NULL);
  const char *name;

  while ((name = g_dir_read_name (entries)) != NULL)
    {
      g_autofree char *path = g_build_filename (folder, name, NULL);

      g_assert_no_errno (g_remove (path));
    }

  g_assert_no_errno (g_rmdir (folder));
}
