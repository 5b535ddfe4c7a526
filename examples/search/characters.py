# SPDX-License-Identifier: LGPL-2.1-or-later

"""A database of Unicode characters. All of this runs on workers."""

import pathlib
import sqlite3
import sys
import threading
import unicodedata
from contextlib import closing

from gi.repository import Tp

LIMIT = 200

_worker = threading.local()


def connect(path: pathlib.Path) -> None:
    """The pool's initializer: an SQLite connection belongs to the thread that made it."""
    _worker.database = sqlite3.connect(path)


def fill() -> int:
    """Makes the table, and returns its size."""
    task = Tp.current()
    database: sqlite3.Connection = _worker.database
    step = 0x400

    with database:
        database.execute("CREATE TABLE characters (code INTEGER PRIMARY KEY, name TEXT)")
        for start in range(0, sys.maxunicode, step):
            task.raise_if_interrupted()
            task.report_progress(start / sys.maxunicode)
            names = ((code, unicodedata.name(chr(code), "")) for code in range(start, start + step))
            database.executemany("INSERT INTO characters VALUES (?, ?)",
                                 (row for row in names if row[1]))

    return database.total_changes


def search(text: str) -> list[tuple[int, str]]:
    """Finds the characters whose names have all the words, the shortest names first."""
    database: sqlite3.Connection = _worker.database
    words = text.upper().split()
    if not words:
        return []

    # SQLite abandons the query as soon as a newer search has replaced this one.
    database.set_progress_handler(Tp.current().is_interrupted, 10_000)

    conditions = " AND ".join(["instr(name, ?)"] * len(words))
    query = f"SELECT code, name FROM characters WHERE {conditions} ORDER BY length(name) LIMIT ?"
    with closing(database.execute(query, [*words, LIMIT])) as rows:
        return rows.fetchall()
