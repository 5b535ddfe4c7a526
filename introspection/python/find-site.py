# SPDX-License-Identifier: LGPL-2.1-or-later

"""Prints the directory under a prefix from which this Python imports modules."""

import pathlib
import site
import sys
import sysconfig


def main(prefix: pathlib.Path) -> None:
    # Debian's own scheme adds "local" to any prefix, so the search path is the better guide.
    for directory in map(pathlib.Path, [*site.getsitepackages(), site.getusersitepackages()]):
        if directory.is_relative_to(prefix) and not directory.is_relative_to(prefix / "local"):
            print(directory)
            return

    print(sysconfig.get_path("purelib", "posix_prefix", {"base": str(prefix)}))


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
