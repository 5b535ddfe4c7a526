/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/platform/tp-process-private.h"

#include "tpool/platform/tp-config.h"

#ifdef HAVE_UNIX_PROCESSES

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef HAVE_LINUX_PROCESSES
#include <sys/mman.h>
#include <sys/prctl.h>
#endif

/* The descriptors in the child, as tp-script-host-io.js has them. */
#define SOCKET_FD 3
#define PROGRAM_FD 4
#define DATA_FD 5

/* This is not a GSubprocess, which would need GLib's worker thread to kill and to reap it. As only
 * its own thread reaps the child, the process ID cannot pass to another while it is in use. */
struct _TpProcess
{
  GPid pid;        /* 0 once it is reaped */
  GSocket *socket; /* unlike a pipe, it raises no SIGPIPE */
  int data_fd;
  int lifeline[2];
};

static gboolean
set_error_from_errno (GError **error)
{
  int number = errno;

  g_set_error_literal (error, G_IO_ERROR, g_io_error_from_errno (number), g_strerror (number));

  return FALSE;
}

static gboolean
write_at (int fd, gsize offset, const char *data, gsize size, GError **error)
{
  for (gsize done = 0; done < size;)
    {
      gssize n = pwrite (fd, data + done, size - done, (off_t) (offset + done));

      if (n < 0 && errno != EINTR)
        return set_error_from_errno (error);
      done += MAX (n, 0);
    }

  return TRUE;
}

/* Starting */

/* Returns a file that has no name, or -1. */
static int
open_anonymous_file (GError **error)
{
#ifdef HAVE_LINUX_PROCESSES
  int fd = memfd_create ("tpool-script", MFD_CLOEXEC);
#else
  g_autofree char *path = g_build_filename (g_get_tmp_dir (), "tpool-XXXXXX", NULL);
  int fd = g_mkstemp_full (path, O_RDWR | O_CLOEXEC, 0600);

  if (fd >= 0)
    g_unlink (path);
#endif

  if (fd < 0)
    set_error_from_errno (error);

  return fd;
}

/* What a terminal sends to the program's whole process group. */
static const int keyboard_signals[] = { SIGINT, SIGQUIT, SIGTSTP };

typedef struct
{
  pid_t pid;
  sigset_t signal_mask;
} Parent;

