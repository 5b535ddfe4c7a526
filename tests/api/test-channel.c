/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TpChannel between threads. The fixture's counter counts the items that are released. */

#include "harness.h"

typedef struct
{
  Counter *n_released;
  int number;
} Item;

static void
item_free (gpointer data)
{
  g_autofree Item *item = data;

  counter_add (item->n_released);
}

static TpChannel *
new_channel (Fixture *f, guint capacity)
{
  return keep (f, tp_channel_new_full (item_free, capacity));
}

static gboolean
send_number (Fixture *f, TpChannel *channel, int number, GTimeSpan timeout, GError **error)
{
  Item item = { &f->counter, number };

  return tp_channel_send (channel, g_memdup2 (&item, sizeof item), timeout, f->cancellable, error);
}

static void
send_range (Fixture *f, TpChannel *channel, int from, int to)
{
  for (int i = from; i < to; i++)
    g_assert_true (send_number (f, channel, i, -1, NULL));
}

static void
assert_receives (TpChannel *channel, guint max_items, int from, int to)
{
  g_autoptr (GPtrArray) items = tp_channel_receive (channel, max_items, PATIENCE, NULL, NULL);

  g_assert_cmpint (items->len, ==, to - from);
  for (guint i = 0; i < items->len; i++)
    g_assert_cmpint (((Item *) items->pdata[i])->number, ==, from + (int) i);
}

static void
assert_receive_fails (TpChannel *channel, GTimeSpan timeout, int code)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (tp_channel_receive (channel, 0, timeout, NULL, &error));
  g_assert_error (error, G_IO_ERROR, code);
}

static void
assert_stream_has_ended (TpChannel *channel)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (tp_channel_receive (channel, 0, PATIENCE, NULL, &error));
  g_assert_no_error (error);
}

static void
close_with_code (TpChannel *channel, int code)
{
  g_autoptr (GError) error = g_error_new_literal (G_IO_ERROR, code, "On purpose");

  tp_channel_close_with_error (channel, error);
}

TEST (items_keep_their_order_while_the_ring_wraps_and_grows)
{
  TpChannel *channel = new_channel (f, 100);

  send_range (f, channel, 0, 12);
  assert_receives (channel, 10, 0, 10);
  send_range (f, channel, 12, 110);
  g_assert_cmpuint (tp_channel_get_length (channel), ==, 100);
  assert_receives (channel, 1, 10, 11);
  assert_receives (channel, 0, 11, 110);
  g_assert_cmpint (counter_get (&f->counter), ==, 110);
}

TEST (waits_time_out)
{
  TpChannel *channel = new_channel (f, 1);

  for (GTimeSpan timeout = 0; timeout <= SHORT_TIME; timeout += SHORT_TIME)
    {
      g_autoptr (GError) error = NULL;

      assert_receive_fails (channel, timeout, G_IO_ERROR_TIMED_OUT);
      g_assert_true (send_number (f, channel, 0, timeout, NULL));
      g_assert_false (send_number (f, channel, 1, timeout, &error));
      g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
      assert_receives (channel, 0, 0, 1);
    }

  g_assert_cmpint (counter_get (&f->counter), ==, 4);
}

/* Waits that another thread ends */

typedef struct
{
  Fixture *f;
  TpChannel *channel;
  GError *error;
} Blocked;

static gpointer
send_blocking (gpointer data)
{
  Blocked *blocked = data;

  return GINT_TO_POINTER (send_number (blocked->f, blocked->channel, 1, -1, &blocked->error));
}

static gpointer
receive_blocking (gpointer data)
{
  Blocked *blocked = data;

  return tp_channel_receive (blocked->channel, 0, -1, blocked->f->cancellable, &blocked->error);
}

enum
{
  BY_CANCELLABLE,
  BY_CLOSE,
  BY_CANCEL,
};

static const char *const endings[] = { "cancellable", "close", "cancel", NULL };

static void
end_wait (Blocked *blocked, int ending)
{
  if (ending == BY_CANCELLABLE)
    g_cancellable_cancel (blocked->f->cancellable);
  else if (ending == BY_CLOSE)
    tp_channel_close (blocked->channel);
  else
    tp_channel_cancel (blocked->channel);
}

