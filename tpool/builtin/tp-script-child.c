/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/builtin/tp-script-child-private.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tpool/tp-future.h"
#include "tpool/tp-script-host.h"
#include "tpool/tp-script-task.h"

/* Where tp-script-host.js finds its channel, and where gjs finds tp-script-host.js. */
#define CHANNEL_FD 3
#define HOST_FD 4

/* This is not a GSubprocess, which would need GLib's worker thread to kill and to reap it. As only
 * its own thread reaps the child, the process ID cannot pass to another while it is in use. */
struct _TpScriptChild
{
  GPid pid;        /* 0 once it is reaped */
  GSocket *socket; /* unlike a pipe, it raises no SIGPIPE */
};

/* Starting */

static gboolean
set_error_from_errno (GError **error)
{
  int number = errno;

  g_set_error_literal (error, G_IO_ERROR, g_io_error_from_errno (number), g_strerror (number));

  return FALSE;
}

/* Between fork and exec. */
static void
set_up_child (gpointer parent)
{
  /* The kernel sends this when the forking thread ends, also to a child that is stuck in a loop. */
  if (prctl (PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid () != *(pid_t *) parent)
    _exit (1);

  /* In a group of its own, it is spared the Ctrl-C that the parent may want to handle, and can be
   * killed with all that it has started. It may still print to the terminal. */
  setpgid (0, 0);
  sigaction (SIGTTOU, &(struct sigaction){ .sa_handler = SIG_IGN }, NULL);
}

/* gjs takes a module only from a file, so it gets one that lives in memory. */
static gboolean
spawn_gjs (int channel, GPid *pid, GError **error)
{
  static const char *const argv[] = { "gjs", "-m", "/proc/self/fd/" G_STRINGIFY (HOST_FD), NULL };
  static const int targets[] = { CHANNEL_FD, HOST_FD };
  static const char source[] = TP_SCRIPT_HOST_SOURCE;
  int host = memfd_create ("tpool-script-host", MFD_CLOEXEC);
  pid_t parent = getpid ();
  gboolean spawned;

  if (host < 0)
    return set_error_from_errno (error);

  if (write (host, source, sizeof source - 1) != sizeof source - 1)
    spawned = set_error_from_errno (error);
  else
    spawned = g_spawn_async_with_pipes_and_fds (
        NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES,
        set_up_child, &parent, -1, -1, -1, (int[]){ channel, host }, targets,
        G_N_ELEMENTS (targets), pid, NULL, NULL, NULL, error);

  g_close (host, NULL);

  return spawned;
}

static gboolean
start (TpScriptChild *child, GError **error)
{
  gboolean started;
  int ends[2];

  if (socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return set_error_from_errno (error);

  child->socket = g_socket_new_from_fd (ends[0], error);
  started = child->socket != NULL && spawn_gjs (ends[1], &child->pid, error);
  g_close (ends[1], NULL);

  return started;
}

TpScriptChild *
tp_script_child_new (GError **error)
{
  TpScriptChild *child = g_new0 (TpScriptChild, 1);
  g_autoptr (GError) failure = NULL;

  if (start (child, &failure))
    return child;

  g_set_error (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_SPAWN_FAILED,
               "Cannot start gjs to run a script: %s", failure->message);
  tp_script_child_free (child);

  return NULL;
}

/* Stopping */

/* Gives the wait status. */
static int
stop (TpScriptChild *child)
{
  int status = 0;

  if (child->pid != 0)
    {
      /* The second is for a child that has left its group. */
      kill (-child->pid, SIGKILL);
      kill (child->pid, SIGKILL);
      while (waitpid (child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    }

  child->pid = 0;
  g_clear_object (&child->socket);

  return status;
}

void
tp_script_child_free (TpScriptChild *child)
{
  stop (child);
  g_free (child);
}

/* Calling */

/* An idle child has nothing to say. If it does, it has died or is out of step. */
gboolean
tp_script_child_is_ready (TpScriptChild *child)
{
  return child->socket != NULL && g_socket_condition_check (child->socket, G_IO_IN) == 0;
}

static gboolean
send_call (GSocket *socket, const GString *call, GCancellable *cancellable, GError **error)
{
  for (gsize n_sent = 0; n_sent < call->len;)
    {
      gssize n = g_socket_send (socket, call->str + n_sent, call->len - n_sent, cancellable, error);

      if (n < 0)
        return FALSE;
      n_sent += n;
    }

  return TRUE;
}

/* A dying process has its status before it closes its channel, so killing it hides nothing. */
static GError *
explain_death (TpScriptChild *child)
{
  int status = stop (child);

  if (WIFSIGNALED (status))
    return g_error_new (TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_CRASHED,
                        "The script's gjs process was killed by signal %d (%s)", WTERMSIG (status),
                        g_strsignal (WTERMSIG (status)));

  return g_error_new (TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_CRASHED,
                      "The script's gjs process exited with status %d", WEXITSTATUS (status));
}

/* Gives @future the child's answer. If there is none, the child is gone when this returns. */
gboolean
tp_script_child_call (TpScriptChild *child, const GString *call, TpFuture *future, GError **error)
{
  g_autoptr (GError) failure = NULL;

  if (send_call (child->socket, call, tp_future_get_cancellable (future), &failure) &&
      tp_script_read_reply (child->socket, future, &failure))
    return TRUE;

  if (g_error_matches (failure, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED))
    g_propagate_error (error, explain_death (child));
  else
    g_propagate_error (error, g_steal_pointer (&failure));

  stop (child);

  return FALSE;
}
