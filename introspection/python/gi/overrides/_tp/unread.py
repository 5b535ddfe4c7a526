# SPDX-License-Identifier: LGPL-2.1-or-later

"""Logs the failures that nobody reads."""

from __future__ import annotations

import logging
import os

from .registry import Registry

LOGGER = logging.getLogger("tpool")

_all: Registry[Unread] = Registry()


class Unread:
    """The failure of a future, whose finalizer calls log()."""

    def __init__(self, error: BaseException, name: str | None) -> None:
        self._error: BaseException | None = error
        self._name = name
        _all.add(self)

    def dismiss(self) -> None:
        self._error = None

    def log(self) -> None:
        error, self._error = self._error, None
        if error is not None:
            LOGGER.error("%s failed, and nobody read its error",
                         "A task" if self._name is None else f"Task {self._name!r}",
                         exc_info=(type(error), error, error.__traceback__))


def log_all() -> None:
    """For exit: finalizers that run later than this cannot count on `logging`."""
    for unread in _all:
        unread.log()


def _leave_to_parent() -> None:
    for unread in _all:
        unread.dismiss()


os.register_at_fork(after_in_child=_leave_to_parent)
