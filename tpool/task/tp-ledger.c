/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "tpool/task/tp-ledger-private.h"

struct _TpLedger
{
  atomic_int ref_count;
  atomic_uint n_cancels;

  /* Taken after the group's lock, and before that of a join. */
  GMutex lock;
  GHashTable *keys; /* to the entry that a newcomer would replace or join */
};

TpLedger *
tp_ledger_new (void)
{
  TpLedger *ledger = g_new0 (TpLedger, 1);

  atomic_init (&ledger->ref_count, 1);
  g_mutex_init (&ledger->lock);
  ledger->keys = g_hash_table_new (g_str_hash, g_str_equal);

  return ledger;
}

void
tp_ledger_unref (TpLedger *ledger)
{
  if (!tp_unref (&ledger->ref_count))
    return;

  g_hash_table_unref (ledger->keys);
  g_mutex_clear (&ledger->lock);
  g_free (ledger);
}

void
tp_ledger_note_cancel (TpLedger *ledger)
{
  atomic_fetch_add (&ledger->n_cancels, 1);
}

/* With @join, the entry follows either that or the one that its key already has. Without, this
 * gives the future that it replaces, if that is undelivered, for the caller to revoke. */
TpFuture *
tp_ledger_enter (TpLedger *ledger, TpLedgerEntry *entry, TpJoin *join)
{
  g_autoptr (GMutexLocker) locker = NULL;
  TpLedgerEntry *earlier;

  tp_ref (&ledger->ref_count);
  entry->ledger = ledger;
  entry->is_member = TRUE;
  entry->n_cancels = atomic_load (&ledger->n_cancels);
  if (entry->key == NULL)
    return NULL;

  locker = g_mutex_locker_new (&ledger->lock);
  earlier = g_hash_table_lookup (ledger->keys, entry->key);

  if (join != NULL && earlier != NULL && earlier->follower.join != NULL &&
      tp_join_add (earlier->follower.join, &entry->follower))
    return NULL;

  g_hash_table_replace (ledger->keys, entry->key, entry);

  if (join != NULL)
    tp_join_add (join, &entry->follower);
  if (join != NULL || earlier == NULL)
    return NULL;

  atomic_store (&earlier->is_replaced, TRUE);

  return earlier->is_member ? tp_future_ref (earlier->follower.future) : NULL;
}

gboolean
tp_ledger_entry_is_stale (TpLedgerEntry *entry)
{
  return entry->ledger != NULL && (atomic_load (&entry->is_replaced) ||
                                   atomic_load (&entry->ledger->n_cancels) != entry->n_cancels);
}

void
tp_ledger_entry_clear (TpLedgerEntry *entry)
{
  TpLedger *ledger = entry->ledger;

  if (ledger != NULL && entry->key != NULL)
    {
      g_mutex_lock (&ledger->lock);
      if (g_hash_table_lookup (ledger->keys, entry->key) == entry)
        g_hash_table_remove (ledger->keys, entry->key);
      g_mutex_unlock (&ledger->lock);
    }

  g_clear_pointer (&entry->ledger, tp_ledger_unref);
  g_clear_pointer (&entry->key, g_free);
}
