/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Packs the program's resources for a script's child.
 *
 * GIO neither gives back the files that were registered, nor writes new ones, so this writes the
 * format itself: a GVDB file with one hash table. The table has a single bucket, which keeps the
 * items in the order in which they were added. All numbers are 32 bits, little-endian. */

#include "tpool/builtin/tp-script-private.h"

#include <string.h>

typedef struct
{
  guint32 start;
  guint32 end;
} Range;

/* An item's path is that of its parent, followed by its key. */
typedef struct
{
  guint32 path_hash;
  guint32 parent;
  guint32 key_start;
  guint16 key_size;
  char type; /* 'L' for a folder, whose value lists its items, and 'v' for a file */
  char unused;
  Range value;
} Item;

G_STATIC_ASSERT (sizeof (Item) == 24);

typedef struct
{
  GByteArray *file;
  GArray *items;
  GHashTable *packed_paths;
  guint n_files;
} Packer;

/* The child gets these from the libraries themselves, and they are large. */
static const char *const library_folders[] = { "/org/gnome/gjs/", "/org/gtk/libgtk/", NULL };

static Range
append (Packer *packer, gconstpointer data, gsize size)
{
  static const guint8 zeros[8];
  guint start;

  g_byte_array_append (packer->file, zeros, -packer->file->len % sizeof zeros);
  start = packer->file->len;
  g_byte_array_append (packer->file, data, size);

  return (Range){ GUINT32_TO_LE (start), GUINT32_TO_LE (packer->file->len) };
}

/* A file is a variant of its size, its flags, and its contents with a zero byte after them. */
static Range
append_contents (Packer *packer, GBytes *contents)
{
  static const char ending[] = { 0, 0, '(', 'u', 'u', 'a', 'y', ')' };
  const guint32 size_and_flags[] = { GUINT32_TO_LE (g_bytes_get_size (contents)), 0 };
  Range range = append (packer, size_and_flags, sizeof size_and_flags);

  g_byte_array_append (packer->file, g_bytes_get_data (contents, NULL),
                       g_bytes_get_size (contents));
  g_byte_array_append (packer->file, (const guint8 *) ending, sizeof ending);
  range.end = GUINT32_TO_LE (packer->file->len);

  return range;
}

/* Adds the file or folder at @path, unless it is left out, and returns whether it has. */
static gboolean
add_item (Packer *packer, const char *path, const char *name, guint32 parent)
{
  gboolean is_folder = g_str_has_suffix (path, "/");
  g_autoptr (GArray) children = g_array_new (FALSE, FALSE, sizeof (guint32));
  g_autoptr (GBytes) contents = NULL;
  g_auto (GStrv) names = NULL;
  guint32 number = packer->items->len;

  if (is_folder && !g_strv_contains (library_folders, path))
    names = g_resources_enumerate_children (path, G_RESOURCE_LOOKUP_FLAGS_NONE, NULL);
  else if (!is_folder && g_hash_table_add (packer->packed_paths, g_strdup (path)))
    contents = g_resources_lookup_data (path, G_RESOURCE_LOOKUP_FLAGS_NONE, NULL);
  if (names == NULL && contents == NULL)
    return FALSE;

  g_array_set_size (packer->items, number + 1);
  for (gsize i = 0; is_folder && names[i] != NULL; i++)
    {
      g_autofree char *child_path = g_strconcat (path, names[i], NULL);
      guint32 child = GUINT32_TO_LE (packer->items->len);

      if (add_item (packer, child_path, names[i], number))
        g_array_append_val (children, child);
    }

  packer->n_files += !is_folder;
  g_array_index (packer->items, Item, number) = (Item){
    .path_hash = GUINT32_TO_LE (g_str_hash (path)),
    .parent = GUINT32_TO_LE (parent),
    .key_start = append (packer, name, strlen (name)).start,
    .key_size = GUINT16_TO_LE (strlen (name)),
    .type = is_folder ? 'L' : 'v',
    .value = is_folder ? append (packer, children->data, children->len * sizeof (guint32))
                       : append_contents (packer, contents),
  };

  return TRUE;
}

/* Returns a GResource of the registered files that are not in the set @packed_paths, and adds them
 * to it. Returns NULL if there are none. */
GBytes *
tp_script_pack_resources (GHashTable *packed_paths)
{
  /* No Bloom filter, and one bucket that starts at the first item. */
  const guint32 table_start[] = { 0, GUINT32_TO_LE (1), 0 };
  g_autoptr (GByteArray) file = g_byte_array_new ();
  g_autoptr (GArray) items = g_array_new (FALSE, FALSE, sizeof (Item));
  Packer packer = { file, items, packed_paths };
  Range table;

  /* The header has a signature, a version and options of 0, and the range of the table. */
  append (&packer, (char[24]){ "GVariant" }, 24);
  add_item (&packer, "/", "/", G_MAXUINT32);
  if (packer.n_files == 0)
    return NULL;

  table = append (&packer, table_start, sizeof table_start);
  g_byte_array_append (file, (const guint8 *) items->data, items->len * sizeof (Item));
  table.end = GUINT32_TO_LE (file->len);
  *(Range *) (gpointer) (file->data + 16) = table;

  return g_byte_array_free_to_bytes (g_steal_pointer (&file));
}
