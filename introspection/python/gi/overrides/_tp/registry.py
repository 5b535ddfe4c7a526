# SPDX-License-Identifier: LGPL-2.1-or-later

"""A weak set."""

import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Registry(Generic[T]):
    """Unlike weakref.WeakSet, it can be iterated while another thread adds to it, and it runs no
    Python code when an item dies, where Ctrl-C would be lost."""

    def __init__(self) -> None:
        self._references: set[weakref.ref[T]] = set()

    def add(self, item: T) -> None:
        self._references.add(weakref.ref(item, self._references.discard))

    def clear(self) -> None:
        self._references.clear()

    def __iter__(self) -> Iterator[T]:
        items = [reference() for reference in self._references.copy()]
        return (item for item in items if item is not None)
