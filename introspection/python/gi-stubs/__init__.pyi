# SPDX-License-Identifier: LGPL-2.1-or-later

# Where PyGObject's own stubs are not installed, all of gi but Tp is Any.

from typing import Any

def __getattr__(name: str) -> Any: ...
