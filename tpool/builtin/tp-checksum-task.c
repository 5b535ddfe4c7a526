/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpChecksumTask: the checksum of a file, read in pieces. */

#include "tpool/tp-checksum-task.h"

#include "tpool/future/tp-future-private.h"
#include "tpool/tp-future.h"

#define BUFFER_SIZE ((gsize) 64 * 1024)

/**
 * TpChecksumTask:
 *
 * A task that computes the checksum of a file, in constant memory.
 *
 * It needs no function of yours, so every language can run it on a worker.
 *
 * ```c
 * #include <tpool/tpool.h>
 *
 * int
 * main (int argc, char **argv)
 * {
 *   g_autoptr (GFile) file = g_file_new_for_path (argv[0]);
 *   g_autoptr (TpTask) task = tp_checksum_task_new (file, G_CHECKSUM_SHA256);
 *   g_autoptr (GError) error = NULL;
 *   g_autoptr (TpFuture) future =
 *       tp_executor_submit_task (tp_executor_get_default (), task, &error);
 *
 *   if (future == NULL || !tp_future_wait (future, -1, NULL, &error))
 *     g_error ("%s", error->message);
 *
 *   g_print ("%s\n", g_value_get_string (tp_future_get_value (future)));
 * }
 * ```
 *
 * Its value is the checksum as a string of lower-case hexadecimal digits. It
 * reports its progress, and stops soon when it is interrupted.
 */
struct _TpChecksumTask
{
  TpTask parent_instance;

  GFile *file;
  GChecksumType checksum_type;
};

G_DEFINE_FINAL_TYPE (TpChecksumTask, tp_checksum_task, TP_TYPE_TASK)

enum
{
  PROP_FILE = 1,
  PROP_CHECKSUM_TYPE,
  N_PROPS,
};

/* Gives 0 if the size is not known. */
static goffset
query_size (GFileInputStream *stream, GCancellable *cancellable)
{
  g_autoptr (GFileInfo) info =
      g_file_input_stream_query_info (stream, G_FILE_ATTRIBUTE_STANDARD_SIZE, cancellable, NULL);

  return info != NULL
             ? (goffset) g_file_info_get_attribute_uint64 (info, G_FILE_ATTRIBUTE_STANDARD_SIZE)
             : 0;
}

static gboolean
digest_file (GFile *file, GChecksum *checksum, TpFuture *future, GError **error)
{
  GCancellable *cancellable = tp_future_get_cancellable (future);
  g_autoptr (GFileInputStream) stream = g_file_read (file, cancellable, error);
  g_autofree guchar *buffer = g_malloc (BUFFER_SIZE);
  goffset n_done = 0, size = -1;
  gssize n_read;

  if (stream == NULL)
    return FALSE;

  while ((n_read = g_input_stream_read (G_INPUT_STREAM (stream), buffer, BUFFER_SIZE, cancellable,
                                        error)) > 0)
    {
      g_checksum_update (checksum, buffer, n_read);
      n_done += n_read;

      /* Most files are done in one read, and are not worth the question. */
      if (size < 0 && (gsize) n_done >= BUFFER_SIZE)
        size = query_size (stream, cancellable);
      if (size > 0)
        tp_future_report_progress (future, (double) n_done / (double) size, NULL);
    }

  return n_read == 0;
}

static void
tp_checksum_task_run (TpTask *task, TpFuture *future)
{
  TpChecksumTask *self = TP_CHECKSUM_TASK (task);
  g_autoptr (GChecksum) checksum = g_checksum_new (self->checksum_type);
  GValue value = G_VALUE_INIT;
  GError *error = NULL;

  if (self->file == NULL || checksum == NULL)
    g_set_error_literal (&error, G_IO_ERROR, G_IO_ERROR_INVALID_ARGUMENT,
                         "A checksum task needs a file, and a type of checksum that GLib knows");
  else
    digest_file (self->file, checksum, future, &error);

  if (error != NULL)
    {
      tp_future_take_error (future, error);
      return;
    }

  tp_future_report_progress (future, 1, NULL);
  g_value_set_string (g_value_init (&value, G_TYPE_STRING), g_checksum_get_string (checksum));
  tp_future_take_value (future, &value);
}

