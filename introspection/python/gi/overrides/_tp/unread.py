# SPDX-License-Identifier: LGPL-2.1-or-later

"""Logs the failures that nobody reads."""

from __future__ import annotations

import logging
import os

from .registry import Registry

LOGGER = logging.getLogger("tpool")

_all: Registry[Unread] = Registry()


class _Read:
    """What an Unread turns into. It has no finalizer, in which Ctrl-C would be lost."""

    def dismiss(self) -> None:
        pass

    log = dismiss


class Unread:
    """Goes with a failed future, so that the others need no finalizer."""

    def __init__(self, error: BaseException, name: str | None) -> None:
        self._error = error
        self._name = name
        _all.add(self)

    def dismiss(self) -> None:
        self.__class__ = _Read  # type: ignore[assignment]

    def log(self) -> None:
        self.dismiss()
        subject = "A task" if self._name is None else f"Task {self._name!r}"
        LOGGER.error("%s failed, and nobody read its error", subject,
                     exc_info=(type(self._error), self._error, self._error.__traceback__))

    __del__ = log


def log_all() -> None:
    """For exit: finalizers that run later than this cannot count on `logging`."""
    for unread in _all:
        unread.log()


def _leave_to_parent() -> None:
    for unread in _all:
        unread.dismiss()


os.register_at_fork(after_in_child=_leave_to_parent)
