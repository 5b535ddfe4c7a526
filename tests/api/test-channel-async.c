/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpChannel to a main context: receive_async() and feed_async(). */

#include "harness.h"

static TpChannel *
new_word_channel (Fixture *f)
{
  return keep (f, tp_channel_new (G_TYPE_STRING, 8));
}

static void
send_word (TpChannel *channel, const char *word)
{
  g_assert_true (tp_channel_send (channel, g_strdup (word), 0, NULL, NULL));
}

static void
note_words (GObject *source, GAsyncResult *result, gpointer user_data)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) words = tp_channel_receive_finish (TP_CHANNEL (source), result, &error);

  g_assert_true (g_thread_self () == main_thread);
  if (words == NULL)
    note_outcome ("end", NULL, error);
  for (guint i = 0; words != NULL && i < words->len; i++)
    note (words->pdata[i]);
}

TEST (receivers_are_served_in_order_and_never_inside_a_call)
{
  TpChannel *channel = new_word_channel (f);

  send_word (channel, "a");
  for (int i = 0; i < 4; i++)
    tp_channel_receive_async (channel, 2, NULL, note_words, NULL);
  assert_notes ("");
  iterate_until_notes ("a");

  send_word (channel, "b");
  send_word (channel, "c");
  send_word (channel, "d");
  tp_channel_close (channel);
  assert_notes ("");
  iterate_until_notes ("b c d end=ok");
}

TEST (cancelled_receiver_loses_no_item)
{
  TpChannel *channel = new_word_channel (f);

  tp_channel_receive_async (channel, 0, f->cancellable, note_words, NULL);
  iterate_all ();
  send_word (channel, "a");
  g_cancellable_cancel (f->cancellable);
  iterate_until_notes ("end=cancelled");

  tp_channel_receive_async (channel, 0, f->cancellable, note_words, NULL);
  iterate_until_notes ("end=cancelled");

  tp_channel_receive_async (channel, 0, NULL, note_words, NULL);
  iterate_until_notes ("a");
}

TEST (waiting_receiver_is_cancelled)
{
  tp_channel_receive_async (new_word_channel (f), 0, f->cancellable, note_words, NULL);
  iterate_all ();
  g_cancellable_cancel (f->cancellable);
  iterate_until_notes ("end=cancelled");
}

TEST (receiver_whose_context_has_gone_takes_nothing)
{
  TpChannel *channel = new_word_channel (f);
  GMainContext *context = g_main_context_new ();

  g_main_context_push_thread_default (context);
  tp_channel_receive_async (channel, 0, NULL, note_words, NULL);
  iterate_all ();
  g_main_context_pop_thread_default (context);
  g_main_context_unref (context);

  send_word (channel, "a");
  g_assert_cmpuint (tp_channel_get_length (channel), ==, 1);
}

/* Feeding a list */

typedef struct
{
  Fixture *f;
  TpChannel *channel;
  GListStore *store;
  int n_rows;
  gulong row_time;    /* what each row costs the handler of items-changed */
  gulong splice_time; /* and what each call does */
  guint n_splices;
  guint largest_splice;
} Feed;

static void
send_rows (TpFuture *future, gpointer data)
{
  Feed *feed = data;

  for (int i = 0; i < feed->n_rows; i++)
    {
      GObject *row = g_object_new (G_TYPE_INITIALLY_UNOWNED, NULL);

      g_object_set_data (row, "number", GINT_TO_POINTER (i));
      if (!tp_channel_send (feed->channel, row, -1, NULL, NULL))
        break;
    }

  tp_future_return_void (future);
}

static void
rows_added (GListModel *model, guint position, guint n_removed, guint n_added, Feed *feed)
{
  g_assert_true (g_thread_self () == main_thread);
  g_assert_cmpuint (n_removed, ==, 0);
  feed->n_splices++;
  feed->largest_splice = MAX (feed->largest_splice, n_added);

  for (guint i = position; i < position + n_added; i++)
    {
      g_autoptr (GObject) row = g_list_model_get_item (model, i);

      g_assert_false (g_object_is_floating (row));
      g_assert_cmpint (GPOINTER_TO_INT (g_object_get_data (row, "number")), ==, i);
    }

  if (feed->row_time > 0 || feed->splice_time > 0)
    g_usleep (n_added * feed->row_time + feed->splice_time);
}

