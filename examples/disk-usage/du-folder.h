/* SPDX-License-Identifier: LGPL-2.1-or-later */

#pragma once

#include <glib-object.h>
#include <stdatomic.h>

#define DU_TYPE_FOLDER (du_folder_get_type ())
G_DECLARE_FINAL_TYPE (DuFolder, du_folder, DU, FOLDER, GObject)

/* Workers add to a folder until it is summed. It is constant from then on, and a row of the list. */
struct _DuFolder
{
  GObject parent_instance;

  DuFolder *parent; /* NULL for the top one, whose name is a whole path */
  char *name;
  int error_code; /* the errno that kept some of its own entries from being read, or 0 */

  /* These include the folder itself and all that is below it. */
  _Atomic guint64 size;
  atomic_uint n_folders;
  atomic_uint n_unreadable;

  atomic_uint n_unsummed; /* its subfolders, plus one until its own entries are read */
};

DuFolder *du_folder_new (DuFolder *parent, const char *name);
char *du_folder_dup_path (DuFolder *self);
gboolean du_folder_is_summed (DuFolder *self);