static void
tp_checksum_task_get_property (GObject *object, guint prop_id, GValue *value, GParamSpec *pspec)
{
  TpChecksumTask *self = TP_CHECKSUM_TASK (object);

  switch (prop_id)
    {
    case PROP_FILE:
      g_value_set_object (value, self->file);
      break;
    case PROP_CHECKSUM_TYPE:
      g_value_set_int (value, (int) self->checksum_type);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, prop_id, pspec);
    }
}

static void
tp_checksum_task_set_property (GObject *object,
                               guint prop_id,
                               const GValue *value,
                               GParamSpec *pspec)
{
  TpChecksumTask *self = TP_CHECKSUM_TASK (object);

  switch (prop_id)
    {
    case PROP_FILE:
      self->file = g_value_dup_object (value);
      break;
    case PROP_CHECKSUM_TYPE:
      self->checksum_type = (GChecksumType) g_value_get_int (value);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, prop_id, pspec);
    }
}

static void
tp_checksum_task_finalize (GObject *object)
{
  g_clear_object (&TP_CHECKSUM_TASK (object)->file);

  G_OBJECT_CLASS (tp_checksum_task_parent_class)->finalize (object);
}

static void
tp_checksum_task_class_init (TpChecksumTaskClass *klass)
{
  static GParamSpec *props[N_PROPS];
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT_ONLY | G_PARAM_STATIC_STRINGS;

  object_class->get_property = tp_checksum_task_get_property;
  object_class->set_property = tp_checksum_task_set_property;
  object_class->finalize = tp_checksum_task_finalize;
  TP_TASK_CLASS (klass)->run = tp_checksum_task_run;

  /**
   * TpChecksumTask:file:
   *
   * The file to read.
   */
  props[PROP_FILE] = g_param_spec_object ("file", NULL, NULL, G_TYPE_FILE, flags);

  /**
   * TpChecksumTask:checksum-type:
   *
   * The algorithm, a [enum@GLib.ChecksumType]; by default, SHA-256.
   *
   * The property is an integer, because GLib registers no type for that enumeration.
   */
  props[PROP_CHECKSUM_TYPE] =
      g_param_spec_int ("checksum-type", NULL, NULL, 0, G_MAXINT, G_CHECKSUM_SHA256, flags);

  g_object_class_install_properties (object_class, N_PROPS, props);
}

static void
tp_checksum_task_init (TpChecksumTask *self)
{
}

/**
 * tp_checksum_task_new: (constructor)
 * @file: the file to read
 * @checksum_type: the algorithm
 *
 * Makes a task that computes the checksum of a file.
 *
 * Returns: (transfer full): the task
 */
TpTask *
tp_checksum_task_new (GFile *file, GChecksumType checksum_type)
{
  g_return_val_if_fail (G_IS_FILE (file), NULL);

  return g_object_new (TP_TYPE_CHECKSUM_TASK, "file", file, "checksum-type", checksum_type, NULL);
}

/**
 * tp_checksum_task_get_file: (get-property file)
 * @self: a checksum task
 *
 * Gets [property@ChecksumTask:file].
 *
 * Returns: (transfer none) (nullable): the file
 */
GFile *
tp_checksum_task_get_file (TpChecksumTask *self)
{
  g_return_val_if_fail (TP_IS_CHECKSUM_TASK (self), NULL);

  return self->file;
}

/**
 * tp_checksum_task_get_checksum_type: (get-property checksum-type)
 * @self: a checksum task
 *
 * Gets [property@ChecksumTask:checksum-type].
 *
 * Returns: the algorithm
 */
GChecksumType
tp_checksum_task_get_checksum_type (TpChecksumTask *self)
{
  g_return_val_if_fail (TP_IS_CHECKSUM_TASK (self), G_CHECKSUM_SHA256);

  return self->checksum_type;
}
