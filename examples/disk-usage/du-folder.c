/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "du-folder.h"

G_DEFINE_FINAL_TYPE (DuFolder, du_folder, G_TYPE_OBJECT)

static void
du_folder_finalize (GObject *object)
{
  DuFolder *self = DU_FOLDER (object);

  g_clear_object (&self->parent);
  g_free (self->name);

  G_OBJECT_CLASS (du_folder_parent_class)->finalize (object);
}

static void
du_folder_class_init (DuFolderClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = du_folder_finalize;
}

static void
du_folder_init (DuFolder *self)
{
  self->n_folders = 1;
  self->n_unsummed = 1;
}

DuFolder *
du_folder_new (DuFolder *parent, const char *name)
{
  DuFolder *self = g_object_new (DU_TYPE_FOLDER, NULL);

  self->name = g_strdup (name);
  if (parent != NULL)
    {
      self->parent = g_object_ref (parent);
      parent->n_unsummed++;
    }

  return self;
}

char *
du_folder_dup_path (DuFolder *self)
{
  g_autofree char **names = NULL;
  guint depth = 0;

  for (DuFolder *folder = self; folder != NULL; folder = folder->parent)
    depth++;

  names = g_new0 (char *, depth + 1);
  for (DuFolder *folder = self; folder != NULL; folder = folder->parent)
    names[--depth] = folder->name;

  return g_build_filenamev (names);
}

gboolean
du_folder_is_summed (DuFolder *self)
{
  return self->n_unsummed == 0;
}
