# SPDX-License-Identifier: LGPL-2.1-or-later

"""The parts of the Tp override. Nothing here is public."""

from gi.module import get_introspection_module

#: The namespace as the typelib has it, without the override.
Plain = get_introspection_module("Tp")
