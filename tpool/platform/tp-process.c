/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Starting, reading from and ending a gjs child process. */

#include "tpool/platform/tp-platform-private.h"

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

/* Up to this size, the data file is kept between calls, since new pages are slow to get. */
#define MAX_KEPT_DATA_SIZE ((gsize) 32 << 20)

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

/* Opens a file that has no name. */
static gboolean
open_anonymous_file (int *fd, GError **error)
{
#ifdef HAVE_LINUX_PROCESSES
  *fd = memfd_create ("tpool-script", MFD_CLOEXEC);
#else
  g_autofree char *path = g_build_filename (g_get_tmp_dir (), "tpool-XXXXXX", NULL);

  if ((*fd = g_mkstemp_full (path, O_RDWR | O_CLOEXEC, 0600)) >= 0)
    g_unlink (path);
#endif

  return *fd >= 0 || set_error_from_errno (error);
}

/* What a terminal sends to the program's whole process group. */
static const int keyboard_signals[] = { SIGINT, SIGQUIT, SIGTSTP };

typedef struct
{
  pid_t pid;
  sigset_t signal_mask;
} Parent;

/* Between fork and exec, with all signals blocked. */
static void
set_up_child (gpointer data)
{
  const struct sigaction ignore = { .sa_handler = SIG_IGN };
  struct sigaction action;
  Parent *parent = data;

#ifdef HAVE_LINUX_PROCESSES
  /* The kernel sends this when the forking thread ends, also to a child that is stuck in a loop. */
  if (prctl (PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid () != parent->pid)
    _exit (1);
#endif

  /* In a group of its own, it is spared the Ctrl-C that the parent may want to handle, and can be
   * killed with all that it has started. It may still print to the terminal. */
  setpgid (0, 0);
  sigaction (SIGTTOU, &ignore, NULL);

  /* Ignoring a signal discards it, if it has come since the fork. */
  for (gsize i = 0; i < G_N_ELEMENTS (keyboard_signals); i++)
    {
      sigaction (keyboard_signals[i], &ignore, &action);
      sigaction (keyboard_signals[i], &action, NULL);
    }
  pthread_sigmask (SIG_SETMASK, &parent->signal_mask, NULL);
}

/* The child gets @fds as its descriptors 3 to 5, which is where tp-script-host-io.js looks for the
 * socket, its own program and the data file. Its argument is the file of this library. */
static gboolean
spawn (TpProcess *self, const int fds[3], GError **error)
{
  const char *argv[] = { "gjs", "-m", "/dev/fd/4", tp_function_get_file (G_CALLBACK (spawn)),
                         NULL };
  Parent parent = { getpid () };
  gboolean spawned;
  sigset_t all;

  sigfillset (&all);
  pthread_sigmask (SIG_BLOCK, &all, &parent.signal_mask);
  spawned = g_spawn_async_with_pipes_and_fds (
      NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES,
      set_up_child, &parent, -1, -1, -1, fds, (int[]){ 3, 4, 5 }, 3, &self->pid, NULL, NULL, NULL,
      error);
  pthread_sigmask (SIG_SETMASK, &parent.signal_mask, NULL);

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

/* Gives @self one end of a new socket, and @other_end the other. */
static gboolean
open_socket (TpProcess *self, int *other_end, GError **error)
{
  int ends[2];

#ifdef HAVE_LINUX_PROCESSES
  if (socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
#else
  if (socketpair (AF_UNIX, SOCK_STREAM, 0, ends) != 0 || fcntl (ends[0], F_SETFD, FD_CLOEXEC) != 0)
#endif
    return set_error_from_errno (error);

  *other_end = ends[1];
  self->socket = g_socket_new_from_fd (ends[0], error);

  return self->socket != NULL;
}

static void
close_if_open (int fd)
{
  if (fd >= 0)
    g_close (fd, NULL);
}

/* @program is the source of the main module, which gjs takes only from a file. */
TpProcess *
tp_process_start_gjs (const char *program, GError **error)
{
  TpProcess *self = g_new (TpProcess, 1);
  int socket_fd = -1, program_fd = -1;

  *self = (TpProcess){ .data_fd = -1, .lifeline = { -1, -1 } };
  if (!open_socket (self, &socket_fd, error) || !open_anonymous_file (&self->data_fd, error) ||
      !open_anonymous_file (&program_fd, error) ||
      !write_at (program_fd, 0, program, strlen (program), error) ||
      !spawn (self, (int[]){ socket_fd, program_fd, self->data_fd }, error) ||
      !tie_lifeline (self, error))
    g_clear_pointer (&self, tp_process_free);

  close_if_open (socket_fd);
  close_if_open (program_fd);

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
  kill_and_reap (self);
  g_clear_object (&self->socket);
  close_if_open (self->data_fd);
  close_if_open (self->lifeline[0]);
  close_if_open (self->lifeline[1]);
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
  gsize size = g_bytes_get_size (bytes);

  self->data_size = MAX (self->data_size, offset + size);

  return write_at (self->data_fd, offset, g_bytes_get_data (bytes, NULL), size, error);
}

/* Returns a copy of the start of the data file, or NULL if the file is shorter. */
GBytes *
tp_process_read_data (TpProcess *self, gsize size)
{
  g_autofree char *data = g_try_malloc (size);

  self->data_size = MAX (self->data_size, size);
  for (gsize done = 0; done < size;)
    {
      gssize n = data != NULL ? pread (self->data_fd, data + done, size - done, (off_t) done) : 0;

      if (n == 0 || (n < 0 && errno != EINTR))
        return NULL;
      done += MAX (n, 0);
    }

  return g_bytes_new_take (g_steal_pointer (&data), size);
}

/* Gives back the memory of the data file, if that has grown large. */
void
tp_process_trim_data (TpProcess *self)
{
  if (self->data_size > MAX_KEPT_DATA_SIZE && ftruncate (self->data_fd, 0) == 0)
    self->data_size = 0;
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
guint64 tp_process_get_resident_size (TpProcess *self) { return 0; }
gboolean tp_process_write_data (TpProcess *self, gsize offset, GBytes *bytes, GError **error) { return FALSE; }
GBytes *tp_process_read_data (TpProcess *self, gsize size) { return NULL; }
void tp_process_trim_data (TpProcess *self) {}
/* clang-format on */

#endif
