/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/platform/tp-spawn-private.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tpool/platform/tp-fork-private.h"

/* All nice workers share one spawner, which leaves with the last of them. */
struct _TpSpawner
{
  GAsyncQueue *requests;
  guint fork_stamp;
  guint n_users; /* guarded by the lock of shared_spawner */
};

typedef struct
{
  TpSpawnFunc func;
  gpointer data;
  GError **error;
  gboolean succeeded;
  GAsyncQueue *reply;
} Request;

typedef struct
{
  const char *name;
  GThreadFunc func;
  gpointer data;
} PlainThread;

static TpSpawner *shared_spawner;
G_LOCK_DEFINE_STATIC (shared_spawner);

static _Thread_local TpSpawner *own_spawner;

gboolean
tp_spawn_with (TpSpawnFunc func, gpointer data, GError **error)
{
  Request request = { func, data, error };

  if (own_spawner == NULL || tp_fork_happened_since (own_spawner->fork_stamp))
    return func (data, error);

  request.reply = g_async_queue_new ();
  g_async_queue_push (own_spawner->requests, &request);
  g_async_queue_pop (request.reply);
  g_async_queue_unref (request.reply);

  return request.succeeded;
}

static gboolean
spawn_plain_thread (gpointer data, GError **error)
{
  PlainThread *plain = data;
  g_autoptr (GThread) thread = g_thread_try_new (plain->name, plain->func, plain->data, error);

  return thread != NULL;
}

gboolean
tp_spawn (const char *name, GThreadFunc func, gpointer data, GError **error)
{
  return tp_spawn_with (spawn_plain_thread, &(PlainThread){ name, func, data }, error);
}

static gpointer
spawner_main (gpointer data)
{
  TpSpawner *spawner = data;
  gpointer item;

  while ((item = g_async_queue_pop (spawner->requests)) != spawner)
    {
      Request *request = item;
      g_autoptr (GAsyncQueue) reply = g_async_queue_ref (request->reply);

      request->succeeded = request->func (request->data, request->error);
      g_async_queue_push (reply, request);
    }

  g_async_queue_unref (spawner->requests);
  g_free (spawner);

  return NULL;
}

static TpSpawner *
spawner_new (GError **error)
{
  g_autofree TpSpawner *spawner = g_new0 (TpSpawner, 1);

  spawner->requests = g_async_queue_new ();
  spawner->fork_stamp = tp_fork_stamp ();
  if (tp_spawn ("tpool-spawner", spawner_main, spawner, error))
    return g_steal_pointer (&spawner);

  g_async_queue_unref (spawner->requests);

  return NULL;
}

/* For a thread that is about to become nicer. */
TpSpawner *
tp_spawner_obtain (GError **error)
{
  TpSpawner *spawner;

  G_LOCK (shared_spawner);
  if (shared_spawner == NULL || tp_fork_happened_since (shared_spawner->fork_stamp))
    shared_spawner = spawner_new (error);
  spawner = shared_spawner;
  if (spawner != NULL)
    spawner->n_users++;
  G_UNLOCK (shared_spawner);

  return spawner;
}

void
tp_spawner_release (TpSpawner *spawner)
{
  g_autoptr (GAsyncQueue) requests = g_async_queue_ref (spawner->requests);

  if (own_spawner == spawner)
    own_spawner = NULL;

  G_LOCK (shared_spawner);
  if (--spawner->n_users == 0)
    {
      shared_spawner = NULL;
      g_async_queue_push (requests, spawner);
    }
  G_UNLOCK (shared_spawner);
}

void
tp_spawner_make_thread_nice (TpSpawner *spawner, int nice)
{
  own_spawner = spawner;

  /* Going below the niceness of the process takes privileges. The work runs without them too. */
  if (setpriority (PRIO_PROCESS, gettid (), nice) != 0)
    g_debug ("Cannot set the niceness of a worker to %d: %s", nice, g_strerror (errno));
}
