/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The reader of a script child's replies, fed with good, bad and random bytes. It needs no gjs. */

#include <string.h>
#include <sys/socket.h>

#include "test-support.h"
#include "tpool/builtin/tp-script-wire-private.h"

#define RS "\x1e"

static const char *const good_replies[] = {
  RS "r\n",
  RS "r[1,\"\xc3\xbc\"]\n",
  RS "p0.5\n" RS "p1 two%0Alines 100%25\n" RS "rnull\n",
  RS "p1e-9 \n" RS "eg-io-error-quark 1 not%0Afound\n",
};

static TpExecutor *executor;

static void
read_work (TpFuture *future, gpointer socket)
{
  GError *error = NULL;

  if (!tp_script_read_reply (socket, future, &error))
    tp_future_take_error (future, error);
}

/* The reader gets @reply in reads of @piece bytes, as packets keep their bounds, and then the end. */
static TpFuture *
feed (const char *reply, gsize size, gsize piece)
{
  TpFuture *future;
  int ends[2];

  g_assert_no_errno (socketpair (AF_UNIX, SOCK_SEQPACKET, 0, ends));
  future = tp_executor_submit (executor, read_work, g_socket_new_from_fd (ends[0], NULL),
                               g_object_unref, NULL);

  for (gsize i = 0; i < size; i += piece)
    if (send (ends[1], reply + i, MIN (piece, size - i), MSG_NOSIGNAL) < 0)
      break;

  close (ends[1]);
  tp_future_wait (future, PATIENCE, NULL, NULL);
  g_assert_true (tp_future_is_done (future));

  return future;
}

static void
test_any_split (void)
{
  for (gsize piece = 1; piece < 64; piece++)
    {
      g_autoptr (TpFuture) nothing = feed (good_replies[0], strlen (good_replies[0]), piece);
      g_autoptr (TpFuture) list = feed (good_replies[1], strlen (good_replies[1]), piece);
      g_autoptr (TpFuture) null = feed (good_replies[2], strlen (good_replies[2]), piece);
      g_autoptr (TpFuture) failed = feed (good_replies[3], strlen (good_replies[3]), piece);

      assert_succeeds (nothing);
      g_assert_null (tp_future_get_value (nothing));
      g_assert_cmpstr (g_value_get_string (tp_future_get_value (list)), ==, "[1,\"\xc3\xbc\"]");
      g_assert_cmpstr (g_value_get_string (tp_future_get_value (null)), ==, "null");
      assert_ends_with (failed, G_IO_ERROR, G_IO_ERROR_NOT_FOUND);
      g_assert_cmpstr (tp_future_get_error (failed)->message, ==, "not\nfound");
    }
}

static void
test_garbled (void)
{
  static const char *const replies[] = {
    "x",         "\n",          RS "\n",          RS "?\n",        RS "r\xff\n",
    RS "r1\nx",  RS "p\n",      RS "pnan\n",      RS "p2\n",       RS "p1x\n",
    RS "p1 %\n", RS "p1 %ff\n", RS "p1 %00\n",    RS "p1\nnoise",  RS "e\n",
    RS "eq 1\n", RS "eq x y\n", RS "e% 1 text\n", RS "eq 1 %zz\n", RS "eq 99999999999 text\n",
  };

  for (guint i = 0; i < G_N_ELEMENTS (replies); i++)
    {
      g_autoptr (TpFuture) future = feed (replies[i], strlen (replies[i]), 1024);

      assert_ends_with (future, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_GARBLED);
    }
}

static void
test_cut_short (void)
{
  for (gsize size = 0; size < strlen (good_replies[2]); size++)
    {
      g_autoptr (TpFuture) future = feed (good_replies[2], size, 1024);

      assert_ends_with (future, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED);
    }
}

static void
mutate (GString *reply)
{
  static const char telling[] = RS "\n %pre-.019";
  int at = g_test_rand_int_range (0, (int) reply->len + 1);
  int byte = g_test_rand_bit () ? telling[g_test_rand_int_range (0, sizeof telling)]
                                : g_test_rand_int_range (0, 256);

  if ((gsize) at < reply->len && g_test_rand_bit ())
    g_string_erase (reply, at, 1);
  if (g_test_rand_int_range (0, 4) > 0)
    g_string_insert_c (reply, at, (char) byte);
}

/* Whatever comes, the reader ends, and hands out only UTF-8, and only a result that was sent. */
static void
test_fuzz (void)
{
  guint n_rounds = g_test_slow () ? 1000000 : 10000, n_succeeded = 0;

  for (guint i = 0; i < n_rounds; i++)
    {
      g_autoptr (GString) reply = g_string_new (good_replies[i % G_N_ELEMENTS (good_replies)]);
      g_autoptr (TpFuture) future = NULL;
      g_autofree char *line = NULL;
      const GValue *value;

      for (int n = g_test_rand_int_range (1, i % 10 == 0 ? 200 : 4); n > 0; n--)
        mutate (reply);

      future = feed (reply->str, reply->len, g_test_rand_int_range (8, 64));
      if (tp_future_get_error (future) != NULL)
        {
          g_assert_true (g_utf8_validate (tp_future_get_error (future)->message, -1, NULL));
          continue;
        }

      value = tp_future_get_value (future);
      line = g_strconcat (RS "r", value != NULL ? g_value_get_string (value) : "", "\n", NULL);
      g_assert_true (g_utf8_validate (line, -1, NULL));
      g_assert_nonnull (memmem (reply->str, reply->len, line, strlen (line)));
      n_succeeded++;
    }

  g_assert_cmpuint (n_succeeded, >, 0);
  g_assert_cmpuint (n_succeeded, <, n_rounds / 2);
}

static void
test_call (void)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GString) call = tp_script_call_new ("file:///a%20b c", "f\n", "[\n1]", NULL);

  g_assert_cmpstr (call->str, ==, "file:///a%2520b%20c f%0A [\t1]\n");
  g_assert_null (tp_script_call_new ("file:///a", "f", "[\"\xff\"]", &error));
  g_assert_error (error, TP_SCRIPT_ERROR, TP_SCRIPT_ERROR_NOT_JSON);
}

int
main (int argc, char **argv)
{
  int status;

  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/script-wire/any-split", test_any_split);
  g_test_add_func ("/script-wire/garbled", test_garbled);
  g_test_add_func ("/script-wire/cut-short", test_cut_short);
  g_test_add_func ("/script-wire/fuzz", test_fuzz);
  g_test_add_func ("/script-wire/call", test_call);

  executor = tp_executor_new_single ();
  status = g_test_run ();
  finish_executor (executor);

  return status;
}