/* The channel is as full as it will get before the main context is first iterated. */
static void
start_feed (Feed *feed, guint capacity)
{
  Fixture *f = feed->f;

  feed->channel = keep (f, tp_channel_new (G_TYPE_OBJECT, capacity));
  feed->store = keep (f, g_list_store_new (G_TYPE_OBJECT));
  g_signal_connect (feed->store, "items-changed", G_CALLBACK (rows_added), feed);

  f->future = start (f, new_task (f, send_rows, feed, NULL));
  tp_channel_close_when_done (feed->channel, f->future);
  tp_channel_feed_async (feed->channel, feed->store, f->cancellable, store_result, &f->result);
  poll_until (tp_channel_get_length (feed->channel) == MIN (capacity, (guint) feed->n_rows));
}

static guint
count_rows (Feed *feed)
{
  return g_list_model_get_n_items (G_LIST_MODEL (feed->store));
}

static void
assert_feeds_all (Feed *feed)
{
  g_assert_true (tp_channel_feed_finish (feed->channel, next_result (feed->f), NULL));
  g_assert_cmpuint (count_rows (feed), ==, feed->n_rows);
}

static void
assert_feed_fails (Fixture *f, TpChannel *channel, int code)
{
  g_autoptr (GError) error = NULL;

  g_assert_false (tp_channel_feed_finish (channel, next_result (f), &error));
  g_assert_error (error, G_IO_ERROR, code);
}

TEST (feed_appends_every_row_in_order_and_in_batches)
{
  Feed feed = { f, .n_rows = 10000 };

  start_feed (&feed, 1000);
  assert_feeds_all (&feed);
  g_assert_cmpuint (feed.largest_splice, >, 1);
}

TEST (feed_of_a_slow_view_yields_to_the_main_loop)
{
  Feed feed = { f, .n_rows = 40, .row_time = 600 };

  start_feed (&feed, 40);
  iterate_until (count_rows (&feed) > 0);
  g_assert_cmpuint (count_rows (&feed), <=, 16);
  assert_feeds_all (&feed);
}

TEST (feed_of_a_view_that_pays_for_each_splice_makes_few)
{
  Feed feed = { f, .n_rows = 2000, .splice_time = 2000 };

  start_feed (&feed, 2000);
  assert_feeds_all (&feed);
  g_assert_cmpuint (feed.n_splices, <, 1000);
}

TEST (cancelled_feed_appends_no_more_and_stops_the_sender)
{
  Feed feed = { f, .n_rows = G_MAXINT };

  start_feed (&feed, 16);
  g_signal_connect_swapped (feed.store, "items-changed", G_CALLBACK (g_cancellable_cancel),
                            f->cancellable);

  assert_feed_fails (f, feed.channel, G_IO_ERROR_CANCELLED);
  assert_succeeds (f->future);
  g_assert_cmpuint (feed.n_splices, ==, 1);
  g_assert_cmpuint (tp_channel_get_length (feed.channel), ==, 0);
}

TEST (feed_gives_the_error_after_the_last_row)
{
  TpChannel *channel = keep (f, tp_channel_new (G_TYPE_CANCELLABLE, 1));
  GListStore *store = keep (f, g_list_store_new (G_TYPE_OBJECT));

  g_assert_true (tp_channel_send (channel, g_cancellable_new (), 0, NULL, NULL));
  tp_channel_close_when_done (channel, start (f, new_task (f, failing_work, NULL, NULL)));
  tp_channel_feed_async (channel, store, NULL, store_result, &f->result);

  assert_feed_fails (f, channel, G_IO_ERROR_FAILED);
  g_assert_cmpuint (g_list_model_get_n_items (G_LIST_MODEL (store)), ==, 1);
}

TEST (feed_refuses_a_list_of_another_type)
{
  TpChannel *channel = new_word_channel (f);

  tp_channel_feed_async (channel, keep (f, g_list_store_new (G_TYPE_OBJECT)), NULL, store_result,
                         &f->result);
  assert_feed_fails (f, channel, G_IO_ERROR_INVALID_ARGUMENT);
}
