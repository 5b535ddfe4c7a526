/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The reader of a script child's replies, fed with good, bad and random bytes. It needs no gjs. */

#include <string.h>
#include <sys/socket.h>

#include "test-support.h"
#include "tpool/builtin/tp-script-private.h"

#define RS "\x1e"

static const char *const good_replies[] = {
  RS "r0 \n",
  RS "y8 =[1]\n" RS "q0\n" RS "r16 [1,\"\xc3\xbc\"]\n",
  RS "p0.5\n" RS "p1 two%0Alines 100%25\n" RS "r0 null\n",
  RS "p1e-9 \n" RS "e1 g-io-error-quark%0Anot%0Afound\n",
};

/* Reads up to the outcome, and gives a transcript with "KIND NUMBER TEXT;" for each reply. The reader
 * gets @bytes in reads of @piece bytes, as packets keep their bounds, and then the end. */
static char *
feed (const char *bytes, gsize size, gsize piece, GError **error)
{
  g_autoptr (GString) transcript = g_string_new (NULL);
  g_autoptr (GString) received = g_string_new (NULL);
  g_autoptr (GSocket) socket = NULL;
  TpScriptReply reply;
  int ends[2];

  g_assert_no_errno (socketpair (AF_UNIX, SOCK_SEQPACKET, 0, ends));
  socket = g_socket_new_from_fd (ends[0], NULL);
  for (gsize i = 0; i < size; i += piece)
    g_assert_no_errno (send (ends[1], bytes + i, MIN (piece, size - i), MSG_DONTWAIT));
  close (ends[1]);

  do
    {
      gboolean is_read;

      reply = (TpScriptReply){ 0 };
      is_read = tp_script_read_reply (socket, received, NULL, &reply, error);
      if (is_read)
        g_string_append_printf (transcript, "%c %g %s;", reply.kind, reply.number,
                                reply.text != NULL ? reply.text : "-");
      g_free (reply.line);
      if (!is_read)
        return NULL;

      g_assert_cmpuint (received->len, <=, size);
      if (strchr ("pyr", reply.kind) != NULL)
        g_assert_true (reply.number >= 0 &&
                       reply.number <= (reply.kind == 'p' ? 1 : TP_SCRIPT_MAX_MESSAGE_SIZE));
    }
  while (reply.kind != 'r' && reply.kind != 'e');

  return g_strdup (transcript->str);
}

static void
test_any_split (void)
{
  static const char *const expected[] = {
    "r 0 ;",
    "y 8 =[1];q 0 -;r 16 [1,\"\xc3\xbc\"];",
    "p 0.5 -;p 1 two\nlines 100%;r 0 null;",
    "p 1e-09 ;e 1 g-io-error-quark\nnot\nfound;",
  };

  for (gsize piece = 1; piece < 64; piece++)
    for (guint i = 0; i < G_N_ELEMENTS (good_replies); i++)
      {
        g_autofree char *transcript = feed (good_replies[i], strlen (good_replies[i]), piece, NULL);

        g_assert_cmpstr (transcript, ==, expected[i]);
      }
}

static void
test_garbled (void)
{
  static const char *const replies[] = {
    "x",
    "\n",
    RS "\n",
    RS "?\n",
    RS "r0 \xff\n",
    RS "r\n",
    RS "r0\n",
    RS "r-1 x\n",
    RS "r8 \n",
    RS "y0 \n",
    RS "qq\n",
    RS "r0 1\nx",
    RS "p\n",
    RS "pnan\n",
    RS "p2\n",
    RS "p1x\n",
    RS "p1 %\n",
    RS "p1 %ff\n",
    RS "p1 %00\n",
    RS "p1\nnoise",
    RS "e\n",
    RS "e1\n",
    RS "e1 domain\n",
    RS "ex q%0Ay\n",
    RS "e1 %%0Atext\n",
    RS "e1 q%0A%zz\n",
    RS "e99999999999 q%0Atext\n",
  };

  for (guint i = 0; i < G_N_ELEMENTS (replies); i++)
    {
      g_autoptr (GError) error = NULL;

      g_assert_null (feed (replies[i], strlen (replies[i]), 1024, &error));
      g_assert_error (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_GARBLED);
    }
}

static void
test_cut_short (void)
{
  for (gsize size = 0; size < strlen (good_replies[2]); size++)
    {
      g_autoptr (GError) error = NULL;

      g_assert_null (feed (good_replies[2], size, 1024, &error));
      g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED);
    }
}

static void
mutate (GString *reply)
{
  static const char telling[] = RS "\n %preyq-.019";
  int at = g_test_rand_int_range (0, (int) reply->len + 1);
  int byte = g_test_rand_bit () ? telling[g_test_rand_int_range (0, sizeof telling)]
                                : g_test_rand_int_range (0, 256);

  if ((gsize) at < reply->len && g_test_rand_bit ())
    g_string_erase (reply, at, 1);
  if (g_test_rand_int_range (0, 4) > 0)
    g_string_insert_c (reply, at, (char) byte);
}

/* Whatever comes, the reader ends, and hands out only UTF-8, and only an outcome that was sent. */
static void
test_fuzz (void)
{
  guint n_rounds = g_test_slow () ? 1000000 : 10000, n_succeeded = 0;

  for (guint i = 0; i < n_rounds; i++)
    {
      g_autoptr (GString) reply = g_string_new (good_replies[i % G_N_ELEMENTS (good_replies)]);
      g_autoptr (GError) error = NULL;
      g_autofree char *transcript = NULL;

      for (int n = g_test_rand_int_range (1, i % 10 == 0 ? 200 : 4); n > 0; n--)
        mutate (reply);

      transcript = feed (reply->str, reply->len, g_test_rand_int_range (8, 64), &error);
      g_assert_true (g_utf8_validate (error != NULL ? error->message : transcript, -1, NULL));
      if (transcript == NULL)
        continue;

      g_assert_true (memmem (reply->str, reply->len, RS "r", 2) != NULL ||
                     memmem (reply->str, reply->len, RS "e", 2) != NULL);
      n_succeeded++;
    }

  g_assert_cmpuint (n_succeeded, >, 0);
  g_assert_cmpuint (n_succeeded, <, n_rounds / 2);
}

static void
test_call (void)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (TpTask) good = tp_script_task_new ("", "f\n", "[\n1]");
  g_autoptr (TpTask) bad = tp_script_task_new ("", "f", "[\"\xff\"]");
  g_autoptr (GString) line = tp_script_format_call (TP_SCRIPT_TASK (good), "file:///a%20b c", NULL);

  g_assert_cmpstr (line->str, ==, "j 0 file:///a%2520b%20c f%0A [\t1]\n");
  g_assert_null (tp_script_format_call (TP_SCRIPT_TASK (bad), "file:///a", &error));
  g_assert_error (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_NOT_JSON);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/script-wire/any-split", test_any_split);
  g_test_add_func ("/script-wire/garbled", test_garbled);
  g_test_add_func ("/script-wire/cut-short", test_cut_short);
  g_test_add_func ("/script-wire/fuzz", test_fuzz);
  g_test_add_func ("/script-wire/call", test_call);

  return g_test_run ();
}