/* Between fork and exec. */
static void
set_up_child (gpointer data)
{
  Parent *parent = data;

#ifdef HAVE_LINUX_PROCESSES
  /* The kernel sends this when the forking thread ends, also to a child that is stuck in a loop. */
  if (prctl (PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid () != parent->pid)
    _exit (1);
#endif

  /* In a group of its own, it is spared the Ctrl-C that the parent may want to handle, and can be
   * killed with all that it has started. It may still print to the terminal. */
  setpgid (0, 0);
  sigaction (SIGTTOU, &(struct sigaction){ .sa_handler = SIG_IGN }, NULL);

  /* These have been blocked since the fork. Ignoring one discards it, if it came meanwhile. */
  for (gsize i = 0; i < G_N_ELEMENTS (keyboard_signals); i++)
    {
      struct sigaction action;

      sigaction (keyboard_signals[i], &(struct sigaction){ .sa_handler = SIG_IGN }, &action);
      sigaction (keyboard_signals[i], &action, NULL);
    }
  pthread_sigmask (SIG_SETMASK, &parent->signal_mask, NULL);
}

/* gjs takes a module only from a file. */
static gboolean
spawn (TpProcess *self, const char *program, int socket_fd, GError **error)
{
  static const char *const argv[] = { "gjs", "-m", "/dev/fd/" G_STRINGIFY (PROGRAM_FD), NULL };
  static const int targets[] = { SOCKET_FD, PROGRAM_FD, DATA_FD };
  int program_fd = open_anonymous_file (error);
  Parent parent = { getpid () };
  sigset_t blocked;
  gboolean spawned;

  if (program_fd < 0)
    return FALSE;

  sigemptyset (&blocked);
  for (gsize i = 0; i < G_N_ELEMENTS (keyboard_signals); i++)
    sigaddset (&blocked, keyboard_signals[i]);
  pthread_sigmask (SIG_BLOCK, &blocked, &parent.signal_mask);

  spawned =
      write_at (program_fd, 0, program, strlen (program), error) &&
      g_spawn_async_with_pipes_and_fds (
          NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES,
          set_up_child, &parent, -1, -1, -1, (int[]){ socket_fd, program_fd, self->data_fd },
          targets, G_N_ELEMENTS (targets), &self->pid, NULL, NULL, NULL, error);
  pthread_sigmask (SIG_SETMASK, &parent.signal_mask, NULL);
  g_close (program_fd, NULL);

  return spawned;
}

/* Has the kernel kill the child's process group when this program ends, in whatever way. The
 * program holds both ends of a pipe. Whichever the kernel closes first, it signals the owner of the
 * other, which is that group. */
static gboolean
tie_lifeline (TpProcess *self, GError **error)
{
  if (!g_unix_open_pipe (self->lifeline, FD_CLOEXEC, error))
    return FALSE;

  for (int i = 0; i < 2; i++)
    {
#ifdef HAVE_LINUX_PROCESSES
      fcntl (self->lifeline[i], F_SETSIG, SIGKILL);
#endif
      fcntl (self->lifeline[i], F_SETOWN, -self->pid);
      fcntl (self->lifeline[i], F_SETFL, O_ASYNC);
    }

  return TRUE;
}

static gboolean
start (TpProcess *self, const char *program, GError **error)
{
  gboolean started;
  int ends[2];

#ifdef HAVE_LINUX_PROCESSES
  if (socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
#else
  if (socketpair (AF_UNIX, SOCK_STREAM, 0, ends) != 0 || fcntl (ends[0], F_SETFD, FD_CLOEXEC) != 0)
#endif
    return set_error_from_errno (error);

  self->socket = g_socket_new_from_fd (ends[0], error);
  started = self->socket != NULL && (self->data_fd = open_anonymous_file (error)) >= 0 &&
            spawn (self, program, ends[1], error) && tie_lifeline (self, error);
  g_close (ends[1], NULL);

  return started;
}

/* @program is the source of the main module. */
TpProcess *
tp_process_start_gjs (const char *program, GError **error)
{
  TpProcess *self = g_new (TpProcess, 1);

  *self = (TpProcess){ .data_fd = -1, .lifeline = { -1, -1 } };
  if (!start (self, program, error))
    g_clear_pointer (&self, tp_process_free);

  return self;
}

/* Stopping */

/* Returns the wait status. */
static int
kill_and_reap (TpProcess *self)
{
  int status = 0;

  if (self->pid == 0)
    return status;

  /* The second is for a child that has left its group. */
  kill (-self->pid, SIGKILL);
  kill (self->pid, SIGKILL);
  while (waitpid (self->pid, &status, 0) < 0 && errno == EINTR)
    continue;
  self->pid = 0;

  return status;
}

void
tp_process_free (TpProcess *self)
{
  const int fds[] = { self->data_fd, self->lifeline[0], self->lifeline[1] };

  kill_and_reap (self);
  g_clear_object (&self->socket);
  for (gsize i = 0; i < G_N_ELEMENTS (fds); i++)
    if (fds[i] >= 0)
      g_close (fds[i], NULL);
  g_free (self);
}

/* For a process that has closed its socket. A dying process has its status before it does that, so
 * killing it hides nothing. */
char *
tp_process_explain_end (TpProcess *self)
{
  int status = kill_and_reap (self);

  if (WIFSIGNALED (status))
    return g_strdup_printf ("was killed by signal %d (%s)", WTERMSIG (status),
                            g_strsignal (WTERMSIG (status)));

  return g_strdup_printf ("exited with status %d", WEXITSTATUS (status));
}

/* Using */

GSocket *
tp_process_get_socket (TpProcess *self)
{
  return self->socket;
}

/* In bytes, or 0 where the system does not tell. */
guint64
tp_process_get_resident_size (TpProcess *self)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/statm", self->pid);
  g_autofree char *fields = NULL;

  if (!g_file_get_contents (path, &fields, NULL, NULL) || strchr (fields, ' ') == NULL)
    return 0;

  return g_ascii_strtoull (strchr (fields, ' '), NULL, 10) * sysconf (_SC_PAGESIZE);
}

gboolean
tp_process_write_data (TpProcess *self, gsize offset, GBytes *bytes, GError **error)
{
  return write_at (self->data_fd, offset, g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes),
                   error);
}

/* Returns a copy of the start of the data file, or NULL if the file is shorter. */
GBytes *
tp_process_read_data (TpProcess *self, gsize size)
{
  g_autofree char *data = g_try_malloc (size);

  for (gsize done = 0; done < size;)
    {
      gssize n = data != NULL ? pread (self->data_fd, data + done, size - done, (off_t) done) : 0;

      if (n == 0 || (n < 0 && errno != EINTR))
        return NULL;
      done += MAX (n, 0);
    }

  return g_bytes_new_take (g_steal_pointer (&data), size);
}

/* Gives back the memory of the data file. */
void
tp_process_clear_data (TpProcess *self)
{
  while (ftruncate (self->data_fd, 0) != 0 && errno == EINTR)
    continue;
}

#else

TpProcess *
tp_process_start_gjs (const char *program, GError **error)
{
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED, "It needs a Unix system");

  return NULL;
}

/* As there is never a process, nothing calls these. */
/* clang-format off */
void tp_process_free (TpProcess *self) {}
char *tp_process_explain_end (TpProcess *self) { return NULL; }
GSocket *tp_process_get_socket (TpProcess *self) { return NULL; }
guint64 tp_process_get_resident_size (TpProcess *self) { return 0; }
gboolean tp_process_write_data (TpProcess *self, gsize offset, GBytes *bytes, GError **error) { return FALSE; }
GBytes *tp_process_read_data (TpProcess *self, gsize size) { return NULL; }
void tp_process_clear_data (TpProcess *self) {}
/* clang-format on */

#endif
