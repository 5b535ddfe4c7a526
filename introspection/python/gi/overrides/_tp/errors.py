# SPDX-License-Identifier: LGPL-2.1-or-later

"""Errors on their way between Python and C."""

import contextlib
import traceback
from concurrent.futures import CancelledError

from gi.repository import Gio, GLib

from . import Plain

EXECUTOR_DOMAIN = GLib.quark_to_string(Plain.ExecutorError.quark())
IO_DOMAIN = GLib.quark_to_string(Gio.io_error_quark())
PYTHON_DOMAIN = "tp-python-error-quark"


class RejectedError(RuntimeError):
    """The executor did not take the task.

    `reason` is a Tp.RejectReason, or None if the refusal has another cause, such as a closed group.
    """

    def __init__(self, message: str, reason: int | None = None) -> None:
        super().__init__(message)
        self.reason = reason


class DeadlockError(RuntimeError):
    """The calling thread is needed for what it was about to wait for."""


class ForkedError(RuntimeError):
    """The task was submitted before fork(), and belongs to the parent process."""


def is_executor_error(error: GLib.Error, code: int) -> bool:
    return bool(error.domain == EXECUTOR_DOMAIN and error.code == code)


def is_timeout(error: GLib.Error) -> bool:
    return bool(error.domain == IO_DOMAIN and error.code == Gio.IOErrorEnum.TIMED_OUT)


def is_cancellation(error: BaseException) -> bool:
    if isinstance(error, GLib.Error):
        return bool(error.domain == IO_DOMAIN and error.code == Gio.IOErrorEnum.CANCELLED)
    return isinstance(error, CancelledError)


def from_failed_wait(error: GLib.Error) -> RuntimeError:
    if is_executor_error(error, Plain.ExecutorError.FORKED):
        return ForkedError(error.message)
    if is_executor_error(error, Plain.ExecutorError.WOULD_DEADLOCK):
        return DeadlockError(error.message)
    return RuntimeError(error.message)


def from_refusal(error: GLib.Error) -> RuntimeError:
    codes, reasons = Plain.ExecutorError, Plain.RejectReason

    if is_executor_error(error, codes.WOULD_DEADLOCK):
        return DeadlockError(error.message)
    if is_executor_error(error, codes.SHUT_DOWN):
        # These are the standard library's words, which programs look for.
        return RejectedError(f"cannot schedule new futures after shutdown: {error.message}",
                             reasons.SHUT_DOWN)
    if is_executor_error(error, codes.SATURATED):
        return RejectedError(error.message, reasons.SATURATED)
    if is_executor_error(error, codes.SPAWN_FAILED):
        return RejectedError(error.message, reasons.SPAWN_FAILED)
    return RejectedError(error.message)


def interrupted() -> GLib.Error:
    return GLib.Error("The task was interrupted", IO_DOMAIN, Gio.IOErrorEnum.CANCELLED)


def to_c_string(text: str) -> str:
    """Escapes what C cannot take: NUL, and the surrogates of an undecodable file name."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\0")


def to_gerror(error: BaseException) -> GLib.Error:
    """What C sees of an exception."""
    # The traceback module would swallow a Ctrl-C that came while it made this text.
    message = type(error).__qualname__
    with contextlib.suppress(Exception):
        message = f"{message}: {error}".removesuffix(": ")
    for frame, line in list(traceback.walk_tb(error.__traceback__))[-1:]:
        message += f" ({frame.f_code.co_filename}:{line})"

    return GLib.Error(to_c_string(message), PYTHON_DOMAIN, 0)