TEST_EACH (blocked_sender_fails_and_releases_its_item, ending, endings)
{
  Blocked blocked = { f, new_channel (f, 1) };
  GThread *thread;

  send_range (f, blocked.channel, 0, 1);
  thread = start_blocking_thread (send_blocking, &blocked);
  end_wait (&blocked, ending);

  g_assert_null (g_thread_join (thread));
  g_assert_error (blocked.error, G_IO_ERROR,
                  (ending == BY_CANCELLABLE ? G_IO_ERROR_CANCELLED : G_IO_ERROR_CLOSED));
  g_error_free (blocked.error);

  if (ending == BY_CANCEL)
    assert_receive_fails (blocked.channel, -1, G_IO_ERROR_CANCELLED);
  else
    assert_receives (blocked.channel, 0, 0, 1);
  g_assert_cmpint (counter_get (&f->counter), ==, 2);
}

TEST_EACH (blocked_receiver_returns, ending, endings)
{
  Blocked blocked = { f, new_channel (f, 1) };
  GThread *thread = start_blocking_thread (receive_blocking, &blocked);

  end_wait (&blocked, ending);

  g_assert_null (g_thread_join (thread));
  if (ending == BY_CLOSE)
    g_assert_no_error (blocked.error);
  else
    g_assert_error (blocked.error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_clear_error (&blocked.error);
  g_assert_cmpint (tp_channel_is_closed (blocked.channel), ==, ending != BY_CANCELLABLE);
}

TEST (cancelled_sender_stops_although_there_is_room)
{
  TpChannel *channel = new_channel (f, 1);

  g_cancellable_cancel (f->cancellable);
  g_assert_false (send_number (f, channel, 0, -1, NULL));
  g_assert_cmpuint (tp_channel_get_length (channel), ==, 0);
}

/* The end of the stream */

TEST (first_close_decides_and_comes_after_the_last_item)
{
  TpChannel *channel = new_channel (f, 4);

  send_range (f, channel, 0, 2);
  close_with_code (channel, G_IO_ERROR_NO_SPACE);
  close_with_code (channel, G_IO_ERROR_FAILED);
  tp_channel_close (channel);

  assert_receives (channel, 0, 0, 2);
  assert_receive_fails (channel, -1, G_IO_ERROR_NO_SPACE);
  assert_receive_fails (channel, -1, G_IO_ERROR_NO_SPACE);
}

TEST (freed_channel_releases_its_items_and_logs_an_unread_error)
{
  TpChannel *channel = tp_channel_new_full (item_free, 4);

  send_range (f, channel, 0, 3);
  close_with_code (channel, G_IO_ERROR_FAILED);
  expect_logs ("*nobody read it: On purpose");
  g_object_unref (channel);

  assert_logs (1);
  g_assert_cmpint (counter_get (&f->counter), ==, 3);
}

TEST (stream_ends_as_its_task_does)
{
  TpChannel *succeeds = new_channel (f, 1);
  TpChannel *fails = new_channel (f, 1);
  TpChannel *never_runs = new_channel (f, 1);
  TpTask *queued = new_echo (f, 0, NULL);

  tp_channel_close_when_done (succeeds, start_and_enter (f, new_gated (f, NULL)));
  tp_channel_close_when_done (fails, start (f, new_task (f, failing_work, NULL, NULL)));
  tp_channel_close_when_done (never_runs, start (f, queued));

  tp_task_cancel (queued);
  assert_receive_fails (never_runs, PATIENCE, G_IO_ERROR_CANCELLED);
  g_assert_false (tp_channel_is_closed (succeeds));

  gate_open (&f->gate);
  assert_stream_has_ended (succeeds);
  assert_receive_fails (fails, PATIENCE, G_IO_ERROR_FAILED);
}

static void
ask_for_length (gpointer channel)
{
  note_printf ("%u", tp_channel_get_length (channel));
}

TEST (destroy_function_may_use_the_channel)
{
  TpChannel *channel = keep (f, tp_channel_new_full (ask_for_length, 1));

  g_assert_true (tp_channel_send (channel, channel, 0, NULL, NULL));
  g_assert_false (tp_channel_send (channel, channel, 0, NULL, NULL));
  tp_channel_cancel (channel);
  assert_notes ("1 0");
}

/* Many threads */

#define N_THREADS 3
#define N_EACH 3000

enum
{
  N_ITEMS = N_THREADS * N_EACH
};

typedef struct
{
  Fixture *f;
  TpChannel *channel;
  atomic_int n_senders;
  atomic_int times_seen[N_ITEMS];
} Crowd;

static void
send_share (TpFuture *future, gpointer data)
{
  Crowd *crowd = data;
  int from = atomic_fetch_add (&crowd->n_senders, 1) * N_EACH;

  send_range (crowd->f, crowd->channel, from, from + N_EACH);
  tp_future_return_void (future);
}

static void
receive_share (TpFuture *future, gpointer data)
{
  Crowd *crowd = data;
  int next[N_THREADS] = { 0 };
  GPtrArray *items;

  while ((items = tp_channel_receive (crowd->channel, 2, -1, NULL, NULL)) != NULL)
    {
      g_assert_cmpuint (tp_channel_get_length (crowd->channel), <=, 3);
      for (guint i = 0; i < items->len; i++)
        {
          int number = ((Item *) items->pdata[i])->number;

          g_assert_cmpint (number, >=, next[number / N_EACH]);
          next[number / N_EACH] = number + 1;
          atomic_fetch_add (&crowd->times_seen[number], 1);
        }
      g_ptr_array_unref (items);
    }

  tp_future_return_void (future);
}

TEST (each_item_of_many_senders_reaches_one_of_many_receivers)
{
  Crowd crowd = { f, new_channel (f, 3) };
  TpFuture *senders[N_THREADS], *receivers[N_THREADS];

  set_pool (f, 2 * N_THREADS, -1);
  for (int i = 0; i < N_THREADS; i++)
    {
      senders[i] = start (f, new_task (f, send_share, &crowd, NULL));
      receivers[i] = start (f, new_task (f, receive_share, &crowd, NULL));
    }

  tp_channel_close_when_done (crowd.channel, keep_future (f, tp_future_all (senders, N_THREADS)));
  assert_succeeds (keep_future (f, tp_future_all (receivers, N_THREADS)));

  for (int i = 0; i < N_ITEMS; i++)
    g_assert_cmpint (atomic_load (&crowd.times_seen[i]), ==, 1);
  g_assert_cmpint (counter_get (&f->counter), ==, N_ITEMS);
}

/* Values */

static void
assert_carries (TpChannel *channel, const GValue *value)
{
  g_autoptr (GArray) values = NULL;
  g_autofree char *sent = g_strdup_value_contents (value);
  g_autofree char *received = NULL;

  g_assert_true (tp_channel_send_value (channel, value, 0, NULL, NULL));
  values = tp_channel_receive_values (channel, 0, 0, NULL, NULL);
  g_assert_cmpuint (values->len, ==, 1);
  received = g_strdup_value_contents (&g_array_index (values, GValue, 0));
  g_assert_cmpstr (received, ==, sent);
}

static void
assert_refuses (TpChannel *channel, const GValue *value)
{
  g_autoptr (GError) error = NULL;

  g_assert_false (tp_channel_send_value (channel, value, 0, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_INVALID_ARGUMENT);
}

TEST (value_arrives_as_it_was_sent_or_is_refused)
{
  const GType types[] = { G_TYPE_INT64, G_TYPE_STRING, G_TYPE_CANCELLABLE, G_TYPE_VARIANT };
  TpChannel *of_anything = keep (f, g_object_new (TP_TYPE_CHANNEL, NULL));
  GValue values[G_N_ELEMENTS (types)] = { G_VALUE_INIT };

  g_value_set_int64 (g_value_init (&values[0], G_TYPE_INT64), G_MININT64);
  g_value_set_string (g_value_init (&values[1], G_TYPE_STRING), "text");
  g_value_set_object (g_value_init (&values[2], G_TYPE_OBJECT), f->cancellable);
  g_value_set_variant (g_value_init (&values[3], G_TYPE_VARIANT), g_variant_new_byte (7));

  for (guint i = 0; i < G_N_ELEMENTS (types); i++)
    {
      TpChannel *channel = keep (f, tp_channel_new (types[i], 1));

      assert_carries (of_anything, &values[i]);
      assert_carries (channel, &values[i]);
      assert_refuses (channel, &values[(i + 1) % G_N_ELEMENTS (types)]);
      if (i > 0)
        assert_refuses (channel, &(GValue){ types[i] });
    }

  for (guint i = 0; i < G_N_ELEMENTS (types); i++)
    g_value_unset (&values[i]);
}

TEST (values_end_with_an_empty_array)
{
  TpChannel *channel = keep (f, tp_channel_new (G_TYPE_INT, 1));
  g_autoptr (GArray) values = NULL;

  g_assert_null (tp_channel_receive_values (channel, 0, 0, NULL, NULL));
  tp_channel_close (channel);
  values = tp_channel_receive_values (channel, 0, 0, NULL, NULL);
  g_assert_cmpuint (values->len, ==, 0);
}
