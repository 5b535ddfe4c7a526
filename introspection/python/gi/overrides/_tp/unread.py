# SPDX-License-Identifier: LGPL-2.1-or-later

"""Logs the failures that nobody reads."""

from __future__ import annotations

import logging
import os

from . import events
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

    _failure: tuple[BaseException, str | None] | None = None

    def __init__(self, error: BaseException, name: str | None) -> None:
        self._failure = error, name
        _all.add(self)

    def dismiss(self) -> None:
        self.__class__ = _Read  # type: ignore[assignment]

    def log(self) -> None:
        failure = self._failure
        self.dismiss()
        if failure is not None:
            error, name = failure
            LOGGER.error("%s failed, and nobody read its error",
                         "A task" if name is None else f"Task {name!r}",
                         exc_info=(type(error), error, error.__traceback__))

    __del__ = events.finalizer(log)


def log_all() -> None:
    """For exit: finalizers that run later than this cannot count on `logging`."""
    for unread in _all:
        unread.log()


def _leave_to_parent() -> None:
    for unread in _all:
        unread.dismiss()


os.register_at_fork(after_in_child=_leave_to_parent)
