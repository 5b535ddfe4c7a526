/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What a group has cancelled, and which submission has each key.
 *
 * A submission keeps its entry for as long as its future exists, which may be longer than it is a
 * member and than the group exists. So a result that is delivered late, by a batch, a map or a wait,
 * can still be found stale.
 */

#pragma once

#include "tpool/task/tp-join-private.h"

typedef struct _TpLedger TpLedger;

/* It must be part of its future. */
typedef struct
{
  TpFollower follower; /* its future is always set; the rest only if it shares a run */
  char *key;           /* or NULL */
  TpLedger *ledger;    /* once it is entered */
  guint n_cancels;     /* of the group, before it was entered */
  atomic_bool is_replaced;
  gboolean is_member; /* guarded by the group's lock, under which entries are entered */
} TpLedgerEntry;

TpLedger *tp_ledger_new (void);
void tp_ledger_unref (TpLedger *ledger);
void tp_ledger_note_cancel (TpLedger *ledger);
TpFuture *tp_ledger_enter (TpLedger *ledger, TpLedgerEntry *entry, TpJoin *join);

gboolean tp_ledger_entry_is_stale (TpLedgerEntry *entry);
void tp_ledger_entry_clear (TpLedgerEntry *entry);
