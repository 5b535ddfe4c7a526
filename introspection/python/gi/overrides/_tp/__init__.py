# SPDX-License-Identifier: LGPL-2.1-or-later

"""The parts of the Tp override. Nothing here is public."""

from gi.module import get_introspection_module
from gi.repository import Gio

#: The namespace as the typelib has it, without the override.
Plain = get_introspection_module("Tp")

# PyGObject builds a type on first use, and a second thread can see it half made.
for _name in dir(Plain):
    getattr(Plain, _name)
_PRELOADED = (Gio.Cancellable, Gio.IOErrorEnum)
